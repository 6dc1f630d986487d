//! The bytes of a recording. They are read on a thread of their own, so that the wait for a pipe ends at a limit or
//! at Ctrl-C, and what the earlier records have shown is not lost.

use std::io::{self, BufRead, Cursor, Read};
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use pnc_core::Control;

const CHUNK_BYTES: usize = 1 << 16;
const TICK: Duration = Duration::from_millis(20);

pub(super) struct Feed {
    chunks: Receiver<io::Result<Vec<u8>>>,
    chunk: Cursor<Vec<u8>>,
    control: Control,
}

impl Feed {
    pub fn open(path: &Path, control: &Control) -> io::Result<Feed> {
        let mut bytes: Box<dyn Read + Send> = match path == Path::new("-") {
            true => Box::new(io::stdin()),
            false => Box::new(std::fs::File::open(path)?),
        };
        let next = move || {
            let mut chunk = vec![0; CHUNK_BYTES];
            let count = bytes.read(&mut chunk)?;
            chunk.truncate(count);
            Ok(chunk)
        };
        let (sender, chunks) = mpsc::sync_channel(1);
        let all = std::iter::repeat_with(next).take_while(|chunk| !chunk.as_ref().is_ok_and(Vec::is_empty));
        std::thread::Builder::new()
            .spawn(move || all.map(|chunk| sender.send(chunk)).all(|it| it.is_ok()))?;
        Ok(Feed { chunks, chunk: Cursor::default(), control: control.clone() })
    }
}

impl Read for Feed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.fill_buf()?.is_empty() {
            match self.chunks.recv_timeout(TICK) {
                Ok(chunk) => self.chunk = Cursor::new(chunk?),
                Err(RecvTimeoutError::Timeout) => {
                    self.control.poll().map_err(|stop| io::Error::other(stop.to_string()))?
                }
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        self.chunk.read(buffer)
    }
}

//! Between a worker and its child, the messages of all links share two pipes.

use std::io::{self, Read, Write};

/// A teammate's link has this number plus 1 plus its position.
pub(crate) const COORDINATOR: usize = 0;

pub(crate) fn write(pipe: &mut impl Write, link: usize, message: &[u8]) -> io::Result<()> {
    pipe.write_all(
        &[[link as u64, message.len() as u64].map(u64::to_le_bytes).as_flattened(), message].concat(),
    )?;
    pipe.flush()
}

pub(crate) fn read(pipe: &mut impl Read) -> io::Result<(usize, Vec<u8>)> {
    let mut head = [[0; 8]; 2];
    pipe.read_exact(head.as_flattened_mut())?;
    let [link, length] = head.map(|it| u64::from_le_bytes(it) as usize);
    let mut message = vec![0; length];
    pipe.read_exact(&mut message).map(|()| (link, message))
}

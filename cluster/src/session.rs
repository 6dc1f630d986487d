//! The child of a worker: compiles the model that it is sent, and decides the parts that it is given.

use std::collections::HashMap;
use std::io::{self, Cursor, Read, Write};
use std::net::Shutdown;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, mpsc};
use std::time::Duration;

use pnc_core::{Control, Limits, Resources, Stop};
use pnc_driver::{Database, Request};
use pnc_partition::{Journal, Stream};

use crate::channel::PULSE;
use crate::hand::{Desk, Mode};
use crate::locked;
use crate::pipes::{self, COORDINATOR};
use crate::protocol::{Brief, News, Order, decode, digest, encode};

/// The messages that have come for each link. Either end of a queue may be needed first.
type Queues = HashMap<usize, (mpsc::Sender<Vec<u8>>, Arc<Mutex<Inbox>>)>;

static QUEUES: LazyLock<Mutex<Queues>> = LazyLock::new(Mutex::default);

struct Inbox {
    messages: mpsc::Receiver<Vec<u8>>,
    current: Cursor<Vec<u8>>,
}

fn queue(link: usize) -> (mpsc::Sender<Vec<u8>>, Arc<Mutex<Inbox>>) {
    let new = || {
        let (sender, messages) = mpsc::channel();
        (sender, Arc::new(Mutex::new(Inbox { messages, current: Cursor::default() })))
    };
    locked(&QUEUES).entry(link).or_insert_with(new).clone()
}

fn send(link: usize, message: &[u8]) {
    if pipes::write(&mut io::stdout().lock(), link, message).is_err() {
        end();
    }
}

/// The worker has gone.
fn end() -> ! {
    std::process::exit(0)
}

fn tell(news: &News, record: &[u8]) {
    send(COORDINATOR, &encode(news, record).expect("news is plain data"));
}

fn hear<T: serde::de::DeserializeOwned>() -> io::Result<(T, Vec<u8>)> {
    decode(locked(&queue(COORDINATOR).1).messages.recv().map_err(io::Error::other)?)
}

/// The way to a teammate, as timely wants it. An empty message ends it.
#[derive(Clone)]
struct Link {
    number: usize,
    inbox: Arc<Mutex<Inbox>>,
    sent: Arc<AtomicU64>,
}

impl Read for Link {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Inbox { messages, current } = &mut *locked(&self.inbox);
        if current.position() == current.get_ref().len() as u64 {
            *current = Cursor::new(messages.recv().map_err(io::Error::other)?);
        }
        current.read(buffer)
    }
}

impl Write for Link {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !bytes.is_empty() {
            self.sent.fetch_add(bytes.len() as u64, Relaxed);
            send(self.number, bytes);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for Link {
    fn try_clone(&self) -> io::Result<Link> {
        Ok(self.clone())
    }

    fn set_nonblocking(&self, _: bool) -> io::Result<()> {
        Ok(())
    }

    fn shutdown(&self, _: Shutdown) -> io::Result<()> {
        send(self.number, &[]);
        Ok(())
    }
}

/// The coordinator keeps the records.
struct FarJournal(Duration);

impl Journal for FarJournal {
    fn interval(&self) -> Duration {
        self.0
    }

    fn records(&self, search: u64) -> Box<dyn Iterator<Item = Result<Vec<u8>, Stop>> + '_> {
        Box::new((0..).map_while(move |number| {
            tell(&News::Read { search, is_first: number == 0 }, &[]);
            match hear() {
                Ok((Order::Record { exists }, record)) => exists.then_some(Ok(record)),
                _ => Some(Err(Stop::beyond("the coordinator did not send the checkpoint"))),
            }
        }))
    }

    fn write(&self, search: u64, record: &[u8]) {
        tell(&News::Write { search }, record);
    }

    fn commit(&self, search: u64) {
        tell(&News::Commit { search }, &[]);
    }
}

/// Talks to the worker on standard input and output, and ends the process when that has gone.
pub fn serve_session(limits: Limits) -> io::Result<()> {
    std::thread::spawn(|| {
        let mut input = io::stdin().lock();
        while let Ok((link, message)) = pipes::read(&mut input) {
            queue(link).0.send(message).expect("its inbox is kept");
        }
        end()
    });
    std::thread::spawn(|| {
        loop {
            tell(&News::Alive, &[]);
            std::thread::sleep(PULSE);
        }
    });
    std::thread::scope(|scope| {
        pnc_core::spawn_deep(scope, || obey(limits)).join().expect("a panic ends the process")
    })
}

fn obey(limits: Limits) -> io::Result<()> {
    let (Brief { bundle, request, job, options }, _) = hear()?;
    let (db, threads) = (Database::sealed(bundle), Resources::new(limits).threads());
    let loaded = pnc_driver::load(&db, Request { threads: limits.threads, ..request });
    let desk = Desk::new(db.clone(), &loaded, job, options);
    tell(&News::Ready { threads }, &[]);
    while let (Order::Decide(assignment, seat), _) = hear()? {
        let net = loaded.subjects.get(assignment.part.subject).map(|subject| subject.net_to_check(&db));
        let Some(net) = net.filter(|net| digest(net) == assignment.digest) else {
            tell(&News::Unfit("it compiles the files to another model".into()), &[]);
            continue;
        };
        let (journal, sent) = (assignment.interval.map(FarJournal), Arc::<AtomicU64>::default());
        let mode = seat.map_or(Mode::Whole, |seat| {
            let link = |number| Link { number, inbox: queue(number).1, sent: sent.clone() };
            let links = (0..seat.workers)
                .map(|other| (other != seat.position).then(|| link(COORDINATOR + 1 + other)));
            Mode::Team {
                links: links.collect(),
                threads: seat.threads,
                journal: journal.as_ref().map(|it| it as _),
            }
        });
        let control = Control::new(&Resources::new(Limits { time: assignment.time, ..limits }), threads);
        let mut done = desk.decide(&net, &assignment.part, mode, &control, &mut |progress| {
            tell(&News::Progress(progress), &[])
        });
        done.sharing.iter_mut().for_each(|sharing| sharing.bytes_sent = sent.load(Relaxed));
        tell(&News::Done(done), &[]);
    }
    Err(io::Error::other("the coordinator is out of step"))
}

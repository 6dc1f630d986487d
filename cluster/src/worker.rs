//! `pnc worker`: admits peers, and passes their messages to a child process for each session.
//!
//! The child holds no socket and no secret. When any of its links fails it is killed, so no job outlives its
//! coordinator, and a crash or a full memory costs one session only.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufReader, ErrorKind};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::sync::{Condvar, Mutex, mpsc};
use std::time::Duration;

use crate::channel::{self, Channel, Sender};
use crate::pipes::{self, COORDINATOR};
use crate::protocol::{Hello, News, Team, decode, encode};
use crate::{SECRET_VARIABLE, Secret, Warn, locked};

/// With more connections that have proved nothing, the oldest is closed.
const MOST_STRANGERS: usize = 128;
const GREETING_TIME: Duration = Duration::from_secs(30);

struct Worker<'a> {
    secret: &'a Secret,
    child: &'a (dyn Fn() -> io::Result<Command> + Sync),
    warn: &'a Warn,
    /// In the order of their arrival.
    strangers: Mutex<BTreeMap<u64, TcpStream>>,
    /// The teammates that have called, by token and position, until their session fetches them.
    callers: Mutex<HashMap<(u64, usize), Channel>>,
    has_called: Condvar,
}

/// Serves for ever. `child` is the command that calls [`crate::serve_session`].
pub fn serve(
    listener: &TcpListener,
    secret: &Secret,
    child: &(dyn Fn() -> io::Result<Command> + Sync),
    warn: &Warn,
) {
    let (strangers, callers, has_called) = Default::default();
    let worker = &Worker { secret, child, warn, strangers, callers, has_called };
    std::thread::scope(|scope| {
        for (number, socket) in (0..).zip(listener.incoming()) {
            let started = socket.and_then(|socket| {
                worker.note_stranger(number, socket.try_clone()?);
                std::thread::Builder::new().spawn_scoped(scope, move || worker.receive(number, socket))
            });
            if let Err(cause) = started {
                warn(&format!("a connection could not be accepted: {cause}"));
                // The system is out of threads or files, and would refuse again at once.
                std::thread::sleep(channel::PULSE);
            }
        }
    });
}

impl Worker<'_> {
    fn note_stranger(&self, number: u64, socket: TcpStream) {
        let mut strangers = locked(&self.strangers);
        strangers.insert(number, socket);
        if strangers.len() > MOST_STRANGERS {
            strangers.pop_first().into_iter().for_each(|(_, oldest)| drop(oldest.shutdown(Shutdown::Both)));
        }
    }

    fn receive(&self, number: u64, socket: TcpStream) {
        let peer = socket.peer_addr().map_or("a peer".into(), |address| address.to_string());
        let greeted = channel::accept(socket, self.secret, GREETING_TIME);
        locked(&self.strangers).remove(&number);
        let mut channel = match greeted {
            Ok(channel) => channel,
            Err(cause) => return (self.warn)(&format!("{peer} was turned away: {cause}")),
        };
        match channel.1.receive().and_then(decode) {
            Ok((Hello::Teammate { token, position }, _)) => self.hold((token, position), channel),
            Ok((Hello::Coordinator { timeout, team }, _)) => self.attend(channel, timeout, team),
            // It only wanted to know whether this worker lives.
            Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => {}
            Err(cause) => (self.warn)(&format!("{peer} was not understood: {cause}")),
        }
    }

    fn hold(&self, caller: (u64, usize), channel: Channel) {
        let mut callers = locked(&self.callers);
        callers.insert(caller, channel);
        self.has_called.notify_all();
        if let Ok((mut callers, _)) =
            self.has_called.wait_timeout_while(callers, GREETING_TIME, |it| it.contains_key(&caller))
        {
            callers.remove(&caller);
        }
    }

    /// Each member of a team calls those before it.
    fn link(&self, team: &Team, other: usize, timeout: Duration) -> io::Result<Channel> {
        let channel = if other < team.position {
            let channel = channel::connect(&team.addresses[other], self.secret, timeout)?;
            channel.0.send(&encode(&Hello::Teammate { token: team.token, position: team.position }, &[])?)?;
            channel
        } else {
            let caller = (team.token, other);
            let waited = self
                .has_called
                .wait_timeout_while(locked(&self.callers), timeout / 2, |it| !it.contains_key(&caller));
            let channel = waited.ok().and_then(|(mut callers, _)| callers.remove(&caller));
            self.has_called.notify_all();
            channel.ok_or_else(|| io::Error::other("it did not call"))?
        };
        channel.0.keep_alive();
        Ok(channel)
    }

    fn attend(&self, coordinator: Channel, timeout: Duration, team: Option<Team>) {
        let (to_coordinator, mut links) =
            (coordinator.0.clone(), BTreeMap::from([(COORDINATOR, coordinator)]));
        let name = |link: usize| match team.as_ref().zip(link.checked_sub(COORDINATOR + 1)) {
            Some((team, position)) => format!("its link to {}", team.addresses[position]),
            None => "its link to the coordinator".into(),
        };
        let failed = |link: usize, cause: io::Error| format!("{} failed: {cause}", name(link));
        if let Some(team) = &team {
            for other in (0..team.addresses.len()).filter(|&other| other != team.position) {
                match self.link(team, other, timeout) {
                    Ok(channel) => drop(links.insert(COORDINATOR + 1 + other, channel)),
                    Err(cause) => return excuse(&to_coordinator, failed(COORDINATOR + 1 + other, cause)),
                }
            }
        }
        if let Err(cause) = self.relay(links, timeout, &failed) {
            excuse(&to_coordinator, format!("its process could not be started: {cause}"));
        }
    }

    /// Until a link fails or the child ends.
    fn relay(
        &self,
        links: BTreeMap<usize, Channel>,
        timeout: Duration,
        failed: &(dyn Fn(usize, io::Error) -> String + Sync),
    ) -> io::Result<()> {
        links.values().try_for_each(|(_, receiver)| receiver.set_timeout(timeout))?;
        let mut command = (self.child)()?;
        let mut child =
            command.env_remove(SECRET_VARIABLE).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let input = &Mutex::new(child.stdin.take().expect("it has been asked for"));
        let mut output = BufReader::new(child.stdout.take().expect("it has been asked for"));
        let (senders, receivers): (BTreeMap<_, _>, Vec<_>) =
            links.into_iter().map(|(link, (sender, receiver))| ((link, sender), (link, receiver))).unzip();
        let (senders, (end, ended)) = (&senders, mpsc::channel());
        std::thread::scope(|scope| {
            for (link, mut receiver) in receivers {
                let end = end.clone();
                scope.spawn(move || {
                    loop {
                        match receiver.receive() {
                            // If the child has gone, its output ends too.
                            Ok(message) => drop(pipes::write(&mut *locked(input), link, &message)),
                            Err(cause) => break end.send(Some(failed(link, cause))),
                        }
                    }
                });
            }
            scope.spawn(move || {
                while let Ok((link, message)) = pipes::read(&mut output) {
                    if let Some(Err(cause)) = senders.get(&link).map(|sender| sender.send(&message)) {
                        return end.send(Some(failed(link, cause)));
                    }
                }
                end.send(None)
            });
            let reason = ended.recv().ok().flatten();
            let status = child
                .kill()
                .and_then(|()| child.wait())
                .map_or_else(|it| it.to_string(), |it| it.to_string());
            excuse(&senders[&COORDINATOR], reason.unwrap_or(format!("its process ended with {status}")));
            senders.values().for_each(Sender::close);
        });
        Ok(())
    }
}

fn excuse(coordinator: &Sender, reason: String) {
    // It may be the coordinator that has gone.
    let _ = encode(&News::Failed(reason), &[]).and_then(|message| coordinator.send(&message));
}

//! The coordinator's sessions with one worker, or with a team of them.

use std::io;
use std::sync::mpsc;

use itertools::Itertools;
use pnc_partition::Journal;

use crate::channel::{self, Channel, Sender};
use crate::hand::{Failure, Hand, TICK, Watch};
use crate::protocol::{Assignment, Done, Hello, News, Order, Progress, Seat, Team, decode, encode};
use crate::{Cluster, Warn};

/// No more messages wait to be heard, so that a slow disk holds up a checkpoint and does not fill the memory.
const MOST_WAITING: usize = 8;

/// Connects to all at once, so that the silent ones take one timeout in all.
pub(crate) fn call(cluster: &Cluster, addresses: &[String]) -> Vec<io::Result<Channel>> {
    std::thread::scope(|scope| {
        let connect =
            |address| scope.spawn(move || channel::connect(address, &cluster.secret, cluster.timeout));
        let calls = addresses.iter().map(String::as_str).map(connect).collect_vec();
        calls.into_iter().map(|call| call.join().expect("a call does not panic")).collect()
    })
}

pub(crate) struct Remote<'a> {
    cluster: &'a Cluster,
    /// Encoded.
    brief: &'a [u8],
    warn: &'a Warn,
    /// Those that are not lost.
    pub addresses: Vec<String>,
    is_team: bool,
    sessions: Option<Sessions>,
}

/// With the record that follows it.
type Heard = io::Result<(News, Vec<u8>)>;

/// To drop them ends the workers' jobs.
struct Sessions {
    senders: Vec<Sender>,
    heard: mpsc::Receiver<(usize, Heard)>,
    /// Of those that are ready.
    threads: Vec<usize>,
}

impl Drop for Sessions {
    fn drop(&mut self) {
        self.senders.iter().for_each(Sender::close);
    }
}

/// What has gone wrong with one of the workers.
struct Trouble {
    position: usize,
    cause: String,
    is_unfit: bool,
}

fn at<E: ToString>(position: usize) -> impl Fn(E) -> Trouble {
    move |cause| Trouble { position, cause: cause.to_string(), is_unfit: false }
}

impl<'a> Remote<'a> {
    pub fn new(
        cluster: &'a Cluster,
        brief: &'a [u8],
        warn: &'a Warn,
        addresses: Vec<String>,
        is_team: bool,
    ) -> Self {
        Remote { cluster, brief, warn, addresses, is_team, sessions: None }
    }

    fn open(&self) -> Result<Sessions, Trouble> {
        let channels = call(self.cluster, &self.addresses).into_iter().enumerate();
        let channels: Vec<_> =
            channels.map(|(position, channel)| channel.map_err(at(position))).try_collect()?;
        let ((tell, heard), token) = (mpsc::sync_channel(MOST_WAITING), fastrand::u64(..));
        let mut sessions = Sessions { senders: Vec::new(), heard, threads: Vec::new() };
        for (position, (sender, mut receiver)) in channels.into_iter().enumerate() {
            let team = self.is_team.then(|| Team { token, addresses: self.addresses.clone(), position });
            let (hello, tell) = (Hello::Coordinator { timeout: self.cluster.timeout, team }, tell.clone());
            sessions.senders.push(sender.clone());
            encode(&hello, &[]).and_then(|hello| sender.send(&hello)).map_err(at(position))?;
            sender.keep_alive();
            std::thread::spawn(move || {
                loop {
                    let message = receiver.receive().and_then(decode);
                    let is_last = message.is_err();
                    if !matches!(message, Ok((News::Alive, _))) && tell.send((position, message)).is_err()
                        || is_last
                    {
                        break;
                    }
                }
            });
        }
        // A worker reads on only once its whole team has been greeted.
        (0..self.addresses.len()).try_for_each(|it| sessions.senders[it].send(self.brief).map_err(at(it)))?;
        Ok(sessions)
    }

    fn converse(
        &self,
        sessions: &mut Sessions,
        assignment: &Assignment,
        journal: Option<&dyn Journal>,
        watch: &mut Watch,
    ) -> Result<Option<Done>, Trouble> {
        let (Sessions { senders, heard, threads }, workers) = (sessions, self.addresses.len());
        let order = |position: usize, order: Order, record: &[u8]| {
            encode(&order, record).and_then(|it| senders[position].send(&it)).map_err(at(position))
        };
        let (mut is_ordered, mut records, mut all, mut states) = (false, None, Vec::new(), 0);
        while all.len() < workers {
            if let Some(&least) = threads.iter().min().filter(|_| threads.len() == workers && !is_ordered) {
                for position in 0..workers {
                    let seat = self.is_team.then_some(Seat { position, workers, threads: least });
                    order(position, Order::Decide(assignment.clone(), seat), &[])?;
                }
                is_ordered = true;
            }
            let (position, message) = heard.recv_timeout(TICK).unwrap_or((0, Ok((News::Alive, Vec::new()))));
            let ((news, record), mut run) = (message.map_err(at(position))?, None);
            match news {
                News::Ready { threads: own } => threads.push(own),
                News::Progress(progress) if position == 0 => Progress { states, run } = progress,
                News::Alive | News::Progress(_) => {}
                News::Done(done) => all.push((position, done)),
                News::Failed(cause) => return Err(at(position)(cause)),
                News::Unfit(cause) => return Err(Trouble { position, cause, is_unfit: true }),
                News::Read { search, is_first } => {
                    if is_first {
                        records = journal.map(|journal| journal.records(search));
                    }
                    let next = records.as_mut().and_then(Iterator::next).transpose().map_err(at(position))?;
                    order(position, Order::Record { exists: next.is_some() }, &next.unwrap_or_default())?;
                }
                News::Write { search } => journal.into_iter().for_each(|it| it.write(search, &record)),
                News::Commit { search } => journal.into_iter().for_each(|it| it.commit(search)),
            }
            if all.len() < workers && !watch(Progress { states, run }) {
                return Ok(None);
            }
        }
        all.sort_by_key(|(position, _)| *position);
        let bytes = all.iter().flat_map(|(_, done)| &done.sharing).map(|it| it.bytes_sent).sum();
        let memory = all.iter().map(|(_, done)| done.most_memory).collect();
        let (_, mut leader) = all.swap_remove(0);
        if let Some(sharing) = &mut leader.sharing {
            (sharing.bytes_sent, sharing.memory_bytes) = (bytes, memory);
        }
        Ok(Some(leader))
    }

    /// In a team, the first to complain is seldom the one that is lost, so all are called again.
    fn recover(&mut self, Trouble { position, cause, is_unfit }: Trouble) -> Failure {
        let mut failure = Failure {
            reason: format!("the worker {} failed: {cause}", self.addresses[position]),
            is_loss: false,
        };
        let answers = call(self.cluster, &self.addresses).into_iter().enumerate();
        for (address, (own, answer)) in std::mem::take(&mut self.addresses).into_iter().zip(answers) {
            match answer.err().map(|it| it.to_string()).or((is_unfit && own == position).then(String::new)) {
                None => self.addresses.push(address),
                Some(why) => {
                    let cause = if own == position { &cause } else { &why };
                    failure =
                        Failure { reason: format!("the worker {address} was lost: {cause}"), is_loss: true };
                    (self.warn)(&failure.reason);
                }
            }
        }
        if !failure.is_loss {
            (self.warn)(&failure.reason);
        }
        failure
    }
}

impl Hand for Remote<'_> {
    fn decide(
        &mut self,
        assignment: &Assignment,
        journal: Option<&dyn Journal>,
        watch: &mut Watch,
    ) -> Result<Option<Done>, Failure> {
        let result = self.sessions.take().map_or_else(|| self.open(), Ok).and_then(|mut sessions| {
            let done = self.converse(&mut sessions, assignment, journal, watch)?;
            self.sessions = Some(sessions).filter(|_| done.is_some() && !self.is_team);
            Ok(done)
        });
        result.map_err(|trouble| self.recover(trouble))
    }

    fn is_gone(&self) -> bool {
        self.addresses.is_empty()
    }
}

//! Whoever decides a part, and the one that does so in this process.

use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use pnc_core::{Control, Limits, Resources, Stop};
use pnc_driver::report::Sharing;
use pnc_driver::{Campaign, Database, Engines, Job, Loaded, Options, Part, Parts};
use pnc_net::Net;
use pnc_partition::{Journal, Stream};
use pnc_portfolio::{Outcome, Verdict};

use crate::locked;
use crate::protocol::{Assignment, Done, Progress};

pub(crate) const TICK: Duration = Duration::from_millis(50);

/// Hears how a part is going, many times a second, and says whether it is still wanted.
pub(crate) type Watch<'a> = dyn FnMut(Progress) -> bool + 'a;

pub(crate) struct Failure {
    pub reason: String,
    /// Fewer workers are left, so the part is not to blame.
    pub is_loss: bool,
}

pub(crate) trait Hand: Send {
    /// None if it ceased to be wanted. A team keeps its checkpoints in the journal.
    fn decide(
        &mut self,
        assignment: &Assignment,
        journal: Option<&dyn Journal>,
        watch: &mut Watch,
    ) -> Result<Option<Done>, Failure>;

    /// Whether it can take no more parts.
    fn is_gone(&self) -> bool {
        false
    }
}

pub(crate) enum Mode<'j, S> {
    Whole,
    /// With the engines that a team does not have.
    BesideTeam,
    Team {
        links: Vec<Option<S>>,
        threads: usize,
        journal: Option<&'j dyn Journal>,
    },
}

/// Decides parts of a campaign, into a report of its own.
pub(crate) struct Desk<'a> {
    db: Database,
    loaded: &'a Loaded,
    job: Job,
    options: Options,
    campaign: Campaign,
}

impl<'a> Desk<'a> {
    pub fn new(db: Database, loaded: &'a Loaded, job: Job, options: Options) -> Desk<'a> {
        let campaign = Campaign::new(Resources::new(Limits::default()));
        campaign.record(loaded);
        Desk { db, loaded, job, options, campaign }
    }

    pub fn decide<S: Stream + 'static>(
        &self,
        net: &Net,
        part: &Part,
        mode: Mode<S>,
        control: &Control,
        tick: &mut dyn FnMut(Progress),
    ) -> Done {
        let (Desk { loaded, job, campaign, .. }, db) = (self, self.db.clone());
        let options = Options { is_beside_team: matches!(mode, Mode::BesideTeam), ..self.options };
        let parts = Parts { campaign, loaded, job: *job };
        parts.prepare(part.subject, net, options);
        let (mode, sharing) = (Mutex::new(mode), Mutex::new(None));
        let is_endless = AtomicBool::new(false);
        let engines: &Engines = &|net, queries, options, control, report| {
            let report = &|position, outcome: Outcome| {
                is_endless.fetch_or(
                    matches!(outcome.verdict, Verdict::Unknown { stop: Stop::Endless, .. }),
                    Relaxed,
                );
                report(position, outcome)
            };
            let Mode::Team { links, threads, journal } = std::mem::replace(&mut *locked(&mode), Mode::Whole)
            else {
                return pnc_portfolio::decide(net, queries, options, control, report);
            };
            let workers = links.len();
            let tally = pnc_partition::as_team(links, threads, journal, |shard| {
                pnc_portfolio::decide_in_team(
                    net,
                    queries,
                    options,
                    (&control.for_one_thread(), shard),
                    report,
                )
            });
            let pnc_partition::Tally { states, resumed } = tally.expect("its threads can be started");
            *locked(&sharing) =
                Some(Sharing { workers, states, resumed_states: resumed, ..Sharing::default() });
        };
        let (mut most_memory, mut told) = (control.resources().progress().1, 0);
        let cut_short = std::thread::scope(|scope| {
            let (is_running, ended) = mpsc::channel::<()>();
            let work = pnc_core::spawn_deep(scope, move || {
                let _is_running = is_running;
                parts.decide(&db, part, (options, engines), control)
            });
            while ended.recv_timeout(TICK) == Err(mpsc::RecvTimeoutError::Timeout) {
                let (states, memory) = control.resources().progress();
                // A verdict over cells may still be qualified by a later one.
                let run =
                    parts.news(part.subject, &mut told).filter(|_| net.approximation.is_none()).map(Box::new);
                most_memory = most_memory.max(memory);
                tick(Progress { states, run });
            }
            work.join().expect("a panic ends the process")
        });
        let out_of =
            |limit: Stop| cut_short.iter().filter(|(_, stop)| *stop == limit).map(|it| it.0).collect();
        let (run, sharing) =
            (std::mem::take(&mut campaign.report().runs[part.subject]).into(), locked(&sharing).take());
        Done {
            run,
            out_of_time: out_of(Stop::Time),
            out_of_memory: out_of(Stop::Memory),
            is_endless: is_endless.load(Relaxed),
            sharing,
            most_memory,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Whole,
    BesideTeam,
    /// Of this machine's threads.
    Team,
}

pub(crate) struct Local<'a> {
    pub desk: Desk<'a>,
    pub resources: &'a Arc<Resources>,
    pub role: Role,
}

impl Hand for Local<'_> {
    fn decide(
        &mut self,
        Assignment { part, time, .. }: &Assignment,
        journal: Option<&dyn Journal>,
        watch: &mut Watch,
    ) -> Result<Option<Done>, Failure> {
        let (Local { desk, resources, role }, threads) = (&*self, self.resources.threads());
        let (control, is_called_off) = Control::new(resources, threads).until_called_off();
        let control = time.map_or(control.clone(), |time| control.for_at_most(time));
        let mode = match role {
            Role::Whole => Mode::<TcpStream>::Whole,
            Role::BesideTeam => Mode::BesideTeam,
            Role::Team => Mode::Team { links: vec![None], threads, journal },
        };
        // This process counts its own states already.
        let mut tick = |Progress { run, .. }| {
            is_called_off.fetch_or(!watch(Progress { states: 0, run }), Relaxed);
        };
        let net = desk.loaded.subjects[part.subject].net_to_check(&desk.db);
        let done = resources.sharing(|| desk.decide(&net, part, mode, &control, &mut tick));
        Ok(Some(done).filter(|_| !is_called_off.load(Relaxed)))
    }
}

//! Who decides what. First the variations are spread over the hands. One that proves large is called off and
//! put aside; then those are searched one after another by a team, with the other engines beside it here.

mod spread;
mod team;

use std::collections::VecDeque;
use std::path::{Component, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, OnceLock};
use std::time::Duration;

use itertools::Itertools;
use pnc_analysis::Bundle;
use pnc_core::{Control, Stop};
use pnc_driver::report::Run;
use pnc_driver::{Campaign, Database, Job, Loaded, Options, Part, Parts};

use crate::checkpoint::Checkpoints;
use crate::hand::{Desk, Local, Role};
use crate::protocol::{Assignment, Brief, Digester, Progress, VERSION, digest, encode};
use crate::remote::{Remote, call};
use crate::{Cluster, Warn, locked};

/// A part is given up once it has failed so often on workers that still answer.
const MOST_FAILURES: u32 = 3;

/// Where a campaign runs, and what it keeps.
pub struct Arrangement {
    pub cluster: Option<Cluster>,
    /// The folder, and the time between two checkpoints of a search.
    pub checkpoints: Option<(PathBuf, Duration)>,
    pub warn: Box<Warn>,
}

/// What is known of a subject before any work on it.
struct Sheet {
    digest: String,
    /// By query.
    suits_team: Vec<bool>,
    /// One hand has decided all of it, and so has looked for its notes.
    has_notes: AtomicBool,
}

#[derive(Clone)]
struct Ticket {
    part: Part,
    failures: u32,
    /// It is one of several that the checks of a subject were dealt into.
    is_dealt: bool,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Ticket>,
    running: usize,
    hands: usize,
    /// The longest that a finished part has taken.
    slowest: Duration,
    /// These ran out of this machine's memory beside others.
    crowded: Vec<Ticket>,
    large: Vec<Part>,
    /// The team has had its turn, and what it refused is for single hands again.
    is_after_team: bool,
    last_failure: String,
}

struct Scheduler<'a> {
    campaign: &'a Campaign,
    parts: Parts<'a>,
    options: Options,
    is_remote: bool,
    checkpoints: Option<(Checkpoints<'a>, Duration)>,
    sheets: Vec<OnceLock<Sheet>>,
    queue: Mutex<Queue>,
    changed: Condvar,
    /// So that an older report never replaces a newer one.
    saving: Mutex<()>,
}

/// As [`Campaign::run`], for verdicts or counts. An error says why it could not start.
pub fn run(
    arrangement: &Arrangement,
    campaign: &Campaign,
    (db, loaded): (&Database, &Loaded),
    (job, options): (Job, Options),
) -> Result<(), String> {
    let (Arrangement { cluster, checkpoints, warn }, resources) = (arrangement, &campaign.resources);
    campaign.await_all(loaded);
    let sheets = loaded.subjects.iter().map(|_| OnceLock::new()).collect();
    let (is_remote, (queue, changed, saving)) = (cluster.is_some(), Default::default());
    let mut scheduler = Scheduler {
        campaign,
        parts: Parts { campaign, loaded, job },
        options,
        is_remote,
        checkpoints: None,
        sheets,
        queue,
        changed,
        saving,
    };
    let brief = Brief { bundle: Bundle::of(db), request: loaded.request.clone(), job, options };
    if let Some((folder, interval)) = checkpoints {
        scheduler.checkpoints =
            Some((Checkpoints::open(folder, scheduler.digest(db, &brief)?, warn)?, *interval));
    }
    (0..loaded.subjects.len()).try_for_each(|subject| scheduler.enter(db, subject))?;
    let local = |role| Local { desk: Desk::new(db.clone(), loaded, job, options), resources, role };
    if let Some(cluster) = cluster {
        let brief = encode(&brief, &[]).map_err(unsendable)?;
        let remote = |addresses, is_team| Remote::new(cluster, &brief, warn, addresses, is_team);
        let mut hands = admitted(cluster, warn)?.into_iter().map(|it| remote(vec![it], false)).collect_vec();
        scheduler.spread(db, &mut hands);
        let mut team = remote(hands.into_iter().flat_map(|hand| hand.addresses).collect(), true);
        scheduler.share_out(db, &mut team, &mut local(Role::BesideTeam));
        scheduler.spread(db, &mut team.addresses.into_iter().map(|it| remote(vec![it], false)).collect_vec());
    } else {
        let lanes = resources.threads().min(loaded.subjects.len());
        let mut hands = (0..lanes.max(1)).map(|_| local(Role::Whole)).collect_vec();
        scheduler.spread(db, &mut hands);
        let crowded = std::mem::take(&mut locked(&scheduler.queue).crowded);
        locked(&scheduler.queue).waiting.extend(crowded);
        scheduler.spread(db, &mut hands[..1]);
        scheduler.share_out(db, &mut local(Role::Team), &mut local(Role::BesideTeam));
        scheduler.spread(db, &mut hands[..1]);
    }
    campaign.abandon(&resources.ended().unwrap_or_else(|| scheduler.last_failure()));
    let lacks_notes = |sheet: &OnceLock<Sheet>| sheet.get().is_some_and(|it| !it.has_notes.load(Relaxed));
    let subjects = scheduler.sheets.iter().positions(lacks_notes).take_while(|_| resources.ended().is_none());
    subjects.for_each(|subject| scheduler.parts.doubt(db, subject));
    Ok(())
}

fn unsendable(cause: impl std::fmt::Display) -> String {
    format!("the model cannot be packed up: {cause}")
}

fn admitted(cluster: &Cluster, warn: &Warn) -> Result<Vec<String>, String> {
    let answers = cluster.workers.iter().zip(call(cluster, &cluster.workers));
    let (admitted, refused): (Vec<_>, Vec<_>) = answers
        .map(|(address, answer)| {
            answer
                .map(|_| address.clone())
                .map_err(|cause| format!("the worker {address} cannot be used: {cause}"))
        })
        .partition_result();
    if admitted.is_empty() {
        return Err(refused.join("; "));
    }
    refused.iter().for_each(|problem| warn(problem));
    Ok(admitted)
}

impl Ticket {
    fn of(subject: usize, only: Option<Vec<usize>>) -> Ticket {
        Ticket { part: Part { subject, only }, failures: 0, is_dealt: false }
    }
}

impl Scheduler<'_> {
    fn sheet(&self, db: &Database, subject: usize) -> &Sheet {
        self.sheets[subject].get_or_init(|| {
            let net = self.parts.loaded.subjects[subject].net_to_check(db);
            let suits_team = self.parts.prepare(subject, &net, self.options);
            Sheet { digest: digest(&net), suits_team, has_notes: false.into() }
        })
    }

    /// Of all that the results depend on, but not of where the files are or of any limit.
    fn digest(
        &self,
        db: &Database,
        Brief { bundle, request, job, options }: &Brief,
    ) -> Result<String, String> {
        let (mut digester, mut request) = (Digester::default(), request.clone());
        for file in &mut request.files {
            *file = file.components().filter(|part| *part != Component::CurDir).collect();
        }
        digester.add(serde_json::to_string(&(VERSION, request, job, options)).map_err(unsendable)?);
        bundle.contents().for_each(|file| digester.add(file));
        (0..self.sheets.len()).for_each(|subject| digester.add(&self.sheet(db, subject).digest));
        Ok(digester.finish())
    }

    fn last_failure(&self) -> Stop {
        Stop::beyond(&locked(&self.queue).last_failure)
    }

    /// Queues what the checkpoints leave of a subject.
    fn enter(&self, db: &Database, subject: usize) -> Result<(), String> {
        let mut ticket = Ticket::of(subject, None);
        if let Some((checkpoints, _)) = &self.checkpoints {
            if let Some(run) = checkpoints.load::<Run>(&format!("run-{subject}"))? {
                self.parts.absorb(subject, run, &[]);
            }
            let mut open = self.parts.open(&ticket.part);
            // A journal is of use only to a search with the very same questions.
            if let Some(part) = checkpoints.load::<Part>(&format!("team-{subject}"))? {
                let searched = self.parts.open(&part);
                open.retain(|query| !searched.contains(query));
                locked(&self.queue).large.extend((!searched.is_empty()).then_some(part));
            }
            ticket.part.only =
                Some(open).filter(|open| open.len() < self.sheet(db, subject).suits_team.len());
        }
        locked(&self.queue).waiting.extend(Some(ticket).filter(|it| it.part.only != Some(Vec::new())));
        Ok(())
    }

    fn absorb(&self, subject: usize, run: Run, ended: &[usize]) {
        self.parts.absorb(subject, run, ended);
        if let Some((checkpoints, _)) = &self.checkpoints {
            let _saving = locked(&self.saving);
            let run = self.campaign.report().runs[subject].clone();
            checkpoints.save(&format!("run-{subject}"), &run);
        }
    }

    /// Takes over all that a hand has found of a part.
    fn conclude(&self, part: &Part, run: Run) {
        self.absorb(part.subject, run, &self.parts.open(part));
        if part.only.is_none() && self.parts.open(part).is_empty() {
            self.sheets[part.subject].wait().has_notes.store(true, Relaxed);
        }
    }

    /// Says whether anything has been decided.
    fn hear(&self, subject: usize, Progress { states, run }: Progress, counter: &Control) -> bool {
        counter.report(states, 0);
        run.map(|run| self.absorb(subject, *run, &[])).is_some()
    }

    /// With this share of the time that is left. There are a few checkpoints even in a short time.
    fn assignment(&self, db: &Database, part: &Part, share: f64) -> Assignment {
        let digest = self.sheet(db, part.subject).digest.clone();
        let time = self.campaign.resources.time_left().map(|left| left.mul_f64(share.min(1.0)));
        let interval =
            self.checkpoints.as_ref().map(|(_, usual)| time.map_or(*usual, |time| (time / 4).min(*usual)));
        Assignment { part: part.clone(), digest, time, interval }
    }
}

//! Checks a recorded run against the model.
//!
//! It keeps every position that the model could be in after the records so far, and nothing of the
//! records themselves, so its memory does not grow with their number.

mod sightings;
mod values;

use std::collections::VecDeque;
use std::path::Path;

use indexmap::IndexSet;
use itertools::Itertools;
use pnc_core::{Control, Stop};
use pnc_driver::report::Explanation;
use pnc_net::{Number, Op, State, TransitionId};
use pnc_source::counted;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use self::sightings::{Columns, MOST_ROWS, Sighting, TIME, TRANSITION};
use self::values::Translator;
use crate::game::{Moment, Position};
use crate::names::{Transitions, place_names};
use crate::records::{Record, Records};
use crate::{Game, Pattern, Standing};

/// Between two records.
const MOST_POSITIONS: usize = 200_000;
/// Where the user has set no bound, so many unobserved steps are tried.
const USUAL_UNOBSERVED: usize = 8;
/// More are tried while the positions are few: between two records, and in the whole recording.
const FEW_POSITIONS: usize = 10_000;
const SPARE_POSITIONS: usize = 100_000;

/// How to read a recording.
#[derive(Default)]
pub struct Reading {
    pub observed: Vec<String>,
    /// Texts of cells, and what the model calls them.
    pub renamed: Vec<(String, String)>,
    /// The transitions that leave no record, where the records are firings.
    pub hidden: Vec<String>,
    /// The transition that fires once between two moments, where the records are tokens.
    pub tick: Option<String>,
    /// The most steps without a record, between two records.
    pub unobserved: Option<usize>,
    /// By how many steps of its grid a number may be off.
    pub tolerance: u64,
}

#[derive(Serialize)]
pub struct Replayed {
    /// How many were read, and how many of them the model followed.
    pub records: u64,
    pub followed: u64,
    #[serde(flatten)]
    pub ending: Ending,
    pub broken: Vec<Breach>,
    pub unwatched_checks: Vec<String>,
    pub unused_columns: Vec<String>,
}

#[derive(Serialize)]
#[serde(tag = "ending", rename_all = "lowercase")]
pub enum Ending {
    Followed,
    /// The model cannot follow the record on this line.
    Lost {
        line: u64,
        reason: String,
        nearest: Option<String>,
    },
    Unknown {
        line: u64,
        reason: String,
    },
}

#[derive(Serialize)]
pub struct Breach {
    pub name: String,
    pub requirements: Vec<String>,
    pub line: u64,
    /// Otherwise that depends on steps which were not observed, or on where in their cells the values lie.
    pub is_certain: bool,
    pub explanation: Option<Explanation>,
}

/// Why a record cannot be followed.
enum Hitch {
    Input(String),
    Model(String),
    Stop(Stop),
}

impl Hitch {
    fn on(self, line: u64) -> Hitch {
        match self {
            Hitch::Input(problem) if !problem.starts_with("line ") => {
                Hitch::Input(format!("line {line}: {problem}"))
            }
            other => other,
        }
    }
}

impl From<Stop> for Hitch {
    fn from(stop: Stop) -> Hitch {
        Hitch::Stop(stop)
    }
}

struct Follower<'a> {
    game: &'a Game<'a>,
    reading: &'a Reading,
    control: &'a Control,
    columns: Columns,
    translator: Translator<'a>,
    hidden: FxHashSet<TransitionId>,
    ticks: FxHashSet<TransitionId>,
    moments: Vec<Moment>,
    /// The limit on unobserved steps has kept some moments out of those.
    is_cut_short: bool,
    /// How many more positions may lie beyond that limit.
    spare: usize,
    /// That of the last record, in a timed net.
    time: i64,
    /// The marking that came nearest to a record which none fits.
    nearest: Option<String>,
    breaches: Vec<Option<Breach>>,
    replayed: Replayed,
}

/// The error is about the input.
pub fn replay(game: &Game, path: &Path, reading: &Reading, control: &Control) -> Result<Replayed, String> {
    let (net, in_file) = (&*game.net, |problem: String| format!("{}: {problem}", path.display()));
    if game.is_timed() && net.reading() != pnc_net::Reading::Timed {
        return Err("a recording cannot be held to the delays of a stochastic net; replay it on a scenario that is read `as untimed`".into());
    }
    let patterns: Vec<Pattern> =
        reading.observed.iter().map(|text| Pattern::parse(net, text)).try_collect()?;
    let transitions = Transitions::of(net);
    let [hidden, ticks] = [&reading.hidden[..], reading.tick.as_slice()].map(|names| {
        names
            .iter()
            .map(|name| transitions.called(name))
            .flatten_ok()
            .map_ok(|&id| id)
            .collect::<Result<FxHashSet<_>, _>>()
    });
    let known = place_names(net).map(|(name, _)| name).chain([TRANSITION.into()]).collect_vec();
    let is_header = |row: &[String]| {
        let has = |name: &String| row.iter().any(|cell| cell == name || pnc_sheet::is_heading(cell, name));
        if patterns.is_empty() {
            known.iter().any(has)
        } else {
            patterns.iter().flat_map(|it| &it.names).all(|(name, ..)| has(name))
        }
    };
    let mut records = Records::open(path, &is_header, control).map_err(in_file)?;
    let columns = Columns::new(net, transitions, &records, &patterns).map_err(in_file)?;
    if columns.are_firings() && reading.tick.is_some() || !columns.are_firings() && !reading.hidden.is_empty()
    {
        return Err("`--hidden` goes with records of firings, and `--tick` with records of tokens".into());
    } else if game.is_timed() && (reading.tick.is_some() || records.heading(TIME).map_err(in_file)?.is_none())
    {
        return Err(format!("the model is timed, so the records need a column `{TIME}`, and no `--tick`"));
    }
    let unused = records
        .headings
        .iter()
        .filter(|it| !it.is_empty() && !columns.wanted.contains(it) && !records.has_lanes);
    let replayed = Replayed {
        records: 0,
        followed: 0,
        ending: Ending::Followed,
        broken: Vec::new(),
        unwatched_checks: game.unwatched_checks(),
        unused_columns: unused.cloned().collect(),
    };
    let mut follower = Follower {
        translator: Translator::new(reading, records.decimal_mark, records.has_lanes),
        moments: vec![game.look(game.start()).map_err(|stop| stop.to_string())?],
        breaches: game.checks().iter().map(|_| None).collect(),
        hidden: hidden?,
        ticks: ticks?,
        nearest: None,
        time: 0,
        is_cut_short: false,
        spare: if reading.unobserved.is_none() { SPARE_POSITIONS } else { 0 },
        game,
        reading,
        control,
        columns,
        replayed,
    };
    follower.read(&mut records).map_err(in_file)?;
    Ok(Replayed {
        broken: follower.breaches.into_iter().flatten().sorted_by_key(|it| it.line).collect(),
        ..follower.replayed
    })
}

impl Follower<'_> {
    fn read(&mut self, records: &mut Records) -> Result<(), String> {
        let has_many_rows = self.columns.has_many_rows(&self.game.net);
        let (mut rows, mut time) = (Vec::<Record>::new(), None::<Number>);
        loop {
            let mut record = match records.source.next(&self.columns.wanted) {
                Ok(Some(record)) => record,
                Ok(None) => break,
                // The wait was cut short, which `take` hears too.
                Err(_) if !rows.is_empty() && self.control.poll().is_err() => break,
                Err(problem) => return Err(problem),
            };
            // A spreadsheet saves merged cells so.
            if let Some(last) = rows.last().filter(|_| record.cells[0].is_empty()) {
                record.cells[0].clone_from(&last.cells[0]);
            }
            let (line, cell) = (record.line, &record.cells[0]);
            // Dates only tell the moments apart. After numbers, text is a total or a footer, and no record.
            let now = match self.translator.number(TIME, cell) {
                Err(Hitch::Input(problem)) if time.is_some() => {
                    return Err(format!("line {line}: {problem}"));
                }
                now => now.ok(),
            };
            if now.as_ref().zip(time.as_ref()).is_some_and(|(now, before)| now < before) {
                return Err(format!("line {line}: the time goes back to {cell}; sort the records by time"));
            }
            let is_same = |last: &Record| {
                if now.is_some() { now == time } else { !cell.is_empty() && *cell == last.cells[0] }
            };
            let begins_moment = !has_many_rows || !rows.last().is_some_and(is_same);
            if begins_moment && !self.take(&std::mem::take(&mut rows))? {
                return Ok(());
            } else if rows.len() == MOST_ROWS {
                return Err(format!("line {line}: more than {MOST_ROWS} records have the same time"));
            }
            rows.push(record);
            time = now;
        }
        match rows.is_empty() {
            true => Err("it has no records".into()),
            false => self.take(&rows).map(drop),
        }
    }

    /// Takes in the records of one moment, and says whether to go on.
    fn take(&mut self, rows: &[Record]) -> Result<bool, String> {
        let Some(line) = rows.first().map(|row| row.line) else { return Ok(true) };
        self.replayed.records += rows.len() as u64;
        let sighting = self.columns.read(&self.game.net, rows, &mut self.translator);
        let outcome = sighting.and_then(|sighting| {
            self.control.poll()?;
            let followed = if self.moments.is_empty() {
                Ok(())
            } else {
                self.ticks_until(&rows[0]).and_then(|due| self.follow(&sighting, due))
            };
            self.judge(&sighting, line, followed.is_ok());
            followed
        });
        let ending = match outcome.map_err(|hitch| hitch.on(line)) {
            Ok(()) => {
                self.replayed.followed += if self.moments.is_empty() { 0 } else { rows.len() as u64 };
                return Ok(true);
            }
            Err(Hitch::Input(problem)) => return Err(problem),
            Err(Hitch::Model(reason)) => Ending::Lost { line, reason, nearest: self.nearest.take() },
            Err(Hitch::Stop(stop)) => Ending::Unknown { line, reason: stop.to_string() },
        };
        if !std::mem::take(&mut self.moments).is_empty() {
            self.replayed.ending = ending;
        }
        Ok(!self.columns.are_firings() && self.control.poll().is_ok())
    }

    /// How many units of time, or firings of the tick, lie before this record. None if any number may.
    fn ticks_until(&mut self, record: &Record) -> Result<Option<i64>, Hitch> {
        if !self.game.is_timed() {
            return Ok((!self.ticks.is_empty() && self.replayed.followed > 0).then_some(1));
        }
        let time = self
            .translator
            .number(TIME, &record.cells[0])?
            .round()
            .to_i64()
            .filter(|time| (0..=1 << 61).contains(time));
        let time = time.ok_or_else(|| {
            Hitch::Input(format!("the time {} is out of range; a run starts at 0", record.cells[0]))
        })?;
        Ok(Some(time - std::mem::replace(&mut self.time, time)))
    }

    /// A breadth-first search through the steps that left no record.
    fn follow(&mut self, sighting: &Sighting, due: Option<i64>) -> Result<(), Hitch> {
        let (game, net, are_firings) = (self.game, &*self.game.net, self.columns.are_firings());
        let (mut seen, mut found, mut nearest) =
            (FxHashMap::default(), IndexSet::<Position>::new(), Vec::new());
        let mut least = usize::MAX;
        let most_unobserved = self.reading.unobserved.unwrap_or(USUAL_UNOBSERVED);
        // Each with the ticks that are still due, and the number of unobserved steps that led to it.
        let mut queue: VecDeque<_> =
            self.moments.iter().map(|moment| (moment.clone(), due.unwrap_or(0), 0)).collect();
        while let Some((moment, left, depth)) = queue.pop_front() {
            self.control.poll()?;
            if left == 0 && !are_firings {
                let distance = self.columns.distance(net, sighting, &moment.marking);
                if distance == 0 {
                    found.insert(moment.position());
                } else if found.is_empty() && distance <= least {
                    if std::mem::replace(&mut least, distance) > distance {
                        nearest.clear();
                    }
                    nearest.push(moment.marking.clone());
                }
            }
            let mut onward = Vec::new();
            for firing in &moment.firings {
                let ticks = i64::from(due.is_some() && self.ticks.contains(&firing.transition));
                let is_seen = left == 0 && Columns::is_firing(net, sighting, firing);
                let is_unseen =
                    if are_firings { self.hidden.contains(&firing.transition) } else { ticks <= left };
                if let Some(next) =
                    (is_seen || is_unseen).then(|| game.after(&moment, firing)).transpose()?.flatten()
                {
                    found.extend(is_seen.then(|| next.clone()));
                    onward.extend(is_unseen.then_some((next, left - ticks, depth + usize::from(ticks == 0))));
                }
            }
            if left > 0 {
                let wait = if onward.is_empty() {
                    moment.next_ripening().and_then(|next| next.to_i64()).map_or(left, |next| left.min(next))
                } else {
                    1
                };
                onward.extend(moment.later(&wait.into()).map(|next| (next, left - wait, depth)));
            }
            for (next, left, further) in onward {
                if seen.get(&(next.clone(), left)).is_some_and(|&least| least <= further) {
                    continue;
                } else if further > most_unobserved {
                    if self.spare == 0 || seen.len() >= FEW_POSITIONS {
                        (self.is_cut_short, self.spare) = (true, 0);
                        continue;
                    }
                    self.spare -= 1;
                }
                seen.insert((next.clone(), left), further);
                let entry = (game.look(next)?, left, further);
                if further == depth { queue.push_front(entry) } else { queue.push_back(entry) }
            }
            if seen.len() > MOST_POSITIONS {
                let reason = format!(
                    "the model could be in more than {MOST_POSITIONS} states; observe more, or lower `--unobserved`"
                );
                return Err(Stop::beyond(reason).into());
            }
        }
        if found.is_empty() {
            let nearest = nearest.iter().min_by_key(|marking| self.columns.gap(net, sighting, marking));
            self.nearest = nearest.map(|marking| self.columns.told(net, sighting, Some(marking)));
            let within =
                self.is_cut_short.then(|| format!(" within {}", counted(most_unobserved, "unobserved step")));
            let when = if game.is_timed() { format!(" at time {}", self.time) } else { String::new() };
            let (verb, told) =
                (if are_firings { "fire" } else { "reach" }, self.columns.told(net, sighting, None));
            let reason = format!("it cannot {verb} {told}{when}{}", within.unwrap_or_default());
            return Err(if self.is_cut_short && self.reading.unobserved.is_none() {
                Stop::beyond(format!("{reason}; say with `--unobserved` how many there may be")).into()
            } else {
                Hitch::Model(reason)
            });
        }
        self.moments = found.into_iter().map(|position| game.look(position)).try_collect()?;
        Ok(())
    }

    /// Notes the checks that are broken by now. Once the model has lost track, only the records themselves can tell.
    fn judge(&mut self, sighting: &Sighting, line: u64, is_followed: bool) {
        let (game, monitor) = (self.game, &self.game.monitor);
        let moments = if is_followed { &self.moments[..] } else { &[] };
        let whole = self.columns.whole_places(&game.net, sighting);
        let mut recorded = game.net.initial_marking();
        whole.iter().for_each(|(place, bag)| *recorded.bag_mut(*place) = bag.clone());
        let is_recorded = |condition: &&pnc_net::Expr| {
            !condition.contains(|op| matches!(op, Op::Enabled(_) | Op::Deadlock | Op::Faulty))
                && condition.places().iter().all(|place| whole.iter().any(|(own, _)| own == place))
        };
        for (check, breach) in
            self.breaches.iter_mut().enumerate().filter(|(_, it)| it.as_ref().is_none_or(|it| !it.is_certain))
        {
            let property = &monitor.checks[check];
            let conditions = monitor.refuting(check).filter_map(|watch| monitor.condition(watch));
            let broken =
                moments.iter().filter(|it| monitor.standing(check, &it.progress) == Standing::Broken).count();
            let (is_unanimous, conditions) = (broken == moments.len(), conditions.collect_vec());
            // Where the moments may not be all that the model allows, only the records can be sure.
            let is_complete = !moments.is_empty() && !self.is_cut_short;
            let state = State::new(
                &game.net,
                moments.first().filter(|_| is_complete).map_or(&recorded, |it| &it.marking),
            );
            let is_false =
                |condition: &&pnc_net::Expr| state.value(condition).is_ok_and(|truth| !truth.is_true());
            let culprit = conditions
                .into_iter()
                .filter(|it| is_unanimous && (is_complete || is_recorded(it)))
                .find(is_false);
            // Cells stand for more values than the recorded ones.
            let is_certain =
                (culprit.is_some() || (is_complete && is_unanimous)) && game.net.approximation.is_none();
            if is_certain || ((broken > 0 || culprit.is_some()) && breach.is_none()) {
                *breach = Some(Breach {
                    name: game.check_name(check),
                    requirements: property.requirements.iter().map(ToString::to_string).collect(),
                    explanation: culprit.map(|condition| game.teller().in_state(property, &state, condition)),
                    line,
                    is_certain,
                });
            } else if broken == 0 && !moments.is_empty() {
                *breach = None;
            }
        }
    }
}

impl Replayed {
    pub fn exit_status(&self) -> u8 {
        match self.ending {
            _ if self.broken.iter().any(|breach| breach.is_certain) => 1,
            Ending::Lost { .. } => 1,
            Ending::Followed if self.broken.is_empty() => 0,
            _ => 3,
        }
    }
}

//! Checks a recorded run against the model.
//!
//! It keeps every position that the model could be in after the records so far, and nothing of the
//! records themselves, so its memory does not grow with their number.

mod sightings;
mod values;

use std::path::Path;

use itertools::Itertools;
use pnc_core::{Control, Stop};
use pnc_driver::report::Explanation;
use pnc_net::{Number, Op, State, TransitionId};
use pnc_source::counted;
use rustc_hash::FxHashMap;
use serde::Serialize;

use self::sightings::{Columns, MOST_ROWS, Sighting, TIME, TRANSITION};
use self::values::Translator;
use crate::game::{Moment, Position};
use crate::plots::transitions_called;
use crate::records::{Record, Records};
use crate::{Game, Pattern, Standing};

/// Between two records.
const MOST_POSITIONS: usize = 200_000;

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
    pub unobserved: usize,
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
    /// Otherwise that depends on steps which were not observed.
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
    hidden: Vec<TransitionId>,
    ticks: Vec<TransitionId>,
    moments: Vec<Moment>,
    /// The marking that came nearest to a record which none fits.
    nearest: Option<String>,
    breaches: Vec<Option<Breach>>,
    replayed: Replayed,
}

/// The error is about the input.
pub fn replay(game: &Game, path: &Path, reading: &Reading, control: &Control) -> Result<Replayed, String> {
    let (net, in_file) = (&*game.net, |problem: String| format!("{}: {problem}", path.display()));
    let patterns: Vec<Pattern> =
        reading.observed.iter().map(|text| Pattern::parse(net, text)).try_collect()?;
    let [hidden, ticks] = [&reading.hidden[..], reading.tick.as_slice()].map(|names| {
        names.iter().map(|name| transitions_called(net, name)).flatten_ok().collect::<Result<Vec<_>, _>>()
    });
    let known =
        crate::pattern::place_names(net).map(|(name, _)| name).chain([TRANSITION.into()]).collect_vec();
    let is_header = |row: &[String]| {
        let has = |name: &String| row.iter().any(|cell| cell == name || pnc_sheet::is_heading(cell, name));
        if patterns.is_empty() {
            known.iter().any(has)
        } else {
            patterns.iter().flat_map(|it| &it.names).all(|(name, ..)| has(name))
        }
    };
    let mut records = Records::open(path, &is_header).map_err(in_file)?;
    let columns = Columns::new(net, &records, &patterns).map_err(in_file)?;
    if columns.are_firings() && reading.tick.is_some() || !columns.are_firings() && !reading.hidden.is_empty()
    {
        return Err("`--hidden` goes with records of firings, and `--tick` with records of tokens".into());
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
        unused_columns: unused.cloned().collect(),
    };
    let mut follower = Follower {
        translator: Translator::new(reading, records.decimal_mark, records.has_lanes),
        moments: vec![game.look(game.start()).map_err(|stop| stop.to_string())?],
        breaches: game.checks().iter().map(|_| None).collect(),
        hidden: hidden?,
        ticks: ticks?,
        nearest: None,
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
        while let Some(record) = records.source.next(&self.columns.wanted)? {
            let (line, cell) = (record.line, &record.cells[0]);
            // A time that is no number, such as a date, only tells the moments apart.
            let now = self.translator.number(TIME, cell).ok();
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
            let followed = if self.moments.is_empty() { Ok(()) } else { self.follow(&sighting) };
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

    /// A breadth-first search through the steps that left no record.
    fn follow(&mut self, sighting: &Sighting) -> Result<(), Hitch> {
        let (game, net, are_firings) = (self.game, &*self.game.net, self.columns.are_firings());
        // Before the first record, time may have passed.
        let counts_ticks = !self.ticks.is_empty() && self.replayed.followed > 0;
        let mut seen = FxHashMap::default();
        let (mut found, mut nearest) = (indexmap::IndexSet::<Position>::new(), None);
        let mut layer = self
            .moments
            .iter()
            .map(|moment| (moment.clone(), !counts_ticks, 0))
            .collect::<std::collections::VecDeque<_>>();
        let mut is_cut_short = false;
        while let Some((moment, has_ticked, depth)) = layer.pop_front() {
            self.control.poll()?;
            if has_ticked && !are_firings {
                let distance = self.columns.distance(net, sighting, &moment.marking);
                if distance == 0 {
                    found.insert(moment.position());
                } else if nearest.as_ref().is_none_or(|(least, _)| distance < *least) {
                    nearest = Some((distance, moment.marking.clone()));
                }
            }
            for firing in &moment.firings {
                let is_tick = counts_ticks && self.ticks.contains(&firing.transition);
                let is_seen = Columns::is_firing(net, sighting, firing);
                let is_unseen = if are_firings {
                    self.hidden.contains(&firing.transition)
                } else {
                    !(is_tick && has_ticked)
                };
                let Some(next) =
                    (is_seen || is_unseen).then(|| game.after(&moment, firing)).transpose()?.flatten()
                else {
                    continue;
                };
                found.extend(is_seen.then(|| next.clone()));
                let (has_ticked, depth) = (has_ticked || is_tick, depth + usize::from(!is_tick));
                if is_unseen && seen.get(&(next.clone(), has_ticked)).is_none_or(|&least| depth < least) {
                    is_cut_short |= depth > self.reading.unobserved;
                    if depth <= self.reading.unobserved {
                        seen.insert((next.clone(), has_ticked), depth);
                        let entry = (game.look(next)?, has_ticked, depth);
                        if is_tick { layer.push_front(entry) } else { layer.push_back(entry) }
                    }
                }
            }
            if seen.len() > MOST_POSITIONS {
                let reason = format!(
                    "the model could be in more than {MOST_POSITIONS} states; observe more, or lower `--unobserved`"
                );
                return Err(Stop::beyond(reason).into());
            }
        }
        if found.is_empty() {
            self.nearest = nearest.map(|(_, marking)| self.columns.told(net, sighting, Some(&marking)));
            let within = is_cut_short
                .then(|| format!(" within {}", counted(self.reading.unobserved, "unobserved step")));
            let (verb, told) =
                (if are_firings { "fire" } else { "reach" }, self.columns.told(net, sighting, None));
            return Err(Hitch::Model(format!("it cannot {verb} {told}{}", within.unwrap_or_default())));
        }
        self.moments = found.into_iter().map(|position| game.look(position)).try_collect()?;
        Ok(())
    }

    /// Notes the checks that are broken by now. Once the model has lost track, only the records themselves can tell.
    fn judge(&mut self, sighting: &Sighting, line: u64, is_followed: bool) {
        let (game, monitor) = (self.game, &self.game.monitor);
        let moments = if is_followed { &self.moments[..] } else { &[] };
        let whole =
            if moments.is_empty() { self.columns.whole_places(&game.net, sighting) } else { Vec::new() };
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
            let watches =
                monitor.watches.iter().filter(|it| it.check == check && it.outcome == Standing::Broken);
            let conditions = watches.filter_map(|watch| monitor.condition(watch));
            let state = State::new(&game.net, moments.first().map_or(&recorded, |moment| &moment.marking));
            let mut readable = conditions.filter(|it| !moments.is_empty() || is_recorded(it));
            let is_false =
                |condition: &&pnc_net::Expr| state.value(condition).is_ok_and(|truth| !truth.is_true());
            let broken =
                moments.iter().filter(|it| monitor.standing(check, &it.progress) == Standing::Broken).count();
            let culprit =
                (moments.is_empty() || broken == moments.len()).then(|| readable.find(is_false)).flatten();
            let is_certain = culprit.is_some() || (broken > 0 && broken == moments.len());
            if is_certain || (broken > 0 && breach.is_none()) {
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

//! The model of packed states: its routines for one layout, and the change to a wider one.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, Instant};

use itertools::{Either, Itertools};
use pnc_core::{Control, Expander, Halt, Model, Recoder, Steps, Stop, StoredStates};
use pnc_machine::{Area, Builder, Routine, Tiering};
use pnc_net::{ArcKind, Expr, Marking, Net, Number, Op, PlaceId, State, TransitionId};
use pnc_plan::{Datum, Key, Planner, Tables};

use crate::expander::PackedExpander;
use crate::layout::{Layout, format_for};
use crate::packing::Packing;
use crate::storage::{PackedStorage, Watch, Watches, scratch, status};
use crate::usage::{Usage, colours};

/// A net with more runs of alternative transitions is cut into small groups, and a group is run only if it may have changed.
const FEW_RUNS: usize = 96;
const GROUP_SIZE: usize = 4;
/// For each thousand steps.
const MAX_SCOUTING: Duration = Duration::from_millis(10);
const MAX_FLAGS: u64 = 1 << 20;
const MAX_CHOICES: usize = 1 << 10;

#[derive(Clone, Copy, Debug, Default)]
pub struct PackedOptions {
    /// Whether each successor comes with its step.
    pub tells_steps: bool,
    pub tiering: Tiering,
}

/// What stays the same whatever the layout.
pub(crate) struct Common {
    pub net: Arc<Net>,
    pub probes: Vec<Expr>,
    pub watches: Watches,
    pub tables: Arc<Tables>,
    pub steps: Option<Arc<Steps>>,
    pub control: Control,
    tiering: Tiering,
    /// Each run of alternatives is a group of its own.
    is_split: bool,
    constant: Vec<bool>,
}

/// Transitions of one priority. Without a routine they run on the interpreter.
pub(crate) struct Group {
    pub transitions: Vec<TransitionId>,
    pub routine: Option<Routine>,
    pub priority: i64,
}

pub(crate) struct Compiled {
    pub common: Arc<Common>,
    pub layout: Layout,
    /// From the highest priority down.
    pub groups: Vec<Group>,
    pub probes: Vec<Option<(Routine, Datum)>>,
    pub bindings: Vec<Key>,
    /// In a large net, for each word, the groups that read some bits of it.
    pub readers: Option<Vec<Readers>>,
}

/// The bits of each place in one word, with the groups that read that place.
pub(crate) type Readers = Vec<(u64, Vec<u32>)>;

pub struct Packed {
    compiled: Arc<Compiled>,
    usage: Vec<Usage>,
    times_outgrown: Vec<u32>,
    widenings: u32,
    /// Its layouts do not depend on how busy the machine is.
    is_steady: bool,
}

impl AsMut<Packed> for Packed {
    fn as_mut(&mut self) -> &mut Packed {
        self
    }
}

impl Packed {
    pub fn new(
        net: &Arc<Net>,
        probes: Vec<Expr>,
        options: PackedOptions,
        control: &Control,
    ) -> Result<Packed, Stop> {
        Packed::keyed(net, probes, options, &[], control)
    }

    /// Some places are told how many of their first columns may be the key of their format.
    pub fn keyed(
        net: &Arc<Net>,
        probes: Vec<Expr>,
        options: PackedOptions,
        key_columns: &[(PlaceId, RangeInclusive<usize>)],
        control: &Control,
    ) -> Result<Packed, Stop> {
        Packed::build(net, probes, options, key_columns, false, control)
    }

    pub(crate) fn build(
        net: &Arc<Net>,
        probes: Vec<Expr>,
        options: PackedOptions,
        key_columns: &[(PlaceId, RangeInclusive<usize>)],
        is_split: bool,
        control: &Control,
    ) -> Result<Packed, Stop> {
        let (watches, steps) = (watches(net, &probes), options.tells_steps.then(Arc::default));
        let common = Common {
            net: net.clone(),
            probes,
            watches,
            tables: Arc::default(),
            steps,
            control: control.clone(),
            tiering: options.tiering,
            is_split,
            constant: constant_places(net),
        };
        let mut usage = net.places.iter().map(|place| Usage::new(&place.ty)).collect_vec();
        key_columns.iter().for_each(|(place, columns)| usage[place.index()].key_columns = columns.clone());
        observe(&mut usage, net, &net.initial_marking());
        let layout = Layout::for_usage(net, &usage, &common.constant)?;
        let compiled = Compiled::new(Arc::new(common), layout, true, control)?;
        Ok(Packed {
            compiled,
            times_outgrown: vec![0; usage.len()],
            usage,
            widenings: 0,
            is_steady: is_split,
        })
    }

    pub fn packing(&self) -> Packing {
        Packing(self.compiled.clone())
    }

    /// From now on, equal widenings give equal layouts.
    pub fn make_steady(&mut self) {
        self.is_steady = true;
    }

    /// A few of the stored states, from which a widening learns as much as from all.
    pub fn extremes(&self, stored: &StoredStates) -> Vec<Vec<u64>> {
        let shelves =
            self.compiled.layout.changing().map(|(place, shelf)| (shelf, self.usage[place.index()].clone()));
        let mut coloured = shelves.filter(|(_, usage)| usage.is_coloured()).collect_vec();
        let (mut extremes, mut tokens) = (Vec::new(), Vec::new());
        stored(&mut |state| {
            let mut is_extreme = false;
            for (shelf, usage) in &mut coloured {
                let before = usage.extent();
                tokens.clear();
                shelf.tokens(state, |colour, count| tokens.push((colour, count)));
                usage.observe(&mut tokens);
                is_extreme |= usage.extent() > before;
            }
            extremes.extend(is_extreme.then(|| state.to_vec()));
        });
        extremes
    }

    /// Makes the next widening find room for these colours and counts too.
    pub fn expect(&mut self, place: PlaceId, tokens: &mut [(u64, u64)]) {
        self.usage[place.index()].observe(tokens);
    }

    /// Walks at random from a marking, in a roomy layout, to learn of more growth before repacking.
    fn scout(&mut self, start: &Marking, steps: usize, control: &Control) -> Result<(), Stop> {
        let common = &self.compiled.common;
        let generous = self
            .usage
            .iter()
            .zip(&common.constant)
            .map(|(usage, &constant)| if constant { usage.clone() } else { usage.generous() });
        let Ok(layout) = Layout::for_usage(&common.net, &generous.collect_vec(), &common.constant) else {
            return Ok(());
        };
        let scout = Compiled::new(common.clone(), layout, false, control)?;
        let start = scout.layout.encode(&common.net, start).expect("it has been observed");
        let (mut expander, mut random) =
            (PackedExpander::new(scout.clone()), fastrand::Rng::with_seed(self.widenings.into()));
        let (mut state, mut tokens, mut work) = (start.clone(), Vec::new(), 0);
        let began = Instant::now();
        for step in 0..steps {
            expander.clear();
            let next = match expander.expand(&state) {
                Ok(expansion) if expansion.successors > 0 => &expander.successors()
                    [random.usize(..expansion.successors) * state.len()..][..state.len()],
                // The search may never get here.
                Err(Halt::Stop(_)) => break,
                _ => &start[..],
            };
            for (place, shelf) in scout
                .layout
                .changing()
                .filter(|(_, shelf)| shelf.masks().any(|(word, own)| (state[word] ^ next[word]) & own != 0))
            {
                tokens.clear();
                shelf.tokens(next, |colour, count| tokens.push((colour, count)));
                self.usage[place.index()].observe(&mut tokens);
            }
            state.copy_from_slice(next);
            work += expander.successors().len() + self.usage.len();
            let is_late = !self.is_steady && began.elapsed() > MAX_SCOUTING * (1 + steps as u32 / 1024);
            if work > steps * 1000 || is_late {
                break;
            } else if step % 64 == 0 {
                control.poll()?;
            }
        }
        Ok(())
    }
}

fn observe(usage: &mut [Usage], net: &Net, marking: &Marking) {
    marking
        .bags()
        .for_each(|(place, bag)| usage[place.index()].observe(&mut colours(&net.place(place).ty, bag)));
}

/// A place stays out of the state if it never changes, and no firing takes from it twice.
fn constant_places(net: &Net) -> Vec<bool> {
    let mut constant = net.constant_places();
    for transition in &net.transitions {
        let takes = transition.rule.arcs.iter().filter(|arc| arc.kind == ArcKind::Take);
        takes
            .clone()
            .map(|arc| arc.place)
            .duplicates()
            .chain(takes.filter(|arc| !arc.repeat.is_empty()).map(|arc| arc.place))
            .for_each(|place| constant[place.index()] = false);
    }
    constant
}

fn watches(net: &Net, probes: &[Expr]) -> Watches {
    let workspace = if net.transitions.iter().any(|transition| !transition.rule.each.is_empty()) {
        MAX_CHOICES
    } else {
        0
    };
    let mut wanted = std::collections::BTreeMap::new();
    for probe in probes {
        probe.visit(&mut |node| {
            if let Op::Enabled(label) = node.op() {
                *wanted.entry(*label).or_insert(false) |=
                    node.args().iter().any(|arg| *arg.op() != Op::Wildcard);
            }
        });
    }
    let mut watches =
        Watches { workspace, scratch_words: scratch::WORKSPACE + workspace, ..Watches::default() };
    for (label, with_arguments) in wanted {
        let combinations = pnc_net::Type::tuple(net.label(label).parameters.clone())
            .size()
            .filter(|&size| with_arguments && size <= MAX_FLAGS);
        watches
            .flags
            .insert(label, Watch { flag: watches.scratch_words, by_arguments: combinations.is_some() });
        watches.scratch_words += 1 + combinations.map_or(0, |size| size.max(1) as usize);
    }
    watches
}

impl Compiled {
    fn new(
        common: Arc<Common>,
        layout: Layout,
        with_probes: bool,
        control: &Control,
    ) -> Result<Arc<Compiled>, Stop> {
        let (net, bindings) = (common.net.clone(), vec![Key::default(); common.net.transitions.len()]);
        let mut compiled =
            Compiled { common, layout, groups: Vec::new(), probes: Vec::new(), bindings, readers: None };
        let levels = net.priority_levels();
        let runs = levels.iter().map(|level| pnc_plan::alternatives(&net, level)).collect_vec();
        let is_large = runs.iter().map(Vec::len).sum::<usize>() > FEW_RUNS;
        let group_size = match is_large {
            _ if compiled.common.is_split => 1,
            true => GROUP_SIZE,
            false => FEW_RUNS,
        };
        for runs in runs.iter().flat_map(|runs| runs.chunks(group_size)) {
            control.poll()?;
            compiled.add_group(runs);
        }
        compiled.readers = is_large.then(|| compiled.readers());
        for probe in compiled.common.clone().probes.iter().filter(|_| with_probes) {
            control.poll()?;
            compiled.probes.push(compiled.probe(probe));
        }
        Ok(Arc::new(compiled))
    }

    fn add_group(&mut self, runs: &[&[TransitionId]]) {
        let (Common { net, watches, tables, steps, tiering, .. }, mut code) =
            (&*self.common, Builder::default());
        let mut storage = PackedStorage::new(&mut code, net, &self.layout, watches, steps.is_some());
        let mut planner = Planner::new(net, tables, &mut code, &mut storage);
        let keys = runs.iter().flat_map(|run| run.iter().copied().zip(planner.alternatives(run)));
        let (planned, others): (Vec<_>, Vec<_>) = keys.partition_map(|(id, key)| {
            let planned = key.map(|key| self.bindings[id.index()] = key);
            if planned.is_ok() { Either::Left(id) } else { Either::Right(id) }
        });
        storage.finish(&mut code);
        let groups = [(planned, Some(code.finish(*tiering))), (others, None)]
            .into_iter()
            .filter(|(transitions, _)| !transitions.is_empty());
        self.groups.extend(groups.map(|(transitions, routine)| Group {
            priority: net.transition(transitions[0]).priority,
            transitions,
            routine,
        }));
    }

    fn probe(&self, probe: &Expr) -> Option<(Routine, Datum)> {
        let (Common { net, watches, tables, tiering, .. }, mut code) = (&*self.common, Builder::default());
        let mut storage = PackedStorage::new(&mut code, net, &self.layout, watches, false);
        let (empty, fault) = (code.label(), code.label());
        let datum = Planner::new(net, tables, &mut code, &mut storage).probe(probe, empty, fault).ok()?;
        code.store(Area::Scratch, scratch::RESULT, datum.ints()[0]);
        code.ret(status::DONE);
        for (label, status) in [(empty, status::NOTHING), (fault, status::FAULT)] {
            code.mark(label);
            code.ret(status);
        }
        Some((code.finish(*tiering), datum))
    }

    fn readers(&self) -> Vec<Readers> {
        let mut of_place = vec![Vec::new(); self.layout.shelves.len()];
        for (number, group) in self.groups.iter().enumerate() {
            let reads = group.transitions.iter().flat_map(|&id| self.common.net.transition(id).rule.reads());
            reads.unique().for_each(|place| of_place[place.index()].push(number as u32));
        }
        let mut readers = vec![Vec::new(); self.layout.words];
        for (place, shelf) in self.layout.changing() {
            shelf.masks().for_each(|(word, own)| readers[word].push((own, of_place[place.index()].clone())));
        }
        readers
    }
}

impl Model for Packed {
    fn net(&self) -> &Arc<Net> {
        &self.compiled.common.net
    }

    fn words(&self) -> usize {
        self.compiled.layout.words
    }

    fn initial(&self) -> Vec<u64> {
        self.compiled
            .layout
            .encode(self.net(), &self.net().initial_marking())
            .expect("the initial marking has been observed")
    }

    fn expander(&self) -> Box<dyn Expander> {
        Box::new(PackedExpander::new(self.compiled.clone()))
    }

    fn widen(
        &mut self,
        culprit: &[u64],
        stored: &StoredStates,
        count: usize,
        control: &Control,
    ) -> Result<Recoder, Stop> {
        let (old, before) = (self.compiled.clone(), self.usage.clone());
        let (net, marking) = (&old.common.net, self.marking(culprit));
        observe(&mut self.usage, net, &marking);
        for change in State::new(net, &marking).firings()?.iter().filter_map(|firing| firing.change()) {
            control.poll()?;
            for place in change.places() {
                self.usage[place.index()].observe(&mut colours(
                    &net.place(place).ty,
                    &change.applied_to(place, marking.bag(place).clone())?,
                ));
            }
        }
        let outgrown = |usage: &[Usage]| {
            old.layout
                .changing()
                .filter(|(place, shelf)| !shelf.format.holds(&usage[place.index()]))
                .map(|(place, _)| place)
                .collect_vec()
        };
        assert!(
            !outgrown(&self.usage).is_empty(),
            "the routines and the interpreter agree on what does not fit"
        );
        self.widenings += 1;
        self.scout(&marking, (count / 8).clamp(32 << self.widenings.min(6), 1 << 16), control)?;

        let outgrown = outgrown(&self.usage);
        // A place may get another kind of format, which must also hold all that was stored in the old one.
        let (coloured, mut tokens) = (
            outgrown.iter().filter(|place| self.usage[place.index()].is_coloured()).collect_vec(),
            Vec::new(),
        );
        if !coloured.is_empty() {
            stored(&mut |state| {
                for &&place in &coloured {
                    tokens.clear();
                    old.layout.shelf(place).tokens(state, |colour, count| tokens.push((colour, count)));
                    self.usage[place.index()].observe(&mut tokens);
                }
            });
        }
        let mut formats = old.layout.shelves.iter().map(|shelf| shelf.format).collect_vec();
        for place in outgrown {
            let (usage, times) = (&mut self.usage[place.index()], &mut self.times_outgrown[place.index()]);
            usage.expect_growth(&before[place.index()], *times);
            *times += 1;
            formats[place.index()] = format_for(net, place, usage, false)?;
        }
        let new = Compiled::new(
            old.common.clone(),
            Layout::new(net, formats, &old.common.constant)?,
            true,
            control,
        )?;
        self.compiled = new.clone();
        Ok(Box::new(move |from, to| old.layout.recode(from, &new.layout, to)))
    }

    fn value_of(&self, probe: usize, rank: i64) -> Number {
        let (_, datum) = self.compiled.probes[probe].as_ref().expect("only a routine gives a rank");
        datum.value(&mut [rank].into_iter()).number().clone()
    }

    fn marking(&self, state: &[u64]) -> Marking {
        self.compiled.layout.decode(self.net(), state)
    }

    fn steps(&self) -> Option<&Arc<Steps>> {
        self.compiled.common.steps.as_ref()
    }

    fn growing(&self) -> Vec<PlaceId> {
        let has_grown = |place: &PlaceId| {
            u128::from(self.usage[place.index()].size())
                >= 16 * self.net().place(*place).initial.total().max(4)
        };
        self.net()
            .place_ids()
            .filter(|place| self.times_outgrown[place.index()] >= 2)
            .filter(has_grown)
            .collect()
    }
}

//! The routines of a net's transitions and probes, for one layout of its states.

use std::sync::Arc;

use itertools::{Either, Itertools};
use pnc_core::{Control, Steps, Stop};
use pnc_machine::{Area, Builder, Routine, Tiering};
use pnc_net::{ArcKind, Expr, Net, Op, TransitionId};
use pnc_plan::{Datum, Key, Planner, Tables};

use crate::layout::Layout;
use crate::storage::{PackedStorage, Watch, Watches, scratch, status};

/// A net with more runs of alternative transitions is cut into small groups, and a group is run only if it may have changed.
const FEW_RUNS: usize = 96;
const GROUP_SIZE: usize = 4;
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
    pub constant: Vec<bool>,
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

impl Common {
    pub fn new(
        net: &Arc<Net>,
        probes: Vec<Expr>,
        options: PackedOptions,
        is_split: bool,
        control: &Control,
    ) -> Common {
        Common {
            net: net.clone(),
            watches: watches(net, &probes),
            probes,
            tables: Arc::default(),
            steps: options.tells_steps.then(Arc::default),
            control: control.clone(),
            tiering: options.tiering,
            is_split,
            constant: constant_places(net),
        }
    }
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
    pub fn new(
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

//! The model of packed states: their layout, and the change to a wider one.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, Instant};

use itertools::Itertools;
use pnc_core::{Control, Expander, Halt, Model, Recoder, Steps, Stop, StoredStates};
use pnc_net::{Expr, Marking, Net, Number, PlaceId, State};

use crate::compiled::{Common, Compiled, PackedOptions};
use crate::expander::PackedExpander;
use crate::layout::{Layout, format_for};
use crate::packing::Packing;
use crate::usage::{Usage, colours};

/// For each thousand steps.
const MAX_SCOUTING: Duration = Duration::from_millis(10);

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
        let common = Common::new(net, probes, options, is_split, control);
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

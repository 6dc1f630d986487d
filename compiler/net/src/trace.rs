//! Traces. An engine only proposes one; it is shown once the interpreter has replayed it.

use crate::{
    Binding, Change, Expr, Firing, Limit, Marking, Moment, Net, Reading, State, Timeline, TransitionId,
};

/// One step as an engine knows it: any firing that agrees with all that is given.
#[derive(Clone, Debug)]
pub struct Move {
    pub step: Option<(TransitionId, Binding)>,
    pub to: Option<Marking>,
}

/// Something that is true or false of a state along a run, and that explains it.
#[derive(Clone, Debug, PartialEq)]
pub struct Remark {
    /// The number of steps before that state.
    pub after: usize,
    pub formula: Expr,
    pub truth: bool,
}

/// A run that an engine claims is possible.
#[derive(Clone, Debug, Default)]
pub struct Witness {
    pub moves: Vec<Move>,
    /// The move that follows the last one, for ever. One past the last means that the run has ended.
    pub repeats_from: Option<usize>,
    pub remarks: Vec<Remark>,
    /// A run of a timed net needs one.
    pub timeline: Option<Timeline>,
}

/// The firings that happen at once.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub firing: Firing,
}

/// A run that the interpreter has played from the initial marking.
#[derive(Clone, Debug, PartialEq)]
pub struct Trace {
    pub steps: Vec<Step>,
    pub repeats_from: Option<usize>,
    pub remarks: Vec<Remark>,
    pub last: Marking,
    /// In a timed net, when its steps take place, and the moment at which it ends.
    pub times: Option<(Timeline, Moment)>,
}

/// Why a run cannot be played.
#[derive(Clone, Debug)]
pub enum Unplayable {
    Limit(Limit),
    /// The net cannot make it.
    Wrong(String),
}

impl From<Limit> for Unplayable {
    fn from(limit: Limit) -> Unplayable {
        Unplayable::Limit(limit)
    }
}

impl Witness {
    /// Plays the run, or says which move the net cannot make.
    pub fn replay(&self, net: &Net) -> Result<Trace, Unplayable> {
        let writers = std::cell::LazyCell::new(|| writers(net));
        let (mut marking, mut steps, mut cycle_start) = (net.initial_marking(), Vec::new(), None);
        for (number, proposed) in self.moves.iter().enumerate() {
            if self.repeats_from == Some(number) {
                cycle_start = Some(marking.clone());
            }
            let state = State::new(net, &marking);
            let found = match (&proposed.step, &proposed.to) {
                (Some((transition, given)), None) => allowed(&state, *transition, given, |_| Ok(true)),
                (step, to) => firing_to(&state, to.as_ref().unwrap_or(&marking), step.as_ref(), &writers),
            };
            let firing = found
                .map_err(Unplayable::Limit)?
                .ok_or_else(|| Unplayable::Wrong(format!("step {} is not possible", number + 1)))?;
            marking.apply(firing.change().expect("a move has a successor")).map_err(Unplayable::Limit)?;
            steps.push(Step { firing });
        }
        let timeline = (net.reading() == Reading::Timed).then(|| self.timeline.clone().unwrap_or_default());
        let times = timeline.map(|it| it.replay(net, &steps, self.repeats_from).map(|last| (it, last)));
        let times = times.transpose()?;
        let closes = match (self.repeats_from, cycle_start) {
            _ if times.is_some() => true,
            (None, _) => true,
            (Some(_), Some(start)) => start == marking,
            (Some(_), None) => State::new(net, &marking)
                .firings()
                .is_ok_and(|all| all.iter().all(|it| it.change().is_none())),
        };
        if closes {
            let (repeats_from, remarks) = (self.repeats_from, self.remarks.clone());
            Ok(Trace { steps, repeats_from, remarks, last: marking, times })
        } else {
            Err(Unplayable::Wrong("the cycle does not close".into()))
        }
    }
}

fn writers(net: &Net) -> Vec<Vec<TransitionId>> {
    let mut writers = vec![Vec::new(); net.places.len()];
    for id in net.transition_ids() {
        net.transition(id).rule.writes().into_iter().for_each(|place| writers[place.index()].push(id));
    }
    writers
}

fn firing_to(
    state: &State,
    next: &Marking,
    step: Option<&(TransitionId, Binding)>,
    writers: &[Vec<TransitionId>],
) -> Result<Option<Firing>, Limit> {
    let before = state.marking();
    let changed: Vec<_> =
        before.bags().filter(|(place, bag)| *bag != next.bag(*place)).map(|(place, _)| place).collect();
    let suspects = match changed.first() {
        _ if let Some((transition, _)) = step => vec![*transition],
        Some(place) => writers[place.index()].clone(),
        None => state.net().transition_ids().collect(),
    };
    let arrives = |change: &Change| {
        let mut places = change.places().into_iter().chain(changed.iter().copied());
        places.try_fold(true, |same, place| {
            Ok(same && change.applied_to(place, before.bag(place).clone())? == *next.bag(place))
        })
    };
    suspects
        .into_iter()
        .find_map(|transition| {
            allowed(state, transition, step.map_or(&[], |(_, given)| given), arrives).transpose()
        })
        .transpose()
}

fn allowed(
    state: &State,
    transition: TransitionId,
    given: &[Option<crate::Value>],
    wanted: impl Fn(&Change) -> Result<bool, Limit>,
) -> Result<Option<Firing>, Limit> {
    for firing in state.firings_of(transition, given)? {
        if firing.change().map_or(Ok(false), &wanted)? {
            return Ok((!state.outranks(transition)?).then_some(firing));
        }
    }
    Ok(None)
}

//! The states of a net as the interpreter finds them, on demand.

use std::rc::Rc;

use indexmap::IndexSet;
use pnc_core::{Control, Stop};
use pnc_net::{Firing, Marking, Net, State, Step, Trace, TransitionId};

pub(crate) struct Explored<'a, Label> {
    pub net: &'a Net,
    /// Whether a step that breaks a clause has no successor, like one that faults.
    pub ends_at_breach: bool,
    control: &'a Control,
    label: Box<dyn Fn(&Firing) -> Label + 'a>,
    /// The first is the initial one.
    markings: IndexSet<Marking>,
    edges: Vec<Option<Rc<[Edge<Label>]>>>,
}

#[derive(Clone)]
pub(crate) struct Edge<Label> {
    pub label: Label,
    pub turn: Turn,
    /// None if it faults.
    pub to: Option<usize>,
}

/// A state, and the position of one of its firings.
#[derive(Clone, Copy)]
pub(crate) struct Turn(usize, usize);

impl<'a, Label> Explored<'a, Label> {
    pub fn new(net: &'a Net, control: &'a Control, label: impl Fn(&Firing) -> Label + 'a) -> Self {
        Explored {
            net,
            ends_at_breach: false,
            control,
            label: Box::new(label),
            markings: IndexSet::from([net.initial_marking()]),
            edges: Vec::new(),
        }
    }

    pub fn marking(&self, state: usize) -> &Marking {
        &self.markings[state]
    }

    pub fn edges(&mut self, state: usize) -> Result<Rc<[Edge<Label>]>, Stop> {
        self.control.poll()?;
        if let Some(Some(known)) = self.edges.get(state) {
            return Ok(known.clone());
        } else if state.is_multiple_of(1024) {
            self.control.ensure_room(1 << 20)?;
        }
        let (marking, mut edges) = (self.markings[state].clone(), Vec::new());
        for (position, firing) in
            State::new(self.net, &marking).firings().map_err(Stop::beyond)?.iter().enumerate()
        {
            let goes_on = !(self.ends_at_breach && breaks_clause(self.net, firing.transition));
            let next = firing
                .change()
                .filter(|_| goes_on)
                .map(|change| marking.after(change))
                .transpose()
                .map_err(Stop::beyond)?;
            let to = next.map(|next| self.markings.insert_full(next).0);
            edges.push(Edge { label: (self.label)(firing), turn: Turn(state, position), to });
        }
        self.edges.resize(self.markings.len(), None);
        Ok(self.edges[state].insert(edges.into()).clone())
    }

    /// The run of these turns, which follow one another from the initial state.
    pub fn trace(&self, turns: &[Turn]) -> Trace {
        let (mut last, mut steps) = (self.net.initial_marking(), Vec::new());
        for &Turn(state, position) in turns {
            assert!(last == self.markings[state], "each turn starts where the one before it ended");
            let firing =
                State::new(self.net, &last).firings().expect("it has been explored")[position].clone();
            firing.change().iter().for_each(|change| last.apply(change).expect("it has been explored"));
            steps.push(Step { firing });
        }
        Trace { steps, repeats_from: None, remarks: Vec::new(), last, times: None }
    }
}

pub(crate) fn breaks_clause(net: &Net, transition: TransitionId) -> bool {
    let arcs = &net.transition(transition).rule.arcs;
    net.narration.as_ref().is_some_and(|it| arcs.iter().any(|arc| arc.place == it.broken))
}

/// The way to one of the nodes of a search, given how each was first reached.
pub(crate) fn way_to(node: usize, reached_by: impl Fn(usize) -> Option<(usize, Turn)>) -> Vec<Turn> {
    let mut turns: Vec<Turn> = std::iter::successors(reached_by(node), |(before, _)| reached_by(*before))
        .map(|(_, turn)| turn)
        .collect();
    turns.reverse();
    turns
}

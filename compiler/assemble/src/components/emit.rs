//! Writes the ways of the threads as places and transitions.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use pnc_net::{
    ArcKind, Bag, Definition, Event, Expr, Label, LabelId, Name, Net, NetArc, Op, Origin, PlaceId, Role,
    Rule, Thread, Timing, Transition, TransitionId, Type, VarId, Variable,
};
use pnc_source::Span;
use rustc_hash::FxHashMap;

use super::Assembled;
use super::graph::{Graph, Meeting, NodeId};
use super::ways::{Ending, Stop, Way};
use crate::body::with_variables;

pub(super) struct Emitter<'a> {
    net: &'a mut Net,
    assembled: &'a Assembled<'a>,
    broken: PlaceId,
    is_timed: bool,
    threads: Vec<Thread>,
    calls: Vec<Calls>,
    events: BTreeMap<TransitionId, Vec<Event>>,
    senders: Vec<(LabelId, Piece)>,
    receivers: Vec<(LabelId, Piece)>,
}

/// What `returns` and fairness need to know of a thread.
pub(super) struct Calls {
    /// That of the transitions which end a call of the thread itself.
    pub label: LabelId,
    /// Whether a call can wait or go round in a circle.
    pub may_linger: bool,
    /// The label of all its steps, if one of them may fault.
    pub fallible: Option<LabelId>,
}

/// A transition, or one party's share of it.
#[derive(Clone)]
struct Piece {
    transition: Transition,
    events: Vec<Event>,
    /// What it hands to the other party, or gets from it.
    values: Vec<Expr>,
}

/// The places of one thread.
struct Storage<'a> {
    graph: &'a Graph,
    counter: PlaceId,
    stops: FxHashMap<NodeId, (usize, &'a BTreeSet<VarId>)>,
    locals: BTreeMap<VarId, PlaceId>,
}

impl<'a> Emitter<'a> {
    pub fn new(
        net: &'a mut Net,
        assembled: &'a Assembled<'a>,
        broken: PlaceId,
        is_timed: bool,
    ) -> Emitter<'a> {
        let (threads, calls, events, senders, receivers) = Default::default();
        Emitter { net, assembled, broken, is_timed, threads, calls, events, senders, receivers }
    }

    pub fn thread(&mut self, graph: &Graph, stops: Vec<Stop>) {
        let storage = self.storage(graph, &stops);
        let returns = self.label(graph, "returns");
        // In a joint step, the other party's share may fault.
        let may_fault =
            stops.iter().flat_map(|it| &it.ways).any(|it| it.marks.may_fault || it.meeting.is_some());
        let fallible = may_fault.then(|| graph.label.unwrap_or_else(|| self.label(graph, "moves")));
        for stop in &stops {
            for way in &stop.ways {
                let mut piece = self.piece(&storage, stop, way);
                let labels = graph.label.or(fallible).into_iter().chain(way.leaves_call.then_some(returns));
                piece
                    .transition
                    .roles
                    .splice(0..0, labels.map(|label| Role { label, arguments: Vec::new() }));
                match way.meeting.as_ref().map(|(meeting, _)| meeting) {
                    None => self.add(piece),
                    Some(Meeting::Send(port)) => self.senders.push((*port, piece)),
                    Some(Meeting::Receive(port)) => self.receivers.push((*port, piece)),
                    Some(Meeting::Fire(label, _)) => {
                        let offered = Piece::offered(&self.assembled.offered[label], *label);
                        self.add(piece.with(offered));
                    }
                }
            }
        }
        let told = |stop: &Stop| {
            let locals = stop.live.iter().map(|slot| (graph.slot(*slot).name.clone(), storage.locals[slot]));
            pnc_net::Stop {
                span: graph.statement_at(stop.node),
                calls: graph.calls_at(stop.node),
                locals: locals.collect(),
            }
        };
        let thread = Thread {
            name: graph.name.clone(),
            counter: storage.counter,
            stops: stops.iter().map(told).collect(),
        };
        self.calls.push(Calls {
            label: returns,
            may_linger: may_linger(&thread, &stops, &storage),
            fallible,
        });
        self.threads.push(thread);
    }

    pub fn finish(mut self) -> (Vec<Thread>, BTreeMap<TransitionId, Vec<Event>>, Vec<Calls>) {
        let receivers = std::mem::take(&mut self.receivers).into_iter().into_group_map();
        for (port, sender) in std::mem::take(&mut self.senders) {
            let others = receivers.get(&port).into_iter().flatten();
            for receiver in others.filter(|it| it.transition.origin != sender.transition.origin) {
                self.add(sender.clone().with(receiver.clone()));
            }
        }
        if !self.net.may_fault() {
            self.calls.iter_mut().for_each(|calls| calls.fallible = None);
        }
        (self.threads, self.events, self.calls)
    }

    fn label(&mut self, graph: &Graph, verb: &str) -> LabelId {
        let origin = Origin { name: format!("{} {verb}", graph.origin.name).into(), ..graph.origin.clone() };
        self.net.labels.push(Label { origin, parameters: Vec::new() });
        LabelId::at(self.net.labels.len() - 1)
    }

    fn add(&mut self, Piece { transition, events, .. }: Piece) {
        self.events.insert(TransitionId::at(self.net.transitions.len()), events);
        self.net.transitions.push(transition);
    }

    fn storage<'s>(&mut self, graph: &'s Graph, stops: &'s [Stop]) -> Storage<'s> {
        let mut start = Bag::default();
        start.add(0.into(), 1).expect("one token is few");
        let counter = self.net.add_place(graph.origin.clone(), Type::Range(0, stops.len() as i64 - 1), start);
        let stored: BTreeSet<VarId> = stops.iter().flat_map(|stop| &stop.live).copied().collect();
        let place = |(number, id): (usize, VarId)| {
            let slot = graph.slot(id);
            let name: Name = format!("{}.{}#{number}", graph.origin.name, slot.name).into();
            let origin = Origin { instance: graph.origin.instance, name, span: slot.span };
            (id, self.net.add_place(origin, slot.ty.clone(), Bag::default()))
        };
        let locals = stored.into_iter().enumerate().map(place).collect();
        let stops =
            stops.iter().enumerate().map(|(number, stop)| (stop.node, (number, &stop.live))).collect();
        Storage { graph, counter, stops, locals }
    }

    fn piece(&self, storage: &Storage, stop: &Stop, way: &Way) -> Piece {
        let graph = storage.graph;
        let mut rule = Rule {
            variables: way.variables.clone(),
            guards: way.guards.clone(),
            slots: (graph.slots.len() + way.variables.len()) as u32,
            ..Rule::default()
        };
        let mut role = |(label, values): &(LabelId, Vec<Expr>)| Role {
            label: *label,
            arguments: values.iter().map(|value| free_variable_for(&mut rule, value)).collect(),
        };
        let roles = way.calls.iter().map(&mut role).collect();
        // Only a `delay` takes time, but the environment calls when it likes.
        let is_idle_caller = graph.label.is_none() && stop.node == graph.start;
        let timing = match &way.timing {
            Timing::Free if self.is_timed && !is_idle_caller => Timing::at_once(),
            stated => stated.clone(),
        };
        let transition =
            Transition { origin: graph.origin.clone(), roles, rule, timing, ..Transition::default() };
        let values = way.meeting.iter().flat_map(|(_, values)| values).cloned().collect();
        let mut piece = Piece { transition, events: way.events.clone(), values };

        let position = |node: NodeId| {
            Expr::constant(
                storage.stops[&node].0.into(),
                self.net.place(storage.counter).ty.clone(),
                Span::NONE,
            )
        };
        let mut arcs = vec![(ArcKind::Take, storage.counter, position(stop.node))];
        let nothing = BTreeSet::new();
        let later = match way.ending {
            Ending::At(next) => {
                arcs.push((ArcKind::Put, storage.counter, position(next)));
                storage.stops[&next].1
            }
            Ending::Broken => {
                arcs.push((ArcKind::Put, self.broken, Expr::unit()));
                &nothing
            }
            Ending::Ended => &nothing,
        };
        let is_variable = |slot: &VarId| graph.slot(*slot).variable.is_some();
        let is_kept =
            |slot: &VarId| later.contains(slot) || (is_variable(slot) && way.ending != Ending::Broken);
        let written: BTreeMap<_, _> = way.values.iter().filter(|(slot, _)| is_kept(slot)).collect();
        let mut used: BTreeSet<VarId> =
            written.values().flat_map(|value| value.variables()).copied().collect();
        piece.map_exprs(&mut |expr| {
            used.extend(expr.variables());
            expr.clone()
        });
        used.retain(|id| graph.slots.get(id.index()).is_some_and(Option::is_some));
        let mut taken: BTreeSet<VarId> = stop.live.difference(later).copied().collect();
        taken.extend(written.keys().copied().filter(|slot| is_variable(slot) || stop.live.contains(slot)));
        let place = |slot: VarId| graph.slot(slot).variable.unwrap_or_else(|| storage.locals[&slot]);
        let mut loaded = Vec::new();
        for &slot in taken.union(&used) {
            let kind = if taken.contains(&slot) { ArcKind::Take } else { ArcKind::Read };
            arcs.push((kind, place(slot), graph.value_of(slot)));
            loaded.push(Variable::free(slot, "", graph.slot(slot).ty.clone(), graph.slot(slot).span));
        }
        arcs.extend(written.into_iter().map(|(&slot, value)| (ArcKind::Put, place(slot), value.clone())));
        let (rule, span) = (&mut piece.transition.rule, graph.node(stop.node).span);
        rule.variables.splice(0..0, loaded);
        rule.arcs = arcs
            .into_iter()
            .map(|(kind, place, token)| NetArc::new(kind, place, Expr::integer(1), token, span))
            .collect();
        piece.compact();
        piece
    }
}

/// A role's argument must be a free variable.
fn free_variable_for(rule: &mut Rule, value: &Expr) -> Expr {
    let variable = Variable::free(rule.fresh_variable(), "", value.ty().clone(), value.span());
    rule.guards.push(Expr::logic(Op::Eq, [variable.expr(), value.clone()]));
    rule.variables.push(variable);
    rule.variables[rule.variables.len() - 1].expr()
}

/// False if every way from a stop in a call is always open, and none leads back.
fn may_linger(thread: &Thread, stops: &[Stop], storage: &Storage) -> bool {
    let mut returns: Vec<bool> = thread.stops.iter().map(|stop| stop.calls.is_empty()).collect();
    loop {
        let is_sure = |way: &Way| {
            let arrives =
                if let Ending::At(next) = way.ending { returns[storage.stops[&next].0] } else { true };
            !way.marks.may_wait && (way.leaves_call || arrives)
        };
        let is_new =
            |&at: &usize| !returns[at] && !stops[at].ways.is_empty() && stops[at].ways.iter().all(is_sure);
        let found = (0..stops.len()).filter(is_new).collect_vec();
        if found.is_empty() {
            return returns.contains(&false);
        }
        found.into_iter().for_each(|at| returns[at] = true);
    }
}

impl Piece {
    fn offered(transition: &Transition, label: LabelId) -> Piece {
        let own = transition
            .roles
            .iter()
            .find(|role| role.label == label)
            .expect("a transition plays its own label");
        Piece { transition: transition.clone(), events: Vec::new(), values: own.arguments.clone() }
    }

    /// Rewrites the expressions that are not part of the rule.
    fn map_others(&mut self, map: &mut impl FnMut(&Expr) -> Expr) {
        let arguments = self.transition.roles.iter_mut().flat_map(|role| &mut role.arguments);
        let told = self.events.iter_mut().flat_map(|event| event.kind.exprs_mut());
        arguments.chain(told).chain(&mut self.values).for_each(|expr| *expr = map(expr));
        self.transition.timing.map_exprs(map);
    }

    fn map_exprs(&mut self, map: &mut impl FnMut(&Expr) -> Expr) {
        self.transition.rule.map_exprs(&mut *map);
        self.map_others(map);
    }

    fn renumber(&mut self, new: &impl Fn(VarId) -> VarId) {
        self.transition.rule.transform(&mut |expr| with_variables(expr, new), &|place| place, new);
        self.map_others(&mut |expr| with_variables(expr, new));
    }

    /// Numbers its variables from 0 without gaps.
    fn compact(&mut self) {
        let mut ids = self.transition.rule.variables.iter().map(|variable| variable.id).collect_vec();
        self.map_exprs(&mut |expr| {
            expr.visit(&mut |node| match node.op() {
                Op::Let(id) => ids.push(*id),
                Op::Fold(_, bound) => ids.extend(bound),
                _ => {}
            });
            expr.clone()
        });
        let numbers: FxHashMap<VarId, VarId> = ids.into_iter().unique().zip((0..).map(VarId)).collect();
        self.renumber(&|id| numbers[&id]);
        self.transition.rule.slots = numbers.len() as u32;
    }

    /// The joint step of two parties, whose values are equal by position.
    fn with(mut self, mut other: Piece) -> Piece {
        let offset = self.transition.rule.slots;
        other.renumber(&|id| VarId(id.0 + offset));
        let (ours, mut theirs) = (&mut self.transition, other.transition);
        // A module's parameters must stay free, as they are the arguments of its roles.
        let is_module = other.events.is_empty();
        for (given, taken) in self.values.iter().zip(&other.values) {
            let is_taker = |variable: &&mut Variable| !is_module && Some(variable.id) == taken.as_variable();
            match theirs.rule.variables.iter_mut().find(is_taker) {
                Some(variable) => variable.definition = Definition::Let(given.clone()),
                None => ours.rule.guards.push(Expr::logic(Op::Eq, [taken.clone(), given.clone()])),
            }
        }
        ours.rule.slots += theirs.rule.slots;
        ours.rule.variables.extend(theirs.rule.variables);
        ours.rule.guards.extend(theirs.rule.guards);
        ours.rule.arcs.extend(theirs.rule.arcs);
        ours.rule.each.extend(theirs.rule.each);
        ours.roles.extend(theirs.roles);
        ours.priority = theirs.priority;
        if is_module && theirs.timing != Timing::Free {
            ours.timing = theirs.timing;
        }
        // The message arrives before either party goes on.
        let sent = self
            .events
            .iter()
            .position(|it| matches!(it.kind, pnc_net::EventKind::Meets(_)))
            .map_or(0, |at| at + 1);
        self.events.splice(sent..sent, other.events);
        self
    }
}

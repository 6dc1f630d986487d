//! Runs a thread's graph on symbolic values, to find each way from one stop to the next.
//!
//! A way goes on past a pause if nobody could tell. It then has at most one statement that touches
//! anything shared, and the others commute with every step of every other thread (Lipton, "Reduction: a
//! method of proving properties of parallel programs", 1975). Only its first statement may wait, and
//! none may break a clause after one that others could notice, so no deadlock and no state is lost. None
//! may fault even after a shared read: the thread would get to read again, where it is stuck for good.

use std::collections::{BTreeMap, BTreeSet};

use itertools::{Either, Itertools};
use pnc_net::{Definition, Event, EventKind, Expr, LabelId, Name, Op, Timing, VarId, Variable};
use pnc_source::{Code, Diagnostic, Span};

use super::graph::{Graph, Instruction, Meeting, Node, NodeId};
use super::observed::Sight;
use super::ranges::{never_faults, settled};
use super::regions::can_all_hold;

/// Each guard may double the transitions, so a way with this many is merged no further.
const MOST_MERGED_GUARDS: usize = 8;
const MOST_MERGED_PAUSES: usize = 200;
/// For one step, over all its ways.
const MAX_INSTRUCTIONS: usize = 20_000;
const MAX_WAYS: usize = 2000;

/// A node at which a thread can stand, with the locals that it needs there and that are not constants.
pub(super) struct Stop {
    pub node: NodeId,
    pub live: BTreeSet<VarId>,
    pub ways: Vec<Way>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Ending {
    At(NodeId),
    #[default]
    Ended,
    Broken,
}

/// In its expressions, a slot stands for the value that it had at the start.
#[derive(Clone, Default)]
pub(super) struct Way {
    /// A constant or a variable for each slot that has changed.
    pub values: BTreeMap<VarId, Expr>,
    pub variables: Vec<Variable>,
    pub guards: Vec<Expr>,
    pub events: Vec<Event>,
    pub calls: Vec<(LabelId, Vec<Expr>)>,
    /// With the values that are passed; what comes in is a free variable.
    pub meeting: Option<(Meeting, Vec<Expr>)>,
    pub timing: Timing,
    pub leaves_call: bool,
    pub ending: Ending,
    pub marks: Marks,
    pauses: Vec<NodeId>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Marks {
    /// It touches something that another party may change or look at.
    is_shared: bool,
    /// It changes such a thing, or makes a choice.
    is_noticed: bool,
    may_break: bool,
    pub may_fault: bool,
    pub may_wait: bool,
}

impl Marks {
    fn with(self, other: Marks) -> Marks {
        Marks {
            is_shared: self.is_shared || other.is_shared,
            is_noticed: self.is_noticed || other.is_noticed,
            may_break: self.may_break || other.may_break,
            may_fault: self.may_fault || other.may_fault,
            may_wait: self.may_wait || other.may_wait,
        }
    }

    fn admits(self, next: Marks) -> bool {
        !(next.may_wait
            || (self.is_shared && (next.is_shared || next.may_fault))
            || (self.is_noticed && next.may_break))
    }

    fn notice(&mut self) {
        (self.is_shared, self.is_noticed) = (true, true);
    }
}

/// The stops that a thread can come to. It starts at the first.
pub(super) fn explore(graph: &Graph, sight: &Sight) -> Result<Vec<Stop>, Diagnostic> {
    let (live, start) = (graph.live_locals(), graph.past_pauses(graph.start));
    check_values(graph, &live)?;
    let (mut nodes, mut seen, mut stops) = (vec![start], BTreeSet::from([start]), Vec::new());
    let constants = graph.constant_locals();
    while let Some(&node) = nodes.get(stops.len()) {
        let (values, live) = live[node.index()].iter().partition_map(|slot| match constants.get(slot) {
            Some(constant) => Either::Left((*slot, constant.clone())),
            None => Either::Right(*slot),
        });
        let ways = Walker { graph, sight }.ways_from(node, Way { values, ..Way::default() })?;
        let ends =
            ways.iter().filter_map(|way| if let Ending::At(next) = way.ending { Some(next) } else { None });
        nodes.extend(ends.filter(|&next| seen.insert(next)));
        stops.push(Stop { node, live, ways });
    }
    Ok(stops)
}

/// No local may be needed before the thread has done anything.
pub(super) fn check_values(graph: &Graph, live: &[BTreeSet<VarId>]) -> Result<(), Diagnostic> {
    let Some(slot) = live[graph.start.index()].first().map(|&slot| graph.slot(slot)) else { return Ok(()) };
    Err(match slot.name.strip_suffix(".result") {
        Some(service) => Diagnostic::new(
            Code::NoValue,
            slot.span,
            format!("`{}` may be read before `{service}` is called", slot.name),
        )
        .help("call it on every way through this body"),
        None => Diagnostic::new(Code::NoValue, slot.span, "this service may end without a result")
            .help("end every way through its body with `return`"),
    })
}

struct Walker<'a> {
    graph: &'a Graph,
    sight: &'a Sight<'a>,
}

/// What one more step makes of a way.
#[derive(Default)]
struct Step {
    ways: Vec<Way>,
    /// Of this step alone, and of the ways that proved impossible too.
    marks: Marks,
    /// When the thread has to stop before it after all.
    stays: Option<Expr>,
}

impl Walker<'_> {
    fn ways_from(&self, start: NodeId, known: Way) -> Result<Vec<Way>, Diagnostic> {
        let (mut pending, mut ways) = (self.step(known, start, false)?.ways, Vec::new());
        while let Some(mut way) = pending.pop() {
            let is_short = way.guards.len() < MOST_MERGED_GUARDS && way.pauses.len() < MOST_MERGED_PAUSES;
            if let Ending::At(next) = way.ending
                && self.sight.may_merge()
                && is_short
                && !way.pauses.contains(&next)
                && let step = self.step(way.clone(), next, true)?
                && way.marks.admits(step.marks)
            {
                pending.extend(step.ways);
                if !step.stays.is_some_and(|stays| way.assume(stays)) {
                    continue;
                }
            }
            ways.push(way);
        }
        Ok(ways)
    }

    /// Runs up to the next pause.
    fn step(&self, mut way: Way, start: NodeId, is_merged: bool) -> Result<Step, Diagnostic> {
        let (before, sizes) = (std::mem::take(&mut way.marks), (way.variables.len(), way.guards.len()));
        way.pauses.push(start);
        let (mut step, mut pending, mut instructions) = (Step::default(), vec![(way, start)], 0);
        while let Some((mut way, at)) = pending.pop() {
            let node = self.graph.node(at);
            instructions += 1;
            if instructions > MAX_INSTRUCTIONS || step.ways.len() + pending.len() > MAX_WAYS {
                let error = Diagnostic::new(
                    Code::Limit,
                    self.graph.node(start).span,
                    "this step has too many ways through it",
                );
                return Err(
                    error.help("in an `atomic` block, a loop needs a counter that runs to a small bound")
                );
            }
            let is_fresh = is_merged && sizes == (way.variables.len(), way.guards.len());
            let ending = match &node.instruction {
                Instruction::Pause => Ending::At(self.graph.past_pauses(at)),
                Instruction::End => Ending::Ended,
                Instruction::Select if is_fresh && let Some(guards) = self.private_guards(&way, node) => {
                    let alone = |own: usize| {
                        let signed =
                            |(at, it): (usize, &Expr)| if at == own { it.clone() } else { it.negated() };
                        guards.iter().enumerate().map(signed).collect_vec()
                    };
                    let decided = (0..guards.len()).map(|own| Expr::logic(Op::And, alone(own)));
                    step.stays = Some(Expr::logic(Op::Or, decided).negated());
                    for (own, arm) in node.next.iter().map(|&arm| self.graph.node(arm)).enumerate() {
                        let mut way = way.clone();
                        self.tell(&mut way, arm, EventKind::Tests(guards[own].clone()));
                        if way.assume(guards[own].clone()) && way.assume(Expr::logic(Op::And, alone(own))) {
                            pending.push((way, arm.next[0]));
                        }
                    }
                    continue;
                }
                Instruction::Select => {
                    way.marks.notice();
                    way.marks.may_wait = true;
                    step.marks = step.marks.with(way.marks);
                    pending.extend(node.next.iter().map(|&arm| (way.clone(), arm)));
                    continue;
                }
                Instruction::Branch(condition) => {
                    let condition = self.value(&mut way, condition);
                    for (truth, &next) in [true, false].into_iter().zip(&node.next) {
                        let mut way = way.clone();
                        self.tell(&mut way, node, EventKind::Tests(condition.clone()));
                        if way.assume(if truth { condition.clone() } else { condition.negated() }) {
                            pending.push((way, next));
                        }
                    }
                    continue;
                }
                Instruction::Check(written, breach, _) => {
                    let condition = self.value(&mut way, written);
                    let mut broken = way.clone();
                    pending.extend(way.assume(condition.clone()).then(|| (way, node.next[0])));
                    if !broken.assume(condition.negated()) {
                        continue;
                    }
                    let names = self.named(&broken, written.variables());
                    self.tell(&mut broken, node, EventKind::Breaks(breach.clone(), names));
                    (broken.marks.may_break, broken.leaves_call) = (true, true);
                    way = broken;
                    Ending::Broken
                }
                _ => {
                    let goes_on = self.perform(&mut way, node);
                    step.marks = step.marks.with(way.marks);
                    pending.extend(goes_on.then(|| (way, node.next[0])));
                    continue;
                }
            };
            step.marks = step.marks.with(way.marks);
            step.ways.push(Way { ending, marks: way.marks.with(before), ..way });
        }
        step.ways.iter_mut().for_each(|way| way.marks.may_wait |= step.marks.may_wait);
        Ok(step)
    }

    /// The guards of a select, if nothing but the thread itself has a say in them.
    fn private_guards(&self, way: &Way, select: &Node) -> Option<Vec<Expr>> {
        let mut trial = Way { values: way.values.clone(), ..Way::default() };
        let guard = |&arm: &NodeId| match &self.graph.node(arm).instruction {
            Instruction::Guard(guard) => Some(self.value(&mut trial, guard)),
            _ => None,
        };
        let guards = select.next.iter().map(guard).collect::<Option<Vec<_>>>()?;
        (!trial.marks.is_shared && !trial.marks.may_fault && guards.len() <= MOST_MERGED_GUARDS)
            .then_some(guards)
    }

    /// Runs an instruction that has one successor, and says whether it can be passed.
    fn perform(&self, way: &mut Way, node: &Node) -> bool {
        let current =
            |way: &Way, slots: &[VarId]| slots.iter().map(|&slot| self.current(way, slot)).collect_vec();
        let sets = |way: &Way, slot: VarId| {
            EventKind::Sets(self.graph.slot(slot).name.clone(), self.current(way, slot))
        };
        let event = match &node.instruction {
            Instruction::Assign(slot, value) | Instruction::Copy(slot, value) => {
                let value = self.value(way, value);
                self.store(way, *slot, value);
                matches!(node.instruction, Instruction::Assign(..)).then(|| sets(way, *slot))
            }
            Instruction::Choose(slot, list) => {
                let list = list.as_ref().map(|list| self.value(way, list));
                way.marks.notice();
                way.marks.may_wait |= match &list {
                    Some(list) => list.written_length().is_none_or(|length| length == 0),
                    None => self.graph.slot(*slot).ty.size() == Some(0),
                };
                self.choose(way, *slot, list);
                (node.span != Span::NONE).then(|| sets(way, *slot))
            }
            Instruction::Guard(guard) => {
                let guard = self.value(way, guard);
                way.marks.may_wait |= !guard.is_true();
                if !way.assume(guard.clone()) {
                    return false;
                }
                (node.span != Span::NONE).then_some(EventKind::Tests(guard))
            }
            Instruction::Delay(timing, _) => {
                let mut timing = timing.clone();
                timing.map_exprs(|end| self.value(way, end));
                way.timing = timing;
                Some(EventKind::Waits)
            }
            Instruction::Enter { services, name, arguments } => {
                let (values, watched) =
                    (current(way, arguments), services.iter().filter(|&&it| self.sight.is_named(it)));
                way.calls.extend(watched.map(|&service| (service, values.clone())));
                Some(EventKind::Calls(name.clone(), self.named(way, arguments)))
            }
            Instruction::Return(result) => {
                Some(EventKind::Returns(result.map(|slot| self.current(way, slot))))
            }
            Instruction::Leave { is_outermost, .. } => {
                way.leaves_call |= is_outermost;
                None
            }
            Instruction::Meet(meeting, slots) => {
                let incoming = node.instruction.writes();
                incoming.iter().for_each(|&slot| self.choose(way, slot, None));
                let values = current(way, &[node.instruction.reads(), incoming].concat());
                way.marks.notice();
                way.marks.may_wait = true;
                way.meeting = Some((meeting.clone(), values.clone()));
                match meeting {
                    Meeting::Receive(port) => {
                        way.calls.extend(self.sight.is_named(*port).then_some((*port, values)));
                        Some(EventKind::Receives(self.named(way, slots)))
                    }
                    _ => Some(EventKind::Meets(self.named(way, slots))),
                }
            }
            _ => None,
        };
        event.into_iter().for_each(|event| self.tell(way, node, event));
        true
    }

    fn tell(&self, way: &mut Way, node: &Node, kind: EventKind) {
        way.events.push(Event {
            within: self.graph.frames[node.frame.index()].name.clone(),
            span: node.span,
            kind,
        });
    }

    fn current(&self, way: &Way, slot: VarId) -> Expr {
        way.values.get(&slot).cloned().unwrap_or_else(|| self.graph.value_of(slot))
    }

    fn value(&self, way: &mut Way, expr: &Expr) -> Expr {
        let mut variables = expr.variables().iter().filter_map(|&slot| self.graph.slot(slot).variable);
        way.marks.is_shared |= expr.reads_state() || variables.any(|it| self.sight.may_change(it));
        let value = expr.substitute(&|slot| way.values.get(&slot).cloned());
        way.marks.may_fault |= !never_faults(&value);
        value
    }

    fn named(&self, way: &Way, slots: &[VarId]) -> Vec<(Name, Expr)> {
        slots.iter().map(|&slot| (self.graph.slot(slot).name.clone(), self.current(way, slot))).collect()
    }

    fn define(&self, way: &mut Way, ty: &pnc_net::Type, span: Span, definition: Definition) -> Expr {
        let id = VarId::at(self.graph.slots.len() + way.variables.len());
        way.variables.push(Variable { id, name: "".into(), ty: ty.clone(), span, definition });
        Expr::variable(id, ty.clone())
    }

    fn choose(&self, way: &mut Way, slot: VarId, list: Option<Expr>) {
        let own = self.graph.slot(slot);
        let chosen = match list {
            Some(list) => {
                self.define(way, &list.ty().item().clone(), own.span, Definition::Pick(list)).at(own.span)
            }
            None => self.define(way, &own.ty, own.span, Definition::Free),
        };
        self.store(way, slot, chosen);
    }

    fn store(&self, way: &mut Way, slot: VarId, value: Expr) {
        let (own, span) = (self.graph.slot(slot), value.span());
        let fitted = own.fitted(value, span);
        way.marks.may_fault |= !never_faults(&fitted);
        if own.variable.is_some_and(|variable| self.sight.is_noticed(variable)) {
            way.marks.notice();
        }
        let is_plain = fitted.value().is_some() || fitted.as_variable().is_some();
        let stored = if is_plain { fitted } else { self.define(way, &own.ty, span, Definition::Let(fitted)) };
        way.values.insert(slot, stored);
    }
}

impl Way {
    /// Adds a guard, and says whether the way is still possible.
    fn assume(&mut self, guard: Expr) -> bool {
        let truth = match guard.op() {
            Op::Not => settled(guard.arg(0)).map(|truth| !truth),
            _ => settled(&guard),
        };
        // Where the first statement may wait, a way that no values take can be the only one to show a fault.
        let is_doubtful = self.pauses.len() == 1 && self.marks.may_fault;
        let allows = |guard: &Expr| is_doubtful || can_all_hold(self.guards.iter().chain([guard]));
        truth.unwrap_or_else(|| allows(&guard)) && {
            let is_news = truth.is_none() && !self.guards.contains(&guard) && allows(&guard.negated());
            self.guards.extend(is_news.then_some(guard));
            true
        }
    }
}

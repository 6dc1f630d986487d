//! Builds the graph of each thread. A statement is built after what follows it.

mod calls;

use itertools::Itertools;
use pnc_net::{Breach, Expr, LabelId, Op, Origin, PlaceId, VarId};
use pnc_source::{Code, Diagnostic, Span};
use rustc_hash::FxHashMap;

use self::calls::Call;
use super::graph::{Duty, Frame, FrameId, Graph, Instruction, Meeting, Node, NodeId, Slot};
use super::{Action, Arm, Assembled, Clause, Local, Role, Routine, Statement, Target, variable_read};
use crate::body::{with_places, with_variables};
use crate::tree::Problems;

type Built = Result<NodeId, Diagnostic>;

pub(super) struct Inliner<'a> {
    assembled: &'a Assembled<'a>,
    graph: Graph,
    variables: FxHashMap<PlaceId, VarId>,
    /// The services whose bodies are being built.
    open: Vec<LabelId>,
}

/// A routine in one of its calls.
#[derive(Clone, Copy)]
struct Copy<'a> {
    label: LabelId,
    routine: &'a Routine,
    first_slot: u32,
}

/// What surrounds a statement.
#[derive(Clone, Copy)]
struct Around<'a, 'b> {
    copy: Copy<'a>,
    frame: FrameId,
    is_atomic: bool,
    after_return: NodeId,
    after_break: NodeId,
    states: &'b [NodeId],
}

impl Copy<'_> {
    fn slot(&self, id: VarId) -> VarId {
        VarId(id.0 + self.first_slot)
    }

    fn result(&self) -> Option<VarId> {
        self.routine.result.as_ref().map(|result| self.slot(result.id))
    }
}

impl<'a> Inliner<'a> {
    pub fn threads(assembled: &'a Assembled<'a>, problems: &mut Problems) -> Vec<Graph> {
        let tree = assembled.tree;
        let runs = LabelId::up_to(tree.transitions.len())
            .filter(|&it| tree.role(it) == Some(Role::Run) && !assembled.removed[it.index()]);
        let runs = runs.map(|label| {
            let mut inliner = Inliner::new(assembled, tree.label_origin(label), Some(label));
            (inliner.run(label), inliner.graph)
        });
        let callers =
            assembled.links.callers.iter().enumerate().map(|(number, (instance, span, services))| {
                let name =
                    if assembled.links.callers.len() == 1 { "any".into() } else { format!("any[{number}]") };
                let mut inliner = Inliner::new(
                    assembled,
                    Origin { instance: *instance, name: name.into(), span: *span },
                    None,
                );
                (inliner.any_caller(services), inliner.graph)
            });
        let finished = |(start, graph): (Built, Graph)| match start {
            Ok(_) if !graph.unlinked.is_empty() => {
                problems.report(tree, graph.origin.instance, graph.origin.span, || {
                    super::links::unbound(tree, &graph)
                });
                None
            }
            Ok(start) => Some(Graph { start, ..graph }),
            Err(error) => {
                problems.report(tree, graph.origin.instance, error.span, || error);
                None
            }
        };
        runs.chain(callers).filter_map(finished).collect()
    }

    fn new(assembled: &'a Assembled<'a>, origin: Origin, label: Option<LabelId>) -> Inliner<'a> {
        let name = assembled.tree.path(&origin);
        let frames = vec![Frame { name: name.as_str().into(), caller: None }];
        let graph = Graph {
            name,
            origin,
            label,
            nodes: Vec::new(),
            start: NodeId(0),
            slots: Vec::new(),
            frames,
            unlinked: Vec::new(),
        };
        Inliner { assembled, graph, variables: FxHashMap::default(), open: Vec::new() }
    }

    fn run(&mut self, label: LabelId) -> Built {
        let (copy, frame) = (self.copy(label), FrameId(0));
        let end = self.add(Instruction::End, Vec::new(), self.graph.origin.span, frame);
        let around =
            Around { copy, frame, is_atomic: false, after_return: end, after_break: end, states: &[] };
        self.block(&copy.routine.body, around, end)
    }

    /// Calls these services one at a time, with any arguments that they allow, and stops when it likes.
    fn any_caller(&mut self, services: &[LabelId]) -> Built {
        let (span, frame) = (self.graph.origin.span, FrameId(0));
        let end = self.add(Instruction::End, Vec::new(), span, frame);
        let head = self.add(Instruction::Select, vec![end], span, frame);
        let again = self.add(Instruction::Pause, vec![head], span, frame);
        for &service in services {
            let copy = self.copy(service);
            let parameters = self.parameters(copy);
            let mut next = if copy.routine.role == Role::Receives {
                self.add(
                    Instruction::Meet(Meeting::Send(service), parameters.clone()),
                    vec![again],
                    span,
                    frame,
                )
            } else {
                let arguments = parameters.iter().map(|&slot| self.graph.value_of(slot)).collect();
                let caller = "the environment".into();
                let call =
                    Call { service, arguments, results: Vec::new(), span, frame, is_atomic: false, caller };
                self.call(call, again)?
            };
            next = self.assume(&copy.routine.pre, copy, frame, next);
            for &slot in parameters.iter().rev() {
                next = self.add(Instruction::Choose(slot, None), vec![next], Span::NONE, frame);
            }
            self.graph.nodes[head.index()].next.push(next);
        }
        Ok(head)
    }

    fn add(&mut self, instruction: Instruction, next: Vec<NodeId>, span: Span, frame: FrameId) -> NodeId {
        self.graph.nodes.push(Node { instruction, next, span, frame });
        NodeId::at(self.graph.nodes.len() - 1)
    }

    fn pause(&mut self, is_atomic: bool, next: NodeId) -> NodeId {
        let Node { span, frame, .. } = *self.graph.node(next);
        if is_atomic { next } else { self.add(Instruction::Pause, vec![next], span, frame) }
    }

    /// Fresh slots for a routine's locals.
    fn copy(&mut self, label: LabelId) -> Copy<'a> {
        let routine =
            self.assembled.tree.transitions[label.index()].1.routine.as_deref().expect("it is a service");
        let copy = Copy { label, routine, first_slot: self.graph.slots.len() as u32 };
        self.graph.slots.resize((copy.first_slot + routine.slots) as usize, None);
        for Local { id, name, ty, span } in routine.locals.iter().chain(&routine.result).cloned() {
            self.graph.slots[copy.slot(id).index()] = Some(Slot { name, ty, span, variable: None });
        }
        copy
    }

    fn parameters(&self, copy: Copy) -> Vec<VarId> {
        VarId::up_to(self.assembled.tree.transitions[copy.label.index()].1.parameters)
            .map(|id| copy.slot(id))
            .collect()
    }

    fn label(&self, copy: Copy, slot: LabelId) -> LabelId {
        let tree = self.assembled.tree;
        tree.node(tree.transitions[copy.label.index()].0).label(slot)
    }

    fn declared_place(&self, copy: Copy, slot: PlaceId) -> PlaceId {
        let tree = self.assembled.tree;
        tree.node(tree.transitions[copy.label.index()].0).place(slot)
    }

    fn variable(&mut self, copy: Copy, slot: PlaceId) -> VarId {
        let (declared, Assembled { tree, places, .. }) = (self.declared_place(copy, slot), self.assembled);
        *self.variables.entry(declared).or_insert_with(|| {
            let (own, name) =
                (tree.places[declared.index()].1, tree.path(&tree.place_origin(declared)).into());
            let variable = Some(places.id(declared));
            self.graph.slots.push(Some(Slot { name, ty: own.ty.clone(), span: own.span, variable }));
            VarId::at(self.graph.slots.len() - 1)
        })
    }

    /// An expression of a routine, over the slots of the thread and the places of the flat net.
    fn expr(&mut self, copy: Copy, expr: &Expr) -> Expr {
        let over_slots = with_variables(expr, &|id| copy.slot(id)).rewrite(&mut |node| {
            let slot = self.variable(copy, variable_read(node)?);
            Some(Expr::leaf(Op::Var(slot), node.ty().clone(), node.span()))
        });
        with_places(&over_slots, &|slot| self.assembled.places.id(self.declared_place(copy, slot)))
    }

    /// Gives the node of the first statement, with no pause before it.
    fn block(&mut self, statements: &'a [Statement], around: Around<'a, '_>, next: NodeId) -> Built {
        let Some((first, rest)) = statements.split_first() else { return Ok(next) };
        let next =
            rest.iter().try_rfold(next, |next, it| self.steps(std::slice::from_ref(it), around, next))?;
        pnc_net::deep(|| self.statement(first, around, next))
    }

    /// A block that starts with a step of its own. A jump is no step.
    fn steps(&mut self, statements: &'a [Statement], around: Around<'a, '_>, next: NodeId) -> Built {
        let first = self.block(statements, around, next)?;
        Ok(match statements.first().map(|it| &it.action) {
            None | Some(Action::Break | Action::Goto(_)) => first,
            Some(_) => self.pause(around.is_atomic, first),
        })
    }

    fn statement(&mut self, statement: &'a Statement, around: Around<'a, '_>, next: NodeId) -> Built {
        let (span, Around { copy, frame, is_atomic, .. }) = (statement.span, around);
        let (instruction, next) = match &statement.action {
            Action::Assign(target, value) => {
                let slot = match *target {
                    Target::Local(id) => copy.slot(id),
                    Target::Variable(place) => self.variable(copy, place),
                };
                (Instruction::Assign(slot, self.expr(copy, value)), vec![next])
            }
            Action::Choose(id, list) => (
                Instruction::Choose(copy.slot(*id), list.as_ref().map(|list| self.expr(copy, list))),
                vec![next],
            ),
            Action::Call { service, arguments, results } => {
                let arguments = arguments.iter().map(|argument| self.expr(copy, argument)).collect();
                let results = results.iter().map(|&id| copy.slot(id)).collect();
                let (service, caller) =
                    (self.label(copy, *service), format!("`{}`", self.graph.frames[frame.index()].name));
                return self.call(Call { service, arguments, results, span, frame, is_atomic, caller }, next);
            }
            Action::Assert(clause) => {
                let (tree, own) =
                    (self.assembled.tree, format!("`{}`", self.graph.frames[frame.index()].name));
                let (kind, blame) =
                    match tree.is_test() && tree.transitions[copy.label.index()].0.index() == 0 {
                        true => ("expectation", format!("`{}`, or the test", tree.instances[1].module)),
                        false => ("assertion", own),
                    };
                return Ok(self.check(
                    std::slice::from_ref(clause),
                    kind,
                    copy,
                    (Duty::Provider, blame),
                    frame,
                    next,
                ));
            }
            Action::Delay(..) if is_atomic => {
                let error = Diagnostic::new(Code::Misplaced, span, "an `atomic` block cannot take time");
                return Err(error.help("move the `delay` out of the block"));
            }
            Action::Delay(timing, is_proper) => {
                let mut timing = timing.clone();
                timing.map_exprs(|end| self.expr(copy, end));
                let reads = timing.exprs().flat_map(Expr::variables).copied().collect();
                let (after, is_proper) = (self.pause(false, next), self.expr(copy, is_proper));
                let tested = self.add(Instruction::Guard(is_proper), vec![after], Span::NONE, frame);
                let delay = self.add(Instruction::Delay(timing, reads), vec![tested], span, frame);
                return Ok(self.pause(false, delay));
            }
            Action::Return(value) => {
                let returned =
                    self.add(Instruction::Return(copy.result()), vec![around.after_return], span, frame);
                let Some((slot, value)) = copy.result().zip(value.as_ref()) else { return Ok(returned) };
                (Instruction::Copy(slot, self.expr(copy, value)), vec![returned])
            }
            Action::If(condition, then, otherwise) => {
                let taken = [(then, !condition.is_false()), (otherwise, !condition.is_true())];
                let branches: Vec<NodeId> = taken
                    .iter()
                    .filter(|(_, taken)| *taken)
                    .map(|(it, _)| self.steps(it, around, next))
                    .try_collect()?;
                (
                    Instruction::Branch(self.expr(copy, condition)),
                    vec![branches[0], branches[branches.len() - 1]],
                )
            }
            Action::Loop(body) => {
                let head = self.add(Instruction::Skip, Vec::new(), span, frame);
                let again = self.pause(is_atomic, head);
                let first = self.block(body, Around { after_break: next, ..around }, again)?;
                self.graph.nodes[head.index()].next.push(first);
                return Ok(head);
            }
            Action::Break => return Ok(around.after_break),
            Action::Goto(state) => return Ok(around.states[*state]),
            Action::Atomic(body) => return self.block(body, Around { is_atomic: true, ..around }, next),
            Action::Select(arms) => (Instruction::Select, self.arms(arms, around, next)?),
            Action::Automaton(states) => return self.automaton(states, span, around, next),
        };
        Ok(self.add(instruction, next, span, frame))
    }

    fn automaton(
        &mut self,
        states: &'a [Vec<Arm>],
        span: Span,
        around: Around<'a, '_>,
        next: NodeId,
    ) -> Built {
        let select = |arms: &Vec<Arm>| match arms.first() {
            Some(arm) => self.add(Instruction::Select, Vec::new(), arm.span, around.frame),
            None => self.add(Instruction::Skip, vec![next], span, around.frame),
        };
        let selects = states.iter().map(select).collect_vec();
        let entry =
            |(arms, &select): (&Vec<Arm>, &NodeId)| self.pause(around.is_atomic || arms.is_empty(), select);
        let entries = states.iter().zip(&selects).map(entry).collect_vec();
        for ((arms, select), &stay) in states.iter().zip(&selects).zip(&entries) {
            let arms = self.arms(arms, Around { states: &entries, ..around }, stay)?;
            self.graph.nodes[select.index()].next.extend(arms);
        }
        Ok(selects.first().copied().unwrap_or(next))
    }

    fn arms(
        &mut self,
        arms: &'a [Arm],
        around: Around<'a, '_>,
        next: NodeId,
    ) -> Result<Vec<NodeId>, Diagnostic> {
        let Around { copy, frame, is_atomic, .. } = around;
        let arm = |arm: &'a Arm| {
            let mut next = self.steps(&arm.body, around, next)?;
            let guard = Instruction::Guard(self.expr(copy, &arm.guard));
            let Some((port, locals)) = &arm.message else {
                return Ok(self.add(guard, vec![next], arm.span, frame));
            };
            if is_atomic {
                return Err(meeting_in_atomic("receive a message", arm.span));
            }
            next = self.pause(false, next);
            next = self.add(guard, vec![next], Span::NONE, frame);
            let slots = locals.iter().map(|&id| copy.slot(id)).collect();
            let receive = Instruction::Meet(Meeting::Receive(self.label(copy, *port)), slots);
            Ok(self.add(receive, vec![next], arm.span, frame))
        };
        arms.iter().map(arm).collect()
    }

    fn check(
        &mut self,
        clauses: &[Clause],
        kind: &str,
        copy: Copy,
        (duty, blame): (Duty, String),
        frame: FrameId,
        next: NodeId,
    ) -> NodeId {
        let owner = self.assembled.tree.label_name(copy.label);
        clauses.iter().rfold(next, |next, Clause { name, condition, span }| {
            let name = name.as_ref().map(|name| format!(" `{name}`")).unwrap_or_default();
            let breach = Breach { clause: format!("the {kind}{name} of `{owner}`"), blame: blame.clone() };
            let check = Instruction::Check(self.expr(copy, condition), breach, duty);
            self.add(check, vec![next], *span, frame)
        })
    }

    fn assume(&mut self, clauses: &[Clause], copy: Copy, frame: FrameId, next: NodeId) -> NodeId {
        clauses.iter().rfold(next, |next, clause| {
            let guard = Instruction::Guard(self.expr(copy, &clause.condition));
            self.add(guard, vec![next], Span::NONE, frame)
        })
    }
}

fn meeting_in_atomic(deed: &str, span: Span) -> Diagnostic {
    Diagnostic::new(Code::Misplaced, span, format!("an `atomic` block cannot {deed}"))
        .help("that is a step of two parties; move it out of the block")
}

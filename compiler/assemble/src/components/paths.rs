//! The paths through a test, with the conditions on its inputs under which each is taken.

use std::collections::BTreeMap;

use itertools::Itertools;
use pnc_net::{Definition, Expr, InstanceId, LabelId, Name, Net, Op, Type, VarId, Variable};
use pnc_source::{Code, Diagnostic, Span};

use super::graph::{Duty, FrameId, Graph, Instruction, Node, NodeId};
use super::ranges::never_faults;
use super::{Assembled, Role, variable_read};

const MAX_PATHS: usize = 10_000;
const MAX_INSTRUCTIONS: usize = 5_000_000;
/// How often a path may pass one decision that depends on the inputs.
const MOST_ROUNDS: usize = 3;

pub struct Paths {
    /// The component under test, with its arguments.
    pub subject: String,
    /// A call of each service that it requires. Only the names and the types mean anything.
    pub required: Vec<Exchange>,
    /// The test's parameters, if they are left open. They are the first variables of each path.
    pub inputs: Vec<Variable>,
    pub paths: Vec<Path>,
}

#[derive(Clone, Default)]
pub struct Path {
    /// Each is numbered by its position, and is free or defined by earlier ones.
    pub variables: Vec<Variable>,
    /// All hold if the inputs are legal and take this path.
    pub conditions: Vec<Expr>,
    /// For a path that fails: this is false or faults.
    pub refuted: Option<Expr>,
    /// All hold if the test then passes.
    pub oracle: Vec<Expr>,
    pub decisions: Vec<(Span, bool)>,
    pub end: End,
    /// The variables of the component under test, with their values at the start and at the end.
    pub state: Vec<(Name, Expr, Expr)>,
    /// What the test asks of that component.
    pub calls: Vec<Exchange>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum End {
    #[default]
    Finishes,
    /// No arm of this select applies.
    Waits(Span),
    /// This faults or breaks a clause, before the next decision.
    Fails(Span),
    /// It goes round a loop more often than is followed.
    CutOff,
}

/// A call that crosses the border of the component under test.
#[derive(Clone)]
pub struct Exchange {
    pub service: Name,
    pub arguments: Vec<(Name, Expr)>,
    pub result: Option<Expr>,
    /// The calls that the component makes meanwhile.
    pub needs: Vec<Exchange>,
}

#[derive(Clone, Default)]
struct Walk {
    path: Path,
    values: BTreeMap<VarId, Expr>,
    rounds: BTreeMap<NodeId, usize>,
    /// For each call that is under way, its record if it crosses the border.
    open: Vec<Option<Exchange>>,
    /// What must hold since the last decision for the run to get here: clauses, and that nothing faults.
    demands: Vec<(Expr, Span)>,
    /// The values of the variables once all is `given`.
    start: Option<BTreeMap<VarId, Expr>>,
}

struct Finder<'a> {
    net: &'a Net,
    assembled: &'a Assembled<'a>,
    graph: &'a Graph,
    pending: Vec<(Walk, NodeId)>,
    paths: Vec<Path>,
}

pub(super) fn find(net: &Net, assembled: &Assembled, graphs: &[Graph]) -> Result<Paths, Diagnostic> {
    let (tree, root) = (assembled.tree, assembled.tree.node(InstanceId(0)));
    let others =
        graphs.iter().filter(|graph| graph.origin.instance != InstanceId(0) || graph.label.is_none());
    let mut active = others.map(|graph| &graph.origin).chain(net.transitions.iter().map(|it| &it.origin));
    if let Some(origin) = active.next() {
        let error = Diagnostic::new(
            Code::Misplaced,
            root.module.span,
            "this test has no paths of its own, as something runs beside it",
        );
        return Err(error.label(origin.span, "this does").help("use a `mock`, or `remove` it"));
    }
    let (graph, mut walk) = (&graphs[0], Walk::default());
    super::ways::check_values(graph, &graph.live_locals())?;
    let inputs = root.module.harness.iter().flat_map(|harness| &harness.inputs).map(|&slot| {
        let (place, own) = (assembled.places.id(root.place(slot)), tree.places[root.place(slot).index()].1);
        (place, walk.add(own.name.clone(), &own.ty, Definition::Free))
    });
    let inputs: BTreeMap<_, _> = inputs.collect();
    let mut finder = Finder { net, assembled, graph, pending: Vec::new(), paths: Vec::new() };
    for (id, slot) in VarId::up_to(graph.slots.len()).zip(&graph.slots) {
        if let Some(place) = slot.as_ref().and_then(|slot| slot.variable) {
            walk.values.insert(id, inputs.get(&place).cloned().unwrap_or_else(|| finder.initial(place)));
        }
    }
    let inputs = walk.path.variables.clone();
    finder.pending.push((walk, graph.start));
    for _ in 0..MAX_INSTRUCTIONS {
        let Some((walk, at)) = finder.pending.pop() else {
            let subject = root.module.harness.iter().map(|it| it.subject.as_str()).collect();
            return Ok(Paths { subject, required: required(assembled), inputs, paths: finder.paths });
        };
        finder.advance(walk, at)?;
        if finder.paths.len() > MAX_PATHS {
            break;
        }
    }
    Err(Diagnostic::new(
        Code::Limit,
        root.module.span,
        format!("this test has more than {MAX_PATHS} paths, or one that does not end"),
    ))
}

fn required(assembled: &Assembled) -> Vec<Exchange> {
    let own = assembled.tree.transitions.iter().filter(|(instance, _)| *instance == InstanceId(1));
    let call = |(_, own): &(_, &crate::OwnTransition)| {
        let routine = own.routine.as_ref().filter(|routine| routine.role == Role::Requires)?;
        let arguments =
            routine.locals[..own.parameters].iter().map(|it| (it.name.clone(), it.expr())).collect();
        let result = routine.result.as_ref().map(|it| it.expr());
        Some(Exchange { service: own.name.clone(), arguments, result, needs: Vec::new() })
    };
    own.filter_map(call).collect()
}

impl Walk {
    fn add(&mut self, name: Name, ty: &Type, definition: Definition) -> Expr {
        let variable = Variable {
            id: VarId::at(self.path.variables.len()),
            name,
            ty: ty.clone(),
            span: Span::NONE,
            definition,
        };
        self.path.variables.push(variable.clone());
        variable.expr()
    }

    /// The variables that an expression binds are moved past all those of a path.
    fn value(&self, expr: &Expr) -> Expr {
        let apart = |id: VarId| if expr.variables().contains(&id) { id } else { VarId(id.0 + BOUND_FROM) };
        crate::body::with_variables(expr, &apart).substitute(&|slot| self.values.get(&slot).cloned())
    }

    /// `value` is the expression itself, or a variable that it defines.
    fn demand_value(&mut self, expr: &Expr, value: &Expr, span: Span) {
        let has_value = Expr::logic(Op::Eq, [value.clone(), value.clone()]);
        self.demands.extend((!never_faults(expr)).then_some((has_value, span)));
    }

    fn require(&mut self, condition: Expr) {
        for part in condition.conjuncts(&|_| false) {
            let part = self.with_named_operands(&part);
            self.path.conditions.push(part);
        }
    }

    /// With a variable for each comparison, a search can forget the numbers that were compared.
    fn with_named_operands(&mut self, condition: &Expr) -> Expr {
        condition.rewrite(&mut |part| match part.op() {
            Op::And | Op::Or | Op::Not | Op::Const(_) | Op::Var(_) => None,
            _ => Some(self.add("".into(), &Type::Bool, Definition::Let(part.clone()))),
        })
    }
}

/// A path is cut off well before it has so many variables.
const BOUND_FROM: u32 = 1 << 13;

impl Finder<'_> {
    fn initial(&self, variable: pnc_net::PlaceId) -> Expr {
        let place = self.net.place(variable);
        let (value, _) = place.initial.iter().next().expect("a variable has a value");
        Expr::constant(value.clone(), place.ty.clone(), Span::NONE)
    }

    fn variable(&self, values: &BTreeMap<VarId, Expr>, place: pnc_net::PlaceId) -> Expr {
        let own = values.iter().find(|(slot, _)| self.graph.slot(**slot).variable == Some(place));
        own.map_or_else(|| self.initial(place), |(_, value)| value.clone())
    }

    /// A node's name inside the component under test, if that is where it is.
    fn inside(&self, origin: &pnc_net::Origin) -> Option<Name> {
        let lineage = origin.instance.lineage(&self.assembled.tree.instances);
        let (outermost, inner) = lineage.split_first()?;
        std::ptr::eq(*outermost, &self.assembled.tree.instances[1])
            .then(|| inner.iter().map(|it| &it.origin.name).chain([&origin.name]).join(".").into())
    }

    fn advance(&mut self, mut walk: Walk, at: NodeId) -> Result<(), Diagnostic> {
        let node = self.graph.node(at);
        let is_given = node.frame == FrameId(0)
            && matches!(node.instruction, Instruction::Assign(..) | Instruction::Pause);
        if !is_given && walk.start.is_none() {
            walk.path.conditions.extend(walk.demands.drain(..).map(|(demand, _)| demand));
            for invariant in &self.assembled.invariants {
                let formula = crate::body::with_variables(&invariant.formula, &|id| VarId(id.0 + BOUND_FROM));
                let holds =
                    formula.rewrite(&mut |part| Some(self.variable(&walk.values, variable_read(part)?)));
                walk.require(holds);
            }
            walk.start = Some(walk.values.clone());
        }
        match &node.instruction {
            Instruction::End => return self.finish(walk, End::Finishes),
            Instruction::Meet(..) => {
                let message = "paths are not followed through a message or a module's transition";
                return Err(Diagnostic::new(Code::Misplaced, node.span, message).help("use a `mock`"));
            }
            Instruction::Branch(written) if written.value().is_none() => {
                let condition = walk.value(written);
                walk.demand_value(&condition, &condition, node.span);
                self.meet_demands(&mut walk)?;
                let ways = [(condition.negated(), false, node.next[1]), (condition, true, node.next[0])];
                return self.decide(
                    walk,
                    at,
                    ways.map(|(condition, truth, next)| (condition, (node.span, truth), next)).into(),
                );
            }
            Instruction::Select => return self.select(walk, at, node),
            Instruction::Assign(slot, value) | Instruction::Copy(slot, value) => {
                let own = self.graph.slot(*slot);
                let fitted = own.fitted(walk.value(value), node.span);
                let is_plain = fitted.value().is_some() || fitted.as_variable().is_some();
                let stored = if is_plain {
                    fitted.clone()
                } else {
                    walk.add("".into(), &own.ty, Definition::Let(fitted.clone()))
                };
                walk.demand_value(&fitted, &stored, node.span);
                walk.values.insert(*slot, stored);
            }
            Instruction::Choose(slot, list) => {
                let chosen = walk.add("".into(), &self.graph.slot(*slot).ty, Definition::Free);
                if let Some(list) = list {
                    let list = walk.value(list);
                    walk.demand_value(&list, &list, node.span);
                    self.assume(&mut walk, Expr::logic(Op::Contains, [chosen.clone(), list]))?;
                }
                walk.values.insert(*slot, chosen);
            }
            Instruction::Guard(condition) => {
                let condition = walk.value(condition);
                self.assume(&mut walk, condition)?
            }
            Instruction::Check(condition, _, duty) => match (walk.value(condition), duty, node.frame) {
                (legal, Duty::Caller, FrameId(0)) | (legal, Duty::Link, _) => {
                    self.assume(&mut walk, legal)?
                }
                (expected, _, FrameId(0)) => walk.path.oracle.push(expected),
                (clause, ..) => walk.demands.push((clause, node.span)),
            },
            Instruction::Enter { services, arguments, .. } => {
                let arguments = arguments
                    .iter()
                    .map(|slot| (self.graph.slot(*slot).name.clone(), walk.values[slot].clone()))
                    .collect();
                let service = self.crossing(services, walk.open.iter().flatten().count());
                walk.open.push(service.map(|service| Exchange {
                    service,
                    arguments,
                    result: None,
                    needs: Vec::new(),
                }));
            }
            Instruction::Leave { result, .. } => {
                if let Some(Some(done)) = walk.open.pop() {
                    let done = Exchange { result: result.map(|slot| walk.values[&slot].clone()), ..done };
                    walk.open
                        .iter_mut()
                        .flatten()
                        .last()
                        .map_or(&mut walk.path.calls, |outer| &mut outer.needs)
                        .push(done);
                }
            }
            _ => {}
        }
        if walk.path.variables.len() >= BOUND_FROM as usize / 2 {
            return self.finish(walk, End::CutOff);
        }
        self.pending.push((walk, node.next[0]));
        Ok(())
    }

    /// Splits off a path for each demand that may fail, and goes on with the inputs that meet them all.
    fn meet_demands(&mut self, walk: &mut Walk) -> Result<(), Diagnostic> {
        for (demand, span) in std::mem::take(&mut walk.demands).into_iter().filter(|(it, _)| !it.is_true()) {
            let mut failing = walk.clone();
            failing.path.refuted = Some(demand.clone());
            self.finish(failing, End::Fails(span))?;
            walk.path.conditions.push(demand);
        }
        Ok(())
    }

    fn assume(&mut self, walk: &mut Walk, condition: Expr) -> Result<(), Diagnostic> {
        self.meet_demands(walk).map(|()| walk.require(condition))
    }

    /// The name of a call that goes into the component, or out of it again.
    fn crossing(&self, services: &[LabelId], crossings: usize) -> Option<Name> {
        let (tree, inside) =
            (self.assembled.tree, |label: &LabelId| self.inside(&self.assembled.tree.label_origin(*label)));
        let last_inside = services.iter().rfind(|label| inside(label).is_some())?;
        let leaves = tree.role(*last_inside) != Some(Role::Provides);
        (crossings == usize::from(leaves)).then(|| inside(last_inside))?
    }

    fn select(&mut self, mut walk: Walk, at: NodeId, select: &Node) -> Result<(), Diagnostic> {
        let mut ways = Vec::new();
        for &arm in select.next.iter().rev() {
            let node = self.graph.node(arm);
            let Instruction::Guard(guard) = &node.instruction else { return self.advance(walk, arm) };
            // An arm that the script has switched off is no path.
            ways.extend((!guard.is_false()).then(|| (walk.value(guard), (node.span, true), node.next[0])));
        }
        ways.iter().for_each(|(guard, (span, _), _)| walk.demand_value(guard, guard, *span));
        self.meet_demands(&mut walk)?;
        let mut stuck = walk.clone();
        ways.iter().for_each(|(guard, ..)| stuck.require(guard.negated()));
        self.decide(walk, at, ways)?;
        if stuck.path.conditions.iter().any(Expr::is_false) {
            Ok(())
        } else {
            self.finish(stuck, End::Waits(select.span))
        }
    }

    fn decide(
        &mut self,
        mut walk: Walk,
        at: NodeId,
        ways: Vec<(Expr, (Span, bool), NodeId)>,
    ) -> Result<(), Diagnostic> {
        let is_first = !walk.rounds.contains_key(&at);
        let rounds = walk.rounds.entry(at).or_default();
        *rounds += usize::from(ways.iter().any(|(condition, ..)| condition.value().is_none()));
        if *rounds > MOST_ROUNDS {
            return self.finish(walk, End::CutOff);
        }
        for (condition, decision, next) in ways {
            let (mut walk, is_closed) = (walk.clone(), condition.is_false());
            walk.require(condition);
            walk.path.decisions.push(decision);
            match is_closed {
                false => self.pending.push((walk, next)),
                true if is_first => self.finish(walk, End::Finishes)?,
                true => {}
            }
        }
        Ok(())
    }

    fn finish(&mut self, mut walk: Walk, end: End) -> Result<(), Diagnostic> {
        let (tree, start) = (self.assembled.tree, walk.start.take().unwrap_or_default());
        let state = pnc_net::PlaceId::up_to(tree.places.len())
            .filter(|it| tree.places[it.index()].1.is_variable)
            .filter_map(|declared| {
                let (name, place) =
                    (self.inside(&tree.place_origin(declared))?, self.assembled.places.id(declared));
                Some((name, self.variable(&start, place), self.variable(&walk.values, place)))
            });
        walk.path.oracle.splice(0..0, walk.demands.into_iter().map(|(demand, _)| demand));
        self.paths.push(Path { end, state: state.collect(), ..walk.path });
        Ok(())
    }
}

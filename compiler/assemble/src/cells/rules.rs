//! A transition over cells as one over the starts of cells.
//!
//! All that looks into cells becomes one program, so that a guard narrows what the arcs compute. A new
//! variable picks one of its outcomes, and tables give the parts of that outcome.

use itertools::Itertools;
use pnc_net::{ArcKind, Definition, Expr, Grid, Loop, Net, NetArc, Op, Rule, Type, VarId, Variable};
use pnc_source::{Diagnostic, Span};

use super::conditions::Conditions;
use super::program::{Output, Question, Statement, Tables};
use super::shape::as_cells;
use super::vague::{Scope, part_of, refusal};

/// What became of a rule that computes with cells. The conditions are over its variables.
pub(super) struct Lowered {
    /// It is enabled at every point of its cells.
    pub is_settled: Expr,
    /// And every point has this outcome.
    pub is_certain: Expr,
    pub derived: Vec<VarId>,
}

struct Lowering<'a> {
    scope: Scope<'a>,
    slots: &'a mut u32,
    statements: Vec<Statement>,
    /// In the order of the program's outputs. Their definitions are still to come.
    outputs: Vec<Variable>,
    span: Span,
}

/// None if it only moves cells about. `slots` is the first variable that is not in use, and `fallible`
/// has those around the rule whose definitions may fault.
pub(super) fn lower(
    net: &Net,
    tables: &mut Tables,
    rule: &mut Rule,
    slots: &mut u32,
    mut fallible: Vec<VarId>,
    span: Span,
) -> Result<Option<Lowered>, Diagnostic> {
    let scope = Scope { net, derived: Vec::new() };
    rule.map_exprs(|expr| scope.with_snapped_patterns(expr));
    for variable in &rule.variables {
        let may_fault = variable.defined_by().is_some_and(|it| it.may_fault_with(&fallible));
        fallible.extend(may_fault.then_some(variable.id));
    }
    let mut lowering = Lowering { scope, slots, statements: Vec::new(), outputs: Vec::new(), span };
    let defined = lowering.derived_variables(rule);
    let inlined = |expr: &Expr| defined.iter().rev().fold(expr.clone(), inline_if_hidden);
    let is_hidden =
        |expr: &Expr| defined.iter().any(|it| !is_storable(&it.ty) && expr.variables().contains(&it.id));

    // A guard over cells stays whole if its first parts may narrow a later one away from its fault.
    let conjuncts = rule.guards.iter().flat_map(|guard| {
        let is_whole = lowering.scope.is_vague(guard) && guard.may_fault();
        guard.conjuncts(&|part| is_whole || part.may_fault_with(&fallible))
    });
    let (vague, plain): (Vec<_>, Vec<_>) = conjuncts.partition(|guard| lowering.scope.is_vague(guard));
    let is_about_tokens = |guard: &Expr| {
        let mut found = false;
        guard.visit(&mut |node| {
            found |= matches!(node.op(), Op::Fold(..)) && node.reads_state() && lowering.scope.is_vague(node)
        });
        found && !is_hidden(&inlined(guard))
    };
    let (about_tokens, own): (Vec<_>, Vec<_>) = vague.iter().cloned().partition(is_about_tokens);
    if !vague.is_empty() {
        rule.guards = plain;
    }
    let of_each = rule.each.iter().flat_map(|each| {
        let definitions = each.body.variables.iter().filter_map(Variable::defined_by);
        each.body.guards.iter().chain(definitions).chain([&each.over.source, &each.over.filter])
    });
    let tested =
        about_tokens.iter().chain(of_each).flat_map(|it| inlined(it).variables().to_vec()).collect_vec();
    lowering.define(&defined, own, &tested);
    rule.arcs.iter_mut().try_for_each(|arc| lowering.arc(arc))?;
    let derived = lowering.scope.derived.clone();
    let mut lowered = lowering.finish(rule, tables)?;

    // From here on the derived variables are stored values, like any others.
    let scope = Scope { net, derived: Vec::new() };
    let mut sure = Vec::new();
    for guard in about_tokens.iter().map(inlined) {
        let mut conditions = Conditions { scope: &scope, tables, seeks_faults: false, fallible: &fallible };
        sure.push(conditions.bound(&guard, false)?);
        rule.guards.push(Conditions { seeks_faults: true, ..conditions }.bound(&guard, true)?);
    }
    let mut is_alike = true;
    for each in &mut rule.each {
        each.body.map_exprs(&inlined);
        let mut is_lost = false;
        each.body.exprs(&mut |expr| is_lost |= is_hidden(expr));
        let over = [&each.over.source, &each.over.filter].map(inlined);
        if is_lost
            || is_hidden(&over[0])
            || is_hidden(&over[1])
            || !scope.is_stored(&over[0])
            || scope.is_vague(&over[1])
        {
            let help = "test inside it with `if`, and put the token back in the `else`";
            return Err(refusal(
                each.span,
                "a `for each` cannot choose its tokens by a computation over cells",
                help,
            ));
        }
        [each.over.source, each.over.filter] = over;
        if let Some(inner) = lower(net, tables, &mut each.body, slots, fallible.clone(), each.span)? {
            is_alike = false;
            sure.push(Expr::truth(inner.is_settled.is_true()));
        }
    }
    if !sure.is_empty() {
        let Lowered { is_settled, is_certain, .. } = lowered.unwrap_or(Lowered {
            is_settled: Expr::truth(true),
            is_certain: Expr::truth(true),
            derived: Vec::new(),
        });
        let with_sure = |first: Expr| Expr::logic(Op::And, [first].into_iter().chain(sure.iter().cloned()));
        let is_certain = if is_alike { with_sure(is_certain) } else { Expr::truth(false) };
        lowered = Some(Lowered { is_settled: with_sure(is_settled), is_certain, derived });
    }
    Ok(lowered)
}

/// Whether a variable of this type can keep its value in the lowered rule.
fn is_storable(ty: &Type) -> bool {
    ty.size().is_some() || *ty == Type::Int
}

fn inline_if_hidden(expr: Expr, variable: &Variable) -> Expr {
    match &variable.definition {
        Definition::Let(value) if !is_storable(&variable.ty) => {
            expr.substitute(&|id| (id == variable.id).then(|| value.clone()))
        }
        _ => expr,
    }
}

impl Lowering<'_> {
    /// Takes the variables out of a rule whose definitions look into cells.
    fn derived_variables(&mut self, rule: &mut Rule) -> Vec<Variable> {
        let is_derived = |variable: &mut Variable| {
            let (definition, ty) = match &mut variable.definition {
                Definition::Free => return false,
                Definition::Let(value) => (value, variable.ty.clone()),
                Definition::Pick(list) => (list, Type::list_of(variable.ty.clone())),
            };
            let carried = self.scope.carried(definition, &ty);
            self.scope.derived.extend(carried.is_none().then_some(variable.id));
            carried.map(|carried| *definition = carried).is_none()
        };
        rule.variables.extract_if(.., is_derived).collect()
    }

    /// Each guard comes as early as it can, so that it narrows what follows. The variables that are `tested`
    /// after the program decide whether the rule is enabled, as much as a guard in it does.
    fn define(&mut self, variables: &[Variable], mut guards: Vec<Expr>, tested: &[VarId]) {
        for position in 0..=variables.len() {
            let is_ready =
                |guard: &mut Expr| variables[position..].iter().all(|it| !guard.variables().contains(&it.id));
            self.statements.extend(guards.extract_if(.., is_ready).map(Statement::Require));
            self.statements.extend(variables.get(position).and_then(
                |Variable { id, ty, definition, .. }| match definition {
                    Definition::Let(value) => Some(Statement::Let(*id, value.clone(), ty.clone())),
                    Definition::Pick(list) => Some(Statement::Pick(*id, list.clone(), ty.clone())),
                    Definition::Free => None,
                },
            ));
        }
        for variable in variables.iter().filter(|variable| is_storable(&variable.ty)) {
            let output = if tested.contains(&variable.id) { Output::Test } else { Output::Put };
            self.statements.push(Statement::Output(variable.expr(), output(variable.ty.clone())));
            self.outputs.push(variable.clone());
        }
    }

    fn fresh(&mut self, ty: Type, span: Span) -> Variable {
        *self.slots += 1;
        Variable::free(VarId(*self.slots - 1), "", ty, span)
    }

    /// The variable for a value that the program gives where `applies` holds.
    fn output(
        &mut self,
        value: &Expr,
        output: Output,
        applies: &Expr,
        repeat: &[Loop],
    ) -> Result<Expr, Diagnostic> {
        if repeat.iter().any(|level| value.variables().contains(&level.variable)) {
            let message = "a repeated arc cannot compute with cells in each round";
            return Err(refusal(value.span(), message, "use `for each`, or compute the value with `let`"));
        }
        let (ty, span) = (output.ty().clone(), value.span());
        let idle = if ty.size().is_some_and(|size| size > 0) { ty.value_at(0) } else { 0.into() };
        let value = match ty.size() {
            Some(0) => value.clone(),
            _ => Expr::new(
                Op::If,
                vec![applies.clone(), value.clone(), Expr::constant(idle, ty.clone(), span)],
                ty.clone(),
                span,
            ),
        };
        let statement = Statement::Output(value, output);
        let known = self
            .statements
            .iter()
            .filter(|it| matches!(it, Statement::Output(..)))
            .position(|it| *it == statement);
        let position = known.unwrap_or_else(|| {
            let variable = self.fresh(ty, span);
            self.statements.push(statement);
            self.outputs.push(variable);
            self.outputs.len() - 1
        });
        Ok(self.outputs[position].expr().at(span))
    }

    fn arc(&mut self, arc: &mut NetArc) -> Result<(), Diagnostic> {
        let repeat = arc.repeat.clone();
        let is_put = matches!(arc.kind, ArcKind::Put | ArcKind::Reset);
        let output = |ty: Type| if is_put { Output::Put(ty) } else { Output::Test(ty) };
        let is_outer = |expr: &Expr| repeat.iter().all(|level| !expr.variables().contains(&level.variable));
        let mut applies = Expr::truth(true);
        for level in &mut arc.repeat {
            if !self.scope.is_plain_list(&level.source) {
                let message = "an arc cannot be repeated over a list that is computed from cells";
                return Err(refusal(level.source.span(), message, "write an arc for each item"));
            }
            let mut filters = level.filter.conjuncts(&|_| false);
            for filter in &mut filters {
                let written = filter.clone();
                if self.scope.is_vague(filter) {
                    *filter = self.output(&written, output(Type::Bool), &applies, &repeat)?;
                }
                applies =
                    Expr::logic(Op::And, [applies].into_iter().chain(is_outer(&written).then_some(written)));
            }
            level.filter = Expr::logic(Op::And, filters);
        }
        let count = arc.count.clone();
        if self.scope.is_vague(&count) {
            arc.count = self.output(&count, output(Type::Int), &applies, &repeat)?;
        }
        if is_outer(&count) {
            applies = Expr::logic(Op::And, [applies, Expr::logic(Op::Gt, [count, Expr::integer(0)])]);
        }
        arc.token = self.token(&arc.token, &self.scope.net.place(arc.place).ty, is_put, &applies, &repeat)?;
        Ok(())
    }

    fn token(
        &mut self,
        token: &Expr,
        ty: &Type,
        is_put: bool,
        applies: &Expr,
        repeat: &[Loop],
    ) -> Result<Expr, Diagnostic> {
        if let Some(carried) = self.scope.carried(token, ty) {
            return Ok(carried);
        } else if token.is_constructor() && (!is_put || matches!(ty, Type::Product(_))) {
            let parts = token.args().iter().enumerate();
            let parts =
                parts.map(|(at, part)| self.token(part, part_of(ty, token, at), is_put, applies, repeat));
            return Ok(token.with(token.op().clone(), parts.try_collect()?));
        }
        let output = match as_cells(ty) {
            _ if is_put => Output::Put(ty.clone()),
            // One more cell at the start, which no token is in.
            Some(grid) => Output::Pattern(Type::Grid(
                Grid { low: &grid.low - &grid.step, points: grid.points + 1, ..grid.clone() }.into(),
            )),
            None if ty.is_integer() => Output::Test(Type::Int),
            None => Output::Test(ty.clone()),
        };
        self.output(token, output, applies, repeat)
    }

    fn finish(mut self, rule: &mut Rule, tables: &mut Tables) -> Result<Option<Lowered>, Diagnostic> {
        if self.statements.is_empty() {
            return Ok(None);
        } else if self.outputs.is_empty() {
            // A fault shows in the outputs, so there must be one.
            self.output(&Expr::truth(true), Output::Put(Type::Bool), &Expr::truth(true), &[])?;
        }
        let tests = |statement: &Statement| {
            !matches!(statement, Statement::Let(..) | Statement::Output(_, Output::Put(_)))
        };
        let (is_tested, span) = (self.statements.iter().any(tests), self.span);
        let (program, args) = self.scope.program(std::mem::take(&mut self.statements), span)?;
        let outcome = self.fresh(program.numbers(), span);
        let mut ask = |question, more: Option<Expr>| {
            tables.call(&program, question, args.iter().cloned().chain(more).collect(), span)
        };
        rule.variables.push(Variable {
            definition: Definition::Pick(ask(Question::Outcomes, None)),
            ..outcome.clone()
        });
        for (position, output) in self.outputs.into_iter().enumerate() {
            rule.variables.push(Variable {
                definition: Definition::Let(ask(Question::Output(position), Some(outcome.expr()))),
                ..output
            });
        }
        let is_settled = if is_tested { ask(Question::IsSettled, None) } else { Expr::truth(true) };
        Ok(Some(Lowered {
            is_settled,
            is_certain: ask(Question::IsCertain, None),
            derived: self.scope.derived,
        }))
    }
}

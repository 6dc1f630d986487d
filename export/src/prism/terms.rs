//! Expressions over the cells, in PRISM's notation.

use std::cell::RefCell;
use std::f64::consts::E;

use itertools::Itertools;
use pnc_ground::{ActionId, CellId, Unfolding};
use pnc_net::{Evaluator, Expr, Fold, Frame, Loop, Math, Number, Op, Rounding, Type, Value, matches_pattern};
use pnc_source::Span;

use crate::job::Job;
use crate::names::Names;

/// The text, or why there is none.
pub type Written = std::result::Result<String, String>;

const MOST_INSTANCES: u64 = 1 << 16;
/// In one whole. A margin for finer ones would be lost in the rounding.
const FINEST_STEPS: i64 = 1_000_000_000;

pub struct Terms<'a> {
    pub unfolding: &'a Unfolding,
    /// The name of each cell's variable, or its count if that never changes.
    pub cells: Vec<String>,
    pub changes: Vec<bool>,
    /// For each action.
    conditions: Vec<String>,
    /// Each priority but the lowest, with the name of the formula that says that it has something enabled.
    levels: Vec<(i64, String)>,
    definitions: RefCell<String>,
}

fn joined(parts: impl IntoIterator<Item = String>, between: &str, nothing: &str) -> String {
    match &parts.into_iter().collect_vec()[..] {
        [] => nothing.into(),
        [only] => only.clone(),
        several => format!("({})", several.join(between)),
    }
}

/// A quotient is exact, and a whole real has a point so that no division is taken for one of integers.
pub fn number(number: &Number) -> String {
    let text = match number.is_short_decimal() {
        true => number.to_string(),
        false => {
            format!("({} / {})", (number * &number.denominator()).as_real(), number.denominator().as_real())
        }
    };
    match number {
        _ if number.is_integer() && number.abs() > i32::MAX.into() => format!("({text}.0)"),
        _ if number.is_negative() => format!("({text})"),
        _ => text,
    }
}

/// On operands that are written already. None if PRISM lacks it.
pub fn operation(op: &Op, parts: &[String]) -> Option<String> {
    let infix = |sign: &str| format!("({})", parts.join(&format!(" {sign} ")));
    let call = |name: &str| format!("{name}({})", parts.join(", "));
    let quotient = |a: &str, b: &str| format!("({b} > 0 ? floor(1.0 * {a} / {b}) : ceil(1.0 * {a} / {b}))");
    Some(match (op, parts) {
        (Op::If, [condition, a, b]) => format!("({condition} ? {a} : {b})"),
        (Op::Not, [a]) => format!("(!{a})"),
        (Op::Neg, [a]) => format!("(-{a})"),
        (Op::Abs, [a]) => format!("max({a}, -{a})"),
        (Op::Div, [a, b]) => format!("(1.0 * {a} / {b})"),
        (Op::Quotient, [a, b]) => quotient(a, b),
        (Op::Remainder, [a, b]) => format!("({a} - {b} * {})", quotient(a, b)),
        (Op::Pow, [a, b]) => format!("pow(1.0 * {a}, {b})"),
        (Op::Math(Math::Sqrt), [a]) => format!("pow(1.0 * {a}, 0.5)"),
        (Op::Math(Math::Exp), [a]) => format!("pow({E}, {a})"),
        (Op::Math(Math::Ln), [a]) => format!("log(1.0 * {a}, {E})"),
        (Op::Round(Rounding::Nearest), [a]) => format!("floor({a} + 0.5)"),
        (Op::Round(Rounding::Up), _) => call("ceil"),
        (Op::Round(Rounding::Down), _) => call("floor"),
        (Op::Min, _) => call("min"),
        (Op::Max, _) => call("max"),
        (Op::And, _) => infix("&"),
        (Op::Or, _) => infix("|"),
        (Op::Eq, _) => infix("="),
        (Op::Ne, _) => infix("!="),
        (Op::Lt, _) => infix("<"),
        (Op::Le, _) => infix("<="),
        (Op::Gt, _) => infix(">"),
        (Op::Ge, _) => infix(">="),
        (Op::Add, _) => infix("+"),
        (Op::Sub, _) => infix("-"),
        (Op::Mul, _) => infix("*"),
        _ => return None,
    })
}

/// A number of which each value of an expression is a multiple, if one is plain to see.
fn unit(expr: &Expr) -> Option<Number> {
    let of = |args: &[Expr], join: fn(&Number, &Number) -> Number| {
        args.iter().map(|it| pnc_net::deep(|| unit(it))).reduce(|a, b| Some(join(&a?, &b?)))?
    };
    match (expr.op(), expr.ty()) {
        (Op::Const(Value::Number(value)), _) => Some(value.abs()),
        (_, ty) if ty.is_integer() => Some(Number::ONE),
        (_, Type::Grid(grid)) => Some(grid.low.common_divisor(&grid.step)),
        (Op::Add | Op::Sub | Op::Neg | Op::Abs | Op::Min | Op::Max | Op::Fit(_), _) => {
            of(expr.args(), Number::common_divisor)
        }
        (Op::If | Op::Let(_), _) => of(&expr.args()[1..], Number::common_divisor),
        (Op::Mul, _) => of(expr.args(), |a, b| a * b),
        (Op::Div, _) => unit(expr.arg(0))?.divide(&expr.arg(1).value()?.number().abs()),
        (Op::Fold(Fold::Sum, _), _) => unit(expr.loops().1),
        (Op::Call(function), _) => unit(&function.body),
        _ => None,
    }
}

/// In doubles, `3 * 0.1` is not `0.3`. So reals are compared or rounded with a margin that no exact value lies in.
fn with_margin(expr: &Expr, parts: &[String]) -> Option<String> {
    let is_comparison = matches!(expr.op(), Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge);
    let has_reals = expr.args().iter().any(|it| it.ty().is_number() && !it.ty().is_integer());
    if !has_reals || !is_comparison && !matches!(expr.op(), Op::Round(_)) {
        return None;
    }
    let half = Number::fraction(1, 2);
    let step = expr.args().iter().try_fold(half.clone(), |step, it| Some(step.common_divisor(&unit(it)?)))?;
    let margin = number(&(&Some(step).filter(|it| *it >= Number::fraction(1, FINEST_STEPS))? * &half));
    Some(match (expr.op(), parts) {
        (Op::Eq, [a, b]) => format!("({a} < {b} + {margin} & {a} > {b} - {margin})"),
        (Op::Ne, [a, b]) => format!("({a} > {b} + {margin} | {a} < {b} - {margin})"),
        (Op::Le | Op::Gt, [a, b]) => operation(expr.op(), &[a.clone(), format!("({b} + {margin})")])?,
        (_, [a, b]) => operation(expr.op(), &[a.clone(), format!("({b} - {margin})")])?,
        (Op::Round(Rounding::Up), [a]) => operation(expr.op(), &[format!("({a} - {margin})")])?,
        (_, parts) => operation(expr.op(), &[format!("({} + {margin})", parts[0])])?,
    })
}

fn binds_variables(expr: &Expr) -> bool {
    expr.contains(|op| matches!(op, Op::Let(_) | Op::Fold(..)))
}

impl<'a> Terms<'a> {
    /// Each transition also has the guards that were kept out of the unfolding.
    pub fn new(
        job: &Job,
        unfolding: &'a Unfolding,
        guards: &[Vec<Expr>],
        names: &mut Names,
    ) -> crate::Result<Terms<'a>> {
        let (ground, mut changes) = (&unfolding.ground, vec![false; unfolding.ground.cell_count()]);
        ground
            .actions()
            .flat_map(|(_, action)| action.changed())
            .for_each(|cell| changes[cell.index()] = true);
        let mut cells = names.claim_all(ground.cells().map(|cell| unfolding.cell_name(cell)));
        changes
            .iter()
            .positions(|changes| !changes)
            .for_each(|at| cells[at] = ground.initial[at].to_string());
        let (conditions, levels, definitions) = Default::default();
        let mut terms = Terms { unfolding, cells, changes, conditions, levels, definitions };
        for (action, transition) in ground.actions().map(|(id, _)| (id, unfolding.transition_of(id))) {
            let condition = terms.condition(action, &guards[transition.index()]);
            terms.conditions.push(condition.map_err(|why| job.refuse_transition(transition, why))?);
        }
        for priority in ground.priority_levels().into_iter().sorted().skip(1) {
            let own = terms.actions().filter(|&action| ground.priority(action) == priority).collect_vec();
            let name = terms.define(names, "outranking", terms.any_allowed(&own));
            terms.levels.push((priority, name));
        }
        Ok(terms)
    }

    /// Those that fault are never enabled.
    pub fn actions(&self) -> impl Iterator<Item = ActionId> {
        self.unfolding.ground.actions().filter(|(_, action)| !action.faults).map(|(id, _)| id)
    }

    pub fn define(&self, names: &mut Names, wish: &str, text: String) -> String {
        let name = names.claim(wish);
        *self.definitions.borrow_mut() += &format!("formula {name} = {text};\n");
        name
    }

    pub fn definitions(&self) -> String {
        self.definitions.borrow().clone()
    }

    /// Whatever its priority.
    pub fn allowed(&self, action: ActionId) -> &str {
        &self.conditions[action.index()]
    }

    fn condition(&self, id: ActionId, guards: &[Expr]) -> Written {
        let action = self.unfolding.ground.action(id);
        let test = |relation| {
            move |&(cell, count): &(CellId, i64)| {
                Ok(format!("{} {relation} {count}", self.cells[cell.index()]))
            }
        };
        let arcs = action.needs.iter().map(test(">=")).chain(action.limits.iter().map(test("<")));
        let all =
            arcs.chain(guards.iter().filter(|_| !action.faults).map(|guard| self.of_binding(guard, id)));
        Ok(joined(all.collect::<Result<Vec<_>, _>>()?, " & ", "true"))
    }

    fn any_allowed(&self, actions: &[ActionId]) -> String {
        joined(actions.iter().map(|&action| self.allowed(action).to_owned()).unique(), " | ", "false")
    }

    pub fn deadlock(&self) -> String {
        format!("(!({}))", self.any_allowed(&self.actions().collect_vec()))
    }

    /// That one of some actions of one priority can fire.
    pub fn enabled(&self, actions: &[ActionId]) -> String {
        let higher =
            self.levels.iter().filter(|(level, _)| *level > self.unfolding.ground.priority(actions[0]));
        [self.any_allowed(actions)].into_iter().chain(higher.map(|(_, name)| format!("!{name}"))).join(" & ")
    }

    pub fn update(&self, action: ActionId) -> String {
        let action = self.unfolding.ground.action(action);
        let assignment = |cell: CellId| match (&self.cells[cell.index()], action.effect(cell)) {
            (name, count) if action.resets(cell) => format!("({name}' = {count})"),
            (name, change) => {
                format!("({name}' = {name} {} {})", if change < 0 { '-' } else { '+' }, change.abs())
            }
        };
        Some(action.changed().unique().map(assignment).join(" & "))
            .filter(|it| !it.is_empty())
            .unwrap_or("true".into())
    }

    /// An expression over the variables of an action's transition.
    pub fn of_binding(&self, expr: &Expr, action: ActionId) -> Written {
        let transition = self.unfolding.net.transition(self.unfolding.transition_of(action));
        let (expr, frame) = (transition.without_definitions(expr), self.unfolding.frame(action));
        let value = |id| {
            Some(Expr::constant(
                frame.get(id)?.clone().ok()?,
                transition.rule.variable(id)?.ty.clone(),
                Span::NONE,
            ))
        };
        self.of(&expr.substitute(&value))
    }

    /// An expression with no free variables.
    pub fn of(&self, expr: &Expr) -> Written {
        match expr.op() {
            Op::Const(Value::Bool(truth)) => Ok(truth.to_string()),
            Op::Const(Value::Number(value)) => Ok(number(value)),
            Op::Count(place) if !expr.arg(0).reads_state() => {
                let (ty, cells) = (&self.unfolding.net.place(*place).ty, self.unfolding.cells_of(*place));
                let matching =
                    cells.filter(|&(_, colour)| matches_pattern(expr.arg(0), &ty.value_at(colour)));
                Ok(joined(matching.map(|(cell, _)| self.cells[cell.index()].clone()), " + ", "0"))
            }
            Op::Deadlock => Ok(self.deadlock()),
            Op::Enabled(label) if !expr.args().iter().any(Expr::reads_state) => {
                let fires = expr.with(Op::Fires(*label), expr.args().to_vec());
                let own = self.actions().filter(|&action| self.is_fired(action, &fires));
                Ok(joined(own.map(|action| format!("({})", self.enabled(&[action]))), " | ", "false"))
            }
            Op::Fold(fold @ (Fold::All | Fold::Any | Fold::Sum), _) => self.fold(*fold, expr),
            Op::Let(variable) => {
                self.of(&expr.arg(1).substitute(&|id| (id == *variable).then(|| expr.arg(0).clone())))
            }
            // No firing faults, so a value stays as it is.
            Op::Fit(None) => self.of(expr.arg(0)),
            // The variables of a loop in an argument might be taken for those of the body.
            Op::Call(function)
                if function.rounding.is_none()
                    && !function.any
                    && !expr.args().iter().any(binds_variables) =>
            {
                self.of(&function.body.substitute(&|id| expr.args().get(id.index()).cloned()))
            }
            op => {
                let lacking = || {
                    format!(
                        "PRISM has nothing like `{}`",
                        pnc_net::Printer::of(&self.unfolding.net).expr(expr)
                    )
                };
                // Doubles would round a real to the wrong side of a whole quotient.
                if matches!(op, Op::Quotient | Op::Remainder)
                    && expr.args().iter().any(|it| !it.ty().is_integer())
                {
                    return Err(lacking());
                }
                let parts = expr.args().iter().map(|arg| pnc_net::deep(|| self.of(arg)));
                let parts = parts.collect::<Result<Vec<_>, _>>()?;
                with_margin(expr, &parts).or_else(|| operation(op, &parts)).ok_or_else(lacking)
            }
        }
    }

    pub fn is_fired(&self, action: ActionId, fires: &Expr) -> bool {
        self.unfolding.firing(action).satisfies(&self.unfolding.net, fires) == Ok(true)
    }

    /// Writes out the outermost loop.
    fn fold(&self, fold: Fold, expr: &Expr) -> Written {
        let (loops, body) = expr.loops();
        let Some((Loop { variable, source, filter }, inner)) = loops.split_first() else {
            return self.of(body);
        };
        let (ty, rest) = (
            source.ty().item(),
            Expr::fold(fold, inner.to_vec(), body.clone(), expr.ty().clone(), expr.span()),
        );
        let items: Vec<(Value, String)> = match source.op() {
            Op::Tokens(place) if !source.arg(0).reads_state() => {
                let whole = &self.unfolding.net.place(*place).ty;
                let tokens = self
                    .unfolding
                    .cells_of(*place)
                    .map(|(cell, colour)| (whole.value_at(colour), self.cells[cell.index()].clone()));
                tokens.filter(|(token, _)| matches_pattern(source.arg(0), token)).collect()
            }
            _ if source.is_closed() && Loop::sure_rounds(&loops) <= MOST_INSTANCES => {
                let list = Evaluator::pure()
                    .value(source, &mut Frame::default())
                    .map_err(|fault| fault.to_string())?;
                list.items().iter().map(|item| (item.clone(), "1".into())).collect()
            }
            _ => return Err("it has a loop that cannot be written out".into()),
        };
        let instance = |(item, times): (Value, String)| {
            let item = Expr::constant(item, ty.clone(), Span::NONE);
            let with = |expr: &Expr| self.of(&expr.substitute(&|id| (id == *variable).then(|| item.clone())));
            let (applies, rest) = (format!("{times} > 0 & {}", with(filter)?), with(&rest)?);
            Ok(match fold {
                Fold::Sum => format!("({applies} ? {times} * {rest} : 0)"),
                _ => format!("({applies} ? {rest} : {})", fold == Fold::All),
            })
        };
        let instances = items.into_iter().map(instance).collect::<Result<Vec<_>, String>>()?;
        Ok(match fold {
            Fold::Sum => joined(instances, " + ", "0"),
            Fold::All => joined(instances, " & ", "true"),
            _ => joined(instances, " | ", "false"),
        })
    }
}

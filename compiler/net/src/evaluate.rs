//! The meaning of expressions. Constants, tables, guards and checks are all evaluated here.

use std::ops::ControlFlow;
use std::sync::Arc;

use pnc_source::Span;
use smallvec::SmallVec;

use crate::operate::{apply, cost, fit};
use crate::{Expr, Fault, Fold, Function, Limit, Loop, Number, Op, State, Type, Value, VarId, deep};

const MAX_STEPS: u64 = 100_000_000;
const MAX_CALL_DEPTH: usize = 200_000;

/// The values of variables. One whose definition faulted holds that fault.
#[derive(Clone, Debug, Default)]
pub struct Frame(Vec<Option<Result<Value, Fault>>>);

impl Frame {
    pub fn get(&self, variable: VarId) -> Option<&Result<Value, Fault>> {
        self.0.get(variable.index())?.as_ref()
    }

    pub fn set(&mut self, variable: VarId, value: Value) {
        self.store(variable, Some(Ok(value)));
    }

    /// Marks a variable whose definition faulted.
    pub fn spoil(&mut self, variable: VarId) {
        self.store(variable, Some(Err(Fault::undefined("its definition has no value", Span::NONE))));
    }

    pub(crate) fn store(&mut self, variable: VarId, content: Option<Result<Value, Fault>>) {
        if self.0.len() <= variable.index() {
            self.0.resize(variable.index() + 1, None);
        }
        self.0[variable.index()] = content;
    }
}

pub struct Evaluator<'a> {
    state: Option<&'a State<'a>>,
    steps_left: u64,
    calls: Vec<Arc<Function>>,
}

/// What a loop does with each combination, or with the fault that stands in the place of one.
pub(crate) type Visit<'v, 'a> =
    dyn FnMut(&mut Evaluator<'a>, &mut Frame, Result<u64, Fault>) -> Result<ControlFlow<()>, Fault> + 'v;

impl<'a> Evaluator<'a> {
    /// For expressions that do not read a state.
    pub fn pure() -> Evaluator<'a> {
        Evaluator { state: None, steps_left: MAX_STEPS, calls: Vec::new() }
    }

    pub fn in_state(state: &'a State<'a>) -> Evaluator<'a> {
        Evaluator { state: Some(state), ..Evaluator::pure() }
    }

    pub fn constant(expr: &Expr) -> Result<Value, Fault> {
        let value = Evaluator::pure().value(expr, &mut Frame::default())?;
        Evaluator::pure().walk(&value, expr.span()).map(|()| value)
    }

    /// Equal items are shared, so a value can be quick to build and yet too large to look at.
    fn walk(&mut self, value: &Value, span: Span) -> Result<(), Fault> {
        let Value::Items(items) = value else { return Ok(()) };
        self.spend(items.len() as u64, span)?;
        items.iter().try_for_each(|item| self.walk(item, span))
    }

    pub(crate) fn spend(&mut self, steps: u64, span: Span) -> Result<(), Fault> {
        let left = self.steps_left.checked_sub(steps);
        self.steps_left = left.unwrap_or(0);
        left.map(drop).ok_or_else(|| Fault::limit(Limit::Steps, span))
    }

    /// Gives up before a long list is built, if there are not the steps left to finish it.
    fn afford(&self, items: Option<u64>, span: Span) -> Result<(), Fault> {
        match items {
            Some(items) if items.saturating_mul(3) > self.steps_left => Err(Fault::limit(Limit::Steps, span)),
            _ => Ok(()),
        }
    }

    pub fn holds(&mut self, expr: &Expr, frame: &mut Frame) -> Result<bool, Fault> {
        Ok(self.value(expr, frame)?.is_true())
    }

    pub fn value(&mut self, expr: &Expr, frame: &mut Frame) -> Result<Value, Fault> {
        self.spend(1, expr.span())?;
        match expr.op() {
            Op::Const(value) => Ok(value.clone()),
            Op::Var(variable) => frame.get(*variable).expect("a variable is bound before it is read").clone(),
            _ => deep(|| self.compound(expr, frame)),
        }
    }

    fn compound(&mut self, expr: &Expr, frame: &mut Frame) -> Result<Value, Fault> {
        match expr.op() {
            Op::And | Op::Or => {
                let decisive = *expr.op() == Op::Or;
                for arg in expr.args() {
                    if self.holds(arg, frame)? == decisive {
                        return Ok(decisive.into());
                    }
                }
                Ok((!decisive).into())
            }
            Op::If => {
                let branch = if self.holds(expr.arg(0), frame)? { 1 } else { 2 };
                self.value(expr.arg(branch), frame)
            }
            Op::Let(variable) => {
                let value = self.value(expr.arg(0), frame)?;
                frame.set(*variable, value);
                self.value(expr.arg(1), frame)
            }
            Op::Call(function) => self.call_with(function.clone(), expr, frame),
            Op::Recall(declared) => match self.calls.iter().rev().find(|function| function.span == *declared)
            {
                Some(function) => self.call_with(function.clone(), expr, frame),
                None => Err(Fault::undefined("the function is not complete yet", expr.span())),
            },
            Op::Values | Op::Range | Op::Tokens(_) => {
                self.afford(expr.ty().item().size().filter(|_| *expr.op() == Op::Values), expr.span())?;
                let items = self.source(expr, frame)?;
                let mut list = Vec::new();
                for (item, times) in items {
                    self.spend(times.saturating_mul(4), expr.span())?;
                    list.extend(std::iter::repeat_n(item, times as usize));
                }
                Ok(Value::Items(list.into()))
            }
            Op::Fold(..) => self.fold(expr, frame)?.ok_or_else(|| {
                Fault::undefined(
                    "there is no least or greatest of no values; say what to use with `else`",
                    expr.span(),
                )
            }),
            Op::Otherwise if !matches!(expr.arg(0).op(), Op::Fold(..)) => self.value(expr.arg(0), frame),
            Op::Otherwise => {
                self.fold(expr.arg(0), frame)?.map_or_else(|| self.value(expr.arg(1), frame), Ok)
            }
            Op::Count(_) => Ok(self
                .source(expr, frame)?
                .fold(Number::ZERO, |sum, (_, times)| &sum + &times.into())
                .into()),
            Op::Enabled(_) | Op::Deadlock | Op::Faulty => {
                let patterns: Vec<Pattern> =
                    expr.args().iter().map(|arg| self.pattern(arg, frame)).collect::<Result<_, _>>()?;
                let answer = self.state.expect("a state is there to be read").answer(expr.op(), &patterns);
                answer.map(Value::from).map_err(|limit| Fault::limit(limit, expr.span()))
            }
            _ => {
                let args = self.operands(expr, frame)?;
                self.spend(cost(expr, &args), expr.span())?;
                apply(expr, &args)
            }
        }
    }

    fn operands(&mut self, expr: &Expr, frame: &mut Frame) -> Result<SmallVec<[Value; 3]>, Fault> {
        // With `collect`, this takes half of the interpreter's time.
        let mut values = SmallVec::new();
        for arg in expr.args() {
            values.push(self.value(arg, frame)?);
        }
        Ok(values)
    }

    fn call_with(&mut self, function: Arc<Function>, call: &Expr, frame: &mut Frame) -> Result<Value, Fault> {
        let args = self.operands(call, frame)?;
        self.call(&function, &args, call.span())
    }

    /// Applies a function. Its arguments and its result must lie in their declared types.
    pub fn call(&mut self, function: &Arc<Function>, args: &[Value], span: Span) -> Result<Value, Fault> {
        if self.calls.len() == MAX_CALL_DEPTH {
            return Err(Fault::limit(Limit::Depth, span));
        }
        let mut frame = Frame::default();
        for (position, (arg, (_, ty))) in args.iter().zip(&function.parameters).enumerate() {
            frame.set(VarId::at(position), fit(arg, ty, None, span)?);
        }
        self.calls.push(function.clone());
        let result = self.value(&function.body, &mut frame);
        self.calls.pop();
        let fitted = |result: &Value| fit(result, &function.result, function.rounding, span);
        if function.any { result?.items().iter().map(fitted).collect() } else { fitted(&result?) }
    }

    pub(crate) fn pattern(&mut self, expr: &Expr, frame: &mut Frame) -> Result<Pattern, Fault> {
        if !expr.has_wildcard() {
            return self.value(expr, frame).map(Pattern::Exactly);
        }
        let parts = expr.args().iter().map(|arg| self.pattern(arg, frame)).collect::<Result<Vec<_>, _>>()?;
        Ok(match expr.op() {
            Op::Wildcard => Pattern::Anything,
            Op::Concat => Pattern::Split(
                expr.arg(0).written_length().expect("a list pattern has a written head"),
                parts,
            ),
            _ => Pattern::Items(parts),
        })
    }

    /// The items of a loop, each with the number of times that it occurs.
    fn source<'e>(
        &mut self,
        source: &'e Expr,
        frame: &mut Frame,
    ) -> Result<Box<dyn Iterator<Item = (Value, u64)> + 'e>, Fault>
    where
        'a: 'e,
    {
        let once = |value| (value, 1);
        Ok(match source.op() {
            Op::Values => Box::new(source.ty().item().values().map(once)),
            Op::Range => {
                let ends = self.operands(source, frame)?;
                let numbers = std::iter::successors(Some(ends[0].number().clone()), |number| {
                    Some(number + &Number::ONE)
                });
                Box::new(
                    numbers.take_while(move |number| number <= ends[1].number()).map(Value::from).map(once),
                )
            }
            Op::Tokens(place) | Op::Count(place) => {
                let bag = self.state.expect("a state is there to be read").marking().bag(*place);
                match self.pattern(source.arg(0), frame)? {
                    Pattern::Exactly(token) => {
                        let count = bag.count(&token);
                        Box::new((count > 0).then_some((token, count)).into_iter())
                    }
                    pattern => Box::new(
                        bag.iter()
                            .filter(move |(token, _)| pattern.matches(token))
                            .map(|(token, count)| (token.clone(), count)),
                    ),
                }
            }
            _ => {
                let list = self.value(source, frame)?;
                Box::new(
                    (0..list.items().len()).map(move |position| list.items()[position].clone()).map(once),
                )
            }
        })
    }

    /// Runs `visit` for each combination of the loops' items that passes their filters.
    pub(crate) fn each(
        &mut self,
        loops: &[Loop],
        times: u64,
        frame: &mut Frame,
        visit: &mut Visit<'_, 'a>,
    ) -> Result<ControlFlow<()>, Fault> {
        let Some((level, inner)) = loops.split_first() else { return visit(self, frame, Ok(times)) };
        let items = match self.source(&level.source, frame) {
            Ok(items) => items,
            Err(fault) => return visit(self, frame, Err(fault)),
        };
        for (item, count) in items {
            self.spend(1, level.source.span())?;
            frame.set(level.variable, item);
            let flow = match self.holds(&level.filter, frame) {
                Ok(false) => continue,
                Ok(true) => {
                    let times = times
                        .checked_mul(count)
                        .ok_or_else(|| Fault::limit(Limit::Tokens, level.source.span()))?;
                    self.each(inner, times, frame, visit)?
                }
                Err(fault) => visit(self, frame, Err(fault))?,
            };
            if flow.is_break() {
                return Ok(flow);
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// A fold's value, or none for the least or greatest of nothing.
    pub fn fold(&mut self, expr: &Expr, frame: &mut Frame) -> Result<Option<Value>, Fault> {
        let Op::Fold(fold, _) = *expr.op() else { return self.value(expr, frame).map(Some) };
        if matches!(fold, Fold::All | Fold::Any) {
            return Ok(Some((self.find_decisive(expr, frame)? == (fold == Fold::Any)).into()));
        }
        let (loops, body) = expr.loops();
        self.afford(Some(Loop::sure_rounds(&loops)), expr.span())?;
        let (mut sum, mut best, mut list) = (Number::ZERO, None::<Value>, Vec::new());
        let _ = self.each(&loops, 1, frame, &mut |evaluator, frame, times| {
            let (times, item) = (times?, evaluator.value(body, frame)?);
            match fold {
                Fold::Sum => {
                    sum = &sum + &(item.number() * &times.into());
                    evaluator.spend(sum.bits() as u64 / 64, expr.span())?;
                }
                Fold::Min => best = best.take().into_iter().chain([item]).min(),
                Fold::Max => best = best.take().into_iter().chain([item]).max(),
                _ => {
                    evaluator.spend(times, expr.span())?;
                    list.extend(std::iter::repeat_n(item, times as usize));
                }
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(match fold {
            Fold::Sum => Some(sum.into()),
            Fold::Collect => Some(Value::Items(list.into())),
            _ => best,
        })
    }

    /// Looks for the instance that settles a quantifier, and leaves it in `frame`.
    ///
    /// Such an instance outweighs a fault in another, so that the order of the items, which
    /// symmetric values do not have, never matters.
    pub(crate) fn find_decisive(&mut self, quantifier: &Expr, frame: &mut Frame) -> Result<bool, Fault> {
        let decisive = matches!(quantifier.op(), Op::Fold(Fold::Any, _));
        let (loops, body) = quantifier.loops();
        let mut first_fault = None;
        let flow = self.each(&loops, 1, frame, &mut |evaluator, frame, times| {
            match times.and_then(|_| evaluator.holds(body, frame)) {
                Ok(truth) if truth == decisive => return Ok(ControlFlow::Break(())),
                Ok(_) => {}
                Err(fault) if fault.as_limit().is_some() => return Err(fault),
                Err(fault) => first_fault = first_fault.take().or(Some(fault)),
            }
            Ok(ControlFlow::Continue(()))
        })?;
        match first_fault {
            Some(fault) if flow.is_continue() => Err(fault),
            _ => Ok(flow.is_break()),
        }
    }
}

/// A pattern whose expressions have been evaluated.
pub(crate) enum Pattern {
    Anything,
    Exactly(Value),
    Items(Vec<Pattern>),
    /// The first so many items of a list, and the rest.
    Split(usize, Vec<Pattern>),
}

impl Pattern {
    pub(crate) fn matches(&self, value: &Value) -> bool {
        match self {
            Pattern::Anything => true,
            Pattern::Exactly(wanted) => wanted == value,
            Pattern::Items(parts) => {
                parts.len() == value.items().len()
                    && parts.iter().zip(value.items()).all(|(part, item)| part.matches(item))
            }
            Pattern::Split(length, halves) => split(value, *length)
                .is_some_and(|items| halves.iter().zip(&items).all(|(half, items)| half.matches(items))),
        }
    }
}

/// Whether a value matches a pattern of constants and wildcards.
pub fn matches_pattern(pattern: &Expr, value: &Value) -> bool {
    Evaluator::pure().pattern(pattern, &mut Frame::default()).is_ok_and(|pattern| pattern.matches(value))
}

/// The first `length` items of a list and the rest, if it has so many.
pub(crate) fn split(list: &Value, length: usize) -> Option<[Value; 2]> {
    let (head, rest) = list.items().split_at_checked(length)?;
    Some([Value::Items(head.into()), Value::Items(rest.into())])
}

impl Expr {
    /// The length of a list that is written item by item.
    pub fn written_length(&self) -> Option<usize> {
        match (self.op(), self.ty()) {
            (Op::Build, _) => Some(self.args().len()),
            (Op::Const(list), Type::List(..)) => Some(list.items().len()),
            _ => None,
        }
    }

    /// Whether it builds a value in a way that matching can undo.
    pub fn is_constructor(&self) -> bool {
        *self.op() == Op::Build || (*self.op() == Op::Concat && self.arg(0).written_length().is_some())
    }

    /// The variables that get their values when this expression is matched with a token.
    pub fn matched_variables(&self) -> Vec<VarId> {
        match self.as_variable() {
            Some(variable) => vec![variable],
            None if self.is_constructor() => self.args().iter().flat_map(Expr::matched_variables).collect(),
            None => Vec::new(),
        }
    }
}

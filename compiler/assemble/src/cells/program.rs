//! What a transition or a condition computes with cells, as tables of the net.

use std::sync::{Arc, Mutex};

use itertools::Itertools;
use pnc_net::{Computation, Expr, Fault, Function, Limit, Op, PlaceId, Type, Value, VarId};
use pnc_source::Span;
use rustc_hash::FxHashMap;

use super::cases::{Case, Cases, MOST_CASES, Ways, Worked, paired};
use super::shape::Shape;

/// Its tables ask about the same inputs one after another, so a few are enough.
const MOST_REMEMBERED: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Program {
    pub inputs: Vec<(VarId, Type)>,
    /// The tokens of these come as lists after the inputs.
    pub places: Vec<(PlaceId, Type)>,
    pub statements: Vec<Statement>,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Statement {
    Let(VarId, Expr, Type),
    Pick(VarId, Expr, Type),
    Require(Expr),
    Output(Expr, Output),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Output {
    Put(Type),
    /// It helps to decide whether the transition is enabled. What lies outside its cells goes to the first.
    Pattern(Type),
    /// It helps to decide whether the transition is enabled.
    Test(Type),
    /// The upper or the lower end of a number.
    End {
        upper: bool,
    },
}

/// What one table of a program tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Question {
    /// The numbers of its outcomes.
    Outcomes,
    /// One output of the outcome whose number is the last argument.
    Output(usize),
    /// Whether all points pass its guards and agree on what is tested.
    IsSettled,
    /// Whether they also agree on all else.
    IsCertain,
    /// The greatest or the least value of its one output. It faults if any point does.
    Extreme { greatest: bool },
}

struct Outcomes {
    all: Vec<Result<Vec<Value>, Fault>>,
    is_ever_ruled_out: bool,
}

/// The outputs of a case so far, unless it has faulted.
type Progress = Result<Vec<Value>, Fault>;

impl Output {
    pub fn ty(&self) -> &Type {
        match self {
            Output::Put(ty) | Output::Pattern(ty) | Output::Test(ty) => ty,
            Output::End { .. } => &Type::Real,
        }
    }
}

impl Program {
    fn outputs(&self) -> impl Iterator<Item = &Output> {
        self.statements
            .iter()
            .filter_map(|it| if let Statement::Output(_, output) = it { Some(output) } else { None })
    }

    /// The type of an outcome's number.
    pub fn numbers(&self) -> Type {
        let sound = self.outputs().try_fold(1, |all: u64, output| all.checked_mul(output.ty().size()?));
        Type::Range(0, sound.unwrap_or(u64::MAX).min(MOST_CASES as u64) as i64)
    }

    fn run(&self, args: &[Value]) -> Worked<Outcomes> {
        let lists = self.places.iter().zip(&args[self.inputs.len()..]);
        let places = lists.map(|((place, ty), tokens)| (*place, ty, tokens)).collect_vec();
        let inputs = self.inputs.iter().zip(args);
        let start =
            inputs.fold(Case::default(), |case, ((id, ty), value)| case.with(*id, Shape::stored(value, ty)));
        let (mut cases, mut is_ever_ruled_out) = (Cases::new(&places), false);
        let mut ways: Vec<(Case, Progress)> = vec![(start, Ok(Vec::new()))];
        for statement in &self.statements {
            ways = cases.then(ways, |cases, case, progress| {
                let (ways, fault) =
                    cases.attempt(|it| statement.run(it, case.clone(), &mut is_ever_ruled_out))?;
                let advanced = |output: Option<Value>| {
                    progress.clone().map(|all| all.into_iter().chain(output).collect())
                };
                // A case that has faulted goes on, as a guard may still rule it out.
                let faulty = fault.map(|fault| (case, progress.clone().and(Err(fault))));
                Ok(ways.into_iter().map(|(case, output)| (case, advanced(output))).chain(faulty).collect())
            })?;
        }
        let (sound, faults): (Vec<_>, Vec<_>) =
            ways.into_iter().map(|(_, progress)| progress).partition_result();
        let all = sound
            .into_iter()
            .sorted()
            .dedup()
            .map(Ok)
            .chain(faults.into_iter().take(1).map(Err))
            .collect_vec();
        if all.len() > MOST_CASES {
            return Err(Fault::limit(Limit::Cases, self.span));
        }
        Ok(Outcomes { all, is_ever_ruled_out })
    }

    fn answer(&self, question: Question, outcomes: &Outcomes, args: &[Value]) -> Result<Value, Fault> {
        let Outcomes { all, is_ever_ruled_out } = outcomes;
        Ok(match question {
            Question::Outcomes => (0..all.len()).map(Value::from).collect(),
            Question::Output(position) => match all.get(args[args.len() - 1].position() as usize) {
                Some(outcome) => outcome.as_ref().map_err(Fault::clone)?[position].clone(),
                None => return Err(Fault::undefined("there is no such outcome", self.span)),
            },
            Question::IsSettled => {
                let tested = self.outputs().positions(|output| !matches!(output, Output::Put(_)));
                let agrees = |position: usize| {
                    all.iter().map(|it| it.as_ref().ok().map(|it| &it[position])).all_equal()
                };
                (!is_ever_ruled_out && tested.into_iter().all(agrees)).into()
            }
            Question::IsCertain => (!is_ever_ruled_out && all.len() == 1).into(),
            Question::Extreme { greatest } => {
                let values: Vec<Value> =
                    all.iter().map(|it| Ok(it.clone()?.swap_remove(0))).collect::<Result<_, Fault>>()?;
                let extreme = if greatest { values.into_iter().max() } else { values.into_iter().min() };
                extreme.expect("a cell has points")
            }
        })
    }
}

impl Statement {
    pub fn expr_mut(&mut self) -> &mut Expr {
        let (Statement::Let(_, expr, _)
        | Statement::Pick(_, expr, _)
        | Statement::Require(expr)
        | Statement::Output(expr, _)) = self;
        expr
    }

    fn run(&self, cases: &mut Cases, case: Case, is_ever_ruled_out: &mut bool) -> Ways<Option<Value>> {
        let (Statement::Let(_, expr, _)
        | Statement::Pick(_, expr, _)
        | Statement::Require(expr)
        | Statement::Output(expr, _)) = self;
        let (ways, span) = (cases.evaluate(expr, case)?, expr.span());
        cases.then(ways, |cases, case, shape| {
            let mut define = |variable: VarId, values: &[Shape], ty: &Type| {
                *is_ever_ruled_out |= values.is_empty();
                let cells = values.iter().map(|value| cases.cut(value, ty, span)).flatten_ok();
                cells.map_ok(|cell| (case.clone().with(variable, cell), None)).collect()
            };
            match self {
                Statement::Let(variable, _, ty) => define(*variable, &[shape], ty),
                Statement::Pick(variable, _, ty) => define(*variable, shape.items(), ty),
                Statement::Require(_) => {
                    *is_ever_ruled_out |= !shape.is_true();
                    Ok(shape.is_true().then_some((case, None)).into_iter().collect())
                }
                Statement::Output(_, output) => {
                    Ok(paired(&case, output.values(cases, &shape, span)?.into_iter().map(Some).collect()))
                }
            }
        })
    }
}

impl Output {
    fn values(&self, cases: &mut Cases, shape: &Shape, span: Span) -> Worked<Vec<Value>> {
        let stored = |cells: Vec<Shape>| cells.iter().map(|cell| cell.to_stored(self.ty())).collect_vec();
        Ok(match self {
            Output::Put(ty) | Output::Test(ty) => stored(cases.cut(shape, ty, span)?),
            Output::Pattern(ty) => {
                let (cells, outside) = cases.attempt(|cases| cases.cut(shape, ty, span))?;
                stored(cells).into_iter().chain(outside.map(|_| ty.value_at(0))).collect()
            }
            Output::End { upper } => match shape.interval().ends()[usize::from(*upper)] {
                Some(end) => vec![end.clone().into()],
                None => cases.note(Fault::undefined("it has no bound within a cell", span)),
            },
        })
    }
}

/// All that a function can give within the cells of its arguments, as values of its result's type. Of a `real`
/// these are the two ends. It faults if any point does.
pub fn results_over_cells(function: &Arc<Function>, arguments: &[Value]) -> Result<Vec<Value>, Fault> {
    let (Function { parameters, result, span, any, .. }, picked) = (&**function, VarId::at(arguments.len()));
    let inputs = parameters.iter().enumerate().map(|(at, (_, ty))| (VarId::at(at), ty.clone())).collect_vec();
    let variables = inputs.iter().map(|(id, ty)| Expr::variable(*id, ty.clone())).collect();
    let gives = if *any { Type::list_of(result.clone()) } else { result.clone() };
    let call = Expr::new(Op::Call(function.clone()), variables, gives, *span);
    let outputs = match result {
        Type::Real => vec![Output::End { upper: false }, Output::End { upper: true }],
        _ => vec![Output::Put(result.clone())],
    };
    let definition = if *any { Statement::Pick } else { Statement::Let }(picked, call, result.clone());
    let outputs = outputs.into_iter().map(|it| Statement::Output(Expr::variable(picked, result.clone()), it));
    let statements = [definition].into_iter().chain(outputs).collect();
    let outcomes = Program { inputs, places: Vec::new(), statements, span: *span }.run(arguments)?.all;
    let mut values: Vec<Value> = outcomes.into_iter().flatten_ok().try_collect()?;
    values.sort();
    if *result == Type::Real && values.len() > 2 {
        values.drain(1..values.len() - 1);
    }
    values.dedup();
    Ok(values)
}

/// A program with the outcomes that it last gave.
struct Running {
    program: Program,
    recent: Mutex<FxHashMap<Vec<Value>, Arc<Outcomes>>>,
}

impl Running {
    fn answer(&self, question: Question, args: &[Value]) -> Result<Value, Fault> {
        let inputs = &args[..self.program.inputs.len() + self.program.places.len()];
        let recent = || self.recent.lock().expect("nothing panics under this lock");
        let known = recent().get(inputs).cloned();
        let outcomes = match known {
            Some(outcomes) => outcomes,
            None => {
                let (outcomes, mut recent) = (Arc::new(self.program.run(inputs)?), recent());
                if recent.len() == MOST_REMEMBERED {
                    recent.clear();
                }
                recent.insert(inputs.to_vec(), outcomes.clone());
                outcomes
            }
        };
        self.program.answer(question, &outcomes, args)
    }
}

type Functions = FxHashMap<Question, Arc<Function>>;

/// Equal programs share their functions, so that the instances of a module stay alike and share their tables.
#[derive(Default)]
pub(super) struct Tables(FxHashMap<Program, (Arc<Running>, Functions)>);

impl Tables {
    pub fn call(&mut self, program: &Program, question: Question, args: Vec<Expr>, span: Span) -> Expr {
        let (running, functions) = self.0.entry(program.clone()).or_insert_with(|| {
            (Arc::new(Running { program: program.clone(), recent: Mutex::default() }), Functions::default())
        });
        let function = functions.entry(question).or_insert_with(|| {
            let result = match question {
                Question::Outcomes => program.numbers(),
                Question::Output(position) => {
                    program.outputs().nth(position).expect("it has this output").ty().clone()
                }
                Question::Extreme { .. } => program.outputs().next().expect("it has one output").ty().clone(),
                Question::IsSettled | Question::IsCertain => Type::Bool,
            };
            let (any, running) = (question == Question::Outcomes, running.clone());
            let computation = Computation(Box::new(move |args| running.answer(question, args)));
            let variables =
                args.iter().enumerate().map(|(at, arg)| Expr::variable(VarId::at(at), arg.ty().clone()));
            let gives = if any { Type::list_of(result.clone()) } else { result.clone() };
            let body =
                Expr::new(Op::Computed(Arc::new(computation)), variables.collect(), gives, program.span);
            let parameters = args
                .iter()
                .enumerate()
                .map(|(at, arg)| (format!("x{at}").into(), arg.ty().clone()))
                .collect();
            Arc::new(Function {
                name: "over_cells".into(),
                span: program.span,
                parameters,
                result,
                rounding: None,
                any,
                body,
            })
        });
        Expr::new(Op::Call(function.clone()), args, function.body.ty().clone(), span)
    }
}

//! The services and `run` blocks of a module, as the script leaves them.
//!
//! A local is a variable of the expressions. A component's variable is the one token of its place.

use pnc_net::{Expr, LabelId, Name, Op, PlaceId, Timing, Type, VarId};
use pnc_source::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Provides,
    Requires,
    Sends,
    Receives,
    Run,
}

#[derive(Clone, Debug)]
pub struct Routine {
    pub role: Role,
    /// The parameters come first.
    pub locals: Vec<Local>,
    pub result: Option<Local>,
    pub pre: Vec<Clause>,
    pub post: Vec<Clause>,
    /// What each `old(...)` keeps.
    pub olds: Vec<(VarId, Expr)>,
    pub body: Vec<Statement>,
    /// One more than the highest variable in use.
    pub slots: u32,
}

#[derive(Clone, Debug)]
pub struct Local {
    pub id: VarId,
    /// For the result of a call, the call as it is written.
    pub name: Name,
    pub ty: Type,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Clause {
    pub name: Option<Name>,
    pub condition: Expr,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub action: Action,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Local(VarId),
    Variable(PlaceId),
}

#[derive(Clone, Debug)]
pub enum Action {
    Assign(Target, Expr),
    /// From a list, or else from the local's type.
    Choose(VarId, Option<Expr>),
    /// Also sends a message. Each of `results` gets what is returned.
    Call {
        service: LabelId,
        arguments: Vec<Expr>,
        results: Vec<VarId>,
    },
    Assert(Clause),
    /// With a condition that is true, but faults if the delay has no proper ends.
    Delay(Timing, Expr),
    Return(Option<Expr>),
    If(Expr, Vec<Statement>, Vec<Statement>),
    Loop(Vec<Statement>),
    Break,
    Atomic(Vec<Statement>),
    Select(Vec<Arm>),
    /// It starts in the first state, and ends in one that has no arms.
    Automaton(Vec<Vec<Arm>>),
    Goto(usize),
}

#[derive(Clone, Debug)]
pub struct Arm {
    /// What is received, and the locals that get its values.
    pub message: Option<(LabelId, Vec<VarId>)>,
    pub guard: Expr,
    pub span: Span,
    pub body: Vec<Statement>,
}

#[derive(Clone, Debug)]
pub enum Link {
    /// With no provider, to anything that keeps the service's contract.
    Service(LabelId, Option<LabelId>),
    /// One caller that uses these in any way that their contracts allow.
    Caller(Vec<LabelId>),
}

impl Routine {
    /// Visits every expression.
    pub fn exprs(&self, visit: &mut impl FnMut(&Expr)) {
        self.pre.iter().chain(&self.post).for_each(|clause| visit(&clause.condition));
        self.locals.iter().for_each(|local| visit(&local.expr()));
        Statement::exprs(&self.body, visit);
    }
}

impl Statement {
    fn exprs(statements: &[Statement], visit: &mut impl FnMut(&Expr)) {
        for statement in statements {
            let (exprs, blocks): (Vec<&Expr>, Vec<&Vec<Statement>>) = match &statement.action {
                Action::Assign(_, expr) => (vec![expr], vec![]),
                Action::Choose(_, expr) | Action::Return(expr) => (expr.iter().collect(), vec![]),
                Action::Assert(clause) => (vec![&clause.condition], vec![]),
                Action::Delay(timing, _) => (timing.exprs().collect(), vec![]),
                Action::Call { arguments, .. } => (arguments.iter().collect(), vec![]),
                Action::If(condition, then, otherwise) => (vec![condition], vec![then, otherwise]),
                Action::Loop(body) | Action::Atomic(body) => (vec![], vec![body]),
                Action::Select(arms) => arms.iter().map(|arm| (&arm.guard, &arm.body)).unzip(),
                Action::Automaton(states) => {
                    states.iter().flatten().map(|arm| (&arm.guard, &arm.body)).unzip()
                }
                Action::Break | Action::Goto(_) => continue,
            };
            exprs.into_iter().for_each(&mut *visit);
            blocks.into_iter().for_each(|block| pnc_net::deep(|| Statement::exprs(block, visit)));
        }
    }

    /// Visits these statements and all those inside them.
    pub fn visit_all(statements: &mut [Statement], visit: &mut impl FnMut(&mut Statement)) {
        for statement in statements {
            visit(statement);
            let blocks = match &mut statement.action {
                Action::If(_, then, otherwise) => vec![then, otherwise],
                Action::Loop(body) | Action::Atomic(body) => vec![body],
                Action::Select(arms) => arms.iter_mut().map(|arm| &mut arm.body).collect(),
                Action::Automaton(states) => states.iter_mut().flatten().map(|arm| &mut arm.body).collect(),
                _ => Vec::new(),
            };
            blocks.into_iter().for_each(|block| pnc_net::deep(|| Statement::visit_all(block, visit)));
        }
    }
}

impl Local {
    pub fn expr(&self) -> Expr {
        Expr::variable(self.id, self.ty.clone())
    }
}

/// The value of the variable in a place. Lowering leaves none of these in the net.
pub fn read_variable(place: PlaceId, ty: &Type, span: Span) -> Expr {
    let anything = vec![Expr::wildcard(ty.clone())];
    let tokens = Expr::new(Op::Tokens(place), anything, Type::list_of(ty.clone()), Span::NONE);
    Expr::new(Op::Index, vec![tokens, Expr::integer(0)], ty.clone(), span)
}

/// The inverse of [`read_variable`].
pub fn variable_read(expr: &Expr) -> Option<PlaceId> {
    match (expr.op(), expr.args().first().map(Expr::op)) {
        (Op::Index, Some(Op::Tokens(place))) => Some(*place),
        _ => None,
    }
}

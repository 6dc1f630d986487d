//! Typed expressions: one tree for guards, arcs, markings and properties, from PNS and from PNML.

use std::sync::{Arc, LazyLock};

use pnc_source::Span;
use smallvec::SmallVec;

use crate::{Evaluator, Fold, Name, Number, Op, PlaceId, Rounding, Temporal, Type, Value, VarId, deep};

/// A pure function. Its parameters are the variables 0, 1, ... of its body.
#[derive(Debug, PartialEq, Eq)]
pub struct Function {
    pub name: Name,
    pub span: Span,
    pub parameters: Vec<(Name, Type)>,
    /// The type of one result.
    pub result: Type,
    pub rounding: Option<Rounding>,
    /// Whether the body gives a list of possible results.
    pub any: bool,
    pub body: Expr,
}

impl std::hash::Hash for Function {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        (self.span, &self.body).hash(hasher);
    }
}

/// One level of a fold or of a repeated arc.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Loop {
    pub variable: VarId,
    pub source: Expr,
    pub filter: Expr,
}

impl Loop {
    /// How many rounds these nested loops have at least, judged by the types that they go through.
    pub fn sure_rounds(loops: &[Loop]) -> u64 {
        let mut rounds: u64 = 1;
        for level in loops.iter().take_while(|level| *level.source.op() == Op::Values) {
            rounds = rounds.saturating_mul(level.source.ty().item().size().unwrap_or(0));
            if !level.filter.is_true() {
                break;
            }
        }
        rounds
    }
}

/// A shared, immutable tree. Equality ignores spans.
#[derive(Clone)]
pub struct Expr(Arc<Node>);

struct Node {
    op: Op,
    args: Vec<Expr>,
    ty: Type,
    span: Span,
    traits: u8,
    size: u32,
    hash: u64,
    free: SmallVec<[VarId; 4]>,
}

const READS_STATE: u8 = 1;
const READS_RUNS: u8 = 2;
const MAY_FAULT: u8 = 4;
const UNKNOWN: u8 = 8;
const HAS_WILDCARD: u8 = 16;
/// It was evaluated once without result; trying again at each parent would take quadratic time.
const UNFOLDABLE: u8 = 32;

impl Expr {
    /// Builds a node, and folds it if it is constant.
    pub fn new(op: Op, mut args: Vec<Expr>, ty: Type, span: Span) -> Expr {
        match op {
            Op::If if args[0].value().is_some() => {
                return args.swap_remove(if args[0].is_true() { 1 } else { 2 });
            }
            Op::And | Op::Or => {
                let decisive = Value::Bool(op == Op::Or);
                args.retain(|arg| arg.value().is_none_or(|value| *value == decisive));
                if let Some(position) = args.iter().position(|arg| arg.value().is_some()) {
                    args.truncate(position + 1);
                }
                if args.len() == 1 {
                    return args.remove(0);
                }
            }
            _ => {}
        }
        let lazy = matches!(op, Op::Const(_) | Op::Values | Op::Range);
        let mut node = Expr::unfolded(op, args, ty, span);
        if !lazy && node.0.traits & !MAY_FAULT == 0 && node.0.free.is_empty() {
            match Evaluator::constant(&node) {
                Ok(value) => return Expr::constant(value, node.ty().clone(), span),
                Err(_) => Arc::get_mut(&mut node.0).expect("the node is new").traits |= UNFOLDABLE,
            }
        }
        node
    }

    fn unfolded(op: Op, args: Vec<Expr>, ty: Type, span: Span) -> Expr {
        use std::hash::{BuildHasher, Hash, Hasher};
        let of_all = |args: &[Expr]| args.iter().fold(0, |traits, arg| traits | arg.0.traits);
        let inherited = match op {
            // With a stand-in, a fold over nothing is no fault.
            Op::Otherwise => of_all(args[0].args()) | of_all(&args[1..]) | (args[0].0.traits & UNKNOWN),
            _ => of_all(&args),
        };
        let traits = own_traits(&op, &args, &ty) | inherited;
        let closes_pattern = matches!(op, Op::Tokens(_) | Op::Count(_) | Op::Enabled(_) | Op::Fires(_));
        let mut free: SmallVec<[VarId; 4]> = args.iter().flat_map(Expr::variables).copied().collect();
        match &op {
            Op::Var(variable) => free.push(*variable),
            Op::Let(bound) => free.retain(|variable| variable != bound),
            Op::Fold(_, bound) => free.retain(|variable| !bound.contains(variable)),
            _ => {}
        }
        free.sort_unstable();
        free.dedup();
        let mut hasher = rustc_hash::FxBuildHasher.build_hasher();
        if !matches!(op, Op::Lookup(_)) {
            op.hash(&mut hasher);
        }
        args.hash(&mut hasher);
        let traits = if closes_pattern { traits & !HAS_WILDCARD } else { traits };
        let size = args.iter().fold(1, |size: u32, arg| size.saturating_add(arg.0.size));
        Expr(Arc::new(Node { op, args, ty, span, traits, size, hash: hasher.finish(), free }))
    }

    pub fn constant(value: Value, ty: Type, span: Span) -> Expr {
        Expr::unfolded(Op::Const(value), Vec::new(), ty, span)
    }

    pub fn leaf(op: Op, ty: Type, span: Span) -> Expr {
        Expr::unfolded(op, Vec::new(), ty, span)
    }

    /// The values of a type. No loop over them is worked out as a constant if they stand for whole cells.
    pub fn whole_values(ty: Type, span: Span) -> Expr {
        let is_open = ty.has_cells();
        let mut all = Expr::leaf(Op::Values, Type::list_of(ty), span);
        Arc::get_mut(&mut all.0).expect("the node is new").traits |= if is_open { UNFOLDABLE } else { 0 };
        all
    }

    pub fn variable(variable: VarId, ty: Type) -> Expr {
        Expr::leaf(Op::Var(variable), ty, Span::NONE)
    }

    pub fn wildcard(ty: Type) -> Expr {
        Expr::leaf(Op::Wildcard, ty, Span::NONE)
    }

    /// The plain token. Shared, as a large net has millions.
    pub fn unit() -> Expr {
        static UNIT: LazyLock<Expr> = LazyLock::new(|| Expr::constant(Value::Unit, Type::Unit, Span::NONE));
        UNIT.clone()
    }

    pub fn truth(truth: bool) -> Expr {
        static TRUTHS: LazyLock<[Expr; 2]> =
            LazyLock::new(|| [false, true].map(|truth| Expr::constant(truth.into(), Type::Bool, Span::NONE)));
        TRUTHS[usize::from(truth)].clone()
    }

    pub fn integer(number: impl Into<Number>) -> Expr {
        static ONE: LazyLock<Expr> = LazyLock::new(|| Expr::constant(1.into(), Type::Int, Span::NONE));
        let number = number.into();
        if number == Number::ONE { ONE.clone() } else { Expr::constant(number.into(), Type::Int, Span::NONE) }
    }

    /// A condition that nobody wrote in so many words.
    pub fn logic(op: Op, args: impl IntoIterator<Item = Expr>) -> Expr {
        Expr::new(op, args.into_iter().collect(), Type::Bool, Span::NONE)
    }

    /// An integer that nobody wrote in so many words.
    pub fn arithmetic(op: Op, args: impl IntoIterator<Item = Expr>) -> Expr {
        Expr::new(op, args.into_iter().collect(), Type::Int, Span::NONE)
    }

    pub fn negated(&self) -> Expr {
        if *self.op() == Op::Not { self.arg(0).clone() } else { Expr::logic(Op::Not, [self.clone()]) }
    }

    pub fn temporal(operator: Temporal, args: impl IntoIterator<Item = Expr>) -> Expr {
        Expr::logic(Op::Temporal(operator, None), args)
    }

    /// The number of all tokens in a place.
    pub fn count(place: PlaceId, ty: &Type) -> Expr {
        Expr::arithmetic(Op::Count(place), [Expr::wildcard(ty.clone())])
    }

    /// The highest count that any one token has in a place.
    pub fn most_equal_tokens(place: PlaceId, ty: &Type) -> Expr {
        if *ty == Type::Unit {
            return Expr::count(place, ty);
        }
        let (anything, tokens) = (Expr::wildcard(ty.clone()), Type::list_of(ty.clone()));
        let source = Expr::new(Op::Tokens(place), vec![anything], tokens, Span::NONE);
        let equal = Expr::arithmetic(Op::Count(place), [Expr::variable(VarId(0), ty.clone())]);
        let level = Loop { variable: VarId(0), source, filter: Expr::truth(true) };
        let most = Expr::fold(Fold::Max, vec![level], equal, Type::Int, Span::NONE);
        Expr::arithmetic(Op::Otherwise, [most, Expr::integer(0)])
    }

    pub fn fold(fold: Fold, loops: Vec<Loop>, body: Expr, ty: Type, span: Span) -> Expr {
        let variables = loops.iter().map(|level| level.variable).collect();
        let args = loops.into_iter().flat_map(|level| [level.source, level.filter]).chain([body]).collect();
        Expr::new(Op::Fold(fold, variables), args, ty, span)
    }

    /// The levels and the body of a fold.
    pub fn loops(&self) -> (Vec<Loop>, &Expr) {
        let Op::Fold(_, variables) = self.op() else { return (Vec::new(), self) };
        let level = |(&variable, pair): (&VarId, &[Expr])| Loop {
            variable,
            source: pair[0].clone(),
            filter: pair[1].clone(),
        };
        (variables.iter().zip(self.args().chunks(2)).map(level).collect(), self.arg(2 * variables.len()))
    }

    pub fn op(&self) -> &Op {
        &self.0.op
    }

    pub fn args(&self) -> &[Expr] {
        &self.0.args
    }

    pub fn arg(&self, position: usize) -> &Expr {
        &self.0.args[position]
    }

    pub fn ty(&self) -> &Type {
        &self.0.ty
    }

    pub fn span(&self) -> Span {
        self.0.span
    }

    /// How many nodes a walk over it meets: a part that is shared counts at each use.
    pub fn size(&self) -> usize {
        self.0.size as usize
    }

    /// Tells this node and its clones from all others that exist, also from equal ones.
    pub fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub fn value(&self) -> Option<&Value> {
        if let Op::Const(value) = self.op() { Some(value) } else { None }
    }

    pub fn as_variable(&self) -> Option<VarId> {
        if let Op::Var(variable) = self.op() { Some(*variable) } else { None }
    }

    pub fn is_true(&self) -> bool {
        self.value().is_some_and(Value::is_true)
    }

    pub fn is_false(&self) -> bool {
        self.value() == Some(&Value::Bool(false))
    }

    /// The variables that it uses and does not bind, in order.
    pub fn variables(&self) -> &[VarId] {
        &self.0.free
    }

    /// Whether it looks at the marking, or at what is enabled there.
    pub fn reads_state(&self) -> bool {
        self.0.traits & READS_STATE != 0
    }

    /// Whether one state is not enough to give its value.
    pub fn reads_runs(&self) -> bool {
        self.0.traits & READS_RUNS != 0
    }

    /// Whether it has an operation that is not defined everywhere.
    pub fn may_fault(&self) -> bool {
        self.0.traits & MAY_FAULT != 0
    }

    /// Whether it may fault, by itself or through one of the variables whose definitions may.
    pub fn may_fault_with(&self, fallible: &[VarId]) -> bool {
        self.may_fault() || self.variables().iter().any(|id| fallible.contains(id))
    }

    pub fn is_unknown(&self) -> bool {
        self.0.traits & UNKNOWN != 0
    }

    pub fn has_wildcard(&self) -> bool {
        self.0.traits & HAS_WILDCARD != 0
    }

    pub fn is_closed(&self) -> bool {
        self.0.traits & (READS_STATE | READS_RUNS | HAS_WILDCARD) == 0 && self.0.free.is_empty()
    }

    /// The same expression, as written somewhere else.
    pub fn at(&self, span: Span) -> Expr {
        self.retyped(self.ty().clone(), span)
    }

    pub fn retyped(&self, ty: Type, span: Span) -> Expr {
        Expr::unfolded(self.op().clone(), self.args().to_vec(), ty, span)
    }

    pub fn with(&self, op: Op, args: Vec<Expr>) -> Expr {
        Expr::new(op, args, self.ty().clone(), self.span())
    }

    /// Visits this node and all below it, but not the bodies of functions.
    pub fn visit(&self, visitor: &mut impl FnMut(&Expr)) {
        visitor(self);
        deep(|| self.args().iter().for_each(|arg| arg.visit(visitor)));
    }

    pub fn contains(&self, wanted: impl Fn(&Op) -> bool) -> bool {
        let mut found = false;
        self.visit(&mut |node| found |= wanted(node.op()));
        found
    }

    /// Replaces the outermost nodes for which `replace` has an answer.
    pub fn rewrite(&self, replace: &mut impl FnMut(&Expr) -> Option<Expr>) -> Expr {
        replace(self).unwrap_or_else(|| {
            let args: Vec<Expr> = deep(|| self.args().iter().map(|arg| arg.rewrite(replace)).collect());
            let unchanged = args.iter().zip(self.args()).all(|(new, old)| Arc::ptr_eq(&new.0, &old.0));
            if unchanged { self.clone() } else { self.with(self.op().clone(), args) }
        })
    }

    /// Puts expressions in the place of free variables.
    pub fn substitute(&self, replacement: &impl Fn(VarId) -> Option<Expr>) -> Expr {
        self.rewrite(&mut |node| match node.op() {
            Op::Var(variable) => replacement(*variable).map(|new| new.at(node.span())),
            _ => node.variables().is_empty().then(|| node.clone()),
        })
    }

    /// Changes the places, labels or variables that operators name.
    pub fn rename(&self, rename: &mut impl FnMut(&Op) -> Option<Op>) -> Expr {
        let op = rename(self.op());
        let args: Vec<Expr> = deep(|| self.args().iter().map(|arg| arg.rename(rename)).collect());
        if op.is_none() && args.iter().zip(self.args()).all(|(new, old)| Arc::ptr_eq(&new.0, &old.0)) {
            return self.clone();
        }
        Expr::unfolded(op.unwrap_or_else(|| self.op().clone()), args, self.ty().clone(), self.span())
    }

    /// The places whose tokens it reads.
    pub fn places(&self) -> Vec<PlaceId> {
        let mut places = Vec::new();
        if self.reads_state() {
            self.visit(&mut |node| {
                if let Op::Count(place) | Op::Tokens(place) = node.op() {
                    places.push(*place);
                }
            });
        }
        places
    }
}

fn own_traits(op: &Op, args: &[Expr], ty: &Type) -> u8 {
    let pending = if ty.is_pending() { UNKNOWN } else { 0 };
    let nonzero = |divisor: &Expr| divisor.value().is_some_and(|value| *value != Value::from(0));
    pending
        | match op {
            Op::Unknown => UNKNOWN,
            Op::Wildcard => HAS_WILDCARD,
            Op::Tokens(_) | Op::Count(_) | Op::Enabled(_) | Op::Deadlock | Op::Faulty => READS_STATE,
            Op::Fires(_) | Op::Temporal(..) | Op::Measure(_) => READS_RUNS,
            Op::Call(function) if function.body.is_unknown() => UNKNOWN,
            Op::Div | Op::Quotient | Op::Remainder if nonzero(&args[1]) => 0,
            Op::Fit(None) if ty.includes(args[0].ty()) => 0,
            Op::Index | Op::WithIndex if matches!(args[0].ty(), Type::Array(key, _) if key.includes(args[1].ty())) => {
                0
            }
            Op::Div | Op::Quotient | Op::Remainder | Op::Pow | Op::Math(_) | Op::Fit(_) => MAY_FAULT,
            Op::Index | Op::WithIndex | Op::Repeat | Op::Call(_) | Op::Recall(_) | Op::Lookup(_) => MAY_FAULT,
            Op::Fold(Fold::Min | Fold::Max, _) | Op::Computed(_) => MAY_FAULT,
            _ => 0,
        }
}

impl PartialEq for Expr {
    fn eq(&self, other: &Expr) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
            || (self.0.hash == other.0.hash
                && self.op() == other.op()
                && self.ty() == other.ty()
                && deep(|| self.args() == other.args()))
    }
}

impl Eq for Expr {}

impl std::hash::Hash for Expr {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.0.hash);
    }
}

impl std::fmt::Debug for Expr {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&crate::Printer::default().expr(self))
    }
}

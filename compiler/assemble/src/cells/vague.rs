//! Tells the expressions that only move cells about, which the plain interpreter gets right, from those that
//! look into them and need intervals.

use pnc_net::{Expr, Net, Op, PlaceId, Type, VarId, deep};
use pnc_source::{Code, Diagnostic, Span};

use super::program::{Program, Statement};
use super::shape::{as_cells, snapped};

pub(super) struct Scope<'a> {
    pub net: &'a Net,
    /// The variables whose values come from interval arithmetic.
    pub derived: Vec<VarId>,
}

pub(super) fn refusal(span: Span, message: &str, help: &str) -> Diagnostic {
    Diagnostic::new(Code::Cells, span, message.to_owned()).help(help.to_owned())
}

/// The type of what an operand of a constructor becomes in a whole of this type.
pub(super) fn part_of<'t>(whole: &'t Type, constructor: &Expr, position: usize) -> &'t Type {
    if *constructor.op() == Op::Build { whole.part(position) } else { whole }
}

/// Whether two types have the same cells in the same positions.
fn same_cells(one: &Type, other: &Type) -> bool {
    let (ours, theirs) = (one.parts(), other.parts());
    as_cells(one) == as_cells(other)
        && ((!one.has_cells() && !other.has_cells())
            || (ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| same_cells(a, b))))
}

impl Scope<'_> {
    /// The types that the operands of a question about the marking or about a firing must match.
    pub fn pattern_types(&self, op: &Op) -> Option<&[Type]> {
        match op {
            Op::Tokens(place) | Op::Count(place) => Some(std::slice::from_ref(&self.net.place(*place).ty)),
            Op::Enabled(label) | Op::Fires(label) => Some(&self.net.label(*label).parameters),
            _ => None,
        }
    }

    /// With the start of its cell in the place of each constant that a pattern has.
    pub fn with_snapped_patterns(&self, expr: &Expr) -> Expr {
        expr.rewrite(&mut |node| {
            let types = self.pattern_types(node.op()).filter(|types| types.iter().any(Type::has_cells))?;
            let pattern = |(arg, ty)| self.with_snapped_constants(&self.with_snapped_patterns(arg), ty);
            Some(node.with(node.op().clone(), node.args().iter().zip(types).map(pattern).collect()))
        })
    }

    fn with_snapped_constants(&self, expr: &Expr, ty: &Type) -> Expr {
        self.carried(expr, ty).unwrap_or_else(|| expr.clone())
    }

    /// Whether it is a stored value or a part of one, in which each cell goes by its start.
    pub fn is_stored(&self, expr: &Expr) -> bool {
        match expr.op() {
            Op::Var(id) => !self.derived.contains(id),
            Op::Field(_) | Op::Skip(_) => self.is_stored(expr.arg(0)),
            Op::Index => self.is_stored(expr.arg(0)) && !self.is_vague(expr.arg(1)),
            Op::Tokens(_) => self.has_plain_patterns(expr),
            Op::Values => true,
            _ => false,
        }
    }

    fn has_plain_patterns(&self, expr: &Expr) -> bool {
        let types = self.pattern_types(expr.op()).unwrap_or_default();
        expr.args().iter().zip(types).all(|(arg, ty)| self.carried(arg, ty).is_some())
    }

    /// Whether the plain interpreter would take a cell for a point in it, or a point for a cell.
    pub fn is_vague(&self, expr: &Expr) -> bool {
        let any = |parts: &[Expr]| parts.iter().any(|part| deep(|| self.is_vague(part)));
        match expr.op() {
            Op::Const(_) | Op::Wildcard => false,
            _ if self.is_stored(expr) => expr.ty().has_cells(),
            Op::Var(_) => true,
            op if self.pattern_types(op).is_some() => !self.has_plain_patterns(expr),
            Op::Len if self.is_stored(expr.arg(0)) => false,
            Op::Ordinal if let Op::Fit(None) = expr.arg(0).op() => {
                self.carried(expr.arg(0).arg(0), expr.arg(0).ty()).is_none()
            }
            Op::Let(_) if expr.arg(0).ty().has_cells() => true,
            Op::Fit(_) if expr.ty().has_cells() => true,
            Op::Call(function) if function.is_over_cells() => true,
            Op::Fold(..) => {
                let (loops, body) = expr.loops();
                let is_plain = |level: &pnc_net::Loop| {
                    self.is_plain_list(&level.source) && !self.is_vague(&level.filter)
                };
                !loops.iter().all(is_plain) || any(std::slice::from_ref(body))
            }
            _ => any(expr.args()),
        }
    }

    /// Whether a loop's variable is a stored value, if the loop goes through this.
    pub fn is_plain_list(&self, list: &Expr) -> bool {
        self.is_stored(list) || (!list.ty().has_cells() && !self.is_vague(list))
    }

    /// An expression that gives the same cells of a type without interval arithmetic, if there is one.
    pub fn carried(&self, expr: &Expr, ty: &Type) -> Option<Expr> {
        if !ty.has_cells() {
            return (!self.is_vague(expr)).then(|| expr.clone());
        }
        let operand = |(position, arg): (usize, &Expr)| match (expr.op(), position) {
            (Op::If, 0) | (Op::WithIndex, 1) | (Op::Repeat, 0) => self.carried(arg, &Type::Bool),
            (Op::WithField(field), 1) => self.carried(arg, ty.part(*field)),
            (Op::WithIndex, 2) | (Op::Repeat, 1) => self.carried(arg, ty.item()),
            _ => self.carried(arg, part_of(ty, expr, position)),
        };
        match expr.op() {
            Op::Wildcard => Some(expr.clone()),
            Op::Const(value) => Some(Expr::constant(snapped(value, ty), expr.ty().clone(), expr.span())),
            Op::Build | Op::Concat | Op::If | Op::WithField(_) | Op::WithIndex | Op::Repeat => {
                let operands = expr.args().iter().enumerate().map(operand);
                Some(expr.with(expr.op().clone(), operands.collect::<Option<_>>()?))
            }
            Op::Fit(None) if same_cells(expr.ty(), ty) => {
                Some(expr.with(Op::Fit(None), vec![self.carried(expr.arg(0), ty)?]))
            }
            _ => (self.is_stored(expr) && same_cells(expr.ty(), ty)).then(|| expr.clone()),
        }
    }

    /// A program of some statements, and its arguments: the largest parts that it need not work out itself.
    pub fn program(
        &self,
        mut statements: Vec<Statement>,
        span: Span,
    ) -> Result<(Program, Vec<Expr>), Diagnostic> {
        let (mut bound, mut highest) = (self.derived.clone(), 0);
        for statement in &mut statements {
            statement.expr_mut().visit(&mut |node| {
                highest = node.variables().iter().fold(highest, |highest, id| highest.max(id.0));
                match node.op() {
                    Op::Let(id) => bound.push(*id),
                    Op::Fold(_, ids) => bound.extend(ids),
                    _ => {}
                }
            });
        }
        let first = bound.iter().fold(highest, |highest, id| highest.max(id.0)) + 1;
        let (mut args, mut places, mut misplaced) = (Vec::<Expr>::new(), Vec::<PlaceId>::new(), None);
        for statement in &mut statements {
            let expr = statement.expr_mut();
            *expr = expr.rewrite(&mut |node| {
                let is_input = !node.is_closed()
                    && !node.may_fault()
                    && !node.has_wildcard()
                    && node.variables().iter().all(|id| !bound.contains(id))
                    && self.is_plain_list(node);
                if is_input {
                    let position = args.iter().position(|arg| arg == node).unwrap_or(args.len());
                    args.extend((position == args.len()).then(|| node.clone()));
                    return Some(Expr::leaf(
                        Op::Var(VarId(first + position as u32)),
                        node.ty().clone(),
                        node.span(),
                    ));
                }
                match node.op() {
                    Op::Tokens(place) | Op::Count(place) if !places.contains(place) => places.push(*place),
                    Op::Enabled(_) | Op::Fires(_) => misplaced = Some(node.span()),
                    _ => {}
                }
                None
            });
        }
        if let Some(span) = misplaced {
            return Err(refusal(
                span,
                "this cannot be asked inside a computation over cells",
                "give it a variable or a constant",
            ));
        }
        let inputs = args.iter().zip(first..).map(|(arg, id)| (VarId(id), arg.ty().clone())).collect();
        let places: Vec<_> =
            places.into_iter().map(|place| (place, self.net.place(place).ty.clone())).collect();
        args.extend(places.iter().map(|(place, ty)| {
            Expr::new(
                Op::Tokens(*place),
                vec![Expr::wildcard(ty.clone())],
                Type::list_of(ty.clone()),
                Span::NONE,
            )
        }));
        Ok((Program { inputs, places, statements, span }, args))
    }
}

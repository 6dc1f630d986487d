//! How many twins of one class a net or a question can tell apart.
//!
//! A condition with quantifiers nested so many deep has the same truth for any two numbers of twins
//! that are at least so large (the Ehrenfeucht-Fraïssé argument). What counts the values of the class,
//! or puts them in a list, sees them all, and then the answer here is none.

use pnc_net::{ArcKind, Class, Expr, Fold, Loop, Net, NetArc, Op, Rule, Type, Variable};

use crate::group::Freedom;
use crate::table::mapped;

/// The highest number that a count which has variables may be compared with.
pub(crate) const MOST_COMPARED: u64 = 4;

pub(crate) fn is_pure(expr: &Expr) -> bool {
    !expr.reads_state() && !expr.reads_runs() && !expr.has_wildcard()
}

/// Whether a pattern matches the same tokens wherever it stands.
pub(crate) fn is_fixed(pattern: &Expr) -> bool {
    pattern.variables().is_empty() && !pattern.reads_state() && !pattern.may_fault()
}

/// Whether a variable gets its values from its type, and not from tokens.
pub(crate) fn ranges_freely(rule: &Rule, variable: &Variable) -> bool {
    let binds = |arc: &NetArc| arc.binds() && arc.token.matched_variables().contains(&variable.id);
    variable.is_free() && !rule.arcs.iter().any(binds)
}

#[derive(Clone)]
pub(crate) struct Vision {
    freedom: Freedom,
    /// How many twins the enabling of a transition depends on.
    enabling: u64,
    /// The most values in one token.
    arity: u64,
}

impl Vision {
    pub fn of(net: &Net, freedom: &Freedom) -> Option<Vision> {
        let mut vision = Vision { freedom: freedom.clone(), enabling: 0, arity: 0 };
        vision.arity = most(net.places.iter().map(|place| vision.width(&place.ty)))?;
        vision.enabling = most(net.transitions.iter().map(|transition| vision.rule(&transition.rule)))?;
        Some(vision)
    }

    /// After a firing, there must still be enough untouched twins to show each kind of token.
    pub fn cutoff(&self, probes: &[Expr]) -> Option<u64> {
        Some(most(probes.iter().map(|probe| self.depth(probe)))?.max(self.enabling + self.arity))
    }

    fn class(&self) -> &Class {
        &self.freedom.class
    }

    fn is_class(&self, ty: &Type) -> bool {
        matches!(ty, Type::Class(class) if **class == *self.class())
    }

    fn width(&self, ty: &Type) -> Option<u64> {
        match ty {
            Type::Product(product) => product.parts.iter().map(|part| self.width(part)).sum(),
            _ if self.is_class(ty) => Some(1),
            _ => (!ty.contains_type(&|part| self.is_class(part))).then_some(0),
        }
    }

    fn rule(&self, rule: &Rule) -> Option<u64> {
        let chosen = |variable: &Variable| match self.width(&variable.ty)? {
            _ if !variable.is_free() => Some(0),
            width => {
                (width == 0 || self.is_class(&variable.ty) || !ranges_freely(rule, variable)).then_some(width)
            }
        };
        let conditions = rule.variables.iter().filter_map(Variable::defined_by).chain(&rule.guards);
        let depths = conditions.map(|expr| self.depth(expr)).chain(rule.arcs.iter().map(|arc| self.arc(arc)));
        Some(rule.variables.iter().map(chosen).sum::<Option<u64>>()? + most(depths)?)
            .filter(|_| rule.each.is_empty())
    }

    fn arc(&self, arc: &NetArc) -> Option<u64> {
        // Rounds that differ in a value of the class must not add up on one token.
        let adds_up = |level: &Loop| {
            let is_column =
                *level.source.op() == Op::Values && arc.token.matched_variables().contains(&level.variable);
            self.width(level.source.ty().item()) != Some(0) && !is_column
        };
        if matches!(arc.kind, ArcKind::Take | ArcKind::Put) && arc.repeat.iter().any(adds_up) {
            return None;
        }
        let token = self.wildcards(&arc.token)? + self.depth(&arc.token)?;
        (!self.names_twin(&arc.token))
            .then_some(self.looped(&arc.repeat, token.max(self.depth(&arc.count)?))?.1)
    }

    /// A rule may name each value of a block in an arc of its own.
    fn names_twin(&self, token: &Expr) -> bool {
        let (mut found, freedom) = (false, &self.freedom);
        if let Some(value) = token.value() {
            mapped(value, token.ty(), self.class(), &mut |atom| {
                found |= freedom.leader(atom) != atom;
                atom
            });
        }
        found || *token.op() == Op::Build && token.args().iter().any(|part| self.names_twin(part))
    }

    fn wildcards(&self, pattern: &Expr) -> Option<u64> {
        match pattern.op() {
            Op::Wildcard => self.width(pattern.ty()),
            _ if pattern.has_wildcard() => pattern.args().iter().map(|part| self.wildcards(part)).sum(),
            _ => Some(0),
        }
    }

    /// The values that some loops bind, and the depth of the loops around a body.
    fn looped(&self, loops: &[Loop], body: u64) -> Option<(u64, u64)> {
        let (mut bound, mut inner) = (0, body);
        for Loop { source, filter, .. } in loops {
            let width = self.width(source.ty().item())?;
            let of_source = match source.op() {
                Op::Values => (width == 0 || self.is_class(source.ty().item())).then_some(0),
                Op::Tokens(_) => self.depth(source.arg(0)),
                _ => self.depth(source),
            };
            (bound, inner) = (bound + width, inner.max(of_source?).max(self.depth(filter)?));
        }
        Some((bound, bound + inner))
    }

    /// A comparison of a count with a small number only has to see one token more than that.
    fn compared(&self, count: &Expr, limit: &Expr) -> Option<u64> {
        let pattern = matches!(count.op(), Op::Count(_)).then(|| count.arg(0)).filter(|it| !is_fixed(it))?;
        let limit = limit.value()?.number().to_u64().filter(|&limit| limit <= MOST_COMPARED)?;
        let wildcards = self.wildcards(pattern).filter(|&wildcards| wildcards > 0)?;
        Some(wildcards + limit + self.depth(pattern)?)
    }

    pub fn depth(&self, expr: &Expr) -> Option<u64> {
        self.width(expr.ty())?;
        let operands = || pnc_net::deep(|| most(expr.args().iter().map(|arg| self.depth(arg))));
        match expr.op() {
            // It is evaluated as it stands, on the whole class.
            _ if is_pure(expr) => Some(0),
            Op::Fold(fold, _) => {
                let (loops, body) = expr.loops();
                let (bound, depth) = self.looped(&loops, pnc_net::deep(|| self.depth(body))?)?;
                (bound == 0 || !matches!(fold, Fold::Sum | Fold::Collect)).then_some(depth)
            }
            // The tokens that an abridged state leaves out are tallied.
            Op::Count(_) if is_fixed(expr.arg(0)) => Some(0),
            Op::Count(_) => operands().filter(|_| self.wildcards(expr.arg(0)) == Some(0)),
            Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge => {
                let (left, right) = (expr.arg(0), expr.arg(1));
                self.compared(left, right).or_else(|| self.compared(right, left)).or_else(operands)
            }
            Op::Enabled(_) | Op::Deadlock | Op::Faulty => Some(self.enabling + operands()?),
            _ => operands(),
        }
    }
}

fn most(mut depths: impl Iterator<Item = Option<u64>>) -> Option<u64> {
    depths.try_fold(0, |most, depth| Some(depth?.max(most)))
}

//! Renumbering the body of a transition, and adding one body to another.

use pnc_net::{ArcKind, Expr, Fold, NetArc, Op, PlaceId, Rule, Type, VarId};
use pnc_source::{Code, Diagnostic, Span};

use crate::Body;

impl Body {
    pub(crate) fn renumber_places(&mut self, new: &impl Fn(PlaceId) -> PlaceId) {
        self.rule.transform(&mut |expr| with_places(expr, new), new, &|id| id);
        self.timing.iter_mut().for_each(|(timing, _)| timing.map_exprs(|expr| with_places(expr, new)));
    }

    pub(crate) fn renumber_variables(&mut self, new: &impl Fn(VarId) -> VarId) {
        self.rule.transform(&mut |expr| with_variables(expr, new), &|place| place, new);
        self.timing.iter_mut().for_each(|(timing, _)| timing.map_exprs(|expr| with_variables(expr, new)));
    }

    /// Visits every expression.
    pub(crate) fn exprs<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        self.rule.exprs(visit);
        self.timing.iter().flat_map(|(timing, _)| timing.exprs()).for_each(visit);
    }

    pub(crate) fn timing_uses(&self, variable: VarId) -> bool {
        self.timing.iter().flat_map(|(timing, _)| timing.exprs()).any(|it| it.variables().contains(&variable))
    }

    /// Conjoins guards and sums arcs. The two must not number different variables alike.
    pub fn absorb(&mut self, other: Body) -> Result<(), Diagnostic> {
        self.rule.variables.extend(other.rule.variables);
        self.rule.guards.extend(other.rule.guards);
        self.rule.arcs.extend(other.rule.arcs);
        self.rule.each.extend(other.rule.each);
        self.rule.slots = self.rule.slots.max(other.rule.slots);
        agree(&mut self.priority, other.priority, "priorities")?;
        agree(&mut self.timing, other.timing, "delays, rates or weights")
    }
}

fn agree<T: PartialEq>(
    ours: &mut Option<(T, Span)>,
    theirs: Option<(T, Span)>,
    what: &str,
) -> Result<(), Diagnostic> {
    match (ours.as_ref(), theirs) {
        (Some((stated, first)), Some((other, second))) if *stated != other => {
            let message = format!("the parts of one transition state different {what}");
            Err(Diagnostic::new(Code::Fusion, second, message)
                .label(*first, "one of them")
                .label(second, "the other"))
        }
        (None, stated) => {
            *ours = stated;
            Ok(())
        }
        _ => Ok(()),
    }
}

pub(crate) fn with_places(expr: &Expr, new: &impl Fn(PlaceId) -> PlaceId) -> Expr {
    if !expr.reads_state() {
        return expr.clone();
    }
    expr.rename(&mut |op| match *op {
        Op::Count(place) => Some(Op::Count(new(place))),
        Op::Tokens(place) => Some(Op::Tokens(new(place))),
        _ => None,
    })
}

pub(crate) fn with_variables(expr: &Expr, new: &impl Fn(VarId) -> VarId) -> Expr {
    if expr.value().is_some() {
        return expr.clone();
    }
    expr.rename(&mut |op| match op {
        Op::Var(id) => Some(Op::Var(new(*id))),
        Op::Let(id) => Some(Op::Let(new(*id))),
        Op::Fold(fold, ids) => Some(Op::Fold(*fold, ids.iter().map(|&id| new(id)).collect())),
        _ => None,
    })
}

pub(crate) fn uses(rule: &Rule, variable: VarId) -> bool {
    let mut used = false;
    rule.exprs(&mut |expr| used |= expr.variables().contains(&variable));
    used
}

/// Whether a mistake that has been reported left a hole in it.
pub(crate) fn is_damaged(rule: &Rule) -> bool {
    let mut damaged = false;
    rule.exprs(&mut |expr| damaged |= expr.is_unknown());
    damaged
}

/// A `read` or an `absent` that counts all the tokens which match a pattern together is a guard in
/// the flat net. Until then it is an arc, so that `remove` finds it.
pub(crate) fn counting_arcs_to_guards(rule: &mut Rule) {
    let counts = |arc: &mut NetArc| {
        arc.token.has_wildcard()
            && (arc.kind == ArcKind::Read || (arc.kind == ArcKind::Absent && arc.count != Expr::integer(1)))
    };
    rule.guards.extend(rule.arcs.extract_if(.., counts).map(as_guard));
    rule.each.iter_mut().for_each(|each| counting_arcs_to_guards(&mut each.body));
}

fn as_guard(NetArc { kind, place, repeat, count, token, span }: NetArc) -> Expr {
    let there = Expr::arithmetic(Op::Count(place), [token]);
    let comparison = if kind == ArcKind::Read { Op::Ge } else { Op::Lt };
    let test = Expr::new(comparison, vec![there, count.clone()], Type::Bool, span);
    let test = Expr::logic(Op::Or, [Expr::logic(Op::Eq, [count, Expr::integer(0)]), test]);
    if repeat.is_empty() { test } else { Expr::fold(Fold::All, repeat, test, Type::Bool, span) }
}

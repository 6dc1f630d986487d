//! Rewrites the expressions of one transition or question for the folded net.

use pnc_net::{ArcKind, Definition, Expr, Fold, ForEach, Loop, NetArc, Op, PlaceId, Rule, Type, VarId};
use pnc_source::Span;

use crate::fold::{Folding, indexed};
use crate::roll::{Roller, constant};

pub(crate) struct Folder<'f> {
    folding: &'f Folding,
    pub roller: Roller<'f>,
    /// What the variables of the loops over tokens stand for, now that tokens start with indices.
    tokens: Vec<(VarId, Expr)>,
}

impl<'f> Folder<'f> {
    pub fn new(folding: &'f Folding, slots: u32) -> Folder<'f> {
        Folder {
            folding,
            roller: Roller { types: &folding.types, slots, fallible: Vec::new() },
            tokens: Vec::new(),
        }
    }

    pub fn rule(&mut self, outer: &Rule) -> Option<Rule> {
        let mut rule = Rule { variables: outer.variables.clone(), slots: outer.slots, ..Rule::default() };
        for variable in &mut rule.variables {
            if let Definition::Let(definition) | Definition::Pick(definition) = &mut variable.definition {
                let is_fallible = definition.may_fault_with(&self.roller.fallible);
                self.roller.fallible.extend(is_fallible.then_some(variable.id));
                *definition = self.expr(definition)?;
            }
        }
        let guards = outer.guards.iter().map(|guard| self.expr(guard)).collect::<Option<_>>()?;
        rule.guards = self.roller.operands(Fold::All, guards);
        for each in &outer.each {
            rule.each.push(self.within(std::slice::from_ref(&each.over), |this, mut loops| {
                Some(ForEach { over: loops.remove(0), body: this.rule(&each.body)?, span: each.span })
            })?);
        }
        let mut arcs = Vec::new();
        for arc in &outer.arcs {
            match arc.kind {
                ArcKind::Reset if !self.folding.places[arc.place.index()].1.is_empty() => {
                    rule.each.push(self.reset(arc)?)
                }
                _ => arcs.push(self.within(&arc.repeat, |this, repeat| {
                    let (place, token) = this.token(arc.place, &arc.token)?;
                    Some(NetArc { place, repeat, count: this.expr(&arc.count)?, token, ..arc.clone() })
                })?),
            }
        }
        rule.arcs = self.roller.arcs(&arcs);
        Some(rule)
    }

    /// A member is emptied by taking each of its tokens that is left.
    fn reset(&mut self, arc: &NetArc) -> Option<ForEach> {
        arc.fixed_count().filter(|&count| count > 0)?;
        let (place, pattern) =
            self.token(arc.place, &Expr::wildcard(self.folding.outer.place(arc.place).ty.clone()))?;
        let (variable, token) = self.roller.fresh(pattern.ty().clone());
        let source = Expr::new(Op::Tokens(place), vec![pattern], Type::list_of(token.ty().clone()), arc.span);
        Some(ForEach {
            over: Loop { variable, source, filter: Expr::truth(true) },
            body: Rule::default(),
            span: arc.span,
        })
    }

    fn token(&mut self, place: PlaceId, token: &Expr) -> Option<(PlaceId, Expr)> {
        let (folded, indices) = &self.folding.places[place.index()];
        let (is_plain, token) = (self.folding.outer.place(place).ty == Type::Unit, self.expr(token)?);
        // A plain token is dropped, and what computes it must not be missed.
        let is_safe = is_plain == (*token.ty() == Type::Unit) && (!is_plain || token.args().is_empty());
        is_safe.then(|| (*folded, indexed(indices, token)))
    }

    /// Folds some loops, and then what they repeat.
    fn within<T>(
        &mut self,
        loops: &[Loop],
        inside: impl FnOnce(&mut Self, Vec<Loop>) -> Option<T>,
    ) -> Option<T> {
        let (outer, mut folded) = (self.tokens.len(), Vec::new());
        for Loop { variable, source, filter } in loops {
            let source = match source.op() {
                Op::Tokens(place) => self.tokens_of(*place, source, *variable)?,
                _ => self.expr(source)?,
            };
            folded.push(Loop { variable: *variable, source, filter: self.expr(filter)? });
        }
        let result = inside(self, folded);
        self.tokens.truncate(outer);
        result
    }

    fn tokens_of(&mut self, place: PlaceId, source: &Expr, variable: VarId) -> Option<Expr> {
        let (indices, ty) = (&self.folding.places[place.index()].1, &self.folding.outer.place(place).ty);
        let whole = Expr::variable(variable, indexed(indices, Expr::wildcard(ty.clone())).ty().clone());
        let (folded, pattern) = self.token(place, source.arg(0))?;
        let source =
            Expr::new(Op::Tokens(folded), vec![pattern], Type::list_of(whole.ty().clone()), source.span());
        self.tokens.push((
            variable,
            match ty {
                _ if indices.is_empty() => whole,
                Type::Unit => Expr::unit(),
                _ => Expr::new(Op::Field(indices.len()), vec![whole], ty.clone(), Span::NONE),
            },
        ));
        Some(source)
    }

    pub fn expr(&mut self, expr: &Expr) -> Option<Expr> {
        let mut args =
            || expr.args().iter().map(|arg| pnc_net::deep(|| self.expr(arg))).collect::<Option<Vec<_>>>();
        Some(match expr.op() {
            Op::Var(variable) => {
                self.tokens.iter().rfind(|(own, _)| own == variable).map_or(expr, |(_, token)| token).clone()
            }
            _ if expr.args().is_empty() && !matches!(expr.op(), Op::Enabled(_) | Op::Fires(_)) => {
                expr.clone()
            }
            Op::Count(place) => {
                let (place, pattern) = self.token(*place, expr.arg(0))?;
                expr.with(Op::Count(place), vec![pattern])
            }
            Op::Tokens(place) => {
                let variable = self.roller.fresh(Type::Unit).0;
                let level = Loop {
                    variable,
                    source: self.tokens_of(*place, expr, variable)?,
                    filter: Expr::truth(true),
                };
                Expr::fold(Fold::Collect, vec![level], self.tokens.pop()?.1, expr.ty().clone(), expr.span())
            }
            Op::Fold(fold, _) => {
                let (loops, body) = expr.loops();
                self.within(&loops, |this, loops| {
                    Some(Expr::fold(
                        *fold,
                        loops,
                        pnc_net::deep(|| this.expr(body))?,
                        expr.ty().clone(),
                        expr.span(),
                    ))
                })?
            }
            Op::Enabled(label) | Op::Fires(label) => {
                let mut patterns = args()?;
                let (folded, indices) = self.folding.labels.get(label)?;
                if patterns.is_empty() && !indices.is_empty() {
                    patterns = self
                        .folding
                        .outer
                        .label(*label)
                        .parameters
                        .iter()
                        .cloned()
                        .map(Expr::wildcard)
                        .collect();
                }
                let op =
                    if matches!(expr.op(), Op::Fires(_)) { Op::Fires(*folded) } else { Op::Enabled(*folded) };
                expr.with(op, indices.iter().map(constant).chain(patterns).collect())
            }
            op @ (Op::And | Op::Or | Op::Add) => {
                let fold = match op {
                    Op::And => Fold::All,
                    Op::Or => Fold::Any,
                    _ => Fold::Sum,
                };
                let operands = args()?;
                let mut operands = self.roller.operands(fold, operands);
                if operands.len() == 1 { operands.remove(0) } else { expr.with(op.clone(), operands) }
            }
            op => expr.with(op.clone(), args()?),
        })
    }
}

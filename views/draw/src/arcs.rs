//! What a diagram shows of a place and of the rule of a transition.

use itertools::Itertools;
use pnc_net::{ArcKind, Bag, Expr, NetArc, Op, PlaceId, Printer, Rule, Timing, Type, VarId};
use pnc_source::{Sources, Span};

use crate::{Diagram, Line, Node};

/// The text under a span, if that was written in PNS.
pub(crate) fn written(sources: &Sources, span: Span) -> Option<String> {
    sources.quote(span).filter(|text| !text.starts_with('<') && !text.is_empty())
}

/// The ends and the step of a grid would crowd out the other columns.
fn brief(ty: &Type) -> String {
    match ty {
        Type::Product(product) if product.fields.is_empty() => {
            let part = |part: &Type| if part.is_real() { "real".into() } else { brief(part) };
            format!("({})", product.parts.iter().map(part).join(", "))
        }
        _ => ty.to_string(),
    }
}

pub(crate) fn place_node(name: &str, span: Span, ty: &Type, initial: &Bag, is_variable: bool) -> Node {
    let node = Node { name: name.into(), span, ..Node::default() };
    match initial.iter().next().filter(|_| is_variable) {
        Some((value, _)) => Node { details: vec![format!("= {}", ty.show(value))], ..node },
        None => {
            let details = Vec::from_iter((*ty != Type::Unit).then(|| brief(ty)));
            Node { details, tokens: initial.total(), ..node }
        }
    }
}

pub(crate) struct Inscriber<'a> {
    pub rule: &'a Rule,
    pub sources: &'a Sources,
}

impl Inscriber<'_> {
    fn printed(&self, expr: &Expr) -> String {
        let variable = |id: VarId| {
            let rules = [self.rule].into_iter().chain(self.rule.each.iter().map(|each| &each.body));
            let mut names = rules.filter_map(|rule| rule.variable(id)).map(|it| it.name.to_string());
            names.rfind(|name| !name.is_empty()).unwrap_or("_".into())
        };
        Printer { variable: Box::new(variable), ..Printer::default() }.expr(expr)
    }

    fn text(&self, expr: &Expr) -> String {
        written(self.sources, expr.span()).unwrap_or_else(|| self.printed(expr))
    }

    /// The columns of a token, without the name of its place.
    fn token(&self, token: &Expr) -> String {
        match (token.op(), token.ty()) {
            (_, Type::Unit) => String::new(),
            (Op::Build, Type::Product(product)) if product.fields.is_empty() => {
                token.args().iter().map(|part| self.token(part)).join(", ")
            }
            (Op::Wildcard, _) => "_".into(),
            (Op::Const(value), ty) => ty.show(value),
            (Op::Var(id), _) if self.rule.variable(*id).is_some_and(|it| !it.name.is_empty()) => {
                self.printed(token)
            }
            _ => self.text(token),
        }
    }

    fn label(&self, arc: &NetArc) -> String {
        let token = if arc.kind == ArcKind::Reset { String::new() } else { self.token(&arc.token) };
        let token = if token == "_" { String::new() } else { token };
        let count = (arc.count != Expr::integer(1) && arc.count.value() != Some(&1.into()))
            .then(|| self.text(&arc.count));
        let label = count.into_iter().chain((!token.is_empty()).then_some(token)).join(" of ");
        if arc.repeat.is_empty() { label } else { label + " for …" }
    }

    pub fn timing(&self, timing: &Timing) -> Option<String> {
        // Each instance has the same text for its delay, and a value of its own.
        let text = |end: &Expr| match (timing, end.value()) {
            (Timing::Delay { .. }, Some(value)) if value.number().is_short_decimal() => {
                value.number().to_string()
            }
            _ => self.text(end),
        };
        let ends = timing.exprs().map(text).dedup().join("..=");
        match timing {
            Timing::Free => None,
            Timing::Delay { most: None, .. } => Some(format!("delay {ends}..=inf")),
            Timing::Delay { .. } => Some(format!("delay {ends}")),
            Timing::Rate(_) => Some(format!("rate {ends}")),
            Timing::Weight { .. } => Some(format!("weight {ends}")),
            Timing::Drawn(distribution, first, second) => Some(format!(
                "delay {}({}, {})",
                distribution.spelling().0,
                self.text(first),
                self.text(second)
            )),
            Timing::Decision => Some("decision".into()),
        }
    }

    pub fn guards(&self) -> Vec<String> {
        let guards = self.rule.guards.iter().filter_map(|guard| match written(self.sources, guard.span()) {
            None if guard.reads_state() || (guard.span() == Span::NONE && *guard.op() != Op::Eq) => None,
            text => Some(text.unwrap_or_else(|| self.printed(guard))),
        });
        guards.map(|guard| format!("when {guard}")).collect()
    }

    pub fn join(
        &self,
        diagram: &mut Diagram,
        transition: usize,
        mut node: impl FnMut(&mut Diagram, PlaceId) -> usize,
    ) {
        for arc in self.rule.all_arcs() {
            let (place, label) = (node(diagram, arc.place), self.label(arc));
            match arc.kind {
                ArcKind::Take => diagram.join(place, transition, Line::Flow, &label),
                ArcKind::Read => diagram.join(place, transition, Line::Read, &label),
                ArcKind::Absent => diagram.join(place, transition, Line::Absent, &label),
                ArcKind::Reset => diagram.join(place, transition, Line::Reset, &label),
                ArcKind::Put => diagram.join(transition, place, Line::Flow, &label),
            }
        }
        for each in &self.rule.each {
            let place = node(diagram, each.place());
            diagram.join(place, transition, Line::Flow, "each");
        }
        let joined = self.rule.all_arcs().filter(|arc| arc.kind != ArcKind::Put).map(|arc| arc.place);
        let joined: rustc_hash::FxHashSet<_> =
            joined.chain(self.rule.each.iter().map(|it| it.place())).collect();
        for place in self.rule.reads().into_iter().filter(|place| !joined.contains(place)) {
            let place = node(diagram, place);
            diagram.join(place, transition, Line::Look, "");
        }
    }
}

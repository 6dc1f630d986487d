//! The XML formula files of the Model Checking Contest.
//!
//! Our runs repeat their last state, as those of the contest's LTL do. In its CTL a deadlock has no
//! successor, so there `next` gets a test for deadlock beside it.

use itertools::Itertools;
use pnc_net::{Expr, Measure, Number, Op, Origin, Property, PropertyKind, Temporal, Type, deep};
use pnc_source::{Code, Diagnostic, Span, UnitId};
use rustc_hash::FxHashMap;

use crate::budget::Budget;
use crate::xml::{Document, Element, quoted, ungrouped};
use crate::{Imported, Node, Result};

/// Looking for a near name takes a pass over the whole net.
const MAX_SUGGESTIONS: usize = 20;

/// The properties of a formula file. One that has an error is left out, and the others are kept.
pub fn read_contest_formulas(
    unit: UnitId,
    text: &str,
    imported: &Imported,
) -> (Vec<Property>, Vec<Diagnostic>) {
    let document = match Document::parse(unit, text, Code::BadFormula) {
        Ok(document) => document,
        Err(error) => return (Vec::new(), vec![error]),
    };
    let root = document.root();
    if !root.is("property-set") {
        let message = format!("a formula file starts with `<property-set>`, not `<{}>`", root.name());
        return (Vec::new(), vec![root.error(message)]);
    }
    let (budget, mut ids) = (Budget::for_file(text), FxHashMap::default());
    let (mut properties, mut errors) = (Vec::new(), Vec::new());
    for element in root.children() {
        let property = identify(element, &mut ids).and_then(|id| {
            let suggests = errors.len() < MAX_SUGGESTIONS;
            Formulas { imported, budget: &budget, is_ltl: id.contains("LTL"), suggests }.property(id, element)
        });
        match property {
            Ok(property) => properties.push(property),
            Err(error) => errors.push(error),
        }
    }
    (properties, errors)
}

fn identify<'d>(property: Element<'d>, ids: &mut FxHashMap<&'d str, Span>) -> Result<&'d str> {
    if !property.is("property") {
        return Err(property.error(format!("expected `<property>`, found `<{}>`", property.name())));
    }
    let id = part(property, "id")?;
    match ids.insert(id.text(), id.span()) {
        _ if id.text().is_empty() => Err(id.error("this property's id is empty")),
        Some(first) => Err(id
            .error(format!("two properties have the id {}", quoted(id.text())))
            .label(first, "the other")),
        None => Ok(id.text()),
    }
}

fn part<'d>(whole: Element<'d>, name: &str) -> Result<Element<'d>> {
    whole.unique_child(name)?.ok_or_else(|| whole.error(format!("`<{}>` needs `<{name}>`", whole.name())))
}

struct Formulas<'r> {
    imported: &'r Imported,
    budget: &'r Budget,
    /// Only the id tells whether `all-paths` of `next` of a state formula is LTL or CTL.
    is_ltl: bool,
    suggests: bool,
}

impl Formulas<'_> {
    fn property(&self, id: &str, element: Element) -> Result<Property> {
        let formula = self.expr(part(element, "formula")?.only_child()?)?;
        let kind = if *formula.ty() == Type::Bool { PropertyKind::Check } else { PropertyKind::Measure };
        Ok(Property { origin: Origin::top(id, element.span()), ..Property::new(id, kind, formula) })
    }

    fn expr(&self, element: Element) -> Result<Expr> {
        self.budget.nested(element, || self.operation(element))
    }

    fn typed(&self, element: Element, ty: Type) -> Result<Expr> {
        let expr = self.expr(element)?;
        if *expr.ty() == ty {
            return Ok(expr);
        }
        let wanted = if ty == Type::Bool { "a condition" } else { "an integer" };
        Err(element.error(format!("expected {wanted}, found `<{}>`", element.name())))
    }

    fn inside(&self, element: Element) -> Result<Expr> {
        self.typed(element.only_child()?, Type::Bool)
    }

    fn pair(&self, element: Element, ty: Type) -> Result<[Expr; 2]> {
        let [left, right] = element.exactly(element.children())?;
        Ok([self.typed(left, ty.clone())?, self.typed(right, ty)?])
    }

    fn operands(&self, element: Element, operands: Vec<Element>, ty: Type) -> Result<Vec<Expr>> {
        if operands.is_empty() {
            return Err(element.error(format!("`<{}>` has no operands", element.name())));
        }
        operands.into_iter().map(|operand| self.typed(operand, ty.clone())).collect()
    }

    fn operation(&self, element: Element) -> Result<Expr> {
        use Temporal::{Always, Eventually, Every};
        let associative = |ty| self.operands(element, ungrouped(element, Ok)?, ty);
        let compare = |op| Ok(Expr::logic(op, self.pair(element, Type::Int)?));
        let along = |operator, body| Expr::temporal(operator, [body]);
        Ok(match element.name() {
            "true" | "false" => Expr::truth(element.is("true")),
            "deadlock" => deadlock(),
            "is-fireable" => Expr::logic(Op::Or, self.nodes(element, "transition")?),
            "negation" => self.inside(element)?.negated(),
            "conjunction" => Expr::logic(Op::And, associative(Type::Bool)?),
            "disjunction" => Expr::logic(Op::Or, associative(Type::Bool)?),
            "implication" => {
                let [premise, conclusion] = self.pair(element, Type::Bool)?;
                Expr::logic(Op::Or, [premise.negated(), conclusion])
            }
            "equivalence" => self.equivalence(element)?,
            "exclusive-disjunction" => self.equivalence(element)?.negated(),

            "all-paths" => self.quantified(Every, element.only_child()?)?,
            "exists-path" => self.quantified(Temporal::Some, element.only_child()?)?,
            "globally" => along(Always, self.inside(element)?),
            "finally" => along(Eventually, self.inside(element)?),
            "next" => self.next(element, None)?,
            "until" => self.until(element)?,
            "invariant" => along(Every, along(Always, self.inside(element)?)),
            "impossibility" => along(Every, along(Always, self.inside(element)?.negated())),
            "possibility" => along(Temporal::Some, along(Eventually, self.inside(element)?)),

            "integer-eq" => return compare(Op::Eq),
            "integer-ne" => return compare(Op::Ne),
            "integer-lt" => return compare(Op::Lt),
            "integer-le" => return compare(Op::Le),
            "integer-gt" => return compare(Op::Gt),
            "integer-ge" => return compare(Op::Ge),
            "integer-constant" => match Number::parse(element.text()).filter(Number::is_integer) {
                Some(number) => Expr::integer(number),
                None => return Err(element.error(format!("{} is not an integer", quoted(element.text())))),
            },
            "tokens-count" => sum(self.nodes(element, "place")?),
            "place-bound" => {
                Expr::arithmetic(Op::Measure(Measure::Highest), [sum(self.nodes(element, "place")?)])
            }
            "integer-sum" => sum(associative(Type::Int)?),
            "integer-product" => associative(Type::Int)?
                .into_iter()
                .tree_reduce(|left, right| Expr::arithmetic(Op::Mul, [left, right]))
                .expect("it has operands"),
            "integer-difference" => {
                let mut operands = self.operands(element, element.children().collect(), Type::Int)?;
                if operands.len() == 1 {
                    return Err(element.error("`<integer-difference>` needs two operands or more"));
                }
                Expr::arithmetic(Op::Sub, [operands.remove(0), sum(operands)])
            }
            other => {
                return Err(
                    element.error(format!("`<{other}>` is not an operator of the contest's formulas"))
                );
            }
        })
    }

    fn equivalence(&self, element: Element) -> Result<Expr> {
        let sides = self.pair(element, Type::Bool)?;
        if !sides.iter().any(Expr::reads_runs) {
            return Ok(Expr::logic(Op::Eq, sides));
        }
        let neither = Expr::logic(Op::And, sides.iter().map(Expr::negated));
        self.budget.spend_on(&neither, element)?;
        Ok(Expr::logic(Op::Or, [Expr::logic(Op::And, sides), neither]))
    }

    fn quantified(&self, quantifier: Temporal, path: Element) -> Result<Expr> {
        if path.is("next") {
            return self.next(path, Some(quantifier));
        }
        Ok(Expr::temporal(quantifier, [self.typed(path, Type::Bool)?]))
    }

    /// `next`, with the quantifier that stands directly before it.
    fn next(&self, element: Element, quantifier: Option<Temporal>) -> Result<Expr> {
        if let Some(steps) = element.unique_child("steps")?.filter(|steps| steps.text() != "1") {
            return Err(steps.error("`<next>` can take only one step"));
        }
        let operands = element.children().filter(|child| !child.is("steps") && !child.is("if-no-successor"));
        let [body] = element.exactly(operands)?;
        let body = self.typed(body, Type::Bool)?;
        let at_deadlock = choice(element, "if-no-successor", ["true", "false"])?.or_else(|| {
            let ctl_quantifier = quantifier.filter(|_| !self.is_ltl && is_state_formula(&body));
            ctl_quantifier.map(|quantifier| quantifier == Temporal::Every)
        });
        let operators = [Temporal::Next].into_iter().chain(quantifier);
        let next = operators.fold(body, |body, operator| Expr::temporal(operator, [body]));
        Ok(match at_deadlock {
            Some(true) => Expr::logic(Op::Or, [deadlock(), next]),
            Some(false) => Expr::logic(Op::And, [deadlock().negated(), next]),
            None => next,
        })
    }

    fn until(&self, element: Element) -> Result<Expr> {
        let (before, reach) = (self.inside(part(element, "before")?)?, self.inside(part(element, "reach")?)?);
        element.exactly::<2>(element.children().filter(|child| !child.is("strength")))?;
        let strong = Expr::temporal(Temporal::Until, [before.clone(), reach]);
        if choice(element, "strength", ["weak", "strong"])? != Some(true) {
            return Ok(strong);
        }
        self.budget.spend_on(&before, element)?;
        Ok(Expr::logic(Op::Or, [strong, Expr::temporal(Temporal::Always, [before])]))
    }

    /// The count of each place in a list, or whether each transition in it is enabled.
    fn nodes(&self, list: Element, kind: &str) -> Result<Vec<Expr>> {
        let net = &self.imported.net;
        let node = |element: Element| match self.imported.node(element.text()) {
            _ if !element.is(kind) => {
                Err(element.error(format!("expected `<{kind}>`, found `<{}>`", element.name())))
            }
            Some(Node::Place(place)) if kind == "place" => Ok(Expr::count(place, &net.place(place).ty)),
            Some(Node::Transition(transition)) if kind == "transition" => {
                Ok(Expr::logic(Op::Enabled(net.transition(transition).roles[0].label), []))
            }
            _ => Err(self.unknown(element, kind)),
        };
        let nodes: Vec<Expr> = list.children().map(node).try_collect()?;
        if nodes.is_empty() {
            Err(list.error(format!("`<{}>` names no {kind}", list.name())))
        } else {
            Ok(nodes)
        }
    }

    fn unknown(&self, element: Element, kind: &str) -> Diagnostic {
        let (net, written) = (&self.imported.net, element.text());
        let mut error = element.error(format!("the net has no {kind} with the id {}", quoted(written)));
        error.span = element.text_span();
        if !self.suggests {
            return error;
        }
        let of_kind = self.imported.ids().filter_map(|(id, node)| match node {
            Node::Place(place) => (kind == "place").then(|| (id, &net.place(place).origin.name)),
            Node::Transition(it) => (kind == "transition").then(|| (id, &net.transition(it).origin.name)),
        });
        let of_kind: Vec<_> = of_kind.collect();
        match of_kind.iter().filter(|(_, name)| *name == written).min() {
            Some((id, _)) => error.help(format!("formulas name a {kind} by its id; did you mean `{id}`?")),
            None => error.suggest(written, of_kind.iter().map(|(id, _)| id)),
        }
    }
}

/// Whether an optional setting has the first of its two values.
fn choice(element: Element, name: &str, [yes, no]: [&str; 2]) -> Result<Option<bool>> {
    match element.unique_child(name)? {
        Some(setting) if ![yes, no].contains(&setting.text()) => {
            Err(setting.error(format!("`<{name}>` is either `{yes}` or `{no}`")))
        }
        setting => Ok(setting.map(|setting| setting.text() == yes)),
    }
}

fn is_state_formula(formula: &Expr) -> bool {
    match formula.op() {
        Op::Temporal(operator, _) => matches!(operator, Temporal::Some | Temporal::Every),
        _ => !formula.reads_runs() || deep(|| formula.args().iter().all(is_state_formula)),
    }
}

fn deadlock() -> Expr {
    Expr::logic(Op::Deadlock, [])
}

fn sum(mut terms: Vec<Expr>) -> Expr {
    if terms.len() == 1 { terms.remove(0) } else { Expr::arithmetic(Op::Add, terms) }
}

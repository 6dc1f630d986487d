//! An automaton as a module, to stand in for an instance. It has the places and the transitions of the interface, in their order.

use itertools::Itertools;
use pnc_assemble::{Body, Module, OwnPlace, OwnTransition, PlaceSlot, TransitionSlot};
use pnc_core::Stop;
use pnc_net::{ArcKind, Bag, Expr, NetArc, Op, PlaceId, Rule, Type, Value, Variable};
use pnc_source::Span;

use crate::level::{Offer, Open};
use crate::signs::Sign;

/// In the tables of one stand-in.
const MOST_ENTRIES: usize = 500_000;

/// From a state, with a sign, to a state. It starts in state 0.
pub(crate) type Edge = (usize, Sign, usize);

pub(crate) struct StandIn {
    pub module: Module,
    /// Whether it would be wrong once two of its places are fused.
    pub needs_places_apart: bool,
}

impl StandIn {
    pub fn new(open: &Open, edges: &[Edge]) -> Result<StandIn, Stop> {
        if edges.len() * edges.iter().flat_map(|(_, sign, _)| sign.arcs.keys()).unique().count()
            > MOST_ENTRIES
        {
            return Err(Stop::beyond("the interface shows too many kinds of steps"));
        }
        let place = |name, ty, initial| {
            PlaceSlot::Own(OwnPlace { name, span: Span::NONE, ty, initial, is_variable: false })
        };
        let shown = open.places.iter().map(|&(id, _)| {
            let shown = open.net.place(id);
            place(open.declared_name(&shown.origin), shown.ty.clone(), shown.initial.clone())
        });
        let states =
            Type::Range(0, edges.iter().map(|(from, _, to)| *from.max(to)).max().unwrap_or(0) as i64);
        let start = Bag::of(0.into(), 1).expect("one token is few");
        let places = shown.chain([place("state".into(), states.clone(), start)]);

        let alone = Offer { parameters: Vec::new(), is_passive: false, transition: None };
        let offers = open.offers.iter().enumerate().map(|(number, offer)| (Some(number), offer));
        let transitions = offers.chain([(None, &alone)]).map(|(number, offer)| {
            let own = edges.iter().filter(|(_, sign, _)| sign.offer.as_ref().map(|it| it.0) == number);
            TransitionSlot::Own(Box::new(OwnTransition {
                name: "step".into(),
                parameters: offer.parameters.len(),
                passive: offer.is_passive,
                body: Body { rule: rule(open, offer, &own.collect_vec(), &states), ..Body::default() },
                ..OwnTransition::default()
            }))
        });
        let is_delicate = |(_, sign, _): &Edge| {
            sign.hides_takes() && !sign.arcs.keys().map(|(place, ..)| place).all_equal()
        };
        Ok(StandIn {
            module: Module {
                places: places.collect(),
                transitions: transitions.collect(),
                ..Module::default()
            },
            needs_places_apart: edges.iter().any(is_delicate),
        })
    }
}

/// It chooses an edge, and looks up everything else in tables.
fn rule(open: &Open, offer: &Offer, edges: &[&Edge], states: &Type) -> Rule {
    let mut rule =
        Rule { variables: offer.parameters.clone(), slots: offer.parameters.len() as u32, ..Rule::default() };
    if edges.is_empty() {
        return Rule { guards: vec![Expr::truth(false)], ..rule };
    }
    let edge = Variable::free(rule.fresh_variable(), "", Type::Range(0, edges.len() as i64 - 1), Span::NONE);
    let table = |ty: &Type, entry: &dyn Fn(&Edge) -> Value| {
        let rows = Type::Array(edge.ty.clone().into(), ty.clone().into());
        let rows = Expr::constant(edges.iter().copied().map(entry).collect(), rows, Span::NONE);
        Expr::new(Op::Index, vec![rows, edge.expr()], ty.clone(), Span::NONE)
    };
    for (position, parameter) in offer.parameters.iter().enumerate() {
        let value = table(&parameter.ty, &|(_, sign, _)| {
            sign.offer.as_ref().expect("it is this one").1[position].clone()
        });
        rule.guards.push(Expr::logic(Op::Eq, [parameter.expr(), value]));
    }
    let mut arc = |kind, place, count, token| {
        rule.arcs.push(NetArc::new(kind, PlaceId::at(place), count, token, Span::NONE))
    };
    arc(ArcKind::Take, open.places.len(), Expr::integer(1), table(states, &|edge| edge.0.into()));
    arc(ArcKind::Put, open.places.len(), Expr::integer(1), table(states, &|edge| edge.2.into()));
    let touches = edges.iter().flat_map(|(_, sign, _)| &sign.arcs).into_grouping_map().max();
    for (touch @ &(place, kind, colour), &most) in touches.into_iter().sorted() {
        let ty = &open.net.place(open.places[place].0).ty;
        let count =
            table(&Type::Range(0, most), &|(_, sign, _)| sign.arcs.get(touch).copied().unwrap_or(0).into());
        arc(kind, place, count, Expr::constant(ty.value_at(colour), ty.clone(), Span::NONE));
    }
    rule.variables.push(edge);
    rule
}

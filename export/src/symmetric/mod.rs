//! A symmetric net in standard PNML: arcs carry variables, constants and their neighbours, and guards
//! compare those.
//!
//! All else is derived. What is computed is looked up in a constant place (`tables`). A transition is
//! split into cases in which each arc has one count (`counts`). Reads and inhibitors become arcs that
//! take and put back (`reads`). A transition for which that fails is written once for each binding.

mod counts;
mod properties;
mod reads;
mod tables;
mod xml;

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use pnc_ground::Weight;
use pnc_net::{ArcKind, Expr, PlaceId, TransitionId, Type, Value, Variable};
use pnc_source::Span;

use self::reads::Room;
use self::tables::{Table, Tables};
use crate::columns::summary;
use crate::job::Job;
use crate::plain::{Plain, outputs};
use crate::{File, Result};

/// Of an enumeration, which lists them, and of a place that needs a token for each.
const MOST_VALUES: u64 = 1_000_000;

/// So many of a token. A negative count lessens the other terms of its arc.
#[derive(Clone)]
struct Term {
    kind: ArcKind,
    place: PlaceId,
    count: i64,
    /// Each is a variable, a constant, a neighbour of such a one, or a wildcard for all values.
    columns: Vec<Expr>,
}

/// Some of the firings of a transition. No other case has one of them.
#[derive(Clone, Default)]
struct Case {
    variables: Vec<Variable>,
    /// Comparisons of columns, joined by `and` and `or`.
    guards: Vec<Expr>,
    terms: Vec<Term>,
    lookups: Vec<(Arc<Table>, Vec<Expr>)>,
}

struct Place {
    title: String,
    sorts: Vec<Type>,
    /// `None` stands for each value of a column.
    tokens: Vec<(Vec<Option<Value>>, i64)>,
}

struct Transition {
    title: String,
    source: TransitionId,
    case: Case,
}

pub fn write(job: &Job) -> Result<Vec<File>> {
    let mut places: Vec<Place> = job.net.place_ids().map(|place| own_place(job, place)).try_collect()?;
    let mut transitions = cases(job)?;
    let rooms = add_complements(job, &transitions, &mut places)?;
    let split = |Transition { title, source, case }| {
        let cases =
            reads::without_tests(&case, &|place| rooms.get(&place).copied()).expect("it has been tried");
        cases.into_iter().map(move |case| Transition { title: String::clone(&title), source, case })
    };
    transitions = transitions.into_iter().flat_map(split).collect();
    add_tables(&mut transitions, &mut places);
    let (net, nodes) = xml::write(job, &places, &transitions)?;
    Ok([net].into_iter().chain(properties::write(job, &nodes, &transitions)?).collect())
}

fn own_place(job: &Job, id: PlaceId) -> Result<Place> {
    let place = job.net.place(id);
    if !has_sorts(&place.ty) {
        let why = format!(
            "PNML lists the values of a sort, and `{}` has none or more than {MOST_VALUES}",
            place.ty
        );
        return Err(job
            .refuse_place(id, why)
            .help("`--to pnml-unfolded` has only the values that can occur"));
    }
    Ok(Place {
        title: job.net.place_name(id),
        sorts: place.ty.columns().into_iter().cloned().collect(),
        tokens: summary(&place.initial, &place.ty)
            .into_iter()
            .map(|(row, count)| (row, count as i64))
            .collect(),
    })
}

fn has_sorts(ty: &Type) -> bool {
    let is_sort = |column: &Type| match column {
        Type::Range(low, high) => low <= high,
        _ => column.size().is_some_and(|size| (1..=MOST_VALUES).contains(&size)),
    };
    ty.columns().into_iter().all(is_sort)
}

/// In the order of the net. Each of its transitions has at least one.
fn cases(job: &Job) -> Result<Vec<Transition>> {
    let (net, mut tables) = (job.net, Tables::default());
    let highest = net.transitions.iter().map(|transition| transition.priority).max();
    let (mut all, mut unfolded) = (Vec::new(), IndexSet::new());
    for (source, transition) in net.transition_ids().zip(&net.transitions) {
        job.poll()?;
        let folded =
            (Some(transition.priority) == highest).then(|| counts::cases(net, &transition.rule, &mut tables));
        match folded.flatten().filter(|cases| cases.iter().all(reads::is_encodable)) {
            Some(cases) => all.extend(cases.into_iter().map(|case| Transition {
                title: net.transition_name(source),
                source,
                case,
            })),
            None => drop(unfolded.insert(source)),
        }
    }
    if !unfolded.is_empty() {
        all.extend(bindings(job, &unfolded)?);
    }
    let written: IndexSet<TransitionId> = all.iter().map(|transition| transition.source).collect();
    for source in net.transition_ids().filter(|source| !written.contains(source)) {
        let case = Case { lookups: vec![(Table::empty(), Vec::new())], ..Case::default() };
        all.push(Transition { title: net.transition_name(source), source, case });
    }
    all.sort_by_key(|transition| transition.source);
    Ok(all)
}

fn bindings(job: &Job, wanted: &IndexSet<TransitionId>) -> Result<Vec<Transition>> {
    let unfolding = job.unfold(job.net)?;
    let plain = Plain::of_some(job, &unfolding, &|transition| wanted.contains(&transition))?;
    let term = |kind: ArcKind, (cell, count): Weight| {
        let (place, colour) = unfolding.origin(cell);
        let ty = &job.net.place(place).ty;
        Term { kind, place, count, columns: constants(&ty.value_at(colour), ty) }
    };
    let transition = |((_, action), &source): ((_, pnc_ground::Action), _)| {
        let takes = action.needs.iter().map(|&need| term(ArcKind::Take, need));
        let tests = action.limits.iter().map(|&limit| term(ArcKind::Absent, limit));
        let terms = takes.chain(tests).chain(outputs(action).map(|put| term(ArcKind::Put, put))).collect();
        Transition {
            title: plain.transition_title(source),
            source: plain.transition_of(source).expect("it is an action"),
            case: Case { terms, ..Case::default() },
        }
    };
    Ok(plain.ground.actions().zip(&plain.sources).map(transition).collect())
}

fn constants(value: &Value, ty: &Type) -> Vec<Expr> {
    let constant = |(value, ty): (&Value, &Type)| Expr::constant(value.clone(), ty.clone(), Span::NONE);
    ty.row(value).into_iter().zip(ty.columns()).map(constant).collect()
}

/// One for each place that has an inhibitor. A firing takes from it before it gives back, so it holds
/// more than the bound calls for.
fn add_complements(
    job: &Job,
    transitions: &[Transition],
    places: &mut Vec<Place>,
) -> Result<IndexMap<PlaceId, Room>> {
    let terms = transitions.iter().flat_map(|transition| &transition.case.terms);
    let tested =
        terms.filter(|term| term.kind == ArcKind::Absent).map(|term| term.place).unique().collect_vec();
    let mut rooms = IndexMap::new();
    for (&id, bound) in tested.iter().zip(job.bounds(&tested, "an inhibitor or a priority")?) {
        if job.net.place(id).ty.finite_size() > MOST_VALUES {
            let why = format!(
                "an inhibitor is encoded with a token for each value, and it has more than {MOST_VALUES}"
            );
            return Err(job
                .refuse_place(id, why)
                .help("`--to pnml-unfolded` has only the values that can occur"));
        }
        rooms.insert(
            id,
            Room { place: PlaceId::at(places.len() + rooms.len()), bound: bound.equal, size: bound.equal },
        );
    }
    for transition in transitions {
        let puts = transition.case.terms.iter().filter(|term| term.kind == ArcKind::Put && term.count > 0);
        for (place, count) in puts.map(|term| (term.place, term.count)).into_grouping_map().sum() {
            rooms.entry(place).and_modify(|room| room.size = room.size.max(room.bound + count));
        }
    }
    for (id, room) in &rooms {
        let Place { title, sorts, tokens } = &places[id.index()];
        let present = tokens.iter().map(|(row, count)| (row.clone(), -count));
        let tokens = [(vec![None; sorts.len()], room.size)].into_iter().chain(present).collect();
        places.push(Place { title: format!("room in {title}"), sorts: sorts.clone(), tokens });
    }
    Ok(rooms)
}

/// A table has each row as often as one firing may look it up.
fn add_tables(transitions: &mut [Transition], places: &mut Vec<Place>) {
    let mut copies: IndexMap<Arc<Table>, usize> = IndexMap::new();
    for Transition { case, .. } in transitions {
        let lookups = std::mem::take(&mut case.lookups);
        for (table, columns) in &lookups {
            let count = lookups.iter().filter(|(other, _)| other == table).count();
            let entry = copies.entry(table.clone());
            let place = PlaceId::at(places.len() + entry.index());
            entry.and_modify(|most| *most = count.max(*most)).or_insert(count);
            let term = |kind| Term { kind, place, count: 1, columns: columns.clone() };
            case.terms.extend([ArcKind::Take, ArcKind::Put].map(term));
        }
    }
    places.extend(copies.iter().map(|(table, &count)| Place {
        title: table.title.clone(),
        sorts: table.sorts.clone(),
        tokens:
            table.rows.iter().map(|row| (row.iter().cloned().map(Some).collect(), count as i64)).collect(),
    }));
}

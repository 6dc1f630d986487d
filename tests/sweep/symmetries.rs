//! The permutations that a net is said to have, and what is concluded from them without a search of classes.

use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use pnc_core::{Board, Finding, GoalId, Jagged, Model, Need, Question, Task};
use pnc_explicit::Searched;
use pnc_net::{Bag, Class, ClassKind, Expr, Marking, Measure, Net, Op, Temporal, Type, Value};
use pnc_portfolio::{Engine, Options, Query, Verdict};
use pnc_source::Span;
use pnc_symmetry::{Reduction, Symmetries};

use super::trial::{Case, Trial, brief, patient};
use crate::engines::with_traces;
use crate::support::decide_under;
use crate::support::oracle::flood;

/// A class, and the image of each of its values.
type Permutation = (Arc<Class>, Vec<u32>);

fn permuted(value: &Value, ty: &Type, permutation: &Permutation) -> Value {
    match ty {
        Type::Class(class) if *class == permutation.0 => {
            u64::from(permutation.1[value.position() as usize]).into()
        }
        Type::Array(key, item) => {
            let entries = key.values().zip(value.items());
            let entries =
                entries.map(|(at, it)| (permuted(&at, key, permutation), permuted(it, item, permutation)));
            entries.sorted().map(|(_, item)| item).collect()
        }
        Type::Product(_) | Type::List(..) => {
            value.items().iter().enumerate().map(|(at, it)| permuted(it, ty.part(at), permutation)).collect()
        }
        _ => value.clone(),
    }
}

fn image(net: &Net, marking: &Marking, permutation: &Permutation) -> Marking {
    let bag = |(place, bag): (_, &Bag)| {
        let tokens =
            bag.iter().map(|(token, count)| (permuted(token, &net.place(place).ty, permutation), count));
        Bag::from_counts(tokens.collect()).unwrap()
    };
    marking.bags().map(bag).collect()
}

fn classes_in(ty: &Type) -> Vec<Arc<Class>> {
    match ty {
        Type::Class(class) => vec![class.clone()],
        _ => ty.parts().into_iter().flat_map(classes_in).collect(),
    }
}

/// Swaps and a rotation that together make all the permutations of a class that a reduction has. If the
/// model names no value, those must include all that the type declares.
fn generators(class: &Arc<Class>, reduction: &Reduction, text: &str) -> Vec<Permutation> {
    let (size, is_allowed) = (class.size as u32, |images: &Vec<u32>| reduction.allows(class, images));
    let swap = |a, b| {
        (0..size)
            .map(|it| {
                if it == a {
                    b
                } else if it == b {
                    a
                } else {
                    it
                }
            })
            .collect_vec()
    };
    let turn = |step| (0..size).map(|it| (it + step) % size).collect_vec();
    let has_all_declared = match class.kind {
        ClassKind::Enum => true,
        ClassKind::Symmetric => (1..size).all(|value| is_allowed(&swap(0, value))),
        ClassKind::Cyclic => is_allowed(&turn(1)),
    };
    assert!(
        has_all_declared || text.contains(&format!("{}[", class.name)),
        "a symmetry of {} is not found",
        class.name
    );
    let swaps = (1..size).filter_map(|value| (0..value).map(|other| swap(other, value)).find(is_allowed));
    swaps.chain((1..size).map(turn).find(is_allowed)).map(|images| (class.clone(), images)).collect()
}

/// The permutations keep the reachable states, and the engine's classes are their orbits.
pub fn orbits(case: &Case, trial: &mut Trial) {
    let (net, markings) = (case.net, &case.graph.markings);
    let classes = net.places.iter().flat_map(|place| classes_in(&place.ty)).unique().collect_vec();
    if classes.is_empty() || net.instances.len() > 1 {
        return;
    }
    let reduction = Symmetries::of(net, None).reduction(&Question::Classes);
    let generators = classes.iter().flat_map(|class| generators(class, &reduction, case.text)).collect_vec();
    let position = |marking, permutation| {
        markings.get_index_of(&image(net, marking, permutation)).expect("an image is reachable too")
    };
    let images: Jagged<usize> = markings
        .iter()
        .map(|marking| generators.iter().map(|it| position(marking, it)).collect_vec())
        .collect();
    let mut seen = vec![false; markings.len()];
    let orbits =
        (0..markings.len()).filter(|&state| !flood(&images, vec![state], &mut seen).is_empty()).count();
    let options = Options { few_twins: trial.random.bool().then_some(0), ..with_traces(Engine::Symmetric) };
    let found = decide_under(net, &[Query::Classes, Query::Count], options, &patient(1));
    assert_eq!(found[0].verdict, Verdict::Value(Some(orbits.into())), "the number of classes");
    assert_eq!(found[1].verdict, case.graph.counts());
    trial.note("", orbits < markings.len());
}

/// Questions about single tokens have the same answer if they are taken for images of each other.
pub fn images(case: &Case, trial: &mut Trial) {
    let (Some(symmetries), random) = (case.symmetries(), &mut trial.random) else { return };
    let (net, mut likeness) = (case.net, symmetries.likenesses());
    let places = [0, 1].map(|_| random.usize(..net.places.len()));
    let mut question = |number: usize| {
        let counts = places.map(|first| {
            // The places of an array's members have the same name.
            let kin =
                net.place_ids().filter(|&it| net.place(it).origin.name == net.places[first].origin.name);
            let place = random.choice(kin.collect_vec()).unwrap();
            let ty = &net.place(place).ty;
            let token = Expr::constant(ty.value_at(random.u64(..ty.finite_size())), ty.clone(), Span::NONE);
            Expr::arithmetic(Op::Count(place), [token])
        });
        let value = Expr::arithmetic(Op::Sub, counts);
        match number % 3 {
            0 => Question::Reach(Expr::logic(Op::Gt, [value, Expr::integer(0)])),
            other => Question::Extreme { value, highest: other == 1 },
        }
    };
    let verdict = |question: &Question| {
        let formula = match question.clone() {
            Question::Reach(it) => Expr::temporal(Temporal::Always, [it.negated()]),
            Question::Extreme { value, highest } => Expr::arithmetic(
                Op::Measure(if highest { Measure::Highest } else { Measure::Lowest }),
                [value],
            ),
            _ => unreachable!("no other is made"),
        };
        case.answers.oracle.verdict(&formula).unwrap()
    };
    let alike =
        (0..9).map(&mut question).unique().filter_map(|it| Some((likeness(&it)?, it))).into_group_map();
    trial.note("", false);
    for questions in alike.values().filter(|questions| questions.len() > 1) {
        assert!(questions.iter().map(verdict).all_equal(), "{questions:?} have different answers");
        trial.note("", true);
    }
}

/// None unless a count of its states starts abridged, and otherwise whether that never runs out of room.
pub fn stays_abridged(case: &Case) -> Option<bool> {
    let board = Board::new(IndexMap::from([(Question::Count, Need::Required)]), |_, _| {});
    let (task, mut attempts) = (Task { board: &board, control: patient(1), engine: "" }, Vec::new());
    let (reduction, searched) = (case.symmetries()?.reduction(&Question::Count), Searched::open_on(&task));
    let counted = reduction.explore(&[], false, &task.control, |mut model| {
        // An abridged state has further places, for the values that it leaves out.
        let is_abridged = model.marking(&model.initial()).bags().count() > case.net.places.len();
        attempts.push(is_abridged);
        if is_abridged { pnc_explicit::search(&mut model, &searched, &task) } else { Ok(()) }
    });
    counted.unwrap();
    attempts[0].then(|| !attempts.contains(&false))
}

/// States that forget large numbers refute only what cannot be reached.
pub fn blurred(case: &Case, trial: &mut Trial) {
    let Some(symmetries) = case.symmetries().filter(|_| case.abridging().is_some()) else { return };
    let conditions = case.probes.iter().filter(|it| !it.ty().is_number()).collect_vec();
    for _ in 0..3 {
        let condition = *trial.random.choice(&conditions).unwrap();
        let condition = if trial.random.bool() { condition.negated() } else { condition.clone() };
        let question = Question::Reach(condition.clone());
        let board = Board::new(IndexMap::from([(question.clone(), Need::Required)]), |_, _| {});
        let Some(refuter) = symmetries.reduction(&question).refuter(&[GoalId(0)], &board) else { continue };
        drop(refuter.refute(&Task { board: &board, control: brief(10_000), engine: "" }));
        trial.note("", board.answer(GoalId(0)).is_some());
        if let Some(answer) = board.answer(GoalId(0)) {
            let is_reached = case.answers.oracle.truths(&condition).unwrap().contains(&true);
            assert!(answer.finding == Finding::Truth(false) && !is_reached, "{condition:?} is refuted");
        }
    }
}

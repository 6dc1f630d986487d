//! Runs the searches on classes of states. Questions that leave the same symmetries share one.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use itertools::Itertools;
use pnc_core::{Answer, Board, Control, Finding, GoalId, Limits, Question, Resources, Stop, Task};
use pnc_explicit::Searched;
use pnc_net::{Expr, Net, Op, Type};
use pnc_symmetry::{FEW_TWINS, PartialReduction, PartialSymmetries, Reduction, Refuter, Symmetries};

use crate::runs::Runs;
use crate::slices::Slices;
use crate::{Engine, Options};

/// Questions that need yet another search are left to the other engines.
const MOST_SEARCHES: usize = 64;
/// The logarithm of the number of permutations of some 60 values.
const VAST_BITS: f64 = 272.0;
/// A search starts anew in each slice, so they grow fast.
const SLICES: Slices = Slices { first: Duration::from_millis(200), growth: 8 };

/// The symmetries of the net, found by the first engine that needs them.
pub(crate) type LazySymmetries<'n> = LazyLock<Symmetries, Box<dyn FnOnce() -> Symmetries + Send + 'n>>;

struct Search {
    reduction: Reduction,
    is_about_runs: bool,
    /// With one, it only tries to refute its goals, on states that forget how large a crowd is.
    refuter: Option<Refuter>,
    goals: Vec<GoalId>,
}

/// Whether some place has a type of so many values that its states may be abridged.
pub(crate) fn has_crowd(net: &Net) -> bool {
    let is_crowd = |ty: &Type| matches!(ty, Type::Class(class) if class.size > FEW_TWINS as u64);
    net.places.iter().any(|place| place.ty.contains_type(&is_crowd))
}

/// Whether the classes are so large, for each question about states, that a plain search adds nothing.
pub(crate) fn takes_all(net: &Net, symmetries: &LazySymmetries, task: &Task, engine: Engine) -> bool {
    if engine != Engine::Auto || !has_crowd(net) {
        return false;
    }
    let is_vast = |reduction: Reduction| reduction.pays() && reduction.bits() > VAST_BITS;
    let required = task.board.open_goals().filter(|(goal, _)| task.board.is_required(*goal));
    let mut of_states = required.filter(|(_, question)| !matches!(question, Question::Run(_))).enumerate();
    of_states.all(|(number, (_, question))| number < MOST_SEARCHES && is_vast(symmetries.reduction(question)))
}

fn is_forced(question: &Question, engine: Engine) -> bool {
    engine == Engine::Symmetric || *question == Question::Classes
}

fn worth_trying(symmetries: &LazySymmetries, board: &Board, engine: Engine) -> Option<Symmetries> {
    let any_forced = board.open_goals().any(|(_, question)| is_forced(question, engine));
    if !any_forced && engine != Engine::Auto {
        return None;
    }
    let required = board.open_goals().filter(|(goal, _)| board.is_required(*goal));
    Some(symmetries.with_arrays(required.map(|(_, question)| question)))
        .filter(|it| any_forced || !it.is_trivial())
}

/// The reductions that [`run`] would search to their end, with their goals. No limit can change them.
pub(crate) fn complete_searches(
    symmetries: &LazySymmetries,
    board: &Board,
    engine: Engine,
) -> Vec<(Option<Reduction>, Vec<GoalId>)> {
    let unlimited = Resources::new(Limits { memory: Some(u64::MAX), ..Limits::default() });
    let task = Task { board, control: Control::new(&unlimited, 1), engine: "" };
    let planned = worth_trying(symmetries, board, engine)
        .and_then(|it| plan(&it, &task, board.open_goals(), engine).ok());
    let complete = planned.into_iter().flatten().filter(|search| search.refuter.is_none());
    complete.map(|search| (Some(search.reduction), search.goals)).collect()
}

/// Answers the questions for which symmetry pays, or with [`Engine::Symmetric`] all that it can. Only
/// this counts classes, so it does that whatever the engine.
pub(crate) fn run(net: &Net, symmetries: &LazySymmetries, task: &Task, engine: Engine) -> Result<(), Stop> {
    let Some(symmetries) = worth_trying(symmetries, task.board, engine) else { return Ok(()) };
    let (images, mut refusal) = (images(&symmetries, task)?, None);
    // An image whose answer must come with a trace of its own gets a search in the second round.
    for are_images in [false, true] {
        let goals = task.board.open_goals().filter(|(goal, _)| images.contains_key(goal) == are_images);
        let searches = plan(&symmetries, task, goals, engine)?;
        let is_needed = |search: &Search| search.goals.iter().any(|&goal| task.board.is_required(goal));
        SLICES.share(searches, task, is_needed, |search, slice| {
            let result = search.run(net, slice);
            copy_answers(&images, task);
            // Another search has other classes, which may well fit.
            match result {
                Err(stop @ (Stop::Beyond(_) | Stop::Memory)) => refusal = Some(stop),
                other => other?,
            }
            Ok(())
        })?;
        copy_answers(&images, task);
    }
    refusal.map_or(Ok(()), Err)
}

/// Answers the questions about states for which it pays to set a few asymmetric transitions aside, or with
/// [`Engine::Partial`] all that gain by it.
pub(crate) fn run_partial(net: &Arc<Net>, task: &Task, options: Options) -> Result<(), Stop> {
    let required = || task.board.open_goals().filter(|(goal, _)| task.board.is_required(*goal));
    let (questions, is_forced) =
        (required().map(|(_, question)| question), options.engine == Engine::Partial);
    let symmetries = PartialSymmetries::of(net, questions, is_forced, &task.control)?
        .ok_or_else(|| Stop::beyond("no symmetry of the net is broken by only some of its transitions"))?;
    let mut searches = Vec::<(PartialReduction, Vec<GoalId>)>::new();
    for (goal, question) in required() {
        task.poll()?;
        let Some(reduction) = symmetries.reduction(question) else { continue };
        match searches.iter().position(|(own, _)| *own == reduction) {
            Some(same) => searches[same].1.push(goal),
            None if searches.len() < MOST_SEARCHES => searches.push((reduction, vec![goal])),
            None => {}
        }
    }
    let is_needed = |(_, goals): &(_, Vec<GoalId>)| goals.iter().any(|&goal| task.board.is_required(goal));
    SLICES.share(searches, task, is_needed, |(reduction, goals), slice| {
        symmetries.search(reduction, goals, slice)
    })
}

/// For each required goal that is the image of an earlier one, the first such.
fn images(symmetries: &Symmetries, task: &Task) -> Result<HashMap<GoalId, GoalId>, Stop> {
    let (mut likeness, mut firsts, mut images) = (symmetries.likenesses(), HashMap::new(), HashMap::new());
    for (goal, question) in task.board.open_goals().filter(|(goal, _)| task.board.is_required(*goal)) {
        task.poll()?;
        let first = likeness(question).map(|likeness| *firsts.entry(likeness).or_insert(goal));
        images.extend(first.filter(|&first| first != goal).map(|first| (goal, first)));
    }
    Ok(images)
}

fn copy_answers(images: &HashMap<GoalId, GoalId>, task: &Task) {
    for (&image, &first) in images.iter().filter(|(image, _)| task.board.is_open(**image)) {
        // The places that grow are others for an image.
        let is_shared = |answer: &&Answer| match answer.finding {
            Finding::Truth(false) | Finding::Value(_) => true,
            Finding::Truth(true) => !task.board.wants_witness(image),
            _ => false,
        };
        if let Some(answer) = task.board.answer(first).filter(is_shared) {
            task.settle(image, answer.finding.clone(), None);
        }
    }
}

/// Rewrites a check so that any engine looks at one of the instances that are images of each other.
pub(crate) fn for_representatives(check: &Expr, symmetries: &LazySymmetries, engine: Engine) -> Expr {
    let mut has_instances = false;
    check.visit(&mut |node| has_instances |= matches!(node.op(), Op::Fold(..)) && node.reads_runs());
    match engine {
        Engine::Auto | Engine::Symmetric if has_instances => symmetries.for_representatives(check),
        _ => check.clone(),
    }
}

fn plan<'q>(
    symmetries: &Symmetries,
    task: &Task,
    goals: impl Iterator<Item = (GoalId, &'q Question)>,
    engine: Engine,
) -> Result<Vec<Search>, Stop> {
    let chosen = |question: &Question, reduction: &Reduction| {
        is_forced(question, engine) || engine == Engine::Auto && reduction.pays()
    };
    let (mut searches, mut others) = (Vec::<Search>::new(), Vec::new());
    let required_first = goals.sorted_by_key(|(goal, _)| !task.board.is_required(*goal));
    for (goal, question) in required_first {
        if searches.is_empty() && !task.board.is_required(goal) {
            break;
        }
        task.poll()?;
        let (reduction, is_about_runs) =
            (symmetries.reduction(question), matches!(question, Question::Run(_)));
        let is_same = |search: &&mut Search| {
            search.is_about_runs == is_about_runs
                && search.reduction.serves(&reduction)
                && reduction.serves(&search.reduction)
        };
        let has_room = searches.len() < MOST_SEARCHES;
        match searches.iter_mut().find(is_same) {
            Some(search) => search.goals.push(goal),
            None if has_room && task.board.is_required(goal) && chosen(question, &reduction) => {
                searches.push(Search { reduction, is_about_runs, refuter: None, goals: vec![goal] })
            }
            None if *question != Question::Classes => others.push((goal, reduction, is_about_runs)),
            None => {}
        }
    }
    searches.sort_by(|a, b| {
        a.is_about_runs.cmp(&b.is_about_runs).then(b.reduction.bits().total_cmp(&a.reduction.bits()))
    });
    for (goal, reduction, is_about_runs) in others {
        let serves = |search: &&mut Search| {
            search.is_about_runs == is_about_runs && search.reduction.serves(&reduction)
        };
        searches.iter_mut().find(serves).into_iter().for_each(|search| search.goals.push(goal));
    }
    let blurred = |Search { reduction, goals, .. }: &Search| {
        let goals = goals.iter().copied().filter(|&goal| task.board.is_required(goal)).collect_vec();
        let refuter = Some(reduction.refuter(&goals, task.board)?);
        Some(Search { reduction: reduction.clone(), is_about_runs: false, refuter, goals })
    };
    searches.extend(searches.iter().filter_map(blurred).collect_vec());
    Ok(searches)
}

impl Search {
    fn run(&self, net: &Net, task: &Task) -> Result<(), Stop> {
        let goals = self.goals.iter().copied().filter(|&goal| task.board.is_open(goal));
        if let Some(refuter) = &self.refuter {
            return refuter.refute(task);
        } else if !self.is_about_runs {
            let searched = Searched::of(task, goals);
            return self.reduction.explore(&searched.probes(), false, &task.control, |mut model| {
                pnc_explicit::search(&mut model, &searched, task)
            });
        }
        let runs = Runs::of(task, goals);
        let conditions = runs.formulas.conditions().cloned().collect_vec();
        self.reduction.explore(&conditions, runs.needs_steps(net), &task.control, |model| {
            runs.decide_all(&mut runs.graph(Box::new(model), task)?, task)
        })
    }
}

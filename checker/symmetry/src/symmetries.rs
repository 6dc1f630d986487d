//! The symmetries of one net, and those of them that a question leaves.

use std::sync::Arc;

use itertools::Itertools;
use pnc_core::Question;
use pnc_net::{Expr, Net, Place, Type};
use rustc_hash::FxHashMap;

use crate::fold::{Folding, Members, fold, folded};
use crate::invariance::Invariance;
use crate::likeness::{Likeness, orbit, outline};
use crate::representatives::for_representatives;
use crate::shape::Shape;
use crate::vision::Vision;
use crate::{Group, Reduction};

/// A larger block is abridged, where that is sound.
pub const FEW_TWINS: usize = 64;

/// A net has several views if it has arrays of instances: as it is, and folded in one or two ways.
pub struct Symmetries(Vec<Arc<View>>);

struct View {
    net: Arc<Net>,
    folding: Option<Arc<Folding>>,
    /// These map firings to firings.
    of_rules: Group,
    /// These also leave the initial marking as it is.
    of_start: Group,
    /// The classes that are in no state. Permuting them saves nothing.
    idle: Vec<usize>,
    visions: Vec<Option<Vision>>,
    few: usize,
}

pub(crate) fn preserve_initial(group: &mut Group, place: &Place) {
    let counts = || place.initial.iter().map(|(_, count)| count);
    let is_full = place.ty.size() == Some(counts().count() as u64) && counts().all_equal();
    if !is_full {
        group.preserve(&place.ty, place.initial.iter().map(|(token, count)| (token.clone(), count)));
    }
}

/// The items of an array that is a key would have to move within the key.
fn pin_nested_keys(group: &mut Group, ty: &Type) {
    if let Type::Array(key, _) = ty
        && key.contains_type(&|part| matches!(part, Type::Array(..)))
    {
        group.pin_all(key);
    }
    ty.parts().into_iter().for_each(|part| pin_nested_keys(group, part));
}

/// What is left of a group by the types of all places, and by the initial tokens of some.
pub(crate) fn left_by_places<'n>(
    mut group: Group,
    net: &Net,
    some: impl Iterator<Item = &'n Place>,
) -> Group {
    net.places.iter().for_each(|place| pin_nested_keys(&mut group, &place.ty));
    some.for_each(|place| preserve_initial(&mut group, place));
    group
}

/// The places that have a flag of this value.
pub(crate) fn places_with<'n>(net: &'n Net, flags: &[bool], value: bool) -> impl Iterator<Item = &'n Place> {
    net.places.iter().zip(flags).filter(move |(_, flag)| **flag == value).map(|(place, _)| place)
}

/// The ways to fold a net's arrays of instances, for these questions and those that name no other labels.
pub(crate) fn foldings<'q>(
    net: &Arc<Net>,
    questions: impl Iterator<Item = &'q Question>,
) -> Vec<(Arc<Net>, Arc<Folding>)> {
    let Some(members) = Members::of(net, questions.filter_map(asked)) else { return Vec::new() };
    let types = [false, true].map(|coupled| members.families.types(net, coupled)).into_iter().dedup();
    types.filter_map(|types| fold(net, &members, &types)).map(|(net, it)| (net.into(), it.into())).collect()
}

impl Symmetries {
    /// A block of more than `few` values is abridged where that is sound.
    pub fn of(net: &Arc<Net>, few: Option<usize>) -> Symmetries {
        Symmetries(vec![View::of(net, None, few.unwrap_or(FEW_TWINS)).into()])
    }

    /// Adds the symmetries of arrays of instances, for these questions and those that name no other labels.
    pub fn with_arrays<'q>(&self, questions: impl Iterator<Item = &'q Question>) -> Symmetries {
        let View { net, few, .. } = &*self.0[0];
        let folded = foldings(net, questions).into_iter().map(|(net, it)| View::of(&net, Some(it), *few));
        let moving = folded.filter(|view| !view.of_rules.is_trivial()).map(Arc::new);
        Symmetries(self.0.iter().cloned().chain(moving).collect())
    }

    pub fn is_trivial(&self) -> bool {
        self.0.iter().all(|view| view.of_rules.is_trivial())
    }

    /// The largest reduction that is sound for a question.
    pub fn reduction(&self, question: &Question) -> Reduction {
        best(self.0.iter().filter_map(|view| view.reduction(question))).expect("the net itself is a view")
    }

    /// The largest reduction, if there is any, that leaves each of some expressions and every rate and weight
    /// as they are. Its classes are a lumping of the net's Markov process.
    pub fn lumping(net: &Arc<Net>, seen: &[Expr]) -> Option<Reduction> {
        let questions = seen.iter().cloned().map(Question::Reach).collect_vec();
        let all = Symmetries::of(net, Some(usize::MAX)).with_arrays(questions.iter());
        let reductions = all.0.iter().filter_map(|view| {
            // Folding merges only transitions whose timings are equal, and leaves those in terms of the outer net.
            let timings = view.net.transitions.iter().flat_map(|transition| transition.timing.exprs());
            let mut kept = seen.iter().chain(timings);
            let group = kept.try_fold(view.of_rules.clone(), |group, expr| {
                Some(view.keeping(&group, &view.folded(expr)?))
            })?;
            Some(view.by(group, vec![None; view.visions.len()]))
        });
        best(reductions.filter(|reduction| !reduction.group.is_trivial()))
    }

    /// Gives each question its likeness, or none if it names no value that moves.
    pub fn likenesses(&self) -> impl FnMut(&Question) -> Option<Likeness> {
        let mut groups = FxHashMap::default();
        move |question| {
            let kind = (
                std::mem::discriminant(question),
                matches!(question, Question::Extreme { highest: true, .. }),
            );
            self.0.iter().enumerate().rev().find_map(|(number, view)| {
                let (outline, named) = outline(&view.folded(asked(question)?)?, &view.of_start);
                let group = (!named.is_empty()).then(|| {
                    let kept = || view.keeping(&view.of_start, &outline).settled();
                    &*groups.entry((number, outline.clone())).or_insert_with(kept)
                })?;
                Some(Likeness { view: number, kind, orbit: orbit(&named, group), outline })
            })
        }
    }

    /// A check with the same verdict, whose quantifiers around temporal operators skip the values that
    /// are images of earlier ones.
    pub fn for_representatives(&self, check: &Expr) -> Expr {
        let view = &self.0[0];
        for_representatives(check, &view.keeping(&view.of_start, check).settled())
    }
}

fn best(reductions: impl Iterator<Item = Reduction>) -> Option<Reduction> {
    let is_better = |new: &Reduction, old: &Reduction| (new.pays, new.bits()) > (old.pays, old.bits() + 1e-6);
    reductions.reduce(|best, new| if is_better(&new, &best) { new } else { best })
}

pub(crate) fn asked(question: &Question) -> Option<&Expr> {
    match question {
        Question::Reach(expr)
        | Question::Extreme { value: expr, .. }
        | Question::Run(expr)
        | Question::Wait(expr) => Some(expr),
        Question::Count | Question::Classes => None,
    }
}

impl View {
    fn of(net: &Arc<Net>, folding: Option<Arc<Folding>>, few: usize) -> View {
        let mut invariance = Invariance::new(net, Group::of_all(net.places.iter().map(|place| &place.ty)));
        net.transitions.iter().for_each(|transition| invariance.rule(&transition.rule));
        let constant = if invariance.group.is_trivial() { Vec::new() } else { net.constant_places() };
        let changing = || places_with(net, &constant, false);
        let of_rules = left_by_places(invariance.group, net, places_with(net, &constant, true));
        let of_start = left_by_places(of_rules.clone(), net, changing());
        // Abridged twins are told apart by the order in which a token or a binding has them.
        let variables = net.transitions.iter().flat_map(|it| &it.rule.variables).map(|variable| &variable.ty);
        let has_sequences = changing()
            .map(|place| &place.ty)
            .chain(variables.filter(|ty| !of_rules.moving_in(ty).is_empty()))
            .all(|ty| Shape::of_sequence(ty, &of_rules).is_some());
        let visions = of_start.classes.iter().map(|freedom| {
            let is_large = freedom.blocks().iter().any(|block| block.len() > few);
            (is_large && has_sequences).then(|| Vision::of(net, freedom))?
        });
        let in_states = changing().flat_map(|place| of_rules.moving_in(&place.ty)).unique().collect_vec();
        let idle = (0..of_rules.classes.len()).filter(|class| !in_states.contains(class)).collect();
        View { net: net.clone(), folding, visions: visions.collect(), of_rules, of_start, idle, few }
    }

    fn keeping(&self, group: &Group, expr: &Expr) -> Group {
        let mut invariance = Invariance::new(&self.net, group.clone());
        invariance.expr(expr);
        invariance.group
    }

    /// Fairness is owed to each binding, which a class of states cannot follow if the binding moves.
    fn keep_fair_bindings(&self, group: &mut Group) {
        let is_fair = |label| self.net.fairness.iter().any(|fair| fair.label == label);
        let fair = self.net.transitions.iter().filter(|it| it.roles.iter().any(|role| is_fair(role.label)));
        fair.flat_map(|transition| &transition.rule.variables)
            .for_each(|variable| group.pin_all(&variable.ty));
    }

    fn folded(&self, expr: &Expr) -> Option<Expr> {
        folded(self.folding.as_deref(), expr)
    }

    fn reduction(&self, question: &Question) -> Option<Reduction> {
        let folded = match asked(question) {
            Some(expr) => Some(self.folded(expr)?),
            None => None,
        };
        let asked = folded.as_ref();
        let sees = |vision: &Vision| asked.is_none_or(|expr| vision.depth(expr).is_some());
        let visions: Vec<_> = self.visions.iter().map(|vision| vision.clone().filter(sees)).collect();
        // A verdict needs no more than a bisimulation, wherever the net starts.
        let mut group = match asked {
            Some(expr) if visions.iter().all(Option::is_none) => self.keeping(&self.of_rules, expr),
            Some(expr) => self.keeping(&self.of_start, expr),
            None => self.of_start.clone(),
        };
        if matches!(question, Question::Run(_)) {
            self.keep_fair_bindings(&mut group);
        }
        Some(self.by(group, visions))
    }

    fn by(&self, group: Group, visions: Vec<Option<Vision>>) -> Reduction {
        let (group, mut sure) = (group.settled(), self.of_start.clone());
        sure.meet(&group);
        self.idle.iter().for_each(|&class| sure.classes[class].pin());
        let (net, folding) = (self.net.clone(), self.folding.clone());
        Reduction { net, folding, pays: pays(&sure), group, visions, few: self.few }
    }
}

/// A class has at most as many states as there are permutations, and finding its state takes a few steps
/// for each value that moves.
pub(crate) fn pays(group: &Group) -> bool {
    let moving: u32 =
        group.classes.iter().filter(|freedom| freedom.moves()).map(|freedom| freedom.size()).sum();
    group.bits() >= f64::from(4 * moving.max(1)).log2()
}

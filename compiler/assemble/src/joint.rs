//! Transition fusion: parameters are unified, other variables stay apart, guards are conjoined and
//! arcs are summed.
//!
//! A joint transition is put together straight from its declared parts, however they nest, so the work
//! is no more than the size of the result.

use pnc_net::{Expr, LabelId, Name, Op, VarId};
use pnc_source::{Code, Diagnostic};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::body::with_variables;
use crate::drafts::{Draft, Drafts};

/// A variable is told from another of its name by its transition's path, unless that is longer than this.
const LONGEST_PATH: u32 = 16;

/// A transition that others are being added to.
pub(crate) struct Whole {
    pub draft: Draft,
    names: FxHashSet<Name>,
}

impl From<Draft> for Whole {
    fn from(draft: Draft) -> Whole {
        Whole { names: draft.body.rule.variables.iter().map(|it| it.name.clone()).collect(), draft }
    }
}

impl Drafts<'_> {
    /// A transition with all its parts. None if it or one of them is removed.
    pub fn whole(&mut self, top: LabelId) -> Option<Draft> {
        let tree = self.tree;
        if self.removed[top.index()] {
            return None;
        } else if tree.parts(top).next().is_none() {
            return Some(self.draft(top));
        }
        let mut whole = Whole::from(self.draft(top));
        let mut pending: Vec<_> = tree.parts(top).rev().map(|(part, given)| (top, part, given)).collect();
        let (mut joints, mut stated_by) = (FxHashMap::default(), top);
        while let Some((joint, part, arguments)) = pending.pop() {
            if self.removed[part.index()] {
                return None;
            } else if let Some(&earlier) = joints.get(&part) {
                let (instance, fusion) = tree.transitions[where_they_meet(&joints, earlier, joint).index()];
                let message = format!("`{}` stands twice in this fusion", self.name(part));
                self.report(instance, Diagnostic::new(Code::Fusion, fusion.span, message));
                return None;
            }
            joints.insert(part, joint);
            let new = numbering(whole.draft.body.rule.slots, &arguments);
            pending.extend(tree.parts(part).rev().map(|(inner, given)| {
                (part, inner, given.iter().map(|it| Some(with_variables(it.as_ref()?, &new))).collect())
            }));
            let draft = self.draft(part);
            let states = draft.body.priority.is_some() || draft.body.timing.is_some();
            if let Err(mut error) = self.merge(&mut whole, part, draft, &arguments) {
                let (instance, fusion) = tree.transitions[where_they_meet(&joints, stated_by, part).index()];
                error.span = fusion.span;
                self.report(instance, error);
                return None;
            }
            stated_by = if states { part } else { stated_by };
        }
        Some(whole.draft)
    }

    /// Adds `part`, which comes from `owner`. An argument is in terms of the whole's variables.
    pub fn merge(
        &self,
        whole: &mut Whole,
        owner: LabelId,
        mut part: Draft,
        arguments: &[Option<Expr>],
    ) -> Result<(), Diagnostic> {
        let offset = whole.draft.body.rule.slots;
        let new = numbering(offset, arguments);
        let equalities: Vec<Expr> = (part.body.rule.variables.iter().zip(arguments))
            .filter_map(|(parameter, argument)| {
                let argument = argument.clone().filter(|argument| argument.as_variable().is_none())?;
                Some(Expr::logic(Op::Eq, [Expr::variable(new(parameter.id), parameter.ty.clone()), argument]))
            })
            .collect();
        part.body.rule.variables.retain(|variable| unified(arguments, variable.id).is_none());
        if part.body.rule.slots > 0 {
            part.body.renumber_variables(&new);
        }
        part.body.rule.slots += offset;
        part.body.rule.guards.extend(equalities);
        for variable in part.body.rule.variables.iter_mut().filter(|variable| !variable.name.is_empty()) {
            if !whole.names.insert(variable.name.clone()) {
                let (instance, own) = self.tree.transitions[owner.index()];
                variable.name = match self.tree.node(instance).depth > LONGEST_PATH {
                    true => format!("{}#{}.{}", own.name, instance.0, variable.name).into(),
                    false => format!("{}.{}", self.name(owner), variable.name).into(),
                };
            }
        }
        for argument in part.roles.iter_mut().flat_map(|role| &mut role.arguments) {
            *argument = with_variables(argument, &new);
        }
        whole.draft.roles.extend(part.roles);
        whole.draft.body.absorb(part.body)
    }
}

/// The whole's variable that a part's parameter is one with.
fn unified(arguments: &[Option<Expr>], parameter: VarId) -> Option<VarId> {
    arguments.get(parameter.index())?.as_ref()?.as_variable()
}

/// The numbers of a part's variables in a whole that has `offset` of its own.
fn numbering(offset: u32, arguments: &[Option<Expr>]) -> impl Fn(VarId) -> VarId {
    move |id| unified(arguments, id).unwrap_or(VarId(id.0 + offset))
}

/// The innermost joint transition that holds both, given the one that holds each part.
fn where_they_meet(joints: &FxHashMap<LabelId, LabelId>, one: LabelId, other: LabelId) -> LabelId {
    let outwards = |part| std::iter::successors(Some(part), |part| joints.get(part).copied());
    let around_one: FxHashSet<LabelId> = outwards(one).collect();
    outwards(other).find(|joint| around_one.contains(joint)).expect("both are parts of one transition")
}

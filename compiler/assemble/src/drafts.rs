//! The transitions of all instances, with what `extend` and `remove` do to them.
//!
//! A draft names places as they were declared, before any fusion. Only a transition that some
//! statement changes has a copy of its own before the flat net is written.

use pnc_net::{ArcKind, InstanceId, LabelId, NetArc, PlaceId, Role, Rule, VarId};
use pnc_source::{Code, Diagnostic, Span};
use rustc_hash::FxHashMap;

use crate::body::{is_damaged, uses};
use crate::places::Classes;
use crate::tree::{Node, Problems, Tree};
use crate::{Body, Edit};

/// A transition on its way into the flat net.
#[derive(Clone)]
pub(crate) struct Draft {
    pub body: Body,
    pub roles: Vec<Role>,
}

/// A variable that a removed arc gave its value.
struct Loose {
    label: LabelId,
    variable: VarId,
    instance: InstanceId,
    removal: Span,
}

pub(crate) struct Drafts<'a> {
    pub tree: &'a Tree<'a>,
    pub problems: &'a mut Problems,
    pub fires_alone: Vec<bool>,
    pub removed: Vec<bool>,
    changed: FxHashMap<LabelId, Draft>,
    loose: Vec<Loose>,
}

impl<'a> Drafts<'a> {
    pub fn new(tree: &'a Tree<'a>, problems: &'a mut Problems) -> Drafts<'a> {
        let mut fires_alone: Vec<bool> = tree.transitions.iter().map(|(_, own)| !own.passive).collect();
        // A target is a transition of the net until the steps are built.
        for (_, node) in tree.each() {
            node.module
                .signals
                .iter()
                .for_each(|it| fires_alone[node.label(it.target.transition).index()] = true);
        }
        let removed = vec![false; tree.transitions.len()];
        Drafts { tree, problems, fires_alone, removed, changed: FxHashMap::default(), loose: Vec::new() }
    }

    /// A transition as it is now. A joint one is without its parts.
    pub fn draft(&self, label: LabelId) -> Draft {
        self.changed.get(&label).cloned().unwrap_or_else(|| as_declared(self.tree, label))
    }

    pub fn draft_mut(&mut self, label: LabelId) -> &mut Draft {
        self.changed.entry(label).or_insert_with(|| as_declared(self.tree, label))
    }

    pub fn name(&self, label: LabelId) -> String {
        self.tree.label_name(label)
    }

    pub fn report(&mut self, instance: InstanceId, error: Diagnostic) {
        self.problems.report(self.tree, instance, error.span, || error);
    }

    /// Applies one module's edits, after those of its instances. It removes arcs before it adds any,
    /// so that an arc can be replaced.
    pub fn edit(&mut self, instance: InstanceId, node: &Node, classes: &mut Classes) {
        for (edit, span) in &node.module.edits {
            match *edit {
                Edit::RemoveTransition(slot) => self.removed[node.label(slot).index()] = true,
                Edit::RemoveArcs { place, transition } => {
                    let root = classes.root(node.place(place));
                    let goes = &mut |place| classes.root(place) == root;
                    self.remove_arcs(node.label(transition), goes, instance, *span);
                }
                _ => {}
            }
        }
        for (edit, _) in &node.module.edits {
            let Edit::Extend { transition, shared, more } = edit else { continue };
            let (mut more, body) = (Body::clone(more), &mut self.draft_mut(node.label(*transition)).body);
            let added = body.rule.slots.saturating_sub(*shared);
            more.renumber_places(&|slot| node.place(slot));
            more.renumber_variables(&|id| if id.0 < *shared { id } else { VarId(id.0 + added) });
            more.rule.slots += added;
            if let Err(error) = body.absorb(more) {
                self.report(instance, error);
            }
        }
    }

    fn remove_arcs(
        &mut self,
        label: LabelId,
        goes: &mut impl FnMut(PlaceId) -> bool,
        instance: InstanceId,
        span: Span,
    ) {
        let rule = &self.draft_mut(label).body.rule;
        let each = rule.each.iter().find(|each| goes(each.place())).map(|each| each.span);
        let explained = is_damaged(rule) || rule.all_arcs().any(|arc| goes(arc.place));
        self.drop_arcs(label, goes, instance, span);
        let refusal =
            |reason| Diagnostic::new(Code::Removal, span, format!("`{}` {reason}", self.name(label)));
        let error = match each {
            Some(each) => {
                refusal("goes through this place with `for each`, which is no arc").label(each, "this one")
            }
            None if explained => return,
            None if self.tree.transitions[label.index()].1.joint.is_some() => {
                refusal("has no arc of its own on this place").help("remove the arc from one of its parts")
            }
            None => refusal("has no arc on this place"),
        };
        self.report(instance, error);
    }

    /// Drops the arcs of removed places, once no edit can add any more.
    pub fn drop_removed_places(&mut self, classes: &mut Classes) {
        for label in LabelId::up_to(if classes.has_removals() { self.removed.len() } else { 0 }) {
            let mut places: Vec<PlaceId> =
                self.draft(label).body.rule.all_arcs().map(|arc| arc.place).collect();
            places.dedup();
            for removed in places {
                if let Some((instance, span)) = classes.removal(removed) {
                    self.drop_arcs(label, &mut |place| place == removed, instance, span);
                }
            }
        }
    }

    fn drop_arcs(
        &mut self,
        label: LabelId,
        goes: &mut impl FnMut(PlaceId) -> bool,
        instance: InstanceId,
        removal: Span,
    ) {
        let rule = &mut self.draft_mut(label).body.rule;
        let lists = [&mut rule.arcs].into_iter().chain(rule.each.iter_mut().map(|each| &mut each.body.arcs));
        let mut gone = Vec::new();
        lists.for_each(|arcs| gone.extend(arcs.extract_if(.., |arc| goes(arc.place))));
        let loose =
            gone.iter().flat_map(given_by).map(|variable| Loose { label, variable, instance, removal });
        self.loose.extend(loose);
    }

    /// A variable that only removed arcs gave a value goes with them. It must not become a free choice.
    pub fn drop_loose_variables(&mut self) {
        for Loose { label, variable, instance, removal } in std::mem::take(&mut self.loose) {
            if variable.index() < self.tree.transitions[label.index()].1.parameters
                || self.removed[label.index()]
            {
                continue;
            }
            let body = &mut self.draft_mut(label).body;
            let (is_in_timing, rule) = (body.timing_uses(variable), &mut body.rule);
            let declared =
                rules(rule).find_map(|rule| rule.variable(variable)).filter(|it| it.is_free()).cloned();
            let still_given = rule.all_arcs().flat_map(given_by).any(|given| given == variable);
            let Some(declared) = declared.filter(|_| !still_given && !is_damaged(rule)) else { continue };
            if is_in_timing || uses(rule, variable) {
                let message =
                    format!("without this arc, `{}` has no value for `{}`", self.name(label), declared.name);
                let error = Diagnostic::new(Code::Removal, removal, message)
                    .label(declared.span, "it came from here");
                self.report(instance, error.help("make it a parameter, or add another arc with `extend`"));
            } else {
                rule.variables.retain(|it| it.id != variable);
                rule.each.iter_mut().for_each(|each| each.body.variables.retain(|it| it.id != variable));
            }
        }
    }
}

fn as_declared(tree: &Tree, label: LabelId) -> Draft {
    let (instance, own) = tree.transitions[label.index()];
    let (node, mut body) = (tree.node(instance), own.body.clone());
    body.renumber_places(&|slot| node.place(slot));
    // A joint transition without a name goes by those of its parts.
    let role = (!own.name.is_empty()).then(|| Role {
        label,
        arguments: own.parameters().iter().map(|parameter| parameter.expr()).collect(),
    });
    Draft { body, roles: role.into_iter().collect() }
}

fn given_by(arc: &NetArc) -> Vec<VarId> {
    if matches!(arc.kind, ArcKind::Take | ArcKind::Read) { arc.token.matched_variables() } else { Vec::new() }
}

/// A rule, and the bodies of its `for each`.
fn rules(rule: &Rule) -> impl Iterator<Item = &Rule> {
    [rule].into_iter().chain(rule.each.iter().map(|each| &each.body))
}

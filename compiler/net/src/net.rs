//! The flat net. Every part knows its origin, so results come back in the user's names.

use std::sync::Arc;

use itertools::Itertools;
use pnc_source::{Span, index_type};
use rustc_hash::FxHashSet;

use crate::{
    Approximation, Bag, Binding, Definition, Expr, Frame, Marking, Name, Narration, Number, Op, Participant,
    Rule, Sender, Settled, Temporal, Timing, Type, Variable, Window,
};

index_type!(
    /// A place's position in the net that issued it.
    pub PlaceId
);
index_type!(
    /// A transition's position in the net that issued it.
    pub TransitionId
);
index_type!(
    /// A label's position in the net that issued it.
    pub LabelId
);
index_type!(
    /// An instance's position in the net that issued it. Instance 0 is the scenario.
    pub InstanceId
);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    pub instance: InstanceId,
    pub name: Name,
    pub span: Span,
}

impl Origin {
    /// For a node of the scenario itself.
    pub fn top(name: impl Into<Name>, span: Span) -> Origin {
        Origin { instance: InstanceId(0), name: name.into(), span }
    }

    pub fn path_among(&self, instances: &[Instance]) -> String {
        self.instance
            .lineage(instances)
            .into_iter()
            .map(|instance| &instance.origin.name)
            .chain([&self.name])
            .join(".")
    }
}

impl InstanceId {
    /// The instances from the scenario down to this one, without the scenario.
    pub fn lineage(self, instances: &[Instance]) -> Vec<&Instance> {
        let up = std::iter::successors(Some(self), |inner| Some(instances[inner.index()].origin.instance));
        let mut lineage: Vec<_> =
            up.take_while(|instance| instance.0 != 0).map(|id| &instances[id.index()]).collect();
        lineage.reverse();
        lineage
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instance {
    pub origin: Origin,
    pub module: Name,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub origin: Origin,
    pub ty: Type,
    pub initial: Bag,
    /// The other places that were fused into this one.
    pub aliases: Vec<Origin>,
}

impl Place {
    /// The middle one of the instances that share it, which are numbered along their tree. One that only
    /// holds the others does not count.
    pub fn central_instance(&self, instances: &[Instance]) -> InstanceId {
        let sharers = || self.aliases.iter().chain([&self.origin]).map(|origin| origin.instance);
        let parents: FxHashSet<_> = sharers().map(|own| instances[own.index()].origin.instance).collect();
        let users = sharers().filter(|own| !parents.contains(own)).sorted_unstable().collect_vec();
        users.get(users.len() / 2).copied().unwrap_or(self.origin.instance)
    }
}

/// A transition as the user declared or named it. It stands for every transition of the flat net
/// that it became part of: none, one, or several joint ones.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    pub origin: Origin,
    pub parameters: Vec<Type>,
}

/// The part that a label plays in a transition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Role {
    pub label: LabelId,
    /// A variable for each of the label's parameters. It has no value if its definition faults.
    pub arguments: Vec<Expr>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Transition {
    /// A joint transition that was given no name has an empty one here.
    pub origin: Origin,
    pub roles: Vec<Role>,
    pub rule: Rule,
    pub priority: i64,
    pub timing: Timing,
    /// The spontaneous transition and then those that it forces. Empty if it stands for itself alone.
    pub parts: Vec<Arc<Participant>>,
}

impl Transition {
    /// If it is one of the steps of a transition that sends signals.
    pub fn sender(&self) -> Option<&Sender> {
        self.parts.first()?.sender.as_deref()
    }

    pub fn plays(&self, label: LabelId) -> bool {
        self.roles.iter().any(|role| role.label == label)
    }

    /// Whether a variable tells its bindings apart. A `let` only names a value, but a parameter counts
    /// even where a signal defines it.
    pub fn is_telling(&self, variable: &Variable) -> bool {
        let mut arguments = self.roles.iter().flat_map(|role| &role.arguments);
        !matches!(variable.definition, Definition::Let(_))
            || arguments.any(|argument| argument.variables().contains(&variable.id))
            || self.parts.iter().any(|part| part.key.contains(&variable.id))
    }

    /// A binding with only the values that tell it from others.
    pub fn telling(&self, frame: &Frame) -> Binding {
        let value = |it: &Variable| frame.get(it.id).filter(|_| self.is_telling(it))?.clone().ok();
        self.rule.variables.iter().map(value).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PropertyKind {
    Check,
    Measure,
    /// A check that every net gets without asking.
    BuiltIn,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Property {
    pub origin: Origin,
    pub kind: PropertyKind,
    pub formula: Expr,
    pub requirements: Vec<Name>,
    /// What the compiler knows of it that the formula no longer shows.
    pub notes: Vec<String>,
    pub settled: Vec<Settled>,
}

impl Property {
    pub fn new(name: impl Into<Name>, kind: PropertyKind, formula: Expr) -> Property {
        Property {
            origin: Origin::top(name, Span::NONE),
            kind,
            formula,
            requirements: Vec::new(),
            notes: Vec::new(),
            settled: Vec::new(),
        }
    }

    /// Where a constant in its formula comes from, if there is more to that than its span tells.
    pub fn settled(&self, node: &Expr) -> Option<&Settled> {
        self.settled.iter().find(|settled| settled.node.identity() == node.identity())
    }

    /// No reachable firing faults.
    pub fn in_range() -> Property {
        let formula = Expr::temporal(Temporal::Always, [Expr::logic(Op::Faulty, []).negated()]);
        Property::new("in_range", PropertyKind::BuiltIn, formula)
    }

    /// From every state of a timed net, time can go on.
    pub fn time_passes() -> Property {
        let window = Some(Window { from: Number::ONE, to: Number::ONE }.into());
        let passes = Expr::logic(Op::Temporal(Temporal::Eventually, window), [Expr::truth(true)]);
        let formula = Expr::temporal(Temporal::Always, [Expr::temporal(Temporal::Some, [passes])]);
        Property::new("time_passes", PropertyKind::BuiltIn, formula)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fairness {
    pub label: LabelId,
    pub strong: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Net {
    pub instances: Vec<Instance>,
    pub places: Vec<Place>,
    pub labels: Vec<Label>,
    pub transitions: Vec<Transition>,
    pub properties: Vec<Property>,
    pub fairness: Vec<Fairness>,
    /// Only if it has components.
    pub narration: Option<Arc<Narration>>,
    /// Only if it computes with cells.
    pub approximation: Option<Arc<Approximation>>,
}

impl Net {
    pub fn new(name: impl Into<Name>, span: Span) -> Net {
        let name = name.into();
        let scenario = Instance { origin: Origin::top(name.clone(), span), module: name };
        let (places, labels, transitions, properties, fairness) = Default::default();
        let (instances, narration, approximation) = (vec![scenario], None, None);
        Net { instances, places, labels, transitions, properties, fairness, narration, approximation }
    }

    pub fn name(&self) -> &Name {
        &self.instances[0].module
    }

    pub fn add_place(&mut self, origin: Origin, ty: Type, initial: Bag) -> PlaceId {
        self.places.push(Place { origin, ty, initial, aliases: Vec::new() });
        PlaceId::at(self.places.len() - 1)
    }

    /// Adds a transition with a label of its own, whose parameters are its first variables.
    pub fn add_transition(
        &mut self,
        origin: Origin,
        mut rule: Rule,
        parameters: usize,
        priority: i64,
    ) -> TransitionId {
        rule.normalise(&|place| self.place(place).ty.clone());
        let parameters = &rule.variables[..parameters];
        let role = Role {
            label: LabelId::at(self.labels.len()),
            arguments: parameters.iter().map(|it| it.expr()).collect(),
        };
        self.labels.push(Label {
            origin: origin.clone(),
            parameters: parameters.iter().map(|it| it.ty.clone()).collect(),
        });
        self.transitions.push(Transition {
            origin,
            roles: vec![role],
            rule,
            priority,
            ..Transition::default()
        });
        TransitionId::at(self.transitions.len() - 1)
    }

    pub fn place(&self, place: PlaceId) -> &Place {
        &self.places[place.index()]
    }

    pub fn transition(&self, transition: TransitionId) -> &Transition {
        &self.transitions[transition.index()]
    }

    pub fn label(&self, label: LabelId) -> &Label {
        &self.labels[label.index()]
    }

    pub fn place_ids(&self) -> impl DoubleEndedIterator<Item = PlaceId> + Clone + use<> {
        PlaceId::up_to(self.places.len())
    }

    pub fn transition_ids(&self) -> impl DoubleEndedIterator<Item = TransitionId> + Clone + use<> {
        TransitionId::up_to(self.transitions.len())
    }

    pub fn initial_marking(&self) -> Marking {
        self.places.iter().map(|place| place.initial.clone()).collect()
    }

    /// The transitions of each priority, the highest first.
    pub fn priority_levels(&self) -> Vec<Vec<TransitionId>> {
        self.by_priority(self.transition_ids())
    }

    pub(crate) fn by_priority(
        &self,
        transitions: impl Iterator<Item = TransitionId>,
    ) -> Vec<Vec<TransitionId>> {
        let rank = |&id: &TransitionId| std::cmp::Reverse(self.transition(id).priority);
        transitions.sorted_by_key(rank).chunk_by(rank).into_iter().map(|(_, level)| level.collect()).collect()
    }

    /// If runs are fair to a transition, whether strongly.
    pub fn fairness_to(&self, transition: &Transition) -> Option<bool> {
        let own = self.fairness.iter().filter(|fair| transition.plays(fair.label));
        own.map(|fair| fair.strong).max()
    }

    /// For each place, whether its tokens never change.
    pub fn constant_places(&self) -> Vec<bool> {
        let mut constant = vec![true; self.places.len()];
        for place in self.transitions.iter().flat_map(|transition| transition.rule.writes()) {
            constant[place.index()] = false;
        }
        constant
    }

    /// The functions that its transitions and properties call, and those that these call.
    pub fn functions(&self) -> Vec<Arc<crate::Function>> {
        let mut pending = self.properties.iter().map(|property| property.formula.clone()).collect_vec();
        self.transitions.iter().for_each(|it| it.rule.exprs(&mut |expr| pending.push(expr.clone())));
        let (mut functions, mut known) = (Vec::new(), FxHashSet::default());
        while let Some(expr) = pending.pop() {
            expr.visit(&mut |node| match node.op() {
                Op::Call(function) if known.insert(function.span) => {
                    pending.push(function.body.clone());
                    functions.push(function.clone());
                }
                _ => {}
            });
        }
        functions
    }

    /// Whether some firing might fault, judged by the types alone.
    pub fn may_fault(&self) -> bool {
        self.transitions.iter().any(|transition| {
            let mut fallible = false;
            transition.rule.exprs(&mut |expr| fallible |= expr.may_fault());
            fallible
                || transition.rule.all_arcs().any(|arc| {
                    let ty = &self.place(arc.place).ty;
                    let fits = arc.kind != crate::ArcKind::Put || arc.token.surely_in(ty);
                    !fits || !arc.count.surely_in(&Type::Range(0, i64::MAX))
                })
        })
    }

    /// A node's name as the scenario would write it: `road.lane[2].at`.
    pub fn path(&self, origin: &Origin) -> String {
        origin.path_among(&self.instances)
    }

    /// Whether the user declared it as a place, and not as a variable or not at all.
    pub fn is_declared_place(&self, place: PlaceId) -> bool {
        self.narration.as_ref().is_none_or(|it| place < it.first_generated_place && !it.is_variable(place))
    }

    pub fn is_declared_label(&self, label: LabelId) -> bool {
        self.narration.as_ref().is_none_or(|it| label < it.first_generated_label)
    }

    pub fn place_name(&self, place: PlaceId) -> String {
        self.path(&self.place(place).origin)
    }

    pub fn label_name(&self, label: LabelId) -> String {
        self.path(&self.label(label).origin)
    }

    /// A transition's name, without those that it forces.
    pub fn spontaneous_name(&self, transition: TransitionId) -> String {
        let own = self.transition(transition).parts.first();
        own.map_or_else(|| self.transition_name(transition), |own| own.name.clone())
    }

    /// A transition's name; a joint one that has none goes by its parts.
    pub fn transition_name(&self, transition: TransitionId) -> String {
        let transition = self.transition(transition);
        if let [first, forced @ ..] = &transition.parts[..] {
            let arrow = if forced.is_empty() { "" } else { " -> " };
            return format!("{}{arrow}{}", first.name, forced.iter().map(|part| &part.name).join(", "));
        } else if !transition.origin.name.is_empty() {
            return self.path(&transition.origin);
        }
        transition.roles.iter().map(|role| self.label_name(role.label)).join(" + ")
    }
}

impl Expr {
    /// Whether its value, if it has one, is surely a value of `ty`.
    pub fn surely_in(&self, ty: &Type) -> bool {
        match (self.op(), ty) {
            (Op::Const(value), _) => ty.contains(value),
            (Op::Build, Type::Product(product)) => {
                self.args().iter().zip(&product.parts).all(|(arg, part)| arg.surely_in(part))
            }
            (Op::If, _) => self.arg(1).surely_in(ty) && self.arg(2).surely_in(ty),
            _ => ty.includes(self.ty()),
        }
    }
}

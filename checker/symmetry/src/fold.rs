//! Folds arrays of instances into colours, so that their symmetry is found like any other.
//!
//! The places of a family become one, whose tokens start with the indices. Transitions that differ only
//! in indices become one that reads them from a table. The folded net has the same states and firings.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use pnc_net::{
    ArcKind, Bag, Binding, Expr, Fairness, Label, LabelId, Marking, Move, Net, NetArc, Op, Origin, PlaceId,
    Role, Transition, TransitionId, Type, Value, Variable,
};
use pnc_source::Span;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::families::{Families, Member};
use crate::folder::Folder;
use crate::roll::{Index, Roller, constant, first_unused, tuple};

/// The first two labels stand for all that are weakly and strongly fair.
fn fair_label(strong: bool) -> LabelId {
    LabelId(strong.into())
}

pub(crate) struct Folding {
    pub outer: Arc<Net>,
    pub types: Vec<Type>,
    /// For each place of the outer net, and each label that a question names, what it has become.
    pub places: Vec<(PlaceId, Vec<Index>)>,
    pub labels: FxHashMap<LabelId, (LabelId, Vec<Index>)>,
    /// The way back, from a place or a transition with its indices.
    outer_places: Vec<(usize, FxHashMap<Vec<Value>, PlaceId>)>,
    outer_transitions: Vec<(usize, FxHashMap<Vec<Value>, TransitionId>)>,
    /// Places beyond these are an abridgement's.
    own_places: usize,
}

/// The nodes of a net as members of families.
pub(crate) struct Members<'n> {
    pub families: Families<'n>,
    places: Vec<Member>,
    labels: Vec<(LabelId, Member)>,
}

impl<'n> Members<'n> {
    pub fn of<'e>(net: &'n Net, questions: impl Iterator<Item = &'e Expr>) -> Option<Members<'n>> {
        let (mut families, mut named) = (Families::of(net)?, Vec::new());
        for question in questions {
            question.visit(&mut |node| {
                if let Op::Enabled(label) | Op::Fires(label) = node.op() {
                    named.push(*label);
                }
            });
        }
        let places = net.places.iter().map(|place| families.place(place)).collect();
        // All of a family are kept if one is, or their transitions would differ.
        let all = LabelId::up_to(if named.is_empty() { 0 } else { net.labels.len() });
        let mut labels = all.map(|label| (label, families.member(&net.label(label).origin))).collect_vec();
        let outlines: FxHashSet<usize> = named.iter().map(|label| labels[label.index()].1.0).collect();
        labels.retain(|(_, (outline, _))| outlines.contains(outline));
        Some(Members { families, places, labels })
    }
}

fn values(indices: &[Index]) -> Vec<Value> {
    indices.iter().map(|(_, value)| value.clone()).collect()
}

/// A token of a family's place. A plain one is its indices alone.
pub(crate) fn indexed(indices: &[Index], token: Expr) -> Expr {
    let own = (indices.is_empty() || *token.ty() != Type::Unit).then_some(token);
    tuple(indices.iter().map(constant).chain(own).collect())
}

/// A question about the outer net, as one about the net that may have been folded from it.
pub(crate) fn folded(folding: Option<&Folding>, expr: &Expr) -> Option<Expr> {
    folding.map_or_else(|| Some(expr.clone()), |folding| folding.expr(expr))
}

fn bag_of(tokens: Vec<(Value, u64)>) -> Bag {
    Bag::from_counts(tokens).expect("the tokens come from other bags, and are all different")
}

/// `types` has the type of each outline's indices. None if a type would be too large.
pub(crate) fn fold(outer: &Arc<Net>, members: &Members, types: &[Type]) -> Option<(Net, Folding)> {
    let typed = |(_, indices): &Member| -> Vec<Index> {
        indices
            .iter()
            .map(|&(outline, position)| (types[outline].clone(), u64::from(position).into()))
            .collect()
    };
    let (places, labels, outer_places, outer_transitions) = Default::default();
    let types = types.iter().filter(|ty| **ty != Type::Unit).unique().cloned().collect();
    let mut folding = Folding {
        outer: outer.clone(),
        types,
        places,
        labels,
        outer_places,
        outer_transitions,
        own_places: 0,
    };
    let mut net = Net::new(outer.name().clone(), Span::NONE);
    folding.fold_places(&mut net, members.places.iter().map(|member| (member.0, typed(member))))?;
    for strong in [false, true] {
        net.labels.push(Label { origin: Origin::default(), parameters: Vec::new() });
        net.fairness.push(Fairness { label: fair_label(strong), strong });
    }
    let mut known = FxHashMap::default();
    for (label, member) in &members.labels {
        let (indices, own) = (typed(member), &outer.label(*label).parameters);
        let folded = *known.entry((member.0, own)).or_insert_with(|| {
            let parameters = indices.iter().map(|(ty, _)| ty).chain(own).cloned().collect();
            net.labels.push(Label { origin: Origin::default(), parameters });
            LabelId::at(net.labels.len() - 1)
        });
        folding.labels.insert(*label, (folded, indices));
    }
    let mut named = folding.labels.values().map(|(label, indices)| (label, values(indices)));
    named.all_unique().then_some(())?;
    folding.fold_transitions(&mut net)?;
    folding.own_places = net.places.len();
    Some((net, folding))
}

impl Folding {
    fn fold_places(
        &mut self,
        net: &mut Net,
        members: impl Iterator<Item = (usize, Vec<Index>)>,
    ) -> Option<()> {
        let (mut known, mut tokens) = (FxHashMap::default(), Vec::<Vec<_>>::new());
        for ((id, place), (outline, indices)) in self.outer.place_ids().zip(&self.outer.places).zip(members) {
            let ty = indexed(&indices, Expr::wildcard(place.ty.clone())).ty().clone();
            // Names need not be unique, and two places that have the same one must stay two.
            let key = (outline, place.ty.clone(), ty.clone());
            let is_free =
                |folded: &PlaceId| !self.outer_places[folded.index()].1.contains_key(&values(&indices));
            let folded = known.get(&key).copied().filter(is_free).unwrap_or(PlaceId::at(net.places.len()));
            if folded.index() == net.places.len() {
                ty.size()?;
                known.insert(
                    key,
                    net.add_place(Origin::top(self.outer.place_name(id), Span::NONE), ty, Bag::default()),
                );
                self.outer_places.push((indices.len(), FxHashMap::default()));
                tokens.push(Vec::new());
            }
            for (token, count) in place.initial.iter() {
                let token = indexed(&indices, constant(&(place.ty.clone(), token.clone())));
                tokens[folded.index()].push((token.value()?.clone(), count));
            }
            self.outer_places[folded.index()].1.insert(values(&indices), id);
            self.places.push((folded, indices));
        }
        net.places.iter_mut().zip(tokens).for_each(|(place, tokens)| place.initial = bag_of(tokens));
        Some(())
    }

    fn fold_transitions(&mut self, net: &mut Net) -> Option<()> {
        let fair = self.outer.fairness.iter().map(|fair| (fair.label, fair.strong)).into_grouping_map().max();
        let mut alike = IndexMap::<u64, Vec<usize>, FxBuildHasher>::default();
        for (id, transition) in self.outer.transition_ids().zip(&self.outer.transitions) {
            let (outline, row) = self.outline(transition, &fair)?;
            let mut parts = Vec::new();
            outline.rule.exprs(&mut |expr| parts.push(expr));
            let places = outline.rule.arcs.iter().map(|arc| arc.place).collect_vec();
            let candidates = alike.entry(FxBuildHasher.hash_one((parts, places))).or_default();
            let fits = |&&at: &&usize| {
                net.transitions[at] == outline && !self.outer_transitions[at].1.contains_key(&row)
            };
            let at = candidates.iter().find(fits).copied().unwrap_or(net.transitions.len());
            if at == net.transitions.len() {
                candidates.push(at);
                net.transitions.push(outline);
                self.outer_transitions.push((transition.rule.variables.len(), FxHashMap::default()));
            }
            self.outer_transitions[at].1.insert(row, id);
        }
        for (at, (own, rows)) in self.outer_transitions.iter().enumerate() {
            let indices = net.transitions[at].rule.variables[*own..].iter().map(Variable::expr).collect_vec();
            if !indices.is_empty() {
                let token = tuple(indices);
                token.ty().size()?;
                let row = |row: &Vec<Value>| {
                    if let [only] = &row[..] { only.clone() } else { row.iter().cloned().collect() }
                };
                let table = net.add_place(
                    Origin::default(),
                    token.ty().clone(),
                    bag_of(rows.keys().map(|it| (row(it), 1)).collect()),
                );
                net.transitions[at].rule.arcs.push(NetArc::new(
                    ArcKind::Read,
                    table,
                    Expr::integer(1),
                    token,
                    Span::NONE,
                ));
            }
        }
        Some(())
    }

    /// A transition with a variable for each index that it names, and those indices.
    fn outline(
        &self,
        transition: &Transition,
        fair: &HashMap<LabelId, bool>,
    ) -> Option<(Transition, Vec<Value>)> {
        let mut folder = Folder::new(self, transition.rule.slots);
        let mut rule = folder.rule(&transition.rule)?;
        let (roller, mut named) = (&mut folder.roller, IndexMap::<Index, Variable, FxBuildHasher>::default());
        let mut without_indices = |expr: &Expr| {
            Roller::with_indices(&self.types, expr, &mut |index| {
                let variable =
                    |(ty, _): &Index| Variable::free(roller.fresh(ty.clone()).0, "", ty.clone(), Span::NONE);
                named.entry(index).or_insert_with_key(variable).expr()
            })
        };
        rule.map_exprs(&mut without_indices);
        let role = |role: &Role| {
            let (label, indices) = self.labels.get(&role.label)?;
            let arguments = indices.iter().map(constant).chain(role.arguments.iter().cloned());
            Some(Role {
                label: *label,
                arguments: arguments.map(|argument| without_indices(&argument)).collect(),
            })
        };
        let mut roles = transition.roles.iter().filter_map(role).collect_vec();
        let strong = transition.roles.iter().filter_map(|role| fair.get(&role.label)).max();
        roles.extend(strong.map(|&strong| Role { label: fair_label(strong), arguments: Vec::new() }));
        let (row, variables): (Vec<Index>, Vec<Variable>) = named.into_iter().unzip();
        rule.variables.extend(variables);
        rule.slots = roller.slots;
        // Only fairness asks who takes part in a step.
        let parts = if strong.is_some() { transition.parts.clone() } else { Vec::new() };
        Some((
            Transition { origin: Origin::default(), roles, rule, parts, ..transition.clone() },
            values(&row),
        ))
    }

    /// A question about the outer net, as one about the folded net. None if it names a label that was not kept.
    pub fn expr(&self, expr: &Expr) -> Option<Expr> {
        Folder::new(self, first_unused(expr)).expr(expr)
    }

    /// The places of an abridgement stay, after those of the outer net.
    pub fn marking(&self, folded: &Marking) -> Marking {
        let mut tokens = vec![Vec::new(); self.places.len()];
        for ((_, bag), (indices, places)) in folded.bags().zip(&self.outer_places) {
            let is_plain = places.values().any(|&place| self.outer.place(place).ty == Type::Unit);
            for (token, count) in bag.iter() {
                let parts = if *indices + usize::from(!is_plain) > 1 {
                    token.items()
                } else {
                    std::slice::from_ref(token)
                };
                let own = parts.get(*indices).cloned().unwrap_or(Value::Unit);
                tokens[places[&parts[..*indices]].index()].push((own, count));
            }
        }
        tokens
            .into_iter()
            .map(bag_of)
            .chain(folded.bags().skip(self.own_places).map(|(_, bag)| bag.clone()))
            .collect()
    }

    pub fn step(&self, (transition, mut binding): (TransitionId, Binding)) -> (TransitionId, Binding) {
        let (own, rows) = &self.outer_transitions[transition.index()];
        (rows[&binding.split_off(*own).into_iter().flatten().collect_vec()], binding)
    }

    pub fn unfold(&self, Move { step, to }: Move) -> Move {
        Move { step: step.map(|step| self.step(step)), to: to.map(|to| self.marking(&to)) }
    }

    /// The places of the outer net that a folded one stands for.
    pub fn places(&self, place: PlaceId) -> impl Iterator<Item = PlaceId> {
        self.outer_places
            .get(place.index())
            .into_iter()
            .flat_map(|(_, places)| places.values().copied())
            .sorted()
    }
}

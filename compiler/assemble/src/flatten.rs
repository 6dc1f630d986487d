//! From the graph of modules to one net.

use pnc_net::{Expr, Fairness, Label, LabelId, Net, Op, Origin, Property, Timing, Transition, Type};
use pnc_source::{Code, Diagnostic};
use rustc_hash::FxHashSet;

use crate::body::{counting_arcs_to_guards, with_places};
use crate::components::{self, Assembled, Links, Paths};
use crate::drafts::{Draft, Drafts};
use crate::places::{Classes, Places};
use crate::tree::{Problems, Tree};
use crate::{Design, cells, chance, signals};

/// The most instances, places and transitions, all counted together, that are flattened.
pub const MAX_NODES: u64 = 10_000_000;

/// The net and what was found on the way. The net means nothing if there is an error.
pub fn flatten(design: &Design) -> (Net, Vec<Diagnostic>) {
    let (mut net, mut diagnostics) = assemble(design, |net, assembled, problems| {
        components::lower(net, assembled, problems);
        chance::guard_amounts(net);
        if design.is_untimed {
            net.transitions.iter_mut().for_each(|transition| transition.timing = Timing::Free);
        }
        signals::lower(net, assembled, problems);
        cells::lower(net, assembled.tree, problems);
    });
    let is_whole = !diagnostics.iter().any(Diagnostic::is_error) && design.first_gap().is_none();
    // The properties that an untimed reading leaves out may be all that uses a place.
    if is_whole && design.module(design.scenario).harness.is_none() && !design.is_untimed {
        diagnostics.extend(unused_places(&net));
    }
    if is_whole {
        chance::put_instants_first(&mut net);
        diagnostics.extend(crate::time::meaningless_mixture(&net));
        diagnostics.extend(crate::properties_without_timing(&net, &net.properties));
    }
    (net, diagnostics)
}

/// The paths through a test, and the net of its places.
pub fn paths(design: &Design) -> Result<(Net, Paths), Vec<Diagnostic>> {
    let mut paths = None;
    let (net, diagnostics) = assemble(design, |net, assembled, problems| {
        signals::refuse_in_paths(assembled, problems);
        paths = components::paths(net, assembled, problems);
    });
    paths.map(|paths| (net, paths)).ok_or(diagnostics)
}

/// Hands the components to `finish`, unless there is an error by then.
fn assemble(
    design: &Design,
    finish: impl FnOnce(&mut Net, &Assembled, &mut Problems),
) -> (Net, Vec<Diagnostic>) {
    let scenario = design.module(design.scenario);
    let mut net = Net::new(scenario.name.clone(), scenario.span);
    if design.flat_size() > MAX_NODES {
        let message =
            format!("`{}` has more than {MAX_NODES} instances, places and transitions", scenario.name);
        return (net, vec![Diagnostic::new(Code::Limit, scenario.span, message)]);
    }
    let (tree, mut problems) = (Tree::of(design), Problems::default());
    let (mut classes, mut drafts) = (Classes::new(&tree), Drafts::new(&tree, &mut problems));
    for (instance, node) in tree.each().rev() {
        classes.settle(instance, node, drafts.problems);
        drafts.edit(instance, node, &mut classes);
    }
    drafts.drop_removed_places(&mut classes);
    drafts.drop_loose_variables();
    drafts.expand();
    let mut places = classes.finish(drafts.problems);
    let links = Links::of(&tree, design.gaps.statement, drafts.problems);
    let linked = links.transitions(&tree);
    linked.iter().for_each(|label| drafts.fires_alone[label.index()] = false);
    net.transitions = transitions(&mut drafts, &places);
    let offered =
        linked.into_iter().filter_map(|it| Some((it, transition(&mut drafts, it, &places)?))).collect();
    links.check_offered(&tree, &offered, drafts.problems);
    let removed = drafts.removed;
    net.labels = LabelId::up_to(tree.transitions.len())
        .zip(&tree.transitions)
        .map(|(label, (_, own))| Label {
            origin: tree.label_origin(label),
            parameters: own.parameters().iter().map(|parameter| parameter.ty.clone()).collect(),
        })
        .collect();
    let mut invariants = Vec::new();
    for (instance, node) in tree.each() {
        let mut flat = |property: &Property| {
            let formula = with_places(&property.formula, &|slot| places.id(node.place(slot)));
            let formula = formula.rename(&mut |op| match *op {
                Op::Enabled(slot) => Some(Op::Enabled(node.label(slot))),
                Op::Fires(slot) => Some(Op::Fires(node.label(slot))),
                _ => None,
            });
            places.check_reads(&tree, &formula, &mut problems);
            Property { origin: Origin { instance, ..property.origin.clone() }, formula, ..property.clone() }
        };
        // The checks of a component speak of its `run` blocks, which a test leaves out.
        let is_checked = !tree.is_test() || instance.index() == 0;
        net.properties.extend(node.module.properties.iter().filter(|_| is_checked).map(&mut flat));
        invariants.extend(node.module.invariants.iter().map(flat));
        for routine in node.module.transitions.iter().filter_map(|slot| slot.own()?.routine.as_ref()) {
            let flat = |expr: &_| with_places(expr, &|slot| places.id(node.place(slot)));
            routine.exprs(&mut |expr| places.check_reads(&tree, &flat(expr), &mut problems));
        }
        net.fairness.extend(
            node.module.fairness.iter().map(|fair| Fairness { label: node.label(fair.label), ..*fair }),
        );
    }
    net.places = std::mem::take(&mut places.flat);
    cells::refuse_in_components(&tree, &mut problems);
    if design.is_untimed {
        net.properties.retain(|property| !property.formula.contains(Op::needs_timing));
    }
    if design.first_gap().is_none() && problems.found.is_empty() {
        let assembled =
            Assembled { tree: &tree, places: &places, links: &links, offered, invariants, removed };
        finish(&mut net, &assembled, &mut problems);
    }
    net.instances = tree.instances;
    let mut diagnostics = problems.found;
    diagnostics.retain(|error| match error.code {
        Code::Removal => !design.gaps.statement,
        Code::MarkingClash => !design.gaps.init,
        _ => true,
    });
    (net, diagnostics)
}

/// Joint transitions are built last, so the order of `fuse`, `expand` and `extend` does not matter.
fn transitions(drafts: &mut Drafts, places: &Places) -> Vec<Transition> {
    let (tree, mut fires) = (drafts.tree, std::mem::take(&mut drafts.fires_alone));
    let labels = LabelId::up_to(fires.len());
    labels.clone().flat_map(|joint| tree.parts(joint)).for_each(|(part, _)| fires[part.index()] = false);
    let mut flat = Vec::with_capacity(fires.iter().filter(|&&fires| fires).count());
    flat.extend(
        labels.filter(|label| fires[label.index()]).filter_map(|label| transition(drafts, label, places)),
    );
    flat
}

fn transition(drafts: &mut Drafts, label: LabelId, places: &Places) -> Option<Transition> {
    let (tree, Draft { mut body, mut roles }) = (drafts.tree, drafts.whole(label)?);
    body.renumber_places(&|declared| places.id(declared));
    body.exprs(&mut |expr| places.check_reads(tree, expr, drafts.problems));
    counting_arcs_to_guards(&mut body.rule);
    // After an error an arc may still name a removed place.
    body.rule.normalise(&|place| places.flat.get(place.index()).map_or(Type::Any, |it| it.ty.clone()));
    body.rule.arcs.shrink_to_fit();
    roles.shrink_to_fit();
    Some(Transition {
        origin: tree.label_origin(label),
        roles,
        rule: body.rule,
        priority: body.priority.map_or(0, |(priority, _)| priority),
        timing: body.timing.map(|(timing, _)| timing).unwrap_or_default(),
        parts: Vec::new(),
    })
}

/// A declaration is reported only if none of its instances is used.
fn unused_places(net: &Net) -> Vec<Diagnostic> {
    let mut used: Vec<bool> = net.place_ids().map(|place| !net.is_declared_place(place)).collect();
    for transition in &net.transitions {
        transition.rule.all_arcs().for_each(|arc| used[arc.place.index()] = true);
        let mut note = |expr: &Expr| expr.places().into_iter().for_each(|place| used[place.index()] = true);
        transition.rule.exprs(&mut note);
        transition.timing.exprs().for_each(note);
    }
    net.properties
        .iter()
        .chain(net.narration.iter().flat_map(|narration| &narration.invariants))
        .flat_map(|property| property.formula.places())
        .for_each(|place| used[place.index()] = true);
    if used.iter().all(|&used| used) {
        return Vec::new();
    }
    let in_use = net.places.iter().zip(&used).filter(|(_, used)| **used);
    let mut settled: FxHashSet<_> =
        in_use.flat_map(|(place, _)| place.aliases.iter().chain([&place.origin])).map(|it| it.span).collect();
    let unused = net.places.iter().map(|place| &place.origin).filter(|origin| settled.insert(origin.span));
    unused
        .map(|origin| {
            Diagnostic::new(
                Code::Unused,
                origin.span,
                format!("no transition or property uses place `{}`", origin.name),
            )
        })
        .collect()
}

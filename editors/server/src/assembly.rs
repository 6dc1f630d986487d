//! Runs the scripts of a file's scenarios, as far as is cheap: for their errors, and for what becomes
//! of each node.

use std::collections::HashMap;

use itertools::Itertools;
use pnc_analysis::{Database, Db, File, Settings, statement_at};
use pnc_net::{Net, Origin, Place};
use pnc_source::{Code, Diagnostic, Span, abridged};

const MAX_VARIATIONS: usize = 32;
/// A larger net is not flattened, as that cannot be cancelled.
const MAX_NODES: u64 = 200_000;
const MAX_FACTS: usize = 3;

/// Sentences about the instances of each declaration.
pub type Facts = HashMap<Span, Vec<String>>;

pub fn run_scripts(db: &Database, file: File, facts: &mut Facts) -> Vec<Diagnostic> {
    let (settings, mut errors, mut runs, mut is_whole) = (Settings::default(), Vec::new(), Vec::new(), true);
    'scenarios: for scenario in pnc_analysis::scenarios(db, file) {
        let (variations, problems) = pnc_analysis::variations(db, &scenario, &settings);
        errors.extend(problems);
        is_whole &= variations.len() <= MAX_VARIATIONS;
        for (number, variation) in variations.iter().take(MAX_VARIATIONS).enumerate() {
            let mut assembly = pnc_analysis::assemble(db, variation, &settings);
            let design = assembly.design.take().filter(|design| design.flat_size() <= MAX_NODES);
            is_whole &= design.is_some();
            if let Some((net, found)) = design.as_ref().map(pnc_assemble::flatten) {
                assembly.diagnostics.extend(found);
                if number == 0 && !assembly.diagnostics.iter().any(Diagnostic::is_error) {
                    describe(db, &net, &assembly.varied_values(), facts);
                }
            }
            let is_hopeless =
                errors.iter().chain(&assembly.diagnostics).any(|error| error.code == Code::Limit);
            runs.push(assembly.into_findings(scenario.span()));
            if is_hopeless {
                is_whole = false;
                break 'scenarios;
            }
        }
    }
    // A variation that was left out might use what the others do not.
    errors.extend(
        pnc_source::distinct(pnc_analysis::agreed(runs)).into_iter().filter(|it| is_whole || it.is_error()),
    );
    errors
}

fn describe(db: &Database, net: &Net, values: &str, facts: &mut Facts) {
    let run =
        if values.is_empty() { net.name().to_string() } else { format!("{} with {values}", net.name()) };
    for (function, range) in crate::tables::ranges(db, net) {
        let known = facts.entry(function).or_default();
        known.extend((known.len() < MAX_FACTS).then(|| format!("In {run}, {range}.")));
    }
    let mut tell = |origin: &Origin, fact: &dyn Fn() -> String| {
        let known = facts.entry(origin.span).or_default();
        known
            .extend((known.len() < MAX_FACTS).then(|| format!("In {run}, {} {}.", net.path(origin), fact())));
    };
    let others = |all: &[&Origin], own: usize| {
        abridged((0..all.len() - 1).map(|at| net.path(all[at + usize::from(at >= own)])))
    };
    for place in &net.places {
        let all = [&place.origin].into_iter().chain(&place.aliases).collect_vec();
        for (position, own) in all.iter().enumerate() {
            tell(own, &|| match all.len() {
                1 => marking(place),
                _ => format!("is fused with {}, and {}", others(&all, position), marking(place)),
            });
        }
    }
    for joint in
        net.transitions.iter().filter(|transition| transition.roles.len() > 1 && transition.parts.len() < 2)
    {
        let all = joint.roles.iter().map(|role| &net.label(role.label).origin);
        let (whole, parts): (Vec<_>, Vec<_>) = all.partition(|origin| **origin == joint.origin);
        for own in whole.iter().filter(|origin| !origin.name.is_empty()) {
            tell(own, &|| format!("joins {}", abridged(parts.iter().map(|part| net.path(part)))));
        }
        for (position, own) in parts.iter().enumerate().filter(|_| parts.len() > 1) {
            tell(own, &|| format!("is fused with {}", others(&parts, position)));
        }
    }
}

/// A node that is reached through an interface has the facts of the nodes that stand for it.
pub fn share_with_interfaces(db: &Database, facts: &mut Facts) {
    let written = facts.keys().unique_by(|span| span.unit).filter(|span| statement_at(db, **span).is_some());
    let units = written.filter_map(|span| db.unit_of(*span));
    let pairs = units.flat_map(|unit| &pnc_analysis::index(db, unit).implementations).unique();
    let shared = pairs.filter_map(|(own, demand)| Some((*demand, facts.get(own)?.clone())));
    for (demand, all) in shared.into_group_map() {
        facts.insert(demand, all.into_iter().flatten().sorted().take(MAX_FACTS).collect());
    }
}

fn marking(place: &Place) -> String {
    let tokens = place.initial.iter().collect_vec().into_iter().map(|(value, count)| match count {
        1 => place.ty.show(value),
        _ => format!("{count} of {}", place.ty.show(value)),
    });
    match place.initial.total() {
        0 => "starts empty".into(),
        total if place.ty == pnc_net::Type::Unit => {
            format!("starts with {}", pnc_source::counted(total, "token"))
        }
        _ => format!("starts with {}", abridged(tokens)),
    }
}

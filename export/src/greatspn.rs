//! GreatSPN's `.net` and `.def`, as its editor saves them, and the queries of its model checker RGMEDD.

use itertools::Itertools;
use pnc_ground::Weight;

use crate::checks::{Claims, Logics, Notation, Statement, infix};
use crate::job::Job;
use crate::names::remark;
use crate::plain::{Features, Inhibitors, Nodes, Plain, outputs};
use crate::text::put_line;
use crate::{File, Result};

/// A weight from 20,000 on names a parameter.
const FEATURES: Features = Features { inhibitors: Inhibitors::Any, priorities: true, largest: 19_999 };
/// The numbers of a query are read in single precision.
const LOGICS: Logics =
    Logics { ctl: true, ctl_star: true, bounds: true, steps: false, fairness: false, largest: 1 << 24 };
/// The group with the next number is that of deterministic transitions.
const MOST_GROUPS: usize = 126;
/// No colours, and no rates that depend on the marking.
const DEFINITIONS: &str = "|256\n%\n|\n";

#[rustfmt::skip]
const RESERVED: &[&str] = &[
    "en", "bounds", "deadlock", "ndeadlock", "initial", "true", "True", "false", "False", "or", "and", "not", "xor",
    "A", "E", "U", "X", "F", "G", "EX", "EF", "EG", "AX", "AF", "AG", "possibly", "impossibly", "invariantly",
    "HAS_DEADLOCK", "has_deadlock", "QUASI_LIVENESS", "quasi_liveness", "STABLE_MARKING", "stable_marking",
    "LIVENESS", "liveness", "ONESAFE", "onesafe",
];

pub fn write(job: &Job) -> Result<Vec<File>> {
    let unfolding = job.unfold(job.net)?;
    let mut plain = Plain::new(job, &unfolding, FEATURES)?;
    if plain.ground.priority_levels().len() > MOST_GROUPS + 1 {
        return Err(job.refuse_net(format_args!("it has more than {} priorities", MOST_GROUPS + 1)));
    }
    plain.connect_transitions();
    let mut claims = Claims::of(job, &unfolding, LOGICS);
    claims.fill_bounds(|| plain.empty_place());
    let nodes = plain.named(|name| RESERVED.contains(&name));
    let mut files = vec![File::new("net", net(&plain, &nodes)), File::new("def", DEFINITIONS.into())];
    files.extend((!claims.all.is_empty()).then(|| File::new("ctl", queries(&claims, &nodes))));
    Ok(files)
}

/// The transitions of the lowest priority are exponential. Each higher one is a group of immediate ones.
fn net(plain: &Plain, nodes: &Nodes) -> String {
    let (ground, mut levels) = (&plain.ground, plain.ground.priority_levels());
    levels.reverse();
    let mut text = String::from("|0|\n|\n");
    put_line!(text, "f 0 {} 0 {} {} 0 0", ground.cell_count(), ground.action_count(), levels.len() - 1);
    // Places and transitions lie side by side on a square grid, each with its name beneath it.
    let width = ground.cell_count().max(ground.action_count()).isqrt() + 1;
    let position = |number: usize, shift: usize| {
        let (x, y) = (number % width * 2 + 1 + shift, number / width + 1);
        format!("{x}.0 {y}.0 {x}.0 {y}.3")
    };
    for (number, (name, tokens)) in nodes.places.iter().zip(&ground.initial).enumerate() {
        put_line!(text, "{name} {tokens} {} 0", position(number, 0));
    }
    for group in 1..levels.len() {
        put_line!(text, "G{group} 0.0 0.0 {group}");
    }
    let arcs = |text: &mut String, weights: &[Weight]| {
        weights.iter().for_each(|(cell, weight)| put_line!(text, "   {weight} {} 0 0", cell.index() + 1));
    };
    for (id, action) in ground.actions().sorted_by_key(|(_, action)| action.priority) {
        let (name, group) =
            (&nodes.transitions[id.index()], levels.partition_point(|&it| it < action.priority));
        put_line!(
            text,
            "{name} 1.0 1 {group} {} 0 {} 0.0 0.0 0",
            action.needs.len(),
            position(id.index(), 1)
        );
        arcs(&mut text, action.needs);
        for weights in [&outputs(action).collect_vec(), action.limits] {
            put_line!(text, "   {}", weights.len());
            arcs(&mut text, weights);
        }
    }
    text
}

fn queries(claims: &Claims, nodes: &Nodes) -> String {
    let name = |cell: pnc_ground::CellId| format!("#{}", nodes.places[cell.index()]);
    let at_most = infix(name);
    let (notation, mut text) = (Notation::usual(&claims.circuit, &at_most), String::new());
    for claim in &claims.all {
        let (language, query) = match &claim.statement {
            Statement::Ctl(formula) => ("CTL", notation.text(formula)),
            Statement::CtlStar(formula) => ("CTLSTAR", notation.text(formula)),
            Statement::Ltl { formula, .. } => ("LTL", notation.of_all_runs(formula)),
            Statement::Bound(cells) => {
                ("CTL", format!("bounds({})", cells.iter().copied().map(name).join(", ")))
            }
        };
        put_line!(
            text,
            "% {}\nFORMULA: {}\nLANGUAGE: {language}\n{query}\n",
            remark(&claim.meaning),
            claim.name
        );
    }
    text
}

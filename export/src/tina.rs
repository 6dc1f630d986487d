//! Tina's `.net`, and formulas for its checker `selt`. The grammars are in Tina's manual, under `formats`.

use itertools::Itertools;
use pnc_ground::{ActionId, Circuit, Weight};

use crate::checks::{self, Claims, Formula, Logics, Notation, Statement, infix};
use crate::job::Job;
use crate::names::identifier;
use crate::plain::{Features, Inhibitors, Nodes, Plain, outputs};
use crate::text::put_line;
use crate::{File, Result};

const LARGEST: i64 = i32::MAX as i64;
const FEATURES: Features = Features { inhibitors: Inhibitors::Any, priorities: true, largest: LARGEST };
const LOGICS: Logics =
    Logics { ctl: false, ctl_star: false, bounds: false, steps: true, fairness: true, largest: LARGEST };

#[rustfmt::skip]
const RESERVED: &[&str] = &[
    "net", "tr", "pl", "lb", "pr", "nt",
    "T", "F", "U", "V", "dead", "div", "sub", "le", "lt", "ge", "gt",
    "op", "infix", "prefix", "forget", "verb", "output", "source", "quit", "assert",
];

pub fn write(job: &Job) -> Result<Vec<File>> {
    let unfolding = job.unfold(job.net)?;
    let plain = Plain::new(job, &unfolding, FEATURES)?;
    let nodes = plain.named(|name| RESERVED.contains(&name));
    let claims = Claims::of(job, &unfolding, LOGICS);
    let formulas = (!claims.all.is_empty()).then(|| File::new("ltl", formulas(job, claims, &plain, &nodes)));
    Ok([File::new("net", net(&plain, &nodes))].into_iter().chain(formulas).collect())
}

fn net(plain: &Plain, nodes: &Nodes) -> String {
    let mut text = format!("net {{{}}}\n", identifier(plain.unfolding.net.name()));
    for (name, tokens) in nodes.places.iter().zip(&plain.ground.initial) {
        put_line!(text, "pl {name} ({tokens})");
    }
    let arc = |text: &mut String, kind: &str, (cell, weight): Weight| {
        text.extend([" ", &nodes.places[cell.index()]]);
        if (kind, weight) != ("*", 1) {
            text.extend([kind, &weight.to_string()]);
        }
    };
    for (id, action) in plain.ground.actions() {
        text.extend(["tr ", &nodes.transitions[id.index()]]);
        action.needs.iter().for_each(|&need| arc(&mut text, "*", need));
        action.limits.iter().for_each(|&limit| arc(&mut text, "?-", limit));
        text.push_str(" ->");
        outputs(action).for_each(|output| arc(&mut text, "*", output));
        text.push('\n');
    }
    let levels = plain.ground.priority_levels();
    for &level in &levels[..levels.len() - 1] {
        let those = |wanted: &dyn Fn(i64) -> bool| {
            let actions = plain.ground.actions().filter(|(_, action)| wanted(action.priority));
            actions.map(|(id, _)| &nodes.transitions[id.index()]).join(" ")
        };
        put_line!(text, "pr {} > {}", those(&|own| own == level), those(&|own| own < level));
    }
    text
}

fn formulas(job: &Job, Claims { all, mut circuit }: Claims, plain: &Plain, nodes: &Nodes) -> String {
    let fairness = fairness(job, plain, &mut circuit);
    let fires = |actions: &[ActionId]| {
        let mut cases =
            actions.iter().flat_map(|&action| &nodes.transitions[plain.cases_of(action)]).peekable();
        if cases.peek().is_none() { "F".into() } else { format!("({})", cases.join(" \\/ ")) }
    };
    let at_most = infix(|cell| nodes.places[cell.index()].clone());
    let notation = Notation {
        truths: ["F", "T"],
        deadlock: "dead",
        not: ["(- ", ")"],
        and: ["(", " /\\ ", ")"],
        or: ["(", " \\/ ", ")"],
        next: ["(() ", ")"],
        always: ["([] ", ")"],
        eventually: ["(<> ", ")"],
        fires: &fires,
        ..Notation::usual(&circuit, &at_most)
    };
    let mut text = String::new();
    for claim in all {
        let Statement::Ltl { formula, if_fair } = &claim.statement else { unreachable!("selt has only LTL") };
        let (name, mut formula) = (claim.name, notation.text(formula));
        if *if_fair {
            formula = format!("({} => {formula})", notation.text(&fairness));
        }
        // The manual knows no comments, so the name goes into the answer.
        put_line!(text, "assert {formula} \"{name}: TRUE\" \"{name}: FALSE\";");
    }
    text
}

/// That a run is fair.
fn fairness(job: &Job, plain: &Plain, circuit: &mut Circuit) -> Formula {
    let bindings = checks::fair_bindings(job, plain.unfolding);
    let outranked =
        if bindings.is_empty() { Default::default() } else { checks::outranked(plain.unfolding, circuit) };
    let again_and_again = |formula: Formula| formula.under(Formula::Eventually).under(Formula::Always);
    let mut each = Vec::new();
    for fair in bindings {
        let enabled = Formula::State(fair.enabled(plain.unfolding, &outranked, circuit));
        let excused = if fair.strong { !again_and_again(enabled) } else { again_and_again(!enabled) };
        each.push(Formula::junction(
            false,
            [excused, again_and_again(Formula::Fires(fair.actions))],
            circuit,
        ));
    }
    Formula::junction(true, each, circuit)
}

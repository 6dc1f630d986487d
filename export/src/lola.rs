//! LoLA's net and formula files, after the grammars in the source of LoLA 2.

use itertools::Itertools;
use pnc_ground::Weight;

use crate::checks::{self, Claim, Claims, Logics, Notation, Statement, infix};
use crate::job::Job;
use crate::names::remark;
use crate::plain::{Features, Inhibitors, Nodes, Plain, outputs};
use crate::text::put_line;
use crate::{File, Result};

const LARGEST: i64 = i32::MAX as i64;
/// Its parser has a stack of 200 entries, and an open bracket takes up to three.
const DEEPEST: i64 = 64;
const FEATURES: Features = Features { inhibitors: Inhibitors::None, priorities: false, largest: LARGEST };

/// Its keywords are in capitals, and so are runs of temporal operators such as `AGEF`.
fn is_reserved(name: &str) -> bool {
    name == "oo" || name.bytes().all(|byte| byte.is_ascii_uppercase())
}

pub fn write(job: &Job) -> Result<Vec<File>> {
    let unfolding = job.unfold(job.net)?;
    let mut plain = Plain::new(job, &unfolding, FEATURES)?;
    let marks = fairness_marks(job, &plain);
    let logics = Logics {
        ctl: true,
        ctl_star: false,
        bounds: true,
        steps: false,
        fairness: marks.is_some(),
        largest: LARGEST,
    };
    let mut claims = Claims::of(job, &unfolding, logics);
    claims.fill_bounds(|| plain.empty_place());
    let nodes = plain.named(is_reserved);
    if let Some(first) = claims.all.iter().find(|claim| matches!(claim.statement, Statement::Ltl { .. })) {
        let message = "LoLA 2.0 gives wrong answers to some LTL formulas; `--to promela` has a safer way";
        job.warn(first.span, message.into());
    }
    let net = File::new("lola", net(&plain, &nodes, &marks.unwrap_or_default()));
    Ok([net].into_iter().chain(formulas(job, claims, &plain, &nodes)).collect())
}

fn formulas(job: &Job, Claims { all, mut circuit }: Claims, plain: &Plain, nodes: &Nodes) -> Vec<File> {
    // LoLA has no `DEADLOCK` in LTL, and it takes some formulas of CTL for LTL too.
    let ends = !circuit.allows_any(plain.ground.actions().map(|(_, action)| action));
    let at_most = infix(|cell| nodes.places[cell.index()].clone());
    let usual = Notation {
        truths: ["FALSE", "TRUE"],
        deadlock: "DEADLOCK",
        not: ["(NOT ", ")"],
        and: ["(", " AND ", ")"],
        or: ["(", " OR ", ")"],
        ..Notation::usual(&circuit, &at_most)
    };
    let spelt_out = Notation { deadlock: &usual.definition(ends), ..usual };
    let file = |claim: Claim| {
        let (formula, hint) = match &claim.statement {
            Statement::Ctl(formula) if formula.is_reachability() => (usual.text(formula), ""),
            Statement::Ctl(formula) | Statement::CtlStar(formula) => (spelt_out.text(formula), ""),
            Statement::Ltl { formula, if_fair } => (
                spelt_out.of_all_runs(formula),
                if *if_fair { "; pass --fair to a LoLA that has that option" } else { "" },
            ),
            Statement::Bound(cells) => {
                (format!("MAX({})", cells.iter().map(|cell| &nodes.places[cell.index()]).join(" + ")), "")
            }
        };
        if nesting(&formula) > DEEPEST {
            let message = "is nested so deeply that LoLA 2.0 may not read it, and say `memory exhausted`";
            job.warn(claim.span, format!("the formula for `{}` {message}", claim.name));
        }
        File::new(
            format!("{}.formula", claim.name),
            format!("{}\n{formula}\n", comment(&(claim.meaning + hint))),
        )
    };
    all.into_iter().map(file).collect()
}

fn nesting(formula: &str) -> i64 {
    let steps = formula.bytes().map(|byte| i64::from(byte == b'(') - i64::from(byte == b')'));
    steps.fold((0, 0), |(depth, deepest), step| (depth + step, deepest.max(depth + step))).1
}

/// LoLA takes a word that starts with `*` for a name, even in a comment.
fn comment(text: &str) -> String {
    format!("/* {} */", remark(text).replace('*', " "))
}

/// For each transition. There are none if a fair binding has become several, as each would be fair alone.
fn fairness_marks(job: &Job, plain: &Plain) -> Option<Vec<&'static str>> {
    let mut marks = vec![""; plain.sources.len()];
    for fair in checks::fair_bindings(job, plain.unfolding) {
        if let Some(only) =
            fair.actions.iter().flat_map(|&action| plain.cases_of(action)).at_most_one().ok()?
        {
            marks[only] = if fair.strong { " STRONG FAIR" } else { " WEAK FAIR" };
        }
    }
    Some(marks)
}

fn net(plain: &Plain, nodes: &Nodes, marks: &[&str]) -> String {
    let listed = |weights: &mut dyn Iterator<Item = Weight>, separator: &str| {
        weights
            .format_with(separator, |(cell, count), put| {
                put(&format_args!("{}: {count}", nodes.places[cell.index()]))
            })
            .to_string()
    };
    let mut marked =
        plain.ground.cells().zip(plain.ground.initial.iter().copied()).filter(|(_, count)| *count > 0);
    let mut text = comment(plain.unfolding.net.name()) + "\n\n";
    put_line!(
        text,
        "PLACE\n  {};\n\nMARKING\n  {};",
        nodes.places.join(",\n  "),
        listed(&mut marked, ",\n  ")
    );
    for (id, action) in plain.ground.actions() {
        put_line!(
            text,
            "\nTRANSITION {}{}",
            nodes.transitions[id.index()],
            marks.get(id.index()).unwrap_or(&"")
        );
        put_line!(text, "  CONSUME {};", listed(&mut action.needs.iter().copied(), ", "));
        put_line!(text, "  PRODUCE {};", listed(&mut outputs(action), ", "));
    }
    text
}

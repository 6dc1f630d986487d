//! The formula files of the Model Checking Contest. Tools take one kind of formula at a time, so each
//! kind has a file.

use indexmap::IndexMap;
use itertools::Itertools;
use pnc_formats::escaped;
use pnc_ground::{CellId, Lit, Node};

use crate::File;
use crate::checks::{Claims, Logics, Notation, Side, Statement};
use crate::text::put_line;

pub const LOGICS: Logics =
    Logics { ctl: true, ctl_star: false, bounds: true, steps: false, fairness: false, largest: i64::MAX };

/// A cell for which `transitions` has ids is no place: it is marked if one of them is enabled.
pub fn write(
    claims: &Claims,
    places: &[String],
    transitions: &dyn Fn(CellId) -> Option<Vec<String>>,
) -> Vec<File> {
    let listed = |cells: &[CellId]| {
        cells.iter().map(|cell| format!("<place>{}</place>", places[cell.index()])).join("")
    };
    let constant = |number: i64| format!("<integer-constant>{number}</integer-constant>");
    let sum = |side: &Side| {
        let by_factor = side.terms.iter().map(|&(cell, times)| (times, cell)).into_group_map();
        let mut terms = by_factor
            .into_iter()
            .sorted()
            .map(|(times, cells)| {
                let count = format!("<tokens-count>{}</tokens-count>", listed(&cells));
                if times == 1 {
                    count
                } else {
                    format!("<integer-product>{}{count}</integer-product>", constant(times))
                }
            })
            .collect_vec();
        terms.extend((side.constant > 0 || terms.is_empty()).then(|| constant(side.constant)));
        if terms.len() == 1 {
            terms.remove(0)
        } else {
            format!("<integer-sum>{}</integer-sum>", terms.concat())
        }
    };
    let fireable = |condition: Lit| {
        let Node::AtMost(sum, _) = &claims.circuit[condition.node()] else { return None };
        let ids = transitions(sum[0].0)?.iter().map(|id| format!("<transition>{id}</transition>")).join("");
        let fireable =
            if ids.is_empty() { "<false/>".into() } else { format!("<is-fireable>{ids}</is-fireable>") };
        Some(if condition.is_negated() { fireable } else { format!("<negation>{fireable}</negation>") })
    };
    let at_most = |less: &Side, more: &Side| format!("<integer-le>{}{}</integer-le>", sum(less), sum(more));
    let notation = Notation {
        truths: ["<false/>", "<true/>"],
        deadlock: "<deadlock/>",
        not: ["<negation>", "</negation>"],
        and: ["<conjunction>", "", "</conjunction>"],
        or: ["<disjunction>", "", "</disjunction>"],
        next: ["<next>", "</next>"],
        always: ["<globally>", "</globally>"],
        eventually: ["<finally>", "</finally>"],
        until: ["<until><before>", "</before><reach>", "</reach></until>"],
        every: ["<all-paths>", "</all-paths>"],
        some: ["<exists-path>", "</exists-path>"],
        abbreviation: &fireable,
        ..Notation::usual(&claims.circuit, &at_most)
    };
    let mut files: IndexMap<&str, String> = IndexMap::new();
    for claim in &claims.all {
        let (kind, formula) = match &claim.statement {
            Statement::Ctl(formula) if formula.is_reachability() => ("reachability", notation.text(formula)),
            Statement::Ctl(formula) | Statement::CtlStar(formula) => ("ctl", notation.text(formula)),
            Statement::Ltl { formula, .. } => ("ltl", notation.of_all_runs(formula)),
            Statement::Bound(cells) => ("bounds", format!("<place-bound>{}</place-bound>", listed(cells))),
        };
        put_line!(
            files.entry(kind).or_default(),
            "<property>\n<id>{}</id>\n<description>{}</description>\n<formula>{formula}</formula>\n</property>",
            claim.name,
            escaped(&claim.meaning)
        );
    }
    let start = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<property-set xmlns=\"http://mcc.lip6.fr/\">\n";
    let file = |(kind, properties)| {
        File::new(format!("{kind}.xml"), format!("{start}{properties}</property-set>\n"))
    };
    files.into_iter().map(file).collect()
}

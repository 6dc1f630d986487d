//! `pnc build` and `pnc import`.

mod commands;
mod peers;
mod random;
mod readers;

use std::sync::Arc;

use pnc_export::{File, Format};
use pnc_net::{Net, Property};
use pnc_portfolio::Verdict;

use crate::support::oracle::Graph;
use crate::support::{compile, control};

/// A longer one takes seconds to read back.
const LONGEST_NET: usize = 200_000;

/// An export of a random model, with the oracle's answers.
struct Exported {
    files: Vec<File>,
    states: usize,
    firings: usize,
    /// For the properties that the format can express, and that have a value.
    verdicts: Vec<(String, Verdict)>,
}

impl Exported {
    /// None if the model is too large for the oracle, or for an encoding.
    fn of(text: &str, format: Format) -> Result<Option<Exported>, String> {
        let net = compile(text)?;
        let Some(graph) = Graph::of(&net, 300) else { return Ok(None) };
        let mut properties = [&net.properties[..], &[Property::in_range()]].concat();
        let Some(files) = without_refused(&net, &mut properties, format)? else { return Ok(None) };
        if files[0].text.len() > LONGEST_NET {
            return Ok(None);
        }
        let verdict = |it: &Property| Some((it.origin.name.to_string(), graph.verdict(&it.formula).ok()?));
        Ok(Some(Exported {
            files,
            states: graph.markings.len(),
            firings: graph.edges.iter().map(Vec::len).sum(),
            verdicts: properties.iter().filter_map(verdict).collect(),
        }))
    }

    fn expect_states(&self, states: usize) -> Result<(), String> {
        if states == self.states {
            Ok(())
        } else {
            Err(format!("{states} states instead of {}", self.states))
        }
    }

    /// A check holds if all its claims do, but one whose name starts with `not_` must fail.
    fn expect_verdicts(&self, claims: &[(String, Verdict)]) -> Result<(), String> {
        for (name, right) in &self.verdicts {
            let own = claims.iter().filter(|(claim, _)| is_claim_of(claim, name));
            let own = own.map(|(claim, verdict)| match verdict {
                Verdict::Truth(truth) => Verdict::Truth(*truth != claim.starts_with("not_")),
                other => other.clone(),
            });
            match own.reduce(|first, other| if first == Verdict::Truth(true) { other } else { first }) {
                None if name == "in_range" => {}
                found if found.as_ref() == Some(right) => {}
                found => return Err(format!("{name} is {found:?}, but must be {right:?}")),
            }
        }
        Ok(())
    }
}

fn is_claim_of(claim: &str, check: &str) -> bool {
    let rest = claim.trim_start_matches("not_").strip_prefix(check);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('_'))
}

fn without_refused(
    net: &Arc<Net>,
    properties: &mut Vec<Property>,
    format: Format,
) -> Result<Option<Vec<File>>, String> {
    loop {
        let (files, diagnostics) = pnc_export::export(net, properties, format, &control(1));
        let errors = diagnostics.iter().filter(|found| found.is_error()).map(|error| &error.message);
        let Some(first) = errors.clone().next() else { return Ok(Some(files)) };
        let before = properties.len();
        properties.retain(|it| {
            !errors.clone().any(|error| error.contains(&format!(" `{}` cannot", it.origin.name)))
        });
        if properties.len() == before {
            let is_expected = first.contains("it would take more than");
            return if is_expected { Ok(None) } else { Err(first.clone()) };
        }
    }
}

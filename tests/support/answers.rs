//! Compares what engines say of a net with what the oracle does, which is asked each thing once.

use std::cell::OnceCell;
use std::sync::Arc;

use pnc_net::{Net, Property};
use pnc_portfolio::{Outcome, Query, Verdict};

use super::oracle::Oracle;

/// The limits that even a complete engine has.
const LIMITS: [&str; 2] = ["automaton is too large", "64 different conditions"];

/// The net of a model, with the check that no firing faults.
pub fn with_range_check(text: &str) -> Result<Arc<Net>, String> {
    let mut net = super::compile(text)?;
    Arc::make_mut(&mut net).properties.push(Property::in_range());
    Ok(net)
}

pub struct Answers<'g> {
    pub oracle: Oracle<'g>,
    pub queries: Vec<Query>,
    rights: Vec<OnceCell<Option<Verdict>>>,
}

impl<'g> Answers<'g> {
    pub fn new(oracle: Oracle<'g>) -> Answers<'g> {
        let queries = super::queries(oracle.graph.net);
        Answers { oracle, rights: vec![OnceCell::new(); queries.len()], queries }
    }

    /// The verdict on a query, unless the oracle has none.
    pub fn right(&self, number: usize) -> Option<&Verdict> {
        let find = || match &self.queries[number] {
            Query::Formula(formula) => self.oracle.verdict(formula).ok(),
            _ => Some(self.oracle.graph.counts()),
        };
        self.rights[number].get_or_init(find).as_ref()
    }

    /// Says whether an engine had to work for the outcome, and the oracle could confirm it. With `shortest`,
    /// a trace must be as short as can be. An engine that is not `complete` may say that it does not know.
    pub fn confirm(
        &self,
        number: usize,
        outcome: &Outcome,
        shortest: bool,
        complete: bool,
    ) -> Result<bool, String> {
        let graph = self.oracle.graph;
        let name = number.checked_sub(1).map_or("the count", |at| &*graph.net.properties[at].origin.name);
        match &outcome.verdict {
            Verdict::Broken(problem) => return Err(format!("{name}: {problem}")),
            Verdict::Unknown { stop, .. }
                if !complete || LIMITS.iter().any(|it| stop.to_string().contains(it)) =>
            {
                return Ok(false);
            }
            found => match self.right(number) {
                None => return Ok(false),
                Some(right) if found != right => {
                    return Err(format!("{name} is {found:?} by {}, but must be {right:?}", outcome.engine));
                }
                Some(_) => {}
            },
        }
        if let Some(evidence) = outcome.evidence.as_ref().filter(|_| shortest)
            && let Some((trace, condition)) = evidence.trace.as_ref().zip(evidence.condition.as_ref())
            && let Some(nearest) =
                self.oracle.truths(condition).ok().and_then(|it| it.iter().position(|&it| it))
            && ![0, graph.depths[nearest]].contains(&trace.steps.len())
        {
            return Err(format!(
                "the trace of {name} has {} steps, and is not the shortest",
                trace.steps.len()
            ));
        }
        Ok(!matches!(outcome.engine, "initial state" | "types"))
    }
}

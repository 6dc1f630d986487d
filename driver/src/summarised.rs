//! Scenarios that are checked module by module.

use pnc_assemble::{Design, MAX_NODES};
use pnc_core::{Control, Limits, Resources};
use pnc_net::Net;
use pnc_portfolio::{Engine, Options};
use pnc_source::{Code, Diagnostic};

use crate::report::{Outcome, Verdict};

/// The net to work on, what was found on the way, and whether it has summaries for its instances.
pub(crate) fn net_of(design: &Design, verifier: Option<Engine>) -> (Net, Vec<Diagnostic>, bool) {
    let (flat, mut found) = pnc_assemble::flatten(design);
    let is_wanted = match verifier {
        _ if design.first_gap().is_some() => false,
        Some(Engine::Auto | Engine::Modular) if design.flat_size() > MAX_NODES => true,
        other => other == Some(Engine::Modular) && !found.iter().any(Diagnostic::is_error),
    };
    if is_wanted {
        let scenario = design.module(design.scenario);
        match pnc_modular::condense(design, &Control::new(&Resources::new(Limits::default()), 1)) {
            Ok(net) => return (net, Vec::new(), true),
            Err(stop) => {
                let message = format!("it cannot be checked module by module: {stop}");
                found = vec![match found.into_iter().find(Diagnostic::is_error) {
                    Some(too_large) => too_large.help(message),
                    None => Diagnostic::new(Code::Limit, scenario.span, message),
                }];
            }
        }
    }
    (flat, found, false)
}

/// A run of the summaries is no run of the scenario.
pub(crate) fn options(asked: Options) -> Options {
    Options { engine: Engine::Auto, traces: false, ..asked }
}

pub(crate) fn told(mut outcome: Outcome) -> Outcome {
    if outcome.verdict == Some(Verdict::Fails) {
        outcome.notes.push("there is no trace, as the scenario was checked module by module".into());
    }
    if !outcome.engine.is_empty() {
        outcome.engine = "modular".into();
    }
    outcome
}

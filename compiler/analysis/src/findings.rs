//! Puts together what the variations of a file's scenarios have found.

use itertools::Itertools;
use pnc_source::{Diagnostic, Label, Span};

use crate::Assembly;

/// The diagnostics of one variation.
pub struct Findings {
    scenario: Span,
    pub diagnostics: Vec<Diagnostic>,
}

impl Assembly {
    /// `cars = 2, gap = 10`, or nothing if the scenario does not vary.
    pub fn varied_values(&self) -> String {
        self.params[..self.varied].iter().map(|(name, value)| format!("{name} = {value}")).join(", ")
    }

    /// Each error says in which variation it arose.
    pub fn into_findings(mut self, scenario: Span) -> Findings {
        let variation = Label { span: Span::NONE, text: format!("the variation {}", self.varied_values()) };
        for error in self.diagnostics.iter_mut().filter(|found| self.varied > 0 && found.is_error()) {
            error.chain.insert(0, variation.clone());
        }
        Findings { scenario, diagnostics: self.diagnostics }
    }
}

/// All errors, and the warnings that every variation gives: a part that only some leave unused is there for
/// the others.
pub fn agreed(all: Vec<Findings>) -> Vec<Diagnostic> {
    let warned = all.iter().flat_map(|it| it.diagnostics.iter().map(|found| found.span).unique()).counts();
    let (runs, all_runs) = (all.iter().counts_by(|it| it.scenario), all.len());
    let kept = |Findings { scenario, mut diagnostics }| {
        let sees = |span: Span| if span.unit == scenario.unit { runs[&scenario] } else { all_runs };
        diagnostics.retain(|it| it.is_error() || warned[&it.span] >= sees(it.span));
        diagnostics
    };
    all.into_iter().flat_map(kept).collect()
}

//! Errors and warnings as data. The terminal, JSON and the editor only render them.

use crate::{Code, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    pub span: Span,
    pub text: String,
}

/// An edit that would settle a diagnostic.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fix {
    pub title: String,
    pub span: Span,
    pub replacement: String,
}

/// Boxed, so that a `Result` that may hold one stays small.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic(Box<Contents>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Contents {
    pub code: Code,
    pub message: String,
    pub span: Span,
    pub labels: Vec<Label>,
    pub help: Option<String>,
    /// The instances that led to an error in a script, outermost first.
    pub chain: Vec<Label>,
    pub fixes: Vec<Fix>,
}

impl std::ops::Deref for Diagnostic {
    type Target = Contents;

    fn deref(&self) -> &Contents {
        &self.0
    }
}

impl std::ops::DerefMut for Diagnostic {
    fn deref_mut(&mut self) -> &mut Contents {
        &mut self.0
    }
}

impl Diagnostic {
    pub fn new(code: Code, span: Span, message: impl Into<String>) -> Diagnostic {
        let (labels, chain, fixes) = Default::default();
        Diagnostic(Box::new(Contents {
            code,
            message: message.into(),
            span,
            labels,
            help: None,
            chain,
            fixes,
        }))
    }

    pub fn label(mut self, span: Span, text: impl Into<String>) -> Diagnostic {
        if span != Span::NONE {
            self.labels.push(Label { span, text: text.into() });
        }
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Diagnostic {
        self.help = Some(help.into());
        self
    }

    pub fn fix(mut self, title: impl Into<String>, span: Span, replacement: impl Into<String>) -> Diagnostic {
        self.fixes.push(Fix { title: title.into(), span, replacement: replacement.into() });
        self
    }

    /// Offers the candidate nearest to a misspelt name, if one is near.
    pub fn suggest<S: AsRef<str>>(
        self,
        written: &str,
        candidates: impl IntoIterator<Item = S>,
    ) -> Diagnostic {
        let span = self.span;
        match closest(written, candidates) {
            Some(name) => {
                self.help(format!("did you mean `{name}`?")).fix(format!("Change to `{name}`"), span, name)
            }
            None => self,
        }
    }

    /// Records the way to an error, keeping the two ends of a long one.
    pub fn reached_through(mut self, steps: usize, step: impl Fn(usize) -> Label) -> Diagnostic {
        const KEPT: usize = 4;
        if steps <= 2 * KEPT + 1 {
            self.chain = (0..steps).map(step).collect();
        } else {
            let gap = Label { span: Span::NONE, text: format!("{} more", steps - 2 * KEPT) };
            self.chain = (0..KEPT).map(&step).chain([gap]).chain((steps - KEPT..steps).map(&step)).collect();
        }
        self
    }

    pub fn severity(&self) -> Severity {
        if self.code.name().starts_with('W') { Severity::Warning } else { Severity::Error }
    }

    pub fn is_error(&self) -> bool {
        self.severity() == Severity::Error
    }
}

/// Keeps the first diagnostic of each kind at each place, however many runs found it.
pub fn distinct(mut diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let mut seen = std::collections::HashSet::new();
    diagnostics.retain(|found| {
        seen.insert((found.code, found.span, (found.span == Span::NONE).then(|| found.message.clone())))
    });
    diagnostics
}

/// The candidate that `written` is most likely a slip for.
pub fn closest<S: AsRef<str>>(written: &str, candidates: impl IntoIterator<Item = S>) -> Option<String> {
    let allowed = (written.chars().count() + 1) / 3;
    let lower = written.to_lowercase();
    // A comparison takes the square of the length.
    let candidates = candidates.into_iter().take(100_000_000 / written.len().max(32).saturating_pow(2));
    let scored = candidates.filter(|name| name.as_ref() != written).filter_map(|name| {
        let name = name.as_ref();
        let near = name.len().abs_diff(written.len()) <= allowed;
        let distance = near.then(|| strsim::osa_distance(&lower, &name.to_lowercase()))?;
        (distance <= allowed).then(|| (distance, strsim::osa_distance(written, name), name.to_owned()))
    });
    scored.min().map(|(_, _, name)| name)
}

/// "1 token", "2 tokens".
pub fn counted(count: impl std::fmt::Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// The first few of some names, and how many more there are.
pub fn abridged(names: impl ExactSizeIterator<Item = String>) -> String {
    const SHOWN: usize = 5;
    let more = names
        .len()
        .checked_sub(SHOWN)
        .filter(|&more| more > 0)
        .map(|more| format!(" and {more} more"))
        .unwrap_or_default();
    names.take(SHOWN).collect::<Vec<_>>().join(", ") + &more
}

//! The note that stands for a trace of a net that was not flattened.

use std::collections::BTreeMap;
use std::fmt::Display;

use itertools::Itertools;
use pnc_modular::Story;
use pnc_net::Number;

const MOST_SUMS: usize = 12;
const MOST_DIGITS: usize = 12;

pub(crate) fn told(story: &Story) -> String {
    let end = if story.tokens.is_empty() { "no tokens".into() } else { sums(&story.tokens) };
    match &story.length {
        Some(length) if length.is_zero() => "the initial state shows it".into(),
        Some(_) if !story.steps.is_empty() => {
            let steps =
                story.steps.iter().map(|parts| parts.iter().map(|part| format!("`{part}`")).join(" with "));
            format!("the trace is given by its transitions alone: {}; it ends with {end}", steps.format(", "))
        }
        Some(length) => format!(
            "the trace has {} steps, so it is summarised: it fires {}; it ends with {end}",
            roughly(length),
            sums(&story.firings)
        ),
        None => {
            format!("the steps of the trace were not found in time, so it is summarised: it ends with {end}")
        }
    }
}

fn sums(sums: &BTreeMap<impl Display, Number>) -> String {
    let listed = sums.iter().take(MOST_SUMS).map(|(name, sum)| format!("{} × `{name}`", roughly(sum)));
    listed.chain((sums.len() > MOST_SUMS).then(|| format!("and {} more", sums.len() - MOST_SUMS))).join(", ")
}

fn roughly(number: &Number) -> String {
    match number.to_string() {
        digits if digits.len() > MOST_DIGITS => {
            format!("{}.{}e{}", &digits[..1], &digits[1..4], digits.len() - 1)
        }
        digits => digits,
    }
}

//! Runs a check on seeded random models, and shrinks one that fails.

use std::panic::{AssertUnwindSafe, catch_unwind};

pub enum Tried {
    Agreed,
    /// It was too large for the oracle, or outside what the engine is for.
    Skipped,
}

/// `PNC_SEEDS=1000..50000` runs those seeds instead of the first few.
pub fn range(usual: u64) -> std::ops::Range<u64> {
    let given = std::env::var("PNC_SEEDS").ok();
    given
        .as_ref()
        .and_then(|text| text.split_once(".."))
        .map_or(0..usual, |(from, to)| from.parse().unwrap()..to.parse().unwrap())
}

/// What a check gives, or what it panics with.
pub fn caught<T>(check: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(check)).unwrap_or_else(|panic| {
        let fixed = panic.downcast_ref::<&str>().map(|message| message.to_string());
        Err(fixed.or(panic.downcast_ref::<String>().cloned()).unwrap_or("it panicked".into()))
    })
}

/// The complaint about what is left of a model, once every line that its failure does not need is gone.
pub fn shrunk<T>(text: &str, mut complaint: String, check: impl Fn(&str) -> Result<T, String>) -> String {
    let mut lines: Vec<&str> = text.lines().collect();
    for position in (0..lines.len()).rev().chain((0..lines.len()).rev()) {
        let shorter =
            [&lines[..position.min(lines.len())], lines.get(position + 1..).unwrap_or_default()].concat();
        if super::compile(&shorter.join("\n")).is_ok()
            && let Err(other) = caught(|| check(&shorter.join("\n")))
            // Otherwise it may drift to a model that the check itself cannot take.
            && other.split(' ').next() == complaint.split(' ').next()
        {
            (lines, complaint) = (shorter, other);
        }
    }
    format!("{complaint}\n{}", lines.join("\n"))
}

pub fn for_seeds(
    usual: u64,
    generate: impl Fn(&mut fastrand::Rng) -> String,
    check: impl Fn(&str) -> Result<Tried, String>,
) {
    let mut agreed = 0;
    for seed in range(usual) {
        let text = generate(&mut fastrand::Rng::with_seed(seed));
        match caught(|| check(&text)) {
            Ok(tried) => agreed += u64::from(matches!(tried, Tried::Agreed)),
            Err(complaint) => panic!("seed {seed}: {}", shrunk(&text, complaint, &check)),
        }
    }
    let all = range(usual).count() as u64;
    println!("{agreed} of {all} models compared");
    assert!(all < 50 || agreed * 4 >= all, "only {agreed} of {all} models could be compared");
}

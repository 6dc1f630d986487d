//! Random models whose steps are made of several transitions, with checks on who fires with which values.

use fastrand::Rng;
use itertools::Itertools;

use super::families::first_with;
use crate::support::compile;
use crate::support::random_net::{Features, Generator};

impl Generator<'_> {
    /// Two transitions in order. The second often gets a value that is computed from that of the first.
    fn linked_pair(&mut self) -> [String; 2] {
        let second = self.random.usize(1..self.transitions.len());
        let first = self.random.usize(..second);
        let mut name = |number: usize, binds: bool| match self.transitions[number].first().copied() {
            None => format!("t{number}"),
            Some(sort) if binds && self.chance(0.8) => format!("t{number}({})", self.fresh(sort)),
            Some(sort) => {
                format!("t{number}({})", self.value(sort, u32::from(!binds)).unwrap_or("_".into()))
            }
        };
        let pair = [name(first, true), name(second, false)];
        self.scope.clear();
        pair
    }

    fn checks_of_steps(&mut self) -> Vec<String> {
        let mut lines = self.temporal_properties();
        lines.retain(|_| self.random.bool());
        for number in 0..self.transitions.len() {
            lines
                .extend(self.chance(0.25).then(|| format!("fair {}t{number};", self.pick(&["", "strong "]))));
        }
        for number in 0..3 {
            let (fired, words) = (self.transition(), ["some eventually", "always eventually", "eventually"]);
            lines.push(format!("check s{number}: {} fires({fired});", self.pick(&words)));
        }
        lines.push(format!("check ready: possibly enabled({});", self.transition()));
        lines
    }
}

pub fn joined(
    random: &mut Rng,
    statement: fn([String; 2]) -> String,
    extra: fn(&mut Generator) -> Vec<String>,
) -> String {
    let model = || {
        let features = Features { colours: true, ..Features::any(random) };
        let mut generator = Generator::new(random, features);
        (generator.parameters, generator.marked) = (0.7, 0.9);
        let properties = |it: &mut Generator| {
            let statements = (0..it.random.usize(1..=2)).map(|_| statement(it.linked_pair())).collect();
            [statements, it.checks_of_steps()].concat()
        };
        with_passive_followers(&generator.model(extra, properties))
    };
    // Two parts of a step may not compete in a `for each`.
    first_with(model, |text| !compile(text).is_err_and(|error| error.contains("goes through")))
}

/// A target states no priority and no delay, and neither does a later party to a fusion.
pub fn with_passive_followers(text: &str) -> String {
    let mut follows = false;
    let is_kept = |line: &&str| {
        if let Some((name, _)) = line.strip_prefix("transition ").and_then(|rest| rest.split_once('(')) {
            follows = ["->", ","].iter().any(|sign| text.contains(&format!("{sign} {name}")));
        }
        !follows || !line.starts_with("priority") && !line.starts_with("delay")
    };
    text.lines().filter(is_kept).join("\n")
}

pub fn signal([source, target]: [String; 2]) -> String {
    format!("signal {source} -> {target};")
}

pub fn fusion([one, other]: [String; 2]) -> String {
    format!("fuse {one}, {other};")
}

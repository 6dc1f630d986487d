//! On how many nets each method took part, and on how many of those it came to something.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use super::trial::Trial;

#[derive(Default)]
struct Nets {
    made: u64,
    solved: u64,
    states: usize,
    time: Duration,
}

#[derive(Default)]
struct Work {
    /// For each of its parts, the two numbers of nets.
    parts: BTreeMap<&'static str, [u64; 2]>,
    time: Duration,
}

#[derive(Default)]
pub struct Tally {
    families: BTreeMap<&'static str, Nets>,
    methods: BTreeMap<&'static str, Work>,
}

impl Tally {
    /// A net that is too large for the oracle has no number of states.
    pub fn add_net(&mut self, family: &'static str, states: Option<usize>, time: Duration) {
        for name in [family, "all"] {
            let nets = self.families.entry(name).or_default();
            nets.made += 1;
            nets.solved += u64::from(states.is_some());
            nets.states += states.unwrap_or(0);
            nets.time += time;
        }
    }

    pub fn add_trial(&mut self, method: &'static str, trial: Trial, time: Duration) {
        let work = self.methods.entry(method).or_default();
        work.time += time;
        for (part, has_decided) in trial.notes {
            let [taken, decided] = work.parts.entry(part).or_default();
            *taken += 1;
            *decided += u64::from(has_decided);
        }
    }

    /// Whether each part of a method has come to something on some net.
    pub fn has_decided(&self, method: &str) -> bool {
        let parts = self.methods.get(method).map(|work| &work.parts).filter(|parts| !parts.is_empty());
        parts.is_some_and(|parts| parts.values().all(|[_, decided]| *decided > 0))
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{:44}|{:>10} |{:>10} |{:>10} |{:>10}", "family", "nets", "compared", "states", "ms")?;
        for (name, Nets { made, solved, states, time }) in &self.families {
            writeln!(out, "{name:44}|{made:10} |{solved:10} |{states:10} |{:10}", time.as_millis())?;
        }
        writeln!(out, "\n{:44}|{:>10} |{:>10} |{:>10}", "method", "took part", "decided", "ms")?;
        for (method, Work { parts, time }) in &self.methods {
            for (position, (part, [taken, decided])) in parts.iter().enumerate() {
                let name = if part.is_empty() { method.to_string() } else { format!("{method}: {part}") };
                let time = if position == 0 { time.as_millis().to_string() } else { String::new() };
                writeln!(out, "{name:44}|{taken:10} |{decided:10} |{time:>10}")?;
            }
        }
        Ok(())
    }
}

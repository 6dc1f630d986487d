//! Signals against a plain definition of steps, which works on the firings of the net without them.

use std::collections::{BTreeSet, HashSet};

use indexmap::IndexSet;
use itertools::Itertools;
use pnc_net::{ArcKind, Change, Evaluator, Firing, Marking, Net, PlaceId, State, Value};
use pnc_portfolio::Engine;

use crate::engines::{agrees, with_traces};
use crate::support::command::Folder;
use crate::support::compile;
use crate::support::random_net::{Features, Generator};
use crate::support::seeds::{Tried, for_seeds};
use crate::sweep::joined::with_passive_followers;

fn signals(generator: &mut Generator, most: usize) -> Vec<String> {
    let (count, mut lines) = (generator.transitions.len(), Vec::new());
    for _ in 0..generator.random.usize(most / 2..=most) {
        let target = generator.random.usize(1..count);
        let sources = (0..generator.pick(&[1, 1, 1, 2]))
            // The first transition is the likeliest to be enabled.
            .map(|_| if lines.is_empty() { 0 } else { generator.random.usize(..target) })
            .unique()
            .collect_vec();
        let sorts = &generator.transitions[target];
        let passes =
            !sorts.is_empty() && sources.iter().all(|&source| generator.transitions[source] == *sorts);
        let value = if passes { "(v)" } else { "" };
        lines.push(format!(
            "signal all({}) -> t{target}{value};",
            sources.iter().map(|it| format!("t{it}{value}")).join(", ")
        ));
    }
    lines
}

fn model(random: &mut fastrand::Rng, most: usize, properties: fn(&mut Generator) -> Vec<String>) -> String {
    let features = Features::any(random);
    let mut generator = Generator::new(random, features);
    (generator.parameters, generator.marked) = (0.5, 0.95);
    with_passive_followers(
        &generator.model(|_| Vec::new(), |it| [signals(it, most), properties(it)].concat()),
    )
}

struct Signal {
    sources: Vec<usize>,
    target: usize,
    passes: bool,
}

fn parse(line: &str) -> Option<Signal> {
    let words = line.strip_prefix("signal all")?.split(|letter: char| !letter.is_ascii_digit());
    let mut sources = words.filter_map(|word| word.parse().ok()).collect_vec();
    Some(Signal { target: sources.pop()?, sources, passes: line.contains("(v)") })
}

/// Who fires with which arguments, and the marking after it.
type Step = (BTreeSet<(String, Vec<Value>)>, Marking);

fn cast(net: &Net, firing: &Firing) -> Vec<(String, Vec<Value>)> {
    let value = |argument| Evaluator::pure().value(argument, &mut firing.frame(net)).unwrap();
    let roles = net.transition(firing.transition).roles.iter();
    roles.map(|role| (net.label_name(role.label), role.arguments.iter().map(value).collect())).collect()
}

struct Definition<'a> {
    net: &'a Net,
    signals: &'a [Signal],
    marking: &'a Marking,
    firings: Vec<Firing>,
}

impl Definition<'_> {
    fn is_signalled(&self, step: &[&Firing], firing: &Firing) -> bool {
        let sends = |signal: &Signal, source: &usize| {
            step.iter().any(|it| {
                it.transition.index() == *source && (!signal.passes || it.binding[0] == firing.binding[0])
            })
        };
        let own = self.signals.iter().filter(|signal| signal.target == firing.transition.index());
        own.into_iter().any(|signal| signal.sources.iter().all(|source| sends(signal, source)))
    }

    /// None where one firing alone does not tell what it takes: it faults, or takes what others leave.
    fn has_tokens_for(&self, step: &[&Firing]) -> Option<bool> {
        let rule = |firing: &Firing| &self.net.transition(firing.transition).rule;
        let takes = |firing: &Firing| -> Vec<PlaceId> {
            let arcs = rule(firing).arcs.iter().filter(|arc| arc.kind == ArcKind::Take);
            arcs.map(|arc| arc.place).chain(rule(firing).each.iter().map(|each| each.place())).collect()
        };
        let is_plain = |firing: &Firing| firing.change().is_some() && rule(firing).each.is_empty();
        for (one, other) in step.iter().tuple_combinations() {
            (is_plain(one) && is_plain(other) || takes(one).iter().all(|it| !takes(other).contains(it)))
                .then_some(())?;
        }
        let taken = sum(step).taken;
        Some(taken.iter().all(|(place, bag)| {
            bag.iter().all(|(token, count)| self.marking.bag(*place).count(token) >= count)
        }))
    }

    /// The steps, and whether one faults. Firings join in any order, until none can.
    fn steps(&self) -> Option<(HashSet<Step>, bool)> {
        let is_spontaneous = |it: &usize| {
            self.signals.iter().all(|signal| signal.target != self.firings[*it].transition.index())
        };
        let priority = |it: &usize| self.net.transition(self.firings[*it].transition).priority;
        let first = (0..self.firings.len()).filter(is_spontaneous).max_set_by_key(priority);
        let mut sets: IndexSet<BTreeSet<usize>> = first.into_iter().map(|it| [it].into()).collect();
        let (mut steps, mut faults, mut next) = (HashSet::new(), false, 0);
        while let Some(set) = sets.get_index(next).cloned() {
            let (step, mut is_maximal) = (set.iter().map(|&it| &self.firings[it]).collect_vec(), true);
            for (number, firing) in self.firings.iter().enumerate() {
                let is_new = step.iter().all(|it| it.transition != firing.transition);
                if is_new
                    && self.is_signalled(&step, firing)
                    && self.has_tokens_for(&[&step[..], &[firing]].concat())?
                {
                    is_maximal = false;
                    sets.insert(set.iter().copied().chain([number]).collect());
                }
            }
            if is_maximal && step.iter().all(|firing| firing.change().is_some()) {
                let who = step.iter().flat_map(|firing| cast(self.net, firing)).collect();
                steps.insert((who, self.marking.after(&sum(&step)).ok()?));
            } else {
                faults |= is_maximal;
            }
            next = Some(next + 1).filter(|&next| next < 200)?;
        }
        Some((steps, faults))
    }
}

fn sum(step: &[&Firing]) -> Change {
    let mut sum = Change::default();
    for change in step.iter().filter_map(|firing| firing.change()) {
        sum.reset.extend(&change.reset);
        for (total, own) in [(&mut sum.taken, &change.taken), (&mut sum.put, &change.put)] {
            for (place, bag) in own {
                bag.iter().for_each(|(token, count)| {
                    total.entry(*place).or_default().add(token.clone(), count).unwrap()
                });
            }
        }
    }
    sum
}

/// A model whose `for each` competes with another part of a step is refused.
fn unless_refused(text: &str, check: impl Fn() -> Result<Tried, String>) -> Result<Tried, String> {
    if compile(text).is_err_and(|error| error.contains("goes through")) {
        Ok(Tried::Skipped)
    } else {
        check()
    }
}

fn same_steps(text: &str) -> Result<Tried, String> {
    let signals = text.lines().filter_map(parse).collect_vec();
    let (net, plain) =
        (compile(text)?, compile(&text.lines().filter(|line| parse(line).is_none()).join("\n"))?);
    let (mut markings, mut has_forced) = (IndexSet::from([net.initial_marking()]), false);
    for next in 0..12 {
        let Some(marking) = markings.get_index(next).cloned() else { break };
        let (state, alone) = (State::new(&net, &marking), State::new(&plain, &marking));
        let firings: Result<Vec<_>, _> =
            plain.transition_ids().map(|id| alone.firings_of(id, &[])).flatten_ok().collect();
        let Some(firings) = firings.ok().filter(|all| all.len() < 25) else { continue };
        let definition = Definition { net: &plain, signals: &signals, marking: &marking, firings };
        let Some(right) = definition.steps() else { continue };
        let found = state.firings().map_err(|limit| limit.to_string())?;
        let step = |it: &Firing| {
            Some((it.change()?, it))
                .map(|(change, it)| (cast(&net, it).into_iter().collect(), marking.after(change).unwrap()))
        };
        let steps: Vec<Step> = found.iter().filter_map(step).collect();
        markings.extend(steps.iter().map(|(_, after)| after.clone()));
        let faults = steps.len() < found.len();
        has_forced |= steps.iter().any(|(who, _)| who.len() > 1);
        let found = (steps.into_iter().collect::<HashSet<_>>(), faults);
        if found != right {
            let odd = found.0.symmetric_difference(&right.0).map(|(who, _)| who).collect_vec();
            return Err(format!(
                "in {marking:?}, the steps differ by {odd:?}; faults: {faults}, rightly {}",
                right.1
            ));
        }
    }
    Ok(if has_forced { Tried::Agreed } else { Tried::Skipped })
}

#[test]
fn steps_are_the_maximal_ones() {
    for_seeds(
        400,
        |random| model(random, 6, |_| Vec::new()),
        |text| unless_refused(text, || same_steps(text)),
    );
}

#[test]
fn the_engines_agree_on_nets_with_signals() {
    let properties =
        |it: &mut Generator| [it.reachability_properties().split_off(4), it.temporal_properties()].concat();
    for_seeds(
        150,
        |random| model(random, 2, properties),
        |text| {
            let engine = [Engine::Explicit, Engine::Diagrams, Engine::Auto][text.len() % 3];
            unless_refused(text, || agrees(text, with_traces(engine), 1, engine == Engine::Explicit))
        },
    );
}

#[test]
fn a_trace_shows_what_was_forced() {
    let model = "scenario S {
        place on = 1;
        place seen: 0..=3;
        transition press(n: 2..=2) { take on; }
        transition note(level: 0..=3) { put seen(level); }
        signal press(n) -> note(n + 1);
        check quiet: never seen;
    }";
    let folder = Folder::with(&[("model.pns", model)]);
    let report = folder.json(&["verify", "model.pns"]);
    let step = &report["runs"][0]["results"][0]["trace"]["steps"][0];
    assert_eq!((&step["transition"], &step["binding"]), (&"press".into(), &serde_json::json!({ "n": "2" })));
    assert_eq!(step["forced"][0]["transition"], "note");
    assert_eq!(step["forced"][0]["binding"], serde_json::json!({ "level": "3" }));
    assert!(folder.run(&["verify", "model.pns"]).out.contains("forces note(level: 3)"));
}

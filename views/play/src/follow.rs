//! Plays a trace that is known by its names only. Several firings may go by one name, so it may have to go back.

use std::fmt;

use itertools::Itertools;
use pnc_core::Stop;
use pnc_driver::report::{Step, Tokens, Trace};
use pnc_net::{Definition, Firing, Type};
use rustc_hash::FxHashSet;

use crate::{Game, Play, Standing};

/// Besides one for each step.
const MOST_TRIES: usize = 50_000;

pub enum Lost {
    /// The model cannot take the step that follows so many, for this reason.
    At(usize, String),
    /// It takes all steps, but they do not end as they should.
    End,
    /// It takes all steps, but they do not lead back to where their cycle began.
    Open,
    Stopped(Stop),
}

impl From<Stop> for Lost {
    fn from(stop: Stop) -> Lost {
        Lost::Stopped(stop)
    }
}

impl fmt::Display for Lost {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Lost::At(steps, reason) => write!(out, "the model cannot take step {}: {reason}", steps + 1),
            Lost::End => write!(out, "the model takes the steps, but they end otherwise"),
            Lost::Open => write!(out, "the model takes the steps, but their cycle does not close"),
            Lost::Stopped(stop) => write!(out, "{stop}"),
        }
    }
}

/// What a step does, in an order that does not depend on that of the declarations.
fn effects(step: &Step) -> Vec<String> {
    let signed =
        |sign: &str, tokens: &[Tokens]| tokens.iter().map(|it| format!("{sign}{it}")).sorted().collect_vec();
    let fault = Vec::from_iter(step.fault.as_ref().map(|_| "a fault".to_owned()));
    [signed("- ", &step.removed), signed("+ ", &step.added), fault].concat()
}

impl Game<'_> {
    /// What a `let` works out is no choice, and may change with the model.
    fn makes_choices_of(&self, firing: &Firing, told: &Step, wanted: &Step) -> bool {
        let variables = &self.net.transition(firing.transition).rule.variables;
        let is_computed = |name: &str| {
            variables.iter().any(|it| it.name == name && matches!(it.definition, Definition::Let(_)))
        };
        let agrees = |(name, value): (&String, &String)| {
            is_computed(name) || told.binding.get(name).is_none_or(|own| own == value)
        };
        wanted.binding.iter().all(agrees)
    }

    /// A value that has been renamed would keep a step from being taken, and so seem to mend it.
    fn knows_values_of(&self, trace: &Trace) -> Result<(), String> {
        fn words(text: &str) -> impl Iterator<Item = &str> {
            text.split(|it: char| !it.is_alphanumeric() && it != '_')
                .filter(|it| it.starts_with(char::is_uppercase))
        }
        let namesakes = self.net.transition_ids().into_group_map_by(|&id| self.net.spontaneous_name(id));
        let chosen =
            trace.steps.iter().flat_map(|step| step.binding.iter().map(move |it| (&step.transition, it)));
        for (transition, (name, value)) in chosen.unique() {
            let variables = namesakes
                .get(transition)
                .into_iter()
                .flatten()
                .flat_map(|&id| &self.net.transition(id).rule.variables);
            let types = variables
                .filter(|it| it.name == *name && !matches!(it.definition, Definition::Let(_)))
                .map(|it| &it.ty)
                .collect_vec();
            let has = |word: &str| {
                let names = |ty: &Type| match ty {
                    Type::Class(class) => {
                        class.values.iter().chain([&class.name]).any(|it| words(it).contains(&word))
                    }
                    Type::Product(product) => product.name.as_deref() == Some(word),
                    _ => false,
                };
                types.is_empty() || types.iter().any(|ty| ty.contains_type(&names))
            };
            if let Some(word) = words(value).find(|word| !has(word)) {
                return Err(format!(
                    "the trace fires `{transition}` with `{word}`, which the type of `{name}` does not have"
                ));
            }
        }
        Ok(())
    }

    /// The error for a trace with a transition that the model does not have, or without the times that it needs.
    pub fn knows_steps_of(&self, trace: &Trace) -> Result<(), String> {
        if self.is_timed() && trace.steps.iter().any(|step| step.time.is_none()) {
            return Err("the model has delays, and the steps of the trace have no times".into());
        }
        let joints = self.net.transition_ids().map(|id| self.net.spontaneous_name(id));
        let names: FxHashSet<String> =
            joints.chain(self.net.labels.iter().map(|it| self.net.path(&it.origin))).collect();
        let Some(step) = trace.steps.iter().find(|step| !names.contains(&step.transition)) else {
            return self.knows_values_of(trace);
        };
        let hint = pnc_source::closest(&step.transition, &names).map(|name| format!("; is it `{name}` now?"));
        Err(format!(
            "the trace fires `{}`, which the model does not have{}",
            step.transition,
            hint.unwrap_or_default()
        ))
    }
}

impl Play<'_> {
    /// Plays the trace from the start. Each step must do what it did.
    pub fn follow(&mut self, trace: &Trace) -> Result<(), Lost> {
        self.search(trace, true, |_| true)
    }

    /// Plays the trace's choices, whatever they now do, so that the check is broken.
    pub fn follow_to_break(&mut self, trace: &Trace, check: usize) -> Result<(), Lost> {
        self.search(trace, false, |play| play.standing(check).0 == Standing::Broken)
    }

    /// The options that may be this step, the likeliest last, or else why there is none.
    fn candidates(&self, wanted: &Step, is_strict: bool) -> Result<Vec<usize>, String> {
        let said = |step: &Step| step.statements.iter().map(|it| it.effect.clone()).collect_vec();
        let (game, now) = (self.game, self.now());
        let options = now.firings.iter().enumerate();
        let options = options.filter(|(_, it)| game.net.spontaneous_name(it.transition) == wanted.transition);
        let options = options.map(|(option, firing)| (option, (firing, game.tell(now, firing))));
        let named = options.filter(|(_, (firing, told))| self.game.makes_choices_of(firing, told, wanted));
        let likeness = |told: &Step| {
            (effects(told) == effects(wanted), said(told) == said(wanted), told.binding == wanted.binding)
        };
        let ranked = named
            .map(|(option, (_, told))| (likeness(&told), option, told))
            .sorted_by_key(|(likeness, ..)| *likeness)
            .collect_vec();
        match ranked.last() {
            None => Err(format!("{} cannot fire", crate::words::called(&wanted.transition, &wanted.binding))),
            Some(((false, ..), _, told)) if is_strict => {
                let [before, now] = [wanted, told].map(|it| {
                    Some(effects(it).join(", ")).filter(|it| !it.is_empty()).unwrap_or("nothing".into())
                });
                Err(format!("{} did `{before}`, and now does `{now}`", wanted.transition))
            }
            Some(_) => Ok(ranked
                .iter()
                .filter(|((is_same, ..), ..)| *is_same || !is_strict)
                .map(|(_, option, _)| *option)
                .collect()),
        }
    }

    fn search(
        &mut self,
        trace: &Trace,
        is_strict: bool,
        is_goal: impl Fn(&Play) -> bool,
    ) -> Result<(), Lost> {
        let (mut lost, mut seen, mut untried) =
            (Lost::At(0, String::new()), FxHashSet::default(), Vec::<Vec<usize>>::new());
        let mut has_branched = false;
        self.go_to(0, true);
        for _ in 0..trace.steps.len() + MOST_TRIES {
            // Whether a cycle closes depends on where it began.
            let began =
                trace.repeats_from.and_then(|first| self.moments.get(first)).map(|it| it.marking.clone());
            let closes = began.as_ref().is_none_or(|began| *began == self.now().marking);
            let wanted = trace.steps.get(self.taken);
            let time = wanted.map_or(&trace.time, |step| &step.time).as_ref();
            let is_on_time = self.wait_until(time)?;
            // Up to the first choice there is only one way to each step.
            let is_new = !has_branched || seen.insert((self.taken, self.now().position(), began));
            self.repeats_from = trace.repeats_from.filter(|_| wanted.is_none() && closes);
            if (wanted.is_none() && closes && is_on_time || !is_strict) && is_goal(self) {
                return Ok(());
            }
            let late = time.filter(|_| !is_on_time).map(|time| Err(format!("time cannot go on to {time}")));
            untried.push(
                match late
                    .or_else(|| wanted.filter(|_| is_new).map(|wanted| self.candidates(wanted, is_strict)))
                {
                    Some(Ok(options)) => options,
                    Some(Err(reason)) if matches!(lost, Lost::At(most, _) if most <= self.taken) => {
                        lost = Lost::At(self.taken, reason);
                        Vec::new()
                    }
                    _ => {
                        lost = match lost {
                            Lost::Open => lost,
                            _ if wanted.is_some() => lost,
                            _ if closes => Lost::End,
                            _ => Lost::Open,
                        };
                        Vec::new()
                    }
                },
            );
            has_branched |= untried.last().is_some_and(|options| options.len() > 1);
            while untried.pop_if(|options| options.is_empty()).is_some() {}
            let Some(option) = untried.last_mut().and_then(Vec::pop) else { return Err(lost) };
            self.go_to(untried.len() - 1, true);
            self.wait_until(trace.steps[self.taken].time.as_ref())?;
            self.fire(option)?;
        }
        Err(Stop::beyond(format!("more than {MOST_TRIES} ways to take the steps were tried")).into())
    }
}

//! The language of PRISM, which Storm reads too: a variable for each cell, and commands for the bindings.
//!
//! Rates give a `ctmc`, weights a `dtmc`, and decisions or intervals an `mdp`. Rates with weights give an `ma`, a Markov
//! automaton, which is Storm's extension of the language.

mod properties;
mod terms;

use itertools::Itertools;
use pnc_ground::{ActionId, Unfolding};
use pnc_net::{Expr, Net, Reading, Timing, Transition};

use self::terms::Terms;
use crate::job::Job;
use crate::names::Names;
use crate::plain::check_numbers;
use crate::text::put_line;
use crate::{File, Result};

const LARGEST: i64 = i32::MAX as i64;
/// Of one priority. Each combination of their ends is a command.
const MOST_INTERVALS: usize = 10;

#[rustfmt::skip]
const RESERVED: &[&str] = &[
    "A", "C", "E", "F", "G", "I", "LRA", "MP", "P", "Pmax", "Pmin", "R", "Rmax", "Rmin", "S", "T", "U", "W", "X",
    "bool", "ceil", "clock", "const", "ctmc", "ctmdp", "double", "dtmc", "endinit", "endinvariant", "endmodule",
    "endobservables", "endplayer", "endrewards", "endsystem", "false", "filter", "floor", "formula", "func",
    "global", "init", "int", "invariant", "label", "log", "ma", "max", "mdp", "min", "mod", "module", "multi",
    "net", "nondeterministic", "observable", "observables", "of", "player", "pomdp", "popta", "pow", "prob",
    "probabilistic", "pta", "quantile", "rate", "rewards", "round", "smg", "stochastic", "system", "true",
];

/// One choice, or one competitor in a race.
struct Command {
    label: String,
    guard: String,
    /// Each with its rate or its probability.
    branches: Vec<(ActionId, String)>,
    is_race: bool,
}

pub fn write(job: &Job) -> Result<Vec<File>> {
    let net = job.net;
    if !matches!(net.reading(), Reading::Stochastic | Reading::Decision) {
        return Err(job.refuse_net("it has no rates, weights or decisions"));
    }
    for (id, transition) in net.transition_ids().zip(&net.transitions) {
        if !matches!(transition.timing, Timing::Rate(_) | Timing::Weight { .. } | Timing::Decision) {
            return Err(job.refuse_transition(id, "it has a delay"));
        }
    }
    if net.may_fault() && !job.never_faults() {
        return Err(job.refuse_net("a firing may fault, and the runs after that have no probability"));
    }
    // A guard on the marking is written as it is, which the unfolding could not do.
    let mut simpler = Net::clone(net);
    let set_aside = |Transition { rule, .. }: &mut Transition| {
        let parts = rule.guards.iter().flat_map(|guard| rule.conjuncts(guard));
        let (on_marking, others) = parts.partition(Expr::reads_state);
        rule.guards = others;
        on_marking
    };
    let guards: Vec<Vec<Expr>> = simpler.transitions.iter_mut().map(set_aside).collect();
    let unfolding = job.unfold(&simpler.into())?;
    check_numbers(job, &unfolding.ground, LARGEST, Some, &unfolding)?;
    let mut names = Names::new(|name| RESERVED.contains(&name));
    let terms = Terms::new(job, &unfolding, &guards, &mut names)?;
    let commands = commands(job, &terms, &mut names)?;
    let (rewards, properties) = properties::write(job, &terms, &commands);
    let model = File::new("prism", model(job, &terms, &commands)? + &rewards);
    Ok([model].into_iter().chain((!properties.is_empty()).then(|| File::new("props", properties))).collect())
}

fn timing(unfolding: &Unfolding, action: ActionId) -> &Timing {
    &unfolding.net.transition(unfolding.transition_of(action)).timing
}

fn is_interval(timing: &Timing) -> bool {
    matches!(timing, Timing::Weight { least, most } if least != most)
}

/// Its rate or its weight, at one end of an interval.
fn amount(job: &Job, terms: &Terms, action: ActionId, is_upper: bool) -> Result<String> {
    let mut ends = timing(terms.unfolding, action).exprs();
    let end = if is_upper { ends.last() } else { ends.next() };
    let written = end.map_or(Ok("1".into()), |end| terms.of_binding(end, action));
    written.map_err(|why| job.refuse_transition(terms.unfolding.transition_of(action), why))
}

fn commands(job: &Job, terms: &Terms, names: &mut Names) -> Result<Vec<Command>> {
    let (unfolding, mut commands) = (terms.unfolding, Vec::new());
    for (_, level) in
        terms.actions().into_group_map_by(|&it| unfolding.ground.priority(it)).into_iter().sorted()
    {
        let (weighted, others): (Vec<_>, Vec<_>) =
            level.into_iter().partition(|&it| matches!(timing(unfolding, it), Timing::Weight { .. }));
        for action in others {
            commands.push(Command {
                label: names.claim(&unfolding.action_name(action)),
                guard: terms.enabled(&[action]),
                branches: vec![(action, amount(job, terms, action, false)?)],
                is_race: matches!(timing(unfolding, action), Timing::Rate(_)),
            });
        }
        let intervals =
            weighted.iter().copied().filter(|&it| is_interval(timing(unfolding, it))).collect_vec();
        if let Some(&extra) = intervals.get(MOST_INTERVALS) {
            let why =
                format!("the weights of more than {MOST_INTERVALS} bindings of one priority are intervals");
            return Err(job.refuse_transition(unfolding.transition_of(extra), why));
        }
        for raised in intervals.into_iter().powerset().filter(|_| !weighted.is_empty()) {
            job.poll()?;
            commands.push(chance(job, terms, names, &weighted, &raised)?);
        }
    }
    Ok(commands)
}

/// The draw among the weights of one priority, with some intervals at their upper ends.
fn chance(
    job: &Job,
    terms: &Terms,
    names: &mut Names,
    weighted: &[ActionId],
    raised: &[ActionId],
) -> Result<Command> {
    let amount = |action: ActionId| amount(job, terms, action, raised.contains(&action));
    // Those that need the same tokens are enabled together, so their weights are added first.
    let alike = weighted.iter().copied().into_group_map_by(|&action| terms.allowed(action));
    let sum = |(guard, actions): (&str, Vec<ActionId>)| {
        let amounts: Vec<_> = actions.into_iter().map(amount).try_collect()?;
        Ok(format!("({guard} ? {} : 0)", amounts.join(" + ")))
    };
    let sums =
        alike.into_iter().sorted_by_key(|(_, actions)| actions[0]).map(sum).collect::<Result<Vec<_>>>()?;
    let total = terms.define(names, "all_weights", sums.join(" + "));
    let branch = |&action: &ActionId| {
        Ok((action, format!("({} ? {} / {total} : 0)", terms.allowed(action), amount(action)?)))
    };
    // Where one of them is not enabled, another command is the same.
    let needs = raised.iter().map(|&action| terms.allowed(action).to_owned());
    Ok(Command {
        label: names.claim("chance"),
        guard: [terms.enabled(weighted)].into_iter().chain(needs).join(" & "),
        branches: weighted.iter().map(branch).collect::<Result<_>>()?,
        is_race: false,
    })
}

fn model(job: &Job, terms: &Terms, commands: &[Command]) -> Result<String> {
    let (Unfolding { net, ground, .. }, cells) = (terms.unfolding, &terms.cells);
    let kind = match net.reading() {
        Reading::Decision => "mdp",
        _ if net.counts_steps() => "dtmc",
        _ if commands.iter().all(|command| command.is_race) => "ctmc",
        _ => "ma",
    };
    let mut text = format!("{kind}\n\n{}\nmodule net\n", terms.definitions());
    let changing = ground.cells().filter(|cell| terms.changes[cell.index()]).collect_vec();
    let places = changing.iter().map(|&cell| terms.unfolding.origin(cell).0).dedup().collect_vec();
    let bounds = job.bounds(&places, "its variables")?;
    for cell in changing {
        let place = terms.unfolding.origin(cell).0;
        let bound = bounds[places.partition_point(|&other| other < place)].equal.max(1);
        if bound > LARGEST {
            return Err(
                job.refuse_place(place, format_args!("it counts {bound} tokens, and the most is {LARGEST}"))
            );
        }
        put_line!(text, "  {} : [0..{bound}] init {};", cells[cell.index()], ground.initial[cell.index()]);
    }
    text.push('\n');
    let race = if kind == "ma" { "<>" } else { "[]" };
    for Command { label, guard, branches, is_race } in commands {
        let branches = branches
            .iter()
            .map(|(action, amount)| format!("{amount} : {}", terms.update(*action)))
            .join("\n    + ");
        // Storm refuses a race between commands with different labels.
        match is_race {
            true => put_line!(text, "  {race} {guard} -> {branches}; // {label}"),
            false => put_line!(text, "  [{label}] {guard} -> {branches};"),
        }
    }
    // Storm gives a deadlock no reward, unless it has a command.
    put_line!(text, "  {race} {} -> 1 : true;", terms.deadlock());
    Ok(text + "endmodule\n")
}

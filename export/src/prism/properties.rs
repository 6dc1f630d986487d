//! The figures of chance as PRISM's properties, with the reward structures that they name.

use pnc_chance::{Aim, Form, Measured, Quantity};
use pnc_net::{Chance, Expr, Number, Op, Reading};

use super::Command;
use super::terms::{Terms, Written, number};
use crate::job::Job;
use crate::names::Names;
use crate::text::put_line;

/// Each comparison with its sign, and with that for the operands swapped.
const SIGNS: [(Op, &str, &str); 4] =
    [(Op::Lt, "<", ">"), (Op::Le, "<=", ">="), (Op::Gt, ">", "<"), (Op::Ge, ">=", "<=")];

struct Writer<'a> {
    terms: &'a Terms<'a>,
    commands: &'a [Command],
    /// The body of each reward structure.
    rewards: Vec<String>,
}

/// The reward structures, and the properties. One that cannot be written is an error.
pub(super) fn write(job: &Job, terms: &Terms, commands: &[Command]) -> (String, String) {
    let (mut writer, mut names, mut text) =
        (Writer { terms, commands, rewards: Vec::new() }, Names::new(|_| false), String::new());
    for property in job.properties {
        let (name, span) = (job.net.path(&property.origin), property.origin.span);
        if !property.formula.contains(Op::needs_timing) {
            if span != pnc_source::Span::NONE {
                job.warn(span, format!("`{name}` holds no figure of chance, so it is left out"));
            }
            continue;
        }
        let written = Form::of(job.net, &property.formula).map_err(|stop| stop.to_string()).and_then(
            |form| match &form {
                Form::Measured(measured) => writer.measured(measured, None),
                _ if property.formula.ty().is_number() => Err("it computes with figures".into()),
                _ => writer.condition(&form),
            },
        );
        match written {
            Ok(formula) => put_line!(text, "\"{}\": {formula};", names.claim(&name)),
            Err(why) => job.report(
                job.refusal(span, format_args!("`{name}`"), why)
                    .help(format!("leave it out with `--skip {name}`")),
            ),
        }
    }
    let structure = |(number, body)| format!("\nrewards \"r{number}\"\n{body}endrewards\n");
    (writer.rewards.into_iter().enumerate().map(structure).collect(), text)
}

impl Writer<'_> {
    fn condition(&mut self, form: &Form) -> Written {
        let (op, parts) = match form {
            Form::Plain(condition) => return self.terms.of(condition),
            Form::Operation(op, parts) => (op, parts),
            _ => return Err("it speaks of all reachable states".into()),
        };
        let mut all =
            || parts.iter().map(|part| pnc_net::deep(|| self.condition(part))).collect::<Result<Vec<_>, _>>();
        match (op, &parts[..], SIGNS.iter().find(|(own, ..)| own == op)) {
            (Op::Not, ..) => Ok(format!("(!{})", all()?[0])),
            (Op::And | Op::Or, ..) => {
                Ok(format!("({})", all()?.join(if *op == Op::And { " & " } else { " | " })))
            }
            (_, [Form::Measured(measured), Form::Plain(bound)], Some((_, sign, _)))
            | (_, [Form::Plain(bound), Form::Measured(measured)], Some((_, _, sign)))
                if let Some(bound) = bound.value() =>
            {
                self.measured(measured, Some((sign, bound.number())))
            }
            _ => Err("a figure is not just compared with a constant by `<`, `<=`, `>` or `>=`".into()),
        }
    }

    /// With no bound, it asks for the value.
    fn measured(&mut self, measured: &Measured, bound: Option<(&str, &Number)>) -> Written {
        // Storm reads the bound of a negated operator as a number of steps, so the comparison is turned round.
        if let Quantity::Until { allowed, goal, window: window @ Some(_), fails: true } =
            measured.quantity.clone()
        {
            let (sign, bound) = bound
                .ok_or("Storm has no `always within`; ask for its opposite, or compare it with a bound")?;
            let quantity = Quantity::Until { allowed, goal, window, fails: false };
            let opposite = Measured { quantity, aim: measured.aim.opposite(), ..measured.clone() };
            let turned = SIGNS.iter().find(|it| it.1 == sign).expect("it is one of them").2;
            return self.measured(&opposite, Some((turned, &(&Number::ONE - bound))));
        }
        let (net, counts_steps) = (&self.terms.unfolding.net, self.terms.unfolding.net.counts_steps());
        // Storm wants an aim for a Markov automaton, even if it has no choices.
        let has_aim =
            net.reading() == Reading::Decision || !counts_steps && self.commands.iter().any(|it| !it.is_race);
        let aim = [["", ""], ["min", "max"]][usize::from(has_aim)][usize::from(measured.aim == Aim::Highest)];
        let asked =
            aim.to_owned() + &bound.map_or("=?".into(), |(sign, bound)| format!("{sign}{}", number(bound)));
        let time = |time: &Number, round: fn(&Number) -> Number| {
            number(&if counts_steps { round(time) } else { time.clone() })
        };
        let (reward, path) = match &measured.quantity {
            Quantity::Until { window: Some(it), fails: false, .. }
                if counts_steps && it.from.ceil() > it.to.floor() =>
            {
                return Ok(format!("P{asked} [ F false ]"));
            }
            Quantity::Until { allowed, goal, window, fails } => {
                let window = window.as_ref().map_or(String::new(), |it| match it.from.is_zero() {
                    true => format!("<={}", time(&it.to, Number::floor)),
                    false => format!("[{},{}]", time(&it.from, Number::ceil), time(&it.to, Number::floor)),
                });
                let (allowed, goal) = (self.condition(allowed)?, self.condition(goal)?);
                return Ok(match (allowed.as_str(), fails) {
                    ("true", false) => format!("P{asked} [ F{window} {goal} ]"),
                    ("true", true) => format!("P{asked} [ G !{goal} ]"),
                    (_, false) => format!("P{asked} [ {allowed} U{window} {goal} ]"),
                    (_, true) => format!("P{asked} [ !({allowed} U {goal}) ]"),
                });
            }
            Quantity::Next(goal) => return Ok(format!("P{asked} [ X {} ]", self.condition(goal)?)),
            Quantity::Before(reward, goal) => (reward, format!("F {}", self.condition(goal)?)),
            Quantity::Reward(Chance::Within, reward, Some(end)) => {
                (reward, format!("C<={}", time(end, Number::floor)))
            }
            Quantity::Reward(Chance::Expected, reward, Some(at)) => {
                (reward, format!("I={}", time(at, Number::floor)))
            }
            Quantity::Reward(Chance::Discounted, reward, Some(factor)) => {
                (reward, format!("Cdiscount={}", number(factor)))
            }
            Quantity::Reward(Chance::Steady, reward, _) => (reward, "S".into()),
            Quantity::Reward(_, reward, _) => (reward, "C".into()),
        };
        let structure = self.structure(reward)?;
        self.rewards.push(structure);
        Ok(format!("R{{\"r{}\"}}{asked} [ {path} ]", self.rewards.len() - 1))
    }

    /// What a state earns, and what each command adds on average: in a race, for each unit of time.
    fn structure(&self, reward: &Expr) -> Written {
        let with = |is_fired: &dyn Fn(&Expr) -> bool| {
            let is_atom = |node: &Expr| {
                matches!(node.op(), Op::Fires(_)) && node.variables().is_empty() && !node.reads_state()
            };
            self.terms.of(&reward.rewrite(&mut |node| is_atom(node).then(|| Expr::truth(is_fired(node)))))
        };
        let resting = with(&|_| false)?;
        let mut text = if resting == "0" && reward.reads_runs() {
            String::new()
        } else {
            format!("  true : {resting};\n")
        };
        for Command { label, guard, branches, is_race } in
            self.commands.iter().filter(|_| reward.reads_runs())
        {
            let mut impulses = Vec::new();
            for (action, amount) in branches {
                let firing = with(&|fires| self.terms.is_fired(*action, fires))?;
                impulses.extend((firing != resting).then(|| format!("{amount} * ({firing} - {resting})")));
            }
            if !impulses.is_empty() {
                let earner = if *is_race { guard.clone() } else { format!("[{label}] true") };
                put_line!(text, "  {earner} : {};", impulses.join(" + "));
            }
        }
        Ok(if text.is_empty() { "  true : 0;\n".into() } else { text })
    }
}

//! The figures of chance as PRISM's properties, with the reward structures that they name.

use pnc_chance::{Aim, Form, Measured, Quantity};
use pnc_net::{Chance, Expr, Number, Op, PropertyKind, Reading, Timing, Value};

use super::Command;
use super::terms::{Terms, Written, number, operation};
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
    names: Names,
    /// The properties so far.
    text: String,
}

/// The reward structures, and the properties. One with a figure that cannot be written is an error.
pub(super) fn write(job: &Job, terms: &Terms, commands: &[Command]) -> (String, String) {
    let mut writer =
        Writer { terms, commands, rewards: Vec::new(), names: Names::new(|_| false), text: String::new() };
    for property in job.properties.iter().filter(|property| property.kind != PropertyKind::BuiltIn) {
        let (name, span) = (job.net.path(&property.origin), property.origin.span);
        let (own, rewards) = (writer.names.claim(&name), writer.rewards.len());
        let form = Form::of(job.net, &property.formula).map_err(|stop| stop.to_string());
        let whole = form.clone().and_then(|form| writer.whole(&form, property.formula.ty().is_number()));
        if let Ok(formula) = whole {
            put_line!(writer.text, "\"{own}\": {formula};");
            continue;
        }
        writer.rewards.truncate(rewards);
        if !property.formula.contains(Op::needs_timing) {
            job.warn(
                span,
                format!("`{name}` holds no figure of chance and is no invariant, so it is left out"),
            );
            continue;
        }
        match form.and_then(|form| writer.in_parts(&form, &own)) {
            Ok(formula) => {
                put_line!(writer.text, "// \"{own}\": {formula};");
                let why = "Storm cannot compute with figures";
                job.warn(
                    span,
                    format!("{why}, so `{name}` is written as its parts, and a comment that joins them"),
                );
            }
            Err(why) => job.report(
                job.refusal(span, format_args!("`{name}`"), why)
                    .help(format!("leave it out with `--skip {name}`")),
            ),
        }
    }
    let structure = |(number, body)| format!("\nrewards \"r{number}\"\n{body}endrewards\n");
    (writer.rewards.into_iter().enumerate().map(structure).collect(), writer.text)
}

/// For a figure of `always within`, that of the opposite event.
fn opposite(measured: &Measured) -> Option<Measured> {
    let Quantity::Until { allowed, goal, window: window @ Some(_), fails: true } = measured.quantity.clone()
    else {
        return None;
    };
    let quantity = Quantity::Until { allowed, goal, window, fails: false };
    Some(Measured { quantity, aim: measured.aim.opposite(), ..measured.clone() })
}

/// The condition of a reward that is 1 where that holds, and else 0.
fn counted_condition(reward: &Expr) -> Option<&Expr> {
    let is = |position: usize, number| reward.arg(position).value() == Some(&Value::from(number));
    (*reward.op() == Op::If && is(1, Number::ONE) && is(2, Number::ZERO)).then(|| reward.arg(0))
}

impl Writer<'_> {
    /// As one property that Storm reads too.
    fn whole(&mut self, form: &Form, is_number: bool) -> Written {
        match form {
            Form::Measured(measured) => self.measured(measured, None),
            Form::Invariant(condition) => Ok(format!("filter(forall, {}, true)", self.condition(condition)?)),
            Form::Operation(Op::Not, parts) if let [Form::Invariant(condition)] = &parts[..] => {
                Ok(format!("filter(exists, !{}, true)", self.condition(condition)?))
            }
            _ if is_number => Err("it computes with figures".into()),
            _ => self.condition(form),
        }
    }

    /// Writes a property for each figure, and gives the expression by which PRISM joins them.
    fn in_parts(&mut self, form: &Form, name: &str) -> Written {
        match form {
            Form::Plain(expr) => self.terms.of(expr),
            Form::Operation(op, parts) => {
                let parts = parts.iter().map(|part| pnc_net::deep(|| self.in_parts(part, name)));
                operation(op, &parts.collect::<Result<Vec<_>, _>>()?)
                    .ok_or_else(|| "PRISM lacks one of its operations".into())
            }
            Form::Measured(measured) if let Some(opposite) = opposite(measured) => {
                Ok(format!("(1 - {})", self.in_parts(&Form::Measured(opposite.into()), name)?))
            }
            Form::Measured(_) | Form::Invariant(_) => {
                let (formula, own) = (self.whole(form, true)?, self.names.claim(&format!("{name}_part")));
                put_line!(self.text, "\"{own}\": {formula};");
                Ok(format!("\"{own}\""))
            }
        }
    }

    fn condition(&mut self, form: &Form) -> Written {
        let (op, parts) = match form {
            Form::Plain(condition) => return self.terms.of(condition),
            Form::Operation(op, parts) => (op, parts),
            _ => return Err("it speaks of all reachable states".into()),
        };
        match (op, &parts[..], SIGNS.iter().find(|(own, ..)| own == op)) {
            (Op::Not | Op::And | Op::Or, ..) => {
                let parts = parts.iter().map(|part| pnc_net::deep(|| self.condition(part)));
                Ok(operation(op, &parts.collect::<Result<Vec<_>, _>>()?).expect("PRISM has logic"))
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
        if let Some(opposite) = opposite(measured) {
            let (sign, bound) = bound.ok_or("Storm has no `always within`")?;
            let turned = SIGNS.iter().find(|it| it.1 == sign).expect("it is one of them").2;
            return self.measured(&opposite, Some((turned, &(&Number::ONE - bound))));
        }
        let (net, counts_steps) = (&self.terms.unfolding.net, self.terms.unfolding.net.counts_steps());
        // Storm wants an aim for a Markov automaton, even if it has no choices.
        let has_aim =
            net.reading() == Reading::Decision || !counts_steps && self.commands.iter().any(|it| !it.is_race);
        let has = |wanted: fn(&Timing) -> bool| net.transitions.iter().any(|it| wanted(&it.timing));
        let aim = match measured.is_opposed && has(super::is_interval) {
            true if has(|timing| *timing == Timing::Decision) => {
                return Err(
                    "it sets the intervals against the controller, and an `mdp` has one player".into()
                );
            }
            true => measured.aim.opposite(),
            false => measured.aim,
        };
        let aim = [["", ""], ["min", "max"]][usize::from(has_aim)][usize::from(aim == Aim::Highest)];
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
            // Storm's `I=t` is wrong on some `ctmc`s.
            Quantity::Reward(Chance::Expected, reward, Some(at))
                if !counts_steps
                    && !has_aim
                    && let Some(condition) = counted_condition(reward) =>
            {
                return Ok(format!("P{asked} [ F[{0},{0}] {1} ]", number(at), self.terms.of(condition)?));
            }
            Quantity::Reward(Chance::Expected, reward, Some(at)) => {
                (reward, format!("I={}", time(at, Number::floor)))
            }
            Quantity::Reward(Chance::Discounted, ..) if !counts_steps => {
                return Err("neither PRISM nor Storm has a discount in continuous time".into());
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

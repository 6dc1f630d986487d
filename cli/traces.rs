//! A trace and its explanation as text.

use itertools::Itertools;
use pnc_driver::report::{Explanation, Location, Outcome, Run, Statement, Step, Time, Trace};
use pnc_source::counted;

use crate::output::{BAD, DOUBTFUL, FAINT, GOOD, STRONG, printable, styled};
use crate::results::{cell, title, variation};

/// Of a longer trace, only so many steps from each end are shown.
const ENDS: (usize, usize) = (20, 60);
const MOST_TOKENS: usize = 24;

pub fn story(run: &Run, outcome: &Outcome, in_full: bool) -> String {
    let (style, verdict) = cell(outcome);
    let context = Some(variation(run))
        .filter(|values| !values.is_empty())
        .map(|values| format!(" with {values}"))
        .unwrap_or_default();
    let mut text = format!(
        "{} {}{}\n",
        styled(STRONG, &title(outcome)),
        styled(style, &verdict.to_lowercase()),
        printable(&context)
    );
    if let Some((formula, source)) =
        outcome.formula.as_ref().zip(outcome.source.as_ref()).filter(|(formula, _)| **formula != outcome.name)
    {
        text += &format!("  {} {}\n", printable(formula), styled(FAINT, &format!("({source})")));
    }
    text.extend(outcome.trace.iter().map(|trace| format!("\n{}", steps(trace, in_full))));
    text.extend(
        outcome.explanation.iter().map(|explanation| {
            format!("\n{}", explained(explanation, &when(outcome.trace.as_ref()), in_full))
        }),
    );
    text.extend(
        outcome.other_trace.iter().map(|trace| format!("\n  Taking turns:\n{}", steps(trace, in_full))),
    );
    text
}

pub fn listed(tokens: impl ExactSizeIterator<Item = impl ToString>, in_full: bool) -> String {
    let shown = if in_full { usize::MAX } else { MOST_TOKENS };
    let more =
        tokens.len().checked_sub(shown).filter(|&more| more > 0).map(|more| format!(" and {more} more"));
    printable(&tokens.take(shown).map(|token| token.to_string()).join(", ")) + &more.unwrap_or_default()
}

pub fn steps(trace: &Trace, in_full: bool) -> String {
    let count = trace.steps.len();
    let skipped = if in_full || count <= ENDS.0 + ENDS.1 + 1 { 0..0 } else { ENDS.0..count - ENDS.1 };
    let (mut line, start) = (TimeLine::of(trace), Time(0.into()));
    let mut text = if trace.start.is_empty() {
        String::new()
    } else {
        line.at(
            Some(&start),
            format!("  {} {}\n", styled(FAINT, "start:"), listed(trace.start.iter(), in_full)),
        )
    };
    let remarks = |after: usize| {
        let own = trace.remarks.iter().filter(|remark| remark.after == after);
        own.map(|remark| explained(&remark.explanation, "     here ", in_full)).join("")
    };
    for (number, step) in trace.steps.iter().enumerate() {
        text += &line.at(None, remarks(number));
        if trace.repeats_from == Some(number) {
            text += &line.at(None, format!("  {}\n", styled(DOUBTFUL, "and from here on, for ever:")));
        }
        if !skipped.contains(&number) {
            text += &line.at(step.time.as_ref(), told(number + 1, step, in_full));
        } else if number == skipped.start {
            let gap = format!("... {} more steps; `--traces all` shows them", skipped.len());
            text += &line.at(None, format!("  {}\n", styled(FAINT, &gap)));
        }
    }
    text += &line.at(None, remarks(count));
    if trace.possibly_spurious {
        text += &format!(
            "  {}\n",
            styled(DOUBTFUL, "this run is possibly spurious: it uses the freedom that cells leave")
        );
    }
    if trace.repeats_from == Some(count) {
        let end = styled(DOUBTFUL, "the run ends here, and stays in this state for ever");
        text += &line.at(trace.time.as_ref(), format!("  {end}\n"));
    } else if trace.time > line.now.clone().max(Some(start)) {
        text += &line.at(trace.time.as_ref(), format!("  {}\n", styled(FAINT, "nothing fires until then")));
    }
    text
}

/// The margin of a timed trace. It names each time once.
struct TimeLine {
    /// None if the trace has no times.
    digits: Option<usize>,
    now: Option<Time>,
}

impl TimeLine {
    fn of(trace: &Trace) -> TimeLine {
        let times = trace.steps.iter().map(|step| &step.time).chain([&trace.time]).flatten();
        TimeLine { digits: times.map(|time| time.to_string().len()).max(), now: None }
    }

    fn at(&mut self, time: Option<&Time>, lines: String) -> String {
        let Some(digits) = self.digits else { return lines };
        let mut news = time.filter(|&time| self.now.replace(time.clone()).as_ref() != Some(time));
        let in_margin = |line: &str| {
            let label =
                news.take().map(|time| format!("time {:>digits$}", time.to_string())).unwrap_or_default();
            format!("  {label:>width$} {}{line}\n", styled(FAINT, "|"), width = digits + 5)
        };
        lines.lines().map(in_margin).collect()
    }
}

/// A transition with its binding, and where it stands.
fn firing<'a>(
    transition: &str,
    binding: impl Iterator<Item = (&'a String, &'a String)>,
    source: Option<&Location>,
) -> String {
    let binding = binding.map(|(name, value)| format!("{name}: {value}")).join(", ");
    let binding = if binding.is_empty() { binding } else { format!("({binding})") };
    let source = source.map(|source| format!("  {}", styled(FAINT, &source.to_string()))).unwrap_or_default();
    format!("{}{}{source}", styled(STRONG, transition), printable(&binding))
}

pub fn told(number: usize, step: &Step, in_full: bool) -> String {
    let source = step.source.as_ref().filter(|_| step.statements.is_empty() || step.fault.is_some());
    let mut text = format!("  {number:>3}. {}\n", firing(&step.transition, step.binding.iter(), source));
    text.extend(step.statements.iter().map(|statement| statement_line(step, statement)));
    text.extend(step.forced.iter().map(|it| {
        let forced = firing(&it.transition, it.binding.iter(), it.source.as_ref());
        format!("       {} {forced}\n", styled(FAINT, "forces"))
    }));
    // The statements show what becomes of variables.
    let changes = [(BAD, "-", &step.removed), (GOOD, "+", &step.added)]
        .into_iter()
        .map(|(style, sign, tokens)| {
            (style, sign, tokens.iter().filter(|it| it.value.is_none()).collect_vec())
        })
        .filter(|(.., tokens)| !tokens.is_empty());
    let changes = changes
        .map(|(style, sign, tokens)| format!("{} {}", styled(style, sign), listed(tokens.iter(), in_full)))
        .collect_vec();
    let separator = if changes.iter().map(String::len).sum::<usize>() > 110 { "\n       " } else { "   " };
    text.extend((!changes.is_empty()).then(|| format!("       {}\n", changes.join(separator))));
    text.extend(
        step.fault.iter().map(|fault| format!("       {} {}\n", styled(BAD, "fault:"), printable(fault))),
    );
    text
}

fn statement_line(step: &Step, statement: &Statement) -> String {
    let within =
        if statement.within == step.transition { String::new() } else { format!("{}: ", statement.within) };
    let arrow = if statement.text.is_empty() || statement.effect.is_empty() { "" } else { "  -> " };
    let source = statement.source.as_ref().map(|source| format!("  {}", styled(FAINT, &source.to_string())));
    let (text, effect) = (printable(&statement.text), styled(GOOD, &statement.effect));
    format!("       {}{text}{arrow}{effect}{}\n", styled(FAINT, &within), source.unwrap_or_default())
}

/// How the explanation of a trace's last state starts.
fn when(trace: Option<&Trace>) -> String {
    match trace
        .filter(|trace| trace.repeats_from.is_none() && trace.remarks.is_empty())
        .map(|trace| trace.steps.len())
    {
        Some(0) => "At the start, ".into(),
        Some(steps) => format!("After {}, ", counted(steps, "step")),
        None => String::new(),
    }
}

pub fn explained(explanation: &Explanation, when: &str, in_full: bool) -> String {
    let indent = " ".repeat(4 + when.len() - when.trim_start().len());
    let mut text = format!(
        "  {when}{} {}\n",
        styled(STRONG, &format!("`{}`", explanation.part)),
        printable(&explanation.finding)
    );
    for (word, names) in [("about", &explanation.nodes), ("with ", &explanation.tokens)] {
        if !names.is_empty() {
            text += &format!("{indent}{} {}\n", styled(FAINT, word), listed(names.iter(), in_full));
        }
    }
    if !explanation.values.is_empty() {
        text += &format!(
            "{indent}{} {}\n",
            styled(FAINT, "where"),
            listed(explanation.values.iter().map(|(name, value)| format!("{name} = {value}")), in_full)
        );
    }
    let clause = explanation.clause.iter().map(|clause| format!("this is {clause}"));
    let blame = explanation.blame.iter().map(|blame| format!("to blame: {blame}"));
    for line in clause.chain(blame).chain(explanation.waiting.iter().cloned()) {
        text += &format!("{indent}{}\n", printable(&line));
    }
    text
}

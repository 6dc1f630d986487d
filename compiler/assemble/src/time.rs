//! Sees to it that a net has one reading, and that its properties fit that reading.

use itertools::Itertools;
use pnc_net::{Expr, MAX_DELAY, Measure, Net, Number, Op, Property, Reading, Timing, TransitionId};
use pnc_source::{Code, Diagnostic};

/// An error for the first transition that has no meaning beside the others.
pub(crate) fn meaningless_mixture(net: &Net) -> Option<Diagnostic> {
    let reading = net.reading();
    let objection = |id: TransitionId| {
        let sender = net.transition(id).sender();
        let (flaw, help) = match (reading, &net.transition(id).timing) {
            (Reading::Timed, timing) if timing.exprs().any(|end| !end.ty().is_integer()) => {
                ("has a delay that is not a whole number", "count time in a smaller unit")
            }
            (Reading::Untimed | Reading::Timed, _) => return None,
            _ if net.approximation.is_some() => (
                "is in a net that computes with cells, whose outcomes have no probability",
                "use a grid with `step`",
            ),
            (_, Timing::Rate(_) | Timing::Weight { .. }) if sender.is_some_and(|it| it.leaves_choice) => (
                "leaves a choice of what it forces, and that choice has no probability",
                "pass each target its values, and let no two of them take from one place",
            ),
            (Reading::Stochastic, timing)
                if sender.is_some()
                    && !matches!(timing, Timing::Free | Timing::Rate(_) | Timing::Weight { .. }) =>
            {
                (
                    "has a delay and sends signals, in a net with chance",
                    "let it put a token for a transition with a `weight`, which sends them",
                )
            }
            (Reading::Stochastic, Timing::Free) => (
                "does not say when it fires, so its runs have no probability",
                "give it a `rate`, a `weight` or a fixed `delay`",
            ),
            (Reading::Stochastic, Timing::Delay { least, most }) if most.as_ref() != Some(least) => (
                "has a range of delays, which says nothing of how likely each is",
                "give it a `rate`, a fixed `delay` or `delay uniform(a, b)`",
            ),
            (Reading::Stochastic, _) => return None,
            (Reading::Decision, Timing::Free) => {
                ("does not say who chooses it", "give it a `weight`, or make it a `decision`")
            }
            (Reading::Decision, Timing::Delay { .. } | Timing::Drawn(..) | Timing::Rate(_)) => (
                "takes time, but a decision net goes in steps",
                "give it a `weight`, or make it a `decision`",
            ),
            (Reading::Decision, _) => return None,
        };
        let message = format!("`{}` {flaw}", net.spontaneous_name(id));
        let error = Diagnostic::new(Code::Timing, net.transition(id).origin.span, message).help(help);
        let cause = net.transitions.iter().find(|other| other.timing.reading() == reading);
        Some(match cause.filter(|_| reading != Reading::Timed) {
            Some(cause) => error.label(cause.origin.span, format!("this makes it a {} net", reading.name())),
            None => error,
        })
    };
    net.transition_ids().find_map(objection)
}

/// An error for each `within`, `earliest` and `latest` of these properties that the net gives no meaning.
pub fn properties_without_timing(net: &Net, properties: &[Property]) -> Vec<Diagnostic> {
    let (reading, mut errors) = (net.reading(), Vec::new());
    for property in properties.iter().filter(|property| property.formula.reads_runs()) {
        property.formula.visit(&mut |node| errors.extend(misfit(node, reading)));
        crate::chance::misplaced_figures(&property.formula, reading, false, &mut errors);
    }
    errors.into_iter().unique_by(|error| error.span).collect()
}

fn misfit(node: &Expr, reading: Reading) -> Option<Diagnostic> {
    let error = |message: &str| Diagnostic::new(Code::Timing, node.span(), message.to_owned());
    let is_whole = |end: &Number| end.is_integer() && *end <= Number::from(MAX_DELAY);
    match (node.op(), reading) {
        (Op::Temporal(_, Some(_)), Reading::Untimed) => Some(
            error("`within` is a bound on time, but this net has no time")
                .label(node.span(), "no transition has a delay")
                .help("leave the bound out, or count steps with `next` or with a place"),
        ),
        (Op::Temporal(_, Some(window)), Reading::Timed)
            if !is_whole(&window.from) || !is_whole(&window.to) =>
        {
            Some(error("in a timed net, the ends of `within` are whole numbers up to 10^12"))
        }
        (Op::Measure(Measure::Earliest | Measure::Latest), _) if reading != Reading::Timed => Some(
            error(&format!("this measures delays, but the net is {}", reading.name()))
                .help("it needs transitions with `delay a..=b`, and none with a rate or a weight"),
        ),
        _ => None,
    }
}

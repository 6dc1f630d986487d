//! Steps as text.

use indexmap::IndexMap;
use itertools::Itertools;
use pnc_draw::{Markup, markup};
use pnc_driver::report::{Step, Tokens, Trace};
use pnc_net::Net;

const MOST_ROWS: usize = 1000;

/// The items between the commas that stand in no brackets.
pub fn split_list(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |letter: char| {
        depth += i32::from("([{".contains(letter)) - i32::from(")]}".contains(letter));
        letter == ',' && depth == 0
    };
    text.split(is_separator).map(str::trim).collect()
}

pub(crate) fn called(name: &str, binding: &IndexMap<String, String>) -> String {
    let values = binding.iter().map(|(name, value)| format!("{name}: {value}")).join(", ");
    if values.is_empty() { name.into() } else { format!("{name}({values})") }
}

/// How the text of a step starts.
pub(crate) fn when(step: &Step) -> String {
    step.time.as_ref().map(|time| format!("time {time}: ")).unwrap_or_default()
}

/// A step on one line. That of a component goes by what it does, since all of a block's have one name.
pub fn caption(step: &Step) -> String {
    let effects =
        step.statements.iter().map(|it| it.effect.as_str()).filter(|it| !["", "true", "false"].contains(it));
    let effects = Some(effects.format("; ").to_string()).filter(|it| !it.is_empty());
    let statements =
        effects.or_else(|| Some(step.statements.first()?.text.clone())).map(|it| format!(": {it}"));
    let forced = step.forced.iter().map(|it| format!(" -> {}", called(&it.transition, &it.binding)));
    let fault = step.fault.as_ref().map(|fault| format!(" faults: {fault}"));
    [when(step), called(&step.transition, &step.binding)]
        .into_iter()
        .chain(forced)
        .chain(statements)
        .chain(fault)
        .join("")
}

pub fn steps_table(trace: &Trace) -> Markup {
    let row = |(number, step): (usize, &Step)| {
        let listed = |tokens: &[Tokens]| tokens.iter().join(", ");
        let source = step.source.as_ref().map(ToString::to_string);
        markup!(
            "<tr><td>{}{}</td><td><code>{}</code></td><td><code class=\"removed\">{}</code></td>\
             <td><code class=\"added\">{}</code></td><td class=\"faint\" title=\"{}\">{}</td></tr>\n",
            number + 1,
            trace.repeats_from.filter(|&first| number >= first).map(|_| " ↻"),
            caption(step),
            listed(&step.removed),
            listed(&step.added),
            source,
            source.as_ref().and_then(|it| it.rsplit(['/', '\\']).next())
        )
    };
    let skipped = trace.steps.len().saturating_sub(MOST_ROWS);
    markup!(
        "<p>{}At the start: <code>{}</code></p>\n\
         <table>\n<tr><th></th><th>Step</th><th>Takes</th><th>Puts</th><th>Source</th></tr>\n{}</table>\n",
        (skipped > 0).then(|| format!("These are the last {MOST_ROWS} steps. ")),
        trace.start.iter().join(", "),
        trace.steps.iter().enumerate().skip(skipped).map(row).collect::<Markup>()
    )
}

/// The path of the instance that all of a net lies in. A picture says it once.
pub(crate) struct Surroundings(String);

impl Surroundings {
    pub fn of(net: &Net) -> Surroundings {
        let places = crate::names::place_names(net).map(|(name, _)| name);
        let names = places.chain(net.transition_ids().map(|id| net.spontaneous_name(id)));
        let shared = names.reduce(|mut shared, name| {
            let same = shared.chars().zip(name.chars()).take_while(|(one, other)| one == other);
            shared.truncate(same.map(|(letter, _)| letter.len_utf8()).sum());
            shared
        });
        let mut shared = shared.unwrap_or_default();
        shared.truncate(shared.rfind('.').map_or(0, |dot| dot + 1));
        Surroundings(shared)
    }

    pub fn title(&self, title: &str) -> String {
        self.0.strip_suffix('.').map_or(title.into(), |path| format!("{title}, in {path}"))
    }

    /// The text without that path at the start of its words.
    pub fn within(&self, text: &str) -> String {
        text.split(' ').map(|word| word.strip_prefix(&self.0).unwrap_or(word)).join(" ")
    }
}

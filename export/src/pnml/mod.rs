//! PNML (ISO/IEC 15909-2): the frame of a file, and place/transition nets.

pub mod formulas;

use pnc_formats::escaped;
use pnc_ground::Weight;

use crate::checks::Claims;
use crate::job::Job;
use crate::names::Names;
use crate::plain::{Features, Inhibitors, Plain, outputs};
use crate::text::put_line;
use crate::{File, Result};

pub fn name(title: &str) -> String {
    format!("<name><text>{}</text></name>", escaped(title))
}

/// A file in the making. Its own ids have a `-`, which no identifier has.
pub struct Document {
    pub text: String,
    arcs: usize,
}

impl Document {
    pub fn new(names: &mut Names, title: &str, grammar: &str) -> Document {
        let text = format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\
             <pnml xmlns=\"http://www.pnml.org/version-2009/grammar/pnml\">\n\
             <net id=\"{}\" type=\"http://www.pnml.org/version-2009/{grammar}\">\n{}\n<page id=\"page-1\">\n",
            names.claim(title),
            name(title)
        );
        Document { text, arcs: 0 }
    }

    pub fn node(&mut self, kind: &str, id: &str, title: &str, labels: &str) {
        put_line!(self.text, "<{kind} id=\"{id}\">{}{labels}</{kind}>", name(title));
    }

    pub fn arc(&mut self, source: &str, target: &str, attributes: &str, labels: &str) {
        self.arcs += 1;
        let end = if labels.is_empty() { ["/>", ""] } else { [">", "</arc>"] };
        put_line!(
            self.text,
            "<arc id=\"arc-{}\" source=\"{source}\" target=\"{target}\"{attributes}{}{labels}{}",
            self.arcs,
            end[0],
            end[1]
        );
    }

    pub fn finish(self, declarations: &str) -> File {
        File::new("pnml", self.text + "</page>\n" + declarations + "</net>\n</pnml>\n")
    }
}

pub fn write_unfolded(job: &Job, inhibitors: Inhibitors) -> Result<Vec<File>> {
    let unfolding = job.unfold(job.net)?;
    let mut plain =
        Plain::new(job, &unfolding, Features { inhibitors, priorities: false, largest: i64::MAX })?;
    let mut claims = Claims::of(job, &unfolding, formulas::LOGICS);
    claims.fill_bounds(|| plain.empty_place());
    let (mut names, titles) = (Names::new(|_| false), plain.titles().collect::<Vec<_>>());
    let nodes = plain.nodes(names.claim_all(&titles));
    let grammar = if plain.ground.has_limits() { "extensions/inhibitorptnet" } else { "grammar/ptnet" };
    let mut document = Document::new(&mut names, job.net.name(), grammar);
    let number = |label: &str, value: i64, usual: i64| match value == usual {
        true => String::new(),
        false => format!("<{label}><text>{value}</text></{label}>"),
    };
    for ((id, title), &tokens) in nodes.places.iter().zip(&titles).zip(&plain.ground.initial) {
        document.node("place", id, title, &number("initialMarking", tokens, 0));
    }
    for (id, title) in nodes.transitions.iter().zip(&titles[nodes.places.len()..]) {
        document.node("transition", id, title, "");
    }
    for (id, action) in plain.ground.actions() {
        let transition = &nodes.transitions[id.index()];
        let end = |(cell, weight): Weight| (&nodes.places[cell.index()], number("inscription", weight, 1));
        for (place, label) in action.needs.iter().copied().map(end) {
            document.arc(place, transition, "", &label);
        }
        // TAPAAL looks at the attribute, and GreatSPN at the element.
        for (place, label) in action.limits.iter().copied().map(end) {
            document.arc(place, transition, " type=\"inhibitor\"", &(label + "<type value=\"inhibitor\"/>"));
        }
        for (place, label) in outputs(action).map(end) {
            document.arc(transition, place, "", &label);
        }
    }
    Ok([document.finish("")].into_iter().chain(formulas::write(&claims, &nodes.places, &|_| None)).collect())
}

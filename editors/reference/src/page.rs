//! The layout of the page.

use itertools::Itertools;
use pnc_formats::escaped;

use crate::contents::{Chapter, Entry, Item};
use crate::markup::{Anchors, code, link, prose};

const STYLE: &str = include_str!("page.css");

pub(crate) fn write(chapters: &[Chapter]) -> String {
    let items = chapters.iter().flat_map(|chapter| &chapter.items);
    let entries = items.flat_map(|item| item.members.iter().chain([&item.whole]));
    let anchors: Anchors = entries.map(|entry| (entry.span, entry.anchor.as_str())).collect();
    let contents = chapters.iter().map(contents).join("");
    let sections = chapters.iter().map(|chapter| section(chapter, &anchors)).join("");
    format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>PNS reference</title>\n<style>\n{STYLE}</style>\n\
         <nav>\n<h1>PNS reference</h1>\n{contents}</nav>\n<main>\n{sections}</main>\n</html>\n"
    )
}

fn contents(Chapter { title, items, .. }: &Chapter) -> String {
    let mut links = items.iter().map(|item| link(&item.whole.anchor, &item.whole.name));
    format!("<h2>{}</h2>\n<p>{}</p>\n", link(title, title), links.join("\n"))
}

fn section(chapter: &Chapter, anchors: &Anchors) -> String {
    let (title, documentation) = (escaped(&chapter.title), prose(&chapter.documentation));
    let articles = chapter.items.iter().map(|item| article(item, anchors)).join("");
    format!("<section id=\"{title}\">\n<h2>{title}</h2>\n{documentation}{articles}</section>\n")
}

fn article(item: &Item, anchors: &Anchors) -> String {
    let told = |entry: &Entry| {
        let (heading, documentation) =
            (code(item, entry.heading.clone(), anchors), prose(&entry.documentation));
        format!("<div id=\"{}\">\n{heading}{documentation}</div>\n", escaped(&entry.anchor))
    };
    let members = item.members.iter().map(told).join("");
    let has_body = item.text[item.whole.heading.end..].contains('{');
    let source = has_body.then(|| {
        format!("<details><summary>Source</summary>\n{}</details>\n", code(item, 0..item.text.len(), anchors))
    });
    let diagram = item.diagram.iter().map(|svg| format!("<figure>{svg}</figure>\n")).join("");
    format!("<article>\n{}{members}{diagram}{}</article>\n", told(&item.whole), source.unwrap_or_default())
}

//! Diagrams, the simulator, traces, replay, tables, searches and reports, through the real command.

mod draw;
mod kinds;
mod random;
mod replay;
mod reports;
mod simulate;
mod studies;

use std::collections::HashMap;

use quick_xml::events::Event;

use crate::support::command::Ran;

/// Two threads and a lock that keeps them apart only if it has one key.
const LOCK: &str = "param keys: int = 2;
type Thread = symmetric(2);
scenario Lock {
    place idle: Thread = all;
    place busy: Thread;
    place lock = keys;
    transition enter(t: Thread) { take idle(t), lock; put busy(t); }
    transition leave(t: Thread) { take busy(t); put idle(t), lock; }
    check apart covers \"REQ-7\": always count(busy) <= 1;
    check usable: possibly busy(_);
}";

/// Every name has characters that mean something in HTML, XML or DOT.
const AWKWARD: &str = r#"<pnml><net id="n" type="http://www.pnml.org/version-2009/grammar/ptnet"><page id="g">
<place id="&lt;b&gt;&quot;p&amp;"><initialMarking><text>1</text></initialMarking></place>
<transition id="&lt;/svg&gt;&lt;script&gt;'\"/>
<arc id="a" source="&lt;b&gt;&quot;p&amp;" target="&lt;/svg&gt;&lt;script&gt;'\"/>
</page></net></pnml>"#;

#[derive(Debug, Default)]
struct Element {
    name: String,
    attributes: HashMap<String, String>,
    text: String,
}

/// All elements of a document, which must be well-formed, in the order in which they end.
fn elements(xml: &str) -> Vec<Element> {
    let (mut reader, mut open, mut all) =
        (quick_xml::Reader::from_str(xml), Vec::<Element>::new(), Vec::new());
    reader.config_mut().expand_empty_elements = true;
    loop {
        let text = match reader.read_event().unwrap() {
            Event::Start(tag) => {
                let attributes = tag.attributes().map(Result::unwrap).map(|it| {
                    (
                        it.key.as_ref().to_owned(),
                        it.normalized_value(quick_xml::XmlVersion::Implicit1_0).unwrap().into(),
                    )
                });
                open.push(Element {
                    name: tag.name().as_ref().into(),
                    attributes: attributes.collect(),
                    text: String::new(),
                });
                continue;
            }
            Event::End(_) => {
                all.extend(open.pop());
                continue;
            }
            Event::Text(text) => text.to_string(),
            Event::GeneralRef(name) => quick_xml::escape::unescape(&format!("&{};", &*name)).unwrap().into(),
            Event::Eof => break,
            _ => continue,
        };
        open.last_mut().into_iter().for_each(|element| element.text += &text);
    }
    assert!(open.is_empty() && !all.is_empty(), "{xml}");
    all
}

/// The lines of text in a picture.
fn texts(svg: &str) -> Vec<String> {
    elements(svg).into_iter().filter(|it| it.name == "text").map(|it| it.text).collect()
}

#[track_caller]
fn assert_says(ran: &Ran, status: i32, wanted: &[&str]) {
    let all = format!("{}{}", ran.out, ran.err).split_whitespace().collect::<Vec<_>>().join(" ");
    let missing: Vec<_> = wanted.iter().filter(|text| !all.contains(**text)).collect();
    assert!(
        ran.status == status && missing.is_empty(),
        "status {}, without {missing:?}:\n{}{}",
        ran.status,
        ran.out,
        ran.err
    );
}

#[track_caller]
fn assert_shows(svg: &str, wanted: &[&str]) {
    let texts = texts(svg);
    let missing: Vec<_> = wanted.iter().filter(|text| !texts.iter().any(|it| it == **text)).collect();
    assert!(missing.is_empty(), "no {missing:?} among {texts:?}");
}

//! A user's text inside XML, SVG or HTML.

use std::borrow::Cow;

/// It stays text between tags and in a quoted attribute. What XML has no way to write becomes U+FFFD.
pub fn escaped(text: &str) -> Cow<'_, str> {
    let is_banned = |it: char| (it.is_control() && !"\t\n\r".contains(it)) || "\u{fffe}\u{ffff}".contains(it);
    match text.contains(is_banned) {
        true => quick_xml::escape::escape(text.replace(is_banned, "\u{fffd}")),
        false => quick_xml::escape::escape(text),
    }
}

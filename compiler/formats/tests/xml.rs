//! Encodings, and XML as it may be written.

use pnc_formats::decode_xml;
use pnc_source::Code;

use crate::support::*;

#[test]
fn encodings() {
    let declared = |name: &str, body: &[u8]| {
        decode_xml(&[format!("<?xml version='1.0' encoding='{name}'?>").as_bytes(), body].concat())
            .map(String::from)
    };
    assert!(declared("ISO-8859-1", b"<a>\xe9</a>").unwrap().ends_with("<a>é</a>"));
    assert!(declared("ASCII", b"<a/>").unwrap().ends_with("<a/>"));
    assert!(declared("utf-16", "<a>é</a>".as_bytes()).unwrap().ends_with("<a>é</a>"));
    assert!(declared("UTF-8", b"<a>\xe9</a>").unwrap_err().contains("not valid UTF-8"));
    assert!(declared("runes", b"<a/>").unwrap_err().contains("`runes`"));
    assert_eq!(decode_xml("\u{feff}<a>é</a>".as_bytes()).unwrap(), "<a>é</a>");
    assert_eq!(decode_xml("<a>é</a>".as_bytes()).unwrap(), "<a>é</a>");
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let bytes: Vec<u8> = "\u{feff}<a>é</a>".encode_utf16().flat_map(order).collect();
        assert_eq!(decode_xml(&bytes).unwrap(), "<a>é</a>");
    }
}

#[test]
fn escapes_comments_and_prefixes() {
    let file = "\u{feff}<?xml version='1.0'?>\r\n<!DOCTYPE pnml SYSTEM 'pnml.dtd'>
        <p:pnml xmlns:p='urn:p'><p:net>
          <p:place id='a&amp;b' xmlns='urn:p'>
            <name><text> &lt;in&#62; &amp; <![CDATA[<out>]]> </text></name>
            <initialMarking><text>\n 1<!-- not ten -->2\n</text></initialMarking>
          </p:place>
        </p:net></p:pnml>\n";
    let imported = read(file);
    let place = &imported.net.places[0];
    assert_eq!((place.origin.name.as_str(), place.initial.total()), ("<in> & <out>", 12));
    assert_eq!(&file[place.origin.span.bytes()], "<p:place id='a&amp;b' xmlns='urn:p'>");
    assert!(imported.node("a&b").is_some());
}

#[test]
fn ill_formed_files() {
    for (file, words) in [
        ("", "no element"),
        ("place p;", "text outside"),
        ("<pnml><net></pnml>", "expected `</net>`"),
        ("<pnml><net>", "before `<net>` is closed"),
        ("<pnml><net id='a' id='b'/></pnml>", "`id` is given twice"),
        ("<pnml><net/></pnml><pnml/>", "only one outermost"),
        ("<html/>", "not `<html>`"),
        ("<pnml/>", "no `<net>`"),
    ] {
        refused(file, Code::BadNet, words);
    }
}

#[test]
fn every_cut_of_a_file_is_refused() {
    let file = pnml(&[&colours(), &coloured("é&amp;", "C", "(all C)"), "<!-- x --><?p i?><![CDATA[ ]]>"]);
    read(&file);
    for (end, _) in file.char_indices() {
        let error = refused(&file[..end], Code::BadNet, "");
        assert!(error.span.start <= error.span.end && error.span.end as usize <= end);
    }
}

#[test]
fn entities_are_not_expanded() {
    let net = pnml(&[&place("p", "&more;")]);
    refused(&net, Code::BadNet, "more");
    refused(&pnml(&[&place("&more;", 1)]), Code::BadNet, "more");
    for definition in ["'1'", "'&more;&more;'", "SYSTEM 'other.xml'"] {
        refused(&format!("<!DOCTYPE pnml [<!ENTITY more {definition}>]>{net}"), Code::BadNet, "DOCTYPE");
    }
}

//! The bytes of an XML file as text.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use pnc_source::Decoded;
use quick_xml::Reader;
use quick_xml::events::Event;

/// Decodes by the byte-order mark, or else by the declared encoding, or else as UTF-8.
pub fn decode_xml(bytes: &[u8]) -> Result<Cow<'_, str>, String> {
    let declared = if Encoding::for_bom(bytes).is_some() { UTF_8 } else { declared_encoding(bytes)? };
    let text = Decoded::unless_marked(declared, bytes)?.exact();
    text.map_err(|cause| format!("{cause}; name the file's encoding in the XML declaration"))
}

fn declared_encoding(bytes: &[u8]) -> Result<&'static Encoding, String> {
    let Ok(Event::Decl(declaration)) = Reader::from_reader(bytes.trim_ascii_start()).read_event() else {
        return Ok(UTF_8);
    };
    let Some(Ok(label)) = declaration.encoding() else { return Ok(UTF_8) };
    // A declaration that can be read byte by byte is not in UTF-16, whatever it says.
    Encoding::for_label_no_replacement(label.as_bytes())
        .map(Encoding::output_encoding)
        .ok_or_else(|| format!("the file declares the unknown encoding `{label}`"))
}

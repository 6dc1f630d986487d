//! Bytes as text. A byte-order mark says what encoding they are in, and nothing else is guessed.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

use crate::{Code, Diagnostic, Span};

pub struct Decoded<'a> {
    /// It has U+FFFD for the bytes that are not valid, as in a comment that was saved as Latin-1.
    pub text: Cow<'a, str>,
    encoding: &'static Encoding,
    is_flawed: bool,
}

impl<'a> Decoded<'a> {
    /// UTF-8, or UTF-16 with a byte-order mark.
    pub fn of(bytes: &'a [u8]) -> Result<Decoded<'a>, String> {
        Decoded::unless_marked(UTF_8, bytes)
    }

    pub fn unless_marked(encoding: &'static Encoding, bytes: &'a [u8]) -> Result<Decoded<'a>, String> {
        let (text, encoding, is_flawed) = encoding.decode(bytes);
        match memchr::memchr(0, text.as_bytes()) {
            Some(_) => Err("it is not text, or it is UTF-16 without a byte-order mark".into()),
            None => Ok(Decoded { text, encoding, is_flawed }),
        }
    }

    /// The text, if all its bytes were valid.
    pub fn exact(self) -> Result<Cow<'a, str>, String> {
        if !self.is_flawed {
            return Ok(self.text);
        }
        let sound = self.text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count();
        Err(format!("line {} is not valid {}", sound + 1, self.encoding.name()))
    }
}

/// The error for text that holds what is left of bytes in another encoding.
pub fn not_utf8(text: &str, span: Span) -> Option<Diagnostic> {
    text.contains(char::REPLACEMENT_CHARACTER).then(|| {
        Diagnostic::new(Code::Unreadable, span, "this text is not UTF-8").help("save the file as UTF-8")
    })
}

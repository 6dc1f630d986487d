//! Small changes to a sound text of any format. Most keep it near enough to get past the parser.

use std::ops::Range;

use fastrand::Rng;
use itertools::Itertools;
use pnc_syntax::{Token, lex};

const NUMBERS: &str = "0 1 2 -1 0.0 0.5 -0.5 1e-400 1e400 1e99999 1_ 007 4503599627370497 2305843009213693951 \
    4611686018427387904 9223372036854775807 -9223372036854775808 9223372036854775808 18446744073709551616";
const CHARACTERS: &str =
    "\"'`\\&<>;,{}()[]\t\r\n\u{b}\u{1b}\u{85}\u{a0}é\u{301}İß\u{2028}\u{202e}\u{feff}\u{fffd}😀";
const WRAPPERS: &[(&str, &str)] = &[
    ("(", ")"),
    ("[", "]"),
    ("(0, ", ")"),
    ("-", ""),
    ("not ", ""),
    ("always ", ""),
    ("true implies ", ""),
    ("abs(", ")"),
    ("if true { ", " } else { 0 }"),
    ("if false { 0 } else ", ""),
    ("", " + 1"),
    ("", ".0"),
    ("", "._"),
    ("", "[0]"),
    ("", "()"),
    ("<a>", "</a>"),
    ("{\"a\":", "}"),
];

/// `other` is a text of the same format to take parts from.
pub fn mutated(random: &mut Rng, text: &str, other: &str) -> String {
    let mut text = text.to_owned();
    for _ in 0..[1, 1, 1, 2, 2, 5][random.usize(..6)] {
        if let Some((bytes, new)) = change(random, &text, other) {
            text.replace_range(bytes, &new);
        }
    }
    text
}

/// Tokens of one kind can mostly stand for each other.
fn kind(token: Token) -> u8 {
    match token {
        Token::Identifier | Token::QuotedIdentifier | Token::Underscore => 0,
        Token::Integer | Token::Real => 1,
        Token::Text => 2,
        Token::Reserved(_) | Token::Contextual(_) => 3,
        _ => 4,
    }
}

fn token_of(random: &mut Rng, text: &str, wanted: impl Fn(Token) -> bool) -> Option<(Token, Range<usize>)> {
    let tokens = lex(text).into_iter().filter(|(token, _)| *token != Token::Comment && wanted(*token));
    random.choice(tokens.collect_vec())
}

fn line_of(random: &mut Rng, text: &str) -> Option<Range<usize>> {
    let starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1));
    random.choice(starts.tuple_windows().map(|(start, end)| start..end).collect_vec())
}

fn change(random: &mut Rng, text: &str, other: &str) -> Option<(Range<usize>, String)> {
    let (token, bytes) = token_of(random, text, |_| true)?;
    let donor = if random.usize(..4) == 0 { other } else { text };
    Some(match random.usize(..20) {
        0..6 => (bytes, donor[token_of(random, donor, |it| kind(it) == kind(token))?.1].into()),
        6 => (bytes, donor[token_of(random, donor, |_| true)?.1].into()),
        7 => (bytes, String::new()),
        8..11 => {
            let (_, bytes) = token_of(random, text, |it| kind(it) == kind(Token::Integer))?;
            (bytes, random.choice(NUMBERS.split(' ').collect_vec())?.into())
        }
        11..13 => (line_of(random, text)?, String::new()),
        13..16 => {
            let start = line_of(random, text)?.start;
            (start..start, donor[line_of(random, donor)?].into())
        }
        16 => {
            let at = text.floor_char_boundary(random.usize(..text.len()));
            (at..at, random.choice(CHARACTERS.chars().collect_vec())?.into())
        }
        17 => (text.floor_char_boundary(random.usize(..text.len()))..text.len(), String::new()),
        _ => {
            let (_, bytes) = token_of(random, text, |it| kind(it) <= kind(Token::Text))?;
            let ((before, after), depth) =
                (random.choice(WRAPPERS)?, random.choice([1, 1, 2, 40, 190, 2100])?);
            (bytes.clone(), before.repeat(depth) + &text[bytes] + &after.repeat(depth))
        }
    })
}

/// Tokens of a text in any order.
pub fn soup(random: &mut Rng, text: &str) -> String {
    let tokens = lex(text);
    let picked = (0..random.usize(..60)).filter_map(|_| random.choice(&tokens));
    picked
        .map(|(token, bytes)| {
            text[bytes.clone()].to_owned() + if *token == Token::Comment { "\n" } else { " " }
        })
        .collect()
}

//! Texts from a grammar, where now and then a part of the wrong kind stands for the right one.
//!
//! A line is a rule: its letter, and choices between bars. `$e` stands for a choice of the rule `e`. The first
//! choice of each rule must come to an end. A capital's rule is a statement, and the others are expressions.

use fastrand::Rng;
use itertools::Itertools;

pub const PNS: &str = include_str!("grammars/pns.txt");
pub const PNML: &str = include_str!("grammars/pnml.txt");

const DEEPEST: usize = 7;

/// A choice of the rule `Z`.
pub fn generated(random: &mut Rng, grammar: &str) -> String {
    let rules = grammar.lines().filter_map(|line| Some((line.chars().next()?, line.get(2..)?.split(" | "))));
    let rules = rules.flat_map(|(letter, choices)| choices.map(move |choice| (letter, choice))).collect_vec();
    let mut writer = Writer { slips: [0, 40, 8][random.usize(..3)], random, rules, text: String::new() };
    writer.write('Z', 0);
    writer.text.replace("\\n", "\n")
}

struct Writer<'a> {
    random: &'a mut Rng,
    rules: Vec<(char, &'a str)>,
    /// One expression in so many is of any kind. With 0, none is.
    slips: usize,
    text: String,
}

impl Writer<'_> {
    fn write(&mut self, letter: char, depth: usize) {
        let is_slip = letter.is_lowercase() && self.slips > 0 && self.random.usize(..self.slips) == 0;
        let fitting =
            self.rules.iter().filter(|(own, _)| if is_slip { own.is_lowercase() } else { *own == letter });
        let mut choices = fitting.map(|(_, choice)| *choice).collect_vec();
        if depth > self.random.usize(2..DEEPEST) {
            let first = choices[0];
            choices.retain(|choice| *choice == first || !choice.contains('$'));
        }
        let mut pieces = choices[self.random.usize(..choices.len())].split('$');
        self.text.extend(pieces.next());
        for piece in pieces {
            self.write(piece.as_bytes()[0].into(), depth + 1);
            self.text += &piece[1..];
        }
    }
}

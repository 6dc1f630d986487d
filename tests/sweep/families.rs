//! Random models that mix all features, and plain ones in the shapes that the reductions look for.

use fastrand::Rng;
use itertools::Itertools;

use crate::support::random_net::{Features, Generator};

const PLAIN: Features =
    Features { colours: false, data: false, rich: false, special_arcs: false, naming: 0.0 };

impl Generator<'_> {
    /// A conditional reset, a capacity, or a guard on the marking.
    fn rare_statement(&mut self) -> Vec<String> {
        let (place, Features { special_arcs, rich, .. }) =
            (self.random.usize(..self.places.len()), self.features);
        vec![match self.random.u8(..24) {
            0 if special_arcs => format!("if {} {{ reset p{place}; }}", self.condition(1)),
            1 if special_arcs => {
                format!("absent {} of {};", self.random.u8(2..=3), self.pattern(place, false))
            }
            2 if rich => format!("when {} {} {};", self.aggregate(0), self.comparison(), self.random.u8(..4)),
            _ => return Vec::new(),
        }]
    }

    fn properties_of_each_kind(&mut self) -> Vec<String> {
        let mut lines = self.reachability_properties();
        lines.iter_mut().for_each(|line| *line = line.replace("check c", "check r"));
        lines.extend(self.temporal_properties());
        lines.retain(|line| line.starts_with("fair") || self.random.bool());
        lines
    }

    /// A formula whose parts come again and again, as they must for most rules to simplify it.
    fn tangled(&mut self, depth: u32, parts: &mut Vec<String>) -> String {
        if depth == 0 || self.chance(0.15) {
            return self.pick(parts);
        }
        let first = self.tangled(depth - 1, parts);
        let formula = match self.pick(&["and", "or", "until", "until", "", "", "", "", ""]) {
            "" => {
                let words =
                    ["not", "not", "always", "always", "eventually", "eventually", "next", "some", "every"];
                format!("({} {first})", self.pick(&words))
            }
            word => format!("({first} {word} {})", self.tangled(depth - 1, parts)),
        };
        parts.extend((formula.len() < 60).then(|| formula.clone()));
        formula
    }

    fn tangled_checks(&mut self, count: usize, atoms: &[String]) -> Vec<String> {
        let check = |number| {
            let (depth, prefix) = (self.random.u32(2..=4), self.pick(&["", "some "]));
            format!("check f{number}: {prefix}{};", self.tangled(depth, &mut atoms.to_vec()))
        };
        (0..count).map(check).collect()
    }
}

fn mixed(random: &mut Rng, features: Features) -> String {
    let mut generator = Generator::new(random, features);
    (generator.records, generator.marked) =
        (features.data && generator.chance(0.1), generator.pick(&[0.4, 0.7]));
    generator.model(Generator::rare_statement, Generator::properties_of_each_kind)
}

pub fn anything(random: &mut Rng) -> String {
    let features = if random.bool() { Features::ALL } else { Features::any(random) };
    mixed(random, features)
}

pub fn colours(random: &mut Rng) -> String {
    let naming = [0.0, 0.0, 0.03, 0.1][random.usize(..4)];
    let features = Features { colours: true, naming, ..Features::any(random) };
    mixed(random, features)
}

pub fn first_with(mut model: impl FnMut() -> String, is_wanted: impl Fn(&String) -> bool) -> String {
    std::iter::repeat_with(&mut model).find(is_wanted).unwrap()
}

fn has_line(text: &str, starts: &[&str], part: &str) -> bool {
    text.lines().any(|line| starts.iter().any(|start| line.starts_with(start)) && line.contains(part))
}

/// With so many values of `Id` that there is something to abridge.
pub fn many_values(random: &mut Rng) -> String {
    let text = first_with(|| colours(random), |text| has_line(text, &["place"], "Id"));
    format!("type Id = symmetric({});\n{}", random.usize(4..=7), text.split_once('\n').unwrap().1)
}

/// A clause names a value of `Id`, and no marking does.
pub fn named_values(random: &mut Rng) -> String {
    let clauses = ["take", "put", "read", "absent", "when", "let", "for each"];
    let model = || {
        let features = Features { colours: true, naming: 0.15, ..Features::any(random) };
        mixed(random, features)
    };
    first_with(model, |text| has_line(text, &clauses, "Id[") && !has_line(text, &["place"], "Id["))
}

/// Tokens that flow along chains, fork and join, mostly with no gain. A few arcs are of other kinds.
pub fn flows(random: &mut Rng) -> String {
    let mut it = Generator::new(random, PLAIN);
    let (count, has_no_cycle, oddity) =
        (it.random.usize(3..=8), it.chance(0.3), it.pick(&[0.0, 0.04, 0.12, 0.25]));
    // What a token is worth in each place, and how many go along most of its arcs.
    let places =
        (0..count).map(|_| (1 + usize::from(it.chance(0.25)), 1 + u8::from(it.chance(0.15)))).collect_vec();
    let mut lines = vec!["scenario Flows {".to_owned()];
    for (place, &(_, batch)) in places.iter().enumerate() {
        let tokens = if place == 0 || it.chance(0.3) { batch * it.pick(&[1u8, 1, 1, 2, 3]) } else { 0 };
        lines.push(format!("place p{place} = {tokens};"));
    }
    it.places = vec![Vec::new(); count];
    for number in 0..count + it.random.usize(..4) {
        let arc = |it: &mut Generator, word: &str, place: usize| {
            format!(
                "{word} {} of p{place};",
                if it.chance(oddity) { it.random.u8(1..=3) } else { places[place].1 }
            )
        };
        let first = if number < count { number } else { it.random.usize(..count) };
        let inputs =
            [first].into_iter().chain(it.chance(0.25).then(|| it.random.usize(..count))).collect_vec();
        lines.push(format!("transition t{number} {{"));
        lines.extend(inputs.iter().map(|&place| arc(&mut it, "take", place)));
        let gain = usize::from(it.chance(if has_no_cycle { 0.3 } else { oddity }));
        let mut worth = gain + inputs.iter().map(|&place| places[place].0).sum::<usize>();
        for _ in 0..4 {
            let place = if it.chance(0.5) { (first + 1) % count } else { it.random.usize(..count) };
            if places[place].0 <= worth && (!has_no_cycle || place > first) {
                worth -= places[place].0;
                lines.push(arc(&mut it, "put", place));
            }
        }
        for kind in 0..7 {
            let (place, other) = (it.random.usize(..count), it.random.usize(..count));
            lines.push(match kind {
                0 if it.chance(0.12) => arc(&mut it, "read", place),
                _ if kind == 0 || !it.chance(if kind < 3 { oddity } else { oddity / 2.0 }) => continue,
                1 => format!("absent {} of p{place};", it.random.u8(1..=3)),
                2 => format!("when count(p{place}) + count(p{other}) {} 1;", it.comparison()),
                3 => format!("reset p{place};"),
                4 => format!("reset p{place}; put p{place};"),
                5 => format!("priority {};", it.pick(&[1, -1])),
                _ => "choose n: 0..=1; let inverse = 1 / n; when inverse > 0;".into(),
            });
        }
        lines.push("}".into());
        it.transitions.push(Vec::new());
    }
    lines.extend(it.chance(0.1).then(|| pile(&mut it)));
    with_plain_properties(lines, it)
}

fn with_plain_properties(lines: Vec<String>, mut it: Generator) -> String {
    let mut properties = it.properties_of_each_kind();
    // It has no type to go through.
    properties.retain(|line| !line.starts_with("check each"));
    let atoms = [0, 1].map(|_| format!("({})", it.state_condition(0)));
    [lines, properties, it.tangled_checks(1, &atoms)].concat().join("\n") + "\n}\n"
}

/// Processes with one token each, which meet, look at each other and share flags. Most of their steps can fire.
pub fn processes(random: &mut Rng) -> String {
    let mut it = Generator::new(random, PLAIN);
    let (count, length, flags) = (it.random.usize(2..=3), it.random.usize(2..=4), it.random.usize(1..=2));
    let (own, business) = (count * length, it.pick(&[0.2, 0.4, 0.7]));
    let mut lines = vec!["scenario Processes {".to_owned()];
    for place in 0..own + flags {
        let is_marked = if place < own { place % length == 0 } else { it.random.bool() };
        lines.push(format!("place p{place} = {};", u8::from(is_marked)));
    }
    it.places = vec![Vec::new(); own + flags];
    let after = |place: usize, steps: usize| place - place % length + (place + steps) % length;
    for number in 0..own + it.random.usize(..3) {
        let (from, steps) =
            if number < own { (number, 1) } else { (it.random.usize(..own), it.random.usize(..3)) };
        let is_end = after(from, steps) % length == 0 && it.chance(0.3);
        lines.push(format!("transition t{number} {{\ntake p{from};"));
        lines.extend((!is_end).then(|| format!("put p{};", after(from, steps))));
        for _ in 0..2 {
            let (other, flag) =
                ((from - from % length + it.random.usize(length..own)) % own, own + it.random.usize(..flags));
            let seen = it.pick(&[other, flag]);
            lines.push(match it.random.u8(..12) {
                _ if !it.chance(business / 2.0) => continue,
                0 | 1 => format!("take p{other}; put p{};", after(other, 1)),
                2 | 3 => format!("read p{seen};"),
                4..=6 => format!("absent p{seen};"),
                7 => format!("take p{flag};"),
                8 => format!("absent p{flag}; put p{flag};"),
                9 => format!("reset p{flag}; put p{flag};"),
                10 => format!("reset p{seen};"),
                _ => format!("when not p{other} or not p{flag};"),
            });
        }
        lines.push("}".into());
        it.transitions.push(Vec::new());
    }
    with_plain_properties(lines, it)
}

/// A place that outgrows its first packing as if it had no bound, but is held back in one way or another.
fn pile(it: &mut Generator) -> String {
    let (own, other) = it.pick(&[
        ("absent 250 of pile;", ""),
        ("when count(pile) < 250;", ""),
        ("", "take 250 of pile; priority 2;"),
        ("", "read 250 of pile; priority 2;"),
        ("reset pile;", "read 70 of pile; reset pile; put 300 of pile;"),
    ]);
    let source = it.random.usize(..it.places.len());
    format!(
        "place pile;\ntransition heap {{ read p{source}; put 70 of pile; {own} }}\n\
         transition other {{ read pile; {other} }}\nmeasure top: highest(count(pile));"
    )
}

/// One token on any small graph, under any formulas about a few sets of its nodes.
pub fn machines(random: &mut Rng) -> String {
    let mut it = Generator::new(random, PLAIN);
    let (count, has_no_cycle, is_fair) = (it.random.usize(2..=6), it.chance(0.25), it.chance(0.3));
    let mut lines = vec!["scenario Machine {".to_owned()];
    lines.extend((0..count).map(|place| format!("place p{place} = {};", u8::from(place == 0))));
    let edges = count - 1 + it.random.usize(..=count);
    for number in 0..edges {
        // The first edges make a tree, so that every node is reached.
        let to =
            if number < count - 1 { number + 1 } else { it.random.usize(usize::from(has_no_cycle)..count) };
        let from = it.random.usize(..if number < count - 1 || has_no_cycle { to } else { count });
        lines.push(format!("transition t{number} {{ take p{from}; put p{to}; }}"));
        lines.extend(
            (is_fair && it.chance(0.4)).then(|| format!("fair {}t{number};", it.pick(&["", "strong "]))),
        );
    }
    let mut atoms = (0..it.random.usize(2..=3))
        .map(|_| {
            format!(
                "({})",
                (0..count.div_ceil(2)).map(|_| format!("p{}", it.random.usize(..count))).join(" or ")
            )
        })
        .collect_vec();
    atoms.extend(it.chance(0.25).then(|| format!("(fires(t{}))", it.random.usize(..edges))));
    [lines, it.tangled_checks(8, &atoms)].concat().join("\n") + "\n}\n"
}

/// Quantifiers in each kind of position, around temporal operators.
pub fn quantifiers(random: &mut Rng) -> String {
    let features = Features { colours: true, data: false, naming: 0.02, ..Features::any(random) };
    Generator::new(random, features).model(
        |_| Vec::new(),
        |generator| {
            let mut lines = generator.temporal_properties();
            lines.retain(|line| line.starts_with("fair"));
            for number in 0..6 {
                let mut part = || {
                    generator.quantified(|this| match this.chance(0.3) {
                        true => this.quantified(|this| this.temporal(1, true, true)),
                        false => format!(
                            "{} {}",
                            this.pick(&["eventually", "always", "possibly"]),
                            this.state_condition(0)
                        ),
                    })
                };
                let (first, second) = (part(), part());
                let prefix =
                    generator.pick(&["", "", "not", "always", "eventually", "never", "some", "possibly"]);
                let rest = generator.pick(&["", "", "or", "and", "implies"]);
                let rest = if rest.is_empty() { String::new() } else { format!("{rest} {second}") };
                lines.push(format!("check c{number}: {prefix} ({first} {rest});"));
            }
            lines
        },
    )
}

//! Cells against exact points: whatever a model does at a point of a fine grid, its twin over cells must do too.

use std::collections::HashSet;

use fastrand::Rng;
use itertools::Itertools;
use pnc_net::{Bag, Evaluator, Firing, Marking, Net, Number, State, TransitionId, Type, Value};
use pnc_portfolio::Engine;

use crate::engines::{agrees, with_traces};
use crate::support::command::Folder;
use crate::support::compile;
use crate::support::seeds::{Tried, for_seeds};

struct Laws<'r> {
    random: &'r mut Rng,
    names: Vec<&'static str>,
    reads_tokens: bool,
}

impl Laws<'_> {
    fn pick(&mut self, options: &[&'static str]) -> &'static str {
        options[self.random.usize(..options.len())]
    }

    fn with_token(&mut self, make: impl FnOnce(&mut Self) -> String) -> String {
        self.names.push("q");
        self.reads_tokens = false;
        let text = make(self);
        self.names.pop();
        self.reads_tokens = true;
        text
    }

    fn number(&mut self, depth: u32) -> String {
        let part = |this: &mut Self| this.number(depth - 1);
        match self.random.u8(..if depth == 0 { 3 } else { 16 }) {
            0 => self.pick(&["0.0", "1.0", "2.0", "0.5", "(-1.5)", "3.0", "0.7"]).into(),
            1 | 2 => self.pick(&self.names.clone()).into(),
            3..=7 => format!(
                "({} {} {})",
                part(self),
                self.pick(&["+", "+", "-", "-", "*", "*", "/", "%"]),
                part(self)
            ),
            8 => format!("{}({}, {})", self.pick(&["min", "max"]), part(self), part(self)),
            9 => format!(
                "{}({})",
                self.pick(&["abs", "-", "1.0 * floor", "1.0 * ceil", "1.0 * round"]),
                part(self)
            ),
            10 => {
                format!("{}({})", self.pick(&["sqrt", "exp", "ln", "sin", "cos", "tan", "atan"]), part(self))
            }
            11 => format!("pow({}, {})", part(self), self.pick(&["2", "3", "-1", "-2", "0", "0.5", "1.5"])),
            12 => {
                format!("(if {} {{ {} }} else {{ {} }})", self.condition(depth - 1), part(self), part(self))
            }
            13 => format!("[{}, {}][{}]", part(self), part(self), self.pick(&["0", "1"])),
            _ if self.reads_tokens => self.with_token(|this| match this.pick(&["sum", "min", "max"]) {
                "sum" => format!("sum({} for others(q))", part(this)),
                extreme => {
                    format!("({extreme}({} for others(q) if {}) else 1.0)", part(this), this.condition(0))
                }
            }),
            _ => part(self),
        }
    }

    fn condition(&mut self, depth: u32) -> String {
        let part = |this: &mut Self| this.condition(depth - 1);
        match self.random.u8(..if depth == 0 { 1 } else { 7 }) {
            3 | 4 => format!("({} {} {})", part(self), self.pick(&["and", "or", "implies"]), part(self)),
            5 | 6 if self.reads_tokens => self.with_token(|this| {
                format!("({} others(q) => {})", this.pick(&["forall", "exists", "not exists"]), part(this))
            }),
            _ => {
                let comparison = self.pick(&["<", "<=", ">", ">=", "<", ">=", "==", "!="]);
                format!("{} {comparison} {}", self.number(depth.max(1)), self.number(0))
            }
        }
    }
}

fn model(random: &mut Rng) -> String {
    let mut laws = Laws { random, names: vec!["x", "y"], reads_tokens: false };
    let (law, rounded) = (laws.number(3), laws.number(2));
    let rounding = laws.pick(&["up", "down", "nearest"]);
    laws.reads_tokens = true;
    let check = laws.condition(2);
    let mut lines = vec![format!("let z = {};", laws.number(1))];
    laws.names.push("z");
    // Names that often fault: one of a type that can be stored, and one that owes nothing to cells.
    for (definition, name) in [("k = floor(1.0 / x)", "(1.0 * k)"), ("n = 1 / count(flag)", "(1.0 * n)")] {
        if laws.random.u8(..5) == 0 {
            lines.push(format!("let {definition};"));
            laws.names.push(name);
        }
    }
    lines.extend((0..laws.random.usize(..3)).map(|_| format!("when {};", laws.condition(2))));
    lines.push(match laws.random.u8(..4) {
        0 => "put out(law(x, y));".into(),
        1 => "put marks(mark(x, y));".into(),
        2 => format!("put out(store({}));", laws.number(2)),
        _ => {
            format!("if {} {{ put out(store({})); }} else {{ put flag; }}", laws.condition(1), laws.number(1))
        }
    });
    format!(
        "type In = real -3.0..4.5 cells 1.5;\ntype Out = real -20.0..20.0 cells 2.0;\ntype Mark = real -9.0..=9.0 step 1.5;\n\
         fn law(x: In, y: In) -> Out round down {{ {law} }}\nfn store(r: real) -> Out round down {{ r }}\n\
         fn mark(x: In, y: In) -> Mark round {rounding} {{ {rounded} }}\nscenario Random {{\n\
         place a: In = all;\nplace b: In = [-1.5, 1.5];\nplace others: In = [0.0, 3.0];\nplace out: Out;\nplace marks: Mark;\n\
         place flag;\nplace once = 1;\ntransition t {{\ntake once, a(x), b(y);\n{}\n}}\n\
         check c: forall a(x), b(y) => {check};\n}}\n",
        lines.join("\n")
    )
}

/// A point in each of some cells, often at an edge, and the marking of those cells.
fn sample(points: &Net, cells: &[u64], random: &mut Rng) -> [Marking; 2] {
    let mut markings = [points.initial_marking(), points.initial_marking()];
    for (place, cells) in points.place_ids().zip([&cells[..1], &cells[1..2], &cells[2..]]) {
        let Type::Grid(grid) = &points.place(place).ty else { panic!("the first places hold points") };
        let offsets = cells
            .iter()
            .map(|_| [0, 1, 1499, 500, 1000, random.u64(..1500)][random.usize(..6)])
            .collect_vec();
        for (marking, share) in markings.iter_mut().zip([1, 0]) {
            let token =
                |(cell, offset): (&u64, &u64)| (Value::from(grid.point(cell * 1500 + offset * share)), 1);
            *marking.bag_mut(place) =
                Bag::from_counts(cells.iter().zip(&offsets).map(token).collect()).unwrap();
        }
    }
    markings
}

fn covers_the_points(text: &str) -> Result<Tried, String> {
    let fine = text.replace("cells 1.5", "step 0.001").replace("cells 2.0", "step 2.0");
    // Constants may be in error.
    let (Ok(points), mut random) = (compile(&fine), Rng::with_seed(1)) else { return Ok(Tried::Skipped) };
    let (net, transition) = (compile(text)?, TransitionId(0));
    let puts = |firing: &Firing| firing.change().map(|change| change.put.clone().into_iter().collect_vec());
    let leeway = net.approximation.as_ref().and_then(|it| it.transitions.get(&transition));
    for _ in 0..12 {
        let cells = [(); 4].map(|()| random.u64(..5));
        let coarse = sample(&points, &cells, &mut random)[1].clone();
        let state = State::new(&net, &coarse);
        let Ok(firings) = state.firings() else { continue };
        let possible: HashSet<_> = firings.iter().map(puts).collect();
        let is_certain = |firing: &Firing| {
            leeway.is_none_or(|it| {
                Evaluator::in_state(&state).holds(&it.is_certain, &mut firing.frame(&net)) == Ok(true)
            })
        };
        let is_settled = leeway.is_none_or(|it| state.value(&it.is_unsettled) == Ok(false.into()));
        let must_hold = state.value(&net.properties[0].formula) == Ok(true.into());
        for _ in 0..8 {
            let [exact, _] = sample(&points, &cells, &mut random);
            let at_point = State::new(&points, &exact);
            let Ok(real) = at_point.firings() else { continue };
            let problem = match real.first().map(puts) {
                // A guard over tokens that may fault leaves no successor.
                Some(done) if !possible.contains(&done) && possible != [None].into() => {
                    "the cells miss an outcome"
                }
                None if is_settled && !firings.is_empty() => "a guard is not settled",
                _ if firings.iter().any(|it| {
                    it.change().is_some() && is_certain(it) && real.first().map(puts) != Some(puts(it))
                }) =>
                {
                    "a firing is not certain"
                }
                _ if must_hold && at_point.value(&points.properties[0].formula) == Ok(false.into()) => {
                    "the check does not hold"
                }
                _ => continue,
            };
            let shown = exact
                .bags()
                .take(3)
                .flat_map(|(_, bag)| bag.iter())
                .map(|(token, _)| Number::as_real(token.number()));
            return Err(format!("{problem} at {}", shown.collect_vec().join(", ")));
        }
    }
    Ok(Tried::Agreed)
}

#[test]
fn cells_cover_every_point() {
    for_seeds(150, model, covers_the_points);
}

#[test]
fn the_engines_agree_on_nets_with_cells() {
    for_seeds(60, model, |text| {
        let engine = [Engine::Explicit, Engine::Diagrams, Engine::Auto][text.len() % 3];
        if compile(text).is_ok() { agrees(text, with_traces(engine), 1, false) } else { Ok(Tried::Skipped) }
    });
}

#[test]
fn only_a_trace_that_uses_the_freedom_of_cells_is_marked() {
    let model = "type Speed = real 0.0..30.0 cells 5.0;
    scenario S {
        place speed: Speed = [5.0];
        place exact: Speed;
        place rough: Speed;
        transition shift { take speed(v); put exact(v + 5.0); }
        transition nudge { take speed(v); put rough(v + 1.0); }
        check shifted: never exact(10.0);
        check nudged: never rough(10.0);
    }";
    let folder = Folder::with(&[("model.pns", model)]);
    let report = folder.json(&["verify", "model.pns"]);
    let marks =
        [0, 1].map(|check| report["runs"][0]["results"][check]["trace"]["possibly_spurious"].as_bool());
    assert_eq!(marks, [None, Some(true)]);
    assert_eq!(folder.run(&["verify", "model.pns"]).out.matches("this run is possibly spurious").count(), 1);
}

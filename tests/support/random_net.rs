//! Random models, as PNS text with one statement on each line, so that a failure can be shrunk and run.

use fastrand::Rng;
use itertools::Itertools;

/// What a model may use.
#[derive(Clone, Copy)]
pub struct Features {
    pub colours: bool,
    /// Numbers, functions and faults.
    pub data: bool,
    /// Lists, arrays, `for each`, and guards that read the marking.
    pub rich: bool,
    /// Inhibitors, resets and priorities.
    pub special_arcs: bool,
    /// The chance that a symmetric value is named.
    pub naming: f64,
}

impl Features {
    pub const ALL: Features =
        Features { colours: true, data: true, rich: true, special_arcs: true, naming: 0.1 };

    pub fn any(random: &mut Rng) -> Features {
        let colours = random.u8(..4) > 0;
        Features {
            colours,
            data: colours && random.u8(..4) > 0,
            rich: random.bool(),
            special_arcs: random.u8(..3) > 0,
            naming: 0.1,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    Id,
    Other,
    Ring,
    Mode,
    Level,
    Speed,
    Flag,
    Queue,
    Slots,
    Spot,
}

use Sort::*;

pub struct Generator<'r> {
    pub random: &'r mut Rng,
    pub features: Features,
    pub places: Vec<Vec<Sort>>,
    /// The parameters of each transition.
    pub transitions: Vec<Vec<Sort>>,
    pub scope: Vec<(String, Sort)>,
    /// Whether an expression may fault.
    pub risky: bool,
    /// The chance that a transition has a parameter.
    pub parameters: f64,
    /// The chance that a place other than the first starts with tokens.
    pub marked: f64,
    /// Whether there are records, which many tokens then are.
    pub records: bool,
    ids: usize,
    lowest: i64,
    variables: usize,
}

impl<'r> Generator<'r> {
    pub fn new(random: &'r mut Rng, features: Features) -> Generator<'r> {
        let (ids, lowest) = (random.usize(2..=4), random.i64(-1..=1));
        Generator {
            random,
            features,
            places: Vec::new(),
            transitions: Vec::new(),
            scope: Vec::new(),
            risky: false,
            parameters: 0.3,
            marked: 0.4,
            records: false,
            ids,
            lowest,
            variables: 0,
        }
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.random.f64() < probability
    }

    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.random.usize(..options.len())].clone()
    }

    pub fn sort(&mut self) -> Sort {
        let Features { data, rich, .. } = self.features;
        let extra = [
            (data, &[Level, Level, Speed, Flag][..]),
            (data && rich, &[Queue, Slots]),
            (self.records, &[Spot; 8]),
        ];
        let sorts = extra
            .iter()
            .filter(|(on, _)| *on)
            .flat_map(|(_, sorts)| *sorts)
            .chain(&[Id, Id, Id, Other, Ring, Mode])
            .copied()
            .collect_vec();
        self.pick(&sorts)
    }

    pub fn fresh(&mut self, sort: Sort) -> String {
        self.variables += 1;
        self.scope.push((format!("x{}", self.variables), sort));
        format!("x{}", self.variables)
    }

    pub fn variable(&mut self, sort: Sort) -> Option<String> {
        let known =
            self.scope.iter().filter(|(_, own)| *own == sort).map(|(name, _)| name.clone()).collect_vec();
        (!known.is_empty()).then(|| self.pick(&known))
    }

    fn constant(&mut self, sort: Sort) -> String {
        match sort {
            Id => format!("Id[{}]", self.random.usize(..self.ids)),
            Other => format!("Other[{}]", self.random.usize(..2)),
            Ring => format!("Ring[{}]", self.random.usize(..3)),
            Mode => self.pick(&["Low", "Mid", "High"]).into(),
            Level => format!("({})", self.lowest + self.random.i64(0..=3)),
            Speed => self.pick(&["0.5", "1.0", "1.5"]).into(),
            Flag => self.random.bool().to_string(),
            Queue => self.pick(&["[]", "[Low]", "[High, Mid]"]).into(),
            Slots => format!("[{} for i in Other]", self.pick(&["Low", "High"])),
            Spot => format!("Spot(mode: {}, level: {})", self.constant(Mode), self.constant(Level)),
        }
    }

    /// A value, unless that would name a symmetric one.
    pub fn value(&mut self, sort: Sort, depth: u32) -> Option<String> {
        if depth > 0
            && self.chance(0.45)
            && let Some(computed) = self.computed(sort, depth - 1)
        {
            return Some(computed);
        }
        let may_name = !matches!(sort, Id | Other | Ring) || self.chance(self.features.naming);
        self.variable(sort)
            .filter(|_| !may_name || self.random.u8(..4) > 0)
            .or_else(|| may_name.then(|| self.constant(sort)))
    }

    fn computed(&mut self, sort: Sort, depth: u32) -> Option<String> {
        let (low, risky) = (self.lowest, self.risky);
        Some(match (sort, self.random.u8(..6)) {
            (_, 0) if self.features.data && !matches!(sort, Slots | Queue) => {
                format!(
                    "if {} {{ {} }} else {{ {} }}",
                    self.condition(depth),
                    self.value(sort, depth)?,
                    self.value(sort, depth)?
                )
            }
            (Ring, _) => format!("{}({})", self.pick(&["succ", "pred"]), self.value(Ring, depth)?),
            (Mode, 1) => format!("{}[{}]", self.variable(Slots)?, self.value(Other, 0)?),
            (Mode, 2) => format!("max({}, Mid)", self.variable(Mode)?),
            (Mode, 3) => format!("{}.mode", self.variable(Spot)?),
            (Level, 4) if let Some(spot) = self.variable(Spot) => format!("{spot}.level"),
            (Level, 1) if risky => self.integer(depth + 1),
            (Level, 2) if risky => format!("halve({})", self.integer(depth)),
            (Level, 3) => format!("max({low}, min({}, {}))", self.integer(depth + 1), low + 3),
            (Level, _) => format!("({} % 4 + ({low}))", self.integer(depth + 1)),
            (Speed, 1) if risky => {
                format!("({} {} 0.5)", self.value(Speed, depth)?, self.pick(&["+", "-", "*"]))
            }
            (Speed, 2) => format!("brake({})", self.value(Speed, depth)?),
            (Speed, _) => format!("(2.0 - {})", self.value(Speed, depth)?),
            (Flag, _) => format!("({})", self.condition(depth)),
            (Queue, _) if risky => format!("{} + [{}]", self.variable(Queue)?, self.value(Mode, depth)?),
            (Queue, _) => format!("[{}]", self.value(Mode, depth)?),
            (Slots, _) => format!(
                "{} with [{}: {}]",
                self.variable(Slots)?,
                self.value(Other, 0)?,
                self.value(Mode, depth)?
            ),
            (Spot, 1) => {
                format!("Spot(mode: {}, level: {})", self.value(Mode, depth)?, self.value(Level, depth)?)
            }
            (Spot, 2 | 3) => format!("{} with (mode: {})", self.variable(Spot)?, self.value(Mode, depth)?),
            (Spot, _) => format!("{} with (level: {})", self.variable(Spot)?, self.value(Level, depth)?),
            _ => return None,
        })
    }

    pub fn integer(&mut self, depth: u32) -> String {
        let simple = |this: &mut Self| this.value(Level, 0).expect("a level can be named");
        match if depth == 0 { 0 } else { self.random.u8(..10) } {
            1..=3 => format!(
                "({} {} {})",
                self.integer(depth - 1),
                self.pick(&["+", "-", "*"]),
                self.integer(depth - 1)
            ),
            4 if self.risky => format!(
                "({} {} {})",
                self.integer(depth - 1),
                self.pick(&["/", "%"]),
                self.integer(depth - 1)
            ),
            4 => format!(
                "({} {} {})",
                self.integer(depth - 1),
                self.pick(&["/", "%"]),
                self.pick(&["2", "3", "(-2)"])
            ),
            5 => format!("abs({})", self.integer(depth - 1)),
            6 => format!(
                "{}({} * 1.5)",
                self.pick(&["floor", "ceil", "round"]),
                self.value(Speed, depth - 1).expect("a speed can be named")
            ),
            7 if self.features.rich => {
                self.variable(Queue).map_or_else(|| simple(self), |queue| format!("len({queue})"))
            }
            8 | 9 if self.features.rich => self.aggregate(depth - 1),
            _ => simple(self),
        }
    }

    /// A number that depends on the marking.
    pub fn aggregate(&mut self, depth: u32) -> String {
        let (place, scope) = (self.random.usize(..self.places.len()), self.scope.len());
        if self.random.bool() || !self.features.data {
            return format!("count({})", self.pattern(place, false));
        }
        let tokens = self.pattern(place, true);
        let filter = if self.chance(0.3) { format!(" if {}", self.condition(depth)) } else { String::new() };
        let fold = format!("({} for {tokens}{filter})", self.integer(depth));
        self.scope.truncate(scope);
        match self.pick(&["sum", "min", "max"]) {
            "sum" => format!("sum{fold}"),
            extreme if self.risky && self.chance(0.3) => format!("{extreme}{fold}"),
            extreme => format!("({extreme}{fold} else {})", self.random.u8(..3)),
        }
    }

    pub fn comparison(&mut self) -> &'static str {
        self.pick(&["==", "!=", "<", "<=", ">", ">="])
    }

    pub fn condition(&mut self, depth: u32) -> String {
        let sort =
            if self.scope.is_empty() { Mode } else { self.scope[self.random.usize(..self.scope.len())].1 };
        match self.random.u8(..if depth == 0 { 5 } else { 10 }) {
            3 if self.features.data => {
                format!("{} {} {}", self.integer(depth), self.comparison(), self.integer(0))
            }
            4 if self.features.rich => {
                let place = self.random.usize(..self.places.len());
                format!("{}{}", self.pick(&["", "not "]), self.pattern(place, false))
            }
            5..=7 => format!(
                "({} {} {})",
                self.condition(depth - 1),
                self.pick(&["and", "or", "implies"]),
                self.condition(depth - 1)
            ),
            8 => format!("not ({})", self.condition(depth - 1)),
            9 if self.features.rich => self.quantified(|this| this.condition(depth - 1)),
            _ => {
                let operator = if matches!(sort, Mode | Level | Speed) {
                    self.comparison()
                } else {
                    self.pick(&["==", "!=", "!="])
                };
                let left = self.variable(sort).or_else(|| self.value(sort, 0));
                left.zip(self.value(sort, depth))
                    .map_or("true".into(), |(left, right)| format!("{left} {operator} ({right})"))
            }
        }
    }

    pub fn quantified(&mut self, body: impl FnOnce(&mut Self) -> String) -> String {
        let (place, sort, scope) = (self.random.usize(..self.places.len()), self.sort(), self.scope.len());
        let over = if self.random.bool() {
            self.pattern(place, true)
        } else {
            format!("{} in {sort:?}", self.fresh(sort))
        };
        let text = format!("({} {over} => {})", self.pick(&["forall", "exists"]), body(self));
        self.scope.truncate(scope);
        text
    }

    /// A place with a pattern. If it `binds`, new variables enter the scope.
    pub fn pattern(&mut self, place: usize, binds: bool) -> String {
        let sorts = self.places[place].clone();
        let column = |sort: Sort| match self.random.u8(..10) {
            0 | 1 => "_".into(),
            2 if sort == Queue && binds => format!("[{}, ..{}]", self.fresh(Mode), self.fresh(Queue)),
            2 if sort == Spot && binds => format!("Spot(mode: Low, level: {})", self.fresh(Level)),
            2 if sort == Queue => "[Low, .._]".into(),
            2..=4 => self.value(sort, u32::from(sort != Slots)).unwrap_or("_".into()),
            _ if binds => self.fresh(sort),
            _ => self.value(sort, 0).unwrap_or("_".into()),
        };
        with_arguments(place, sorts.into_iter().map(column))
    }

    /// A token to put. What no variable gives is chosen, or is all values.
    fn token(&mut self, place: usize, lines: &mut Vec<String>) -> String {
        let sorts = self.places[place].clone();
        let column = |sort: Sort| match self.value(sort, 2) {
            _ if sort == Level && self.chance(0.1) => {
                format!("noise({})", self.value(Level, 0).expect("a level can be named"))
            }
            Some(value) => value,
            None if self.chance(0.15) => "all".into(),
            None => {
                let name = self.fresh(sort);
                lines.push(format!("choose {name}: {sort:?};"));
                name
            }
        };
        with_arguments(place, sorts.into_iter().map(column))
    }

    fn weight(&mut self) -> &'static str {
        if self.chance(0.12) { self.pick(&["2 of ", "2 of ", "0 of ", "3 of "]) } else { "" }
    }

    /// An arc whose count or repetition depends on the binding.
    fn unusual_arc(&mut self, word: &str, place: usize) -> String {
        let (sorts, scope) = (self.places[place].clone(), self.scope.len());
        let repeat = sorts
            .first()
            .filter(|sort| !matches!(sort, Queue | Slots))
            .map(|&sort| format!(" for {} in {sort:?}", self.fresh(sort)));
        let columns: Option<Vec<String>> =
            sorts
                .iter()
                .map(|&sort| {
                    if word == "absent" && self.chance(0.3) { Some("_".into()) } else { self.value(sort, 0) }
                })
                .collect();
        let count = if self.features.data && self.chance(0.3) {
            format!("({} % 3) of ", self.integer(1))
        } else {
            String::new()
        };
        let filter = if self.chance(0.6) { format!(" if {}", self.condition(1)) } else { String::new() };
        self.scope.truncate(scope);
        columns.map_or(String::new(), |columns| {
            format!(
                "{word} {count}{}{}{filter};",
                with_arguments(place, columns.into_iter()),
                repeat.unwrap_or_default()
            )
        })
    }

    fn for_each(&mut self, place: usize) -> String {
        let (scope, mut lines) = (self.scope.len(), Vec::new());
        let tokens = self.pattern(place, true);
        let filter = if self.chance(0.3) { format!(" if {}", self.condition(1)) } else { String::new() };
        if self.chance(0.5) {
            lines.push(format!("choose {}: Mode;", self.fresh(Mode)));
        }
        if self.chance(0.3) {
            lines.push(format!("when {};", self.condition(1)));
        }
        let target = if self.chance(0.7) { place } else { self.random.usize(..self.places.len()) };
        let token = self.token(target, &mut lines);
        self.scope.truncate(scope);
        format!("for each {tokens}{filter} {{ {} put {token}; }}", lines.join(" "))
    }

    /// The statements of a transition. It mostly puts as many tokens as it takes, to keep the net bounded.
    pub fn body(&mut self, first_input: usize) -> Vec<String> {
        let (mut lines, count, special) = (Vec::new(), self.places.len(), self.features.special_arcs);
        let inputs = [first_input]
            .into_iter()
            .chain(self.chance(0.35).then(|| self.random.usize(..count)))
            .collect_vec();
        let weights = inputs.iter().map(|_| self.weight()).collect_vec();
        for (&place, weight) in inputs.iter().zip(&weights) {
            lines.push(format!("take {weight}{};", self.pattern(place, true)));
        }
        for kind in 0..9 {
            let place = self.random.usize(..count);
            lines.push(match kind {
                0 if self.chance(0.2) => format!("read {}{};", self.weight(), self.pattern(place, true)),
                1 if self.features.data && self.chance(0.3) => {
                    let value = if self.chance(0.3) {
                        format!("noise({})", self.value(Level, 1).expect("a level can be named"))
                    } else {
                        self.value(Level, 2).expect("a level can be named")
                    };
                    format!("let {} = {value};", self.fresh(Level))
                }
                2 if self.features.colours && self.chance(0.35) => format!("when {};", self.condition(2)),
                3 if special && self.chance(0.2) => {
                    format!("absent {}{};", self.weight(), self.pattern(place, false))
                }
                4 if special && self.chance(0.07) => format!("reset p{place};"),
                5 if special && self.chance(0.12) => {
                    format!("priority {};", self.pick(&["1", "1", "2", "-1"]))
                }
                6 if self.features.colours && self.chance(0.15) => {
                    let word = self.pick(&[
                        "take",
                        "read",
                        if special { "absent" } else { "read" },
                        if special { "absent" } else { "take" },
                    ]);
                    self.unusual_arc(word, place)
                }
                7 if self.features.rich && self.chance(0.12) => self.for_each(place),
                8 if self.features.colours && self.chance(0.04) => self.unusual_arc("put", place),
                _ => continue,
            });
        }
        for (position, weight) in
            weights.into_iter().enumerate().filter(|_| self.random.u8(..12) > 0).collect_vec()
        {
            let place = if self.chance(0.25) { inputs[position] } else { self.random.usize(..count) };
            let token = self.token(place, &mut lines);
            lines.push(format!("put {weight}{token};"));
        }
        lines
    }

    fn marking(&mut self, sorts: &[Sort], marked: bool) -> String {
        let is_symmetric = |sort: &Sort| matches!(sort, Id | Other | Ring);
        match sorts {
            _ if !marked => String::new(),
            [] => format!(" = {}", self.pick(&[1, 1, 1, 2, 3, 5])),
            _ => {
                let mut everything = sorts
                    .iter()
                    .positions(is_symmetric)
                    .filter(|_| !self.chance(self.features.naming))
                    .collect_vec();
                everything.truncate(2);
                let tokens =
                    (0..if everything.is_empty() { self.random.usize(1..=2) } else { 1 }).map(|_| {
                        format!(
                            "({})",
                            sorts
                                .iter()
                                .enumerate()
                                .map(|(at, &sort)| if everything.contains(&at) {
                                    "all".into()
                                } else {
                                    self.constant(sort)
                                })
                                .join(", ")
                        )
                    });
                format!(" = [{}]", { tokens }.join(", "))
            }
        }
    }

    /// The whole model. `extra` adds statements to a transition, and `properties` to the scenario.
    pub fn model(
        &mut self,
        mut extra: impl FnMut(&mut Self) -> Vec<String>,
        properties: impl FnOnce(&mut Self) -> Vec<String>,
    ) -> String {
        let (ids, low, high) = (self.ids, self.lowest, self.lowest + 3);
        let mut text = format!(
            "type Id = symmetric({ids});\ntype Other = symmetric(2);\ntype Ring = cyclic(3);\ntype Mode = enum {{ Low, Mid, High }};\n\
             type Level = {low}..={high};\ntype Speed = real 0.5..=1.5 step 0.5;\ntype Flag = bool;\n\
             type Queue = list(Mode, max: 2);\ntype Slots = array(Other, Mode);\n\
             type Spot = record {{ mode: Mode, level: Level }};\n\
             fn halve(n: Level) -> Level {{ 4 / n }}\nfn noise(n: Level) -> any Level {{ [n, max(n - 1, {low}), n] }}\n\
             fn brake(v: Speed) -> Speed round up {{ sqrt(v) * 0.9 }}\nscenario Random {{\n"
        );
        for place in 0..self.random.usize(2..=6) {
            let columns = if self.features.colours { self.pick(&[0, 0, 1, 1, 1, 1, 2, 2, 3]) } else { 0 };
            let sorts = if place > 0 && self.chance(0.35) {
                self.places[place - 1].clone()
            } else {
                (0..columns).map(|_| self.sort()).collect_vec()
            };
            let ty = if sorts.is_empty() {
                String::new()
            } else {
                format!(": ({})", sorts.iter().map(|sort| format!("{sort:?}")).join(", "))
            };
            let marked = place == 0 || self.chance(self.marked);
            text += &format!("place p{place}{ty}{};\n", self.marking(&sorts, marked));
            self.places.push(sorts);
        }
        let risky = self.features.data && self.chance(0.4);
        for transition in 0..self.places.len() + self.random.usize(..3) {
            self.scope.clear();
            self.risky = risky;
            let sorts = (self.features.colours && self.chance(self.parameters))
                .then(|| self.sort())
                .into_iter()
                .collect_vec();
            let parameters = sorts.iter().map(|&sort| format!("{}: {sort:?}", self.fresh(sort))).join(", ");
            let lines = [self.body(transition % self.places.len()), extra(self)].concat();
            text += &format!("transition t{transition}({parameters}) {{\n{}\n}}\n", lines.join("\n"));
            self.transitions.push(sorts);
        }
        (self.scope, self.risky) = (Vec::new(), false);
        text + &properties(self).join("\n") + "\n}\n"
    }
}

fn with_arguments(place: usize, columns: impl Iterator<Item = String>) -> String {
    let columns = columns.collect_vec();
    if columns.is_empty() { format!("p{place}") } else { format!("p{place}({})", columns.join(", ")) }
}

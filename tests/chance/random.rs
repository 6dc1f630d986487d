//! Random nets with chance, each with one of every kind of figure.

use fastrand::Rng;
use itertools::Itertools;

fn pick<'a>(random: &mut Rng, options: &[&'a str]) -> &'a str {
    options[random.usize(..options.len())]
}

fn amount(random: &mut Rng) -> &'static str {
    pick(random, &["1", "2", "3", "0.5", "0.1", "1.0 / 3.0"])
}

/// They name `goal`, `safe`, a `cost` that is never negative and a `profit` that may be.
fn figures(counts_steps: bool, cost: &str, profit: &str) -> Vec<String> {
    let (soon, later) = if counts_steps { ("2", "5") } else { ("0.125", "0.25") };
    let mut figures = vec![
        "probability(eventually goal)".into(),
        "probability(safe until goal)".into(),
        "probability(always safe)".into(),
        format!("probability(eventually within(0..={later}) goal)"),
        format!("probability(safe until within({soon}..={later}) goal)"),
        format!("probability(always within({soon}..={later}) safe)"),
        "steady(goal)".into(),
        format!("steady({profit})"),
        "time_to(goal)".into(),
        format!("accumulated({cost}, before: goal)"),
        format!("accumulated({cost})"),
        format!("accumulated({profit}, time: {later})"),
        format!("expected(safe, time: {soon})"),
    ];
    figures.extend([cost, profit].map(|reward| format!("accumulated({reward}, discount: 0.75)")));
    figures.extend(counts_steps.then(|| "probability(next goal)".into()));
    figures
}

fn scenario(before: &str, members: Vec<String>, figures: impl Iterator<Item = String>) -> String {
    let measures = figures.enumerate().map(|(number, figure)| format!("measure m{number}: {figure};"));
    format!("{before}\nscenario Random {{\n{}\n}}\n", members.into_iter().chain(measures).join("\n"))
}

/// One token goes over a random graph. `clause` gives the timing of an edge that leaves a state.
fn graph(
    random: &mut Rng,
    states: usize,
    mut clause: impl FnMut(&mut Rng, usize) -> String,
) -> (Vec<String>, [String; 2]) {
    let mut members = vec![format!("place at: 0..{states} = [0];")];
    let is_signalled = random.usize(..4) == 0;
    for state in 0..states {
        for _ in 0..if state > 0 && random.usize(..5) == 0 { 0 } else { random.usize(2..=3) } {
            let (number, target) = (members.len(), random.usize(..states));
            let (put, signal) = match is_signalled {
                true => (String::new(), format!("signal t{number} -> arrive({target});")),
                false => (format!("put at({target});"), String::new()),
            };
            let timing = clause(random, state);
            members.push(format!("transition t{number} {{ take at({state}); {put} {timing}; }} {signal}"));
        }
    }
    let (transitions, mut somewhere) = (members.len(), || format!("at({})", random.usize(1..states)));
    let (goal, danger, costly) = (somewhere(), somewhere(), somewhere());
    members.extend([format!("condition goal: {goal};"), format!("condition safe: not {danger};")]);
    members.extend(is_signalled.then(|| format!("transition arrive(to: 0..{states}) {{ put at(to); }}")));
    let paid = match is_signalled {
        true => format!("arrive({})", random.usize(..states)),
        false => format!("t{}", random.usize(1..transitions)),
    };
    let cost = format!("2 * count({costly}) + (if fires({paid}) {{ 1.5 }} else {{ 0.0 }})");
    (members, [cost.clone(), format!("{cost} - 3 * count({danger})")])
}

/// With rates, with weights, or with both.
pub fn chain(random: &mut Rng) -> String {
    let (states, style) = (random.usize(2..=7), random.usize(..4));
    let (members, [cost, profit]) = graph(random, states, |random, state| {
        let is_weight = style == 0 || style == 1 && random.usize(..3) == 0 && state != 1;
        format!("{} {}", if is_weight { "weight" } else { "rate" }, amount(random))
    });
    let counts_steps = !members.iter().any(|member| member.contains("rate"));
    scenario("", members, figures(counts_steps, &cost, &profit).into_iter())
}

pub fn decisions(random: &mut Rng) -> String {
    let (states, has_intervals) = (random.usize(2..=5), random.bool());
    let decides = (0..states).map(|state| state == 0 || random.bool()).collect_vec();
    let (members, [cost, profit]) = graph(random, states, |random, state| match random.usize(..8) {
        0 if !has_intervals && state > 0 => "decision".into(),
        _ if decides[state] => "decision".into(),
        ..4 if has_intervals => format!("weight {}..=4", amount(random)),
        _ => format!("weight {}", amount(random)),
    });
    let aimed = figures(true, &cost, &profit).into_iter().map(|figure| {
        let inner = if has_intervals { pick(random, &["highest", "lowest"]) } else { "" };
        format!("{}({inner}({figure}))", pick(random, &["highest", "lowest"]))
    });
    scenario("", members, aimed)
}

/// Like members that go through some stages, as tokens of a symmetric type or as an array of instances.
pub fn crowd(random: &mut Rng) -> String {
    let (members, counts_steps) = (random.usize(2..=3), random.usize(..4) == 0);
    let word = |random: &mut Rng, may_be_instant: bool| {
        if counts_steps || may_be_instant && random.bool() { "weight" } else { "rate" }
    };
    let (is_array, singled_out) = (random.usize(..3) == 0, random.usize(..4) == 0);
    let (id, ty, all) = if is_array { ("", "", "1") } else { ("(x)", ": Id", "all") };
    let own = if is_array {
        "2 * count(a)"
    } else {
        pick(
            random,
            &["count(a(x)) + 1", "if x == Id[0] { 2 } else { 1 }", "count(a)", "1.0 / count(a)", "2"],
        )
    };
    let mut lines = vec![
        format!("place a{ty} = {all}; place b{ty}; place c{ty};"),
        format!("transition start {{ take a{id}; put b{id}; {} {own}; }}", word(random, false)),
        format!("transition finish {{ take b{id}; put c{id}; {} {}; }}", word(random, true), amount(random)),
        format!("transition undo {{ take b{id}; put a{id}; {} {}; }}", word(random, true), amount(random)),
    ];
    lines.extend(random.bool().then(|| {
        format!("transition mend {{ take c{id}; put a{id}; {} 1 + count(c); }}", word(random, false))
    }));
    let (before, path) = if is_array {
        let module = format!("module Member {{\n{}\n}}", std::mem::take(&mut lines).join("\n"));
        lines.push(format!("instance m[i in 0..{members}] = Member;"));
        (module, "m[_].")
    } else {
        lines.extend(random.bool().then(|| {
            format!("transition help {{ take c(x), a(y); put a(x), b(y); {} 0.5; }}", word(random, false))
        }));
        (format!("type Id = symmetric({members});"), "")
    };
    let first = if is_array { "m[0].b" } else { "b(Id[0])" };
    lines.push(format!("condition goal: count({path}c) >= 2;"));
    lines.push(format!(
        "condition safe: {};",
        if singled_out { format!("not {first}") } else { format!("count({path}b) < 2") }
    ));
    let cost = format!("count({path}c) + (if fires({path}start) {{ 2 }} else {{ 0 }})");
    let figures = figures(counts_steps, &cost, &format!("{cost} - count({path}a)"));
    // The oracle's series are slow on so many states.
    scenario(
        &before,
        lines,
        figures
            .into_iter()
            .filter(|it| counts_steps || members == 2 || !it.contains("0.125") && !it.contains("0.25")),
    )
}

/// A ring of states, on which a second token rests, waits for a delay, or has that delay cut short.
pub fn delayed(random: &mut Rng) -> String {
    let mut members = vec!["place at: 0..4 = [0]; place armed = 1; place resting;".to_owned()];
    for state in 0..4 {
        let word = if state == 2 && random.bool() { "weight" } else { "rate" };
        let arcs = pick(random, &["", "take armed; put armed;", "take armed; put resting;", "read armed;"]);
        for (name, more, target) in [("step", "", (state + 1) % 4), ("leap", arcs, random.usize(..4))] {
            let amount = pick(random, &["1", "2", "0.5"]);
            members.push(format!(
                "transition {name}{state} {{ take at({state}); put at({target}); {more} {word} {amount}; }}"
            ));
        }
    }
    let (delay, effect) = (pick(random, &["0.25", "0.5"]), pick(random, &["armed", "resting"]));
    members.push(format!("transition ring {{ take armed; put {effect}; delay {delay}; }}"));
    members.push("transition arm { take resting; put armed; rate 2; }".into());
    let figures = [
        "throughput(ring)",
        "steady(armed and not at(1))",
        "1 + accumulated(if fires(ring) { 3 } else { 1 }, before: at(3))",
    ];
    scenario("", members, figures.into_iter().map(String::from))
}

/// A ring of states, watched by one clock that is compared with up to three constants. Firings of the ring reset it,
/// stop it, or depend on it, and so does what happens when it reaches a constant.
pub fn clocked(random: &mut Rng) -> String {
    let mut members =
        vec!["place at: 0..3 = [0]; place early = 1; place middle = 1; place late = 1;".to_owned()];
    let restart = "reset early, middle, late; put early, middle, late;";
    for state in 0..3 {
        let (next, rate) = ((state + 1) % 3, pick(random, &["0.5", "1"]));
        members.push(format!("transition step{state} {{ take at({state}); put at({next}); rate {rate}; }}"));
        let clock =
            [restart, restart, "reset early, middle, late;", "take early;", "read late;", "absent early;"];
        let (timing, target) = match random.usize(..3) {
            0 if state == 1 => ("weight 1", pick(random, &["0", "2"])),
            _ => ("rate 0.5", pick(random, &["0", "1", "2"])),
        };
        members.push(format!(
            "transition leap{state} {{ take at({state}); put at({target}); {} {timing}; }}",
            pick(random, &clock)
        ));
    }
    for (place, constants) in
        [("early", ["0", "0.25"]), ("middle", ["0.25", "0.5"]), ("late", ["0.5", "0.75"])]
    {
        let more = match place {
            "early" => pick(random, &["", "reset middle;"]),
            _ => pick(random, &["", "", restart, "reset at; put at(2);", "reset late;"]),
        };
        members.push(format!(
            "transition end_{place} {{ take {place}; {more} delay {}; }}",
            pick(random, &constants)
        ));
    }
    let cost = "count(at(1)) + count(late) + (if fires(end_middle) { 2 } else { 0 })";
    let figures = [
        "probability(eventually within(0..=1) (at(2) and not early))".into(),
        "expected(count(at(0)) + 2 * count(late), time: 0.75)".into(),
        format!("accumulated({cost}, time: 1)"),
        format!("accumulated({cost}, discount: 0.5)"),
        format!("accumulated({cost}, before: at(2) or at(1) and not early)"),
    ];
    scenario("", members, figures.into_iter())
}

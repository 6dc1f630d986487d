//! Random models with many like values or instances.

use fastrand::Rng;
use itertools::Itertools;

/// Relations between values that come and go, which make ties that only backtracking breaks.
pub fn relational_model(random: &mut Rng) -> String {
    const TYPES: [&str; 9] = [
        "(A, A)",
        "(A, B)",
        "(A, R)",
        "(R, R)",
        "(A, A, A)",
        "list(A, max: 2)",
        "array(A, bool)",
        "array(B, A)",
        "A",
    ];
    let (a, b, r) = (random.usize(2..=6), random.usize(2..=3), random.usize(2..=6));
    let mut text = format!(
        "type A = symmetric({a});\ntype B = symmetric({b});\ntype R = cyclic({r});\nscenario Relations {{\n\
         place spin: R;\ntransition turn {{ take spin(r); put spin(succ(r)); }}\n"
    );
    for place in 0..random.usize(1..=2) {
        let (ty, room) = (TYPES[random.usize(..TYPES.len())], random.usize(1..=3));
        let guard = match ty {
            "(A, A)" if random.bool() => "when x.0 != x.1; absent p#(x.0, _), p#(_, x.1);",
            "(A, B)" | "(A, R)" | "(R, R)" if random.bool() => "absent p#(x.0, _), p#(_, x.1);",
            _ if random.bool() => "absent p#(x);",
            _ => "",
        };
        text += &format!(
            "place p#: {ty};\nplace room# = {room};\ntransition add#(x: {ty}) {{ take room#; {guard} put p#(x); }}\n\
             transition drop# {{ take p#(x); put room#; }}\n"
        )
        .replace('#', &place.to_string());
    }
    text + "check alive: never deadlock;\ncheck full: possibly not room0;\ncheck back: always eventually room0;\n}\n"
}

/// Workers that are instances, with one statement on each line.
pub fn assembled_model(random: &mut Rng) -> String {
    let mut pick = |options: &[&str]| options[random.usize(..options.len())].to_owned();
    let (n, own) = (
        pick(&["2", "3", "3", "4", "5"]),
        ["a", "b", "c", "shared", "left", "right", "data(Go)", "data(Stop)"],
    );
    let mut text = String::from(
        "type Sign = enum { Go, Stop };\nmodule Worker(id: int) {\npub place a = 1;\npub place b;\npub place c;\n\
         pub place data: Sign;\npub place shared;\npub place left;\npub place right = 1;\n",
    );
    for (number, from) in ["a", "b", "c", "data(x)"].into_iter().enumerate() {
        let (there, back) = (pick(&own), pick(&own));
        let more = pick(&[
            "",
            "",
            "",
            &format!("take {there}; put {back};"),
            &format!("read {there};"),
            &format!("absent {there};"),
            "reset c;",
            "priority 1;",
            "when id != 1;",
            "when forall data(y) => y == Go;",
            "for each data(y) { put data(Go); }",
        ]);
        text += &format!(
            "pub transition t{number} {{\ntake {from};\n{more}\nput {};\n}}\n",
            pick(&own[..3].iter().chain(&own[6..]).copied().collect_vec())
        );
    }
    text += "pub passive transition hear(sign: Sign) {\ntake a;\nput data(sign);\n}\n";
    let claim =
        pick(&["never b and c", "always eventually a", "possibly data(Go)", "always (left implies not c)"]);
    text += &format!("check own: {claim};\nmeasure held: {}(count(right));\n", pick(&["highest", "lowest"]));
    text += &format!(
        "}}\nscenario Assembled {{\ninstance w[i in 0..{n}] = Worker({});\n",
        pick(&["0", "0", "i"])
    );
    let each = format!("for i in 0..{n}");
    for _ in 0..3 {
        text += &pick(&[
            "",
            "",
            &format!("{each} {{ fuse w[i].right, w[(i + 1) % {n}].left; }}\n"),
            &format!("{each} {{ for j in 0..{n} {{ if i != j {{ fuse w[i].t1, w[j].t2; }} }} }}\n"),
            &format!("{each} {{ extend w[i].t0 {{ when forall j in 0..{n} => j == i or not w[j].b; }} }}\n"),
            &format!("{each} {{ extend w[i].t1 {{ absent w[(i + 1) % {n}].c; }} }}\n"),
            "fuse w[_].t2;\n",
            "fuse w[_].shared;\ninit w[0].shared = 1;\n",
            "extend w[_].t0 { when count(w[_].b) < 2; }\n",
            "extend w[0].t3 { absent w[1].b; }\n",
            &format!("{each} {{ signal w[i].t0 -> w[(i + 1) % {n}].hear(Go); }}\n"),
            &format!(
                "{each} {{ signal w[i].t1 -> w[i].hear(if w[i].c {{ Go }} else {{ Stop }}); }}\nfair w[_].hear;\n"
            ),
            "signal w[_].t2 -> w[0].hear(Stop), w[1].hear(Stop);\nfair strong w[_].hear;\n",
            "fair w[_].t1;\n",
            "fair w[_].t0;\nfair strong w[1].t0;\n",
        ]);
    }
    let conditions = [
        "count(w[_].b) >= 2",
        "w[0].c",
        "w[_].c",
        "w[1].data(_) and w[_].b",
        "deadlock",
        "enabled(w[_].t1)",
        "enabled(w[1].t2)",
        "enabled(w[_].hear(Go))",
        &format!("exists i in 0..{n} => w[i].b and w[(i + 1) % {n}].c"),
        &format!("exists i in 0..{n}, j in 0..{n} => i != j and w[i].b and w[j].data(Go)"),
        "forall w[_].data(x) => x == Go",
    ];
    for (number, form) in
        ["never", "possibly", "always eventually", "always possibly"].into_iter().enumerate()
    {
        text += &format!("check c{number}: {form} ({});\n", pick(&conditions));
    }
    text += &format!(
        "check heard: {} fires(w[{}].hear(Stop));\n",
        pick(&["eventually", "some eventually"]),
        pick(&["0", "_"])
    );
    text + "check steps: always eventually fires(w[1].t0);\nmeasure most: highest(count(w[_].data));\n}\n"
}

/// Processes that go round, and one or two clauses that tell them apart.
pub fn ordered_model(random: &mut Rng) -> String {
    let mut pick = |options: &[&str]| options[random.usize(..options.len())].to_owned();
    let mut text = format!(
        "type Id = enum {{ A, B, C{} }};\ntype Tool = symmetric(2);\n\
         fn rank(x: Id) -> 0..=2 {{ ordinal(x) % {} }}\nscenario Ordered {{\n\
         place a: Id = all;\nplace b: Id;\nplace c: Id;\nplace last: Id;\nplace lock = {};\n\
         place rack: Tool = all;\nplace held: (Id, Tool);\nplace pairs: (Id, Id);\nplace room = 1;\n\
         place before: (Id, Id){};\nplace score: 0..=2 = [0];\n",
        pick(&["", ", D", ", D", ", D, E"]),
        pick(&["2", "3", "4"]),
        pick(&["1", "1", "2"]),
        pick(&["", " = [(A, B), (B, C), (A, C)]"])
    );
    let symmetric = [
        "",
        "",
        "",
        "",
        "",
        "read b(y); when x != y;",
        "absent c(_);",
        "priority 1;",
        "take rack(t); put held(x, t);",
        "take held(y, t); put rack(t);",
        "take room; read a(y); put pairs(x, y);",
        "for each pairs(y, z) { put room; }",
    ];
    let asymmetric = [
        "when forall b(y) => x <= y;",
        "absent b(y) for y in Id if y > x;",
        "read b(y); when x < y;",
        "take a(y); when y < x; put b(y);",
        "when x != B;",
        "when rank(x) > 0;",
        "read a(y), before(x, y);",
        "read b(y); reset last; put last(max(x, y));",
        "read a(y); let z = min(x, y); absent c(z);",
        "read c(y); reset last; put last(A);",
        "take score(n); put score(ordinal(x));",
        "when forall a(y) => x <= y; priority 2;",
        "when x > A; priority -1;",
        "for each c(y) { put c(min(x, y)); }",
    ];
    let moves = [
        "take a(x); put b(x);",
        "take b(x), lock; put c(x);",
        "take c(x); put a(x), lock;",
        &pick(&["take b(x); put a(x);", "read a(x);", "read c(x);", "take last(x);"]),
    ];
    let odd = [pick(&["0", "1", "1", "2", "3"]), pick(&["", "", "0", "2", "3"])];
    for (number, body) in moves.into_iter().enumerate() {
        let more = pick(if odd.contains(&number.to_string()) { &asymmetric } else { &symmetric });
        text += &format!("transition t{number}(x: Id) {{\n{body}\n{more}\n}}\n");
    }
    let conditions = [
        "deadlock",
        "c(_) and count(b) >= 2",
        "c(A) and b(B)",
        "c(C) and not a(_)",
        "count(c) > 1",
        "enabled(t1) and not enabled(t0)",
        "not enabled(t1) and b(_) and lock",
        "enabled(t2(B))",
        "exists last(x) => c(x)",
        "exists held(x, _), b(y) => x == y",
        "exists c(x), b(y) => before(y, x)",
        "score(2) and count(a) == 1",
    ];
    for (number, form) in ["never", "possibly", "never", "never"].into_iter().enumerate() {
        text += &format!("check c{number}: {form} ({});\n", pick(&conditions));
    }
    text + "check alive: never deadlock;\nmeasure most: highest(count(b) + 2 * count(c));\n\
            measure fewest: lowest(count(a) - count(last));\n}\n"
}

/// Members move among places, alone or in pairs, past shared places and each other.
pub fn crowd_model(random: &mut Rng) -> String {
    let place = |random: &mut Rng| format!("p{}", random.usize(..4));
    let mut lines = vec![
        format!(
            "type Id = symmetric({});\ntype Tool = symmetric(2);\nscenario Crowd {{",
            random.usize(2..=5)
        ),
        "place p0: Id = [all];\nplace p1: Id;\nplace p2: Id;\nplace p3: Id;".into(),
        "place mark: (Id, bool) = [(all, false)];\nplace spare: Tool = [all];\nplace used: Tool;".into(),
        format!("place free = {};\nplace taken;", random.usize(1..=3)),
    ];
    for number in 0..random.usize(3..=7) {
        let from = if number == 0 { "p0".into() } else { place(random) };
        let (to, third, fourth) = (place(random), place(random), place(random));
        let extras = [
            "take free; put taken;".into(),
            "take taken; put free;".into(),
            "take spare(t); put used(t);".into(),
            "take used(u); put spare(u);".into(),
            "take mark(a, m); put mark(a, not m);".into(),
            "read mark(a, true);".into(),
            format!("take {third}(b); put {fourth}(b);"),
            format!("read {third}(c); when c != a;"),
            format!("when count({third}) == 0;"),
            format!("when count({fourth}(a)) == 0;"),
            "reset taken;".into(),
            "priority 1;".into(),
        ];
        let extras = extras.iter().filter(|_| random.u8(..7) == 0).join(" ");
        lines.push(format!("transition t{number} {{ take {from}(a); put {to}(a); {extras} }}"));
    }
    for number in 0..6 {
        let (p, q, few) = (place(random), place(random), random.usize(..3));
        lines.push(match random.u8(..17) {
            0 => format!("check c{number}: never deadlock and count({p}) >= {few};"),
            1 => format!("check c{number}: always count({p}) + count(taken) <= {few} + count({q});"),
            2 => format!("check c{number}: possibly exists {p}(v) => mark(v, true);"),
            3 => format!("check c{number}: always forall {p}(v), {q}(w) => v == w or mark(w, false);"),
            4 => format!("check c{number}: never count(used) > 0 and (forall v in Id => {p}(v) or {q}(v));"),
            5 => format!("check c{number}: possibly {p}(Id[1]) and {q}(Id[0]);"),
            6 => format!("measure c{number}: highest(2 * count({p}) - count(mark(_, true)));"),
            7 => format!("check c{number}: always eventually count({p}) > {few};"),
            8 => {
                format!("check c{number}: always possibly (forall {p}(v) => mark(v, false) and not {q}(v));")
            }
            9 => format!("check c{number}: eventually always (count({p}) <= {few} or next count({q}) > 0);"),
            10 => format!("check c{number}: always eventually fires(t{few});"),
            11 => format!("fair {}t{few};", ["", "strong "][random.usize(..2)]),
            12 => format!("check c{number}: exists v in Id => eventually {p}(v);"),
            13 => format!("check c{number}: eventually forall v in Id => next not {p}(v);"),
            14 => format!("check c{number}: always forall {p}(v) => forall {q}(w) => next mark(w, false);"),
            15 => {
                let (first, second) = (format!("{p}(v) => next {q}(v)"), format!("{q}(w) => next {p}(w)"));
                format!("check c{number}: always ((forall {first}) or (forall {second}));")
            }
            _ => format!("measure c{number}: lowest(count({p}) + count({q}));"),
        });
    }
    lines.join("\n") + "\n}"
}

/// Threads that move between places, alone, in pairs or all at once, with checks that count them.
pub fn counting_model(random: &mut Rng) -> String {
    let threads = [2, 3, 4, 6, 6, 7, 8][random.usize(..7)];
    let mut pick = |options: &[&str]| options[random.usize(..options.len())].to_owned();
    let mut text = format!(
        "type Id = {}({threads});\nscenario Counting {{\nplace a: Id = all;\nplace b: Id;\nplace c: Id;\n\
         place pair: (Id, Id);\nplace heap;\nplace lock = 1;\nplace room = {};\n",
        if threads < 6 { "cyclic" } else { "symmetric" },
        pick(&["1", "2"])
    );
    let mut bodies = vec![
        "take b(x); put a(x);",
        "take b(x), room; put c(x);",
        "take c(x); put a(x), room;",
        "take c(x), b(y); put b(x), a(y), room;",
        "take b(x), a(y), lock; put pair(x, y);",
        "take b(x), lock; read a(y); when x != y; put pair(x, y);",
        "take pair(x, y); put a(x), lock; absent c(y);",
        "take b(all); put a(all);",
        "take a(x), a(y); put b(x), b(y);",
        "take b(x), room; absent a(_); put c(x);",
        "take b(x), room; when count(a) <= 2; put c(x);",
        "take c(x); read b(y), b(z); when y != z; put b(x);",
        "take c(x); read a(y); when x == y; reset b;",
        "take b(x), room; when count(b) == 6; put c(x);",
        "take lock; for each a(x) { put b(x); }",
        "take lock; put heap for x in Id;",
    ];
    bodies.extend((threads < 6).then_some("take b(x), a(succ(x)); put c(x);"));
    text += &format!(
        "transition t0 {{ {} }}\n",
        pick(&["take a(x); put b(x);", "take a(x), a(y); put b(x), b(y);"])
    );
    for number in 1..4 {
        text += &format!("transition t{number} {{ {} }}\n", pick(&bodies));
    }
    let mut atom = || {
        let count = format!(
            "count({}) {} {}",
            pick(&["a", "b", "c"]),
            pick(&["==", "<=", ">"]),
            pick(&["0", "1", "3", "4", "6"])
        );
        pick(&[
            &count,
            &count,
            "deadlock",
            "enabled(t0)",
            "not enabled(t1)",
            "enabled(t2)",
            "pair(_, _)",
            "count(a) < count(b)",
            "count(heap) >= 6",
            "sum(1 for a(x)) == 6",
            "(exists a(x), a(y), a(z) => x != y and y != z and x != z)",
        ])
    };
    for number in 0..6 {
        text += &format!("check c{number}: never ({} and {});\n", atom(), atom());
    }
    text + "check alive: never deadlock;\nmeasure most: highest(count(b));\nmeasure fewest: lowest(count(a) + count(c));\n}\n"
}

/// So many threads, of which so few stray at once, that states stay abridged to the end.
pub fn straying_model(random: &mut Rng) -> String {
    let threads = random.usize(9..=14);
    let most = threads - 1;
    let mut pick = |options: &[&str]| options[random.usize(..options.len())].to_owned();
    let mut text = format!(
        "type Id = symmetric({threads});\nscenario Straying {{\nplace a: Id = all;\nplace b: Id;\nplace c: Id;\n\
         place d: Id;\nplace heap;\nplace gate = 1;\nplace lock = 1;\ntransition t0 {{ take a(x), gate; put b(x); }}\n"
    );
    for number in 1..4 {
        let body = pick(&[
            "take b(x); put a(x), gate;",
            "take b(x); put c(x);",
            "take c(x); put a(x), gate;",
            "take b(x); read d(y); when x != y; put c(x);",
            "take c(x); absent a(_); put b(x);",
            "take lock; for each a(x) { put d(x), heap; }",
            "take lock; put heap for x in Id;",
            "take a(all); put d(all);",
            "take lock; reset a;",
            &format!("take b(x); when count(a) == {most}; put c(x);"),
        ]);
        text += &format!("transition t{number} {{ {body} }}\n");
    }
    let atoms = [
        "deadlock",
        "c(_)",
        "enabled(t1)",
        "not enabled(t2)",
        "(exists a(x), a(y), a(z) => x != y and y != z and x != z)",
        "(forall v in Id => a(v) or d(v))",
        &format!("count(a) == {most}"),
        &format!("count(d) >= {most}"),
        &format!("count(heap) >= {most}"),
        &format!("sum(1 for a(x)) == {most}"),
    ];
    for (number, form) in
        ["never", "never", "never", "always eventually", "always possibly"].iter().enumerate()
    {
        text += &format!("check c{number}: {form} ({} and {});\n", pick(&atoms), pick(&atoms));
    }
    text + "measure most: highest(count(heap) + count(d));\n}\n"
}

//! Random recursive scenarios.

use itertools::Itertools;

/// A small machine that borrows from the plain places `a` and `b`, and may use the coloured place `c`.
fn cell(random: &mut fastrand::Rng) -> String {
    let step = |random: &mut fastrand::Rng| {
        let (from, to) = (random.usize(..3), random.usize(..3));
        let mut port = || ["a", "b"][random.usize(..2)];
        let (one, other) = (port(), port());
        let arcs = match random.usize(..13) {
            0 => format!("take {one}; put {other};"),
            1 => format!("read {one};"),
            2 => format!("absent {one};"),
            3 => format!("reset {one};"),
            4 => "take c(x); put c(not x);".into(),
            5 => "read c(true);".into(),
            6 | 7 => format!("take {one}; absent held; put held;"),
            8 | 9 => format!("take held; put {one};"),
            10 => format!("take {one}, {other}; put {one};"),
            11 => format!(
                "when count({one}) < 2; take c(x); put c(x); let n = {to} / (if x {{ 0 }} else {{ 1 }}); when n < 9;"
            ),
            _ => String::new(),
        };
        format!("take at({from}); put at({to}); {arcs}")
    };
    let steps = (0..random.usize(3..7))
        .map(|number| format!("transition t{number} {{ {} }}", step(random)))
        .join("\n");
    let [give, get] =
        [0, 1].map(|_| (["", "passive"][random.usize(..2)], random.usize(..3), random.usize(..3)));
    format!(
        "module Cell {{ pub place a; pub place b = 1; pub place c: bool = [false]; pub place at: 0..=2 = [0]; pub place held;
        {steps}
        pub {} transition give(x: bool) {{ take at({}); when x; put at({}); }}
        pub {} transition get(x: bool) {{ take at({}); put at(if x {{ {} }} else {{ 0 }}); }}\n}}",
        give.0, give.1, give.2, get.0, get.1, get.2
    )
}

pub fn design(random: &mut fastrand::Rng) -> String {
    let mut some = |choices: &[&str]| choices.iter().filter(|_| random.bool()).join("\n");
    let joins = some(&[
        "fuse near.b, far.a;",
        "fuse near.c, far.c;",
        "fuse near.give, far.get;",
        "fuse near.get(count(far.held) > 0), far.give(true);",
        "transition peek { read near.at(1), far.at(2); take near.held; }",
    ]);
    let around = some(&[
        "fuse row.a, row.b;",
        "init row.a = 1;",
        "place left = 2; transition feed { take left; put row.a; }",
        "transition tell(x: bool) { read row.last(1); } fuse tell, row.get;",
    ]);
    format!(
        "{}
        module Row(depth: int) {{
        if depth == 0 {{ instance it = Cell;
        pub a = it.a; pub b = it.b; pub c = it.c; pub first = it.at; pub last = it.at; pub held = it.held; pub at = it.at;
        pub give = it.give; pub get = it.get;
        }} else {{ instance near = Row(depth - 1); instance far = Row({});
        {joins}
        check inner: never (near.last(1) and far.first(2) and far.a);
        pub a = near.a; pub b = far.b; pub c = near.c; pub first = near.first; pub last = far.last; pub held = far.held;
        pub at = near.at; pub give = far.give; pub get = near.get;
        }} }}
        scenario Random {{ instance row = Row(depth);
        {around}
        check alive: never deadlock;
        check ends: possibly (deadlock and row.first(1));
        check rests: always (deadlock implies row.last(0));
        check meet: never (row.first(2) and row.last(1));
        check home: always possibly row.first(0);
        check trap: possibly every always (row.last(1) or row.held);
        measure least: lowest(x for row.last(x) if x > 0);
        measure most: highest(count(row.b));\n}}
        param depth: int = {};",
        cell(random),
        ["0", "depth - 1"][random.usize(..2)],
        random.usize(..4)
    )
}

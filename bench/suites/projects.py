"""Projects that grow along one axis each. Their states grow no faster than their text, unless those are the axis."""

import json
from collections.abc import Callable

Files = dict[str, str]

SHARED = """\
/// How much a station has to do.
type Load = 0..=3;

fn lighter(load: Load) -> Load { max(load - 1, 0) }

interface Station {
    transition accept(load: Load);
    transition pass(load: Load);
}
"""
STATION = """\
/// Holds one piece of work at a time.
module Part{k}(limit: int): Station {{
    place free = 1;
    place held: Load;
    pub transition accept(load: Load) {{ take free; when load <= limit; put held(lighter(load)); }}
    pub transition pass(load: Load) {{ take held(load); put free; }}
}}
"""
USE = "use shared::{Load, Station, lighter};\n"
# One piece of work goes down a line of stations.
ENDS = """\
    place ready = 1;
    transition feed(load: Load) {{ take ready; }}
    transition drain(load: Load) {{ put ready; }}
    fuse feed, {first}.accept;
    fuse {last}.pass, drain;
    check single: always count(ready) <= 1;
"""


def lines(count: int, line: Callable[[int], str], start: int = 0) -> str:
    return "".join(line(number) + "\n" for number in range(start, count))


def scenario(body: str, before: str = "") -> str:
    return f"{before}\nscenario Main {{\n{body}}}\n"


def line_of_parts(count: int) -> str:
    instances = lines(count, lambda k: f"    instance part{k} = Part{k}(3);")
    fusions = lines(count, lambda k: f"    fuse part{k - 1}.pass, part{k}.accept;", start=1)
    return instances + fusions + ENDS.format(first="part0", last=f"part{count - 1}")


def files(count: int) -> Files:
    """Each has a module, and imports the one before it."""

    def part(k: int) -> str:
        earlier = f"use part{k - 1}::Mode{k - 1};\n\nfn rank(mode: Mode{k - 1}) -> int {{ ordinal(mode) }}\n"
        return f"{USE}{earlier if k else ''}\ntype Mode{k} = enum {{ Idle, Busy }};\n\n{STATION.format(k=k)}"

    uses = "use shared::Load;\n" + lines(count, lambda k: f"use part{k}::Part{k};")
    parts = {f"part{k}.pns": part(k) for k in range(count)}
    return {"shared.pns": SHARED, "main.pns": scenario(line_of_parts(count), uses), **parts}


def modules(count: int) -> Files:
    """All in one file."""
    parts = lines(count, lambda k: STATION.format(k=k))
    return {"shared.pns": SHARED, "main.pns": scenario(line_of_parts(count), f"{USE}\n{parts}")}


def instances(count: int) -> Files:
    """Each has its own arguments, and runs are fair to each."""
    body = f"""\
    instance part[i in 0..{count}] = Part0(3 + i);
    for i in 1..{count} {{ fuse part[i - 1].pass, part[i].accept; }}
{ENDS.format(first="part[0]", last=f"part[{count - 1}]")}\
    fair part[_].pass;
    check returns_home: always eventually ready;
"""
    return {"shared.pns": SHARED, "main.pns": scenario(body, f"{USE}\n{STATION.format(k=0)}")}


def transitions(count: int) -> Files:
    """All in one module. The check `short` fails after all of them have fired."""
    work = "    transition work{0} {{ take step{0}, held(load); put step{1}, held(lighter(load)); }}"
    module = f"""\
module Part0(limit: int): Station {{
    place free = 1;
    place held: Load;
{lines(count + 1, lambda k: f"    place step{k};")}
    pub transition accept(load: Load) {{ take free; when load <= limit; put held(lighter(load)), step0; }}
{lines(count, lambda k: work.format(k, k + 1))}\
    pub transition pass(load: Load) {{ take held(load), step{count}; put free; }}
}}
"""
    body = line_of_parts(1) + f"    check short: never part0.step{count};\n"
    log = "transition\nfeed\n" + lines(count, lambda k: f"part0.work{k}")
    return {"shared.pns": SHARED, "main.pns": scenario(body, f"{USE}\n{module}"), "run.csv": log}


def mistakes(count: int) -> Files:
    """Misspelt names, each with a suggestion."""
    project = transitions(count)
    return {**project, "main.pns": project["main.pns"].replace("take step", "take stpe")}


def properties(count: int) -> Files:
    """A quarter each are invariants that hold, ones that fail, goals, and claims about whole runs."""
    kinds = ["always count(at({})) <= {}", "never count(at({})) * {} > 0", "possibly count(at({})) * {} > 0"]
    kinds.append("always eventually count(at({})) * {} > 0")
    checks = lines(count, lambda k: f'    check c{k} covers "REQ-{k}": {kinds[k % 4].format(k % 37, k + 1)};')
    body = """\
    place at: 0..40 = [0];
    transition turn { take at(x); put at((x + 1) % 40); }
"""
    return {"main.pns": scenario(body + checks), "run.csv": "transition\n" + "turn\n" * 10}


def tokens(count: int) -> Files:
    """All of them move in each step."""
    body = f"""\
    place at: (0..{count}, 0..10) = [(all, 0)];
    transition turn {{ for each at(car, x) {{ put at(car, (x + 1) % 10); }} }}
    check short: never at(_, 9);
"""
    return {"main.pns": scenario(body)}


def variations(count: int) -> Files:
    body = f"""\
    place waiting = n % 3;
    place served;
    transition serve {{ take waiting; put served; }}
    vary n in 0..{count};
    check few covers "REQ-1": always count(served) < 2;
"""
    return {"main.pns": scenario(body, "param n: int = 0;")}


def table_rows(count: int) -> Files:
    """One table is computed, and one is measured."""
    laws = f"""\
type Speed = real 0.0..={(count - 1) / 2} step 0.5;
type Distance = real 0.0..={count}.0 step 1.0;

fn braking(v: Speed) -> Distance round up {{ v * v / (v + 16.0) }}
fn drag(v: Speed) -> Distance round down from "drag.csv";
"""
    body = f"""\
    place speed: Speed = [0.0];
    transition gain {{ take speed(v); when v < {(count - 1) / 2} and braking(v) >= drag(v); put speed(v + 0.5); }}
    measure top: highest(v for speed(v));
"""
    return {"main.pns": scenario(body, laws), "drag.csv": "v,drag\n" + lines(count, lambda k: f"{k / 2},{k // 50}")}


def trace(steps: int) -> Files:
    body = f"""\
    place at: (Car, 0..={steps}) = [(Van, 0)];
    place fumes;
    transition drive {{ take at(car, x); when x < {steps}; put at(car, x + 1), fumes; }}
    check short: never at(_, {steps});
"""
    return {"main.pns": scenario(body, "type Car = enum { Van, Bus };")}


def recording(records: int) -> Files:
    """One run, in each format."""
    body = """\
    place at: (Car, 0..100) = [(Car[0], 0)];
    transition drive { take at(car, x); put at(car, (x + 1) % 100); }
    check single: always count(at) == 1;
"""
    moment = '<timestep time="{}"><vehicle id="van" pos="{}"/></timestep>'
    return {
        "main.pns": scenario(body, "type Car = symmetric(2);"),
        "firings.csv": "transition,x\n" + lines(records, lambda k: f"drive,{k % 100}"),
        "tokens.jsonl": lines(records, lambda k: json.dumps({"time": k, "id": "van", "pos": k % 100})),
        "tokens.xml": f"<fcd-export>\n{lines(records, lambda k: moment.format(k, k % 100))}</fcd-export>\n",
    }


def components(count: int) -> Files:
    """A message is handed down a line of threads, and then races with another."""
    parts = """\
type Load = 0..=3;

component Source {
    sends onward(load: Load);
    run { send onward(1); }
}

component Relay {
    receives handed(load: Load);
    sends onward(load: Load);
    run { receive handed(load); send onward(load); }
}

component Store {
    var total: Load = 0;
    receives handed(load: Load);
    provides add(load: Load) { let before = total; total = min(before + load, 3); }
    run { receive handed(load); add(load); }
}

component Rival {
    requires add(load: Load);
    run { add(1); }
}
"""
    body = f"""\
    instance source = Source;
    instance relay[i in 0..{count}] = Relay;
    instance store = Store;
    instance rival = Rival;
    link source.onward -> relay[0].handed;
    for i in 1..{count} {{ link relay[i - 1].onward -> relay[i].handed; }}
    link relay[{count - 1}].onward -> store.handed;
    link rival.add -> store.add;
    check filled: possibly store.total == 2;
"""
    return {"main.pns": scenario(body, parts)}


def cases(count: int) -> Files:
    """Of a test."""
    text = f"""\
type Cell = 0..={count + 5};

component Car {{
    var at: Cell = 0;
    requires ahead() -> Cell;
    provides pace() -> 0..=2 {{ if ahead() - at > 2 {{ return 2; }} return 0; }}
}}

test keeps_away(here: Cell, there: Cell, wanted: 0..=2) of Car {{
    cases {", ".join(f"({k}, {k + k % 2 * 5}, {k % 2 * 2})" for k in range(count))};
    given at = here;
    mock ahead = there;
    expect pace() == wanted;
}}
"""
    return {"main.pns": text}


def delays(count: int) -> Files:
    """A ring of timed transitions."""
    stage = "    transition work{0} {{ take step{0}; put step{1}; delay 1..=3; }}"
    places = "    place step0 = 1;\n" + lines(count, lambda k: f"    place step{k};", start=1)
    stages = lines(count, lambda k: stage.format(k, (k + 1) % count))
    return {"main.pns": scenario(f"{places}{stages}    check single: always count(step0) <= 1;\n")}


def states(count: int) -> Files:
    """Of a queue with rates, of a walk with decisions, and of two buffers."""
    queue = f"""\
    place room = {count};
    place queued;
    transition arrive {{ take room; put queued; rate 1; }}
    transition serve {{ take queued; put room; rate 2; }}
    measure length: expected(count(queued), time: 10);
    check bounded: always count(queued) <= {count};
"""
    walk = f"""\
    place ahead = {count};
    place choosing = 1;
    place hurrying;
    transition stroll {{ take choosing, ahead; put choosing; decision; }}
    transition hurry {{ take choosing; read 2 of ahead; put hurrying; decision; }}
    transition gain {{ take hurrying, 2 of ahead; put choosing; weight 3; }}
    transition trip {{ take hurrying; put choosing; weight 1; }}
    measure quickest: lowest(time_to(count(ahead) == 0));
"""
    buffers = f"""\
module Fine {{
    place level: 0..={count} = [0];
    pub transition fill {{ take level(n); when n < {count}; put level(n + 1); }}
    pub transition empty {{ take level(n); when n > 0; put level(n - 1); }}
}}

module Coarse {{
    place room = {count};
    place held;
    pub transition fill {{ take room; put held; }}
    pub transition empty {{ take held; put room; }}
}}
"""
    return {"main.pns": scenario(queue), "walk.pns": scenario(walk), "buffers.pns": buffers}

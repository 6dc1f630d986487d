"""Every command and editor request, on a small project, a usual one, and one that is ten times as large."""

import argparse
import re
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from . import projects
from .cluster import cluster
from .editor import Server, requests
from .measure import PNC, Run, Running, best, heading, once, row

EXPORTS = ["pnml", "pnml-unfolded", "pnml-inhibitors", "tina", "lola", "greatspn", "promela", "json", "size"]
REPORTS = [f"verify main.pns --format {kind}" for kind in ("json", "html", "junit", "sarif")]
PICTURES = [f"draw main.pns {how}" for how in ("--view net", "--view assembly", "--view states", "--format dot")]
SAVE = "verify main.pns --save-traces ."
TOKENS = "--observe 'at(id, pos)' --tick drive"
TINY = "scenario Tiny { place p = 1; transition t { take p; } check few: always count(p) <= 1; }\n"


@dataclass
class Axis:
    project: Callable[[int], projects.Files]
    small: int
    usual: int
    # In each, `{n}` is the size, and what follows ` < ` is typed.
    commands: Sequence[str]
    # They make further inputs, and are not timed.
    before: Sequence[str] = field(default_factory=list)
    # The file that is edited, and the name that is looked up in it.
    edited: tuple[str, str] | None = None


AXES = [
    Axis(
        projects.files,
        2,
        50,
        ["check main.pns", "verify main.pns", "doc", "fmt --check"],
        edited=("part0.pns", "accept"),
    ),
    Axis(projects.modules, 2, 100, ["check main.pns", "doc", "fmt --check"], edited=("main.pns", "accept")),
    Axis(
        projects.instances,
        2,
        300,
        [
            *(f"{command} main.pns" for command in ("check", "verify", "states", "inspect")),
            *PICTURES,
            "simulate main.pns --runs 100",
            "simulate main.pns < 'random 100'",
            "simulate main.pns --serve",
            *(f"build main.pns --to {kind} -o out" for kind in ("tina", "promela", "json")),
        ],
    ),
    Axis(
        projects.transitions,
        2,
        200,
        [
            *(f"{command} main.pns" for command in ("check", "verify", "inspect", "draw")),
            "draw main.pns --module Part0",
            *(f"build main.pns --to {kind} -o out" for kind in EXPORTS),
            "import model.pnml",
            "mcc . --examination StateSpace",
            "trace main.pns Main-short.json --format html",
            "replay main.pns run.csv --only single",
        ],
        before=["build main.pns --to pnml --no-checks -o model.pnml", SAVE],
        edited=("main.pns", "held"),
    ),
    Axis(projects.mistakes, 2, 50, ["check main.pns"]),
    Axis(
        projects.properties,
        4,
        100,
        ["verify main.pns", "verify main.pns --format html", "simulate main.pns --runs 10", "replay main.pns run.csv"],
    ),
    Axis(projects.tokens, 2, 200, ["verify main.pns", "simulate main.pns < 'random 9'"]),
    Axis(
        projects.variations,
        3,
        100,
        [
            "verify main.pns",
            *REPORTS,
            "verify main.pns --baseline old.json",
            "verify main.pns --cluster",
            "search main.pns --over n=0..{n}",
            "search main.pns --over n=0..{n} --format svg",
        ],
        before=["verify main.pns --format json -o old.json"],
    ),
    Axis(
        projects.table_rows,
        10,
        2_000,
        ["verify main.pns", "tables main.pns --format html", "tables main.pns --function braking --format csv"],
    ),
    Axis(
        projects.trace,
        10,
        2_000,
        [
            SAVE,
            *(
                f"trace main.pns Main-short.json --format {kind} --values 'at(id, pos)' -o out"
                for kind in ("text", "chart", "plot", "html", "sumo")
            ),
            "replay main.pns Main-short.json",
        ],
        before=[SAVE],
    ),
    Axis(
        projects.recording,
        10,
        5_000,
        ["replay main.pns firings.csv", *(f"replay main.pns tokens.{kind} {TOKENS}" for kind in ("jsonl", "xml"))],
    ),
    Axis(projects.components, 2, 30, [f"{command} main.pns" for command in ("check", "verify", "races", "draw")]),
    Axis(projects.cases, 2, 50, ["test main.pns", "test main.pns --generate", "test main.pns --export rust"]),
    Axis(projects.delays, 2, 30, ["verify main.pns", "simulate main.pns --runs 10"]),
    Axis(
        projects.states,
        10,
        1_000,
        [
            "verify main.pns",
            "plot main.pns --format svg",
            "build main.pns --to prism -o out",
            "simulate main.pns --runs 10 --no-noise",
            "strategy walk.pns --for quickest --csv",
            "refines buffers.pns Fine Coarse",
        ],
    ),
]


def served(words: list[str], folder: Path) -> Run:
    """Until the page is there, before and after 100 random steps."""
    with Running([PNC, *words], folder, stdout=subprocess.PIPE) as running:
        assert running.process.stdout
        address = urlsplit(running.process.stdout.readline().decode().split()[4])
        for method, path in [("GET", ""), ("POST", "0/random/100"), ("GET", "")]:
            connection = HTTPConnection(address.netloc)
            connection.request(method, address.path + path, headers={"Origin": f"http://{address.netloc}"})
            response = connection.getresponse()
            assert response.status < 400
            response.read()
        return running.lap()


def timed(command: str, folder: Path, limit: float) -> Run:
    command, _, typed = command.partition(" < ")
    words = shlex.split(command)
    if words[-1] == "--serve":
        return served(words, folder)
    if words[-1] == "--cluster":
        with cluster(1) as file:
            return once([PNC, *words, file], folder, limit)
    return once([PNC, *words], folder, limit, typed=typed.strip("'"))


def runs(axis: Axis, size: int, is_wanted: Callable[[str], bool], limit: float) -> Iterator[tuple[str, Run]]:
    with tempfile.TemporaryDirectory() as name:
        folder, commands = Path(name), list(filter(is_wanted, axis.commands))
        for file, text in axis.project(size).items():
            (folder / file).write_text(text)
        for command in axis.before if commands else []:
            timed(command, folder, limit)
        for command in commands:
            yield f"`{command.replace(' main.pns', '')}`", timed(command.format(n=size), folder, limit)
        if axis.edited and is_wanted("lsp"):
            with Server(folder) as server:
                yield from requests(server, folder / "main.pns", folder / axis.edited[0], axis.edited[1])


def starting(time_of: Callable[[Run], float]) -> None:
    heading("Whole command", "Time")
    with tempfile.TemporaryDirectory() as name:
        (Path(name) / "tiny.pns").write_text(TINY)
        commands = ["--version", "--help", "explain E0101", "completions bash", "man pages", "check tiny.pns"]
        for command in ["true", *(f"pnc {command}" for command in [*commands, "verify tiny.pns"])]:
            words = [PNC if word == "pnc" else word for word in command.split()]
            row(f"`{command}`", f"{1000 * time_of(best(words, Path(name), repeats=20, weighs=False)):.1f} ms")
        row("`pnc new`", f"{1000 * time_of(once([PNC, 'new', 'fresh'], Path(name), weighs=False)):.1f} ms")


def run(options: argparse.Namespace) -> None:
    def time_of(run: Run) -> float:
        return run.processor_seconds if options.processor else run.seconds

    def cell(run: Run, may_refuse: bool) -> str:
        if not run.finished:
            return f"over {options.limit:.0f} s"
        # 1 and 3 are verdicts.
        if run.status not in (0, 1, 3) and not may_refuse:
            return f"FAILED with status {run.status}"
        return f"{1000 * time_of(run):,.0f} ms, {run.megabytes:.0f} MB"

    if re.search(options.only, "start"):
        starting(time_of)
        print()
    heading("Growing", "Command or request", "Small", "Usual", "Ten times", "Time", "Memory")
    for axis in AXES:
        name, sizes = axis.project.__name__.replace("_", " "), (axis.small, axis.usual, 10 * axis.usual)

        def is_wanted(command: str, name: str = name) -> bool:
            return bool(re.search(options.only, f"{name} {command}"))

        title = f"{name.capitalize()}: {', '.join(f'{size:,}' for size in sizes)}"
        small, usual, large = (dict(runs(axis, size, is_wanted, options.limit)) for size in sizes)
        for job in small:
            cells = (cell(each[job], axis.project is projects.mistakes) for each in (small, usual, large))
            growth = time_of(large[job]) / time_of(usual[job]), large[job].megabytes / max(usual[job].megabytes, 1)
            row(title, job, *cells, *(f"{factor:.1f}x" if large[job].finished else "" for factor in growth))
            title = ""

"""Figures of chance beside Storm's sound mode, which gets each model as `pnc build --to prism` writes it.

Also what the co-pilot's strategy costs, beside its cycle.
"""

import csv
import importlib.util
import json
import math
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path
from typing import Any

from .measure import MODELS, PNC, ROOT, best, heading, once, row

CASES = [
    ("kanban_chain.pns", "cards=4", "output"),
    ("kanban_chain.pns", "cards=4", "soon"),
    ("kanban_chain.pns", "cards=5", "output"),
    ("polling.pns", "stations=14", "waiting"),
    ("polling.pns", "stations=14", "first"),
    ("polling.pns", "stations=17", "waiting"),
    ("rover.pns", "size=200", "quickest"),
    ("rover.pns", "size=500", "quickest"),
    ("repair_shop.pns", "machines=10", "waiting"),
]
COPILOT = ROOT / "examples" / "copilot" / "lane_change.pns"
CYCLE_SECONDS = 0.1


def storm(arguments: list[object], limit: float) -> Any:
    """Its own report, whose time leaves out the export and the start of Python. None if it did not finish."""
    with tempfile.TemporaryDirectory() as name:
        model = Path(name) / "model.prism"
        export = [PNC, "build", *arguments, "--to", "prism", "-o", model]
        subprocess.run([str(word) for word in export], check=True, stdout=subprocess.DEVNULL)
        script = Path(__file__).with_name("storm.py")
        lines = once([sys.executable, script, model, model.with_suffix(".props")], limit=limit).output.splitlines()
        return json.loads(lines[-1]) if lines and lines[-1].startswith("{") else None


def look_up_seconds(table: str) -> tuple[int, float]:
    """The rows of a strategy, and the mean time to find the decision for a marking in a hash table of them."""
    rows = list(csv.reader(table.splitlines()))[1:]
    decisions = {tuple(cells[:-2]): cells[-2] for cells in rows}
    # A controller builds its key anew from what it senses.
    markings = [cells[:-2] for cells in rows]
    rounds = 1 + 100_000 // len(rows)
    seconds = min(timeit.repeat(lambda: [decisions[tuple(marking)] for marking in markings], number=rounds, repeat=3))
    return len(rows), seconds / (rounds * len(rows))


def copilot() -> None:
    heading("Co-pilot's distance", "Rows", "One solution", "Share of a 100 ms cycle", "One look-up, in Python")
    for distance in (8, 100, 1000):
        command = [PNC, "strategy", COPILOT, "-D", f"distance={distance}", "--for", "comfort", "--csv"]
        solution = best(command, repeats=5, weighs=False)
        rows, seconds = look_up_seconds(solution.output)
        share = f"{solution.seconds / CYCLE_SECONDS:.0%}"
        row(distance, f"{rows:,}", f"{solution.seconds * 1e3:.0f} ms", share, f"{seconds * 1e9:.0f} ns")
    print()


def run(limit: float, cases: list[tuple[str, str, str]] = CASES) -> None:
    copilot()
    with_storm = importlib.util.find_spec("stormpy") is not None
    if not with_storm:
        print("This Python has no stormpy, so Storm is left out.\n")
    heading("Model", "Measure", "Value", "pnc", "States", "Storm", "Speed")
    for file, value, measure in cases:
        arguments: list[object] = [MODELS / file, "-D", value, "--only", measure]
        ours = once([PNC, "verify", *arguments, "--format", "json", "--time-limit", limit])
        figure = ours.report()["results"][0].get("value", "unknown")
        cells = [f"{file}, {value}", measure, figure, f"{ours.seconds:.2f} s, {ours.megabytes:.0f} MB"]
        if theirs := with_storm and storm(arguments, limit):
            found = theirs["values"][measure]
            agrees = figure != "unknown" and math.isclose(float(figure), found, rel_tol=2e-6)
            speed = f"{theirs['seconds'] / ours.seconds:.1f}x" if agrees else f"Storm finds {found}"
            cells += [f"{theirs['states']:,}", f"{theirs['seconds']:.2f} s", speed]
        elif with_storm:
            cells += ["", f"none in {limit:.0f} s", ""]
        row(*cells)

"""Figures of chance beside Storm's sound mode, which gets each model as `pnc build --to prism` writes it."""

import importlib.util
import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from .measure import MODELS, PNC, heading, once, row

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


def storm(arguments: list[object], limit: float) -> Any:
    """Its own report, whose time leaves out the export and the start of Python. None if it did not finish."""
    with tempfile.TemporaryDirectory() as name:
        model = Path(name) / "model.prism"
        export = [PNC, "build", *arguments, "--to", "prism", "-o", model]
        subprocess.run([str(word) for word in export], check=True, stdout=subprocess.DEVNULL)
        script = Path(__file__).with_name("storm.py")
        lines = once([sys.executable, script, model, model.with_suffix(".props")], limit=limit).output.splitlines()
        return json.loads(lines[-1]) if lines and lines[-1].startswith("{") else None


def run(limit: float, cases: list[tuple[str, str, str]] = CASES) -> None:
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

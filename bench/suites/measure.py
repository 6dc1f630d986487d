"""Times commands, prints tables and saves charts."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

ROOT = Path(__file__).resolve().parents[2]
MODELS = ROOT / "bench" / "models"
PNC = ROOT / "target" / "release" / "pnc"
CORES = os.cpu_count() or 1


@dataclass
class Run:
    seconds: float
    megabytes: float
    output: str
    finished: bool

    def report(self) -> Any:
        """The first run in the JSON that pnc printed."""
        return json.loads(self.output)["runs"][0]


def once(command: Sequence[object], folder: Path | None = None, limit: float = 3600, weighs: bool = True) -> Run:
    """Wall time and peak resident memory of the whole process.

    A child of Python starts with Python's own peak, so GNU time does the weighing. That costs a millisecond.
    """
    with tempfile.TemporaryFile("w+", errors="replace") as output, tempfile.NamedTemporaryFile("r") as peak:
        scales = ["time", "--quiet", "--format=%M", f"--output={peak.name}"] if weighs else []
        words = [str(word) for word in [*scales, *command]]
        started = time.perf_counter()
        process = subprocess.Popen(words, stdout=output, stderr=subprocess.DEVNULL, cwd=folder, start_new_session=True)
        timer = threading.Timer(limit, os.killpg, (process.pid, signal.SIGKILL))
        timer.start()
        process.wait()
        seconds = time.perf_counter() - started
        timer.cancel()
        output.seek(0)
        return Run(seconds, int(peak.read() or 0) / 1024, output.read(), seconds < limit)


def best(command: Sequence[object], folder: Path | None = None, repeats: int = 3, weighs: bool = True) -> Run:
    """The fastest of a few runs, since noise only ever adds time."""
    return min((once(command, folder, weighs=weighs) for _ in range(repeats)), key=lambda run: run.seconds)


def pnc(*arguments: object, repeats: int = 5) -> Run:
    return best([PNC, *arguments, "--format", "json"], repeats=repeats)


def have(*programs: str) -> bool:
    missing = [program for program in programs if shutil.which(program) is None]
    if missing:
        print(f"Not on PATH, so left out: {', '.join(missing)}.\n")
    return not missing


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells: str) -> None:
    row(*cells)
    row(*["---"] * len(cells))


def save(figure: Figure, chart: Path) -> None:
    """The same figure gives the same file."""
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "pnc"}):
        figure.savefig(chart, metadata={"Date": None, "Creator": None})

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
from typing import Any, Self

from matplotlib import rc_context
from matplotlib.figure import Figure

ROOT = Path(__file__).resolve().parents[2]
MODELS = ROOT / "bench" / "models"
PNC = Path(os.environ.get("PNC", ROOT / "target" / "release" / "pnc")).absolute()
CORES = os.cpu_count() or 1


@dataclass
class Run:
    seconds: float
    megabytes: float
    output: str
    finished: bool
    processor_seconds: float
    status: int

    def report(self) -> Any:
        """The first run in the JSON that pnc printed."""
        return json.loads(self.output)["runs"][0]


def once(
    command: Sequence[object], folder: Path | None = None, limit: float = 3600, weighs: bool = True, typed: str = ""
) -> Run:
    """Wall time and peak resident memory of the whole process.

    A child of Python starts with Python's own peak, so GNU time does the weighing. That costs a millisecond.
    """
    with tempfile.TemporaryFile("w+", errors="replace") as output, tempfile.NamedTemporaryFile("r") as peak:
        scales = ["time", "--quiet", "--format=%M", f"--output={peak.name}"] if weighs else []
        words = [str(word) for word in [*scales, *command]]
        started = time.perf_counter()
        process = subprocess.Popen(
            words, stdin=subprocess.PIPE, stdout=output, stderr=subprocess.DEVNULL, cwd=folder, start_new_session=True
        )
        assert process.stdin
        with process.stdin:
            process.stdin.write(typed.encode())
        timer = threading.Timer(limit, os.killpg, (process.pid, signal.SIGKILL))
        timer.start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
        timer.cancel()
        output.seek(0)
        megabytes, processor_seconds = int(peak.read() or 0) / 1024, usage.ru_utime + usage.ru_stime
        return Run(seconds, megabytes, output.read(), seconds < limit, processor_seconds, process.returncode)


class Running:
    """A process that is measured while it goes on, and ended at the end of a `with`. Linux only."""

    def __init__(self, command: Sequence[object], folder: Path, **pipes: Any) -> None:
        self.lap_started = time.perf_counter(), 0.0
        self.process = subprocess.Popen([str(word) for word in command], cwd=folder, **pipes)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def lap(self) -> Run:
        """The time since the last lap, and the memory that is resident now."""
        # This is the clock of a whole process, which also counts the threads that have ended.
        now = time.perf_counter(), time.clock_gettime(~self.process.pid << 3 | 2)
        (wall, processor), self.lap_started = self.lap_started, now
        kilobytes = Path(f"/proc/{self.process.pid}/status").read_text().split("VmRSS:")[1].split()[0]
        return Run(now[0] - wall, int(kilobytes) / 1024, "", True, now[1] - processor, 0)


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

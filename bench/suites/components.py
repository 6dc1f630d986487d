"""The platoon's safety checks beside Spin, on a Promela model with the same steps."""

import re
import subprocess
import tempfile
from pathlib import Path

from .explicit import EXACT
from .measure import MODELS, ROOT, Run, have, heading, once, pnc, row

PLATOON = ROOT / "examples" / "platoon" / "platoon.pns"
CHECKS = ["--only", "apart", "--only", "alive", "--only", "contracts"]
REDUCED = [flag for flag in EXACT if flag != "-DNOREDUCE"]
SETTINGS = [[*base, *more] for base in (EXACT, REDUCED) for more in (["-DBFS"], ["-DNOCOMP", "-DSFH"])]


def spin(goal: int, step: int) -> Run:
    """The fastest setting that finds no error. Translating and compiling the model is not timed."""
    runs = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = [f"-DGOAL={goal}", f"-DSTEP={step}", "-a", str(MODELS / "platoon.pml")]
        subprocess.run(["spin", *model], cwd=folder, check=True)
        for flags in SETTINGS:
            subprocess.run(["gcc", *flags, "-o", "pan", "pan.c"], cwd=folder, check=True)
            run = once(["./pan", "-n", "-w24"], folder)
            if re.search(r"errors: 0", run.output) and "too small" not in run.output:
                runs.append(run)
    return min(runs, key=lambda run: run.seconds)


def run() -> None:
    with_spin = have("spin", "gcc")
    heading("Goal", "Step", "pnc", "Spin", "Speed")
    for goal, step in [(70, 3), (85, 3)]:
        values = ["-D", f"goal={goal}", "-D", f"speed_step={step}"]
        ours = pnc("verify", PLATOON, "--scenario", "Platoon", *values, *CHECKS, "--threads", 1)
        assert all(result["verdict"] == "holds" for result in ours.report()["results"])
        theirs = spin(goal, step) if with_spin else None
        cells = [f"{theirs.seconds:.2f} s", f"{theirs.seconds / ours.seconds:.1f}x"] if theirs else ["", ""]
        row(goal, step, f"{ours.seconds:.2f} s", *cells)

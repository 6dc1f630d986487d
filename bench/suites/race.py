"""Six examinations of the Model Checking Contest, beside the better of TAPAAL and GreatSPN on each job."""

import csv
import subprocess
import tarfile
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from matplotlib.figure import Figure

from . import statespace, tapaal
from .answers import Job, answer_in
from .measure import PNC, ROOT, have, heading, row, save

EXAMINATIONS = [
    "StateSpace",
    "ReachabilityCardinality",
    "ReachabilityFireability",
    "UpperBounds",
    "CTLFireability",
    "LTLCardinality",
]
CHART = ROOT / "docs" / "race.svg"
# A shorter run measures the start of a process.
CLOCK_FLOOR = 0.01


@dataclass
class Result:
    tool: str
    asked: int
    # Of the answers that agree with the contest's.
    times: list[float]
    wrong: int
    seconds: float

    def left(self) -> int:
        return self.asked - len(self.times)

    def rank(self) -> tuple[int, float]:
        return self.left(), self.seconds


def by_pnc(start: Callable[[], Job], instance: Path, examination: str) -> Job:
    job = start()
    job.run([PNC, "mcc", instance, "--examination", examination, "--time-limit", job.limit], instance)
    return job


def by_tapaal(start: Callable[[], Job], instance: Path, examination: str) -> Job:
    job = start()
    tapaal.examine(job, instance, examination)
    return job


def by_greatspn(start: Callable[[], Job], instance: Path, examination: str) -> Job:
    formulas = [] if examination == "StateSpace" else [instance / f"{examination}.xml"]
    with tempfile.TemporaryDirectory() as scratch:
        try:
            statespace.convert(instance / "model.pnml", Path(scratch), formulas)
        except subprocess.CalledProcessError:
            return start()
        flags = ["-C", *(["-preimg-rs"] if examination.startswith("CTL") else [])] if formulas else []
        job = start()
        job.run(["bash", "-c", statespace.GREATSPN, "greatspn", *flags], Path(scratch))
        return job


TOOLS = {"pnc": by_pnc, "TAPAAL": by_tapaal, "GreatSPN": by_greatspn}


def agreed_answers(contest: Path, instance: str, examination: str) -> dict[str, str]:
    text = (contest / "answers" / f"{instance}.txt").read_text()
    lines = text.split(f"{instance} {examination}\n")[1].split(f"\n{instance} ")[0].splitlines()
    agreed = dict(filter(None, map(answer_in, lines)))
    return {"STATES": agreed["STATES"]} if examination == "StateSpace" else agreed


def result(tool: str, instance: Path, examination: str, agreed: dict[str, str], limit: float) -> Result:
    job = TOOLS[tool](lambda: Job(list(agreed), limit), instance, examination)
    times = [seconds for name, (value, seconds) in job.answers.items() if agreed[name] in ("?", value)]
    seconds = max(CLOCK_FLOOR, *times) if len(times) == len(agreed) else limit
    return Result(tool, len(agreed), times, len(job.answers) - len(times), seconds)


def peers_for(contest: Path, instance: str, examination: str) -> list[str]:
    """Those that take the examination. If earlier results are at hand, only the one that did better in them."""
    if examination == "StateSpace" or examination.startswith("LTL"):
        return ["GreatSPN" if examination == "StateSpace" else "TAPAAL"]
    tables = (csv.DictReader(path.read_text().splitlines(), delimiter="\t") for path in contest.glob("peers/*.tsv"))
    rows = [it for table in tables for it in table if (it["instance"], it["examination"]) == (instance, examination)]
    best = max(rows, key=lambda it: (int(it["answered"]), -float(it["seconds"])), default=None)
    return [peer for peer in ("TAPAAL", "GreatSPN") if best is None or best["tool"].startswith(peer.lower())]


def summarise(pairs: dict[tuple[str, str], tuple[Result, Result]]) -> None:
    heading("Examination", "Asked", "Left open", "By the peer", "Speed")
    for name in [*EXAMINATIONS, "All"]:
        group = [pair for (_, examination), pair in pairs.items() if name in ("All", examination)]
        ratios = [peer.seconds / own.seconds for own, peer in group if peer.left() == 0]
        left = [sum(pair[side].left() for pair in group) for side in (0, 1)]
        row(name, sum(own.asked for own, _ in group), *left, f"{geometric_mean(ratios):.1f}x" if ratios else "")
    wrong = [sum(pair[side].wrong for pair in pairs.values()) for side in (0, 1)]
    print(f"\nAnswers that differ from the agreed ones: {wrong[0]} of pnc's, {wrong[1]} of the peers'.\n")
    heading("Lost job", "pnc", "Peer")
    for job, pair in pairs.items():
        if pair[1].rank() < pair[0].rank():
            row(", ".join(job), *(f"{it.tool}: {it.left()} open, {it.seconds:.2f} s" for it in pair))


def draw(pairs: list[tuple[Result, Result]], limit: float) -> None:
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="seconds into the job", ylabel="questions answered")
    moments = [CLOCK_FLOOR * (limit / CLOCK_FLOOR) ** (step / 80) for step in range(81)]
    for side, name in enumerate(["pnc", "better peer on each job"]):
        times = [seconds for pair in pairs for seconds in pair[side].times]
        axes.plot(moments, [sum(seconds <= moment for seconds in times) for moment in moments], label=name)
    axes.axhline(sum(own.asked for own, _ in pairs), color="grey", linestyle=":", label="asked")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_ylim(bottom=0)
    axes.legend(loc="lower right")
    save(figure, CHART)


def run(contest: Path | None, names: Path | None, limit: float) -> None:
    if contest is None or names is None or not have("verifypn", "RGMEDD5", "DSPN-Tool"):
        print("Left out, as it needs the peers, --contest and --list.")
        return
    pairs = {}
    heading("Instance", "Examination", "pnc", "Better peer")
    for name in names.read_text().split():
        with tempfile.TemporaryDirectory() as scratch, tarfile.open(contest / "models" / f"{name}.tgz") as archive:
            archive.extractall(scratch, filter="data")
            for examination in EXAMINATIONS:
                agreed, tools = agreed_answers(contest, name, examination), peers_for(contest, name, examination)
                own, *peers = (result(it, Path(scratch) / name, examination, agreed, limit) for it in ["pnc", *tools])
                pair = pairs[name, examination] = own, min(peers, key=Result.rank)
                told = (f"{it.tool}: {it.left()} open, {it.wrong} wrong, {it.seconds:.2f} s" for it in pair)
                row(name, examination, *told)
    print()
    summarise(pairs)
    draw(list(pairs.values()), limit)

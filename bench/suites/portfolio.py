"""What the examples gain from all engines together, over the search that visits every state."""

import json
from collections import Counter

from .measure import PNC, ROOT, Run, best, heading, row

JOBS = [
    "motorway/merge.pns -D cars=2",
    "motorway/merge.pns -D cars=6",
    "insertion/scenarios.pns --scenario Strategies -D vehicles=4",
    "intersection/scenarios.pns --scenario Strategies -D vehicles=4",
    "threads/scenarios.pns --scenario Larger",
    "cockpit/scenarios.pns --scenario Behaviour",
    "platoon/platoon.pns --scenario Platoon",
]


def verify(job: str, engine: str, limit: float) -> Run:
    command = [PNC, "verify", *job.split(), "--engine", engine, "--time-limit", limit, "--format", "json"]
    first = best(command, ROOT / "examples", repeats=1)
    return first if first.seconds > 1 else best(command, ROOT / "examples", repeats=5)


def deciders(run: Run) -> Counter[str]:
    """How many results each engine gave. The undecided ones count under `unknown`."""
    results = [result for it in json.loads(run.output)["runs"] for result in it["results"]]
    return Counter("unknown" if result.get("verdict") == "unknown" else result["engine"] for result in results)


def run(limit: float) -> None:
    heading("Example", "Results", "Explicit", "Default", "Decided by")
    for job in JOBS:
        plain, default = (verify(job, engine, limit) for engine in ("explicit", "auto"))
        cells = (f"{it.seconds:.2f} s, {deciders(it)['unknown']} open" for it in (plain, default))
        engines = deciders(default)
        row(f"`{job}`", engines.total(), *cells, ", ".join(f"{name} {count}" for name, count in engines.most_common()))

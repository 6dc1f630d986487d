"""Random runs beside the explicit engine."""

from pathlib import Path

from .measure import MODELS, ROOT, heading, pnc, row

RUNS: list[tuple[Path, list[str]]] = [
    (MODELS / "kanban.pns", ["-D", "cards=5"]),
    (MODELS / "filter.pns", []),
    (ROOT / "examples/motorway/merge.pns", ["-D", "cars=4", "-D", "strategy=BrakingDistance"]),
    (ROOT / "examples/platoon/platoon.pns", ["--scenario", "Platoon", "-D", "speed_step=3"]),
    (MODELS / "instances.pns", ["--scenario", "Alike", "-D", "size=22"]),
]


def run(seconds: float = 3) -> None:
    """The explicit engine fires each binding of each state; a random run fires one, and goes on from there."""
    heading("Model", "Explicit, firings/s", "Random, firings/s", "Ratio")
    for model, values in RUNS:
        search = pnc("states", model, *values, "--engine", "explicit", "--threads", 1, repeats=3)
        explicit = int(search.report()["firings"]) / search.seconds
        # Like the count of the states, it has next to no check to evaluate.
        endless = ["--check", "always true", "--only", "always true", "--runs", 10**12, "--time-limit", seconds]
        played = pnc("simulate", model, *values, *endless, repeats=1).report()["simulation"]
        random = played["firings"] / played["seconds"]
        row(model.stem, f"{explicit / 1e6:.1f} M", f"{random / 1e6:.1f} M", f"{random / explicit:.1f}x")

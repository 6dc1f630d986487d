"""Random runs beside the explicit engine, and how the time of diagrams and reports grows."""

import tempfile
from pathlib import Path

from .measure import MODELS, PNC, ROOT, best, heading, pnc, row

SIZES = (100, 1_000, 10_000)
RUNS: list[tuple[Path, list[str]]] = [
    (MODELS / "kanban.pns", ["-D", "cards=5"]),
    (MODELS / "filter.pns", []),
    (ROOT / "examples/motorway/merge.pns", ["-D", "cars=4", "-D", "strategy=BrakingDistance"]),
    (ROOT / "examples/platoon/platoon.pns", ["--scenario", "Platoon", "-D", "speed_step=3"]),
    (MODELS / "instances.pns", ["--scenario", "Alike", "-D", "size=22"]),
]
CAMPAIGN = """param n: int = 0;
scenario Many {{
    place a = n % 3;
    place b;
    transition t {{ take a; put b; }}
    vary n in 0..{size};
    check few covers "REQ-1": always count(b) < 2;
}}"""


def firing(seconds: float = 3) -> None:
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


def ring(size: int) -> str:
    """A net with no instances, which cannot be folded."""
    half = size // 2
    nodes = (f"place p{i} = 1; transition t{i} {{ take p{i}; put p{(i + 1) % half}; }}" for i in range(half))
    return "scenario Ring {\n" + "\n".join(nodes) + "\n}"


def growth(sizes: tuple[int, ...] = SIZES) -> None:
    heading("Whole command", *(f"{size:,}" for size in sizes))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for size in sizes:
            (folder / f"ring{size}.pns").write_text(ring(size))
            (folder / f"many{size}.pns").write_text(CAMPAIGN.format(size=size))
        stages = [MODELS / "instances.pns", "--scenario", "Different", "-D"]
        jobs: dict[str, list[list[object]]] = {
            "Net of instances, by nodes": [["draw", *stages, f"size={size // 3}"] for size in sizes],
            "Assembly, by nodes": [["draw", "--view", "assembly", *stages, f"size={size // 3}"] for size in sizes],
            "Net without instances, by nodes": [["draw", f"ring{size}.pns"] for size in sizes],
        }
        for kind in ("json", "html", "junit", "sarif"):
            jobs[f"`{kind}`, by variations"] = [["verify", f"many{size}.pns", "--format", kind] for size in sizes]
        for title, commands in jobs.items():
            runs = [best([PNC, *command], folder, weighs=False) for command in commands]
            assert all(run.output for run in runs)
            row(title, *(f"{run.seconds:.3f} s" for run in runs))


def run() -> None:
    firing()
    print()
    growth()

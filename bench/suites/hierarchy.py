"""Scenarios of 2^depth parts, which are never flattened."""

from .measure import MODELS, heading, pnc, row

DEPTHS = (100, 1_000, 10_000)


def run() -> None:
    heading("Model", *(f"2^{depth:,}" for depth in DEPTHS))
    for name in ("ring", "line", "tree", "convoy"):
        runs = [pnc("verify", MODELS / f"{name}.pns", "-D", f"depth={depth}", repeats=2) for depth in DEPTHS]
        assert all(result.get("verdict") != "unknown" for run in runs for result in run.report()["results"])
        row(name, *(f"{run.seconds:.2f} s, {run.megabytes:.0f} MB" for run in runs))

"""How many vehicles each engine proves free of deadlock, as a table and a chart."""

from pathlib import Path

from matplotlib.figure import Figure

from .measure import PNC, ROOT, heading, once, row, save

ENGINES = ["auto", "structural", "symmetric", "diagrams", "counters", "explicit"]
VEHICLES = [2, 3, 4, 5, 6, 8, 10, 15, 20, 30, 40, 60, 80, 120, 160]
CHART = ROOT / "docs" / "vehicles.svg"


def times(model: Path, engine: str, limit: float) -> dict[int, float]:
    """For more and more vehicles, until the proof is not found in time."""
    found = {}
    for vehicles in VEHICLES:
        values = ["-D", "length=16", "-D", "strategy=ClearTheLane", "-D", f"vehicles={vehicles}"]
        options = ["--only", "alive", "--engine", engine, "--time-limit", limit, "--format", "json"]
        run = once([PNC, "verify", model, *values, *options])
        if run.report()["results"][0]["verdict"] != "holds":
            break
        found[vehicles] = run.seconds
    return found


def draw(curves: dict[str, dict[int, float]]) -> None:
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.add_subplot(xscale="log", yscale="log", xlabel="vehicles", ylabel="seconds")
    for (engine, curve), marker in zip(curves.items(), "osd^v<", strict=False):
        axes.plot(list(curve), list(curve.values()), marker=marker, markersize=4, label=engine)
    shown = [vehicles for vehicles in VEHICLES if any(vehicles in curve for curve in curves.values())]
    axes.set_xticks(shown, map(str, shown))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.legend(title="--engine", loc="lower right")
    save(figure, CHART)


def run(model: Path | None, limit: float) -> None:
    if model is None:
        print("Left out, as it needs --model.")
        return
    curves = {}
    heading("Engine", "Most vehicles", "Time")
    for engine in ENGINES:
        if curve := times(model, engine, limit):
            curves[engine] = curve
            row(engine, max(curve), f"{curve[max(curve)]:.1f} s")
    draw(curves)

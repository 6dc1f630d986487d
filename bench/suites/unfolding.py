"""Reading and unfolding the contest's coloured nets, beside TAPAAL's unfolder."""

import re
import subprocess
import tarfile
import tempfile
import threading
import time
from pathlib import Path
from statistics import geometric_mean

from .measure import PNC, best, have, heading, row

LIMIT = 60
REPEATS = 5
# Without formulas, partitioning and the reductions would leave nothing of the net.
WHOLE_NET = ["-e", "--noverify", "-R", "0", "-r", "0", "-q", "0", "--disable-partitioning"]
SETTINGS = [[], ["--disable-cfp"], ["--disable-symmetry-vars"], ["--disable-cfp", "--disable-symmetry-vars"]]


def size(text: str) -> str:
    places, transitions = re.findall(r"\d+", text)[:2]
    return f"{int(places):,} + {int(transitions):,}"


def tapaal_once(model: Path, flags: list[str], limit: float) -> tuple[float, str] | None:
    """The time until it reports the size of the unfolded net, and that size. What it does next is not timed."""
    started = time.perf_counter()
    command = ["verifypn", *WHOLE_NET, *flags, str(model)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        timer = threading.Timer(limit, process.kill)
        timer.start()
        report = next((line for line in process.stdout or [] if line.startswith("Size of unfolded net")), None)
        seconds = time.perf_counter() - started
        timer.cancel()
        process.kill()
    return (seconds, size(report)) if report else None


def tapaal(model: Path) -> tuple[float, str] | None:
    """The fastest run of any setting. One that is slower than an earlier one is cut off."""
    fastest: tuple[float, str] | None = None
    for flags in SETTINGS * REPEATS:
        run = tapaal_once(model, flags, fastest[0] if fastest else LIMIT)
        fastest = min(filter(None, [fastest, run]), default=None)
        if fastest is None and flags == SETTINGS[-1]:
            break
    return fastest


def model_of(instance: Path, scratch: Path) -> Path:
    if instance.is_dir():
        return instance / "model.pnml"
    with tarfile.open(instance) as archive:
        member = archive.extractfile(f"{instance.stem}/model.pnml")
        (scratch / "model.pnml").write_bytes(member.read() if member else b"")
    return scratch / "model.pnml"


def run(folder: Path | None, names: Path | None) -> None:
    if folder is None:
        print("Left out: `--instances` names no folder.")
        return
    wanted = set(names.read_text().split()) if names else None
    instances = sorted(path for path in folder.glob("*-COL-*") if wanted is None or path.stem in wanted)
    with_tapaal, shares = have("verifypn"), []
    heading("Instance", "pnc", "Places + transitions", "TAPAAL", "Places + transitions", "Share of its time")
    for instance in instances:
        with tempfile.TemporaryDirectory() as scratch:
            model = model_of(instance, Path(scratch))
            ours = best([PNC, "build", model, "--to", "size", "--time-limit", LIMIT], repeats=REPEATS, weighs=False)
            theirs = tapaal(model) if with_tapaal else None
        cells = [f"{ours.seconds:.3f} s", size(ours.output)] if ours.output else ["no result", ""]
        cells += [f"{theirs[0]:.3f} s", theirs[1]] if theirs else ["no result", ""]
        if ours.output and theirs:
            shares.append(ours.seconds / theirs[0])
            cells.append(f"{shares[-1]:.2f}")
        row(instance.stem, *cells)
    if shares:
        print(f"\nGeometric mean {geometric_mean(shares):.2f} and highest {max(shares):.2f}, of {len(shares)} nets.")

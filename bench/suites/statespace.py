"""The contest's StateSpace examination, beside GreatSPN's decision diagrams."""

import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean
from xml.etree import ElementTree

from .measure import PNC, Run, have, heading, once, row
from .unfolding import model_of

FIGURES = 4
SAMPLE_SECONDS = 0.2
# The steps and options are those of GreatSPN's entry in the contest of 2023. Without stdbuf, a run that is
# stopped would lose the answers that it has found.
GREATSPN = """
rm -f net.pba net.pin net.bnd net.ilpbnd
DSPN-Tool -nnv -load net -pbasis -detect-exp -psfl -bnd > /dev/null
DSPN-Tool -nnv -load net -load-bnd -timeout 5 -ilp-bnd > /dev/null || rm -f net.ilpbnd
ulimit -s 32768
MCC=1 stdbuf --output=L RGMEDD5 net -h 67108864 -parallel-vo 6 "$@"
"""
# In the contest it races four variable orders on four cores. With fewer cores, the first order alone may be faster.
SETTINGS = {"one order": [], "four orders": ["-parallel-sp", "4", "3600", "4", "4096"]}


def descendants(process: int) -> Iterator[int]:
    parents = {}
    for status in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            parents[int(status.parent.name)] = int(status.read_text().rpartition(")")[2].split()[1])
    generation = {process}
    while generation := {child for child, parent in parents.items() if parent in generation}:
        yield from generation


def megabytes_of(process: int) -> float:
    """A page that several processes share is divided among them."""
    with suppress(OSError):
        if share := re.search(r"^Pss: +(\d+)", Path(f"/proc/{process}/smaps_rollup").read_text(), re.MULTILINE):
            return int(share[1]) / 1024
    return 0


def with_children(command: Sequence[object], folder: Path, limit: float) -> Run:
    """The kernel knows only the peak of the largest process, so the sum over several is sampled."""
    ended, samples = threading.Event(), []

    def sample() -> None:
        while not ended.wait(SAMPLE_SECONDS):
            samples.append(sum(map(megabytes_of, descendants(os.getpid()))))

    threading.Thread(target=sample, daemon=True).start()
    measured = once(command, folder, limit)
    ended.set()
    finished = measured.finished and len(figures(measured)) == FIGURES
    return replace(measured, megabytes=max([measured.megabytes, *samples]), finished=finished)


def figures(measured: Run) -> dict[str, str]:
    return dict(re.findall(r"^STATE_SPACE (\w+) (\d+) ", measured.output, re.MULTILINE))


def nested_units(model: Path, net: Path) -> str | None:
    """The model's units in GreatSPN's `.nu` format, from which it derives some of its variable orders."""
    with model.open() as lines:
        if not any('tool="nupn"' in line for line in lines):
            return None
    tree, rows = ElementTree.parse(model), net.read_text().splitlines()
    positions = {line.split()[0]: number for number, line in enumerate(rows[3 : 3 + int(rows[2].split()[2])])}
    names = {place.get("id"): place.findtext("{*}name/{*}text", "") for place in tree.iterfind(".//{*}place")}
    units = {unit.get("id"): unit for unit in tree.iterfind(".//{*}unit")}

    def written(name: str | None) -> str:
        ids, inner = (units[name].findtext(f"{{*}}{part}", "").split() for part in ["places", "subunits"])
        # A place that is never marked is not exported.
        found = (positions.get(names[place], positions.get(place)) for place in ids)
        places = [str(position) for position in found if position is not None]
        head = f"unit {name} subunits {len(inner)} places {len(places)}\n{' '.join(places)}\n"
        return head + "".join(map(written, inner))

    root = next(tree.iterfind(".//{*}structure[@root]")).get("root")
    return f"NUPN units {len(units)}\n{written(root)}"


def convert(model: Path, scratch: Path, formulas: Sequence[Path] = ()) -> None:
    """Writes the unfolded net for GreatSPN, which is not timed."""
    net = scratch / "net.net"
    command = [str(PNC), "build", str(model), *map(str, formulas), "--to", "greatspn", "-o", str(net)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    if units := nested_units(model, net):
        (scratch / "net.nu").write_text(units)


def greatspn(scratch: Path, limit: float) -> tuple[Run, str] | None:
    """The fastest setting. One that is slower than an earlier one is cut off."""
    fastest: tuple[Run, str] | None = None
    for setting, flags in SETTINGS.items():
        command = ["bash", "-c", GREATSPN, "greatspn", *flags]
        measured = with_children(command, scratch, fastest[0].seconds if fastest else limit)
        if measured.finished:
            fastest = measured, setting
    return fastest


def cells(measured: Run | None) -> list[str]:
    if measured is None or not measured.finished:
        return ["no result", ""]
    return [f"{measured.seconds:.2f} s", f"{measured.megabytes:,.0f} MB"]


def summarise(results: dict[str, tuple[Run, Run | None]], limit: float) -> None:
    ours = {name for name, (own, _) in results.items() if own.finished}
    theirs = {name: other for name, (_, other) in results.items() if other}
    print(f"\nOf {len(results)} instances, in {limit:g} s each, pnc finishes {len(ours)} and GreatSPN {len(theirs)}.\n")
    groups = {
        "Only pnc": ours - theirs.keys(),
        "Only GreatSPN": theirs.keys() - ours,
        "Neither": results.keys() - ours - theirs.keys(),
    }
    for title, names in groups.items():
        print(f"- {title}: {', '.join(sorted(names)) or 'none'}.")
    if theirs:
        pairs = [(results[name][0], other) for name, other in theirs.items()]
        speed = geometric_mean(other.seconds / (own.seconds if own.finished else limit) for own, other in pairs)
        memory = [own.megabytes / other.megabytes for own, other in pairs]
        print(
            f"\nIn geometric mean over what GreatSPN finishes, pnc is {speed:.1f} times as fast, in "
            f"{geometric_mean(memory):.2f} of its memory (at most {max(memory):.2f}). "
            "An instance that pnc does not finish costs it the whole limit."
        )


def run(folder: Path | None, names: Path | None, limit: float) -> None:
    if folder is None:
        print("Left out: `--instances` names no folder.")
        return
    present = {path.stem: path.resolve() for path in folder.iterdir() if path.is_dir() or path.suffix == ".tgz"}
    wanted = names.read_text().split() if names else sorted(present)
    if missing := [name for name in wanted if name not in present]:
        raise SystemExit(f"Not in {folder}: {', '.join(missing)}.")
    with_greatspn, results, disputes = have("RGMEDD5", "DSPN-Tool"), {}, []
    heading("Instance", "pnc", "Memory", "GreatSPN", "Memory", "Its best setting", "Speed-up")
    for name in wanted:
        with tempfile.TemporaryDirectory() as temporary:
            scratch, theirs, setting = Path(temporary), None, ""
            model = model_of(present[name], scratch)
            ours = with_children([PNC, "mcc", model.parent, "--examination", "StateSpace"], scratch, limit)
            if with_greatspn:
                convert(model, scratch)
                theirs, setting = greatspn(scratch, limit) or (None, "")
        ratio = f"{theirs.seconds / ours.seconds:.1f}" if theirs and ours.finished else ""
        row(name, *cells(ours), *cells(theirs), setting, ratio)
        results[name] = ours, theirs
        if theirs and not figures(ours).items() <= figures(theirs).items():
            disputes.append(f"{name}: pnc says {figures(ours)}, and GreatSPN {figures(theirs)}")
    summarise(results, limit)
    if disputes:
        raise SystemExit("\n".join(["The counts differ.", *disputes]))

"""TAPAAL's verifypn, with the phases and strategies of its contest entry shared out over a short limit."""

import itertools
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .answers import Job
from .measure import CORES

FIRST_SLICE = 0.25
STRATEGIES = {
    "Reach": ["-s RPFS", "-s RandomWalk", "-s BestFS", "-s RDFS", "-tar -s DFS", "-s BFS"],
    "Upper": ["-s BFS", "-p -s DFS", "-tar", "-p"],
    "CTL": ["-s RDFS", "-s DFS", "-s BestFS", "-s BFS"],
    "LTL": [
        "-ltl tarjan --ltl-heur dist",
        "-ltl tarjan -s RDFS -p",
        "-ltl tarjan -s BestFS --ltl-por automaton --ltl-heur aut",
        "-ltl ndfs",
    ],
}


def numbers(names: list[str], among: list[str]) -> list[str]:
    return ["-x", ",".join(str(among.index(name) + 1) for name in names)]


def examine(job: Job, instance: Path, examination: str) -> None:
    files = [instance / "model.pnml", instance / f"{examination}.xml"]
    logic, is_coloured = ["-ltl"] if examination.startswith("LTL") else [], "-COL-" in instance.name
    strategies = next(listed for kind, listed in STRATEGIES.items() if examination.startswith(kind))
    quick = ["-q", 0, "-l", 0, "-d", 1]
    thorough = quick if examination == "UpperBounds" else ["-q", round(job.limit / 5), "-l", 1, "-d", 2]

    with tempfile.TemporaryDirectory() as temporary, ThreadPoolExecutor(CORES) as cores:
        scratch = Path(temporary)

        def on_model(options: list[object], names: list[str], share: float) -> list[str]:
            return job.run(["verifypn", *options, *files, *numbers(names, job.questions)], scratch, share * job.limit)

        def search_coloured() -> None:
            for name in filter(lambda name: name in job.open(), job.questions):
                on_model(["-C", "-s", "RDFS", "--colored-successor-generator", "even"], [name], 1 / 30)

        # The second core searches while the first simplifies.
        if is_coloured and examination.startswith("Reach"):
            cores.submit(search_coloured)
        else:
            cores.submit(on_model, ["-n", *strategies[0].split(), *quick], job.open(), 1 / 20)
        if is_coloured and not logic:
            on_model(["-n", "-c", *thorough], job.open(), 1 / 5)
        given, written = job.open(), ["--binary-query-io", 2, "--write-simplified", "queries", "--write-reduced", "net"]
        settled = on_model(["-n", *logic, *thorough, "-s", "OverApprox", *written], given, 1 / 2)
        # The simplified formulas are in an order of their own.
        inputs: list[object] = ["net", "queries", "--binary-query-io", 1]
        left = set(range(1, len(given) - len(settled) + 1))
        if not all((scratch / name).exists() and (scratch / name).stat().st_size for name in ("net", "queries")):
            inputs, left = [*files], {job.questions.index(name) + 1 for name in job.open()}

        def search(number: int, strategy: str, turn: int) -> None:
            command = ["verifypn", "-n", *strategy.split(), "--seed-offset", turn, *quick, *inputs, "-x", number]
            if number in left and job.run(command, scratch, FIRST_SLICE * 2**turn):
                left.discard(number)

        in_turn = itertools.cycle(strategies)
        for turn in itertools.takewhile(lambda turn: turn < 20 and job.open(), itertools.count()):
            tries = itertools.product(itertools.islice(in_turn, CORES), sorted(left))
            for future in [cores.submit(search, number, strategy, turn) for strategy, number in tries]:
                future.result()

"""Workers with one thread each on loopback, and what their traffic predicts for real machines."""

import secrets
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .measure import MODELS, PNC, ROOT, Run, heading, pnc, row

# Each with a smaller size, at which many workers on one machine are soon done.
CASES = [
    (MODELS / "kanban.pns", "cards=7", "cards=5"),
    (ROOT / "examples/motorway/merge.pns", "cars=5 strategy=BrakingDistance", "cars=4 strategy=BrakingDistance"),
    (MODELS / "filter.pns", "processes=6", "processes=6"),
]
MEGABYTE = 1 << 20
GIGABIT_BYTES = 125e6


@contextmanager
def cluster(size: int, *options: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        secret, file = Path(name) / "secret", Path(name) / "cluster.toml"
        secret.write_text(secrets.token_hex(32))
        command = [str(PNC), "worker", "--listen=127.0.0.1:0", f"--secret-file={secret}", "--threads=1", *options]
        workers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(size)]
        try:
            addresses = [worker.stdout.readline().split()[-1] for worker in workers if worker.stdout]
            file.write_text(f"workers = {addresses}\nsecret_file = 'secret'\n")
            yield file
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def count(model: Path, value: str, *options: object, repeats: int = 1) -> Run:
    return pnc(
        "states", model, *(f"-D{one}" for one in value.split()), "--engine", "explicit", *options, repeats=repeats
    )


def on_workers(size: int, model: Path, value: str, *options: str, repeats: int = 1) -> Run:
    with cluster(size, *options) as file:
        return count(model, value, "--cluster", file, repeats=repeats)


def bytes_per_state(run: Run) -> float:
    sharing = run.report()["sharing"]
    return float(sharing["bytes_sent"] / sharing["states"])


def run() -> None:
    rates = []
    heading("Model", "States", "One worker", "Two workers", "Speed", "Memory of each", "Limit", "One", "Two")
    for model, value, _ in CASES:
        one, two = (on_workers(size, model, value, repeats=3) for size in (1, 2))
        # One worker runs the search of one machine, whose memory is easier to weigh.
        whole = count(model, value, "--threads", 1).megabytes
        half = max(two.report()["sharing"]["memory_bytes"]) / MEGABYTE
        states = int(one.report()["states"])
        assert int(two.report()["states"]) == states
        limit = f"{whole * 0.75:.0f}MiB"
        limited = [on_workers(size, model, value, f"--memory-limit={limit}").report() for size in (1, 2)]
        row(
            f"{model.name}, {value}",
            f"{states:,}",
            f"{one.seconds:.2f} s, {whole:.0f} MB",
            f"{two.seconds:.2f} s, {half:.0f} MB",
            f"{one.seconds / two.seconds:.2f}x",
            f"{half / whole:.0%}",
            limit,
            *["finishes" if report.get("states") == str(states) else "unknown" for report in limited],
        )
        rates.append(states / two.seconds / 2)

    print("\nBytes sent for each state, measured:\n")
    heading("Model", "2 workers", "4 workers", "16 workers")
    traffic = []
    for model, _, value in CASES:
        traffic.append([bytes_per_state(on_workers(size, model, value)) for size in (2, 4, 16)])
        row(f"{model.name}, {value}", *[f"{sent:.1f}" for sent in traffic[-1]])

    print("\nA PREDICTION, not a measurement. Each machine has one thread and the rate of one of two workers, unless")
    print("its link of 1 Gbit/s is full. From 16 to 64 machines the traffic is taken to grow as from 4 to 16.")
    print("Latency and the work on further traffic are left out, so the rates are upper estimates.\n")
    heading("Model", "Machines", "Bytes for each state", "Sent by each", "States a second, predicted")
    for (model, _, _), rate, (_, four, sixteen) in zip(CASES, rates, traffic, strict=True):
        for machines, sent in [(16, sixteen), (64, sixteen * sixteen / four)]:
            each = min(rate, GIGABIT_BYTES / sent)
            row(
                model.name,
                machines,
                f"{sent:.1f}",
                f"{each * sent / 1e6:.0f} MB/s",
                f"{each * machines / 1e6:.0f} million",
            )

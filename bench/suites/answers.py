"""Collects a checker's answers to one examination of the Model Checking Contest, each with its time."""

import os
import re
import signal
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

ANSWER = re.compile(r"(?:FORMULA|STATE_SPACE) (\S+) (TRUE|FALSE|\+?inf|\d+|\?)\s")


def answer_in(line: str) -> tuple[str, str] | None:
    """GreatSPN's names have no hyphens."""
    found = ANSWER.match(line + "\n")
    return (found[1].replace("-", "_"), found[2].lstrip("+")) if found else None


class Job:
    """Its clock starts when it is made. The first answer to a question stands."""

    def __init__(self, questions: list[str], limit: float) -> None:
        self.questions, self.limit, self.started = questions, limit, time.perf_counter()
        self.answers: dict[str, tuple[str, float]] = {}
        self.processes: list[subprocess.Popen[str]] = []

    def elapsed(self) -> float:
        return time.perf_counter() - self.started

    def open(self) -> list[str]:
        return [name for name in self.questions if name not in self.answers] if self.elapsed() < self.limit else []

    def run(self, command: Sequence[object], folder: Path, at_most: float = float("inf")) -> list[str]:
        """Gives the questions that the command answered."""
        if not self.open():
            return []
        words, answered = [str(word) for word in command], []
        with subprocess.Popen(
            words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, cwd=folder, text=True, start_new_session=True
        ) as process:
            self.processes.append(process)
            timer = threading.Timer(min(at_most, self.limit - self.elapsed()), stop, (process,))
            timer.start()
            for name, value in filter(None, map(answer_in, process.stdout or [])):
                answered.append(name)
                if name in self.open():
                    self.answers.setdefault(name, (value, self.elapsed()))
                if not self.open():
                    for running in self.processes:
                        stop(running)
            timer.cancel()
        return answered


def stop(process: subprocess.Popen[str]) -> None:
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

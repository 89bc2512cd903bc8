"""Checks contenders' outputs, then times the right ones in interleaved rounds."""

import fcntl
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.checks import Verdict
from bench.results import Entry, Round

# Enough to overlap kernel compilation, and few enough for their memory to fit.
CHECKS_AT_ONCE = 8


class ContenderError(Exception):
    pass


class RefusedError(ContenderError):
    """The contender does not offer this on this machine, which is no fault."""


@dataclass
class Contender(ABC):
    entry: Entry
    check: Callable[[np.ndarray], Verdict]

    def start(self) -> None:  # noqa: B027
        """Begins any preparation that can go on in the background."""

    @abstractmethod
    def output(self) -> np.ndarray: ...

    @abstractmethod
    def time(self, seconds: float) -> Round: ...

    def close(self) -> None:  # noqa: B027
        """Frees what `start` took."""


@contextmanager
def turn(lock: Path) -> Iterator[None]:
    """Peers choose kernels by timing them, so each needs the GPU to itself for its first calls."""
    with lock.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@contextmanager
def noting_errors(entry: Entry) -> Iterator[None]:
    try:
        yield
    except ContenderError as error:
        entry.status = "refused" if isinstance(error, RefusedError) else "failed"
        print(f"{entry.case}: {entry.contender} {entry.status}: {error}", file=sys.stderr)


def judge(contender: Contender, output: Callable[[], np.ndarray]) -> None:
    entry = contender.entry
    with noting_errors(entry):
        verdict = contender.check(output())
        entry.status = "right" if verdict.right else "wrong"
        entry.error, entry.equal_labels = verdict.error, verdict.equal_labels


def hold_contest(
    contenders: Sequence[Contender],
    rounds: int,
    seconds: float,
    lock: Path,
    progress: Callable[[str], None],
) -> None:
    """Fills in the contenders' entries, and calls `progress` whenever they are worth saving."""
    try:
        with turn(lock), ThreadPoolExecutor(CHECKS_AT_ONCE) as pool:
            for contender in contenders:
                contender.start()
            outputs = [(each, pool.submit(each.output)) for each in contenders if each.entry.ours]
            for contender, output in outputs:
                judge(contender, output.result)
        progress("pointmill is checked")
        for contender in contenders:
            if not contender.entry.ours:
                judge(contender, contender.output)
        progress("the peers are checked")
        for number in range(rounds):
            # Back and forth, so that no contender always follows the same one.
            for contender in contenders[:: -1 if number % 2 else 1]:
                if contender.entry.status == "right":
                    with noting_errors(contender.entry):
                        contender.entry.rounds.append(contender.time(seconds))
            progress(f"round {number + 1} of {rounds}")
    finally:
        for contender in contenders:
            contender.close()

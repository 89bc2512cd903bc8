"""What Python adds to a call, and segment reductions against a copy. All run in this process."""

import ctypes
import importlib
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench import cases
from bench.checks import Verdict
from bench.contest import Contender
from bench.results import Entry, Round

ROWS, CHANNELS = 1_000_000, 96
SEGMENTS = 4, 100_000


def import_package(programs: Path) -> Any:
    """The one that `make python` built."""
    sys.path.insert(0, str(programs / "site"))
    return importlib.import_module("pointmill")


@dataclass
class InProcess(Contender):
    work: Callable[[], Any]
    seconds_of: Callable[[int], float]
    """That many calls take."""

    def output(self) -> np.ndarray:
        return np.asarray(self.work().cpu())

    def time(self, seconds: float) -> Round:
        calls = seconds / self.seconds_of(1)
        samples = min(20, max(1, int(calls / 10)))
        count = max(1, int(calls / samples))
        return Round.of([1e6 * self.seconds_of(count) / count for _ in range(samples)])


def timer(work: Callable[[], Any], wait: Callable[[], None]) -> Callable[[int], float]:
    def seconds_of(count: int) -> float:
        wait()
        start = time.perf_counter()
        for _ in range(count):
            work()
        wait()
        return time.perf_counter() - start

    return seconds_of


def in_process(
    entry: Entry, expected: Any, work: Callable[[], Any], wait: Callable[[], None]
) -> InProcess:
    def check(found: np.ndarray) -> Verdict:
        right = np.asarray(expected().cpu())
        error = float(np.linalg.norm(found - right) / np.linalg.norm(right))
        return Verdict(error < 1e-4, error)

    return InProcess(entry, check, work, timer(work, wait))


def callers(programs: Path, model: Path, cloud: np.ndarray) -> Iterator[Contender]:
    import torch

    engine = import_package(programs).load(model, device="cuda")
    points, offset = torch.tensor(cloud).cuda(), torch.tensor([len(cloud)]).cuda()
    scores = points.new_empty(len(cloud), engine.outputs[0].channels)
    library = ctypes.CDLL(str(programs / "libbench_calls.so"))
    library.prepare_call.restype, library.time_calls.restype = ctypes.c_void_p, ctypes.c_double
    addresses = [ctypes.c_void_p(each.data_ptr()) for each in (points, offset, scores)]
    sizes = ctypes.c_int64(len(cloud)), ctypes.c_int64(1)
    call = library.prepare_call(
        bytes(model), b"cuda", addresses[0], sizes[0], addresses[1], sizes[1], addresses[2]
    )
    time_native = partial(library.time_calls, ctypes.c_void_p(call))

    def native() -> Any:
        time_native(1)
        return scores

    def contender(name: str, work: Callable[[], Any]) -> InProcess:
        entry = Entry(cases.ONE_CLOUD, name, "fp16", len(cloud), True)
        return in_process(entry, lambda: torch.tensor(engine(cloud)), work, lambda: None)

    in_cpp = contender(cases.FROM_CPP, native)
    in_cpp.seconds_of = time_native
    yield in_cpp
    yield contender("Python", lambda: engine(points, offset=offset))
    out = torch.empty_like(scores)
    yield contender("Python with `out=`", lambda: engine(points, offset=offset, out=out))


def reducers(programs: Path, device: str) -> Iterator[Contender]:
    import torch

    batch_type = import_package(programs).Batch
    values = torch.rand(ROWS, CHANNELS, device=device)
    copy = torch.empty_like(values)
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None

    def contender(case: str, name: str, results: int, expected: Any, work: Any) -> InProcess:
        # Its rate is that of the bytes read and written.
        entry = Entry(
            f"{device}, {case}", name, "", (ROWS + results) * CHANNELS * 4, name == cases.POINTMILL
        )
        return in_process(entry, expected, work, wait)

    yield contender(cases.COPY, "PyTorch", ROWS, lambda: values, lambda: copy.copy_(values))
    for count in SEGMENTS:
        cuts = np.random.default_rng(0).choice(np.arange(1, ROWS), count - 1, replace=False)
        batch = batch_type.from_offset([*np.sort(cuts), ROWS])
        indptr = torch.tensor(batch.indptr, device=device)
        for kind in "sum", "mean", "min", "max":
            theirs = partial(torch.segment_reduce, reduce=kind, offsets=indptr, unsafe=True)
            exact = partial(lambda reduce: reduce(values.double()), theirs)
            case = f"{kind} of {count:,} segments"
            reduce = partial(batch.reduce, values, kind)
            out = values.new_empty(count, CHANNELS)
            yield contender(case, cases.POINTMILL, count, exact, partial(reduce, out=out))
            if kind == "mean":
                yield contender(f"{case}, into a new array", cases.POINTMILL, count, exact, reduce)

"""ONNX Runtime's CPU provider. The PointNet's file takes one cloud in a call."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bench.batches import Batch
from bench.results import Round

FEWEST_CALLS = 2


class OnnxCpu:
    def __init__(self, batch: Batch, threads: int) -> None:
        self.clouds = batch.arranged()
        # Some operators run on one thread, so it is faster to share out clouds than operators.
        at_once = min(threads, len(self.clouds))
        self.session = batch.model.session(threads // at_once, int(batch.offset[0]))
        self.map = ThreadPoolExecutor(at_once).map if at_once > 1 else map

    def call(self) -> list[np.ndarray]:
        return list(self.map(self.session, self.clouds))

    def output(self) -> np.ndarray:
        return np.concatenate(self.call())

    def time(self, seconds: float) -> Round:
        self.call()
        times: list[float] = []
        while len(times) < FEWEST_CALLS or sum(times) < seconds * 1e6:
            start = time.perf_counter()
            self.call()
            times.append((time.perf_counter() - start) * 1e6)
        return Round.of(times)

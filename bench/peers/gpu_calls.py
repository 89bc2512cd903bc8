"""Compiles, captures and times GPU calls in the way that `pointmill bench` does."""

from collections.abc import Callable
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from statistics import median

import torch
from torch import Tensor, nn

from bench.contest import turn
from bench.forms import Form
from bench.results import Round

FEWEST_CALLS, MOST_CALLS, BURSTS = 3, 20_000, 9


def microseconds_between_events(
    call: Callable[[], object], samples: int, burst: int = 1
) -> list[float]:
    """One stream runs its work in order, so a call starts when the one before has finished."""
    stream = torch.cuda.current_stream()
    events = [torch.cuda.Event(enable_timing=True) for _ in range(samples + 1)]
    for event in events:
        event.record(stream)  # PyTorch creates an event when it is first recorded.
    for event in events:
        for _ in range(burst):
            call()
        event.record(stream)
    stream.synchronize()
    return [start.elapsed_time(end) * 1000 / burst for start, end in pairwise(events)]


def time_calls(call: Callable[[], object], seconds: float) -> Round:
    """As `pointmill bench` does: the tail from single calls, the median from bursts of them."""
    estimate = microseconds_between_events(call, 2)[-1]
    calls = min(max(int(seconds / 2 * 1e6 / estimate), FEWEST_CALLS), MOST_CALLS)
    timed = Round.of(microseconds_between_events(call, calls))
    timed.microseconds = median(microseconds_between_events(call, BURSTS, -(-calls // BURSTS)))
    return timed


def in_graph(network: Callable[[Tensor], Tensor], points: Tensor) -> Callable[[], Tensor]:
    """A call that replays the network on whatever `points` then holds."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(2):
            network(points)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        scores = network(points)

    def replay() -> Tensor:
        graph.replay()
        return scores

    return replay


def compile_then_wait(
    network: nn.Module, form: Form, lock: Path, held: ExitStack, threads: int = 1
) -> nn.Module:
    """Compiles beside the other peers, then takes its turn before the first call tunes kernels."""
    from torch._inductor import compile_fx, config  # Slow, and the other forms do without.

    config.freezing = True
    config.max_autotune = config.coordinate_descent_tuning = form.max_autotune
    config.compile_threads = threads  # The other peers have the other cores.
    if form.max_autotune:  # This times kernels while it compiles.
        held.enter_context(turn(lock))
        return torch.compile(network, fullgraph=True, dynamic=False)

    def backend(graph: torch.fx.GraphModule, inputs: list[Tensor]) -> object:
        compiled = compile_fx.compile_fx(graph, inputs)
        held.enter_context(turn(lock))
        return compiled

    return torch.compile(network, backend=backend, fullgraph=True, dynamic=False)

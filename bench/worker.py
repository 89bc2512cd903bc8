"""A peer in a process of its own: peers then compile side by side, and have their own memory."""

import importlib
import multiprocessing
import os
import traceback
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

import numpy as np

from bench.contest import Contender, ContenderError
from bench.machine import device_bytes_in_use, system_value
from bench.results import Round


def serve(pipe: Connection, peer_class: str, arguments: tuple[object, ...]) -> None:
    """Sends the peer's output, then a round for each time that it is sent."""
    try:
        module, name = peer_class.split(".")
        peer = getattr(importlib.import_module(f"bench.peers.{module}"), name)(*arguments)
        pipe.send(peer.output())
        while True:
            timed = peer.time(pipe.recv())
            peak_bytes = int(system_value("/proc/self/status", "VmHWM").split()[0]) * 1024
            pipe.send((timed, peak_bytes))
    except EOFError:
        pass  # The benchmark was killed.
    except Exception:
        pipe.send(ContenderError(traceback.format_exc()))


@dataclass
class Worker(Contender):
    peer_class: str
    """`module.Class` in bench.peers, with the methods `output` and `time`."""
    arguments: tuple[object, ...]
    process: BaseProcess | None = field(init=False, default=None)
    pipe: Connection = field(init=False)

    def start(self) -> None:
        # Peers are killed, as PyTorch is slow to exit. Python frees their semaphores, but noisily.
        os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
        context = multiprocessing.get_context("spawn")
        self.pipe, other_end = context.Pipe()
        process = context.Process(target=serve, args=(other_end, self.peer_class, self.arguments))
        process.start()
        self.process = process
        other_end.close()

    def receive(self) -> Any:  # noqa: ANN401
        try:
            message = self.pipe.recv()
        except EOFError:
            raise ContenderError("its process died") from None
        if isinstance(message, ContenderError):
            raise message
        return message

    def output(self) -> np.ndarray:
        return np.asarray(self.receive())

    def time(self, seconds: float) -> Round:
        self.pipe.send(seconds)
        timed, self.entry.host_bytes = self.receive()
        assert isinstance(timed, Round)
        return timed

    def close(self) -> None:
        """The device memory that comes free is what the peer held."""
        if self.process is None:
            return
        before = device_bytes_in_use()
        self.process.kill()
        self.process.join()
        self.entry.device_bytes = max(before - device_bytes_in_use(), 0)

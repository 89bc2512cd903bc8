"""PyTorch on the GPU, in each of its forms."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import torch

from bench.batches import Batch
from bench.contest import turn
from bench.forms import Form
from bench.peers.gpu_calls import compile_then_wait, in_graph, time_calls
from bench.peers.networks import NETWORKS, PointNetByHand
from bench.results import Round


class PyTorch:
    def __init__(self, batch: Batch, form: Form, precision: str, lock: Path) -> None:
        torch.set_grad_enabled(False)
        torch.set_num_threads(1)
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.allow_tf32 = precision == "tf32"
        torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
        dtype = {"fp16": torch.float16, "bf16": torch.bfloat16}.get(precision, torch.float32)
        points = torch.from_numpy(batch.arranged()).to("cuda", dtype)
        if form.by_hand:
            network, points = PointNetByHand(batch.model.path), points.mT.contiguous()
        else:
            network = NETWORKS[batch.model.name](batch.model.path)
        network = network.eval().requires_grad_(False).to("cuda", dtype)
        with ExitStack() as held:
            if form.compiled:
                network = compile_then_wait(network, form, lock, held)
            else:
                held.enter_context(turn(lock))
            network(points)
            self.call = in_graph(network, points) if form.graph else partial(network, points)
            self.scores = self.call().flatten(0, 1).float().cpu().numpy()
        self.kept = network, points  # A graph holds only their addresses.

    def output(self) -> np.ndarray:
        return np.asarray(self.scores)

    def time(self, seconds: float) -> Round:
        return time_calls(self.call, seconds)

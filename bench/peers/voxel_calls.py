"""Calls on one scene of voxels that is already on the device. Each makes its maps anew."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from bench.calls import import_package
from bench.contest import turn
from bench.forms import Form
from bench.peers.gpu_calls import compile_then_wait, in_graph
from bench.peers.point_transformer import PointTransformer
from bench.peers.sparse_conv import Method
from bench.peers.spunet import SpUNet
from bench.peers.voxel_models import VoxelModel
from bench.results import Round

COMPILE_THREADS = 4


def default_model(name: str) -> VoxelModel:
    return VoxelModel(SpUNet()) if name == "SpUNet" else VoxelModel(PointTransformer(), "seg_head")


def load_model(folder: Path, name: str, method: Method) -> VoxelModel:
    model = default_model(name)
    model.load_state_dict(torch.load(folder / f"{name}.pth"))
    model.eval().requires_grad_(False)
    model.method = method
    return model


def load_scene(folder: Path, device: str) -> list[Tensor]:
    names = "feat", "grid_coord"
    return [torch.from_numpy(np.load(folder / f"{name}.npy")).to(device) for name in names]


class Timed:
    """Every call is waited for: PyTorch has to wait for the size of each level anyway."""

    def __init__(self, call: Callable[[], Tensor], device: str) -> None:
        self.call, self.device = call, device
        self.scores = call().float().cpu().numpy()

    def output(self) -> np.ndarray:
        return np.asarray(self.scores)

    def time(self, seconds: float) -> Round:
        microseconds: list[float] = []
        while sum(microseconds) < 1e6 * seconds:
            start = time.perf_counter()
            self.call()
            if self.device == "cuda":
                torch.cuda.synchronize()
            microseconds.append(1e6 * (time.perf_counter() - start))
        return Round.of(microseconds)


class Idle(Timed):
    """It holds what every process on a GPU does."""

    def __init__(self) -> None:
        super().__init__(lambda: torch.zeros(1, device="cuda"), "cuda")


class Pointmill(Timed):
    def __init__(
        self, folder: Path, name: str, device: str, precision: str, programs: Path
    ) -> None:
        package = import_package(programs)
        engine = package.load(folder / f"{name}.pth", device=device, precision=precision)
        feat, grid_coord = load_scene(folder, device)
        inputs = {"grid_coord": grid_coord.float()}
        super().__init__(lambda: engine(feat, inputs=inputs), device)


class PyTorch(Timed):
    """A compiled or captured form is made for this scene's sizes, which favours it."""

    def __init__(
        self, folder: Path, name: str, device: str, method: Method, form: Form, lock: Path
    ) -> None:
        torch.set_grad_enabled(False)
        if device == "cuda":
            torch.set_num_threads(1)
        dtype = torch.float16 if device == "cuda" else torch.float32
        model = load_model(folder, name, method).to(device, dtype)
        feat, grid_coord = load_scene(folder, device)
        feat, grid = feat.to(dtype), model.grid(grid_coord)
        with ExitStack() as held:
            network = model.on_grid
            if form.compiled:
                network = compile_then_wait(network, form, lock, held, COMPILE_THREADS)
            else:
                held.enter_context(turn(lock))
            network(feat, grid)
            replay = in_graph(lambda rows: network(rows, grid), feat) if form.graph else None

            def call() -> Tensor:
                fresh = model.grid(grid_coord)
                if replay is None:
                    return network(feat, fresh)
                torch._foreach_copy_(grid.tensors(), fresh.tensors())
                return replay()

            super().__init__(call, device)
        if device == "cuda":  # What warming up took is no part of its need.
            torch.cuda.empty_cache()

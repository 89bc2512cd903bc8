"""Whole-room labelling as published for S3DIS, in vectorised NumPy and PyTorch."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from bench.batches import POINTNET
from bench.peers.gpu_calls import in_graph
from bench.peers.networks import PointNetByHand
from bench.results import Round
from bench.rooms import read_ply, windows

PASSES, CLASSES = 3, 13


class WholeRoom:
    def __init__(self, rooms: Sequence[Path], device: str, folder: Path) -> None:
        torch.set_grad_enabled(False)
        self.rooms, self.device, self.folder = rooms, device, folder
        self.dtype = torch.float16 if device == "cuda" else torch.float32
        self.network = PointNetByHand(POINTNET.path).eval().to(device, self.dtype)
        self.graphs: dict[int, tuple[Tensor, Callable[[], Tensor]]] = {}

    def scores(self, blocks: Tensor) -> Tensor:
        if self.device != "cuda":
            return self.network(blocks)
        if len(blocks) not in self.graphs:
            resident = blocks.clone()
            self.graphs[len(blocks)] = resident, in_graph(self.network, resident)
        resident, replay = self.graphs[len(blocks)]
        resident.copy_(blocks)
        return replay()

    def label(self, room: np.ndarray) -> np.ndarray:
        """Every slot of every block casts one vote; ties go to the lowest class."""
        random = np.random.default_rng(0)
        slots, choices = [], []
        for _ in range(PASSES):
            for index, features in windows(room, random):
                blocks = torch.from_numpy(features).to(self.device).to(self.dtype)
                slots.append(index)
                # Left on the device, so that NumPy cuts the next window while this one runs.
                choices.append(self.scores(blocks).argmax(2))
        ballots = np.concatenate(slots) * CLASSES + torch.cat(choices).cpu().numpy()
        votes = np.bincount(ballots.ravel(), minlength=len(room) * CLASSES)
        return np.asarray(votes.reshape(-1, CLASSES).argmax(axis=1), np.int32)

    def output(self) -> np.ndarray:
        labels = []
        for path in self.rooms:
            labels.append(self.label(read_ply(path)))
            np.save(self.folder / f"{path.stem}.npy", labels[-1])
        return np.concatenate(labels)

    def time(self, seconds: float) -> Round:
        start = time.perf_counter()
        self.output()
        return Round.of([(time.perf_counter() - start) * 1e6])

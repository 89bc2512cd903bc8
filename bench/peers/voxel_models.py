"""A voxel backbone under one of Pointcept's heads, and weights that a seed remakes anywhere."""

import zlib
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from bench.peers.point_transformer import PointTransformer
from bench.peers.sparse_conv import Method
from bench.peers.spunet import SpUNet
from bench.peers.voxel_grid import Grid, make_grid

Head = Literal["seg_head", "cls_head", "head"]


def scene_head(inputs: int, outputs: int) -> nn.Sequential:
    layers = []
    for narrow, wide in (inputs, 256), (256, 128):
        layers += [nn.Linear(narrow, wide), nn.BatchNorm1d(wide), nn.ReLU(), nn.Dropout()]
    return nn.Sequential(*layers, nn.Linear(128, outputs))


class VoxelModel(nn.Module):
    """Gives a row for each voxel, or for each cloud after `enc_mode` or a head of scenes."""

    def __init__(
        self, backbone: SpUNet | PointTransformer, head: Head | None = None, outputs: int = 13
    ) -> None:
        super().__init__()
        self.backbone, self.head_name = backbone, head
        self.per_cloud = backbone.enc_mode or head in ("cls_head", "head")
        self.method: Method = "gather first"
        if head:
            make = nn.Linear if head == "seg_head" else scene_head
            self.add_module(head, make(backbone.width, outputs))

    def grid(self, grid_coord: Tensor, sizes: list[int] | None = None) -> Grid:
        return make_grid(grid_coord, sizes or [len(grid_coord)], self.backbone.levels)

    def on_grid(self, feat: Tensor, grid: Grid) -> Tensor:
        x = self.backbone(feat.index_select(0, grid.order), grid, self.method)
        if self.per_cloud:
            x = grid.levels[-1 if self.backbone.enc_mode else 0].means(x)
        if self.head_name:
            x = getattr(self, self.head_name)(x)
        return x if self.per_cloud else grid.in_input_order(x)

    def forward(self, feat: Tensor, grid_coord: Tensor, sizes: list[int] | None = None) -> Tensor:
        return self.on_grid(feat, self.grid(grid_coord, sizes))


def seeded_tensor(name: str, shape: tuple[int, ...], seed: int) -> np.ndarray:
    # NumPy promises never to change what this generator draws.
    draws = np.random.RandomState([seed, zlib.crc32(name.encode())]).uniform(-1, 1, shape)
    if name.endswith("rpe_table"):
        return draws
    if len(shape) > 1:
        # A surface fills about size² of a window's size³ voxels.
        terms = shape[-1] * (shape[1] ** 2 if len(shape) == 5 else 1)
        return draws * float(np.sqrt(3 / terms))
    return 1 + 0.4 * draws if name.endswith(("weight", "running_var")) else 0.3 * draws


def with_seeded_weights(model: VoxelModel, seed: int = 0) -> VoxelModel:
    for name, tensor in model.state_dict().items():
        if tensor.is_floating_point():
            tensor.copy_(torch.from_numpy(seeded_tensor(name, tuple(tensor.shape), seed)))
    model.eval().requires_grad_(False)
    return model

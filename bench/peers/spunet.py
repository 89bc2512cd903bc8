"""A PyTorch statement of Pointcept's SpUNet-v1m1, with its parameter and option names."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import relu

from bench.peers.sparse_conv import (
    Down,
    Method,
    Normed,
    Pointwise,
    Submanifold,
    Up,
    Window,
    batch_norm,
)
from bench.peers.voxel_grid import Grid


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.proj = nn.Identity() if inputs == outputs else Normed(Pointwise(inputs, outputs))
        self.conv1, self.bn1 = Submanifold(inputs, outputs, 3), batch_norm(outputs)
        self.conv2, self.bn2 = Submanifold(outputs, outputs, 3), batch_norm(outputs)

    def forward(self, x: Tensor, window: Window) -> Tensor:
        hidden = relu(self.bn1(self.conv1(x, window)))
        return relu(self.bn2(self.conv2(hidden, window)) + self.proj(x))


def stage(inputs: int, outputs: int, depth: int) -> nn.ModuleDict:
    blocks = {f"block{i}": Residual(outputs if i else inputs, outputs) for i in range(depth)}
    return nn.ModuleDict(blocks)


class SpUNet(nn.Module):
    """Gives the rows of level 0, or with `enc_mode` those of the last level."""

    def __init__(
        self,
        in_channels: int = 6,
        num_classes: int = 13,
        base_channels: int = 32,
        channels: Sequence[int] = (32, 64, 128, 256, 256, 128, 96, 96),
        layers: Sequence[int] = (2, 3, 4, 6, 2, 2, 2, 2),
        enc_mode: bool = False,
    ) -> None:
        super().__init__()
        steps = len(layers) // 2
        self.levels, self.enc_mode = steps + 1, enc_mode
        descending = [base_channels, *channels[:steps]]  # Both are by level.
        ascending = list(channels[steps - 1 :])[::-1]
        self.conv_input = Normed(Submanifold(in_channels, base_channels, 5))
        self.down, self.enc, self.up, self.dec = (nn.ModuleList() for _ in range(4))
        for level in range(steps):
            fine, coarse = descending[level : level + 2]
            self.down.append(Normed(Down(fine, coarse)))
            self.enc.append(stage(coarse, coarse, layers[level]))
            if not enc_mode:
                self.up.append(Normed(Up(ascending[level + 1], ascending[level])))
                self.dec.append(
                    stage(ascending[level] + fine, ascending[level], layers[-1 - level])
                )
        last = descending[-1] if enc_mode else ascending[0]
        self.final = Pointwise(last, num_classes, bias=True) if num_classes else nn.Identity()
        self.width = num_classes or last

    def forward(self, x: Tensor, grid: Grid, method: Method) -> Tensor:
        windows = [Window(level, 3, method) for level in grid.levels]
        x, skips = relu(self.conv_input(x, Window(grid.levels[0], 5, method))), []
        for level in range(len(self.down)):
            skips.append(x)
            x = relu(self.down[level](x, grid, level))
            for block in self.enc[level].values():
                x = block(x, windows[level + 1])
        for level in reversed(range(len(self.up))):
            x = torch.cat([relu(self.up[level](x, grid, level)), skips.pop()], 1)
            for block in self.dec[level].values():
                x = block(x, windows[level])
        return self.final(x)

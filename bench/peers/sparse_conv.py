"""Sparse convolutions in plain PyTorch, with the weights of spconv 2.2 and later."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag, linear, pad

from bench.peers.voxel_grid import Grid, Level

Method = Literal["gather first", "product first", "per tap"]


class Window:
    """A level's neighbour map, which its layers share, and a way to convolve with it."""

    def __init__(self, level: Level, size: int, method: Method) -> None:
        self.method, self.table = method, level.neighbours(size)
        rows, taps = self.table.shape
        if method == "per tap":
            present = (self.table < rows).T
            counts, (tap, target) = present.sum(1).tolist(), present.nonzero().unbind(1)
            sources, targets = self.table[target, tap], target.contiguous()
            self.pairs = list(zip(sources.split(counts), targets.split(counts), strict=True))
        if method == "product first":
            tap = torch.arange(taps, dtype=self.table.dtype, device=self.table.device)
            self.products = self.table * taps + tap

    def convolve(self, x: Tensor, weight: Tensor) -> Tensor:
        """[N, in] and [out, taps, in] -> [N, out]."""
        if self.method == "per tap":
            centre = len(self.pairs) // 2
            y = linear(x, weight[:, centre])
            for tap, (sources, targets) in enumerate(self.pairs):
                if tap != centre:
                    y.index_add_(0, targets, linear(x.index_select(0, sources), weight[:, tap]))
            return y
        x = pad(x, (0, 0, 0, 1))
        # A layer that widens its rows moves fewer bytes by gathering first.
        if self.method == "gather first" or x.shape[1] < len(weight):
            gathered = x.index_select(0, self.table.flatten()).view(len(self.table), -1)
            return linear(gathered, weight.flatten(1))
        products = linear(x, weight.transpose(0, 1).flatten(0, 1)).view(-1, len(weight))
        if torch.compiler.is_compiling():  # It fuses these two, but cannot see into a bag.
            return products[self.products].sum(1)
        return embedding_bag(self.products, products, mode="sum")


class SparseConv(nn.Module):
    def __init__(self, inputs: int, outputs: int, size: int, bias: bool = False) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(outputs, size, size, size, inputs))
        self.bias = nn.Parameter(torch.zeros(outputs)) if bias else None
        nn.init.kaiming_uniform_(self.weight, a=5**0.5)

    def biased(self, y: Tensor) -> Tensor:
        return y if self.bias is None else y + self.bias


class Submanifold(SparseConv):
    def forward(self, x: Tensor, window: Window) -> Tensor:
        return self.biased(window.convolve(x, self.weight.flatten(1, 3)))


class Pointwise(SparseConv):
    def __init__(self, inputs: int, outputs: int, bias: bool = False) -> None:
        super().__init__(inputs, outputs, 1, bias)

    def forward(self, x: Tensor) -> Tensor:
        # At size 1, spconv reads the memory as [in, out], whatever the shape says.
        return self.biased(x @ self.weight.view(x.shape[1], -1))


class Down(SparseConv):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 2)

    def forward(self, x: Tensor, grid: Grid, level: int) -> Tensor:
        """From that level to the next."""
        return linear(grid.children(level, x, 0).flatten(1), self.weight.flatten(1))


class Up(SparseConv):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 2)

    def forward(self, x: Tensor, grid: Grid, level: int) -> Tensor:
        """To that level from the next."""
        children = linear(x, self.weight.movedim(0, 3).flatten(0, 3))
        return children.view(-1, len(self.weight)).index_select(0, grid.slots(level))


def batch_norm(channels: int) -> nn.Module:
    return nn.BatchNorm1d(channels, eps=1e-3)


class Normed(nn.Sequential):
    """A layer, which may take more than rows, and its batch norm."""

    def __init__(self, layer: nn.Module) -> None:
        super().__init__(layer, batch_norm(len(layer.weight)))

    def forward(self, *given: object) -> Tensor:
        return self[1](self[0](*given))

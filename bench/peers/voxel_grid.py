"""Occupied voxels as sorted keys, at every level of a network."""

from dataclasses import dataclass

import torch
from torch import Tensor

# One bit more than a coordinate needs, so that a step off the grid names no voxel.
AXIS_BITS = 17
CLOUD_SHIFT = 3 * AXIS_BITS


def pack(x: Tensor, y: Tensor, z: Tensor) -> Tensor:
    return (x << 2 * AXIS_BITS) + (y << AXIS_BITS) + z


def unpack(keys: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    mask = (1 << AXIS_BITS) - 1
    return keys >> 2 * AXIS_BITS & mask, keys >> AXIS_BITS & mask, keys & mask


@dataclass
class Level:
    keys: Tensor
    """Rising, so each cloud's rows lie together."""
    sizes: list[int]
    """Rows of each cloud."""
    bits: list[int]
    """Of each axis of the cube that a cloud's curves fill."""

    def neighbours(self, size: int) -> Tensor:
        """[rows, size³] rows, with x slowest. An empty voxel is the row after the last."""
        steps = torch.arange(size, device=self.keys.device) - size // 2
        wanted = self.keys[:, None] + pack(steps[:, None, None], steps[:, None], steps).flatten()
        rows = torch.searchsorted(self.keys, wanted, out_int32=True).clamp(max=len(self.keys) - 1)
        return torch.where(self.keys[rows] == wanted, rows, len(self.keys))

    def means(self, rows: Tensor) -> Tensor:
        return torch.stack([cloud.mean(0) for cloud in rows.split(self.sizes)])


@dataclass
class Grid:
    """All that decides the shapes of a network's tensors. The rest needs no wait for a GPU."""

    levels: list[Level]
    order: Tensor
    """The input's row for each row of level 0."""
    parents: list[Tensor]
    """For each level but the last, each row's row in the next."""

    def tensors(self) -> list[Tensor]:
        return [self.order, *self.parents, *(level.keys for level in self.levels)]

    def slots(self, level: int) -> Tensor:
        """Each row's place among the 8 children of every row of the next level."""
        x, y, z = unpack(self.levels[level].keys)
        return self.parents[level] * 8 + (x & 1) * 4 + (y & 1) * 2 + (z & 1)

    def children(self, level: int, rows: Tensor, empty: float) -> Tensor:
        """A level's rows [N, C] -> [rows of the next, 8, C]."""
        table = rows.new_full((8 * len(self.levels[level + 1].keys), rows.shape[1]), empty)
        return table.index_copy(0, self.slots(level), rows).unflatten(0, (-1, 8))

    def in_input_order(self, rows: Tensor) -> Tensor:
        return torch.empty_like(rows).index_copy(0, self.order, rows)


def make_grid(grid_coord: Tensor, sizes: list[int], levels: int) -> Grid:
    clouds = grid_coord.long().split(sizes)
    keys = [pack(*each.unbind(1)) + (number << CLOUD_SHIFT) for number, each in enumerate(clouds)]
    keys_in_order, order = torch.cat(keys).sort()
    # Pointcept's cube holds one more than the largest coordinate.
    bits = [(int(each.max()) + 1).bit_length() if len(each) else 0 for each in clouds]
    grid = Grid([Level(keys_in_order, sizes, bits)], order, [])
    for _ in range(levels - 1):
        fine = grid.levels[-1].keys
        halved = pack(*(axis >> 1 for axis in unpack(fine))) + (fine & -1 << CLOUD_SHIFT)
        coarse, parents = halved.unique(return_inverse=True)
        if len(sizes) == 1:
            sizes = [len(coarse)]
        else:
            sizes = (coarse >> CLOUD_SHIFT).bincount(minlength=len(sizes)).tolist()
        bits = [max(each - 1, 0) for each in bits]
        grid.levels.append(Level(coarse, sizes, bits))
        grid.parents.append(parents)
    return grid

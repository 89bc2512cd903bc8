"""Space-filling curves through a level's voxels, and the patches that are cut from them."""

import torch
from torch import Tensor

from bench.peers.voxel_grid import Level, unpack

ORDERS = "z", "z-trans", "hilbert", "hilbert-trans"
SPREADS = (16, 0xFF0000FF), (8, 0xF00F00F00F), (4, 0xC30C30C30C3), (2, 0x249249249249)


def interleave(axes: list[Tensor]) -> Tensor:
    """The first axis has the highest bit of every three."""
    spread = torch.stack(axes)
    for shift, mask in SPREADS:
        spread = (spread | spread << shift) & mask
    return spread[0] << 2 | spread[1] << 1 | spread[2]


def hilbert(axes: list[Tensor], bits: int) -> Tensor:
    """Skilling's construction ("Programming the Hilbert curve", 2004)."""
    axes = list(axes)
    for bit in range(bits - 1, 0, -1):
        lower = (1 << bit) - 1
        for axis in range(3):
            high = (axes[axis] & 1 << bit) != 0
            exchanged = torch.where(high, 0, (axes[0] ^ axes[axis]) & lower)
            axes[0] = axes[0] ^ torch.where(high, lower, exchanged)
            axes[axis] = axes[axis] ^ exchanged
    code = interleave(axes)
    for shift in 1, 2, 4, 8, 16, 32:  # Undoes the Gray code.
        code = code ^ code >> shift
    return code


# Inductor takes half a minute over that chain of a hundred small steps, so it is kept out.
opaque_hilbert = torch.library.custom_op("bench::hilbert", hilbert, mutates_args=())
opaque_hilbert.register_fake(lambda axes, bits: torch.empty_like(axes[0]))


def curve_codes(keys: Tensor, order: str, bits: int) -> Tensor:
    x, y, z = unpack(keys)
    axes = [y, x, z] if order.endswith("-trans") else [x, y, z]
    if order.startswith("hilbert"):
        return (opaque_hilbert if torch.compiler.is_compiling() else hilbert)(axes, bits)
    return interleave(axes)


class Patches:
    """Runs of rows along a curve. A cloud's last patch reaches back until it is full."""

    def __init__(self, level: Level, order: str, size: int) -> None:
        self.keys = level.keys
        self.rows: list[Tensor] = []  # [patches, size] for each cloud that has any.
        places, first_row, first_place = [], 0, 0
        for keys, bits in zip(level.keys.split(level.sizes), level.bits, strict=True):
            if (count := len(keys)) == 0:
                continue
            along, width = curve_codes(keys, order, bits).argsort(), min(size, count)
            whole, borrowed = count - count % width, -count % width
            padded = torch.cat([along[:whole], along[-width:]]) if borrowed else along
            self.rows.append(padded.view(-1, width) + first_row)
            place = torch.arange(count, device=keys.device)
            place = place + (place >= whole) * borrowed + first_place
            places.append(torch.empty_like(along).scatter(0, along, place))
            first_row, first_place = first_row + count, first_place + len(padded)
        self.places = torch.cat(places)  # Of each row's own result, among all patches' rows.

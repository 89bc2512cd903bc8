"""A PyTorch statement of Point Transformer V3 (Wu et al., 2024), with Pointcept's names.

Curves keep the order in which they are given, and each cloud is cut into patches by itself.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, scaled_dot_product_attention

from bench.peers.curves import ORDERS, Patches
from bench.peers.sparse_conv import Method, Normed, Submanifold, Window, batch_norm
from bench.peers.voxel_grid import Grid, unpack


class RelativePositions(nn.Module):
    def __init__(self, patch: int, heads: int) -> None:
        super().__init__()
        self.reach = int(2 * (4 * patch) ** (1 / 3))
        self.rpe_table = nn.Parameter(torch.zeros(3 * (2 * self.reach + 1), heads))

    def forward(self, keys: Tensor) -> Tensor:
        """[patches, size] -> what is added to the scores, [patches, heads, size, size]."""
        x, y, z = (
            table[(axis[:, :, None] - axis[:, None]).clamp(-self.reach, self.reach) + self.reach]
            for table, axis in zip(self.rpe_table.chunk(3), unpack(keys), strict=True)
        )
        return (x + y + z).movedim(3, 1)


class Attention(nn.Module):
    def __init__(
        self, width: int, heads: int, bias: bool, scale: float | None, rpe: nn.Module | None
    ) -> None:
        super().__init__()
        self.qkv, self.proj = nn.Linear(width, 3 * width, bias), nn.Linear(width, width)
        self.heads, self.scale, self.rpe = heads, scale, rpe

    def forward(self, x: Tensor, patches: Patches) -> Tensor:
        results = []
        for rows in patches.rows:
            qkv = self.qkv(x.index_select(0, rows.flatten())).view(*rows.shape, 3, self.heads, -1)
            q, k, v = qkv.permute(2, 0, 3, 1, 4).unbind()
            bias = None if self.rpe is None else self.rpe(patches.keys[rows])
            mixed = scaled_dot_product_attention(q, k, v, bias, scale=self.scale)
            results.append(mixed.transpose(1, 2).reshape(-1, x.shape[1]))
        whole = torch.cat(results) if len(results) > 1 else results[0]
        return self.proj(whole.index_select(0, patches.places))


class Block(nn.Module):
    def __init__(self, width: int, hidden: int, attention: Attention, pre_norm: bool) -> None:
        super().__init__()
        self.cpe = nn.ModuleList(
            [Submanifold(width, width, 3, bias=True), nn.Linear(width, width), nn.LayerNorm(width)]
        )
        self.norm1, self.norm2 = (nn.Sequential(nn.LayerNorm(width)) for _ in range(2))
        layers = {"fc1": nn.Linear(width, hidden), "fc2": nn.Linear(hidden, width)}
        self.attn, self.mlp = attention, nn.ModuleList([nn.ModuleDict(layers)])
        self.pre_norm = pre_norm

    def feed_forward(self, x: Tensor) -> Tensor:
        return self.mlp[0].fc2(gelu(self.mlp[0].fc1(x)))

    def forward(self, x: Tensor, convolved: Tensor, window: Window, patches: Patches) -> Tensor:
        x = x + self.cpe[2](self.cpe[1](self.cpe[0](convolved, window)))
        if self.pre_norm:
            x = x + self.attn(self.norm1(x), patches)
            return x + self.feed_forward(self.norm2(x))
        x = self.norm1(x + self.attn(x, patches))
        return self.norm2(x + self.feed_forward(x))


class Pool(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.proj, self.norm = nn.Linear(inputs, outputs), nn.Sequential(batch_norm(outputs))

    def forward(self, x: Tensor, grid: Grid, level: int) -> Tensor:
        return gelu(self.norm(grid.children(level, self.proj(x), -torch.inf).amax(1)))


class Unpool(nn.Module):
    def __init__(self, inputs: int, skipped: int, outputs: int) -> None:
        super().__init__()
        self.proj = Normed(nn.Linear(inputs, outputs))
        self.proj_skip = Normed(nn.Linear(skipped, outputs))

    def forward(self, x: Tensor, skip: Tensor, parents: Tensor) -> tuple[Tensor, Tensor]:
        """The sum, and the skip's part of it, which is all that the next convolution sees."""
        skip = gelu(self.proj_skip(skip))
        return skip + gelu(self.proj(x)).index_select(0, parents), skip


class PointTransformer(nn.Module):
    """Gives the rows of level 0, or with `enc_mode` those of the last level.

    With `joined`, an encoder gives each row of level 0 with those above it, as a segmenter takes
    them. The decoder has the encoder's patches, as in Pointcept, which cuts them once a level.
    """

    def __init__(
        self,
        in_channels: int = 6,
        order: Sequence[str] = ORDERS,
        enc_depths: Sequence[int] = (2, 2, 2, 6, 2),
        enc_channels: Sequence[int] = (32, 64, 128, 256, 512),
        enc_num_head: Sequence[int] = (2, 4, 8, 16, 32),
        enc_patch_size: Sequence[int] = (1024,) * 5,
        dec_depths: Sequence[int] = (2, 2, 2, 2),
        dec_channels: Sequence[int] = (64, 64, 128, 256),
        dec_num_head: Sequence[int] = (4, 4, 8, 16),
        mlp_ratio: float = 4,
        qkv_bias: bool = True,
        qk_scale: float | None = None,
        pre_norm: bool = True,
        enable_rpe: bool = False,
        enc_mode: bool = False,
        joined: bool = False,
    ) -> None:
        super().__init__()
        self.levels, self.enc_mode, self.joined = len(enc_depths), enc_mode and not joined, joined
        self.order, self.patch_sizes = order, enc_patch_size
        encoded = sum(enc_channels) if joined else enc_channels[-1]
        self.width = encoded if enc_mode else dec_channels[0]

        def stage(level: int, depth: int, width: int, heads: int) -> nn.ModuleDict:
            blocks = nn.ModuleDict()
            for number in range(depth):
                rpe = RelativePositions(enc_patch_size[level], heads) if enable_rpe else None
                attention = Attention(width, heads, qkv_bias, qk_scale, rpe)
                blocks[f"block{number}"] = Block(width, int(width * mlp_ratio), attention, pre_norm)
            return blocks

        first = enc_channels[0]
        stem = {"conv": Submanifold(in_channels, first, 5), "norm": batch_norm(first)}
        self.embedding = nn.ModuleDict({"stem": nn.ModuleDict(stem)})
        self.enc, self.dec = nn.ModuleDict(), nn.ModuleDict()
        for level, width in enumerate(enc_channels):
            blocks = stage(level, enc_depths[level], width, enc_num_head[level])
            if level:
                blocks["down"] = Pool(enc_channels[level - 1], width)
            self.enc[f"enc{level}"] = blocks
        ascending = [*dec_channels, enc_channels[-1]]
        for level in range(0 if enc_mode else self.levels - 1):
            blocks = stage(level, dec_depths[level], ascending[level], dec_num_head[level])
            blocks["up"] = Unpool(ascending[level + 1], enc_channels[level], ascending[level])
            self.dec[f"dec{level}"] = blocks

    def forward(self, x: Tensor, grid: Grid, method: Method) -> Tensor:
        windows = [Window(level, 3, method) for level in grid.levels]
        patches: dict[tuple[int, str], Patches] = {}

        def through(stage: nn.ModuleDict, level: int, x: Tensor, convolved: Tensor) -> Tensor:
            blocks = [each for each in stage.values() if isinstance(each, Block)]
            for number, block in enumerate(blocks):
                key = level, self.order[number % len(self.order)]
                if key not in patches:
                    patches[key] = Patches(grid.levels[level], key[1], self.patch_sizes[level])
                x = convolved = block(x, convolved, windows[level], patches[key])
            return x

        stem, skips = self.embedding.stem, []
        x = gelu(stem.norm(stem.conv(x, Window(grid.levels[0], 5, method))))
        for level, stage in enumerate(self.enc.values()):
            if level:
                skips.append(x)
                x = stage.down(x, grid, level - 1)
            x = through(stage, level, x, x)
        for level in reversed(range(len(self.dec))):
            stage = self.dec[f"dec{level}"]
            x = through(stage, level, *stage.up(x, skips.pop(), grid.parents[level]))
        while self.joined and skips:
            x = torch.cat([skips.pop(), x[grid.parents[len(skips)]]], 1)
        return x

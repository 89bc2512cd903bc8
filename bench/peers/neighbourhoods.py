"""PyTorch statements of PointNet++ (Qi et al., 2017) and DGCNN (Wang et al., 2019) segmenters.

Parameter names follow the checkpoints of yanx27/Pointnet_Pointnet2_pytorch and
antao97/dgcnn.pytorch. Distances come from a matrix product, as there, which is
PyTorch's fastest way. Sampling starts at point 0.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import log_softmax, relu


def squared_distances(a: Tensor, b: Tensor) -> Tensor:
    """[B, M, D] and [B, N, D] -> [B, M, N]."""
    return torch.baddbmm((b * b).sum(2)[:, None], a, b.mT, alpha=-2) + (a * a).sum(2)[..., None]


def take(rows: Tensor, index: Tensor) -> Tensor:
    """Rows [B, N, C] picked by index [B, ...] -> [B, ..., C]."""
    cloud = torch.arange(len(rows), device=rows.device).view(-1, *[1] * (index.dim() - 1))
    return rows[cloud, index]


def farthest_points(xyz: Tensor, count: int) -> Tensor:
    picks = [torch.zeros(len(xyz), 1, dtype=torch.long, device=xyz.device)]
    nearest = torch.full(xyz.shape[:2], torch.inf, dtype=xyz.dtype, device=xyz.device)
    while len(picks) < count:
        nearest = nearest.minimum((take(xyz, picks[-1]) - xyz).square().sum(2))
        picks.append(nearest.argmax(dim=1, keepdim=True))
    return torch.cat(picks, dim=1)


def ball(centres: Tensor, xyz: Tensor, radius: float, k: int) -> Tensor:
    """The first k points by index within the radius; short groups repeat their first."""
    n = xyz.shape[1]
    order = torch.arange(n, device=xyz.device, dtype=torch.float32)
    inside = torch.where(squared_distances(centres, xyz) <= radius**2, order, n)
    first = inside.topk(k, dim=2, largest=False).values.long()
    return torch.where(first == n, first[:, :, :1], first)


class SharedMlp(nn.Module):
    def __init__(self, widths: list[int], conv: type[nn.Module], norm: type[nn.Module]) -> None:
        super().__init__()
        self.mlp_convs = nn.ModuleList(conv(a, b, 1) for a, b in pairwise(widths))
        self.mlp_bns = nn.ModuleList(norm(b) for b in widths[1:])

    def forward(self, rows: Tensor) -> Tensor:
        x = rows.movedim(-1, 1)
        for conv, norm in zip(self.mlp_convs, self.mlp_bns, strict=True):
            x = relu(norm(conv(x)))
        return x.movedim(1, -1)


class PointNet2Segmenter(nn.Module):
    """[B, 9, N] -> log-probabilities [B, N, classes]."""

    LEVELS = (1024, 0.1), (256, 0.2), (64, 0.4), (16, 0.8)  # centres, radius
    GROUP = 32

    def __init__(self, classes: int = 13) -> None:
        super().__init__()
        down = [12, 32, 32, 64], [67, 64, 64, 128], [131, 128, 128, 256], [259, 256, 256, 512]
        up = [128, 128, 128, 128], [320, 256, 128], [384, 256, 256], [768, 256, 256]
        for level in range(4):
            self.add_module(f"sa{level + 1}", SharedMlp(down[level], nn.Conv2d, nn.BatchNorm2d))
            self.add_module(f"fp{level + 1}", SharedMlp(up[level], nn.Conv1d, nn.BatchNorm1d))
        self.conv1, self.bn1 = nn.Conv1d(128, 128, 1), nn.BatchNorm1d(128)
        self.conv2 = nn.Conv1d(128, classes, 1)

    def forward(self, x: Tensor) -> Tensor:
        features = [x.transpose(1, 2)]
        places = [features[0][:, :, :3]]
        for level, (count, radius) in enumerate(self.LEVELS):
            xyz = places[-1]
            centres = take(xyz, farthest_points(xyz, count))
            group = ball(centres, xyz, radius, self.GROUP)
            edges = torch.cat(
                [take(xyz, group) - centres[:, :, None], take(features[-1], group)], 3
            )
            features.append(self.get_submodule(f"sa{level + 1}")(edges).amax(dim=2))
            places.append(centres)
        x = features[-1]
        for level in 3, 2, 1, 0:
            near = squared_distances(places[level], places[level + 1]).topk(3, 2, largest=False)
            weights = 1 / (near.values.clamp(min=0) + 1e-8)
            x = (take(x, near.indices) * (weights / weights.sum(2, keepdim=True))[..., None]).sum(2)
            if level > 0:
                x = torch.cat([features[level], x], dim=2)
            x = self.get_submodule(f"fp{level + 1}")(x)
        scores = self.conv2(relu(self.bn1(self.conv1(x.transpose(1, 2)))))
        return log_softmax(scores, dim=1).transpose(1, 2)


class DgcnnSegmenter(nn.Module):
    """[B, 9, N] -> raw scores [B, classes, N]. The first graph joins points by channels 6 to 8."""

    NEIGHBOURS = 20

    def __init__(self, classes: int = 13) -> None:
        super().__init__()
        edge = (18, 64), (64, 64), (128, 64), (64, 64), (128, 64)
        point = (192, 1024), (1216, 512), (512, 256)
        for i, (n_in, n_out) in enumerate(edge + point, start=1):
            conv, norm = (nn.Conv2d, nn.BatchNorm2d) if i <= 5 else (nn.Conv1d, nn.BatchNorm1d)
            block = nn.Sequential(conv(n_in, n_out, 1, bias=False), norm(n_out), nn.LeakyReLU(0.2))
            self.add_module(f"bn{i}", block[1])  # checkpoints hold each norm under both names
            self.add_module(f"conv{i}", block)
        self.conv9 = nn.Conv1d(256, classes, 1, bias=False)

    def edges(self, x: Tensor, space: Tensor) -> Tensor:
        rows, space = x.transpose(1, 2), space.transpose(1, 2)
        near = take(rows, squared_distances(space, space).topk(self.NEIGHBOURS, 2, False).indices)
        own = rows[:, :, None].expand_as(near)
        return torch.cat([near - own, own], dim=3).permute(0, 3, 1, 2)

    def forward(self, x: Tensor) -> Tensor:
        a = self.conv2(self.conv1(self.edges(x, x[:, 6:]))).amax(dim=3)
        b = self.conv4(self.conv3(self.edges(a, a))).amax(dim=3)
        c = self.conv5(self.edges(b, b)).amax(dim=3)
        local = torch.cat([a, b, c], dim=1)
        pooled = self.conv6(local).amax(dim=2, keepdim=True).expand(-1, -1, x.shape[2])
        return self.conv9(self.conv8(self.conv7(torch.cat([pooled, local], dim=1))))

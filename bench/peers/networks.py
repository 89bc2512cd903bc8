"""The models in PyTorch, with the weights of their ONNX files.

The PointNet is that of Qi et al. (2017). Every network gives [clouds, points, classes].
"""

from pathlib import Path

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn
from torch.nn import functional


def read_weights(path: Path) -> tuple[onnx.GraphProto, dict[str, Tensor]]:
    graph = onnx.load(path).graph
    return graph, {
        each.name: torch.tensor(numpy_helper.to_array(each)) for each in graph.initializer
    }


def dense(weight: Tensor, bias: Tensor | None) -> nn.Module:
    """A convolution for a weight of [outputs, inputs, 1], else a linear layer."""
    outputs, inputs = weight.shape[:2]
    layer = nn.Conv1d(inputs, outputs, 1) if weight.dim() == 3 else nn.Linear(inputs, outputs)
    layer.weight = nn.Parameter(weight.contiguous())
    layer.bias = None if bias is None else nn.Parameter(bias)
    return layer


def read_layers(path: Path, by_hand: bool = False) -> list[nn.Module]:
    """Each Conv and Gemm in order, with the norm and the ReLU that follow it.

    By hand, norms are folded in and convolutions become linear layers, which take channels last.
    """
    graph, weights = read_weights(path)
    layers: list[list[nn.Module]] = []
    for node in graph.node:
        given = [weights[name] for name in node.input if name in weights]
        if node.op_type in ("Conv", "Gemm"):
            layers.append([dense(given[0].flatten(1) if by_hand else given[0], given[1])])
        elif node.op_type == "Relu":
            layers[-1].append(nn.ReLU(inplace=True))
        elif node.op_type == "BatchNormalization":
            epsilon = next(each.f for each in node.attribute if each.name == "epsilon")
            norm = nn.BatchNorm1d(len(given[0]), epsilon).eval()
            norm.weight.data, norm.bias.data, norm.running_mean, norm.running_var = given
            if by_hand:
                layers[-1] = [nn.utils.fuse_linear_bn_eval(layers[-1][0].eval(), norm)]
            else:
                layers[-1].append(norm)
    return [nn.Sequential(*modules) for modules in layers]


class Transform(nn.Module):
    """Predicts a matrix for each cloud, as an offset from the identity."""

    def __init__(self, layers: list[nn.Module], size: int, point_axis: int) -> None:
        super().__init__()
        half = len(layers) // 2
        self.per_point, self.per_cloud = (
            nn.Sequential(*layers[:half]),
            nn.Sequential(*layers[half:]),
        )
        self.point_axis = point_axis
        self.register_buffer("identity", torch.eye(size))

    def forward(self, x: Tensor) -> Tensor:
        offset = self.per_cloud(self.per_point(x).amax(self.point_axis))
        return offset.view(-1, *self.identity.shape) + self.identity


def move_coordinates(rows: Tensor, matrix: Tensor) -> Tensor:
    return torch.cat([rows[:, :, :3] @ matrix, rows[:, :, 3:]], dim=2)


class PointNet(nn.Module):
    """As it is commonly written, with channels first."""

    def __init__(self, path: Path, by_hand: bool = False) -> None:
        super().__init__()
        layers = read_layers(path, by_hand)
        point_axis = 1 if by_hand else 2
        self.input_transform = Transform(layers[:6], 3, point_axis)
        self.first = layers[6]
        self.feature_transform = Transform(layers[7:13], 64, point_axis)
        self.wide = nn.Sequential(*layers[13:15])
        self.join = layers[15]
        self.head = nn.Sequential(*layers[16:])

    def forward(self, x: Tensor) -> Tensor:
        local = self.first(move_coordinates(x.mT, self.input_transform(x)).mT)
        local = (local.mT @ self.feature_transform(local)).mT
        pooled = self.wide(local).amax(2, keepdim=True).expand(-1, -1, x.shape[2])
        return self.head(self.join(torch.cat([pooled, local], dim=1))).mT.log_softmax(2)


class PointNetByHand(PointNet):
    """Norms folded, channels last, and the pooled part of the head once a cloud."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, by_hand=True)
        joined = self.join[0]
        del self.join
        self.join_pooled = dense(joined.weight.data[:, :1024], joined.bias.data)
        self.join_local = dense(joined.weight.data[:, 1024:], None)

    def forward(self, rows: Tensor) -> Tensor:
        local = self.first(move_coordinates(rows, self.input_transform(rows)))
        local = local @ self.feature_transform(local)
        pooled = self.join_pooled(self.wide(local).amax(1))
        return self.head((self.join_local(local) + pooled[:, None]).relu_()).log_softmax(2)


class OddWidths(nn.Module):
    def __init__(self, path: Path) -> None:
        super().__init__()
        layers = read_layers(path)
        self.transform = Transform(layers[:4], 3, point_axis=2)
        self.first = layers[4]
        self.wide = nn.Sequential(*layers[5:7])
        self.head = nn.Sequential(*layers[7:])

    def forward(self, x: Tensor) -> Tensor:
        local = self.first(move_coordinates(x.mT, self.transform(x)).mT)
        pooled = (self.wide(local).amax(2, keepdim=True) - 3).expand(-1, -1, x.shape[2])
        return self.head(torch.cat([pooled, local], dim=1)).mT.log_softmax(2)


class RowsLastLayerNorm(nn.Module):
    def __init__(self, path: Path) -> None:
        super().__init__()
        graph, weights = read_weights(path)
        matrices = [weights[node.input[1]].T for node in graph.node if node.op_type == "MatMul"]
        self.first, self.up, self.down, self.pooled, self.last = (
            dense(matrix, weights[f"{name}.bias"])
            for matrix, name in zip(matrices, "abcde", strict=True)
        )
        self.norm = nn.LayerNorm(len(weights["norm.weight"]))
        self.norm.weight.data, self.norm.bias.data = weights["norm.weight"], weights["norm.bias"]

    def forward(self, rows: Tensor) -> Tensor:
        x = self.first(rows)
        x = x + self.down(functional.gelu(self.up(self.norm(x))))
        return self.last(x + self.pooled(x.mean(1, keepdim=True))).softmax(2)


NETWORKS: dict[str, type[nn.Module]] = {
    "pointnet_s3dis": PointNet,
    "odd_widths_dynamo": OddWidths,
    "rows_last_layernorm": RowsLastLayerNorm,
}

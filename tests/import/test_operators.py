"""Each operator on its own, in a dynamic export and a fixed one."""

from pathlib import Path
from typing import Any

import numpy as np
import pytest
from graphs import Export, Graph, check, first, last, swap
from onnx import TensorProto

FLOAT = TensorProto.FLOAT
EXPORTS = pytest.mark.parametrize("export", [("batch", "points"), (8, 8)], ids=str)

PLAIN = """Abs Ceil Celu Cos Elu Erf Exp Floor Gelu HardSigmoid HardSwish Identity Dropout LeakyRelu
Mish Neg Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Softplus Softsign Tanh ThresholdedRelu
Softmax LogSoftmax LpNormalization Cosh Sinh"""
ACTIVATIONS: list[tuple[str, dict[str, Any]]] = [(name, {}) for name in PLAIN.split()] + [
    ("Celu", {"alpha": 0.4}),
    ("Elu", {"alpha": 0.3}),
    ("Gelu", {"approximate": "tanh"}),
    ("HardSigmoid", {"alpha": 0.4, "beta": 0.3}),
    ("LeakyRelu", {"alpha": -0.2}),
    ("Shrink", {"bias": 0.2, "lambd": 0.7}),
    ("Softmax", {"axis": 1}),
    ("LogSoftmax", {"axis": 1}),
    ("LpNormalization", {"axis": 1, "p": 1}),
    ("MeanVarianceNormalization", {"axes": [1, 2]}),
]


@pytest.mark.parametrize(("name", "attributes"), ACTIVATIONS, ids=str)
def test_activation(tmp_path: Path, name: str, attributes: dict[str, Any]) -> None:
    def network(g: Graph) -> str:
        return g.operator(name)(g.Mul(last(g), 4.0), **attributes)

    check(tmp_path, network, "batch", "points", opset=20)


@pytest.mark.parametrize(
    ("name", "scale"),
    [("Atan", 1e-9), ("Atan", 4.0), ("Atan", np.inf), ("Asin", 1.0), ("Acos", 1.0)],
)
def test_inverse_trigonometry(tmp_path: Path, name: str, scale: float) -> None:
    def network(g: Graph) -> str:
        return g.operator(name)(g.Mul(g.Clip(g.input("B", "N", 4), -1.0, 1.0), scale))

    check(tmp_path, network, "batch", "points")


WINDOWS: list[tuple[str, dict[str, Any]]] = [
    ("Conv", {"pads": [2, 1], "strides": [2]}),
    ("Conv", {"dilations": [2]}),
    ("Conv", {"auto_pad": "SAME_LOWER"}),
    ("Conv", {"auto_pad": "SAME_UPPER", "strides": [2]}),
    ("MaxPool", {"pads": [1, 2], "strides": [2]}),
    ("AveragePool", {"pads": [1, 2]}),
    ("AveragePool", {"pads": [1, 2], "count_include_pad": 1}),
]


@EXPORTS
@pytest.mark.parametrize(("name", "attributes"), WINDOWS, ids=str)
def test_windows_over_channels(
    tmp_path: Path, export: Export, name: str, attributes: dict[str, Any]
) -> None:
    def network(g: Graph) -> str:
        rows = g.Reshape(last(g, 18), [-1, 2, 9])
        weights = [g.weights(3, 2, 4)] if name == "Conv" else []
        return g.operator(name)(rows, *weights, kernel_shape=[4], **attributes)

    check(tmp_path, network, *export)


@EXPORTS
@pytest.mark.parametrize("name", ["Add", "Sub", "Mul", "Div", "Max", "Min", "Mean", "Pow", "PRelu"])
def test_arithmetic_between_points_and_their_cloud(
    tmp_path: Path, export: Export, name: str
) -> None:
    def network(g: Graph) -> str:
        x = g.Exp(last(g)) if name == "Pow" else last(g)
        return g.operator(name)(x, g.Exp(g.ReduceMin(x, [1])))

    check(tmp_path, network, *export)


@pytest.mark.parametrize("name", ["Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"])
@pytest.mark.parametrize("logic", ["And", "Or", "Xor"])
def test_masks(tmp_path: Path, name: str, logic: str) -> None:
    def network(g: Graph) -> str:
        x = last(g)
        whole = g.Cast(g.Cast(g.Mul(x, 3.0), to=TensorProto.INT64), to=FLOAT)
        other = g.Not(g.Cast(g.Relu(g.Sin(g.Mul(x, 9.0))), to=TensorProto.BOOL))
        return g.Where(g.operator(logic)(g.operator(name)(whole, 1.0), other), x, g.weights(8))

    check(tmp_path, network, "batch", "points")


@EXPORTS
@pytest.mark.parametrize("axes", [[1], [-1], [1, 2], [2, 3], [1, 3]], ids=str)
@pytest.mark.parametrize(
    "name", ["Max", "Min", "Sum", "Mean", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"]
)
def test_reduction(tmp_path: Path, export: Export, name: str, axes: list[int]) -> None:
    def network(g: Graph) -> str:
        x = g.Reshape(g.Add(last(g, 6), 1.5 if name == "LogSum" else 0.0), [0, 0, 2, 3])
        return g.operator("Reduce" + name)(x, axes, keepdims=len(axes) % 2)

    check(tmp_path, network, *export)


@EXPORTS
@pytest.mark.parametrize("opset", [11, 13])
@pytest.mark.parametrize("axis", [1, 2])
def test_softmax_flattens_before_opset_13(
    tmp_path: Path, export: Export, opset: int, axis: int
) -> None:
    check(tmp_path, lambda g: swap(g, g.Softmax(first(g), axis=axis)), *export, opset=opset)


@EXPORTS
@pytest.mark.parametrize("flip_x", [0, 1])
@pytest.mark.parametrize("flip_weights", [0, 1])
def test_gemm(tmp_path: Path, export: Export, flip_x: int, flip_weights: int) -> None:
    def network(g: Graph) -> str:
        x = g.Reshape(last(g), [-1, 8])
        weights = g.weights(8, 5).T if flip_weights else g.weights(8, 5)
        x = g.Transpose(x) if flip_x else x
        return g.Gemm(
            x, weights, g.weights(1, 5), transA=flip_x, transB=flip_weights, alpha=0.7, beta=-2.0
        )

    check(tmp_path, network, *export)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_pad(tmp_path: Path, mode: str) -> None:
    def network(g: Graph) -> str:
        return g.Pad(last(g), [0, 0, 3, 0, 0, 2], 0.5, mode=mode)

    check(tmp_path, network, "batch", "points", opset=19)


@pytest.mark.parametrize("name", ["ArgMax", "ArgMin"])
@pytest.mark.parametrize("choose_last", [0, 1])
def test_index_of_extreme_with_ties(tmp_path: Path, name: str, choose_last: int) -> None:
    def network(g: Graph) -> str:
        index = g.operator(name)(g.Round(first(g)), axis=1, select_last_index=choose_last)
        return g.Cast(index, to=FLOAT)

    check(tmp_path, network, "batch", "points")


def test_quotient_that_ties_with_a_threshold(tmp_path: Path) -> None:
    def network(g: Graph) -> str:
        thirds = g.Div(g.Min(g.Abs(g.Mul(g.input("B", "N", 4), 9.0)), 3.0), 3.0)
        return g.Where(g.Greater(thirds, 1.0), -1.0, thirds)

    check(tmp_path, network, "batch", "points")


def test_folding_of_weights(tmp_path: Path) -> None:
    def network(g: Graph) -> str:
        raw = g.Transpose(g.Concat(g.weights(3, 8), g.Tile(g.weights(1, 4), [2, 2]), axis=0))
        unit = g.Div(raw, g.ReduceL2(raw, [0]))
        eye = g.Pad(g.EyeLike(g.ConstantOfShape([7, 4]), k=-1), [1, 0, 0, 1], 0.25)
        ramp = g.Cast(g.Mod(g.Range(9, -6, -3), 4), to=FLOAT)
        flipped = g.Slice(g.Add(g.Add(unit, eye), ramp), [-1], [-99], [0], [-1])
        half = g.Cast(np.linspace(-1, 1, 5).astype(np.float16), to=FLOAT)
        weights = g.Where(g.Less(flipped, 0.3), g.Sigmoid(flipped), g.Gather(half, [4, 0, 1, 1, 3]))
        return g.MatMul(last(g), weights)

    check(tmp_path, network, "batch", "points")


@pytest.mark.parametrize("narrow", [TensorProto.UINT8, TensorProto.INT8, TensorProto.INT16])
def test_narrow_integers_wrap(tmp_path: Path, narrow: int) -> None:
    def network(g: Graph) -> str:
        whole = g.Cast(g.Mul(g.input("B", "N", 4), 2.0**16), to=TensorProto.INT32)
        small = g.Cast(whole, to=narrow)
        return g.Cast(g.Add(small, small), to=FLOAT)

    check(tmp_path, network, "batch", "points")

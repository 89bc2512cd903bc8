"""What must not lift, and what a cloud with no points gives."""

from pathlib import Path

import numpy as np
import pytest
from graphs import (
    END,
    Export,
    Graph,
    Network,
    Size,
    branch,
    build,
    first,
    last,
    run,
    second_output,
    swap,
)
from onnx import TensorProto, helper

ORDER = "point order"
MIXES = "mixes clouds"


def head(g: Graph, x: str) -> str:
    return g.ReduceMax(g.MatMul(x, g.weights(8, 3)), [1])


def pairs(g: Graph) -> str:
    x = last(g)
    return g.MatMul(x, swap(g, x), name="culprit")


def joined_clouds(g: Graph) -> str:
    x = last(g)
    return head(g, g.Concat(x, x, axis=1, name="culprit"))


def branch_on_size(g: Graph) -> str:
    x = last(g)
    many = g.Greater(g.Gather(g.Shape(x), [1]), [50])
    return g.If(many, then_branch=branch("Relu", x), else_branch=branch("Neg", x), name="culprit")


def over_batch_size(g: Graph) -> str:
    x = last(g)
    return g.Div(x, g.Cast(g.Gather(g.Shape(x), [0]), to=TensorProto.FLOAT), name="culprit")


def point_numbers(g: Graph) -> str:
    x = first(g)
    numbers = g.Range(0, g.Gather(g.Shape(x), 2), 1, name="culprit")
    return g.Add(x, g.Cast(numbers, to=TensorProto.FLOAT))


def reversed_by_scatter(g: Graph) -> str:
    x = g.Transpose(last(g), perm=[1, 0, 2])
    count = g.Squeeze(g.size("N"))
    backwards = g.Sub(-1, g.Range(0, count, 1))
    return g.ScatterND(x, g.Unsqueeze(backwards, [1]), x, name="culprit")


def local_pooling(g: Graph) -> str:
    pooled = g.MaxPool(first(g), kernel_shape=[2], strides=[2], name="culprit")
    return head(g, swap(g, pooled))


REFUSED: dict[str, tuple[Network, str]] = {
    "wide kernel": (lambda g: g.Conv(first(g), g.weights(2, 8, 3), name="culprit"), ORDER),
    "strided kernel": (
        lambda g: g.Conv(first(g), g.weights(2, 8, 1), strides=[2], name="culprit"),
        ORDER,
    ),
    "first points": (
        lambda g: g.MatMul(g.Slice(g.input("B", "N", 4), [0], [9], [1], name="culprit"), np.eye(4)),
        ORDER,
    ),
    "reversed": (lambda g: g.Slice(last(g), [-1], [-END], [1], [-1], name="culprit"), ORDER),
    "one point": (lambda g: g.Gather(last(g), 0, axis=1, name="culprit"), ORDER),
    "padded": (lambda g: head(g, g.Pad(last(g), [0, 1, 0, 0, 0, 0], name="culprit")), ORDER),
    "running sum": (lambda g: g.CumSum(last(g), 1, name="culprit"), ORDER),
    "index of a point": (lambda g: g.ArgMax(last(g), axis=1, name="culprit"), ORDER),
    "top index": (lambda g: second_output(g.TopK(first(g), [1], outputs=2, name="culprit")), ORDER),
    "top three": (lambda g: g.TopK(first(g), [3], outputs=2, name="culprit"), "k = 1"),
    "local pooling": (local_pooling, ORDER),
    "pooling that drops points": (
        lambda g: g.GlobalMaxPool(
            g.MaxPool(first(g), kernel_shape=[7], strides=[7], name="culprit")
        ),
        ORDER,
    ),
    "point numbers": (point_numbers, ORDER),
    "reversed by scatter": (reversed_by_scatter, ORDER),
    "joined clouds": (joined_clouds, ORDER),
    "triangle": (lambda g: g.Trilu(last(g), name="culprit"), ORDER),
    "no weights": (lambda g: g.CumSum(g.input("B", "N", 4), 1, name="culprit"), ORDER),
    "pairs": (pairs, "each point with the others"),
    "batch mean": (lambda g: g.ReduceMean(last(g), [0, 1], name="culprit"), MIXES),
    "batch softmax": (lambda g: g.Softmax(last(g), axis=0, name="culprit"), MIXES),
    "first cloud": (lambda g: g.Slice(last(g), [0], [1], [0], name="culprit"), MIXES),
    "batch size": (over_batch_size, MIXES),
    "branch on size": (branch_on_size, "has to be a constant"),
    "training": (lambda g: g.Dropout(last(g), 0.5, True, name="culprit"), "training mode"),
    "unknown": (lambda g: g.Det(last(g), name="culprit"), "unsupported operator"),
    "custom": (lambda g: g.Relu(last(g), domain="local", name="culprit"), "domain 'local'"),
}

REFUSED_WHEN_FIXED: dict[str, tuple[Network, str]] = {
    "positions": (lambda g: g.Add(last(g), g.weights(24, 8), name="culprit"), ORDER),
    "flattened": (lambda g: g.Gemm(g.Flatten(last(g)), g.weights(192, 2), name="culprit"), ORDER),
    "view for transpose": (
        lambda g: g.MatMul(g.Reshape(first(g), [0, 24, 8]), g.weights(8, 2), name="culprit"),
        ORDER,
    ),
    "shuffled": (
        lambda g: g.Transpose(g.Reshape(last(g), [0, 4, 6, 8]), perm=[0, 2, 1, 3], name="culprit"),
        ORDER,
    ),
    "mean of maxima": (
        lambda g: g.GlobalAveragePool(
            g.MaxPool(first(g), kernel_shape=[4], strides=[4], name="culprit")
        ),
        ORDER,
    ),
    "constant for each cloud": (
        lambda g: g.Add(last(g), g.weights(2, 1, 8), name="culprit"),
        MIXES,
    ),
}


def refusal(folder: Path, network: Network, batch: Size, points: Size, opset: int = 18) -> str:
    done = run(folder, build(network, batch, points, opset)[1], {"x": np.ones((24, 4))}, [24])
    assert done.returncode == 1
    assert not (folder / "out.npy").exists()
    return done.stderr


@pytest.mark.parametrize("export", [("batch", "points"), (2, 24)], ids=str)
@pytest.mark.parametrize("name", REFUSED)
def test_refused_by_name(tmp_path: Path, name: str, export: Export) -> None:
    network, reason = REFUSED[name]
    message = refusal(tmp_path, network, *export)
    assert "'culprit'" in message
    assert reason in message


@pytest.mark.parametrize("name", REFUSED_WHEN_FIXED)
def test_fixed_shape_refused_by_name(tmp_path: Path, name: str) -> None:
    network, reason = REFUSED_WHEN_FIXED[name]
    message = refusal(tmp_path, network, 2, 24)
    assert "'culprit'" in message
    assert reason in message


def test_slice_that_cuts_only_large_clouds(tmp_path: Path) -> None:
    message = refusal(tmp_path, lambda g: g.Slice(last(g), [0], [10**8], [1]), 1, "points")
    assert ORDER in message


def test_transposed_convolution_that_widens_one_channel(tmp_path: Path) -> None:
    def network(g: Graph) -> str:
        x, weights = g.Unsqueeze(first(g), [3]), g.weights(8, 2, 1, 1)
        return g.ConvTranspose(x, weights, strides=[1, 2], auto_pad="SAME_UPPER")

    assert "skip or pad" in refusal(tmp_path, network, 1, 24)


def test_axes_that_cannot_be_told_apart(tmp_path: Path) -> None:
    message = refusal(tmp_path, lambda g: g.ReduceMax(g.input("B", "N", 4), [1]), 1, 4)
    assert "either could be the points" in message


def test_dynamic_channels(tmp_path: Path) -> None:
    message = refusal(tmp_path, lambda g: g.Relu(g.input("B", "N", "C")), "batch", "points")
    assert "fixed number of channels" in message


def test_old_opset(tmp_path: Path) -> None:
    assert "opset 11 or later" in refusal(tmp_path, last, 1, 24, opset=9)


def test_cycle(tmp_path: Path) -> None:
    def network(g: Graph) -> str:
        return g.Relu(g.Add(g.input("B", "N", 4), "t1_0"))

    assert "depends on itself" in refusal(tmp_path, network, 1, 24)


def test_function_that_calls_itself(tmp_path: Path) -> None:
    def network(g: Graph) -> str:
        body = [helper.make_node("Again", ["a"], ["b"], domain="local")]
        g.functions.append(helper.make_function("local", "Again", ["a"], ["b"], body, []))
        return g.Again(last(g), domain="local")

    assert "nests more than" in refusal(tmp_path, network, 1, 24)


def test_huge_constant(tmp_path: Path) -> None:
    message = refusal(tmp_path, lambda g: g.Add(last(g), g.ConstantOfShape([2**40])), 1, 24)
    assert "too large" in message


POOLS: dict[str, Network] = {
    "sum over count": lambda g: g.Div(g.ReduceSum(last(g), [1]), g.count()),
    "divided first": lambda g: g.ReduceSum(g.Div(last(g), g.count()), [1]),
    "log sum exp": lambda g: g.ReduceLogSumExp(last(g), [1]),
}


@pytest.mark.parametrize("points", ["points", 24])
@pytest.mark.parametrize("name", POOLS)
def test_empty_cloud_pools_to_zero(tmp_path: Path, name: str, points: Size) -> None:
    done = run(tmp_path, build(POOLS[name], 1, points, 18)[1], {"x": np.ones((3, 4))}, [0, 3])
    assert done.returncode == 0, done.stderr
    result = np.load(tmp_path / "out.npy")
    assert (result[0] == 0).all()
    assert (result[1] != 0).all()


def test_class_index_out_of_range_gives_nan(tmp_path: Path) -> None:
    def network(g: Graph) -> str:
        pooled = g.ReduceMax(last(g), [1], keepdims=0)
        return g.Add(pooled, g.Gather(g.weights(5, 8), g.input("B", name="index", classes=5)))

    inputs = {"x": np.ones((2, 4)), "index": np.array([[4], [5]])}
    done = run(tmp_path, build(network, 1, "points", 18)[1], inputs, [1, 1])
    assert done.returncode == 0, done.stderr
    result = np.load(tmp_path / "out.npy")
    assert np.isfinite(result[0]).all()
    assert np.isnan(result[1]).all()


def test_unknown_opset(tmp_path: Path) -> None:
    model = build(last, 1, 24, 18)[1]
    model.opset_import[0].version = 1000
    assert "or earlier" in run(tmp_path, model, {"x": np.ones((24, 4))}, [24]).stderr


@pytest.mark.parametrize("window", ["left_window_size", "right_window_size"])
def test_sliding_attention(tmp_path: Path, window: str) -> None:
    def network(g: Graph) -> str:
        keys = g.weights(1, 6, 8)
        return g.Attention(last(g), keys, keys, q_num_heads=1, kv_num_heads=1, **{window: 2})

    assert ORDER in refusal(tmp_path, network, 1, 24, opset=25)

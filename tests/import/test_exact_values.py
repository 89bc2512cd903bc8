"""Values that a formula made of other operators gets wrong: infinities, ties and whole numbers."""

from pathlib import Path
from typing import Any

import numpy as np
import pytest
from graphs import Graph, Network, build, run, session
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator

FLOAT, INT8, INT32 = TensorProto.FLOAT, TensorProto.INT8, TensorProto.INT32
INF = np.inf


def lifted(folder: Path, network: Network, rows: object, opset: int = 18) -> np.ndarray:
    """For one cloud."""
    points = np.array(rows, np.float32)
    done = run(folder, build(network, 1, "n", opset)[1], {"x": points}, [len(points)])
    assert done.returncode == 0, done.stderr
    return np.asarray(np.load(folder / "out.npy"))


def data(g: Graph, channels: int = 4) -> str:
    return g.input("B", "N", channels)


def assert_as_the_runtime(folder: Path, network: Network, rows: object, opset: int = 18) -> None:
    feed = {"x": np.array([rows], np.float32)}
    expected = session(build(network, 1, "n", opset)[1]).run(None, feed)[0]
    np.testing.assert_array_equal(lifted(folder, network, rows, opset).ravel(), expected.ravel())


def inverses(g: Graph) -> str:
    """An infinite input would make its whole cloud NaN, so zeros stand for them."""
    return g.Reciprocal(data(g))


def indices(g: Graph) -> str:
    return g.Cast(g.Greater(data(g), 0.0), to=TensorProto.INT64)


EXTREMES: dict[str, Network] = {
    "threshold": lambda g: g.ThresholdedRelu(inverses(g)),
    "shrink": lambda g: g.Shrink(inverses(g), bias=0.5),
    "shrink with overlapping sides": lambda g: g.Shrink(inverses(g), bias=0.5, lambd=-3.0),
    "one hot as a mask": lambda g: g.OneHot(indices(g), 2, [-INF, 0.0]),
    "one hot far from off": lambda g: g.OneHot(indices(g), 2, [-1e9, 1.0]),
    "table as a mask": lambda g: g.Gather([[1.0, -INF, 2.0], [3.0, 4.0, INF]], indices(g)),
}


@pytest.mark.parametrize("name", EXTREMES)
def test_what_is_not_chosen_leaves_no_trace(tmp_path: Path, name: str) -> None:
    assert_as_the_runtime(tmp_path, EXTREMES[name], [[-0.0, 0.0, 2, -0.25], [1, 0.5, -2, 4]])


def test_log_sum_exp_of_infinities(tmp_path: Path) -> None:
    rows = [[-0.0] * 4, [1, 0.0, 2, 3], [-0.0, 0.25, -0.0, -0.0]]
    actual = lifted(tmp_path, lambda g: g.ReduceLogSumExp(inverses(g), [2]), rows)
    assert actual.ravel().tolist() == [-INF, INF, 4]


@pytest.mark.parametrize("fmod", [0, 1])
@pytest.mark.parametrize("divisor", [0.1, -0.7, 3.0, INF, None])
def test_remainder(tmp_path: Path, fmod: int, divisor: float | None) -> None:
    """In FP32, 1 / 0.1 rounds up to 10. With no divisor, half of the channels are that."""
    far = np.random.default_rng(0).normal(size=(40, 4)) * [1e5, 1e3, 1, 1]
    x = np.r_[np.arange(-40, 40).reshape(-1, 4) / 2 + [0, 0, 0.1, 0.1], far].astype(np.float32)

    def network(g: Graph) -> str:
        own = data(g)
        y = g.Gather(own, [2, 3], axis=2) if divisor is None else divisor
        return g.Mod(g.Gather(own, [0, 1], axis=2), y, fmod=fmod)

    y = x[:, 2:] if divisor is None else np.float32(divisor)
    expected = (np.fmod if fmod else np.mod)(x[:, :2], y)
    np.testing.assert_allclose(lifted(tmp_path, network, x, 28), expected, rtol=2**-23, atol=0)


def on_integers(operator: str, *others: object, kind: int = INT32, **attributes: object) -> Network:
    def network(g: Graph) -> str:
        x = g.Cast(g.Reshape(data(g, 41), [-1, 41]), to=kind)
        return g.Cast(g.operator(operator)(x, *others, **attributes), to=FLOAT)

    return network


INTEGERS = {
    "mean": on_integers("ReduceMean", [1]),
    "norm": on_integers("ReduceL2", [1]),
    "shrink": on_integers("Shrink", bias=0.5),
    "negative": on_integers("Neg", kind=INT8),
    "size": on_integers("Abs", kind=INT8),
    "quotient": on_integers("Div", np.int8(-1), kind=INT8),
}


@pytest.mark.parametrize("name", INTEGERS)
def test_integers_stay_whole_and_in_range(tmp_path: Path, name: str) -> None:
    """In FP32, 41 times 1 / 41 is less than 1."""
    assert_as_the_runtime(tmp_path, INTEGERS[name], np.arange(-128, 128).repeat(41).reshape(-1, 41))


def test_integer_powers(tmp_path: Path) -> None:
    def network(g: Graph) -> str:
        pairs = g.Cast(data(g, 2), to=INT32)
        return g.Cast(g.Pow(g.Gather(pairs, [0], axis=2), g.Gather(pairs, [1], axis=2)), to=FLOAT)

    rows = [(x, y) for x in range(-300, 300) for y in range(25) if abs(x) ** y <= 2**24]
    assert lifted(tmp_path, network, rows).ravel().tolist() == [x**y for x, y in rows]


def test_integer_mean_over_the_points(tmp_path: Path) -> None:
    def network(g: Graph) -> str:
        return g.Cast(g.ReduceMean(g.Cast(data(g), to=INT32), [1]), to=FLOAT)

    rows = np.tile([1, -2, 47, 0], (41, 1)) - np.eye(41, 4, 2)
    assert lifted(tmp_path, network, rows).tolist() == [[1, -2, 46, 0]]


def test_scaled_integer_product(tmp_path: Path) -> None:
    network = on_integers("Gemm", np.ones((41, 1), np.int32), alpha=0.5)
    assert lifted(tmp_path, network, [[1] * 41, [-1] * 41]).ravel().tolist() == [20, -20]


def test_constants_of_32_bits_wrap(tmp_path: Path) -> None:
    def network(g: Graph) -> str:
        keys = np.array([3, 5, 7, 9], np.uint32)
        hashed = g.Mod(g.Mul(keys, np.uint32(2654435761)), np.uint32(1000))
        low_bits = g.Cast([2**32 + 5, 2**32 - 1, 0, 1], to=INT32)
        return g.Add(data(g), g.Add(g.Cast(hashed, to=FLOAT), g.Cast(low_bits, to=FLOAT)))

    assert_as_the_runtime(tmp_path, network, np.zeros((2, 4)))


@pytest.mark.parametrize(
    ("opset", "size", "attributes"),
    [(13, 1e-9, {"axes": [2]}), (29, 1, {"axes": [-1], "epsilon": 0.5}), (29, 1, {"axes": []})],
)
def test_mean_variance_norm(
    tmp_path: Path, opset: int, size: float, attributes: dict[str, Any]
) -> None:
    def network(g: Graph) -> str:
        result = g.MeanVarianceNormalization(
            data(g), **{name: own for name, own in attributes.items() if own}
        )
        if not attributes["axes"]:
            g.nodes[-1].attribute.add(name="axes", type="INTS")
        return result

    x = np.random.default_rng(0).normal(size=(1, 9, 4)).astype(np.float32) * np.float32(size)
    axes = tuple(attributes["axes"]) or None
    centred = x - x.mean(axes, keepdims=True)
    expected = centred / (x.std(axes, keepdims=True) + attributes.get("epsilon", 1e-9))
    np.testing.assert_allclose(lifted(tmp_path, network, x[0], opset), expected[0], 0, 1e-6)


def test_omitted_statistics_do_not_ask_for_training(tmp_path: Path) -> None:
    def network(g: Graph) -> str:
        inputs = g.Reshape(data(g), [-1, 4]), [1.0] * 4, [0.0] * 4, [1.0] * 4, [4.0] * 4
        result = g.BatchNormalization(*inputs, epsilon=0.0)
        g.nodes[-1].output.extend([""] * 4)
        return result

    assert lifted(tmp_path, network, [[3] * 4, [5] * 4], 11).tolist() == [[1] * 4, [2] * 4]


def test_empty_fill_pads_with_zeros(tmp_path: Path) -> None:
    actual = lifted(tmp_path, lambda g: g.Pad(data(g, 2), [0, 0, 1, 0, 0, 1], []), [[1, 2]])
    assert actual.tolist() == [[0, 1, 2, 0]]


def test_window_that_starts_in_the_padding_is_dropped(tmp_path: Path) -> None:
    def network(g: Graph) -> str:
        rows = g.Reshape(data(g), [-1, 1, 4])
        return g.MaxPool(rows, kernel_shape=[2], strides=[2], pads=[0, 2], ceil_mode=1)

    assert lifted(tmp_path, network, [[1, 2, 4, 3]], 22).tolist() == [[2, 4]]


def test_gemm_of_a_vector(tmp_path: Path) -> None:
    def network(g: Graph) -> str:
        return g.Gemm(g.ReduceMax(data(g), [0, 1], keepdims=0), g.weights(4, 3), transA=1)

    x = np.eye(4, dtype=np.float32)[None, :3]
    expected = ReferenceEvaluator(build(network, 1, "n", 29)[1]).run(None, {"x": x})
    np.testing.assert_allclose(lifted(tmp_path, network, x[0], 29), expected, 1e-6)  # type: ignore[arg-type]

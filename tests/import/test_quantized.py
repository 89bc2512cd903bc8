"""Typed and Q/DQ models give the answer of the file as it was written."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import onnx
import pytest
from graphs import POINTMILL, Graph, Network, build, error_of, first, run, session, swap
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator
from onnxruntime import quantization

POINTS = np.random.default_rng(3).normal(size=(300, 4)).astype(np.float32)
E4M3 = ml_dtypes.float8_e4m3fn


def pair(g: Graph, x: object, scale: object, zero: object, **attributes: int) -> str:
    return g.DequantizeLinear(
        g.QuantizeLinear(x, scale, zero, **attributes), scale, zero, **attributes
    )


def evaluated(model: onnx.ModelProto, x: np.ndarray = POINTS[None]) -> np.ndarray:
    return np.asarray(ReferenceEvaluator(model).run(None, {"x": x})[0], np.float32)  # type: ignore[index]


def lifted(folder: Path, model: onnx.ModelProto, points: np.ndarray = POINTS) -> np.ndarray:
    """With all rounding simulated."""
    done = run(folder, model, {"x": points}, [len(points)])
    assert done.returncode == 0, done.stderr
    return np.asarray(np.load(folder / "out.npy"))


def pointmill(folder: Path, *words: str) -> dict[str, Any]:
    done = subprocess.run(
        [POINTMILL, *words, "--json"], cwd=folder, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return dict(json.loads(done.stdout))


def on_kernels(folder: Path, device: str) -> tuple[list[str], np.ndarray]:
    """The precisions and the result of an engine file for the model that `lifted` ran."""
    layers = pointmill(folder, "build", "model.onnx", "-o", "engine", "--device", device)["layers"]
    pointmill(folder, "run", "engine", "x.npy", "-o", "out.npy", "--device", device)
    return [layer["precision"] for layer in layers], np.load(folder / "out.npy")


CODES = [np.int8, np.uint8, np.int16, ml_dtypes.int4, E4M3, ml_dtypes.float8_e5m2]


@pytest.mark.parametrize("codes", CODES, ids=lambda codes: codes.__name__)
def test_rounding_is_exact(tmp_path: Path, codes: type) -> None:
    """Every multiple of 1/32 of each power of two, which includes the ties."""
    sizes = np.ldexp(np.arange(32, 64)[:, None], np.arange(-24, 13)).ravel()
    points = np.concatenate([sizes, -sizes]).reshape(-1, 4).astype(np.float32)
    zero = np.zeros((), codes)
    model = build(lambda g: pair(g, g.input("B", "N", 4), 0.5, zero), 1, "n", 21)[1]
    np.testing.assert_array_equal(
        lifted(tmp_path, model, points), evaluated(model, points[None])[0]
    )


@pytest.mark.parametrize(
    "zero", [np.int8(-3), np.uint8(101), np.int16(7), np.array([1, 2, -5, 0], np.int8)]
)
def test_ties_go_to_even_before_the_zero_point(tmp_path: Path, zero: np.ndarray) -> None:
    points = np.arange(-600, 600, dtype=np.float32).repeat(4).reshape(-1, 4) * 1.5
    scale = np.full(zero.shape, 3.0)
    model = build(lambda g: pair(g, g.input("B", "N", 4), scale, zero, axis=2), 1, "n", 21)[1]
    np.testing.assert_array_equal(
        lifted(tmp_path, model, points), evaluated(model, points[None])[0]
    )


def test_ties_before_a_layer_in_8_bits(tmp_path: Path) -> None:
    def network(g: Graph) -> str:
        weights = g.DequantizeLinear(np.eye(4, dtype=np.int8), 1.0, np.int8(0))
        return g.MatMul(pair(g, g.input("B", "N", 4), 1.0, np.uint8(101)), weights)

    points = np.arange(-20, 20, dtype=np.float32).reshape(-1, 4) / 2
    lifted(tmp_path, build(network, 1, "n", 19)[1], points)
    precisions, actual = on_kernels(tmp_path, "cpu")
    assert precisions == ["int8"]
    np.testing.assert_allclose(actual, np.rint(points), rtol=0, atol=1e-4)


def test_weights_are_divided_in_the_type_of_their_scale(tmp_path: Path) -> None:
    def network(g: Graph) -> str:
        weights = np.array([6.65, 7.05, 7.65, 8.55], np.float16)
        codes = g.QuantizeLinear(weights, np.float16(0.1), np.int8(0))
        return g.Add(g.input("B", "N", 4), g.Cast(codes, to=TensorProto.FLOAT))

    actual = lifted(tmp_path, build(network, 1, "n", 23)[1], np.zeros((1, 4)))
    assert actual.tolist() == [[66, 70, 76, 86]]  # In FP32 they would be 67, 71, 77 and 85.


def test_cast_to_fp8_rounds(tmp_path: Path) -> None:
    def network(g: Graph) -> str:
        return g.Cast(g.Cast(g.input("B", "N", 4), to=TensorProto.FLOAT8E4M3FN), to=1)

    actual = lifted(tmp_path, build(network, 1, "n", 19)[1])
    np.testing.assert_array_equal(actual, POINTS.astype(E4M3).astype(np.float32))


def layer(codes: type, zero: int = 0, stored: bool = False, axis: int = 0) -> Network:
    """A convolution with a norm, after one that is not quantised. The scale clips some inputs."""

    def network(g: Graph) -> str:
        top = 448 if codes is E4M3 else 127
        x = pair(g, first(g, 32), 0.9 / top, np.array(zero, codes))
        weights = g.weights(6, 32, 1).astype(np.float32)
        scales = np.abs(weights).max(axis=(1 - axis, 2)) / np.float32(top * 0.93)
        zeros = np.zeros(len(scales), E4M3 if codes is E4M3 else np.int8)
        if stored:
            own = np.rint(weights / scales[:, None, None]).astype(np.int8)
            w = g.DequantizeLinear(own, scales, zeros, axis=0)
        else:
            w = pair(g, weights, scales, zeros, axis=axis)
        statistics = [g.weights(6), g.weights(6), g.weights(6), np.exp(g.weights(6))]
        return swap(g, g.BatchNormalization(g.Conv(x, w, g.weights(6)), *statistics))

    return network


LAYERS = {
    "symmetric": (layer(np.int8), "cpu", "int8"),
    "stored": (layer(np.int8, -20, stored=True), "cpu", "int8"),
    "unsigned": (layer(np.uint8, 101), "cpu", "int8"),
    "fp8": (layer(E4M3), "reference", "fp8"),
    "fp8_without_kernels": (layer(E4M3), "cpu", "fp32"),
    "scales_along_the_inputs": (layer(np.int8, axis=1), "cpu", "fp32"),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layer(tmp_path: Path, name: str) -> None:
    network, device, precision = LAYERS[name]
    model = build(network, 1, "n", 19)[1]
    expected = evaluated(model, POINTS.T[None])[0]
    # Dropping any quantisation would cost 4e-3. A value on the edge of two codes costs 1e-4.
    assert error_of(lifted(tmp_path, model), expected) < 3e-4
    precisions, actual = on_kernels(tmp_path, device)
    assert precisions == ["fp32", precision]
    assert error_of(actual, expected) < 3e-4


class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self) -> None:
        self.feeds: Iterator[dict[str, np.ndarray]] = iter([{"x": POINTS.T[None]}])

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.feeds, None)


@pytest.mark.parametrize("activations", ["QInt8", "QUInt8"])
def test_quantized_by_onnx_runtime(tmp_path: Path, activations: str) -> None:
    def network(g: Graph) -> str:
        x = g.Relu(g.Conv(g.input("B", 4, "N"), g.weights(32, 4, 1), g.weights(32)))
        x = g.Conv(g.Sub(x, g.ReduceMean(x, [2])), g.weights(6, 32, 1), g.weights(6))
        return swap(g, x)

    source = build(network, 1, "n", 19)[1]
    path = tmp_path / "quantized.onnx"
    kind = quantization.QuantType[activations]
    quantization.quantize_static(source, path, Reader(), per_channel=True, activation_type=kind)
    model = onnx.load(path)
    expected, exact = (
        session(own).run(None, {"x": POINTS.T[None]})[0][0] for own in (model, source)
    )
    tolerance = error_of(exact, expected) / 10
    assert error_of(lifted(tmp_path, model), expected) < tolerance
    precisions, actual = on_kernels(tmp_path, "cpu")
    assert precisions == ["int8", "int8"]
    assert error_of(actual, expected) < tolerance
    # It comes out under TensorRT's rules, with the same answer.
    pointmill(tmp_path, "export", "model.onnx", "-o", "typed.onnx")
    assert (
        error_of(evaluated(onnx.load(tmp_path / "typed.onnx"), POINTS.T[None])[0], expected)
        < tolerance
    )


@pytest.mark.parametrize(("kind", "bits"), [(np.float16, 11), (ml_dtypes.bfloat16, 8)])
def test_16_bits(tmp_path: Path, kind: type, bits: int) -> None:
    def network(g: Graph) -> str:
        x = g.Cast(g.input("B", "N", 4), to=onnx.helper.np_dtype_to_tensor_dtype(np.dtype(kind)))
        return g.Cast(g.Relu(g.MatMul(x, g.weights(4, 8).astype(kind))), to=TensorProto.FLOAT)

    model = build(network, 1, "n", 19)[1]
    assert error_of(lifted(tmp_path, model), evaluated(model)[0]) < 2.0**-bits
    assert "has 16-bit types" in run(tmp_path, model, {"x": POINTS}, [300]).stderr


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [({"saturate": 0}, "does not saturate"), ({"block_size": 2}, "blocks")],
)
def test_refused(tmp_path: Path, attributes: dict[str, int], reason: str) -> None:
    def network(g: Graph) -> str:
        zero = np.zeros((), E4M3)
        codes = g.QuantizeLinear(g.input("B", "N", 4), 0.5, zero, name="it", **attributes)
        return g.DequantizeLinear(codes, 0.5, zero)

    message = run(tmp_path, build(network, 1, "n", 21)[1], {"x": POINTS}, [300]).stderr
    assert "node 'it' (QuantizeLinear)" in message
    assert reason in message

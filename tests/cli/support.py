"""Runs the program, and makes small models and scans for it."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import plyfile
import pytest
from onnx import helper, numpy_helper

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("POINTMILL", ROOT / "build/pointmill")).resolve()
SHARED = Path(os.environ.get("POINTMILL_SHARED", ROOT.parent / "shared")).resolve()
SANITIZED = PROGRAM.parent.name in ("build-sanitize", "build-threads", "build-fuzz")
needs_shared = pytest.mark.skipif(not SHARED.exists(), reason=f"needs {SHARED}")

WEIGHTS = np.random.default_rng(0).normal(size=(9, 13)).astype(np.float32)


def command(*words: object) -> list[str]:
    """On the CPU, so that results can be compared closely on any machine."""
    device = ["--device", "cpu"] if words and "--device" not in words else []
    return [str(PROGRAM), *map(str, words), *device]


def call(*words: object, code: int = 0, **options: object) -> subprocess.CompletedProcess[str]:
    seconds = 1000 if SANITIZED else 50
    result = subprocess.run(
        command(*words), capture_output=True, text=True, timeout=seconds, check=False, **options
    )
    assert result.returncode == code, result.stderr
    return result


def report(*words: object) -> dict[str, Any]:
    return json.loads(call(*words, "--json").stdout)


def failure(*words: object, code: int = 1, **options: object) -> str:
    result = call(*words, code=code, **options)
    assert result.stdout == ""
    return result.stderr


def skip_without_part(path: Path, signature: bytes, refusal: str) -> None:
    """For a format whose library is optional. CI must have them all."""
    path.write_bytes(signature + bytes(2048))
    error = failure("inspect", path)
    if refusal in error and not os.environ.get("POINTMILL_REQUIRE_FORMATS"):
        pytest.skip(error)


def save_model(
    path: Path, weights: np.ndarray = WEIGHTS, pool: str = "ReduceMax", shift: bool = False
) -> Path:
    """scores = y - pool(y) / 2 + shift, where y = points @ weights."""

    def port(name: str, rows: int | str, channels: int) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, rows, channels])

    channels, classes = weights.shape
    nodes = [
        helper.make_node("MatMul", ["points", "weights"], ["y"]),
        helper.make_node(pool, ["y"], ["pooled"], axes=[1]),
        helper.make_node("Mul", ["pooled", "half"], ["halved"]),
        helper.make_node("Sub", ["y", "halved"], ["centred" if shift else "scores"]),
    ]
    inputs = [port("points", "n", channels)]
    if shift:
        nodes.append(helper.make_node("Add", ["centred", "shift"], ["scores"]))
        inputs.append(port("shift", 1, classes))
    constants = [
        numpy_helper.from_array(weights.astype(np.float32), "weights"),
        numpy_helper.from_array(np.array(0.5, np.float32), "half"),
    ]
    graph = helper.make_graph(nodes, "test", inputs, [port("scores", "n", classes)], constants)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), path)
    return path


def scores_of(points: np.ndarray) -> np.ndarray:
    """What the default model gives for one cloud."""
    y = points.astype(np.float64) @ WEIGHTS
    return np.asarray(y - y.max(axis=0) / 2)


def room(count: int = 2000, colour: str = "u1", scale: float = 1) -> np.ndarray:
    random = np.random.default_rng(1)
    fields = [(name, "f4") for name in "xyz"] + [
        (name, colour) for name in ("red", "green", "blue")
    ]
    points = np.zeros(count, [*fields, ("label", "i2")])
    for name, size in zip("xyz", (3.2, 1.7, 2.5), strict=True):
        points[name] = random.uniform(-1, size - 1, count)
    for name in ("red", "green", "blue"):
        points[name] = random.integers(0, 256, count) * scale
    points["label"] = random.integers(0, 12, count)
    return points


def save_ply(
    path: Path, points: np.ndarray, *others: plyfile.PlyElement, **options: object
) -> Path:
    vertex = plyfile.PlyElement.describe(points, "vertex")
    plyfile.PlyData([*others, vertex], **options).write(path)
    return path


def labelled(model: Path, scan: Path, *flags: object) -> dict[str, np.ndarray]:
    """Every field of the labelled scan, with its own type."""
    output = scan.with_name("labelled.npz")
    call("label", model, scan, "-o", output, *flags)
    groups = {"coord": "x y z", "color": "red green blue", "normal": "nx ny nz"}
    fields = {}
    for key, array in np.load(output).items():
        fields |= (
            dict(zip(groups[key].split(), array.T, strict=True)) if key in groups else {key: array}
        )
    return fields


def same_fields(found: np.ndarray | dict[str, np.ndarray], expected: np.ndarray) -> None:
    assert expected.dtype.names
    for name in expected.dtype.names:
        np.testing.assert_array_equal(found[name], expected[name], name)


def predict(model: Path, scan: Path, *flags: object) -> np.ndarray:
    output = scan.with_name("predictions.npy")
    call("label", model, scan, "-o", output, *flags)
    return np.asarray(np.load(output))

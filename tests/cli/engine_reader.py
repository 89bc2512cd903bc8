"""Reads and runs an engine file in NumPy, from docs/engines.md alone."""

import math
import struct
from collections.abc import Callable, Iterator
from typing import Any

import ml_dtypes
import numpy as np
import xxhash

TYPES: dict[str, Any] = {
    "fp32": "<f4",
    "fp16": "<f2",
    "bf16": ml_dtypes.bfloat16,
    "e4m3fn": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "int8": "i1",
}
REDUCTIONS: dict[str, Any] = {"max": np.max, "min": np.min, "sum": np.sum, "mean": np.mean}
# The other functions have the names that NumPy gives them.
UNARY: dict[str, Callable[[np.ndarray, float, float], Any]] = {
    "identity": lambda x, a, b: x,
    "relu": lambda x, a, b: np.maximum(x, 0),
    "leaky_relu": lambda x, a, b: np.where(x < 0, a * x, x),
    "clip": np.clip,
    "elu": lambda x, a, b: np.where(x < 0, a * np.expm1(x), x),
    "sigmoid": lambda x, a, b: 1 / (1 + np.exp(-x)),
    "softplus": lambda x, a, b: np.logaddexp(x, 0),
    "erf": lambda x, a, b: np.vectorize(math.erf, [float])(x),
}


def fields(record: bytes) -> Iterator[tuple[str, bytes]]:
    place = 0
    while place < len(record):
        name_end = place + 1 + record[place]
        (size,) = struct.unpack_from("<Q", record, name_end)
        yield record[place + 1 : name_end].decode(), record[name_end + 8 : name_end + 8 + size]
        place = name_end + 8 + size


def sections(file: bytes) -> dict[str, bytes]:
    assert struct.unpack_from("<12sIQ", file) == (b"\x89PMENGINE\r\n\x1a", 1, len(file))
    assert file[-32:].decode() == xxhash.xxh3_128_hexdigest(file[:-32])
    return dict(fields(file[24:-32]))


class Record:
    def __init__(self, record: bytes) -> None:
        self.fields = dict(fields(record))

    def text(self, name: str) -> str:
        return self.fields[name].decode()

    def integers(self, name: str) -> list[int]:
        return [int(value) for value in np.frombuffer(self.fields[name], "<i4")]

    def real(self, name: str) -> float:
        return float(np.frombuffer(self.fields[name], "<f4")[0])

    def numbers(self, name: str) -> np.ndarray:
        ((kind, codes),) = fields(self.fields[name])
        return np.frombuffer(codes, TYPES[kind]).astype(np.float64)


def listed(file: bytes, name: str) -> list[Record]:
    return [Record(record) for key, record in fields(sections(file)["program"]) if key == name]


def linear(operation: Record, x: np.ndarray) -> np.ndarray:
    weights = operation.numbers("weights").reshape(-1, x.shape[1])
    if "scales" in operation.fields:
        unsigned = operation.fields["never_negative"] == b"\1"
        x = np.maximum(x, 0) if unsigned else x
        if operation.text("precision") == "int8":
            x = np.clip(np.round(x), -128, 255 if unsigned else 127)
        else:
            kind = TYPES["e4m3fn" if operation.text("precision") == "fp8" else "e5m2"]
            most = float(ml_dtypes.finfo(kind).max)
            x = np.clip(x, -most, most).astype(kind).astype(np.float64)
        weights = weights * operation.numbers("scales")[:, None]
    bias = operation.numbers("bias")
    return np.asarray(x @ weights.T + (bias if bias.size else 0))


def evaluate(operation: Record, operands: list[np.ndarray], points: np.ndarray) -> object:
    """On one cloud."""
    rows = len(points) if operation.integers("rows") == [1] else 1
    x = operands[0] if operands else points
    match operation.text("operation"):
        case "input":
            return points
        case "constant":
            return np.tile(operation.numbers("values"), (rows, 1))
        case "count":
            return [[len(points)]]
        case "linear":
            return linear(operation, x)
        case "affine":
            return x * operation.numbers("weights") + operation.numbers("bias")
        case "unary" if operation.text("function") in UNARY:
            function = UNARY[operation.text("function")]
            return function(x, operation.real("alpha"), operation.real("beta"))
        case "unary":
            return getattr(np, operation.text("function"))(x)
        case "binary" if operation.text("function") == "keep":
            return np.where(operands[1] != 0, x, 0)
        case "binary":
            return getattr(np, operation.text("function"))(*operands)
        case "select":
            return np.hstack(operands)[:, operation.integers("picks")]
        case "channel_reduce":
            return REDUCTIONS[operation.text("reduction")](x, axis=1, keepdims=True)
        case "softmax":
            return np.exp(x - np.logaddexp.reduce(x, axis=1, keepdims=True))
        case "log_softmax":
            return x - np.logaddexp.reduce(x, axis=1, keepdims=True)
        case "normalize":
            deviation = np.sqrt(x.var(axis=1, keepdims=True) + operation.real("epsilon"))
            return (x - x.mean(axis=1, keepdims=True)) / deviation
        case "reduce":
            return REDUCTIONS[operation.text("reduction")](x, axis=0, keepdims=True)
        case "broadcast":
            return np.repeat(x, rows, axis=0)
        case "transform":
            return x @ operands[1].reshape(x.shape[1], -1)
    raise ValueError(operation.text("operation"))


def run(file: bytes, points: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """The first output of a model that has one input, and a row for each point."""
    operations = listed(file, "operation")
    (output,) = listed(file, "output")[0].integers("value")
    results = []
    for cloud in filter(len, np.split(points.astype(np.float64), offset[:-1])):
        values: list[np.ndarray] = []
        for operation in operations:
            operands = [values[index] for index in operation.integers("operands")]
            values.append(np.asarray(evaluate(operation, operands, cloud), np.float64))
        results.append(values[output])
    return np.vstack(results)

"""FP8, FP4, MXFP8, NVFP4 and the other formats of docs/numbers.md. Results are NumPy's."""

from typing import Literal, TypedDict

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import Array
from ._errors import Error

__all__ = [
    "MXFP8",
    "NVFP4",
    "Quantized",
    "bits",
    "decode",
    "encode",
    "largest",
    "multiply",
    "quantize",
    "round_to",
]

_SCALINGS = ("none", "tensor", "channel", "block")  # In the order of pointmill::Scaling.


class _BlockFormat(TypedDict):
    format: str
    scaling: Literal["block"]
    block: int
    scale_format: str


MXFP8 = _BlockFormat(format="e4m3fn", scaling="block", block=32, scale_format="e8m0")
NVFP4 = _BlockFormat(format="e2m1", scaling="block", block=16, scale_format="e4m3fn")


def encode(values: Array, format: str, *, saturate: bool = True) -> NDArray[np.int32]:
    """The code of the number nearest to each value as float32, with ties to even."""
    return np.asarray(_native.encode(values, format, saturate)).reshape(np.shape(values))


def decode(codes: Array, format: str) -> NDArray[np.float32]:
    return np.asarray(_native.decode(codes, format)).reshape(np.shape(codes))


def round_to(values: Array, format: str, *, saturate: bool = True) -> NDArray[np.float32]:
    return decode(encode(values, format, saturate=saturate), format)


def largest(format: str) -> float:
    """The largest finite number."""
    return float(_native.largest(format))


def bits(format: str) -> int:
    """The width of a code."""
    return int(_native.bits(format))


class Quantized:
    """A number is its decoded code, times the scale of its row or block, times `tensor_scale`."""

    codes: NDArray[np.int32]
    scales: NDArray[np.float32]  # Of the rows, or of each row's blocks; otherwise empty.
    tensor_scale: float

    def __init__(self, native: Array) -> None:
        self._native = native
        self.codes, self.scales, self.tensor_scale = native.parts()
        self.codes.flags.writeable = self.scales.flags.writeable = False

    def dequantize(self) -> NDArray[np.float32]:
        return np.asarray(self._native.dequantize())


def quantize(
    matrix: Array,
    format: str = "e4m3fn",
    *,
    scaling: Literal["none", "tensor", "channel", "block"] = "tensor",
    block: int = 32,
    scale_format: str = "e8m0",
    saturate: bool = True,
    range: float | None = None,
) -> Quantized:
    """Takes [rows, columns]. For a block format, write `quantize(matrix, **NVFP4)`."""
    if scaling not in _SCALINGS:
        raise Error(f"{scaling!r} is none of {', '.join(_SCALINGS)}")
    options = dict(
        format=format, block=block, scale_format=scale_format, saturate=saturate, range=range
    )
    return Quantized(_native.quantize(matrix, _SCALINGS.index(scaling), options))


def multiply(x: Quantized, weights: Quantized) -> NDArray[np.float32]:
    """x of [rows, depth] times the transpose of weights of [outputs, depth], summed in float64."""
    return np.asarray(x._native.multiply(weights._native))

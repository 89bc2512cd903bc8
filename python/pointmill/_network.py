"""Your own network over your own weights. See docs/networks.md."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import Array
from ._batch import Reduction, reduction_number
from ._errors import Error
from ._keywords import Path


class Checkpoint(Mapping[str, NDArray[np.float32]]):
    """The floating-point tensors of a file of `torch.save` or safetensors, or of a state_dict."""

    __module__ = "pointmill"

    def __init__(self, source: Path | Mapping[str, Array]) -> None:
        if isinstance(source, Mapping) and any(
            isinstance(each, Mapping) for each in source.values()
        ):
            raise Error(
                f"this holds more than weights; give its state_dict, or its file: {list(source)}"
            )
        is_file = isinstance(source, str | os.PathLike)
        self._native = (_native.Checkpoint.read if is_file else _native.Checkpoint.from_arrays)(
            source
        )
        self._names = dict.fromkeys(self._native.names())

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        if name not in self._names:
            raise KeyError(name)
        return np.asarray(self._native.values(name))


@dataclass(frozen=True, eq=False)
class Value:
    """A matrix in a network, or the indices that a search found. It has +, -, * and /."""

    _network: "Network"
    _native: Any

    @property
    def channels(self) -> int:
        return int(self._native.channels)

    def __add__(self, other: "Value | float") -> "Value":
        return self._network.combine("add", self, other)

    def __sub__(self, other: "Value | float") -> "Value":
        return self._network.combine("subtract", self, other)

    def __mul__(self, other: "Value | float") -> "Value":
        return self._network.combine("multiply", self, other)

    def __truediv__(self, other: "Value | float") -> "Value":
        return self._network.combine("divide", self, other)

    def __radd__(self, other: float) -> "Value":
        return self + other

    def __rsub__(self, other: float) -> "Value":
        return self._network.combine("subtract", other, self)

    def __rmul__(self, other: float) -> "Value":
        return self * other

    def __rtruediv__(self, other: float) -> "Value":
        return self._network.combine("divide", other, self)

    def __neg__(self) -> "Value":
        return self * -1


class Network:
    """Describes a network for `build` or `study`. The methods are those of pointmill/network.h."""

    __module__ = "pointmill"

    def __init__(self, weights: Checkpoint | Path | Mapping[str, Array]) -> None:
        own = weights if isinstance(weights, Checkpoint) else Checkpoint(weights)
        self._native = _native.Network(own._native)
        self._source = weights if isinstance(weights, str | os.PathLike) else ""

    def _add(self, method: str, *arguments: object) -> Value:
        plain = [each._native if isinstance(each, Value) else each for each in arguments]
        return Value(self, getattr(self._native, method)(*plain))

    def input(self, name: str, channels: int, *, per_point: bool = True) -> Value:
        return self._add("input", name, channels, per_point)

    def linear(self, x: Value, name: str) -> Value:
        """A Linear, or a convolution of size 1, with its bias if it has one."""
        return self._add("linear", x, name)

    def batch_norm(self, x: Value, name: str, epsilon: float = 1e-5) -> Value:
        return self._add("batch_norm", x, name, epsilon)

    def layer_norm(self, x: Value, name: str, epsilon: float = 1e-5) -> Value:
        return self._add("layer_norm", x, name, epsilon)

    def constant(self, numbers: Array) -> Value:
        return self._add("constant", np.ravel(numbers).astype(float).tolist())

    def apply(
        self,
        function: Literal[
            "relu", "gelu", "sigmoid", "tanh", "exp", "log", "sqrt", "abs", "softmax", "log_softmax"
        ],
        x: Value,
    ) -> Value:
        return self._add("apply", function, x)

    def leaky_relu(self, x: Value, slope: float) -> Value:
        return self._add("leaky_relu", x, slope)

    def combine(
        self,
        function: Literal["add", "subtract", "multiply", "divide", "maximum", "minimum"],
        x: Value | float,
        y: Value | float,
    ) -> Value:
        values = [each if isinstance(each, Value) else self.constant(each) for each in (x, y)]
        return self._add("combine", function, *values)

    def concat(self, parts: Sequence[Value]) -> Value:
        return self._add("concat", [part._native for part in parts])

    def slice(self, x: Value, first: int, count: int) -> Value:
        return self._add("slice", x, first, count)

    def reduce(self, reduction: Reduction, x: Value) -> Value:
        """From neighbours to the row that they surround, or from a level to the cloud."""
        return self._add("reduce", reduction_number(reduction), x)

    def transform(self, x: Value, matrix: Value) -> Value:
        """Each point's row times its cloud's matrix."""
        return self._add("transform", x, matrix)

    def farthest_points(self, positions: Value, count: int) -> Value:
        return self._add("farthest_points", positions, count)

    def ball_query(
        self,
        positions: Value,
        centres: Value,
        radius: float,
        count: int,
        *,
        nearest_first: bool = False,
    ) -> Value:
        return self._add("ball_query", positions, centres, radius, count, nearest_first)

    def nearest_neighbours(self, among: Value, queries: Value, count: int) -> Value:
        return self._add("nearest_neighbours", among, queries, count)

    def gather(self, x: Value, indices: Value) -> Value:
        return self._add("gather", x, indices)

    def interpolate(self, x: Value, positions: Value, queries: Value) -> Value:
        return self._add("interpolate", x, positions, queries)

    def output(self, name: str, x: Value) -> None:
        self._native.output(name, x._native)

    def ignore(self, prefix: str) -> None:
        """Weights that nothing uses are an error, unless their names start with such a prefix."""
        self._native.ignore(prefix)

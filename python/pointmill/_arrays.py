"""What DLPack leaves to each framework. None is imported here unless its arrays are given."""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ._errors import Error

Array = Any
"""An array of NumPy, PyTorch, CuPy, JAX, or any other framework that has DLPack."""

_HOST_DEVICES = (1, 3)  # DLPack's numbers for plain and pinned memory.
_LEGACY_STREAM = 1  # What DLPack calls CUDA's stream 0.


class Loan(NamedTuple):
    array: Array
    capsule: object = None
    # NumPy's DLPack knows neither ml_dtypes nor the strides of a record's field.
    address: int = 0
    type: str = ""
    read_only: bool = False
    stream: int = 0
    ordered: bool = True  # Whether the framework itself works on that stream.


def _framework(array: object) -> str:
    names = {base.__module__.partition(".")[0] for base in type(array).__mro__}
    return next((name for name in ("torch", "cupy", "numpy") if name in names), "")


def _current_stream(array: Array) -> int | None:
    match _framework(array):
        case "torch":
            return int(sys.modules["torch"].cuda.current_stream(array.device).cuda_stream)
        case "cupy":
            return int(sys.modules["cupy"].cuda.get_current_stream(array.device.id).ptr)
    return None


def is_array(value: object) -> bool:
    """Whether it has numbers and a shape, as a list does not."""
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind not in "OSUT"
    return hasattr(value, "__dlpack__")


def _lend_numpy(given: Array) -> Loan:
    if hasattr(given, "fields") and hasattr(given, "preview"):
        raise TypeError("a Scan is not an array of features; label it with engine.label")
    if hasattr(given, "mask") and isinstance(given, np.ma.MaskedArray) and given.mask.any():
        raise Error("an array has masked values; remove those rows, or use filled()")
    array = np.asarray(given)
    if not is_array(array):
        raise TypeError(f"an array of numbers is needed, not {type(given).__name__} {given!r:.60}")
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
        array.flags.writeable = False  # As an output, it would not be the array that was given.
    return Loan(array, None, array.ctypes.data, array.dtype.name, not array.flags.writeable)


def lend(array: Array, stream: int | None) -> Loan:
    """Has the array ready on the stream. Without one, it takes the framework's own."""
    framework = _framework(array)
    if framework == "numpy" or not hasattr(array, "__dlpack__"):
        return _lend_numpy(array)
    source = array.detach() if framework == "torch" else array
    read_only = not framework
    if source.__dlpack_device__()[0] in _HOST_DEVICES:
        return Loan(array, source.__dlpack__(), read_only=read_only)
    own = _current_stream(array)
    stream = (own or 0) if stream is None else stream
    capsule = source.__dlpack__(stream=stream or _LEGACY_STREAM)
    return Loan(array, capsule, read_only=read_only, stream=stream, ordered=own == stream)


def empty(like: Array, shape: Sequence[int], type_name: str) -> Array | None:
    """Room from the framework's own allocator, if its arrays may be written."""
    framework = _framework(like)
    if framework == "torch":
        return like.new_empty(shape, dtype=getattr(sys.modules["torch"], type_name))
    if framework == "cupy":
        with like.device:
            return sys.modules["cupy"].empty(shape, type_name)
    return np.empty(shape, type_name) if framework == "numpy" else None


def adopt(buffer: Array, like: Array | None) -> Array:
    """Memory of the library's as an array like another, with no copy."""
    if _framework(like) != "numpy" and hasattr(like, "__array_namespace__"):
        return like.__array_namespace__().from_dlpack(buffer)  # type: ignore[union-attr]
    return np.asarray(buffer) if buffer.__dlpack_device__()[0] in _HOST_DEVICES else buffer


def beside(array: Array, other: Array) -> Array:
    """A NumPy array in the framework, and on the device, of another."""
    if _framework(other) == "torch":
        return sys.modules["torch"].as_tensor(array, device=other.device)
    return sys.modules["cupy"].asarray(array) if _framework(other) == "cupy" else array


def refuse_gradient(array: Array) -> Array:
    if getattr(array, "requires_grad", False) and sys.modules["torch"].is_grad_enabled():
        raise Error("the result would have no gradient; detach the tensor, or use torch.no_grad()")
    return array


def shaped(array: Array, shape: Sequence[int]) -> Array:
    return array if tuple(array.shape) == tuple(shape) else array.reshape(shape)


def type_string(type_name: str) -> str:
    return np.dtype(type_name).str

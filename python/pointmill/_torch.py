"""From a torch.nn.Module to an engine, by way of ONNX."""

import copy
import os
import tempfile
import warnings
from collections.abc import Sequence
from typing import Any, Unpack

from . import _native
from ._arrays import Array
from ._batch import Fields
from ._commands import build
from ._engine import Engine, Points, load
from ._errors import Error
from ._keywords import BuildKeywords
from .reports import Port

_MOST_ERROR = 1e-3  # Relative. FP32's rounding is far below it, and a wrong graph far above.


class _ChannelsFirstEngine(Engine):
    """Also takes the module's own [clouds, channels, points], and then answers in its layout."""

    _first_outputs: list[bool]

    def __call__(
        self,
        points: Points,
        offset: Array | None = None,
        *,
        batch: Array | None = None,
        inputs: Fields | None = None,
        out: Array | None = None,
    ) -> Array:
        return self._run(points, offset, batch, inputs, out, 1)[0]

    def _run(
        self,
        points: Array,
        offset: Array | None,
        batch: Array | None,
        inputs: Fields | None,
        out: Array | None,
        count: int,
    ) -> list[Array]:
        shape, channels = tuple(getattr(points, "shape", ())), self.inputs[0].channels
        if len(shape) != 3 or shape[1] != channels:
            return super()._run(points, offset, batch, inputs, out, count)
        if shape[2] == channels:
            raise Error(f"either axis of {list(shape)} may be the points; give a list of clouds")
        others = dict(inputs or {})
        for port in self.inputs[1:]:
            given = others.get(port.name)
            if port.per_point and getattr(given, "shape", None) == (
                shape[0],
                port.channels,
                shape[2],
            ):
                others[port.name] = others[port.name].swapaxes(1, 2)
        if out is not None and self._first_outputs[0]:
            out = out.swapaxes(1, 2)
        results = super()._run(points.swapaxes(1, 2), offset, batch, others, out, count)
        return [
            result.swapaxes(1, 2) if first else result
            for result, first in zip(results, self._first_outputs, strict=False)
        ]


def _export(module: Any, example: Sequence[Array], path: str, point_axes: dict[int, int]) -> None:
    import torch

    names = ["points", *(f"input{number}" for number in range(1, len(example)))]
    axes = {names[number]: {axis: "points"} for number, axis in point_axes.items()}
    causes = []
    # The older exporter takes a tenth of the time, while PyTorch has it.
    for dynamo in (False, True):
        try:
            with warnings.catch_warnings(action="ignore"):
                torch.onnx.export(
                    module,
                    tuple(example),
                    path,
                    input_names=names,
                    dynamic_axes=axes or None,
                    dynamo=dynamo,
                    verbose=False,
                )
            return
        except Exception as error:
            causes.append(error)
    raise Error(
        f"PyTorch cannot export the module (with pointmill[torch] installed): {causes[0]}"
    ) from causes[-1]


def _outputs_of(module: Any, example: Sequence[Array]) -> list[Array]:
    import torch

    def flatten(value: Any) -> list[Array]:
        if isinstance(value, dict | list | tuple):
            parts = value.values() if isinstance(value, dict) else value
            return [tensor for part in parts for tensor in flatten(part)]
        return [value] if isinstance(value, torch.Tensor) else []

    with torch.no_grad():
        return flatten(module(*(tensor.clone() for tensor in example)))


def _point_axis(tensor: Array, port: Port) -> int:
    """Of [clouds, points, channels], [clouds, channels, points] or [points, channels]."""
    shape = list(tensor.shape)
    if len(shape) == 3 and shape[1] == shape[2]:
        raise Error(f"either axis of {shape} may be the points; give an example of another size")
    if len(shape) in (2, 3) and shape[-1] == port.channels:
        return len(shape) - 2
    if (len(shape) in (2, 3) and shape[-2] == port.channels) or port.channels == 1:
        return len(shape) - 1
    raise Error(
        f"compile cannot check {port.name!r} of {shape} against the module; "
        "use torch.onnx.export and pointmill.load"
    )


def _as_rows(tensor: Array, port: Port) -> Array:
    is_first = port.per_point and _point_axis(tensor, port) == tensor.ndim - 1
    return (tensor.swapaxes(-1, -2) if is_first and port.channels > 1 else tensor).reshape(
        -1, port.channels
    )


def _check(engine: Engine, example: Sequence[Array], expected: list[Array]) -> None:
    """Tracing freezes whatever Python decided, and says nothing."""
    given = dict(
        zip(["points", *(f"input{n}" for n in range(1, len(example)))], example, strict=True)
    )
    points, *others = (_as_rows(given[port.name], port) for port in engine.inputs)
    first = given[engine.inputs[0].name]
    size = first.shape[_point_axis(first, engine.inputs[0])]
    found = engine.run(
        points,
        list(range(size, len(points) + 1, size)),
        inputs={port.name: rows for port, rows in zip(engine.inputs[1:], others, strict=True)},
    )
    for port, tensor in zip(engine.outputs, expected, strict=True):
        wanted = _as_rows(tensor, port).double()
        ours = found[port.name]
        same_shape = wanted.shape == ours.shape
        if (
            same_shape
            and not tensor.is_floating_point()
            and (wanted == ours).double().mean() > 0.99
        ):
            continue  # Near ties may fall either way.
        if not (same_shape and (wanted - ours).norm() <= _MOST_ERROR * wanted.norm()):
            raise Error(
                f"on clouds of {size} points, the exported graph does not give the module's output "
                f"{port.name!r}; the module may draw random numbers, or branch on values or sizes"
            )


def compile(module: Any, example: Array, **options: Unpack[BuildKeywords]) -> Engine:
    """Compiles a torch.nn.Module as it is in `eval` mode, and checks the result against it.

    `example` is its argument, or a tuple of them. The engine takes clouds of any size; its other
    inputs are named input1, input2 and so on. The device is that of an example on a GPU.
    """
    given = list(example) if isinstance(example, tuple | list) else [example]
    if not all(hasattr(tensor, "is_cuda") for tensor in given) or not hasattr(module, "eval"):
        raise TypeError("compile takes a torch.nn.Module, and a tensor or a tuple of tensors")
    if given[0].is_cuda:
        options.setdefault("device", given[0].device)
    twin = copy.deepcopy(module).cpu().float().eval()
    given = [each.detach().cpu() for each in given]
    given = [each.float() if each.is_floating_point() else each for each in given]
    trials = [(given, _outputs_of(twin, given))]
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "module.onnx")
        _export(twin, given, path, {})
        ports = _native.inspect_model(path, {"device": "cpu"}).inputs
        numbers = {
            port: int(port.name.removeprefix("input")) if port.name != "points" else 0
            for port in ports
        }
        axes = {
            numbers[port]: _point_axis(given[numbers[port]], port)
            for port in ports
            if port.per_point
        }
        if other := _other_size(twin, given, axes, trials[0][1]):
            _export(twin, given, path, axes)
            trials.append(other)
        exact = load(path, device="cpu", threads=options.get("threads"))
        for arguments, expected in trials:
            _check(exact, arguments, expected)
        engine = build(path, **options)
    engine._source = ""
    if axes[numbers[ports[0]]] != 2:
        return engine
    turned = _ChannelsFirstEngine.__new__(_ChannelsFirstEngine)
    vars(turned).update(vars(engine))
    turned._first_outputs = [
        port.per_point and tensor.ndim == 3 and _point_axis(tensor, port) == 2
        for port, tensor in zip(engine.outputs, trials[0][1], strict=True)
    ]
    return turned


def _other_size(
    module: Any, example: list[Array], point_axes: dict[int, int], expected: list[Array]
) -> tuple[list[Array], list[Array]] | None:
    """Other points and the outputs for them, unless the module takes just one number of points."""
    import torch

    longer = list(example)
    for number, axis in point_axes.items():
        size = example[number].shape[axis]
        # An odd size is no channel count that is likely, and shows any constant that was frozen.
        other = 2 * size + 101
        longer[number] = example[number].index_select(axis, torch.arange(other) * 3 // 2 % size)
    try:
        found = _outputs_of(module, longer)
    except Exception:
        return None
    # A pool of a fixed width runs on more points, but then gives several rows.
    follows = all(
        after.numel() * size in (before.numel() * size, before.numel() * other)
        for before, after in zip(expected, found, strict=False)
    )
    return (longer, found) if follows else None

"""From a torch.nn.Module to an engine, by way of ONNX."""

import copy
import inspect
import os
import tempfile
import warnings
from dataclasses import dataclass
from typing import Any, Unpack

from . import _native
from ._arrays import Array
from ._commands import build
from ._engine import Engine, load
from ._errors import Error
from ._keywords import BuildKeywords
from ._module_engine import Layout, ModuleEngine

_MOST_ERROR = 1e-3  # Relative. FP32's rounding is far below it, and a wrong graph far above.


@dataclass
class _Trial:
    """What a module was given, and what it gave."""

    inputs: dict[str, Array]
    outputs: dict[str, Array]


def _input_names(module: Any, count: int) -> list[str]:
    parameters = inspect.signature(module.forward).parameters.values()
    named = [each.name for each in parameters if each.kind == each.POSITIONAL_OR_KEYWORD]
    return named[:count] + [f"input{number}" for number in range(len(named), count)]


def _try(module: Any, inputs: dict[str, Array]) -> _Trial:
    import torch

    def flatten(value: Any, name: str) -> dict[str, Array]:
        if isinstance(value, torch.Tensor):
            return {name or "output": value}
        if isinstance(value, list | tuple):
            value = {f"output{number}": part for number, part in enumerate(value)}
        parts = value.items() if isinstance(value, dict) else ()
        return {
            own: tensor
            for key, part in parts
            for own, tensor in flatten(part, f"{name}.{key}".lstrip(".")).items()
        }

    with torch.no_grad():
        outputs = flatten(module(*(tensor.clone() for tensor in inputs.values())), "")
    return _Trial(
        inputs, {name + "_out" * (name in inputs): each for name, each in outputs.items()}
    )


def _export(module: Any, trial: _Trial, path: str, point_axes: dict[str, int]) -> None:
    import torch

    causes = []
    # The older exporter takes a tenth of the time, while PyTorch has it.
    for dynamo in (False, True):
        try:
            with warnings.catch_warnings(action="ignore"):
                torch.onnx.export(
                    module,
                    tuple(trial.inputs.values()),
                    path,
                    input_names=list(trial.inputs),
                    output_names=list(trial.outputs),
                    dynamic_axes={name: {axis: "points"} for name, axis in point_axes.items()}
                    or None,
                    dynamo=dynamo,
                    verbose=False,
                )
            return
        except Exception as error:
            causes.append(error)
    raise Error(
        f"PyTorch cannot export the module (with pointmill[torch] installed): {causes[0]}"
    ) from causes[-1]


def _with_more_points(module: Any, first: _Trial, point_axes: dict[str, int]) -> _Trial | None:
    """None if the module takes just one number of points."""
    import torch

    inputs = dict(first.inputs)
    for name, axis in point_axes.items():
        size = inputs[name].shape[axis]
        # An odd size is no channel count that is likely, and shows any constant that was frozen.
        other = 2 * size + 101
        inputs[name] = inputs[name].index_select(axis, torch.arange(other) * 3 // 2 % size)
    try:
        trial = _try(module, inputs)
    except Exception:
        return None
    # A pool of a fixed width runs on more points, but then gives several rows.
    follows = all(
        after.numel() * size in (before.numel() * size, before.numel() * other)
        for before, after in zip(first.outputs.values(), trial.outputs.values(), strict=False)
    )
    return trial if follows else None


def _with_more_clouds(module: Any, first: _Trial) -> _Trial | None:
    """With a single cloud, nothing shows that a module mixes them."""
    import torch

    points, *_ = first.inputs
    if first.inputs[points].ndim < 3:
        return None
    inputs = {name: torch.cat([each, each]) for name, each in first.inputs.items()}
    inputs[points] = torch.cat([first.inputs[points], first.inputs[points] * 0.5])
    try:
        return _try(module, inputs)
    except Exception:
        return None


def _check(engine: Engine, trial: _Trial) -> None:
    """Tracing freezes whatever Python decided, and says nothing."""
    layouts = [Layout.of(trial.inputs[port.name], port) for port in engine.inputs]
    rows = {
        port.name: layout.to_rows(trial.inputs[port.name]).reshape(-1, port.channels)
        for port, layout in zip(engine.inputs, layouts, strict=True)
    }
    points = rows.pop(engine.inputs[0].name)
    size = trial.inputs[engine.inputs[0].name].shape[layouts[0].point_axis]
    found = engine.run(points, list(range(size, len(points) + 1, size)), inputs=rows)
    for port, tensor in zip(engine.outputs, trial.outputs.values(), strict=True):
        wanted, ours = (
            Layout.of(tensor, port).to_rows(tensor).flatten().double(),
            found[port.name].flatten(),
        )
        same_size = wanted.shape == ours.shape
        if same_size and not tensor.is_floating_point() and (wanted == ours).double().mean() > 0.99:
            continue  # Near ties may fall either way.
        if not (same_size and (wanted - ours).norm() <= _MOST_ERROR * wanted.norm()):
            raise Error(
                f"on {len(points) // size} x {size} points, the exported graph does not give the "
                f"module's {port.name!r}; the module may mix the clouds of a batch, draw random "
                "numbers, or branch on values or sizes"
            )


def compile(module: Any, example: Array, **options: Unpack[BuildKeywords]) -> Engine:
    """Compiles a torch.nn.Module as it is in `eval` mode, and checks the result against it.

    `example` is its argument, or a tuple of them with the points first. The engine takes clouds of
    any size, and names its inputs as `forward` does. The device is that of an example on a GPU.
    """
    given = list(example) if isinstance(example, tuple | list) else [example]
    if not all(hasattr(tensor, "is_cuda") for tensor in given) or not hasattr(module, "eval"):
        raise TypeError("compile takes a torch.nn.Module, and a tensor or a tuple of tensors")
    if given[0].is_cuda:
        options.setdefault("device", given[0].device)
    twin = copy.deepcopy(module).cpu().float().eval()
    given = [(each.float() if each.is_floating_point() else each).detach().cpu() for each in given]
    first = _try(twin, dict(zip(_input_names(twin, len(given)), given, strict=True)))
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "module.onnx")
        _export(twin, first, path, {})
        ports = _native.inspect_model(path, {"device": "cpu"}).inputs
        if ports[0].name != (points := next(iter(first.inputs))):
            raise Error(
                f"the module's first argument, {points!r}, is unused or is not the points; "
                "wrap it so that they come first"
            )
        layouts = {port.name: Layout.of(first.inputs[port.name], port) for port in ports}
        axes = {port.name: layouts[port.name].point_axis for port in ports if port.per_point}
        if longer := _with_more_points(twin, first, axes):
            _export(twin, first, path, axes)
        exact = load(path, device="cpu", threads=options.get("threads"))
        for trial in filter(None, (first, longer, _with_more_clouds(twin, first))):
            _check(exact, trial)
        built = build(path, **options)
    engine = ModuleEngine(built._native, "", options.get("threads"))
    engine.report = built.report
    outputs = zip(first.outputs.values(), engine.outputs, strict=True)
    engine._layouts = layouts, [Layout.of(tensor, port) for tensor, port in outputs]
    return engine

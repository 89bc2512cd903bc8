"""Many GPUs and many machines, on Ray. See docs/clusters.md."""

import os
import pathlib
import pickle
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from . import _files, _native
from ._arrays import Array
from ._engine import Engine, _restore, load
from ._errors import Error
from ._keywords import FileKeywords, Path, Paths
from ._scans import Recipe
from .reports import FileReport

try:
    import ray
    import ray.data
except ImportError as error:
    raise ImportError("pointmill.ray needs Ray: pip install 'pointmill[ray]'") from error

__all__ = ["Predictor", "SharedEngine", "label"]

_SHARDS_PER_WORKER = 8  # Enough to even out the work, and to lose little with a worker.


def _assigned_cores() -> int:
    context = ray.get_runtime_context()
    is_worker = ray.is_initialized() and context.worker.mode == ray.WORKER_MODE
    return max(1, int(context.get_assigned_resources().get("CPU", 1))) if is_worker else 0


def _compile(files: Mapping[str, bytes], name: str, device: str, precision: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        for each, content in files.items():
            pathlib.Path(folder, each).write_bytes(content)
        return load(os.path.join(folder, name), device=device, precision=precision)._file_bytes()


class SharedEngine:
    """One engine file in Ray's object store, so that all workers run the same plan and kernels."""

    def __init__(self, model: Engine | Path, device: str = "auto", precision: str = "auto") -> None:
        """A worker compiles a model's file, so this machine needs no GPU.

        `device` is "cpu", "cuda", or "auto": an engine's own kind, or else GPUs if there are any.
        """
        if device not in ("auto", "cpu", "cuda"):
            raise Error(f"{device!r} is none of auto, cpu and cuda; Ray chooses each worker's GPU")
        if not ray.is_initialized():
            ray.init()
        has_gpu = ray.cluster_resources().get("GPU", 0) > 0
        if device == "auto":
            prefers_gpu = model.device.startswith("cuda") if isinstance(model, Engine) else has_gpu
            device = "cuda" if prefers_gpu else "cpu"
        if device == "cuda" and not has_gpu:
            raise Error("the cluster has no GPU; add a node with one, or give device='cpu'")
        self.device = device
        self.num_gpus = int(device == "cuda")  # For each worker.
        if isinstance(model, Engine):
            name, files = "model", {"model": model._file_bytes()}
        elif (path := pathlib.Path(model)).is_dir():
            name, files = (
                "",
                {file.name: file.read_bytes() for file in path.iterdir() if file.is_file()},
            )
        elif path.is_file():
            # A checkpoint's settings lie beside it.
            name, both = path.name, (path, path.with_name("config.json"))
            files = {file.name: file.read_bytes() for file in both if file.is_file()}
        else:
            raise Error(f"there is no model {os.fspath(model)!r}")
        task = ray.remote(_compile).options(num_gpus=self.num_gpus)
        self._file = ray.put(ray.get(task.remote(files, name, device, precision)))

    def load(self) -> Engine:
        """On a worker, with as many threads as it has cores."""
        return _restore(Engine, ray.get(self._file), self.device, _assigned_cores())


class Predictor:
    """For `Dataset.map_batches`. Each row is a cloud of any size, and gains the model's output."""

    def __init__(
        self, engine: SharedEngine, points: str = "points", output: str = "scores"
    ) -> None:
        """`points` and `output` name columns. Other inputs come from the columns of their names."""
        self._engine = engine.load()
        self._points = points
        self._output = output

    def __call__(self, batch: dict[str, Array]) -> dict[str, Array]:
        names = [port.name for port in self._engine.inputs[1:]]
        if missing := {self._points, *names} - batch.keys():
            raise Error(f"the model needs the columns {sorted(missing)}; there are {list(batch)}")
        if self._output in batch:
            raise Error(f"there is a column {self._output!r} already; give another output")
        clouds = batch[self._points]
        if clouds.dtype != object and clouds.ndim != 3:
            raise Error(f"each row of {self._points!r} must be a cloud of [points, channels]")

        def rows(column: Array) -> list[Array]:
            # A column of nested lists arrives as arrays of arrays.
            return [
                np.stack(row) if getattr(row, "dtype", None) == np.object_ else row
                for row in column
            ]

        results = self._engine(rows(clouds), inputs={name: rows(batch[name]) for name in names})
        if isinstance(results, list):
            ragged = np.empty(len(results), object)
            for row, result in enumerate(results):
                ragged[row] = result
            results = ragged if clouds.dtype == object else np.stack(results)
        return {**batch, self._output: results}


@dataclass(frozen=True)
class _Job:
    engine: SharedEngine
    recipe: str | None
    scans: list[str]
    folder: str
    files: list[list[str]]
    options: Any


class _Labeller:
    def __init__(self, job: list[Any]) -> None:
        self._job: _Job = ray.get(job[0])
        self._engine = self._job.engine.load()

    def __call__(self, shards: dict[str, Array]) -> dict[str, Array]:
        return {
            "outcome": [
                pickle.dumps(self._label(shard))
                for shard in zip(shards["index"], shards["count"], strict=True)
            ]
        }

    def _label(self, shard: tuple[int, int]) -> list[FileReport] | Exception:
        job, engine = self._job, self._engine
        try:
            recipe = engine._recipe(job.recipe)
            options = engine._file_options(recipe, {**job.options, "shard": shard})
            if recipe.is_for_objects:
                arguments = (
                    engine._native,
                    recipe._native,
                    job.scans,
                    job.folder + os.sep,
                    options,
                )
                return list(_native.label_object_files(*arguments).files)
            return list(_native.label_files(engine._native, recipe._native, job.files, options))
        except (Error, TypeError) as error:
            return error  # It is wrong for every file, so another try would not help.


def _run_shards(
    job: _Job, shards: list[tuple[int, int]], workers: int, cores: int, retries: int
) -> Iterator[FileReport]:
    rows = [{"index": index, "count": count} for index, count in shards]
    dataset = ray.data.from_items(rows, override_num_blocks=len(rows))
    dataset.context.max_errored_blocks = -1  # A lost shard must not end the rest.
    dataset.context.enable_progress_bars = False
    labelled = dataset.map_batches(
        _Labeller,
        fn_constructor_args=([ray.put(job)],),
        batch_size=1,
        compute=ray.data.ActorPoolStrategy(
            size=min(workers, len(rows)), max_tasks_in_flight_per_actor=1
        ),
        num_cpus=cores,
        num_gpus=job.engine.num_gpus,
        max_task_retries=retries,
    )
    for row in labelled.iter_rows():
        outcome = pickle.loads(row["outcome"])
        if isinstance(outcome, Exception):
            raise outcome
        yield from outcome


def _size_workers(engine: SharedEngine, cores: int | None) -> tuple[int, int]:
    """How many fit on the cluster, and the cores of each."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    kind = "GPU" if engine.num_gpus else "CPU"
    sizes = [(int(node.get("CPU", 0)), int(node.get(kind, 0))) for node in nodes if node.get(kind)]
    if cores is None:
        shares = [cpus // gpus if engine.num_gpus else min(cpus, 4) for cpus, gpus in sizes]
        cores = max(1, min(shares, default=1))
    workers = sum(min(cpus // cores, most) for cpus, most in sizes)
    if workers == 0:
        raise Error(f"no node has {cores} cores for a worker on {engine.device}; lower `cores`")
    return workers, cores


def label(
    model: SharedEngine | Engine | Path,
    scans: Paths,
    folder: Path,
    recipe: Path | None = None,
    *,
    device: str = "auto",
    precision: str = "auto",
    workers: int | None = None,
    cores: int | None = None,
    retries: int = 2,
    format: str | None = None,
    preview: Path | None = None,
    **options: Unpack[FileKeywords],
) -> list[FileReport]:
    """`Engine.label_files`, or `label_objects`, with an engine on each GPU or group of `cores`.

    Every node must see the scans and the folder under the same paths. The work of a worker that
    dies is tried `retries` more times. A file that fails gets a warning, and stops no other.
    """
    known = FileKeywords.__annotations__.keys() - {"shard"}
    if unknown := options.keys() - known:
        raise TypeError(f"there is no keyword {min(unknown)!r} here; there are {sorted(known)}")
    if any(count is not None and count < 1 for count in (workers, cores, retries + 1)):
        raise Error("workers and cores take 1 or more, and retries 0 or more")
    paths = [os.path.abspath(path) for path in _files.as_list(scans)]
    folder = os.path.abspath(folder)
    files = _files.plan_files(list(paths), folder, format, preview and os.path.abspath(preview))
    _files.note_other_files(list(paths), folder)
    if recipe is not None:
        Recipe(recipe)  # A mistake shows before the cluster is asked.
        recipe = os.path.abspath(recipe) if os.path.exists(recipe) else os.fspath(recipe)
    finished = options.pop("finished", None)
    progress = options.pop("progress", None)
    if isinstance(class_map := options.get("class_map"), str | os.PathLike) and os.path.exists(
        class_map
    ):
        options["class_map"] = os.path.abspath(class_map)
    engine = model if isinstance(model, SharedEngine) else SharedEngine(model, device, precision)
    most, cores = _size_workers(engine, cores)
    job = _Job(engine, recipe, paths, folder, files, options)

    count = min(len(files), _SHARDS_PER_WORKER * (workers or most))
    shards = [(index, count) for index in range(count)]
    found: dict[pathlib.Path, FileReport] = {}
    names = [pathlib.Path(file[1]) for file in files]
    while shards:
        for report in _run_shards(job, shards, workers or most, cores, retries):
            found[report.name] = report
            if finished:
                finished(report)
            if progress:
                progress(len(found) / len(files))
        # One by one, a file that kills every worker takes no other with it.
        lost = [(index, len(files)) for index, name in enumerate(names) if name not in found]
        shards = lost if shards[0][1] < len(files) else []

    cause = f"its worker died {retries + 1} times; Ray's log says why, and `memory` may help"
    reports = [
        found.get(name)
        or FileReport(pathlib.Path(file[0]), name, None, None, "failed", cause, 0, [], [], [])
        for name, file in zip(names, files, strict=True)
    ]
    _files.tell(reports)
    return reports

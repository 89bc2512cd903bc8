"""Engines, and the ways to call them."""

import os
import pathlib
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from . import _files, _native
from ._arrays import Array
from ._batch import Batch, Fields
from ._errors import Error, note
from ._keywords import DrawKeywords, EngineKeywords, FileKeywords, LabelKeywords, Path, Paths
from ._scans import Labels, Recipe, Scan, as_recipe, as_scan
from .reports import BuildReport, FileReport, Metrics, ObjectMetrics, ObjectResults, Port, Timing

Points = Array | Sequence[Array] | Batch | Mapping[str, Any]
_COLLECTIONS = (list, tuple, Batch, Mapping)


class Engine:
    """A model compiled for one device. Any number of threads may call it at once.

    `load`, `build` and `compile` make one.
    """

    __module__ = "pointmill"

    inputs: list[Port]  # The first is the points.
    outputs: list[Port]
    device: str
    precision: str  # In a mixed plan, the one that does the most work.
    hardware: str
    notes: list[str]  # About the choices made, such as why no GPU was taken.
    report: BuildReport | None = None  # From `build`.

    def __init__(self, native: Any, source: Path, threads: int | None) -> None:
        self._native = native
        self._runner = _native.Runner(native)
        self._source = source and os.path.abspath(source)
        self._threads = threads or 0
        self.inputs, self.outputs, self.device, self.precision, self.hardware, self.notes = (
            native.describe()
        )

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(
                f"{port.name} [{'points' if port.per_point else 'clouds'}, {port.channels}]"
                for port in ports
            )
            for ports in (self.inputs, self.outputs)
        )
        return (
            f"<Engine on {self.device} ({self.hardware}), {self.precision}: {inputs} -> {outputs}>"
        )

    def save(self, path: Path) -> None:
        """Writes an engine file, which loads with no model file and no NVRTC."""
        _native.check_writable(path, self._source)
        self._native.save(path)

    def _file_bytes(self) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            path = pathlib.Path(folder, "engine")
            self.save(path)
            return path.read_bytes()

    def __reduce__(self) -> tuple[Any, ...]:
        kept = {
            key: value for key, value in vars(self).items() if key not in ("_native", "_runner")
        }
        return _restore, (type(self), self._file_bytes(), self.device, self._threads), kept

    def __call__(
        self,
        points: Points,
        offset: Array | None = None,
        *,
        batch: Array | None = None,
        inputs: Fields | None = None,
        out: Array | None = None,
    ) -> Array:
        """The model's first output, as float32 in the framework and on the device of the points.

        `points` is [points, channels], with each cloud's end in `offset`, each point's cloud in
        `batch`, or neither for one cloud; [clouds, points, channels]; a list of clouds; a `Batch`;
        or Pointcept's collated dict. `inputs` has the model's other inputs. The call waits.
        """
        if batch is None and hasattr(points, "__dlpack__"):
            return self._runner.run(points, offset, inputs, out, 1)[0]
        return self._run(points, offset, batch, inputs, out, 1)[0]

    def run(
        self,
        points: Points,
        offset: Array | None = None,
        *,
        batch: Array | None = None,
        inputs: Fields | None = None,
    ) -> dict[str, Array]:
        """The same as a call, but it gives every output, by name."""
        results = self._run(points, offset, batch, inputs, None, len(self.outputs))
        return {port.name: result for port, result in zip(self.outputs, results, strict=True)}

    def _run(
        self,
        points: Points,
        offset: Array | None,
        batch: Array | None,
        inputs: Fields | None,
        out: Array | None,
        count: int,
    ) -> list[Array]:
        if isinstance(points, list | tuple) and points and np.ndim(points[0]) == 1:
            points = np.asarray(points)  # Rows, not clouds.
        if (offset is not None) + (batch is not None) + isinstance(points, _COLLECTIONS) > 1:
            raise Error("the clouds are told apart twice; give offset, batch, a list or a Batch")
        if batch is not None:
            indexed = Batch.from_indices(batch)
            if indexed.points != len(points):  # type: ignore[arg-type]
                raise Error(f"batch has {indexed.points} entries; give one for each point")
            offset = indexed.offset
        if not isinstance(points, _COLLECTIONS):
            return list(self._runner.run(points, offset, inputs, out, count))
        if isinstance(points, list | tuple):
            return self._run_clouds(points, dict(inputs or {}), out, count)
        whole = points if isinstance(points, Batch) else Batch.from_pointcept(points)
        others = {port.name: whole[port.name] for port in self.inputs[1:] if port.name in whole}
        others |= inputs or {}
        return list(self._runner.run(self._points_in(whole), whole.offset, others, out, count))

    def _points_in(self, batch: Batch) -> Array:
        own, *taken = (port.name for port in self.inputs)
        fields = {name: array for name, array in batch.per_point.items() if name not in taken}
        names = [own, "feat", "coord"]
        for name in (names + list(fields)) if len(fields) == 1 else names:
            if name in fields:
                return fields[name]
        raise Error(f"the points must be a field named one of {names}; there are {list(fields)}")

    def _run_clouds(
        self, clouds: Sequence[Array], inputs: dict[str, Array], out: Array | None, count: int
    ) -> list[Array]:
        whole = Batch.collate(clouds)
        for port in self.inputs[1:]:
            if isinstance(parts := inputs.get(port.name), list | tuple):
                if len(parts) != len(clouds):
                    raise Error(f"{port.name!r} has {len(parts)} parts; give one for each cloud")
                samples = [
                    {"feat": cloud, "part": part} for cloud, part in zip(clouds, parts, strict=True)
                ]
                stacked = [] if port.per_point else ["part"]
                inputs[port.name] = Batch.collate(samples, per_sample=stacked)["part"]
        points = whole["feat"] if clouds else np.empty((0, self.inputs[0].channels), np.float32)
        results = self._runner.run(points, whole.offset, inputs, out, count)
        return [
            list(whole.split(result, per_point=True).values()) if port.per_point else result
            for port, result in zip(self.outputs, results, strict=False)
        ]

    def bench(
        self,
        points: Array,
        offset: Array | None = None,
        *,
        inputs: Fields | None = None,
        seconds: float = 1,
        stages: bool = True,
    ) -> Timing:
        """Times calls on the device and from host to host, and each stage."""
        if not 0 <= seconds <= 3600:
            raise Error(f"seconds takes 0 to 3600, not {seconds}")
        if isinstance(points, _COLLECTIONS):
            raise TypeError("bench takes one array of points, with an offset if it is ragged")
        if offset is None:
            *clouds, rows, _ = points.shape
            offset = rows * np.arange(1, 1 + (clouds[0] if clouds else 1))
        timing: Timing = self._native.bench(points, offset, inputs, seconds, stages)
        return timing

    @property
    def recipe(self) -> Recipe:
        """The one that it was built with or that its config.py gives, else a preset that fits."""
        return Recipe._default_for(self._native)

    def _recipe(self, recipe: Recipe | Path | None) -> Recipe:
        if recipe is not None:
            return as_recipe(recipe)._fitted_to(self._native)
        default = self.recipe
        note(f"taking the recipe {default.name!r}; recipe= chooses another")
        return default

    def _file_options(self, recipe: Recipe, options: FileKeywords) -> dict[str, Any]:
        class_map = options.get("class_map")
        read = [self._source, recipe._source, "" if isinstance(class_map, Mapping) else class_map]
        return {
            "threads": self._threads,
            **options,
            "other_inputs": [path for path in read if path],
        }

    def label(
        self,
        scan: Scan | Path | Fields | Array,
        recipe: Recipe | Path | None = None,
        **options: Unpack[LabelKeywords],
    ) -> Labels:
        """Gives every point of a scan a class. It takes a `Scan`, or what makes one."""
        chosen = self._recipe(recipe)
        if chosen.is_for_objects:
            raise Error(f"the recipe {chosen.name!r} is for whole objects; use label_object")
        own = as_scan(scan)
        native, prediction, details = _native.label(
            self._native, chosen._native, own._native, self._threads, options
        )
        labels: Labels = prediction.view(Labels)
        vars(labels).update(details, _native=native, _scan=own, classes=chosen.classes)
        return labels

    def label_files(
        self,
        scans: Paths,
        folder: Path,
        recipe: Recipe | Path | None = None,
        *,
        format: str | None = None,
        preview: Path | None = None,
        **options: Unpack[FileKeywords],
    ) -> list[FileReport]:
        """Labels files and folders of scans into a folder, and draws them into `preview`.

        A file that fails gets a warning, and does not stop the others.
        """
        chosen, paths = self._recipe(recipe), _files.as_list(scans)
        if chosen.is_for_objects:
            raise Error(f"the recipe {chosen.name!r} is for whole objects; use label_objects")
        files = _files.plan_files(paths, folder, format, preview)
        _files.note_other_files(paths, folder)
        reports: list[FileReport] = _native.label_files(
            self._native, chosen._native, files, self._file_options(chosen, options)
        )
        _files.tell(reports)
        return reports

    def evaluate(
        self,
        scans: Paths,
        recipe: Recipe | Path | None = None,
        *,
        truth: str = "label",
        **options: Unpack[FileKeywords],
    ) -> Metrics:
        """Scores the model on scans that have the true classes in a field."""
        chosen, paths = self._recipe(recipe), _files.as_list(scans)
        if chosen.is_for_objects:
            raise Error(f"the recipe {chosen.name!r} is for whole objects; use evaluate_objects")
        _files.note_other_files(paths)
        found, reports = _native.evaluate_files(
            self._native, chosen._native, paths, truth, self._file_options(chosen, options)
        )
        if found is None:
            raise Error(reports[0].error if reports else "the shard has no scans")
        _files.tell(reports)
        metrics: Metrics = found
        return metrics

    def label_object(
        self,
        scan: Scan | Path | Fields | Array,
        recipe: Recipe | Path | None = None,
        **options: Unpack[DrawKeywords],
    ) -> ObjectResults:
        """Classifies or measures the object of one scan, or each of a file that holds many."""
        results: ObjectResults = _native.label_objects(
            self._native, self._recipe(recipe)._native, as_scan(scan)._native, options
        )
        if all(result.error for result in results.objects):
            raise Error(results.files[0].error)
        return _told(results)

    def label_objects(
        self,
        scans: Paths,
        output: Path | None = None,
        recipe: Recipe | Path | None = None,
        **options: Unpack[FileKeywords],
    ) -> ObjectResults:
        """The same for files and folders. `output` is a .json or .csv file, or a folder."""
        chosen, paths = self._recipe(recipe), _files.as_list(scans)
        _files.note_other_files(paths, output or "")
        return _told(
            _native.label_object_files(
                self._native,
                chosen._native,
                paths,
                output or "",
                self._file_options(chosen, options),
            )
        )

    def evaluate_objects(
        self,
        scans: Paths,
        recipe: Recipe | Path | None = None,
        *,
        truth: Path = "label",
        **options: Unpack[FileKeywords],
    ) -> ObjectMetrics:
        """Scores a classifier or regressor. `truth` is a file of targets, a field, or "folder"."""
        chosen, paths = self._recipe(recipe), _files.as_list(scans)
        _files.note_other_files(paths)
        metrics: ObjectMetrics = _native.evaluate_objects(
            self._native, chosen._native, paths, truth, self._file_options(chosen, options)
        )
        _told(metrics.results)
        if metrics.objects == 0:
            raise Error("no object has both a result and a truth; see the warnings")
        return metrics


def _told(results: ObjectResults) -> ObjectResults:
    for text in results.notes:
        note(text)
    _files.tell(results.files)
    return results


def load(model: Path, **options: Unpack[EngineKeywords]) -> Engine:
    """Compiles an ONNX file, a checkpoint or a folder with one, or opens an engine file.

    An engine file holds GPU code: trust it as you would a program.
    """
    return Engine(_native.Engine.load(model, options), model, options.get("threads"))


def _restore(kind: type[Engine], content: bytes, device: str, threads: int) -> Engine:
    with tempfile.TemporaryDirectory() as folder:
        path = pathlib.Path(folder, "engine")
        path.write_bytes(content)
        return kind(_native.Engine.load(path, {"device": device, "threads": threads}), "", threads)


class Context:
    """A workspace for calls that do not wait, on one thread and one stream."""

    __module__ = "pointmill"

    def __init__(self, engine: Engine) -> None:
        self._native = _native.Context(engine._native)
        self._last: Array | None = None

    def reserve(self, points: int, clouds: int) -> None:
        """Sizes the workspace. Later calls do not allocate, and a CUDA graph can capture them."""
        self._native.reserve(points, clouds)

    def enqueue(
        self,
        points: Array,
        offset: Array | None = None,
        *,
        inputs: Fields | None = None,
        out: Array | None = None,
    ) -> Array:
        """Starts a call on the current stream. All arrays are on the engine's device."""
        self._last = points
        return self._native.enqueue(points, offset, inputs, out, 1)[0]

    def check(self) -> None:
        """Waits, then raises or warns about the calls so far. Trust no result before this."""
        self._native.check(self._last)

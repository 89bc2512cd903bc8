"""Scans, recipes and labels."""

import copy
import os
from collections.abc import Mapping
from typing import Any, Self, SupportsIndex, Unpack

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import Array
from ._errors import Error
from ._keywords import FrameKeywords, Path, ReadKeywords, WriteKeywords
from .reports import ClassInfo, ScanReport, StepSeconds


class Recipe:
    """What a model file does not say about labelling a scan. See docs/recipes.md."""

    __module__ = "pointmill"

    def __init__(self, name_or_file: Path) -> None:
        """A preset, such as "s3dis"; JSON or its file; or Pointcept's config.py."""
        self._native = _native.Recipe.load(name_or_file)
        self._source = name_or_file

    @classmethod
    def _default_for(cls, engine: Any) -> Self:
        recipe = cls.__new__(cls)
        recipe._native, recipe._source = _native.Recipe.default_for(engine), ""
        return recipe

    def _fitted_to(self, engine: Any) -> Self:
        recipe = copy.copy(self)
        recipe._native = self._native.fitted_to(engine)
        return recipe

    @property
    def name(self) -> str:
        return str(self._native.name())

    @property
    def classes(self) -> list[ClassInfo]:
        """In the order of the model's scores."""
        return list(self._native.classes())

    @property
    def is_for_objects(self) -> bool:
        """Whether it gives one result for a whole object, not one for each point."""
        return bool(self._native.is_for_objects())

    def __repr__(self) -> str:
        return f"<Recipe {self.name!r}>"


def as_recipe(recipe: Recipe | Path) -> Recipe:
    return recipe if isinstance(recipe, Recipe) else Recipe(recipe)


class Scan:
    """The points of a scan, with all their fields. `scan["x"]` is a copy of one."""

    __module__ = "pointmill"

    def __init__(
        self, source: Path | Mapping[str, Array] | Array, **options: Unpack[ReadKeywords]
    ) -> None:
        """From a file; from arrays named as in an NPZ file, such as "coord" and "color"; or from
        one array with all columns. Arrays are copied. A binary file is mapped, and must not be
        changed in place while the scan lives.
        """
        self._path = ""
        if isinstance(source, str | bytes | os.PathLike):
            self._unchecked = _native.Scan.read(source, options)
            self._path = os.path.abspath(os.fsdecode(source))
            self._status = os.stat(self._path)
            return
        arrays = dict(source) if isinstance(source, Mapping) else {"points": source}
        if len(arrays.pop("offset", ())) > 1:
            raise Error("the arrays have an offset of several clouds; label each by itself")
        if (
            "batch" in arrays
            and np.ndim(arrays["batch"]) == 1
            and arrays["batch"].min() != arrays["batch"].max()
        ):
            raise Error("the arrays have a batch of several clouds; label each by itself")
        numbers = {key: array for key, array in arrays.items() if not isinstance(array, str)}
        self._unchecked = _native.Scan.from_arrays(numbers, options)

    def _check_file(self) -> None:
        """A file that was replaced or removed stays as it was for those who have it mapped."""
        if not os.path.isfile(self._path):
            return
        before, now = self._status, os.stat(self._path)
        if os.path.samestat(before, now) and (before.st_size, before.st_mtime_ns) != (
            now.st_size,
            now.st_mtime_ns,
        ):
            raise Error(f"{self._path!r} has been overwritten since it was read; read it again")

    @property
    def _native(self) -> Any:
        self._check_file()
        return self._unchecked

    def __len__(self) -> int:
        return int(self._native.size())

    @property
    def fields(self) -> list[str]:
        """The names of those that hold numbers."""
        return list(self._native.fields())

    def __contains__(self, field: str) -> bool:
        return field in self.fields

    def __getitem__(self, field: str) -> NDArray[Any]:
        return np.asarray(self._native.field(field))

    def __repr__(self) -> str:
        return f"<Scan of {len(self)} points: {', '.join(self.fields)}>"

    def inspect(
        self, recipe: Recipe | Path = "s3dis", **frame: Unpack[FrameKeywords]
    ) -> ScanReport:
        """Its fields, bounds and density, and how it differs from what the recipe expects."""
        report: ScanReport = self._native.inspect(as_recipe(recipe)._native, frame)
        return report

    def preview(
        self, path: Path, recipe: Recipe | Path = "s3dis", **frame: Unpack[FrameKeywords]
    ) -> None:
        """Draws it as a PNG file, in its own colours or by height."""
        self._native.preview(path, as_recipe(recipe)._native, frame)


def read(path: Path, **options: Unpack[ReadKeywords]) -> Scan:
    """Reads a scan in any format of docs/formats.md."""
    return Scan(os.fspath(path), **options)


def as_scan(scan: Scan | Path | Mapping[str, Array] | Array) -> Scan:
    return scan if isinstance(scan, Scan) else Scan(scan)


class Labels(np.ndarray[tuple[int], np.dtype[np.int32]]):
    """Each point's class, or -1, as a read-only array that has the rest as attributes.

    A slice of it, or anything computed from it, is a plain array.
    """

    __module__ = "pointmill"

    confidence: NDArray[np.float32]  # The share of the point's votes that its class won.
    probabilities: NDArray[np.float32] | None  # [points, classes], if asked for.
    entropy: NDArray[np.float32] | None
    classes: list[ClassInfo]
    notes: list[str]  # What was assumed about the scan.
    warnings: list[str]
    seconds: StepSeconds | None  # For a voxel model.
    _native: Any
    _scan: Scan

    @property
    def prediction(self) -> NDArray[np.int32]:
        return self.view(np.ndarray)

    def save(self, path: Path, **options: Unpack[WriteKeywords]) -> None:
        """Writes the scan with its labels, in the format that the extension names."""
        self._scan._check_file()
        self._native.save(path, options)

    def preview(self, path: Path) -> None:
        """Draws the labelled scan as a PNG file."""
        self._scan._check_file()
        self._native.preview(path)

    def __getitem__(self, index: Any) -> Any:
        return self.prediction[index]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()]

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return self.prediction.__reduce_ex__(protocol)

    def __getattr__(self, name: str) -> Any:
        hint = "; use the labels as label() gave them" if "_native" not in vars(self) else ""
        raise AttributeError(f"these labels have no {name!r}{hint}")

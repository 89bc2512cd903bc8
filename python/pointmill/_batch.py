"""Clouds of any sizes, one after another. See docs/batches.md."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Literal, Self, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import Array, beside, is_array, refuse_gradient
from ._errors import Error

Fields = Mapping[str, Array]
_POINT_FIELDS = ("coord", "feat", "pos", "points", "xyz")
_MOST_TARGET_ROWS = 64  # Beyond this, as many rows as points is no coincidence.
_REDUCTIONS = ("max", "min", "sum", "mean")  # In the order of pointmill::Reduction.


Reduction = Literal["sum", "mean", "min", "max"]


def reduction_number(reduction: Reduction) -> int:
    if reduction not in _REDUCTIONS:
        raise Error(f"{reduction!r} is none of {', '.join(_REDUCTIONS)}")
    return _REDUCTIONS.index(reduction)


class Contents(TypedDict, total=False):
    names: Sequence[str]
    per_point: Fields
    per_sample: Fields


def _names_of(names: Any) -> list[str]:
    return [names] if isinstance(names, str) else [str(name) for name in names]


def _numbers_of(sample: Mapping[str, Any], number: int) -> dict[str, Array]:
    """Without text, and the offset that Pointcept's Collect gives each sample."""
    if np.prod(np.shape(sample.get("offset", 0))) != 1:
        raise Error(f"sample {number} has an offset of several clouds; collate them one by one")
    given = next((value for value in sample.values() if hasattr(value, "__dlpack__")), None)
    fields = {}
    for key, value in sample.items():
        array = value if is_array(value) else np.asarray(value)
        if key not in ("name", "offset") and is_array(array):
            fields[key] = array if array is value else beside(array, given)
    return fields


def _count_points(fields: Fields) -> int:
    rows = {key: array.shape[0] for key, array in fields.items() if len(array.shape) > 0}
    if known := [rows[key] for key in _POINT_FIELDS if key in rows]:
        return int(known[0])
    if len({rows[key] for key in rows if len(fields[key].shape) > 1}) > 1:
        raise Error(f"any of {rows} may count the points; name the others in per_sample")
    return int(max(rows.values(), default=-1))


def _find_per_sample(samples: list[dict[str, Array]], named: set[str]) -> set[str]:
    if samples and (unknown := named - samples[0].keys()):
        raise Error(f"per_sample names {sorted(unknown)}, but sample 0 has no such field")
    stacked, long = set(named), set()
    for sample in samples:
        fields = {key: array for key, array in sample.items() if key not in named}
        points = _count_points(fields)
        matching = {key for key, array in fields.items() if tuple(array.shape[:1]) == (points,)}
        stacked |= fields.keys() - matching
        long |= matching if points > _MOST_TARGET_ROWS else set()
    if unclear := stacked & long:
        raise Error(
            f"{sorted(unclear)} have a row for each point in only some samples; "
            "filter them with the points, or name them in per_sample"
        )
    return stacked


class Batch:
    """Samples with per-point and per-sample fields. It never changes, and copies no field.

    A *sample* is one scene. A *segment* is what a model takes for one cloud: a sample, or after
    `mix`, several. Make one with `collate` or a `from_` method.
    """

    __module__ = "pointmill"

    def __init__(self, native: Any, per_point: Fields, per_sample: Fields) -> None:
        self._native = native
        self.per_point: Fields = MappingProxyType(dict(per_point))
        self.per_sample: Fields = MappingProxyType(dict(per_sample))
        self._left_out = ""

    def _without(self, given: Iterable[str]) -> Self:
        keys = [key for key in given if key not in self and key not in ("name", "offset")]
        self._left_out = f"left out, as text or of other rows: {', '.join(keys)}" if keys else ""
        return self

    @classmethod
    def _fill(
        cls,
        native: Any,
        names: Sequence[str] = (),
        per_point: Fields | None = None,
        per_sample: Fields | None = None,
    ) -> Self:
        return cls(*native.filled(_names_of(names), dict(per_point or {}), dict(per_sample or {})))

    @classmethod
    def from_offset(cls, offset: Array, **contents: Unpack[Contents]) -> Self:
        """From each cloud's end: [3, 5, 9]."""
        return cls._fill(_native.Batch.from_offset(offset), **contents)

    @classmethod
    def from_indptr(cls, indptr: Array, **contents: Unpack[Contents]) -> Self:
        """From the same after a zero: [0, 3, 5, 9]."""
        return cls._fill(_native.Batch.from_indptr(indptr), **contents)

    @classmethod
    def from_counts(cls, counts: Array, **contents: Unpack[Contents]) -> Self:
        """From each cloud's size: [3, 2, 4]."""
        return cls._fill(_native.Batch.from_counts(counts), **contents)

    @classmethod
    def from_indices(
        cls, batch: Array, clouds: int | None = None, **contents: Unpack[Contents]
    ) -> Self:
        """From each point's cloud: [0, 0, 0, 1, ...]. `clouds` allows for empty ones at the end."""
        return cls._fill(_native.Batch.from_indices(batch, clouds), **contents)

    @classmethod
    def from_padded(
        cls,
        per_point: Fields | Array,
        counts: Array,
        *,
        names: Sequence[str] = (),
        per_sample: Fields | None = None,
    ) -> Self:
        """From fields of [clouds, points, ...]. A bare array becomes the field "feat"."""
        fields = dict(per_point) if isinstance(per_point, Mapping) else {"feat": per_point}
        _, joined, _ = _native.Batch.from_padded(fields, counts)
        return cls.from_counts(counts, names=names, per_point=joined, per_sample=per_sample or {})

    @classmethod
    def from_pointcept(cls, collated: Mapping[str, Any], *, per_sample: Iterable[str] = ()) -> Self:
        """From what Pointcept's `collate_fn` gives. Targets of [B * 3] become [B, 3].

        A field is per point if it has a row for each, unless `per_sample` names it.
        """
        if "offset" not in collated:
            raise Error(
                "the dict has no 'offset'; for each point's cloud, use batch= or from_indices"
            )
        fields = {key: value for key, value in collated.items() if is_array(value)}
        fields["offset"] = collated["offset"]
        # Such as the points before grid sampling, which "origin_offset" divides.
        totals = {
            int(ends[-1]) for key, ends in fields.items() if "offset" in key and len(ends) > 0
        }
        others = totals - {int(end) for end in fields["offset"][-1:]}
        for key in [
            key for key in fields if "offset" not in key and key not in _names_of(per_sample)
        ]:
            if key == "name" or others & set(fields[key].shape[:1]):
                del fields[key]
        names = _names_of(collated.get("name", ()))
        return cls(*_native.Batch.from_pointcept(fields, names, per_sample))._without(collated)

    @classmethod
    def collate(
        cls, samples: Iterable[Mapping[str, Any] | Array], *, per_sample: Iterable[str] = ()
    ) -> Self:
        """Joins per-point fields, and stacks per-sample ones. It never mixes.

        A sample is a dict, whose "name" is kept, or an array, which becomes the field "feat".
        A field is per point if it has a row for each point of every sample, unless `per_sample`
        names it.
        """
        given = [each if isinstance(each, Mapping) else {"feat": each} for each in samples]
        arrays = [_numbers_of(sample, number) for number, sample in enumerate(given)]
        stacked = _find_per_sample(arrays, set(_names_of(per_sample)))
        parts = [
            (
                str(sample.get("name", "")),
                {key: array for key, array in fields.items() if key not in stacked},
                {key: array for key, array in fields.items() if key in stacked},
            )
            for sample, fields in zip(given, arrays, strict=True)
        ]
        return cls(*_native.Batch.collate(parts, arrays[0] if arrays else {}))._without(
            given[0] if given else {}
        )

    @property
    def points(self) -> int:
        return int(self._native.points())

    @property
    def samples(self) -> int:
        return int(self._native.samples())

    @property
    def segments(self) -> int:
        return int(self._native.segments())

    @property
    def names(self) -> list[str]:
        """One for each sample, or none."""
        return list(self._native.names())

    @property
    def offset(self) -> NDArray[np.int64]:
        """Each segment's end."""
        return np.asarray(self._native.offset())

    @property
    def indptr(self) -> NDArray[np.int64]:
        """The same after a zero."""
        return np.asarray(self._native.indptr())

    @property
    def counts(self) -> NDArray[np.int64]:
        """Each segment's size."""
        return np.asarray(self._native.counts())

    @property
    def indices(self) -> NDArray[np.int64]:
        """Each point's segment, which Pointcept and PyG call `batch`."""
        return np.asarray(self._native.indices())

    @property
    def scenes(self) -> list[list[int]]:
        """The samples that each segment holds."""
        return list(self._native.scenes())

    def __getitem__(self, name: str) -> Array:
        fields = {**self.per_point, **self.per_sample}
        if name not in fields:
            raise KeyError(
                f"the batch has no field {name!r}; it has {list(fields)} {self._left_out}".strip()
            )
        return fields[name]

    def __iter__(self) -> Iterator[str]:
        return iter([*self.per_point, *self.per_sample])

    def __contains__(self, name: str) -> bool:
        return name in self.per_point or name in self.per_sample

    def __repr__(self) -> str:
        return f"{self._native.text()}\n  {self._left_out}".rstrip()

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, self._state(lambda array: array)

    def _state(self, convert: Callable[[Array], Array]) -> tuple[Any, ...]:
        per_point, per_sample = (
            {name: convert(array) for name, array in fields.items()}
            for fields in (self.per_point, self.per_sample)
        )
        contents = Contents(names=self.names, per_point=per_point, per_sample=per_sample)
        return self._native.sample_offset(), self.segments, contents

    def map(self, convert: Callable[[Array], Array]) -> "Batch":
        """With every field converted, as by `torch.Tensor.cuda`."""
        return _rebuild(*self._state(convert))

    def pin_memory(self) -> "Batch":
        """For a DataLoader that pins."""
        return self.map(lambda array: array.pin_memory() if hasattr(array, "pin_memory") else array)

    def mix(self, probability: float, seed: int) -> Self:
        """With that probability, joins the segments in pairs, as Pointcept's `mix_prob` does."""
        return type(self)(
            self._native.mix(probability, operator.index(seed)), self.per_point, self.per_sample
        )

    def _values(self, values: Array | str) -> Array:
        return self[values] if isinstance(values, str) else values

    def padded(self, values: Array | str, fill: float = 0) -> Array:
        """From an array or field of [points, ...] to [segments, the most points of one, ...]."""
        return self._native.padded(refuse_gradient(self._values(values)), fill)

    def reduce(
        self,
        values: Array | str,
        reduction: Reduction,
        *,
        out: Array | None = None,
    ) -> Array:
        """From an array or field of [points, ...] to [segments, ...]. An empty segment gives 0."""
        return self._native.reduce(
            refuse_gradient(self._values(values)), reduction_number(reduction), out
        )

    def split(self, results: Array | str, *, per_point: bool | None = None) -> dict[Any, Array]:
        """Each sample's rows or row, by its name, or else by its number.

        `per_point` says which, if the batch has as many points as samples.
        """
        parts = self._native.split(self._values(results), per_point)
        return dict(zip(self.names or range(len(parts)), parts, strict=True))

    def grid_sample(
        self, size: float, *, coordinates: str = "coord", seed: int | None = None
    ) -> "GridSample":
        """Keeps one point of each voxel of each sample: the first, or with a seed, a random one."""
        fields = {**self.per_point, **self.per_sample}
        kept, *maps = self._native.grid_sample(fields, size, coordinates, seed)
        return GridSample(type(self)(*kept), *maps)


def _rebuild(sample_offset: Array, segments: int, contents: Contents) -> Batch:
    batch = Batch.from_offset(sample_offset, **contents)
    while batch.segments > segments:
        batch = batch.mix(1, seed=0)
    return batch


@dataclass(frozen=True)
class GridSample:
    """Voxels are numbered over all samples, so `results[inverse]` has a row for each point."""

    batch: Batch  # With the points that are kept.
    index: Array  # The point that each voxel kept.
    inverse: Array  # Each point's voxel.
    grid_coord: Array  # From 0 in each sample.
    counts: Array  # The points in each voxel.

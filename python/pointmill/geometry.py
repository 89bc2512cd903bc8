"""Sampling and neighbours, on the device that the arrays are on. See docs/networks.md.

Points are [points, channels], with each cloud's end in `offset` or else one cloud, and indices are
then their rows; or they are [clouds, points, channels], and indices count within each cloud.
"""

from . import _native
from ._arrays import Array

__all__ = ["ball_query", "farthest_points", "interpolate", "nearest_neighbours"]


def farthest_points(points: Array, count: int, *, offset: Array | None = None) -> Array:
    """Each cloud's first point, and then always the one that is farthest from those."""
    return _native.farthest_points(points, [(points, offset)], count)


def ball_query(
    points: Array,
    centres: Array,
    radius: float,
    count: int,
    *,
    offset: Array | None = None,
    query_offset: Array | None = None,
    nearest_first: bool = False,
) -> Array:
    """The first `count` points within the radius of each centre. Too few repeat their first."""
    clouds = [(points, offset), (centres, query_offset)]
    return _native.ball_query(points, clouds, radius, count, bool(nearest_first))


def nearest_neighbours(
    points: Array,
    queries: Array,
    count: int,
    *,
    offset: Array | None = None,
    query_offset: Array | None = None,
) -> Array:
    """The `count` nearest points to each query, the nearest first, over up to 256 channels."""
    own = offset if query_offset is None and queries is points else query_offset
    return _native.nearest_neighbours(points, [(points, offset), (queries, own)], count)


def interpolate(
    values: Array,
    points: Array,
    queries: Array,
    *,
    offset: Array | None = None,
    query_offset: Array | None = None,
) -> Array:
    """The values of the three nearest points, weighed by 1 / (squared distance + 1e-8)."""
    return _native.interpolate(values, [(points, offset), (queries, query_offset)])

"""Sampling and neighbours, on the device that the arrays are on. See docs/networks.md.

Points are [points, channels], with each cloud's end in `offset` or else one cloud, and indices are
then their rows; or they are [clouds, points, channels], and indices count within each cloud.
"""

from . import _native
from ._arrays import Array
from ._errors import warn

__all__ = ["ball_query", "farthest_points", "interpolate", "nearest_neighbours"]


_MOST_EXACT = 1e5  # Beyond this, float32 loses centimetres.


def _clouds(
    points: Array, offset: Array | None, queries: Array | None = None, own: Array | None = None
) -> list[tuple[Array, Array | None]]:
    is_wide = str(getattr(points, "dtype", "")).endswith("float64") and 0 not in points.shape
    if is_wide and abs(points).max() > _MOST_EXACT:
        warn("distances are float32, which rounds coordinates this large; subtract an origin first")
    if queries is None:
        return [(points, offset)]
    return [(points, offset), (queries, offset if own is None and queries is points else own)]


def farthest_points(points: Array, count: int, *, offset: Array | None = None) -> Array:
    """Each cloud's first point, and then always the one that is farthest from those."""
    return _native.farthest_points(points, _clouds(points, offset), count)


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
    clouds = _clouds(points, offset, centres, query_offset)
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
    return _native.nearest_neighbours(points, _clouds(points, offset, queries, query_offset), count)


def interpolate(
    values: Array,
    points: Array,
    queries: Array,
    *,
    offset: Array | None = None,
    query_offset: Array | None = None,
) -> Array:
    """The values of the three nearest points, weighed by 1 / (squared distance + 1e-8)."""
    return _native.interpolate(values, _clouds(points, offset, queries, query_offset))

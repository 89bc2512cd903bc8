"""Scans of other formats written as LAS, against laspy."""

from pathlib import Path

import laspy
import numpy as np
import pytest
from las_files import (
    assert_header_is_true,
)
from support import call, room


def converted(model: Path, folder: Path, points: np.ndarray) -> tuple[laspy.LasData, str]:
    np.save(folder / "in.npy", points)
    warnings = call("label", model, folder / "in.npy", "-o", folder / "out.las").stderr
    las = laspy.read(folder / "out.las")
    assert_header_is_true(las)
    return las, warnings


def wide_room(*more: tuple[str, str]) -> np.ndarray:
    plain = room()
    points = np.zeros(
        len(plain), [*((axis, "f8") for axis in "xyz"), *plain.dtype.descr[3:], *more]
    )
    points[list(plain.dtype.fields or ())] = plain
    return points


@pytest.mark.parametrize(("colour", "scale"), [("u1", 1), ("u2", 257), ("f4", 1 / 255)])
def test_colour_is_widened(model: Path, tmp_path: Path, colour: str, scale: float) -> None:
    las, warnings = converted(model, tmp_path, room(colour=colour, scale=scale))
    assert (las.point_format.id, "rounded" in warnings) == (7, False)
    for name in ("red", "green", "blue"):
        np.testing.assert_array_equal(las[name], room()[name].astype(int) * 257)


def test_decimal_coordinates_stay_exact(model: Path, tmp_path: Path) -> None:
    points = wide_room()
    for axis, shift, digits in zip("xyz", (5e5, 54e5, 0), (2, 4, 6), strict=True):
        points[axis] = np.round(points[axis] + shift, digits)
    las, warnings = converted(model, tmp_path, points)
    assert "moves them" not in warnings
    assert list(las.header.scales) == [1e-3, 1e-4, 1e-6]
    for axis, digits in zip("xyz", (2, 4, 6), strict=True):
        np.testing.assert_array_equal(np.round(np.array(las[axis]), digits + 2), points[axis])


def test_other_coordinates_move_as_far_as_is_said(model: Path, tmp_path: Path) -> None:
    points = wide_room()
    points["x"] *= np.pi / 3
    las, warnings = converted(model, tmp_path, points)
    moved = max(np.abs(np.array(las[axis]) - points[axis]).max() for axis in "xyz")
    assert 0 < moved < 1e-9
    assert f"by up to {moved:.2g};" in warnings


def test_other_fields_are_standard_if_they_fit(model: Path, tmp_path: Path) -> None:
    long = "a_name_that_is_longer_than_las_allows"
    more = [
        ("Classification", "f4"),
        ("intensity", "f4"),
        ("id", "u8"),
        ("half", "f2"),
        (long, "i1"),
    ]
    points = wide_room(*more)
    points["Classification"] = points["half"] = points[long] = points["label"]
    points["intensity"] = points["label"] / 12
    points["id"] = 2**64 - 1 - np.arange(len(points), dtype="u8")
    las, warnings = converted(model, tmp_path, points)
    names = {"Classification": "classification", "intensity": "intensity_2", long: long[:32]}
    for name in ("label", *dict(more)):
        np.testing.assert_array_equal(las[names.get(name, name)], points[name])
    assert "'intensity' is written as 'intensity_2'" in warnings
    assert f"is written as '{long[:32]}'" in warnings
    assert set(np.array(las.return_number)) == {1}


@pytest.mark.parametrize(("start", "standard"), [(604_000, False), (3e8, True), (-5e7, True)])
def test_the_kind_of_gps_time_is_declared(
    model: Path, tmp_path: Path, start: float, standard: bool
) -> None:
    points = wide_room(("gps_time", "f8"))
    points["gps_time"] = start + np.arange(len(points))
    las, _ = converted(model, tmp_path, points)
    np.testing.assert_array_equal(las.gps_time, points["gps_time"])
    assert las.header.global_encoding.gps_time_type == standard


def test_points_that_are_not_finite_are_withheld(model: Path, tmp_path: Path) -> None:
    points = room()
    points["x"][0], points["z"][9] = np.nan, np.inf
    las, warnings = converted(model, tmp_path, points)
    assert "the 2 points whose coordinates are not finite" in warnings
    assert list(np.flatnonzero(las.withheld)) == list(np.flatnonzero(las.prediction < 0)) == [0, 9]
    np.testing.assert_array_equal(las.xyz[[0, 9]], las.xyz[[1, 1]])
    np.testing.assert_array_equal(las.label, points["label"])

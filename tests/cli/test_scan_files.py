import csv
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.lib.recfunctions import structured_to_unstructured
from plyfile import PlyData, PlyElement
from support import SHARED, call, failure, needs_shared, predict, report, room, save_ply


# plyfile cannot read back its own big-endian rows that mix lists and numbers. The C++ tests have
# that case, byte for byte.
@pytest.mark.parametrize(
    ("encoding", "lists"),
    [
        ({"text": True}, False),
        ({"text": True}, True),
        ({"byte_order": "<"}, False),
        ({"byte_order": "<"}, True),
        ({"byte_order": ">"}, False),
    ],
)
def test_ply_loses_nothing(model: Path, scan: Path, encoding: dict[str, Any], lists: bool) -> None:
    plain = room()
    fields = [("time", "f8"), *reversed(plain.dtype.descr), ("prediction", "u1"), ("id", "u4")]
    points = np.zeros(len(plain), fields + [("near", "O")] * lists)
    points[list(plain.dtype.fields or ())] = plain
    points["time"] = np.linspace(1e9, 1e9 + 1, len(plain))
    points["id"] = 2**32 - 1 - np.arange(len(plain))
    for index in range(len(plain) * lists):
        points["near"][index] = np.arange(1 + index % 3, dtype="i4")
    faces = np.array([([0, 1, 2], 5), ([5, 4, 3], 7)], [("corners", "i4", 3), ("group", "u1")])
    source = scan.with_name("rich.ply")
    save_ply(source, points, PlyElement.describe(faces, "face"), comments=["a b"], **encoding)

    call("label", model, source, "-o", scan.with_name("out.ply"))
    before, after = PlyData.read(source), PlyData.read(scan.with_name("out.ply"))
    assert (after.text, after.byte_order) == (before.text, before.byte_order)
    assert after.comments == ["a b"]
    for element in before:
        kept = [entry for entry in element.properties if entry.name != "prediction"]
        assert str(after[element.name].properties[: len(kept)]) == str(tuple(kept))
        for entry in kept:
            np.testing.assert_equal(
                list(after[element.name][entry.name]), list(element[entry.name])
            )
    assert after["vertex"].data.dtype.names[-2:] == ("prediction", "confidence")
    np.testing.assert_array_equal(after["vertex"]["prediction"], predict(model, scan))
    assert 0 < after["vertex"]["confidence"].min() < after["vertex"]["confidence"].max() == 1


@pytest.mark.parametrize("layout", ["rows", "columns", "records"])
def test_npy_scans(model: Path, scan: Path, layout: str) -> None:
    points = room()
    matrix = structured_to_unstructured(points, np.float64)
    records = np.dtype([*points.dtype.descr[:-1], ("label", ">i8")], align=True)
    arrays = {
        "rows": matrix,
        "columns": np.asfortranarray(matrix.astype(">f4")),
        "records": points.astype(records),
    }
    np.save(scan.with_name("room.npy"), arrays[layout])
    call("label", model, scan.with_name("room.npy"), "-o", scan.with_name("out.ply"))
    found = PlyData.read(scan.with_name("out.ply"))["vertex"]
    for name in points.dtype.names or ():
        np.testing.assert_array_equal(found[name], points[name])
    np.testing.assert_array_equal(found["prediction"], predict(model, scan))


@pytest.mark.parametrize("kind", ["<i2", "<i4", ">i2", ">i4"])
def test_small_whole_numbers_are_not_wide_text(tmp_path: Path, kind: str) -> None:
    cells = np.random.default_rng(0).integers(40, 100, (2000, 3)).astype(kind)
    np.save(tmp_path / "a.npy", cells)
    save_ply(tmp_path / "a.ply", cells.view([(x, kind) for x in "xyz"])[:, 0], byte_order=kind[0])
    for name in ("a.ply", "a.npy"):
        found = report("inspect", tmp_path / name)
        assert (found["points"], found["min"], found["max"]) == (2000, [40] * 3, [99] * 3)


@pytest.mark.parametrize("row", [b"\r\x40\x41", b"\n\r\0"])
def test_a_binary_ply_header_may_have_returns_alone(tmp_path: Path, row: bytes) -> None:
    lines = ["ply", "format binary_big_endian 1.0", "element vertex 1"]
    lines += [*(f"property uchar {axis}" for axis in "xyz"), "end_header\r"]
    (tmp_path / "a.ply").write_bytes("\r".join(lines).encode() + row)
    expected = list(PlyData.read(tmp_path / "a.ply")["vertex"][0])
    assert report("inspect", tmp_path / "a.ply")["min"] == expected == list(row)


def test_only_a_whole_first_line_marks_ply(tmp_path: Path) -> None:
    (tmp_path / "a.csv").write_text("ply,x,y,z\n7,1.5,2,3\n")
    assert report("inspect", tmp_path / "a.csv")["min"] == [1.5, 2, 3]


def test_inspect_bounds_the_finite_points(tmp_path: Path) -> None:
    np.save(tmp_path / "a.npy", [[1, 2, 3], [np.nan, 9, 9], [-1, 5, 3.5]])
    found = report("inspect", (tmp_path / "a.npy").rename(tmp_path / "any name"))
    assert (found["points"], found["finite"]) == (3, 2)
    assert (found["min"], found["max"]) == ([-1, 2, 3], [1, 5, 3.5])


def test_a_scan_with_no_points(model: Path, tmp_path: Path) -> None:
    scan = save_ply(tmp_path / "a.ply", room(0))
    assert report("inspect", scan)["min"] is None
    assert "no points" in call("label", model, scan, "-o", tmp_path / "out.ply").stderr
    assert len(PlyData.read(tmp_path / "out.ply")["vertex"]) == 0


def test_broken_scans_are_named(scan: Path) -> None:
    whole = scan.read_bytes()
    for content, cause in [(whole[:-1], "cut short"), (b"", "empty"), (b"\1\2", "'ply'")]:
        scan.write_bytes(content)
        message = failure("inspect", scan)
        assert cause in message
        assert str(scan) in message


def real_files() -> list[dict[str, str]]:
    """Those with stated counts. Without the folder, one that is skipped."""
    if not SHARED.exists():
        return [{"file": "none"}]
    lines = (SHARED / "files/expected.tsv").read_text().splitlines()
    return [row for row in csv.DictReader(lines, delimiter="\t") if row["points"] != "-"]


@needs_shared
@pytest.mark.parametrize("row", real_files(), ids=lambda row: row["file"])
def test_files_from_real_tools(row: dict[str, str]) -> None:
    found = report("inspect", SHARED / "files" / row["file"])
    assert (found["points"], found["finite"]) == (int(row["points"]), int(row["finite"]))
    for corner in ("min", "max"):
        assert found[corner] == pytest.approx(list(map(float, row[corner].split())), abs=6e-5)

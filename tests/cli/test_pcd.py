"""PCD, against pypcd4."""

from pathlib import Path

import numpy as np
import pytest
from pypcd4 import Encoding, MetaData, PointCloud
from support import (
    SHARED,
    call,
    failure,
    labelled,
    needs_shared,
    predict,
    report,
    room,
    same_fields,
)

HEADER = """VERSION .7
FIELDS x y z _ rgba moments
SIZE 4 4 4 1 4 2
TYPE F F F U U I
COUNT 1 1 1 4 1 2
WIDTH 2
POINTS 2
DATA {}
"""


def save_pcd(path: Path, encoding: Encoding, colour: str = "f4") -> np.ndarray:
    plain = room()
    points = np.zeros(len(plain), [*plain.dtype.descr[:3], ("rgb", colour), ("label", "i2")])
    points[[*"xyz", "label"]] = plain[[*"xyz", "label"]]
    red, green, blue = (plain[name].astype("u4") for name in ("red", "green", "blue"))
    points["rgb"] = (0x40 << 24 | red << 16 | green << 8 | blue).view(colour)
    header = MetaData(
        fields=points.dtype.names,
        size=(4, 4, 4, 4, 2),
        type=(*"FFF", colour[0].upper(), "I"),
        count=(1,) * 5,
        points=len(points),
        width=len(points) // 40,
        height=40,
        viewpoint=(1, 2, 3, 0, 1, 0, 0),
    )
    PointCloud(header, points).save(path, encoding)
    return np.asarray(PointCloud.from_path(path).pc_data)


@pytest.mark.parametrize("colour", ["f4", "u4"])
@pytest.mark.parametrize("encoding", [Encoding.ASCII, Encoding.BINARY, Encoding.BINARY_COMPRESSED])
def test_nothing_is_lost(model: Path, scan: Path, encoding: Encoding, colour: str) -> None:
    source, output = scan.with_name("a.PCD"), scan.with_name("out.pcd")
    points = save_pcd(source, encoding, colour)
    same_fields(labelled(model, source), room()[["red", "green", "blue", "label"]])
    call("label", model, source, "-o", output)
    found = PointCloud.from_path(output)
    header = found.metadata
    assert (header.data, header.height, header.viewpoint) == (encoding, 40, (1, 2, 3, 0, 1, 0, 0))
    same_fields(found.pc_data, points[[*"xyz", "label"]])
    assert found.pc_data["rgb"].tobytes() == points["rgb"].tobytes()
    np.testing.assert_array_equal(found.pc_data["prediction"], predict(model, source))
    told = call("label", model, source, "-o", scan.with_name("out.ply")).stderr
    assert "grid of 50 by 40" in told
    assert "viewpoint" in told


def test_another_format_gets_packed_colour(model: Path, scan: Path) -> None:
    call("label", model, scan, "-o", scan.with_suffix(".pcd"))
    colour = PointCloud.decode_rgb(PointCloud.from_path(scan.with_suffix(".pcd")).pc_data["rgb"])
    np.testing.assert_array_equal(colour.T, [room()[name] for name in ("red", "green", "blue")])


@pytest.mark.parametrize("encoding", ["binary", "ascii", "utf-16"])
def test_padding_and_counts(model: Path, tmp_path: Path, encoding: str) -> None:
    rows = [([1, 2, 3], [9] * 4, 0xFF102030, [-5, 6]), ([4, 5, 6], [9] * 4, 0x01405060, [7, -8])]
    text = "".join(" ".join(map(str, np.hstack(row))) + "\r\n" for row in rows)
    source = tmp_path / "a"
    if encoding == "binary":
        source.write_bytes(HEADER.format(encoding).encode() + np.array(rows, "3f4,4u1,u4,2i2").data)
    else:
        source.write_text(HEADER.format("ascii") + text, encoding)
    found = labelled(model, source)
    assert list(found)[:-2] == ["moments", *"xyz", "red", "green", "blue", "alpha"]
    assert (found["red"].tolist(), found["alpha"].tolist()) == ([0x10, 0x40], [255, 1])
    assert found["moments"].tolist() == [[-5, 6], [7, -8]]
    call("label", model, source, "-o", tmp_path / "out.pcd")
    again = PointCloud.from_path(tmp_path / "out.pcd")
    assert again.metadata.count == (1, 1, 1, 1, 2, 1, 1)
    assert again.numpy()[0, :6].tolist() == [1, 2, 3, 0xFF102030, -5, 6]


@pytest.mark.parametrize("encoding", [Encoding.ASCII, Encoding.BINARY, Encoding.BINARY_COMPRESSED])
def test_missing_points_are_refused(tmp_path: Path, encoding: Encoding) -> None:
    source = tmp_path / "a.pcd"
    save_pcd(source, encoding)
    whole = source.read_bytes()
    source.write_bytes(whole[: whole.rindex(b"\n", 0, -100)])
    assert "cut short" in failure("inspect", source)
    huge = whole.replace(b"WIDTH 50", b"WIDTH 50000000").replace(b"TS 2000", b"TS 2000000000")
    source.write_bytes(huge)
    assert "2000000000 points" in failure("inspect", source)


def one_point(path: Path, fields: str, sizes: str, types: str, row: str) -> Path:
    path.write_text(
        f"FIELDS x y z {fields}\nSIZE 4 4 4 {sizes}\nTYPE F F F {types}\n"
        f"POINTS 1\nDATA ascii\n1 2 3 {row}\n"
    )
    return path


def test_a_bool_is_a_byte(model: Path, tmp_path: Path) -> None:
    source = one_point(tmp_path / "a.pcd", "rgb seen", "4 1", "U B", "255 1")
    assert labelled(model, source)["seen"].tolist() == [1]


def test_alpha_beside_rgb_stays_a_field(model: Path, tmp_path: Path) -> None:
    source = one_point(tmp_path / "a.pcd", "rgb alpha", "4 1", "U U", f"{0xFF102030} 7")
    call("label", model, source, "-o", tmp_path / "out.pcd")
    found = PointCloud.from_path(tmp_path / "out.pcd")
    assert found.numpy(("rgb", "alpha")).tolist() == [[0xFF102030, 7]]


def test_colour_that_text_has_lost_is_noted(tmp_path: Path) -> None:
    for colour, lost in (("nan", True), ("4.2108e+06", False)):
        notes = report("inspect", one_point(tmp_path / "a.pcd", "rgb", "4", "F", colour))["notes"]
        assert any("'rgb' is nan" in note for note in notes) == lost


def test_no_field_is_written_as_padding(model: Path, tmp_path: Path) -> None:
    (tmp_path / "a.csv").write_text("x,y,z,r,g,b,_\n1.5,2,3,200,0,0,7\n")
    told = call("label", model, tmp_path / "a.csv", "-o", tmp_path / "out.pcd").stderr
    assert "'_' is written as 'unnamed'" in told
    assert PointCloud.from_path(tmp_path / "out.pcd").pc_data["unnamed"].tolist() == [7]


@pytest.mark.parametrize("names", ["x y z", "X Y Z"])
def test_map_coordinates_in_text_keep_their_digits(tmp_path: Path, names: str) -> None:
    (tmp_path / "a.pcd").write_text(f"FIELDS {names}\nPOINTS 1\nDATA ascii\n5400000.123 1 2\n")
    assert report("inspect", tmp_path / "a.pcd")["min"] == [5400000.123, 1, 2]


@needs_shared
def test_a_compressed_file_from_pcl(model: Path, tmp_path: Path) -> None:
    source = SHARED / "files/pcl_office1.pcd"
    call("label", model, source, "-o", tmp_path / "out.pcd")
    before, after = PointCloud.from_path(source), PointCloud.from_path(tmp_path / "out.pcd")
    for name in before.fields:
        assert after.pc_data[name].tobytes() == before.pc_data[name].tobytes()

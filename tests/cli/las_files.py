"""Makes LAS files with laspy, and compares what the program writes with them."""

import io
from pathlib import Path

import laspy
import numpy as np
from laspy.vlrs.vlrlist import VLRList
from plyfile import PlyData
from support import call, room

COUNT = 500
VERSIONS = ["1.1", "1.1", "1.2", "1.2", "1.3", "1.3"] + ["1.4"] * 5


def random_las(
    point_format: int,
    *extra: laspy.ExtraBytesParams,
    count: int = COUNT,
    version: str = "",
    withheld: bool = True,
) -> laspy.LasData:
    """A room in which every other bit is random."""
    header = laspy.LasHeader(version=version or VERSIONS[point_format], point_format=point_format)
    header.scales, header.offsets = np.array([0.001, 0.002, 0.0005]), np.array([5e5, 54e5, 300])
    header.add_extra_dims(list(extra))
    header.vlrs.append(laspy.VLR("someone", 7, "kept", b"\0\1\2"))
    noise = np.random.default_rng(point_format).bytes(count * header.point_format.size)
    records = np.frombuffer(noise, header.point_format.dtype()).copy()
    for axis, scale in zip("xyz", header.scales, strict=True):
        records[axis.upper()] = np.rint(room(count)[axis] / scale)
    if point_format >= 9:
        # With several scanner channels, LASzip and lazrs compress wave packets differently.
        records["classification_flags"] &= 0xCF
    las = laspy.LasData(header, laspy.PackedPointRecord(records, header.point_format))
    if not withheld:
        las.withheld = np.zeros(count, bool)
    if header.version.minor == 4:
        las.evlrs = VLRList([laspy.VLR("someone", 8, "after the points", b"\3" * 70000)])
    return las


def save(las: laspy.LasData, path: Path) -> Path:
    las.write(path)
    return path


def bytes_of(las: laspy.LasData, compress: bool = False) -> bytearray:
    stream = io.BytesIO()
    las.write(stream, do_compress=compress)
    return bytearray(stream.getvalue())


def label(model: Path, scan: Path, output: Path, *flags: object) -> str:
    """Returns the notes and warnings."""
    return call("label", model, scan, "-o", output, "--fill", "colour=128", *flags).stderr


def fields_of(model: Path, scan: Path, output: Path, *flags: object) -> np.ndarray:
    """What the program read, by way of a PLY file."""
    label(model, scan, output, *flags)
    return np.asarray(PlyData.read(output)["vertex"].data)


def records_of(records: list[laspy.VLR] | None) -> list[tuple[str, int, bytes]]:
    return [
        (entry.user_id, entry.record_id, bytes(entry.record_data_bytes()))
        for entry in records or []
        if entry.user_id not in ("copc", "laszip encoded")
        and (entry.user_id, entry.record_id) != ("LASF_Spec", 4)
    ]


def assert_header_is_true(las: laspy.LasData) -> None:
    assert las.header.point_count == len(las.points)
    np.testing.assert_array_equal(las.header.mins, las.xyz.min(axis=0))
    np.testing.assert_array_equal(las.header.maxs, las.xyz.max(axis=0))
    slots = 15 if las.header.version.minor == 4 else 5
    returns = np.bincount(las.return_number, minlength=16)[1 : slots + 1]
    np.testing.assert_array_equal(las.header.number_of_points_by_return[:slots], returns)


def assert_nothing_lost(before: laspy.LasData, after: laspy.LasData) -> None:
    """The output has the same header and bytes, and after them the two new fields."""
    for name in ("version", "uuid", "system_identifier", "creation_date", "file_source_id"):
        assert getattr(after.header, name) == getattr(before.header, name)
    assert after.header.global_encoding.value == before.header.global_encoding.value
    assert after.point_format.id == before.point_format.id
    np.testing.assert_array_equal(after.header.scales, before.header.scales)
    np.testing.assert_array_equal(after.header.offsets, before.header.offsets)
    assert records_of(after.vlrs) == records_of(before.vlrs)
    assert records_of(after.evlrs) == records_of(before.evlrs)
    names = [*before.point_format.dimension_names, "prediction", "confidence"]
    assert list(after.point_format.dimension_names) == names
    old, new = (las.points.array.view("u1").reshape(len(las.points), -1) for las in (before, after))
    np.testing.assert_array_equal(new[:, :-8], old)
    assert_header_is_true(after)

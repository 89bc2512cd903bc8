"""LAS, LAZ and COPC, against laspy."""

import io
import json
import shutil
import struct
import subprocess
from pathlib import Path

import laspy
import lazrs
import numpy as np
import pytest
from las_files import (
    COUNT,
    assert_header_is_true,
    assert_nothing_lost,
    bytes_of,
    fields_of,
    label,
    random_las,
    save,
)
from laspy import ExtraBytesParams
from support import PROGRAM, SHARED, call, failure, labelled, needs_shared, predict, report


@pytest.mark.parametrize("point_format", range(11))
@pytest.mark.parametrize("suffix", [".las", ".laz"])
def test_every_format_is_read_and_kept(
    model: Path, tmp_path: Path, point_format: int, suffix: str
) -> None:
    before = random_las(point_format, ExtraBytesParams("own", "i2"))
    if "wavepacket_offset" in before.point_format.dimension_names:
        before.wavepacket_offset >>= 12  # PLY has no 64-bit integers.
    scan = save(before, tmp_path / f"in{suffix}")
    read = fields_of(model, scan, tmp_path / "out.ply")
    names = ["x", "y", "z", *list(before.point_format.dimension_names)[3:]]
    assert list(read.dtype.names or ())[:-2] == names
    for name in names:
        np.testing.assert_array_equal(read[name], np.array(before[name]), name)

    label(model, scan, tmp_path / f"out{suffix}")
    after = laspy.read(tmp_path / f"out{suffix}")
    assert after.header.are_points_compressed == (suffix == ".laz")
    assert_nothing_lost(laspy.read(scan), after)
    for name in ("prediction", "confidence"):
        np.testing.assert_array_equal(after[name], read[name])


def test_extra_bytes_have_scales_and_arrays(model: Path, tmp_path: Path) -> None:
    before = random_las(
        7,
        ExtraBytesParams("depth", "u2", scales=[0.25], offsets=[-3]),
        ExtraBytesParams("normal", "3i1", scales=[0.5, 0.25, 2], offsets=[0, 1, 2]),
        ExtraBytesParams("blob", "5u1"),
    )
    read = fields_of(model, save(before, tmp_path / "in.las"), tmp_path / "out.ply")
    np.testing.assert_array_equal(read["depth"], np.array(before.depth))
    for name, size in (("normal", 3), ("blob", 5)):
        columns = np.stack([read[f"{name}_{index}"] for index in range(size)], axis=1)
        np.testing.assert_array_equal(columns, np.array(before[name]))


@pytest.mark.parametrize(
    ("kind", "mark"),
    [("u1", 255), ("i2", -9999), ("u8", 2**64 - 1), ("i8", -(2**62)), ("f4", -0.1), ("f8", -0.1)],
)
def test_no_data_is_nan(model: Path, tmp_path: Path, kind: str, mark: float) -> None:
    las = random_las(
        7,
        ExtraBytesParams("plain", kind, no_data=[mark]),
        ExtraBytesParams("scaled", kind, scales=[0.5], offsets=[3], no_data=[mark]),
        ExtraBytesParams("pair", "2" + kind, no_data=np.array([mark, 1], kind)),
    )
    numbers = np.arange(COUNT) % 5
    stored = numbers.astype(kind)
    stored[numbers == 0] = mark
    las.points.array["plain"] = las.points.array["scaled"] = stored
    las.points.array["pair"] = np.stack([numbers, numbers], axis=1)
    scan = save(las, tmp_path / "in.las")
    read = labelled(model, scan)
    expected = np.where(numbers == 0, np.nan, numbers)
    np.testing.assert_array_equal(read["plain"], expected)
    np.testing.assert_array_equal(read["scaled"], expected * 0.5 + 3)
    np.testing.assert_array_equal(read["pair_0"], numbers.astype(kind), strict=True)
    np.testing.assert_array_equal(read["pair_1"], np.where(numbers == 1, np.nan, numbers))
    assert "100 of its points have no data in 'plain'" in label(model, scan, tmp_path / "out.las")
    assert_nothing_lost(laspy.read(scan), laspy.read(tmp_path / "out.las"))


def test_no_data_does_not_round_large_integers(model: Path, tmp_path: Path) -> None:
    las = random_las(7, ExtraBytesParams("id", "u8", no_data=[0]))
    las.points.array["id"][3] = 0
    scan = save(las, tmp_path / "in.las")
    np.testing.assert_array_equal(labelled(model, scan)["id"], las.points.array["id"], strict=True)
    assert "keep the number that says so" in str(report("inspect", scan)["notes"])


def test_too_long_a_description_is_void(model: Path, tmp_path: Path) -> None:
    height, width = ExtraBytesParams("height", "u1"), ExtraBytesParams("width", "u1")
    las = random_las(2, width)
    both = random_las(2, height, width).vlrs.get("ExtraBytesVlr")[0].record_data_bytes()
    las.vlrs.append(laspy.VLR("both_here", 4, "", both))
    data = bytes_of(las).replace(b"LASF_Spec", b"not_known").replace(b"both_here", b"LASF_Spec")
    (tmp_path / "in.las").write_bytes(data)
    read = labelled(model, tmp_path / "in.las")
    assert "height" not in read
    np.testing.assert_array_equal(read["ExtraBytes"], las.width)


def las_1_0(path: Path, classes: np.ndarray) -> Path:
    las = random_las(1)
    las.points.array["raw_classification"] = classes
    data = bytes_of(las)
    data[25] = 0
    path.write_bytes(data)
    return path


def test_a_class_of_las_1_0_has_eight_bits(model: Path, tmp_path: Path) -> None:
    classes = np.arange(COUNT) % 256
    scan = las_1_0(tmp_path / "in.las", classes)
    read = fields_of(model, scan, tmp_path / "out.ply")
    np.testing.assert_array_equal(read["classification"], classes)
    assert not any(read[flag].any() for flag in ("synthetic", "key_point", "withheld"))
    assert read["prediction"].min() >= 0
    label(model, scan, tmp_path / "out.las")
    assert_nothing_lost(laspy.read(scan), laspy.read(tmp_path / "out.las"))


def test_a_class_of_las_1_0_never_becomes_flags(model: Path, tmp_path: Path) -> None:
    scan, output = las_1_0(tmp_path / "in.las", np.full(COUNT, 130)), tmp_path / "out.las"
    words = ["label", model, scan, "-o", output, "--fill", "colour=128"]
    assert "0 to 31, and not 130" in failure(*words, "--class-colours")
    every = ",".join(f"{entry['name']}=6" for entry in report(*words)["classes"])
    for flags in ([], ["--class-colours"]):
        call(*words, "--class-map", every, *flags)
        assert set(laspy.read(output).points.array["raw_classification"]) == {6}


def test_undocumented_bytes_are_kept(model: Path, tmp_path: Path) -> None:
    before = random_las(2, ExtraBytesParams("secret", "9u1"))
    (tmp_path / "in.las").write_bytes(bytes_of(before).replace(b"LASF_Spec", b"not_known"))
    label(model, tmp_path / "in.las", tmp_path / "out.las")
    after = laspy.read(tmp_path / "out.las")
    np.testing.assert_array_equal(
        np.hstack([after["ExtraBytes"], after["ExtraBytes1"]]), before.points.array["secret"]
    )
    np.testing.assert_array_equal(after.prediction, predict(model, tmp_path / "in.las"))


def test_labelling_again_replaces_the_fields(model: Path, tmp_path: Path) -> None:
    before = random_las(3, ExtraBytesParams("prediction", "u1"), ExtraBytesParams("own", "u8"))
    label(model, save(before, tmp_path / "in.las"), tmp_path / "once.las")
    label(model, tmp_path / "once.las", tmp_path / "twice.las")
    after = laspy.read(tmp_path / "once.las")
    assert list(after.point_format.extra_dimension_names) == ["own", "prediction", "confidence"]
    np.testing.assert_array_equal(after.own, before.own)
    np.testing.assert_array_equal(after.prediction, predict(model, tmp_path / "in.las"))
    assert (tmp_path / "twice.las").read_bytes() == (tmp_path / "once.las").read_bytes()


@pytest.mark.parametrize(("point_format", "suffix"), [(5, ".las"), (5, ".laz"), (10, ".las")])
def test_waveforms_are_kept(model: Path, tmp_path: Path, point_format: int, suffix: str) -> None:
    data = bytes_of(random_las(point_format))
    waves = struct.pack("<H16sHQ32s", 0, b"LASF_Spec", 65535, 200, b"") + bytes(range(200))
    struct.pack_into("<Q", data, 227, len(data))
    data[243] += point_format == 10
    (tmp_path / "in.las").write_bytes(data + waves)
    label(model, tmp_path / "in.las", tmp_path / f"out{suffix}")
    written = (tmp_path / f"out{suffix}").read_bytes()
    assert written[struct.unpack_from("<Q", written, 227)[0] :] == waves
    assert written.count(waves) == 1


@pytest.mark.parametrize(("before", "after"), [(0, 2), (1, 3), (3, 3), (4, 5), (6, 7), (9, 10)])
def test_classes_and_colours_set_the_standard_fields(
    model: Path, tmp_path: Path, before: int, after: int
) -> None:
    old = random_las(before, ExtraBytesParams("own", "u4"), withheld=False)
    flags = ["--class-colours", "--class-map", "table=31,floor=2", "--json"]
    words = [model, save(old, tmp_path / "in.las"), "-o", tmp_path / "out.las", *flags]
    classes = json.loads(call("label", *words, "--fill", "colour=128").stdout)["classes"]
    new = laspy.read(tmp_path / "out.las")
    assert new.point_format.id == after
    chosen = [new.prediction == 7, new.prediction == 1]
    assert np.any(chosen)
    expected = np.select(chosen, [31, 2], np.array(old.classification, int))
    np.testing.assert_array_equal(new.classification, expected)
    colours = np.array([entry["colour"] for entry in classes])[new.prediction] * 257
    np.testing.assert_array_equal(np.stack([new.red, new.green, new.blue], axis=1), colours)
    for name in set(old.point_format.dimension_names) - {"classification", "red", "green", "blue"}:
        np.testing.assert_array_equal(np.array(new[name]), np.array(old[name]), name)


def test_a_class_past_five_bits_is_an_error(model: Path, tmp_path: Path) -> None:
    scan = save(random_las(3, withheld=False), tmp_path / "in.las")
    commonest = np.bincount(predict(model, scan)).argmax()
    name = report("label", model, scan, "-o", tmp_path / "a.npy")["classes"][commonest]["name"]
    error = failure("label", model, scan, "-o", tmp_path / "out.las", "--class-map", f"{name}=32")
    assert "0 to 31, and not 32" in error
    assert not (tmp_path / "out.las").exists()


def test_a_class_file_has_whole_records(model: Path, tmp_path: Path) -> None:
    label(model, save(random_las(8), tmp_path / "in.las"), tmp_path / "out.laz", "--class-files")
    whole = laspy.read(tmp_path / "out.laz")
    files = sorted((tmp_path / "out_classes").iterdir())
    assert len(files) == 13
    for index, part in enumerate(map(laspy.read, files)):
        assert (
            part.points.array.tobytes() == whole.points[whole.prediction == index].array.tobytes()
        )
        if len(part.points) > 0:
            assert_header_is_true(part)


def test_a_class_file_claims_no_range_of_the_whole(model: Path, tmp_path: Path) -> None:
    scan = save(random_las(8, ExtraBytesParams("own", "i2")), tmp_path / "in.las")
    label(model, scan, tmp_path / "out.las", "--class-files")
    whole, part = (
        laspy.read(path).vlrs.get("ExtraBytesVlr")[0].extra_bytes_structs[0]
        for path in (tmp_path / "out.las", min((tmp_path / "out_classes").iterdir()))
    )
    assert whole.max is not None
    assert (part.min, part.max) == (None, None)


def test_many_chunks_are_decoded_in_order(model: Path, tmp_path: Path) -> None:
    before = random_las(0, count=210_000)
    label(model, save(before, tmp_path / "in.laz"), tmp_path / "out.laz")
    assert_nothing_lost(before, laspy.read(tmp_path / "out.laz"))


def test_copc_has_chunks_of_any_size(model: Path, tmp_path: Path) -> None:
    before = random_las(7)
    before.evlrs = None
    before.vlrs.insert(0, laspy.VLR("cop_", 1, "", bytes(160)))
    chunking = lazrs.LazVlr.new_for_compression(7, 0, True)
    before.vlrs.append(laspy.VLR("laszip encode_", 22204, "", chunking.record_data()))
    head = bytes_of(before)[: -COUNT * 36].replace(b"cop_", b"copc").replace(b"encode_", b"encoded")
    head[104] |= 128
    stream = io.BytesIO()
    stream.write(head)
    compressor = lazrs.LasZipCompressor(stream, chunking)
    for chunk in np.split(before.points.array, [7, 300]):
        compressor.compress_many(chunk.tobytes())
        compressor.finish_current_chunk()
    compressor.done()
    (tmp_path / "in.copc.laz").write_bytes(stream.getvalue())

    assert report("inspect", tmp_path / "in.copc.laz")["format"] == "COPC 1.4, point format 7"
    assert "COPC's index" in label(model, tmp_path / "in.copc.laz", tmp_path / "out.laz")
    after = laspy.read(tmp_path / "out.laz")
    assert [entry.user_id for entry in after.vlrs] == ["someone", "LASF_Spec"]
    np.testing.assert_array_equal(
        after.points.array[list(before.points.array.dtype.names)]
        .astype(before.points.array.dtype)
        .tobytes(),
        before.points.array.tobytes(),
    )


@pytest.mark.parametrize("suffix", [".las", ".laz"])
def test_no_points(model: Path, tmp_path: Path, suffix: str) -> None:
    label(model, save(random_las(7, count=0), tmp_path / f"in{suffix}"), tmp_path / f"out{suffix}")
    after = laspy.read(tmp_path / f"out{suffix}")
    assert len(after.prediction) == 0
    assert [*after.header.mins, *after.header.maxs] == [0] * 6
    assert report("inspect", tmp_path / f"out{suffix}")["points"] == 0


@pytest.mark.parametrize(
    ("point_format", "compress", "place", "code", "value", "cause"),
    [
        (3, False, 25, "B", 9, "it is LAS 1.9"),
        (3, False, 94, "H", 100, "claims 100 bytes"),
        (3, False, 96, "I", 2**31, "points start at byte"),
        (3, False, 100, "I", 2**32 - 1, "run into its points"),
        (3, False, 104, "B", 11, "point format is 11"),
        (3, False, 105, "H", 0, "records have 0 bytes"),
        (3, False, 107, "I", 2**31 - 1, f"it holds {COUNT}"),
        (3, False, 107, "I", 0, f"it holds {COUNT}"),
        (3, False, 131, "d", 0, "has scale 0"),
        (7, False, 107, "I", 3, "counts both"),
        (7, False, 235, "Q", 2**63, "records start at byte"),
        (7, False, 243, "I", 2**32 - 1, "run past its end"),
        (7, False, 247, "Q", 2**64 - 1, "the limit is"),
        (3, True, 104, "B", 130, "does not suit the point format"),
        (3, True, 107, "I", 2**31 - 1, "that its header counts"),
        (3, True, 107, "I", COUNT + 1, "damaged"),
        (3, True, 107, "I", COUNT - 1, "last chunk"),
        (7, True, 247, "Q", COUNT + 1, "that its header counts"),
    ],
)
def test_damage_is_refused(
    tmp_path: Path, point_format: int, compress: bool, place: int, code: str, value: int, cause: str
) -> None:
    data = bytes_of(random_las(point_format), compress)
    struct.pack_into("<" + code, data, place, value)
    (tmp_path / "bad.las").write_bytes(data)
    assert cause in failure("inspect", tmp_path / "bad.las")


def test_an_item_with_no_version_is_refused(tmp_path: Path) -> None:
    data = bytes_of(random_las(3), compress=True)
    data[struct.unpack_from("<I", data, 96)[0] - 2] = 0
    (tmp_path / "bad.laz").write_bytes(data)
    assert "no version" in failure("inspect", tmp_path / "bad.laz")


@pytest.mark.parametrize("point_format", [3, 7])
@pytest.mark.parametrize("part", ["points", "table"])
def test_coded_bytes_out_of_range_are_refused(tmp_path: Path, point_format: int, part: str) -> None:
    data = bytes_of(random_las(point_format), compress=True)
    start = struct.unpack_from("<I", data, 96)[0]
    record = struct.unpack_from("<H", data, 105)[0]
    sizes = 4 * (11 + record - 36) if point_format == 7 else 0
    table = struct.unpack_from("<q", data, start)[0]
    place = start + 8 + record + sizes if part == "points" else table + 8
    data[place : place + 4] = b"\xff" * 4
    (tmp_path / "bad.laz").write_bytes(data)
    assert "damaged" in failure("inspect", tmp_path / "bad.laz")


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("size", [100, 250, 5000])
def test_a_cut_file_is_refused(tmp_path: Path, compress: bool, size: int) -> None:
    (tmp_path / "cut.las").write_bytes(bytes_of(random_las(3), compress)[:size])
    assert "cut short" in failure("inspect", tmp_path / "cut.las")


def test_the_program_alone_reads_las(tmp_path: Path) -> None:
    alone = shutil.copy(PROGRAM, tmp_path)
    scan = save(random_las(2), tmp_path / "in.las")
    output = subprocess.check_output([alone, "inspect", scan, "--json"])
    assert json.loads(output)["points"] == COUNT


@needs_shared
@pytest.mark.parametrize("scan", sorted(SHARED.glob("files/*.la[sz]")), ids=lambda path: path.name)
def test_real_files_are_kept(model: Path, tmp_path: Path, scan: Path) -> None:
    # Taken as millimetres, a landscape has few enough windows to be quick.
    label(model, scan, tmp_path / "out.laz", "--units", "mm")
    assert_nothing_lost(laspy.read(scan), laspy.read(tmp_path / "out.laz"))

"""What a LAS file says of its frame: reference systems, units and withheld points."""

import struct
from pathlib import Path

import laspy
import numpy as np
import pytest
from las_files import (
    bytes_of,
    label,
    random_las,
    save,
)
from support import call, failure, predict


def geo_keys(*keys: tuple[int, int]) -> laspy.VLR:
    rows = [(1, 1, 0, len(keys)), *((key, 0, 1, value) for key, value in keys)]
    return laspy.VLR("LASF_Projection", 34735, "", np.array(rows, "<u2").tobytes())


def wkt(text: str) -> laspy.VLR:
    return laspy.VLR("LASF_Projection", 2112, "", text.encode() + b"\0")


DEGREES = 'GEOGCS["a [b]",DATUM["c",SPHEROID["d",6378137,298.2]],UNIT["degree",0.01745]]'
FEET = f'PROJCS["e",{DEGREES},PARAMETER["f",3],UNIT["foot",0.3048,AUTHORITY["EPSG","9002"]]]'
FEET_2 = (
    'PROJCRS["a", BASEGEOGCRS["b", ANGLEUNIT["degree", 0.01745]],\n'
    'CONVERSION["c", PARAMETER["d", 0, LENGTHUNIT["metre", 1]]],\n'
    'AXIS["x", east, LENGTHUNIT["foot", 0.3048]]]'
)


@pytest.mark.parametrize("system", [geo_keys((1024, 1), (3076, 9002)), wkt(FEET), wkt(FEET_2)])
def test_the_reference_system_gives_the_units(
    model: Path, tmp_path: Path, system: laspy.VLR
) -> None:
    las = random_las(2)
    in_metres = predict(model, save(las, tmp_path / "metres.las"))
    las.vlrs.append(system)
    data = bytes_of(las)
    struct.pack_into("<3d", data, 131, *(las.header.scales / 0.3048))
    (tmp_path / "feet.las").write_bytes(data)
    assert np.mean(predict(model, tmp_path / "feet.las") == in_metres) >= 0.995


def test_keys_past_their_count_are_not_read(model: Path, tmp_path: Path) -> None:
    las = random_las(2)
    stale = geo_keys((3076, 9001)).record_data + struct.pack("<4H", 3076, 0, 1, 9002)
    las.vlrs.append(laspy.VLR("LASF_Projection", 34735, "", stale))
    scan = save(las, tmp_path / "in.las")
    assert "metres, as the file says" in label(model, scan, tmp_path / "out.las")


def test_the_header_chooses_between_two_reference_systems(model: Path, tmp_path: Path) -> None:
    las = random_las(2, version="1.4")
    las.vlrs += [wkt(DEGREES), geo_keys((1024, 1), (3076, 9001))]
    las.header.global_encoding.wkt = False
    assert "metres, as the file says" in label(
        model, save(las, tmp_path / "keys.las"), tmp_path / "out.las"
    )
    las.header.global_encoding.wkt = True
    assert "longitude" in failure(
        "label", model, save(las, tmp_path / "wkt.las"), "-o", tmp_path / "out.las"
    )


@pytest.mark.parametrize("point_format", [2, 7])
def test_withheld_points_change_no_other(model: Path, tmp_path: Path, point_format: int) -> None:
    las = random_las(point_format)
    withheld = np.arange(len(las.points)) % 7 == 0
    las.withheld = withheld
    las.Z = np.where(withheld, -200_000, las.Z)
    found = predict(model, save(las, tmp_path / "all.las"))
    las.points = las.points[~withheld]
    assert np.all(found[withheld] == -1)
    np.testing.assert_array_equal(
        found[~withheld], predict(model, save(las, tmp_path / "rest.las"))
    )


@pytest.mark.parametrize(
    ("system", "cause"),
    [
        (wkt(DEGREES), "longitude"),
        (geo_keys((1024, 2)), "longitude"),
        (geo_keys((3076, 9001), (4099, 9003)), "one unit"),
        (wkt(f'COMPD_CS["a",{FEET},VERT_CS["b",UNIT["metre",1]]]'), "one unit"),
    ],
)
def test_unlike_axes_are_not_labelled(
    model: Path, tmp_path: Path, system: laspy.VLR, cause: str
) -> None:
    las = random_las(2)
    las.vlrs.append(system)
    scan = save(las, tmp_path / "in.las")
    assert cause in failure("label", model, scan, "-o", tmp_path / "out.las")
    call("label", model, scan, "-o", tmp_path / "out.las", "--units", "m")

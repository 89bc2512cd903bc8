"""NPZ, Pointcept's folders, .bin files and the vertices of meshes."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.recfunctions import structured_to_unstructured
from support import call, failure, labelled, predict, report, room, same_fields


def arrays() -> dict[str, np.ndarray]:
    points = room()
    return {
        "coord": structured_to_unstructured(points[[*"xyz"]]),
        "color": structured_to_unstructured(points[["red", "green", "blue"]]),
        "segment": points["label"],
        "features": np.arange(2 * len(points)).reshape(-1, 2),
    }


def save_folder(path: Path, **named: np.ndarray) -> None:
    path.mkdir()
    for name, array in named.items():
        np.save(path / name, array)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed, save_folder])
def test_named_arrays_come_back(model: Path, scan: Path, save: Callable[..., None]) -> None:
    source = scan.with_name("room" if save is save_folder else "room.npz")
    save(source, **arrays(), pose=np.eye(4), title=np.array("office"))
    told = call("label", model, source, "-o", scan.with_name("out.npz")).stderr
    assert "array 'pose'" in told
    assert "array 'title'" in told
    found = np.load(scan.with_name("out.npz"))
    for name, array in arrays().items():
        np.testing.assert_array_equal(found[name], array, strict=True)
    np.testing.assert_array_equal(found["prediction"], predict(model, scan))
    assert report("eval", model, source)["accuracy"] == report("eval", model, scan)["accuracy"]


def test_arrays_that_make_no_scan(tmp_path: Path) -> None:
    np.savez(tmp_path / "a", a=np.eye(3), b=np.eye(3))
    assert "its arrays are: a, b" in failure("inspect", tmp_path / "a.npz")
    np.savez(tmp_path / "a", points=np.eye(3), rgb=np.ones((2, 3)))
    assert "there are 3 points" in failure("inspect", tmp_path / "a.npz")


def test_a_folder_gives_its_scans_alone(model: Path, scan: Path) -> None:
    folder = scan.parent
    save_folder(folder / "pointcept", **arrays())
    np.savetxt(folder / "text.TXT", room())
    (folder / "README.txt").write_text("Rooms\n\nTaken in 2024, with 3 scanners.\n")
    (folder / "config.json").write_text("[\n1, 2, 3,\n4, 5, 6\n]")
    (folder / "weights.bin").write_bytes(np.random.default_rng(0).bytes(4000))
    np.save(folder / "predictions.npy", room()["label"])
    scans = report("label", model, folder, "-o", folder / "out")["scans"]
    assert [Path(each["input"]).name for each in scans] == ["pointcept", "room.ply", "text.TXT"]


@pytest.mark.parametrize("others", [["intensity"], ["intensity", "ring"], ["red", "green", "blue"]])
def test_bin_files_are_told_apart_by_content(tmp_path: Path, others: list[str]) -> None:
    random = np.random.default_rng(0)
    axes = random.normal(size=(600, 3)).astype("f4") * 20  # Any of the widths divides it.
    rest = random.integers(0, 32, (600, len(others))) / (32 if len(others) == 1 else 1)
    np.hstack([axes, rest]).astype("f4").tofile(tmp_path / "a.BIN")
    found = report("inspect", tmp_path / "a.BIN")
    assert [field["name"] for field in found["fields"]] == [*"xyz", *others]
    assert (found["points"], found["max"]) == (600, axes.max(axis=0).tolist())


def test_a_bin_file_with_no_evidence_needs_columns(tmp_path: Path) -> None:
    np.random.default_rng(0).random((600, 3), np.float32).tofile(tmp_path / "a.bin")
    assert "--columns" in failure("inspect", tmp_path / "a.bin")
    assert report("inspect", tmp_path / "a.bin", "--columns", "x,y,z")["points"] == 600


CORNERS = np.array([[0, 0, 0], [1.5, 0, 0], [0, 2, 0], [0, 0, -1]])
FACES = [[0, 1, 2], [2, 1, 3]]


def lines(form: str, rows: np.ndarray = CORNERS) -> str:
    return "".join(form.format(*row) + "\r\n" for row in rows)


def binary_stl() -> bytes:
    triangles = np.zeros(2, [("normal", "3f4"), ("corners", "f4", (3, 3)), ("spare", "u2")])
    triangles["corners"] = CORNERS[FACES]
    return b"solid".ljust(80) + np.uint32(2).tobytes() + triangles.tobytes()


def ascii_stl() -> str:
    facet = "facet normal 0 0 1\nouter loop\n{}endloop\nendfacet\n"
    facets = [facet.format(lines("vertex {} {} {}", CORNERS[face])) for face in FACES]
    return f"solid a\n{''.join(facets)}endsolid a\n"


MESHES = {
    "OBJ": "# a\no b\n" + lines("v {} {} {} 0.5 0.25 1\nvn 0 0 1") + "f 1 2 3\n",
    "ModelNet": "OFF4 1 0\n" + lines("{} {} {}") + "3 0 1 2\n",
    "COFF": "COFF\n# a\n4 1 0\n" + lines("{} {} {} 128 64 255 255") + "3 0 1 2\n",
    "NOFF": "NOFF\n4 1 0\n" + lines("{} {} {} 0 0 1") + "3 0 1 2\n",
    "ASCII STL": ascii_stl(),
    "binary STL": binary_stl(),
}


@pytest.mark.parametrize("kind", MESHES)
def test_meshes_give_their_vertices(model: Path, tmp_path: Path, kind: str) -> None:
    content, source = MESHES[kind], tmp_path / "mesh"
    source.write_bytes(content.encode() if isinstance(content, str) else content)
    fill = "--fill", "colour=128"
    found = labelled(model, source, *fill)
    same_fields(found, np.rec.fromarrays(list(CORNERS.T), names="x,y,z"))
    expected = {"OBJ": ("green", 0.25), "COFF": ("green", 64), "NOFF": ("nz", 1)}
    if kind in expected:
        assert found[expected[kind][0]].tolist() == [expected[kind][1]] * 4
    assert "faces" in call("label", model, source, "-o", tmp_path / "out.ply", *fill).stderr


@pytest.mark.parametrize("kind", ["OBJ", "ASCII STL", "binary STL"])
def test_meshes_give_their_normals(model: Path, tmp_path: Path, kind: str) -> None:
    a, b, c = CORNERS[FACES].swapaxes(0, 1)
    first, second = np.cross(b - a, c - a)
    expected = np.array([first, first + second, first + second, second])
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    faces = "f 1//4 2//3 3//2\nf 3//2 2//3 4//1\n"
    obj = lines("v {} {} {}") + lines("vn {} {} {}", expected[::-1]) + faces
    content, source = obj if kind == "OBJ" else MESHES[kind], tmp_path / "mesh"
    source.write_bytes(content.encode() if isinstance(content, str) else content)
    found = labelled(model, source, "--fill", "colour=128")
    np.testing.assert_allclose(np.c_[found["nx"], found["ny"], found["nz"]], expected, atol=1e-6)


def test_the_normals_of_an_array_are_no_colour(tmp_path: Path) -> None:
    rows = np.random.default_rng(0).normal(size=(50, 6))
    rows[:, 3:] /= np.linalg.norm(rows[:, 3:], axis=1, keepdims=True)
    np.save(tmp_path / "a.npy", rows)
    fields = report("inspect", tmp_path / "a.npy")["fields"]
    assert [field["name"] for field in fields] == ["x", "y", "z", "nx", "ny", "nz"]


def test_one_wild_colour_gets_a_warning(tmp_path: Path) -> None:
    points = room(colour="u2")
    points["red"][7] = 60_000
    np.save(tmp_path / "a.npy", points)
    assert "sees it as black" in " ".join(report("inspect", tmp_path / "a.npy")["warnings"])


def test_files_that_are_passed_over_are_named(model: Path, scan: Path) -> None:
    other = scan.with_name("hall.ptx")
    other.write_text("2\n2\n")
    found = report("label", model, scan.parent, "-o", scan.parent / "out")
    assert found["passed_over"] == [str(other)]


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.off", b"OFF\n2000000000 0 0\n1 2 3\n"), ("a.stl", binary_stl()[:-1])],
    ids=["OFF", "STL"],
)
def test_short_meshes_are_refused(tmp_path: Path, name: str, content: bytes) -> None:
    (tmp_path / name).write_bytes(content)
    assert "cut short" in failure("inspect", tmp_path / name)

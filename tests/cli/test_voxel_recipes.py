"""Recipes with a grid, against NumPy."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, call, failure, labelled, report, save_model
from voxel_scans import (
    box_room,
    centre_shift,
    dome,
    grid_sample,
    linear_part,
    probabilities_of,
    save_mesh,
    save_regressor,
    save_scan,
    save_transformer,
    save_voxel_model,
    vertex_normals,
)

STEPS = ["reading", "normals", "grid_sampling", "network", "mapping_back", "writing"]

CONFIG = """
save_path = 'exp/rooms'  # it's saved
size = 0.1
model = dict(type='DefaultSegmentor', backbone=dict(type='SpUNet-v1m1', in_channels=6))
data = dict(
    num_classes=3,
    names=['low', "high", 'other'],
    train=dict(transform=[dict(type='RandomRotate', angle=[-1 / 64, 1 / 64])]),
    val=dict(
        type='DefaultDataset',
        transform=[
            dict(type='CenterShift', apply_z=True),
            dict(type='Copy', keys_dict={'segment': 'origin_segment'}),
            dict(type='GridSample', grid_size=size, mode='train', return_grid_coord=True),
            dict(type='CenterShift', apply_z=False),
            dict(type='NormalizeColor'),
            dict(type='ToTensor'),
            dict(type='Collect', keys=('coord', 'grid_coord'), feat_keys=('color', 'coord')),
        ]))
open('ran', 'w')
"""


def changed(**keys):
    return "--recipe", json.dumps({"extends": "default", **keys})


def predicted(model, scan, *flags):
    fields = labelled(model, scan, "--probabilities", *flags)
    shares = np.stack([v for k, v in fields.items() if k.startswith("probability_")], axis=1)
    np.testing.assert_array_equal(fields["confidence"], shares.max(axis=1))
    found = fields["prediction"] >= 0
    np.testing.assert_array_equal(fields["prediction"][found], shares.argmax(axis=1)[found])
    return shares


def expected(scan, keys, size, black=0, fragments=False, classes=13):
    coord = centre_shift(scan["coord"], with_z=True)
    cells, members = grid_sample(coord, size)
    sums = np.zeros((len(coord), classes))
    for turn in range(max(map(len, members)) if fragments else 1):
        kept = [own[turn % len(own)] for own in members]
        parts = {
            "coord": centre_shift(coord[kept], with_z=False),
            "color": scan["color"][kept] / 255 * (1 - black) + black,
            "normal": scan["normal"][kept],
        }
        shares = probabilities_of(np.hstack([parts[key] for key in keys]), cells, classes)
        for own, point, row in zip(members, kept, shares, strict=True):
            sums[point if fragments else own] += row
    return sums / sums.sum(axis=1, keepdims=True)


def same(found, wanted):
    np.testing.assert_allclose(found, wanted, atol=2e-5)


@pytest.fixture
def model(tmp_path):
    return save_voxel_model(tmp_path / "model.onnx", 6)


@pytest.fixture
def scan(tmp_path):
    return save_scan(tmp_path / "room.npz", box_room())


def test_preset_says_what_it_assumes(model, scan, tmp_path):
    same(predicted(model, scan), expected(box_room(), ["color", "normal"], 0.02))
    result = call("label", model, scan, "-o", tmp_path / "out.ply", "--json")
    for words in (
        "grid of 0.02 m; the model gets red, green, blue, nx, ny, nz, with colour from 0 to 1",
        "assumed: features, grid.size, colour, scene, classes;",
        "normals are read from the file",
        "time: reading",
    ):
        assert words in result.stderr
    assert "warning" not in result.stderr
    told = json.loads(result.stdout)
    assert (told["recipe"], told["classes"][2]["name"]) == ("pointcept", "wall")
    assert list(told["seconds"]) == STEPS
    assert all(seconds > 0 for seconds in told["seconds"].values())


@pytest.mark.parametrize("how", ["one pass", "flag", "key"])
def test_changed_keys_and_fragments(tmp_path, scan, how):
    model = save_voxel_model(tmp_path / "nine.onnx", 9, 5)
    keys = ["normal", "coord", "color"]
    flags = changed(features=keys, colour=[-1, 1], grid={"size": 0.2, "fragments": how == "key"})
    flags += ("--fragments",) * (how == "flag")
    same(predicted(model, scan, *flags), expected(box_room(), keys, 0.2, -1, how != "one pass", 5))
    assert "assumed: scene;" in call("label", model, scan, "-o", tmp_path / "a.npy", *flags).stderr


def test_frames_and_points_that_are_not_finite(model, tmp_path):
    room = box_room()
    # Off the faces of the cells, where a change of unit would round either way.
    room["coord"] = room["coord"] + np.random.default_rng(5).normal(0, 1e-3, (3000, 3))
    stored = {key: array.copy() for key, array in room.items()}
    for key, scale in ("coord", 1000), ("normal", 1):
        stored[key] = room[key][:, [0, 2, 1]] * [scale, scale, -scale]
    stored["normal"][0, 1] = np.nan
    scan = save_scan(tmp_path / "turned.npz", stored)
    found = predicted(model, scan, "--units", "mm", "--up", "y")
    assert not found[0].any()
    same(found[1:], expected({k: v[1:] for k, v in room.items()}, ["color", "normal"], 0.02))


def test_split_scans_and_shared_batches(model, tmp_path):
    rooms = [box_room(600 + 300 * seed, seed) for seed in range(3)]
    flags = *changed(grid={"size": 0.2}), "--fragments"
    wanted = [expected(room, ["color", "normal"], 0.2, fragments=True) for room in rooms]
    joined = {key: np.concatenate([room[key] for room in rooms]) for key in rooms[0]}
    joined["room"] = np.repeat([0, 1, 2], [600, 900, 1200])
    scan = save_scan(tmp_path / "all.npz", joined)
    same(predicted(model, scan, *flags, "--split-by", "room"), np.vstack(wanted))

    for number, room in enumerate(rooms):
        save_scan(tmp_path / f"rooms/{number}.npz", room)
    words = "label", model, tmp_path / "rooms", "-o", tmp_path / "out", *flags
    call(*words)
    for number, shares in enumerate(wanted):
        same(np.load(tmp_path / f"out/{number}.npz")["confidence"], shares.max(axis=1))
    assert {scan["status"] for scan in report(*words, "--resume")["scans"]} == {"skipped"}
    right = np.vstack(wanted).argmax(axis=1) == joined["label"]
    accuracy = report("eval", model, tmp_path / "rooms", *flags)["accuracy"]
    assert accuracy == pytest.approx(100 * right.mean())


def test_estimated_normals(model, tmp_path):
    room = box_room(8000)
    bare = save_scan(tmp_path / "bare.npz", {k: v for k, v in room.items() if k != "normal"})
    told = call("label", model, bare, "-o", tmp_path / "a.npy").stderr
    assert "estimated from neighbours" in told
    assert "blue, nx, ny, nz," in told
    logs = np.log(predicted(model, bare) / expected(room, ["color", "normal"], 0.02))
    # Wrong normals at the edges shift the scores of all points alike.
    logs -= np.median(logs - logs[:, :1], axis=0) + logs[:, :1]
    place = room["coord"] - room["coord"].min(axis=0)
    is_flat = (np.minimum(place, place.max(axis=0) - place) < 0.2).sum(axis=1) == 1
    assert is_flat.sum() > 3000
    assert np.abs(logs[is_flat]).max() < 1e-3


def test_parts_cover_the_scan(model, tmp_path):
    # To this model, a part only shifts the scores of all its points alike.
    room = box_room(1500)
    scan = save_scan(tmp_path / "room.npz", room)
    flags = changed(grid={"size": 0.05, "part": 600})
    told = call("label", model, scan, "-o", tmp_path / "a.npy", *flags).stderr
    parts = int(re.search(r"cut into (\d+) overlapping parts", told)[1])
    logs = np.log(predicted(model, scan, *flags) / expected(room, ["color", "normal"], 0.05))
    shifts = logs[:, 1:3] - logs[:, :1]
    firsts = (np.abs(shifts[:, None] - shifts).max(axis=2) < 1e-3).argmax(axis=1)
    assert 2 < len(set(firsts)) <= parts

    room["coord"][0, 0] += 5000
    told = call("label", model, save_scan(scan, room), "-o", tmp_path / "a.npy").stderr
    assert "cut into 2 overlapping parts" in told
    assert np.load(tmp_path / "a.npy").min() >= 0
    room["coord"][0, 0] = 1e7
    assert "--trim" in failure("label", model, save_scan(scan, room), "-o", tmp_path / "a.npy")
    assert (labelled(model, scan, "--trim")["prediction"] < 0).nonzero()[0].tolist() == [0]


def test_config_is_read_and_kept(tmp_path, scan):
    model = save_voxel_model(tmp_path / "exp/model/best.onnx", 6, 3)
    config = tmp_path / "exp/config.py"
    wanted = [expected(box_room(), ["color", "coord"], 0.1, black, classes=3) for black in (0, -1)]
    config.write_text(CONFIG)
    same(predicted(model, scan), wanted[1])
    result = call("label", model, scan, "-o", "a.npy", "--json", cwd=tmp_path)
    assert "assumed: colour;" in result.stderr
    assert [each["name"] for each in json.loads(result.stdout)["classes"]] == [
        "low",
        "high",
        "other",
    ]
    assert not (tmp_path / "ran").exists()

    code = tmp_path / "exp/code/pointcept/datasets/transform.py"
    code.parent.mkdir(parents=True)
    code.write_text("class NormalizeColor:\n    color = color / 255\n\nclass Other: / 127.5 - 1\n")
    call("build", model, "-o", tmp_path / "kept.engine")
    code.unlink()
    config.write_text(CONFIG + "amp_dtype = 'float16'\n")
    moved = config.rename(tmp_path / "moved.py")
    same(predicted(model, scan, "--recipe", moved), wanted[0])
    same(predicted(tmp_path / "kept.engine", scan), wanted[0])
    assert "assumed" not in call("label", "kept.engine", scan, "-o", "a.npy", cwd=tmp_path).stderr


def test_config_gives_the_backbones_settings(tmp_path, scan):
    model = save_transformer(tmp_path / "exp/model/best.safetensors")
    config, settings = tmp_path / "exp/config.py", model.with_name("config.json")
    config.write_text(CONFIG)
    usual = predicted(model, scan)
    settings.write_text('{"enc_patch_size": 48, "enc_num_head": [2], "order": "hilbert"}')
    wanted = predicted(model, scan)
    assert np.abs(wanted - usual).max() > 0.01

    # The constructor's patch size is not the published configs'.
    backbone = "'PT-v3m1', enc_mode=True, enc_num_head=(2, ), order=['hilbert'], qk_scale=None"
    config.write_text(CONFIG.replace("'SpUNet-v1m1'", backbone))
    settings.unlink()
    np.testing.assert_array_equal(predicted(model, scan), wanted)
    config.write_text(config.read_text().replace("(2, )", "heads()"))
    assert 'computes "enc_num_head"' in failure("inspect", model)
    settings.write_text('{"enc_num_head": 2}')
    np.testing.assert_array_equal(predicted(model, scan), wanted)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("'ToTensor'", "'AlignJaw'", 'the transform "AlignJaw"'),
        ("size = 0.1", "size = 0.1\nif small:\n    size = 0.2", "grid_size of its GridSample"),
        ("open(", "data['val']['transform'].pop(", "data.val is computed"),
        ("('color', 'coord')", "('color', 'displacement')", '"displacement"'),
        ("'grid_coord'), feat", "'segment'), feat", "has no grid_coord"),
        ("'low', ", "", "names 2 classes, and the model has 3"),
        ("]))", "])", "ends inside brackets"),
    ],
)
def test_config_that_cannot_be_followed(tmp_path, scan, old, new, message):
    model = save_voxel_model(tmp_path / "model.onnx", 6, 3)
    (tmp_path / "config.py").write_text(CONFIG.replace(old, new))
    assert message in failure("label", model, scan, "-o", tmp_path / "a.npy")
    call("label", model, scan, "-o", tmp_path / "a.npy", "--recipe", "pointcept")


def test_empty_and_tiny_scans(model, tmp_path):
    for count in 0, 1, 2:
        room = {key: array[:count] for key, array in box_room().items() if key != "normal"}
        fields = labelled(model, save_scan(tmp_path / "tiny.npz", room), "--fragments")
        assert (fields["prediction"] >= 0).sum() == count


def test_misfits_are_told(model, scan, tmp_path):
    words = "label", model, scan, "-o", tmp_path / "a.npy"
    assert "no other within 6 cells" in call(*words, *changed(grid={"size": 0.001})).stderr
    assert "under 64 voxels" in call(*words, *changed(grid={"size": 5})).stderr
    assert "has no grid" in failure(*words, "--recipe", "s3dis")
    assert "'grid.sise' is unknown" in failure(*words, *changed(grid={"sise": 1}))
    assert "has 3 features" in failure(*words, *changed(features=["coord"]))
    plain = "label", save_model(tmp_path / "plain.onnx"), *words[2:]
    assert "no input 'grid_coord'" in failure(*plain, "--recipe", "pointcept")
    assert "--fragments is for voxel models" in failure(*plain, "--fragments")


def test_calibration_and_overflow(model, scan, tmp_path):
    for seed in range(3):
        save_scan(tmp_path / f"rooms/{seed}.npz", box_room(1000, seed))
    engine = tmp_path / "a.engine"
    flags = "-o", engine, "--pin", "*=int8", "--min-agreement", 10, *changed(grid={"size": 0.1})
    for data, clouds in (scan, (3, 1)), (tmp_path / "rooms", (2, 1)):
        search = report("build", model, "--calibrate", data, *flags)["search"]
        assert (search["calibration_clouds"], search["held_out_clouds"]) == clouds

    # Its cells are far beyond those of calibration, and it shares a batch with the others.
    wide = box_room(1000)
    wide["coord"][:, 0] *= 50
    save_scan(tmp_path / "rooms/wide.npz", wide)
    scans = report("label", engine, tmp_path / "rooms", "-o", tmp_path / "out")["scans"]
    assert ["ran in fp32" in each["notes"][0] for each in scans] == [False, False, False, True]


def test_objects_with_estimated_normals(tmp_path):
    model = save_voxel_model(tmp_path / "model.onnx", 6, 3, per_point=False)
    normal = np.random.default_rng(6).normal(size=(4000, 3))
    normal /= np.linalg.norm(normal, axis=1, keepdims=True)
    coord = 20 * normal + [100, 50, 0]
    scan = save_scan(tmp_path / "ball.npz", {"coord": coord})
    flags = changed(grid={"size": 0.05, "centre": "corner", "scale": 2}, output="positions")
    call("label", model, scan, "-o", tmp_path / "out", *flags)
    centre = coord.mean(axis=0)
    radius = np.linalg.norm(coord - centre, axis=1).max()
    placed = (coord - centre) / radius
    cells, members = grid_sample(placed.astype("f4"), 0.05)
    kept = [own[0] for own in members]
    corner = placed[kept].min(axis=0)
    y = linear_part(np.hstack([(placed[kept] - corner) / 2, normal[kept]]), cells, 3)
    result = json.loads((tmp_path / "out/ball.json").read_text())
    assert result["points"] == len(cells)
    position = (np.abs(y).mean(axis=0) * 2 + corner) * radius + centre
    np.testing.assert_allclose(result["values"]["position"], position, atol=0.1)


def test_regression_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/objects.md").read_text().split("## A voxel regressor")[1]
    recipe, line = (re.search(f"```{kind}\n(.*?)\n```", page, re.S)[1] for kind in ("json", "sh"))
    Path("jaw.json").write_text(recipe)
    words = line.split()[1:]
    words[1] = save_regressor(Path(words[1]).with_suffix(".safetensors"))
    meshes = {f"patient_{n}/upper{end}": dome(n) for n, end in enumerate([".obj", ".off", ".ply"])}
    for name, mesh in meshes.items():
        save_mesh(Path("jaws", name), *mesh)
    assert "normals are taken from its faces" in call(*words).stderr

    for name, (vertices, faces) in meshes.items():
        placed = ((vertices - vertices.mean(axis=0)) / 30).astype("f4")
        cells, members = grid_sample(placed, json.loads(recipe)["grid"]["size"])
        kept = [own[0] for own in members]
        np.save("feat.npy", np.hstack([placed, vertex_normals(vertices, faces)])[kept].astype("f4"))
        np.save("cells.npy", cells.astype("f4"))
        call("run", words[1], "feat.npy", "--input", "grid_coord=cells.npy", "-o", "row.npy")
        result = json.loads(Path("results", name).with_suffix(".json").read_text())
        position = np.load("row.npy").ravel() * 30 + vertices.mean(axis=0)
        np.testing.assert_allclose(result["values"]["landmark"], position, atol=1e-3)

    Path("jaws/patient_1/upper.off").write_text("OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 7\n")
    assert "a face has the vertex 7, and there are 3" in call(*words, code=1).stderr

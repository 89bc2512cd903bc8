"""Classifiers and regressors, against NumPy and ONNX Runtime."""

import csv
import json
import os
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.lib.recfunctions import unstructured_to_structured
from onnx import helper, numpy_helper
from support import SHARED, call, failure, needs_shared, report, save_ply

SPHERE = {"centre": "mean", "scale": "sphere"}


def save_head(path: Path, inputs: int, outputs: int, last: str = "Identity") -> Path:
    """Features, their mean over the cloud, and a linear head."""
    random = np.random.default_rng(2)
    weights = [
        numpy_helper.from_array(random.normal(size=shape).astype(np.float32), name)
        for name, shape in (("first", (inputs, 32)), ("head", (32, outputs)))
    ]
    nodes = [
        helper.make_node("MatMul", ["points", "first"], ["y"]),
        helper.make_node("Relu", ["y"], ["features"]),
        helper.make_node("ReduceMean", ["features"], ["pooled"], axes=[1], keepdims=0),
        helper.make_node("MatMul", ["pooled", "head"], ["row"]),
        helper.make_node(last, ["row"], ["result"]),
    ]
    ports = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)]
        for name, shape in (("points", [1, "n", inputs]), ("result", [1, outputs]))
    ]
    graph = helper.make_graph(nodes, "head", ports[0], ports[1], weights)
    opsets = [helper.make_opsetid("", 13)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return path


def row_of(model: Path, features: np.ndarray) -> np.ndarray:
    session = onnxruntime.InferenceSession(model)
    return np.asarray(session.run(None, {"points": features[None].astype("f4")})[0][0], "f8")


def shape(seed: int, count: int = 300) -> np.ndarray:
    random = np.random.default_rng(seed)
    return np.asarray(random.gamma(2, size=(count, 3)) * random.uniform(-3, 3, 3) + 5)


def sphere_of(points: np.ndarray) -> tuple[np.ndarray, float]:
    centre = points.mean(axis=0)
    return centre, float(np.linalg.norm(points - centre, axis=1).max())


def normalised(points: np.ndarray) -> np.ndarray:
    centre, radius = sphere_of(points)
    return np.asarray((points - centre) / radius)


def position_of(model: Path, points: np.ndarray) -> np.ndarray:
    centre, radius = sphere_of(points)
    return np.asarray(row_of(model, normalised(points)) * radius + centre)


def save(path: Path, points: np.ndarray, names: str = "x y z") -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return save_ply(path, unstructured_to_structured(points, names=names.split()))


def save_json(path: Path, value: object) -> Path:
    path.write_text(json.dumps(value))
    return path


def label(model: Path, *words: object, code: int = 0) -> list[dict[str, Any]]:
    output = model.with_name("results.json")
    call("label", model, *words, "-o", output, code=code)
    return list(json.loads(output.read_text())["objects"])


@pytest.fixture
def regressor(tmp_path: Path) -> Path:
    return save_head(tmp_path / "regressor.onnx", 3, 3)


@pytest.fixture
def jaws(tmp_path: Path) -> Path:
    for index in range(4):
        save(tmp_path / f"jaws/jaw{index}.ply", shape(index, 100 + 70 * index))
    return tmp_path / "jaws"


@pytest.mark.parametrize("last", ["Identity", "Softmax", "LogSoftmax"])
def test_modelnet40_takes_the_first_points_and_normals(tmp_path: Path, last: str) -> None:
    model = save_head(tmp_path / "model.onnx", 6, 40, last)
    points = np.c_[shape(0, 1500), normalised(shape(1, 1500))]
    (result,) = label(model, save(tmp_path / "a.ply", points, "x y z NormalX NormalY NormalZ"))
    scores = row_of(model, np.c_[normalised(points[:1024, :3]), points[:1024, 3:]])
    weights = scores if last == "Softmax" else np.exp(scores)
    np.testing.assert_allclose(result["scores"], scores, atol=1e-5)
    assert (result["name"], result["points"], result["prediction"]) == ("a", 1024, scores.argmax())
    assert result["confidence"] == pytest.approx(weights.max() / weights.sum(), abs=1e-5)
    bare = save(tmp_path / "bare.ply", shape(0))
    assert "x,y,z,nx,ny,nz" in failure("label", model, bare, "-o", tmp_path / "bare.json")


def test_the_first_points_of_a_sorted_scan_get_a_warning(tmp_path: Path) -> None:
    model = save_head(tmp_path / "model.onnx", 3, 40)
    points = np.random.default_rng(0).uniform(size=(5000, 3))
    for order, warns in ((points[:, 0].argsort(), True), (np.arange(5000), False)):
        scan = save(tmp_path / "a.ply", points[order])
        said = call("label", model, scan, "-o", tmp_path / "out.json").stderr
        assert ("only a part of the object" in said) == warns


def farthest(points: np.ndarray, count: int) -> np.ndarray:
    chosen = [0]
    while len(chosen) < count:
        chosen.append(np.linalg.norm(points[:, None] - points[chosen], axis=2).min(axis=1).argmax())
    return points[chosen]


def test_each_step_matches_numpy(regressor: Path, tmp_path: Path) -> None:
    points = shape(0)
    scan = save(tmp_path / "a.ply", np.insert(points, [0, 7], [[np.nan] * 3, [1, np.inf, 1]], 0))
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    cases: list[tuple[dict[str, object], np.ndarray]] = [
        ({"centre": "none", "scale": "none"}, points),
        ({"scale": 8}, (points - points.mean(axis=0)) / 8),
        ({"centre": "bounds", "scale": "bounds"}, (points - middle) / (points - middle).max()),
        ({"sample": "first", "points": 50}, normalised(points)[:50]),
        ({"sample": "farthest", "points": 20}, farthest(normalised(points), 20)),
        ({"sample": "random", "points": 400}, normalised(points)),
        (
            {"sample": "first", "points": 400, "fewer": "repeat"},
            np.resize(normalised(points), (400, 3)),
        ),
    ]
    for steps, features in cases:
        recipe = save_json(tmp_path / "r.json", {"object": SPHERE | steps, "values": [*"abc"]})
        (result,) = label(regressor, scan, "--recipe", recipe)
        assert result["points"] == len(features)
        found = list(result["values"].values())
        np.testing.assert_allclose(found, row_of(regressor, features), rtol=1e-5, atol=1e-5)


def test_a_draw_depends_on_the_seed_alone(regressor: Path, jaws: Path) -> None:
    steps = SPHERE | {"sample": "random", "points": 90}
    flags = ["--recipe", save_json(jaws.parent / "r.json", {"object": steps, "output": "values"})]
    together = label(regressor, jaws, *flags, "--threads", 1)
    assert label(regressor, *sorted(jaws.iterdir(), reverse=True), *flags)[::-1] == together
    assert label(regressor, jaws / "jaw2.ply", *flags) == [together[2]]
    assert label(regressor, jaws / "jaw2.ply", *flags, "--seed", 1) != [together[2]]
    assert together[2]["points"] == 90


def test_positions_return_to_the_scans_frame(tmp_path: Path) -> None:
    model = save_head(tmp_path / "model.onnx", 3, 7)
    values = [{"name": "tip", "kind": "position"}, "age", {"name": "axis", "kind": "direction"}]
    steps = {"centre": "mean", "scale": 10}
    recipe = {"object": steps, "expects": {"units": "mm"}, "values": values}
    points = shape(0)
    row = row_of(model, (points - points.mean(axis=0)) / 10)
    far = np.array([500000.0, 5400000, 300])

    def y_up(vectors: np.ndarray) -> np.ndarray:
        return np.asarray(vectors[..., [0, 2, 1]] * [1, 1, -1])

    scan = save(tmp_path / "a.ply", y_up(points) / 10 + far)
    flags = ["--recipe", save_json(tmp_path / "r.json", recipe), "--units", "cm", "--up", "y"]
    found = label(model, scan, *flags)[0]["values"]
    tip = y_up(row[:3] * 10 + points.mean(axis=0)) / 10 + far
    np.testing.assert_allclose(found["tip"], tip, rtol=0, atol=1e-5)
    np.testing.assert_allclose([found["age"], *found["axis"]], [row[3], *y_up(row[4:])], atol=1e-5)


def test_three_numbers_are_no_position_until_one_says_so(regressor: Path, jaws: Path) -> None:
    output = jaws.parent / "out.json"
    assert "--recipe position" in call("label", regressor, jaws, "-o", output).stderr
    found = json.loads(output.read_text())["objects"][0]["values"].values()
    np.testing.assert_allclose([*found], row_of(regressor, normalised(shape(0, 100))), atol=1e-5)


def test_colour_and_fields_are_features(regressor: Path, tmp_path: Path) -> None:
    extra = np.random.default_rng(0).integers(0, 256, (300, 2))
    scan = save(tmp_path / "a.ply", np.c_[shape(0), extra], "x y z red heat")
    recipe = {"features": ["field:heat", "z", "red"], "object": SPHERE, "output": "values"}
    (result,) = label(regressor, scan, "--recipe", save_json(tmp_path / "r.json", recipe))
    features = np.c_[extra[:, 1], normalised(shape(0))[:, 2], extra[:, 0] / 255]
    np.testing.assert_allclose([*result["values"].values()], row_of(regressor, features), 1e-4)


def test_a_file_may_hold_many(regressor: Path, tmp_path: Path) -> None:
    clouds = np.stack([shape(seed, 50_000) for seed in range(4)])  # More than one batch.
    np.save(tmp_path / "array.npy", clouds)
    mixed = np.c_[clouds[:2, :9].transpose(1, 0, 2).reshape(-1, 3), [7, 3] * 9]
    scans = [tmp_path / "array.npy", save(tmp_path / "mixed.ply", mixed, "x y z cloud")]
    expected = {f"array/{index}": cloud for index, cloud in enumerate(clouds)}
    expected |= {"mixed/3": clouds[1, :9], "mixed/7": clouds[0, :9]}
    results = label(regressor, *scans, "--recipe", "position")
    assert [result["name"] for result in results] == list(expected)
    for result, cloud in zip(results, expected.values(), strict=True):
        np.testing.assert_allclose(
            result["values"]["position"], position_of(regressor, cloud), 1e-3
        )


def test_bad_objects_stop_no_others(regressor: Path, tmp_path: Path) -> None:
    flat = shape(0) * [1, 1, 0]
    for name, points in (("empty", flat[:0]), ("flat", flat), ("one", flat[:1])):
        save(tmp_path / f"in/{name}.ply", points)
    (tmp_path / "in/torn.ply").write_bytes((tmp_path / "in/flat.ply").read_bytes()[:-9])
    empty, good, one, torn = label(regressor, tmp_path / "in", "--recipe", "position", code=1)
    assert "no points" in empty["error"]
    assert "in one place" in one["error"]
    assert "torn.ply" in torn["error"]
    np.testing.assert_allclose(good["values"]["position"], position_of(regressor, flat), 1e-4)


def test_names_stay_text_and_apart(regressor: Path, tmp_path: Path) -> None:
    stems = ["=1+1", 'a,"b"\nc', os.fsdecode(b"caf\xe9"), "x/same", "y/same"]
    for stem in stems:
        save(tmp_path / f"in/{stem}.ply", shape(0))
    dots = save(tmp_path / "...ply", np.c_[shape(0), np.zeros(300)], "x y z cloud")
    words = ["label", regressor, tmp_path / "in", "--recipe", "position", "-o"]
    names = [stem.replace(os.fsdecode(b"\xe9"), r"\xe9") for stem in stems]
    results = label(regressor, tmp_path / "in", "--recipe", "position")
    assert [result["name"] for result in results] == names
    call(*words, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["name"] for row in rows] == ["'=1+1", *names[1:]]
    assert [float(rows[0][f"position_{axis}"]) for axis in "xyz"] == results[0]["values"][
        "position"
    ]
    assert report("eval", *words[1:-1], "--targets", tmp_path / "out.csv")["mse"] == 0
    call(*words, tmp_path / "out")
    for stem, result in zip(stems, results, strict=True):
        assert json.loads((tmp_path / f"out/{stem}.json").read_text()) == result
    call("label", regressor, dots, "-o", tmp_path / "inner")
    assert (tmp_path / "inner/...ply/0.json").exists()


def test_shards_and_resume_fill_a_folder(regressor: Path, jaws: Path) -> None:
    words = ["label", regressor, jaws, "-o", jaws.parent / "out"]
    call(*words, "--shard", "1/2")
    assert sorted(os.listdir(jaws.parent / "out")) == ["jaw1.json", "jaw3.json"]
    assert report(*words, "--resume")["objects"] == 2
    assert len(os.listdir(jaws.parent / "out")) == 4
    save(jaws / "jaw1.ply", shape(7))
    assert report(*words, "--resume")["objects"] == 1


def test_refusals_name_the_cause(regressor: Path, model: Path, jaws: Path) -> None:
    recipe = save_json(jaws.parent / "r.json", {"object": SPHERE, "values": ["a"]})
    words = [jaws / "jaw0.ply", "-o", jaws.parent / "out.json"]
    assert "1 numbers" in failure("label", regressor, *words, "--recipe", recipe)
    assert "row for each point" in failure("label", model, *words, "--recipe", "position")
    assert "needs a folder" in failure("label", regressor, *words, "--resume")
    assert ".json file" in failure("label", regressor, words[0], "-o", jaws.parent / "out.ply")
    save_json(recipe, {"object": SPHERE, "output": "values"})
    before = recipe.read_text()
    failure("label", regressor, jaws, "--recipe", recipe, "-o", recipe)
    assert recipe.read_text() == before
    save_json(recipe, {"object": SPHERE | {"sample": "some"}, "output": "values"})
    assert "'object.sample' must be" in failure("label", regressor, *words, "--recipe", recipe)
    steps = SPHERE | {"sample": "first", "points": 101, "fewer": "refuse"}
    save_json(recipe, {"object": steps, "output": "values"})
    assert "fewer than 101" in failure("label", regressor, *words, "--recipe", recipe)


def test_accuracy_from_folders_fields_and_targets(tmp_path: Path) -> None:
    model = save_head(tmp_path / "model.onnx", 3, 4)
    classes = ["cup", "bed", "car", "door"]
    flags = ["--recipe", save_json(tmp_path / "r.json", {"object": SPHERE, "classes": classes})]
    guessed = np.array([row_of(model, normalised(shape(seed))).argmax() for seed in range(5)])
    truth = (guessed + np.array([0, 0, 0, 1, 2])) % 4
    by_class = np.mean([(guessed == truth)[truth == each].mean() for each in set(truth)]) * 100
    for seed, own in enumerate(truth):
        save(tmp_path / f"sorted/{classes[own]}/test/{seed}.ply", shape(seed))
        save(tmp_path / f"plain/{seed}.ply", shape(seed))
        save(tmp_path / f"field/{seed}.ply", np.c_[shape(seed), np.full(300, own)], "x y z label")
    named = save_json(tmp_path / "t.json", {seed: classes[own] for seed, own in enumerate(truth)})
    for folder, *more in (["sorted"], ["field"], ["plain", "--targets", str(named)]):
        found = report("eval", model, tmp_path / folder, *flags, *more)
        assert [found["accuracy"], found["mean_class_accuracy"]] == pytest.approx([60, by_class])
    assert "named after no class" in failure("eval", model, tmp_path / "plain", *flags)


def test_errors_of_positions_from_any_targets(regressor: Path, jaws: Path) -> None:
    targets = shape(9, 4)
    errors = [position_of(regressor, shape(i, 100 + 70 * i)) for i in range(4)] - targets
    expected = [np.mean(errors**2), np.linalg.norm(errors, axis=1).mean()]
    folder = jaws.parent
    named = {f"jaw{index}": targets[index].tolist() for index in (2, 0, 3, 1)}
    np.save(folder / "rows.npy", targets)
    np.save(folder / "flat.npy", targets.ravel())
    save_json(folder / "t.json", named)
    (folder / "t.csv").write_text("".join(f"{k},{x},{y},{z}\n" for k, (x, y, z) in named.items()))
    lines = ["Z;Name;X;Y", "", *(f'{z};"{k}";{x};{y}' for k, (x, y, z) in named.items())]
    (folder / "excel.csv").write_text("\r\n".join(lines).replace(".", ","), encoding="utf-16")
    words = ["eval", regressor, jaws, "--recipe", "position", "--targets"]
    rows = "".join(f"{k},{z},{x},{y}\n" for k, (x, y, z) in named.items())
    (folder / "units.csv").write_text("name,Z (mm),X (mm),Y (mm)\n" + rows)
    for name in ("rows.npy", "flat.npy", "t.json", "t.csv", "excel.csv", "units.csv"):
        found = report(*words, folder / name)
        assert [found["mse"], found["mean_distance"]] == pytest.approx(expected, rel=1e-5)
    for wrong, message in ((targets[:3], "4 samples need 12"), (targets.T, "3 numbers each")):
        np.save(folder / "rows.npy", wrong)
        assert message in failure(*words, folder / "rows.npy")
    assert "'more'" in failure(*words, save_json(folder / "t.json", named | {"more": [0, 0, 0]}))
    del named["jaw1"]
    assert "sample 'jaw1'" in failure(*words, save_json(folder / "t.json", named))
    assert "--targets" in failure(*words[:-1])
    call("label", *words[1:-1], "-o", folder / "results.json")
    assert "write them as CSV" in failure(*words, folder / "results.json")


def test_a_recipe_may_be_given_as_indented_text(regressor: Path, jaws: Path) -> None:
    text = '\n  {"extends": "position"}\n'
    given, named = (label(regressor, jaws, "--recipe", each) for each in (text, "position"))
    assert given == named


def test_an_engine_calibrates_on_objects_and_keeps_the_recipe(regressor: Path, jaws: Path) -> None:
    engine = jaws.parent / "model.engine"
    flags = ["--recipe", "position", "--points", 64, "--clouds", 1]
    patients = shutil.copytree(jaws, jaws.parent / "patients/7").parent
    assert "patients/*/" in failure(
        "build", regressor, *flags, "--calibrate", patients, "-o", engine
    )
    call("build", regressor, *flags, "--calibrate", jaws, "-o", engine)
    found = label(engine, jaws)[0]["values"]["position"]
    np.testing.assert_allclose(found, position_of(regressor, shape(0, 100)), rtol=0.02)


def test_a_cast_calibrates_on_normalised_objects(regressor: Path, tmp_path: Path) -> None:
    clouds = np.stack([shape(seed) * 40 + 900 for seed in range(12)])
    np.save(tmp_path / "many.npy", clouds)
    flags = ["--precision", "int8", "--recipe", "position", "--max-error", 0.05]
    cast = tmp_path / "cast.onnx"
    call("cast", regressor, "--calibrate", tmp_path / "many.npy", *flags, "-o", cast)
    assert "QuantizeLinear" in {node.op_type for node in onnx.load(cast).graph.node}
    found, expected = (row_of(each, normalised(clouds[0])) for each in (cast, regressor))
    assert np.linalg.norm(found - expected) < 0.05 * np.linalg.norm(expected)


@needs_shared
@pytest.mark.parametrize("name", ["exports/mean_pool_regressor", "third_party/classifier"])
def test_exported_models_give_their_expected_rows(tmp_path: Path, name: str) -> None:
    folder = SHARED / "models" / name
    points = np.load(folder / "points.npy")
    sizes = np.diff(np.load(folder / "offset.npy"), prepend=0)
    names = "x y z nx ny nz cloud" if points.shape[1] == 6 else "x y z cloud"
    scan = save(tmp_path / "a.ply", np.c_[points, np.repeat(range(len(sizes)), sizes)], names)
    recipe = {"object": {"centre": "none", "scale": "none"}, "output": "values"}
    flags = ["--recipe", save_json(tmp_path / "r.json", recipe), "-o", tmp_path / "out.json"]
    call("label", folder / "model.onnx", scan, *flags)
    results = json.loads((tmp_path / "out.json").read_text())["objects"]
    found = [list(result["values"].values()) for result in results]
    np.testing.assert_allclose(found, np.load(folder / "expected.npy"), rtol=1e-4, atol=1e-4)

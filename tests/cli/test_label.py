import json
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.recfunctions import drop_fields, rename_fields, structured_to_unstructured
from support import (
    ROOT,
    WEIGHTS,
    call,
    failure,
    predict,
    report,
    room,
    save_model,
    save_ply,
    scores_of,
)


def test_windows_and_features_are_the_published_ones(model: Path, tmp_path: Path) -> None:
    """Windows of exactly one chunk are not padded, so no random draw plays a part."""
    points = room(4096)
    points["x"] *= 0.25
    points["y"] *= 0.5
    xyz = structured_to_unstructured(points[["x", "y", "z"]], np.float64)
    xyz -= xyz.min(axis=0)
    extent = xyz.max(axis=0)
    rgb = structured_to_unstructured(points[["red", "green", "blue"]]) / 255
    features = np.hstack([xyz - [extent[0] - 0.5, extent[1] - 0.5, 0], rgb, xyz / extent])
    found = predict(model, save_ply(tmp_path / "a.ply", points))
    assert found.dtype == np.int32
    np.testing.assert_array_equal(found, scores_of(features).argmax(axis=1))


@pytest.mark.parametrize("pool", ["ReduceMax", "ReduceMean"])
def test_a_seed_fixes_the_bytes(tmp_path: Path, pool: str) -> None:
    model = save_model(tmp_path / "model.onnx", pool=pool)
    scan = save_ply(tmp_path / "a.ply", room(40_000))
    one = predict(model, scan, "--threads", 1, "--seed", 5)
    np.testing.assert_array_equal(predict(model, scan, "--threads", 3, "--seed", 5), one)
    assert not np.array_equal(predict(model, scan, "--seed", 6), one)


@pytest.mark.parametrize(
    ("colour", "scale", "white"),
    [("f8", 1 / 255, 1), ("f4", 1, 255), ("u2", 1, 255), ("u2", 256, 65280), ("u2", 257, 65535)],
)
def test_colour_ranges(model: Path, scan: Path, colour: str, scale: float, white: int) -> None:
    other = save_ply(scan.with_name("other.ply"), room(colour=colour, scale=scale))
    output = scan.with_name("out.npy")
    assert f"from 0 to {white}\n" in call("label", model, other, "-o", output).stderr
    np.testing.assert_array_equal(np.load(output), predict(model, scan))


def test_other_tools_field_names(model: Path, scan: Path) -> None:
    names = {"x": "X", "red": "diffuse_red", "green": "g", "blue": "Blue", "label": "scalar_Label"}
    other = save_ply(scan.with_name("other.ply"), rename_fields(room(), names))
    assert report("eval", model, other) == report("eval", model, scan)


def test_a_missing_colour_is_named(model: Path, tmp_path: Path) -> None:
    scan = save_ply(tmp_path / "a.ply", drop_fields(room(), "green"))
    assert "no field 'green'" in failure("label", model, scan, "-o", tmp_path / "out.ply")


def test_non_finite_scores_are_an_error(scan: Path) -> None:
    model = save_model(scan.with_name("huge.onnx"), np.full_like(WEIGHTS, 3e38))
    assert "not finite" in failure("label", model, scan, "-o", scan.with_name("out.ply"))
    assert not scan.with_name("out.ply").exists()


def test_a_recipe_file(model: Path, scan: Path) -> None:
    other = save_model(scan.with_name("two.onnx"), np.array([[0, 1], [0, 0]]))
    assert "--recipe" in failure("eval", other, scan)
    recipe = scan.with_name("recipe.json")
    tiling = {"window": 9, "stride": 9, "chunk": 2000}
    classes = ['low "one"', "high"]
    recipe.write_text(
        json.dumps({"features": ["field:label", "z"], "tiling": tiling, "classes": classes})
    )
    np.testing.assert_array_equal(predict(other, scan, "--recipe", recipe), room()["label"] > 5.5)
    found = report("label", other, scan, "-o", scan.with_name("out.ply"), "--recipe", recipe)
    assert [entry["name"] for entry in found["classes"]] == classes
    output = scan.with_name("out.npy")
    assert "has 2 features" in failure("label", model, scan, "-o", output, "--recipe", recipe)
    assert "classes are 0 to 1" in failure("eval", other, scan, "--recipe", recipe)


def test_the_documented_recipe_is_the_default(model: Path, scan: Path) -> None:
    recipe = scan.with_name("recipe.json")
    recipe.write_text(
        re.findall("```json(.*?)```", (ROOT / "docs/recipes.md").read_text(), re.S)[0]
    )
    preset, written = scan.with_name("preset.ply"), scan.with_name("written.ply")
    assert "recipe 's3dis'" in call("label", model, scan, "-o", preset).stderr
    call("label", model, scan, "-o", written, "--recipe", recipe)
    assert preset.read_bytes() == written.read_bytes()


def test_eval_pools_its_scans(model: Path, scan: Path) -> None:
    points = room(500)
    points["label"][:20] = -1
    second = save_ply(scan.with_name("second.ply"), points)
    truth = np.concatenate([room()["label"], points["label"][20:]])
    found = np.concatenate([predict(model, scan), predict(model, second)[20:]])
    table = np.bincount(truth * 13 + found, minlength=169).reshape(13, 13)
    hits = table.diagonal()
    iou = 100 * hits / np.maximum(table.sum(axis=0) + table.sum(axis=1) - hits, 1)
    recall = 100 * hits / np.maximum(table.sum(axis=1), 1)

    metrics = report("eval", model, scan, second)
    assert metrics["accuracy"] == pytest.approx(100 * (truth == found).mean())
    assert metrics["mean_class_accuracy"] == pytest.approx(recall.mean())
    assert metrics["miou"] == pytest.approx(iou.mean())
    assert [entry["iou"] for entry in metrics["classes"]] == pytest.approx(iou)
    assert metrics["ignored"] == 20
    assert f"mIoU {iou.mean():.2f}" in call("eval", model, scan, second).stdout

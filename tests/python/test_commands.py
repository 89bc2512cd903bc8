"""Each command's function gives what the command gives."""

import json
import pickle
import shutil
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from frameworks import need
from support import WEIGHTS, call, labelled, predict, report, room, save_model, save_ply

import pointmill

pytestmark = pytest.mark.filterwarnings("ignore::pointmill.ResultWarning")


@pytest.fixture
def engine(model):
    return pointmill.load(model, device="cpu")


@pytest.fixture
def data(tmp_path):
    np.save(tmp_path / "data.npy", np.random.default_rng(0).normal(size=(40, 50, 9)))
    return tmp_path / "data.npy"


def test_labels_are_the_commands(model, engine, scan, tmp_path):
    laspy = need("laspy")
    labels = engine.label(pointmill.read(scan), seed=3, probabilities=True, entropy=True)
    expected = labelled(model, scan, "--seed", 3, "--entropy")
    assert np.array_equal(labels, expected["prediction"])
    assert np.array_equal(labels.confidence, expected["confidence"])
    assert np.array_equal(labels.entropy, expected["entropy"])
    assert labels.probabilities.shape == (2000, 13)
    assert labels.classes[1].name == "floor"
    engine.label(scan).save(tmp_path / "ours.laz", class_map={"floor": 2})
    call("label", model, scan, "-o", tmp_path / "theirs.laz", "--class-map", "floor=2")
    assert laspy.read(tmp_path / "ours.laz").points == laspy.read(tmp_path / "theirs.laz").points
    labels.preview(tmp_path / "room.png")
    assert (tmp_path / "room.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(pointmill.Error, match="overwrite"):
        labels.save(scan)


def test_what_is_derived_from_labels_is_a_plain_array(engine, scan):
    labels = engine.label(scan)
    for derived in labels[::2], labels == 1, pickle.loads(pickle.dumps(labels)):
        assert type(derived) is np.ndarray
    assert isinstance(labels.max(), np.int32)
    assert not labels.flags.writeable
    with pytest.raises(AttributeError, match="as label"):
        _ = labels.copy().confidence


def test_scans_from_arrays_and_frames(model, engine, scan, framework):
    points, expected = room(), predict(model, scan)
    coord = np.stack([points[axis] for axis in "xyz"], 1)
    color = np.stack([points[name] for name in ("red", "green", "blue")], 1)
    put = framework.put
    assert np.array_equal(engine.label({"coord": put(coord), "color": put(color)}), expected)
    assert np.array_equal(engine.label(put(np.hstack([coord, color]))), expected)
    turned = {
        "coord": put(coord[:, [0, 2, 1]] * np.float32([1024, 1024, -1024])),
        "color": put(color),
    }
    assert np.mean(engine.label(turned, units=1 / 1024, up="y") == expected) > 0.995
    with pytest.raises(pointmill.Error, match="fill"):
        engine.label(put(coord))
    assert engine.label(put(coord), fill={"colour": 128}).min() >= 0


def test_scans_give_their_fields(scan):
    read = pointmill.read(scan, memory="2G")
    assert (len(read), read.fields) == (2000, list(room().dtype.names))
    assert read["red"].dtype == np.uint8
    assert np.array_equal(read["y"], room()["y"])
    found, expected = pointmill.inspect(scan), report("inspect", scan)
    assert (found.points, found.min) == (expected["points"], expected["min"])
    with pytest.raises(pointmill.Error, match="missing"):
        pointmill.read(scan.with_name("missing.ply"))


def test_folders(model, engine, tmp_path):
    folder = tmp_path / "in"
    folder.mkdir()
    odd = folder / "caf\udce9.ply"
    for path, count in (folder / "a.ply", 900), (odd, 1100):
        save_ply(path, room(count))
    (folder / "broken.ply").write_text("ply\n")
    ended = []
    with pytest.warns(pointmill.ResultWarning, match="broken.ply failed"):
        reports = engine.label_files(
            folder,
            tmp_path / "ours",
            format="npz",
            preview=tmp_path / "pictures",
            finished=ended.append,
        )
    assert reports == ended
    assert [each.status for each in reports] == ["done", "failed", "done"]
    assert reports[2].input == odd
    assert reports[0].preview.exists()
    assert np.array_equal(np.load(reports[0].output)["prediction"], engine.label(folder / "a.ply"))
    again = engine.label_files(folder, tmp_path / "ours", format="npz", resume=True, shard=(0, 2))
    assert [each.status for each in again] == ["skipped", "skipped"]
    assert engine.evaluate(folder / "a.ply").miou == pytest.approx(
        report("eval", model, folder / "a.ply")["miou"]
    )
    with pytest.raises(pointmill.Error, match="broken"):
        engine.evaluate(folder / "broken.ply")


def test_a_callback_cancels_with_its_own_exception(engine, scan, tmp_path):
    def cancel(_):
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        engine.label(scan, progress=cancel)
    for name in "progress", "finished":
        with pytest.raises(KeyError, match="mine"):
            engine.label_files(scan, tmp_path / "out", **{name: cancel})


def test_whole_objects(regressor, tmp_path):
    folder = tmp_path / "in"
    folder.mkdir()
    for name, count in ("a", 300), ("b", 500):
        save_ply(folder / f"{name}.ply", room(count))
    engine = pointmill.load(regressor, device="cpu")
    results = engine.label_objects(folder, tmp_path / "ours.json")
    call("label", regressor, folder, "-o", tmp_path / "theirs.json")
    assert (tmp_path / "ours.json").read_text() == (tmp_path / "theirs.json").read_text()
    assert engine.label_object(folder / "b.ply").objects[0].values == results.objects[1].values
    np.save(tmp_path / "targets.npy", [np.add(each.values, 1) for each in results.objects])
    assert engine.evaluate_objects(folder, truth=tmp_path / "targets.npy").mse == pytest.approx(1)
    with pytest.raises(pointmill.Error, match="label_object"):
        engine.label(folder / "a.ply")


def test_build_and_engine_files(model, data, tmp_path):
    shares, file = [], tmp_path / "built.engine"
    engine = pointmill.build(
        model,
        file,
        device="cpu",
        calibrate=data,
        pins={"*": "int8"},
        max_error=0.1,
        save_plan=tmp_path / "plan.json",
        progress=shares.append,
    )
    assert [layer.precision for layer in engine.report.layers] == ["int8"]
    assert 0 < engine.report.search.fidelity.error.value < 0.1
    assert shares
    assert json.loads(engine.report.plan) == json.loads((tmp_path / "plan.json").read_text())
    points = np.load(data)
    assert np.array_equal(pointmill.load(file, device="cpu")(points), engine(points))
    assert pointmill.inspect(file, device="cpu").engine_file.layers[0].precision == "int8"
    timing = engine.bench(points, seconds=0.01)
    assert timing.device.calls > 0
    assert timing.stages


def test_no_input_is_overwritten(model, data, tmp_path):
    copy = shutil.copy(model, tmp_path)
    for write in (
        lambda: pointmill.load(copy, device="cpu").save(copy),
        lambda: pointmill.build(copy, data, calibrate=data),
        lambda: pointmill.export(copy, copy),
        lambda: pointmill.cast(copy, data, calibrate=data),
    ):
        with pytest.raises(pointmill.Error, match="overwrite"):
            write()


@pytest.mark.parametrize("name", ["cast", "export"])
def test_typed_onnx_is_the_commands(name, model, data, tmp_path):
    ours, theirs = tmp_path / "ours.onnx", tmp_path / "theirs.onnx"
    getattr(pointmill, name)(model, ours, precision="bf16", calibrate=[data], max_error=0.05)
    call(name, model, "-o", theirs, "--precision", "bf16", "--calibrate", data, "--max-error", 0.05)
    assert ours.read_bytes() == theirs.read_bytes()


def test_cast_by_rules(model, tmp_path):
    found = pointmill.cast(model, tmp_path / "out.onnx", rules={"op_types_to_exclude": ["MatMul"]})
    assert {node.type: node.precision for node in found.nodes}["MatMul"] == "fp32"
    assert found.files == [tmp_path / "out.onnx"]


def test_study(tmp_path, data):
    model = save_model(tmp_path / "model.onnx", WEIGHTS[:, :5])
    test = shutil.copy(data, tmp_path / "test.npy")
    found = pointmill.study(
        model, tmp_path / "study", device="cpu", calibrate=data, test=test, seconds=0.001, clouds=2
    )
    assert found.markdown == (tmp_path / "study/study.md").read_text()
    assert json.loads(found.json) == json.loads((tmp_path / "study/study.json").read_text())


def test_number_formats():
    numbers = pointmill.numbers
    values = np.random.default_rng(0).normal(size=(6, 64)).astype(np.float32)
    theirs = values.astype(ml_dtypes.float8_e4m3fn)
    assert np.array_equal(numbers.encode(values, "e4m3fn"), theirs.view(np.uint8))
    assert np.array_equal(numbers.decode(theirs.view(np.uint8), "e4m3fn"), theirs.astype("f4"))
    assert numbers.round_to(1e9, "e5m2") == numbers.largest("e5m2") == 57344
    assert numbers.round_to(1e9, "e5m2", saturate=False) == np.inf
    assert numbers.bits("e2m1") == 4
    x, weights = (
        numbers.quantize(values, **numbers.MXFP8),
        numbers.quantize(values, **numbers.NVFP4),
    )
    assert (x.scales.size, weights.scales.size) == (12, 24)
    np.testing.assert_allclose(x.dequantize(), values, rtol=0.13, atol=1e-3)
    product = x.dequantize() @ weights.dequantize().T
    np.testing.assert_allclose(numbers.multiply(x, weights), product, atol=1e-4)
    with pytest.raises(pointmill.Error, match="not a code"):
        numbers.decode([16], "e2m1")


def test_the_package_has_the_command():
    words = [sys.executable, "-m", "pointmill", "--version"]
    assert subprocess.check_output(words, text=True).split() == ["pointmill", pointmill.__version__]


def test_a_scan_whose_file_was_overwritten_is_refused(engine, scan):
    read = pointmill.read(scan)
    labels = engine.label(read)
    save_ply(scan, room(10))
    for use in (
        lambda: read["x"],
        lambda: engine.label(read),
        lambda: labels.save(scan.with_name("a.ply")),
    ):
        with pytest.raises(pointmill.Error, match="overwritten"):
            use()


def test_a_batch_is_no_scan(engine):
    with pytest.raises(pointmill.Error, match="several clouds"):
        engine.label({"coord": np.zeros((4, 3)), "offset": [2, 4], "name": "a"})

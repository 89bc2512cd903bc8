import json
import shutil
from pathlib import Path

import engine_reader
import numpy as np
import plyfile
import pytest
from support import ROOT, call, failure, predict, report

KEPT = ROOT / "tests/engine/format_1"
ENGINE = KEPT / "network.engine"
BATCH = (KEPT / "points.npy", "--offset", KEPT / "offset.npy")


def test_the_documented_format_gives_the_kept_output() -> None:
    scores = engine_reader.run(ENGINE.read_bytes(), np.load(BATCH[0]), np.load(BATCH[2]))
    np.testing.assert_allclose(scores, np.load(KEPT / "expected.npy"), rtol=1e-6, atol=1e-6)


# A CPU that has BF16 runs one of the layers in it.
@pytest.mark.parametrize(("device", "tolerance"), [("reference", 1e-6), ("cpu", 5 / 256)])
def test_format_1_still_runs(tmp_path: Path, device: str, tolerance: float) -> None:
    call("run", ENGINE, *BATCH, "-o", tmp_path / "out.npy", "--device", device)
    expected = np.load(KEPT / "expected.npy")
    error = np.linalg.norm(np.load(tmp_path / "out.npy") - expected) / np.linalg.norm(expected)
    assert error < tolerance


def test_every_command_knows_one_by_content_and_takes_its_recipe(scan: Path) -> None:
    engine = Path(shutil.copy(ENGINE, scan.with_name("misnamed.onnx")))
    output = scan.with_name("out.ply")
    result = call("label", engine, scan, "-o", output, "--json")
    assert [entry["name"] for entry in json.loads(result.stdout)["classes"]][-1] == "fourth"
    for text in ("the recipe in the engine file", "fp8, tf32 layers run in fp32", "of the import"):
        assert text in result.stderr
    labelled = plyfile.PlyData.read(output)["vertex"]
    assert len(set(labelled["prediction"])) > 1
    assert report("eval", engine, output, "--truth", "prediction")["accuracy"] == 100
    assert report("bench", engine, "--points", 64, "--seconds", 0.01)["microseconds"] > 0
    assert "has 9 features" in failure("label", engine, scan, "-o", output, "--recipe", "s3dis")


def test_inspect() -> None:
    found = report("inspect", ENGINE, "--device", "auto")
    file = found["engine_file"]
    assert (file["format"], file["device"], file["cached_kernels"]) == (1, "cuda", 0)
    assert file["bytes"] == ENGINE.stat().st_size
    assert file["layers"][0] == {"name": "fp8", "inputs": 6, "outputs": 6, "precision": "fp8"}
    assert json.loads(file["recipe"])["tiling"]["chunk"] == 256
    assert "linear 6 int8" in " ".join(stage["summary"] for stage in found["stages"])
    text = call("inspect", ENGINE).stdout
    assert "built for  cuda (no particular GPU)" in text
    assert "e5m2      6 -> 6" in text


def test_files_that_cannot_be_used_say_why(tmp_path: Path) -> None:
    engine = tmp_path / "model.engine"
    engine.write_bytes(ENGINE.read_bytes().replace(b"\r\n", b"\n"))
    assert f"cannot read '{engine}': the engine file is damaged" in failure("inspect", engine)
    engine.write_bytes(b"ftrt" + bytes(100))
    assert "if another runtime made it" in failure("inspect", engine)
    assert "ONNX model" in failure("bench", ENGINE, "--precision", "fp32")
    assert "none can be skipped" in failure("inspect", ENGINE, "--skip-pass", "all")


def test_a_built_engine_needs_no_model_file(model: Path, scan: Path) -> None:
    copy = Path(shutil.copy(model, scan.with_name("copy.onnx")))
    engine = scan.with_name("engine")
    call("build", copy, "-o", engine, "--recipe", "s3dis")
    copy.unlink()
    np.testing.assert_array_equal(predict(engine, scan), predict(model, scan))
    assert "recipe" in engine_reader.sections(engine.read_bytes())
    message = failure("build", engine, "--calibrate", scan, "-o", scan.with_name("again"))
    assert "needs the FP32 ONNX model" in message

"""The study, on small models whose figures NumPy and ml_dtypes can work out."""

import html
import json
import re
from html.parser import HTMLParser
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import onnx
import pytest
from markdown_it import MarkdownIt
from onnx import helper, numpy_helper
from support import call, failure, room, save_model, save_ply

QUICK = ["--clouds", 2, "--seconds", 0.001, "--threads", 1]
ROWS = [
    *("fp32", "tf32", "bf16", "fp16", "unrewritten", "published", "published_per_channel"),
    *("published_wide_t_nets", "published_wide_head", "fp8_max", "fp8_percentile", "fp8_mse"),
    *("fp8_entropy", "e5m2", "int8", "nvfp4", "searched"),
]
HOSTILE = "<script>alert(1)</script>|`a` *b* [c](http://d.e) \"'&lt;\\ ![f](g) _h_ ~~i~~\\"
Json = dict[str, Any]


def weights(inputs: int, outputs: int) -> np.ndarray:
    random = np.random.default_rng([inputs, outputs])
    return (random.normal(size=(inputs, outputs)) / np.sqrt(inputs)).astype(np.float32)


def save_network(path: Path, classes: int, first: str = "first", t_net_scale: float = 1) -> Path:
    """A PointNet in small: a T-Net, a trunk and a head. No name gives its part away."""
    constants = {
        "a": weights(9, 8),
        "b": weights(8, 81) * np.float32(t_net_scale),
        first: weights(9, 16),
        "c": weights(16, 12),
        "d": weights(12, classes),
        "identity": np.eye(9, dtype=np.float32),
        "square": np.array([1, 9, 9]),
    }

    def linear(name: str, x: str, y: str) -> onnx.NodeProto:
        return helper.make_node("MatMul", [x, name], [y], name=name)

    nodes = [
        linear("a", "points", "t0"),
        helper.make_node("ReduceMax", ["t0"], ["t1"], axes=[1]),
        linear("b", "t1", "t2"),
        helper.make_node("Reshape", ["t2", "square"], ["t3"]),
        helper.make_node("Add", ["t3", "identity"], ["matrix"]),
        helper.make_node("MatMul", ["points", "matrix"], ["moved"], name="move"),
        linear(first, "moved", "x0"),
        helper.make_node("Relu", ["x0"], ["x1"]),
        linear("c", "x1", "x2"),
        helper.make_node("ReduceMax", ["x2"], ["pooled"], axes=[1]),
        helper.make_node("Sub", ["x2", "pooled"], ["x3"]),
        linear("d", "x3", "scores"),
    ]
    return save_graph(path, nodes, constants, classes)


def save_graph(
    path: Path, nodes: list[onnx.NodeProto], constants: dict[str, np.ndarray], outputs: int
) -> Path:
    ports = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, "n", channels])]
        for name, channels in (("points", 9), ("scores", outputs))
    ]
    tensors = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "test", *ports, tensors)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), path)
    return path


def save_linear(path: Path) -> Path:
    node = helper.make_node("MatMul", ["points", "w"], ["scores"], name="only")
    return save_graph(path, [node], {"w": weights(9, 5)}, 5)


def clouds(seed: int) -> np.ndarray:
    """Every cloud reaches 1 in every channel, so any of them gives the same calibration."""
    points = np.random.default_rng(seed).uniform(-1, 1, (12, 100, 9)).astype(np.float32)
    points[:, 0] = 1
    return points


def study(folder: Path, model: Path, test: np.ndarray, *flags: object) -> Json:
    np.save(folder / "calibration.npy", clouds(0))
    np.save(folder / "test.npy", test)
    data = ["--calibrate", folder / "calibration.npy", "--test", folder / "test.npy"]
    words = ["study", model, *data, "-o", folder / "out", *QUICK, *flags, "--json"]
    printed = call(*words, errors="replace").stdout
    assert printed == (folder / "out/study.json").read_text()
    return by_name(printed)


def by_name(text: str) -> Json:
    found: Json = json.loads(text)
    found["rows"] = {row["id"]: row for row in found["rows"]}
    found["layers"] = {layer["node"]: layer for layer in found["layers"]}
    return found


def rounded(x: np.ndarray, kind: type, scale: np.ndarray | float = 1) -> np.ndarray:
    return np.asarray((x / scale).astype(kind).astype(np.float64) * scale)


class Page(HTMLParser):
    def __init__(self, text: str) -> None:
        super().__init__()
        self.tags: set[str] = set()
        self.attributes: set[str] = set()
        self.texts: list[str] = []
        self.feed(text)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data: str) -> None:
        self.texts.append(data)


def test_figures_are_those_of_ml_dtypes(tmp_path: Path) -> None:
    x, w, fp8 = clouds(1), weights(9, 5), ml_dtypes.float8_e4m3fn
    found = study(tmp_path, save_linear(tmp_path / "m.onnx"), x, "--min-agreement", 90)
    x8 = rounded(x, fp8, 1 / 448)
    exact = x.astype(np.float64) @ w
    for name, scores in {
        "fp16": rounded(x, np.float16) @ rounded(w, np.float16),
        "bf16": rounded(x, ml_dtypes.bfloat16) @ rounded(w, ml_dtypes.bfloat16),
        "published": x8 @ rounded(w, fp8, np.abs(w).max() / 448),
        "published_per_channel": x8 @ rounded(w, fp8, np.abs(w).max(axis=0) / 448),
    }.items():
        row = found["rows"][name]
        p, q = (np.exp(y) / np.exp(y).sum(-1, keepdims=True) for y in (exact, scores))
        error = np.linalg.norm(scores - exact) / np.linalg.norm(exact)
        assert row["error"] == pytest.approx(error, rel=1e-3)
        assert row["kl_divergence"] == pytest.approx((p * np.log(p / q)).sum(-1).mean(), rel=1e-2)
        assert row["agreement"] == pytest.approx(100 * (p.argmax(-1) == q.argmax(-1)).mean())
        assert row["accuracy"] is None
    assert "no T-Net" in found["rows"]["published_wide_t_nets"]["omitted"]
    assert "no head" in found["rows"]["published_wide_head"]["omitted"]
    assert "Accuracy" not in (tmp_path / "out/study.md").read_text()


def test_labelled_scans_fill_every_column(tmp_path: Path) -> None:
    model = save_network(tmp_path / "m.onnx", 13)
    points = room()
    scans = [save_ply(tmp_path / "a.ply", points), save_ply(tmp_path / "b.ply", points[:1000])]
    sizes = ["--calibration-points", 9000, "--test-points", 9000]
    data = ["--calibrate", scans[0], "--test", scans[1], *sizes]
    printed = call("study", model, *data, "-o", tmp_path / "new/out", *QUICK).stdout
    found = by_name((tmp_path / "new/out/study.json").read_text())
    rows = found["rows"]
    assert list(rows) == ROWS
    assert printed.startswith(found["verdict"]["headline"])
    assert found["data"]["test"]["points"] <= 3 * 4096
    assert [(w["clouds"], w["points"]) for w in found["workloads"]] == [
        (count, size) for count in (1, 2) for size in (1024, 4096)
    ]
    for name, row in rows.items():
        assert (row["microseconds"] is None) == row["simulated"], name
        assert (row["engine_bytes"] is None) == (name == "nvfp4")
        assert abs(row["accuracy"] - rows["fp32"]["accuracy"]) <= 100.001 - row["agreement"]
        assert 0 < row["miou"] < row["accuracy"]
    assert [rows[name]["simulated"] for name in ("fp32", "fp16", "nvfp4")] == [False, True, True]
    assert rows["fp32"]["error"] == 0 < rows["fp16"]["error"] < rows["fp8_max"]["error"]
    assert rows["fp8_max"]["error"] < rows["e5m2"]["error"] < rows["nvfp4"]["error"]
    assert rows["published"]["engine_bytes"] < rows["unrewritten"]["engine_bytes"]
    parts = {name: layer["part"] for name, layer in found["layers"].items()}
    assert parts == {"a": "T-Net", "b": "T-Net", "first": "trunk", "c": "trunk", "d": "head"}
    assert len({rows[name]["error"] for name in ROWS if name.startswith("published")}) == 4


@pytest.mark.parametrize("budget", [1e-5, 0.5])
def test_a_regression_and_its_verdict(tmp_path: Path, budget: float) -> None:
    found = study(tmp_path, save_network(tmp_path / "m.onnx", 3), clouds(1), "--max-error", budget)
    rows = found["rows"].values()
    assert all(row["agreement"] is None for row in rows)
    assert all(row["within_budget"] == (row["error"] <= budget) for row in rows)
    wide, narrow = (
        np.min(
            [[np.inf] * 4]
            + [
                row["microseconds"]
                for row in rows
                if row["microseconds"] and row["within_budget"] and row["has_8_bits"] == kind
            ],
            axis=0,
        )
        for kind in (False, True)
    )
    assert found["verdict"]["pays"] == (wide / narrow >= 1.1).any()
    assert ("do not pay" in found["verdict"]["headline"]) != found["verdict"]["pays"]
    header = re.search(r"\| Row .*", (tmp_path / "out/study.md").read_text())
    assert header
    assert "Error" in header[0]
    assert "Agreement" not in header[0]


def test_an_overflow_is_reported_and_not_its_fallback(tmp_path: Path) -> None:
    test = clouds(1)
    test[7, 5, 2] = -1e5
    rows = study(tmp_path, save_linear(tmp_path / "m.onnx"), test)["rows"]
    for name in ("fp16", "published", "int8"):
        row = rows[name]
        assert (row["breakdown"]["layer"], row["breakdown"]["clouds"]) == ("only", 1)
        assert row["non_finite"] > 0
        assert (row["microseconds"], row["error"], row["within_budget"]) == (None, None, False)
    assert rows["fp16"]["breakdown"]["cause"] == "its input reaches 1e+05, and fp16 ends at 65504"
    assert "times the limit" in rows["int8"]["breakdown"]["cause"]
    assert [rows[name]["non_finite"] for name in ("fp32", "tf32", "bf16")] == [0, 0, 0]
    assert "fp16 ends at 65504" in (tmp_path / "out/study.html").read_text()


def test_a_decayed_t_net_is_inactive_and_harmless(tmp_path: Path) -> None:
    found = study(tmp_path, save_network(tmp_path / "m.onnx", 3, t_net_scale=9e-41), clouds(1))
    inactive = {name: layer["inactive"] for name, layer in found["layers"].items()}
    assert "cuts it off" in inactive.pop("a")
    assert "weights have decayed" in inactive.pop("b")
    assert set(inactive.values()) == {None}
    assert {row["non_finite"] for row in found["rows"].values()} == {0}
    assert "no finite reciprocal" in (tmp_path / "out/study.md").read_text()


def test_names_stay_text(tmp_path: Path) -> None:
    folder = tmp_path / "<img src=x onerror=y> **|\udcff"
    folder.mkdir()
    saved = save_network(tmp_path / "m.onnx", 3, first=HOSTILE + "\n# j\x1b\u202e")
    found = study(folder, saved.rename(folder / "m.onnx"), clouds(1))
    assert HOSTILE + "\n# j\x1b\u202e" in found["layers"]
    shown = HOSTILE + "\ufffd# j\ufffd\ufffd"
    markdown = MarkdownIt().enable(["table", "strikethrough"])
    rendered = markdown.render((folder / "out/study.md").read_text())
    written = (folder / "out/study.html").read_text()
    for page in (Page(rendered), Page(written)):
        assert shown in page.texts
        assert f"Precision study of {folder}/m.onnx".replace("\udcff", "\ufffd") in page.texts
        assert not page.tags & {"script", "img", "a", "code", "em", "s", "link"}
        assert not page.attributes & {"src", "href", "onerror"}
    assert written.count("<svg") == 3
    assert f">…{shown[-31:]}</text>" in html.unescape(written)


def test_refusals(tmp_path: Path) -> None:
    model, data, out = save_model(tmp_path / "m.onnx"), tmp_path / "x.npy", tmp_path / "out"
    np.save(data, clouds(0))
    words = ["study", model, "--calibrate", data, "--test", data, *QUICK]
    assert "--test" in failure(*words[:4], "-o", out, code=2)
    assert "leave out --precision" in failure(*words, "-o", out, "--precision", "fp16", code=2)
    assert "not a folder" in failure(*words, "-o", data)
    assert "use cpu or cuda" in failure(*words, "-o", out, "--device", "reference")
    assert "'label' field" in failure(*words, "-o", out, "--max-accuracy-drop", 1)
    assert "missing.npy" in failure(*words, "--test", tmp_path / "missing.npy", "-o", out)
    assert not out.exists()
    assert "both calibration and test data" in call(*words, "-o", out).stderr

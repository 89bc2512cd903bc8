"""Raising a model's opset must leave it valid, and its results in ONNX Runtime as they were."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from support import call

onnxruntime.set_default_logger_severity(4)

REDUCTIONS = ["L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]
STATISTICS = "a = Abs(v) y{} = BatchNormalization {} (x, s, b, m, a)"
ROIS = """r = Constant <value = float[1,4] {0.5, 0.25, 3, 2.5}> ()
          i = Constant <value = int64[1] {1}> ()"""


def scales(*values: float) -> str:
    return f"s = Constant <value = float[4] {{1, 1, {values[0]}, {values[1]}}}> ()"


def per_channel(shape: str) -> str:
    return "".join(f", float[{shape}] {name}" for name in "sbmv")


# The opset, the one that changes it, the nodes, the rank of y, and the inputs besides x.
CASES = {
    "slice": (9, 10, "y = Slice <starts = [1, 0], ends = [9, -1], axes = [3, 1]> (x)", 4, ""),
    "top_k": (9, 10, "y, i = TopK <k = 2, axis = 2> (x)", 4, ""),
    "pad": (7, 11, "y = Pad <pads = [0, 0, 1, 0, 0, 0, 2, 1], value = 1.5> (x)", 4, ""),
    "clip": (7, 11, "y = Clip <max = 0.75> (x)", 4, ""),
    "clip_half": (
        9,
        11,
        "h = Cast <to = 10> (x) c = Clip <min = 0.5, max = 0.75> (h) y = Cast <to = 1> (c)",
        4,
        "",
    ),
    "dropout": (7, 12, "y, mask = Dropout <ratio = 0.3> (x)", 4, ""),
    "squeeze": (11, 13, "u = Unsqueeze <axes = [0, 3]> (x) y = Squeeze <axes = [3]> (u)", 5, ""),
    "split": (11, 13, "z, y = Split <axis = 3, split = [2, 3]> (x)", 4, ""),
    "split_evenly": (11, 18, "z, y = Split <axis = 1> (x)", 4, ""),
    "upsample": (7, 10, "y = Upsample <scales = [1.0, 1.0, 1.7, 2.5]> (x)", 4, ""),
    "upsample_linear": (9, 11, scales(2, 1.5) + 'y = Upsample <mode = "linear"> (x, s)', 4, ""),
    "resize_up": (10, 11, scales(1.7, 2.5) + "y = Resize(x, s)", 4, ""),
    "resize_down": (10, 11, scales(0.8, 0.6) + "y = Resize(x, s)", 4, ""),
    "resize_both": (10, 11, scales(1.7, 0.6) + "y = Resize(x, s)", 4, ""),
    "resize_sizes": (
        11,
        13,
        """e = Constant <value = float[0] {}> () n = Constant <value = int64[4] {2, 6, 7, 3}> ()
        y = Resize <coordinate_transformation_mode = "tf_half_pixel_for_nn",
                    nearest_mode = "floor"> (x, e, e, n)""",
        4,
        "",
    ),
    "scatter": (
        9,
        11,
        "i = ArgMax <axis = 1> (x) u = ReduceMin <axes = [1]> (x) y = Scatter <axis = 1> (x, i, u)",
        4,
        "",
    ),
    "softmax": (11, 13, "y = Softmax(x)", 4, ""),
    "log_softmax": (11, 13, "y = LogSoftmax <axis = -2> (x)", 4, ""),
    "hardmax": (11, 13, "y = Hardmax <axis = 2> (x)", 4, ""),
    "batch_norm": (7, 9, STATISTICS.format("", "<spatial = 1>"), 4, per_channel("6")),
    "batch_norm_flat": (7, 9, STATISTICS.format("", "<spatial = 0>"), 4, per_channel("6,4,5")),
    "batch_norm_training": (9, 14, STATISTICS.format(", c, d, e, f", ""), 4, per_channel("6")),
    "roi_align": (10, 16, ROIS + "y = RoiAlign <output_height = 2> (x, r, i)", 4, ""),
    "grid_sample": (16, 20, 'y = GridSample <mode = "bicubic"> (x, g)', 4, ", float[2,3,3,2] g"),
    "dft": (17, 20, "y = DFT(g)", 4, ", float[2,4,3,2] g"),
    "branches": (
        11,
        18,
        """y_axes = ReduceMax <keepdims = 0> (x) z = Constant <value = float {0}> ()
        c = Greater(y_axes, z)
        y = If (c) <
          then_branch = a () => (float[?,?,?,?] t) {
            p = Clip(x) q = Softmax <axis = 2> (p) t = ReduceMean <axes = [1]> (q) },
          else_branch = b () => (float[?,?,?,?] e) { e = ReduceSum <axes = [1]> (x) }>""",
        4,
        "",
    ),
    "taken_names": (11, 18, "y_axes = Abs(x) y = ReduceMax <axes = [1]> (y_axes)", 4, ""),
    "reductions": (
        11,
        18,
        "".join(f"{kind} = Reduce{kind} <axes = [1, -1]> (x) " for kind in REDUCTIONS)
        + f"y = Concat <axis = 1> ({', '.join(REDUCTIONS)})",
        4,
        "",
    ),
}


def parse(
    opset: int, nodes: str, rank: int = 4, inputs: str = "", rest: str = ""
) -> onnx.ModelProto:
    return onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": {opset}, "own": 1]>
        g (float[2,6,4,5] x {inputs}) => (float[{",".join("?" * rank)}] y) {{ {nodes} }} {rest}""")


def cast(model: onnx.ModelProto, opset: int, folder: Path, code: int = 0) -> str:
    onnx.save(model, folder / "in.onnx")
    flags = ["--opset", opset, "--pin", "*=fp32"]
    return call("cast", folder / "in.onnx", "-o", folder / "out.onnx", *flags, code=code).stderr


def raised(model: onnx.ModelProto, opset: int, folder: Path) -> onnx.ModelProto:
    cast(model, opset, folder)
    result = onnx.load(folder / "out.onnx")
    onnx.checker.check_model(result, full_check=True)
    assert {entry.domain: entry.version for entry in result.opset_import}[""] == opset
    return result


def run(model: onnx.ModelProto) -> np.ndarray:
    session = onnxruntime.InferenceSession(model.SerializeToString())
    random = np.random.default_rng(0)
    # FP16 holds these, so it does not matter whether the runtime skips a cast to it.
    feeds = {
        x.name: random.integers(100, 1024, x.shape).astype("f") / 1024 for x in session.get_inputs()
    }
    return session.run(None, feeds)[0]


@pytest.mark.parametrize("name", CASES)
def test_meaning_is_kept(name: str, tmp_path: Path) -> None:
    opset, change, *graph = CASES[name]
    model = parse(opset, *graph)
    for goal in (max(change, 11), 21):
        np.testing.assert_allclose(run(raised(model, goal, tmp_path)), run(model), 1e-6, 1e-6)


def test_group_scales_become_channel_scales(tmp_path: Path) -> None:
    inputs = ", float[3] s, float[3] b"
    model = parse(18, "y = GroupNormalization <num_groups = 3> (x, s, b)", 4, inputs)
    np.testing.assert_allclose(run(raised(model, 21, tmp_path)), run(model), 1e-4, 1e-4)


def test_softmax_over_the_last_axis_stays_one_node(tmp_path: Path) -> None:
    nodes = "t = Transpose <perm = [0, 1, 3, 2]> (x) p = MatMul(x, t) y = Softmax <axis = 3> (p)"
    result = raised(parse(11, nodes), onnx.defs.onnx_opset_version(), tmp_path)
    assert [node.op_type for node in result.graph.node] == ["Transpose", "MatMul", "Softmax"]


def test_empty_axes_stay_empty(tmp_path: Path) -> None:
    nodes = "u = Unsqueeze <axes: ints = []> (x) y = Squeeze <axes: ints = []> (u)"
    result = raised(parse(11, nodes), 13, tmp_path)
    assert [len(node.input) for node in result.graph.node if node.op_type != "Constant"] == [2, 2]


def test_rms_norm_has_the_type_of_its_scale(tmp_path: Path) -> None:
    nodes = "h = Cast <to = 10> (x) n = RMSNormalization(h, s) y = MatMul(n, w)"
    model = parse(23, nodes, 4, ", float[5] s, float[5,5] w")
    assert "(MatMul)" not in cast(model, 24, tmp_path)  # No warning of mixed operands.
    onnx.checker.check_model(onnx.load(tmp_path / "out.onnx"), full_check=True)


def test_old_initializers_stay_constants(tmp_path: Path) -> None:
    model = parse(8, "y = Mul(x, w)", 4, ", float[1] w = {3}")
    model.ir_version = 3
    assert [value.name for value in raised(model, 13, tmp_path).graph.input] == ["x"]


def test_functions_stay_valid(tmp_path: Path) -> None:
    head = '<domain: "own", opset_import: ["": 13, "own": 1]>'
    functions = f"""
        {head} fixed (a) => (b) {{ b = ReduceMax <axes = [1]> (a) }}
        {head} open <along> (a) => (b) {{ b = ReduceMin <axes: ints = @along> (a) }}
        {head} caller (a) => (b) {{ b = own.open <along = [2]> (a) }}"""
    model = parse(13, "f = own.fixed(x) y = own.caller(f)", rest=functions)
    result = raised(model, 18, tmp_path)
    assert [function.name for function in result.functions] == ["fixed"]
    np.testing.assert_array_equal(run(result), run(model))


@pytest.mark.parametrize(
    ("opset", "nodes", "goal", "message"),
    [
        (6, "y = Relu(x)", 13, "opset 6 is too old"),
        (13, "y = Relu(x)", 99, "opset 99"),
        (9, "i = Cast <to = 6> (x) e = Erf(i) y = Cast <to = 1> (e)", 13, "node 'e' (Erf)"),
    ],
)
def test_refusals(opset: int, nodes: str, goal: int, message: str, tmp_path: Path) -> None:
    assert message in cast(parse(opset, nodes), goal, tmp_path, code=1)
    assert not (tmp_path / "out.onnx").exists()

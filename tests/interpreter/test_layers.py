"""Layers at sizes that span tiles and threads, against ONNX Runtime, and in 16 bits."""

from collections.abc import Iterator
from typing import Any

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper
from running import Probe, started

onnxruntime.set_default_logger_severity(4)

RANDOM = np.random.default_rng(0)


@pytest.fixture(scope="module")
def probe(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Probe]:
    with started(tmp_path_factory.mktemp("probe")) as running:
        yield running


def normal(*shape: int) -> np.ndarray:
    return RANDOM.standard_normal(shape, np.float32)


def floats(*values: float) -> np.ndarray:
    return np.array(values, np.float32)


def in_runtime(operator: str, inputs: list[Any], attributes: dict[str, Any]) -> np.ndarray:
    feeds = {f"x{at}": given for at, given in enumerate(inputs) if given is not None}
    names = ["" if given is None else f"x{at}" for at, given in enumerate(inputs)]
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feeds.items()
    ]
    node = helper.make_node(operator, names, ["y"], **attributes)
    graph = helper.make_graph([node], operator, declared, [onnx.ValueInfoProto(name="y")])
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return np.asarray(session.run(None, feeds)[0])


IMAGE = (2, 6, 19, 23)
PADDED = {"kernel_shape": [3, 4], "strides": [2, 3], "pads": [1, 2, 0, 1], "ceil_mode": 1}
LENGTHS = np.array([5, 2, 4], np.int32)
BOXES = [floats(1, 2, 17, 11, -3, 4.5, 30, 9).reshape(2, 4), np.array([1, 0])]
BOTH_WAYS = {"hidden_size": 4, "direction": "bidirectional"}

# A tuple is the shape of random floats.
CASES: list[tuple[str, list[Any], dict[str, Any]]] = [
    ("MatMul", [(3, 101, 70), (70, 139)], {}),
    ("MatMul", [(2, 1, 7, 33), (3, 33, 65)], {}),
    ("MatMul", [(9, 5), (4, 5, 3)], {}),
    ("MatMul", [(33,), (3, 33, 65)], {}),
    ("MatMul", [np.arange(600).reshape(20, 30) * 2**30, np.arange(2100).reshape(30, 70)], {}),
    ("MatMul", [normal(9, 30).astype(float), normal(30, 77).astype(float)], {}),
    ("Gemm", [(70, 101), (139, 70), (101, 1)], {"transA": 1, "transB": 1, "beta": 0.5}),
    ("Einsum", [(3, 5, 7), (7, 3, 4), (4, 2)], {"equation": "bij,jbk,kl->lib"}),
    ("Einsum", [(2, 1, 5, 5), (1, 3, 5, 6)], {"equation": "...ii,...ij->..."}),
    ("Conv", [IMAGE, (103, 6, 3, 3), (103,)], {"pads": [1, 1, 1, 1]}),
    ("Conv", [IMAGE, (4, 3, 2, 3)], {"group": 2, "dilations": [2, 3], "strides": [3, 1]}),
    ("Conv", [IMAGE, (12, 1, 3, 3), (12,)], {"group": 6, "auto_pad": "SAME_LOWER"}),
    ("Conv", [(2, 9, 300), (20, 9, 1)], {}),
    ("Conv", [(1, 2, 200), (3, 2, 5)], {"pads": [2, 2]}),
    ("Conv", [(1, 3, 6, 7, 8), (5, 3, 2, 3, 2)], {"strides": [2, 1, 2], "auto_pad": "SAME_UPPER"}),
    ("ConvTranspose", [IMAGE, (6, 2, 3, 4), (6,)], {"group": 3, "strides": [2, 3]}),
    ("ConvTranspose", [IMAGE, (6, 2, 3, 4)], {"dilations": [2, 1], "pads": [1, 0, 2, 1]}),
    ("ConvTranspose", [IMAGE, (6, 2, 3, 3)], {"strides": [2, 2], "output_shape": [38, 46]}),
    ("ConvTranspose", [IMAGE, (6, 2, 3, 3)], {"strides": [2, 2], "auto_pad": "SAME_UPPER"}),
    ("MaxPool", [(2, 40, 19, 23)], PADDED),
    ("MaxPool", [(2, 6, 500)], {"kernel_shape": [500]}),
    ("AveragePool", [IMAGE], PADDED),
    ("AveragePool", [IMAGE], {**PADDED, "count_include_pad": 1, "ceil_mode": 0}),
    ("LpPool", [IMAGE], {**PADDED, "p": 3}),
    ("GlobalLpPool", [IMAGE], {"p": 3}),
    ("LRN", [IMAGE], {"size": 3, "alpha": 0.5}),
    ("LayerNormalization", [IMAGE, (19, 23), (19, 23)], {"axis": 2}),
    ("Softmax", [IMAGE], {"axis": 1}),
    ("Resize", [IMAGE, None, floats(1, 1, 1.7, 0.6)], {"mode": "cubic"}),
    ("Resize", [IMAGE, None, floats(1, 1, 0.3, 2)], {"mode": "linear", "antialias": 1}),
    ("Resize", [(1, 1, 10, 10), None, floats(1, 1, 0.7, 3)], {"mode": "linear"}),
    ("GridSample", [IMAGE, (2, 9, 11, 2)], {"padding_mode": "reflection"}),
    ("GridSample", [IMAGE, (2, 9, 11, 2)], {"padding_mode": "border", "mode": "nearest"}),
    ("GridSample", [IMAGE, (2, 9, 11, 2)], {"align_corners": 1, "mode": "cubic"}),
    ("RoiAlign", [IMAGE, *BOXES], {"output_height": 3, "output_width": 2}),
    ("LSTM", [(5, 3, 2), (2, 16, 2), (2, 16, 4), (2, 32), LENGTHS, (2, 3, 4)], BOTH_WAYS),
    (
        "GRU",
        [(5, 3, 2), (2, 12, 2), (2, 12, 4), (2, 24), LENGTHS],
        {**BOTH_WAYS, "linear_before_reset": 1},
    ),
    (
        "RNN",
        [(5, 3, 2), (2, 4, 2), (2, 4, 4)],
        {**BOTH_WAYS, "activations": ["Relu", "Tanh"], "clip": 1.5},
    ),
]


@pytest.mark.parametrize(("operator", "given", "attributes"), CASES)
def test_as_the_runtime_on_any_threads(
    probe: Probe, operator: str, given: list[Any], attributes: dict[str, Any]
) -> None:
    inputs = [normal(*each) if isinstance(each, tuple) else each for each in given]
    expected = in_runtime(operator, inputs, attributes)
    alone = probe.node(operator, *inputs, **attributes)[0]
    assert alone.shape == expected.shape
    tolerance = 1e-5 if expected.dtype == np.float32 else 1e-14
    np.testing.assert_allclose(alone, expected, rtol=0, atol=tolerance * np.abs(expected).max())
    assert probe.node(operator, *inputs, threads=3, **attributes)[0].tobytes() == alone.tobytes()


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
def test_products_sum_in_fp32_and_round_once(probe: Probe, half: type) -> None:
    x, w = RANDOM.integers(0, 9, (2, 7, 3000))
    exact = (x @ w.T).astype(np.float32)  # Around 48,000, where both types have wide steps.
    left, right = x.astype(half), w.astype(half)
    for result in (
        probe.node("MatMul", left, right.T)[0],
        probe.node("Gemm", left, right, transB=1)[0],
        probe.node("Einsum", left, right, equation="ik,jk")[0],
        probe.node("Conv", left[:, :, None], right[:, :, None])[0][:, :, 0],
    ):
        np.testing.assert_array_equal(result, exact.astype(half).astype(np.float32))


def test_fp16_faults_inside_a_layer_show(probe: Probe) -> None:
    twenties = np.full((1, 1, 4096), 20, np.float16)
    assert probe.node("Conv", twenties, np.ones_like(twenties))[0] == np.inf
    assert probe.node("AveragePool", twenties, kernel_shape=[4000])[0].max() == np.inf
    assert probe.node("GlobalAveragePool", np.ones((1, 1, 70_000), np.float16))[0] < 0.1
    assert not probe.node("Softmax", np.zeros(70_000, np.float16))[0].any()
    assert probe.node("Softmax", np.zeros(512, ml_dtypes.bfloat16))[0].sum() == 2
    far = np.array([[[300, -300, 300, -300]]], np.float16)
    assert probe.node("GlobalLpPool", far)[0] == np.inf
    assert not probe.node("LpNormalization", far)[0].any()
    assert not probe.node("MeanVarianceNormalization", far, axes=[2])[0].any()


@pytest.mark.parametrize("operator", ["LayerNormalization", "RMSNormalization"])
def test_statistics_are_in_the_stash_type(probe: Probe, operator: str) -> None:
    far, ones = np.array([300, -300], np.float16), np.ones(2, np.float16)
    assert probe.node(operator, far, ones)[0].tolist() == [1, -1]
    assert not probe.node(operator, far, ones, stash_type=onnx.TensorProto.FLOAT16)[0].any()


def test_batch_statistics_are_in_fp32(probe: Probe) -> None:
    far = np.array([[300], [-300]], np.float16)
    one, zero = np.array([[1], [0]], np.float16)
    result = probe.node("BatchNormalization", far, one, zero, zero, one, training_mode=1)
    assert result[0].tolist() == [[1], [-1]]
    assert result.outputs[0].type == onnx.TensorProto.FLOAT16


def test_partial_window_with_valid_padding_is_an_obstacle(probe: Probe) -> None:
    pool: dict[str, Any] = dict(kernel_shape=[3], strides=[2], ceil_mode=1, auto_pad="VALID")
    assert "runtimes disagree" in probe.node("MaxPool", normal(1, 1, 6), **pool).obstacles[0]
    assert probe.node("MaxPool", normal(1, 1, 7), **pool)[0].shape == (1, 1, 3)


def test_old_softmax_spans_the_later_axes(probe: Probe) -> None:
    np.testing.assert_allclose(
        probe.node("Softmax", normal(2, 3, 4), opset=11)[0].sum((1, 2)), 1, 1e-6
    )


def test_empty_tensors(probe: Probe) -> None:
    assert probe.node("MatMul", normal(2, 0), normal(0, 3))[0].tolist() == [[0] * 3] * 2
    none = normal(0, 2, 5)
    for operator, *others in [
        ("MatMul", normal(5, 5)),
        ("Conv", normal(2, 2, 1)),
        ("Softmax",),
        ("Hardmax",),
        ("LayerNormalization", normal(5)),
        ("InstanceNormalization", normal(2), normal(2)),
        ("Resize", None, floats(1, 1, 1)),
    ]:
        assert probe.node(str(operator), none, *others)[0].shape == none.shape
    assert probe.node("AveragePool", none, kernel_shape=[2])[0].shape == (0, 2, 4)


def test_what_does_not_fit_is_refused(probe: Probe) -> None:
    x = normal(1, 2, 5)
    for result, cause in [
        (probe.node("MatMul", x, x), "do not multiply"),
        (probe.node("Gemm", x[0], x[0].T, normal(3, 1, 1)), "where [2, 2] is needed"),
        (probe.node("Einsum", x, equation="ij"), "wrong number of axes"),
        (probe.node("Conv", x, normal(4, 3, 1)), "do not fit"),
        (probe.node("Conv", x, normal(4, 2, 1), normal(3)), "where [4] is needed"),
        (probe.node("Conv", x, normal(4, 2, 6)), "larger than its input"),
        (probe.node("MaxPool", x, kernel_shape=[2], strides=[0]), "strides are malformed"),
        (probe.node("Resize", x, None, floats(1, 1, -2)), "cannot become"),
        (probe.node("RoiAlign", normal(1, 1, 4, 4), *BOXES), "out of range"),
    ]:
        assert cause in result.error

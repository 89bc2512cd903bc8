"""What the node tests leave out: rounding, sizes, obstacles, scopes and limits."""

import itertools
from collections.abc import Iterator

import ml_dtypes
import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import TensorProto, helper
from running import Output, Probe, started

RANDOM = np.random.default_rng(0)
HALVES = [np.float16, ml_dtypes.bfloat16]
FLOAT, INT64 = TensorProto.FLOAT, TensorProto.INT64


@pytest.fixture(scope="module")
def probe(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Probe]:
    with started(tmp_path_factory.mktemp("probe")) as running, np.errstate(all="ignore"):
        yield running


def parse(graph: str) -> onnx.ModelProto:
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21, "own": 1]> {graph}')


def normal(*shape: int) -> np.ndarray:
    return RANDOM.standard_normal(shape, np.float32)


def assert_same(actual: np.ndarray, expected: np.ndarray) -> None:
    np.testing.assert_array_equal(actual, expected.astype(actual.dtype), strict=True)


def test_fp16_reductions_show_their_faults(probe: Probe) -> None:
    assert probe.node("ReduceSum", np.full(4096, 20, np.float16))[0] == np.inf
    assert probe.node("ReduceMean", np.ones(70_000, np.float16))[0] == np.float16(2048 / 70_000)
    assert probe.node("ReduceL2", np.full(3, 300, np.float16))[0] == np.inf
    assert probe.node("CumSum", np.ones(3000, np.float16), 0)[0][-1] == 2048
    assert probe.node("Range", *np.array([0, 3000, 1], np.float16))[0][-1] == 2048


def test_fp32_sums_do_not_stall(probe: Probe) -> None:
    x = np.r_[2**24, np.ones(1000)].astype(np.float32)
    assert probe.node("ReduceSum", x)[0] == 2**24 + 1000


@pytest.mark.parametrize("half", HALVES)
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_each_partial_sum_is_rounded(probe: Probe, half: type, axis: int) -> None:
    x: np.ndarray = normal(19, 40, 33).astype(half)
    partial = np.stack(list(itertools.accumulate(np.moveaxis(x, axis, 0))), axis)
    assert_same(probe.node("CumSum", x, axis)[0], partial)
    assert_same(probe.node("ReduceSum", x, [axis], threads=3)[0], partial.take([-1], axis))


@pytest.mark.parametrize("half", HALVES)
def test_results_round_and_overflow(probe: Probe, half: type) -> None:
    x, y = (normal(2, 20_001) * 10.0 ** RANDOM.integers(-6, 5, (2, 20_001))).astype(half)
    for name, expected in {"Add": x + y, "Mul": x * y, "Div": x / y}.items():
        assert_same(probe.node(name, x, y, threads=2)[0], expected)


def test_float64_is_rounded_once(probe: Probe) -> None:
    x = np.array([1 + 2**-11 + 2**-40, 65519.9999999, 1e300, -1e-300])
    assert_same(probe.node("Cast", x, to=TensorProto.FLOAT16)[0], x.astype(np.float16))


def test_integers_are_exact_and_wrap(probe: Probe) -> None:
    x = np.array([2**62 + 1, -(2**63), 7])
    assert_same(probe.node("Add", x, x)[0], x + x)
    assert_same(probe.node("Div", x, np.array([1, -1, 0]))[0], x * [1, 1, 0])
    assert_same(probe.node("ReduceMax", x)[0], x[:1])
    small = np.array([100, -100], np.int8)
    assert_same(probe.node("Mul", small, small)[0], small * small)
    huge = np.array([2**64 - 1], np.uint64)
    assert probe.node("Cast", huge, to=FLOAT)[0] == 2.0**64
    assert "2^63" in probe.node("Less", huge, huge).obstacles[0]


def test_nan_is_passed_on(probe: Probe) -> None:
    x = np.array([1, np.nan, 2], np.float32)
    for name in ("ReduceMax", "ReduceMin"):
        assert np.isnan(probe.node(name, x)[0])
    one = np.float32(1)
    for name, *inputs in [("Relu", x), ("Max", x, one), ("Min", one, x), ("Clip", x, one, one)]:
        assert np.isnan(probe.node(str(name), *inputs)[0][1])


@pytest.mark.parametrize("threads", [1, 3])
def test_large_tensors_move_whole(probe: Probe, threads: int) -> None:
    x = normal(3, 37, 5, 130)
    for order in itertools.permutations(range(4)):
        assert_same(probe.node("Transpose", x, perm=order, threads=threads)[0], x.transpose(order))
    for kept in itertools.product([False, True], repeat=4):
        y = normal(*np.where(kept, x.shape, 1))
        assert_same(probe.node("Sub", y, x, threads=threads)[0], y - x)
    for axis in range(4):
        indices = RANDOM.integers(-3, 3, 50)
        taken = probe.node("Gather", x, indices, axis=axis, threads=threads)[0]
        assert_same(taken, x.take(indices, axis))
        largest = probe.node("TopK", x, [2], axis=axis, threads=threads)[0]
        assert_same(largest, np.sort(x, axis).take([-1, -2], axis))
    sliced = probe.node(
        "Slice", x, [-2, 1], [-(2**63), 2**63 - 1], [3, 1], [-3, 2], threads=threads
    )
    assert_same(sliced[0], x[:, 1::2, :, -2::-3])


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int32])
def test_empty_tensors(probe: Probe, dtype: type) -> None:
    x: np.ndarray = np.zeros((2, 0, 3), dtype)
    for name, *others in [("Add", x), ("Abs",), ("CumSum", 1), ("Trilu",), ("Tile", [1, 2, 1])]:
        assert probe.node(str(name), x, *others)[0].shape == x.shape
    assert probe.node("Transpose", x)[0].shape == (3, 0, 2)
    assert probe.node("Concat", x, x, axis=2)[0].shape == (2, 0, 6)
    assert probe.node("ArgMax", x, axis=2)[0].shape == (2, 0, 1)
    assert probe.node("NonZero", x)[0].shape == (3, 0)
    assert_same(probe.node("ReduceSum", x, [1])[0], np.zeros((2, 1, 3)))
    assert_same(probe.node("Pad", x, [0, 1, 0, 0, 0, 0])[0], np.zeros((2, 1, 3)))


def test_empty_axes_squeeze_nothing(probe: Probe) -> None:
    x = normal(1, 2, 1)
    assert probe.node("Squeeze", x, np.zeros(0, int))[0].shape == x.shape
    assert probe.node("Squeeze", x)[0].shape == (2,)
    old = parse("g (float[1, 2, 1] x) => (float[1, 2, 1] y) { y = Squeeze<axes: ints = []>(x) }")
    old.opset_import[0].version = 11
    assert probe.run(old, x)[0].shape == x.shape


def test_shapes_follow_from_sizes_alone(probe: Probe) -> None:
    model = parse("""g (float[N, 6] x) => (float[A, B] y, int64[2] s) {
        half = Constant<value_ints = [1, 2]>()
        whole = Shape(x)
        s = Div(whole, half)
        last = Constant<value_ints = [-1]>()
        columns = Slice(s, last, half_end)
        wanted = Concat<axis = 0>(last, columns)
        y = Reshape(x, wanted)
    }""")
    model.graph.initializer.append(helper.make_tensor("half_end", INT64, [1], [2]))
    result = probe.run(model, normal(5, 6), withhold=True)
    assert result.outputs[0] == Output(FLOAT, (10, 3), None)
    assert result[1].tolist() == [5, 3]


def test_weights_are_read_only_when_needed(probe: Probe) -> None:
    model = parse("g (float[3] x) => (float[N, 3] y) { y = Add(x, w) }")
    weights = model.graph.initializer.add(name="w", data_type=FLOAT, dims=[2, 3])
    weights.data_location = TensorProto.EXTERNAL
    weights.external_data.add(key="location", value="w.data")
    x, w = normal(3), normal(2, 3)
    assert probe.run(model, x, withhold=True).outputs == [Output(FLOAT, (2, 3), None)]
    assert "w.data" in probe.run(model, x).error
    w.tofile(probe.path.with_name("w.data"))
    assert_same(probe.run(model, x, runs=3)[0], x + w)


def test_unknown_operator_is_an_obstacle(probe: Probe) -> None:
    model = parse("""g (float[2] x) => (float[A] y, float[B] z, float[2] fine)
        <float[7] declared, float[N] open> {
        declared, open = own.Mystery(x)
        y = Relu(declared)
        z = Relu(open)
        fine = Neg(x)
    }""")
    x = normal(2)
    result = probe.run(model, x)
    assert result.obstacles == ["the operator own.Mystery is not supported"]
    assert result.outputs[:2] == [Output(FLOAT, (7,), None), Output(FLOAT, None, None)]
    assert_same(result[2], -x)


def test_other_obstacles_keep_their_shapes(probe: Probe) -> None:
    x = normal(2)
    for result, cause, shape in [
        (probe.node("Pad", x, [1, 1], mode="mirror"), "mirror", (4,)),
        (probe.node("Expand", x, [2**40, 1]), "too large; the limit is 4 GiB", (2**40, 2)),
        (probe.node("Identity", x.astype(np.complex64)), "complex64", None),
        (probe.node("Cast", x, to=TensorProto.STRING), "string", None),
        (probe.node("Dropout", x, np.float32(0.5), True), "training", (2,)),
    ]:
        assert cause in result.obstacles[0]
        assert result.outputs[0].shape == shape
        assert result.outputs[0].held is None


def test_what_does_not_fit_names_its_node(probe: Probe) -> None:
    x = normal(2, 3)
    assert "node 'y' (Add): shapes [2, 3] and [2] do" in probe.node("Add", x, normal(2)).error
    assert "index 2 is out of range" in probe.node("Gather", x, [2]).error
    assert "index 3 is out of range" in probe.node("GatherND", x, [[0, 3]]).error
    assert "do not fit" in probe.node("GatherElements", x, np.zeros((1, 4), int)).error
    assert "should have [1, 3]" in probe.node("ScatterND", x, [[0]], x).error
    assert "should have [3]" in probe.node("QuantizeLinear", x, normal(2)).error
    assert "wants 4 of 3" in probe.node("TopK", x, [4]).error


BRANCHES = """g (float[N] x) => (float[M] y) {
    outer = Neg(x)
    zero = Constant<value_float = 0.0>()
    total = ReduceSum<keepdims = 0>(x)
    positive = Greater(total, zero)
    y = If(positive) <
        then_branch = yes () => (float[M] kept) { kept = Mul(outer, x) },
        else_branch = no () => (float[M] other) { other = Abs(outer) }>
}"""


def test_branches_see_outer_tensors(probe: Probe) -> None:
    x = np.array([1, 2], np.float32)
    assert_same(probe.run(parse(BRANCHES), x, runs=2)[0], -x * x)
    result = probe.run(parse(BRANCHES), -x)
    assert_same(result[0], x)
    assert "kept" not in result.nodes


def test_both_branches_are_walked_without_values(probe: Probe) -> None:
    result = probe.run(parse(BRANCHES), normal(2), withhold=True)
    assert {"kept", "other"} <= set(result.nodes)
    assert result.outputs == [Output(FLOAT, (2,), None)]
    guarded = parse(BRANCHES.replace("Abs(outer)", "Concat<axis = 5>(outer)"))
    assert probe.run(guarded, normal(2), withhold=True).outputs == [Output(FLOAT, None, None)]


LOOP = """g (int64 most, float16 step, float16 end) => (float16 total, float16[N] each) {
    go = Less(step, end)
    total, each = Loop(most, go, step) <
        body = turn (int64 i, bool c, float16 sum) => (bool again, float16 next, float16 seen) {
            next = Add(sum, step)
            again = Less(next, end)
            seen = Identity(sum)
        }>
}"""


@pytest.mark.parametrize(
    ("most", "end", "total", "turns"),
    [(100, 5, 5, 4), (2, 5, 3, 2), (0, 5, 1, 0), (9, 1, 1, 0), (3000, 2500, 2048, 3000)],
)
def test_loop(probe: Probe, most: int, end: int, total: int, turns: int) -> None:
    result = probe.run(parse(LOOP), most, np.float16(1), np.float16(end))
    assert result[0] == total
    assert_same(result[1], np.minimum(np.arange(turns) + 1, 2048))


def test_loop_of_unknown_length_is_walked(probe: Probe) -> None:
    result = probe.run(parse(LOOP), 9, np.float16(1), np.float16(5), withhold=True)
    assert result.nodes.count("next") == 1
    assert [output.shape for output in result.outputs] == [(), None]


def test_endless_loop_is_refused(probe: Probe) -> None:
    model = parse("""g (float x) => (float y) {
        y = Loop("", "", x) <body = turn (int64 i, bool c, float v) => (bool c, float v) {}>
    }""")
    assert (
        "'y' (Loop): it does not end: the limit is 250000" in probe.run(model, np.float32(1)).error
    )

"""Calling an engine on arrays."""

import gc
import multiprocessing
import weakref
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from frameworks import need, python
from support import ROOT, WEIGHTS, save_model, scores_of

import pointmill

# Eighths up to 1, which every format holds.
POINTS = np.random.default_rng(0).integers(-8, 9, (12, 9)).astype(np.float32) / 8
OFFSET = [3, 5, 12]
EXPECTED = np.concatenate([scores_of(cloud) for cloud in np.split(POINTS, OFFSET[:-1])])
EXAMPLE = ROOT / "examples/pointnet_s3dis"


def close(found, expected):
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.fixture
def engine(model):
    return pointmill.load(model, device="cpu")


def test_every_way_to_tell_clouds_apart(model, framework):
    engine, put, get = framework.load(model), framework.put, framework.get
    points = put(POINTS)
    close(get(engine(points, offset=put(OFFSET))), EXPECTED)
    close(get(engine(points, OFFSET)), EXPECTED)
    close(get(engine(points, batch=put([0] * 3 + [1] * 2 + [2] * 7))), EXPECTED)
    close(get(engine({"feat": points, "coord": points[:, :3], "offset": put(OFFSET)})), EXPECTED)
    close(get(engine(pointmill.Batch.from_offset(OFFSET, per_point={"x": points}))), EXPECTED)
    parts = engine([points[:3], points[3:5], points[5:]])
    assert [len(part) for part in parts] == [3, 2, 7]
    close(np.concatenate([get(part) for part in parts]), EXPECTED)
    stacked = POINTS.reshape(2, 6, 9)
    close(get(engine(put(stacked))), np.stack([scores_of(cloud) for cloud in stacked]))
    close(get(engine.run(points)["scores"]), scores_of(POINTS))
    assert get(engine(points[:0])).shape == (0, 13)


@pytest.mark.parametrize(
    "dtype",
    ["float64", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "int32"],
)
def test_types_and_strides(model, framework, dtype):
    if framework.name == "cupy" and not hasattr(np, dtype):
        pytest.skip("CuPy has no such type")
    values = POINTS.round() if dtype == "int32" else POINTS
    engine, expected = framework.load(model), scores_of(values)
    close(framework.get(engine(framework.put(values, dtype))), expected)
    close(framework.get(engine(framework.put(values.T.copy(), dtype).T)), expected)
    spaced = framework.put(np.repeat(np.repeat(values, 2, 0), 3, 1), dtype)
    close(framework.get(engine(spaced[1::2, 2::3])), expected)


def test_numpy_as_it_comes(engine):
    expected = scores_of(POINTS)
    records = np.zeros(12, [("flag", "u1"), ("values", "f4", 9)])
    records["values"] = POINTS
    for given in (
        records["values"],
        POINTS.astype(">f8"),
        POINTS.tolist(),
        POINTS.astype(ml_dtypes.bfloat16),
    ):
        close(engine(given), expected)
    close(engine(POINTS[::-1])[::-1], expected)
    close(engine(np.broadcast_to(POINTS[0], (4, 9))), scores_of(POINTS[[0] * 4]))
    assert engine([]) == []


def test_other_inputs(tmp_path, framework):
    engine = framework.load(save_model(tmp_path / "shift.onnx", shift=True))
    shift = np.arange(39, dtype=np.float32).reshape(3, 13)
    expected = EXPECTED + np.repeat(shift, [3, 2, 7], axis=0)
    points, given = framework.put(POINTS), framework.put(shift)
    close(framework.get(engine(points, OFFSET, inputs={"shift": given})), expected)
    close(framework.get(engine({"feat": points, "offset": OFFSET, "shift": given})), expected)
    parts = engine([points[:3], points[3:5], points[5:]], inputs={"shift": list(given)})
    close(framework.get(parts[2]), expected[5:])
    with pytest.raises(pointmill.Error, match="shift"):
        engine(points, OFFSET)


def test_a_given_output_is_written_in_place(model, framework):
    engine, out = framework.load(model), framework.put(np.zeros((12, 14), np.float32))[:, :13]
    if framework.name == "jax":
        with pytest.raises(pointmill.Error, match="writable"):
            engine(framework.put(POINTS), OFFSET, out=out)
        return
    assert engine(framework.put(POINTS), OFFSET, out=out) is out
    close(framework.get(out), EXPECTED)


def test_calls_that_do_not_wait(model, framework):
    context = pointmill.Context(framework.load(model))
    context.reserve(12, 3)
    scores = context.enqueue(framework.put(POINTS), framework.put(OFFSET))
    context.check()
    close(framework.get(scores), EXPECTED)

    def with_a_bad_offset():
        context.enqueue(framework.put(POINTS), framework.put([5, 3, 12]))
        context.check()

    with pytest.raises(pointmill.Error, match="offset"):
        with_a_bad_offset()


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ((POINTS.T,), {}, "swap the last two axes"),
        ((POINTS, [3, 5]), {}, "offset"),
        ((POINTS, [5, 3, 12]), {}, "offset"),
        ((POINTS, [3.0, 12.0]), {}, "integers"),
        ((POINTS,), {"batch": [0, 1]}, "one for each point"),
        ((POINTS,), {"batch": [1] * 6 + [0] * 6}, "sort the points"),
        ((POINTS, OFFSET), {"batch": [0] * 12}, "twice"),
        (([POINTS, POINTS[:, :3]],), {}, "make them alike"),
        ((POINTS.astype(complex),), {}, "complex128"),
        ((np.ma.masked_equal(POINTS, 0),), {}, "masked"),
        (({"feat": POINTS, "offset": [5, 12], "name": list("abcd")},), {}, "mix_prob"),
        (({"a": POINTS, "b": POINTS, "offset": [12]},), {}, "feat"),
        ((POINTS,), {"inputs": {"nothing": [1]}}, "nothing"),
        ((POINTS,), {"out": np.zeros((12, 13))}, "float32"),
        ((POINTS,), {"out": np.zeros((12, 13), ">f4")}, "writable"),
    ],
)
def test_mistakes_are_named(engine, arguments, keywords, message):
    with pytest.raises(pointmill.Error, match=message):
        engine(*arguments, **keywords)
    close(engine(POINTS, OFFSET), EXPECTED)


def test_an_output_may_not_overlap_the_input(tmp_path):
    engine = pointmill.load(save_model(tmp_path / "square.onnx", WEIGHTS[:, :9]), device="cpu")
    points = POINTS.copy()
    with pytest.raises(pointmill.Error, match="overlap"):
        engine(points, out=points)


def test_wrong_types_and_keywords(model, engine):
    for given in "room.ply", None:
        with pytest.raises(TypeError, match="array of numbers"):
            engine(given)
    with pytest.raises(TypeError, match=r"'devise'.*device"):
        pointmill.load(model, devise="cpu")
    with pytest.raises(TypeError, match="threads"):
        pointmill.load(model, threads="2")
    with pytest.raises(pointmill.Error, match="threads: it takes 0 to 1024"):
        pointmill.load(model, threads=-1)


def test_a_cloud_with_nan_warns_at_the_callers_line(engine):
    points = POINTS.copy()
    points[4, 0] = np.nan
    with pytest.warns(pointmill.ResultWarning, match="cloud 1") as caught:
        scores = engine(points, OFFSET)
    assert caught[0].filename == __file__
    assert np.isnan(scores[3:5]).all()
    close(scores[5:], EXPECTED[5:])


def test_no_array_is_kept(engine):
    points = POINTS.copy()
    scores = engine([points, points])
    references = weakref.ref(points), weakref.ref(scores[0].base)
    del points, scores
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_a_tensor_that_needs_gradients(engine):
    torch = need("torch")
    close(engine(torch.nn.Parameter(torch.tensor(POINTS)), OFFSET).numpy(), EXPECTED)


def test_many_threads_on_one_engine(model, framework):
    engine = framework.load(model)
    clouds = [POINTS * scale for scale in np.linspace(0, 1, 64, dtype=np.float32)]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda cloud: engine(framework.put(cloud)), clouds))
    for cloud, scores in zip(clouds, found, strict=True):
        close(framework.get(scores), scores_of(cloud))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_can_use_the_engine():
    engine = pointmill.load(EXAMPLE, device="cpu", threads=2)
    points = np.tile(POINTS, (100, 1))
    expected = engine(points)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(engine(points), expected), daemon=True
    )
    child.start()
    child.join(50)
    assert child.exitcode == 0


@pytest.mark.parametrize(
    "work",
    [
        "engine(np.broadcast_to(np.float32(1), (100, 20000, 9)))",
        "engine.label(np.random.rand(2_000_000, 6) * [20, 20, 3, 1, 1, 1])",
        "engine.bench(np.ones((100, 9)), seconds=3000)",
    ],
)
def test_other_threads_run_and_ctrl_c_cancels(work):
    # The other thread needs the GIL to send the signal, and a call that ends has no time to see it.
    code = f"""
import os, signal, sys, threading, numpy as np, pointmill
device = "reference" if "bench" in {work!r} else "cpu"
engine = pointmill.load(sys.argv[1], device=device, threads=1)
before = engine(np.ones((5, 9)))
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
threading.Timer(15, os._exit, (3,)).start()
try:
    {work}
except KeyboardInterrupt:
    os._exit(0 if (engine(np.ones((5, 9))) == before).all() else 4)
os._exit(5)
"""
    python(code, EXAMPLE)


@pytest.mark.parametrize("other", ["torch", "onnxruntime"])
@pytest.mark.parametrize("first", [True, False])
def test_beside_another_runtime(model, other, first):
    need(other)
    names = ["pointmill", other] if first else [other, "pointmill"]
    theirs = {
        "torch": "torch.ones(2, 2).matmul(torch.ones(2, 2))",
        "onnxruntime": "onnxruntime.InferenceSession(sys.argv[1])",
    }[other]
    ours = "pointmill.load(sys.argv[1], device='cpu')([[1] * 9])[0, 0]"
    code = f"import sys, {', '.join(names)}; {ours}; {theirs}; print({ours})"
    assert float(python(code, model).stdout) == pytest.approx(WEIGHTS[:, 0].sum() / 2, 1e-5)


def test_importing_needs_numpy_alone():
    code = (
        "import sys, pointmill; print({'torch', 'jax', 'onnx', 'ray', 'cupy'} & set(sys.modules))"
    )
    assert python(code).stdout == "set()\n"


def test_a_leading_zero_gets_a_warning(regressor):
    engine = pointmill.load(regressor, device="cpu")
    for clouds in {"offset": [0, 5, 12]}, {"batch": [1] * 5 + [2] * 7}:
        with pytest.warns(pointmill.ResultWarning, match="no leading 0"):
            engine(POINTS[:, :3], **clouds)


def test_python_exits_cleanly_while_daemon_threads_call(model):
    code = """
import sys, threading, time, numpy as np, pointmill
engine, points = pointmill.load(sys.argv[1], device="cpu"), np.random.rand(200, 9)
def repeat(work):
    while True: work()
for work in lambda: engine(points), lambda: pointmill.Batch.collate([points]).reduce("feat", "max"):
    threading.Thread(target=repeat, args=(work,), daemon=True).start()
time.sleep(0.1)
"""
    for _ in range(4):
        python(code, model)

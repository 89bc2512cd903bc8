"""What only a GPU has: streams, graphs and device memory."""

import numpy as np
import pytest
from frameworks import need_gpu, python
from support import ROOT, scores_of

import pointmill

POINTS = np.random.default_rng(0).normal(size=(4096, 9)).astype(np.float32)
LONG = 200_000_000  # Cycles, which far outlast a call.


@pytest.fixture
def torch():
    return need_gpu("torch")


@pytest.fixture
def engine(model, torch):
    engine = pointmill.load(model, device="cuda", precision="fp32")
    engine(torch.tensor(POINTS).cuda())  # Compiling would hide a race.
    return engine


def written_late(torch):
    source = torch.tensor(POINTS).cuda()
    points = torch.zeros_like(source)
    torch.cuda.synchronize()
    torch.cuda._sleep(LONG)
    return points.copy_(source)


def is_right(scores):
    return np.allclose(scores.cpu().numpy(), scores_of(POINTS), atol=1e-4)


@pytest.mark.parametrize("side", [False, True])
def test_calls_follow_the_current_stream(torch, engine, side):
    context, batch = pointmill.Context(engine), pointmill.Batch.from_counts([4096])
    context.reserve(4096, 1)
    batch.reduce(torch.tensor(POINTS).cuda(), "max")
    with torch.cuda.stream(torch.cuda.Stream() if side else torch.cuda.default_stream()):
        assert is_right(engine(written_late(torch)))
        scores = context.enqueue(written_late(torch)).clone()
        assert not torch.cuda.current_stream().query()
        context.check()
        assert is_right(scores)
        largest = batch.reduce(written_late(torch), "max")
        assert not torch.cuda.current_stream().query()
        assert np.array_equal(largest.cpu()[0], POINTS.max(axis=0))


def test_another_frameworks_stream_is_waited_for(torch, engine):
    cupy = need_gpu("cupy")
    out = cupy.zeros((4096, 13), "float32")
    cupy.cuda.Device().synchronize()
    offset = cupy.asarray([4096])
    stream = cupy.cuda.Stream(non_blocking=True)
    with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
        late = written_late(torch)
    with stream:
        points = cupy.ndarray(
            late.shape,
            "float32",
            cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(late.data_ptr(), late.nbytes, late), 0),
        )
        engine(points, offset, out=out)
    assert is_right(torch.from_dlpack(out))

    points = torch.tensor(POINTS).cuda()
    with stream, torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
        offset.fill(1)
        torch.cuda._sleep(LONG)
        offset.fill(4096)
    with stream, torch.cuda.stream(torch.cuda.Stream()):
        assert is_right(engine(points, offset))


def test_a_cuda_graph_replays_a_call(torch, engine):
    context = pointmill.Context(engine)
    context.reserve(4096, 1)
    points, offset = torch.zeros(4096, 9).cuda(), torch.tensor([4096]).cuda()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        scores = context.enqueue(points, offset)
    points.copy_(torch.tensor(POINTS))
    graph.replay()
    context.check()
    assert is_right(scores)


def test_nothing_is_copied(torch, engine):
    points, offset = torch.tensor(POINTS).cuda(), torch.tensor([4096]).cuda()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        engine(points, offset)
        points.cpu()
    copies = [event.name for event in profile.events() if event.name.startswith("Memcpy")]
    assert any("Pageable" in name for name in copies)  # The profiler sees the test's own.
    assert not any("DtoD" in name or "HtoD" in name for name in copies), copies


def test_host_arrays_and_wrong_devices(torch, engine, model):
    assert isinstance(engine(POINTS), np.ndarray)
    assert is_right(engine(torch.tensor(POINTS).pin_memory()))
    with pytest.raises(pointmill.Error, match="load the engine for cuda:0"):
        pointmill.load(model, device="cpu")(torch.tensor(POINTS).cuda())


def test_an_overflow_falls_back_unless_forced(torch, model):
    points = torch.tensor(POINTS * 1e6).cuda()
    scores = pointmill.load(model, device=points.device)(points)
    assert is_right(scores / 1e6)
    with pytest.raises(pointmill.PrecisionOverflowError):
        pointmill.load(model, device="cuda", precision="fp16")(points)


@pytest.mark.parametrize("order", ["pointmill, torch", "torch, pointmill"])
def test_beside_torch_in_either_order(torch, order):
    code = f"""
import sys, {order}
engine = pointmill.load(sys.argv[1], device="cuda")
points = torch.rand(500, 9)
assert torch.equal(engine(points), engine(points.cuda()).cpu())
"""
    python(code, ROOT / "examples/pointnet_s3dis")

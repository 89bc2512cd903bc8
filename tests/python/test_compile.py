"""pointmill.compile, against the module itself."""

import pickle

import pytest
from frameworks import need, need_gpu

import pointmill


@pytest.fixture
def torch():
    module = need("torch")
    module.manual_seed(0)
    return module


def network(torch, forward, **layers):
    class Network(torch.nn.ModuleDict):
        def forward(self, *arguments):
            return forward(self, *arguments)

    return Network(layers)


def segmenter(torch):
    nn = torch.nn

    def forward(self, x):
        local = self["encode"](x)
        pooled = local.sum(2, keepdim=True) / x.shape[2]
        return self["head"](torch.cat([local, pooled.expand_as(local)], 1)), pooled[:, :, 0]

    encode = nn.Sequential(nn.Conv1d(6, 32, 1), nn.BatchNorm1d(32), nn.ReLU(), nn.Dropout())
    return network(torch, forward, encode=encode, head=nn.Conv1d(64, 5, 1))


def test_channels_first_in_both_layouts(torch):
    module = segmenter(torch)
    engine = pointmill.compile(module, torch.randn(2, 6, 100), device="cpu")
    assert module.training
    points = torch.randn(3, 6, 77)
    scores, pooled = module.eval()(points)
    torch.testing.assert_close(engine(points), scores)
    torch.testing.assert_close(engine(points.mT), scores.mT)
    torch.testing.assert_close(engine(list(points.mT))[1], scores[1].T)
    torch.testing.assert_close(list(engine.run(points).values())[1], pooled)
    with pytest.raises(pointmill.Error, match="either axis"):
        engine(torch.randn(1, 6, 6))


def test_rows_and_a_second_input(torch):
    module = network(
        torch,
        lambda self, x, scale: (self["layer"](x) * scale[:, None]).amax(1),
        layer=torch.nn.Linear(3, 8),
    )
    engine = pointmill.compile(module, (torch.randn(2, 50, 3), torch.randn(2, 8)), device="cpu")
    points, scale = torch.randn(4, 20, 3), torch.randn(4, 8)
    torch.testing.assert_close(engine(points, inputs={"input1": scale}), module(points, scale))
    layer = torch.nn.Linear(3, 8).half()
    engine = pointmill.compile(layer, torch.randn(50, 3).half(), device="cpu")
    torch.testing.assert_close(engine(points[0]), layer.float()(points[0]))


def test_a_module_for_one_size(torch):
    module = torch.nn.Sequential(
        torch.nn.Conv1d(3, 8, 1), torch.nn.MaxPool1d(64), torch.nn.Flatten()
    )
    points = torch.randn(2, 3, 64)
    torch.testing.assert_close(
        pointmill.compile(module, points, device="cpu")(points), module(points)
    )


@pytest.mark.parametrize(
    "forward",
    [
        lambda self, x: self["layer"](x).amax(1) * (2 if x.shape[1] > 60 else 1),
        lambda self, x: self["layer"](x).amax(1) * float(x.sum()),
    ],
)
def test_what_tracing_would_freeze_is_refused(torch, forward):
    module = network(torch, forward, layer=torch.nn.Linear(3, 8))
    with pytest.raises(pointmill.Error, match="branch on values or sizes"):
        pointmill.compile(module, torch.randn(1, 50, 3), device="cpu")


def test_a_cuda_example_gives_a_cuda_engine():
    torch = need_gpu("torch")
    module, points = segmenter(torch).cuda().eval(), torch.randn(2, 6, 100).cuda()
    engine = pointmill.compile(module, points)
    assert engine.device.startswith("cuda")
    torch.testing.assert_close(engine(points), module(points)[0], atol=1e-2, rtol=0)


def test_a_module_that_mixes_clouds_is_refused_from_one_cloud(torch):
    norm = torch.nn.BatchNorm1d(8, track_running_stats=False)
    module = torch.nn.Sequential(torch.nn.Conv1d(3, 8, 1), norm)
    with pytest.raises(pointmill.Error, match="mix the clouds"):
        pointmill.compile(module, torch.rand(1, 3, 50), device="cpu")


def test_names_and_shapes_are_the_modules(torch):
    class Two(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second = torch.nn.Linear(3, 9), torch.nn.Linear(3, 9)

        def forward(self, coord, feat):
            y = self.first(coord) + self.second(feat)
            return {"best": y.argmax(-1), "turned": y.mT, "matrix": y.amax(1).view(-1, 3, 3)}

    module, coord, feat = Two(), torch.randn(2, 40, 3), torch.randn(2, 40, 3)
    engine = pickle.loads(pickle.dumps(pointmill.compile(module, (coord, feat), device="cpu")))
    expected = {name: tensor.float() for name, tensor in module(coord, feat).items()}
    torch.testing.assert_close(engine.run(coord, inputs={"feat": feat}), expected)
    found = engine({"feat": feat[0], "coord": coord[0], "offset": [40]})
    assert torch.equal(found[:, 0], expected["best"][0])
    unused = network(torch, lambda self, _, x: self["layer"](x), layer=torch.nn.Linear(3, 8))
    with pytest.raises(pointmill.Error, match="is unused"):
        pointmill.compile(unused, (coord, feat), device="cpu")

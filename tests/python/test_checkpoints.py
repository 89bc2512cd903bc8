"""Checkpoints, their families, and networks of one's own."""

import argparse
import importlib
import json
import os
import struct

import numpy as np
import pytest
from frameworks import need, need_gpu
from support import call, failure, report, room, save_ply

import pointmill

pytestmark = pytest.mark.filterwarnings("ignore::pointmill.ResultWarning")


@pytest.fixture
def torch():
    module = need("torch")
    module.manual_seed(0)
    return module


@pytest.fixture
def nets(torch):
    return importlib.import_module("torch_networks")


def grouping(task, scales):
    levels = 4 if task == "scenes" else 2
    return {
        "centres": [48, 20, 9, 4][:levels],
        "radii": [[0.3 * (level + 1), 0.5][:scales] for level in range(levels)],
        "neighbours": [[8, 20][:scales]] * levels,
    }


def make(nets, folder, family, task, scales=1):
    """Saves it, and returns its function of a cloud and a category."""
    weights, config = nets.Weights(), {"k": 6} if family == "dgcnn" else grouping(task, scales)
    (folder / "config.json").write_text(json.dumps(config))

    def forward(cloud, category):
        more = {"pointnet": [category], "pointnet2": [category, config], "dgcnn": [6]}[family]
        return getattr(nets, family)(weights, task, cloud, *more)

    forward(nets.torch.rand(60, 9 if task == "scenes" else 6), nets.torch.rand(4))
    nets.torch.save(dict(weights), folder / "model.pth")
    return forward


TASKS = "classes", "parts", "scenes"
MODELS = [
    *(("pointnet", task, 1) for task in TASKS),
    *(("pointnet2", task, scales) for task in TASKS for scales in (1, 2)),
    *(("dgcnn", task, 1) for task in ("classes", "scenes")),
]


@pytest.mark.parametrize("device", ["reference", "cpu", "cuda"])
@pytest.mark.parametrize(("family", "task", "scales"), MODELS)
def test_every_family_gives_pytorchs_result(torch, nets, tmp_path, family, task, scales, device):
    if device == "cuda":
        need_gpu("torch")
    forward = make(nets, tmp_path, family, task, scales)
    clouds = [torch.rand(size, 9 if task == "scenes" else 6) for size in (130, 25, 70)]
    categories = torch.eye(4)[:3]
    engine = pointmill.load(tmp_path, device=device, precision="fp32")
    found = engine(clouds, inputs={"category": categories} if task == "parts" else None)
    for own, cloud, category in zip(found, clouds, categories, strict=True):
        expected = forward(cloud, category)
        assert (own - expected).norm() <= 1e-4 * expected.norm()


def test_the_commands_take_a_checkpoint(nets, tmp_path):
    make(nets, tmp_path, "pointnet2", "scenes")
    model, data, engine = tmp_path / "model.pth", tmp_path / "data.npy", tmp_path / "a.engine"
    np.save(data, np.random.default_rng(0).random((24, 100, 9)))
    built = report(
        "build", model, "-o", engine, "--calibrate", data, "--pin", "sa2.*=int8", "--max-error", 0.2
    )
    assert "int8" in {layer["precision"] for layer in built["layers"]}
    exact, rounded = (pointmill.load(each, device="cpu")(np.load(data)) for each in (model, engine))
    assert 0 < np.linalg.norm(rounded - exact) < 0.2 * np.linalg.norm(exact)
    plan = tmp_path / "plan.json"
    first = pointmill.build(
        model, device="cpu", calibrate=data, pins={"sa2.*": "int8"}, max_error=0.2, save_plan=plan
    )
    assert np.array_equal(
        pointmill.build(model, device="cpu", plan=plan)(np.load(data)), first(np.load(data))
    )
    study = pointmill.study(model, device="cpu", calibrate=data, test=data, seconds=0.001, clouds=2)
    assert "sa1.mlp_convs.0" in study.markdown
    assert "engine file" in failure("export", model, "-o", tmp_path / "a.onnx")
    assert "overwrite" in failure("build", tmp_path, "-o", model)


def test_settings_are_told_and_a_scan_is_labelled(torch, nets, tmp_path):
    make(nets, tmp_path, "pointnet2", "scenes")
    weights = torch.load(tmp_path / "model.pth")
    weights |= {"conv2.weight": torch.randn(13, 16, 1), "conv2.bias": torch.zeros(13)}
    torch.save(weights, tmp_path / "model.pth")
    (tmp_path / "config.json").write_text('{"centres": [64, 32, 16, 8], "epochs": 2}')
    scan = save_ply(tmp_path / "room.ply", room())
    told = call("label", tmp_path / "model.pth", scan, "-o", tmp_path / "out.npy").stderr
    assert 'published code\'s: {"radii": [0.1, 0.2, 0.4, 0.8]' in told
    assert '{"centres": [64, 32, 16, 8]}' in told
    assert 'does not use: "epochs"' in told
    assert np.load(tmp_path / "out.npy").min() >= 0
    (tmp_path / "config.json").write_text('{"radii": [0.1]}')
    assert '"radii" has 1 entries' in failure("inspect", tmp_path)
    (tmp_path / "config.json").write_text('{"radius": [1, 2, 3, 4]}')
    assert 'write "radii"' in failure("inspect", tmp_path)


def under(prefix, weights):
    return {prefix + name: each for name, each in weights.items()}


def as_module(torch, weights):
    root = torch.nn.Module()
    for name, tensor in weights.items():
        *path, last = name.split(".")
        owner = root
        for part in path:
            if not hasattr(owner, part):
                owner.add_module(part, torch.nn.Module())
            owner = getattr(owner, part)
        owner.register_buffer(last, tensor)
    return root


def test_weights_as_people_wrap_them(torch, nets, tmp_path):
    forward = make(nets, tmp_path, "pointnet2", "classes")
    path, config, cloud = tmp_path / "model.pth", grouping("classes", 1), torch.rand(90, 6)
    own, expected = torch.load(path), forward(cloud, None)[None]
    other = own | {"fc3.bias": own["fc3.bias"] * 5}
    module = as_module(torch, own)
    for level, (count, [radius], [size]) in enumerate(zip(*config.values(), strict=True), 1):
        vars(getattr(module, f"sa{level}")).update(npoint=count, radius=radius, nsample=size)
    chosen = config | {"weights": "ema"}
    for content, settings in (
        ({"state_dict": under("model.", own) | {"criterion.weight": torch.ones(5)}}, config),
        (under("model.", own) | under("ema.module.", other), config),
        (under("model.", other) | under("ema.module.", own), chosen),
        ({"model": other, "ema": own}, chosen),
        ({"model_state_dict": own, "weight": torch.ones(5), "mIoU@0.5": torch.ones(1)}, config),
        (own | {"best": torch.tensor(0.5)}, config),
        ((own, 3), config),
        (module, {}),
    ):
        torch.save(content, path)
        (tmp_path / "config.json").write_text(json.dumps(settings))
        torch.testing.assert_close(pointmill.load(path, device="cpu")(cloud), expected)


def test_map_coordinates_get_a_warning():
    with pytest.warns(pointmill.ResultWarning, match="subtract an origin"):
        pointmill.geometry.farthest_points(np.full((4, 3), 5e6), 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda w: w | {"extra.weight": w["bn1.bias"]}, 'does not use "extra.weight"'),
        (
            lambda w: {
                k: v for k, v in w.items() if k not in ("sa2.mlp_convs.1.weight", "fc3.bias")
            },
            'lacks "sa2.mlp_convs.1.weight", "fc3.bias"',
        ),
        (lambda w: w | {"bn1.bias": w["bn1.bias"] / 0}, "NaN or infinity"),
        (lambda w: w | {"fc2.weight": w["fc2.weight"][:, 1:]}, "its input has 16 channels"),
        (
            lambda w: {"a.weight": w["bn1.bias"], "b.weight": w["bn1.bias"]},
            r"PointNet\+\+.*DGCNN.*torch.onnx.export",
        ),
        (lambda w: {"student": w, "teacher": w}, '"student", "teacher"'),
        (lambda w: [1, 2], "no floating-point tensors"),
    ],
)
def test_wrong_weights_are_listed(torch, nets, tmp_path, change, message):
    make(nets, tmp_path, "pointnet2", "classes")
    torch.save(change(torch.load(tmp_path / "model.pth")), tmp_path / "model.pth")
    with pytest.raises(pointmill.Error, match=message):
        pointmill.load(tmp_path, device="cpu")


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("protocol", [2, 4])
def test_what_real_files_hold(torch, tmp_path, zipped, protocol):
    shared = torch.randn(6, 8)
    weights = {
        "a.turned": shared.T,
        "a.part": shared[2:5, 1::3],
        "a.repeated": shared[0].expand(3, 8),
        "a.parameter": torch.nn.Parameter(shared),
        "a.scalar": torch.tensor(2.5),
        **{f"b.{name}": shared.to(getattr(torch, name)) for name in ("half", "bfloat16", "double")},
    }
    layer = torch.nn.Linear(2, 2)
    optimiser = torch.optim.Adam(layer.parameters())
    layer(torch.ones(2)).sum().backward()
    optimiser.step()
    content = {
        "epoch": 3,
        "class_avg_iou": np.float64(0.5),
        "history": np.arange(5),
        "args": argparse.Namespace(rate=1e-3, huge=10**30, tags={1, 2}),
        "hook": MakesAFolder(tmp_path / "ran"),
        "optimizer_state_dict": optimiser.state_dict(),
        "model_state_dict": {f"module.{name}": each for name, each in weights.items()}
        | {"module.steps": torch.tensor(3)},
    }
    path = tmp_path / "file"
    torch.save(content, path, pickle_protocol=protocol, _use_new_zipfile_serialization=zipped)
    found = pointmill.Checkpoint(path)
    assert set(found) == set(weights)
    for name, tensor in weights.items():
        assert np.array_equal(found[name], tensor.detach().float())
    assert not (tmp_path / "ran").exists()

    whole = path.read_bytes()
    random, refused = np.random.default_rng(0), 0
    for place in random.integers(0, len(whole), 150):
        for damaged in whole[:place], whole[:place] + random.bytes(2) + whole[place + 2 :]:
            (tmp_path / "damaged").write_bytes(damaged)
            try:
                dict(pointmill.Checkpoint(tmp_path / "damaged"))
            except pointmill.Error:
                refused += 1
    assert refused >= 150


def test_whole_modules_fp8_and_safetensors(torch, tmp_path):
    module = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.BatchNorm1d(3))
    state = {name: each for name, each in module.state_dict().items() if each.is_floating_point()}
    small = {name: each.to(torch.float8_e4m3fn) for name, each in state.items()}
    torch.save(module, tmp_path / "module.pt")
    torch.save({"state_dict": small}, tmp_path / "small.pt")
    need("safetensors.torch").save_file(module.state_dict(), tmp_path / "a.safetensors", {"k": "v"})
    for name, expected in (
        ("module.pt", state),
        ("small.pt", small),
        ("a.safetensors", state),
    ):
        found = pointmill.Checkpoint(tmp_path / name)
        assert {key: each.tolist() for key, each in found.items()} == {
            key: each.float().tolist() for key, each in expected.items()
        }
    header = json.dumps(
        {"w": {"dtype": "F32", "shape": [2**30] * 3, "data_offsets": [0, 4]}}
    ).encode()
    (tmp_path / "huge").write_bytes(struct.pack("<Q", len(header)) + header + bytes(4))
    with pytest.raises(pointmill.Error, match="does not fit"):
        pointmill.Checkpoint(tmp_path / "huge")["w"]


def test_a_traced_sampler_is_refused(torch, nets):
    class Sampler(torch.nn.Module):
        def forward(self, points):
            return points[0][nets.farthest(points[0], 4)].amax(0)

    with pytest.raises(pointmill.Error, match="checkpoint instead"):
        pointmill.compile(Sampler(), torch.rand(1, 50, 3), device="cpu")


def test_the_functions_against_pytorch(torch, nets, framework):
    points, queries, values = torch.rand(2, 300, 3), torch.rand(2, 40, 3), torch.rand(2, 300, 7)
    geometry, put, get = pointmill.geometry, framework.put, framework.get
    picks = get(geometry.farthest_points(put(points), 30))
    balls = get(geometry.ball_query(put(points), put(points), 0.2, 9))
    near = get(geometry.nearest_neighbours(put(values), put(values), 5))
    blended = get(geometry.interpolate(put(values), put(points), put(queries)))
    for cloud, own in enumerate(points):
        assert picks[cloud].tolist() == nets.farthest(own, 30).tolist()
        assert balls[cloud].tolist() == nets.ball(own, own, 0.2, 9).tolist()
        assert near[cloud].tolist() == nets.nearest(values[cloud], values[cloud], 5).tolist()
        np.testing.assert_allclose(
            blended[cloud], nets.interpolate(values[cloud], own, queries[cloud]), rtol=1e-5
        )
    ragged = get(geometry.farthest_points(put(points.view(-1, 3)), 30, offset=[300, 600]))
    assert np.array_equal(ragged, picks + np.array([[0], [300]]))
    assert get(geometry.farthest_points(put(points[0][picks[0].tolist()]), 9)).tolist() == list(
        range(9)
    )


def test_a_network_of_ones_own(torch):
    layers = torch.nn.ModuleDict({"first": torch.nn.Linear(3, 8), "norm": torch.nn.LayerNorm(8)})
    net = pointmill.Network(layers.state_dict())
    points = net.input("points", 3)
    x = net.linear(points * 2 - net.reduce("mean", points), "first")
    net.output("y", x)
    with pytest.raises(pointmill.Error, match=r'does not use "norm\.bias"'):
        pointmill.build(net, device="cpu")
    net.output("z", net.apply("gelu", net.layer_norm(x, "norm")))
    cloud = torch.rand(30, 3)
    expected = layers["norm"](layers["first"](cloud * 2 - cloud.mean(0)))
    torch.testing.assert_close(
        pointmill.build(net, device="cpu").run(cloud)["z"], torch.nn.functional.gelu(expected)
    )
    sample = net.gather(points, indices := net.farthest_points(points, 4))
    for mistake, message in (
        (lambda: sample + points, "gather or interpolate"),
        (lambda: net.output("s", sample), "4 centres"),
        (lambda: net.apply("relu", indices), "not numbers"),
        (lambda: net.gather(sample, indices), "search was among the points"),
        (lambda: net.ball_query(x, x, 1, 4), "1 to 3"),
        (lambda: pointmill.Network({}).apply("relu", x), "another network"),
    ):
        with pytest.raises(pointmill.Error, match=message):
            mistake()

"""SpUNet and Point Transformer V3, against Pointcept's outputs and our PyTorch statement."""

import importlib
from functools import cache

import numpy as np
import pytest
from frameworks import need, need_gpu
from support import call

import pointmill
from bench.voxel_scene import make_scene

torch = need("torch")
cases = importlib.import_module("voxel_cases")
CLOUDS, MODELS, cloud = cases.CLOUDS, cases.MODELS, cases.cloud
BACKBONES = "spunet", "ptv3"
METHODS = "gather first", "product first", "per tap"
SECOND = np.s_[301:320]  # The rows of that cloud.


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """On tensors this small, threads only wait for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(params=["reference", "cpu", "cuda"])
def device(request):
    if request.param == "cuda":
        need_gpu("torch")
    return request.param


@cache
def statement(name):
    return cases.make(*MODELS[name])


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    @cache
    def of(name):
        folder = tmp_path_factory.mktemp(name)
        return cases.save(folder, statement(name).state_dict(), MODELS[name][1])

    return of


@pytest.fixture(scope="module")
def engines(checkpoint):
    return cache(lambda name, device: load(checkpoint(name), device))


def load(path, device, precision="fp32"):
    return pointmill.load(path, device=device, precision=precision)


def joined(clouds):
    feat, grid_coord = map(np.concatenate, zip(*clouds, strict=True))
    return feat, grid_coord, [len(each) for each, _ in clouds]


def run(engine, clouds):
    feat, grid_coord, sizes = joined(clouds)
    return engine(feat, np.cumsum(sizes), inputs={"grid_coord": grid_coord})


def stated(model, clouds):
    feat, grid_coord, sizes = joined(clouds)
    return model(torch.tensor(feat), torch.tensor(grid_coord), sizes).numpy()


def assert_close(found, expected, tolerance=1e-4):
    """Row by row as well, since one wrong row would be lost among many."""
    assert found.shape == expected.shape
    errors, sizes = (np.linalg.norm(each, axis=1) for each in (found - expected, expected))
    assert np.linalg.norm(errors) <= tolerance * np.linalg.norm(sizes)
    assert errors.max() <= tolerance * sizes.max()


@pytest.mark.parametrize("name", MODELS)
def test_the_statement_gives_pointcepts_result(name):
    assert_close(stated(statement(name), CLOUDS), cases.pointcepts(name), 1e-5)


@pytest.mark.parametrize("name", BACKBONES)
def test_every_weight_of_the_statement_has_a_gradient(name):
    model = cases.make(*MODELS[name]).requires_grad_()
    model(*map(torch.tensor, CLOUDS[0])).square().sum().backward()
    assert all(0 < each.grad.norm() < torch.inf for each in model.parameters())


@pytest.mark.parametrize("name", MODELS)
def test_it_gives_pointcepts_result(engines, name, device):
    assert_close(run(engines(name, device), CLOUDS), cases.pointcepts(name))


def dense_unet(weights, feat, grid_coord):
    """A SpUNet of one step and one block each way, as masked convolutions of a full grid."""
    functions, at = torch.nn.functional, (..., *grid_coord.T)
    x, fine = torch.zeros(6, 8, 8, 8), torch.zeros(1, 8, 8, 8)
    x[at], fine[at] = feat.T, 1
    coarse = functions.max_pool3d(fine, 2)

    def kernel(name):
        weight = weights[f"backbone.{name}.weight"]
        if weight.shape[1] == 1:
            return weight.view(-1, len(weight)).T[..., None, None, None]
        return weight.movedim(4, 1)

    def convolve(x, name):
        return functions.conv3d(x, kernel(name), padding="same")

    def norm(x, name, mask):
        parts = "running_mean", "running_var", "weight", "bias"
        tensors = [weights[f"backbone.{name}.{part}"] for part in parts]
        return functions.batch_norm(x[None], *tensors, eps=1e-3)[0] * mask

    def branch(x, name, mask):
        x = norm(convolve(x, f"{name}.conv1"), f"{name}.bn1", mask).relu()
        return norm(convolve(x, f"{name}.conv2"), f"{name}.bn2", mask)

    skip = norm(convolve(x, "conv_input.0"), "conv_input.1", fine).relu()
    x = norm(functions.conv3d(skip, kernel("down.0.0"), stride=2), "down.0.1", coarse).relu()
    x = (x + branch(x, "enc.0.block0", coarse)).relu()
    x = functions.conv_transpose3d(x, kernel("up.0.0").transpose(0, 1), stride=2)
    x = torch.cat([norm(x, "up.0.1", fine).relu(), skip])
    shortcut = norm(convolve(x, "dec.0.block0.proj.0"), "dec.0.block0.proj.1", fine)
    x = (shortcut + branch(x, "dec.0.block0", fine)).relu()
    return (convolve(x, "final")[at].T + weights["backbone.final.bias"]).numpy()


def one_step_unet():
    options = {"base_channels": 5, "channels": (19, 7), "layers": (1, 1), "num_classes": 3}
    return cases.make(cases.SpUNet, options, None)


@pytest.mark.parametrize("method", METHODS)
def test_the_statement_convolves_as_conv3d_does(method):
    model, scene = one_step_unet(), cloud(120, (8, 7, 8))
    model.method = method
    expected = dense_unet(model.state_dict(), *map(torch.tensor, scene))
    assert_close(stated(model, [scene]), expected, 1e-5)


def test_it_convolves_as_conv3d_does(tmp_path, device):
    weights = one_step_unet().state_dict()
    engine = load(cases.save(tmp_path, weights, {}), device)
    for count in 20, 120, 512:
        scene = cloud(count, (8, 8, 8))
        assert_close(run(engine, [scene]), dense_unet(weights, *map(torch.tensor, scene)))


def in_layout(weight, version):
    if weight.dim() != 5 or (version == "2.1-gpu" and weight.shape[1] ** 3 <= 32):
        return weight
    moved = weight.movedim(0, 4 if version == "1.x" else 3)
    # At size 1, every version reads the same memory in the same way, whatever its shape.
    return weight.view(moved.shape) if weight.shape[1] == 1 else moved.contiguous()


@pytest.mark.parametrize("version", ["1.x", "2.1-gpu", "2.1-cpu"])
@pytest.mark.parametrize("name", ["spunet", "ptv3-rpe"])
def test_older_layouts_of_spconv(tmp_path, name, version):
    weights = {key: in_layout(each, version) for key, each in statement(name).state_dict().items()}
    engine = load(cases.save(tmp_path, weights, MODELS[name][1]), "cpu")
    assert_close(run(engine, CLOUDS), cases.pointcepts(name))


@pytest.mark.parametrize("name", ["spunet", "ptv3-regressor"])
def test_weights_as_trainers_wrap_them(tmp_path, name):
    weights = statement(name).state_dict()
    for wrapped in (
        {"epoch": 3, "state_dict": {f"module.{key}": each for key, each in weights.items()}},
        {key.removeprefix("backbone."): each for key, each in weights.items()},
    ):
        engine = load(cases.save(tmp_path, wrapped, MODELS[name][1]), "cpu")
        assert_close(run(engine, CLOUDS), cases.pointcepts(name))


def one_level_transformer(width, heads, patch, **more):
    shape = {"enc_depths": (4,), "enc_channels": (width,), "dec_channels": (width,)}
    options = shape | {"enc_num_head": (heads,), "enc_patch_size": (patch,), "mlp_ratio": 1} | more
    return cases.make(cases.PointTransformer, options, "seg_head"), options


@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
def test_the_published_settings_need_no_config(tmp_path, device):
    model, _ = one_level_transformer(32, 2, 1024)
    clouds = [cloud(1100, (20, 20, 9))]
    engine = load(cases.save(tmp_path, model.state_dict(), {}), device)
    assert_close(run(engine, clouds), stated(model, clouds))


@pytest.mark.parametrize(("width", "heads"), [(24, 3), (48, 1), (64, 1)])
def test_widths_of_heads(tmp_path, width, heads, device):
    model, options = one_level_transformer(width, heads, 70, enc_depths=(1,))
    engine = load(cases.save(tmp_path, model.state_dict(), options), device)
    assert_close(run(engine, CLOUDS), stated(model, CLOUDS))


@pytest.mark.parametrize("name", ["spunet", "ptv3", "ptv3-rpe"])
def test_sizes_around_a_patch(engines, name, device):
    clouds = [cloud(count, (6, 5, 4)) for count in (1, 2, 31, 32, 33, 63, 65)]
    assert_close(run(engines(name, device), clouds), stated(statement(name), clouds))


@pytest.mark.parametrize("name", BACKBONES)
def test_the_edges_of_the_grid_do_not_touch(engines, name, device):
    # Pointcept's curves stop one short of 65535.
    side = 65536 if name == "spunet" else 65535
    feat, cells = cloud(150, (6, 6, 6))
    clouds = [(feat, (cells - 3) % side), (feat, cells + side - 6), (feat, cells)]
    assert_close(run(engines(name, device), clouds), stated(statement(name), clouds))


@pytest.mark.parametrize("name", [*BACKBONES, "spunet-regressor", "ptv3-classifier"])
def test_a_batch_equals_its_clouds_alone(engines, name, device):
    engine = engines(name, device)
    # The last has the very cells of the first, with other features.
    clouds = [*CLOUDS, (-CLOUDS[0][0], CLOUDS[0][1])]
    alone = [run(engine, [each]) for each in clouds]
    assert_close(run(engine, clouds), np.concatenate(alone), 1e-5)
    assert np.linalg.norm(alone[-1] - alone[0]) > 1e-3 * np.linalg.norm(alone[0])


@pytest.mark.parametrize("name", BACKBONES)
def test_the_order_of_rows_does_not_matter(engines, name, device):
    engine, (feat, cells) = engines(name, device), CLOUDS[0]
    assert np.array_equal(
        run(engine, [(feat[::-1], cells[::-1])])[::-1], run(engine, [(feat, cells)])
    )


@pytest.mark.parametrize("name", BACKBONES)
def test_empty_clouds_have_no_rows(engines, name, device):
    engine, empty = engines(name, device), cloud(0, (1, 1, 1))
    clouds = [empty, *CLOUDS[:2], empty, empty, *CLOUDS[2:], empty]
    assert_close(run(engine, clouds), cases.pointcepts(name))
    assert_close(stated(statement(name), clouds), cases.pointcepts(name))
    assert run(engine, [empty]).shape == (0, cases.OUTPUTS)


@pytest.mark.parametrize("name", ["spunet-regressor", "ptv3-classifier"])
def test_an_empty_cloud_leaves_the_others_means(engines, name, device):
    found = run(engines(name, device), [CLOUDS[0], cloud(0, (1, 1, 1)), *CLOUDS[1:]])
    assert_close(np.delete(found, 1, 0), cases.pointcepts(name))


@pytest.mark.parametrize("value", [-1, 0.5, 65536, 2**32, "repeated"])
def test_bad_coordinates_are_named(engines, value, device):
    feat, cells = CLOUDS[1][0], CLOUDS[1][1].astype(np.float32)
    cells[7] = cells[2] if value == "repeated" else (cells[7, 0], value, cells[7, 2])
    cause = "repeats an earlier row" if value == "repeated" else "is not .* from 0 to 65535"
    for name in BACKBONES:
        engine = engines(name, device)
        with pytest.raises(pointmill.Error, match=f"row 308 of 'grid_coord' {cause}"):
            run(engine, [CLOUDS[0], (feat, cells)])
        assert_close(run(engine, CLOUDS[1:2]), cases.pointcepts(name)[SECOND])


@pytest.mark.parametrize("name", BACKBONES)
@pytest.mark.parametrize(("field", "value"), [(0, np.nan), (1, np.nan), (1, np.inf)])
def test_a_value_that_is_not_finite_spoils_only_its_cloud(engines, name, field, value, device):
    spoiled = [each.astype(np.float32) for each in CLOUDS[1]]
    spoiled[field][7, 1] = value
    with pytest.warns(pointmill.ResultWarning, match="cloud 1 has NaN or infinity"):
        found = run(engines(name, device), [CLOUDS[0], spoiled, *CLOUDS[2:]])
    assert np.isnan(found[SECOND]).all()
    assert_close(np.delete(found, SECOND, 0), np.delete(cases.pointcepts(name), SECOND, 0))


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("ptv3", {"enc_num_head": (2, 2)}, "enc_num_head"),
        ("ptv3", {"enc_num_head": (3, 2, 2)}, "heads"),
        ("ptv3", {"enc_patch_size": (0, 24, 16)}, "enc_patch_size"),
        ("ptv3", {"order": ("peano",)}, "hilbert"),
        ("ptv3-rpe", {"enc_patch_size": (1024, 24, 16)}, "rpe_table"),
    ],
)
def test_settings_that_do_not_fit(tmp_path, name, settings, cause):
    path = cases.save(tmp_path, statement(name).state_dict(), MODELS[name][1] | settings)
    with pytest.raises(pointmill.Error, match=cause):
        load(path, "cpu")


@pytest.mark.parametrize("name", ["spunet-regressor", "ptv3-rpe"])
@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
def test_an_engine_file_gives_the_same(engines, tmp_path, name, device):
    engine = engines(name, device)
    engine.save(tmp_path / "a.engine")
    again = pointmill.load(tmp_path / "a.engine", device=device)
    assert np.array_equal(run(again, CLOUDS), run(engine, CLOUDS))


@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
def test_pointcepts_collated_dict(engines, device):
    feat, grid_coord, sizes = joined(CLOUDS)
    data = {"feat": feat, "grid_coord": grid_coord, "offset": np.cumsum(sizes)}
    found = engines("spunet", device)({key: torch.tensor(data[key]).to(device) for key in data})
    assert found.device.type == device
    assert_close(found.cpu().numpy(), cases.pointcepts("spunet"))


def test_the_run_command(checkpoint, tmp_path):
    feat, grid_coord, sizes = joined(CLOUDS)
    for name, array in {"feat": feat, "cells": grid_coord, "offset": np.cumsum(sizes)}.items():
        np.save(tmp_path / name, array)
    inputs = "feat.npy", "--offset", "offset.npy", "--input", "grid_coord=cells.npy"
    call("run", checkpoint("ptv3"), *inputs, "-o", "out.npy", "--device", "cpu", cwd=tmp_path)
    assert_close(np.load(tmp_path / "out.npy"), cases.pointcepts("ptv3"))


@pytest.mark.parametrize("name", ["spunet", "ptv3", "ptv3-rpe", "spunet-regressor"])
def test_fp16_on_cuda(checkpoint, name):
    need_gpu("torch")
    assert_close(run(load(checkpoint(name), "cuda", "fp16"), CLOUDS), cases.pointcepts(name), 2e-2)


@pytest.mark.parametrize(
    ("backbone", "head"), [(cases.SpUNet, None), (cases.PointTransformer, "seg_head")]
)
def test_default_sizes_on_cuda(tmp_path, backbone, head):
    need_gpu("torch")
    model, clouds = cases.make(backbone, {}, head), [make_scene(n) for n in (9000, 700, 2500)]
    path, expected = cases.save(tmp_path, model.state_dict(), {}), stated(model, clouds)
    for precision, tolerance in ("fp32", 1e-4), ("fp16", 2e-2):
        assert_close(run(load(path, "cuda", precision), clouds), expected, tolerance)


def test_the_benchmarks_scene_is_as_dense_as_a_scan():
    feat, cells = make_scene(20_000)
    sizes = np.array([len(np.unique(cells >> level, axis=0)) for level in range(3)])
    assert sizes[0] == len(cells) == len(feat) == 20_000
    assert (abs(sizes[:-1] / sizes[1:] - 4) < 0.6).all()

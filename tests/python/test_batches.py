"""Batch, against plain NumPy statements of what Pointcept and torch_scatter do."""

import pickle

import numpy as np
import pytest
from frameworks import need

import pointmill
from pointmill import Batch

RANDOM = np.random.default_rng(0)


def samples(put=np.asarray, counts=(3, 2, 4, 3)):
    return [
        {
            "name": f"scan {number}",
            "coord": put(np.full((count, 3), number, np.float32)),
            "segment": put(np.arange(count, dtype=np.int32)),
            "target": put(np.array([number, 1, 2], np.float32)),
            "category": number,
        }
        for number, count in enumerate(counts)
    ]


def test_forms_convert(framework):
    put = framework.put
    for batch in (
        Batch.from_offset(put([2, 2, 5, 5])),
        Batch.from_indptr(put([0, 2, 2, 5, 5])),
        Batch.from_counts(put([2, 0, 3, 0])),
        Batch.from_indices(put([0, 0, 2, 2, 2]), clouds=4),
    ):
        assert batch.offset.tolist() == [2, 2, 5, 5]
        assert batch.indptr.tolist() == [0, 2, 2, 5, 5]
        assert batch.counts.tolist() == [2, 0, 3, 0]
        assert batch.indices.tolist() == [0, 0, 2, 2, 2]
    padded = batch.padded(put(np.arange(1, 6, dtype=np.float32)), fill=-1)
    assert framework.get(padded).tolist() == [[1, 2, -1], [-1] * 3, [3, 4, 5], [-1] * 3]
    assert framework.get(Batch.from_padded(padded, batch.counts)["feat"]).tolist() == [
        1,
        2,
        3,
        4,
        5,
    ]


def test_collate_keeps_targets_apart(framework):
    batch = Batch.collate(samples(framework.put))
    assert batch.offset.tolist() == [3, 5, 9, 12]
    assert list(batch.per_point) == ["coord", "segment"]
    assert framework.get(batch["target"]).tolist() == [[number, 1, 2] for number in range(4)]
    assert batch["category"].tolist() == [0, 1, 2, 3]
    assert framework.get(batch.split("segment")["scan 2"]).tolist() == [0, 1, 2, 3]
    assert framework.get(batch.split(batch["target"])["scan 3"]).tolist() == [3, 1, 2]


def test_per_sample_settles_a_target_as_long_as_the_cloud():
    batch = Batch.collate(samples(counts=(3, 3)), per_sample=["target"])
    assert batch["target"].shape == (2, 3)


@pytest.mark.parametrize(
    ("offset", "mixed", "scenes"),
    [
        ([3, 5, 9, 12], [5, 12], [[0, 1], [2, 3]]),
        ([3, 5, 9], [5, 9], [[0, 1], [2]]),
        ([3], [3], [[0]]),
    ],
)
def test_mixing_gives_pointcepts_offsets(offset, mixed, scenes):
    batch = Batch.from_offset(offset)
    assert batch.mix(0, seed=1).offset.tolist() == offset
    assert batch.mix(1, seed=1).offset.tolist() == mixed
    assert batch.mix(1, seed=1).scenes == scenes


def test_mixing_follows_its_probability_and_seed():
    batch = Batch.from_offset([1, 2])
    draws = [batch.mix(0.8, seed).segments for seed in range(2000)]
    assert draws == [batch.mix(0.8, seed).segments for seed in range(2000)]
    assert draws.count(1) / 2000 == pytest.approx(0.8, abs=0.03)


def test_a_mixed_batch_explains_itself():
    mixed = Batch.collate(samples()).mix(1, seed=0)
    assert "4 samples, mixed into 2 segments" in str(mixed)
    assert 'rows 5:12, "scan 2" + "scan 3"' in str(mixed)
    assert mixed.split("segment")["scan 3"].tolist() == [0, 1, 2]
    with pytest.raises(pointmill.Error, match="mixing has merged"):
        mixed.split(mixed.reduce("coord", "mean"))
    assert str(pickle.loads(pickle.dumps(mixed))) == str(mixed)
    assert mixed.map(lambda array: array + 1)["category"].tolist() == [1, 2, 3, 4]


def test_pointcepts_dict_as_it_is(framework):
    collated = {
        "coord": framework.put(np.zeros((14, 3), np.float32)),
        "target": framework.put(np.arange(12, dtype=np.float32)),
        "offset": framework.put([3, 5, 9, 14]),
        "name": ["a", "b", "c", "d"],
        "split": ["train"] * 4,
    }
    batch = Batch.from_pointcept(collated)
    assert batch["coord"] is collated["coord"]
    assert framework.get(batch.split("target")["b"]).tolist() == [3, 4, 5]
    with pytest.raises(pointmill.Error, match=r"4 names.*2 segments.*mix_prob"):
        Batch.from_pointcept(collated | {"offset": framework.put([5, 14])})


@pytest.mark.parametrize("reduction", ["sum", "mean", "min", "max"])
@pytest.mark.parametrize("shape", [(), (96,), (2, 3)])
def test_reductions(framework, reduction, shape):
    batch = Batch.from_counts([0, 1, 5000, 0, 17, 300, 0])
    values = RANDOM.uniform(-3, -1, (batch.points, *shape)).astype(np.float32)
    expected = [
        getattr(part.astype(float), reduction)(axis=0) if len(part) else np.zeros(shape)
        for part in np.split(values, batch.offset[:-1])
    ]
    found = framework.get(batch.reduce(framework.put(values), reduction))
    np.testing.assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize("reduction", ["sum", "mean", "min", "max"])
def test_reductions_against_torch(reduction):
    torch = need("torch")
    batch = Batch.from_counts(RANDOM.integers(1, 40, 500))
    values = torch.randn(batch.points, 7, dtype=torch.float64)
    expected = torch.segment_reduce(values, reduction, offsets=torch.tensor(batch.indptr))
    torch.testing.assert_close(batch.reduce(values, reduction), expected)


def test_a_reduction_into_given_room():
    batch, values, out = Batch.from_counts([1, 2]), np.float32([1, 2, 3]), np.zeros(2, np.float32)
    assert batch.reduce(values, "sum", out=out) is out
    assert out.tolist() == [1, 5]
    for wrong, message in (np.zeros(2), "float32"), (values[:2], "overlaps"):
        with pytest.raises(pointmill.Error, match=message):
            batch.reduce(values, "sum", out=wrong)


def voxel_keys(cells):
    """FNV-1a over whole coordinates, as Pointcept has it."""
    keys = np.full(len(cells), 14695981039346656037, np.uint64)
    for column in cells.T.astype(np.uint64):
        keys = keys * np.uint64(1099511628211) ^ column
    return keys


@pytest.mark.parametrize("seed", [None, 5])
def test_grid_sampling_gives_pointcepts_voxels(framework, seed):
    clouds = [RANDOM.normal(size=(count, 3)).astype(np.float32) for count in (900, 1, 400)]
    batch = Batch.collate([{"coord": framework.put(cloud), "weight": 2} for cloud in clouds])
    grid = batch.grid_sample(0.5, seed=seed)
    inverse, cells, counts = [], [], []
    for cloud in clouds:
        own = np.floor(cloud / np.array(0.5)).astype(int)
        own -= own.min(axis=0)
        _, first, voxel, sizes = np.unique(voxel_keys(own), True, True, True)
        inverse += list(voxel + len(counts))
        cells += own[first].tolist()
        counts += list(sizes)
    assert framework.get(grid.inverse).tolist() == inverse
    assert framework.get(grid.grid_coord).tolist() == cells
    assert framework.get(grid.counts).tolist() == counts
    index = framework.get(grid.index)
    assert np.array(inverse)[index].tolist() == list(range(len(counts)))
    assert np.array_equal(framework.get(grid.batch["coord"]), np.concatenate(clouds)[index])
    assert grid.batch["weight"].tolist() == [2, 2, 2]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Batch.from_offset([3, 2]), "offset"),
        (lambda: Batch.from_offset([[3], [5]]), "one axis"),
        (lambda: Batch.from_indptr([3, 5]), "start with 0"),
        (lambda: Batch.from_counts([3, -1]), r"counts\[1\]"),
        (lambda: Batch.from_counts([3], per_point={"coord": np.zeros((2, 3))}), "a row for each"),
        (lambda: Batch.collate([*samples(), {"coord": np.zeros((2, 3), "f4")}]), "name"),
        (lambda: Batch.collate(samples(), per_sample=["targets"]), "targets"),
        (lambda: Batch.collate(samples()).mix(2, 0), "0 to 1"),
        (lambda: Batch.collate(samples()).reduce("coord", "median"), "none of"),
        (lambda: Batch.collate(samples()).grid_sample(0), "size"),
        (lambda: Batch.collate(samples() * 2).split("coord"), "two samples"),
        (lambda: Batch.from_counts([1, 1]).split(np.zeros(2)), "per_point"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(pointmill.Error, match=message):
        make()


def test_fields_of_other_rows_are_left_out_and_said_to_be():
    ends = {"offset": np.array([4, 9]), "origin_offset": np.array([8, 20])}
    batch = Batch.from_pointcept({"coord": np.zeros((9, 3)), "inverse": np.arange(20), **ends})
    assert list(batch) == ["coord"]
    assert "inverse" in str(batch).splitlines()[-1]
    with pytest.raises(KeyError, match="left out"):
        batch["inverse"]


def test_collate_does_not_guess():
    image, labels = np.zeros((480, 2)), np.zeros(100)
    assert Batch.collate([{"pos": np.zeros((100, 3)), "image": image}] * 2).points == 200
    for given, message in (
        ([{"cloud": np.zeros((100, 3)), "image": image}], "may count the points"),
        ([{"coord": np.zeros((size, 3)), "segment": labels} for size in (100, 90)], "only some"),
        ([{"coord": np.zeros((5, 3)), "offset": [2, 5]}], "several clouds"),
    ):
        with pytest.raises(pointmill.Error, match=message):
            Batch.collate(given)


def test_as_a_data_loaders_collate_fn():
    torch = need("torch")
    given = [sample | {"split": "train"} for sample in samples(torch.tensor)]
    [batch] = torch.utils.data.DataLoader(
        given, 4, collate_fn=Batch.collate, num_workers=1, multiprocessing_context="spawn"
    )
    assert batch.map(torch.Tensor.float)["category"].tolist() == [0, 1, 2, 3]
    with pytest.raises(pointmill.Error, match="no gradient"):
        batch.reduce(batch["coord"].requires_grad_(), "mean")

"""Random graphs at sizes that coincide. Each is refused, or agrees with ONNX Runtime."""

from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from graphs import Graph, run
from numpy.typing import NDArray

Tensor = tuple[str, tuple[int, ...]]
GRAPHS = 400


def random_step(g: Graph, tensors: list[Tensor]) -> Tensor:
    """Applies an operator to the last tensor, with no regard to what its axes mean."""
    x, shape = tensors[-1]
    random, rank = g.random, len(shape)
    axis = int(random.integers(rank))

    def resized(size: int) -> tuple[int, ...]:
        return (*shape[:axis], size, *shape[axis + 1 :])

    alike = [name for name, other in tensors if other in (shape, resized(1))]
    match random.integers(12):
        case 0:
            order = random.permutation(rank).tolist()
            return g.Transpose(x, perm=order), tuple(shape[at] for at in order)
        case 1 if shape[axis] % 2 == 0 and rank < 5:
            split = (*shape[:axis], *random.permutation([2, shape[axis] // 2]), *shape[axis + 1 :])
            return g.Reshape(x, split), tuple(map(int, split))
        case 2 if axis + 1 < rank > 2:
            joined = (*shape[:axis], shape[axis] * shape[axis + 1], *shape[axis + 2 :])
            return g.Reshape(x, joined), joined
        case 3:
            kind = random.choice(["Max", "Sum", "Mean"])
            return g.operator(f"Reduce{kind}")(x, [axis]), resized(1)
        case 4:
            return g.Tile(x, [4 if at == axis else 1 for at in range(rank)]), resized(
                4 * shape[axis]
            )
        case 5:
            return g.Softmax(x, axis=axis), shape
        case 6:
            return g.Gather(x, random.integers(shape[axis], size=2), axis=axis), resized(2)
        case 7:
            return g.Concat(x, g.Cos(x), axis=axis), resized(2 * shape[axis])
        case 8:
            return g.Mul(x, random.choice(alike)), shape
        case 9:
            order = [*range(rank - 2), rank - 1, rank - 2]
            flipped = g.Transpose(g.Cos(x), perm=order)
            return g.Tanh(g.MatMul(flipped, x)), (*shape[:-2], shape[-1], shape[-1])
        case 10:
            return g.Add(x, g.weights(shape[axis], *[1] * (rank - axis - 1))), shape
        case _:
            return g.Tanh(g.MatMul(x, g.weights(shape[-1], 4))), (*shape[:-1], 4)


def in_order(values: NDArray[Any]) -> NDArray[Any]:
    """The result's layout is not known, so only its values are compared."""
    return np.sort(values, axis=None)


def test_never_a_wrong_answer(tmp_path: Path) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    lifted = 0
    for seed in range(GRAPHS):
        batch = (1, 2, 4)[seed % 3]
        g = Graph(batch, 4, 18)
        g.random = np.random.default_rng(seed)
        start = g.MatMul(g.input("B", "N", 3), g.weights(3, 4))
        tensors: list[Tensor] = [(start, (batch, 4, 4))]
        for _ in range(2 + seed % 5):
            tensors.append(random_step(g, tensors))
        model = g.model(tensors[-1][0])
        x = g.weights(batch, 4, 3).astype(np.float32)
        done = run(tmp_path, model, {"x": x.reshape(-1, 3)}, [4] * batch)
        if done.returncode != 0:
            assert "cannot compile" in done.stderr, (seed, done.stderr)
            continue
        lifted += 1
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        expected = in_order(session.run(None, {"x": x})[0])
        actual = in_order(np.load(tmp_path / "out.npy"))
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5, err_msg=f"seed {seed}")
    assert lifted > GRAPHS / 4

"""Voxel models that show what they were given, and Pointcept's transforms in NumPy."""

import json
import struct
from pathlib import Path

import numpy as np
import onnx
import plyfile
from numpy.lib.recfunctions import unstructured_to_structured
from onnx import helper, numpy_helper
from support import save_ply


def weights_for(inputs: int, outputs: int) -> np.ndarray:
    weights = np.random.default_rng(3).normal(size=(inputs + 3, outputs))
    weights[inputs:] /= 30
    return weights.astype(np.float32)


def save_voxel_model(path: Path, inputs: int, outputs: int = 13, per_point: bool = True) -> Path:
    """y = [feat, grid_coord] @ weights. A point gets y - max(y) / 2, and a cloud mean(|y|)."""
    nodes = [
        helper.make_node("Concat", ["feat", "grid_coord"], ["both"], axis=2),
        helper.make_node("MatMul", ["both", "weights"], ["y"]),
    ]
    constants = [numpy_helper.from_array(weights_for(inputs, outputs), "weights")]
    if per_point:
        constants.append(numpy_helper.from_array(np.array(0.5, np.float32), "half"))
        nodes += [
            helper.make_node("ReduceMax", ["y"], ["pooled"], axes=[1]),
            helper.make_node("Mul", ["pooled", "half"], ["halved"]),
            helper.make_node("Sub", ["y", "halved"], ["scores"]),
        ]
    else:
        nodes += [
            helper.make_node("Abs", ["y"], ["sizes"]),
            helper.make_node("ReduceMean", ["sizes"], ["scores"], axes=[1], keepdims=0),
        ]
    shapes = {
        "feat": [1, "n", inputs],
        "grid_coord": [1, "n", 3],
        "scores": [1, "n", outputs] if per_point else [1, outputs],
    }
    ports = [helper.make_tensor_value_info(k, onnx.TensorProto.FLOAT, v) for k, v in shapes.items()]
    graph = helper.make_graph(nodes, "voxels", ports[:2], ports[2:], constants)
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), path)
    return path


def linear_part(feat: np.ndarray, cells: np.ndarray, outputs: int) -> np.ndarray:
    return np.asarray(np.hstack([feat, cells]).astype("f8") @ weights_for(feat.shape[1], outputs))


def probabilities_of(feat: np.ndarray, cells: np.ndarray, outputs: int = 13) -> np.ndarray:
    y = linear_part(feat, cells, outputs)
    scores = y - y.max(axis=0) / 2
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def centre_shift(coord: np.ndarray, with_z: bool) -> np.ndarray:
    shift = (coord.min(axis=0) + coord.max(axis=0)) / 2
    shift[2] = coord[:, 2].min() if with_z else 0
    return np.asarray(coord - shift)


def grid_sample(coord: np.ndarray, size: float) -> tuple[np.ndarray, list[np.ndarray]]:
    """The occupied cells, and the points of each."""
    cells = np.floor(coord.astype("f8") / size).astype(int)
    cells, inverse, counts = np.unique(
        cells - cells.min(axis=0), axis=0, return_inverse=True, return_counts=True
    )
    return cells, np.split(np.argsort(inverse.ravel(), kind="stable"), np.cumsum(counts)[:-1])


def box_room(count: int = 3000, seed: int = 0) -> dict[str, np.ndarray]:
    """Points on whole millimetres on the sides of a box, with normals that face inward."""
    random = np.random.default_rng(seed)
    size = np.array([1.6, 1.2, 2.4])
    coord, normal = random.uniform(0, size, (count, 3)), np.zeros((count, 3))
    rows, axis, far = np.arange(count), random.integers(0, 3, count), random.integers(0, 2, count)
    coord[rows, axis], normal[rows, axis] = far * size[axis], 1 - 2 * far
    return {
        "coord": (coord + np.array([7.3, -2.1, 0.4])).round(3).astype("f4"),
        "color": random.integers(0, 256, (count, 3)).astype("u1"),
        "normal": normal.astype("f4"),
        "label": random.integers(0, 13, count).astype("i4"),
    }


def save_scan(path: Path, scan: dict[str, np.ndarray]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(path, **scan)
    return path


def dome(seed: int, side: int = 24) -> tuple[np.ndarray, np.ndarray]:
    """The vertices and triangles of a bumpy surface, in millimetres and far from 0."""
    random = np.random.default_rng(seed)
    x, y = np.meshgrid(*[np.linspace(-20, 20, side)] * 2, indexing="ij")
    vertices = np.stack([x, y, 12 - (x * x + y * y) / 60], axis=-1).reshape(-1, 3)
    vertices += random.normal(0, 0.2, vertices.shape) + random.uniform(50, 90, 3)
    a = (np.arange(side - 1)[:, None] * side + np.arange(side - 1)).ravel()
    faces = np.vstack([np.c_[a, a + side, a + side + 1], np.c_[a, a + side + 1, a + 1]])
    return vertices.astype("f4").astype("f8"), faces


def vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    a, b, c = vertices[faces.T]
    sums = np.zeros_like(vertices)
    for corner in faces.T:
        np.add.at(sums, corner, np.cross(b - a, c - a))
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))


def save_mesh(path: Path, vertices: np.ndarray, faces: np.ndarray) -> Path:
    """With no normals, but for a PLY file's, which are all 0."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".ply":
        names = ["x", "y", "z", "nx", "ny", "nz"]
        points = unstructured_to_structured(np.hstack([vertices, 0 * vertices]), names=names)
        rows = np.array([(face,) for face in faces], [("vertex_indices", "i4", 3)])
        return save_ply(path, points, plyfile.PlyElement.describe(rows, "face"))
    is_obj = path.suffix == ".obj"
    lines = [] if is_obj else ["OFF", f"{len(vertices)} {len(faces)} 0"]
    lines += ["v " * is_obj + " ".join(map(repr, row)) for row in vertices.tolist()]
    lines += [("f " if is_obj else "3 ") + " ".join(map(str, row + is_obj)) for row in faces]
    path.write_text("\n".join(lines) + "\n")
    return path


def save_regressor(path: Path) -> Path:
    """A SpUNet of one stage and 96 output channels, and a head for the mean of each scene."""
    block = "backbone.dec.0.block0"
    layers = [
        ("backbone.conv_input.0", "backbone.conv_input.1", 8, 5, 5, 5, 6),
        ("backbone.down.0.0", "backbone.down.0.1", 8, 2, 2, 2, 8),
        ("backbone.up.0.0", "backbone.up.0.1", 8, 2, 2, 2, 8),
        (f"{block}.proj.0", f"{block}.proj.1", 96, 1, 1, 1, 16),
        (f"{block}.conv1", f"{block}.bn1", 96, 3, 3, 3, 16),
        (f"{block}.conv2", f"{block}.bn2", 96, 3, 3, 3, 96),
        ("head.0", "head.1", 32, 96),
        ("head.4", "head.5", 16, 32),
        ("head.8", None, 3, 16),
    ]
    return save_layers(path, layers)


def save_transformer(path: Path) -> Path:
    """A Point Transformer V3 of one block, for 3 classes."""
    block = "backbone.enc.enc0.block0"
    layers = [
        ("backbone.embedding.stem.conv", "backbone.embedding.stem.norm", 16, 5, 5, 5, 6),
        (f"{block}.cpe.0", None, 16, 3, 3, 3, 16),
        (f"{block}.attn.qkv", None, 48, 16),
        ("seg_head", None, 3, 16),
    ]
    for name in "cpe.1", "attn.proj", "mlp.0.fc1", "mlp.0.fc2":
        layers.append((f"{block}.{name}", None, 16, 16))
    layers += [(f"{block}.{name}", None, 16) for name in ("cpe.2", "norm1.0", "norm2.0")]
    return save_layers(path, layers)


def save_layers(path: Path, layers: list[tuple]) -> Path:
    """As safetensors. Each has a name, that of its batch norm or None, and a shape."""
    random = np.random.default_rng(4)
    weights = {}
    for name, norm, *shape in layers:
        weights[f"{name}.weight"] = random.normal(size=shape) * (2 / np.prod(shape[1:])) ** 0.5
        if len(shape) <= 2:
            weights[f"{name}.bias"] = random.normal(size=shape[0]) / 4
        for part in ("weight", "bias", "running_mean", "running_var") if norm else ():
            is_scale = part in ("weight", "running_var")
            weights[f"{norm}.{part}"] = is_scale + random.uniform(-0.2, 0.2, shape[0])
    header, data = {}, b""
    for name, array in weights.items():
        ends = [len(data), len(data) + 4 * array.size]
        header[name] = {"dtype": "F32", "shape": array.shape, "data_offsets": ends}
        data += array.astype("<f4").tobytes()
    text = json.dumps(header).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)
    return path

"""Small files that claim huge sizes are refused for that, in a process that may have 1 GB."""

import io
import resource
import struct
import zipfile

import las_files
import numpy as np
import onnx
import pytest
from casting import parse
from support import SANITIZED, call, failure

HUGE = 4_000_000_000
XYZ = b"".join(b"property float %c\n" % axis for axis in b"xyz")


def refusal(path):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))

    assert path.stat().st_size <= 1024
    error = failure("inspect", path, preexec_fn=None if SANITIZED else cap)
    assert "out of memory" not in error
    return error


def npy(count):
    file = io.BytesIO()
    header = {"descr": "<f4", "fortran_order": False, "shape": (count, 3)}
    np.lib.format.write_array_header_1_0(file, header)
    return file.getvalue() + bytes(12)


def npz(count):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("coord.npy", npy(count))
        archive.infolist()[0].file_size = count * 12
    return file.getvalue()


def las(count, compress=False):
    data = las_files.bytes_of(las_files.random_las(0, count=3), compress)
    struct.pack_into("<I", data, 107, count)
    return data


def ply(encoding):
    start = b"ply\nformat %s 1.0\n" % encoding
    return lambda count: start + b"element vertex %d\n" % count + XYZ + b"end_header\n1 2 3\n"


def pcd(encoding):
    body = b"DATA %s\n" % encoding + struct.pack("<II", 4, HUGE) + b"1234"
    return lambda count: b"VERSION .7\nFIELDS x y z\nPOINTS %d\n" % count + body


SCANS = {
    "ascii.ply": ply(b"ascii"),
    "binary.ply": ply(b"binary_big_endian"),
    "ascii.pcd": pcd(b"ascii"),
    "binary.pcd": pcd(b"binary"),
    "packed.pcd": pcd(b"binary_compressed"),
    "a.las": las,
    "a.laz": lambda count: las(count, compress=True),
    "a.npy": npy,
    "a.npz": npz,
    "a.off": lambda count: b"OFF\n%d 1 0\n1 2 3\n" % count,
    "a.pts": lambda count: b"%d\n1 2 3\n" % count,
    "a.stl": lambda count: bytes(80) + struct.pack("<I", count) + bytes(50),
}


@pytest.mark.parametrize("count", [HUGE // 12, HUGE // 2, HUGE])
@pytest.mark.parametrize("name", SCANS)
def test_points(tmp_path, name, count):
    (tmp_path / name).write_bytes(SCANS[name](count))
    assert "cannot read" in refusal(tmp_path / name)


def graph(channels, nodes, **constants):
    return parse(f"(float[1, n, {channels}] x) => (float[] y) {{ {nodes} }}", 18, **constants)


def saved(model, path):
    onnx.save(model, path)
    return path


@pytest.mark.parametrize("side", [11_000, 30_000, 1_000_000])
def test_tensors_of_onnx(tmp_path, side):
    path = tmp_path / "model.onnx"
    stored = graph(side, "y = MatMul(x, w)", w=np.ones((1, 1), np.float32))
    stored.graph.initializer[0].dims[:] = side, side
    assert "cannot compile" in refusal(saved(stored, path))
    for model in (
        graph(side, "w = ConstantOfShape(shape) y = MatMul(x, w)", shape=[side, side]),
        graph(side, "y = CumSum(x, axis)", axis=2),
        graph(side, "y = ReduceProd(x, axis)", axis=[2]),
    ):
        assert "too large" in refusal(saved(model, path))


@pytest.mark.parametrize("side", [30_000, HUGE])
@pytest.mark.parametrize("stride", [0, 1])
def test_tensors_of_a_checkpoint(tmp_path, side, stride):
    def text(word):
        return b"X" + struct.pack("<I", len(word)) + word

    def pair(number):
        return (b"\x8a\x08" + struct.pack("<q", number)) * 2 + b"\x86"

    storage = b"(" + text(b"storage") + b"ctorch\nFloatStorage\n" + text(b"0") + text(b"cpu")
    view = storage + b"K\x01tQK\x00" + pair(side) + pair(stride) + b"\x89}t"
    tensor = b"ctorch._utils\n_rebuild_tensor_v2\n(" + view + b"R"
    with zipfile.ZipFile(tmp_path / "model.pth", "w") as archive:
        archive.writestr("m/data.pkl", b"\x80\x02}" + text(b"conv1.weight") + tensor + b"s.")
        archive.writestr("m/data/0", bytes(4))
    assert "conv1.weight" in refusal(tmp_path / "model.pth")


def test_a_name_cannot_command_the_terminal(tmp_path):
    model = graph(3, "y = Relu(x)")
    [node] = model.graph.node
    node.name = "\x1b[2J\x07"
    taken = saved(model, tmp_path / "a.onnx")
    node.op_type = node.name
    assert "?[2J?" in failure("inspect", saved(model, tmp_path / "b.onnx"))
    for words in ["inspect"], ["cast", "--all-nodes", "-o", tmp_path / "c.onnx"]:
        result = call(*words, taken)
        assert "\x1b" not in result.stdout + result.stderr

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from markdown_it import MarkdownIt
from onnx import helper, numpy_helper
from support import ROOT, SANITIZED, room, save_ply

if SANITIZED:
    pytest.skip("Python cannot load a sanitized library", allow_module_level=True)

from frameworks import framework  # noqa: F401

import pointmill


@pytest.fixture
def run_page(tmp_path, monkeypatch):
    """Runs a page's Python blocks as one program, among the files that the docs speak of."""
    monkeypatch.chdir(tmp_path)
    [model] = (ROOT / "examples/pointnet_s3dis").glob("*.onnx")
    for file in model.parent.iterdir():
        shutil.copy(file, "pointnet.onnx" if file == model else file.name)
    Path("rooms").mkdir()
    for count in 1500, 2000:
        scan = save_ply(Path(f"rooms/{count}.ply"), room(count))
    pointmill.load("pointnet.onnx").label(scan).save("room.laz")

    def run(page, kinds=("python",)):
        tokens = MarkdownIt().parse((ROOT / page).read_text())
        blocks = [each for each in tokens if each.type == "fence" and each.info in kinds]
        assert blocks
        names = {}
        for block in blocks:
            exec(compile("\n" * (block.map[0] + 1) + block.content, ROOT / page, "exec"), names)
        return names

    return run


@pytest.fixture(scope="session")
def regressor(tmp_path_factory):
    """Three numbers for each cloud of positions."""
    nodes = [
        helper.make_node("MatMul", ["points", "weights"], ["y"]),
        helper.make_node("ReduceMax", ["y"], ["values"], axes=[1], keepdims=0),
    ]
    ports = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)]
        for name, shape in (("points", [1, "n", 3]), ("values", [1, 3]))
    ]
    weights = numpy_helper.from_array(np.arange(9, dtype=np.float32).reshape(3, 3), "weights")
    graph = helper.make_graph(nodes, "regressor", *ports, [weights])
    path = tmp_path_factory.mktemp("regressor") / "model.onnx"
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), path)
    return path

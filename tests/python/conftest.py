import numpy as np
import onnx
import pytest
from frameworks import framework  # noqa: F401
from onnx import helper, numpy_helper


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

"""What `cast` does not change comes back as it was."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from casting import cast, checked, evaluate, normal, parse, save_inputs
from onnx import TensorProto, helper, numpy_helper
from support import call, failure

UNKNOWN_FIELD = b"\xc2\x3e\x05later"  # Number 1000.
PRODUCT = "(float[2, 64] x) => (float[2, 64] y) { z = MatMul(x, w) y = Add(z, b) }"


def product():
    return parse(PRODUCT, w=normal(64, 64), b=normal(64))


def tensors_of_every_type():
    tensors = [helper.make_tensor("words", TensorProto.STRING, [2], [b"a", b"\xff"])]
    for kind in TensorProto.DataType.values():
        if kind in (TensorProto.UNDEFINED, TensorProto.STRING):
            continue
        array = np.ones(3, helper.tensor_dtype_to_np_dtype(kind))
        tensors.append(numpy_helper.from_array(array, f"raw{kind}"))
        tensors.append(helper.make_tensor(f"listed{kind}", kind, [3], array))
    return tensors


def elaborate_model():
    model = parse(
        """(float[batch, 4] x, bool flag) => (float[batch, 4] y) {
            z = MatMul(x, w)
            y = If(flag) <then_branch = a () => (float[batch, 4] t) { t = Relu(z) },
                          else_branch = b () => (float[batch, 4] e) { e = Neg(z) }>
        }
        <domain: "local", opset_import: ["": 17]>
        Unused<alpha: float = 0.5>(a) => (b) { b = LeakyRelu<alpha: float = @alpha>(a) }""",
        w=normal(4, 4),
    )
    graph = model.graph
    graph.initializer.extend(tensors_of_every_type())
    values = numpy_helper.from_array(np.float32([1, 2]), "sparse")
    indices = numpy_helper.from_array(np.int64([0, 3]))
    graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [5]))
    custom = helper.make_node(
        "Custom", ["z", "", "sparse"], ["list"], "", "", "local",
        words=["a", "b"], empty="", zero=0, reals=[0.5], whole=[7],
        tensors=[values], kind=graph.input[0].type,
    )  # fmt: skip
    graph.node.append(custom)
    graph.value_info.append(helper.make_tensor_sequence_value_info("list", TensorProto.FLOAT, None))
    graph.value_info.append(helper.make_tensor_value_info("z", TensorProto.FLOAT, [None, 4]))
    graph.quantization_annotation.add(tensor_name="z")
    model.producer_name, model.producer_version, model.model_version = "maker", "1.0", 7
    shape = graph.input[0].type.tensor_type.shape
    shape.dim[0].denotation = "DATA_BATCH"
    branch = graph.node[1].attribute[0]
    described = [model, graph, graph.node[0], graph.input[0], graph.initializer[0], branch.g]
    for part in [*described, model.functions[0]]:
        part.doc_string = "naïve"
        part.metadata_props.add(key="owner", value="robot")
    kind = graph.input[0].type
    for part in [
        *described,
        model.functions[0],
        model.opset_import[0],
        branch,
        kind,
        kind.tensor_type,
        shape,
        shape.dim[1],
    ]:
        part.MergeFromString(UNKNOWN_FIELD)
    return model


def test_a_model_with_nothing_lowered_is_the_same_message(tmp_path):
    source = elaborate_model()
    call(*save_inputs(tmp_path, source, []), "--pin", "*=fp32")
    assert onnx.load(tmp_path / "typed.onnx").SerializeToString() == source.SerializeToString()


def test_lowering_keeps_all_else(tmp_path):
    source = elaborate_model()
    call(*save_inputs(tmp_path, source, []))
    model = onnx.load(tmp_path / "typed.onnx")
    weights = model.graph.initializer[0]
    assert (weights.data_type, weights.doc_string) == (TensorProto.FLOAT16, "naïve")
    assert list(model.graph.initializer[1:]) == list(source.graph.initializer[1:])
    count = source.SerializeToString().count(UNKNOWN_FIELD)
    assert model.SerializeToString().count(UNKNOWN_FIELD) == count
    for own in (model, source):
        own.ClearField("graph")
    assert model == source


def test_calls_of_functions_are_lowered(tmp_path):
    source = parse(
        """(float[2, 4] x) => (float[2, 4] y) {
            first = local.Layer<slope = 0.25>(x, w)
            y = local.Layer(first, w)
        }
        <domain: "local", opset_import: ["": 17]>
        Layer<slope: float = 0.5>(a, b) => (c) {
            first = MatMul(a, b)
            c = LeakyRelu<alpha: float = @slope>(first)
        }""",
        w=normal(4, 4),
    )
    feeds = {"x": normal(2, 4)}
    done = cast(tmp_path, source, [feeds])
    assert len(done.having("fp16")) == 4
    first = feeds["x"] @ normal(4, 4)
    second = np.where(first > 0, first, first / 4) @ normal(4, 4)
    assert np.allclose(
        evaluate(done.model, feeds)[0], np.where(second > 0, second, second / 2), atol=0.01
    )


@pytest.mark.parametrize(
    ("precision", "kind"), [("fp16", np.float16), ("bf16", ml_dtypes.bfloat16)]
)
@pytest.mark.parametrize("raw", [True, False])
def test_weights_are_rounded_to_nearest(tmp_path, precision, kind, raw):
    source = product()
    if not raw:
        listed = helper.make_tensor("w", TensorProto.FLOAT, [64, 64], normal(64, 64))
        source.graph.initializer[0].CopyFrom(listed)
    done = cast(tmp_path, source, [], "--precision", precision, "--max-error", 0.05)
    assert done.initializer("w").tobytes() == normal(64, 64).astype(kind).tobytes()


def save_external(folder, location="weights.bin"):
    folder.mkdir(exist_ok=True)
    onnx.save(product(), folder / "model.onnx", save_as_external_data=True, location=location)
    return folder / "model.onnx"


def test_external_data_stays_external(tmp_path):
    source = save_external(tmp_path / "source")
    assert "typed.onnx.data" in call("cast", source, "-o", tmp_path / "typed.onnx").stderr
    assert (tmp_path / "typed.onnx.data").stat().st_size == 64 * 64 * 2
    onnx.checker.check_model(tmp_path / "typed.onnx", full_check=True)
    weights = numpy_helper.to_array(onnx.load(tmp_path / "typed.onnx").graph.initializer[0])
    assert np.array_equal(weights, normal(64, 64).astype(np.float16))


@pytest.mark.parametrize("output", ["model.onnx", "weights.data", "weights"])
def test_no_file_of_the_source_is_overwritten(tmp_path, output):
    source = save_external(tmp_path, "weights.data")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    assert "would overwrite" in failure("cast", source, "-o", tmp_path / output)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize("location", ["../weights.bin", "absolute", "link.bin"])
def test_external_data_outside_the_folder_is_refused(tmp_path, location):
    source = save_external(tmp_path / "source")
    outside = (tmp_path / "source/weights.bin").rename(tmp_path / "weights.bin")
    (tmp_path / "source/link.bin").symlink_to(outside)
    model = onnx.load(source, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location.replace("absolute", str(outside))
    source.write_bytes(model.SerializeToString())
    assert "outside the model's folder" in failure("cast", source, "-o", tmp_path / "typed.onnx")
    assert not (tmp_path / "typed.onnx").exists()


def test_a_tensor_more_than_4_gib_into_its_file(tmp_path):
    source = save_external(tmp_path)
    model = onnx.load(source, load_external_data=False)
    (offset,) = (own for own in model.graph.initializer[0].external_data if own.key == "offset")
    offset.value = str(5 << 30)
    source.write_bytes(model.SerializeToString())
    with (tmp_path / "weights.bin").open("wb") as file:
        file.seek(5 << 30)
        file.write(normal(64, 64).tobytes())
    call("cast", source, "-o", tmp_path / "typed.onnx")
    (tmp_path / "weights.bin").unlink()
    assert (tmp_path / "typed.onnx.data").read_bytes() == normal(64, 64).astype(
        np.float16
    ).tobytes()


def test_an_old_file_whose_weights_are_also_inputs(tmp_path):
    source = parse(PRODUCT, 8, w=normal(64, 64), b=normal(64))
    source.ir_version = 3
    for tensor in source.graph.initializer:
        source.graph.input.append(helper.make_tensor_value_info(tensor.name, 1, tensor.dims))
    feeds = {"x": normal(2, 64)}
    done = cast(tmp_path, source, [feeds])
    assert done.initializer("w").dtype == np.float16
    assert 0 < done.error(feeds) < 0.01


def test_an_input_or_a_constant_that_is_an_output(tmp_path):
    source = parse(
        "(float[2, 4] x) => (float[2, 4] y, float[2, 4] x, float[4, 4] w) { y = MatMul(x, w) }",
        w=normal(4, 4),
    )
    feeds = {"x": normal(2, 4)}
    assert checked(tmp_path, source, [feeds]).having("fp16") == {"y"}
    done = cast(tmp_path, source, [feeds], "--lower-io-types")
    ends = [*done.model.graph.input, *done.model.graph.output]
    assert {own.type.tensor_type.elem_type for own in ends} == {TensorProto.FLOAT16}
    assert done.report["casts"] == 0


def test_lowering_an_input_that_sets_a_size_gets_a_warning(tmp_path):
    source = parse(
        """(float[1, 1, 4, 4] x, float[2] zoom) => (float[1, 1, h, w] y) {
            scales = Concat<axis = 0>(ones, zoom)
            y = Resize(x, , scales)
        }""",
        ones=np.ones(2, np.float32),
    )
    feeds = {"x": normal(1, 1, 4, 4), "zoom": np.full(2, 2, np.float32)}
    assert cast(tmp_path, source, [feeds]).report["warnings"] == []
    [warning] = cast(tmp_path, source, [feeds], "--lower-io-types").report["warnings"]
    assert "'zoom' sets the size" in warning

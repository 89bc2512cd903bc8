"""AutoCast's flags and rules. With POINTMILL_AUTOCAST set to a Python that has ModelOpt, the table
of rules is held against AutoCast itself too."""

import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from support import call, failure

AUTOCAST = os.environ.get("POINTMILL_AUTOCAST")
SOURCE = """
<ir_version: 9, opset_import: ["": 18]>
g (float[batch, 8] x, int64[batch] ids) => (float[batch, 4] y, float[batch, 1] z, float[batch, 1] e)
<float[8, 4] w = {QUARTERS}, float large = {1000}, float huge = {100000}, float two = {2},
 float tiny = {0.001}, int64[1] last = {1}, float[600, 1] table = {ONES}>
{
    ["/a/scale"] scaled = Mul(x, large)
    ["/a/back"] back = Mul(scaled, tiny)
    ["/b1/product"] product = MatMul(back, w)
    ["/b2/relu"] positive = Relu(product)
    ["/c/clip"] y = Min(positive, huge)
    ["/n/square"] square = Pow(product, two)
    ["/n/mean"] mean = ReduceMean(square, last)
    ["/n/shift"] shifted = Add(mean, tiny)
    ["/n/root"] root = Sqrt(shifted)
    z = Tanh(root)
    ["/e/lookup"] e = Gather(table, ids)
}
""".replace("QUARTERS", ", ".join(["0.25"] * 32)).replace("ONES", ", ".join(["1"] * 600))
LARGE, NORM = {"scaled", "back"}, {"square", "mean", "shifted", "root"}
USUAL = LARGE | NORM | {"y", "e"}
RULES = [
    ([], USUAL),
    (["--data_max", "599"], USUAL - {"e"}),
    (["--data_max=1e3"], NORM | {"y"}),
    (["--data_max", "inf", "--init_max", "999"], NORM | {"scaled", "y"}),
    (["--init_max", "100000"], USUAL - {"y"}),
    (["-ne", r"/b\d/p", "relu"], USUAL | {"product"}),
    (["-ne", "/b1", "-ne", "(?i).*?RELU$"], USUAL | {"positive"}),
    (["--nodes_to_exclude", r"(?!/b1)(?P<block>/[]b]\d{,2})/"], USUAL | {"positive"}),
    (["-ne", "Tanh_11$"], USUAL | {"z"}),
    (["-ope", "Relu", "Mat"], USUAL | {"positive"}),
    (["-ope", "Relu", "-ni", "/b2", "/a/", "-opi", "Sqrt"], USUAL - LARGE - {"root"}),
    (["--max_depth", "7"], USUAL | {"product"}),
    (["--max_depth_of_reduction", "8"], USUAL),
]


@pytest.fixture
def source(tmp_path: Path) -> Path:
    onnx.save(onnx.parser.parse_model(SOURCE), tmp_path / "net.onnx")
    (tmp_path / "data").mkdir()
    for name, size, index in ("a", 0.1, 0), ("b", 1, 599):  # Only the second passes any limit.
        np.savez(tmp_path / "data" / name, x=np.full((1, 8), size, "f4"), ids=np.array([index]))
    return tmp_path / "net.onnx"


def job(source: Path, *flags: object) -> list[object]:
    return ["--onnx_path", source, "-d", source.with_name("data"), *flags]


def kept(path: Path) -> set[str]:
    """The source's nodes that compute in FP32, by their outputs there."""
    onnx.checker.check_model(path, full_check=True)
    graph = onnx.shape_inference.infer_shapes(onnx.load(path)).graph
    types = {each.name: each.type.tensor_type.elem_type for each in graph.value_info}
    types |= {each.name: each.type.tensor_type.elem_type for each in graph.output}
    outputs = {node.name: node.output[0] for node in onnx.parser.parse_model(SOURCE).graph.node}
    return {
        outputs["" if node.op_type == "Tanh" else node.name]
        for node in graph.node
        if node.op_type not in ("Cast", "Identity")
        and types[node.output[0]] == onnx.TensorProto.FLOAT
    }


@pytest.mark.parametrize(("flags", "expected"), RULES)
def test_rules(source: Path, flags: list[str], expected: set[str]) -> None:
    call(*job(source, *flags))
    assert kept(source.with_name("net.fp16.onnx")) == expected


@pytest.mark.skipif(not AUTOCAST, reason="needs POINTMILL_AUTOCAST")
def test_autocast_keeps_the_same_nodes(source: Path) -> None:
    for flags, expected in RULES:
        words = AUTOCAST, "-m", "modelopt.onnx.autocast", *job(source, *flags)
        subprocess.run(list(map(str, words)), check=True)
        assert kept(source.with_name("net.fp16.onnx")) == expected, flags


def describe(path: Path) -> tuple[int, int, int]:
    model = onnx.load(path)
    first, last = model.graph.input[0], model.graph.output[0]
    return (
        first.type.tensor_type.elem_type,
        last.type.tensor_type.elem_type,
        model.opset_import[0].version,
    )


def test_defaults_follow_the_spelling(source: Path) -> None:
    types, output = onnx.TensorProto, source.with_name("out.onnx")
    call("cast", *job(source))
    assert describe(source.with_name("net.fp16.onnx")) == (types.FLOAT16, types.FLOAT16, 18)
    call(*job(source, "-tbf16"))
    assert describe(source.with_name("net.bf16.onnx")) == (types.BFLOAT16, types.BFLOAT16, 22)
    call(*job(source, "--keep_io", "--opset", 20, f"--output_path={output}"))
    assert describe(output) == (types.FLOAT, types.FLOAT, 20)
    call("cast", source, "-ope", "Relu", "-o", output, "--calibrate", source.with_name("data"))
    assert describe(output) == (types.FLOAT, types.FLOAT, 18)
    assert kept(output) == USUAL | {"positive"}


def test_a_source_with_another_ending_is_not_overwritten(source: Path) -> None:
    before = source.read_bytes()
    source = source.rename(source.with_suffix(".pb"))
    call(*job(source))
    assert source.read_bytes() == before
    assert kept(source.with_name("net.pb.fp16.onnx")) == USUAL


def test_large_initializers_are_cast_when_the_model_runs(source: Path) -> None:
    call(*job(source, "--data_max", 1000, "--init_conversion_max_bytes", 128))
    graph = onnx.load(source.with_name("net.fp16.onnx")).graph
    types = {tuple(each.dims): each.data_type for each in graph.initializer}
    assert (types[8, 4], types[600, 1]) == (onnx.TensorProto.FLOAT16, onnx.TensorProto.FLOAT)


def test_what_has_no_effect_is_said_unless_the_log_level_hides_it(source: Path) -> None:
    flags = "--providers", "cuda:0", "cpu", "--calibrate_per_node", "-ne", "relu"
    said = call(*job(source, *flags)).stderr
    for words in "--providers has no", "--calibrate_per_node has no", "'relu' matches no node":
        assert words in said
    quiet = call(*job(source, *flags, "--log_level", "ERROR"))
    assert quiet.stdout + quiet.stderr == ""


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        (["--nodes_to", "x"], 2, "could be --nodes_to_exclude or --nodes_to_include"),
        (["-t", "int8"], 2, "fp16, bf16"),
        (["--data_max", "nan"], 2, "not a number"),
        (["--opset"], 2, "needs a value"),
        (["--keep_io_types=no"], 2, "takes no value"),
        (["--unheard_of"], 2, "--unheard_of"),
        (["-ne", "*relu"], 1, "write .* and not *"),
        (["-ne", "(?<=a)b"], 1, "(?< is not supported"),
        (["-ne", "(" * 3000], 1, "regular expression"),
        (["-ne", "(a?){900}" * 3], 1, "too intricate"),
    ],
)
def test_refusals(source: Path, flags: list[str], code: int, words: str) -> None:
    assert words in failure(*job(source, *flags), code=code)
    assert not source.with_name("net.fp16.onnx").exists()


def test_it_takes_the_flag_that_our_messages_advise(source: Path) -> None:
    data, output = source.with_name("data"), source.with_name("out.onnx")
    call("--onnx_path", source, "--calibrate", data, "--output_path", output)
    assert kept(output) == USUAL

"""Many ways to write the same few things, each exported at several sizes."""

from pathlib import Path

import numpy as np
import pytest
from graphs import END, Export, Graph, Network, branch, check, first, last, second_output, swap
from onnx import AttributeProto, TensorProto, helper

SPELLINGS: list[Network] = []


def spelling(network: Network) -> Network:
    SPELLINGS.append(network)
    return network


@spelling
def without_batch_axis(g: Graph) -> str:
    x = g.Relu(g.Gemm(g.input("N", 4), g.weights(4, 8)))
    return g.Concat(x, g.Expand(g.ReduceMax(x, [0], keepdims=0), g.Shape(x)), axis=1)


@spelling
def channels_then_points_without_batch_axis(g: Graph) -> str:
    return g.ReduceMax(g.MatMul(g.weights(8, 4), g.input(4, "N")), [1], keepdims=0)


@spelling
def one_channel(g: Graph) -> str:
    return g.ReduceMax(g.MatMul(g.input("B", "N", 1), g.weights(1, 8)), [1])


@spelling
def kernel_across_the_coordinates(g: Graph) -> str:
    x = g.Conv(g.input("B", 1, "N", 4), g.weights(8, 1, 1, 4), auto_pad="VALID")
    return g.Flatten(g.GlobalMaxPool(g.Conv(g.Relu(x), g.weights(6, 8, 1, 1))))


@spelling
def channels_last_image(g: Graph) -> str:
    x = g.Transpose(g.input("B", "N", 4, 1), perm=[0, 3, 1, 2])
    x = g.Transpose(g.Conv(x, g.weights(8, 1, 1, 4)), perm=[0, 2, 3, 1])
    return g.Squeeze(g.ReduceMean(x, [1, 2]), [1, 2])


@spelling
def trailing_unit_axis(g: Graph) -> str:
    x = g.Conv(g.input("B", 4, "N", 1), g.weights(8, 4, 1, 1), auto_pad="SAME_UPPER")
    return g.GlobalAveragePool(g.Relu(x))


@spelling
def flattened_rows(g: Graph) -> str:
    x = g.Relu(g.Gemm(g.Reshape(g.input("B", "N", 4), [-1, 4]), g.weights(4, 8)))
    statistics = [g.weights(8), g.weights(8), g.weights(8), np.exp(g.weights(8))]
    x = g.BatchNormalization(x, *statistics, epsilon=0.01)
    return g.ReduceMax(g.Reshape(x, g.shape("B", -1, 8)), [1])


@spelling
def strided_kernel_over_flat_coordinates(g: Graph) -> str:
    flat = g.Reshape(g.input("B", "N", 4), [0, 1, -1])
    return g.GlobalMaxPool(g.Conv(flat, g.weights(8, 1, 4), strides=[4]))


@spelling
def grouped_convolutions(g: Graph) -> str:
    x = g.Conv(first(g), g.weights(6, 4, 1), g.weights(6), group=2)
    x = g.Conv(g.Conv(x, g.weights(6, 1, 1), group=6), g.weights(12, 1, 1), group=6)
    return swap(g, g.ConvTranspose(x, g.weights(12, 2, 1), g.weights(6), group=3))


@spelling
def cloud_matrix_on_either_side(g: Graph) -> str:
    x = first(g)
    flat = g.Gemm(g.ReduceMax(x, [2], keepdims=0), g.weights(8, 40))
    matrix = g.Reshape(flat, [-1, 5, 8])
    return g.MatMul(swap(g, g.MatMul(matrix, x)), matrix)


@spelling
def identity_repeated_for_the_batch(g: Graph) -> str:
    x = last(g, 3)
    flat = g.Gemm(g.ReduceMax(x, [1], keepdims=0), g.weights(3, 9))
    flat = g.Add(flat, g.Tile(np.eye(3).reshape(1, 9), g.shape("B", 1)))
    return g.MatMul(x, g.Reshape(flat, [-1, 3, 3]))


@spelling
def product_of_cloud_matrices(g: Graph) -> str:
    matrix = g.Reshape(g.ReduceMax(last(g, 12), [1]), [-1, 3, 4])
    return g.MatMul(g.MatMul(matrix, swap(g, matrix)), matrix)


@spelling
def attention_pooling(g: Graph) -> str:
    x = last(g)
    return g.MatMul(g.Softmax(swap(g, g.MatMul(x, g.weights(8, 3))), axis=2), x)


@spelling
def learned_queries_with_heads(g: Graph) -> str:
    heads = g.Transpose(g.Reshape(last(g), [0, 0, 2, 4]), perm=[0, 2, 3, 1])
    queries = g.Expand(g.weights(1, 2, 3, 4), g.shape("B", 2, 3, 4))
    pooled = g.MatMul(g.Softmax(g.MatMul(queries, heads)), g.Transpose(heads, perm=[0, 1, 3, 2]))
    return g.Transpose(g.MatMul(pooled, heads), perm=[0, 3, 1, 2])


@spelling
def covariance(g: Graph) -> str:
    x = last(g, 5)
    centred = g.Sub(x, g.ReduceMean(x, [1]))
    return g.Div(g.MatMul(swap(g, centred), centred), g.Sub(g.count(), 1.0))


@spelling
def einsums(g: Graph) -> str:
    x = g.Einsum(first(g), g.weights(6, 8), equation="bcn, oc -> bno")
    gram = g.Einsum(x, g.Sin(x), equation="...ni,...nj->...ij")
    x = g.Einsum(x, gram, g.weights(6, 5), equation="bni,bij,jk->bkn")
    return g.Einsum(g.Einsum(x, equation="bkn->bnk"), g.weights(5, 2), equation="...k,ka")


@spelling
def sum_over_count(g: Graph) -> str:
    return g.Div(g.ReduceSum(last(g), [1], keepdims=0), g.count())


@spelling
def sum_times_reciprocal(g: Graph) -> str:
    total = g.Flatten(g.ReduceSum(first(g), [2]))
    return g.Mul(g.Reciprocal(g.count()), total)


@spelling
def divided_before_the_sum(g: Graph) -> str:
    return g.ReduceSum(g.Div(last(g), g.count()), [1])


@spelling
def unbiased_variance(g: Graph) -> str:
    x = last(g)
    biased = g.ReduceMean(g.Pow(g.Sub(x, g.ReduceMean(x, [1])), 2.0), [1])
    return g.Div(g.Mul(biased, g.count()), g.Sub(g.count(), 1.0))


@spelling
def unbiased_variance_with_one_factor(g: Graph) -> str:
    biased = g.ReduceMean(g.Pow(last(g), 2.0), [1, 2])
    terms = g.Mul(g.count(), 8.0)
    return g.Mul(biased, g.Div(terms, g.Sub(terms, 1.0)))


@spelling
def root_of_the_count_from_shape(g: Graph) -> str:
    x = last(g)
    count = g.Cast(g.ReduceProd(g.Slice(g.Shape(x), [1], [3])), to=TensorProto.FLOAT)
    return g.Div(g.ReduceSum(x, [1]), g.Sqrt(count))


@spelling
def pooled_and_spread_with_ones(g: Graph) -> str:
    x = first(g)
    one = helper.make_tensor("one", TensorProto.FLOAT, [1], [1])
    ones = g.ConstantOfShape(g.shape("N", 1), value=one)
    mean = g.MatMul(x, g.Div(ones, g.count()))
    return swap(g, g.Sub(x, g.MatMul(g.Add(mean, g.MatMul(x, ones)), g.Transpose(ones))))


@spelling
def top_one(g: Graph) -> str:
    x = first(g)
    return g.Sub(g.TopK(x, [1], outputs=2), g.TopK(x, [1], largest=0, outputs=2))


@spelling
def max_in_overlapping_stages(g: Graph) -> str:
    x = g.MaxPool(first(g), kernel_shape=[3], strides=[2], pads=[1, 1])
    return g.GlobalMaxPool(g.MaxPool(g.Relu(x), kernel_shape=[2], auto_pad="SAME_UPPER"))


@spelling
def pooling_over_channels(g: Graph) -> str:
    return g.AveragePool(last(g), kernel_shape=[2], strides=[2])


@spelling
def tiled_to_the_points_then_a_layer(g: Graph) -> str:
    tiled = g.Tile(g.GlobalMaxPool(first(g)), g.shape(1, 1, "N"))
    return swap(g, g.Conv(tiled, g.weights(3, 8, 1)))


@spelling
def tiled_along_channels(g: Graph) -> str:
    x = last(g)
    wide = g.Tile(g.ReduceMax(x, [2]), [1, 1, 8])
    return g.MatMul(g.Concat(wide, g.Tile(x, [1, 1, 2]), axis=-1), g.weights(24, 3))


@spelling
def resize_as_broadcast(g: Graph) -> str:
    x = first(g)
    return swap(g, g.Concat(x, g.Resize(g.GlobalMaxPool(x), "", "", g.Shape(x)), axis=1))


@spelling
def homogeneous_coordinates(g: Graph) -> str:
    x = g.input("B", "N", 4)
    ones = g.Expand(1.0, g.shape("B", "N", 1))
    return g.MatMul(g.Concat(x, ones, axis=2), g.weights(5, 3))


@spelling
def channel_shuffles(g: Graph) -> str:
    x = g.Transpose(g.Reshape(first(g, 6), [0, 2, 3, -1]), perm=[0, 2, 1, 3])
    left = g.Split(g.Reshape(x, [0, 2, 3, -1]), axis=2, num_outputs=2, outputs=2)
    right = second_output(left)
    left = g.Gather(g.Reshape(left, [0, 4, -1]), [[3, -1], [0, 2]], axis=1)
    nothing = g.Slice(right, [5], [9], [2])
    joined = g.Concat(nothing, g.Slice(left, [-1, 0], [-9, END], [1, 3], [-1, 1]), right, axis=2)
    return g.Transpose(joined, perm=[0, 3, 2, 1])


@spelling
def instance_and_group_norms(g: Graph) -> str:
    x = g.InstanceNormalization(first(g), g.weights(8), g.weights(8), epsilon=0.01)
    groups = g.InstanceNormalization(g.Reshape(x, [0, 2, -1]), np.ones(2), np.zeros(2))
    x = g.Mul(g.Reshape(groups, g.Shape(x)), g.weights(8, 1))
    return swap(g, g.GroupNormalization(x, g.weights(8), g.weights(8), num_groups=4))


@spelling
def layer_norms(g: Graph) -> str:
    x = g.LayerNormalization(last(g), g.weights(8), g.weights(8))
    x = g.LayerNormalization(g.Reshape(x, [0, 0, 2, 4]), g.weights(4), epsilon=0.1)
    return g.RMSNormalization(x, g.weights(2, 4), axis=2)


@spelling
def clips(g: Graph) -> str:
    x = last(g)
    return g.Add(g.Clip(x, "", g.CastLike(0, x)), g.Clip(x, -0.5, 0.25))


@spelling
def if_for_squeeze(g: Graph) -> str:
    x = g.GlobalMaxPool(first(g))
    is_unit = g.Equal(g.Gather(g.Shape(x), [-1]), [1])
    squeeze = branch("Squeeze", x, g.constant([2]))
    squeezed = g.If(is_unit, then_branch=squeeze, else_branch=branch("Identity", x))
    return g.Gemm(squeezed, g.weights(8, 3))


@spelling
def local_function(g: Graph) -> str:
    leaky = helper.make_node("LeakyRelu", ["a"], ["b"])
    leaky.attribute.append(
        helper.make_attribute_ref("alpha", AttributeProto.FLOAT, ref_attr_name="slope")
    )
    body = [leaky, helper.make_node("Mul", ["a", "b"], ["c"])]
    opsets = [helper.make_opsetid("", g.opset)]
    g.functions.append(helper.make_function("local", "Gate", ["a"], ["c"], body, opsets, ["slope"]))
    return g.Gate(g.Gate(last(g), domain="local", slope=0.5), domain="local", slope=-2.0)


@spelling
def unneeded_nodes(g: Graph) -> str:
    x = last(g)
    g.CumSum(x, 1)
    g.ArgMax(x, axis=1)
    return g.ReduceMax(x, [1])


@spelling
def cloud_input(g: Graph) -> str:
    category = g.Unsqueeze(g.input("B", 8, name="category"), [1])
    x = last(g)
    return g.Concat(g.Expand(category, g.shape(1, "N", 1)), x, axis=2)


@spelling
def class_index(g: Graph) -> str:
    x = last(g)
    index = g.input("B", name="index", classes=5)
    hot = g.MatMul(g.OneHot(index, 5, [0.25, 2.0]), g.weights(5, 8))
    return g.Add(x, g.Unsqueeze(g.Mul(hot, g.Gather(g.weights(5, 8), index)), [1]))


@spelling
def masked_mean_with_point_labels(g: Graph) -> str:
    x = last(g)
    x = g.Add(x, g.Gather(g.weights(3, 8), g.input("B", "N", name="labels", classes=3)))
    mask = g.Unsqueeze(g.Sigmoid(g.input("B", "N", name="mask")), [2])
    return g.Div(g.ReduceSum(g.Mul(x, mask), [1]), g.ReduceSum(mask, [1]))


def assign(g: Graph, x: str, channels: list[int], updates: str) -> str:
    """x[:, :, channels] = updates, as TorchScript writes it."""
    shape = g.shape("B", "N", len(channels), 1)
    clouds = g.Reshape(g.Range(0, g.Squeeze(g.size("B")), 1), [-1, 1, 1, 1])
    points = g.Reshape(g.Range(0, g.Squeeze(g.size("N")), 1), [-1, 1, 1])
    parts = [g.Expand(part, shape) for part in (clouds, points, np.c_[channels])]
    return g.ScatterND(x, g.Concat(*parts, axis=-1), updates)


@spelling
def assignment_to_channels(g: Graph) -> str:
    x = last(g)
    return g.MatMul(assign(g, x, [5, -1, 0], g.MatMul(x, g.weights(8, 3))), g.weights(8, 3))


@spelling
def assignment_into_zeros(g: Graph) -> str:
    x = last(g, 2)
    return assign(g, g.ConstantOfShape(g.shape("B", "N", 3)), [2, 0], x)


@spelling
def assignment_with_channels_first(g: Graph) -> str:
    x = g.Transpose(last(g), perm=[2, 1, 0])
    x = g.ScatterND(x, [[6], [1]], g.Exp(g.Slice(x, [0], [2])))
    return g.Transpose(g.GatherND(x, [[1], [-2], [3]]), perm=[2, 1, 0])


@spelling
def elements_by_index(g: Graph) -> str:
    x = last(g)
    best = g.Concat(g.ArgMax(x, axis=2), g.ArgMin(x, axis=2), axis=2)
    return g.ScatterElements(x, best, g.GatherElements(g.Exp(x), g.Sub(best, 3), axis=2), axis=2)


@spelling
def running_sums_over_channels(g: Graph) -> str:
    return g.CumSum(g.CumSum(last(g), -1), 2, exclusive=1, reverse=1)


@spelling
def dense_layer_from_keras(g: Graph) -> str:
    x = g.input("B", "N", 4)
    sizes = g.Cast(g.Shape(x), to=TensorProto.INT32)
    free = g.Gather(sizes, [0, 1])
    flat = g.Concat(g.ReduceProd(free), g.ReduceProd(g.Gather(sizes, [2])), axis=0)
    rows = g.MatMul(g.Reshape(x, g.Cast(flat, to=TensorProto.INT64)), g.weights(4, 8))
    shape = g.Concat(free, np.array([8], np.int32), axis=0)
    return g.ReduceMax(g.Reshape(rows, g.Cast(shape, to=TensorProto.INT64)), [1])


@spelling
def linear_attention(g: Graph) -> str:
    x = last(g, 5)
    return g.Div(g.MatMul(g.Sin(x), g.MatMul(swap(g, x), g.Cos(x))), g.count())


@spelling
def sums_joined_and_projected_before_the_division(g: Graph) -> str:
    x = last(g)
    sums = g.Concat(g.ReduceSum(x, [1]), g.ReduceSumSquare(x, [1]), axis=2)
    return g.Div(g.MatMul(sums, g.weights(16, 3)), g.count())


@spelling
def attention_operator_to_and_from_learned_queries(g: Graph) -> str:
    x = last(g)
    queries = g.Expand(g.weights(1, 3, 8), g.shape("B", 3, 8))
    pooled = g.Unsqueeze(g.Attention(queries, x, g.Sin(x), q_num_heads=2, kv_num_heads=2), [1])
    return g.Attention(g.Unsqueeze(x, [1]), pooled, g.Cos(pooled), scale=0.7)


@spelling
def gate_from_a_kernel_over_channels(g: Graph) -> str:
    x = last(g)
    return g.Mul(x, g.Sigmoid(g.Conv(g.ReduceMean(x, [1]), g.weights(1, 1, 3), pads=[1, 1])))


@spelling
def triangles(g: Graph) -> str:
    matrix = g.Reshape(last(g, 15), [0, 0, 3, 5])
    return g.Sub(g.Trilu(matrix, 1), g.Trilu(matrix, upper=0))


# The fixed sizes coincide with the input's 4 channels and the layers' 8.
EXPORTS = [("batch", "points"), (1, "points"), ("batch", 8), (1, 4), (4, 100), (8, 8)]


@pytest.mark.parametrize("export", EXPORTS, ids=str)
@pytest.mark.parametrize("network", SPELLINGS, ids=lambda network: network.__name__)
def test_spelling(tmp_path: Path, network: Network, export: Export) -> None:
    check(tmp_path, network, *export, opset=23)


@pytest.mark.parametrize("batch", [1, 4])
@pytest.mark.parametrize("kind", ["Max", "Average"])
@pytest.mark.parametrize("stages", [(24,), (4, 6), (2, 3, 4)], ids=str)
def test_windows_that_cover_the_export(
    tmp_path: Path, batch: int, kind: str, stages: tuple[int, ...]
) -> None:
    def network(g: Graph) -> str:
        x = first(g)
        for size in stages:
            x = g.operator(kind + "Pool")(x, kernel_shape=[size], strides=[size])
        return x

    check(tmp_path, network, batch, 24, oracle=lambda g: g.operator(f"Global{kind}Pool")(first(g)))


def test_points_split_into_groups_and_pooled_twice(tmp_path: Path) -> None:
    def network(g: Graph) -> str:
        groups = g.Relu(g.Reshape(last(g), [0, 4, 6, 8]))
        return g.ReduceSum(g.ReduceSum(groups, [1], keepdims=0), [1])

    check(tmp_path, network, 2, 24, oracle=lambda g: g.ReduceSum(g.Relu(last(g)), [1]))


def test_dynamic_axes_with_sizes_written_into_the_graph(tmp_path: Path) -> None:
    def network(g: Graph) -> str:
        return g.Reshape(g.MaxPool(first(g), kernel_shape=[24], strides=[24]), [1, 8])

    check(tmp_path, network, "batch", "points", oracle=lambda g: g.GlobalMaxPool(first(g)))


def test_dynamic_axes_with_a_tile_to_a_fixed_size(tmp_path: Path) -> None:
    def network(g: Graph) -> str:
        x = last(g)
        points = g.points if isinstance(g.points, int) else 24
        return g.Concat(x, g.Tile(g.ReduceMax(x, [1]), [1, points, 1]), axis=2)

    check(tmp_path, network, "batch", "points")


@pytest.mark.parametrize("export", [("batch", "points"), ("B", 8), (1, "points")], ids=str)
def test_sequence_first(tmp_path: Path, export: Export) -> None:
    def network(g: Graph) -> str:
        x = g.Tanh(g.MatMul(g.input("N", "B", 4), g.weights(4, 8)))
        return g.Mul(g.Sub(x, g.ReduceMax(x, [0])), g.input("B", 8, name="gate"))

    check(tmp_path, network, *export)


@pytest.mark.parametrize("export", [(1, 10), (2, 16), ("batch", 10)], ids=str)
def test_cloud_matrix_larger_than_the_points(tmp_path: Path, export: Export) -> None:
    check(tmp_path, lambda g: g.MatMul(last(g, 16), g.input("B", 16, 16, name="matrix")), *export)


def test_constant_repeated_for_each_cloud_and_point(tmp_path: Path) -> None:
    def network(g: Graph) -> str:
        return g.Add(last(g), np.tile(g.weights(8), (int(g.batch), int(g.points), 1)))

    check(tmp_path, network, 8, 8)


def test_repeated_by_concat_and_gather(tmp_path: Path) -> None:
    def network(g: Graph) -> str:
        x = last(g)
        joined = g.Concat(*[g.ReduceMax(x, [1])] * int(g.points), axis=1)
        gathered = g.Gather(g.ReduceMin(x, [1]), [0] * int(g.points), axis=1)
        return g.Concat(x, joined, gathered, axis=2)

    check(tmp_path, network, 2, 8)


def test_nodes_out_of_order(tmp_path: Path) -> None:
    def network(g: Graph) -> str:
        result = attention_pooling(g)
        g.nodes.reverse()
        return result

    check(tmp_path, network, "batch", "points", oracle=attention_pooling)

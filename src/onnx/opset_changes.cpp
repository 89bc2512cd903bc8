#include "onnx/opset_changes.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "onnx/opset.h"
#include "onnx/tensor_values.h"

namespace pointmill::onnx {
namespace {

using Integers = std::vector<std::int64_t>;

std::string fresh(Rewrite& r, std::string_view role) {
  return r.names.fresh(fmt::format("{}_{}", r.node.label(), role));
}

/// Adds a node before this one, and gives its output.
std::string add(Rewrite& r, std::string_view role, std::string type,
                std::vector<std::string> inputs, std::vector<Attribute> attributes = {}) {
  Node& node = r.before.emplace_back();
  node.type = std::move(type);
  node.inputs = std::move(inputs);
  node.outputs = {fresh(r, role)};
  node.attributes = std::move(attributes);
  return node.outputs[0];
}

/// Passes an output through a new node, which takes over its name.
Node& follow(Rewrite& r, std::size_t output, std::string type) {
  Node& node = r.after.emplace_back();
  node.type = std::move(type);
  node.inputs = {fresh(r, "result")};
  node.outputs = {std::exchange(r.node.outputs[output], node.inputs[0])};
  return node;
}

template <typename T>
std::string constant(Rewrite& r, std::string_view role, DataType type, Integers shape,
                     const std::vector<T>& values) {
  return add(r, role, "Constant", {},
             {tensor_attribute("value", make_tensor("", type, std::move(shape), values))});
}

std::string list(Rewrite& r, std::string_view role, const Integers& values) {
  return constant(r, role, DataType::int64, {std::ssize(values)}, values);
}

std::string real(Rewrite& r, std::string_view role, float value,
                 DataType type = DataType::float32) {
  return constant<float>(r, role, type, {}, {value});
}

/// That of the first input. It is undefined only where CastLike can stand in for it.
DataType own_type(const Rewrite& r) {
  const DataType type = r.scope[r.node.inputs[0]].type;
  if (type == DataType::undefined && r.goal < 15) fail("the type of its input is not known");
  return type;
}

void set_input(Rewrite& r, std::size_t input, std::string name) {
  if (r.node.inputs.size() <= input) r.node.inputs.resize(input + 1);
  r.node.inputs[input] = std::move(name);
}

bool has_input(const Rewrite& r, std::size_t input) {
  return input < r.node.inputs.size() && !r.node.inputs[input].empty();
}

bool is_read(const Rewrite& r, std::size_t output) {
  const std::vector<std::string>& outputs = r.node.outputs;
  return output < outputs.size() && !outputs[output].empty() && r.read.contains(outputs[output]);
}

void list_to_input(Rewrite& r, std::string_view attribute, std::size_t input) {
  const Integers values = r.node.integers(attribute);
  if (!values.empty()) set_input(r, input, list(r, attribute, values));
  r.node.erase(attribute);
}

void real_to_input(Rewrite& r, std::string_view attribute, std::size_t input) {
  if (r.node.find(attribute) == nullptr) return;
  const DataType type = own_type(r);
  const float value = r.node.real(attribute, 0);
  set_input(r, input,
            type != DataType::undefined
                ? real(r, attribute, value, type)
                : add(r, "typed", "CastLike", {real(r, attribute, value), r.node.inputs[0]}));
  r.node.erase(attribute);
}

/// Runs the node on its input as a matrix, whose columns start at `axis`.
void as_matrix(Rewrite& r, std::int64_t axis) {
  const std::string shape = add(r, "shape", "Shape", {r.node.inputs[0]});
  r.node.inputs[0] =
      add(r, "matrix", "Flatten", {r.node.inputs[0]}, {integer_attribute("axis", axis)});
  Node& reshape = follow(r, 0, "Reshape");
  reshape.inputs.push_back(shape);
  if (r.goal >= 14) reshape.set(integer_attribute("allowzero", 1));
}

/// For Squeeze and Unsqueeze, an empty list is not the same as none.
void axes_to_input(Rewrite& r) {
  if (r.node.find("axes")) set_input(r, 1, list(r, "axes", r.node.integers("axes")));
  r.node.erase("axes");
}

void floats_only(Rewrite& r) {
  const DataType type = r.scope[r.node.inputs[0]].type;
  if (type != DataType::undefined && !is_floating(type)) fail("it no longer takes integers");
}

void attention_25(Rewrite& r) {
  if (r.scope[r.node.inputs[0]].rank != 4) return;
  r.node.erase("q_num_heads");
  r.node.erase("kv_num_heads");
}

void batch_normalization_9(Rewrite& r) {
  const bool spatial = r.node.integer("spatial", 1) != 0;
  r.node.erase("spatial");
  if (spatial) return;
  if (is_training(r.node, 8)) fail("it trains, and is not spatial");
  const std::string all = list(r, "all", {-1});
  for (std::size_t input = 1; input < r.node.inputs.size(); ++input) {
    r.node.inputs[input] = add(r, "flat", "Reshape", {r.node.inputs[input], all});
  }
  as_matrix(r, 1);
}

/// Until now, it was the further outputs that asked for training.
void batch_normalization_14(Rewrite& r) {
  if (!is_training(r.node, 13)) return r.node.outputs.resize(1);
  if (is_read(r, 3) || is_read(r, 4)) fail("its saved mean and variance are no longer outputs");
  r.node.set(integer_attribute("training_mode", 1));
  r.node.outputs.resize(3);
  for (std::string& name : r.node.outputs) {
    if (name.empty()) name = fresh(r, "running");
  }
}

void clip_11(Rewrite& r) {
  real_to_input(r, "min", 1);
  real_to_input(r, "max", 2);
}

void dft_20(Rewrite& r) {
  set_input(r, 2, constant(r, "axis", DataType::int64, {}, Integers{r.node.integer("axis", 1)}));
  r.node.erase("axis");
}

/// The mask becomes boolean.
void dropout_10(Rewrite& r) {
  if (!is_read(r, 1)) return r.node.outputs.resize(1);
  const DataType type = own_type(r);
  if (type == DataType::undefined)
    return follow(r, 1, "CastLike").inputs.push_back(r.node.inputs[0]);
  follow(r, 1, "Cast").set(integer_attribute("to", static_cast<std::int64_t>(type)));
}

void dropout_12(Rewrite& r) {
  if (r.node.find("ratio")) set_input(r, 1, real(r, "ratio", r.node.real("ratio", 0)));
  r.node.erase("ratio");
}

void grid_sample_20(Rewrite& r) {
  const std::string mode = r.node.text("mode", "");
  if (mode.starts_with("bi")) r.node.set(text_attribute("mode", mode.substr(2)));
}

/// The scale and bias were for each group, and are now for each channel.
void group_normalization_21(Rewrite& r) {
  const std::string channels = add(r, "channels", "Shape", {r.node.inputs[0]},
                                   {integer_attribute("start", 1), integer_attribute("end", 2)});
  const std::string groups = list(r, "groups", {r.node.integer("num_groups", 1)});
  const std::string copies = add(r, "copies", "Div", {channels, groups});
  const std::string all = list(r, "all", {-1});
  for (std::size_t input = 1; input < r.node.inputs.size(); ++input) {
    const std::string column = add(r, "column", "Unsqueeze", {r.node.inputs[input], all});
    const std::string copied = add(r, "copied", "Expand", {column, copies});
    r.node.inputs[input] = add(r, "flat", "Reshape", {copied, all});
  }
}

void hamming_window_29(Rewrite& r) {
  r.node.set(real_attribute("alpha", 25.F / 46));
  r.node.set(real_attribute("beta", 21.F / 46));
}

void pad_11(Rewrite& r) {
  list_to_input(r, "pads", 1);
  if (r.node.real("value", 0) != 0) real_to_input(r, "value", 2);
  r.node.erase("value");
}

/// Gives a node that has scales the form of opset 11.
void make_resize(Rewrite& r, std::string nearest_mode) {
  if (!has_input(r, 1)) fail("it has no scales");
  const std::string region =
      r.goal < 13 ? constant<float>(r, "roi", DataType::float32, {0}, {}) : "";
  r.node.type = "Resize";
  r.node.inputs.insert(r.node.inputs.begin() + 1, region);
  r.node.set(text_attribute("coordinate_transformation_mode", "asymmetric"));
  r.node.set(text_attribute("nearest_mode", std::move(nearest_mode)));
}

/// The nearest element was found by rounding down where an axis grows, and up where it shrinks.
void resize_11(Rewrite& r) {
  if (r.node.text("mode", "nearest") != "nearest" || !has_input(r, 1))
    return make_resize(r, "floor");
  const std::string scales = r.node.inputs[1];
  if (const std::optional<StoredTensor>& known = r.scope[scales].constant) {
    const std::vector<float> values = read_values<float>(*known, r.folder);
    if (std::ranges::all_of(values, [](float v) { return v >= 1; })) return make_resize(r, "floor");
    if (std::ranges::all_of(values, [](float v) { return v <= 1; })) return make_resize(r, "ceil");
  }
  const std::string one = real(r, "one", 1);
  make_resize(r, "ceil");
  r.node.inputs[2] = add(r, "shrinking", "Min", {scales, one});
  r.node.inputs[0] = add(r, "shrunk", "Resize", r.node.inputs, r.node.attributes);
  r.node.inputs[2] = add(r, "growing", "Max", {scales, one});
  r.node.set(text_attribute("nearest_mode", "floor"));
}

void resize_13(Rewrite& r) {
  if (has_input(r, 3)) r.node.inputs[2].clear();
  if (r.node.text("coordinate_transformation_mode", "") != "tf_half_pixel_for_nn") return;
  if (r.node.text("mode", "nearest") != "nearest" || r.node.text("nearest_mode", "") != "floor") {
    fail("tf_half_pixel_for_nn is gone, and has an equal only where it rounds down");
  }
  r.node.set(text_attribute("coordinate_transformation_mode", "half_pixel"));
  r.node.set(text_attribute("nearest_mode", "round_prefer_ceil"));
}

void roi_align_16(Rewrite& r) {
  r.node.set(text_attribute("coordinate_transformation_mode", "output_half_pixel"));
}

void slice_10(Rewrite& r) {
  list_to_input(r, "starts", 1);
  list_to_input(r, "ends", 2);
  list_to_input(r, "axes", 3);
}

/// It used to span all axes from `axis` on.
void softmax_13(Rewrite& r) {
  const std::int64_t axis = r.node.integer("axis", 1);
  const Scope::Facts& x = r.scope[r.node.inputs[0]];
  const bool alone =
      axis < 0 ? -axis - 1 <= x.trailing_ones : x.rank && *x.rank - axis - 1 <= x.trailing_ones;
  r.node.set(integer_attribute("axis", alone ? axis : -1));
  if (!alone) as_matrix(r, axis);
}

void split_18(Rewrite& r) {
  if (has_input(r, 1)) return;
  r.node.inputs.resize(1);
  r.node.set(integer_attribute("num_outputs", std::ssize(r.node.outputs)));
}

void top_k_10(Rewrite& r) {
  set_input(r, 1, list(r, "k", {r.node.integer("k", 0)}));
  r.node.erase("k");
}

void upsample_9(Rewrite& r) {
  const Attribute* scales = r.node.find("scales");
  if (scales == nullptr) fail("it has no scales");
  set_input(r, 1,
            constant(r, "scales", DataType::float32, {std::ssize(scales->reals)}, scales->reals));
  r.node.erase("scales");
}

/// If it goes further, it keeps its name until then, which says that no axis shrinks.
void upsample_10(Rewrite& r) {
  if (r.goal == 10) r.node.type = "Resize";
}

constexpr OpsetChange changes[] = {
    {9, "BatchNormalization", batch_normalization_9},
    {9, "Scan", [](Rewrite&) { fail("it has a batch axis, which later opsets lack"); }},
    {9, "Upsample", upsample_9},
    {10, "Dropout", dropout_10},
    {10, "Slice", slice_10},
    {10, "TopK", top_k_10},
    {10, "Upsample", upsample_10},
    {11, "Clip", clip_11},
    {11, "Pad", pad_11},
    {11, "Resize", resize_11},
    {11, "Scatter", [](Rewrite& r) { r.node.type = "ScatterElements"; }},
    {11, "Upsample", [](Rewrite& r) { make_resize(r, "floor"); }},
    {12, "Dropout", dropout_12},
    {13, "Erf", floats_only},
    {13, "Hardmax", softmax_13},
    {13, "LogSoftmax", softmax_13},
    {13, "ReduceSum", axes_to_input},
    {13, "Resize", resize_13},
    {13, "Softmax", softmax_13},
    {13, "Split", [](Rewrite& r) { list_to_input(r, "split", 1); }},
    {13, "Squeeze", axes_to_input},
    {13, "Unsqueeze", axes_to_input},
    {14, "BatchNormalization", batch_normalization_14},
    {16, "RoiAlign", roi_align_16},
    {18, "ReduceL1", axes_to_input},
    {18, "ReduceL2", axes_to_input},
    {18, "ReduceLogSum", axes_to_input},
    {18, "ReduceLogSumExp", axes_to_input},
    {18, "ReduceMax", axes_to_input},
    {18, "ReduceMean", axes_to_input},
    {18, "ReduceMin", axes_to_input},
    {18, "ReduceProd", axes_to_input},
    {18, "ReduceSumSquare", axes_to_input},
    {18, "Split", split_18},
    {20, "DFT", dft_20},
    {20, "GridSample", grid_sample_20},
    {21, "GroupNormalization", group_normalization_21},
    {25, "Attention", attention_25},
    {28, "ReduceLogSum", floats_only},
    {28, "ReduceLogSumExp", floats_only},
    {29, "HammingWindow", hamming_window_29},
};

}  // namespace

std::span<const OpsetChange> opset_changes() { return changes; }

}  // namespace pointmill::onnx

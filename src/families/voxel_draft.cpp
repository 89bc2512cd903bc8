#include "families/voxel_draft.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/fail.h"
#include "families/heads.h"

namespace pointmill::families {
namespace {

constexpr double backbone_epsilon = 1e-3;
constexpr int stem_size = 5;

using KernelShape = std::vector<std::int64_t>;

/// spconv stores [outputs, k, k, k, inputs] from 2.2 on. Before that, taps could come first.
bool has_taps_at(const KernelShape& shape, int first, int size) {
  return shape.size() == 5 && std::count(&shape[first], &shape[first + 3], size) == 3;
}

}  // namespace

std::optional<std::string> find_backbone(const Draft& net, const std::string& layer) {
  for (const char* prefix : {"backbone.", ""}) {
    if (net.has(prefix + layer)) return prefix;
  }
  return std::nullopt;
}

VoxelDraft::VoxelDraft(Draft& net, const std::string& stem, const std::string& stem_norm)
    : net_(net), state_(detail::NetworkAccess::state(net)) {
  const KernelShape shape = net.shape_of(stem + ".weight");
  if (!has_taps_at(shape, 0, stem_size) && !has_taps_at(shape, 1, stem_size)) {
    fail("{:?} has the shape [{}], which is no kernel of size {}", stem + ".weight",
         fmt::join(shape, ", "), stem_size);
  }
  // The norm tells which of the last two axes is the outputs, for the square layers too.
  if (!has_taps_at(shape, 1, stem_size)) {
    if (shape[3] == shape[4]) {
      fail(
          "{:?} is in an old layout of spconv's, in which inputs and outputs cannot be told apart; "
          "save it again with spconv 2.2 or later",
          stem + ".weight");
    }
    outputs_last_ = net.shape_of(stem_norm + ".running_mean") == KernelShape{shape[4]};
  }
  const std::int64_t inputs = std::min<std::int64_t>(shape[outputs_last_ ? 3 : 4], max_channels);
  const Value input = net.input("feat", static_cast<int>(inputs));
  grids_[points] = net.input(cells_input, 3).number;
  state_.builder.set_name("voxels");
  features_ = value(state_.builder.window(input.number, taps(points, 0, 1)));
}

Value VoxelDraft::value(ValueId id) const { return {&state_, id, state_.builder[id].channels}; }

int VoxelDraft::level_of(Value x) const {
  const Program& program = state_.builder.program();
  return std::countr_zero(static_cast<unsigned>(program.row_sets[program[x.number].rows].voxel));
}

ValueId VoxelDraft::grid(int level) {
  if (!grids_.contains(level)) grids_[level] = state_.builder.voxels(grid(level - 1));
  return grids_[level];
}

ValueId VoxelDraft::taps(int among, int around, int count) {
  const std::tuple key{among, around, count};
  if (!taps_.contains(key)) {
    const ValueId source = grid(among);
    taps_[key] = state_.builder.adjacent(source, grid(around), count);
  }
  return taps_[key];
}

Value VoxelDraft::window(Value x, int level, int count) {
  return value(state_.builder.window(x.number, taps(level_of(x), level, count)));
}

// As [outputs, taps, inputs].
std::vector<float> VoxelDraft::read_kernel(const std::string& name, int size, int inputs) {
  const KernelShape shape = net_.shape_of(name);
  const std::int64_t count = std::int64_t{size} * size * size;
  if (shape.empty() || !state_.missing.empty()) return state_.take(name, count * inputs);
  const bool is_modern = has_taps_at(shape, 1, size) && shape[4] == inputs;
  const bool is_old = has_taps_at(shape, 0, size) && shape[outputs_last_ ? 3 : 4] == inputs;
  const std::int64_t outputs = is_modern ? shape[0] : (is_old ? shape[outputs_last_ ? 4 : 3] : 0);
  if (outputs < 1 || outputs > max_channels) {
    fail(
        "{0:?} has the shape [{1}], but its input has {2} channels, so it must be [outputs, {3}, "
        "{3}, {3}, {2}]",
        name, fmt::join(shape, ", "), inputs, size);
  }
  std::vector<float> stored = state_.take(name, outputs * count * inputs);
  if (is_modern && size > 1) return stored;
  // With size 1, spconv reads the numbers as [inputs, outputs], whatever their shape says.
  const bool outputs_last = outputs_last_ || size == 1;
  std::vector<float> weights(stored.size());
  for (std::int64_t i = 0; i < std::ssize(weights); ++i) {
    const std::int64_t output = i / inputs / count;
    const std::int64_t input = i % inputs;
    weights[i] = stored[i / inputs % count * inputs * outputs +
                        (outputs_last ? input * outputs + output : output * inputs + input)];
  }
  return weights;
}

Value VoxelDraft::convolve(Value x, const std::string& name, int size, int level) {
  state_.builder.set_name(name);
  const Value input = size == 1 ? x : window(x, level, size * size * size);
  std::vector<float> weights = read_kernel(name + ".weight", size, x.channels);
  std::vector<float> bias;
  if (net_.has(name + ".bias"))
    bias = state_.take(name + ".bias", std::ssize(weights) / input.channels);
  return value(state_.builder.linear(input.number, std::move(weights), std::move(bias)));
}

Value VoxelDraft::convolve(Value x, const std::string& name, int size) {
  return convolve(x, name, size, level_of(x));
}

Value VoxelDraft::convolve_down(Value x, const std::string& name) {
  return convolve(x, name, 2, level_of(x) + 1);
}

Value VoxelDraft::convolve_up(Value x, const std::string& name) {
  return convolve(x, name, 2, level_of(x) - 1);
}

Value VoxelDraft::norm(Value x, const std::string& name) {
  return net_.batch_norm(x, name, backbone_epsilon);
}

Value VoxelDraft::pool(Value x) {
  return value(state_.builder.window_max(x.number, taps(level_of(x), level_of(x) + 1, 8)));
}

Value VoxelDraft::unpool(Value x) { return window(x, level_of(x) - 1, 1); }

Value VoxelDraft::attend(Value x, const std::string& name, Attention attention) {
  Builder& builder = state_.builder;
  builder.set_name(name);
  const std::pair key{level_of(x), attention.curve};
  if (!curves_.contains(key)) curves_[key] = builder.curve(grid(key.first), key.second);
  return value(builder.attention(x.number, curves_[key], attention.heads, attention.patch,
                                 static_cast<float>(attention.scale), std::move(attention.table)));
}

bool VoxelDraft::has_point_head() const { return net_.has("seg_head."); }

std::string VoxelDraft::finish(Value x, const std::string& backbone) {
  std::string kind = "network";
  if (has_point_head()) {
    x = apply_head(net_, x, "seg_head");
    kind = "segmenter";
  } else if (const std::optional<std::string> head = find_head(net_, backbone)) {
    x = apply_head(net_, net_.reduce(Reduction::mean, x), *head);
    kind = fmt::format("mean for each scene, then {:?} with ReLU between its layers, on a backbone",
                       *head);
  } else if (level_of(x) > 0) {
    x = net_.reduce(Reduction::mean, x);
    kind = "mean for each scene of the encoder";
  }
  if (state_.builder[x.number].rows != cloud_rows) {
    state_.builder.set_name("points");
    x = window(x, points, 1);
  }
  net_.output("scores", x);
  return kind;
}

}  // namespace pointmill::families

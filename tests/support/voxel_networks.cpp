#include "support/voxel_networks.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace pointmill::test {
namespace {

class VoxelBuilder : public RandomBuilder {
 public:
  explicit VoxelBuilder(int channels)
      : feat(points(channels)),
        cells(input(cells_input, point_rows, 3)),
        fine(voxels(cells)),
        coarse(voxels(fine)),
        features(window(feat, adjacent(cells, fine, 1))) {}

  ValueId relu(ValueId x) { return unary(Unary::relu, x); }
  ValueId add(ValueId x, ValueId y) { return binary(Binary::add, x, y); }
  ValueId convolve(ValueId x, ValueId taps, int channels) {
    return dense(window(x, taps), channels);
  }
  ValueId on_points(ValueId x) { return window(x, adjacent(fine, cells, 1)); }

  ValueId attend(ValueId x, ValueId grid, Curve along, int heads, int patch, int reach = -1) {
    const int channels = (*this)[x].channels;
    const std::size_t table = reach < 0 ? 0 : 3 * (2 * reach + 1) * heads;
    const ValueId projected = dense(normalize(x, 1e-5F), 3 * channels);
    return add(x, dense(attention(projected, curve(grid, along), heads, patch, 0.4F,
                                  numbers(table, -1, 1)),
                        channels));
  }
  ValueId feed_forward(ValueId x) {
    const int channels = (*this)[x].channels;
    return add(x, dense(unary(Unary::gelu, dense(normalize(x, 1e-5F), 4 * channels)), channels));
  }

  ValueId feat;
  ValueId cells;
  ValueId fine;
  ValueId coarse;
  ValueId features;
};

Program odd_unet() {
  VoxelBuilder net(5);
  const ValueId around = net.adjacent(net.fine, net.fine, 27);
  const ValueId skip =
      net.relu(net.convolve(net.features, net.adjacent(net.fine, net.fine, 125), 19));
  ValueId x = net.relu(net.convolve(skip, net.adjacent(net.fine, net.coarse, 8), 48));
  x = net.relu(net.add(x, net.convolve(x, net.adjacent(net.coarse, net.coarse, 27), 48)));
  const ValueId mean = net.reduce(Reduction::mean, x);
  const ValueId top = net.reduce(Reduction::max, net.relu(net.dense(x, 7)));
  x = net.convolve(net.add(x, mean), net.adjacent(net.coarse, net.fine, 8), 96);
  return net.finish_with(
      {net.on_points(net.convolve(net.concat({x, skip}), around, 3)), net.dense(mean, 3), top});
}

// Blocks share the first width by columns, and cannot share the second.
Program wide_levels() {
  VoxelBuilder net(3);
  const ValueId down = net.adjacent(net.fine, net.coarse, 8);
  ValueId x = net.window_max(net.dense(net.features, 192), down);
  x = net.add(x,
              net.normalize(net.convolve(x, net.adjacent(net.coarse, net.coarse, 27), 192), 1e-5F));
  x = net.feed_forward(net.attend(x, net.coarse, Curve::hilbert, 12, 20));
  const ValueId odd = net.convolve(net.dense(x, 136), net.adjacent(net.coarse, net.fine, 8), 150);
  return net.finish_with({net.on_points(net.add(
      net.dense(odd, 4), net.window(net.dense(x, 4), net.adjacent(net.coarse, net.fine, 1))))});
}

Program attentions() {
  VoxelBuilder net(4);
  ValueId x = net.dense(net.features, 48);
  x = net.attend(x, net.fine, Curve::z, 3, 300);
  x = net.attend(x, net.fine, Curve::z_swapped, 8, 48, 3);
  x = net.attend(x, net.fine, Curve::hilbert_swapped, 1, 100);
  return net.finish_with({net.on_points(x)});
}

// An assembler once gave the two products in this loop the same registers.
Program fused_block() {
  VoxelBuilder net(4);
  const ValueId x =
      net.feed_forward(net.attend(net.dense(net.features, 128), net.fine, Curve::z, 8, 64));
  return net.finish_with(
      {net.on_points(net.add(x, net.convolve(x, net.adjacent(net.fine, net.fine, 27), 128)))});
}

}  // namespace

const std::vector<Network>& voxel_networks() {
  static const std::vector<Network> all{{"odd_unet", odd_unet},
                                        {"wide_levels", wide_levels},
                                        {"attentions", attentions},
                                        {"fused_block", fused_block}};
  return all;
}

Program voxel_network(const std::string& name) {
  return std::ranges::find(voxel_networks(), name, &Network::name)->make();
}

Program sharp_attention(int heads) {
  VoxelBuilder net(3 * 32);
  // Whole queries and keys are exact in every format, and so are their scores at this scale.
  const ValueId x = net.unary(Unary::round, net.affine(net.features, 4, 0));
  const ValueId grid = net.curve(net.fine, Curve::z);
  return net.finish_with(
      {net.on_points(net.attention(x, grid, heads, 600, std::numbers::ln2_v<float>, {}))});
}

Program exact_convolutions(Precision precision) {
  VoxelBuilder net(5);
  const auto convolve = [&](ValueId x, ValueId taps, int channels, bool never_negative) {
    const ValueId window = net.window(net.unary(Unary::clip, x, never_negative ? 0 : -4, 4), taps);
    Operation linear{OpKind::linear, "convolution", net[window].rows, channels, {window}};
    std::vector<float> weights(static_cast<std::size_t>(channels) * net[window].channels);
    for (float& weight : weights)
      weight = net.below(8) == 0 ? static_cast<float>(net.below(5) - 2) : 0;
    linear.weights = std::move(weights);
    linear.precision = precision;
    linear.scales = std::vector(channels, 1.0F);
    linear.never_negative = never_negative;
    linear.input_limit = 5;
    return net.append(std::move(linear));
  };
  ValueId x = net.unary(Unary::round, net.affine(net.features, 4, 0));
  x = convolve(x, net.adjacent(net.fine, net.fine, 27), 64, false);
  x = convolve(x, net.adjacent(net.fine, net.coarse, 8), 192, true);
  x = convolve(x, net.adjacent(net.coarse, net.fine, 8), 20, false);
  return net.finish_with({net.on_points(x)});
}

std::vector<float> random_cells(std::int64_t count, unsigned seed) {
  const auto side = static_cast<int>(std::cbrt(2 * count)) + 1;
  std::vector<int> places(static_cast<std::size_t>(side) * side * side);
  std::iota(places.begin(), places.end(), 0);
  std::ranges::shuffle(places, std::mt19937(seed));
  std::vector<float> cells;
  for (const int place : std::span(places).first(count)) {
    // Across a power of two, so that a sort needs its upper digits.
    for (const int cell : {place / side / side + 254, place / side % side, place % side}) {
      cells.push_back(static_cast<float>(cell));
    }
  }
  return cells;
}

}  // namespace pointmill::test

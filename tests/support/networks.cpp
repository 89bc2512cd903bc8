#include "support/networks.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace pointmill::test {

std::vector<float> RandomBuilder::numbers(std::size_t count, float low, float high) {
  std::vector<float> values(count);
  float* next = values.data();
  for (std::size_t i = 0; i < count; ++i) {
    next[i] = low + (high - low) * static_cast<float>(random_() >> 8) / (1 << 24);
  }
  return values;
}

ValueId RandomBuilder::dense(ValueId x, int channels) {
  set_name("dense" + std::to_string(++layers_));
  const std::size_t inputs = program()[x].channels;
  const float bound = std::sqrt(4.0F / static_cast<float>(inputs));
  const std::vector<float> weights = numbers(inputs * channels, -bound, bound);
  return linear(x, weights, numbers(channels, -0.5F, 0.5F));
}

ValueId RandomBuilder::mlp(ValueId x, const std::vector<int>& widths) {
  for (const int width : widths) {
    x = dense(x, width);
    set_name("norm" + std::to_string(layers_));
    const std::vector<float> scale = numbers(width, 0.7F, 1.3F);
    x = affine(x, scale, numbers(width, -0.2F, 0.2F));
    set_name("relu" + std::to_string(layers_));
    x = unary(Unary::relu, x);
  }
  return x;
}

Program RandomBuilder::finish_with(const std::vector<ValueId>& outputs) {
  for (std::size_t i = 0; i < outputs.size(); ++i) output("out" + std::to_string(i), outputs[i]);
  return finish();
}

namespace {

Program small() {
  RandomBuilder b;
  const ValueId local = b.mlp(b.points(3), {8});
  const ValueId pooled =
      b.concat({b.reduce(Reduction::max, b.mlp(local, {12})), b.reduce(Reduction::mean, local)});
  return b.finish_with({b.dense(b.concat({pooled, local}), 4), pooled});
}

Program segmenter() {
  RandomBuilder b;
  const auto matrix_for = [&](ValueId x, int size) {
    const ValueId pooled = b.reduce(Reduction::max, b.mlp(x, {64, 128, 256}));
    const float scale = 1 / std::sqrt(static_cast<float>(size));
    return b.affine(b.dense(b.mlp(pooled, {96}), size * size), scale, 0);
  };
  const ValueId x = b.points(9);
  const ValueId first_matrix = matrix_for(x, 3);
  const ValueId moved = b.transform(b.slice(x, 0, 3), first_matrix);
  const ValueId features = b.mlp(b.concat({moved, b.slice(x, 3, 6)}), {64});
  const ValueId matrix = matrix_for(features, 64);
  const ValueId local = b.transform(features, matrix);
  const ValueId pooled = b.reduce(Reduction::max, b.dense(b.mlp(local, {128}), 1024));
  const ValueId head = b.mlp(b.concat({pooled, local}), {512, 256, 128});
  return b.finish_with({b.log_softmax(b.dense(head, 13)), matrix});
}

Program negative_maxima() {
  RandomBuilder b;
  const ValueId hidden = b.mlp(b.points(4), {20});
  const ValueId negative = b.affine(b.dense(hidden, 70), 1, -20);
  return b.finish_with({b.reduce(Reduction::max, negative),
                        b.reduce(Reduction::min, b.affine(b.dense(hidden, 33), 1, 20))});
}

Program every_pool() {
  RandomBuilder b;
  const ValueId x = b.points(5);
  const ValueId features = b.dense(b.mlp(x, {24}), 37);
  std::vector<ValueId> outputs{b.count(point_rows), b.reduce(Reduction::max, x)};
  for (const Reduction how : {Reduction::max, Reduction::min, Reduction::sum, Reduction::mean}) {
    outputs.push_back(b.reduce(how, features));
    outputs.push_back(b.channel_reduce(how, b.affine(features, 1, 1)));
  }
  outputs.push_back(b.reduce(Reduction::max, b.constant(point_rows, std::vector{-2.0F, 3.0F})));
  return b.finish_with(outputs);
}

Program every_function() {
  RandomBuilder b;
  const ValueId x = b.affine(b.points(19), 4, 0);
  const ValueId y = b.input("other", point_rows, 19);
  const ValueId positive = b.affine(b.unary(Unary::abs, x), 1, 0.01F);
  std::vector<ValueId> outputs;
  for (int i = 0; i <= static_cast<int>(Unary::cos); ++i) {
    const auto function = static_cast<Unary>(i);
    const bool needs_positive = function == Unary::log || function == Unary::sqrt;
    outputs.push_back(b.unary(function, needs_positive ? positive : x, 0.3F, 1.5F));
  }
  for (int i = 0; i < static_cast<int>(Binary::equal); ++i) {
    outputs.push_back(b.binary(static_cast<Binary>(i), positive, y));
  }
  const ValueId whole = b.unary(Unary::floor, x);
  outputs.push_back(b.binary(Binary::equal, whole, b.unary(Unary::sign, y)));
  outputs.push_back(b.binary(Binary::keep, y, whole));
  outputs.push_back(b.binary(Binary::subtract, b.slice(y, 2, 1), x));
  outputs.push_back(y);
  return b.finish_with(outputs);
}

Program attention() {
  RandomBuilder b;
  const ValueId x = b.mlp(b.points(4), {48});
  const ValueId inner = b.dense(b.normalize(x, 1e-5F), 300);
  const ValueId gated = b.binary(Binary::multiply, inner, b.unary(Unary::sigmoid, inner));
  const ValueId residual = b.binary(Binary::add, x, b.dense(gated, 48));
  const ValueId score = b.dense(residual, 1);
  const ValueId weight =
      b.unary(Unary::exp, b.binary(Binary::subtract, score, b.reduce(Reduction::max, score)));
  const ValueId share = b.binary(Binary::divide, weight, b.reduce(Reduction::sum, weight));
  const ValueId pooled = b.reduce(Reduction::sum, b.binary(Binary::multiply, residual, share));
  const ValueId summary = b.dense(b.normalize(b.dense(pooled, 40), 1e-5F), 6);
  return b.finish_with({b.softmax(summary), b.softmax(b.dense(residual, 7))});
}

Program wide() {
  RandomBuilder b;
  const ValueId features = b.normalize(b.mlp(b.points(6), {130, 700, 330}), 1e-5F);
  const ValueId pooled = b.reduce(Reduction::max, b.dense(features, 1100));
  const ValueId average = b.reduce(Reduction::mean, features);
  return b.finish_with({b.dense(b.mlp(b.concat({pooled, average}), {290}), 5), features});
}

Program wide_transform() {
  RandomBuilder b;
  const ValueId x = b.mlp(b.points(3), {150});
  const ValueId pooled = b.mlp(b.reduce(Reduction::max, x), {8});
  const ValueId matrix = b.affine(b.dense(pooled, 150 * 270), 0.1F, 0);
  return b.finish_with({b.transform(x, matrix)});
}

Program shuffles() {
  RandomBuilder b;
  const ValueId x = b.points(7);
  const ValueId category = b.input("category", cloud_rows, 5);
  const ValueId features = b.mlp(x, {21});
  const ValueId mixed = b.select({features, x, category}, {30, 2, 2, 25, 20, 0, 32, 21, 9});
  const ValueId repeated = b.concat(std::vector(15, features));
  const ValueId pooled = b.reduce(Reduction::max, b.unary(Unary::tanh, mixed));
  const ValueId summary = b.dense(b.concat({category, pooled}), 11);
  return b.finish_with(
      {mixed, b.unary(Unary::tanh, repeated), summary, summary, b.broadcast(summary, point_rows)});
}

Program pointwise() {
  RandomBuilder b;
  return b.finish_with({b.dense(b.mlp(b.points(1), {17, 250}), 1)});
}

// Two levels, so that the second sample is a prefix, and groups that fill no whole piece.
Program sampled() {
  RandomBuilder b;
  const ValueId points = b.points(5);
  std::vector positions{b.slice(points, 0, 3)};
  std::vector features{points};
  for (const auto& [count, neighbours] : {std::pair(24, 20), {7, 3}}) {
    const ValueId below = positions.back();
    positions.push_back(b.gather(below, b.farthest(below, count)));
    const ValueId ball = b.search(OpKind::ball, below, positions.back(), neighbours, 0.5F);
    const ValueId offsets = b.binary(Binary::subtract, b.gather(below, ball), positions.back());
    const ValueId edges = b.concat({offsets, b.gather(features.back(), ball)});
    features.push_back(b.reduce(Reduction::max, b.mlp(edges, {24, 40})));
  }
  ValueId x = b.interpolate(features[2], positions[2], positions[1]);
  x = b.interpolate(b.mlp(b.concat({features[1], x}), {32}), positions[1], positions[0]);
  return b.finish_with({b.dense(b.mlp(x, {16}), 4), b.reduce(Reduction::mean, features[1])});
}

// Its graph is on the input, so that no precision changes it.
Program edges() {
  RandomBuilder b;
  const ValueId points = b.points(6);
  const ValueId near = b.search(OpKind::nearest, points, points, 5, INFINITY);
  const ValueId own = b.mlp(points, {20});
  const ValueId difference = b.binary(Binary::subtract, b.gather(own, near), own);
  const ValueId x = b.mlp(b.concat({difference, own, b.reduce(Reduction::max, own)}), {18});
  const ValueId least = b.reduce(Reduction::min, x);
  return b.finish_with(
      {b.concat({b.reduce(Reduction::mean, x), b.reduce(Reduction::max, b.gather(least, near))})});
}

// Layers between the neighbours and their max, which a GPU takes in turns.
Program edge_layers() {
  RandomBuilder b;
  const ValueId points = b.points(3);
  const ValueId near = b.search(OpKind::nearest, points, points, 7, INFINITY);
  const auto edge_layer = [&](ValueId x, std::initializer_list<int> widths) {
    const ValueId difference = b.binary(Binary::subtract, b.gather(x, near), x);
    return b.reduce(Reduction::max, b.mlp(b.concat({difference, x}), widths));
  };
  return b.finish_with({edge_layer(edge_layer(edge_layer(points, {64, 64}), {64, 64}), {24, 21})});
}

// Three operands and the sums of 256 channels, which all but fill a GPU's registers.
Program crowded() {
  RandomBuilder b;
  const ValueId first = b.mlp(b.points(3), {64});
  const ValueId second = b.mlp(first, {64});
  const ValueId all = b.concat({first, second, b.mlp(second, {64})});
  return b.finish_with({b.dense(b.mlp(all, {512, 256}), 13)});
}

}  // namespace

const std::vector<Network>& networks() {
  static const std::vector<Network> all{
      {"small", small},
      {"segmenter", segmenter},
      {"negative_maxima", negative_maxima},
      {"every_pool", every_pool},
      {"every_function", every_function},
      {"attention", attention},
      {"wide", wide},
      {"wide_transform", wide_transform},
      {"shuffles", shuffles},
      {"pointwise", pointwise},
      {"sampled", sampled},
      {"edges", edges},
      {"edge_layers", edge_layers},
      {"crowded", crowded},
  };
  return all;
}

Program network(const std::string& name) {
  return std::ranges::find(networks(), name, &Network::name)->make();
}

Program random_network(unsigned seed) {
  RandomBuilder b(seed);
  std::vector<ValueId> values{b.points(1 + b.below(9))};
  const auto recent = [&] {
    const int count = static_cast<int>(values.size());
    return values[count - 1 - b.below(std::min(count, 3))];
  };
  const auto any = [&] { return values[b.below(static_cast<int>(values.size()))]; };
  const auto grow = [&](ValueId x) {
    constexpr std::array widths{1, 3, 16, 21, 64, 100, 128, 200, 270};
    const int width = widths[b.below(widths.size())];
    const int channels = b[x].channels;
    switch (b.below(10)) {
      case 0: return b.dense(x, width);
      case 1: return b.concat({x, any()});
      case 2: return b.slice(x, channels / 3, channels - channels / 3);
      case 3: return b.binary(Binary::add, x, b.dense(any(), channels));
      case 4: return b.binary(Binary::multiply, x, b.unary(Unary::sigmoid, b.dense(any(), 1)));
      case 5:
        return b.unary(Unary::leaky_relu, b.affine(x, b.below(2) != 0 ? 0.5F : -1, 0.2F), 0.1F);
      case 6:
      case 7: {
        if (b[x].rows == cloud_rows) return b.broadcast(x, point_rows);
        constexpr std::array kinds{Reduction::max, Reduction::min, Reduction::mean};
        return b.reduce(kinds[b.below(kinds.size())], x);
      }
      case 8: {
        if (b[x].rows == cloud_rows || channels > 32) return b.unary(Unary::tanh, x);
        const ValueId pooled = b.reduce(Reduction::max, values[0]);
        return b.transform(x, b.affine(b.dense(pooled, channels * 5), 0.3F, 0));
      }
      default: return b.mlp(x, {width});
    }
  };
  for (int i = 0; i < 14; ++i) values.push_back(grow(recent()));
  return b.finish_with({values.back(), recent()});
}

}  // namespace pointmill::test

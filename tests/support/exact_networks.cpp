#include "support/exact_networks.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "program/precision.h"
#include "support/networks.h"

namespace pointmill::test {
namespace {

class ExactBuilder : public RandomBuilder {
 public:
  explicit ExactBuilder(std::vector<Precision> precisions) : precisions_(std::move(precisions)) {}

  // Three weights of 1 or -1 in a row keep the values small, and any misplaced one shows.
  ValueId layer(ValueId x, int channels) {
    const Precision precision = precisions_[layers_++ % precisions_.size()];
    if (!is_8_bit(precision)) x = unary(Unary::clip, x, -100, 100);
    const int depth = program()[x].channels;
    std::vector<float> weights(static_cast<std::size_t>(depth) * channels);
    std::vector<float> bias(channels);
    std::vector<float> scales(channels);
    for (int n = 0; n < channels; ++n) {
      for (const float weight : {1.0F, -1.0F, 1.0F}) weights[n * depth + below(depth)] = weight;
      bias[n] = static_cast<float>(below(9) - 6);
      scales[n] = below(4) == 0 ? 2 : 1;
    }
    Operation linear{OpKind::linear,
                     "layer" + std::to_string(layers_),
                     program()[x].rows,
                     channels,
                     {x},
                     weights,
                     bias};
    linear.precision = precision;
    if (!is_8_bit(precision)) return append(linear);
    linear.scales = scales;
    linear.never_negative = below(3) != 0;
    linear.input_limit = 1e6F;
    return append(linear);
  }

  ValueId layers(ValueId x, const std::vector<int>& widths) {
    for (const int width : widths) x = unary(Unary::relu, layer(x, width));
    return x;
  }

  ValueId pooled(ValueId x, int channels) { return reduce(Reduction::max, layer(x, channels)); }

  Program planned(const std::vector<ValueId>& outputs) {
    return with_precision(finish_with(outputs),
                          is_8_bit(precisions_[0]) ? Precision::fp32 : precisions_[0]);
  }

 private:
  std::vector<Precision> precisions_;
  std::size_t layers_ = 0;
};

Program segmenter(ExactBuilder b) {
  const ValueId local = b.layers(b.points(9), {64});
  const ValueId summary = b.layers(b.pooled(b.layers(local, {128}), 1024), {96});
  const ValueId bias = b.broadcast(b.layer(summary, 512), point_rows);
  const ValueId wide = b.unary(Unary::relu, b.binary(Binary::add, bias, b.layer(local, 512)));
  return b.planned({b.layer(b.layers(wide, {256, 128}), 13), summary});
}

Program odd_widths(ExactBuilder b) {
  const ValueId x = b.layer(b.layers(b.points(3), {17, 40}), 7);
  const ValueId summary = b.layer(b.layers(b.pooled(b.layers(x, {75}), 70), {1100}), 35);
  const ValueId matrix = b.unary(Unary::sign, summary);
  return b.planned({b.layer(b.transform(b.unary(Unary::clip, x, -9, 9), matrix), 1), summary});
}

// More weights than shared memory holds, even in 8 bits.
Program streamed(ExactBuilder b) {
  const ValueId x = b.layers(b.points(40), {200, 1130, 130, 300});
  return b.planned({b.layer(x, 290)});
}

}  // namespace

std::vector<Program> exact_networks(const std::vector<Precision>& precisions) {
  const ExactBuilder builder(precisions);
  return {segmenter(builder), odd_widths(builder), streamed(builder)};
}

OwnedBatch whole_batch(const Program& program, const std::vector<std::int64_t>& sizes) {
  OwnedBatch batch = random_batch(program, sizes);
  for (std::vector<float>& values : batch.inputs) {
    for (float& value : values) value = std::round(value * 20);
  }
  return batch;
}

}  // namespace pointmill::test

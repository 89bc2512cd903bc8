#include "backend/cpu/int8_products.h"

namespace pointmill::cpu {
namespace {

/// 255 times 127, so many times, still fits in 32 bits.
constexpr int most_inputs = 1 << 16;

}  // namespace

Int8Weights::Int8Weights(const Program& program, const Operation& linear, const InstructionSet& set)
    : kernels_(set.int8),
      rounding_{linear.never_negative, linear.input_limit},
      offsets_(padded(linear.channels)),
      scales_(linear.scales.span(), padded(linear.channels)) {
  const int inputs = program[linear.operands[0]].channels;
  if (inputs > most_inputs) {
    fail("layer '{}' has {} inputs, and int8 sums hold at most {}; keep it in fp32", linear.name,
         inputs, most_inputs);
  }
  quads_ = divide_up(inputs, 4);
  const int width = kernels_->panel_width;
  panels_ = Buffer<std::int8_t>(std::int64_t{round_up(linear.channels, width)} * quads_ * 4);
  for (std::int64_t n = 0; n < linear.channels; ++n) {
    for (std::int64_t k = 0; k < inputs; ++k) {
      const auto weight = static_cast<std::int8_t>(linear.weights[n * inputs + k]);
      panels_.data()[((n / width * quads_ + k / 4) * width + n % width) * 4 + k % 4] = weight;
      if (!linear.never_negative) offsets_.data()[n] -= 128 * weight;
    }
  }
}

std::int64_t Int8Weights::scratch_size(int rows) const {
  return std::int64_t{rows} * padded(quads_);
}

bool Int8Weights::multiply(const Product& product, float* scratch, ThreadPool* /*pool*/) const {
  const Bytes x{reinterpret_cast<std::uint8_t*>(scratch), std::int64_t{4} * padded(quads_)};
  const bool within = kernels_->round_to_bytes(product.x, product.rows, rounding_, x);
  alignas(64) std::int32_t sums[usual_tile_rows * 64];
  const int width = kernels_->panel_width;
  for (int column = 0; column < product.y.channels; column += width) {
    kernels_->multiply(x, product.rows, panels_.data() + std::int64_t{column} * quads_ * 4, quads_,
                       sums);
    kernels_->finish(product, {sums, width, column, offsets_.data(), scales_.data()});
  }
  return within;
}

}  // namespace pointmill::cpu

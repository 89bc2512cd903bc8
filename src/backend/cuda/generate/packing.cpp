#include "backend/cuda/generate/packing.h"

#include <algorithm>
#include <cstdint>
#include <limits>

#include "base/fail.h"
#include "numerics/float_format.h"

namespace pointmill::cuda {
namespace {

class WeightWriter {
 public:
  WeightWriter(std::string& bytes, const Operation& linear, Precision precision)
      : bytes_(bytes),
        weights_(linear.weights.span()),
        outputs_(linear.channels),
        inputs_(static_cast<int>(weights_.size() / linear.channels)),
        precision_(precision) {}

  int inputs() const { return inputs_; }

  void put(int output, int input) {
    const std::size_t row = std::min(output, outputs_ - 1);
    const float weight = input < inputs_ ? weights_[row * inputs_ + input] : 0;
    if (precision_ == Precision::fp32) {
      bytes_.append(reinterpret_cast<const char*>(&weight), sizeof weight);
      return;
    }
    const std::uint32_t code =
        encode(precision_ == Precision::fp16 ? fp16_format : bf16_format, weight);
    bytes_.push_back(static_cast<char>(code));
    bytes_.push_back(static_cast<char>(code >> 8));
  }

 private:
  std::string& bytes_;
  std::span<const float> weights_;
  int outputs_;
  int inputs_;
  Precision precision_;
};

}  // namespace

void pack_block(std::string& bytes, const Operation& linear, Range inputs, Range outputs,
                Precision precision) {
  WeightWriter writer(bytes, linear, precision);
  const int width = padded(outputs.count);
  for (int i = 0; i < padded(inputs.count) * width; ++i) {
    if (precision == Precision::fp32) {
      const int n = i % width;
      writer.put(outputs.first + n / 16 * 16 + n / 2 % 2 * 8 + n % 16 / 4 * 2 + n % 2,
                 inputs.first + i / width);
    } else {
      const int in_step = i % (channel_step * width);
      writer.put(outputs.first + in_step / 128 * 8 + in_step / 8 % 8,
                 inputs.first + i / (channel_step * width) * channel_step + i / 64 % 2 * 8 + i % 8);
    }
  }
}

void pack_operands(std::string& bytes, const Operation& linear, int outputs, int depth,
                   Precision precision) {
  WeightWriter writer(bytes, linear, precision);
  const int per_fetch = precision == Precision::fp32 ? 4 : 8;  // A lane fetches 16 bytes at once.
  for (int output = 0; output < outputs; output += warp_rows) {
    for (int input = 0; input < writer.inputs(); input += depth) {
      for (int i = 0; i < warp_rows * depth; ++i) {
        const int lane = i / per_fetch % warp_threads;
        const int in_tile = i / (per_fetch * warp_threads) * per_fetch + i % per_fetch;
        writer.put(output + lane / 4 + in_tile / 2 % 2 * 8,
                   input + in_tile / 4 * 8 + lane % 4 * 2 + in_tile % 2);
      }
    }
  }
}

int align(std::string& bytes) {
  constexpr std::size_t alignment = 128;
  if (bytes.size() > std::numeric_limits<int>::max() - alignment) {
    fail("a stage has more than 2 GB of weights, the limit on a GPU; use the CPU");
  }
  bytes.resize(round_up(bytes.size(), alignment));
  return static_cast<int>(bytes.size());
}

}  // namespace pointmill::cuda

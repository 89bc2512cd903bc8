#include "backend/cuda/generate/packing.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>

#include "backend/cuda/generate/target.h"
#include "base/fail.h"
#include "pointmill/number_format.h"

namespace pointmill::cuda {
namespace {

// Appends `count` numbers, which `put` then sets in any order.
class WeightWriter {
 public:
  WeightWriter(std::string& bytes, std::size_t count, const Operation& linear, Precision precision)
      : weights_(linear.weights.span()),
        outputs_(linear.channels),
        inputs_(static_cast<int>(weights_.size() / linear.channels)),
        precision_(precision) {
    const std::size_t start = bytes.size();
    bytes.resize(start + count * operand_bytes(precision));
    numbers_ = bytes.data() + start;
  }

  void put(std::size_t place, int output, int input) {
    if (input >= inputs_) return;
    const float weight =
        weights_[static_cast<std::size_t>(std::min(output, outputs_ - 1)) * inputs_ + input];
    const auto set = [&](auto code) {
      std::memcpy(numbers_ + place * sizeof code, &code, sizeof code);
    };
    switch (precision_) {
      case Precision::fp16:
        return set(static_cast<std::uint16_t>(encode(NumberFormat::fp16, weight, Saturation::off)));
      case Precision::bf16:
        return set(static_cast<std::uint16_t>(encode(NumberFormat::bf16, weight, Saturation::off)));
      case Precision::tf32: return set(encode(NumberFormat::tf32, weight, Saturation::off) << 13);
      default: return set(weight);
    }
  }

 private:
  std::span<const float> weights_;
  int outputs_;
  int inputs_;
  Precision precision_;
  char* numbers_ = nullptr;
};

}  // namespace

void pack_block(std::string& bytes, const Operation& linear, Range inputs, Range outputs,
                Precision precision) {
  const int width = padded(outputs.count);
  WeightWriter writer(bytes, static_cast<std::size_t>(padded(inputs.count)) * width, linear,
                      precision);
  const auto place = precision == Precision::fp32   ? fp32_place
                     : precision == Precision::tf32 ? tf32_place
                                                    : half_place;
  for (int n = 0; n < width; ++n) {
    for (int k = 0; k < inputs.count; ++k) {
      writer.put(place(k, n, width), outputs.first + n, inputs.first + k);
    }
  }
}

void pack_operands(std::string& bytes, const Operation& linear, int outputs, int depth,
                   Precision precision) {
  const int inputs = round_up(static_cast<int>(linear.weights.size() / linear.channels), depth);
  WeightWriter writer(bytes, static_cast<std::size_t>(outputs) * inputs, linear, precision);
  const int per_fetch = 16 / operand_bytes(precision);  // A lane fetches 16 bytes at once.
  std::size_t place = 0;
  for (int output = 0; output < outputs; output += warp_rows) {
    // Counted as a Tile's registers are. A depth's worth of them is one operand.
    for (int first = 0; first < inputs / 2; first += per_fetch) {
      for (int lane = 0; lane < warp_threads; ++lane) {
        for (int i = first; i < first + per_fetch; ++i) {
          writer.put(place++, output + lane / 4 + i / 2 % 2 * 8, i / 4 * 8 + lane % 4 * 2 + i % 2);
        }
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

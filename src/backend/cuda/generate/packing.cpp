#include "backend/cuda/generate/packing.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>

#include "base/fail.h"

namespace pointmill::cuda {
namespace {

// Appends `count` numbers, which `put` then sets in any order.
class WeightWriter {
 public:
  WeightWriter(std::string& bytes, std::size_t count, const Operation& linear)
      : weights_(linear.weights.span()),
        outputs_(linear.channels),
        inputs_(static_cast<int>(weights_.size() / linear.channels)),
        precision_(linear.precision) {
    const std::size_t start = bytes.size();
    bytes.resize(start + count * operand_bytes(precision_));
    numbers_ = bytes.data() + start;
  }

  void put(std::size_t place, int output, int input) {
    if (input >= inputs_) return;
    const float weight =
        weights_[static_cast<std::size_t>(std::min(output, outputs_ - 1)) * inputs_ + input];
    const auto set = [&](auto code) {
      std::memcpy(numbers_ + place * sizeof code, &code, sizeof code);
    };
    if (precision_ == Precision::fp32) return set(weight);
    const std::uint32_t code = encode(format_of(precision_), weight, Saturation::off);
    switch (operand_bytes(precision_)) {
      case 1: return set(static_cast<std::uint8_t>(code));
      case 2: return set(static_cast<std::uint16_t>(code));
      default: return set(code << 13);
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

void pack_block(std::string& bytes, const Operation& linear, Range inputs, Range outputs) {
  const Precision precision = linear.precision;
  const int width = padded(outputs.count);
  WeightWriter writer(
      bytes, static_cast<std::size_t>(padded_depth(inputs.count, operand_bytes(precision))) * width,
      linear);
  const auto place = precision == Precision::fp32   ? fp32_place
                     : precision == Precision::tf32 ? tf32_place
                     : is_8_bit(precision)          ? byte_place
                                                    : half_place;
  for (int n = 0; n < width; ++n) {
    for (int k = 0; k < inputs.count; ++k) {
      writer.put(place(k, n, width), outputs.first + n, inputs.first + k);
    }
  }
}

void pack_operands(std::string& bytes, const Operation& linear, int outputs, int depth) {
  const int inputs = round_up(static_cast<int>(linear.weights.size() / linear.channels), depth);
  WeightWriter writer(bytes, static_cast<std::size_t>(outputs) * inputs, linear);
  const int per_fetch = 16 / operand_bytes(linear.precision);  // A lane fetches 16 bytes at once.
  std::size_t place = 0;
  for (int output = 0; output < outputs; output += warp_rows) {
    // Counted as a Tile's registers are. A depth's worth of them is one operand.
    for (int first = 0; first < inputs / 2; first += per_fetch) {
      for (int lane = 0; lane < warp_threads; ++lane) {
        for (int own = first; own < first + per_fetch; ++own) {
          // In 8 bits a word holds one row's numbers from two pairs of registers.
          const int i = is_8_bit(linear.precision)
                            ? own / 8 * 8 + own / 2 % 2 * 4 + own / 4 % 2 * 2 + own % 2
                            : own;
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

#pragma once

#include <span>
#include <string>

#include "backend/cuda/generate/formats.h"

namespace pointmill::cuda {

// Each function appends to `bytes`. Past its last channel an output repeats that channel, as a
// Tile does, and an input has weights of zero.

constexpr int padded(int channels) { return round_up(channels, channel_step); }

/// A range of channels.
struct Range {
  int first;
  int count;
};

/// Part of a linear as a block of weights, laid out as device/arguments.h says.
void pack_block(std::string& bytes, const Operation& linear, Range inputs, Range outputs);

/// A linear as A operands of 16 outputs by `depth` inputs, for `fetch_operand`: all those of the
/// first 16 outputs, then the next, up to `outputs`.
void pack_operands(std::string& bytes, const Operation& linear, int outputs, int depth);

template <typename Number>
void pack_vector(std::string& bytes, std::span<const Number> numbers) {
  const int count = static_cast<int>(numbers.size());
  for (int i = 0; i < padded(count); ++i) {
    bytes.append(reinterpret_cast<const char*>(&numbers[i < count ? i : count - 1]),
                 sizeof(Number));
  }
}

/// Pads to the alignment that bulk copies and wgmma want, and returns the new size.
int align(std::string& bytes);

}  // namespace pointmill::cuda

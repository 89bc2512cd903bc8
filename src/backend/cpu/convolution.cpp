#include "backend/cpu/convolution.h"

#include <algorithm>
#include <array>

#include "program/analysis.h"

namespace pointmill::cpu {

Convolution::Convolution(const Program& program, const Operation& linear, const InstructionSet& set)
    : kernels_(set.rows),
      no_bias_(padded(linear.channels)),
      inputs_(program[input_of(program, linear)].channels),
      outputs_(linear.channels) {
  const std::size_t depth = program[linear.operands[0]].channels;
  Operation one_tap = linear;
  one_tap.operands = {input_of(program, linear)};
  for (std::size_t first = 0; first < depth; first += inputs_) {
    std::vector<float> weights;
    for (std::size_t at = first; at < linear.weights.size(); at += depth) {
      weights.insert(weights.end(), linear.weights.begin() + at,
                     linear.weights.begin() + at + inputs_);
    }
    one_tap.weights = std::move(weights);
    taps_.emplace_back(program, one_tap, set);
  }
}

std::int64_t Convolution::scratch_size(int rows) const {
  std::int64_t most = 0;
  for (const PackedWeights& tap : taps_) most = std::max(most, tap.scratch_size(rows));
  return std::int64_t{rows} * (padded(inputs_) + padded(outputs_)) + most;
}

bool Convolution::multiply(const Product& product, Matrix indices, float* scratch,
                           ThreadPool* pool) const {
  const Matrix y = product.y;
  const Matrix gathered{scratch, padded(inputs_), inputs_};
  const Matrix terms{gathered.row(product.rows), y.stride, outputs_};
  for (int row = 0; row < product.rows; ++row) std::copy_n(product.bias, y.stride, y.row(row));
  bool within_limit = true;
  std::array<int, usual_tile_rows> targets{};
  for (std::size_t tap = 0; tap < taps_.size(); ++tap) {
    int count = 0;
    for (int row = 0; row < product.rows; ++row) {
      targets[count] = row;
      count += indices.indices(row)[tap] >= 0 ? 1 : 0;
    }
    if (count == 0) continue;
    for (int i = 0; i < count; ++i) {
      std::copy_n(product.x.row(indices.indices(targets[i])[tap]), gathered.stride,
                  gathered.row(i));
    }
    within_limit &=
        taps_[tap].multiply({.x = gathered, .rows = count, .bias = no_bias_.data(), .y = terms},
                            terms.row(product.rows), pool);
    kernels_->add_rows(terms, targets.data(), count, y);
  }
  return within_limit;
}

}  // namespace pointmill::cpu

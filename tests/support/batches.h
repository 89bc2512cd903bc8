#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "pointmill/engine.h"
#include "program/program.h"

namespace pointmill::test {

struct OwnedBatch {
  std::vector<std::string> names;
  std::vector<std::vector<float>> inputs;  ///< The first is the points.
  std::vector<std::int64_t> offset;

  BatchView view() const;
};

/// Seeded values between -1 and 1 for every input but cells, in clouds of these sizes.
OwnedBatch random_batch(const Program& program, const std::vector<std::int64_t>& sizes,
                        unsigned seed = 7);

Result run(const Program& program, const OwnedBatch& batch, const EngineOptions& options);

/// On the reference back end, with no passes.
Result run_as_written(const Program& program, const OwnedBatch& batch);

/// The L2 norm of the difference over that of `expected`; infinite if sizes differ or any is NaN.
double relative_error(std::span<const float> actual, std::span<const float> expected);

/// The largest over all outputs.
double relative_error(const Result& actual, const Result& expected);

bool same_bytes(std::span<const float> first, std::span<const float> second);

}  // namespace pointmill::test

#pragma once

#include <span>
#include <string>
#include <vector>

#include "engine/build.h"

namespace pointmill {

// Row numbers are 32 bits wide in the kernels; this leaves room for the padding of tiles.
constexpr std::int64_t max_points = 2'000'000'000;
constexpr std::int64_t max_clouds = 100'000'000;

class TensorCaller;

struct detail::ContextState {
  explicit ContextState(const Engine& shared_engine);

  /// Checks a batch's sizes against the model. The call lasts until the next one is made.
  Call make_call(const BatchView& batch, std::span<const std::span<float>> output_arrays);
  /// The same, with new arrays in `result` for the outputs.
  Call make_call(const BatchView& batch, Result& result);

  Engine engine;
  std::unique_ptr<Runner> runner;
  std::unique_ptr<ContextState> fallback;  ///< Made when a cloud first overflows.
  std::shared_ptr<TensorCaller> tensors;   ///< Made for the first call on tensors.
  bool unchecked = false;  ///< Whether calls have been enqueued since the last check.

 private:
  Call bind_inputs(const BatchView& batch);

  std::vector<const float*> inputs_;
  std::vector<float*> outputs_;
};

void check_batch_size(std::int64_t points, std::int64_t clouds);
/// "cloud 3", "cloud 3 (and 2 more)"
std::string name_clouds(std::int64_t first, std::int64_t count);
std::vector<std::string> warnings_for(const Faults& faults);

}  // namespace pointmill

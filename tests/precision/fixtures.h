#pragma once

#include "engine/build.h"
#include "precision/apply.h"
#include "precision/fidelity.h"
#include "program/passes/passes.h"
#include "support/batches.h"
#include "support/networks.h"

namespace pointmill::test {

/// Values from -scale to scale.
inline Samples random_samples(const Program& program, const std::vector<std::int64_t>& sizes,
                              unsigned seed, float scale = 1) {
  OwnedBatch batch = random_batch(program, sizes, seed);
  Samples samples = Samples::for_inputs_of(program);
  for (std::size_t i = 0; i < batch.inputs.size(); ++i) {
    for (float& value : batch.inputs[i]) value *= scale;
    samples.inputs[i].values = std::move(batch.inputs[i]);
  }
  samples.offset = batch.offset;
  samples.truth.assign(samples.points(), -1);
  return samples;
}

/// For a program with one input.
inline Result run_planned(const Blueprint& planned, const Samples& samples, Device device) {
  return Context(compile_engine(planned, {device})).run({samples.inputs[0].values, samples.offset});
}

inline Plan calibrate(const Program& program, const Samples& samples,
                      const RangeOptions& options = {}) {
  return calibrated_plan(program, gather_statistics(program, samples, 1), options);
}

inline Plan pinned(Plan plan, const std::vector<Pin>& pins) {
  apply_pins(plan, pins);
  return plan;
}

/// dense1 reads the points, dense3 ends in a max, and dense4 is split over the concat.
inline Program small_segmenter() {
  RandomBuilder b;
  const ValueId local = b.mlp(b.points(4), {32, 32});
  const ValueId pooled = b.reduce(Reduction::max, b.mlp(local, {64}));
  const ValueId head = b.mlp(b.concat({pooled, local}), {64, 32});
  return optimize(b.finish_with({b.log_softmax(b.dense(head, 5))})).program;
}

}  // namespace pointmill::test

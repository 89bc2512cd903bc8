#include "pointmill/label.h"

#include <utility>

#include "api/scan_access.h"
#include "api/scan_labeller.h"
#include "engine/call.h"
#include "engine/fallback.h"
#include "engine/host_memory.h"
#include "program/analysis.h"
#include "scan/framed_scan.h"
#include "scan/gpu_queue.h"
#include "scan/labeller.h"
#include "scan/recipe_fit.h"

namespace pointmill {
namespace {

// A GPU needs large batches to be busy. On a CPU, smaller ones keep the progress bar moving.
constexpr std::int64_t gpu_batch_rows = 1 << 20;
constexpr std::int64_t cpu_batch_rows = 1 << 17;

}  // namespace

struct PreparedScan::Data {
  Data(Recipe own_recipe, Scan own_scan, const FrameOptions& frame, ThreadPool& pool)
      : recipe(std::move(own_recipe)),
        scan(std::move(own_scan)),
        framed(detail::ScanAccess::data(scan), detail::ScanAccess::data(recipe), frame, pool) {}

  Recipe recipe;
  Scan scan;
  FramedScan framed;
};

PreparedScan::PreparedScan(const Recipe& recipe, const Scan& scan, const FrameOptions& frame,
                           int threads) {
  ThreadPool pool(resolve_threads(threads));
  data_ = std::make_shared<const Data>(recipe, scan, frame, pool);
}

ScanLabeller::ScanLabeller(const Engine& engine) : engine_(engine) {
  const detail::EngineState& state = detail::Access::state(engine);
  network_ = {.device = state.device,
              .ignores_duplicates = ignores_duplicate_points(state.program),
              .batch_rows = state.device.kind == DeviceKind::cuda ? gpu_batch_rows : cpu_batch_rows,
              .threads = state.threads,
              .has_softmax = gives_probabilities(state.program)};
}

std::int64_t ScanLabeller::size_of(const PreparedScan& scan) {
  return detail::ScanAccess::data(scan).scan.size();
}

Context& ScanLabeller::context() { return context_ ? *context_ : context_.emplace(engine_); }

Faults ScanLabeller::run_from_host(const BatchView& batch, std::span<float> scores) {
  detail::ContextState& state = detail::Access::state(context());
  return state.runner->run(state.make_call(batch, {&scores, 1}));
}

Labels ScanLabeller::label_on(const NetworkRunner& network, const PreparedScan& scan,
                              const LabelOptions& options) {
  const auto label_part = [&](const TiledScan& part, const LabelOptions& own) {
    return label_tiles(part, network, own);
  };
  return detail::ScanAccess::data(scan).framed.label(label_part, options);
}

Labels ScanLabeller::label(const PreparedScan& scan, const LabelOptions& options) {
  const bool has_grid = detail::ScanAccess::data(scan).framed.recipe().grid.has_value();
  if (network_.device.kind == DeviceKind::cuda && !network_.queue && !has_grid) {
    network_.queue = std::make_shared<const GpuQueue>(
        GpuQueue::open(network_.device.index, detail::Access::state(engine_).cache));
  }
  NetworkRunner network = network_;
  network.enqueue = [&](const BatchView& batch, std::span<float> scores, void* stream) {
    context().enqueue(batch, {&scores, 1}, stream);
  };
  // Its warnings are about input that is not finite, which shows in the scores.
  network.check = [&](void* stream) { context().check(stream); };
  network.run = [&](const BatchView& batch, std::span<float> scores) {
    const Faults faults = run_from_host(batch, scores);
    if (faults.overflow) throw LocatedOverflow(*faults.overflow);
  };
  network.reserve = [&](std::int64_t rows, std::int64_t clouds, bool afresh) {
    if (afresh) context_.reset();
    return reserve_on_host(context(), detail::Access::state(engine_), rows, clouds);
  };
  try {
    return label_on(network, scan, options);
  } catch (const LocatedOverflow& error) {
    // The votes so far are spoiled, so the whole scan starts again.
    context_.reset();
    const Engine& wider = fallback_for(engine_, error.overflow);
    if (!fallback_) fallback_ = std::make_unique<ScanLabeller>(wider);
    Labels labels = fallback_->label(scan, options);
    labels.notes.insert(labels.notes.begin(), fallback_note(error.overflow, "the scan", wider));
    return labels;
  } catch (...) {
    context_.reset();  // It may hold a fault of this scan.
    throw;
  }
}

Labels label_scan(const Engine& engine, const PreparedScan& scan, const LabelOptions& options) {
  check_fit(detail::Access::state(engine).program, detail::ScanAccess::data(scan).framed.recipe());
  return ScanLabeller(engine).label(scan, options);
}

Labels label_scan(const Engine& engine, const Recipe& recipe, const Scan& scan,
                  const LabelOptions& options) {
  const Recipe fitted = recipe.fitted_to(engine);
  check_fit(detail::Access::state(engine).program, detail::ScanAccess::data(fitted));
  return label_scan(engine, PreparedScan(fitted, scan, {}, detail::Access::state(engine).threads),
                    options);
}

}  // namespace pointmill

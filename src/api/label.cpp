#include "pointmill/label.h"

#include <utility>

#include "api/scan_access.h"
#include "base/fail.h"
#include "engine/fallback.h"
#include "formats/ply.h"
#include "pointmill/array.h"
#include "program/analysis.h"
#include "scan/labeller.h"
#include "scan/recipe_fit.h"

namespace pointmill {
namespace {

// A GPU needs large batches to be busy. On a CPU, smaller ones keep the progress bar moving.
constexpr std::int64_t gpu_batch_rows = 1 << 20;
constexpr std::int64_t cpu_batch_rows = 1 << 17;

std::string extension_of(const std::filesystem::path& path) {
  return lower_case(path.extension().string());
}

template <typename T>
Field field_of(std::string name, Scalar type, const std::vector<T>& values) {
  return {std::move(name), type, reinterpret_cast<const char*>(values.data()), sizeof(T)};
}

}  // namespace

struct PreparedScan::Data {
  Data(Recipe own_recipe, Scan own_scan, ThreadPool& pool)
      : recipe(std::move(own_recipe)),
        scan(std::move(own_scan)),
        tiled(detail::ScanAccess::data(scan), detail::ScanAccess::data(recipe), pool) {}

  Recipe recipe;
  Scan scan;
  TiledScan tiled;
};

PreparedScan::PreparedScan(const Recipe& recipe, const Scan& scan, int threads) {
  ThreadPool pool(resolve_threads(threads));
  data_ = std::make_shared<const Data>(recipe, scan, pool);
}

Labels label_scan(const Engine& engine, const PreparedScan& scan, const LabelOptions& options) {
  const TiledScan& tiled = detail::ScanAccess::data(scan).tiled;
  check_fit(detail::Access::state(engine).program, tiled.recipe());
  const detail::EngineState& state = detail::Access::state(engine);
  Context context(engine);
  const Network network{
      .enqueue =
          [&](const BatchView& batch, std::span<float> scores, void* stream) {
            context.enqueue(batch, {&scores, 1}, stream);
          },
      // Its warnings are about input that is not finite, which shows in the scores.
      .check = [&](void* stream) { context.check(stream); },
      .device = state.device,
      .ignores_duplicates = ignores_duplicate_points(state.program),
      .batch_rows = state.device.kind == DeviceKind::cuda ? gpu_batch_rows : cpu_batch_rows,
      .threads = state.threads,
      .carried = state.cache};
  try {
    return label_tiles(tiled, network, options);
  } catch (const LocatedOverflow& error) {
    // The votes so far are spoiled, so the whole scan starts again.
    const Engine& wider = fallback_for(engine, error.overflow);
    Labels labels = label_scan(wider, scan, options);
    labels.notes.insert(labels.notes.begin(), fallback_note(error.overflow, "the scan", wider));
    return labels;
  }
}

Labels label_scan(const Engine& engine, const Recipe& recipe, const Scan& scan,
                  const LabelOptions& options) {
  check_fit(detail::Access::state(engine).program, detail::ScanAccess::data(recipe));
  return label_scan(engine, PreparedScan(recipe, scan, detail::Access::state(engine).threads),
                    options);
}

bool is_label_format(const std::filesystem::path& path) {
  return extension_of(path) == ".ply" || extension_of(path) == ".npy";
}

void write_labels(const std::filesystem::path& path, const Scan& scan, const Labels& labels) {
  if (!is_label_format(path)) fail("cannot write '{}': name a .ply or .npy file", path.string());
  if (std::ssize(labels.prediction) != scan.size() ||
      std::ssize(labels.confidence) != scan.size()) {
    fail("cannot write '{}': the labels are not those of a scan of {} points", path.string(),
         scan.size());
  }
  if (extension_of(path) == ".npy") {
    return write_npy<std::int32_t>(path, {{scan.size()}, labels.prediction});
  }
  write_ply(path, detail::ScanAccess::data(scan),
            {field_of("prediction", Scalar::int32, labels.prediction),
             field_of("confidence", Scalar::float32, labels.confidence)});
}

}  // namespace pointmill

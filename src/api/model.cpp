#include <future>
#include <utility>

#include "api/planning.h"
#include "backend/cuda/cuda.h"
#include "engine/build.h"
#include "engine/restore.h"
#include "formats/engine_envelope.h"
#include "import/import.h"
#include "pointmill/engine.h"
#include "pointmill/inspect.h"
#include "program/adopt.h"

namespace pointmill {

Engine Engine::load(const std::filesystem::path& model, const EngineOptions& options) {
  if (is_engine_file(model)) return restore_engine(model, options);
  // Starting a GPU takes longer than all the rest, so it begins at once. If it fails, building the
  // engine tries again and reports why.
  std::future<void> starting;
  if (options.device.kind == DeviceKind::automatic || options.device.kind == DeviceKind::cuda) {
    starting = std::async(cuda::require_usable, options.device.index);
  }
  Source source = read_source(model, options);
  std::vector<std::string> notes;
  EngineOptions resolved = options;
  resolved.device = resolve_device(options.device, notes);
  if (is_quantized(source.program)) {
    source.program = quantized_for(source.program, resolved, source.import_notes);
  }
  return compile_engine(std::move(source), resolved, std::move(notes));
}

ModelReport inspect_model(const std::filesystem::path& model, const EngineOptions& options) {
  if (is_engine_file(model)) return inspect_engine_file(model, options);
  std::vector<std::string> notes;
  ModelReport report = inspect_program(import_model(model, &notes), options);
  report.notes.insert(report.notes.begin(), notes.begin(), notes.end());
  return report;
}

}  // namespace pointmill

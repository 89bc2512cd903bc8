#include "engine/build.h"
#include "import/import.h"
#include "pointmill/engine.h"
#include "pointmill/inspect.h"

namespace pointmill {

Engine Engine::load(const std::filesystem::path& model, const EngineOptions& options) {
  return build_engine(import_model(model), options);
}

ModelReport inspect_model(const std::filesystem::path& model, const EngineOptions& options) {
  return inspect_program(import_model(model), options);
}

}  // namespace pointmill

#include "engine/restore.h"

#include "engine/file.h"

namespace pointmill {

Engine restore_engine(const std::filesystem::path& path, const EngineOptions& options) {
  EngineFile file = read_engine_file(path);
  EngineOptions own = options;
  if (own.device.kind == DeviceKind::automatic && file.device == "cpu")
    own.device = {DeviceKind::cpu};
  return compile_engine(std::move(file), own);
}

ModelReport inspect_engine_file(const std::filesystem::path& path, const EngineOptions& options) {
  return inspect_planned(read_engine_file(path).program, options);
}

}  // namespace pointmill

#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "pointmill/engine.h"

namespace pointmill {

struct MultiplyAdds {
  std::int64_t per_point = 0;
  std::int64_t per_cloud = 0;
};

struct PassReport {
  std::string name;
  bool skipped = false;
  std::vector<std::string> removed;    ///< Nodes that are gone after the pass.
  std::vector<std::string> rewritten;  ///< Nodes that remain in another form.
  MultiplyAdds saved;
};

struct StageReport {
  std::string rows;                ///< "points" or "clouds"
  std::string summary;             ///< "load 9, linear 64, relu, linear 1024, max"
  std::vector<std::string> nodes;  ///< The model's nodes that it computes.
  MultiplyAdds work;
};

/// What an engine file holds.
struct EngineFileReport {
  struct Layer {
    std::string name;
    int inputs = 0;
    int outputs = 0;
    Precision precision = Precision::fp32;
  };
  int format = 0;
  std::int64_t bytes = 0;
  std::string release;   ///< Of the pointmill that wrote it.
  std::string device;    ///< The kind that it was built for: "cpu" or "cuda".
  std::string hardware;  ///< What it was built on, for people.
  bool forced = false;   ///< Whether an overflow is an error, instead of falling back.
  std::vector<Layer> layers;
  std::string plan;        ///< As JSON, or empty.
  std::string recipe;      ///< As JSON, or empty.
  int cached_kernels = 0;  ///< Compiled for the GPU.
  std::int64_t cache_bytes = 0;
};

/// How a model compiles.
struct ModelReport {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  Device device;        ///< The device that the stages are cut for.
  MultiplyAdds before;  ///< As the file has it.
  MultiplyAdds after;   ///< After the passes.
  std::vector<PassReport> passes;
  std::vector<StageReport> stages;
  std::string program;  ///< The rewritten program, a line for each operation.
  std::optional<EngineFileReport> engine_file;  ///< Its passes have run, and are not listed.
  std::vector<std::string> notes;               ///< How an engine file changes on this device.
};

/// Builds no kernels, so it can show the stages for a GPU on a machine that has none.
ModelReport inspect_model(const std::filesystem::path& model, const EngineOptions& options = {});

}  // namespace pointmill

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backend/backend.h"
#include "pointmill/engine.h"
#include "pointmill/inspect.h"
#include "program/program.h"

namespace pointmill {

struct detail::EngineState {
  Program program;  ///< After the passes, before lowering.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  Device device;
  Precision precision = Precision::fp32;
  int threads = 1;
  std::string hardware;
  std::vector<std::string> notes;
  std::unique_ptr<Executable> executable;
};

/// The library's own way into the public handles.
struct detail::Access {
  static const EngineState& state(const Engine& engine) { return *engine.state_; }
  static ContextState& state(Context& context) { return *context.state_; }
  static Engine wrap(std::shared_ptr<const EngineState> state) {
    Engine engine;
    engine.state_ = std::move(state);
    return engine;
  }
};

/// Checks a count that a user gave. 0 stands for every core.
int resolve_threads(int threads);

Engine build_engine(const Program& program, const EngineOptions& options,
                    std::vector<std::string> notes = {});
ModelReport inspect_program(const Program& program, const EngineOptions& options);

}  // namespace pointmill

#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "pointmill/error.h"
#include "pointmill/options.h"
#include "pointmill/tensor.h"

namespace pointmill {

namespace detail {
struct Access;
struct EngineState;
struct ContextState;
}  // namespace detail

/// An input or output: a row-major float32 matrix with a row for each point or for each cloud.
struct Port {
  std::string name;
  int channels = 0;
  bool per_point = false;
};

/// A model compiled for one device. Immutable: copies share it, and any thread may use it.
class Engine {
 public:
  /// `model` is an ONNX file or a checkpoint, a folder that holds exactly one, or an engine file.
  /// An engine file holds GPU code: trust it as you would a program.
  static Engine load(const std::filesystem::path& model, const EngineOptions& options = {});

  /// Writes an engine file, which loads with no model file and no NVRTC. It appears whole or not at
  /// all. See docs/engines.md.
  void save(const std::filesystem::path& path) const;

  /// The first input is the points.
  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;
  /// What `automatic` resolved to.
  Device device() const;
  /// In a mixed plan, the precision that does the most work.
  Precision precision() const;
  /// The hardware, for people: "NVIDIA H100 80GB HBM3", "AVX2, 2 threads".
  const std::string& hardware() const;
  /// What a user should be told about the choices made, such as why no GPU was taken.
  const std::vector<std::string>& notes() const;

 private:
  friend struct detail::Access;
  Engine() = default;
  std::shared_ptr<const detail::EngineState> state_;
};

/// A ragged batch that the caller owns.
struct BatchView {
  struct Input {
    std::string name;
    std::span<const float> values;
  };
  std::span<const float> points;         ///< [total_points, channels]
  std::span<const std::int64_t> offset;  ///< Each cloud's end, with no leading zero.
  std::vector<Input> inputs;             ///< The model's other inputs, if it has any.
};

struct Result {
  std::vector<std::vector<float>> outputs;  ///< In the order of `Engine::outputs`.
  std::vector<std::string> warnings;        ///< Names the clouds whose input was not finite.
  std::vector<std::string> notes;  ///< Names the clouds that fell back to a wider precision.
};

/// A batch whose arrays have any type and strides, on the host or the engine's GPU.
struct TensorBatch {
  /// [total_points, channels]; or without `offset`, one cloud, or [clouds, points, channels].
  TensorView points;
  std::optional<TensorView> offset;
  std::vector<NamedTensor> inputs;
};

/// That of the points with the output's channels, or [clouds, channels]. Throws if the shapes of
/// the points and the offset do not suit the engine.
Extents output_shape(const Engine& engine, const TensorBatch& batch, std::size_t output = 0);

/// Those of a Result.
struct Messages {
  std::vector<std::string> warnings;
  std::vector<std::string> notes;
};

/// The workspace for running an engine. Use one for each thread.
class Context {
 public:
  explicit Context(const Engine& engine);
  Context(Context&&) noexcept;
  Context& operator=(Context&&) noexcept;
  ~Context();

  /// Sizes the workspace ahead of time. Without it, a call grows the workspace as needed.
  void reserve(std::int64_t points, std::int64_t clouds);

  /// Runs a batch that is in host memory, and waits. A cloud with NaN or infinity in it gets NaN
  /// results and a warning. A bad offset throws. A cloud that leaves the range of a layer's
  /// precision runs again in a wider one, with a note; if the precision was forced, that throws.
  Result run(const BatchView& batch);

  /// The same for tensors, in the order of `stream`, which it waits for. Only those that are not
  /// float32, row-major and on the engine's device are copied. The outputs are float32 with any
  /// strides, shaped as `output_shape` says or with their rows on one axis. Null `data` skips one.
  Messages run(const TensorBatch& batch, std::span<const TensorView> outputs,
               void* stream = nullptr);

  /// Starts a batch whose arrays, `offset` included, are in the memory of the engine's device, on
  /// `stream` (a cudaStream_t). A CPU finishes before it returns. An empty span skips that output.
  /// After `reserve` it does not allocate or wait, and a CUDA graph can capture it.
  void enqueue(const BatchView& batch, std::span<const std::span<float>> outputs,
               void* stream = nullptr);

  /// The same for tensors. The first call of a size allocates room for those that it must copy.
  void enqueue(const TensorBatch& batch, std::span<const TensorView> outputs,
               void* stream = nullptr);

  /// Waits for `stream`, then reports on the calls enqueued since the last check: it throws or
  /// returns warnings as `run` does, but cannot fall back, so any overflow throws `OverflowError`.
  std::vector<std::string> check(void* stream = nullptr);

 private:
  friend struct detail::Access;
  std::unique_ptr<detail::ContextState> state_;
};

}  // namespace pointmill

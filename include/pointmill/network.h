#pragma once

// Your own network over your own weights. See docs/networks.md.

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "pointmill/build.h"
#include "pointmill/reduction.h"
#include "pointmill/study.h"

namespace pointmill {

struct CheckpointData;
namespace detail {
struct NetworkAccess;
struct NetworkState;
}  // namespace detail

/// Floating-point tensors by name. Immutable: copies share them.
class Checkpoint {
 public:
  /// A file of `torch.save` or safetensors. Nothing in it is run.
  static Checkpoint read(const std::filesystem::path& path);
  /// Copies those that are not integers.
  static Checkpoint from_arrays(const std::vector<NamedTensor>& arrays, void* stream = nullptr);

  std::vector<std::string> names() const;
  /// A copy, as float32.
  TensorView values(const std::string& name) const;

 private:
  friend struct detail::NetworkAccess;
  Checkpoint() = default;
  std::shared_ptr<const CheckpointData> data_;
};

/// A matrix in a network, or the indices that a search found. Its rows are the clouds, their
/// points, a sample of those, or the neighbours of each point or sampled point.
struct Value {
  const void* network = nullptr;
  int number = 0;
  int channels = 0;
};

/// Operands on rows above the others' are repeated, as a cloud's are for its points.
class Network {
 public:
  explicit Network(const Checkpoint& weights);
  Network(Network&&) noexcept;
  Network& operator=(Network&&) noexcept;
  ~Network();

  /// The first with a row for each point is the points.
  Value input(const std::string& name, int channels, bool per_point = true);

  /// NAME.weight, of a Linear or a convolution of size 1, and NAME.bias if there is one.
  Value linear(Value x, const std::string& name);
  /// NAME.running_mean, .running_var, and unless it has neither, .weight and .bias.
  Value batch_norm(Value x, const std::string& name, double epsilon = 1e-5);
  /// Over each row, with NAME.weight and .bias.
  Value layer_norm(Value x, const std::string& name, double epsilon = 1e-5);
  /// One row, which is the same for every cloud.
  Value constant(const std::vector<float>& numbers);

  /// "relu", "gelu", "sigmoid", "tanh", "exp", "log", "sqrt", "abs", "softmax" or "log_softmax".
  Value apply(const std::string& function, Value x);
  Value leaky_relu(Value x, double slope);
  /// "add", "subtract", "multiply", "divide", "maximum" or "minimum". One channel stands for all.
  Value combine(const std::string& function, Value x, Value y);
  Value concat(const std::vector<Value>& parts);
  Value slice(Value x, int first, int count);
  /// From neighbours to the row that they surround, or from points or a sample to their cloud.
  Value reduce(Reduction reduction, Value x);
  /// Each point's row times its cloud's matrix of [channels, any], in row-major order.
  Value transform(Value x, Value matrix);

  // These follow pointmill/geometry.h.
  Value farthest_points(Value positions, int count);
  Value ball_query(Value positions, Value centres, double radius, int count,
                   bool nearest_first = false);
  Value nearest_neighbours(Value among, Value queries, int count);
  /// The rows of `x` that a search among its rows found.
  Value gather(Value x, Value indices);
  Value interpolate(Value x, Value positions, Value queries);

  /// On points or clouds.
  void output(const std::string& name, Value x);
  /// Weights that nothing uses are an error, unless their names start with such a prefix.
  void ignore(const std::string& prefix);

 private:
  friend struct detail::NetworkAccess;
  std::unique_ptr<detail::NetworkState> state_;
};

Built build(const Network& network, const BuildOptions& options = {});
Study study(const Network& network, const StudyOptions& options);

}  // namespace pointmill

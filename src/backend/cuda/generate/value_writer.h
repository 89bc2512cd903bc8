#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "backend/cuda/generate/code.h"
#include "backend/cuda/generate/constants.h"
#include "backend/cuda/generate/kernel.h"
#include "backend/cuda/generate/memory_plan.h"
#include "backend/cuda/generate/voxel_stages.h"

namespace pointmill::cuda {

/// A product's number in the kernels' reports. Other operations come and go with a plan's scaling,
/// so counting them would change the source of stages that the plan leaves alone.
int layer_number(const Program& program, ValueId product);

struct Tiling {
  int held;               ///< The widest value that is whole in registers.
  int slice;              ///< How much of a wider one is computed at a time.
  int also_sliced = 0;    ///< A width up to `held` that is treated as wide, to save registers.
  bool in_turns = false;  ///< A tile takes points, and their neighbours one after another.
};

/// Writes the calls to device/*.cuh that compute the values of a stage: each when it is first
/// asked for, and once for each loop that it is asked for in.
class ValueWriter {
 public:
  ValueWriter(const Program& staged_program, const Stage& own_stage, const MemoryPlan& memory_plan,
              Tiling tiling, std::set<ValueId> settled = {}, Packing packing = {});

  /// The name of a Tile with that slice of the value, or with all of it if it is narrow.
  std::string tile(ValueId value, const Slice& slice);
  /// Makes `expression` the Tile for that slice of the value.
  void provide(ValueId value, const Slice& slice, const std::string& expression) {
    scopes_.back()[{value, "", slice}] = expression;
  }
  /// Like `tile`, for the input of a product, as its Operand.
  std::string operand(ValueId product, const Slice& slice);
  /// Calls `write` for a narrow value, or for the slices of a wide one, in a loop.
  void for_slices(ValueId value, const std::function<void(const Slice&)>& write);
  /// Calls `write` for the one slice of so many channels that the block makes.
  void for_own_columns(int channels, const std::function<void(const Slice&)>& write);
  /// The same for the one slice that a quad has of its warp's rows.
  void for_quad_columns(const std::function<void(const Slice&)>& write);
  /// Calls `write` in a loop over the neighbours of the tile's points.
  void for_turns(const std::function<void()>& write);
  /// Refills the part of the group's cache that is settled, or the part that is not, if the tile
  /// belongs to another cloud than the last.
  void refresh_cache(bool settled);
  /// Waits for the kernel ahead, unless the code has already.
  void wait();

  /// Waits first, unless the value is settled.
  std::string buffer(Binding binding);
  int buffer_index(Binding binding);
  /// Whether its buffer's even columns are 8-byte aligned. A caller's arrays need not be.
  bool is_paired(ValueId value) const;
  int layer_of(ValueId product) const { return layer_number(program, product) - first_layer; }
  Slice whole(ValueId value) const { return {0, program[value].channels}; }

  const Program& program;
  const Stage& stage;
  const MemoryPlan& memory;
  Code code;
  Constants constants;
  std::vector<Binding> buffers;
  const Packing packing;
  int first_layer = 0;  ///< See Batch.

 private:
  using Key = std::tuple<ValueId, std::string, Slice>;  // The text tells Operands from the Tile.

  // Values, in value_writer.cpp.
  bool is_wide(ValueId value) const {
    return program[value].channels > tiling_.held || program[value].channels == tiling_.also_sliced;
  }
  bool is_loaded(ValueId value) const;
  static int registers(const Slice& slice);
  std::string remember(const Key& key, const std::function<std::string()>& write);
  std::vector<ValueId> hoist_narrow_parts(ValueId value);
  std::string compute(ValueId value, const Slice& slice);
  std::string load(ValueId value, const char* rows, const Slice& slice);
  std::string vector(ValueId value, int key, const Numbers& numbers, const Slice& slice);
  std::string affine(ValueId value, const Slice& slice);
  std::string binary(ValueId value, const Slice& slice);
  std::string select(ValueId value, const Slice& slice);
  std::string looked_up_rows(ValueId lookup);
  std::string look_up(ValueId value, const Slice& slice);
  bool streams_input(ValueId product) const;
  std::string channel_reduce(ValueId value);

  // Products, in product_writer.cpp.
  /// The product, plus its bias, plus the Tile that `write_term` gives, if it is set.
  std::string product(ValueId value, const Slice& outputs,
                      const std::function<std::string()>& write_term);
  void note_range(ValueId linear, const std::string& input, bool relu);
  void multiply(ValueId value, const std::string& sums, const Slice& inputs, const Slice& outputs);
  void multiply_packed(ValueId value, ValueId owner, const Slice& outputs,
                       const std::function<std::string()>& write_sums);
  int block_depth(ValueId value, const Slice& inputs, const Slice& outputs) const;
  std::string read_matrix(ValueId transform, const Slice& inputs, const Slice& outputs);
  void write_matrix(ValueId transform, const std::string& matrix, int cache_offset);

  void require_cached(ValueId value);

  Tiling tiling_;
  std::set<ValueId> settled_;  ///< What can be read before the wait.
  std::set<bool> refreshed_;
  std::vector<std::map<Key, std::string>> scopes_{1};
  std::optional<Slice> quad_slice_;
  int loops_ = 0;
  int awaited_products_ = 0;
  bool waited_ = false;
};

}  // namespace pointmill::cuda

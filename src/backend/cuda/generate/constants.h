#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "backend/cuda/generate/packing.h"

namespace pointmill::cuda {

/// Some channels of a value. Inside a loop, the loop's variable is added to `first`.
struct Slice {
  int first = 0;
  int width = 0;
  int loop = -1;

  auto operator<=>(const Slice&) const = default;
  /// The first channel, as an expression.
  std::string start() const;
};

/// Gathers a kernel's constants while its code is written. They end up as one block of device
/// memory: what is read in place, what is resident in shared memory, and the ring's chunks.
class Constants {
 public:
  Constants(const Program& program, bool vectors_resident)
      : program_(program), vectors_resident_(vectors_resident) {}

  /// An expression for the address of a vector. `key` tells the vectors of one value apart.
  template <typename Number>
  std::string vector(ValueId value, int key, std::span<const Number> numbers) {
    std::string& part = vectors_resident_ ? resident_ : in_place_;
    const auto [entry, is_new] = vectors_.try_emplace({value, key}, align(part));
    if (is_new) pack_vector(part, numbers);
    return address(vectors_resident_, entry->second);
  }

  /// An expression for the address of a block of resident weights, whose outputs are all cut into
  /// slices of `slice_width`.
  std::string resident_block(ValueId linear, const Slice& inputs, const Slice& outputs,
                             int slice_width);

  /// Appends a block to what passes through the ring.
  void stream_block(ValueId linear, const Slice& inputs, const Slice& outputs);
  /// The blocks streamed between these two calls repeat for each turn of the loop.
  void open_loop() { loop_starts_.push_back(chunks_.size()); }
  void close_loop(int loop, int end, int step);

  std::string& in_place() { return in_place_; }

  struct Image {
    std::string bytes;
    int resident_source = 0;
    int resident_bytes = 0;
    std::vector<int> chunk_starts;  ///< And the last one's end.
  };
  Image finish();

 private:
  struct Chunk {
    ValueId linear;
    Slice inputs;
    Slice outputs;
  };

  static std::string address(bool resident, int offset);

  const Program& program_;
  bool vectors_resident_;
  std::string in_place_;
  std::string resident_;
  std::map<std::pair<ValueId, int>, int> vectors_;
  std::map<ValueId, int> resident_weights_;
  std::vector<Chunk> chunks_;
  std::vector<std::size_t> loop_starts_;
};

}  // namespace pointmill::cuda

#pragma once

#include <array>

#include "engine/call.h"
#include "engine/tensors.h"

namespace pointmill {

/// Runs a context on tensors. It copies only those that its kernels cannot take as they are.
class TensorCaller {
 public:
  explicit TensorCaller(detail::ContextState& context);

  Messages run(const TensorBatch& batch, std::span<const TensorView> outputs, void* stream);
  void enqueue(const TensorBatch& batch, std::span<const TensorView> outputs, void* stream);

 private:
  /// It only grows, so that a captured graph keeps its addresses.
  struct Room {
    std::shared_ptr<void> memory;
    std::size_t bytes = 0;
  };

  void check(const TensorBatch& batch, std::span<const TensorView> outputs) const;
  /// The call with all its arrays at `place`. It lasts until the next is bound.
  Call bind(const TensorBatch& batch, std::span<const TensorView> outputs, Device place,
            bool waits);
  const std::int64_t* bind_offset(const TensorBatch& batch, Device place, bool waits);
  /// The tensor if it will do, and else room of its shape, which is the next in turn.
  TensorView stand_in(const TensorView& tensor, NumberType type, Device place);
  void* grow(Room& room, std::size_t bytes, Device place) const;
  void deliver(std::span<const TensorView> outputs) const;
  Messages run_on_host(const TensorBatch& batch, std::span<const TensorView> outputs);

  detail::ContextState& context_;
  TensorOptions options_;
  TensorQueue queue_;
  std::array<std::vector<Room>, 2> rooms_;  ///< On the host, and on the GPU.
  std::size_t next_room_ = 0;
  std::vector<TensorView> written_;  ///< What stands in for each output.
  /// Calls often repeat their offsets, which then need no upload.
  std::vector<std::int64_t> uploaded_offset_;
  Room offset_room_;
};

}  // namespace pointmill

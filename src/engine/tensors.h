#pragma once

#include <span>

#include "backend/cuda/runtime/cache.h"
#include "backend/tensor_device.h"
#include "pointmill/tensor.h"

namespace pointmill {

constexpr Device host_device{DeviceKind::cpu};

inline bool is_gpu(Device device) { return device.kind == DeviceKind::cuda; }
/// Whether they have the same memory.
inline bool same_place(Device one, Device other) {
  return is_gpu(one) ? is_gpu(other) && one.index == other.index : !is_gpu(other);
}
/// "the host", "cuda:0"
std::string place_name(Device device);

/// Throws unless it describes memory that can be read. `what` names it, as "the points".
void check_tensor(const TensorView& tensor, std::string_view what);

// The rest takes tensors that have been checked.

std::int64_t count_of(std::span<const std::int64_t> shape);
std::string shape_text(const Extents& shape);
/// With another size of its first axis.
Extents with_rows(Extents shape, std::int64_t rows);
Extents strides_of(const TensorView& tensor);
/// Whether it is row-major with no gaps, and aligned.
bool is_packed(const TensorView& tensor);

/// Whether they plainly share memory. Rows with gaps may lie between each other, as fields do.
bool collide(const TensorView& one, const TensorView& other);
/// Some of its first axis.
TensorView slice_rows(const TensorView& tensor, std::int64_t first, std::int64_t count);
/// One place on its first axis, without that axis.
TensorView row_at(const TensorView& tensor, std::int64_t row);
/// Its first axis as two, of which the first is `groups`.
TensorView group_rows(const TensorView& tensor, std::int64_t groups, std::int64_t rows);

/// Moves and makes tensors in the order of one stream.
class TensorQueue {
 public:
  /// `carried` may have the GPU's kernels. The options must outlive the queue.
  explicit TensorQueue(const TensorOptions& options, const cuda::CacheEntries* carried = nullptr)
      : options_(options), carried_(carried) {}

  void* stream() const { return options_.stream; }
  std::unique_ptr<TensorDevice> device(Device place) const;

  /// Row-major room for the user, on the device of `source`.
  TensorView result(const TensorView& source, const Extents& shape, NumberType type) const;
  /// The same for this queue's own work.
  TensorView scratch(Device place, const Extents& shape, NumberType type) const;
  /// The tensor itself if it is packed, of that type and there, and else such scratch.
  TensorView packed(const TensorView& tensor, NumberType type, Device place) const;

  /// Their shapes are equal, and their types as `set_types` takes them. Between the host and a
  /// GPU, it waits.
  void copy(const TensorView& from, const TensorView& to) const;
  /// Gives `to` a row of `from` for each of `rows`, or `fill` for a negative one.
  void take_rows(const TensorView& from, std::span<const std::int64_t> rows, const TensorView& to,
                 double fill = 0) const;

 private:
  const TensorOptions& options_;
  const cuda::CacheEntries* carried_;
};

}  // namespace pointmill

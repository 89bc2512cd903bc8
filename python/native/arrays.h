#pragma once

#include <optional>
#include <vector>

#include "calls.h"
#include "pointmill/tensor.h"

namespace pointmill::python {

/// The arrays of one call. It runs on the current stream of the first that is on a GPU, and the
/// others' frameworks are told to have theirs ready there.
class Arrays {
 public:
  /// A view that only lasts for a call is quicker to make.
  enum Views { lasting, brief };
  explicit Arrays(Views views = lasting) : views_(views) {}

  /// With no copy. The view keeps the array alive.
  TensorView view(nb::handle array);
  /// Of a dict, or None.
  std::vector<NamedTensor> view_each(nb::handle arrays);
  std::vector<std::int64_t> integers(nb::handle array, const char* name);

  void* stream() const { return stream_.value_or(nullptr); }
  /// For use without the GIL. Each result belongs to the framework of its source.
  TensorOptions options();
  /// Row-major room like `source`: the library's, if its framework lends none.
  TensorView allocate(const TensorView& source, const Extents& shape, NumberType type);
  /// Waits, unless all arrays belong to a framework that follows the stream by itself.
  void settle() const;

 private:
  TensorView exchange(nb::handle array);

  Views views_;
  std::optional<void*> stream_;
  std::optional<Device> unordered_;
};

/// The array that `tensor` is all of. What the library allocated goes to the framework of `like`,
/// or with None to NumPy.
nb::object to_array(const TensorView& tensor, nb::handle like = nb::none());

template <typename T>
nb::object to_numpy(std::vector<T> values, const Extents& shape = {}) {
  const auto kept = std::make_shared<std::vector<T>>(std::move(values));
  TensorView tensor = view_of(*kept, shape);
  tensor.owner = kept;
  return to_array(tensor);
}

}  // namespace pointmill::python

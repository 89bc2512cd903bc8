#include "engine/tensors.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "backend/cpu/host_tensors.h"
#include "backend/cuda/gpu_tensors.h"
#include "base/fail.h"
#include "engine/number_types.h"

namespace pointmill {
namespace {

bool is_aligned(const TensorView& tensor) {
  auto steps = reinterpret_cast<std::uintptr_t>(tensor.data);
  for (const std::int64_t stride : tensor.strides) steps |= stride;
  return steps % size_of(tensor.type) == 0;
}

void check_shape(const Extents& shape, std::string_view what) {
  if (shape.size() > max_axes || std::ranges::any_of(shape, [](auto size) { return size < 0; })) {
    fail("{}: the shape {} is not one of at most {} axes, each 0 or more", what, shape_text(shape),
         max_axes);
  }
}

std::size_t packed_bytes(const Extents& shape, NumberType type) {
  std::int64_t bytes = size_of(type);
  for (const std::int64_t extent : shape) {
    if (__builtin_mul_overflow(bytes, extent, &bytes)) {
      fail("no memory can hold the shape {}; use a smaller batch", shape_text(shape));
    }
  }
  return bytes;
}

/// Axes that follow each other on both sides become one, which saves divisions.
StridedCopy plan_copy(const TensorView& from, const TensorView& to, bool keeps_first_axis) {
  StridedCopy copy{static_cast<const char*>(from.data), static_cast<char*>(to.data),
                   count_of(to.shape)};
  const Extents from_strides = strides_of(from);
  const Extents to_strides = strides_of(to);
  for (std::size_t axis = 0; axis < to.shape.size(); ++axis) {
    const std::int64_t extent = to.shape[axis];
    const int last = copy.rank - 1;
    const bool joins = copy.rank > (keeps_first_axis ? 1 : 0) &&
                       copy.from_strides[last] == extent * from_strides[axis] &&
                       copy.to_strides[last] == extent * to_strides[axis];
    const int own = joins ? last : copy.rank++;
    copy.shape[own] = joins ? copy.shape[own] * extent : extent;
    copy.from_strides[own] = from_strides[axis];
    copy.to_strides[own] = to_strides[axis];
  }
  if (copy.rank == 0) copy.shape[copy.rank++] = 1;
  set_types(copy, from.type, to.type);
  return copy;
}

}  // namespace

std::string place_name(Device device) {
  return is_gpu(device) ? fmt::format("cuda:{}", device.index) : "the host";
}

void check_tensor(const TensorView& tensor, std::string_view what) {
  const Extents& shape = tensor.shape;
  check_shape(shape, what);
  if (!tensor.strides.empty() && tensor.strides.size() != shape.size()) {
    fail("{}: give a stride for each of the {} axes, or none", what, shape.size());
  }
  if (tensor.device.kind != DeviceKind::cpu && !is_gpu(tensor.device)) {
    fail("{}: its device must be cpu or cuda", what);
  }
  if (packed_bytes(shape, tensor.type) == 0) return;
  if (tensor.data == nullptr) fail("{}: its address is null", what);
  if (is_gpu(tensor.device) && !is_aligned(tensor)) {
    fail("{}: on a GPU, its address and its strides in bytes must be multiples of {}", what,
         size_of(tensor.type));
  }
}

std::int64_t count_of(std::span<const std::int64_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

std::string shape_text(const Extents& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

Extents with_rows(Extents shape, std::int64_t rows) {
  shape.front() = rows;
  return shape;
}

Extents strides_of(const TensorView& tensor) {
  if (!tensor.strides.empty()) return tensor.strides;
  Extents strides(tensor.shape.size());
  std::exclusive_scan(tensor.shape.rbegin(), tensor.shape.rend(), strides.rbegin(),
                      std::int64_t{size_of(tensor.type)}, std::multiplies());
  return strides;
}

bool is_packed(const TensorView& tensor) {
  std::int64_t step = size_of(tensor.type);
  for (std::size_t axis = tensor.strides.size(); axis-- > 0; step *= tensor.shape[axis]) {
    if (tensor.shape[axis] != 1 && tensor.strides[axis] != step) return false;
  }
  return is_aligned(tensor);
}

bool collide(const TensorView& one, const TensorView& other) {
  const auto start = [](const TensorView& each) {
    return reinterpret_cast<std::uintptr_t>(each.data);
  };
  const auto holds = [&](const TensorView& outer, const TensorView& inner) {
    const std::uintptr_t bytes =
        (is_packed(outer) ? count_of(outer.shape) : 1) * size_of(outer.type);
    return start(inner) - start(outer) < bytes;
  };
  return count_of(one.shape) > 0 && count_of(other.shape) > 0 &&
         (holds(one, other) || holds(other, one));
}

TensorView slice_rows(const TensorView& tensor, std::int64_t first, std::int64_t count) {
  TensorView part = tensor;
  part.strides = strides_of(tensor);
  part.shape[0] = count;
  if (count_of(part.shape) > 0) part.data = static_cast<char*>(part.data) + first * part.strides[0];
  return part;
}

TensorView row_at(const TensorView& tensor, std::int64_t row) {
  TensorView part = slice_rows(tensor, row, 1);
  part.shape.erase(part.shape.begin());
  part.strides.erase(part.strides.begin());
  return part;
}

TensorView group_rows(const TensorView& tensor, std::int64_t groups, std::int64_t rows) {
  TensorView grouped = slice_rows(tensor, 0, rows);
  grouped.shape.insert(grouped.shape.begin(), groups);
  grouped.strides.insert(grouped.strides.begin(), rows * grouped.strides[0]);
  return grouped;
}

std::unique_ptr<TensorDevice> TensorQueue::device(Device place) const {
  return is_gpu(place) ? cuda::tensor_device(place.index, carried_) : cpu::tensor_device();
}

TensorView TensorQueue::result(const TensorView& source, const Extents& shape,
                               NumberType type) const {
  const std::size_t bytes = packed_bytes(shape, type);
  if (TensorView given = options_.allocate ? options_.allocate(source, shape, type) : TensorView();
      given.data != nullptr || (bytes == 0 && given.owner)) {
    check_tensor(given, "the allocated result");
    if (given.shape != shape || given.type != type || (bytes > 0 && !is_packed(given)) ||
        given.read_only || !same_place(given.device, source.device)) {
      fail("the room for the result must be {} {}, row-major, writable and on {}", to_string(type),
           shape_text(shape), place_name(source.device));
    }
    if (collide(given, source)) fail("the result overlaps its source; give it room of its own");
    return given;
  }
  return allocate(source.device, shape, type);
}

TensorView allocate(Device device, const Extents& shape, NumberType type) {
  check_shape(shape, "the room");
  const TensorOptions options;
  const std::shared_ptr<void> memory =
      TensorQueue(options).device(device)->allocate(packed_bytes(shape, type));
  return {memory.get(), type, shape, {}, is_gpu(device) ? device : host_device, false, memory};
}

TensorView TensorQueue::scratch(Device place, const Extents& shape, NumberType type) const {
  const std::shared_ptr<void> memory = device(place)->borrow(packed_bytes(shape, type), stream());
  return {memory.get(), type, shape, {}, place, false, memory};
}

TensorView TensorQueue::packed(const TensorView& tensor, NumberType type, Device place) const {
  if (tensor.type == type && same_place(tensor.device, place) && is_packed(tensor)) return tensor;
  TensorView converted = scratch(place, tensor.shape, type);
  copy(tensor, converted);
  return converted;
}

void TensorQueue::copy(const TensorView& from, const TensorView& to) const {
  if (count_of(to.shape) == 0) return;
  const bool crosses = !same_place(from.device, to.device);
  if (crosses && is_gpu(from.device) && is_gpu(to.device)) {
    fail("an array on {} is needed on {}; move it there", place_name(from.device),
         place_name(to.device));
  }
  if (from.type == to.type && is_packed(from) && is_packed(to)) {
    const auto mover = device(is_gpu(from.device) ? from.device : to.device);
    mover->transfer(to.data, from.data, packed_bytes(to.shape, to.type), stream());
    if (crosses) mover->wait(stream());
  } else if (!crosses) {
    device(to.device)->copy(plan_copy(from, to, false), stream());
  } else {
    // The host converts, so that the usual cases need no kernel.
    const NumberType sent = is_gpu(from.device) ? from.type : to.type;
    const TensorView source = packed(from, sent, from.device);
    copy(to.type == sent && is_packed(to) ? source : packed(source, sent, to.device), to);
  }
}

void TensorQueue::take_rows(const TensorView& from, std::span<const std::int64_t> rows,
                            const TensorView& to, double fill) const {
  if (count_of(to.shape) == 0) return;
  const TensorView resident = packed(view_of(rows), NumberType::int64, to.device);
  StridedCopy plan = plan_copy(from, to, true);
  plan.rows = static_cast<const long long*>(resident.data);
  plan.fill = bits_of(fill, to.type);
  device(to.device)->copy(plan, stream());
}

template <typename T>
std::vector<T> values_of(const TensorView& tensor, void* stream) {
  check_tensor(tensor, "the array");
  std::vector<T> values(count_of(tensor.shape));
  if (values.empty()) return values;
  if (std::is_integral_v<T> && !is_integer(tensor.type)) {
    fail("integers are needed, but the array has {}; convert it", to_string(tensor.type));
  }
  TensorView target = view_of(values);
  target.shape = tensor.shape;
  const TensorOptions options{stream};
  TensorQueue(options).copy(tensor, target);
  return values;
}

template std::vector<float> values_of(const TensorView&, void*);
template std::vector<double> values_of(const TensorView&, void*);
template std::vector<std::int64_t> values_of(const TensorView&, void*);

void synchronize(Device device, void* stream) {
  if (is_gpu(device)) cuda::tensor_device(device.index, nullptr)->wait(stream);
}

}  // namespace pointmill

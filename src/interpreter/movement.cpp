#include "interpreter/movement.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/arithmetic.h"
#include "base/fail.h"
#include "base/thread_pool.h"

namespace pointmill::interpreter {
namespace {

// A transposition reads so many neighbours at once, which is a cache line of floats.
constexpr std::int64_t transposed_rows = 16;

template <typename T>
void copy_run(const T* in, std::int64_t step, std::int64_t count, T* out) {
  if (step == 0) {
    const std::array<T, 4> block{*in, *in, *in, *in};
    for (; count >= 4; count -= 4, out += 4) std::memcpy(out, block.data(), sizeof(block));
    std::fill_n(out, count, *in);
  } else if (step == 1) {
    std::copy_n(in, count, out);
  } else {
    for (std::int64_t at = 0; at < count; ++at) out[at] = in[at * step];
  }
}

template <typename T>
void copy_tile(const T* in, std::int64_t step, std::int64_t run, T* out) {
  for (std::int64_t start = 0; start < run; start += transposed_rows) {
    const std::int64_t count = std::min(transposed_rows, run - start);
    for (std::int64_t row = 0; row < transposed_rows; ++row) {
      copy_run(in + start * step + row, step, count, out + row * run + start);
    }
  }
}

Shape without_axis(Shape shape, int axis) {
  shape[axis] = 0;
  return shape;
}

}  // namespace

void for_each_piece(ThreadPool& threads, std::int64_t total, std::int64_t piece,
                    const std::function<void(std::int64_t, std::int64_t)>& work) {
  piece = std::max<std::int64_t>(piece, 1);
  threads.for_each(divide_up(total, piece), [&](std::int64_t index, int) {
    work(index * piece, std::min(piece, total - index * piece));
  });
}

View::View(const Shape& shape, const Integers& strides) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (!shape_.empty() && strides_.back() == strides[axis] * shape[axis]) {
      shape_.back() *= shape[axis];
      strides_.back() = strides[axis];
    } else {
      shape_.push_back(shape[axis]);
      strides_.push_back(strides[axis]);
    }
  }
  if (shape_.empty()) shape_ = strides_ = {1};
}

template <typename T>
void View::read(const T* source, std::int64_t first, std::int64_t count, T* out) const {
  const std::size_t last = shape_.size() - 1;
  const std::int64_t step = strides_[last];
  const bool tiles = last > 0 && strides_[last - 1] == 1 && step > 1;
  Integers index(last);
  std::int64_t column = first % run();
  std::int64_t offset = 0;
  first /= run();
  for (std::size_t axis = last; axis-- > 0; first /= shape_[axis]) {
    index[axis] = first % shape_[axis];
    offset += index[axis] * strides_[axis];
  }
  for (const T* end = out + count; out != end; column = 0) {
    std::int64_t rows = 1;
    if (tiles && column == 0 && end - out >= transposed_rows * run() &&
        index[last - 1] + transposed_rows <= shape_[last - 1]) {
      rows = transposed_rows;
      copy_tile(source + offset, step, run(), out);
      out += rows * run();
    } else {
      const std::int64_t length = std::min(run() - column, end - out);
      copy_run(source + offset + column * step, step, length, out);
      out += length;
    }
    for (std::size_t axis = last; axis-- > 0; rows = 1) {
      offset += rows * strides_[axis];
      index[axis] += rows;
      if (index[axis] < shape_[axis]) break;
      offset -= shape_[axis] * strides_[axis];
      index[axis] = 0;
    }
  }
}

template void View::read(const float*, std::int64_t, std::int64_t, float*) const;
template void View::read(const double*, std::int64_t, std::int64_t, double*) const;
template void View::read(const std::int64_t*, std::int64_t, std::int64_t, std::int64_t*) const;

Tensor strided(ThreadPool& threads, const Tensor& source, Shape shape, const Integers& strides,
               std::int64_t start) {
  if (!source.has_values()) return {source.type, std::move(shape)};
  const std::int64_t total = element_count(shape);
  if (total == 0) return filled(source.type, std::move(shape));
  const View view(shape, strides);
  if (view.is_contiguous() && total == source.size()) return with_shape(source, std::move(shape));
  return with_values(source, [&]<typename T>(std::span<const T> values) {
    std::vector<T> result = allocate<T>(shape);
    const std::int64_t piece = round_up(piece_elements, transposed_rows * view.run());
    for_each_piece(threads, total, piece, [&](auto first, auto count) {
      view.read(values.data() + start, first, count, result.data() + first);
    });
    return Tensor::exact(source.type, shape, std::move(result));
  });
}

Tensor expand(ThreadPool& threads, const Tensor& source, const Shape& shape) {
  const Shape target = broadcast_shape(source.shape, shape);
  return strided(threads, source, target, broadcast_strides(source.shape, target.size()));
}

Tensor transposed(ThreadPool& threads, const Tensor& source, const Integers& order) {
  const Integers source_strides = row_major_strides(source.shape);
  Shape shape;
  Integers strides;
  for (const std::int64_t axis : order) {
    shape.push_back(source.shape[axis]);
    strides.push_back(source_strides[axis]);
  }
  return strided(threads, source, std::move(shape), strides);
}

Tensor take(ThreadPool& threads, const Tensor& source, int axis, const Integers& indices,
            const Tensor* fill) {
  Shape shape = source.shape;
  shape[axis] = std::ssize(indices);
  if (!source.has_values()) return {source.type, shape};
  if (element_count(shape) == 0) return filled(source.type, shape);
  if (fill != nullptr && fill->size() != 1) fail("it needs one value to fill with");
  const Lanes lanes = lanes_of(source.shape, axis);
  const std::int64_t taken = shape[axis];
  return with_values(source, [&]<typename T>(std::span<const T> values) {
    std::vector<T> result = allocate<T>(shape, fill != nullptr ? fill->values<T>()[0] : 0);
    const auto copy = [&](std::int64_t first, std::int64_t count) {
      const T* block = values.data() + first / taken * lanes.size * lanes.inner;
      T* out = result.data() + first * lanes.inner;
      for (std::int64_t at = first % taken; count-- > 0; out += lanes.inner) {
        if (indices[at] < lanes.size) {
          copy_run(block + indices[at] * lanes.inner, 1, lanes.inner, out);
        }
        if (++at < taken) continue;
        at = 0;
        block += lanes.size * lanes.inner;
      }
    };
    for_each_piece(threads, lanes.outer * taken, piece_elements / lanes.inner, copy);
    return Tensor::exact(source.type, shape, std::move(result));
  });
}

Tensor concatenated(const std::vector<const Tensor*>& parts, int axis) {
  const Tensor& first = *parts.at(0);
  const Shape others = without_axis(first.shape, axis);
  Shape shape = others;
  for (const Tensor* part : parts) {
    if (part->rank() != first.rank() || without_axis(part->shape, axis) != others) {
      throw ShapeError(fmt::format("shapes {} and {} do not join", to_string(first.shape),
                                   to_string(part->shape)));
    }
    if (__builtin_add_overflow(shape[axis], part->shape[axis], &shape[axis])) shape[axis] = -1;
    element_count(shape);
  }
  if (!std::ranges::all_of(parts, &Tensor::has_values)) return {first.type, shape};
  if (element_count(shape) == 0) return filled(first.type, shape);
  const Lanes lanes = lanes_of(shape, axis);
  return with_values(first, [&]<typename T>(std::span<const T>) {
    std::vector<T> result = allocate<T>(shape);
    T* out = result.data();
    for (const Tensor* part : parts) {
      const T* in = part->values<T>().data();
      const std::int64_t run = part->shape[axis] * lanes.inner;
      for (std::int64_t outer = 0; outer < lanes.outer; ++outer) {
        std::copy_n(in + outer * run, run, out + outer * lanes.size * lanes.inner);
      }
      out += run;
    }
    return Tensor::exact(first.type, shape, std::move(result));
  });
}

Tensor with_shape(Tensor tensor, Shape shape) {
  if (element_count(shape) != tensor.size()) {
    throw ShapeError(
        fmt::format("shape {} cannot become {}", to_string(tensor.shape), to_string(shape)));
  }
  tensor.shape = std::move(shape);
  return tensor;
}

}  // namespace pointmill::interpreter

#include <fmt/format.h>

#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <utility>

#include "base/atomic_file.h"
#include "formats/npy_header.h"
#include "formats/read_file.h"
#include "pointmill/array.h"

namespace pointmill {
namespace {

template <typename T, typename Stored>
T convert(Stored stored) {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(static_cast<double>(stored));
  } else if constexpr (std::is_integral_v<Stored>) {
    if (!std::in_range<T>(stored)) fail("the value {} is too large", stored);
    return static_cast<T>(stored);
  } else {
    const auto value = static_cast<double>(stored);
    if (value != std::floor(value) ||
        std::abs(value) >= std::ldexp(1.0, std::numeric_limits<T>::digits)) {
      fail("it should hold integers, but has the value {}", value);
    }
    return static_cast<T>(value);
  }
}

template <typename T>
std::vector<T> to_row_major(const std::vector<T>& values, const std::vector<std::int64_t>& shape) {
  std::vector<T> ordered(values.size());
  for (std::int64_t from = 0; from < std::ssize(values); ++from) {
    std::int64_t rest = from;
    std::int64_t to = 0;
    for (const std::int64_t size : shape) {
      to = to * size + rest % size;
      rest /= size;
    }
    ordered[to] = values[from];
  }
  return ordered;
}

template <typename T>
Array<T> parse_array(std::string_view file) {
  const NpyHeader header = parse_npy_header(file);
  if (header.structured()) fail("it has named fields; save a plain array of numbers");
  const NpyHeader::Member& member = header.members.front();
  std::string swapped;
  if (member.big_endian) {
    swapped = header.data;
    swap_bytes(member.type, swapped.data(), header.item_size, header.items);
  }
  const char* data = member.big_endian ? swapped.data() : header.data.data();
  Array<T> array{header.shape, std::vector<T>(header.items)};
  with_type(member.type, [&](auto zero) {
    for (std::size_t index = 0; index < header.items; ++index) {
      array.values[index] = convert<T>(load_unaligned<decltype(zero)>(data + index * sizeof zero));
    }
  });
  if (header.fortran_order) array.values = to_row_major(array.values, array.shape);
  return array;
}

template <typename T>
constexpr Scalar scalar_of() {
  if (std::is_integral_v<T>) return sizeof(T) == 4 ? Scalar::int32 : Scalar::int64;
  return sizeof(T) == 4 ? Scalar::float32 : Scalar::float64;
}

}  // namespace

template <typename T>
Array<T> read_npy(const std::filesystem::path& path) {
  return read_file(path, [](const auto& file) { return parse_array<T>(file->bytes()); });
}

template <typename T>
void write_npy(const std::filesystem::path& path, const Array<T>& array) {
  if (std::accumulate(array.shape.begin(), array.shape.end(), std::int64_t{1},
                      std::multiplies<>()) != std::ssize(array.values)) {
    fail("cannot write '{}': {} values do not make the shape [{}]", path.string(),
         array.values.size(), fmt::join(array.shape, ", "));
  }
  AtomicFile file(path);
  file.write(format_npy_header(scalar_of<T>(), array.shape));
  file.write({reinterpret_cast<const char*>(array.values.data()), array.values.size() * sizeof(T)});
  file.commit();
}

template Array<float> read_npy(const std::filesystem::path&);
template Array<double> read_npy(const std::filesystem::path&);
template Array<std::int32_t> read_npy(const std::filesystem::path&);
template Array<std::int64_t> read_npy(const std::filesystem::path&);
template void write_npy(const std::filesystem::path&, const Array<float>&);
template void write_npy(const std::filesystem::path&, const Array<double>&);
template void write_npy(const std::filesystem::path&, const Array<std::int32_t>&);
template void write_npy(const std::filesystem::path&, const Array<std::int64_t>&);

}  // namespace pointmill

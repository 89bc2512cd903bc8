#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "pointmill/error.h"

namespace pointmill {

/// Numbers in row-major order. `T` is float, double, std::int32_t or std::int64_t.
template <typename T>
struct Array {
  std::vector<std::int64_t> shape;
  std::vector<T> values;
};

/// Reads a NumPy file of any real type, byte order and layout. Floats are rounded to a floating
/// `T`; a value that an integer `T` cannot hold exactly is an error.
template <typename T>
Array<T> read_npy(const std::filesystem::path& path);

/// The file appears whole or not at all.
template <typename T>
void write_npy(const std::filesystem::path& path, const Array<T>& array);

/// Throws what writing to `path` would throw, and changes nothing. Call it before long work.
void check_writable(const std::filesystem::path& path);

}  // namespace pointmill

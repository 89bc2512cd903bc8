#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "formats/scalar.h"

namespace pointmill {

using Points = std::span<const std::uint32_t>;

/// One number for each point. It is either stored, little-endian, wherever the file has it, or
/// derived when it is read, as LAS's scaled coordinates and bits are. So none needs a copy.
struct Field {
  std::string name;
  Scalar type = Scalar::float32;
  const char* data = nullptr;
  std::size_t stride = 0;
  /// In place of `data`: writes the points' numbers one after another. Threads may call it at once.
  std::function<void(Points points, char* numbers)> derive;

  /// Of a stored field.
  const char* address(std::int64_t point) const { return data + point * stride; }

  /// Writes the numbers in their own type, one after another.
  void copy(Points points, char* numbers) const;
  void copy(std::int64_t first, std::int64_t count, char* numbers) const;
  /// For hot loops: they look at the type once, and have many cache misses in flight together.
  void gather(Points points, double* values) const;
  void gather(std::int64_t first, std::int64_t count, double* values) const;
  double operator[](std::int64_t point) const;
};

/// `source` times `scale`, plus `offset`, in float64.
Field scaled_field(std::string name, Field source, double scale, double offset);
/// `source` in float64, with NaN where `mask`, a field of bytes, is not 0.
Field masked_field(const Field& source, Field mask);
/// Its point `i` is the point `rows[i]` of `source`. `rows` must outlive it.
Field select_rows(const Field& source, Points rows);

}  // namespace pointmill

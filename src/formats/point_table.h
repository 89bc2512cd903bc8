#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/scalar.h"

namespace pointmill {

struct PlyLayout;

/// One number for each point, little-endian, wherever the file has it.
struct Field {
  std::string name;
  Scalar type = Scalar::float32;
  const char* data = nullptr;
  std::size_t stride = 0;

  const char* address(std::int64_t point) const { return data + point * stride; }
  double operator[](std::int64_t point) const { return load_number(type, address(point)); }
  /// For hot loops: it looks at the type once, and has many cache misses in flight together.
  void gather(std::span<const std::uint32_t> points, double* values) const;
};

/// A scan as its file has it, in any format. Binary files are mapped, not copied.
struct PointTable {
  std::string name;    ///< For messages.
  std::string format;  ///< For people: "PLY, ascii".
  std::int64_t size = 0;
  std::vector<Field> fields;
  std::vector<std::shared_ptr<const void>> storage;  ///< Keeps what the fields point to.
  std::shared_ptr<const PlyLayout> ply;              ///< The rest of a PLY file.

  /// Takes ownership of `bytes`, which then last as long as the table and its copies.
  std::string& keep(std::string bytes);

  /// Also finds other tools' spellings: "Red", "r", "diffuse_red", "scalar_label".
  const Field* find(std::string_view field) const;
  /// Like `find`, but throws. `purpose` completes "which ...".
  const Field& require(std::string_view field, std::string_view purpose) const;
};

std::string lower_case(std::string_view text);

}  // namespace pointmill

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/scalar.h"
#include "formats/text_lines.h"

namespace pointmill {

enum class PlyEncoding { binary_little_endian, binary_big_endian, ascii };

struct PlyProperty {
  std::string name;
  Scalar type = Scalar::float32;
  std::optional<Scalar> length_type;  ///< Set for a list.
};

struct PlyElement {
  std::string name;
  std::int64_t rows = 0;
  std::vector<PlyProperty> properties;

  /// The bytes of a binary row, unless lists make them vary.
  std::optional<std::size_t> row_size() const;
};

struct PlyHeader {
  PlyEncoding encoding = PlyEncoding::binary_little_endian;
  std::vector<std::string> comments;  ///< Whole lines, "comment" or "obj_info" included.
  std::vector<PlyElement> elements;
};

std::string_view name_of(PlyEncoding encoding);

/// Reads from the line "ply" to the line "end_header". Errors do not name the file.
PlyHeader parse_ply_header(TextLines& lines);
std::string format_ply_header(const PlyHeader& header);

}  // namespace pointmill

#pragma once

// Where each number lies in a LAS point record.

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/scalar.h"

namespace pointmill::las {

struct Dimension {
  std::string name;  ///< As laspy has it.
  Scalar type = Scalar::uint8;
  std::size_t at = 0;
  int shift = 0;
  int bits = 0;  ///< Of one byte. 0 is the whole number.
  double scale = 1;
  double offset = 0;
  /// The stored number that means none, as the bits of a uint64, an int64 or a double.
  std::optional<std::uint64_t> no_data;

  bool scaled() const { return scale != 1 || offset != 0; }
  /// Whether it can store exactly that, before any scaling.
  bool holds(double value) const;
};

/// Where its optional parts start, or 0.
struct PointFormat {
  std::size_t size, time, colour, infrared, wave;
  int with_colour;  ///< The nearest format that has colour.
};

constexpr std::array<PointFormat, 11> point_formats{{{20, 0, 0, 0, 0, 2},
                                                     {28, 20, 0, 0, 0, 3},
                                                     {26, 0, 20, 0, 0, 2},
                                                     {34, 20, 28, 0, 0, 3},
                                                     {57, 20, 0, 0, 28, 5},
                                                     {63, 20, 28, 0, 34, 5},
                                                     {30, 22, 0, 0, 0, 7},
                                                     {36, 22, 30, 0, 0, 7},
                                                     {38, 22, 30, 36, 0, 8},
                                                     {59, 22, 0, 0, 30, 10},
                                                     {67, 22, 30, 36, 38, 10}}};
/// From this one on, formats have LAS 1.4's wider classes, returns and angles.
constexpr int first_wide_format = 6;

/// From LAS 1.1 on, these share a byte with the class in the narrow formats.
constexpr std::array class_flags{"synthetic", "key_point", "withheld"};

/// x, y and z come first, and take their scale and offset from `header`.
std::vector<Dimension> standard_dimensions(int format, std::string_view header);

constexpr std::size_t descriptor_size = 192;
constexpr std::size_t longest_name = 32;

/// An entry of the extra bytes VLR: a number, an array of 2 or 3, or undocumented bytes.
struct Attribute {
  std::string descriptor;
  std::size_t at = 0;

  static Attribute number(std::string_view name, Scalar type, std::size_t at);
  /// `size` is at most 255.
  static Attribute undocumented(std::string_view name, std::size_t size, std::size_t at);

  std::string_view name() const;
  /// 0 if LAS has no such type.
  std::size_t size() const;
  /// An array's are NAME_0, NAME_1 and so on.
  std::vector<Dimension> dimensions() const;
  /// With no minimum and maximum, which are true only of all its points.
  Attribute without_range() const;
};

/// The bytes at the end of a record that `described` leave out.
std::vector<Attribute> undescribed_attributes(const std::vector<Attribute>& described, int format,
                                              std::size_t record_size);

inline std::string_view padded_text(std::string_view bytes) {
  return bytes.substr(0, bytes.find('\0'));
}

}  // namespace pointmill::las

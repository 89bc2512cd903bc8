#include "formats/las/dimension.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "formats/las/layout.h"

namespace pointmill::las {
namespace {

using enum Scalar;

// The fields of a descriptor.
constexpr Slot<std::uint8_t> data_type{2};
constexpr Slot<std::uint8_t> options{3};  // With data type 0, the number of bytes.
constexpr std::size_t name_at = 4;
constexpr Slot<std::uint64_t> no_data{40};
constexpr std::size_t range_at = 64;
constexpr Slot<double> scales{112};
constexpr Slot<double> offsets{136};
constexpr int has_no_data = 1;
constexpr int has_range = 2 | 4;
constexpr int has_scale = 8;
constexpr int has_offset = 16;

/// Data types 1 to 10. The next ten are pairs of them, and the ten after that triples.
constexpr std::array data_types{uint8, int8,   uint16, int16,   uint32,
                                int32, uint64, int64,  float32, float64};

struct Elements {
  Scalar type;
  std::size_t count;
};

Elements elements_of(std::string_view descriptor) {
  const std::size_t code = data_type.get(descriptor);
  if (code == 0) return {uint8, options.get(descriptor)};
  return {data_types[(code - 1) % 10], code > 30 ? 0 : (code + 9) / 10};
}

std::vector<Dimension> core_dimensions(int format) {
  if (format < first_wide_format) {
    return {{"return_number", uint8, 14, 0, 3},
            {"number_of_returns", uint8, 14, 3, 3},
            {"scan_direction_flag", uint8, 14, 6, 1},
            {"edge_of_flight_line", uint8, 14, 7, 1},
            {"classification", uint8, 15, 0, 5},
            {"synthetic", uint8, 15, 5, 1},
            {"key_point", uint8, 15, 6, 1},
            {"withheld", uint8, 15, 7, 1},
            {"scan_angle_rank", int8, 16},
            {"user_data", uint8, 17},
            {"point_source_id", uint16, 18}};
  }
  return {{"return_number", uint8, 14, 0, 4},
          {"number_of_returns", uint8, 14, 4, 4},
          {"synthetic", uint8, 15, 0, 1},
          {"key_point", uint8, 15, 1, 1},
          {"withheld", uint8, 15, 2, 1},
          {"overlap", uint8, 15, 3, 1},
          {"scanner_channel", uint8, 15, 4, 2},
          {"scan_direction_flag", uint8, 15, 6, 1},
          {"edge_of_flight_line", uint8, 15, 7, 1},
          {"classification", uint8, 16},
          {"user_data", uint8, 17},
          {"scan_angle", int16, 18},
          {"point_source_id", uint16, 20}};
}

}  // namespace

bool Dimension::holds(double value) const {
  if (type == float32) return std::isnan(value) || static_cast<float>(value) == value;
  if (type == float64) return true;
  const bool is_signed = type == int8 || type == int16 || type == int32 || type == int64;
  const int width = (bits > 0 ? bits : 8 * static_cast<int>(size_of(type))) - (is_signed ? 1 : 0);
  const double limit = width == 64 ? 0x1p64 : static_cast<double>(std::uint64_t{1} << width);
  return value >= (is_signed ? -limit : 0) && value < limit && value == std::trunc(value);
}

std::vector<Dimension> standard_dimensions(int format, std::string_view header) {
  const std::vector<Dimension> core = core_dimensions(format);
  std::vector<Dimension> all;
  all.reserve(4 + core.size());
  for (std::size_t axis = 0; axis < 3; ++axis) {
    all.push_back({std::string(1, "xyz"[axis]), int32, 4 * axis, 0, 0,
                   slot::scale.get(header, axis), slot::offset.get(header, axis)});
  }
  all.push_back({"intensity", uint16, 12});
  all.insert(all.end(), core.begin(), core.end());
  // A part's numbers follow one another.
  const auto add = [&](std::size_t at, std::initializer_list<std::pair<const char*, Scalar>> part) {
    if (at == 0) return;
    for (const auto& [name, type] : part) {
      all.push_back({name, type, at});
      at += size_of(type);
    }
  };
  const PointFormat& parts = point_formats[format];
  add(parts.time, {{"gps_time", float64}});
  add(parts.colour, {{"red", uint16}, {"green", uint16}, {"blue", uint16}});
  add(parts.infrared, {{"nir", uint16}});
  add(parts.wave, {{"wavepacket_index", uint8},
                   {"wavepacket_offset", uint64},
                   {"wavepacket_size", uint32},
                   {"return_point_wave_location", float32},
                   {"x_t", float32},
                   {"y_t", float32},
                   {"z_t", float32}});
  return all;
}

Attribute Attribute::number(std::string_view name, Scalar type, std::size_t at) {
  Attribute attribute = undocumented(name, 0, at);
  const auto index = std::ranges::find(data_types, type) - data_types.begin();
  data_type.set(attribute.descriptor, static_cast<std::uint8_t>(index + 1));
  return attribute;
}

Attribute Attribute::undocumented(std::string_view name, std::size_t size, std::size_t at) {
  Attribute attribute{std::string(descriptor_size, '\0'), at};
  options.set(attribute.descriptor, static_cast<std::uint8_t>(size));
  name.copy(&attribute.descriptor[name_at], longest_name);
  return attribute;
}

std::string_view Attribute::name() const {
  return padded_text(std::string_view(descriptor).substr(name_at, longest_name));
}

std::size_t Attribute::size() const {
  const Elements elements = elements_of(descriptor);
  return elements.count * size_of(elements.type);
}

std::vector<Dimension> Attribute::dimensions() const {
  const auto [type, count] = elements_of(descriptor);
  const int flags = data_type.get(descriptor) == 0 ? 0 : options.get(descriptor);
  const std::string_view stem = name().empty() ? "unnamed" : name();
  std::vector<Dimension> all;
  all.reserve(count);
  for (std::size_t index = 0; index < count; ++index) {
    all.push_back({.name = count == 1 ? std::string(stem) : fmt::format("{}_{}", stem, index),
                   .type = type,
                   .at = at + index * size_of(type),
                   .scale = (flags & has_scale) != 0 ? scales.get(descriptor, index) : 1,
                   .offset = (flags & has_offset) != 0 ? offsets.get(descriptor, index) : 0});
    if ((flags & has_no_data) != 0) all.back().no_data = no_data.get(descriptor, index);
  }
  return all;
}

Attribute Attribute::without_range() const {
  if (data_type.get(descriptor) == 0) return *this;
  Attribute bare = *this;
  options.set(bare.descriptor, options.get(descriptor) & ~has_range);
  std::fill(&bare.descriptor[range_at], &bare.descriptor[scales.at], '\0');
  return bare;
}

std::vector<Attribute> undescribed_attributes(const std::vector<Attribute>& described, int format,
                                              std::size_t record_size) {
  std::vector<Attribute> rest;
  std::size_t at = point_formats[format].size;
  for (const Attribute& attribute : described) at += attribute.size();
  for (; at < record_size; at += rest.back().size()) {
    const std::string name = rest.empty() ? "ExtraBytes" : fmt::format("ExtraBytes{}", rest.size());
    std::size_t size = std::min<std::size_t>(record_size - at, 255);
    // laspy takes these bits of the size for the options that they are in other types.
    while ((size & (has_scale | has_offset)) != 0) --size;
    rest.push_back(Attribute::undocumented(name, size, at));
  }
  return rest;
}

}  // namespace pointmill::las

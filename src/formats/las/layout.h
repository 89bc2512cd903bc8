#pragma once

// The parts of a LAS file, as ASPRS's specification 1.4 R16 lays them out.

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "formats/las/dimension.h"

namespace pointmill::las {

/// A number of the public header, by its type and place.
template <typename Number>
struct Slot {
  std::size_t at;

  Number get(std::string_view bytes, std::size_t index = 0) const {
    return load_unaligned<Number>(bytes.data() + at + index * sizeof(Number));
  }
  void set(std::string& bytes, Number value, std::size_t index = 0) const {
    std::memcpy(bytes.data() + at + index * sizeof(Number), &value, sizeof value);
  }
};

namespace slot {
constexpr Slot<std::uint16_t> global_encoding{6};
constexpr Slot<std::uint8_t> major_version{24};
constexpr Slot<std::uint8_t> minor_version{25};
constexpr Slot<std::uint16_t> header_size{94};
constexpr Slot<std::uint32_t> points_start{96};
constexpr Slot<std::uint32_t> vlr_count{100};
constexpr Slot<std::uint8_t> point_format{104};
constexpr Slot<std::uint16_t> record_size{105};
constexpr Slot<std::uint32_t> legacy_counts{107};  ///< All points, then those of 5 returns.
constexpr Slot<double> scale{131};
constexpr Slot<double> offset{155};
constexpr Slot<double> bounds{179};  ///< Max, then min, for each axis.
constexpr Slot<std::uint64_t> waveform_start{227};
constexpr Slot<std::uint64_t> evlr_start{235};
constexpr Slot<std::uint32_t> evlr_count{243};
constexpr Slot<std::uint64_t> counts{247};  ///< All points, then those of 15 returns.
}  // namespace slot

constexpr std::string_view magic = "LASF";
constexpr std::array<std::size_t, 5> header_sizes{227, 227, 227, 235, 375};  ///< By minor version.
constexpr std::uint8_t compressed_bit = 128;                                 ///< Of the format.
/// Of the global encoding. Formats 6 to 10 must set it.
constexpr std::uint16_t wkt_bit = 16;

/// A variable length record, plain or extended.
struct Vlr {
  std::string_view user;
  std::uint16_t id = 0;
  std::string_view data;
  std::string_view bytes;  ///< With its header.

  bool describes_extra_bytes() const { return user == "LASF_Spec" && id == 4; }
  bool describes_compression() const { return user == "laszip encoded" && id == 22204; }
};
constexpr std::size_t vlr_header_size = 54;

std::string format_vlr(std::string_view user, std::uint16_t id, std::string_view description,
                       std::string_view data);

/// What it takes to write a LAS file back with nothing lost. It points into the file.
struct Layout {
  std::string_view header;
  int minor_version = 0;
  int format = 0;
  bool compressed = false;
  std::size_t record_size = 0;
  std::int64_t count = 0;
  std::vector<Vlr> vlrs;
  std::string_view padding;  ///< Between the VLRs and the points.
  std::string_view points;   ///< As stored, up to what follows them.
  const char* records = nullptr;
  std::vector<Vlr> evlrs;
  std::string_view waveform;  ///< Its record, which may be one of `evlrs`.
  std::vector<Attribute> attributes;
  bool false_attributes = false;  ///< Whether more were described than a record holds.

  /// LAS 1.0 gives the class all of its byte.
  bool lacks_class_flags() const { return minor_version == 0 && format < first_wide_format; }
  /// Of either kind. Null if there is none.
  const Vlr* find(std::string_view user, std::uint16_t id) const;
};

/// Checks every count and offset. `records` is left to the caller.
Layout parse_layout(std::string_view file);

}  // namespace pointmill::las

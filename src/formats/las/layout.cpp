#include "formats/las/layout.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/fail.h"

namespace pointmill::las {
namespace {

constexpr std::size_t evlr_header_size = 60;

[[noreturn]] void fail_damaged(std::string_view fault) {
  fail("{}, so it is cut short or damaged; copy or export it again", fault);
}

/// Takes one record from the front of `rest`.
Vlr take_vlr(std::string_view& rest, bool extended) {
  const std::size_t header = extended ? evlr_header_size : vlr_header_size;
  std::uint64_t size = 0;
  if (rest.size() >= header) std::memcpy(&size, rest.data() + 20, extended ? 8 : 2);
  if (rest.size() < header || size > rest.size() - header) {
    fail_damaged(extended ? "its extended variable length records run past its end"
                          : "its variable length records run into its points");
  }
  const Vlr vlr{padded_text(rest.substr(2, 16)), load_unaligned<std::uint16_t>(rest.data() + 18),
                rest.substr(header, size), rest.substr(0, header + size)};
  rest.remove_prefix(vlr.bytes.size());
  return vlr;
}

void parse_header(std::string_view file, Layout& layout) {
  if (file.size() < header_sizes[0]) fail_damaged("it ends within the LAS header");
  const int major = slot::major_version.get(file);
  layout.minor_version = slot::minor_version.get(file);
  if (major != 1 || layout.minor_version > 4) {
    fail("it is LAS {}.{}; save it as LAS 1.0 to 1.4", major, layout.minor_version);
  }
  const std::size_t size = slot::header_size.get(file);
  if (size < header_sizes[layout.minor_version] || size > file.size()) {
    fail_damaged(fmt::format("its LAS 1.{} header claims {} bytes", layout.minor_version, size));
  }
  layout.header = file.substr(0, size);
  layout.format = slot::point_format.get(file) & 63;
  layout.compressed = slot::point_format.get(file) > 63;
  if (layout.format >= std::ssize(point_formats)) {
    fail_damaged(fmt::format("its point format is {}, and LAS has 0 to 10", layout.format));
  }
  layout.record_size = slot::record_size.get(file);
  if (const std::size_t least = point_formats[layout.format].size; layout.record_size < least) {
    fail_damaged(fmt::format("its records have {} bytes, and point format {} needs {}",
                             layout.record_size, layout.format, least));
  }
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const double scale = slot::scale.get(file, axis);
    const double offset = slot::offset.get(file, axis);
    if (!std::isnormal(scale) || !std::isfinite(offset)) {
      fail_damaged(fmt::format("its {} has scale {} and offset {}", "xyz"[axis], scale, offset));
    }
  }
}

std::int64_t point_count(const Layout& layout) {
  const std::uint64_t legacy = slot::legacy_counts.get(layout.header);
  const std::uint64_t wide = layout.minor_version < 4 ? 0 : slot::counts.get(layout.header);
  if (legacy != 0 && wide != 0 && legacy != wide) {
    fail_damaged(fmt::format("its header counts both {} and {} points", legacy, wide));
  }
  const std::uint64_t count = std::max(legacy, wide);
  if (constexpr std::uint64_t most = std::numeric_limits<std::int32_t>::max(); count > most) {
    fail("its header counts {} points, and the limit is {}; split it", count, most);
  }
  return static_cast<std::int64_t>(count);
}

/// Finds what follows the points, and returns where that starts.
std::size_t parse_tail(std::string_view file, std::size_t points_start, Layout& layout) {
  std::size_t end = file.size();
  if (layout.minor_version >= 4 && slot::evlr_count.get(file) > 0) {
    end = slot::evlr_start.get(file);
    if (end < points_start || end > file.size()) {
      fail_damaged(fmt::format("its extended variable length records start at byte {}", end));
    }
    std::string_view rest = file.substr(end);
    while (layout.evlrs.size() < slot::evlr_count.get(file)) {
      layout.evlrs.push_back(take_vlr(rest, true));
    }
  }
  // Tools that strip or compress the waveforms leave a stale offset, so the record must be there.
  const std::size_t start = layout.minor_version < 3 ? 0 : slot::waveform_start.get(file);
  if (start < points_start || start > file.size() - evlr_header_size ||
      load_unaligned<std::uint16_t>(file.data() + start + 18) != 65535) {
    return end;
  }
  const auto listed = std::ranges::find_if(
      layout.evlrs, [&](const Vlr& vlr) { return vlr.bytes.data() == file.data() + start; });
  layout.waveform = listed != layout.evlrs.end()
                        ? listed->bytes
                        : file.substr(start, start < end ? end - start : file.size());
  return std::min(start, end);
}

void check_record_count(const Layout& layout) {
  const std::size_t promised = layout.count * layout.record_size;
  const std::string_view more = layout.points.substr(std::min(promised, layout.points.size()));
  const bool uncounted = more.size() % layout.record_size == 0 &&
                         more.find_first_not_of('\0') != std::string_view::npos;
  if (promised > layout.points.size() || uncounted) {
    fail_damaged(fmt::format("its header counts {} points, and it holds {}", layout.count,
                             layout.points.size() / layout.record_size));
  }
}

void parse_attributes(Layout& layout) {
  std::size_t at = point_formats[layout.format].size;
  for (const auto* list : {&layout.vlrs, &layout.evlrs}) {
    for (const Vlr& vlr : *list) {
      if (!vlr.describes_extra_bytes()) continue;
      const std::size_t earlier = layout.attributes.size();
      for (auto rest = vlr.data; rest.size() >= descriptor_size;
           rest.remove_prefix(descriptor_size)) {
        const Attribute attribute{std::string(rest.substr(0, descriptor_size)), at};
        at += attribute.size();
        layout.false_attributes = attribute.size() == 0 || at > layout.record_size;
        // There is no telling which of them a tool removed, so the whole record is void.
        if (at > layout.record_size) layout.attributes.resize(earlier);
        if (layout.false_attributes) return;
        layout.attributes.push_back(attribute);
      }
    }
  }
}

}  // namespace

std::string format_vlr(std::string_view user, std::uint16_t id, std::string_view description,
                       std::string_view data) {
  std::string bytes(vlr_header_size, '\0');
  user.copy(&bytes[2], 16);
  Slot<std::uint16_t>{18}.set(bytes, id);
  Slot<std::uint16_t>{20}.set(bytes, static_cast<std::uint16_t>(data.size()));
  description.copy(&bytes[22], 32);
  return bytes.append(data);
}

const Vlr* Layout::find(std::string_view user, std::uint16_t id) const {
  for (const auto* list : {&vlrs, &evlrs}) {
    for (const Vlr& vlr : *list) {
      if (vlr.user == user && vlr.id == id) return &vlr;
    }
  }
  return nullptr;
}

Layout parse_layout(std::string_view file) {
  Layout layout;
  parse_header(file, layout);
  layout.count = point_count(layout);
  const std::size_t start = slot::points_start.get(file);
  if (start < layout.header.size() || start > file.size()) {
    fail_damaged(fmt::format("its points start at byte {} of {}", start, file.size()));
  }
  layout.padding = file.substr(layout.header.size(), start - layout.header.size());
  while (layout.vlrs.size() < slot::vlr_count.get(file)) {
    layout.vlrs.push_back(take_vlr(layout.padding, false));
  }
  layout.points = file.substr(start, parse_tail(file, start, layout) - start);
  if (!layout.compressed) check_record_count(layout);
  parse_attributes(layout);
  return layout;
}

}  // namespace pointmill::las

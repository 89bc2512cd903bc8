#include "formats/scan_file.h"

#include <array>
#include <limits>
#include <system_error>

#include "formats/npy_header.h"
#include "formats/npy_points.h"
#include "formats/ply.h"
#include "formats/read_file.h"

namespace pointmill {
namespace {

struct Format {
  bool (*recognises)(std::string_view file);
  PointTable (*parse)(std::string_view file);
};

constexpr std::array formats{
    Format{is_ply, parse_ply},
    Format{[](std::string_view file) { return file.starts_with(npy_magic); }, parse_npy_points},
};

const Format* find_format(std::string_view file) {
  for (const Format& format : formats) {
    if (format.recognises(file)) return &format;
  }
  return nullptr;
}

PointTable parse_scan(std::string_view file) {
  if (file.empty()) fail("it is empty");
  if (const Format* format = find_format(file)) return format->parse(file);
  if (file.starts_with("\xFF\xFE") || file.starts_with("\xFE\xFF")) {
    fail("it is UTF-16 text; save it as ASCII or UTF-8");
  }
  fail(
      "it does not start like a PLY or NPY file; convert it, with CloudCompare or PDAL for "
      "example");
}

}  // namespace

bool is_scan_file(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) &&
         find_format(MappedFile(path).bytes()) != nullptr;
}

PointTable read_scan_file(const std::filesystem::path& path) {
  PointTable table = read_file(path, [](const auto& file) {
    PointTable parsed = parse_scan(file->bytes());
    parsed.storage.push_back(file);
    return parsed;
  });
  table.name = path.string();
  for (const char* axis : {"x", "y", "z"}) table.require(axis, "every scan needs");
  if (constexpr auto most = std::numeric_limits<std::int32_t>::max(); table.size > most) {
    fail("'{}' has {} points, and the limit is {}; split it", table.name, table.size, most);
  }
  return table;
}

}  // namespace pointmill

#include "formats/pcd_header.h"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <limits>
#include <optional>

#include "base/fail.h"
#include "formats/point_table.h"

namespace pointmill {
namespace {

// In the order of PcdEncoding, and of Scalar. PCD has no float16.
constexpr std::array<std::string_view, 3> pcd_encodings{"ascii", "binary", "binary_compressed"};
constexpr std::string_view type_letters = "IUIUIUIU-FF";
constexpr std::size_t most_numbers = 4096;  // For a point.

std::int64_t parse_count(std::string_view word) {
  std::int32_t count = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), count);
  if (error != std::errc() || end != word.end() || count < 0) {
    fail("{:?} is not a count from 0 to {}", word.substr(0, 40),
         std::numeric_limits<std::int32_t>::max());
  }
  return count;
}

Scalar parse_type(std::string_view letter, std::string_view size) {
  if (lower_case(letter) == "b" && size == "1") return Scalar::uint8;  // PCL's bool.
  for (std::size_t index = 0; index < type_letters.size(); ++index) {
    const auto type = static_cast<Scalar>(index);
    if (type != Scalar::float16 &&
        lower_case(letter) == lower_case(type_letters.substr(index, 1)) &&
        size == std::to_string(size_of(type))) {
      return type;
    }
  }
  fail("TYPE {} with SIZE {} is no PCD type", letter.substr(0, 40), size.substr(0, 40));
}

using Words = std::vector<std::string_view>;

std::vector<PcdField> join_fields(const Words& names, Words sizes, Words types, Words counts) {
  if (names.empty()) fail("the header has no FIELDS");
  // The first versions had only floats.
  if (sizes.empty()) sizes.assign(names.size(), "4");
  if (types.empty()) types.assign(names.size(), "F");
  if (counts.empty()) counts.assign(names.size(), "1");
  if (sizes.size() != names.size() || types.size() != names.size() ||
      counts.size() != names.size()) {
    fail("SIZE, TYPE and COUNT must each have {} entries, as FIELDS has", names.size());
  }
  std::vector<PcdField> fields;
  for (std::size_t index = 0, numbers = 0; index < names.size(); ++index) {
    const auto count = static_cast<std::size_t>(parse_count(counts[index]));
    if (names[index] != "_" && std::ranges::count(fields, names[index], &PcdField::name) > 0) {
      fail("the field {:?} appears twice", names[index]);
    }
    if (count == 0) continue;
    if (numbers += count; numbers > most_numbers) {
      fail("a point may have {} numbers at most", most_numbers);
    }
    fields.push_back({std::string(names[index]), parse_type(types[index], sizes[index]), count});
  }
  if (fields.empty()) fail("every COUNT is 0");
  return fields;
}

}  // namespace

bool PcdField::is_colour() const {
  return (name == "rgb" || name == "rgba") && count == 1 && size() == 4;
}

std::string_view name_of(PcdEncoding encoding) {
  return pcd_encodings[static_cast<std::size_t>(encoding)];
}

PcdHeader parse_pcd_header(TextLines& lines) try {
  PcdHeader header;
  Words names;
  Words sizes;
  Words types;
  Words counts;
  std::optional<std::int64_t> width;
  std::optional<std::int64_t> points;
  const auto take_words = [&](Words& words) {
    while (!lines.line().empty()) words.push_back(lines.word());
  };
  while (lines.next()) {
    const std::string_view line = lines.line();
    const std::string keyword = lower_case(lines.word());
    if (line.starts_with('#')) {
      if (!line.starts_with("# .PCD")) header.comments.emplace_back(line);
    } else if (keyword == "fields" || keyword == "columns") {
      take_words(names);
    } else if (keyword == "size" || keyword == "type" || keyword == "count") {
      take_words(keyword == "size" ? sizes : (keyword == "type" ? types : counts));
    } else if (keyword == "width" || keyword == "points") {
      (keyword == "width" ? width : points) = parse_count(lines.word());
    } else if (keyword == "height") {
      header.height = parse_count(lines.word());
    } else if (keyword == "viewpoint") {
      header.viewpoint = lines.line();
    } else if (keyword == "data") {
      const auto* found = std::ranges::find(pcd_encodings, lower_case(lines.word()));
      if (found == pcd_encodings.end())
        fail("DATA must be one of {}", fmt::join(pcd_encodings, ", "));
      header.encoding = static_cast<PcdEncoding>(found - pcd_encodings.begin());
      header.fields = join_fields(names, sizes, types, counts);
      if (!width && !points) fail("the header has neither WIDTH nor POINTS");
      header.width = width.value_or(0);
      if (points && header.width * header.height == 0) {  // Some tools fill in POINTS alone.
        header.width = *points;
        header.height = 1;
      }
      if (points && *points != header.width * header.height) {
        fail("WIDTH {} times HEIGHT {} is not POINTS {}", header.width, header.height, *points);
      }
      return header;
    } else if (keyword != "version") {
      fail("{:?} does not belong in a PCD header", line.substr(0, 40));
    }
  }
  fail("the file ends before 'DATA'");
} catch (const Error& error) {
  fail("line {}: {}", lines.number(), error.what());
}

std::string format_pcd_header(const PcdHeader& header) {
  std::string text = "# .PCD v0.7 - Point Cloud Data file format\n";
  for (const std::string& comment : header.comments) text += comment + '\n';
  std::array<std::string, 4> lists{"FIELDS", "SIZE", "TYPE", "COUNT"};
  for (const auto& [name, type, count] : header.fields) {
    lists[0] += ' ' + name;
    lists[1] += fmt::format(" {}", size_of(type));
    lists[2] += fmt::format(" {}", type_letters[static_cast<std::size_t>(type)]);
    lists[3] += fmt::format(" {}", count);
  }
  return text +
         fmt::format("VERSION 0.7\n{}\nWIDTH {}\nHEIGHT {}\nVIEWPOINT {}\nPOINTS {}\nDATA {}\n",
                     fmt::join(lists, "\n"), header.width, header.height, header.viewpoint,
                     header.width * header.height, name_of(header.encoding));
}

}  // namespace pointmill

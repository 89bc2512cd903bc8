#include "formats/ply_header.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "base/fail.h"

namespace pointmill {
namespace {

// In the order of PlyEncoding.
constexpr std::array<std::string_view, 3> encodings{"binary_little_endian", "binary_big_endian",
                                                    "ascii"};
// In the order of Scalar. The 64-bit integers are an extension, and PLY has no float16.
constexpr std::array<std::string_view, 11> type_names{
    "char", "uchar", "short", "ushort", "int", "uint", "int64", "uint64", "", "float", "double"};
constexpr std::size_t max_properties = 4096;

std::string_view ply_name(Scalar type) { return type_names[static_cast<std::size_t>(type)]; }

Scalar parse_type(std::string_view word) {
  for (std::size_t index = 0; index < type_names.size(); ++index) {
    const auto type = static_cast<Scalar>(index);
    if (type != Scalar::float16 && (word == ply_name(type) || word == name_of(type))) return type;
  }
  fail("{:?} is not a PLY type, such as uchar, int, float or double", word.substr(0, 40));
}

PlyEncoding parse_encoding(TextLines& lines) {
  const auto* found = std::ranges::find(encodings, lines.word());
  if (found == encodings.end()) fail("the format must be one of {}", fmt::join(encodings, ", "));
  return static_cast<PlyEncoding>(found - encodings.begin());
}

PlyElement parse_element(TextLines& lines) {
  PlyElement element{std::string(lines.word())};
  const std::string_view rows = lines.word();
  const auto [end, error] = std::from_chars(rows.begin(), rows.end(), element.rows);
  if (error != std::errc() || end != rows.end() || element.rows < 0 || !lines.line().empty()) {
    fail("expected 'element NAME COUNT'");
  }
  return element;
}

void add_property(TextLines& lines, PlyElement& element) {
  PlyProperty property;
  std::string_view word = lines.word();
  if (word == "list") {
    property.length_type = parse_type(lines.word());
    if (!is_integer(*property.length_type)) fail("a list's length must have an integer type");
    word = lines.word();
  }
  property.type = parse_type(word);
  property.name = lines.word();
  if (property.name.empty() || !lines.line().empty()) fail("a property needs a name of one word");
  if (std::ranges::count(element.properties, property.name, &PlyProperty::name) > 0) {
    fail("the property {:?} appears twice", property.name);
  }
  if (element.properties.size() == max_properties) {
    fail("an element may have {} properties at most", max_properties);
  }
  element.properties.push_back(std::move(property));
}

}  // namespace

std::optional<std::size_t> PlyElement::row_size() const {
  std::size_t size = 0;
  for (const PlyProperty& property : properties) {
    if (property.length_type) return std::nullopt;
    size += size_of(property.type);
  }
  return size;
}

std::string_view name_of(PlyEncoding encoding) {
  return encodings[static_cast<std::size_t>(encoding)];
}

PlyHeader parse_ply_header(TextLines& lines) try {
  if (!lines.next() || lines.word() != "ply") fail("expected 'ply' and a line feed");
  PlyHeader header;
  bool has_format = false;
  while (lines.next()) {
    const std::string_view line = lines.line();
    const std::string_view keyword = lines.word();
    if (keyword == "comment" || keyword == "obj_info") {
      header.comments.emplace_back(line);
    } else if (keyword == "format") {
      header.encoding = parse_encoding(lines);
      has_format = true;
    } else if (keyword == "element") {
      header.elements.push_back(parse_element(lines));
    } else if (keyword == "property" && !header.elements.empty()) {
      add_property(lines, header.elements.back());
    } else if (keyword == "end_header" && lines.line().empty()) {
      if (!has_format) fail("the header has no 'format' line");
      return header;
    } else {
      fail("{:?} does not belong here in a PLY header", line.substr(0, 40));
    }
  }
  fail("the file ends before 'end_header'");
} catch (const Error& error) {
  fail("line {}: {}", lines.number(), error.what());
}

std::string format_ply_header(const PlyHeader& header) {
  std::string text = fmt::format("ply\nformat {} 1.0\n", name_of(header.encoding));
  for (const std::string& comment : header.comments) text += comment + '\n';
  for (const PlyElement& element : header.elements) {
    text += fmt::format("element {} {}\n", element.name, element.rows);
    for (const auto& [name, type, length_type] : element.properties) {
      const std::string list = length_type ? fmt::format("list {} ", ply_name(*length_type)) : "";
      text += fmt::format("property {}{} {}\n", list, ply_name(type), name);
    }
  }
  return text + "end_header\n";
}

}  // namespace pointmill

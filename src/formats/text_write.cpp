#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/atomic_file.h"
#include "formats/field_rows.h"
#include "formats/text.h"
#include "formats/text_encoding.h"
#include "formats/text_rows.h"

namespace pointmill {
namespace {

/// Quoted where it must be. In CSV, an apostrophe stops a spreadsheet from running it as a formula.
std::string as_cell(std::string text, char separator) {
  if (separator == ',' && text.size() > 1 && text.find_first_of("=+-@\t\r") == 0 &&
      !is_number(text)) {
    text.insert(text.begin(), '\'');
  }
  const bool plain = text.find_first_of(std::string("\"\t\r\n;#") + separator) == std::string::npos;
  if (plain && !is_comment(text) && (!text.empty() || separator != ' ')) return text;
  std::string quoted = "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

/// The reader takes a header of one line, and trims its names.
bool reads_back(std::string_view name) {
  return is_text(name) && name.find('\n') == std::string_view::npos && trimmed(name) == name;
}

/// 128 among numbers such as 127.875 would leave in doubt whether the point marks thousands.
void append_real(Scalar type, const char* number, std::string& text) {
  append_digits(type, number, text);
  const double size = std::abs(load_number(type, number));
  if (size >= 100 && size < 1000 && size == std::floor(size)) text += ".0";
}

std::string cell_at(const TextBody& body, Scalar type, const char* start) {
  const auto place = static_cast<std::size_t>(load_number(type, start));
  return unquoted(first_cell(body.text.substr(place), body.dialect.separator));
}

/// With the input's digits, if only its decimal mark has to change.
void append_spelled(std::string cell, char point, std::string& text) {
  const double value = parse_cell(cell, point).value_or(TextNumber{NAN}).value;
  if (cell.empty() || cell.find_first_not_of(std::string("0123456789+-eE") + point) != cell.npos) {
    return append_digits(Scalar::float64, reinterpret_cast<const char*>(&value), text);
  }
  std::ranges::replace(cell, point, '.');
  text += cell;
}

/// Reads the input again for the places of those cells, which `places` then keeps.
void keep_spellings(const ScanOutput& output, PointTable& places, std::vector<Field>& fields,
                    std::vector<WriteCell>& writers) {
  const TextLayout& layout = *output.table.text;
  TextBody body = layout.body;
  std::vector<std::pair<std::size_t, std::size_t>> kept;
  for (std::size_t index = 0; index < fields.size(); ++index) {
    const auto found = layout.spelled.find(fields[index].name);
    if (found == layout.spelled.end() ||
        std::ranges::count(output.added, found->first, &Field::name) > 0) {
      continue;
    }
    body.columns[found->second].is_text = true;
    kept.emplace_back(index, found->second);
  }
  if (kept.empty()) return;
  read_text_rows(body, narrowest_type, places);
  for (const auto& [index, column] : kept) {
    Field starts = places.fields[column];
    starts.name = fields[index].name;
    fields[index] = output.table.selection ? select_rows(starts, *output.table.selection) : starts;
    writers[index] = [&layout, type = starts.type](const char* number, std::string& text) {
      append_spelled(cell_at(layout.body, type, number), layout.body.dialect.point, text);
    };
  }
}

void add_text_columns(const PointTable& table, char separator, std::vector<Field>& fields,
                      std::vector<WriteCell>& writers) {
  const TextLayout& layout = *table.text;
  for (const auto& [starts, place] : layout.columns) {
    if (std::ranges::count(fields, starts.name, &Field::name) > 0) continue;  // It is replaced.
    // Only a comma lets x, y and z be anywhere.
    const auto at = static_cast<std::ptrdiff_t>(
        std::min(separator == ',' ? place : std::max<std::size_t>(place, 3), fields.size()));
    fields.insert(fields.begin() + at,
                  table.selection ? select_rows(starts, *table.selection) : starts);
    writers.insert(writers.begin() + at,
                   [&layout, type = starts.type, separator](const char* number, std::string& text) {
                     text += as_cell(cell_at(layout.body, type, number), separator);
                   });
  }
}

/// Tools that read no header expect this order.
void move_to_front(std::vector<Field>& fields, const std::vector<std::string>& names) {
  std::ranges::stable_sort(fields, {}, [&](const Field& field) {
    return std::ranges::find(names, lower_case(field.name)) - names.begin();
  });
}

}  // namespace

std::vector<std::string> write_text_scan(const ScanOutput& output) {
  const std::string extension = lower_case(output.path.extension().string());
  const char separator = extension == ".csv" ? ',' : (extension == ".tsv" ? '\t' : ' ');
  const bool pts = extension == ".pts";
  const std::vector<std::string> pts_order{"x", "y", "z", "intensity", "red", "green", "blue"};
  std::vector<Field> fields = output.fields();
  if (separator != ',')
    move_to_front(fields, pts ? pts_order : std::vector<std::string>{"x", "y", "z"});
  std::vector<WriteCell> writers(fields.size());
  for (std::size_t index = 0; index < fields.size(); ++index) {
    if (!is_integer(fields[index].type))
      writers[index] = std::bind_front(append_real, fields[index].type);
  }
  PointTable places{.memory = output.table.memory};
  if (output.table.text) {
    keep_spellings(output, places, fields, writers);
    add_text_columns(output.table, separator, fields, writers);
  }
  std::vector<std::string> warnings;
  if (separator == ' ' || !std::ranges::all_of(fields, reads_back, &Field::name))
    warnings = rename_fields(fields, ",;\"#");

  std::vector<std::string> names;
  names.reserve(fields.size());
  for (const Field& field : fields) names.push_back(as_cell(field.name, separator));
  std::string head = fmt::format("{}\n", fmt::join(names, std::string(1, separator)));
  if (pts) {
    const bool usual = (names.size() <= 4 || names.size() == 7) &&
                       std::ranges::equal(names, std::span(pts_order).first(names.size()));
    head = fmt::format("{}{}\n", usual ? "" : "//" + head, output.table.size);
    if (!usual) {
      warnings.emplace_back(
          "PTS has only x, y, z, intensity and colour, so a header names the columns; "
          "CloudCompare reads that, but other tools may need .txt or .csv");
    }
  }
  AtomicFile file(output.path);
  file.write(head);
  write_blocks(output.table, text_rows(fields, separator, writers),
               [&](std::string_view bytes) { file.write(bytes); });
  file.commit();
  return warnings;
}

}  // namespace pointmill

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "formats/column_names.h"
#include "formats/text.h"
#include "formats/text_encoding.h"
#include "formats/text_guess.h"
#include "formats/text_plan.h"
#include "formats/text_rows.h"

namespace pointmill {
namespace {

std::string describe(TextDialect dialect) {
  const char separator = dialect.separator;
  return fmt::format("text, separated by {}{}",
                     separator == ' '    ? "spaces"
                     : separator == '\t' ? "tabs"
                                         : fmt::format("'{}'", separator),
                     dialect.point == ',' ? ", with decimal commas" : "");
}

/// Coordinates are always float64. A colour's type tells its range, so it must be that of all
/// three channels, and not 8 bits if white may be 1.
void settle_types(const std::vector<ColumnRange>& ranges, PointTable& table) {
  const auto is_colour = [](const Field& field) {
    return field.name == "red" || field.name == "green" || field.name == "blue";
  };
  ColumnRange colour;
  for (std::size_t index = 0; index < ranges.size(); ++index) {
    if (is_colour(table.fields[index])) colour.join(ranges[index]);
  }
  const auto differs = [&](const Field& field) {
    return is_colour(field) && field.type != narrowest_type(0, colour);
  };
  const bool widen_colour = colour.max == 1 || std::ranges::any_of(table.fields, differs);
  for (Field& field : table.fields) {
    const bool axis = field.name == "x" || field.name == "y" || field.name == "z";
    if (field.type == Scalar::float64 || !(axis || (widen_colour && is_colour(field)))) continue;
    field = scaled_field(field.name, field, 1, 0);
  }
}

/// A mark before a coordinate takes that point out. Before a name, it may be part of the name.
std::vector<ColumnRange> read_rows(TextPlan& plan, PointTable& table) {
  TextBody& body = plan.body;
  const std::size_t notes = table.notes.size();
  TextRows rows = read_text_rows(body, narrowest_type, table);
  if (rows.marked_rows == 0) return rows.ranges;
  const std::string& first = body.columns[0].name;
  body.keeps_marked_rows = plan.named && first != "x" && first != "y" && first != "z";
  if (body.keeps_marked_rows) {
    body.columns[0].is_text = true;
    table.notes.resize(notes);
    rows = read_text_rows(body, narrowest_type, table);
  }
  table.notes.push_back(
      fmt::format("{} of its rows start with #, // or %, and are {}", rows.marked_rows,
                  body.keeps_marked_rows ? "taken as points, since that column is no coordinate"
                                         : "left out as comments"));
  return rows.ranges;
}

/// Others may be codes or stamps, of which every digit counts.
bool is_measurement(const std::string& name) {
  return standard_name(name) == name || name == "intensity" || name == "label";
}

}  // namespace

bool is_text_scan(std::string_view file) {
  file = without_byte_order_mark(file);
  if (!is_text(file) || file.starts_with('{') || file.starts_with('[')) return false;
  std::int64_t rows = 0;
  std::int64_t others = 0;
  for (const SampleLine& line : TextSample(file).lines) {
    if (line.comment || line.filled == 0) continue;
    ++(line.is_row() && line.numbers >= line.words ? rows : others);
  }
  constexpr std::int64_t above = 2;  // A header and a count.
  return rows > 0 && rows + above >= others;
}

PointTable read_text_scan(const ScanInput& input) {
  if (!is_text(input.bytes)) fail("its name is that of text, but it is binary, in no known format");
  TextPlan plan = plan_text(without_byte_order_mark(input.bytes), input.options.columns);
  const TextBody& body = plan.body;
  PointTable table{.format = describe(body.dialect)};
  table.notes = std::move(plan.notes);
  const std::vector<ColumnRange> ranges = read_rows(plan, table);

  TextLayout layout{body};
  ColumnClues clues{.extension = lower_case(input.path.extension().string()),
                    .counted = body.count.has_value(),
                    .first_line = body.first_line,
                    .columns = body.columns.size()};
  std::vector<std::string> names;
  std::vector<std::size_t> places;
  for (std::size_t index = 0; const Field& field : std::exchange(table.fields, {})) {
    const std::size_t column = index++;
    const auto is_blank = [&](const SampleLine& row) { return is_empty(row.cells[column]); };
    names.push_back(field.name);
    if (body.columns[column].is_text) {
      layout.columns.push_back({field, table.fields.size() + layout.columns.size()});
    } else if (!field.name.empty() || ranges[column].min <= ranges[column].max ||
               plan.rows.empty() || !std::ranges::all_of(plan.rows, is_blank)) {
      table.fields.push_back(field);
      clues.ranges.push_back(ranges[column]);
      places.push_back(column);
    }
  }
  if (!plan.named) guess_columns(clues, table);
  for (std::size_t index = 0; index < places.size(); ++index) {
    std::string& name = table.fields[index].name;
    if (name.empty()) name = one_word(unnamed_column(places[index]), names);
    if (is_measurement(name)) continue;
    layout.spelled.emplace(name, places[index]);
    const ColumnRange& range = clues.ranges[index];
    if (range.whole && range.gaps && std::max(-range.min, range.max) > 0x1p53) {
      table.extras.push_back(
          {fmt::format("last digits of the column '{}'", name), std::string(text_format)});
    }
  }
  if (!plan.named) table.notes.push_back(guessed_columns_note(table.fields));
  settle_types(clues.ranges, table);
  for (auto& [starts, place] : layout.columns) {
    if (starts.name.empty()) starts.name = one_word(unnamed_column(place), names);
    table.notes.push_back(fmt::format("its column '{}' is text, and not a field", starts.name));
    table.extras.push_back({fmt::format("column '{}'", starts.name), std::string(text_format)});
  }
  table.text = std::make_shared<const TextLayout>(std::move(layout));
  return table;
}

}  // namespace pointmill

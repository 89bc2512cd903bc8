#include "scan/objects/targets.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <limits>
#include <utility>

#include "base/json_node.h"
#include "formats/npy_view.h"
#include "formats/read_file.h"
#include "formats/text_cells.h"
#include "formats/text_encoding.h"

namespace pointmill {
namespace {

using Names = std::vector<std::string>;

constexpr std::size_t most_json_bytes = 1 << 28;

std::string extension_of(const std::filesystem::path& path) {
  return lower_case(path.extension().string());
}

struct Record {
  std::int64_t line;
  std::string text;  ///< A line feed inside quotes is a zero here.
};

/// Without the blank ones. The separator is a tab, a semicolon or a comma if the first has one.
std::vector<Record> split_records(std::string_view text, char& separator) {
  std::vector<Record> records;
  Record record{1, ""};
  std::string outside;
  const auto finish = [&] {
    if (record.text.find_first_not_of(" \t\r,;") == std::string::npos) return;
    if (records.empty()) {
      const std::string_view marks = "\t;,";
      const std::size_t mark = marks.find_first_of(outside);
      separator = mark == std::string_view::npos ? ' ' : marks[mark];
    }
    records.push_back(record);
  };
  bool quoted = false;
  for (std::int64_t line = 1; const char letter : text) {
    if (letter == '"') quoted = !quoted;
    if (letter == '\n') ++line;
    if (letter == '\n' && !quoted) {
      finish();
      record = {line, ""};
      continue;
    }
    record.text += letter == '\n' ? '\0' : letter;
    if (!quoted && records.empty()) outside += letter;
  }
  if (quoted) fail("a quote on line {} is never closed", record.line);
  finish();
  return records;
}

Names cells_of(const Record& record, char separator) {
  Cells cells;
  split_cells(record.text, separator, cells);
  Names texts;
  for (const std::string_view cell : std::span(cells).first(count_filled(cells))) {
    std::ranges::replace(texts.emplace_back(unquoted(cell)), '\0', '\n');
  }
  return texts;
}

/// Empty unless the header has all of them.
std::vector<std::size_t> find_columns(const Names& header, const Names& wanted) {
  std::vector<std::size_t> columns;
  for (const std::string& name : wanted) {
    const auto found = std::ranges::find(header, lower_case(name), lower_case);
    if (found == header.end()) return {};
    columns.push_back(found - header.begin());
  }
  return columns;
}

/// Each name with an axis as one of its words, as in "Z (mm)" or "tip_z", becomes that axis.
Names reduced_to_axes(Names header) {
  for (std::string& name : header) {
    std::string words = ' ' + lower_case(name) + ' ';
    std::ranges::replace_if(
        words, [](unsigned char letter) { return std::isalpha(letter) == 0; }, ' ');
    for (const std::string axis : {"x", "y", "z"}) {
      if (words.find(' ' + axis + ' ') != std::string::npos) name = axis;
    }
  }
  return header;
}

/// Columns that are taken in order must not say that they are in another.
void check_order(const Names& header, const std::vector<std::size_t>& columns,
                 const Names& wanted) {
  const Names axes = reduced_to_axes(header);
  const Names wanted_axes = reduced_to_axes(wanted);
  for (std::size_t index = 0; index < columns.size() && columns[index] < header.size(); ++index) {
    const std::string& axis = axes[columns[index]];
    const std::vector<std::size_t> own = find_columns(wanted, {header[columns[index]]});
    const bool other_axis =
        axis.size() == 1 && axis != wanted_axes[index] && std::ranges::count(wanted_axes, axis) > 0;
    if (!other_axis && (own.empty() || own[0] == index)) continue;
    fail("its column '{}' stands where '{}' is expected; head the columns name,{}",
         as_utf8(header[columns[index]]), wanted[index], fmt::join(wanted, ","));
  }
}

}  // namespace

std::optional<int> find_class(ObjectOutputs classes, std::string_view name) {
  const auto found = std::ranges::find(classes, name, &ObjectOutput::name);
  if (found == classes.end()) return std::nullopt;
  return static_cast<int>(found - classes.begin());
}

bool Targets::is_named_by(const std::filesystem::path& path) {
  return std::ranges::count(std::array{".npy", ".json", ".csv", ".tsv", ".txt"},
                            extension_of(path)) > 0;
}

Targets::Targets(std::filesystem::path path, ObjectOutputs outputs)
    : path_(std::move(path)),
      outputs_(outputs),
      classifies_(outputs.front().kind == ObjectOutput::Kind::class_score),
      width_(classifies_ ? 1 : value_columns(outputs).size()) {
  if (extension_of(path_) == ".npy") {
    read_array();
  } else {
    read_file(path_, [&](const auto& file) {
      PointTable owner;
      const std::string_view text = without_byte_order_mark(as_plain_text(file->bytes(), owner));
      extension_of(path_) == ".json" ? read_json(text) : read_table(text);
    });
  }
  for (std::size_t at = 0; at < values_.size(); ++at) {
    const double value = values_[at];
    const bool is_class = value == std::floor(value) && value < static_cast<double>(outputs.size());
    if (std::isfinite(value) && (is_class || !classifies_)) continue;
    fail("target {} of '{}' has {}, which is not {}", at / width_, path_.string(), value,
         classifies_ ? fmt::format("among the classes 0 to {}", outputs.size() - 1) : "finite");
  }
}

void Targets::read_array() {
  by_name_ = false;
  const NpyView array(path_);
  if (array.shape().size() > 1 && array.size() != array.shape()[0] * static_cast<int>(width_)) {
    fail("the {0} rows of '{1}' do not have {2} numbers each; targets are [samples, {2}] or flat",
         array.shape()[0], path_.string(), width_);
  }
  for (std::int64_t at = 0; at < array.size(); ++at) values_.push_back(array[at]);
}

void Targets::read_json(std::string_view text) {
  constexpr double most = std::numeric_limits<double>::max();
  const JsonNode root = JsonNode::parse(text, "a file of targets by name", most_json_bytes);
  for (const std::string& name : root.keys()) {
    const JsonNode node = root[name];
    const std::string json = node.dump();
    const char start = json.front();
    if (name == "objects" && json.starts_with("[{")) {
      fail("it holds the results of label; to take those as targets, write them as CSV");
    }
    std::vector<double> row;
    if (start == '"' && classifies_) {
      const std::optional<int> found = find_class(outputs_, node.text());
      if (!found) node.expected("one of the recipe's classes");
      row.push_back(*found);
    } else {
      for (const JsonNode& item : start == '[' ? node.items() : std::vector{node}) {
        row.push_back(item.number(-most, most));
      }
    }
    if (row.size() != width_) node.expected(fmt::format("{} numbers", width_));
    add(name, row);
  }
}

std::optional<double> Targets::parse_target(std::string_view cell) const {
  if (const auto found = classifies_ ? find_class(outputs_, cell) : std::nullopt) return *found;
  for (const char point : {'.', ','}) {
    if (const auto number = parse_cell(cell, point)) return number->value;
  }
  return std::nullopt;
}

void Targets::read_table(std::string_view text) {
  char separator = ',';
  std::vector<Record> records = split_records(text, separator);
  const auto is_data = [&](const Record& record) {
    const Names cells = cells_of(record, separator);
    return cells.size() > 1 && std::ranges::any_of(cells, [&](const std::string& cell) {
             return !!parse_target(cell);
           });
  };
  // A title above the header may have another separator.
  if (records.size() > 1 && cells_of(records[0], separator == ' ' ? ',' : separator).size() == 1 &&
      !is_data(records[0]) && records[1].text.find_first_of("\t;,") != std::string::npos) {
    records.erase(records.begin());
    split_records(records[0].text, separator);
  }
  Names header;
  if (!records.empty() && !is_data(records[0])) {
    header = cells_of(records[0], separator);
    records.erase(records.begin());
  }
  std::vector<std::size_t> columns;
  for (const Names& wanted :
       classifies_ ? std::vector<Names>{{"class"}, {"label"}}
                   : std::vector<Names>{value_columns(outputs_), Names{"x", "y", "z"}}) {
    if (columns.empty() && wanted.size() == width_) columns = find_columns(header, wanted);
  }
  if (columns.empty() && !classifies_ && width_ == 3) {
    const Names axes = reduced_to_axes(header);
    if (std::ranges::count(axes, "x") == 1) columns = find_columns(axes, {"x", "y", "z"});
  }
  const bool are_named = !columns.empty();
  const std::vector<std::size_t> named = find_columns(header, {"name"});
  std::size_t name_column = named.empty() ? 0 : named[0];
  while (named.empty() && std::ranges::count(columns, name_column) > 0) ++name_column;
  for (std::size_t column = 0; columns.size() < width_; ++column) {
    if (column != name_column) columns.push_back(column);
  }
  if (!are_named && !classifies_) check_order(header, columns, value_columns(outputs_));
  const std::size_t least = std::max(name_column, std::ranges::max(columns)) + 1;
  for (const Record& record : records) {
    const Names cells = cells_of(record, separator);
    if (cells.size() < least || cells.size() > (are_named ? header.size() : least)) {
      fail("line {} has {} cells, where a name and {} of a target are expected", record.line,
           cells.size(), width_);
    }
    std::vector<double> row;
    for (const std::size_t column : columns) {
      const std::optional<double> value = parse_target(cells[column]);
      if (!value || !std::isfinite(*value)) {
        fail("line {} has '{}', which is not {}", record.line, as_utf8(cells[column]),
             classifies_ ? "one of the recipe's classes" : "a finite number");
      }
      row.push_back(*value);
    }
    if (cells[name_column].empty()) {
      fail("line {} has no name in column {}; head the names with 'name'", record.line,
           name_column + 1);
    }
    add(cells[name_column], row);
  }
}

void Targets::add(const std::string& name, const std::vector<double>& row) {
  if (!rows_.emplace(as_utf8(name), rows_.size()).second)
    fail("it names '{}' twice", as_utf8(name));
  values_.insert(values_.end(), row.begin(), row.end());
}

std::vector<double> Targets::rows_for(const std::vector<ObjectResult>& samples) const {
  if (!by_name_) {
    if (values_.size() == samples.size() * width_) return values_;
    fail("'{}' has {} numbers, but {} samples need {}: [{}, {}] or flat, in the samples' order",
         path_.string(), values_.size(), samples.size(), samples.size() * width_, samples.size(),
         width_);
  }
  std::vector<double> rows;
  std::map<std::string, std::size_t> left = rows_;
  for (const ObjectResult& sample : samples) {
    auto found = left.find(as_utf8(sample.name));
    if (found == left.end()) found = left.find(as_inert_text(sample.name));
    if (found == left.end()) {
      fail("'{}' has no target for the sample '{}'{}", path_.string(), as_utf8(sample.name),
           left.empty() ? "" : fmt::format("; its names are like '{}'", left.begin()->first));
    }
    const std::span<const double> row = std::span(values_).subspan(found->second * width_, width_);
    rows.insert(rows.end(), row.begin(), row.end());
    left.erase(found);
  }
  if (left.empty()) return rows;
  fail("'{}' has {} targets for no sample, such as '{}'; add their scans, or take them out",
       path_.string(), left.size(), left.begin()->first);
}

}  // namespace pointmill

#include "engine/stored_program.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/fail.h"
#include "engine/stored_numbers.h"
#include "formats/record.h"
#include "program/builder.h"
#include "program/precision.h"
#include "program/verify.h"

namespace pointmill {
namespace {

// These names are part of the format, like those of `name_of` and `to_string`. `rounded` serves
// studies alone, so it has none.
constexpr auto kind_names = std::to_array<std::pair<OpKind, std::string_view>>({
    {OpKind::input, "input"},
    {OpKind::constant, "constant"},
    {OpKind::count, "count"},
    {OpKind::linear, "linear"},
    {OpKind::affine, "affine"},
    {OpKind::unary, "unary"},
    {OpKind::binary, "binary"},
    {OpKind::select, "select"},
    {OpKind::channel_reduce, "channel_reduce"},
    {OpKind::softmax, "softmax"},
    {OpKind::log_softmax, "log_softmax"},
    {OpKind::normalize, "normalize"},
    {OpKind::reduce, "reduce"},
    {OpKind::broadcast, "broadcast"},
    {OpKind::transform, "transform"},
    {OpKind::farthest, "farthest"},
    {OpKind::first_rows, "first_rows"},
    {OpKind::ball, "ball"},
    {OpKind::nearest, "nearest"},
    {OpKind::gather, "gather"},
    {OpKind::interpolate, "interpolate"},
    {OpKind::voxels, "voxels"},
    {OpKind::adjacent, "adjacent"},
    {OpKind::curve, "curve"},
    {OpKind::window, "window"},
    {OpKind::window_max, "window_max"},
    {OpKind::attention, "attention"},
});

std::string stored_name(OpKind kind) {
  const auto* entry = std::ranges::find(kind_names, kind, [](auto pair) { return pair.first; });
  if (entry == kind_names.end()) fail("an engine that simulates a number format cannot be saved");
  return std::string(entry->second);
}
std::string stored_name(Precision precision) { return to_string(precision); }
std::string stored_name(auto function) { return std::string(name_of(function)); }

// The values of each enumeration that a file may name.
constexpr std::pair<OpKind, OpKind> known(OpKind) {
  return {OpKind::input, kind_names.back().first};
}
constexpr std::pair<Unary, Unary> known(Unary) { return {Unary::identity, last_unary}; }
constexpr std::pair<Binary, Binary> known(Binary) { return {Binary::add, Binary::keep}; }
constexpr std::pair<Reduction, Reduction> known(Reduction) {
  return {Reduction::max, Reduction::mean};
}
constexpr std::pair<Curve, Curve> known(Curve) { return {Curve::z, Curve::hilbert_swapped}; }
constexpr std::pair<Precision, Precision> known(Precision) {
  return {Precision::fp32, Precision::e5m2};
}

struct FieldWriter {
  RecordWriter record;

  void operator()(const char* name, const std::string& text) { record.add(name, text); }
  void operator()(const char* name, bool flag) {
    record.add_number<std::uint8_t>(name, flag ? 1 : 0);
  }
  void operator()(const char* name, std::int32_t number) { record.add_number(name, number); }
  void operator()(const char* name, float number) { record.add_number(name, number); }
  void operator()(const char* name, const std::vector<std::int32_t>& list) {
    record.add(name, bytes_of<std::int32_t>(list));
  }
  void operator()(const char* name, const Numbers& numbers) {
    record.add(name, write_numbers(numbers));
  }
  template <typename Enumeration>
  requires std::is_enum_v<Enumeration>
  void operator()(const char* name, Enumeration value) { record.add(name, stored_name(value)); }
  void weights(const Operation& linear) { record.add("weights", write_weights(linear)); }
};

struct FieldReader {
  RecordReader record;

  void operator()(const char* name, std::string& text) { text = record.take(name); }
  void operator()(const char* name, bool& flag) { flag = record.take_flag(name); }
  void operator()(const char* name, std::int32_t& number) {
    number = record.take_number<std::int32_t>(name);
  }
  void operator()(const char* name, float& number) { number = record.take_number<float>(name); }
  void operator()(const char* name, std::vector<std::int32_t>& list) {
    list = numbers_in<std::int32_t>(record.take(name));
  }
  void operator()(const char* name, Numbers& numbers) { numbers = read_numbers(record.take(name)); }
  template <typename Enumeration>
  requires std::is_enum_v<Enumeration>
  void operator()(const char* name, Enumeration& value) {
    const std::string_view text = record.take(name);
    const auto [first, last] = known(value);
    for (int i = static_cast<int>(first); i <= static_cast<int>(last); ++i) {
      value = static_cast<Enumeration>(i);
      if (stored_name(value) == text) return;
    }
    fail_unknown(name, text);
  }
  void weights(Operation& linear) { (*this)("weights", linear.weights); }
};

// The fields of an operation, for writing and for reading alike.
void visit_operation(auto& field, auto& operation) {
  field("operation", operation.kind);
  field("name", operation.name);
  field("rows", operation.rows);
  field("channels", operation.channels);
  field("operands", operation.operands);
  switch (operation.kind) {
    case OpKind::constant: return field("values", operation.bias);
    case OpKind::count: return field("counted", operation.counted);
    case OpKind::linear:
      field("precision", operation.precision);
      field.weights(operation);
      field("bias", operation.bias);
      if (!is_8_bit(operation.precision)) return;
      field("scales", operation.scales);
      field("never_negative", operation.never_negative);
      return field("input_limit", operation.input_limit);
    case OpKind::affine: field("weights", operation.weights); return field("bias", operation.bias);
    case OpKind::unary:
      field("function", operation.unary);
      field("alpha", operation.alpha);
      return field("beta", operation.beta);
    case OpKind::binary: return field("function", operation.binary);
    case OpKind::select: return field("picks", operation.picks);
    case OpKind::channel_reduce:
    case OpKind::reduce: return field("reduction", operation.reduction);
    case OpKind::normalize: return field("epsilon", operation.alpha);
    case OpKind::transform: return field("precision", operation.precision);
    case OpKind::ball:
    case OpKind::nearest: return field("squared_radius", operation.alpha);
    case OpKind::curve: return field("curve", operation.curve);
    case OpKind::attention:
      field("precision", operation.precision);
      field("heads", operation.heads);
      field("patch", operation.patch);
      field("scale", operation.alpha);
      return field("table", operation.weights);
    case OpKind::voxels:
    case OpKind::adjacent:
    case OpKind::window:
    case OpKind::window_max:
    case OpKind::farthest:
    case OpKind::first_rows:
    case OpKind::gather:
    case OpKind::interpolate:
    case OpKind::input:
    case OpKind::softmax:
    case OpKind::log_softmax:
    case OpKind::rounded:
    case OpKind::broadcast: return;
  }
}

void visit_row_set(auto& field, auto& row_set) {
  field("name", row_set.name);
  field("parent", row_set.parent);
  if (row_set.name.starts_with("voxels")) return field("voxel", row_set.voxel);
  if (row_set.name != "clouds" && row_set.name != "points") field("size", row_set.size);
}

void visit_output(auto& field, auto& output) {
  field("name", output.name);
  field("value", output.value);
}

template <typename Item>
void write_list(RecordWriter& program, const char* name, const std::vector<Item>& items,
                void (*visit)(FieldWriter&, const Item&)) {
  for (const Item& item : items) {
    FieldWriter fields;
    visit(fields, item);
    program.add(name, fields.record.bytes());
  }
}

template <typename Item>
std::vector<Item> read_list(RecordReader& program, const char* name,
                            void (*visit)(FieldReader&, Item&)) {
  std::vector<Item> items;
  for (const std::string_view bytes : program.take_all(name)) {
    FieldReader fields{RecordReader(bytes)};
    visit(fields, items.emplace_back());
    fields.record.finish();
  }
  return items;
}

// The format has room for any tree of row sets. This release runs samples, neighbours and voxels.
void check_row_sets(const std::vector<RowSet>& found) {
  const std::vector<RowSet> first = Program().row_sets;
  if (found.size() < first.size()) fail_malformed("a row set is missing");
  for (RowSetId rows = 0; rows < std::ssize(found); ++rows) {
    const auto& [name, parent, size, voxel] = found[rows];
    if (rows > point_rows && parent == cloud_rows && voxel > 0) continue;
    const bool is_known =
        rows <= point_rows ? found[rows] == first[rows]
                           : parent >= 0 && parent < rows && found[parent].parent <= cloud_rows &&
                                 found[parent].voxel == 0 && size > 0 &&
                                 size <= (parent == cloud_rows ? max_channels : max_neighbours);
    if (!is_known) fail_unknown("row set", name);
  }
}

}  // namespace

std::string write_program(const Program& program) {
  RecordWriter record;
  write_list<RowSet>(record, "row_set", program.row_sets, visit_row_set);
  write_list<Operation>(record, "operation", program.operations, visit_operation);
  write_list<Output>(record, "output", program.outputs, visit_output);
  return record.bytes();
}

Program read_program(std::string_view bytes) {
  RecordReader record(bytes);
  const std::vector<RowSet> row_sets = read_list<RowSet>(record, "row_set", visit_row_set);
  check_row_sets(row_sets);
  std::vector<Operation> operations = read_list<Operation>(record, "operation", visit_operation);
  std::vector<Output> outputs = read_list<Output>(record, "output", visit_output);
  record.finish();
  try {
    Builder builder(row_sets);
    for (Operation& operation : operations) builder.append(std::move(operation));
    for (Output& output : outputs) builder.output(std::move(output.name), output.value);
    Program program = builder.finish();
    verify_numbers(program);
    for (const Output& output : program.outputs) {
      if (program[output.value].rows > point_rows)
        fail("an output is on neither points nor clouds");
    }
    return program;
  } catch (const Error& error) {
    fail_malformed(error.what());
  }
}

}  // namespace pointmill

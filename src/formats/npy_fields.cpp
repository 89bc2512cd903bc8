#include "formats/npy_fields.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "formats/column_names.h"
#include "formats/text_guess.h"

namespace pointmill {
namespace {

constexpr std::array<std::string_view, 10> coordinate_keys{
    "coord", "coords",    "xyz",      "points",     "pos",
    "point", "positions", "vertices", "pointcloud", "pc"};

/// Seven columns are the layout in which S3DIS is passed around.
std::string column_name(std::size_t column, std::size_t columns) {
  constexpr std::array names{"x", "y", "z", "red", "green", "blue", "label"};
  const std::size_t known = columns == 7 ? 7 : (columns >= 6 ? 6 : 3);
  return column < known ? names[column] : unnamed_column(column);
}

Field byte_swapped(const Field& stored) {
  const auto derive = [stored](Points points, char* numbers) {
    stored.copy(points, numbers);
    swap_bytes(stored.type, numbers, size_of(stored.type), points.size());
  };
  return {.name = stored.name, .type = stored.type, .derive = derive};
}

/// What an array holds, by the names that are in use for it, the surest first.
struct Role {
  std::vector<std::string_view> keys;
  std::vector<std::string> fields;
};

const NamedArray* find_array(const std::vector<NamedArray>& arrays,
                             std::span<const std::string_view> keys) {
  for (const std::string_view key : keys) {
    for (const NamedArray& each : arrays) {
      if (lower_case(each.name) == key) return &each;
    }
  }
  return nullptr;
}

bool has_rows(const NpyHeader& array, std::int64_t rows) {
  const std::vector<std::int64_t>& shape = array.shape;
  if (shape.empty() || shape[0] != rows) return false;
  return shape.size() == 1 ||
         (shape.size() == 2 && !array.structured() && shape[1] <= max_array_columns);
}

/// Of the fields from `first` on.
void add_group(const std::string& name, std::size_t first, PointTable& table) {
  PointTable::Group& group = table.groups.emplace_back(PointTable::Group{name});
  for (const Field& field : std::span(table.fields).subspan(first))
    group.fields.push_back(field.name);
}

void add_fields(const NamedArray& source, const std::vector<std::string>& usual,
                PointTable& table) {
  std::vector<std::string> taken;
  taken.reserve(table.fields.size());
  for (const Field& field : table.fields) taken.push_back(field.name);
  std::vector<Field> fields = fields_of(source.array);
  for (std::size_t index = 0; index < fields.size(); ++index) {
    std::string& name = fields[index].name;
    if (name.empty()) {
      name = fields.size() == 1 ? source.name : fmt::format("{}_{}", source.name, index);
      if (index < usual.size()) name = usual[index];
    }
    if (std::ranges::count(taken, name) > 0) name = one_word(name, taken);
    taken.push_back(name);
    table.fields.push_back(fields[index]);
  }
  if (!source.array.structured()) add_group(source.name, taken.size() - fields.size(), table);
}

}  // namespace

std::vector<Field> fields_of(const NpyHeader& array) {
  std::vector<Field> fields;
  const auto add = [&](const NpyHeader::Member& member, std::size_t offset, std::size_t stride) {
    const Field field{member.name, member.type, array.data.data() + (array.items > 0 ? offset : 0),
                      stride};
    fields.push_back(member.big_endian ? byte_swapped(field) : field);
  };
  const std::size_t size = array.item_size;
  if (array.shape.size() == 1) {
    for (const NpyHeader::Member& member : array.members) add(member, member.offset, size);
    return fields;
  }
  for (std::int64_t column = 0; column < array.shape[1]; ++column) {
    add(array.members.front(), column * size * (array.fortran_order ? array.shape[0] : 1),
        size * (array.fortran_order ? 1 : array.shape[1]));
  }
  return fields;
}

void add_scan_array(const NpyHeader& array, std::string_view columns, PointTable& table) {
  const std::vector<std::int64_t>& shape = array.shape;
  if (array.structured() ? shape.size() != 1
                         : shape.size() != 2 || shape[1] < 3 || shape[1] > max_array_columns) {
    fail("its shape is [{}]; a scan is [points, 3 to {} columns], or [points] with named fields",
         fmt::join(shape, ", "), max_array_columns);
  }
  table.size = shape[0];
  table.fields = fields_of(array);
  if (array.structured() && columns.empty()) return;
  const std::size_t count = table.fields.size();
  std::vector<std::string> names;
  if (!columns.empty()) names = name_columns(columns, count);
  if (columns.empty() && (count == 6 || count == 7) && table.size > 0) {
    guess_array_columns(table);
    for (const Field& field : table.fields) names.push_back(field.name);
    if (std::ranges::count(names, "") > 0) names.clear();
  }
  while (names.size() < count) names.push_back(column_name(names.size(), count));
  for (std::size_t index = 0; index < count; ++index) table.fields[index].name = names[index];
  if (columns.empty() && count > 3) table.notes.push_back(guessed_columns_note(table.fields));
}

bool names_coordinates(std::string_view name) {
  const std::string key = lower_case(name);
  return key == "x" || std::ranges::count(coordinate_keys, key) > 0;
}

void add_named_arrays(std::vector<NamedArray> arrays, std::string_view columns, PointTable& table) {
  const auto take = [&](const NamedArray* found) {
    arrays.erase(arrays.begin() + (found - arrays.data()));
  };
  const NamedArray* points = find_array(arrays, coordinate_keys);
  const NamedArray* axis = find_array(arrays, std::array<std::string_view, 1>{"x"});
  if (axis != nullptr && axis->array.shape.size() == 1) {
    table.size = axis->array.shape[0];
  } else {
    if (points == nullptr && arrays.size() == 1) points = arrays.data();
    if (points == nullptr) {
      std::vector<std::string_view> names;
      names.reserve(arrays.size());
      for (const NamedArray& each : arrays) names.push_back(each.name);
      fail("it has no array named coord, points or xyz, nor x, y and z; its arrays are: {}",
           fmt::join(names, ", "));
    }
    try {
      const bool plain = points->array.shape.size() == 2 && points->array.shape[1] == 3;
      add_scan_array(points->array, plain && arrays.size() > 1 ? "" : columns, table);
    } catch (const Error& error) {
      fail("array {:?}: {}", points->name, error.what());
    }
    if (!points->array.structured()) add_group(points->name, 0, table);
    take(points);
  }

  const std::array roles{
      Role{{"color", "colour", "colors", "colours", "rgb", "rgba"},
           {"red", "green", "blue", "alpha"}},
      Role{{"normal", "normals"}, {"nx", "ny", "nz"}},
      Role{{"label", "labels", "segment", "segment20", "semantic", "semantic_gt"}, {"label"}}};
  for (const auto& [keys, fields] : roles) {
    const NamedArray* found = find_array(arrays, keys);
    if (found == nullptr || found->array.shape.empty()) continue;
    // One label may be that of a whole object.
    if (fields.size() == 1 && found->array.items == 1 && table.size != 1) continue;
    if (!has_rows(found->array, table.size)) {
      fail("its array {:?} has the shape [{}], but there are {} points; give it a row for each",
           found->name, fmt::join(found->array.shape, ", "), table.size);
    }
    if ((fields_of(found->array).size() == 1) != (fields.size() == 1)) continue;
    if (table.find(fields[0]) != nullptr) {
      fail("both its array {:?} and a column of its points are {}; name those with --columns",
           found->name, fields[0]);
    }
    add_fields(*found, fields, table);
    if (fields.size() == 1 && found->name != "label") {
      table.notes.push_back(fmt::format("its array '{}' is taken as the field label", found->name));
    }
    take(found);
  }
  for (const NamedArray& each : arrays) {
    if (has_rows(each.array, table.size)) {
      add_fields(each, {}, table);
    } else {
      table.extras.push_back({fmt::format("array '{}'", each.name)});
    }
  }
}

}  // namespace pointmill

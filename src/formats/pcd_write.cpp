#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "base/atomic_file.h"
#include "formats/column_names.h"
#include "formats/field_rows.h"
#include "formats/lzf.h"
#include "formats/pcd.h"

namespace pointmill {
namespace {

/// One entry of FIELDS, and the fields that are its numbers.
struct Entry {
  PcdField field;
  std::vector<Field> numbers;
};

Field packed_colour(std::vector<Field> bytes, Scalar type) {
  const auto derive = [bytes = std::move(bytes)](Points points, char* numbers) {
    std::fill_n(numbers, 4 * points.size(), 0);
    std::string channel(points.size(), '\0');
    for (std::size_t index = 0; index < bytes.size(); ++index) {
      bytes[index].copy(points, channel.data());
      for (std::size_t at = 0; at < points.size(); ++at) numbers[4 * at + index] = channel[at];
    }
  };
  return {.type = type, .derive = derive};
}

Entry take_colour(std::vector<Field>& fields, const PointTable& table, PcdEncoding encoding) {
  std::vector<Field> bytes;
  // Beside a spare byte, `alpha` is a field of its own.
  if (!table.pcd || !table.pcd->spare_byte) {
    bytes = take_fields(fields, {"blue", "green", "red", "alpha"});
  }
  PcdField field{bytes.empty() ? "rgb" : "rgba", bytes.empty() ? Scalar::float32 : Scalar::uint32};
  if (bytes.empty()) bytes = take_fields(fields, {"blue", "green", "red"});
  if (bytes.empty()) return {};
  if (table.pcd) {
    const auto& [header, spare] = *table.pcd;
    const auto source = std::ranges::find_if(header.fields, &PcdField::is_colour);
    if (source != header.fields.end()) field = *source;
    if (spare && bytes.size() == 3) {
      bytes.push_back(table.selection ? select_rows(*spare, *table.selection) : *spare);
    }
  }
  // As a float, an opaque red is NaN, whose bits text would lose.
  if (encoding == PcdEncoding::ascii) field.type = Scalar::uint32;
  return {field, {packed_colour(std::move(bytes), field.type)}};
}

std::vector<Entry> make_entries(std::vector<Field> fields, const PointTable& table,
                                PcdEncoding encoding) {
  const bool has_packed = std::ranges::any_of(
      fields, [](const Field& field) { return field.name == "rgb" || field.name == "rgba"; });
  for (Field& field : fields) {
    if (field.type == Scalar::float16) field = scaled_field(field.name, field, 1, 0);
  }
  std::vector<Entry> entries;
  while (!fields.empty()) {
    const Field next = fields.front();
    Entry entry;
    if (!has_packed && next.type == Scalar::uint8 &&
        (next.name == "red" || next.name == "green" || next.name == "blue")) {
      entry = take_colour(fields, table, encoding);
    }
    for (const auto& [name, members] : table.groups) {
      if (next.name != name + "_0" || members[0] != next.name) continue;
      entry = {{name, next.type, members.size()}, take_fields(fields, members)};
    }
    if (entry.numbers.empty()) {
      entry = {{next.name, next.type}, {next}};
      fields.erase(fields.begin());
    }
    entries.push_back(std::move(entry));
  }
  return entries;
}

void compress(const PointTable& table, const std::vector<Entry>& entries,
              const std::function<void(std::string_view)>& write) {
  for (const Entry& entry : entries) {
    const MakeBlock pack = packed_rows(entry.numbers);
    const auto make = [&](std::int64_t first, std::int64_t count, std::string& bytes) {
      pack(first, count, bytes);
      bytes = lzf_pack(bytes);
    };
    write_blocks(table, make, write);
  }
}

}  // namespace

std::vector<std::string> write_pcd(const ScanOutput& output) {
  const PointTable& table = output.table;
  PcdHeader header = table.pcd ? table.pcd->header : PcdHeader();
  if (!table.pcd || table.selection) {
    header.width = table.size;
    header.height = 1;
  }
  std::vector<Field> fields = output.fields();
  std::vector<std::string> warnings = rename_fields(fields);
  if (const auto padding = std::ranges::find(fields, "_", &Field::name); padding != fields.end()) {
    std::vector<std::string> names(fields.size());
    std::ranges::transform(fields, names.begin(), &Field::name);
    padding->name = one_word("", names);
    warnings.push_back(fmt::format("the field '_' is written as '{}': in PCD that name is padding",
                                   padding->name));
  }
  if (table.selection && table.pcd && table.pcd->header.height > 1) {
    warnings.emplace_back("a file with some of the points is not organised");
  }
  const std::vector<Entry> entries =
      make_entries(std::exchange(fields, {}), table, header.encoding);
  header.fields.clear();
  std::uint64_t size = 0;
  for (const auto& [field, numbers] : entries) {
    header.fields.push_back(field);
    fields.insert(fields.end(), numbers.begin(), numbers.end());
    size += field.size() * table.size;
    if (field.name != "x" || field.type != Scalar::float64) continue;
    if (table.pcd && table.pcd->header.encoding != PcdEncoding::ascii) continue;
    warnings.emplace_back(
        "x, y and z stay exact as doubles, which PCL's usual point types cannot load");
  }

  // The compressed size comes first, and the points need not fit in memory. So they pass twice.
  std::uint64_t packed_size = 0;
  if (header.encoding == PcdEncoding::binary_compressed) {
    compress(table, entries, [&](std::string_view bytes) { packed_size += bytes.size(); });
    if (std::max(size, packed_size) > std::numeric_limits<std::uint32_t>::max()) {
      header.encoding = PcdEncoding::binary;
      warnings.emplace_back("it is not compressed, as PCD allows that only up to 4 GiB");
    }
  }
  AtomicFile file(output.path);
  const auto write = [&](std::string_view bytes) { file.write(bytes); };
  write(format_pcd_header(header));
  if (header.encoding == PcdEncoding::binary_compressed) {
    const std::uint64_t both = packed_size | size << 32;
    write({reinterpret_cast<const char*>(&both), sizeof both});
    compress(table, entries, write);
  } else {
    const bool ascii = header.encoding == PcdEncoding::ascii;
    write_blocks(table, ascii ? text_rows(fields, ' ') : packed_rows(fields), write);
  }
  file.commit();
  return warnings;
}

}  // namespace pointmill

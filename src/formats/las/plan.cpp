#include "formats/las/plan.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"

namespace pointmill::las {
namespace {

/// Cut between UTF-8 characters.
std::string shortened(std::string_view name, std::size_t size) {
  if (name.size() <= size) return std::string(name);
  while (size > 0 && (name[size] & 0xC0) == 0x80) --size;
  return std::string(name.substr(0, size));
}

/// Whether one of `added` takes the attribute's place.
bool is_replaced(const Attribute& attribute, const std::vector<Field>& added) {
  for (const Field& field : added) {
    if (shortened(field.name, longest_name) == attribute.name()) return true;
    if (const auto parts = attribute.dimensions();
        std::ranges::count(parts, field.name, &Dimension::name) > 0) {
      fail("the new field '{}' would hide a part of the extra bytes '{}'; rename those", field.name,
           attribute.name());
    }
  }
  return false;
}

void append_copy(Plan& plan, std::size_t from, std::size_t size) {
  Plan::Copy* last = plan.copies.empty() ? nullptr : &plan.copies.back();
  if (last != nullptr && last->from + last->size == from &&
      last->to + last->size == plan.record_size) {
    last->size += size;
  } else {
    plan.copies.push_back({from, plan.record_size, size});
  }
  plan.record_size += size;
}

/// Colour lies between the core and the wave packet, so a format that gains it has a gap there.
void copy_standard_part(const Layout& source, Plan& plan) {
  const PointFormat& before = point_formats[source.format];
  const PointFormat& after = point_formats[plan.format];
  const std::size_t core = plan.format == source.format ? before.size : after.colour;
  append_copy(plan, 0, core);
  plan.record_size += after.size - before.size;
  append_copy(plan, core, before.size - core);
}

/// Other readers take the high bits of a class for flags in any version, so new classes and a newer
/// version both need the byte as LAS 1.1 has it.
void split_class_byte(const ScanOutput& output, Plan& plan) {
  for (const Dimension& dimension : standard_dimensions(plan.format, plan.header)) {
    const std::string& name = dimension.name;
    if ((name == "classification" || std::ranges::count(class_flags, name) > 0) &&
        std::ranges::count(output.added, name, &Field::name) == 0) {
      plan.stores.push_back({output.table.require(name, "LAS has"), dimension});
    }
  }
}

}  // namespace

bool is_colour(std::string_view name) { return name == "red" || name == "green" || name == "blue"; }

Field widened_colour(const Field& field, double factor) {
  const auto derive = [field, factor](Points points, char* numbers) {
    std::vector<double> values(points.size());
    field.gather(points, values.data());
    for (const double value : values) {
      const auto level = static_cast<std::uint16_t>(value > 0 ? std::rint(value * factor) : 0);
      std::memcpy(numbers, &level, sizeof level);
      numbers += sizeof level;
    }
  };
  return {.name = field.name, .type = Scalar::uint16, .derive = derive};
}

void Plan::add_attribute(const Field& field) {
  const std::vector<Dimension> standard = standard_dimensions(format, header);
  const auto is_taken = [&](const std::string& name) {
    return name.empty() || name == "X" || name == "Y" || name == "Z" ||
           std::ranges::count(standard, name, &Dimension::name) > 0 ||
           std::ranges::count(attributes, name, &Attribute::name) > 0;
  };
  std::string name = shortened(field.name, longest_name);
  for (int number = 2; is_taken(name); ++number) {
    name = fmt::format("{}_{}", shortened(field.name, longest_name - 4), number);
  }
  if (name != field.name) {
    const char* reason = field.name.size() > longest_name
                             ? "names in LAS have at most 32 bytes"
                             : "LAS has a field of that name, which cannot hold it";
    warnings.push_back(
        fmt::format("the field '{}' is written as '{}': {}", field.name, name, reason));
  }
  const Scalar type = field.type == Scalar::float16 ? Scalar::float32 : field.type;
  attributes.push_back(Attribute::number(name, type, record_size));
  stores.push_back({field, {name, type, record_size}});
  record_size += size_of(type);
  if (constexpr std::size_t most = 65535 / descriptor_size; attributes.size() > most) {
    fail("LAS holds at most {} fields of extra bytes; write a .ply file", most);
  }
}

Plan plan_rewrite(const ScanOutput& output) {
  const Layout& source = *output.table.las;
  Plan plan{.header = std::string(source.header), .format = source.format};
  if (std::ranges::any_of(output.added, is_colour, &Field::name)) {
    plan.format = point_formats[source.format].with_colour;
    if (source.minor_version < 2) slot::minor_version.set(plan.header, 2);
  }
  copy_standard_part(source, plan);
  if (source.lacks_class_flags() &&
      (slot::minor_version.get(plan.header) > 0 ||
       std::ranges::count(output.added, "classification", &Field::name) > 0)) {
    split_class_byte(output, plan);
  }

  std::vector<Attribute> attributes = source.attributes;
  for (const Attribute& rest :
       undescribed_attributes(source.attributes, source.format, source.record_size)) {
    attributes.push_back(rest);
  }
  for (const Attribute& attribute : attributes) {
    if (is_replaced(attribute, output.added)) continue;
    const Attribute kept = output.table.selection ? attribute.without_range() : attribute;
    plan.attributes.push_back({kept.descriptor, plan.record_size});
    append_copy(plan, attribute.at, attribute.size());
  }

  const std::vector<Dimension> standard = standard_dimensions(plan.format, plan.header);
  for (const Field& field : output.added) {
    const auto dimension = std::ranges::find(standard, field.name, &Dimension::name);
    if (dimension == standard.end()) {
      plan.add_attribute(field);
    } else {
      const bool narrow = is_colour(field.name) && field.type == Scalar::uint8;
      plan.stores.push_back({narrow ? widened_colour(field, 257) : field, *dimension});
    }
  }
  return plan;
}

}  // namespace pointmill::las

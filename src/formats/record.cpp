#include "formats/record.h"

#include <algorithm>
#include <cstdint>

#include "base/fail.h"

namespace pointmill {
namespace {

std::string_view cut(std::string_view& bytes, std::uint64_t size) {
  if (size > bytes.size()) fail_malformed("a field is longer than what holds it");
  const std::string_view front = bytes.substr(0, size);
  bytes.remove_prefix(size);
  return front;
}

}  // namespace

void fail_malformed(std::string_view fault) {
  fail("the engine file is malformed: {}; build it again from the model", fault);
}

void fail_unknown(std::string_view what, std::string_view name) {
  std::string shown(name.substr(0, 40));
  std::ranges::replace_if(
      shown, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
  fail("the engine file has the {} '{}', which pointmill " POINTMILL_VERSION
       " does not know; update pointmill, or build the engine again from the model",
       what, shown);
}

void RecordWriter::add(std::string_view name, std::string_view contents) {
  const std::uint64_t size = contents.size();
  bytes_ += static_cast<char>(name.size());
  bytes_.append(name).append(bytes_of<std::uint64_t>({&size, 1})).append(contents);
}

RecordReader::RecordReader(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto name_size = static_cast<unsigned char>(cut(bytes, 1)[0]);
    const std::string_view name = cut(bytes, name_size);
    const std::uint64_t size = numbers_in<std::uint64_t>(cut(bytes, sizeof size))[0];
    fields_.push_back({name, cut(bytes, size)});
  }
}

std::vector<std::string_view> RecordReader::take_all(std::string_view name) {
  std::vector<std::string_view> found;
  for (Field& field : fields_) {
    if (field.taken || field.name != name) continue;
    field.taken = true;
    found.push_back(field.contents);
  }
  return found;
}

std::optional<std::string_view> RecordReader::take_optional(std::string_view name) {
  const std::vector<std::string_view> found = take_all(name);
  if (found.size() > 1) fail_malformed(fmt::format("the field '{}' appears twice", name));
  return found.empty() ? std::nullopt : std::optional(found[0]);
}

std::string_view RecordReader::take(std::string_view name) {
  const std::optional<std::string_view> found = take_optional(name);
  if (!found) fail_malformed(fmt::format("the field '{}' is missing", name));
  return *found;
}

std::string_view RecordReader::take_sized(std::string_view name, std::size_t size) {
  const std::string_view found = take(name);
  if (found.size() != size) fail_malformed(fmt::format("the field '{}' has a wrong size", name));
  return found;
}

bool RecordReader::take_flag(std::string_view name) {
  const auto value = take_number<std::uint8_t>(name);
  if (value > 1) fail_malformed(fmt::format("the field '{}' is neither 0 nor 1", name));
  return value == 1;
}

void RecordReader::finish() const {
  const auto left = std::ranges::find(fields_, false, &Field::taken);
  if (left != fields_.end()) fail_unknown("field", left->name);
}

}  // namespace pointmill

#pragma once

// A list of named fields, which is what an engine file is made of. See docs/engines.md.

#include <bit>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace pointmill {

static_assert(std::endian::native == std::endian::little);

template <typename Number>
std::string_view bytes_of(std::span<const Number> numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes()};
}

[[noreturn]] void fail_malformed(std::string_view fault);
/// For a name that this release has no meaning for. `what` is "operation", "field" or the like.
[[noreturn]] void fail_unknown(std::string_view what, std::string_view name);

template <typename Number>
std::vector<Number> numbers_in(std::string_view bytes) {
  if (bytes.size() % sizeof(Number) != 0) fail_malformed("a list ends within a number");
  std::vector<Number> numbers(bytes.size() / sizeof(Number));
  if (!bytes.empty()) std::memcpy(numbers.data(), bytes.data(), bytes.size());
  return numbers;
}

class RecordWriter {
 public:
  /// `name` has at most 255 bytes.
  void add(std::string_view name, std::string_view contents);

  template <typename Number>
  void add_number(std::string_view name, Number value) {
    add(name, bytes_of<Number>({&value, 1}));
  }

  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

/// Views `bytes`. Each field can be taken once.
class RecordReader {
 public:
  explicit RecordReader(std::string_view bytes);

  std::optional<std::string_view> take_optional(std::string_view name);
  std::string_view take(std::string_view name);
  std::vector<std::string_view> take_all(std::string_view name);

  template <typename Number>
  Number take_number(std::string_view name) {
    return numbers_in<Number>(take_sized(name, sizeof(Number)))[0];
  }
  bool take_flag(std::string_view name);

  /// Throws if a field is left: what it means would be lost.
  void finish() const;

 private:
  struct Field {
    std::string_view name;
    std::string_view contents;
    bool taken = false;
  };

  std::string_view take_sized(std::string_view name, std::size_t size);

  std::vector<Field> fields_;
};

}  // namespace pointmill

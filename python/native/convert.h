#pragma once

// Plain values between C++ and Python.

#include <array>
#include <filesystem>
#include <optional>
#include <type_traits>
#include <vector>

#include "calls.h"

namespace pointmill::python {

/// Specialised in reports.h, for what becomes a dataclass.
template <typename Report>
struct Described;

inline nb::object to_python(const std::filesystem::path& path) {
  if (path.empty()) return nb::none();
  return call(package_member("reports", "Path"), to_python(path.string()));
}

template <typename T>
nb::object to_python(const T& value) {
  if constexpr (std::is_arithmetic_v<T>) {
    return nb::cast(value);
  } else if constexpr (requires { value.has_value(); }) {
    return value ? to_python(*value) : nb::none();
  } else if constexpr (requires { value.begin(); }) {
    nb::list items;
    for (const auto& item : value) items.append(to_python(item));
    return nb::object(std::move(items));
  } else if constexpr (requires { to_string(value); }) {
    return to_python(to_string(value));
  } else {
    return Described<T>::convert(value);
  }
}

inline void from_python(nb::handle value, std::string& text) { text = text_from(value); }
inline void from_python(nb::handle value, std::filesystem::path& path) { path = text_from(value); }
void from_python(nb::handle value, nb::dict& items);
void from_python(nb::handle value, bool& flag);
void from_python(nb::handle value, double& number);
void from_python(nb::handle value, std::int64_t& number);
void from_python(nb::handle value, std::uint64_t& number);

/// One text or path stands for a list of it.
template <typename T>
void from_python(nb::handle value, std::vector<T>& items) {
  items.clear();
  if constexpr (!std::is_arithmetic_v<T>) {
    if (nb::isinstance<nb::str>(value) || nb::isinstance<nb::bytes>(value) ||
        nb::hasattr(value, "__fspath__")) {
      return from_python(value, items.emplace_back());
    }
  }
  for (const nb::handle item : value) from_python(item, items.emplace_back());
}

template <typename T>
T value_from(nb::handle value) {
  T converted{};
  from_python(value, converted);
  return converted;
}

}  // namespace pointmill::python

#pragma once

// How Python calls the library, and is called back.

#include <nanobind/nanobind.h>

#include <functional>
#include <string>
#include <vector>

#include "pointmill/interrupt.h"

namespace nb = nanobind;

namespace pointmill::python {

/// A Python exception on its way through the library, which takes a std::exception for its own.
struct Raised {
  nb::python_error error;
};

/// From code that `without_gil` runs.
template <typename Work>
auto with_gil(const Work& work) {
  const nb::gil_scoped_acquire held;
  try {
    return work();
  } catch (nb::python_error& error) {
    throw Raised{std::move(error)};
  }
}

void check_signals();

/// Lets other threads run, and Ctrl-C cancel the work.
template <typename Work>
auto without_gil(const Work& work) {
  try {
    const nb::gil_scoped_release released;
    const InterruptScope scope(check_signals);
    return work();
  } catch (Raised& raised) {
    throw std::move(raised.error);
  }
}

/// A str, bytes or path. Bytes that are not UTF-8 pass both ways as they do in file names.
std::string text_from(nb::handle value);
nb::object to_python(const std::string& text);

/// A function or class of one of the package's modules.
nb::object package_member(const char* module, const char* name);

void warn(const std::vector<std::string>& warnings);
/// To the logger "pointmill".
void note(const std::vector<std::string>& notes);

/// Makes the library's errors those of `pointmill._errors`.
void translate_errors();

}  // namespace pointmill::python

#pragma once

// How Python calls the library, and is called back.

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "pointmill/interrupt.h"

namespace nb = nanobind;

namespace pointmill::python {

/// A Python exception on its way through the library, which takes a std::exception for its own.
struct Raised {
  nb::python_error error;
};

/// For anything that may wait for the GIL. At its exit, Python ends a daemon thread that does so by
/// unwinding it, which would abort the process. The thread sleeps instead, as in Python 3.14.
template <typename Work>
[[gnu::noinline]] auto unless_exiting(const Work& work) {
  try {
    return work();
  } catch (abi::__forced_unwind&) {
    for (;;) pause();
  }
}

/// Calls a Python function.
template <typename... Arguments>
nb::object call(nb::handle function, const Arguments&... arguments) {
  const nb::tuple packed = nb::make_tuple(arguments...);
  PyObject* result =
      unless_exiting([&] { return PyObject_Call(function.ptr(), packed.ptr(), nullptr); });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

class HeldGil {
 public:
  HeldGil() = default;
  HeldGil(const HeldGil&) = delete;
  HeldGil& operator=(const HeldGil&) = delete;
  ~HeldGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = unless_exiting([] { return PyGILState_Ensure(); });
};

/// From code that `without_gil` runs.
template <typename Work>
auto with_gil(const Work& work) {
  const HeldGil held;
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
  const auto restore = [](PyThreadState* thread) {
    unless_exiting([&] { PyEval_RestoreThread(thread); });
  };
  try {
    const std::unique_ptr<PyThreadState, decltype(restore)> released(PyEval_SaveThread(), restore);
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

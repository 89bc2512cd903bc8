#include "calls.h"

#include <cstring>

#include "pointmill/error.h"

namespace pointmill::python {
namespace {

void raise_as(const char* type, const Error& error) {
  const char* text = error.what();
  // Unlike a name, a message must be fit to print.
  const nb::object message = nb::steal(
      PyUnicode_DecodeUTF8(text, static_cast<Py_ssize_t>(std::strlen(text)), "backslashreplace"));
  PyErr_SetObject(package_member("_errors", type).ptr(), message.ptr());
}

void tell_each(const char* function, const std::vector<std::string>& texts) {
  for (const std::string& text : texts) call(package_member("_errors", function), to_python(text));
}

}  // namespace

void check_signals() {
  with_gil([] {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  });
}

std::string text_from(nb::handle value) {
  PyObject* converted = nullptr;
  if (PyUnicode_FSConverter(value.ptr(), static_cast<void*>(&converted)) == 0) {
    throw nb::python_error();
  }
  const auto bytes = nb::steal<nb::bytes>(converted);
  return {bytes.c_str(), bytes.size()};
}

nb::object to_python(const std::string& text) {
  PyObject* decoded = PyUnicode_DecodeFSDefaultAndSize(text.data(), std::ssize(text));
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal(decoded);
}

nb::object package_member(const char* module, const char* name) {
  return nb::module_::import_((std::string("pointmill.") + module).c_str()).attr(name);
}

void warn(const std::vector<std::string>& warnings) { tell_each("warn", warnings); }
void note(const std::vector<std::string>& notes) { tell_each("note", notes); }

void translate_errors() {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const OverflowError& error) {
      raise_as("PrecisionOverflowError", error);
    } catch (const Error& error) {
      raise_as("Error", error);
    }
  });
}

}  // namespace pointmill::python

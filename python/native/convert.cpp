#include "convert.h"

namespace pointmill::python {
namespace {

template <typename Number>
Number unless_raised(Number number) {
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  return number;
}

}  // namespace

void from_python(nb::handle value, nb::dict& items) {
  if (!nb::hasattr(value, "keys")) throw nb::type_error("a dict is needed, with a value by name");
  unless_raised(PyDict_Update(items.ptr(), value.ptr()));
}

void from_python(nb::handle value, bool& flag) {
  if (nb::isinstance<nb::str>(value)) throw nb::type_error("it takes True or False, not text");
  flag = unless_raised(PyObject_IsTrue(value.ptr())) != 0;
}

void from_python(nb::handle value, double& number) {
  number = unless_raised(PyFloat_AsDouble(value.ptr()));
}

void from_python(nb::handle value, std::int64_t& number) {
  number = unless_raised(PyLong_AsLongLong(value.ptr()));
}

void from_python(nb::handle value, std::uint64_t& number) {
  const nb::object whole = nb::steal(unless_raised(PyNumber_Index(value.ptr())));
  number = unless_raised(PyLong_AsUnsignedLongLong(whole.ptr()));
}

}  // namespace pointmill::python

#include "arrays.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "convert.h"
#include "dlpack.h"
#include "parts.h"

namespace pointmill::python {
namespace {

/// The deleter of a view's owner, by which the array is found again.
struct HeldArray {
  PyObject* array;
  PyObject* capsule = nullptr;
  DLManagedTensorVersioned* exchanged = nullptr;

  void operator()(const void* /*unused*/) const {
    const HeldGil held;
    unless_exiting([&] {
      if (exchanged != nullptr && exchanged->deleter != nullptr) exchanged->deleter(exchanged);
      Py_XDECREF(capsule);
      Py_DECREF(array);
    });
  }
};

std::shared_ptr<const void> hold(nb::handle array, nb::handle capsule = {},
                                 DLManagedTensorVersioned* exchanged = nullptr) {
  return {array.ptr(), HeldArray{array.inc_ref().ptr(), capsule.inc_ref().ptr(), exchanged}};
}

nb::handle array_behind(const TensorView& tensor) {
  const auto* held = std::get_deleter<HeldArray>(tensor.owner);
  return held != nullptr ? held->array : nullptr;
}

/// Memory of the library's, for a framework to adopt.
struct Buffer {
  TensorView tensor;
};

nb::object shape_tuple(const Extents& shape) { return nb::tuple(to_python(shape)); }

nb::dict array_interface(const Buffer& buffer) {
  const TensorView& tensor = buffer.tensor;
  static char nothing = 0;
  nb::dict description;
  description["version"] = 3;
  description["shape"] = shape_tuple(tensor.shape);
  description["strides"] = tensor.strides.empty() ? nb::none() : shape_tuple(tensor.strides);
  description["typestr"] = call(package_member("_arrays", "type_string"), to_python(tensor.type));
  description["data"] = nb::make_tuple(
      reinterpret_cast<std::uintptr_t>(tensor.data != nullptr ? tensor.data : &nothing),
      tensor.read_only);
  return description;
}

}  // namespace

TensorView Arrays::exchange(nb::handle array) {
  const DLPackExchangeAPI* api = exchange_api_of(array);
  if (api == nullptr) return {};
  DLManagedTensorVersioned* exchanged = nullptr;
  DLTensor described{.device = {kDLCPU, 0}};
  const bool borrows = views_ == brief && api->dltensor_from_py_object_no_sync != nullptr;
  if ((borrows ? api->dltensor_from_py_object_no_sync(array.ptr(), &described)
               : api->managed_tensor_from_py_object_no_sync(array.ptr(), &exchanged)) != 0) {
    PyErr_Clear();  // The other way says what is wrong.
    return {};
  }
  std::shared_ptr<const void> owner = hold(array, {}, exchanged);
  TensorView tensor = view_dlpack(borrows ? described : exchanged->dl_tensor);
  if (tensor.device.kind == DeviceKind::cuda) {
    void* current = nullptr;
    if (api->current_work_stream(kDLCUDA, tensor.device.index, &current) != 0) {
      throw nb::python_error();
    }
    if (stream_.value_or(current) != current) return {};
    stream_ = current;
  }
  tensor.read_only = !borrows && (exchanged->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
  tensor.owner = std::move(owner);
  return tensor;
}

TensorView Arrays::view(nb::handle array) {
  if (TensorView tensor = exchange(array); tensor.owner) return tensor;
  static const nb::handle lend = package_member("_arrays", "lend").release();
  const auto address = [](nb::handle number) { return PyLong_AsVoidPtr(number.ptr()); };
  const nb::object loan =
      call(lend, array, stream_ ? nb::steal(PyLong_FromVoidPtr(*stream_)) : nb::none());
  const nb::object capsule = loan.attr("capsule");
  TensorView tensor;
  if (capsule.is_none()) {
    const nb::object described = loan.attr("array");
    tensor = {address(loan.attr("address")), parse_number_type(text_from(loan.attr("type")))};
    from_python(described.attr("shape"), tensor.shape);
    from_python(described.attr("strides"), tensor.strides);
  } else {
    const void* managed = PyCapsule_GetPointer(capsule.ptr(), "dltensor");
    if (managed == nullptr) throw nb::python_error();
    tensor = view_dlpack(static_cast<const DLManagedTensor*>(managed)->dl_tensor);
  }
  tensor.read_only = nb::cast<bool>(loan.attr("read_only"));
  tensor.owner = hold(nb::object(loan.attr("array")), capsule);
  if (tensor.device.kind == DeviceKind::cuda) {
    stream_ = address(loan.attr("stream"));
    if (!nb::cast<bool>(loan.attr("ordered"))) unordered_ = tensor.device;
  }
  return tensor;
}

std::vector<NamedTensor> Arrays::view_each(nb::handle arrays) {
  std::vector<NamedTensor> fields;
  if (arrays.is_none()) return fields;
  for (const auto [name, array] : value_from<nb::dict>(arrays))
    fields.push_back({text_from(name), view(array)});
  return fields;
}

std::vector<std::int64_t> Arrays::integers(nb::handle array, const char* name) {
  const TensorView tensor = view(array);
  if (tensor.shape.size() != 1 || (!is_integer(tensor.type) && tensor.shape[0] > 0)) {
    throw Error(fmt::format("{} is {} [{}]; it takes integers along one axis", name,
                            to_string(tensor.type), fmt::join(tensor.shape, ", ")));
  }
  return without_gil([&] { return values_of<std::int64_t>(tensor, stream()); });
}

TensorView Arrays::allocate(const TensorView& source, const Extents& shape, NumberType type) {
  static const nb::handle empty = package_member("_arrays", "empty").release();
  static const nb::handle new_empty = PyUnicode_InternFromString("new_empty");
  const nb::handle like = array_behind(source);
  // What `empty` does for PyTorch, in less time.
  if (like.is_valid() && source.type == type && exchange_api_of(like) != nullptr) {
    const nb::object method = nb::getattr(like, new_empty, nb::none());
    if (!method.is_none()) return view(call(method, to_python(shape)));
  }
  const nb::object room =
      like.is_valid() ? call(empty, like, to_python(shape), to_python(type)) : nb::none();
  if (!room.is_none()) return view(room);
  if (source.device.kind == DeviceKind::cuda) unordered_ = source.device;
  return pointmill::allocate(source.device, shape, type);
}

TensorOptions Arrays::options() {
  return {stream(), [this](const TensorView& source, const Extents& shape, NumberType type) {
            return with_gil([&] { return allocate(source, shape, type); });
          }};
}

void Arrays::settle() const {
  if (unordered_) without_gil([&] { synchronize(*unordered_, stream()); });
}

nb::object to_array(const TensorView& tensor, nb::handle like) {
  if (const nb::handle array = array_behind(tensor); array.is_valid()) return nb::borrow(array);
  return call(package_member("_arrays", "adopt"), Buffer{tensor}, like);
}

void bind_arrays(nb::module_& module) {
  nb::class_<Buffer>(module, "Buffer")
      .def_prop_ro("__array_interface__", array_interface)
      .def("__dlpack__", [](const Buffer& buffer,
                            const nb::kwargs& /*settled*/) { return to_capsule(buffer.tensor); })
      .def("__dlpack_device__", [](const Buffer& buffer) {
        const Device device = buffer.tensor.device;
        const int type = device.kind == DeviceKind::cuda ? kDLCUDA : kDLCPU;
        return nb::make_tuple(type, device.index);
      });
}

}  // namespace pointmill::python

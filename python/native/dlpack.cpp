#include "dlpack.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace pointmill::python {
namespace {

constexpr std::array<std::pair<NumberType, DLDataTypeCode>, 17> type_codes{{
    {NumberType::float32, kDLFloat},
    {NumberType::int64, kDLInt},
    {NumberType::float64, kDLFloat},
    {NumberType::float16, kDLFloat},
    {NumberType::bfloat16, kDLBfloat},
    {NumberType::float8_e4m3fn, kDLFloat8_e4m3fn},
    {NumberType::float8_e5m2, kDLFloat8_e5m2},
    {NumberType::float8_e4m3fnuz, kDLFloat8_e4m3fnuz},
    {NumberType::float8_e5m2fnuz, kDLFloat8_e5m2fnuz},
    {NumberType::int8, kDLInt},
    {NumberType::int16, kDLInt},
    {NumberType::int32, kDLInt},
    {NumberType::uint8, kDLUInt},
    {NumberType::uint16, kDLUInt},
    {NumberType::uint32, kDLUInt},
    {NumberType::uint64, kDLUInt},
    {NumberType::boolean, kDLBool},
}};

NumberType type_of(DLDataType stated) {
  for (const auto& [type, code] : type_codes) {
    if (stated.code == code && stated.bits == 8 * size_of(type) && stated.lanes == 1) return type;
  }
  throw Error(
      fmt::format("an array has numbers that cannot be read (DLPack code {}, {} bits); convert it "
                  "to float32",
                  stated.code, stated.bits));
}

Device device_of(DLDevice stated) {
  const DLDeviceType type = stated.device_type;
  if (type == kDLCPU || type == kDLCUDAHost) return {DeviceKind::cpu};
  if (type == kDLCUDA || type == kDLCUDAManaged) return {DeviceKind::cuda, stated.device_id};
  throw Error(
      fmt::format("an array is on a device of DLPack type {}; move it to the CPU or to CUDA",
                  static_cast<int>(type)));
}

struct Lent {
  TensorView tensor;
  DLManagedTensor managed{.dl_tensor = {.device = {kDLCPU, 0}}};
};

/// A consumer renames the capsule, and calls the deleter itself.
void drop_unused(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, "dltensor") == 0) return;
  auto* managed = static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule, "dltensor"));
  managed->deleter(managed);
}

}  // namespace

TensorView view_dlpack(const DLTensor& tensor) {
  TensorView view{static_cast<char*>(tensor.data) + tensor.byte_offset, type_of(tensor.dtype),
                  Extents(tensor.shape, tensor.shape + tensor.ndim)};
  view.device = device_of(tensor.device);
  if (tensor.strides != nullptr) view.strides.assign(tensor.strides, tensor.strides + tensor.ndim);
  for (std::int64_t& stride : view.strides) stride *= size_of(view.type);
  return view;
}

nb::object to_capsule(const TensorView& tensor) {
  auto* lent = new Lent{tensor};
  Extents& strides = lent->tensor.strides;
  for (std::int64_t& stride : strides) stride /= size_of(tensor.type);
  const auto code =
      std::ranges::find(type_codes, tensor.type, [](auto pair) { return pair.first; });
  const bool on_gpu = tensor.device.kind == DeviceKind::cuda;
  lent->managed = {{tensor.data,
                    {on_gpu ? kDLCUDA : kDLCPU, tensor.device.index},
                    static_cast<std::int32_t>(tensor.shape.size()),
                    {static_cast<std::uint8_t>(code->second),
                     static_cast<std::uint8_t>(8 * size_of(tensor.type)), 1},
                    lent->tensor.shape.data(),
                    strides.empty() ? nullptr : strides.data(),
                    0},
                   lent,
                   [](DLManagedTensor* self) { delete static_cast<Lent*>(self->manager_ctx); }};
  return nb::steal(PyCapsule_New(&lent->managed, "dltensor", drop_unused));
}

const DLPackExchangeAPI* exchange_api_of(nb::handle array) {
  // The GIL guards these, and the reference keeps another type from taking the address.
  static nb::handle known_type;
  static const DLPackExchangeAPI* known_api = nullptr;
  if (array.type().is(known_type)) return known_api;
  constexpr const char* name = "dlpack_exchange_api";
  const nb::object capsule = nb::getattr(array.type(), "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), name) == 0) return nullptr;
  const auto* api = static_cast<DLPackExchangeAPI*>(PyCapsule_GetPointer(capsule.ptr(), name));
  if (api->header.version.major != DLPACK_MAJOR_VERSION) return nullptr;
  std::exchange(known_type, array.type().inc_ref()).dec_ref();
  return known_api = api;
}

}  // namespace pointmill::python

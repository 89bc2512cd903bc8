#pragma once

#include <dlpack/dlpack.h>

#include "calls.h"
#include "pointmill/tensor.h"

namespace pointmill::python {

/// The view has no owner.
TensorView view_dlpack(const DLTensor& tensor);
/// What `__dlpack__` returns.
nb::object to_capsule(const TensorView& tensor);
/// The table with which a framework hands over an array in C, or null.
const DLPackExchangeAPI* exchange_api_of(nb::handle array);

}  // namespace pointmill::python

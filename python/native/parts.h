#pragma once

#include "calls.h"

namespace pointmill::python {

void bind_arrays(nb::module_& module);
void bind_batches(nb::module_& module);
void bind_engines(nb::module_& module);
void bind_models(nb::module_& module);
void bind_networks(nb::module_& module);
void bind_numbers(nb::module_& module);
void bind_scans(nb::module_& module);

}  // namespace pointmill::python

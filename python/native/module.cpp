// The private module under the Python package, which has the signatures and their help.

#include "parts.h"
#include "pointmill/pointmill.h"

// NOLINTNEXTLINE(performance-unnecessary-value-param,readability-identifier-naming)
NB_MODULE(_native, module) {
  using namespace pointmill::python;
  // An engine in a global variable, or in a daemon thread, is no leak.
  nb::set_leak_warnings(false);
  translate_errors();
  module.attr("version") = pointmill_version();
  bind_arrays(module);
  bind_batches(module);
  bind_engines(module);
  bind_models(module);
  bind_networks(module);
  bind_numbers(module);
  bind_scans(module);
}

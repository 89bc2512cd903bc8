#include "families/heads.h"

#include <fmt/format.h>

#include <charconv>

#include "base/fail.h"

namespace pointmill::families {
namespace {

bool is_linear_module(const Draft& net, const std::string& module) {
  return net.shape_of(module + ".weight").size() == 2;
}

/// Those of a Sequential's modules that have weights.
std::set<int> module_numbers(const Draft& net, const std::string& name) {
  std::set<int> numbers;
  for (const auto& [key, weights] : detail::NetworkAccess::state(net).checkpoint->weights) {
    if (!key.starts_with(name + ".")) continue;
    int number = -1;
    std::from_chars(key.data() + name.size() + 1, key.data() + key.size(), number);
    if (number >= 0) numbers.insert(number);
  }
  return numbers;
}

}  // namespace

std::optional<std::string> find_head(const Draft& net, const std::string& backbone) {
  const detail::NetworkState& state = detail::NetworkAccess::state(net);
  std::set<std::string> modules;
  for (const auto& [key, weights] : state.checkpoint->weights) {
    const std::string module = key.substr(0, key.find('.'));
    const bool is_beside = backbone.empty() ? module.ends_with("head") : module + "." != backbone;
    if (is_beside && weights.shape.size() == 2) modules.insert(module);
  }
  if (modules.size() > 1) {
    fail("it has several heads, {}; save it with one",
         list_weights({modules.begin(), modules.end()}));
  }
  return modules.empty() ? std::nullopt : std::optional(*modules.begin());
}

// A module without weights leaves a gap in the numbers. One such gap for each linear is its ReLU,
// with any dropout.
Value apply_head(Draft& net, Value x, const std::string& name) {
  if (is_linear_module(net, name)) return net.linear(x, name);
  int previous = -1;
  int gaps = -1;  // Since the last linear, if there was one.
  for (const int number : module_numbers(net, name)) {
    const std::string module = fmt::format("{}.{}", name, number);
    if (number > previous + 1 && gaps >= 0) {
      if (++gaps > 1)
        fail("the numbers in {:?} leave two places for the ReLU before {:?}", name, module);
      x = net.apply("relu", x);
    }
    previous = number;
    if (is_linear_module(net, module)) {
      x = net.linear(x, module);
      gaps = 0;
    } else {
      x = net.has(module + ".running_") ? net.batch_norm(x, module) : net.layer_norm(x, module);
    }
  }
  return x;
}

}  // namespace pointmill::families

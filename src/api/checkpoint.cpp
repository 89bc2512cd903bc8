#include "base/fail.h"
#include "families/network_state.h"

namespace pointmill {

Checkpoint Checkpoint::read(const std::filesystem::path& path) {
  return detail::NetworkAccess::wrap(read_checkpoint(path));
}

Checkpoint Checkpoint::from_arrays(const std::vector<NamedTensor>& arrays, void* stream) {
  CheckpointData data;
  for (const auto& [name, values] : arrays) {
    if (is_integer(values.type) || values.type == NumberType::boolean) continue;
    const auto copy = std::make_shared<const std::vector<float>>(values_of<float>(values, stream));
    data.owners.push_back(copy);
    data.weights[name] = {
        .type = find_weight_type(&WeightType::torch_name, "float32"),
        .shape = values.shape,
        .storage = {reinterpret_cast<const char*>(copy->data()), copy->size() * sizeof(float)}};
  }
  strip_wrappers(data);
  return detail::NetworkAccess::wrap(std::move(data));
}

TensorView Checkpoint::values(const std::string& name) const {
  const auto found = data_->weights.find(name);
  if (found == data_->weights.end()) fail("the checkpoint has no {:?}", name);
  const auto numbers = std::make_shared<std::vector<float>>(found->second.numbers(name));
  return {.data = numbers->data(), .shape = found->second.shape, .owner = numbers};
}

}  // namespace pointmill

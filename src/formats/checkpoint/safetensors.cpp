#include <cstring>

#include "base/fail.h"
#include "base/json_node.h"
#include "formats/checkpoint/checkpoint.h"

namespace pointmill {

bool is_safetensors(std::string_view file) {
  return file.size() > 8 && file[8] == '{' && file.substr(4, 4) == std::string_view("\0\0\0\0", 4);
}

CheckpointData read_safetensors(std::string_view file) {
  std::uint64_t size = 0;
  std::memcpy(&size, file.data(), sizeof size);
  if (size > file.size() - sizeof size) fail("it is cut short; copy it again");
  const JsonNode header =
      JsonNode::parse(file.substr(sizeof size, size), "a safetensors header", 16 << 20);
  const std::string_view bytes = file.substr(sizeof size + size);
  CheckpointData data;
  for (const std::string& name : header.keys()) {
    if (name == "__metadata__") continue;
    const JsonNode entry = header[name];
    StoredWeights weights{find_weight_type(&WeightType::safetensors_name, entry["dtype"].text())};
    if (weights.type == nullptr) continue;
    for (const JsonNode& extent : entry["shape"].items(true))
      weights.shape.push_back(extent.integer(0, 1 << 30));
    const std::vector<JsonNode> ends = entry["data_offsets"].items();
    const double begin = ends.front().number(0, 0x1p50);
    const double end = ends.back().number(begin, 0x1p50);
    if (end > static_cast<double>(bytes.size())) fail("it is cut short; copy it again");
    weights.storage =
        bytes.substr(static_cast<std::size_t>(begin), static_cast<std::size_t>(end - begin));
    data.weights[name] = std::move(weights);
  }
  return data;
}

}  // namespace pointmill

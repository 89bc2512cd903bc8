#include <array>

#include "base/fail.h"
#include "base/json_node.h"
#include "formats/named_arrays.h"

namespace pointmill {
namespace {

constexpr std::size_t most_json_bytes = 1 << 30;

std::string decode_base64(std::string_view text) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::array<int, 256> values{};
  values.fill(-1);
  for (int value = 0; const unsigned char digit : digits) values[digit] = value++;
  std::string bytes;
  bytes.reserve(text.size() / 4 * 3);
  unsigned bits = 0;
  int held = 0;
  for (const unsigned char digit : text.substr(0, text.find_last_not_of('=') + 1)) {
    if (values[digit] < 0) fail("it is not base64; save it again with a current Polygraphy");
    bits = bits << 6 | values[digit];
    held += 6;
    if (held < 8) continue;
    held -= 8;
    bytes.push_back(static_cast<char>(bits >> held));
  }
  return bytes;
}

NpyView decode_array(const JsonNode& node) {
  if (node.has("tensor")) fail("it is a PyTorch tensor; save tensor.numpy() instead");
  if (!node.has("array")) fail("it is not a NumPy array as Polygraphy's save_json writes one");
  const auto bytes = std::make_shared<std::string>(decode_base64(node["array"].text()));
  return {*bytes, bytes};
}

}  // namespace

bool is_json(std::string_view file) {
  const std::size_t start = file.find_first_not_of(" \t\r\n\xEF\xBB\xBF\xFF\xFE");
  return start != std::string_view::npos && (file[start] == '[' || file[start] == '{');
}

std::vector<NamedArrays> parse_polygraphy(std::string_view file) {
  const JsonNode root = JsonNode::parse(file, "Polygraphy's input data", most_json_bytes);
  std::vector<NamedArrays> batches;
  for (const JsonNode& batch : root.is_object() ? std::vector{root} : root.items()) {
    NamedArrays& arrays = batches.emplace_back();
    for (const std::string& name : batch.keys()) {
      try {
        arrays.emplace(name, decode_array(batch[name]));
      } catch (const Error& error) {
        fail("{:?} of batch {}: {}", name, batches.size(), error.what());
      }
    }
  }
  return batches;
}

}  // namespace pointmill

#include "base/json_node.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "base/fail.h"

namespace pointmill {

using nlohmann::json;

JsonNode JsonNode::parse(std::string_view text, std::string_view kind, std::size_t max_bytes) {
  constexpr int max_depth = 8;
  if (text.size() > max_bytes) fail("{} is a JSON file of {} bytes at most", kind, max_bytes);
  // Left alone, the parser would keep the last of two equal keys without a word.
  std::vector<std::set<std::string>> keys;
  const auto check = [&](int depth, json::parse_event_t event, const json& value) {
    if (depth > max_depth) fail("it is nested too deeply for {}", kind);
    if (event == json::parse_event_t::object_start) keys.emplace_back();
    if (event == json::parse_event_t::object_end) keys.pop_back();
    if (event == json::parse_event_t::key && !keys.back().insert(value.get<std::string>()).second) {
      fail("the key '{}' appears twice", value.get<std::string>());
    }
    return true;
  };
  JsonNode root;
  root.path_ = kind;
  root.is_root_ = true;
  try {
    root.value_ = std::make_shared<json>(json::parse(text, check, true, /*ignore_comments=*/true));
  } catch (const json::exception& error) {
    const std::string_view message = error.what();
    fail("it is not JSON in UTF-8: {:.200}", message.substr(message.find("] ") + 2));
  }
  return root;
}

JsonNode JsonNode::child(const json& value, std::string path) const {
  JsonNode node;
  node.value_ = {value_, &value};
  node.path_ = std::move(path);
  return node;
}

std::string JsonNode::path_of(const std::string& key) const {
  return is_root_ ? key : path_ + "." + key;
}

void JsonNode::expected(std::string_view what) const {
  fail("{} must be {}, not {:.60}", is_root_ ? path_ : "'" + path_ + "'", what,
       value_->dump(-1, ' ', true));
}

bool JsonNode::is_list() const { return value_->is_array(); }

bool JsonNode::is_object() const { return value_->is_object(); }

std::vector<std::string> JsonNode::keys() const {
  if (!is_object()) expected("an object");
  std::vector<std::string> found;
  for (const auto& item : value_->items()) found.push_back(item.key());
  return found;
}

void JsonNode::allow_keys(std::initializer_list<std::string_view> allowed) const {
  for (const std::string& key : keys()) {
    if (std::ranges::find(allowed, key) != allowed.end()) continue;
    fail("the key '{}' is unknown; the keys there are: {}", path_of(key), fmt::join(allowed, ", "));
  }
}

bool JsonNode::has(const std::string& key) const { return value_->contains(key); }

JsonNode JsonNode::operator[](const std::string& key) const {
  if (!has(key)) fail("the key '{}' is missing", path_of(key));
  return child((*value_)[key], path_of(key));
}

std::vector<JsonNode> JsonNode::items(bool may_be_empty) const {
  if (!value_->is_array() || (value_->empty() && !may_be_empty)) {
    expected(may_be_empty ? "a list" : "a list that is not empty");
  }
  std::vector<JsonNode> nodes;
  for (const json& item : *value_) {
    nodes.push_back(child(item, fmt::format("{}[{}]", path_, nodes.size())));
  }
  return nodes;
}

double JsonNode::number(double lowest, double highest, std::string_view kind) const {
  if (!value_->is_number() || value_->get<double>() < lowest || value_->get<double>() > highest) {
    expected(fmt::format("{} from {} to {}", kind, lowest, highest));
  }
  return value_->get<double>();
}

int JsonNode::integer(int lowest, int highest) const {
  const double found = number(lowest, highest, "a whole number");
  if (found != std::floor(found)) expected("a whole number");
  return static_cast<int>(found);
}

std::string JsonNode::text(bool may_be_empty) const {
  if (!value_->is_string() || (value_->get<std::string>().empty() && !may_be_empty)) {
    expected("a name in quotes");
  }
  return value_->get<std::string>();
}

std::string JsonNode::dump() const { return value_->dump(); }

std::string json_quoted(const std::string& text) {
  return json(text).dump(-1, ' ', false, json::error_handler_t::replace);
}

}  // namespace pointmill

#pragma once

#include <initializer_list>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace pointmill {

/// A value in a JSON file that people edit. It knows where it is, for messages.
class JsonNode {
 public:
  /// Takes comments, and refuses a key that appears twice. `kind` is such as "a recipe".
  static JsonNode parse(std::string_view text, std::string_view kind, std::size_t max_bytes);

  [[noreturn]] void expected(std::string_view what) const;

  bool is_object() const;
  bool is_list() const;
  void allow_keys(std::initializer_list<std::string_view> allowed) const;
  std::vector<std::string> keys() const;
  bool has(const std::string& key) const;
  JsonNode operator[](const std::string& key) const;

  /// Of a list that is not empty, unless that is allowed.
  std::vector<JsonNode> items(bool may_be_empty = false) const;
  double number(double lowest, double highest, std::string_view kind = "a number") const;
  int integer(int lowest, int highest) const;
  std::string text(bool may_be_empty = false) const;
  /// As JSON, without comments or spaces.
  std::string dump() const;

 private:
  JsonNode child(const nlohmann::json& value, std::string path) const;
  std::string path_of(const std::string& key) const;

  std::shared_ptr<const nlohmann::json> value_;  ///< It keeps the whole document.
  std::string path_;                             ///< For the root, its kind.
  bool is_root_ = false;
};

/// As a JSON string. Bytes that are not UTF-8 become U+FFFD.
std::string json_quoted(const std::string& text);

}  // namespace pointmill

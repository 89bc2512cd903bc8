#include "json.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace pointmill::cli {

// A file name need not be UTF-8, but JSON must be.
Json::Json(const std::string& text)
    : text_(nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)) {}

Json::Json(double number) : text_(nlohmann::json(number).dump()) {}

Json Json::object(const Members& members) {
  std::string text;
  for (const auto& [key, value] : members) {
    text += fmt::format("{}{}: {}", text.empty() ? "" : ", ", Json(key).text_, value.text_);
  }
  Json json;
  json.text_ = "{" + text + "}";
  return json;
}

void Json::print() const { fmt::print("{}\n", text_); }

}  // namespace pointmill::cli

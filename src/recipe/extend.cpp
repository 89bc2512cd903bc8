#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/json_node.h"
#include "recipe/recipe.h"

namespace pointmill {
namespace {

/// Each value is JSON.
using JsonMembers = std::map<std::string, std::string>;

JsonMembers members_of(const JsonNode& node) {
  JsonMembers members;
  for (const std::string& key : node.keys()) members[key] = node[key].dump();
  return members;
}

std::string json_object(const JsonMembers& members) {
  std::vector<std::string> pairs;
  for (const auto& [key, value] : members) pairs.push_back(json_quoted(key) + ":" + value);
  return fmt::format("{{{}}}", fmt::join(pairs, ","));
}

}  // namespace

RecipeData extend_recipe(const RecipeData& base, const RecipeData& changes) {
  const JsonNode old = JsonNode::parse(base.json, "a recipe", base.json.size());
  const JsonNode given = JsonNode::parse(changes.json, "a recipe", changes.json.size());
  JsonMembers members = members_of(old);
  std::vector<std::string> assumed = base.assumed;
  if (given.has("classes") || given.has("values") || given.has("output")) {
    for (const char* key : {"classes", "values", "output"}) members.erase(key);
    std::erase(assumed, "classes");
  }
  for (const auto& [key, value] : members_of(given)) {
    std::erase(assumed, key);
    members[key] = value;
    if (!given[key].is_object() || !old.has(key) || !old[key].is_object()) continue;
    JsonMembers inner = members_of(given[key]);
    for (const auto& entry : inner) std::erase(assumed, key + "." + entry.first);
    inner.merge(members_of(old[key]));
    members[key] = json_object(inner);
  }
  for (const char* key : {"extends", "name", "assumed"}) members.erase(key);
  for (std::string& key : assumed) key = json_quoted(key);
  if (!assumed.empty()) members["assumed"] = fmt::format("[{}]", fmt::join(assumed, ","));
  RecipeData recipe = parse_recipe(json_object(members));
  recipe.name = changes.name;
  return recipe;
}

}  // namespace pointmill

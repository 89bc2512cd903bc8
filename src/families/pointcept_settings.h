#pragma once

#include <filesystem>
#include <optional>

#include "base/json_node.h"

namespace pointmill::families {

/// What Pointcept's config.py says of a PT-v3m1 backbone, as the keys of a config.json. Those of
/// `own` win. Nothing if it is for another backbone.
std::optional<JsonNode> settings_in_config(const std::filesystem::path& config,
                                           const std::optional<JsonNode>& own);

}  // namespace pointmill::families

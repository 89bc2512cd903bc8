#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "pointmill/error.h"

namespace pointmill {

class Engine;

namespace detail {
struct ScanAccess;
}
struct RecipeData;

struct ClassInfo {
  std::string name;
  std::array<std::uint8_t, 3> colour{};  ///< Red, green and blue.
};

/// What a model file does not say about labelling a scan: features, tiling, votes and classes.
/// Immutable: copies share it.
class Recipe {
 public:
  /// The name of a preset, such as "s3dis", or the path of a JSON file.
  static Recipe load(const std::string& name_or_file);
  /// The one that the engine was built with, else the preset with the model's numbers of inputs and
  /// classes. Throws if there is neither.
  static Recipe default_for(const Engine& engine);
  /// The same from the model's file, which is read sooner than an engine is built.
  static Recipe default_for(const std::filesystem::path& model);

  const std::string& name() const;
  /// In the order of the model's scores.
  const std::vector<ClassInfo>& classes() const;

 private:
  friend struct detail::ScanAccess;
  Recipe() = default;
  std::shared_ptr<const RecipeData> data_;
};

}  // namespace pointmill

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
  /// The name of a preset, such as "s3dis", the path of a JSON file or of Pointcept's config.py, or
  /// JSON itself.
  static Recipe load(const std::string& name_or_file);
  /// The one that the engine was built with or that its config.py gives, else the preset with the
  /// model's numbers of inputs and classes. Throws if there is none.
  static Recipe default_for(const Engine& engine);
  /// The same from the model's file, which is read sooner than an engine is built.
  static Recipe default_for(const std::filesystem::path& model);

  /// With what it leaves to the model: `pointcept`, a config.py and a recipe that extends another
  /// leave something. Any other stays as it is, and then the model's file is not read.
  Recipe fitted_to(const Engine& engine) const;
  Recipe fitted_to(const std::filesystem::path& model) const;

  const std::string& name() const;
  /// In the order of the model's scores.
  const std::vector<ClassInfo>& classes() const;

 private:
  friend struct detail::ScanAccess;
  Recipe() = default;
  std::shared_ptr<const RecipeData> data_;
};

}  // namespace pointmill

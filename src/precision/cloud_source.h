#pragma once

#include <array>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "base/thread_pool.h"
#include "formats/point_table.h"
#include "pointmill/build.h"
#include "precision/samples.h"
#include "recipe/recipe.h"

namespace pointmill {

/// The clouds of one mapped file, which are read one at a time.
class CloudSource {
 public:
  /// Consecutive clouds.
  struct Run {
    std::int64_t first = 0;
    std::int64_t count = 0;
  };

  virtual ~CloudSource() = default;

  virtual std::int64_t clouds() const = 0;
  virtual std::int64_t mean_size() const = 0;
  /// The clouds to calibrate on, and others that do not overlap them. Either may be empty.
  virtual std::array<Run, 2> split() const = 0;
  /// Adds the finite points of a cloud, if it has any. An array's are thinned to `most_points`.
  virtual void append(std::int64_t cloud, std::int64_t most_points, Samples& samples) = 0;
  /// What was skipped or assumed so far.
  virtual std::vector<std::string> notes() const = 0;
};

/// The recipe must fit the model. It and the pool must outlive the source.
std::unique_ptr<CloudSource> open_scan(const std::filesystem::path& file, const RecipeData& recipe,
                                       const CalibrationData& data, ThreadPool& pool);

/// The same for a recipe with a grid. Its clouds have at most `most_points`.
std::unique_ptr<CloudSource> open_voxels(const std::filesystem::path& file,
                                         const RecipeData& recipe, const CalibrationData& data,
                                         std::int64_t most_points, ThreadPool& pool);

/// Ends a cloud whose inputs have been added, with the true classes of these rows.
void close_cloud(const PointTable& table, Points rows, const RecipeData& recipe, Samples& samples);

/// Its offset and other inputs are those of `data`.
std::unique_ptr<CloudSource> open_array(const std::filesystem::path& file,
                                        const CalibrationData& data, const Program& program);

/// Empty if the file is not a plain NPY array.
std::vector<std::int64_t> array_shape(const std::filesystem::path& file);

}  // namespace pointmill

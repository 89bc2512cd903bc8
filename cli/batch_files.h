#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "commands.h"
#include "pointmill/array.h"
#include "pointmill/engine.h"

namespace pointmill::cli {

/// Every file that the arguments name. Opens none.
std::vector<std::string> files_of(const BatchArguments& arguments);

/// A batch read from NPY files.
class BatchFiles {
 public:
  explicit BatchFiles(const BatchArguments& arguments);

  /// Checks the arrays' shapes against the engine's inputs. The view lives as long as this object.
  BatchView view_for(const Engine& engine) const;

  const std::vector<std::int64_t>& points_shape() const { return points_.array.shape; }

 private:
  struct Input {
    std::string name;
    std::string file;
    Array<float> array;
  };

  Input points_;
  std::vector<Input> others_;
  std::vector<std::int64_t> offset_;
};

}  // namespace pointmill::cli

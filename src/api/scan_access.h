#pragma once

#include <memory>
#include <utility>

#include "formats/point_table.h"
#include "pointmill/recipe.h"
#include "pointmill/scan.h"
#include "recipe/recipe.h"

namespace pointmill {

/// The library's own way into a Scan or a Recipe.
struct detail::ScanAccess {
  static const PointTable& data(const Scan& scan) { return *scan.data_; }
  static const RecipeData& data(const Recipe& recipe) { return *recipe.data_; }

  template <typename Handle, typename Data>
  static Handle wrap(Data data) {
    Handle handle;
    handle.data_ = std::make_shared<const Data>(std::move(data));
    return handle;
  }
};

}  // namespace pointmill

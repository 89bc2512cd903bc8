#pragma once

#include <memory>
#include <utility>

#include "formats/point_table.h"
#include "pointmill/label.h"
#include "pointmill/recipe.h"
#include "pointmill/scan.h"
#include "recipe/recipe.h"

namespace pointmill {

/// The library's own way into a Scan, a Recipe or a PreparedScan.
struct detail::ScanAccess {
  static const PointTable& data(const Scan& scan) { return *scan.data_; }
  static const RecipeData& data(const Recipe& recipe) { return *recipe.data_; }
  static const PreparedScan::Data& data(const PreparedScan& scan) { return *scan.data_; }

  template <typename Handle, typename Data>
  static Handle wrap(Data data) {
    Handle handle;
    handle.data_ = std::make_shared<const Data>(std::move(data));
    return handle;
  }
};

}  // namespace pointmill

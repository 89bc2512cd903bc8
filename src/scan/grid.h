#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "base/thread_pool.h"
#include "batch/draw.h"
#include "formats/point_table.h"
#include "recipe/recipe.h"
#include "scan/survey.h"

namespace pointmill {

/// Consecutive places in `Grid::order`.
struct Places {
  std::uint32_t first = 0;
  std::uint32_t last = 0;  ///< One past the end.

  std::uint32_t size() const { return last - first; }
};

struct Window {
  int column = 0;
  int row = 0;
  std::int64_t size = 0;
  std::vector<Places> members;  ///< Ascending.
};

/// The finite points, sorted once into cells whose points lie in the same windows. Only occupied
/// cells and windows exist, so empty space costs nothing.
struct Grid {
  std::array<draw::Axis, 2> axes{};
  std::array<int, 2> counts{};       ///< Of windows along x and y, empty ones included.
  std::vector<std::uint32_t> order;  ///< The index among the finite points of each place.
  std::vector<Window> windows;       ///< Row by row.
};

/// `fields` and `survey` start with x and y. Errors do not name the scan.
Grid make_grid(std::span<const Field> fields, const Survey& survey, const Tiling& tiling,
               ThreadPool& pool);

}  // namespace pointmill

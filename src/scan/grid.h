#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/thread_pool.h"
#include "batch/draw.h"

namespace pointmill {

class TiledScan;

/// A square kilometre of half-metre cells. It bounds the memory of a scan in the wrong units.
constexpr std::size_t max_cells = 1 << 22;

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
  /// The index among the finite points of each place. Empty if a GPU holds it.
  std::vector<std::uint32_t> order;
  std::vector<Window> windows;  ///< Row by row.
};

/// Sorts on the host.
Grid make_grid(const TiledScan& scan, ThreadPool& pool);

/// `cells` are all that are occupied, in the order of their places.
std::vector<Window> find_windows(const TiledScan& scan, std::span<const draw::PlacedCell> cells);

/// Throws past `max_cells`.
void check_cells(const TiledScan& scan, std::size_t cells);

}  // namespace pointmill

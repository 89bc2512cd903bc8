#include "scan/grid.h"

#include <algorithm>
#include <array>
#include <map>
#include <unordered_map>
#include <utility>

#include "base/fail.h"
#include "base/large_vector.h"
#include "scan/blocks.h"
#include "scan/tiled_scan.h"

namespace pointmill {
namespace {

/// The points of a cell that are in one part.
struct Share {
  draw::Cell cell{};
  std::uint32_t size = 0;
  std::uint32_t next = 0;  ///< Where its next point goes.

  std::uint64_t key() const { return draw::key_of(cell); }
};

/// A stretch of the finite points, which one thread sorts.
struct Part {
  std::int64_t first = 0;
  std::int64_t last = 0;
  std::vector<Share> shares;
};

/// Counts the part's points in each cell, and notes in `share_of` which of its shares each is in.
void find_shares(const TiledScan& scan, Part& part, std::span<std::uint32_t> share_of) {
  std::unordered_map<std::uint64_t, std::uint32_t> known;
  std::array<std::array<double, strip_points>, 2> values{};
  const auto span_of = [&](int axis, std::size_t point) {
    return draw::find_span(scan.axes()[axis], values[axis][point] - scan.axes()[axis].lowest);
  };
  for (std::int64_t first = part.first; first < part.last; first += strip_points) {
    const auto rows = scan.rows().subspan(first, std::min(strip_points, part.last - first));
    for (int axis = 0; axis < 2; ++axis) scan.fields()[axis].gather(rows, values[axis].data());
    for (std::size_t point = 0; point < rows.size(); ++point) {
      const Share share{{span_of(0, point), span_of(1, point)}};
      const auto [entry, is_new] = known.try_emplace(share.key(), part.shares.size());
      if (is_new) part.shares.push_back(share);
      ++part.shares[entry->second].size;
      share_of[first + point] = entry->second;
    }
    check_cells(scan, part.shares.size());
  }
}

/// Gives each share its first place, and returns the whole cells in order.
std::vector<draw::PlacedCell> place_shares(std::vector<Part>& parts) {
  std::vector<Share*> shares;
  for (Part& part : parts) {
    for (Share& share : part.shares) shares.push_back(&share);
  }
  std::ranges::stable_sort(shares, {}, &Share::key);
  std::vector<draw::PlacedCell> cells;
  for (std::uint32_t next = 0; Share * share : shares) {
    if (cells.empty() || draw::key_of(cells.back().cell) != share->key()) {
      cells.push_back({share->cell, next});
    }
    share->next = next;
    next += share->size;
  }
  return cells;
}

}  // namespace

Grid make_grid(const TiledScan& scan, ThreadPool& pool) {
  // A stable counting sort, so the order is the same for any number of parts.
  const std::int64_t points = std::ssize(scan.rows());
  std::vector<Part> parts(std::min<std::int64_t>(pool.threads(), count_blocks(points)));
  std::vector<std::uint32_t> share_of = large_vector<std::uint32_t>(points);
  pool.for_each(std::ssize(parts), [&](std::int64_t number, int /*thread*/) {
    const std::int64_t count = std::ssize(parts);
    parts[number] = {points * number / count, points * (number + 1) / count};
    find_shares(scan, parts[number], share_of);
  });
  Grid grid{.windows = find_windows(scan, place_shares(parts))};
  grid.order = large_vector<std::uint32_t>(points);
  pool.for_each(std::ssize(parts), [&](std::int64_t number, int /*thread*/) {
    Part& part = parts[number];
    for (std::int64_t index = part.first; index < part.last; ++index) {
      grid.order[part.shares[share_of[index]].next++] = static_cast<std::uint32_t>(index);
    }
  });
  return grid;
}

std::vector<Window> find_windows(const TiledScan& scan, std::span<const draw::PlacedCell> cells) {
  check_cells(scan, cells.size());
  std::map<std::pair<int, int>, Window> found;
  for (std::size_t index = 0; index < cells.size(); ++index) {
    const auto [cell, first] = cells[index];
    const std::uint32_t last =
        index + 1 < cells.size() ? cells[index + 1].first_place : scan.rows().size();
    for (int row = cell.y.first; row <= cell.y.last; ++row) {
      for (int column = cell.x.first; column <= cell.x.last; ++column) {
        Window& window = found.try_emplace({row, column}, Window{column, row}).first->second;
        if (window.members.empty() || window.members.back().last != first) {
          window.members.push_back({first});
        }
        window.members.back().last = last;
        window.size += last - first;
      }
    }
    check_cells(scan, found.size());
  }
  std::vector<Window> windows;
  windows.reserve(found.size());
  for (auto& [position, window] : found) windows.push_back(std::move(window));
  return windows;
}

void check_cells(const TiledScan& scan, std::size_t cells) {
  if (cells <= max_cells) return;
  scan.refuse(fmt::format("it occupies more than {} cells of the tiling; {}", max_cells,
                          TiledScan::remedy_for_size));
}

}  // namespace pointmill

#include "scan/grid.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>
#include <utility>

#include "base/fail.h"
#include "base/large_vector.h"
#include "scan/blocks.h"

namespace pointmill {
namespace {

constexpr double max_windows_on_axis = 1 << 30;
// A square kilometre of half-metre cells. It bounds the memory of a scan in the wrong units.
constexpr std::size_t max_cells = 1 << 22;
constexpr const char* remedy = "remove stray points, and check that its units are the recipe's";

/// The windows along one axis that hold a point.
struct Span {
  int first;
  int last;  ///< Inclusive.
};

Span find_span(const draw::Axis& axis, int count, double position) {
  // Start from a guess, and let the exact test decide.
  const auto guess = [&](double start) {
    return static_cast<int>(std::clamp(start / axis.stride, 0.0, count - 1.0));
  };
  Span span{guess(position - axis.window - axis.margin), guess(position + axis.margin)};
  while (span.first + 1 < count && draw::side(axis, span.first, position) > 0) ++span.first;
  while (span.last + 1 < count && draw::side(axis, span.last + 1, position) >= 0) ++span.last;
  while (span.last > span.first && draw::side(axis, span.last, position) < 0) --span.last;
  // With no margin, rounding can leave a point between two windows. It joins the second.
  return {span.first, std::max(span.first, span.last)};
}

struct Cell {
  Span x{};
  Span y{};
  std::uint32_t size = 0;
  std::uint32_t next = 0;  ///< Where its next point goes.

  /// Both ends of a span only rise with the position, so their sum tells spans apart.
  std::uint64_t key() const {
    return static_cast<std::uint64_t>(y.first + y.last) << 32 |
           static_cast<unsigned>(x.first + x.last);
  }
};

void check_cells(std::size_t cells) {
  if (cells > max_cells)
    fail("it occupies more than {} cells of the tiling; {}", max_cells, remedy);
}

void lay_out_axes(Grid& grid, const Survey& survey, const Tiling& tiling) {
  for (int axis = 0; axis < 2; ++axis) {
    const double extent = survey.bounds[axis].extent();
    const double count = std::max(1.0, std::ceil((extent - tiling.window) / tiling.stride) + 1);
    if (count > max_windows_on_axis) fail("it spans {:.3g} in {}; {}", extent, "xy"[axis], remedy);
    grid.axes[axis] = {extent, tiling.window, tiling.stride, tiling.margin};
    grid.counts[axis] = static_cast<int>(count);
  }
}

std::vector<Window> find_windows(const std::vector<Cell>& cells) {
  std::map<std::pair<int, int>, Window> found;
  for (const Cell& cell : cells) {
    for (int row = cell.y.first; row <= cell.y.last; ++row) {
      for (int column = cell.x.first; column <= cell.x.last; ++column) {
        Window& window = found.try_emplace({row, column}, Window{column, row}).first->second;
        if (window.members.empty() || window.members.back().last != cell.next) {
          window.members.push_back({cell.next, cell.next});
        }
        window.members.back().last += cell.size;
        window.size += cell.size;
      }
    }
    check_cells(found.size());
  }
  std::vector<Window> windows;
  windows.reserve(found.size());
  for (auto& [position, window] : found) windows.push_back(std::move(window));
  return windows;
}

/// A stretch of the finite points, which one thread sorts.
struct Part {
  std::int64_t first = 0;
  std::int64_t last = 0;
  std::vector<Cell> cells;
};

/// Counts the part's points in each cell, and notes in `cell_of` which of its cells each is in.
void find_cells(const Grid& grid, std::span<const Field> fields, const Survey& survey, Part& part,
                std::span<std::uint32_t> cell_of) {
  std::unordered_map<std::uint64_t, std::uint32_t> known;
  std::array<std::array<double, strip_points>, 2> values{};
  const auto span_of = [&](int axis, std::size_t point) {
    return find_span(grid.axes[axis], grid.counts[axis],
                     values[axis][point] - survey.bounds[axis].min);
  };
  for (std::int64_t first = part.first; first < part.last; first += strip_points) {
    const auto rows =
        std::span(survey.rows).subspan(first, std::min(strip_points, part.last - first));
    for (int axis = 0; axis < 2; ++axis) fields[axis].gather(rows, values[axis].data());
    for (std::size_t point = 0; point < rows.size(); ++point) {
      const Cell cell{span_of(0, point), span_of(1, point)};
      const auto [entry, is_new] = known.try_emplace(cell.key(), part.cells.size());
      if (is_new) part.cells.push_back(cell);
      ++part.cells[entry->second].size;
      cell_of[first + point] = entry->second;
    }
    check_cells(part.cells.size());
  }
}

/// Gives each part's share of each cell its first place, and returns the whole cells in order.
std::vector<Cell> place_cells(std::vector<Part>& parts) {
  std::vector<Cell*> shares;
  for (Part& part : parts) {
    for (Cell& cell : part.cells) shares.push_back(&cell);
  }
  std::ranges::stable_sort(shares, {}, &Cell::key);
  std::vector<Cell> cells;
  for (std::uint32_t next = 0; Cell * share : shares) {
    share->next = next;
    next += share->size;
    if (cells.empty() || cells.back().key() != share->key()) {
      cells.push_back(*share);
    } else {
      cells.back().size += share->size;
    }
  }
  check_cells(cells.size());
  return cells;
}

}  // namespace

Grid make_grid(std::span<const Field> fields, const Survey& survey, const Tiling& tiling,
               ThreadPool& pool) {
  Grid grid;
  lay_out_axes(grid, survey, tiling);

  // A stable counting sort, so the order is the same for any number of parts.
  const std::int64_t points = std::ssize(survey.rows);
  std::vector<Part> parts(std::min<std::int64_t>(pool.threads(), count_blocks(points)));
  std::vector<std::uint32_t> cell_of = large_vector<std::uint32_t>(points);
  pool.for_each(std::ssize(parts), [&](std::int64_t number, int /*thread*/) {
    const std::int64_t count = std::ssize(parts);
    parts[number] = {points * number / count, points * (number + 1) / count};
    find_cells(grid, fields, survey, parts[number], cell_of);
  });
  grid.windows = find_windows(place_cells(parts));
  grid.order = large_vector<std::uint32_t>(points);
  pool.for_each(std::ssize(parts), [&](std::int64_t number, int /*thread*/) {
    Part& part = parts[number];
    for (std::int64_t index = part.first; index < part.last; ++index) {
      grid.order[part.cells[cell_of[index]].next++] = static_cast<std::uint32_t>(index);
    }
  });
  return grid;
}

}  // namespace pointmill

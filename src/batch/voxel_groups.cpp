#include "batch/voxel_groups.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "base/arithmetic.h"
#include "base/fail.h"
#include "base/large_vector.h"

namespace pointmill {
namespace {

constexpr std::int64_t share_points = 1 << 14;
constexpr int most_digit_bits = 11;

/// Calls `task(share, first, last)` in parallel.
template <typename Task>
void for_each_share(ThreadPool& pool, std::int64_t points, const Task& task) {
  pool.for_each(divide_up(points, share_points), [&](std::int64_t share, int /*thread*/) {
    task(share, share * share_points, std::min(points, (share + 1) * share_points));
  });
}

/// Without std::floor, which is a call unless the build may assume SSE 4.1.
std::int64_t cell_at(double coordinate, double size) {
  const double place = coordinate / size;
  const auto whole = static_cast<std::int64_t>(place);
  return whole - (place < static_cast<double>(whole) ? 1 : 0);
}

/// The lowest and the highest cell on each axis.
template <typename Real>
std::array<GridCell, 2> corner_cells(std::span<const Real> coordinates, double size,
                                     ThreadPool& pool, std::int64_t first_point) {
  const std::int64_t points = std::ssize(coordinates) / 3;
  const double reach = std::min(0x1p53 * size, std::numeric_limits<double>::max());
  std::vector<std::array<GridCell, 2>> found(divide_up(points, share_points));
  for_each_share(pool, points, [&](std::int64_t share, std::int64_t first, std::int64_t last) {
    std::array least{reach, reach, reach};
    std::array most{-reach, -reach, -reach};
    for (std::int64_t point = first; point < last; ++point) {
      for (int axis = 0; axis < 3; ++axis) {
        const double value = coordinates[point * 3 + axis];
        if (!(std::abs(value) < reach)) {
          fail(
              "point {} has the coordinate {}, which lies in no voxel of size {}; remove that "
              "point",
              first_point + point, value, size);
        }
        least[axis] = std::min(least[axis], value);
        most[axis] = std::max(most[axis], value);
      }
    }
    for (int axis = 0; axis < 3; ++axis) {
      found[share][0][axis] = cell_at(least[axis], size);
      found[share][1][axis] = cell_at(most[axis], size);
    }
  });
  auto [lowest, highest] = found.front();
  for (const auto& [low, high] : found) {
    for (int axis = 0; axis < 3; ++axis) {
      lowest[axis] = std::min(lowest[axis], low[axis]);
      highest[axis] = std::max(highest[axis], high[axis]);
    }
  }
  return {lowest, highest};
}

/// A stable radix sort by so many bits, from `first_bit` up.
void sort_by_bits(std::vector<std::uint64_t>& items, int first_bit, int bits, ThreadPool& pool) {
  if (bits == 0) return;
  const std::int64_t size = std::ssize(items);
  const int digit_bits = divide_up(bits, divide_up(bits, most_digit_bits));
  const std::size_t digits = std::size_t{1} << digit_bits;
  std::vector<std::uint64_t> sorted = large_vector<std::uint64_t>(size);
  std::vector<std::uint32_t> places;
  for (int shift = first_bit; shift < first_bit + bits; shift += digit_bits) {
    places.assign(divide_up(size, share_points) * digits, 0);
    const auto for_each_item = [&](const auto& visit) {
      for_each_share(pool, size, [&](std::int64_t share, std::int64_t first, std::int64_t last) {
        std::uint32_t* own = &places[share * digits];
        for (const std::uint64_t item : std::span(items).subspan(first, last - first)) {
          visit(item, own[item >> shift & (digits - 1)]);
        }
      });
    };
    for_each_item([](std::uint64_t /*item*/, std::uint32_t& count) { ++count; });
    std::uint32_t total = 0;
    for (std::size_t digit = 0; digit < digits; ++digit) {
      for (std::size_t at = digit; at < places.size(); at += digits) {
        total += std::exchange(places[at], total);
      }
    }
    for_each_item([&](std::uint64_t item, std::uint32_t& place) { sorted[place++] = item; });
    items.swap(sorted);
  }
}

/// Each item has a cell's x, y and z in so many `bits`, and then the point's number.
VoxelGroups unpack_groups(std::span<const std::uint64_t> items, const std::array<int, 3>& bits,
                          int point_bits, ThreadPool& pool) {
  const std::int64_t points = std::ssize(items);
  const auto opens = [&](std::int64_t at) {
    return at == 0 || (items[at] ^ items[at - 1]) >> point_bits != 0;
  };
  std::vector<std::int64_t> before(divide_up(points, share_points) + 1);
  for_each_share(pool, points, [&](std::int64_t share, std::int64_t first, std::int64_t last) {
    std::int64_t count = 0;
    for (std::int64_t at = first; at < last; ++at) count += opens(at) ? 1 : 0;
    before[share + 1] = count;
  });
  std::partial_sum(before.begin(), before.end(), before.begin());
  VoxelGroups groups{large_vector<GridCell>(before.back()), large_vector<std::uint32_t>(points),
                     large_vector<std::uint32_t>(before.back() + 1, points)};
  for_each_share(pool, points, [&](std::int64_t share, std::int64_t first, std::int64_t last) {
    for (std::int64_t at = first, voxel = before[share]; at < last; ++at) {
      std::uint64_t rest = items[at];
      const auto take = [&](int count) {
        return std::exchange(rest, rest >> count) & ((std::uint64_t{1} << count) - 1);
      };
      groups.points[at] = take(point_bits);
      if (!opens(at)) continue;
      for (const int axis : {2, 1, 0}) groups.cells[voxel][axis] = take(bits[axis]);
      groups.starts[voxel++] = at;
    }
  });
  return groups;
}

/// For cells that are too far apart to share 64 bits with a point's number.
VoxelGroups compare_cells(const std::vector<GridCell>& cells) {
  VoxelGroups groups{.points = std::vector<std::uint32_t>(cells.size())};
  std::iota(groups.points.begin(), groups.points.end(), 0);
  std::ranges::stable_sort(groups.points, {}, [&](std::uint32_t point) { return cells[point]; });
  for (std::uint32_t at = 0; at < cells.size(); ++at) {
    const GridCell& cell = cells[groups.points[at]];
    if (at > 0 && cell == groups.cells.back()) continue;
    groups.cells.push_back(cell);
    groups.starts.push_back(at);
  }
  groups.starts.push_back(cells.size());
  return groups;
}

}  // namespace

template <typename Real>
VoxelGroups group_by_voxel(std::span<const Real> coordinates, double size, ThreadPool& pool,
                           std::int64_t first_point) {
  const std::int64_t points = std::ssize(coordinates) / 3;
  if (points == 0) return {.starts = {0}};
  const std::array<GridCell, 2> corners = corner_cells(coordinates, size, pool, first_point);
  const auto cell = [&](std::int64_t point, int axis) {
    return cell_at(coordinates[point * 3 + axis], size) - corners[0][axis];
  };
  const auto width = [](std::uint64_t most) { return static_cast<int>(std::bit_width(most)); };
  std::array<int, 3> bits{};
  for (int axis = 0; axis < 3; ++axis) bits[axis] = width(corners[1][axis] - corners[0][axis]);
  const int cell_bits = bits[0] + bits[1] + bits[2];
  const int point_bits = width(points - 1);
  if (cell_bits + point_bits > 64) {
    std::vector<GridCell> cells(points);
    for (std::int64_t at = 0; at < points; ++at)
      cells[at] = {cell(at, 0), cell(at, 1), cell(at, 2)};
    return compare_cells(cells);
  }
  std::vector<std::uint64_t> items = large_vector<std::uint64_t>(points);
  for_each_share(pool, points, [&](std::int64_t /*share*/, std::int64_t first, std::int64_t last) {
    for (std::int64_t point = first; point < last; ++point) {
      std::uint64_t key = 0;
      for (int axis = 0; axis < 3; ++axis) key = key << bits[axis] | cell(point, axis);
      items[point] = key << point_bits | point;
    }
  });
  sort_by_bits(items, point_bits, cell_bits, pool);
  return unpack_groups(items, bits, point_bits, pool);
}

template VoxelGroups group_by_voxel(std::span<const float>, double, ThreadPool&, std::int64_t);
template VoxelGroups group_by_voxel(std::span<const double>, double, ThreadPool&, std::int64_t);

}  // namespace pointmill

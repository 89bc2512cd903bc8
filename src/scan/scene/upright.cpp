// A bare box has no up. A room has: its floor and ceiling are two whole planes with little beside
// them, tables stand at a quarter of its height, and above head height there are only walls.

#include "scan/scene/upright.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "scan/frame.h"

namespace pointmill {
namespace {

constexpr int side = 24;
constexpr int slices = 20;
constexpr std::size_t least_points = 3000;

/// The slices from `first` to before `last`, as bits.
constexpr unsigned band(int first, int last) { return (1U << last) - (1U << first); }

/// How much a sample looks like a room with some axis up, by two measures.
struct Likeness {
  double sharp = 0;    ///< Tells best, but noise or a tilt can spoil it.
  double blurred = 0;  ///< Allows a floor or ceiling to spread over two slices.
  bool has_plane = false;
};

/// For each cell of the plan, a bit for each slice that has a point above it.
std::vector<unsigned> columns_of(std::span<const Spot> sample, const Box& box, int axis) {
  std::vector<unsigned> columns(std::size_t{side} * side);
  for (const Spot& spot : sample) {
    const auto bin = [&](int along, int bins) {
      const double share = (spot[along] - box[along].min) / box[along].extent();
      return static_cast<int>(std::clamp(share * bins, 0.0, bins - 1.0));
    };
    const int slice = bin(axis, slices);
    columns[bin((axis + 1) % 3, side) * side + bin((axis + 2) % 3, side)] |= 1U << slice;
  }
  std::erase(columns, 0U);
  return columns;
}

unsigned upside_down(unsigned bits) {
  unsigned turned = 0;
  for (int slice = 0; slice < slices; ++slice) turned = turned << 1 | (bits >> slice & 1);
  return turned;
}

/// `all` are the columns along the axis of `up`.
Likeness likeness(std::vector<unsigned> all, Axis up) {
  if (sign_of(up) < 0) std::ranges::transform(all, all.begin(), upside_down);
  std::vector<unsigned> open = all;
  std::erase_if(open, [](unsigned bits) { return std::popcount(bits & band(2, 18)) >= 12; });
  const auto share = [&](const std::vector<unsigned>& columns, int first, int last) {
    const auto meets = [&](unsigned bits) { return (bits & band(first, last)) != 0; };
    return static_cast<double>(std::ranges::count_if(columns, meets)) /
           static_cast<double>(all.size());
  };
  const auto cover = [&](int slice) { return share(all, slice, slice + 1); };

  std::vector<double> things;
  for (int slice = 1; slice < slices - 1; ++slice) things.push_back(share(open, slice, slice + 1));
  const double table = std::max({things[3], things[4], things[5]});
  std::ranges::sort(things);
  const double overhead = share(all, 10, 15);
  const double walls = overhead > 0 ? 1 - share(open, 10, 15) / overhead : 0;
  const double inside = table - things[things.size() / 2] + walls / 2;
  const auto ends = [](double one, double other) {
    return std::max(one, other) + std::min(one, other) / 2;
  };
  return {.sharp = inside + ends(cover(0), cover(19)) - 2 * (cover(1) + cover(18)),
          .blurred = inside + ends(share(all, 0, 2), share(all, 18, 20)) -
                     2 * (std::min(cover(1), cover(2)) + std::min(cover(17), cover(18))),
          .has_plane = std::max(cover(0), cover(19)) > std::max(0.45, 1.5 * cover(12))};
}

}  // namespace

Axis find_up(std::span<const Spot> sample) {
  if (sample.size() < least_points) return Axis::z;
  const Box box = bulk_of(sample);
  for (const Bounds& bounds : box) {
    if (!std::isnormal(bounds.extent())) return Axis::z;
  }
  const std::array columns{columns_of(sample, box, 0), columns_of(sample, box, 1),
                           columns_of(sample, box, 2)};
  const Likeness given = likeness(columns[2], Axis::z);
  Axis best = Axis::z;
  double highest = given.sharp;
  // The rarer a convention, the more it must win by. A bare corridor is the same upside down.
  using enum Axis;
  for (const auto& [up, margin] : {std::pair(y, 0.1), std::pair(minus_y, 0.22), std::pair(x, 0.2),
                                   std::pair(minus_x, 0.32), std::pair(minus_z, 0.25)}) {
    const Likeness other = likeness(columns[index_of(up)], up);
    if (!other.has_plane || other.sharp - margin <= highest) continue;
    if (other.blurred < given.blurred - 0.2) continue;
    best = up;
    highest = other.sharp - margin;
  }
  return best;
}

}  // namespace pointmill

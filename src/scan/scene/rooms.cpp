#include "scan/scene/rooms.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "base/fail.h"

namespace pointmill {
namespace {

// With fewer, a surface falls to pieces.
constexpr std::size_t points_in_cell = 8;
constexpr std::size_t max_cells = 1 << 21;

bool is_small(std::int64_t points, std::int64_t largest) {
  const std::int64_t handful = std::min<std::int64_t>(16, largest / 4);
  return points < std::clamp<std::int64_t>(largest / 100, handful, 10'000);
}

double overlap(const Bounds& one, const Bounds& other) {
  return std::min(one.max, other.max) - std::max(one.min, other.min);
}

}  // namespace

Rooms::Rooms(std::span<const Spot> sample, double least_cell, double least_height) {
  fit_cells(sample, least_cell);
  find_rooms(least_height);
}

Rooms::Rooms(const PointTable& table, const Outline& outline, double least_cell,
             double least_height) {
  fit_cells(outline.sample, least_cell);
  // All the points are denser than the sample, though not everywhere by as much.
  const double denser =
      static_cast<double>(outline.points) / static_cast<double>(outline.sample.size());
  cell_ = std::max(least_cell, cell_ / std::clamp(std::sqrt(denser) / 2, 1.0, 8.0));
  cells_.clear();
  for_each_spot(table, [&](std::uint32_t /*row*/, const Spot& spot) { add(spot); });
  find_rooms(least_height);
}

std::size_t Rooms::Hash::operator()(const Key& key) const noexcept {
  std::size_t hash = 0;
  for (const std::int64_t index : key) hash = hash * 0x9e3779b1 + static_cast<std::size_t>(index);
  return hash;
}

Rooms::Key Rooms::key_of(const Spot& spot) const {
  Key key{};
  for (int axis = 0; axis < 3; ++axis) {
    // Half a cell keeps a plane through the origin off the cells' faces.
    const double index = std::floor((spot[axis] - origin_[axis]) / cell_ + 0.5);
    key[axis] = static_cast<std::int64_t>(index < 0x1p60 ? std::max(index, -0x1p60) : 0x1p60);
  }
  return key;
}

void Rooms::add(const Spot& spot) {
  Cell& cell = cells_[key_of(spot)];
  cell.box = joined(cell.box, box_of(spot));
  ++cell.points;
  if (cells_.size() > max_cells) {
    fail("its points are scattered over more than {} cells of {:.3g}; remove its noise first",
         max_cells, cell_);
  }
}

void Rooms::fit_cells(std::span<const Spot> sample, double least_cell) {
  origin_ = sample[sample.size() / 2];
  for (cell_ = least_cell;;) {
    cells_.clear();
    for (const Spot& spot : sample) add(spot);
    // Eight cells meet at a corner, however large they are.
    if (cells_.size() <= std::max<std::size_t>(sample.size() / points_in_cell, 8)) return;
    cell_ *= cells_.size() > sample.size() / 2 ? 2 : 1.25;
  }
}

std::vector<Rooms::Room> Rooms::find_bodies() {
  std::vector<Room> bodies;
  std::vector<Key> pending;
  const auto reach = [&](const Key& key) {
    const auto found = cells_.find(key);
    if (found == cells_.end() || found->second.body >= 0) return;
    Cell& cell = found->second;
    cell.body = static_cast<int>(bodies.size()) - 1;
    bodies.back() = {joined(bodies.back().box, cell.box), bodies.back().points + cell.points};
    pending.push_back(key);
  };
  for (const auto& [start, cell] : cells_) {
    if (cell.body >= 0) continue;
    bodies.emplace_back();
    for (reach(start); !pending.empty();) {
      const Key key = pending.back();
      pending.pop_back();
      for (int step = 0; step < 27; ++step) {
        reach({key[0] + step % 3 - 1, key[1] + step / 3 % 3 - 1, key[2] + step / 9 - 1});
      }
    }
  }
  return bodies;
}

int Rooms::place(const Room& body, double least_height) {
  const bool small = !rooms_.empty() && is_small(body.points, rooms_.front().points);
  for (int index = 0; Room & room : rooms_) {
    const auto shares = [&](int axis, double share) {
      return overlap(room.box[axis], body.box[axis]) + cell_ / 2 >= share * body.box[axis].extent();
    };
    const bool inside = shares(0, 1) && shares(1, 1) && shares(2, 1);
    const bool storeys = std::min(room.box[2].extent(), body.box[2].extent()) >= least_height;
    if (inside || (!small && !storeys && shares(0, 0.7) && shares(1, 0.7))) {
      room = {joined(room.box, body.box), room.points + body.points};
      return index;
    }
    ++index;
  }
  if (small) {
    strays_ += body.points;
    return stray;
  }
  rooms_.push_back(body);
  return static_cast<int>(rooms_.size()) - 1;
}

void Rooms::find_rooms(double least_height) {
  const std::vector<Room> bodies = find_bodies();
  std::vector<std::size_t> order(bodies.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t index) {
    const Box& box = bodies[index].box;
    return std::tuple(-bodies[index].points, box[2].min, box[1].min, box[0].min);
  });
  std::vector<int> rooms(bodies.size());
  for (const std::size_t index : order) rooms[index] = place(bodies[index], least_height);
  for (auto& [key, cell] : cells_) cell.body = rooms[cell.body];
}

}  // namespace pointmill

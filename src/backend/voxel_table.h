#pragma once

// A hash table from keys to rows, for the host and the GPU. Rows are in the order of their keys, so
// one entry serves a brick of 4 by 4 by 4 voxels, and neighbours mostly share it.

#include "batch/voxel_keys.h"

namespace pointmill::voxel_keys {

constexpr int brick_bits = 6;

struct Brick {
  Key name;  ///< The keys' upper bits plus one, or 0 in a free entry.
  Key occupied;
  long long first_row;
};

POINTMILL_ANY_DEVICE int count_bits(Key bits) {
#ifdef __CUDA_ARCH__
  return __popcll(bits);
#else
  return __builtin_popcountll(bits);
#endif
}

POINTMILL_ANY_DEVICE Key brick_name(Key key) { return (key >> brick_bits) + 1; }

/// The brick that starts at a row. With keys that repeat, it still names only rows that exist.
POINTMILL_ANY_DEVICE Brick brick_at(const Key* keys, int row, int rows) {
  Brick brick{brick_name(keys[row]), 0, row};
  const int end = rows - row < 64 ? rows : row + 64;
  for (; row < end && brick_name(keys[row]) == brick.name; ++row) {
    brick.occupied |= Key{1} << (keys[row] & 63);
  }
  return brick;
}

struct Table {
  Brick* entries;
  unsigned size;  ///< More than there are bricks.

  POINTMILL_ANY_DEVICE unsigned first_slot(Key name) const {
    return static_cast<unsigned>((name * 0x9e3779b97f4a7c15ULL >> 32) * size >> 32);
  }
  POINTMILL_ANY_DEVICE unsigned next_slot(unsigned slot) const {
    return slot + 1 == size ? 0 : slot + 1;
  }

  /// An empty one if there is none.
  POINTMILL_ANY_DEVICE Brick find(Key name) const {
    unsigned slot = first_slot(name);
    while (entries[slot].name != name) {
      if (entries[slot].name == 0) return {name, 0, 0};
      slot = next_slot(slot);
    }
    return entries[slot];
  }
};

/// Finds rows, or -1. It keeps the last brick at hand.
class Finder {
 public:
  POINTMILL_ANY_DEVICE explicit Finder(Table table) : table_(table) {}

  POINTMILL_ANY_DEVICE int row_of(Key key) {
    if (brick_name(key) != brick_.name) brick_ = table_.find(brick_name(key));
    const Key bit = Key{1} << (key & 63);
    if ((brick_.occupied & bit) == 0) return -1;
    return static_cast<int>(brick_.first_row) + count_bits(brick_.occupied & (bit - 1));
  }

 private:
  Table table_;
  Brick brick_{};
};

/// How the level that taps point into stands to that of their rows.
enum class Among { same, finer, coarser };
POINTMILL_ANY_DEVICE Among among(int their_side, int own_side) {
  return their_side == own_side ? Among::same
                                : (their_side < own_side ? Among::finer : Among::coarser);
}

/// Calls `use(tap, row)` for each tap of the voxel with that key. See OpKind::adjacent.
template <typename Use>
POINTMILL_ANY_DEVICE void find_taps(Table table, Among level, int taps, Key key, Use use) {
  Finder finder(table);
  const Key cloud = key & ~place_mask;
  for (int tap = 0; level != Among::same && tap < taps; ++tap) {
    if (level == Among::finer) {
      use(tap, finder.row_of(cloud | (key & place_mask) << 3 | tap));
    } else {
      use(tap, taps == 1 || tap == static_cast<int>(key & 7) ? finder.row_of(parent_of(key)) : -1);
    }
  }
  if (level != Among::same) return;
  const int reach = taps == 27 ? 1 : 2;
  const Place own = place_of(key);
  int tap = 0;
  for (int x = -reach; x <= reach; ++x) {
    for (int y = -reach; y <= reach; ++y) {
      for (int z = -reach; z <= reach; ++z) {
        const Place place{own.x + x, own.y + y, own.z + z};
        const bool inside = static_cast<unsigned>(place.x | place.y | place.z) < most_cells;
        use(tap++, inside ? finder.row_of(cloud | z_code(place)) : -1);
      }
    }
  }
}

}  // namespace pointmill::voxel_keys

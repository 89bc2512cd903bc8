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

/// The row of one of a brick's 64 voxels, or -1.
POINTMILL_ANY_DEVICE int row_in(Key occupied, int first_row, unsigned voxel) {
  const Key through = occupied << (63 - voxel);
  return through >> 63 == 0 ? -1 : first_row + count_bits(through) - 1;
}

/// How the level that taps point into stands to that of their rows.
enum class Among { same, finer, coarser };
POINTMILL_ANY_DEVICE Among among(int their_side, int own_side) {
  return their_side == own_side ? Among::same
                                : (their_side < own_side ? Among::finer : Among::coarser);
}

/// Of eight bricks, for a place that counts from their corner. A GPU's registers have no index.
template <typename Number>
POINTMILL_ANY_DEVICE Number pick(const Number* eight, int x, int y, int z) {
  const Number four[4]{x < 4 ? +eight[0] : +eight[4], x < 4 ? +eight[1] : +eight[5],
                       x < 4 ? +eight[2] : +eight[6], x < 4 ? +eight[3] : +eight[7]};
  const Number near = y < 4 ? +four[0] : +four[2];
  const Number far = y < 4 ? +four[1] : +four[3];
  return z < 4 ? +near : +far;
}

/// A cube of up to 5 a side lies in at most two bricks on each axis.
template <typename Use>
POINTMILL_ANY_DEVICE void find_cube(Table table, int reach, Key key, Use use) {
  const Place own = place_of(key);
  const Place low{(own.x - reach) & ~3, (own.y - reach) & ~3, (own.z - reach) & ~3};
  Key occupied[8];
  int first_rows[8];
  POINTMILL_UNROLL_ON_GPU for (int i = 0; i < 8; ++i) {
    const Place corner{low.x + (i & 4), low.y + (i & 2) * 2, low.z + (i & 1) * 4};
    const bool is_needed = static_cast<unsigned>(corner.x | corner.y | corner.z) < most_cells &&
                           corner.x <= own.x + reach && corner.y <= own.y + reach &&
                           corner.z <= own.z + reach;
    const Brick brick =
        is_needed ? table.find(brick_name((key & ~place_mask) | z_code(corner))) : Brick{};
    occupied[i] = brick.occupied;
    first_rows[i] = static_cast<int>(brick.first_row);
  }
  const auto bits = [](int place) { return static_cast<unsigned>((place & 1) | (place & 2) << 2); };
  const int side = 2 * reach + 1;
  for (int i = 0; i < side * side; ++i) {
    const int x = own.x - low.x - reach + i / side;
    const int y = own.y - low.y - reach + i % side;
    POINTMILL_UNROLL_ON_GPU for (int step = 0; step < side; ++step) {
      const int z = own.z - low.z - reach + step;
      use(i * side + step, row_in(pick(occupied, x, y, z), pick(first_rows, x, y, z),
                                  bits(x) << 2 | bits(y) << 1 | bits(z)));
    }
  }
}

/// Calls `use(tap, row)` for each tap of the voxel with that key. See OpKind::adjacent.
template <typename Use>
POINTMILL_ANY_DEVICE void find_taps(Table table, Among level, int taps, Key key, Use use) {
  if (level == Among::same) return find_cube(table, taps == 27 ? 1 : 2, key, use);
  const bool is_finer = level == Among::finer;
  const Key first = is_finer ? (key & ~place_mask) | (key & place_mask) << 3 : parent_of(key);
  const Brick brick = table.find(brick_name(first));
  for (int tap = 0; tap < taps; ++tap) {
    const bool is_there = is_finer || taps == 1 || tap == static_cast<int>(key & 7);
    use(tap, is_there ? row_in(brick.occupied, static_cast<int>(brick.first_row),
                               (first & 63) + (is_finer ? tap : 0))
                      : -1);
  }
}

}  // namespace pointmill::voxel_keys

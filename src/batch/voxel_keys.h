#pragma once

// A voxel's key is its cloud and then its place along the Z-order curve. The host and the GPU share
// these.

#include "base/any_device.h"

namespace pointmill::voxel_keys {

using Key = unsigned long long;

constexpr int most_depth = 16;
constexpr int most_cells = 1 << most_depth;  ///< On each axis.
constexpr int cloud_shift = 3 * most_depth;
constexpr int most_clouds = (1 << 16) - 1;  ///< No key is all ones.
constexpr Key place_mask = (Key{1} << cloud_shift) - 1;

struct Place {
  int x;
  int y;
  int z;
};

/// Whether an input can be a coordinate of a cell. NaN cannot.
POINTMILL_ANY_DEVICE bool is_cell(float number) {
  return number >= 0 && number < most_cells &&
         number == static_cast<float>(static_cast<int>(number));
}

/// Moves bit i to 3 i.
POINTMILL_ANY_DEVICE Key spread(Key bits) {
  bits = (bits | bits << 16) & 0x0000ff0000ffULL;
  bits = (bits | bits << 8) & 0x00f00f00f00fULL;
  bits = (bits | bits << 4) & 0x0c30c30c30c3ULL;
  return (bits | bits << 2) & 0x249249249249ULL;
}

POINTMILL_ANY_DEVICE int compact(Key bits) {
  bits &= 0x249249249249ULL;
  bits = (bits | bits >> 2) & 0x0c30c30c30c3ULL;
  bits = (bits | bits >> 4) & 0x00f00f00f00fULL;
  bits = (bits | bits >> 8) & 0x0000ff0000ffULL;
  return static_cast<int>((bits | bits >> 16) & 0xffff);
}

POINTMILL_ANY_DEVICE Key z_code(Place place) {
  return spread(place.x) << 2 | spread(place.y) << 1 | spread(place.z);
}

POINTMILL_ANY_DEVICE Place place_of(Key key) {
  return {compact(key >> 2), compact(key >> 1), compact(key)};
}

POINTMILL_ANY_DEVICE int cloud_of(Key key) { return static_cast<int>(key >> cloud_shift); }
POINTMILL_ANY_DEVICE Key in_cloud(Key cloud, Key code) { return cloud << cloud_shift | code; }
/// Of the voxel twice as large that holds it.
POINTMILL_ANY_DEVICE Key parent_of(Key key) {
  return (key & ~place_mask) | (key & place_mask) >> 3;
}

/// The bits of a cloud's curves, from its largest coordinate, as Pointcept counts them.
POINTMILL_ANY_DEVICE int depth_for(int largest) {
  int depth = 0;
  while (depth < most_depth && (largest + 1) >> depth != 0) ++depth;
  return depth;
}

/// By Skilling's method (AIP Conference Proceedings 707, 2004). The depth turns the curve.
POINTMILL_ANY_DEVICE Key hilbert_code(Place place, int depth) {
  for (int bit = (1 << depth) / 2; bit > 1; bit /= 2) {
    const auto turn = [&](int& axis) {
      const int exchanged = (axis & bit) != 0 ? 0 : (place.x ^ axis) & (bit - 1);
      place.x ^= (axis & bit) != 0 ? bit - 1 : exchanged;
      axis ^= exchanged;
    };
    turn(place.x);
    turn(place.y);
    turn(place.z);
  }
  Key code = z_code(place);
  for (int shift = 1; shift < 64; shift *= 2) code ^= code >> shift;
  return code;
}

/// `curve` is a Curve, as a number.
POINTMILL_ANY_DEVICE Key curve_code(int curve, Place place, int depth) {
  if (curve % 2 == 1) place = {place.y, place.x, place.z};
  return curve < 2 ? z_code(place) : hilbert_code(place, depth);
}

}  // namespace pointmill::voxel_keys

#pragma once

// The arithmetic that decides which points share a chunk, what the model sees of them, and which
// class wins. Every device must get the same bits from it, so NVRTC compiles it too.

#include "base/any_device.h"

namespace pointmill::draw {

/// A bijection whose every output bit depends on every input bit: MurmurHash3's finaliser.
POINTMILL_ANY_DEVICE unsigned mix(unsigned value) {
  value = (value ^ (value >> 16)) * 0x85ebca6bU;
  value = (value ^ (value >> 13)) * 0xc2b2ae35U;
  return value ^ (value >> 16);
}

constexpr unsigned golden_step = 0x9e3779b9U;

/// Stands for one vote of the window at (`column`, `row`) of the grid.
POINTMILL_ANY_DEVICE unsigned stream(unsigned long long seed, unsigned vote, unsigned column,
                                     unsigned row) {
  unsigned state = mix(static_cast<unsigned>(seed) + golden_step);
  state = mix((state ^ static_cast<unsigned>(seed >> 32)) + golden_step);
  state = mix((state ^ vote) + golden_step);
  state = mix((state ^ column) + golden_step);
  return mix((state ^ row) + golden_step);
}

/// The members with the smallest of these get one more copy. `index` counts the finite points.
/// It is a bijection of `index`, so there are no ties.
POINTMILL_ANY_DEVICE unsigned repeat_key(unsigned stream, unsigned index) {
  return mix(mix(index) ^ stream);
}

/// How often a point is in a vote of its window. `threshold` is the repeat key that has
/// `slots % members` of the window's keys below it.
POINTMILL_ANY_DEVICE unsigned copies(unsigned stream, unsigned index, unsigned slots,
                                     unsigned members, unsigned threshold) {
  return slots / members + (repeat_key(stream, index) < threshold ? 1 : 0);
}

/// A window's slots are ordered by (this key, `index`, `copy`), and then cut into chunks.
POINTMILL_ANY_DEVICE unsigned slot_key(unsigned stream, unsigned index, unsigned copy) {
  return mix(repeat_key(stream, index) + (copy + 1) * golden_step);
}

/// The windows along x or y. Coordinates are measured from the scan's lowest corner.
struct Axis {
  double lowest;  ///< That corner, as the scan stores it.
  double extent;
  double window;
  double stride;
  double margin;
  int count;  ///< Empty windows included.
};

/// The last window slides back to end at the wall.
POINTMILL_ANY_DEVICE double window_start(const Axis& axis, int window) {
  // The only product here that can be inexact. A GPU would fuse it with the sum unless told not
  // to; the host is built with contraction off.
#ifdef __CUDA_ARCH__
  const double end = __dmul_rn(window, axis.stride) + axis.window;
#else
  const double end = window * axis.stride + axis.window;
#endif
  return (end < axis.extent ? end : axis.extent) - axis.window;
}

/// -1 if `position` lies before the window, 1 if beyond it, and 0 if inside.
POINTMILL_ANY_DEVICE int side(const Axis& axis, int window, double position) {
  const double distance = position - window_start(axis, window) - axis.window / 2;
  const double reach = axis.window / 2 + axis.margin;
  return distance < -reach ? -1 : (distance > reach ? 1 : 0);
}

/// The windows along one axis that hold a point.
struct Span {
  int first;
  int last;  ///< Inclusive.
};

POINTMILL_ANY_DEVICE int window_near(const Axis& axis, double start) {
  const double steps = start / axis.stride;
  return steps < 0 ? 0 : (steps < axis.count - 1 ? static_cast<int>(steps) : axis.count - 1);
}

POINTMILL_ANY_DEVICE Span find_span(const Axis& axis, double position) {
  // Start from a guess, and let the exact test decide.
  int first = window_near(axis, position - axis.window - axis.margin);
  int last = window_near(axis, position + axis.margin);
  while (first + 1 < axis.count && side(axis, first, position) > 0) ++first;
  while (last + 1 < axis.count && side(axis, last + 1, position) >= 0) ++last;
  while (last > first && side(axis, last, position) < 0) --last;
  // With no margin, rounding can leave a point between two windows. It joins the second.
  return {first, last > first ? last : first};
}

/// The points that lie in the same windows.
struct Cell {
  Span x;
  Span y;
};

/// Points have their places in the order of (this key, index). Both ends of a span only rise with
/// the position, so their sum tells spans apart.
POINTMILL_ANY_DEVICE unsigned long long key_of(const Cell& cell) {
  return static_cast<unsigned long long>(cell.y.first + cell.y.last) << 32 |
         static_cast<unsigned>(cell.x.first + cell.x.last);
}

struct PlacedCell {
  Cell cell;
  unsigned first_place;
};

POINTMILL_ANY_DEVICE double window_centre(const Axis& axis, int window) {
  return window_start(axis, window) + axis.window / 2;
}

POINTMILL_ANY_DEVICE float centred(double position, double centre) {
  return static_cast<float>(position - centre);
}

/// A flat scan gives 0.
POINTMILL_ANY_DEVICE float scaled(double value, double range) {
  return range > 0 ? static_cast<float>(value / range) : 0.0F;
}

/// How a field becomes a feature that is the same in every window.
struct Reading {
  int field;
  double origin;
  double range;
};

POINTMILL_ANY_DEVICE float feature(const Reading& reading, double stored) {
  return scaled(stored - reading.origin, reading.range);
}

/// The class of the highest score, the lowest among equals. -1 if any score is not finite.
POINTMILL_ANY_DEVICE int choice(const float* scores, int classes) {
  int best = 0;
  float highest = scores[0];
  bool finite = true;
  for (int index = 0; index < classes; ++index) {
    const float score = scores[index];
    finite &= score * 0 == 0;
    best = score > highest ? index : best;
    highest = score > highest ? score : highest;
  }
  return finite ? best : -1;
}

struct Verdict {
  int prediction;
  float confidence;
};

/// The class with the most votes, the lowest among equals. It leaves the counts at zero.
POINTMILL_ANY_DEVICE Verdict take_verdict(unsigned* counts, int classes) {
  int best = 0;
  unsigned most = 0;
  unsigned total = 0;
  for (int index = 0; index < classes; ++index) {
    const unsigned count = counts[index];
    counts[index] = 0;
    total += count;
    best = count > most ? index : best;
    most = count > most ? count : most;
  }
  return {best, scaled(most, total)};
}

}  // namespace pointmill::draw

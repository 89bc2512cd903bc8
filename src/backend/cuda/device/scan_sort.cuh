#pragma once

// The kernels that sort a scan's points into cells, in the order in which they run. It is a stable
// radix sort, so the order is that of the host's counting sort.

#include "scan_basics.cuh"

namespace pointmill::cuda {

POINTMILL_DEVICE draw::Cell cell_of(const ResidentScan& scan, unsigned index) {
  const unsigned row = row_of(scan, index);
  return {draw::find_span(scan.x, value_at(scan.columns[0], row) - scan.x.lowest),
          draw::find_span(scan.y, value_at(scan.columns[1], row) - scan.y.lowest)};
}

/// A thread for each point.
POINTMILL_SCAN_KERNEL make_keys(const CellSort sort) {
  const unsigned index = thread_in_grid();
  if (index >= sort.scan.points) return;
  sort.keys[index] = draw::key_of(cell_of(sort.scan, index));
  sort.scan.order[index] = index;
}

POINTMILL_DEVICE unsigned own_segment() { return thread_in_grid() / warp_threads; }

/// This warp's number for each digit.
POINTMILL_DEVICE unsigned* warp_counters() {
  __shared__ unsigned counters[scan_threads / warp_threads][sort_digits];
  return counters[threadIdx.x / warp_threads];
}

/// Calls `visit(index, number)` for the points of this warp's segment. Each takes the next number
/// from its digit's counter, in the order in which they stand.
template <typename Visit>
POINTMILL_DEVICE void number_points(const CellSort& sort, unsigned* counters, Visit visit) {
  const unsigned end = min((own_segment() + 1) * segment_points, sort.scan.points);
  __syncwarp();
  for (unsigned first = own_segment() * segment_points; first < end; first += warp_threads) {
    const bool inside = first + lane() < end;
    const unsigned index = inside ? sort.scan.order[first + lane()] : 0;
    const unsigned digit = inside ? (sort.keys[index] >> sort.shift) % sort_digits : sort_digits;
    const unsigned alike = __match_any_sync(all_lanes, digit);
    const unsigned ahead = __popc(alike & ((1U << lane()) - 1));
    if (inside) visit(index, counters[digit] + ahead);
    __syncwarp();
    if (inside && ahead == 0) counters[digit] += __popc(alike);
    __syncwarp();
  }
}

/// A warp for each segment.
POINTMILL_SCAN_KERNEL count_digits(const CellSort sort) {
  if (own_segment() >= sort.segments) return;
  unsigned* counters = warp_counters();
  for (unsigned digit = lane(); digit < sort_digits; digit += warp_threads) counters[digit] = 0;
  number_points(sort, counters, [](unsigned, unsigned) {});
  for (unsigned digit = lane(); digit < sort_digits; digit += warp_threads) {
    sort.shares[digit * sort.segments + own_segment()] = counters[digit];
  }
}

/// A block for each digit.
POINTMILL_SCAN_KERNEL place_shares(const CellSort sort) {
  const unsigned total =
      sizes_to_starts(sort.shares + blockIdx.x * sort.segments, sort.segments, 0);
  if (threadIdx.x == 0) sort.totals[blockIdx.x] = total;
}

/// One block.
POINTMILL_SCAN_KERNEL place_digits(const CellSort sort) {
  sizes_to_starts(sort.totals, sort_digits, 0);
}

/// A warp for each segment.
POINTMILL_SCAN_KERNEL move_points(const CellSort sort) {
  if (own_segment() >= sort.segments) return;
  unsigned* counters = warp_counters();
  for (unsigned digit = lane(); digit < sort_digits; digit += warp_threads) {
    counters[digit] = sort.totals[digit] + sort.shares[digit * sort.segments + own_segment()];
  }
  number_points(sort, counters, [&](unsigned index, unsigned place) { sort.moved[place] = index; });
}

/// A thread for each place. The count starts at zero, and the cells come in any order.
POINTMILL_SCAN_KERNEL list_cells(const CellSort sort) {
  const unsigned place = thread_in_grid();
  if (place >= sort.scan.points) return;
  const unsigned index = sort.scan.order[place];
  if (place > 0 && sort.keys[sort.scan.order[place - 1]] == sort.keys[index]) return;
  const unsigned number = atomicAdd(sort.cell_count, 1);
  if (number < sort.cell_room) sort.cells[number] = {cell_of(sort.scan, index), place};
}

}  // namespace pointmill::cuda

#include "backend/cuda/scan_kernels.h"

#include <bit>
#include <utility>

#include "backend/cuda/device/arguments.h"
#include "backend/cuda/runtime/compiler.h"
#include "base/arithmetic.h"

namespace pointmill::cuda {
namespace {

unsigned blocks_for(unsigned threads) { return divide_up<unsigned>(threads, scan_threads); }

}  // namespace

ScanKernels::ScanKernels(const Gpu& gpu, const CacheEntries& carried) {
  load_cubins(
      {scan_kernels_source}, gpu.architecture, carried,
      [&](std::size_t /*index*/, const std::string& cubin) { module_ = load_module(gpu, cubin); });
}

void ScanKernels::sort(CellSort& sort, Handle stream) const {
  launch("make_keys", {blocks_for(sort.scan.points), 1}, &sort, stream);
  // Only the bytes that some key can have anything in.
  const auto ones = [](const draw::Axis& axis) { return std::bit_ceil(2U * axis.count - 1) - 1; };
  const unsigned long long used = (0ULL + ones(sort.scan.y)) << 32 | ones(sort.scan.x);
  const unsigned blocks = blocks_for(sort.segments * warp_threads);
  for (sort.shift = 0; sort.shift < 64; sort.shift += sort_digit_bits) {
    if ((used >> sort.shift) % sort_digits == 0) continue;
    launch("count_digits", {blocks, 1}, &sort, stream);
    launch("place_shares", {sort_digits, 1}, &sort, stream);
    launch("place_digits", {1, 1}, &sort, stream);
    launch("move_points", {blocks, 1}, &sort, stream);
    std::swap(sort.scan.order, sort.moved);
  }
  clear(sort.cell_count, sizeof(unsigned), stream);
  launch("list_cells", {blocks_for(sort.scan.points), 1}, &sort, stream);
}

void ScanKernels::admit(const Admission& admission, Handle stream) const {
  launch("admit_points", {blocks_for(admission.piece.points), 1}, &admission, stream);
}

void ScanKernels::draw(const DrawnRound& round, const RoundSizes& sizes, Handle stream) const {
  launch("find_thresholds", {sizes.ballots, 1}, &round, stream);
  if (sizes.buckets > 0) {
    clear(round.buckets, sizes.buckets * sizeof(unsigned), stream);
    launch("measure_buckets", {blocks_for(round.slot_count), 1}, &round, stream);
    launch("place_buckets", {round.job_count, 1}, &round, stream);
    launch("fill_buckets", {blocks_for(round.slot_count), 1}, &round, stream);
    launch("sort_buckets", {blocks_for(round.slot_count), 1}, &round, stream);
  }
  launch("make_rows", {sizes.chunks, 1}, &round, stream);
}

void ScanKernels::make_features(const ChunkBatch& batch, unsigned chunks, unsigned largest,
                                Handle stream) const {
  launch("make_features", {chunks, blocks_for(largest)}, &batch, stream);
}

void ScanKernels::cast_votes(const ChunkBatch& batch, unsigned chunks, unsigned largest,
                             Handle stream) const {
  launch("cast_votes", {chunks, blocks_for(largest)}, &batch, stream);
}

void ScanKernels::settle(const SettlingByPlace& settling, Handle stream) const {
  launch("settle_by_place", {blocks_for(settling.piece.points), 1}, &settling, stream);
}

void ScanKernels::settle(const SettlingByRow& settling, Handle stream) const {
  launch("settle_by_row", {blocks_for(settling.piece.points), 1}, &settling, stream);
}

void ScanKernels::launch(const char* name, std::array<unsigned, 2> blocks, const void* argument,
                         Handle stream) const {
  Handle function = nullptr;
  check(driver().function(&function, module_.get(), name), "find a kernel");
  const LaunchConfig config{{blocks[0], blocks[1], 1}, {scan_threads, 1, 1}, 0, stream};
  void* parameter = const_cast<void*>(argument);
  check(driver().launch(&config, function, &parameter, nullptr), "launch a kernel");
}

}  // namespace pointmill::cuda

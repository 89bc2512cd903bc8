#include "backend/cuda/scan_kernels.h"

#include "backend/cuda/runtime/compiler.h"
#include "base/arithmetic.h"

namespace pointmill::cuda {
namespace {

unsigned blocks_for(unsigned threads) { return divide_up<unsigned>(threads, scan_threads); }

}  // namespace

ScanKernels::ScanKernels(const Gpu& gpu)
    : module_(load_module(gpu, cubins_for({scan_kernels_source}, gpu.architecture).front())) {}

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

void ScanKernels::settle(const Settling& settling, Handle stream) const {
  launch("settle_votes", {blocks_for(settling.points), 1}, &settling, stream);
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

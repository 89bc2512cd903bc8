#include "scan/gpu_voter.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "backend/cuda/scan_kernels.h"
#include "scan/gpu_round.h"

namespace pointmill {
namespace {

using cuda::DeviceMemory;
using cuda::GpuScope;

template <typename T>
T* room_for(DeviceMemory& memory, std::size_t count) {
  memory.reserve(count * sizeof(T));
  return reinterpret_cast<T*>(memory.data());
}

/// For sizes that change with every round: growing waits for the GPU, so it has to be rare.
template <typename T>
T* ample_room_for(DeviceMemory& memory, std::size_t count) {
  return room_for<T>(memory, std::bit_ceil(count));
}

template <typename T>
T* upload(DeviceMemory& memory, std::span<const T> values, cuda::Handle stream) {
  T* room = ample_room_for<T>(memory, values.size());
  cuda::copy(room, values.data(), values.size_bytes(), stream);
  return room;
}

/// Batches run on one stream. Points come and go on another, so their copies overlap with batches.
class GpuVoter final : public Voter {
 public:
  /// Needs a GpuScope.
  GpuVoter(const Election& election, const cuda::Gpu& gpu)
      : election_(election),
        gpu_(gpu),
        kernels_(gpu),
        batch_stream_(cuda::make_stream(gpu)),
        point_stream_(cuda::make_stream(gpu)) {
    make_ring();
    round_.chunk = election.scan.recipe().tiling.chunk;
    round_.merge = election.network.ignores_duplicates;
    cuda::clear(room_for<unsigned long long>(spoilt_, 1), sizeof(unsigned long long), stream());
    cuda::synchronize(stream());
  }

  void admit(Places places) override {
    const GpuScope scope(gpu_);
    const cuda::PointRing& ring = round_.ring;
    const std::size_t entry = places.first % ring.size;
    const std::size_t count = places.size();
    new_positions_.resize(std::max(new_positions_.size(), count));
    new_features_.resize(new_positions_.size() * ring.channels);
    election_.scan.describe(places, new_positions_.data(), new_features_.data(), election_.pool);
    cuda::copy(ring.indices + entry, &election_.scan.grid().order[places.first],
               count * sizeof(unsigned), point_stream_.get());
    cuda::copy(ring.positions + entry * 2, new_positions_.data(), count * sizeof(Position),
               point_stream_.get());
    cuda::copy(ring.features + entry * ring.channels, new_features_.data(),
               count * ring.channels * sizeof(float), point_stream_.get());
    cuda::synchronize(point_stream_.get());
  }

  std::span<const std::uint32_t> draw(std::span<const Job> jobs) override {
    const GpuScope scope(gpu_);
    const GpuRound round(election_, jobs);
    const std::size_t slots = at_least_a_batch(round.slots);
    round_.job_count = jobs.size();
    round_.slot_count = round.slots;
    round_.jobs = upload<cuda::WindowJob>(jobs_, round.jobs, stream());
    round_.stretches = upload<cuda::Stretch>(stretches_, round.stretches, stream());
    round_.ballots = upload<cuda::Ballot>(ballots_, round.ballots, stream());
    round_.buckets = ample_room_for<unsigned>(buckets_, round.sizes.buckets);
    round_.bucketed = room_for<cuda::Slot>(bucketed_, slots);
    round_.sorted = room_for<cuda::Slot>(sorted_, slots);
    round_.rows = room_for<cuda::ChunkRow>(rows_, slots);
    round_.chunk_sizes = ample_room_for<unsigned>(chunk_sizes_, round.sizes.chunks);
    kernels_.draw(round_, round.sizes, stream());
    sizes_.resize(round.sizes.chunks);
    cuda::copy(sizes_.data(), round_.chunk_sizes, sizes_.size() * sizeof(unsigned), stream());
    cuda::synchronize(stream());
    return sizes_;
  }

  void start(std::size_t first, std::span<const std::int64_t> offset) override {
    const GpuScope scope(gpu_);
    const std::size_t rows = offset.back();
    const std::size_t channels = round_.ring.channels;
    const std::size_t classes = round_.ring.classes;
    const std::int64_t* ends = upload(offset_, offset, stream());
    const cuda::ChunkBatch batch{round_,
                                 static_cast<unsigned>(first),
                                 reinterpret_cast<const long long*>(ends),
                                 room_for<float>(features_, at_least_a_batch(rows) * channels),
                                 room_for<float>(scores_, at_least_a_batch(rows) * classes),
                                 room_for<unsigned long long>(spoilt_, 1)};
    const unsigned largest = std::ranges::max(std::span(sizes_).subspan(first, offset.size()));
    kernels_.make_features(batch, offset.size(), largest, stream());
    election_.network.enqueue({{batch.features, rows * channels}, {ends, offset.size()}},
                              {batch.scores, rows * classes}, stream());
    kernels_.cast_votes(batch, offset.size(), largest, stream());
  }

  std::optional<std::uint32_t> finish() override {
    const GpuScope scope(gpu_);
    election_.network.check(stream());
    unsigned long long inverted = 0;
    cuda::copy(&inverted, spoilt_.data(), sizeof inverted, stream());
    cuda::synchronize(stream());
    if (inverted == 0) return std::nullopt;
    return static_cast<std::uint32_t>(~inverted);
  }

  void settle(Places places, draw::Verdict* verdicts) override {
    const GpuScope scope(gpu_);
    const cuda::Settling settling{round_.ring, places.first % round_.ring.size, places.size(),
                                  ample_room_for<draw::Verdict>(verdicts_, places.size())};
    kernels_.settle(settling, point_stream_.get());
    cuda::copy(verdicts, settling.verdicts, places.size() * sizeof *verdicts, point_stream_.get());
    cuda::synchronize(point_stream_.get());
  }

 private:
  cuda::Handle stream() const { return batch_stream_.get(); }

  std::size_t at_least_a_batch(std::size_t rows) const {
    return std::max<std::size_t>(rows, election_.schedule.batch_rows());
  }

  void make_ring() {
    const TiledScan& scan = election_.scan;
    const std::size_t size = election_.schedule.band();
    cuda::PointRing& ring = round_.ring;
    ring.size = size;
    ring.channels = static_cast<int>(scan.recipe().features.size());
    ring.classes = static_cast<int>(scan.recipe().classes.size());
    ring.indices = room_for<unsigned>(indices_, size);
    ring.positions = room_for<double>(positions_, size * 2);
    ring.features = room_for<float>(point_features_, size * ring.channels);
    ring.counts = room_for<unsigned>(counts_, size * ring.classes);
    ring.centred_axes = upload<int>(centred_axes_, scan.centred_axes(), stream());
    cuda::clear(ring.counts, size * ring.classes * sizeof(unsigned), stream());
  }

  Election election_;
  const cuda::Gpu& gpu_;
  cuda::ScanKernels kernels_;
  cuda::Resource batch_stream_;
  cuda::Resource point_stream_;
  cuda::DrawnRound round_{};
  std::vector<std::uint32_t> sizes_;
  std::vector<Position> new_positions_;
  std::vector<float> new_features_;
  // The ring.
  DeviceMemory indices_{gpu_}, positions_{gpu_}, point_features_{gpu_}, counts_{gpu_};
  DeviceMemory centred_axes_{gpu_}, verdicts_{gpu_};
  // The round.
  DeviceMemory jobs_{gpu_}, stretches_{gpu_}, ballots_{gpu_}, buckets_{gpu_};
  DeviceMemory bucketed_{gpu_}, sorted_{gpu_}, rows_{gpu_}, chunk_sizes_{gpu_};
  // The batch.
  DeviceMemory offset_{gpu_}, features_{gpu_}, scores_{gpu_}, spoilt_{gpu_};
};

}  // namespace

std::unique_ptr<Voter> make_gpu_voter(const Election& election) {
  const cuda::Gpu& gpu = cuda::open_gpu(election.network.device.index);
  const GpuScope scope(gpu);
  return std::make_unique<GpuVoter>(election, gpu);
}

}  // namespace pointmill

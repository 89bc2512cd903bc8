#include "scan/banded_points.h"

#include <algorithm>
#include <vector>

#include "scan/host_points.h"

namespace pointmill {
namespace {

/// Points come and go on a stream of their own, so their copies overlap with batches.
class BandedPoints final : public HostPoints {
 public:
  /// Needs a GpuScope.
  BandedPoints(const TiledScan& scan, ThreadPool& pool, const GpuQueue& queue)
      : HostPoints(scan, pool), queue_(queue) {}

  void admit(Places places, const PointRing& ring) override {
    const cuda::GpuScope scope(queue_.gpu);
    const std::size_t entry = places.first % ring.size;
    const std::size_t count = places.size();
    positions_.resize(std::max(positions_.size(), count * 2));
    features_.resize(std::max(features_.size(), count * ring.channels));
    describe(places, positions_.data(), features_.data());
    cuda::copy(ring.indices + entry, &grid().order[places.first], count * sizeof(unsigned),
               stream_.get());
    cuda::copy(ring.positions + entry * 2, positions_.data(), count * 2 * sizeof(double),
               stream_.get());
    cuda::copy(ring.features + entry * ring.channels, features_.data(),
               count * ring.channels * sizeof(float), stream_.get());
    cuda::synchronize(stream_.get());
  }

  void settle(Places places, const PointRing& ring) override {
    const cuda::GpuScope scope(queue_.gpu);
    const cuda::SettlingByPlace settling{
        {ring, places.first, places.size()},
        ample_room_for<draw::Verdict>(device_verdicts_, places.size())};
    queue_.kernels.settle(settling, stream_.get());
    verdicts_.resize(places.size());
    download<draw::Verdict>(verdicts_, settling.verdicts, stream_.get());
    record(places, verdicts_.data());
  }

 private:
  const GpuQueue& queue_;
  cuda::Resource stream_ = cuda::make_stream(queue_.gpu);
  cuda::DeviceMemory device_verdicts_{queue_.gpu};
  std::vector<double> positions_;
  std::vector<float> features_;
  std::vector<draw::Verdict> verdicts_;
};

}  // namespace

std::unique_ptr<SortedPoints> make_banded_points(const TiledScan& scan, ThreadPool& pool,
                                                 const GpuQueue& queue) {
  const cuda::GpuScope scope(queue.gpu);
  return std::make_unique<BandedPoints>(scan, pool, queue);
}

}  // namespace pointmill

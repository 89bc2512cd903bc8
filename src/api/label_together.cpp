#include <algorithm>
#include <numeric>
#include <system_error>

#include "api/scan_access.h"
#include "api/scan_labeller.h"
#include "base/statistics.h"
#include "scan/shared_batches.h"

namespace pointmill {

std::vector<std::optional<Labels>> ScanLabeller::label_together(std::span<const PreparedScan> scans,
                                                                const LabelOptions& options) {
  std::vector<std::optional<Labels>> labels(scans.size());
  std::vector<double> shares(scans.size());  // Read only while all members wait.
  std::int64_t points = 1;
  for (const PreparedScan& scan : scans) points += size_of(scan);

  const auto work = [&](std::size_t member, const SharedBatches::Submit& submit) {
    NetworkRunner network = network_;
    network.enqueue = [&](const BatchView& batch, std::span<float> scores, void* /*stream*/) {
      submit(batch, scores);
    };
    network.run = submit;
    network.check = [](void* /*stream*/) {};
    network.device = {DeviceKind::cpu};
    network.threads = 1;
    // In proportion, so that all end at about the same batch.
    network.batch_rows =
        std::max<std::int64_t>(network_.batch_rows * size_of(scans[member]) / points, 1);
    LabelOptions own = options;
    own.progress = [&](double share) { shares[member] = share; };
    labels[member] = label_on(network, scans[member], own);
  };
  double network_seconds = 0;
  const auto run = [&](const BatchView& batch, std::span<float> scores) {
    if (options.progress) {
      options.progress(std::reduce(shares.begin(), shares.end()) /
                       static_cast<double>(shares.size()));
    }
    try {
      Stopwatch watch;
      Faults faults = run_from_host(batch, scores);
      network_seconds += watch.lap();
      return std::move(faults.overflowed_clouds);
    } catch (const Error&) {
      // Such as a card that is short of memory. Alone, each scan can cope with that.
      context_.reset();
      std::vector<std::int64_t> all(batch.offset.size());
      std::iota(all.begin(), all.end(), 0);
      return all;
    }
  };
  try {
    share_batches({scans.size(), work, run, network_.batch_rows, network_.threads});
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): too few threads allowed.
  }
  // Each has timed its wait for all the others.
  for (std::size_t member = 0; member < scans.size(); ++member) {
    if (!labels[member] || !labels[member]->seconds) continue;
    const double share = static_cast<double>(size_of(scans[member])) / static_cast<double>(points);
    labels[member]->seconds->network = network_seconds * share;
  }
  return labels;
}

}  // namespace pointmill

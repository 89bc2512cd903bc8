#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "backend/backend.h"
#include "pointmill/label.h"
#include "scan/voter.h"

namespace pointmill {

/// Labels scan after scan with one Context, and on a GPU one stream and one set of scan kernels.
class ScanLabeller {
 public:
  explicit ScanLabeller(const Engine& engine);

  Labels label(const PreparedScan& scan, const LabelOptions& options);

  /// Small scans draw their chunks on the host, and share batches. One that fails or overflows
  /// gets nothing and harms no other: `label` then falls back, or says what is wrong.
  std::vector<std::optional<Labels>> label_together(std::span<const PreparedScan> scans,
                                                    const LabelOptions& options);

 private:
  static Labels label_on(const NetworkRunner& network, const PreparedScan& scan,
                         const LabelOptions& options);
  static std::int64_t size_of(const PreparedScan& scan);
  Context& context();
  Faults run_from_host(const BatchView& batch, std::span<float> scores);

  Engine engine_;
  NetworkRunner network_;  ///< Without its functions.
  std::optional<Context> context_;
  std::unique_ptr<ScanLabeller> fallback_;
};

}  // namespace pointmill

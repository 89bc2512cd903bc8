#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "backend/backend.h"
#include "backend/cell_faults.h"
#include "program/program.h"

namespace pointmill {

/// What the back ends that compute in host memory share: checks, faults and timing.
class HostRunner : public Runner {
 public:
  explicit HostRunner(const Program& program) : program_(program) {}

  Faults run(const Call& call) final;
  void enqueue(const Call& call, void* stream) final;
  Faults check(void* stream) final;
  std::vector<double> time(const Call& call, int samples, int burst) final;

 protected:
  /// For `compute`, on any thread: the input of `layer` left its range in a cloud of the call.
  void note_overflow(ValueId layer, std::int64_t cloud);
  /// For `compute`, which must still finish.
  void note_cell(CellFault fault, std::int64_t cloud, std::int64_t point);

 private:
  bool has_finite_inputs(const Call& call, std::int64_t cloud) const;
  void report_overflows(Faults& faults) const;

  /// The offsets are valid and there is at least one cloud. The results of a cloud whose input is
  /// not finite are overwritten afterwards.
  virtual void compute(const Call& call) = 0;

  const Program& program_;
  Faults pending_;
  std::mutex overflow_mutex_;
  std::map<std::int64_t, ValueId> first_overflows_;  ///< By cloud.
  std::map<std::pair<CellFault, std::int64_t>, std::int64_t>
      bad_cells_;  ///< The first of each cloud.
};

}  // namespace pointmill

#pragma once

#include <vector>

#include "backend/backend.h"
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

 private:
  /// The offsets are valid and there is at least one cloud. The results of a cloud whose input is
  /// not finite are overwritten afterwards.
  virtual void compute(const Call& call) = 0;

  const Program& program_;
  Faults pending_;
};

}  // namespace pointmill

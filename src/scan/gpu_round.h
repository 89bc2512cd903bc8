#pragma once

#include <span>
#include <vector>

#include "backend/cuda/scan_kernels.h"
#include "scan/voter.h"

namespace pointmill {

/// A round's jobs as the kernels read them.
struct GpuRound {
  GpuRound(const Election& election, std::span<const Job> round);

  std::vector<cuda::WindowJob> jobs;
  std::vector<cuda::Stretch> stretches;
  std::vector<cuda::Ballot> ballots;
  unsigned slots = 0;
  cuda::RoundSizes sizes;
};

}  // namespace pointmill

#pragma once

#include <memory>

#include "scan/gpu_queue.h"
#include "scan/voter.h"

namespace pointmill {

/// The queue is on the network's GPU, and must outlive the voter.
std::unique_ptr<Voter> make_gpu_voter(const Election& election, const GpuQueue& queue);

}  // namespace pointmill

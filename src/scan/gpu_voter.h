#pragma once

#include <memory>

#include "scan/voter.h"

namespace pointmill {

/// Works on the network's GPU. Each point goes there once, and only its verdict comes back.
std::unique_ptr<Voter> make_gpu_voter(const Election& election);

}  // namespace pointmill

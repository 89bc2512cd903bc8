#pragma once

namespace pointmill::cuda {

/// What kernels are generated for.
struct Architecture {
  int capability = 90;        ///< 86 for sm_86.
  int shared_bytes = 232448;  ///< The most that a block may have.
  /// Whether to use wgmma and bulk copies, which need sm_90a, and not mma.sync and cp.async.
  bool hopper = true;
};

}  // namespace pointmill::cuda

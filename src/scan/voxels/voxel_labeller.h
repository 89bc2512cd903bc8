#pragma once

#include "scan/voter.h"

namespace pointmill {

/// The labelling procedure for a scan that has `voxels`. All but the network is on the host.
Labels label_voxels(const TiledScan& scan, const NetworkRunner& network,
                    const LabelOptions& options);

}  // namespace pointmill

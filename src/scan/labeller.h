#pragma once

#include "pointmill/label.h"
#include "scan/tiled_scan.h"
#include "scan/voter.h"

namespace pointmill {

/// The labelling procedure, on the network's device.
Labels label_tiles(const TiledScan& scan, const NetworkRunner& network,
                   const LabelOptions& options);

}  // namespace pointmill

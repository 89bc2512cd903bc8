#pragma once

#include <memory>

#include "scan/gpu_queue.h"
#include "scan/sorted_points.h"
#include "scan/tiled_scan.h"

namespace pointmill {

/// Works on the host, with a ring on a GPU. The card holds nothing else, so any scan fits.
std::unique_ptr<SortedPoints> make_banded_points(const TiledScan& scan, ThreadPool& pool,
                                                 const GpuQueue& queue);

}  // namespace pointmill

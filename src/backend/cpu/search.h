#pragma once

#include "backend/cpu/kernels.h"
#include "backend/search_job.h"
#include "base/thread_pool.h"

namespace pointmill::cpu {

void run_search(const SearchJob& job, const RowKernels& kernels, ThreadPool& pool);

}  // namespace pointmill::cpu

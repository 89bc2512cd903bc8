#pragma once

#include <cstdint>

#include "backend/cuda/generate/kernel.h"
#include "backend/cuda/generate/target.h"

namespace pointmill::cuda {

/// The rows of a search. Sizes are as `level_size` gives them.
struct SearchedRows {
  int channels;
  int size = 0;
  int query_size = 0;
};

// These leave `buffers` and `rows` to the caller.

/// From the rows to their tree, or for features to their rounded copy.
Kernel tree_kernel(const SearchedRows& rows);
/// Its buffers are the rows, their tree, the queries and the indices; for `first_rows`, the last.
Kernel search_kernel(const Operation& search, const SearchedRows& rows,
                     const Architecture& architecture);

std::size_t tree_bytes(int channels, std::int64_t rows, std::int64_t clouds);
/// For a kernel whose blocks take `block_rows` of so many rows.
std::int64_t count_blocks(const Kernel& kernel, std::int64_t rows, std::int64_t clouds);
/// How many blocks share the queries of each of those, to use a GPU that they would leave idle.
int count_query_blocks(const Kernel& kernel, std::int64_t blocks, int multiprocessors);

}  // namespace pointmill::cuda

#pragma once

#include <map>
#include <optional>
#include <set>

#include "backend/cuda/generate/target.h"
#include "program/stages.h"

namespace pointmill::cuda {

/// A block of a cloud's matrix passes through 32 registers of each thread of a group.
constexpr int matrix_block_numbers = 4096;

/// What a stage keeps in shared memory.
struct MemoryPlan {
  /// The max pool that runs as a PooledProduct, with its linear.
  std::optional<ValueId> pooled_product;
  int pass_tiles = 2;
  int staging_bytes = 0;

  bool vectors_resident = false;  ///< Biases and the like.
  std::set<ValueId> streamed;     ///< The linears whose weights go through the ring.
  bool streams_32_bits = false;
  int ring_slots = 0;
  int slot_bytes = 0;

  /// Where broadcasts and transforms have their cloud's numbers in a group's cache.
  std::map<ValueId, int> cached;
  int scratch_start = 0;  ///< In the cache, for blocks of the matrices that are not cached.
  int cache_bytes = 0;
};

MemoryPlan plan_memory(const Program& program, const Stage& stage, const Architecture& architecture,
                       int held);

/// Whether one step of the stage is all that needs `value`, so that it can absorb it.
bool is_private(const Program& program, const Stage& stage, ValueId value);

}  // namespace pointmill::cuda

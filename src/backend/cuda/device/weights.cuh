#pragma once

// Brings a stage's constants into shared memory: a resident part once, and what does not fit
// through a ring of slots, chunk after chunk in the order of use, again for every tile.

#include "basics.cuh"

namespace pointmill::cuda {

struct Control {
  unsigned long long resident_ready;
  unsigned long long filled[max_ring_slots];
  unsigned long long emptied[max_ring_slots];
  int tile_clouds[max_pass_tiles];
};
static_assert(sizeof(Control) <= control_bytes);

POINTMILL_DEVICE Control& control() { return *reinterpret_cast<Control*>(shared); }

#if POINTMILL_HOPPER

POINTMILL_DEVICE void init_barrier(unsigned long long& barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(&barrier)),
               "r"(arrivals)
               : "memory");
}

POINTMILL_DEVICE void wait_barrier(unsigned long long& barrier, int parity) {
  asm volatile(
      "{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;"
      "@!done bra again; }" ::"r"(shared_address(&barrier)),
      "r"(parity)
      : "memory");
}

POINTMILL_DEVICE void bulk_copy(char* to, const char* from, unsigned bytes,
                                unsigned long long& barrier) {
  asm volatile(
      "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%3], %2;"
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(shared_address(to)),
      "l"(from), "r"(bytes), "r"(shared_address(&barrier))
      : "memory");
}

template <typename Stage>
class Weights {
 public:
  /// With a ring, a block has one more group, in which one thread keeps the slots filled.
  static constexpr bool has_feeder = Stage::ring_slots > 0;

  POINTMILL_DEVICE explicit Weights(const Launch& launch) : constants_(launch.constants) {
    if (threadIdx.x == 0) {
      init_barrier(control().resident_ready, 1);
      for (int slot = 0; slot < Stage::ring_slots; ++slot) {
        init_barrier(control().filled[slot], 1);
        init_barrier(control().emptied[slot],
                     launch.groups * group_threads / (lanes_read ? 1 : warp_threads));
      }
      publish_to_tensor_cores();
      if (Stage::resident_bytes > 0) {
        bulk_copy(shared + control_bytes, constants_ + Stage::resident_source,
                  Stage::resident_bytes, control().resident_ready);
      }
    }
    __syncthreads();
  }

  /// What the feeder does. `count_tiles` tells how many tiles each group will work on.
  template <typename CountTiles>
  POINTMILL_DEVICE void feed(CountTiles count_tiles) {
    // The feeder's registers go to the other groups.
    asm volatile("setmaxnreg.dec.sync.aligned.u32 24;");
    if (threadIdx.x % group_threads != 0) return;
    // What is needed first should not queue behind the rest.
    wait_for_resident();
    for (int slot = 0; slot < Stage::ring_slots; ++slot) fetch(slot, slot % Stage::ring_chunks);
    const long long chunks = static_cast<long long>(count_tiles()) * Stage::ring_chunks;
    int chunk = Stage::ring_slots % Stage::ring_chunks;
#pragma unroll 1
    for (long long left = chunks - Stage::ring_slots; left > 0; --left) {
      wait_barrier(control().emptied[slot_], parity_);
      fetch(slot_, chunk);
      advance();
      if (++chunk == Stage::ring_chunks) chunk = 0;
    }
    // A block must not leave while a copy into it is under way.
    for (int slot = 0; slot < Stage::ring_slots; ++slot) {
      if (slot >= chunks) wait_barrier(control().filled[slot], 0);
    }
  }

  /// What the other groups do first.
  POINTMILL_DEVICE void begin() {
    if constexpr (has_feeder) asm volatile("setmaxnreg.inc.sync.aligned.u32 240;");
  }

  POINTMILL_DEVICE void wait_for_resident() {
    if (Stage::resident_bytes > 0) wait_barrier(control().resident_ready, 0);
  }

  POINTMILL_DEVICE const char* acquire() {
    wait_barrier(control().filled[slot_], parity_);
    return shared + Stage::ring_start + slot_ * Stage::slot_bytes;
  }

  /// Gives up the chunk before the one just acquired, which may still be in use.
  POINTMILL_DEVICE void release_previous() {
    if constexpr (lanes_read) asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncwarp();
    asm volatile(
        "{ .reg .pred p; setp.ne.b32 p, %1, 0; @p mbarrier.arrive.shared::cta.b64 _, [%0]; }" ::"r"(
            shared_address(&control().emptied[previous_])),
        "r"(int{previous_ >= 0 && (lanes_read || lane() == 0)})
        : "memory");
    previous_ = slot_;
    advance();
  }

  POINTMILL_DEVICE void end() { wait_for_resident(); }

 private:
  // wgmma reads for a whole warp. Where lanes read for themselves, each says when it has finished.
  static constexpr bool lanes_read = Stage::streams_32_bits;

  POINTMILL_DEVICE void advance() {
    if (++slot_ == Stage::ring_slots) slot_ = 0, parity_ ^= 1;
  }

  POINTMILL_DEVICE void fetch(int slot, int chunk) {
    bulk_copy(shared + Stage::ring_start + slot * Stage::slot_bytes,
              constants_ + Stage::chunk_start(chunk),
              Stage::chunk_start(chunk + 1) - Stage::chunk_start(chunk), control().filled[slot]);
  }

  const char* constants_;
  int previous_ = -1;
  int slot_ = 0;
  int parity_ = 0;
};

#else

/// The whole block copies, as one group of cp.async.
POINTMILL_DEVICE void block_copy(char* to, const char* from, unsigned bytes) {
  for (unsigned i = threadIdx.x * 16; i < bytes; i += blockDim.x * 16) {
    copy_async(shared_address(to + i), from + i);
  }
  asm volatile("cp.async.commit_group;" ::: "memory");
}

template <int Pending>
POINTMILL_DEVICE void wait_for_block_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
  __syncthreads();
}

template <typename Stage>
class Weights {
 public:
  static constexpr bool has_feeder = false;

  POINTMILL_DEVICE explicit Weights(const Launch& launch) : constants_(launch.constants) {
    block_copy(shared + control_bytes, constants_ + Stage::resident_source, Stage::resident_bytes);
    for (int slot = 0; slot + 1 < Stage::ring_slots; ++slot) fetch(slot);
  }

  POINTMILL_DEVICE void begin() { wait_for_block_copies<0>(); }
  POINTMILL_DEVICE void wait_for_resident() {}

  /// Past the barrier every warp has left the slot before, which is then refilled.
  POINTMILL_DEVICE const char* acquire() {
    wait_for_block_copies<Stage::ring_slots - 2>();
    fetch((slot_ == 0 ? Stage::ring_slots : slot_) - 1);
    return shared + Stage::ring_start + slot_ * Stage::slot_bytes;
  }

  POINTMILL_DEVICE void release_previous() {
    if (++slot_ == Stage::ring_slots) slot_ = 0;
  }

  /// A block must not leave while a copy into it is under way.
  POINTMILL_DEVICE void end() {
    if constexpr (Stage::ring_slots > 0) wait_for_block_copies<0>();
  }

 private:
  POINTMILL_DEVICE void fetch(int slot) {
    const unsigned start = Stage::chunk_start(upcoming_);
    block_copy(shared + Stage::ring_start + slot * Stage::slot_bytes, constants_ + start,
               Stage::chunk_start(upcoming_ + 1) - start);
    if (++upcoming_ == Stage::ring_chunks) upcoming_ = 0;
  }

  const char* constants_;
  int upcoming_ = 0;
  int slot_ = 0;
};

#endif

}  // namespace pointmill::cuda

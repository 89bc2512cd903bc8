#pragma once

// The kernels that draw a round's chunks, in the order in which they run. Atomics decide only where
// a slot waits inside its bucket, so the rows are the same in every run.

#include "scan_basics.cuh"

namespace pointmill::cuda {

POINTMILL_DEVICE unsigned copies_of(const WindowJob& job, const Ballot& ballot, unsigned index) {
  return draw::copies(ballot.stream, index, job.padded, job.members, ballot.threshold);
}

POINTMILL_DEVICE unsigned bucket_of(const WindowJob& job, unsigned key) {
  return job.first_bucket + __umulhi(key, job.buckets);
}

/// Copies of one point never share a key, so no two slots of a job are level.
POINTMILL_DEVICE bool comes_before(const PointRing& ring, Slot one, Slot other) {
  if (one.key != other.key) return one.key < other.key;
  return one.place != other.place && index_of(ring, one.place) < index_of(ring, other.place);
}

/// A block for each ballot. It selects the key of the wanted rank a byte at a time, from the top.
POINTMILL_SCAN_KERNEL find_thresholds(const DrawnRound round) {
  constexpr unsigned digits = 256;
  __shared__ unsigned counts[digits];
  __shared__ unsigned chosen_digit;
  __shared__ unsigned keys_below;
  const Ballot ballot = round.ballots[blockIdx.x];
  const WindowJob job = round.jobs[ballot.job];
  unsigned rank = job.padded % job.members;
  unsigned prefix = 0;
  for (int shift = 24; shift >= 0; shift -= 8) {
    if (threadIdx.x < digits) counts[threadIdx.x] = 0;
    __syncthreads();
    for (unsigned number = 0; number < job.stretches; ++number) {
      const Stretch stretch = round.stretches[job.first_stretch + number];
#pragma unroll 4
      for (unsigned member = threadIdx.x; member < stretch.size; member += scan_threads) {
        const unsigned index = index_of(round.ring, stretch.first_place + member);
        const unsigned top = draw::repeat_key(ballot.stream, index) >> shift;
        if (top / digits == prefix) atomicAdd(&counts[top % digits], 1);
      }
    }
    __syncthreads();
    const unsigned count = threadIdx.x < digits ? counts[threadIdx.x] : 0;
    unsigned total = 0;
    const unsigned below = sum_before(count, total);
    if (below <= rank && rank < below + count) {
      chosen_digit = threadIdx.x;
      keys_below = below;
    }
    __syncthreads();
    prefix = prefix * digits + chosen_digit;
    rank -= keys_below;
  }
  if (threadIdx.x == 0) round.ballots[blockIdx.x].threshold = prefix;
}

/// Calls `visit(slot, bucket)` for this thread's share of the slots. The threads of a job take its
/// members in turn, once for each copy that all have, and the last turn takes the extra copies too.
template <typename Visit>
POINTMILL_DEVICE void visit_slots(const DrawnRound& round, Visit visit) {
  if (thread_in_grid() >= round.slot_count) return;
  const WindowJob job = job_of_slot(round, thread_in_grid());
  const unsigned number = thread_in_grid() - job.first_slot;
  const unsigned turn = number / job.members;
  const unsigned turns = job.padded / job.members;
  if (!job.shuffled || turn >= turns) return;
  const Ballot ballot = round.ballots[job.first_ballot];
  const unsigned place = place_of(round, job, number % job.members);
  const unsigned index = index_of(round.ring, place);
  const unsigned end = turn + 1 == turns ? copies_of(job, ballot, index) : turn + 1;
  for (unsigned copy = turn; copy < end; ++copy) {
    const unsigned key = draw::slot_key(ballot.stream, index, copy);
    visit(Slot{key, place}, round.buckets + bucket_of(job, key));
  }
}

/// A thread for each slot. The buckets start at zero.
POINTMILL_SCAN_KERNEL measure_buckets(const DrawnRound round) {
  visit_slots(round, [](Slot, unsigned* bucket) { atomicAdd(bucket, 1); });
}

/// A block for each job.
POINTMILL_SCAN_KERNEL place_buckets(const DrawnRound round) {
  const WindowJob job = round.jobs[blockIdx.x];
  sizes_to_starts(round.buckets + job.first_bucket, job.buckets, job.first_slot);
}

/// A thread for each slot.
POINTMILL_SCAN_KERNEL fill_buckets(const DrawnRound round) {
  visit_slots(round,
              [&](Slot slot, unsigned* bucket) { round.bucketed[atomicAdd(bucket, 1)] = slot; });
}

/// A thread for each slot.
POINTMILL_SCAN_KERNEL sort_buckets(const DrawnRound round) {
  if (thread_in_grid() >= round.slot_count) return;
  const WindowJob job = job_of_slot(round, thread_in_grid());
  if (!job.shuffled) return;
  const Slot own = round.bucketed[thread_in_grid()];
  const unsigned bucket = bucket_of(job, own.key);
  const unsigned start = bucket == job.first_bucket ? job.first_slot : round.buckets[bucket - 1];
  const unsigned end = round.buckets[bucket];
  unsigned position = start;
  for (unsigned other = start; other < end; ++other) {
    position += comes_before(round.ring, round.bucketed[other], own) ? 1 : 0;
  }
  round.sorted[position] = own;
}

/// A member with its copies in every vote.
POINTMILL_DEVICE ChunkRow member_row(const DrawnRound& round, const WindowJob& job,
                                     unsigned member) {
  ChunkRow row{place_of(round, job, member), 0};
  const unsigned index = index_of(round.ring, row.place);
  for (unsigned vote = 0; vote < job.ballots; ++vote) {
    row.weight += copies_of(job, round.ballots[job.first_ballot + vote], index);
  }
  return row;
}

/// The first copy of a point in a chunk stands for all of them there, and the others weigh nothing.
/// The keys of the copies tell which are in the chunk, so no slot has to be searched for.
POINTMILL_DEVICE ChunkRow slot_row(const DrawnRound& round, const WindowJob& job, const Slot* chunk,
                                   unsigned number) {
  const Slot own = chunk[number];
  if (!round.merge) return {own.place, 1};
  const Ballot ballot = round.ballots[job.first_ballot];
  const unsigned index = index_of(round.ring, own.place);
  const unsigned copies = copies_of(job, ballot, index);
  ChunkRow row{own.place, 0};
  for (unsigned copy = 0; copy < copies; ++copy) {
    const Slot twin{draw::slot_key(ballot.stream, index, copy), own.place};
    if (comes_before(round.ring, twin, chunk[0]) ||
        comes_before(round.ring, chunk[round.chunk - 1], twin)) {
      continue;
    }
    if (twin.key < own.key) return {own.place, 0};
    ++row.weight;
  }
  return row;
}

/// A block for each chunk.
POINTMILL_SCAN_KERNEL make_rows(const DrawnRound round) {
  const WindowJob job = job_of_chunk(round, blockIdx.x);
  const unsigned start = first_slot_of(round, job, blockIdx.x);
  const unsigned slots = min(round.chunk, job.slots);
  unsigned size = 0;
  for (unsigned first = 0; first < slots; first += scan_threads) {
    const unsigned number = first + threadIdx.x;
    ChunkRow row{0, 0};
    if (number < slots) {
      row = job.shuffled ? slot_row(round, job, round.sorted + start, number)
                         : member_row(round, job, number);
    }
    const unsigned position = sum_before(row.weight > 0 ? 1 : 0, size);
    if (row.weight > 0) round.rows[start + position] = row;
  }
  if (threadIdx.x == 0) round.chunk_sizes[blockIdx.x] = size;
}

}  // namespace pointmill::cuda

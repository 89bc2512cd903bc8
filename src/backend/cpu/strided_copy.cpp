#include <algorithm>
#include <cstring>

#include "backend/cpu/host_tensors.h"
#include "base/arithmetic.h"
#include "base/thread_pool.h"
#include "formats/scalar.h"

namespace pointmill::cpu {
namespace {

/// Numbers that follow each other on the last axis.
struct NumberRun {
  const char* from;
  long long from_step;
  char* to;
  long long to_step;
  long long count;

  template <typename From, typename Convert>
  void move(const Convert& convert) const {
    for (long long index = 0; index < count; ++index) {
      const auto value = convert(load_unaligned<From>(from + index * from_step));
      std::memcpy(to + index * to_step, &value, sizeof value);
    }
  }
};

template <typename To>
void decode_run(const StridedCopy& copy, const NumberRun& run) {
  if (copy.decoding == Decoding::bfloat16) {
    return run.move<unsigned short>([](auto code) { return To(widen_bfloat16(code)); });
  }
  if (copy.decoding == Decoding::table) {
    return run.move<unsigned char>([&](auto code) { return To(copy.table[code]); });
  }
  with_type(copy.from_type, [&](auto zero) {
    run.move<decltype(zero)>([](auto value) { return convert_number<To>(value); });
  });
}

void copy_run(const StridedCopy& copy, const NumberRun& run) {
  if (copy.decoding != Decoding::none) {
    if (copy.to_type == Scalar::float32) return decode_run<float>(copy, run);
    if (copy.to_type == Scalar::float64) return decode_run<double>(copy, run);
    return decode_run<long long>(copy, run);
  }
  const auto size = static_cast<long long>(size_of(copy.to_type));
  if (run.from_step == size && run.to_step == size) {
    std::memcpy(run.to, run.from, run.count * size);
    return;
  }
  with_type(copy.to_type,
            [&](auto zero) { run.move<decltype(zero)>([](auto value) { return value; }); });
}

}  // namespace

void copy_strided(const StridedCopy& copy) {
  constexpr long long task_numbers = 1 << 16;
  const int last = copy.rank - 1;
  const long long width = copy.rows != nullptr && last == 0 ? 1 : copy.shape[last];
  ThreadPool pool(threads_to_move(copy.count * static_cast<long long>(size_of(copy.to_type))));
  pool.for_each(divide_up(copy.count, task_numbers), [&](long long task, int /*thread*/) {
    const long long end = std::min(copy.count, (task + 1) * task_numbers);
    for (long long number = task * task_numbers; number < end;) {
      const auto [from, to] = place_of(copy, number);
      const long long count = std::min(end - number, width - number % width);
      const bool fills = from == nullptr;
      copy_run(copy, {fills ? reinterpret_cast<const char*>(&copy.fill) : from,
                      fills ? 0 : copy.from_strides[last], to, copy.to_strides[last], count});
      number += count;
    }
  });
}

}  // namespace pointmill::cpu

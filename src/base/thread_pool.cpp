#include "base/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <chrono>
#include <system_error>
#include <utility>

#include "pointmill/interrupt.h"

namespace pointmill {
namespace {

thread_local int thread_limit = 0;

/// Leaves the core's resources to its other hardware thread for a moment.
void rest() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace

ThreadLimit::ThreadLimit(int threads) : outer_(thread_limit) {
  if (threads > 0) thread_limit = threads;
}

ThreadLimit::~ThreadLimit() { thread_limit = outer_; }

int available_threads() {
  if (thread_limit > 0) return thread_limit;
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

ThreadPool::ThreadPool(int threads) {
  if (threads <= 0) threads = available_threads();
  try {
    for (int thread = 1; thread < threads; ++thread) {
      workers_.emplace_back([this, thread] { serve(thread); });
    }
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
    // Results do not depend on the thread count, so work goes on with those that started.
  }
}

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

template <typename Condition>
void ThreadPool::await(std::condition_variable& signal, const Condition& holds) {
  // The stages of a network follow each other sooner than a sleeping thread wakes.
  constexpr std::chrono::microseconds patience{200};
  const auto give_up = std::chrono::steady_clock::now() + patience;
  while (std::chrono::steady_clock::now() < give_up) {
    if (holds()) return;
    rest();
  }
  std::unique_lock lock(mutex_);
  signal.wait(lock, holds);
}

void ThreadPool::run(const Loop& loop) {
  if (loop.count <= 1 || workers_.empty()) {
    for (std::int64_t index = 0; index < loop.count; ++index) {
      InterruptScope::check();
      loop.call(loop.task, index, 0);
    }
    return;
  }
  loop_ = loop;
  next_ = 0;
  open_ = true;
  {
    const std::lock_guard lock(mutex_);
    ++round_;
  }
  wake_.notify_all();
  drain(0);
  open_ = false;
  await(done_, [this] { return busy_ == 0; });
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadPool::serve(int thread) {
  std::uint64_t seen = 0;
  while (true) {
    await(wake_, [&] { return stopping_ || round_ != seen; });
    if (stopping_) return;
    seen = round_;
    ++busy_;
    if (open_) drain(thread);
    if (--busy_ == 0) {
      const std::lock_guard lock(mutex_);
      done_.notify_one();
    }
  }
}

void ThreadPool::drain(int thread) {
  for (std::int64_t index = next_++; index < loop_.count; index = next_++) {
    try {
      InterruptScope::check();
      loop_.call(loop_.task, index, thread);
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (!failure_ || index < failed_index_) {
        failure_ = std::current_exception();
        failed_index_ = index;
      }
      next_ = loop_.count;
    }
  }
}

}  // namespace pointmill

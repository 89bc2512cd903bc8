#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace pointmill {

/// The cores that this process may use, or this thread's ThreadLimit.
int available_threads();

/// While it lives, `available_threads` gives this thread that count. 0 changes nothing.
class ThreadLimit {
 public:
  explicit ThreadLimit(int threads);
  ThreadLimit(const ThreadLimit&) = delete;
  ThreadLimit& operator=(const ThreadLimit&) = delete;
  ~ThreadLimit();

 private:
  int outer_;
};

/// Runs loops on a fixed set of threads, the caller's among them. One loop at a time.
class ThreadPool {
 public:
  /// 0 takes `available_threads()`.
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int threads() const { return static_cast<int>(workers_.size()) + 1; }

  /// Calls `task(index, thread)` for each index below `count`, and waits. It allocates nothing. If
  /// tasks throw, it throws what the lowest index threw.
  template <typename Task>
  void for_each(std::int64_t count, const Task& task) {
    run({count, &task, [](const void* erased, std::int64_t index, int thread) {
           (*static_cast<const Task*>(erased))(index, thread);
         }});
  }

 private:
  struct Loop {
    std::int64_t count = 0;
    const void* task = nullptr;
    void (*call)(const void* task, std::int64_t index, int thread) = nullptr;
  };

  void run(const Loop& loop);
  template <typename Condition>
  void await(std::condition_variable& signal, const Condition& holds);
  void serve(int thread);
  void drain(int thread);

  std::mutex mutex_;
  std::condition_variable wake_;
  std::condition_variable done_;
  Loop loop_;
  std::atomic<std::int64_t> next_ = 0;
  std::atomic<std::uint64_t> round_ = 0;
  /// A worker counts itself busy before it looks whether the loop is open. So the caller need not
  /// wait for one that wakes too late to help.
  std::atomic<bool> open_ = false;
  std::atomic<int> busy_ = 0;
  std::atomic<bool> stopping_ = false;
  std::exception_ptr failure_;
  std::int64_t failed_index_ = 0;
  std::vector<std::thread> workers_;
};

}  // namespace pointmill

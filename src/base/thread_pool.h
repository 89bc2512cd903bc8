#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace pointmill {

/// The cores that this process may use.
int available_threads();

/// Runs loops on a fixed set of threads, the caller's among them. One loop at a time.
class ThreadPool {
 public:
  using Task = std::function<void(std::int64_t index, int thread)>;

  /// 0 takes `available_threads()`.
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int threads() const { return static_cast<int>(workers_.size()) + 1; }

  /// Calls `task` for each index below `count`, and waits. If tasks throw, it throws what the
  /// lowest index threw.
  void for_each(std::int64_t count, const Task& task);

 private:
  void serve(int thread);
  void drain(int thread);

  std::mutex mutex_;
  std::condition_variable wake_;
  std::condition_variable done_;
  const Task* task_ = nullptr;
  std::int64_t count_ = 0;
  std::atomic<std::int64_t> next_ = 0;
  std::uint64_t round_ = 0;
  int busy_ = 0;
  bool stopping_ = false;
  std::exception_ptr failure_;
  std::int64_t failed_index_ = 0;
  std::vector<std::thread> workers_;
};

}  // namespace pointmill

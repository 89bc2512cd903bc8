#include "scan/file_loop.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <deque>
#include <future>
#include <new>
#include <system_error>
#include <utility>

#include "base/atomic_file.h"
#include "base/fail.h"
#include "base/memory_limit.h"

namespace pointmill {
namespace {

using Status = FileReport::Status;
using Group = std::span<FileTask>;

// It bounds a group's threads and mapped files, and how long a report waits.
constexpr double least_load = 1.0 / 64;

/// Carries what ends the loop past `attempt`. Without a cause, the disk is full.
struct Stop {
  std::exception_ptr cause;
};

std::int64_t bytes_of(const FileTask& task) {
  std::error_code error;
  const auto bytes =
      static_cast<std::int64_t>(std::filesystem::file_size(task.report.input, error));
  return error ? 1 << 20 : bytes + 1;
}

class FileLoop {
 public:
  FileLoop(std::span<FileTask> tasks, const FileSteps& steps, const FileOptions& options,
           const Progress& progress)
      : unread_(tasks),
        steps_(steps),
        options_(options),
        progress_(progress),
        limit_(options.read.memory, options.read.temporary_folder) {
    for (const FileTask& task : tasks) total_bytes_ += bytes_of(task);
  }
  FileLoop(const FileLoop&) = delete;
  FileLoop& operator=(const FileLoop&) = delete;
  ~FileLoop() { stopping_ = true; }  // The futures then wait for one file at most.

  void run() {
    reading_ = std::async(std::launch::async, &FileLoop::read_during_start, this);
    steps_.start();
    started_ = true;
    for (Group group; !(group = reading_.get()).empty();) {
      const bool overlaps = has_room_to_overlap();
      overlaps ? start_reading() : finish_writing();
      compute(group);
      finish_writing();
      writing_ = std::async(std::launch::async, &FileLoop::write, this, group);
      if (overlaps) continue;
      finish_writing();
      start_reading();
    }
    finish_writing();
  }

 private:
  /// Scans spill to disk under the process's one limit. Their buffers do not, so those of three
  /// scans at once need room to spare.
  bool has_room_to_overlap() const {
    constexpr std::int64_t buffers = 256 << 20;
    constexpr std::int64_t decoded_per_byte = 4;
    return unread_.empty() ||
           limit_.holds_everything_and(buffers + decoded_per_byte * bytes_of(unread_.front()));
  }

  void start_reading() { reading_ = std::async(std::launch::async, &FileLoop::next_group, this); }

  /// Opening a GPU takes as long as reading and checking many small scans.
  Group read_during_start() {
    constexpr std::size_t most_files = 256;
    constexpr std::int64_t most_bytes = 32 << 20;
    const Group first = read();
    std::size_t files = 0;
    std::int64_t bytes = 0;
    while (!started_ && !stopping_ && !unread_.empty() && files < most_files &&
           bytes + bytes_of(unread_.front()) < most_bytes && has_room_to_overlap()) {
      const Group group = early_.emplace_back(read());
      files += group.size();
      for (const FileTask& task : group) bytes += bytes_of(task);
    }
    return first;
  }

  Group next_group() {
    if (early_.empty()) return read();
    const Group group = early_.front();
    early_.pop_front();
    return group;
  }

  Group read() {
    std::size_t count = 0;
    for (double load = 0; load < 1 && count < unread_.size() && !stopping_; ++count) {
      FileTask& task = unread_[count];
      task.attempt([&] { steps_.read(task); });
      load += std::max(task.is_open() ? task.load : 0, least_load);
    }
    return std::exchange(unread_, unread_.subspan(count)).first(count);
  }

  void compute(Group group) {
    std::vector<FileTask*> open;
    std::int64_t bytes = 0;
    for (FileTask& task : group) {
      bytes += bytes_of(task);
      if (task.is_open()) open.push_back(&task);
    }
    const Progress show = [&](double share) {
      using namespace std::chrono_literals;
      if (writing_.valid() && writing_.wait_for(0s) == std::future_status::ready) finish_writing();
      const double done = static_cast<double>(done_bytes_) + share * static_cast<double>(bytes);
      if (!progress_) return;
      call_back([&] { progress_(std::min(done / static_cast<double>(total_bytes_), 1.0)); });
    };
    if (!open.empty()) steps_.compute(open, show);
    show(1);
    done_bytes_ += bytes;
  }

  /// Returns those that it came to.
  Group write(Group group) {
    std::size_t count = 0;
    while (count < group.size() && !stopping_) {
      FileTask& task = group[count++];
      if (task.is_open()) task.attempt([&] { steps_.write(task); });
      if (task.is_open()) task.report.status = Status::done;
      task.state.reset();
      if (task.filled_disk) stopping_ = true;
    }
    return group.first(count);
  }

  void finish_writing() {
    if (!writing_.valid()) return;
    for (const FileTask& task : writing_.get()) {
      if (options_.finished) call_back([&] { options_.finished(task.report); });
    }
    if (stopping_) throw Stop{};
  }

  static void call_back(const std::function<void()>& callback) {
    try {
      callback();
    } catch (...) {
      throw Stop{std::current_exception()};
    }
  }

  std::span<FileTask> unread_;
  std::deque<Group> early_;
  const FileSteps& steps_;
  const FileOptions& options_;
  const Progress& progress_;
  MemoryLimit limit_;
  std::int64_t total_bytes_ = 0;
  std::int64_t done_bytes_ = 0;
  std::atomic<bool> started_ = false;
  std::atomic<bool> stopping_ = false;
  std::future<Group> reading_;
  std::future<Group> writing_;
};

}  // namespace

void FileTask::attempt(const std::function<void()>& step) {
  try {
    return step();
  } catch (const DiskFull& error) {
    report.error = error.what();
    filled_disk = true;
  } catch (const std::bad_alloc&) {
    report.error = fmt::format("out of memory for '{}'; set --memory", report.input.string());
  } catch (const std::exception& error) {
    report.error = error.what();
  }
  report.status = Status::failed;
  state.reset();
}

std::vector<FileReport> for_each_file(const std::vector<ScanFile>& files, const FileSteps& steps,
                                      const FileOptions& options, const Progress& progress) {
  const auto [index, count] = options.shard;
  if (index < 0 || index >= count) fail("there is no shard {}/{}; they count from 0", index, count);
  std::vector<FileTask> tasks;
  for (std::size_t file = index; file < files.size(); file += count) {
    tasks.push_back({.report = {files[file]}});
  }
  try {
    FileLoop(tasks, steps, options, progress).run();
  } catch (const Stop& stop) {
    if (stop.cause) std::rethrow_exception(stop.cause);
  }
  std::vector<FileReport> reports;
  reports.reserve(tasks.size());
  // What was read ahead of a full disk was not told to `finished`, so it does not count.
  for (bool reached = true; FileTask & task : tasks) {
    reports.push_back(reached ? std::move(task.report) : FileReport{ScanFile(task.report)});
    reached = reached && !task.filled_disk;
  }
  return reports;
}

}  // namespace pointmill

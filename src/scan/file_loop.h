#pragma once

// The loop over many files, whatever is done with each.

#include <any>
#include <functional>
#include <span>
#include <vector>

#include "pointmill/scan_files.h"

namespace pointmill {

using Progress = std::function<void(double)>;

/// A file on its way through the steps. It leaves them once its status is `skipped` or `failed`.
struct FileTask {
  FileReport report;
  /// Consecutive files form a group until their loads add up to 1.
  double load = 1;
  std::any state;  ///< What one step leaves for the next.

  bool is_open() const { return report.status == FileReport::Status::not_reached; }
  /// What `step` throws is this file's failure alone.
  void attempt(const std::function<void()>& step);

  bool filled_disk = false;
};

/// The next group is read, and the last one written, while one is computed. Each step takes the
/// files in order, one at a time.
struct FileSteps {
  /// On the caller's thread, while the first groups are read. What it throws ends the loop.
  std::function<void()> start;
  /// On a thread of its own, under `attempt`.
  std::function<void(FileTask&)> read;
  /// On the caller's thread, for the open files of a group. What it throws ends the loop.
  std::function<void(std::span<FileTask* const>, const Progress&)> compute;
  /// On a thread of its own, under `attempt`.
  std::function<void(FileTask&)> write;
};

/// Returns a report for each file of the shard. Groups depend on the files alone, never on timing.
/// `progress` may be empty.
std::vector<FileReport> for_each_file(const std::vector<ScanFile>& files, const FileSteps& steps,
                                      const FileOptions& options, const Progress& progress);

}  // namespace pointmill

#pragma once

// What all work on many scans has in common.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "pointmill/scan.h"
#include "pointmill/step_seconds.h"

namespace pointmill {

struct ScanFile {
  std::filesystem::path input;
  /// Relative, with no "..", and different for each input: "Area_1/office_2.ply".
  std::filesystem::path name;
  std::filesystem::path output;
  std::filesystem::path preview;  ///< A .png file for `label_files` to draw, or empty.
};

/// The files as they are given, and in place of a folder its scans at any depth, sorted. It does
/// not look into `output_folder`. A file that is missing or broken is listed, to fail in its turn.
std::vector<ScanFile> find_scans(const std::vector<std::filesystem::path>& inputs,
                                 const std::filesystem::path& output_folder = {});

/// The files in those folders that it passes over, but for hidden ones.
std::vector<std::filesystem::path> find_other_files(
    const std::vector<std::filesystem::path>& inputs,
    const std::filesystem::path& output_folder = {});

struct FileReport : ScanFile {
  enum class Status {
    not_reached,  ///< The disk was full before its turn.
    done,
    skipped,  ///< Its outputs were there already.
    failed,
  };
  Status status = Status::not_reached;
  std::string error;  ///< Why it failed.
  std::int64_t points = 0;
  std::vector<std::int64_t> class_points;  ///< How many points each class got.
  std::vector<std::string> notes;
  std::vector<std::string> warnings;
  std::optional<StepSeconds> seconds;  ///< For a voxel model.
};

/// The files `index`, `index + count` and so on, from 0.
struct Shard {
  int index = 0;
  int count = 1;
};

struct FileOptions {
  ReadOptions read;
  Shard shard;
  int threads = 0;  ///< For preparing scans. 0 takes every core that the process may use.
  /// Called on the caller's thread for each file that is reached, in order. Throw to cancel.
  std::function<void(const FileReport&)> finished;
};

}  // namespace pointmill

#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "pointmill/build.h"

namespace pointmill {

struct StudyOptions {
  EngineOptions engine;  ///< Its precision stays `automatic`: a study tries them all.
  CalibrationData calibration;
  CalibrationData test;
  std::string recipe;  ///< A preset or a file. Empty takes the default.
  Budget budget;
  std::int64_t calibration_points = 1 << 19;  ///< About the most that are drawn.
  std::int64_t test_points = 1 << 19;
  std::int64_t clouds = 256;  ///< In the larger calls that are timed.
  double seconds = 0.2;       ///< For each time in the table.
  /// Called on the caller's thread with the share of the work that is done. Throw to cancel.
  std::function<void(double)> progress;
};

/// One report in three forms.
struct Study {
  std::string json;
  std::string markdown;
  std::string html;  ///< One page that needs no other file.
  std::string verdict;
  std::vector<std::string> notes;
};

/// Measures the accuracy and speed of an ONNX model in every precision, on one device.
Study study(const std::filesystem::path& model, const StudyOptions& options);

/// Writes study.json, study.md and study.html. The folder is made if need be. None of them is
/// replaced until all are written.
void save_study(const std::filesystem::path& folder, const Study& study);

}  // namespace pointmill

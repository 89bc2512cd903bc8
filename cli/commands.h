#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "pointmill/build.h"
#include "pointmill/cast.h"
#include "pointmill/options.h"
#include "pointmill/scan_files.h"
#include "pointmill/study.h"

namespace pointmill::cli {

/// Arguments that cannot be right whatever the files hold. The program exits with 2.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// What went wrong has been told. The program exits with 1.
class ReportedFailure : public std::exception {};

struct SharedFlags {
  EngineOptions engine;
  ReadOptions read;
  bool json = false;
};

struct ScanArguments {
  std::string model;
  std::vector<std::string> scans;
  std::string recipe;
  FrameOptions frame;
  std::uint64_t seed = 0;
  bool fragments = false;
};

struct LabelArguments : ScanArguments {
  std::string output;
  std::string format;
  std::string preview;
  bool probabilities = false;
  bool entropy = false;
  bool class_colours = false;
  bool class_files = false;
  std::optional<std::string> class_map;
  bool resume = false;
  Shard shard;
};

struct EvalArguments : ScanArguments {
  std::string truth = "label";
};

struct BatchArguments {
  std::string points;
  std::string offset;
  std::vector<std::string> inputs;  ///< NAME=FILE
};

struct RunArguments {
  std::string model;
  BatchArguments batch;
  std::string output;
};

struct BenchArguments {
  std::string model;
  BatchArguments batch;  ///< Random values stand in when it names no points.
  std::int64_t points = 4096;
  std::int64_t clouds = 1;
  double seconds = 1;
  bool no_stages = false;
};

struct BuildArguments {
  std::string model;
  BuildOptions options;
  std::string output;
  std::string save_plan;
};

struct StudyArguments {
  std::string model;
  StudyOptions options;
  std::string output;
};

struct CastArguments {
  std::string model;
  CastOptions options;
  std::string output;
  bool all_nodes = false;
  bool tells_notes = true;  ///< And the progress and the tables.
  bool tells_warnings = true;
  bool json = false;
};

struct InspectArguments {
  std::string file;
  // For a scan.
  std::string recipe = "s3dis";
  FrameOptions frame;
  std::string preview;
};

/// Reads NAME=FILE.
CalibrationData::Input split_input(const std::string& argument);
/// Reads PATTERN=PRECISION.
Pin parse_pin(const std::string& text);

void label(const LabelArguments& arguments, const SharedFlags& flags);
void eval(const EvalArguments& arguments, const SharedFlags& flags);
void run(const RunArguments& arguments, const SharedFlags& flags);
void bench(const BenchArguments& arguments, const SharedFlags& flags);
void build(const BuildArguments& arguments, const SharedFlags& flags);
void export_model(const BuildArguments& arguments, const SharedFlags& flags);
void study(const StudyArguments& arguments, const SharedFlags& flags);
void cast(const CastArguments& arguments);
void inspect(const InspectArguments& arguments, const SharedFlags& flags);
void inspect_scan_file(const InspectArguments& arguments, const SharedFlags& flags);

}  // namespace pointmill::cli

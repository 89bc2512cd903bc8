#pragma once

// All that a study measured. The verdict and the three reports are made from this alone.

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "precision/fidelity.h"

namespace pointmill::studies {

struct Workload {
  std::int64_t clouds = 0;
  std::int64_t points = 0;  ///< In each.
};

/// Where results first stopped being finite, or a layer's input left its range.
struct Breakdown {
  std::string layer;
  std::string cause;
  std::int64_t clouds = 0;  ///< How many it ruined.
};

struct Row {
  std::string id;
  std::string group;
  std::string title;
  std::string omitted;  ///< Why it has no figures, if it has none.
  bool simulated = false;
  bool has_8_bits = false;
  /// For each workload. Only a row that ran on the device, with no breakdown, has any.
  std::vector<double> microseconds;
  std::string untimed;  ///< Why such a row has none after all.
  std::optional<std::int64_t> engine_bytes;
  Comparison comparison;
  std::optional<double> accuracy;
  std::optional<double> miou;
  std::optional<Breakdown> breakdown;
  bool within_budget = false;
};

enum class Part { trunk, t_net, head };
inline constexpr std::array part_names{"trunk", "T-Net", "head"};

/// The ways in which a layer is rounded alone. Each is that of the row with this id.
inline constexpr std::array sensitivity_ids{"published", "fp8_max", "int8"};
inline constexpr std::array sensitivity_titles{"FP8, published", "FP8, equalised",
                                               "INT8, equalised"};

/// The linears of one node of the model.
struct Layer {
  std::string node;
  Part part = Part::trunk;
  bool per_point = true;
  int inputs = 0;
  int outputs = 0;
  float largest_weight = 0;
  float largest_input = 0;  ///< In calibration.
  int dead_inputs = 0;      ///< Channels that were always 0 there.
  std::string inactive;     ///< Why it has no effect, if it has none.
  /// Unset where the passes leave no linear of its name.
  std::array<std::optional<Comparison>, sensitivity_ids.size()> alone;
  std::vector<Precision> searched;
};

struct SampleCount {
  std::vector<std::string> files;
  std::int64_t clouds = 0;
  std::int64_t points = 0;
};

struct Findings {
  std::string model;
  std::string device;
  std::string hardware;
  SampleCount calibration;
  SampleCount held_out;
  SampleCount test;
  SampleCount sensitivity;
  bool classes = false;
  Budget budget;
  std::vector<Workload> workloads;  ///< The last is the largest, for which the plan is searched.
  std::vector<Row> rows;            ///< The first is FP32.
  std::vector<Layer> layers;
  std::vector<std::string> notes;
  std::string doubt;  ///< About the times, if there is any.

  /// Whether harm is told in labels that change, and not as a relative error.
  bool counts_labels() const { return budget.min_agreement || budget.max_accuracy_drop; }
  /// In percent.
  double harm(const Comparison& found) const {
    return counts_labels() ? 100 - found.agreement->value : 100 * found.error.value;
  }
};

}  // namespace pointmill::studies

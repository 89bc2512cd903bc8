#include "pointmill/metrics.h"

#include <algorithm>
#include <cmath>

#include "api/scan_access.h"
#include "base/fail.h"

namespace pointmill {
namespace {

double percent(std::int64_t part, std::int64_t whole) {
  return whole > 0 ? 100 * static_cast<double>(part) / static_cast<double>(whole) : 0;
}

}  // namespace

Evaluation::Evaluation(const Recipe& recipe) : counts_(recipe.classes().size()) {}

std::vector<std::int32_t> Evaluation::read_truth(const Scan& scan, const std::string& field) const {
  const PointTable& table = detail::ScanAccess::data(scan);
  const Field& values = table.require(field, "should hold the true classes");
  std::vector<std::int32_t> truth(table.size, -1);
  for (std::int64_t point = 0; point < table.size; ++point) {
    const double value = values[point];
    if (value < 0 || std::isnan(value)) continue;
    if (value >= static_cast<double>(counts_.size()) || value != std::floor(value)) {
      fail("point {} of '{}' has the {} {}, but the classes are 0 to {}; use -1 for no class",
           point, table.name, values.name, value, counts_.size() - 1);
    }
    truth[point] = static_cast<std::int32_t>(value);
  }
  return truth;
}

void Evaluation::add(std::span<const std::int32_t> truth,
                     std::span<const std::int32_t> prediction) {
  if (truth.size() != prediction.size()) {
    fail("cannot compare {} true classes with {} predictions", truth.size(), prediction.size());
  }
  for (const auto classes : {truth, prediction}) {
    if (!classes.empty() && std::ranges::max(classes) >= std::ssize(counts_)) {
      fail("{} is not among the classes 0 to {}", std::ranges::max(classes), counts_.size() - 1);
    }
  }
  for (std::size_t point = 0; point < truth.size(); ++point) {
    if (truth[point] < 0 || prediction[point] < 0) {
      ++ignored_;
      continue;
    }
    ++counts_[truth[point]].truth;
    ++counts_[prediction[point]].predicted;
    if (truth[point] == prediction[point]) ++counts_[truth[point]].both;
  }
}

Metrics Evaluation::metrics() const {
  Metrics metrics{.ignored = ignored_};
  std::int64_t right = 0;
  const auto classes = static_cast<double>(counts_.size());
  for (const auto& [truth, predicted, both] : counts_) {
    metrics.classes.push_back(
        {truth, percent(both, truth), percent(both, truth + predicted - both)});
    metrics.points += truth;
    metrics.mean_class_accuracy += metrics.classes.back().accuracy / classes;
    metrics.miou += metrics.classes.back().iou / classes;
    right += both;
  }
  if (metrics.points == 0) fail("no point has both a true class and a prediction");
  metrics.accuracy = percent(right, metrics.points);
  return metrics;
}

}  // namespace pointmill

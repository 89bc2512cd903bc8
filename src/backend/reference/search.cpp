#include "backend/reference/search.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace pointmill::reference {
namespace {

/// In FP32, which is part of what a search means.
std::vector<float> distances_to(const double* query, std::span<const double> among, int channels) {
  const auto narrow = [](double x) {
    return std::isfinite(static_cast<float>(x)) ? static_cast<float>(x) : 0;
  };
  std::vector<float> distances(among.size() / channels);
  for (std::size_t i = 0; i < among.size(); ++i) {
    const float difference = narrow(query[i % channels]) - narrow(among[i]);
    distances[i / channels] += difference * difference;
  }
  return distances;
}

std::vector<double> farthest_rows(std::span<const double> among, int channels, int count) {
  std::vector<double> picks(count, -1);
  std::vector nearest(among.size() / channels, std::numeric_limits<float>::infinity());
  for (int pick = 0; pick < count && !among.empty(); ++pick) {
    const auto row = std::ranges::max_element(nearest) - nearest.begin();
    picks[pick] = static_cast<double>(row);
    std::ranges::transform(nearest, distances_to(&among[row * channels], among, channels),
                           nearest.begin(), [](float a, float b) { return std::min(a, b); });
  }
  return picks;
}

}  // namespace

std::vector<double> search(const Operation& operation, std::span<const double> among,
                           std::span<const double> queries, int channels) {
  if (operation.kind == OpKind::farthest) return farthest_rows(among, channels, operation.channels);
  std::vector<double> indices;
  if (operation.kind == OpKind::first_rows) {
    indices.resize(operation.channels);
    std::iota(indices.begin(), indices.end(), 0);
    return indices;
  }
  for (std::size_t query = 0; query < queries.size(); query += channels) {
    const std::vector<float> distances = distances_to(&queries[query], among, channels);
    std::vector<int> found;
    for (int row = 0; row < std::ssize(distances); ++row) {
      if (distances[row] <= operation.alpha) found.push_back(row);
    }
    if (operation.kind == OpKind::nearest) {
      std::ranges::stable_sort(found, {}, [&](int row) { return distances[row]; });
    }
    const int first = found.empty() ? -1 : found[0];
    found.resize(operation.channels, first);
    indices.insert(indices.end(), found.begin(), found.end());
  }
  return indices;
}

std::vector<double> interpolate(const Operation& operation,
                                const std::vector<std::vector<double>>& values, int coordinates) {
  const auto of = [&](int operand) -> const auto& { return values[operation.operands[operand]]; };
  const std::size_t channels = operation.channels;
  std::vector<double> result(of(1).size() / blended_rows * channels);
  for (std::size_t query = 0; query < result.size() / channels; ++query) {
    std::vector<double> rows(&of(1)[query * blended_rows],
                             &of(1)[query * blended_rows] + blended_rows);
    std::erase(rows, -1);
    std::ranges::sort(rows);
    rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
    const std::span<double> sums = std::span(result).subspan(query * channels, channels);
    double total = 0;
    for (const double index : rows) {
      const auto row = static_cast<std::size_t>(index);
      const auto position = std::span(of(2)).subspan(row * coordinates, coordinates);
      const double weight =
          1 / (distances_to(&of(3)[query * coordinates], position, coordinates)[0] + 1e-8);
      total += weight;
      for (std::size_t c = 0; c < channels; ++c) sums[c] += weight * of(0)[row * channels + c];
    }
    for (double& sum : sums) sum = rows.empty() ? 0 : sum / total;
  }
  return result;
}

}  // namespace pointmill::reference

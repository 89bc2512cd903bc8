#include "import/literal_counts.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace pointmill::lifting {
namespace {

// A count may take in channels too. With no bound, every large constant would pass for a multiple.
constexpr double most_terms_per_point = 4096;

bool comes_from_count(const Operation& constant, Binary use, double points) {
  if (constant.kind != OpKind::constant ||
      std::ranges::count(constant.bias, constant.bias[0]) < std::ssize(constant.bias)) {
    return false;
  }
  const double number = std::abs(constant.bias[0]);
  const auto explains = [&](double value) {
    return value != 1 &&
           (std::abs(number / value - 1) < 2e-7 || std::abs(number * value - 1) < 2e-7);
  };
  if (use != Binary::multiply && use != Binary::divide) return explains(std::log(points));
  const double terms = std::round(std::max(number, 1 / number) / points);
  return (terms <= most_terms_per_point && explains(terms * points)) || explains(points - 1) ||
         explains(points / (points - 1)) || explains(points / (points - 2)) ||
         explains(std::sqrt(points)) || explains(std::log(points));
}

}  // namespace

std::vector<std::string> literal_counts(const Program& program, std::int64_t points) {
  // A node that reads each cloud's own count has been dealt with.
  std::set<std::string> settled;
  for (const Operation& operation : program.operations) {
    if (operation.kind == OpKind::count) settled.insert(operation.name);
  }
  std::vector<std::string> notes;
  std::vector<bool> summed;
  for (const Operation& operation : program.operations) {
    const bool sums = operation.kind == OpKind::reduce && (operation.reduction == Reduction::sum ||
                                                           operation.reduction == Reduction::mean);
    summed.push_back(sums || std::ranges::any_of(operation.operands,
                                                 [&](ValueId x) -> bool { return summed[x]; }));
    if (!summed.back() || operation.kind != OpKind::binary) continue;
    for (const ValueId operand : operation.operands) {
      if (!comes_from_count(program[operand], operation.binary, static_cast<double>(points)) ||
          !settled.insert(operation.name).second) {
        continue;
      }
      notes.push_back(fmt::format(
          "node '{}' uses the constant {}, which may come from the export's {} points; it stays "
          "that number for clouds of any size, so export with a dynamic point axis if it should "
          "not",
          operation.name, program[operand].bias[0], points));
    }
  }
  return notes;
}

}  // namespace pointmill::lifting

#pragma once

#include <gtest/gtest.h>

#include <ostream>
#include <string>
#include <vector>

#include "pointmill/options.h"

namespace pointmill::test {

/// A back end at one precision.
struct Target {
  std::string name;
  EngineOptions options;
  double tolerance;  ///< Relative L2 error against float64.
};

inline std::ostream& operator<<(std::ostream& stream, const Target& target) {
  return stream << target.name;
}

const std::vector<Target>& targets();
std::vector<Target> targets(DeviceKind kind);

/// Skips, with the reason, where the machine lacks the target. With POINTMILL_REQUIRE_GPU set, a
/// missing GPU is a failure instead.
class TargetTest : public testing::TestWithParam<Target> {
 protected:
  void SetUp() override;
  static const EngineOptions& options() { return GetParam().options; }
  static double tolerance() { return GetParam().tolerance; }
};

#define INSTANTIATE_FOR_TARGETS(suite)                                                 \
  INSTANTIATE_TEST_SUITE_P(On, suite, testing::ValuesIn(::pointmill::test::targets()), \
                           testing::PrintToStringParamName())

}  // namespace pointmill::test

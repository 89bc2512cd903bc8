#pragma once

#include "engine/tensors.h"
#include "support/targets.h"

namespace pointmill::test {

/// A test whose tensors are on the target's device.
class PlacedTest : public TargetTest {
 protected:
  static Device place() { return is_gpu(options().device) ? options().device : host_device; }

  static TensorView placed(const TensorView& tensor) {
    const TensorOptions defaults;
    TensorView copy = allocate(place(), tensor.shape, tensor.type);
    TensorQueue(defaults).copy(tensor, copy);
    return copy;
  }
};

inline std::vector<Target> one_target_for_each_place() {
  std::vector<Target> chosen{targets(DeviceKind::cpu).front(), targets(DeviceKind::cuda).front()};
  chosen[0].name = "cpu";
  chosen[1].name = "cuda";
  return chosen;
}

#define INSTANTIATE_FOR_PLACES(suite)                                                 \
  INSTANTIATE_TEST_SUITE_P(On, suite, testing::ValuesIn(one_target_for_each_place()), \
                           testing::PrintToStringParamName())

}  // namespace pointmill::test

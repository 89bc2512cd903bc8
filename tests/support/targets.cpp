#include "support/targets.h"

#include <cstdlib>

#include "engine/build.h"
#include "support/networks.h"

namespace pointmill::test {

const std::vector<Target>& targets() {
  // A 16-bit operand is off by up to 2^-11 (FP16, and TF32 too) or 2^-8 (BF16). The deepest network
  // here rounds about 25 times on one path, and independent errors grow as the root of that.
  constexpr double fp16_tolerance = 5.0 / (1 << 11);
  constexpr double bf16_tolerance = 5.0 / (1 << 8);
  static const std::vector<Target> all{
      {"reference", {{DeviceKind::reference}}, 1e-6},
      {"cpu_fp32", {{DeviceKind::cpu}, Precision::fp32}, 1e-5},
      {"cpu_bf16", {{DeviceKind::cpu}, Precision::bf16}, bf16_tolerance},
      {"cuda_fp32", {{DeviceKind::cuda}, Precision::fp32}, 1e-5},
      {"cuda_tf32", {{DeviceKind::cuda}, Precision::tf32}, fp16_tolerance},
      {"cuda_fp16", {{DeviceKind::cuda}, Precision::fp16}, fp16_tolerance},
      {"cuda_bf16", {{DeviceKind::cuda}, Precision::bf16}, bf16_tolerance},
  };
  return all;
}

std::vector<Target> targets(DeviceKind kind) {
  std::vector<Target> chosen = targets();
  std::erase_if(chosen, [&](const Target& target) { return target.options.device.kind != kind; });
  return chosen;
}

void TargetTest::SetUp() {
  const bool on_gpu = options().device.kind == DeviceKind::cuda;
  const bool required = on_gpu ? std::getenv("POINTMILL_REQUIRE_GPU") != nullptr
                               : options().precision != Precision::bf16;
  if (required) return;
  try {
    RandomBuilder builder;
    build_engine(builder.finish_with({builder.points(1)}), options());
  } catch (const Error& error) {
    GTEST_SKIP() << error.what();
  }
}

}  // namespace pointmill::test

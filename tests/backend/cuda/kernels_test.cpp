// What can be known about the GPU kernels without a GPU.

#include <cstdlib>
#include <fstream>
#include <set>

#include "backend/cuda/generate/generate.h"
#include "backend/cuda/runtime/cache.h"
#include "backend/cuda/runtime/compiler.h"
#include "backend/cuda/scan_kernels.h"
#include "base/thread_pool.h"
#include "import/import.h"
#include "program/analysis.h"
#include "program/passes/passes.h"
#include "support/files.h"
#include "support/networks.h"

namespace pointmill::test {
namespace {

using namespace cuda;
using testing::HasSubstr;
using testing::Not;

constexpr Architecture hopper;
constexpr int kilobyte = 1024;

Program example_model() { return import_model("examples/pointnet_s3dis"); }

Generated generated(const Program& program, const Target& target) {
  return generate(optimize(program).program, target);
}

bool multiplies(const Generated& code, const Kernel& kernel) {
  if (kernel.stage < 0 || kernel.kind == KernelKind::finish_sums) return false;
  const MultiplyAdds work =
      multiply_adds(code.staged.program, code.staged.stages[kernel.stage].steps);
  return work.per_point + work.per_cloud > 0;
}

void expect_sound(const Generated& code, const Kernel& kernel, const Compiled& compiled) {
  SCOPED_TRACE(kernel.source);
  const Target& target = code.target;
  EXPECT_THAT(compiled.log, HasSubstr(" 0 bytes spill stores"));
  EXPECT_THAT(compiled.log, Not(HasSubstr("serialized")));
  EXPECT_LE(kernel.shared_bytes + 2 * kernel.group_shared_bytes, target.architecture.shared_bytes);
  // The groups trade registers, and would wait for ever if the block had fewer.
  if (kernel.streams && target.architecture.hopper) {
    EXPECT_THAT(compiled.log, HasSubstr("Used 168"));
  }
  const bool on_tiles = kernel.kind == KernelKind::point_tiles;
  const bool in_16_bits = target.operand_bytes() == 2;
  const bool on_tensor_cores =
      multiplies(code, kernel) && (in_16_bits || (on_tiles && target.precision == Precision::tf32));
  const bool on_wgmma = on_tensor_cores && in_16_bits && on_tiles && target.architecture.hopper;
  const auto uses = [&](const char* text) { return compiled.ptx.find(text) != std::string::npos; };
  EXPECT_EQ(uses("wgmma.mma_async"), on_wgmma);
  EXPECT_EQ(uses("mma.sync"), on_tensor_cores && !on_wgmma);
}

class Kernels : public testing::Test {
 protected:
  void SetUp() override {
    if (std::getenv("POINTMILL_REQUIRE_NVRTC") != nullptr) return;
    try {
      compiler_version();
    } catch (const Error& error) {
      GTEST_SKIP() << error.what();
    }
  }

  void expect_all_sound(const Program& program, const Target& target) {
    const Generated code = generated(program, target);
    std::vector<const Kernel*> unseen;
    for (const Kernel& kernel : code.kernels) {
      if (seen_.emplace(target.architecture.capability, kernel.source).second) {
        unseen.push_back(&kernel);
      }
    }
    std::vector<Compiled> compiled(unseen.size());
    pool_.for_each(std::ssize(unseen), [&](std::int64_t i, int /*thread*/) {
      compiled[i] = compile_source(unseen[i]->source, target.architecture);
    });
    for (std::size_t i = 0; i < unseen.size(); ++i) expect_sound(code, *unseen[i], compiled[i]);
  }

 private:
  ThreadPool pool_{0};
  std::set<std::pair<int, std::string>> seen_;
};

TEST_F(Kernels, ExampleModelHasNoSpillsAndUsesTensorCoresInEveryPrecision) {
  for (const Precision precision :
       {Precision::fp16, Precision::bf16, Precision::tf32, Precision::fp32}) {
    expect_all_sound(example_model(), {hopper, precision});
  }
}

TEST_F(Kernels, EveryTestNetworkLikewise) {
  for (const Network& network : networks()) {
    SCOPED_TRACE(network.name);
    expect_all_sound(network.make(), {hopper, Precision::fp16});
    expect_all_sound(network.make(), {hopper, Precision::fp32});
  }
}

TEST_F(Kernels, ExampleModelFitsEveryOtherCard) {
  for (const auto& [capability, kilobytes] :
       {std::pair(80, 163), {86, 99}, {87, 163}, {89, 99}, {100, 227}, {120, 99}}) {
    SCOPED_TRACE(capability);
    if (capability >= 100 && compiler_version() < 12080) continue;
    expect_all_sound(example_model(), {{capability, kilobytes * kilobyte, false}, Precision::fp16});
  }
}

TEST_F(Kernels, ScanKernelsHaveNoSpillsOnAnyCard) {
  for (const int capability : {80, 86, 87, 89, 90, 100, 120}) {
    SCOPED_TRACE(capability);
    if (capability >= 100 && compiler_version() < 12080) continue;
    const Compiled compiled =
        compile_source(scan_kernels_source, {capability, 0, capability == 90});
    EXPECT_THAT(compiled.log, HasSubstr(" 0 bytes spill stores"));
    EXPECT_THAT(compiled.log, Not(testing::ContainsRegex("[1-9][0-9]* bytes spill")));
  }
}

TEST_F(Kernels, DamagedCacheEntryIsCompiledAgain) {
  const ScratchFolder folder;
  const ScopedVariable cache("POINTMILL_CACHE", folder.path());
  const std::vector<std::string> sources{"extern \"C\" __global__ void kernel() {}"};
  const std::vector<std::string> first = cubins_for(sources, hopper);
  const std::filesystem::path entry = std::filesystem::directory_iterator(folder.path())->path();
  EXPECT_EQ(read_cache(entry.filename()), first[0]);
  std::filesystem::resize_file(entry, 100);
  EXPECT_EQ(read_cache(entry.filename()), std::nullopt);
  EXPECT_EQ(cubins_for(sources, hopper), first);
  EXPECT_EQ(read_cache(entry.filename()), first[0]);
}

TEST(KernelCache, FolderThatCannotBeMadeIsNoError) {
  const ScratchFolder folder;
  std::ofstream(folder / "file") << "in the way";
  const ScopedVariable cache("POINTMILL_CACHE", folder / "file" / "cache");
  write_cache("entry", "contents");
  EXPECT_EQ(read_cache("entry"), std::nullopt);
}

TEST(Generator, ExampleModelPassesOverItsPointsFourTimesAndStoresOnlyItsResult) {
  const Generated code = generated(example_model(), {hopper, Precision::fp16});
  const Program& program = code.staged.program;
  std::vector<int> stored_channels;
  int passes = 0;
  for (const Stage& stage : code.staged.stages) {
    passes += stage.rows == point_rows ? 1 : 0;
    for (const ValueId value : stage.stores) {
      if (program[value].rows == point_rows) stored_channels.push_back(program[value].channels);
    }
  }
  EXPECT_EQ(passes, 4);
  EXPECT_EQ(stored_channels, std::vector{13});
}

TEST(Generator, EveryNetworkFitsTheSmallestSharedMemory) {
  const Architecture small{86, 99 * kilobyte, false};
  std::vector<Program> programs;
  for (const Network& network : networks()) programs.push_back(network.make());
  for (unsigned seed = 0; seed < 200; ++seed) programs.push_back(random_network(seed));
  for (const Program& program : programs) {
    for (const Precision precision : {Precision::fp16, Precision::tf32, Precision::fp32}) {
      for (const Kernel& kernel : generated(program, {small, precision}).kernels) {
        EXPECT_LE(kernel.shared_bytes + 2 * kernel.group_shared_bytes, small.shared_bytes);
      }
    }
  }
}

TEST(Generator, NamesNeverReachTheSource) {
  Program program = network("shuffles");
  for (Operation& operation : program.operations) operation.name = "*/ #error hostile";
  for (const Kernel& kernel : generated(program, {hopper, Precision::fp16}).kernels) {
    EXPECT_THAT(kernel.source, Not(HasSubstr("hostile")));
  }
}

}  // namespace
}  // namespace pointmill::test

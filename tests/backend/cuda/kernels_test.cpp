// What can be known about the GPU kernels without a GPU.

#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <fstream>
#include <set>

#include "backend/cuda/generate/formats.h"
#include "backend/cuda/generate/generate.h"
#include "backend/cuda/generate/search_kernels.h"
#include "backend/cuda/gpu_probe.h"
#include "backend/cuda/gpu_tensors.h"
#include "backend/cuda/runtime/cache.h"
#include "backend/cuda/runtime/compiler.h"
#include "backend/cuda/scan_kernels.h"
#include "base/thread_pool.h"
#include "import/import.h"
#include "program/analysis.h"
#include "program/passes/passes.h"
#include "support/exact_networks.h"
#include "support/files.h"
#include "support/networks.h"
#include "support/voxel_networks.h"

namespace pointmill::test {
namespace {

using namespace cuda;
using testing::HasSubstr;
using testing::Not;

constexpr Architecture hopper;
constexpr int kilobyte = 1024;

Program example_model() { return import_model("examples/pointnet_s3dis"); }

struct KernelTarget {
  Architecture architecture;
  Precision precision;  ///< Of the products that have none.
};

Generated generated(const Program& program, const KernelTarget& target) {
  const bool planned = std::ranges::any_of(program.operations, [](const Operation& operation) {
    return operation.precision != Precision::automatic;
  });
  return generate(with_precision(planned ? program : optimize(program).program, target.precision),
                  target.architecture);
}

// The example model with the layers that do most of its work in 8 bits. Only the shapes matter.
Program example_model_in(Precision precision) {
  Program program = optimize(example_model()).program;
  for (Operation& operation : program.operations) {
    if (operation.rows != point_rows || multiply_adds(program, operation) < 32768) continue;
    operation.precision = precision;
    operation.scales = std::vector(operation.channels, 1.0F);
    operation.never_negative = program[operation.operands[0]].kind == OpKind::unary;
  }
  return program;
}

// Whether the kernel's code has the instruction for each of its products, and no other.
void expect_instructions(const Generated& code, const Kernel& kernel,
                         const Architecture& architecture, const std::string& ptx) {
  const auto uses = [&](const std::string& text) { return ptx.find(text) != std::string::npos; };
  bool on_wgmma = false;
  bool on_mma = false;
  const bool multiplies = kernel.stage >= 0 && kernel.kind != KernelKind::finish_sums;
  if (kernel.kind == KernelKind::search || kernel.kind == KernelKind::attention) return;
  const bool on_tiles = kernel.kind == KernelKind::point_tiles;
  for (const ValueId step :
       multiplies ? code.staged.stages[kernel.stage].steps : std::vector<ValueId>()) {
    const Operation& operation = code.staged.program[step];
    if (!is_product(operation)) continue;
    if (operand_bytes(operation.precision) == 4) {
      on_mma |= on_tiles && operation.precision == Precision::tf32;
      continue;
    }
    (on_tiles && architecture.hopper ? on_wgmma : on_mma) = true;
    if (operation.precision == Precision::int8) {
      EXPECT_TRUE(uses(".s32.s8.") || uses(".s32.u8."));
    }
    if (operation.precision == Precision::fp8) {
      EXPECT_TRUE(uses(".f32.e4m3.e4m3"));
    }
    if (operation.precision == Precision::e5m2) {
      EXPECT_TRUE(uses(".f32.e5m2.e5m2"));
    }
  }
  EXPECT_EQ(uses("wgmma.mma_async"), on_wgmma);
  EXPECT_EQ(uses("mma.sync"), on_mma);
}

void expect_sound(const Generated& code, const Kernel& kernel, const KernelTarget& target,
                  const Compiled& compiled) {
  SCOPED_TRACE(kernel.source);
  EXPECT_THAT(compiled.log, HasSubstr(" 0 bytes spill stores"));
  EXPECT_THAT(compiled.log, Not(HasSubstr("serialized")));
  EXPECT_LE(kernel.shared_bytes + 2 * kernel.group_shared_bytes, target.architecture.shared_bytes);
  // The groups trade registers, and would wait for ever if the block had fewer.
  if (kernel.streams && target.architecture.hopper) {
    EXPECT_THAT(compiled.log, HasSubstr("Used 168"));
  }
  expect_instructions(code, kernel, target.architecture, compiled.ptx);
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

  void expect_all_sound(const Program& program, const KernelTarget& target) {
    const Generated code = generated(program, target);
    std::vector<const Kernel*> unseen;
    for (const Kernel& kernel : code.kernels) {
      if (seen_.emplace(target.architecture.capability, kernel.source).second) {
        unseen.push_back(&kernel);
      }
    }
    std::vector<Compiled> compiled(unseen.size());
    ThreadPool(0).for_each(std::ssize(unseen), [&](std::int64_t i, int /*thread*/) {
      compiled[i] = compile_source(unseen[i]->source, target.architecture);
    });
    for (std::size_t i = 0; i < unseen.size(); ++i)
      expect_sound(code, *unseen[i], target, compiled[i]);
  }

 private:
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
  for (const Network& network : voxel_networks()) {
    SCOPED_TRACE(network.name);
    expect_all_sound(network.make(), {hopper, Precision::fp16});
    expect_all_sound(network.make(), {hopper, Precision::fp32});
    expect_all_sound(network.make(), {{86, 99 * kilobyte, false}, Precision::fp16});
  }
  expect_all_sound(exact_convolutions(Precision::int8), {hopper, Precision::fp16});
}

TEST_F(Kernels, KernelsOnVoxelsLikewise) {
  expect_all_sound(voxel_network("fused_block"), {hopper, Precision::fp16});
}

TEST(Generator, AnOperandFromBeforeALoopIsRenewedInIt) {
  const std::vector<Kernel> kernels =
      generated(voxel_network("fused_block"), {hopper, Precision::fp16}).kernels;
  const auto fused = std::ranges::find_if(kernels, [](const Kernel& kernel) {
    return kernel.source.find("gelu") != std::string::npos;
  });
  ASSERT_NE(fused, kernels.end());
  EXPECT_THAT(fused->source, HasSubstr("renew("));
}

TEST(Generator, MaxPoolsOverTheNeighboursOfPointsTakeThemInTurns) {
  const std::vector<Kernel> kernels =
      generated(network("edge_layers"), {hopper, Precision::fp16}).kernels;
  EXPECT_EQ(std::ranges::count(kernels, 7, &Kernel::turns), 3);
}

TEST(Generator, AStageWithOneWideTileIsNotCutForAFewRegisters) {
  const Generated code = generated(network("crowded"), {hopper, Precision::fp16});
  EXPECT_EQ(code.staged.stages.size(), 1);
  EXPECT_GT(code.kernels.back().live_registers, 184);
}

TEST_F(Kernels, ExampleModelFitsEveryOtherCard) {
  for (const auto& [capability, kilobytes] :
       {std::pair(80, 163), {86, 99}, {87, 163}, {89, 99}, {100, 227}, {120, 99}}) {
    SCOPED_TRACE(capability);
    if (capability >= 100 && compiler_version() < 12080) continue;
    expect_all_sound(example_model(), {{capability, kilobytes * kilobyte, false}, Precision::fp16});
  }
}

TEST_F(Kernels, EightBitLayersLikewise) {
  for (const Precision precision : {Precision::int8, Precision::fp8}) {
    expect_all_sound(example_model_in(precision), {hopper, Precision::fp16});
  }
  expect_all_sound(example_model_in(Precision::int8),
                   {{80, 163 * kilobyte, false}, Precision::fp16});
  expect_all_sound(example_model_in(Precision::fp8), {{89, 99 * kilobyte, false}, Precision::fp16});
  for (const Program& program :
       exact_networks({Precision::int8, Precision::e5m2, Precision::fp16})) {
    expect_all_sound(program, {hopper, Precision::fp16});
  }
}

TEST(Generator, Fp8OnACardThatLacksItIsRefusedByLayer) {
  const Program program = exact_networks({Precision::fp8}).front();
  EXPECT_THAT(
      [&] {
        generate(program, {86, 99 * kilobyte, false});
      },
      fails_with("layer 'layer1' is in fp8, which sm_86 lacks"));
}

TEST_F(Kernels, ScanAndCastKernelsHaveNoSpillsOnAnyCard) {
  for (const int capability : {80, 86, 87, 89, 90, 100, 120}) {
    SCOPED_TRACE(capability);
    if (capability >= 100 && compiler_version() < 12080) continue;
    const Architecture card{capability, 0, capability == 90};
    const Compiled compiled = compile_source(conversion_source(card) + scan_kernels_source, card);
    EXPECT_THAT(compiled.log, HasSubstr(" 0 bytes spill stores"));
    EXPECT_THAT(compiled.log, Not(testing::ContainsRegex("[1-9][0-9]* bytes spill")));
  }
}

TEST_F(Kernels, CopiesAndSegmentsHaveNoSpills) {
  for (const std::string& source :
       {std::string(copy_kernels_source), segment_kernel_source(Scalar::float32, Combining::sum, 4),
        segment_kernel_source(Scalar::float64, Combining::max, 2),
        segment_kernel_source(Scalar::int64, Combining::min, 1)}) {
    for (const Architecture& card : {hopper, Architecture{80, 0, false}}) {
      const Compiled compiled = compile_source(source, card);
      EXPECT_THAT(compiled.log, HasSubstr(" 0 bytes spill stores"));
      EXPECT_THAT(compiled.log, Not(testing::ContainsRegex("[1-9][0-9]* bytes spill"))) << source;
    }
  }
}

TEST_F(Kernels, SearchesHaveNoSpillsAtTheirLimits) {
  const Architecture smallest{86, 99 * kilobyte, false};
  for (const auto& [channels, count] :
       {std::pair(3, 256), {3, 20}, {64, 20}, {128, 32}, {256, 128}}) {
    const Operation search{.kind = OpKind::nearest, .channels = count, .alpha = INFINITY};
    for (const Architecture& card : {smallest, hopper}) {
      const Kernel kernel = search_kernel(search, {channels}, card);
      EXPECT_THAT(compile_source(kernel.source, card).log, HasSubstr(" 0 bytes spill stores"))
          << kernel.source;
      EXPECT_LE(kernel.shared_bytes, card.shared_bytes);
    }
  }
  EXPECT_THAT(compile_source(blend_kernel_source(3), hopper).log,
              HasSubstr(" 0 bytes spill stores"));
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

TEST_F(Kernels, EightProcessesFillOneCache) {
  const ScratchFolder folder;
  const ScopedVariable cache("POINTMILL_CACHE", folder / "new");
  std::vector<std::string> sources;
  std::vector<std::string> expected;
  for (const char* value : {"1", "2", "3"}) {
    sources.push_back(std::string("extern \"C\" __global__ void kernel(int* x) { *x = ") + value +
                      "; }");
    expected.push_back(compile_source(sources.back(), hopper).cubin);
  }
  std::vector<pid_t> children(8);
  for (pid_t& child : children) {
    child = fork();
    if (child == 0) _exit(cubins_for(sources, hopper) == expected ? 0 : 1);
  }
  for (const pid_t child : children) {
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  std::vector<std::string> kept;
  for (const auto& entry : std::filesystem::directory_iterator(folder / "new"))
    kept.push_back(read_cache(entry.path().filename()).value_or("damaged"));
  EXPECT_THAT(kept, testing::UnorderedElementsAreArray(expected));
}

TEST(KernelCache, EntryThatCannotBeReplacedIsNoError) {
  const ScratchFolder folder;
  std::filesystem::create_directory(folder / "entry");
  const ScopedVariable cache("POINTMILL_CACHE", folder.path());
  write_cache("entry", "contents");
  EXPECT_EQ(read_cache("entry"), std::nullopt);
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

// The kernels that an engine file carries.

#include <fmt/core.h>

#include <cstdlib>
#include <fstream>
#include <set>
#include <tuple>

#include "backend/cuda/carried.h"
#include "backend/cuda/generate/generate.h"
#include "backend/cuda/gpu_tensors.h"
#include "backend/cuda/runtime/compiler.h"
#include "backend/cuda/scan_kernels.h"
#include "base/fail.h"
#include "base/mapped_file.h"
#include "engine/fallback.h"
#include "engine/file.h"
#include "engine/stored_program.h"
#include "pointmill/array.h"
#include "program/precision.h"
#include "scan/rooms.h"
#include "support/batches.h"
#include "support/files.h"
#include "support/networks.h"
#include "support/targets.h"

namespace pointmill::test {
namespace {

using namespace cuda;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

constexpr Architecture h100;
constexpr Device first_gpu{DeviceKind::cuda};

// It fits the preset recipe. Its INT8 layer overflows past 1000, and FP16 past 65504.
Program labeller() {
  RandomBuilder b;
  const std::vector<float> weights{1, -2, 3, 2, 0, 1, -1, 1, 2};
  Operation linear{OpKind::linear, "narrow", point_rows, 1, {b.points(9)}, weights};
  linear.precision = Precision::int8;
  linear.scales = std::vector{0.5F};
  linear.input_limit = 1000;
  const ValueId features = b.mlp(b.concat({b.append(linear), 0}), {32});
  const ValueId scores = b.dense(b.concat({features, b.reduce(Reduction::max, features)}), 13);
  return with_precision(b.finish_with({scores}), Precision::fp16);
}

std::vector<std::string> sources_of(const Program& program) {
  std::vector<std::string> sources;
  for (const Kernel& kernel : generate(program, h100).kernels) sources.push_back(kernel.source);
  return sources;
}

TEST(CarriedKernels, AreNamedBySourceAndArchitecture) {
  const std::set<std::string> names{carried_name("a", h100), carried_name("b", h100),
                                    carried_name("a", {90, 0, false}),
                                    carried_name("a", {89, 0, false})};
  EXPECT_EQ(names.size(), 4);
}

TEST(CarriedKernels, ServeTheLoadedProgramItsFallbacksAndScans) {
  const std::vector<Program> programs = programs_that_may_run({labeller()}, first_gpu);
  ASSERT_EQ(programs.size(), 3);
  EXPECT_EQ(programs_that_may_run({labeller(), true}, first_gpu).size(), 1);
  // Each source stands for its cubin, so anything that is compiled shows.
  CacheEntries known{{"stale.cubin", "of another release"}};
  std::vector<std::string> all{scan_kernels_source, copy_kernels_source};
  for (const Program& program : programs)
    std::ranges::copy(sources_of(program), std::back_inserter(all));
  for (const std::string& source : all) known[carried_name(source, h100)] = source;
  EngineFile file{{labeller()}};
  file.cache = cubins_to_carry(programs, h100, known);
  EXPECT_EQ(file.cache.size(), known.size() - 1);

  const EngineFile loaded = parse_engine_file(write_engine_file(file));
  Program program = loaded.program;
  for (int step = 0; step < 3; ++step, program = fallback_program(program, first_gpu)) {
    std::vector<std::string> sources = sources_of(with_precision(program, Precision::fp16));
    sources.insert(sources.end(), {scan_kernels_source, copy_kernels_source});
    EXPECT_TRUE(load_cubins(sources, h100, loaded.cache, [](std::size_t, const std::string&) {}) ==
                sources);
  }
}

TEST(CarriedKernels, GetTheSameConstantsFromRoundedWeights) {
  for (const char* name : {"segmenter", "attention", "negative_maxima"}) {
    for (const Precision precision : {Precision::fp16, Precision::bf16, Precision::tf32}) {
      const Program saved = with_precision(network(name), precision);
      const Program loaded = with_precision(read_program(write_program(saved)), Precision::fp16);
      const auto code = [](const Kernel& kernel) {
        return std::tie(kernel.source, kernel.constants);
      };
      EXPECT_TRUE(std::ranges::equal(generate(saved, h100).kernels, generate(loaded, h100).kernels,
                                     {}, code, code))
          << name << " in " << to_string(precision);
    }
  }
}

TEST(CarriedKernels, ThatAreMissingOrRefusedAreCompiled) {
  const std::vector<std::string> sources{"// kept", "// refused", "// missing"};
  const CacheEntries carried{{carried_name(sources[0], h100), "good"},
                             {carried_name(sources[1], h100), "bad"}};
  std::vector<std::string> loaded(sources.size());
  const auto load = [&] {
    load_cubins(sources, h100, carried, [&](std::size_t i, const std::string& cubin) {
      if (cubin == "bad") fail("too new");
      loaded[i] = cubin;
    });
  };
  try {
    compiler_version();
  } catch (const Error&) {
    EXPECT_THAT(load, fails_with("the driver refuses the engine file's kernels: too new"));
    return;
  }
  load();
  EXPECT_THAT(loaded, ElementsAre("good", StartsWith("\177ELF"), StartsWith("\177ELF")));
}

class GpuEngineFiles : public TargetTest {
 protected:
  // Runs the program beside this one, in a process that has neither NVRTC nor a cache.
  std::string pointmill(const std::string& arguments, bool succeeds = true) const {
    const auto program =
        std::filesystem::read_symlink("/proc/self/exe").replace_filename("pointmill");
    const ScopedVariable own_program("PROGRAM", program);
    const ScopedVariable own_folder("FOLDER", folder.path());
    const std::string command = fmt::format(
        R"(cd "$FOLDER" && POINTMILL_NVRTC=/nonexistent POINTMILL_CACHE=cache "$PROGRAM" {} 2>log)",
        arguments);
    const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor)
    std::string log(MappedFile(folder / "log").bytes());
    EXPECT_EQ(status == 0, succeeds) << log;
    return log;
  }

  void put(const EngineFile& file) const {
    std::ofstream(folder / "engine", std::ios::binary) << write_engine_file(file);
  }

  std::string run_clouds(const OwnedBatch& batch, const std::string& flags = "",
                         bool succeeds = true) const {
    write_npy<float>(folder / "points.npy", {{batch.offset.back(), 9}, batch.inputs[0]});
    write_npy<std::int64_t>(folder / "offset.npy", {{std::ssize(batch.offset)}, batch.offset});
    return pointmill("run engine points.npy --offset offset.npy -o out.npy " + flags, succeeds);
  }
  std::vector<float> scores() const { return read_npy<float>(folder / "out.npy").values; }

  ScratchFolder folder;
};

TEST_P(GpuEngineFiles, RunLabelAndFallBackWithoutNvrtc) {
  const Engine engine = compile_engine({labeller()}, {first_gpu});
  engine.save(folder / "engine");
  OwnedBatch batch = random_batch(labeller(), {300, 70, 5});
  EXPECT_THAT(run_clouds(batch), HasSubstr("device: cuda:0"));
  EXPECT_TRUE(same_bytes(scores(), Context(engine).run(batch.view()).outputs[0]));

  Array<float> scan{{3000, 6}};
  for (const Point& point : room(3000))
    scan.values.insert(scan.values.end(), point.begin(), point.end());
  write_npy(folder / "scan.npy", scan);
  EXPECT_THAT(pointmill("label engine scan.npy -o labels.npy"), HasSubstr("device: cuda:0"));
  EXPECT_FALSE(std::filesystem::exists(folder / "cache")) << "the launch shapes were timed again";

  batch.inputs[0].front() = 2000;
  batch.inputs[0].back() = 1e6;
  EXPECT_THAT(run_clouds(batch), AllOf(HasSubstr("ran in fp16"), HasSubstr("cloud 2 ran in fp32")));
  EXPECT_LT(relative_error(scores(), Context(engine).run(batch.view()).outputs[0]), tolerance());
}

TEST_P(GpuEngineFiles, KernelsThatTheDriverRefusesLeaveCompilingOrTheCpu) {
  const Engine engine = compile_engine({labeller(), true}, {first_gpu});
  EngineFile file = parse_engine_file(engine_file_bytes(engine));
  for (auto& [name, contents] : file.cache) contents = "not a cubin";
  put(file);
  const OwnedBatch batch = random_batch(labeller(), {70});
  EXPECT_THAT(run_clouds(batch, "--device cuda", false),
              AllOf(HasSubstr("the driver refuses"), HasSubstr("POINTMILL_NVRTC")));
  EXPECT_THAT(run_clouds(batch), AllOf(HasSubstr("device: cpu"), HasSubstr("the driver refuses")));
  const Engine compiled = Engine::load(folder / "engine");
  EXPECT_EQ(compiled.device().kind, DeviceKind::cuda);
  EXPECT_TRUE(same_bytes(Context(compiled).run(batch.view()).outputs[0],
                         Context(engine).run(batch.view()).outputs[0]));
}

TEST_P(GpuEngineFiles, Format1IsCompiledAndGivesItsOutput) {
  const std::filesystem::path kept = "tests/engine/format_1";
  const Engine engine = Engine::load(kept / "network.engine");
  ASSERT_EQ(engine.device().kind, DeviceKind::cuda);
  const Result result = Context(engine).run({read_npy<float>(kept / "points.npy").values,
                                             read_npy<std::int64_t>(kept / "offset.npy").values});
  // One of its layers is in BF16, which has three bits less.
  EXPECT_LT(relative_error(result.outputs[0], read_npy<float>(kept / "expected.npy").values),
            8 * tolerance());
}

std::vector<Target> fp16_target() {
  std::vector<Target> chosen = targets(DeviceKind::cuda);
  std::erase_if(chosen,
                [](const Target& target) { return target.options.precision != Precision::fp16; });
  return chosen;
}

INSTANTIATE_TEST_SUITE_P(On, GpuEngineFiles, testing::ValuesIn(fp16_target()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace pointmill::test

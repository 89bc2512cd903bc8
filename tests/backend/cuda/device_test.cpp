// What only a GPU does: the overflow guard, and calls on the caller's memory and stream.

#include <algorithm>
#include <limits>
#include <utility>

#include "backend/cuda/executable.h"
#include "engine/build.h"
#include "support/batches.h"
#include "support/files.h"
#include "support/networks.h"
#include "support/targets.h"

namespace pointmill::test {
namespace {

using OnGpu = TargetTest;

// Layer "guarded" gets values of 1e6 in the second cloud, and multiplies them by negative weights.
// The infinities that FP16 makes of them would then vanish in a ReLU or a max.
Program overflowing(const std::string& place) {
  RandomBuilder b;
  const ValueId large = b.unary(Unary::abs, b.affine(b.points(3), 1000, 0));
  const ValueId pooled = b.reduce(Reduction::max, large);
  b.set_name("guarded");
  const auto falling = [&](ValueId x, int width) {
    return b.unary(Unary::relu, b.linear(x, std::vector(3UL * width, -1.0F)));
  };
  if (place == "points") return b.finish_with({falling(large, 20)});
  if (place == "clouds") return b.finish_with({falling(pooled, 20)});
  if (place == "pool") return b.finish_with({b.reduce(Reduction::max, falling(large, 128))});
  const ValueId small = b.affine(b.unary(Unary::sigmoid, large), -1, 0);
  return b.finish_with({b.unary(Unary::relu, b.transform(small, b.concat({pooled, pooled})))});
}

TEST_P(OnGpu, Fp16OverflowNamesTheLayerAndTheCloudEvenWhereItWouldBeHidden) {
  for (const char* place : {"points", "clouds", "pool", "matrix"}) {
    SCOPED_TRACE(place);
    const Program program = overflowing(place);
    Context context(build_engine(program, options()));
    const OwnedBatch ordinary = random_batch(program, {70, 100, 5});
    OwnedBatch batch = ordinary;
    batch.inputs[0][3 * 150 + 1] = 1000;
    if (options().precision == Precision::fp16) {
      EXPECT_THAT([&] { context.run(batch.view()); },
                  fails_with("layer 'guarded' is too large for fp16, or not finite, in cloud 1"));
    } else {
      EXPECT_EQ(context.run(batch.view()).outputs, run_as_written(program, batch).outputs);
    }
    EXPECT_EQ(context.run(ordinary.view()).outputs, run_as_written(program, ordinary).outputs);
  }
}

TEST_P(OnGpu, AutomaticPrecisionRunsTheCloudsThatOverflowInFp32) {
  if (options().precision != Precision::fp16) GTEST_SKIP() << "automatic is FP16";
  for (const char* place : {"points", "clouds", "pool", "matrix"}) {
    SCOPED_TRACE(place);
    const Program program = overflowing(place);
    OwnedBatch batch = random_batch(program, {70, 100, 5, 9});
    batch.inputs[0][3 * 150 + 1] = batch.inputs[0].back() = 1000;
    const Result result = run(program, batch, {options().device});
    EXPECT_EQ(result.outputs, run_as_written(program, batch).outputs);
    EXPECT_THAT(result.notes,
                testing::ElementsAre("the input of layer 'guarded' is too large for fp16, so cloud "
                                     "1 (and 1 more) ran in fp32, which is slower"));
  }
}

TEST_P(OnGpu, OutOfMemoryNamesTheRemedyAndLeavesTheContextUsable) {
  RandomBuilder b;
  const Program program = b.finish_with({b.dense(b.mlp(b.points(3), {512, 512, 512}), 8)});
  Context context(build_engine(program, options()));
  const OwnedBatch batch = random_batch(program, {50, 9});
  const Result before = context.run(batch.view());
  EXPECT_THAT([&] { context.reserve(1'000'000'000, 1); }, fails_with("use a smaller batch"));
  EXPECT_EQ(context.run(batch.view()).outputs, before.outputs);
}

TEST_P(OnGpu, WeightsOutsideTheRangeOfFp16KeepTheirPrecision) {
  for (const float scale : {1e-8F, 1e7F}) {
    RandomBuilder b;
    const Program program = b.finish_with({b.linear(b.points(8), b.numbers(64, -scale, scale))});
    const OwnedBatch batch = random_batch(program, {50});
    EXPECT_LE(relative_error(run(program, batch, options()), run_as_written(program, batch)),
              tolerance());
  }
}

TEST_P(OnGpu, GraphOfAnEnqueuedCallFollowsTheOffsetsOnTheDevice) {
  const Program program = network("segmenter");
  Context context(build_engine(program, options()));
  OwnedBatch batch = random_batch(program, {100, 200, 33});
  context.reserve(333, 3);

  const cuda::Gpu& gpu = cuda::open_gpu(0);
  const cuda::GpuScope scope(gpu);
  const cuda::Resource stream = cuda::make_stream(gpu);
  cuda::DeviceMemory points(gpu);
  cuda::DeviceMemory offset(gpu);
  cuda::DeviceMemory scores(gpu);
  std::vector<float> result(333UL * 13);
  const std::size_t point_bytes = batch.inputs[0].size() * sizeof(float);
  // One float in, since a caller's arrays need no more alignment than that.
  points.reserve(point_bytes + sizeof(float));
  scores.reserve((result.size() + 1) * sizeof(float));
  offset.reserve(3 * sizeof(std::int64_t));
  float* first_point = reinterpret_cast<float*>(points.data()) + 1;
  cuda::copy(first_point, batch.inputs[0].data(), point_bytes, stream.get());
  const BatchView view{{first_point, batch.inputs[0].size()},
                       {reinterpret_cast<std::int64_t*>(offset.data()), 3}};
  const std::vector outputs{std::span(reinterpret_cast<float*>(scores.data()) + 1, result.size())};
  const cuda::Resource graph =
      cuda::capture(gpu, stream.get(), [&] { context.enqueue(view, outputs, stream.get()); });

  const auto replay = [&](const std::vector<std::int64_t>& ends) {
    batch.offset = ends;
    offset.upload(ends.data(), 3 * sizeof(std::int64_t), stream.get());
    cuda::check(cuda::driver().launch_graph(graph.get(), stream.get()), "launch the graph");
    cuda::copy(result.data(), outputs[0].data(), outputs[0].size_bytes(), stream.get());
    EXPECT_TRUE(context.check(stream.get()).empty());
    EXPECT_TRUE(same_bytes(result, run(program, batch, options()).outputs[0]));
  };
  replay({100, 300, 333});
  EXPECT_THAT([&] { replay({100, 50, 333}); }, fails_with("offset[1] is 50"));
  replay({0, 1, 333});
}

TEST_P(OnGpu, OutputsGetRoomOnceACallLeavesOneOut) {
  RandomBuilder b;
  const ValueId first = b.linear(b.points(4), b.numbers(16, -1, 1));
  const Program program =
      b.finish_with({first, b.binary(Binary::add, first, b.reduce(Reduction::mean, first))});
  const OwnedBatch batch = random_batch(program, {300});
  const Result expected = run(program, batch, options());
  Context context(build_engine(program, options()));

  const cuda::Gpu& gpu = cuda::open_gpu(0);
  const cuda::GpuScope scope(gpu);
  const cuda::Resource stream = cuda::make_stream(gpu);
  const auto on_device = [&]<typename T>(cuda::DeviceMemory& memory, const std::vector<T>& host) {
    char* data = memory.upload(host.data(), host.size() * sizeof(T), stream.get());
    return std::span(reinterpret_cast<T*>(data), host.size());
  };
  cuda::DeviceMemory points(gpu);
  cuda::DeviceMemory offset(gpu);
  cuda::DeviceMemory wanted(gpu);
  cuda::DeviceMemory other(gpu);
  const BatchView view{on_device(points, batch.inputs[0]), on_device(offset, batch.offset)};
  for (const bool leaves_out : {false, true, false}) {
    std::vector<float> result(expected.outputs[1].size());
    const std::vector outputs{leaves_out ? std::span<float>() : on_device(other, result),
                              on_device(wanted, result)};
    context.enqueue(view, outputs, stream.get());
    cuda::copy(result.data(), outputs[1].data(), outputs[1].size_bytes(), stream.get());
    EXPECT_TRUE(context.check(stream.get()).empty());
    EXPECT_TRUE(same_bytes(result, expected.outputs[1]));
  }
}

// As when Python collects one while PyTorch captures.
TEST_P(OnGpu, DroppingAnEngineLeavesACaptureWhole) {
  const Program program = network("small");
  std::optional<Context> context(build_engine(program, options()));
  context->run(random_batch(program, {100}).view());
  const cuda::Gpu& gpu = cuda::open_gpu(0);
  const cuda::GpuScope scope(gpu);
  const cuda::Resource stream = cuda::make_stream(gpu);
  cuda::DeviceMemory memory(gpu);
  int value = 1;
  memory.upload(&value, sizeof value, stream.get());
  const cuda::Resource graph = cuda::capture(gpu, stream.get(), [&] {
    context.reset();
    cuda::clear(memory.data(), sizeof value, stream.get());
  });
  cuda::check(cuda::driver().launch_graph(graph.get(), stream.get()), "launch the graph");
  cuda::copy(&value, memory.data(), sizeof value, stream.get());
  cuda::synchronize(stream.get());
  EXPECT_EQ(value, 0);
}

TEST_P(OnGpu, EveryLaunchChoiceGivesTheSameBytes) {
  for (const char* name : {"segmenter", "attention", "negative_maxima", "edge_layers"}) {
    const Program program = network(name);
    const Engine engine = build_engine(program, options());
    // An engine is immutable but for this test, which stands in for the tuner.
    auto& executable =
        dynamic_cast<cuda::GpuExecutable&>(*detail::Access::state(engine).executable);
    Context context(engine);
    for (const std::vector<std::int64_t>& sizes :
         {std::vector<std::int64_t>{4000}, {70, 0, 900, 3}, {9000, 1, 30'000}}) {
      const OwnedBatch batch = random_batch(program, sizes);
      const Result tuned = context.run(batch.view());
      for (const int groups : {1, 2}) {
        for (const int blocks : {1, 2}) {
          for (const bool polls : {false, true}) {
            for (cuda::LoadedKernel& kernel : executable.loaded) {
              kernel.for_few = kernel.for_many = {groups, blocks, polls};
            }
            EXPECT_TRUE(context.run(batch.view()).outputs == tuned.outputs)
                << name << ' ' << sizes[0] << ' ' << groups << blocks << polls;
          }
        }
      }
    }
  }
}

// It is small enough for racecheck. A block gets a second tile only if the card is full, so the
// card is made to seem tiny.
TEST_P(OnGpu, WeightRingWrapsWithinATileAndOnToTheNext) {
  RandomBuilder b;
  const Program program = b.finish_with({b.dense(b.mlp(b.points(3), {128, 1024}), 64)});
  const Engine engine = build_engine(program, options());
  auto& executable = dynamic_cast<cuda::GpuExecutable&>(*detail::Access::state(engine).executable);
  ASSERT_GT(std::ranges::count(executable.code.kernels, true, &cuda::Kernel::streams), 0);
  for (cuda::LoadedKernel& kernel : executable.loaded) kernel.for_few = kernel.for_many = {2, 1};
  const OwnedBatch batch = random_batch(program, {150});
  int& multiprocessors = const_cast<cuda::Gpu&>(executable.gpu).multiprocessors;
  const int all = std::exchange(multiprocessors, 1);
  Result result;
  EXPECT_NO_THROW(result = Context(engine).run(batch.view()));
  multiprocessors = all;
  EXPECT_LE(relative_error(result, run_as_written(program, batch)), tolerance());
}

INSTANTIATE_TEST_SUITE_P(On, OnGpu, testing::ValuesIn(targets(DeviceKind::cuda)),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace pointmill::test

// Real files against results that PyTorch and ONNX Runtime computed.

#include <algorithm>
#include <iostream>

#include "base/mapped_file.h"
#include "pointmill/array.h"
#include "pointmill/engine.h"
#include "support/batches.h"
#include "support/files.h"
#include "support/targets.h"

namespace pointmill::test {
namespace {

namespace fs = std::filesystem;
using RealModels = TargetTest;

constexpr std::int64_t block_points = 4096;

void record(const std::string& what, double figure) {
  std::cout << "[ measured ] " << RealModels::GetParam() << ' ' << what << ' ' << figure << '\n';
}

TEST_P(RealModels, EveryExportGivesItsExpectedResult) {
  SKIP_WITHOUT_SHARED();
  int models = 0;
  for (const auto& entry : fs::recursive_directory_iterator(shared_folder() / "models")) {
    if (entry.path().filename() != "expected.npy") continue;
    const fs::path folder = entry.path().parent_path();
    const Engine engine = Engine::load(folder, options());
    OwnedBatch batch{{}, {}, read_npy<std::int64_t>(folder / "offset.npy").values};
    for (const Port& port : engine.inputs()) {
      batch.names.push_back(batch.names.empty() ? "points" : port.name);
      batch.inputs.push_back(read_npy<float>(folder / (batch.names.back() + ".npy")).values);
    }
    const double error = relative_error(Context(engine).run(batch.view()).outputs[0],
                                        read_npy<float>(entry.path()).values);
    record(folder.filename().string() + " error", error);
    // The expected values are themselves FP32 or rounded to it.
    EXPECT_LE(error, std::max(tolerance(), 1e-5)) << folder;
    ++models;
  }
  EXPECT_GE(models, 8);
}

TEST_P(RealModels, PointNetOnRaggedClouds) {
  SKIP_WITHOUT_SHARED();
  const fs::path folder = shared_folder() / "expected";
  OwnedBatch batch{{"points"},
                   {read_npy<float>(folder / "ragged_points.npy").values},
                   read_npy<std::int64_t>(folder / "ragged_offset.npy").values};
  std::vector<float> expected = read_npy<float>(folder / "ragged_pointnet.npy").values;
  if (options().device.kind == DeviceKind::reference) {
    // The first three clouds are as much as it does in a few seconds.
    batch.offset.resize(3);
    batch.inputs[0].resize(batch.offset.back() * 9);
    expected.resize(batch.offset.back() * 13);
  }
  Context context(Engine::load("examples/pointnet_s3dis", options()));
  const double error = relative_error(context.run(batch.view()).outputs[0], expected);
  record("pointnet error", error);
  EXPECT_LE(error, tolerance());
}

// The features of a room whose rows are blocks: x and y from the block's centre, z, colour, and
// the position as a share of the room.
void append_blocks(const fs::path& room, OwnedBatch& batch) {
  struct Vertex {
    std::array<float, 3> position;
    std::array<std::uint8_t, 4> colour_and_label;
  };
  const MappedFile file(room);
  const std::string_view rows = file.bytes().substr(file.bytes().find("end_header\n") + 11);
  std::vector<Vertex> vertices(rows.size() / sizeof(Vertex));
  rows.copy(reinterpret_cast<char*>(vertices.data()), rows.size());
  const auto bounds = [](std::span<const Vertex> part, int axis) {
    const auto [low, high] =
        std::ranges::minmax(part, {}, [&](const Vertex& vertex) { return vertex.position[axis]; });
    return std::pair<double, double>(low.position[axis], high.position[axis]);
  };
  const std::array extent{bounds(vertices, 0).second, bounds(vertices, 1).second,
                          bounds(vertices, 2).second};
  for (std::size_t first = 0; first < vertices.size(); first += block_points) {
    const auto block = std::span(vertices).subspan(first, block_points);
    const std::array centre{bounds(block, 0).first + 0.5, bounds(block, 1).first + 0.5, 0.0};
    for (const Vertex& vertex : block) {
      std::array<float, 9> features{};
      for (int axis = 0; axis < 3; ++axis) {
        features[axis] = static_cast<float>(vertex.position[axis] - centre[axis]);
        features[3 + axis] = static_cast<float>(vertex.colour_and_label[axis] / 255.0);
        features[6 + axis] = static_cast<float>(vertex.position[axis] / extent[axis]);
      }
      batch.inputs[0].insert(batch.inputs[0].end(), features.begin(), features.end());
    }
    batch.offset.push_back(block_points * (std::ssize(batch.offset) + 1));
  }
}

TEST_P(RealModels, PointNetLabelsRealBlocksAsPyTorchDoes) {
  SKIP_WITHOUT_SHARED();
  if (options().device.kind == DeviceKind::reference) GTEST_SKIP() << "it would take minutes";
  std::vector<fs::path> rooms(fs::directory_iterator(shared_folder() / "rooms/test"), {});
  std::ranges::sort(rooms);
  OwnedBatch batch{{"points"}, {{}}, {}};
  for (const fs::path& room : rooms) append_blocks(room, batch);
  const std::vector<std::int32_t> expected =
      read_npy<std::int32_t>(shared_folder() / "expected/blocks_pointnet_labels.npy").values;
  ASSERT_EQ(std::ssize(expected), batch.offset.back());

  const Result result =
      Context(Engine::load("examples/pointnet_s3dis", options())).run(batch.view());
  double equal = 0;
  const float* scores = result.outputs[0].data();
  for (const std::int32_t label : expected) {
    equal += std::max_element(scores, scores + 13) - scores == label ? 1 : 0;
    scores += 13;
  }
  const double percent = 100 * equal / static_cast<double>(expected.size());
  record("agreement", percent);
  const Precision precision = options().precision;
  EXPECT_GE(percent,
            precision == Precision::fp32 ? 99.99 : (precision == Precision::fp16 ? 99.9 : 99.5));
}

INSTANTIATE_FOR_TARGETS(RealModels);

}  // namespace
}  // namespace pointmill::test

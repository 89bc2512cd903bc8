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
void append_blocks(const fs::path& room, OwnedBatch& batch, std::vector<std::int32_t>& truth) {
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
      truth.push_back(vertex.colour_and_label[3]);
    }
    batch.offset.push_back(block_points * (std::ssize(batch.offset) + 1));
  }
}

struct BlockScores {
  double agreement;      ///< With PyTorch's labels, in percent.
  double accuracy_lost;  ///< In points.
};

BlockScores label_blocks(const fs::path& model, const std::string& name) {
  std::vector<fs::path> rooms(fs::directory_iterator(shared_folder() / "rooms/test"), {});
  std::ranges::sort(rooms);
  OwnedBatch batch{{"points"}, {{}}, {}};
  std::vector<std::int32_t> truth;
  for (const fs::path& room : rooms) append_blocks(room, batch, truth);
  const std::vector<std::int32_t> expected =
      read_npy<std::int32_t>(shared_folder() / "expected" / ("blocks_" + name + "_labels.npy"))
          .values;
  const Result result =
      Context(Engine::load(model, RealModels::GetParam().options)).run(batch.view());
  BlockScores found{};
  const double share = 100 / static_cast<double>(truth.size());
  for (std::size_t point = 0; point < truth.size(); ++point) {
    const float* scores = &result.outputs[0][point * 13];
    const auto label = std::max_element(scores, scores + 13) - scores;
    found.agreement += label == expected.at(point) ? share : 0;
    found.accuracy_lost +=
        (expected[point] == truth[point] ? share : 0) - (label == truth[point] ? share : 0);
  }
  record(model.filename().string() + " agreement", found.agreement);
  record(model.filename().string() + " accuracy lost", found.accuracy_lost);
  return found;
}

TEST_P(RealModels, PointNetLabelsRealBlocksAsPyTorchDoes) {
  SKIP_WITHOUT_SHARED();
  if (options().device.kind == DeviceKind::reference) GTEST_SKIP() << "it would take minutes";
  const Precision precision = options().precision;
  EXPECT_GE(label_blocks("examples/pointnet_s3dis", "pointnet").agreement,
            precision == Precision::fp32 ? 99.99 : (precision == Precision::fp16 ? 99.9 : 99.5));
}

TEST_P(RealModels, CheckpointsLabelRealBlocksAsPyTorchDoes) {
  SKIP_WITHOUT_SHARED();
  const Precision precision = options().precision;
  if (precision != Precision::fp32 && precision != Precision::fp16)
    GTEST_SKIP() << "it is for FP32 and FP16";
  for (const auto& [name, ending, least] : {std::tuple("pointnet", ".pth", 99.99),
                                            {"pointnet2", ".pth", 99.9},
                                            {"dgcnn", ".t7", 99.8}}) {
    const BlockScores found =
        label_blocks(shared_folder() / "models" / (std::string(name) + "_s3dis" + ending), name);
    EXPECT_LE(found.accuracy_lost, 0.1) << name;
    EXPECT_GE(found.agreement, precision == Precision::fp32 ? least : 99) << name;
  }
}

INSTANTIATE_FOR_TARGETS(RealModels);

}  // namespace
}  // namespace pointmill::test

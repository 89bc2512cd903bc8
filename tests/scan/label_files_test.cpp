#include "pointmill/label_files.h"

#include <algorithm>
#include <chrono>
#include <future>

#include "api/scan_access.h"
#include "engine/build.h"
#include "formats/scan_file.h"
#include "pointmill/array.h"
#include "scan/file_loop.h"
#include "scan/rooms.h"
#include "scan/shared_batches.h"
#include "support/files.h"
#include "support/networks.h"
#include "support/targets.h"

namespace pointmill::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using Status = FileReport::Status;

class ManyFiles : public TargetTest {
 protected:
  static Engine engine_with(Reduction reduction, const EngineOptions& own = options()) {
    RandomBuilder builder;
    const ValueId local = builder.mlp(builder.points(9), {32});
    const ValueId pooled = builder.dense(builder.reduce(reduction, local), 32);
    const ValueId relative = builder.binary(Binary::subtract, local, pooled);
    // Magnified, so that the chunk decides the class and not the last layer's bias.
    return build_engine(builder.finish_with({builder.dense(builder.affine(relative, 30, 0), 13)}),
                        own);
  }

  /// Blue is a feature as it is stored, so that it can be too large.
  static Recipe recipe() {
    RecipeData data = small_recipe();
    data.tiling.chunk = 256;
    data.features[5] = {Feature::Kind::field, 0, "blue"};
    return detail::ScanAccess::wrap<Recipe>(data);
  }

  void add(int count, double blue = 1) {
    Points points = room(count);
    for (Point& point : points) point[5] /= 255;
    points.back()[5] = blue;
    const std::string name = std::to_string(files_.size());
    files_.push_back({folder_ / (name + ".ply"), name, folder_ / (name + ".npy")});
    write_scan_file({files_.back().input, table_of(points)});
  }

  /// Each file must get what it gets alone: its labels and notes, or its error.
  std::vector<Status> expect_as_alone(const Engine& engine) {
    std::vector<Status> statuses;
    for (const FileReport& report : label_files([&] { return engine; }, recipe(), files_)) {
      SCOPED_TRACE(report.name);
      statuses.push_back(report.status);
      const auto alone = [&] { return label_scan(engine, recipe(), Scan::read(report.input)); };
      if (report.status != Status::done) {
        EXPECT_THAT(alone, fails_with(report.error));
        continue;
      }
      const Labels expected = alone();
      EXPECT_TRUE(std::ranges::equal(read_npy<int>(report.output).values, expected.prediction));
      EXPECT_EQ(report.notes, expected.notes);
    }
    return statuses;
  }

  ScratchFolder folder_;
  std::vector<ScanFile> files_;
};

INSTANTIATE_FOR_TARGETS(ManyFiles);

TEST_P(ManyFiles, LabelsDoNotDependOnCompanions) {
  for (const int count : {700, 1, 40, 1500, 256, 90}) add(count);
  // These two are too large to share, and so take turns on one Context.
  if (options().device.kind == DeviceKind::cuda) {
    for (const int count : {40'000, 50'000, 300, 500}) add(count);
  }
  for (const Reduction reduction : {Reduction::max, Reduction::mean}) {
    EXPECT_THAT(expect_as_alone(engine_with(reduction)), Each(Status::done));
  }
}

TEST_P(ManyFiles, AFaultInOneScanHarmsNoOther) {
  for (const double blue : {1.0, 1e300, 1.0, 1e6, 1.0}) add(300, blue);
  const Engine engine = engine_with(Reduction::max);
  const Status large = engine.precision() == Precision::fp16 ? Status::failed : Status::done;
  EXPECT_THAT(expect_as_alone(engine),
              ElementsAre(Status::done, Status::failed, Status::done, large, Status::done));
  if (large == Status::done) return;
  // Where the precision is not forced, that scan alone falls back.
  EXPECT_THAT(expect_as_alone(engine_with(Reduction::max, {options().device})),
              ElementsAre(Status::done, Status::failed, Status::done, Status::done, Status::done));
}

TEST_P(ManyFiles, ThrowingFromProgressCancels) {
  for (const int count : {100, 200}) add(count);
  LabelFilesOptions cancelling;
  cancelling.label.progress = [](double /*share*/) { throw Error("cancelled"); };
  const auto label = [&] {
    label_files([] { return engine_with(Reduction::max); }, recipe(), files_, cancelling);
  };
  EXPECT_THAT(label, fails_with("cancelled"));
  EXPECT_FALSE(std::filesystem::exists(files_.front().output));
}

TEST(FileLoop, ScansReadDuringTheStartKeepTheirOrderAndGroups) {
  const ScratchFolder folder;
  std::vector<ScanFile> files;
  for (const char* name : {"a", "b", "c", "d", "e"}) files.push_back({folder / name, name});
  std::promise<void> third_is_read;
  const std::future<void> reading = third_is_read.get_future();
  std::string steps;
  const FileSteps recording{
      .start =
          [&] {
            if (reading.wait_for(std::chrono::seconds(20)) == std::future_status::ready)
              steps += "early ";
          },
      .read =
          [&](FileTask& task) {
            task.load = task.report.name == "a" ? 1 : 0.5;
            if (task.report.name == "c") third_is_read.set_value();
          },
      .compute =
          [&](std::span<FileTask* const> group, const Progress& /*progress*/) {
            for (const FileTask* task : group) steps += task->report.name;
            steps += ' ';
          },
      .write = [](FileTask& /*task*/) {}};
  EXPECT_THAT(for_each_file(files, recording, {}, {}),
              Each(testing::Field(&FileReport::status, Status::done)));
  EXPECT_EQ(steps, "early a bc de ");
}

TEST(SharedBatches, MeetInOrderWithinTheLimit) {
  std::vector<std::vector<float>> batches;
  std::vector<int> answers(4);
  const auto work = [&](std::size_t member, const SharedBatches::Submit& submit) {
    for (std::size_t round = 0; round <= member; ++round) {
      const std::vector<float> features{static_cast<float>(member)};
      std::vector<float> scores(1);
      submit({features, std::vector<std::int64_t>{1}}, scores);
      answers[member] += scores == features ? 1 : 100;
    }
  };
  const auto run = [&](const BatchView& batch, std::span<float> scores) {
    batches.emplace_back(batch.points.begin(), batch.points.end());
    std::ranges::copy(batch.points, scores.begin());
    return std::vector<std::int64_t>(batches.size() == 3 ? 1 : 0, 1);  // Spoils member 2.
  };
  share_batches({4, work, run, 3, 2});
  EXPECT_EQ(batches, (std::vector<std::vector<float>>{{0, 1, 2}, {3}, {1, 2, 3}, {3}, {3}}));
  EXPECT_THAT(answers, ElementsAre(1, 2, 1, 4));
}

}  // namespace
}  // namespace pointmill::test

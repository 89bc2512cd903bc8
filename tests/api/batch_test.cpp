#include "pointmill/batch.h"

#include <cmath>
#include <numeric>

#include "api/places.h"
#include "support/batches.h"
#include "support/files.h"
#include "support/networks.h"

namespace pointmill::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(BatchForms, ConvertIntoEachOther) {
  for (const Batch& batch :
       {Batch::from_offset({2, 2, 5, 5}), Batch::from_indptr({0, 2, 2, 5, 5}),
        Batch::from_counts({2, 0, 3, 0}), Batch::from_indices({0, 0, 2, 2, 2}, 4)}) {
    EXPECT_THAT(batch.offset(), ElementsAre(2, 2, 5, 5));
    EXPECT_THAT(batch.indptr(), ElementsAre(0, 2, 2, 5, 5));
    EXPECT_THAT(batch.counts(), ElementsAre(2, 0, 3, 0));
    EXPECT_THAT(batch.indices(), ElementsAre(0, 0, 2, 2, 2));
  }
}

TEST(BatchMixing, GivesPointceptsOffsetsAndKeepsTheScenes) {
  Batch batch = Batch::from_offset({3, 5, 9, 12});
  batch.set_names({"a", "b", "c", "d"});
  EXPECT_EQ(batch.mix(0, 1).offset(), batch.offset());
  const Batch mixed = batch.mix(1, 1);
  EXPECT_THAT(mixed.offset(), ElementsAre(5, 12));
  EXPECT_THAT(mixed.scenes(), ElementsAre(ElementsAre(0, 1), ElementsAre(2, 3)));
  EXPECT_THAT(to_string(mixed), HasSubstr(R"(rows 5:12, "c" + "d")"));
  EXPECT_THAT(Batch::from_offset({3, 5, 9}).mix(1, 1).offset(), ElementsAre(5, 9));
  EXPECT_THAT(
      [] {
        Batch::from_offset({5, 9}).set_names({"a", "b", "c"});
      },
      fails_with("mix_prob"));
}

using BatchValues = PlacedTest;

std::vector<float> reduce_one_by_one(const std::vector<float>& values, std::int64_t channels,
                                     const Batch& batch, Reduction reduction) {
  std::vector<float> results;
  for (std::int64_t first = 0; const std::int64_t end : batch.offset()) {
    for (std::int64_t channel = 0; channel < channels; ++channel) {
      double result = 0;
      for (std::int64_t row = first; row < end; ++row) {
        const double value = values[row * channels + channel];
        result = row == first                  ? value
                 : reduction == Reduction::max ? std::max(result, value)
                 : reduction == Reduction::min ? std::min(result, value)
                                               : result + value;
      }
      if (reduction == Reduction::mean && end > first) result /= static_cast<double>(end - first);
      results.push_back(static_cast<float>(result));
    }
    first = end;
  }
  return results;
}

TEST_P(BatchValues, ReductionsMatchAPlainLoopAndTheHostsBytes) {
  const Batch batch = Batch::from_counts({0, 1, 63, 0, 700, 5, 40000, 64, 257, 0});
  for (const std::int64_t channels : {1, 3, 96}) {
    const std::vector<float> values = RandomBuilder().numbers(batch.points() * channels, -2, 1);
    const TensorView on_host = view_of(values, {batch.points(), channels});
    const TensorView given = placed(on_host);
    for (const Reduction reduction :
         {Reduction::sum, Reduction::mean, Reduction::min, Reduction::max}) {
      const std::vector<float> found = values_of<float>(batch.reduce(given, reduction));
      EXPECT_LT(relative_error(found, reduce_one_by_one(values, channels, batch, reduction)), 1e-6);
      EXPECT_TRUE(same_bytes(found, values_of<float>(batch.reduce(on_host, reduction))));
    }
  }
}

TEST_P(BatchValues, ReductionsKeepNanAndWholeNumbers) {
  const Batch batch = Batch::from_counts({2, 2});
  const std::vector<double> values{1, NAN, -3, -4};
  for (const Reduction reduction : {Reduction::max, Reduction::min, Reduction::sum}) {
    EXPECT_THAT(values_of<double>(batch.reduce(placed(view_of(values)), reduction)),
                ElementsAre(testing::IsNan(), testing::Lt(0)));
  }
  const std::vector<std::int64_t> whole{1LL << 60, 1, -3, -4};
  EXPECT_THAT(values_of<std::int64_t>(batch.reduce(placed(view_of(whole)), Reduction::sum)),
              ElementsAre((1LL << 60) + 1, -7));
}

TEST_P(BatchValues, CollatePadAndSplitRoundTrip) {
  const std::vector<float> first{1, 2, 3, 4};
  const std::vector<float> second{5, 6};
  const std::vector<float> target{7, 8, 9};
  const auto sample = [&](const char* name, const std::vector<float>& rows) {
    return Sample{name,
                  {{"feat", placed(view_of(rows, {std::ssize(rows) / 2, 2}))}},
                  {{"target", placed(view_of(target))}}};
  };
  const Batch batch = Batch::collate({sample("a", first), sample("b", second)});
  EXPECT_THAT(batch.field("target").shape, ElementsAre(2, 3));
  const TensorView padded = batch.padded(batch.field("feat"), -1);
  EXPECT_THAT(values_of<float>(padded), ElementsAre(1, 2, 3, 4, 5, 6, -1, -1));
  const Batch again = Batch::from_padded({{"feat", padded}}, batch.counts());
  const std::vector<SampleResult> parts = batch.split(again.field("feat"));
  ASSERT_EQ(parts.size(), 2);
  EXPECT_EQ(parts[1].name, "b");
  EXPECT_EQ(values_of<float>(parts[1].values), second);
}

TEST_P(BatchValues, GridSamplingKeepsScenesApart) {
  const std::vector<float> places{0, 0, 0, 0.4, 0, 0, 1.5, 0, 0, 0, 0, 0};
  Batch batch = Batch::from_counts({3, 1});
  batch.add_per_point({"coord", placed(view_of(places, {4, 3}))});
  const GridSample grid = batch.grid_sample(1);
  EXPECT_THAT(grid.batch.counts(), ElementsAre(2, 1));
  const auto inverse = values_of<std::int64_t>(grid.inverse);
  EXPECT_THAT(inverse, ElementsAre(inverse[1], 1 - inverse[2], testing::Lt(2), 2));
  EXPECT_EQ(values_of<float>(grid.batch.field("coord"))[3 * inverse[2]], 1.5);
}

INSTANTIATE_FOR_PLACES(BatchValues);

}  // namespace
}  // namespace pointmill::test

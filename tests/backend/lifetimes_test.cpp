#include "backend/lifetimes.h"

#include <gmock/gmock.h>

#include <random>
#include <vector>

namespace pointmill::test {
namespace {

std::int64_t place(std::vector<Lifetime>& all) {
  std::vector<Lifetime*> scratch(all.size());
  return place_by_lifetime(all, scratch);
}

TEST(Lifetimes, NoTwoThatLiveAtOnceShareMemory) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const auto below = [&](int end) { return static_cast<int>(random() % end); };
    std::vector<Lifetime> all(below(40));
    for (Lifetime& own : all) {
      const int first = below(30);
      own = {first, first + below(10), below(4) * (1 + below(20))};
    }
    const std::int64_t total = place(all);
    for (int step = 0; step < 40; ++step) {
      std::vector<int> users(total);
      for (const Lifetime& own : all) {
        if (step < own.first || step > own.last) continue;
        for (std::int64_t at = own.start; at < own.start + own.size; ++at) ++users.at(at);
      }
      ASSERT_THAT(users, testing::Each(testing::Le(1))) << "seed " << seed << ", step " << step;
    }
  }
}

TEST(Lifetimes, ASmallValueThatLivesLongLeavesNoGap) {
  std::vector<Lifetime> all{{0, 0, 50}, {0, 2, 1}, {1, 1, 60}, {2, 2, 60}};
  EXPECT_EQ(place(all), 61);
}

}  // namespace
}  // namespace pointmill::test

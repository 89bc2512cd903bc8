#include "base/thread_pool.h"

#include <chrono>

#include "base/fail.h"
#include "support/files.h"

namespace pointmill {
namespace {

TEST(ThreadPool, RunsEachIndexOnceInLoopAfterLoop) {
  ThreadPool pool(4);
  for (int round = 0; round < 2000; ++round) {
    // Now and then the workers have time to fall asleep.
    if (round % 200 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    std::vector<int> visits(round % 9);
    pool.for_each(std::ssize(visits), [&](std::int64_t index, int /*thread*/) { ++visits[index]; });
    ASSERT_THAT(visits, testing::Each(1));
  }
}

TEST(ThreadPool, WakesEveryWorkerUnderItsOwnNumber) {
  ThreadPool pool(3);
  std::this_thread::sleep_for(std::chrono::milliseconds(5));
  std::atomic<int> arrived = 0;
  std::vector<int> threads(3);
  pool.for_each(3, [&](std::int64_t index, int thread) {
    threads[index] = thread;
    for (++arrived; arrived < 3;) std::this_thread::yield();
  });
  EXPECT_THAT(threads, testing::UnorderedElementsAre(0, 1, 2));
}

TEST(ThreadPool, ThrowsWhatTheLowestIndexThrewAndGoesOn) {
  ThreadPool pool(4);
  const auto from_7_on = [](std::int64_t index, int /*thread*/) {
    if (index >= 7) fail("index {}.", index);
  };
  EXPECT_THAT([&] { pool.for_each(100, from_7_on); }, test::fails_with("index 7."));
  EXPECT_NO_THROW(pool.for_each(7, from_7_on));
}

}  // namespace
}  // namespace pointmill

#include "scan/shared_batches.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/fail.h"

namespace pointmill {
namespace {

/// What a member waits for.
struct Request {
  const BatchView* batch = nullptr;
  std::span<float> scores;
  bool spoilt = false;
  bool answered = false;
};

class Meeting {
 public:
  explicit Meeting(const SharedBatches& shared)
      : shared_(shared), requests_(shared.members), free_threads_(shared.threads) {}
  Meeting(const Meeting&) = delete;
  Meeting& operator=(const Meeting&) = delete;
  ~Meeting() {
    {
      const std::scoped_lock lock(mutex_);
      closed_ = true;
    }
    answered_.notify_all();
    may_work_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  void run() {
    busy_ = shared_.members;
    for (std::size_t member = 0; member < shared_.members; ++member) {
      threads_.emplace_back(&Meeting::attend, this, member);
    }
    std::unique_lock lock(mutex_);
    while (true) {
      all_wait_.wait(lock, [&] { return busy_ == 0; });
      std::vector<Request*> waiting = requests_;
      std::erase(waiting, nullptr);
      if (waiting.empty()) return;
      for (std::span<Request* const> rest = waiting; !rest.empty();) {
        rest = rest.subspan(answer_some(rest));
      }
      std::ranges::fill(requests_, nullptr);
      busy_ = waiting.size();
      answered_.notify_all();
    }
  }

 private:
  void attend(std::size_t member) {
    try {
      {
        std::unique_lock lock(mutex_);
        take_turn(lock, {.answered = true});
      }
      shared_.work(member, [&](const BatchView& batch, std::span<float> scores) {
        Request request{&batch, scores};
        std::unique_lock lock(mutex_);
        requests_[member] = &request;
        end_turn();
        take_turn(lock, request);
      });
    } catch (...) {  // NOLINT(bugprone-empty-catch): the member has no result, which says enough.
    }
    const std::scoped_lock lock(mutex_);
    end_turn();
  }

  void take_turn(std::unique_lock<std::mutex>& lock, const Request& request) {
    answered_.wait(lock, [&] { return closed_ || request.answered; });
    may_work_.wait(lock, [&] { return closed_ || free_threads_ > 0; });
    --free_threads_;
    if (closed_ || request.spoilt) fail("the shared batch did not serve");
  }

  void end_turn() {
    ++free_threads_;
    may_work_.notify_one();
    if (--busy_ == 0) all_wait_.notify_one();
  }

  /// Runs as many of the first requests as fit a batch, and returns how many.
  std::size_t answer_some(std::span<Request* const> requests) {
    features_.clear();
    cells_.clear();
    offset_.clear();
    owners_.clear();
    std::size_t count = 0;
    std::size_t scores = 0;
    for (Request* request : requests) {
      const BatchView& batch = *request->batch;
      const std::int64_t rows = offset_.empty() ? 0 : offset_.back();
      if (count > 0 && rows + batch.offset.back() > shared_.batch_rows) break;
      features_.insert(features_.end(), batch.points.begin(), batch.points.end());
      for (const auto& [name, values] : batch.inputs) {
        cells_.insert(cells_.end(), values.begin(), values.end());
      }
      for (const std::int64_t end : batch.offset) offset_.push_back(rows + end);
      owners_.resize(offset_.size(), request);
      scores += request->scores.size();
      ++count;
    }
    scores_.resize(std::max(scores_.size(), scores));
    BatchView joined{features_, offset_, requests.front()->batch->inputs};
    if (!joined.inputs.empty()) joined.inputs.front().values = cells_;
    for (const std::int64_t cloud : shared_.run(joined, {scores_.data(), scores})) {
      owners_[cloud]->spoilt = true;
    }
    for (const float* next = scores_.data(); Request * request : requests.first(count)) {
      std::copy_n(next, request->scores.size(), request->scores.data());
      next += request->scores.size();
      request->answered = true;
    }
    return count;
  }

  const SharedBatches& shared_;
  std::mutex mutex_;
  std::condition_variable all_wait_;
  std::condition_variable answered_;
  std::condition_variable may_work_;
  std::vector<Request*> requests_;  ///< For each member.
  std::size_t busy_ = 0;            ///< Members that have neither submitted nor ended.
  int free_threads_;
  bool closed_ = false;
  std::vector<std::thread> threads_;
  // The batch.
  std::vector<float> features_;
  std::vector<float> cells_;
  std::vector<float> scores_;
  std::vector<std::int64_t> offset_;
  std::vector<Request*> owners_;  ///< Of each cloud.
};

}  // namespace

void share_batches(const SharedBatches& shared) { Meeting(shared).run(); }

}  // namespace pointmill

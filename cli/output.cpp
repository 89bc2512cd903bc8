#include "output.h"

#include <fmt/core.h>

#include <array>
#include <atomic>
#include <csignal>
#include <system_error>

#include "pointmill/array.h"

namespace pointmill::cli {
namespace {

std::atomic<int> held_signal = 0;

class HeldSignals {
 public:
  HeldSignals() {
    for (std::size_t index = 0; index < signals.size(); ++index) {
      previous_[index] = std::signal(signals[index], [](int signal) { held_signal = signal; });
    }
  }
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals() {
    for (std::size_t index = 0; index < signals.size(); ++index) {
      std::signal(signals[index], previous_[index]);
    }
    if (const int signal = held_signal.exchange(0)) std::raise(signal);
  }

 private:
  static constexpr std::array signals{SIGINT, SIGTERM, SIGHUP};
  std::array<void (*)(int), signals.size()> previous_{};
};

}  // namespace

void check_output(const std::filesystem::path& output, const std::vector<std::string>& inputs) {
  std::error_code missing;
  if (std::filesystem::is_regular_file(output, missing)) {
    for (const std::string& input : inputs) {
      if (!std::filesystem::equivalent(output, input, missing)) continue;
      throw Error(fmt::format("the output '{}' would overwrite the input '{}'; choose another -o",
                              output.string(), input));
    }
  }
  check_writable(output);
}

void without_interruption(const std::function<void()>& write) {
  const HeldSignals held;
  write();
}

}  // namespace pointmill::cli

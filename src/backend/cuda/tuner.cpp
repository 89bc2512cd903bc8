#include "backend/cuda/tuner.h"

#include <algorithm>
#include <random>

#include "backend/cuda/runner.h"
#include "backend/cuda/runtime/cache.h"
#include "base/digest.h"
#include "base/statistics.h"
#include "pointmill/error.h"

namespace pointmill::cuda {
namespace {

constexpr std::int64_t cloud_points = 4096;
// Eight tiles for each group of an H100: enough for its steady state, and quick to time.
constexpr std::int64_t many_clouds = 33;
// Past this, making up the input would take longer than a better choice could save.
constexpr std::int64_t max_input_values = 1 << 25;
// A choice has to win by more than the noise.
constexpr double required_gain = 0.995;

// The first is the best guess without timing.
std::vector<LaunchChoice> choices_for(const Kernel& kernel, int resident_blocks, bool few) {
  if (kernel.handed && few) return {{.polls = true}, {}};
  if (!kernel.works_on_tiles()) return {{}};
  const int most = std::max(resident_blocks, 1);
  std::vector<LaunchChoice> choices{{2, most}, {1, most}};
  if (most > 1) choices.insert(few ? choices.begin() : choices.end(), {{2, 1}, {1, 1}});
  // With no channels to share out, single groups reach twice as many multiprocessors.
  if (few && kernel.pooled_chunks == 0) std::swap(choices[0], choices[1]);
  return choices;
}

// One LaunchChoice to make, and what it can be.
struct Decision {
  LaunchChoice* chosen;
  bool few;
  std::vector<LaunchChoice> choices;
};

std::vector<Decision> decisions_of(GpuExecutable& executable) {
  std::vector<Decision> decisions;
  for (std::size_t i = 0; i < executable.loaded.size(); ++i) {
    const Kernel& kernel = executable.code.kernels[i];
    LoadedKernel& loaded = executable.loaded[i];
    for (const bool few : {true, false}) {
      Decision decision{few ? &loaded.for_few : &loaded.for_many, few,
                        choices_for(kernel, loaded.resident_blocks, few)};
      *decision.chosen = decision.choices[0];
      if (kernel.kind != KernelKind::cloud_tiles && decision.choices.size() > 1) {
        decisions.push_back(std::move(decision));
      }
    }
  }
  return decisions;
}

// Takes the decisions one at a time. Kernels overlap, so only whole calls can be compared.
void decide_by_timing(const GpuExecutable& executable, std::vector<Decision>& decisions, bool few,
                      std::string& picks) {
  const Program& program = executable.code.staged.program;
  const std::int64_t clouds = few ? 1 : many_clouds;
  std::vector<std::int64_t> offset(clouds);
  for (std::int64_t cloud = 0; cloud < clouds; ++cloud) offset[cloud] = (cloud + 1) * cloud_points;
  std::int64_t largest = 0;
  for (const ValueId input : program.inputs) {
    const std::int64_t rows = program[input].rows == cloud_rows ? clouds : offset.back();
    largest = std::max(largest, rows * program[input].channels);
  }
  if (largest > max_input_values) return;
  std::vector<float> values(largest);
  std::minstd_rand random;
  std::ranges::generate(values, [&] { return std::generate_canonical<float, 24>(random); });
  const std::vector<const float*> inputs(program.inputs.size(), values.data());

  GpuRunner runner(executable);
  const Call call = runner.upload({offset.back(), clouds, offset.data(), inputs});
  const auto time = [&] {
    return median(runner.time_kernels(call, executable.loaded.size(), 5, few ? 8 : 1));
  };
  time();
  for (std::size_t i = 0; i < decisions.size(); ++i) {
    const Decision& decision = decisions[i];
    if (decision.few != few) continue;
    double best = time();
    for (std::size_t pick = 1; pick < decision.choices.size(); ++pick) {
      *decision.chosen = decision.choices[pick];
      if (const double taken = time(); taken < best * required_gain) {
        best = taken;
        picks[i] = static_cast<char>(pick);
      }
    }
    *decision.chosen = decision.choices[static_cast<unsigned char>(picks[i])];
  }
}

}  // namespace

void tune(GpuExecutable& executable, const std::vector<std::string>& cubins,
          const CacheEntries& carried) {
  std::vector<Decision> decisions = decisions_of(executable);
  std::string identity = executable.gpu.name + std::to_string(executable.gpu.multiprocessors);
  for (const std::string& cubin : cubins) identity += cubin;
  const std::string entry = digest(identity) + ".shapes";
  // A byte for each decision.
  std::string picks = carried.contains(entry) ? carried.at(entry) : read_cache(entry).value_or("");
  if (picks.size() != decisions.size()) {
    picks.assign(decisions.size(), 0);
    try {
      decide_by_timing(executable, decisions, true, picks);
      decide_by_timing(executable, decisions, false, picks);
      write_cache(entry, picks);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      // Without the memory to time a batch, the guesses stand. Any other fault recurs in a call.
    }
  }
  executable.cache[entry] = picks;
  for (std::size_t i = 0; i < decisions.size(); ++i) {
    const std::vector<LaunchChoice>& choices = decisions[i].choices;
    *decisions[i].chosen = choices[static_cast<unsigned char>(picks[i]) % choices.size()];
  }
}

void guess_shapes(GpuExecutable& executable) { decisions_of(executable); }

}  // namespace pointmill::cuda

#include "backend/cpu/executable.h"

#include <utility>

#include <array>
#include "backend/cpu/search.h"
#include "backend/cpu/tile.h"
#include "backend/host_runner.h"
#include "base/statistics.h"

namespace pointmill::cpu {
namespace {

struct Compiled {
  StagedProgram staged;
  InstructionSet set;
  int threads = 1;
  std::vector<bool> in_memory;
  std::vector<Schedule> schedules;
};

std::int64_t most_tasks(const Program& program, ValueId reduce, std::int64_t points,
                        std::int64_t clouds) {
  const RowSetId pooled = program[program[reduce].operands[0]].rows;
  return std::min(program.count_rows(pooled, points, clouds), Tasks::most);
}

class CpuRunner final : public HostRunner {
 public:
  explicit CpuRunner(const Compiled& compiled)
      : HostRunner(compiled.staged.program), compiled_(compiled), pool_(compiled.threads) {
    const Program& program = compiled.staged.program;
    workspace_.values.resize(program.size());
    workspace_.poolings.resize(program.size());
    for (ValueId value = 0; value < program.size(); ++value) {
      if (program[value].kind != OpKind::reduce) continue;
      workspace_.poolings[value] = Pooling(program[value], *compiled.set.rows);
    }
    scratch_.resize(pool_.threads());
    for (Buffer<float>& scratch : scratch_) {
      for (const Schedule& schedule : compiled.schedules) scratch.reserve(schedule.scratch_size);
    }
  }

  void reserve(std::int64_t points, std::int64_t clouds) override {
    const Program& program = compiled_.staged.program;
    clouds = std::min(clouds, Group::most_clouds(program));
    for (ValueId value = 0; value < program.size(); ++value) {
      if (!compiled_.in_memory[value]) continue;
      const std::int64_t rows = program.count_rows(program[value].rows, points, clouds);
      std::int64_t size = 0;
      if (__builtin_mul_overflow(rows, padded(program[value].channels), &size)) {
        fail("no memory can hold {} points; use a smaller batch", points);
      }
      workspace_.values[value].reserve(size);
      if (program[value].kind == OpKind::reduce) {
        workspace_.poolings[value].reserve(most_tasks(program, value, points, clouds));
      }
    }
  }

  std::vector<double> time_stages(const Call& call, int calls) override {
    stage_times_.resize(compiled_.schedules.size());
    for (int i = 0; i < calls; ++i) {
      for (std::vector<double>& times : stage_times_) times.push_back(0);
      run(call);
    }
    std::vector<double> medians(stage_times_.size());
    std::ranges::transform(std::exchange(stage_times_, {}), medians.begin(), median);
    return medians;
  }

 private:
  void compute(const Call& call) override {
    for (std::int64_t cloud = 0; cloud < call.clouds;) {
      const Group group(compiled_.staged.program, call, cloud);
      reserve(group.count(point_rows), group.count(cloud_rows));
      load_whole_inputs(call, group);
      for (std::size_t i = 0; i < compiled_.schedules.size(); ++i) {
        const Stopwatch stopwatch;
        run_stage(compiled_.schedules[i], call, group);
        if (!stage_times_.empty()) stage_times_[i].back() += stopwatch.microseconds();
      }
      cloud += group.count(cloud_rows);
    }
  }

  void load_whole_inputs(const Call& call, const Group& group) const {
    const Program& program = compiled_.staged.program;
    for (const ValueId input : program.inputs) {
      if (!compiled_.in_memory[input]) continue;
      const std::int64_t first = group.first(program[input].rows);
      load_input(program, call, input, {first, first + group.count(program[input].rows)},
                 workspace_.matrix(program, input));
    }
  }

  void search(ValueId value, const Group& group) {
    const Program& program = compiled_.staged.program;
    const auto level = [&](ValueId operand, std::vector<std::int64_t>& starts) {
      starts.resize(group.count(cloud_rows) + 1);
      for (std::int64_t cloud = 0; cloud < std::ssize(starts); ++cloud) {
        starts[cloud] = group.start(program[operand].rows, cloud);
      }
      const Matrix rows = workspace_.matrix(program, operand);
      return Level{rows.data, rows.stride, starts};
    };
    const std::vector<ValueId>& operands = program[value].operands;
    std::array<std::vector<std::int64_t>, 2> starts;
    const Matrix indices = workspace_.matrix(program, value);
    run_search({program[value], program[operands[0]].channels, level(operands[0], starts[0]),
                level(operands.back(), starts[1]), indices.indices(0), indices.stride},
               *compiled_.set.rows, pool_);
  }

  void run_stage(const Schedule& schedule, const Call& call, const Group& group) {
    const Program& program = compiled_.staged.program;
    if (schedule.search != no_value) return search(schedule.search, group);
    const Tasks tasks(group.count(schedule.rows), schedule.tile_rows);
    const StageRun run{program, schedule, compiled_.set, call, group, tasks, workspace_, note_};
    // Sharing columns makes threads wait for each other after every product, so it only pays when
    // sharing rows would leave most of them idle.
    if (tasks.count() == 1 || tasks.count() * 4 <= pool_.threads()) {
      for (std::int64_t task = 0; task < tasks.count(); ++task) {
        run_task(run, task, scratch_[0].data(), pool_.threads() > 1 ? &pool_ : nullptr);
      }
    } else {
      pool_.for_each(tasks.count(), [&](std::int64_t task, int thread) {
        run_task(run, task, scratch_[thread].data(), nullptr);
      });
    }
    for (const Step& step : schedule.steps) {
      if (program[step.result].kind != OpKind::reduce) continue;
      workspace_.poolings[step.result].finish(group, schedule.rows, tasks,
                                              workspace_.matrix(program, step.result), pool_);
    }
  }

  const Compiled& compiled_;
  ThreadPool pool_;
  Workspace workspace_;
  const std::function<void(ValueId, std::int64_t)> note_ =
      [this](ValueId layer, std::int64_t cloud) { note_overflow(layer, cloud); };
  std::vector<Buffer<float>> scratch_;            ///< One for each thread.
  std::vector<std::vector<double>> stage_times_;  ///< Empty unless stages are being timed.
};

class CpuExecutable final : public Executable {
 public:
  CpuExecutable(StagedProgram staged, InstructionSet set, int threads) {
    compiled_.in_memory = values_in_memory(staged);
    compiled_.staged = std::move(staged);
    compiled_.set = std::move(set);
    compiled_.threads = threads > 0 ? threads : available_threads();
    for (const Stage& stage : compiled_.staged.stages) {
      compiled_.schedules.push_back(
          make_schedule(compiled_.staged.program, stage, compiled_.in_memory, compiled_.set));
    }
  }

  std::string hardware() const override {
    return fmt::format("{}, {} thread{}", compiled_.set.title, compiled_.threads,
                       compiled_.threads == 1 ? "" : "s");
  }
  const StagedProgram* staged() const override { return &compiled_.staged; }
  std::unique_ptr<Runner> make_runner() const override {
    return std::make_unique<CpuRunner>(compiled_);
  }

 private:
  Compiled compiled_;
};

}  // namespace

std::unique_ptr<Executable> make_executable(StagedProgram staged, InstructionSet set, int threads) {
  return std::make_unique<CpuExecutable>(std::move(staged), std::move(set), threads);
}

std::int64_t workspace_bytes(const StagedProgram& staged, std::int64_t points,
                             std::int64_t clouds) {
  const std::vector<bool> in_memory = values_in_memory(staged);
  clouds = std::min(clouds, Group::most_clouds(staged.program));
  std::int64_t floats = 0;
  for (ValueId value = 0; value < staged.program.size(); ++value) {
    if (!in_memory[value]) continue;
    const Operation& operation = staged.program[value];
    std::int64_t rows = staged.program.count_rows(operation.rows, points, clouds);
    // Each task has two partial results, in double.
    if (operation.kind == OpKind::reduce)
      rows += 4 * most_tasks(staged.program, value, points, clouds);
    floats += rows * padded(operation.channels);
  }
  return floats * std::int64_t{sizeof(float)};
}

}  // namespace pointmill::cpu

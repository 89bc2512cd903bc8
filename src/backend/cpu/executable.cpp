#include "backend/cpu/executable.h"

#include <array>
#include <utility>

#include "backend/cpu/attention.h"
#include "backend/cpu/memory_layout.h"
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

class CpuRunner final : public HostRunner {
 public:
  explicit CpuRunner(const Compiled& compiled)
      : HostRunner(compiled.staged.program),
        compiled_(compiled),
        pool_(compiled.threads),
        layout_(compiled.staged, compiled.in_memory),
        grids_(compiled.staged.program.row_sets.size()) {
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
    make_room([&](RowSetId rows) { return program.count_rows(rows, points, clouds); });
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
  void make_room(const auto& count_rows) {
    const Program& program = compiled_.staged.program;
    memory_.reserve(layout_.arrange(count_rows));
    layout_.point_into(memory_.data(), workspace_);
    for (ValueId value = 0; value < program.size(); ++value) {
      if (program[value].kind != OpKind::reduce) continue;
      const RowSetId pooled = program[program[value].operands[0]].rows;
      workspace_.poolings[value].reserve(std::min(count_rows(pooled), Tasks::most));
    }
  }

  void compute(const Call& call) override {
    const Program& program = compiled_.staged.program;
    for (std::int64_t cloud = 0; cloud < call.clouds;) {
      Group group(program, call, cloud);
      bool has_room = false;
      for (std::size_t i = 0; i < compiled_.schedules.size(); ++i) {
        const Schedule& schedule = compiled_.schedules[i];
        // The grids come first, and tell how much room the rest need.
        const bool is_grid =
            schedule.whole != no_value && program[schedule.whole].kind == OpKind::voxels;
        if (!is_grid && !std::exchange(has_room, true)) {
          make_room([&](RowSetId rows) { return group.count(rows); });
          load_whole_inputs(call, group);
        }
        const Stopwatch stopwatch;
        is_grid ? make_grid(program[schedule.whole], call, group)
                : run_stage(schedule, call, group);
        if (!stage_times_.empty()) stage_times_[i].back() += stopwatch.microseconds();
      }
      cloud += group.count(cloud_rows);
    }
  }

  void make_grid(const Operation& voxels, const Call& call, Group& group) {
    const Program& program = compiled_.staged.program;
    const ValueId source = voxels.operands[0];
    Grid& grid = grids_[voxels.rows];
    if (program[source].kind == OpKind::voxels) {
      grid.coarsen(grids_[program[source].rows]);
    } else {
      const float* cells =
          call.inputs[std::ranges::find(program.inputs, source) - program.inputs.begin()];
      grid.sort_points(cells + 3 * group.first(point_rows), group,
                       [&](CellFault fault, std::int64_t cloud, std::int64_t point) {
                         note_cell(fault, group.first(cloud_rows) + cloud,
                                   group.first(point_rows) + point);
                       });
    }
    group.set_starts(voxels.rows, grid.starts().data());
  }

  void run_whole(ValueId value, const Group& group) {
    const Program& program = compiled_.staged.program;
    const Operation& operation = program[value];
    const Matrix y = workspace_.matrix(program, value);
    const Grid& grid = grids_[operation.rows];
    const RowSetId source = program[operation.operands[0]].rows;
    switch (operation.kind) {
      case OpKind::curve: return grid.list_along(operation.curve, y);
      case OpKind::adjacent:
        if (source == point_rows) return grid.list_points(y);
        if (operation.rows == point_rows) return grids_[source].list_voxels_of_points(y);
        return grids_[source].list_taps(grid,
                                        voxel_keys::among(program.row_sets[source].voxel,
                                                          program.row_sets[operation.rows].voxel),
                                        y, pool_);
      case OpKind::attention:
        return run_attention({operation, workspace_.matrix(program, operation.operands[0]),
                              workspace_.matrix(program, operation.operands[1]), grid, y},
                             compiled_.set, pool_);
      default: return search(value, group);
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
    if (schedule.whole != no_value) return run_whole(schedule.whole, group);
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
  MemoryLayout layout_;
  Buffer<float> memory_;
  Workspace workspace_;
  std::vector<Grid> grids_;  ///< By row set.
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
  const Program& program = staged.program;
  clouds = std::min(clouds, Group::most_clouds(program));
  const auto count_rows = [&](RowSetId rows) { return program.count_rows(rows, points, clouds); };
  std::int64_t floats = MemoryLayout(staged, values_in_memory(staged)).arrange(count_rows);
  for (const Operation& operation : program.operations) {
    if (operation.kind != OpKind::reduce) continue;
    // Each task has two partial results, in double.
    floats += 4 * std::min(count_rows(program[operation.operands[0]].rows), Tasks::most) *
              padded(operation.channels);
  }
  return floats * std::int64_t{sizeof(float)};
}

}  // namespace pointmill::cpu

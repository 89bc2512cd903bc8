#include "backend/cuda/generate/generate.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "backend/cuda/generate/cuts.h"
#include "backend/cuda/generate/search_kernels.h"
#include "backend/cuda/generate/stage_kernels.h"
#include "backend/cuda/generate/voxel_kernels.h"
#include "base/fail.h"
#include "program/analysis.h"
#include "program/lower.h"
#include "program/precision.h"

namespace pointmill::cuda {
namespace {

// The widest precision that a fair share of the stage's work is in. A small product runs where few
// values are live, so it need not be reckoned with.
Precision widest_major_precision(const Program& program, const Stage& stage) {
  std::int64_t total = 0;
  for (const ValueId step : stage.steps) total += multiply_adds(program, program[step]);
  Precision widest = Precision::fp16;
  for (const ValueId step : stage.steps) {
    const Operation& operation = program[step];
    if (!is_product(operation) || multiply_adds(program, operation) * 16 < total) continue;
    if (operation.precision == Precision::fp32) return Precision::fp32;
    if (operation.precision == Precision::tf32) widest = Precision::tf32;
  }
  return widest;
}

// Of a thread's 240 registers or more, the rest go to addresses, counters and temporaries. With
// 32-bit operands, those include weights on their way from shared memory.
bool fits_registers(const Program& program, const Stage& stage, const Kernel& kernel) {
  const Precision widest = widest_major_precision(program, stage);
  return kernel.live_registers <= (widest == Precision::fp32   ? 144
                                   : widest == Precision::tf32 ? 176
                                                               : 184);
}

// A stage whose only wide tile is one product's sums has few temporaries beside it, and may come
// nearer to the limit rather than be cut.
bool can_stay_whole(const Program& program, const Stage& stage, const Kernel& kernel, int held) {
  if (fits_registers(program, stage, kernel)) return true;
  const auto is_wide_tile = [&](ValueId value) {
    return program[value].channels > 128 && program[value].channels <= held;
  };
  const auto wide_products = std::ranges::count_if(
      stage.steps, [&](ValueId step) { return is_product(program[step]) && is_wide_tile(step); });
  return widest_major_precision(program, stage) == Precision::fp16 && wide_products == 1 &&
         std::ranges::none_of(stage.loads, is_wide_tile) && kernel.live_registers <= 192;
}

void check_runnable(const Operation& operation, const Architecture& architecture) {
  if (operation.kind == OpKind::rounded) {
    fail("layer '{}' simulates {}, which a GPU does not do; run it on the CPU", operation.name,
         to_string(operation.format));
  }
  if (!is_product(operation)) return;
  const std::vector<Precision> known = precisions(architecture);
  if (std::ranges::find(known, operation.precision) == known.end()) {
    fail("layer '{}' is in {}, which sm_{} lacks; build the plan on this card", operation.name,
         to_string(operation.precision), architecture.capability);
  }
}

// The widths that can be sliced although they could be held: each is that of one linear alone, so
// that slicing it computes little twice. A pooled product needs its operand whole.
std::vector<int> sliceable_widths(const Program& program, const Stage& stage, int held) {
  std::map<int, int> makers;
  for (const ValueId step : stage.steps) {
    const Operation& operation = program[step];
    if (!is_product(operation)) continue;
    const int inputs = program[operation.operands[0]].channels;
    const bool plain = operation.kind == OpKind::linear && inputs <= held;
    makers[operation.channels] += plain ? 1 : 2;
    if (operation.kind == OpKind::transform || operation.channels > held) makers[inputs] += 2;
  }
  std::vector<int> widths{0};
  if (operand_bytes(widest_major_precision(program, stage)) < 4) return widths;
  for (const auto& [width, count] : makers) {
    if (count == 1 && width > 64 && width <= held) widths.push_back(width);
  }
  return widths;
}

// Whether the stage ends only in max pools over the neighbours of points, each of them held whole.
// One without a product only waits for memory, and gains more from having many warps.
bool can_take_turns(const Program& program, const Stage& stage, int held) {
  return !program.is_ragged(stage.rows) && stage.rows != cloud_rows &&
         program.parent(stage.rows) == point_rows &&
         std::ranges::any_of(stage.steps,
                             [&](ValueId step) { return is_product(program[step]); }) &&
         std::ranges::all_of(stage.stores, [&](ValueId value) {
           return is_max_pool(program[value]) && program[value].channels <= held;
         });
}

// The first tiling that fits in the registers, or else the one that comes nearest.
Kernel fitted_tile_kernel(const Program& program, const Stage& stage, const Position& position,
                          const Architecture& architecture, int held) {
  if (const int columns = block_columns(program, stage) + quad_columns(program, stage);
      columns > 0) {
    return tile_kernel(program, stage, position, architecture, {held, columns});
  }
  if (can_take_turns(program, stage, held)) {
    Kernel kernel = tile_kernel(program, stage, position, architecture, {held, 64, 0, true});
    // The ring is fed once for each tile.
    if (!kernel.streams && fits_registers(program, stage, kernel)) return kernel;
  }
  std::optional<Kernel> nearest;
  for (const int also_sliced : sliceable_widths(program, stage, held)) {
    for (const int slice : {128, 64, 32}) {
      Kernel kernel =
          tile_kernel(program, stage, position, architecture, {held, slice, also_sliced});
      if (fits_registers(program, stage, kernel)) return kernel;
      if (!nearest || kernel.live_registers < nearest->live_registers) nearest = std::move(kernel);
    }
  }
  return std::move(nearest).value();
}

// An output can be made NaN only if an earlier kernel has looked at all the inputs. The first stage
// does that for the points, unless it writes an output itself.
bool can_check_points(const Program& program, const Stage& first) {
  return first.rows == point_rows && !is_search(program[first.stores[0]]) &&
         std::ranges::none_of(program.outputs, [&](const Output& output) {
           return std::ranges::binary_search(first.stores, output.value);
         });
}

// Whether the stage at `index` is a per-cloud linear that can poll for the result of the one ahead:
// nothing else reads that, and all else that this one reads is settled.
bool can_take_over(const StagedProgram& staged, int index, const Position& position) {
  if (index == std::ssize(staged.stages)) return false;
  const Program& program = staged.program;
  const Stage& stage = staged.stages[index];
  const ValueId handed = staged.stages[index - 1].stores[0];
  const Operation& linear = program[stage.stores[0]];
  const auto reads = [&](const Stage& other) {
    return std::ranges::binary_search(other.loads, handed);
  };
  return is_cloud_linear(linear) && !is_output(program, handed) && program[handed].channels > 1 &&
         (position.flags_settled || !is_output(program, stage.stores[0])) && reads(stage) &&
         std::ranges::count_if(staged.stages, reads) == 1 &&
         std::ranges::none_of(stage.steps,
                              [&](ValueId step) { return program[step].kind == OpKind::select; }) &&
         std::ranges::all_of(stage.loads, [&](ValueId load) {
           return load == handed || position.settled.contains(load);
         });
}

// The first search among a value's rows makes their tree.
void add_search(const Program& program, int stage, ValueId value, const Architecture& architecture,
                std::vector<Kernel>& kernels) {
  const Operation& search = program[value];
  const ValueId among = search.operands[0];
  const ValueId queries = search.operands.back();
  const SearchedRows rows{program[among].channels, level_size(program, program[among].rows),
                          level_size(program, program[queries].rows)};
  const auto add = [&](Kernel kernel, ValueId taken, std::vector<Binding> buffers) {
    kernel.buffers = std::move(buffers);
    kernel.rows = program[taken].rows;
    kernel.stage = stage;
    kernels.push_back(std::move(kernel));
  };
  if (search.kind == OpKind::first_rows)
    return add(search_kernel(search, rows, architecture), among, {{value}});
  const Binding tree{among, Binding::tree};
  const auto has_tree = [&](const Kernel& kernel) {
    return std::ranges::count(kernel.buffers, tree) > 0;
  };
  if (std::ranges::none_of(kernels, has_tree)) add(tree_kernel(rows), among, {{among}, tree});
  add(search_kernel(search, rows, architecture), queries, {{among}, tree, {queries}, {value}});
}

std::vector<Kernel> write_kernels(const StagedProgram& staged, const Architecture& architecture,
                                  int held) {
  const Program& program = staged.program;
  std::vector<Kernel> kernels{plan_batch_kernel()};
  Position position{{}, {program.inputs.begin(), program.inputs.end()}};
  position.packing = Packing(staged);
  for (const RowSetId rows : {cloud_rows, point_rows}) {
    position.checked = program.inputs;
    std::erase_if(position.checked, [&](ValueId input) { return program[input].rows != rows; });
    if (rows == point_rows && can_check_points(program, staged.stages[0])) break;
    if (position.checked.empty()) continue;
    kernels.push_back(fitted_tile_kernel(program, {rows}, position, architecture, held));
    position.checked.clear();
  }
  std::set<ValueId> written;
  for (int index = 0; index < std::ssize(staged.stages); ++index) {
    const Stage& stage = staged.stages[index];
    if (is_cloud_linear(program[stage.stores[0]])) {
      position.hands_over = can_take_over(staged, index + 1, position);
      kernels.push_back(cloud_linear_kernel(program, stage, position));
      position.handed = position.hands_over ? std::optional(stage.stores[0]) : std::nullopt;
    } else {
      const OpKind kind = program[stage.stores[0]].kind;
      if (kind == OpKind::adjacent || kind == OpKind::curve) {
        std::vector jobs{stage.stores[0]};
        // The smallest cards run 8 blocks of a team at once.
        const std::size_t most = kind == OpKind::curve && !architecture.hopper ? 8 : most_jobs;
        while (jobs.size() < most && program[staged.stages.at(index + 1).stores[0]].kind == kind) {
          jobs.push_back(staged.stages[++index].stores[0]);
        }
        kernels.push_back(jobs_kernel(program, jobs));
      } else if (kind == OpKind::voxels) {
        kernels.push_back(grid_kernel(program, stage.stores[0]));
      } else if (kind == OpKind::attention) {
        kernels.push_back(attention_kernel(program, stage, position.packing));
      } else if (is_search(program[stage.stores[0]])) {
        add_search(program, index, stage.stores[0], architecture, kernels);
      } else {
        kernels.push_back(fitted_tile_kernel(program, stage, position, architecture, held));
      }
      // The kernels that set the flags come first.
      position.flags_settled = position.checked.empty();
      position.checked.clear();
      position.settled.merge(written);
    }
    written.insert(stage.stores.begin(), stage.stores.end());
    kernels.back().stage = index;
    for (const ValueId value : stage.stores) {
      if (program[value].kind == OpKind::reduce && program[value].reduction == Reduction::sum) {
        kernels.push_back(finish_sums_kernel(program, value));
        kernels.back().stage = index;
      }
    }
  }
  return kernels;
}

}  // namespace

std::vector<Precision> precisions(const Architecture& architecture) {
  std::vector known{Precision::fp32, Precision::tf32, Precision::fp16, Precision::bf16,
                    Precision::int8};
  if (architecture.capability >= 89) known.insert(known.end(), {Precision::fp8, Precision::e5m2});
  return known;
}

Generated generate(const Program& program, const Architecture& architecture) {
  for (const Operation& operation : program.operations) check_runnable(operation, architecture);
  Generated generated{{lower(program)}};
  StagedProgram& staged = generated.staged;
  pad_taps(staged.program);
  // Holding wider values fuses more, as long as they fit in the registers.
  std::vector widths{256, 128, 64};
  if (find_cells(program)) {
    widths = {held_on_voxels};
    if (main_precision(program, Precision::fp16) == Precision::fp32) widths.push_back(64);
  }
  for (const int held : widths) {
    staged.stages = cut_stages(staged.program, held);
    generated.kernels = write_kernels(staged, architecture, held);
    const bool fits = std::ranges::all_of(generated.kernels, [&](const Kernel& kernel) {
      return kernel.stage < 0 ||
             can_stay_whole(staged.program, staged.stages[kernel.stage], kernel, held);
    });
    if (fits) break;
  }
  return generated;
}

}  // namespace pointmill::cuda

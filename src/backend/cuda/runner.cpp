#include "backend/cuda/runner.h"

#include <algorithm>
#include <array>
#include <bit>
#include <ranges>

#include "backend/cell_faults.h"
#include "backend/cuda/launch_shape.h"
#include "base/arithmetic.h"
#include "base/statistics.h"
#include "batch/offset.h"
#include "program/analysis.h"

namespace pointmill::cuda {
namespace {

// CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION: start before the kernel ahead has ended.
constexpr LaunchAttribute start_early{6, {1}};
// CU_LAUNCH_ATTRIBUTE_COOPERATIVE: all blocks run at once.
constexpr LaunchAttribute all_at_once{2, {1}};

std::size_t bytes_of(const Operation& operation, const Call& call) {
  return (operation.rows == cloud_rows ? call.clouds : call.points) * operation.channels *
         sizeof(float);
}

Overflow overflow_at(const Program& program, unsigned long long where) {
  auto products = program.operations | std::views::filter(is_product);
  const Operation& layer = *std::next(products.begin(), static_cast<int>(where >> 32));
  return {layer.name, layer.precision, static_cast<unsigned>(where)};
}

}  // namespace

GpuRunner::GpuRunner(const GpuExecutable& executable)
    : executable_(executable),
      program_(executable.code.staged.program),
      status_(executable.gpu),
      workspace_(executable.gpu, executable.code),
      uploaded_inputs_(program_.inputs.size()),
      no_outputs_(program_.outputs.size()),
      rows_(program_.row_sets.size()) {
  const GpuScope scope(executable.gpu);
  stream_ = make_stream(executable.gpu);
  status_.reserve(sizeof(Status));
  clear(status_.data(), sizeof(Status), stream_.get());
  synchronize(stream_.get());
  for (std::size_t i = 0; i <= program_.inputs.size(); ++i) uploads_.emplace_back(executable.gpu);
  std::size_t most_buffers = 3;
  for (std::size_t count = 0; const Kernel& kernel : executable.code.kernels) {
    most_buffers = std::max(most_buffers, kernel.buffers.size());
    ++count;
    if (kernel.kind == KernelKind::team && program_[kernel.buffers[1].value].kind == OpKind::voxels)
      grid_kernels_ = count;
  }
  addresses_.resize(most_buffers);
}

void GpuRunner::reserve(std::int64_t points, std::int64_t clouds) {
  const GpuScope scope(executable_.gpu);
  workspace_.arrange(points, clouds, true);
  assume_most_rows(points, clouds);
  workspace_.arrange_voxels(rows_);
  for (std::size_t i = 0; i < program_.inputs.size(); ++i) {
    uploads_[i].reserve(bytes_of(program_[program_.inputs[i]], {points, clouds}));
  }
  uploads_.back().reserve(clouds * sizeof(std::int64_t));
}

float* GpuRunner::address(const Call& call, Binding binding) const {
  if (binding.form != Binding::itself) return workspace_[binding];
  for (std::size_t i = 0; i < program_.inputs.size(); ++i) {
    if (program_.inputs[i] == binding.value) return const_cast<float*>(call.inputs[i]);
  }
  for (std::size_t i = 0; i < program_.outputs.size(); ++i) {
    if (program_.outputs[i].value == binding.value && call.outputs[i] != nullptr) {
      return call.outputs[i];
    }
  }
  return workspace_[binding];
}

void GpuRunner::assume_most_rows(std::int64_t points, std::int64_t clouds) {
  for (RowSetId rows = 0; rows < std::ssize(rows_); ++rows)
    rows_[rows] = program_.count_rows(rows, points, clouds);
}

void GpuRunner::count_voxels(Handle stream) {
  Status status{};
  copy(&status, status_.data(), sizeof status, stream);
  synchronize(stream);
  for (RowSetId rows = 0; rows < std::ssize(rows_); ++rows) {
    const auto side = static_cast<unsigned>(program_.row_sets[rows].voxel);
    if (side > 1) rows_[rows] = status.voxels[std::countr_zero(side)];
  }
}

void GpuRunner::launch_kernel(const Call& call, Handle stream, std::size_t index) {
  const std::vector<Kernel>& kernels = executable_.code.kernels;
  const Kernel& kernel = kernels[index];
  Batch batch{static_cast<int>(call.points),
              static_cast<int>(call.clouds),
              workspace_.starts(kernel.level),
              workspace_.non_finite(),
              workspace_.non_finite() + call.clouds,
              reinterpret_cast<Status*>(status_.data()),
              workspace_.starts(),
              kernel.first_layer};
  auto [config, arguments] = launch_shape(executable_, index, rows_, workspace_.cleared_bytes());
  config.stream = stream;
  if (kernel.kind == KernelKind::plan_batch) {
    addresses_[0] = call.offset;
    addresses_[1] = workspace_.non_finite();
    addresses_[2] = workspace_.cleared_end();
  } else if (kernel.kind == KernelKind::team) {
    config.attributes = &all_at_once;
  } else if (executable_.gpu.architecture.capability >= 90 &&
             kernels[index - 1].kind != KernelKind::team) {
    config.attributes = &start_early;
  }
  config.attribute_count = config.attributes != nullptr ? 1 : 0;
  std::ranges::transform(kernel.buffers, addresses_.begin(),
                         [&](Binding binding) { return address(call, binding); });
  std::array<void*, 3> parameters{&arguments, &batch, static_cast<void*>(addresses_.data())};
  cuda::check(
      driver().launch(&config, executable_.loaded[index].function, parameters.data(), nullptr),
      "launch a kernel");
}

void GpuRunner::launch(const Call& call, Handle stream, std::size_t kernels, Counting counting) {
  if (call.clouds == 0) return;
  workspace_.arrange(call.points, call.clouds, std::ranges::count(call.outputs, nullptr) > 0);
  if (counting != Counting::as_before) assume_most_rows(call.points, call.clouds);
  for (std::size_t index = 0; index < kernels; ++index) {
    launch_kernel(call, stream, index);
    if (index + 1 != grid_kernels_) continue;
    if (counting == Counting::wait) count_voxels(stream);
    workspace_.arrange_voxels(rows_);
  }
}

void GpuRunner::enqueue(const Call& call, void* stream) {
  const GpuScope scope(executable_.gpu);
  launch(call, stream, executable_.loaded.size(),
         call.may_wait ? Counting::wait : Counting::assume_most);
}

Faults GpuRunner::check(void* stream) {
  const GpuScope scope(executable_.gpu);
  Status status{};
  copy(&status, status_.data(), sizeof status, stream);
  synchronize(stream);
  if (status.bad_entry == 0 && status.inverted_overflow == 0 && status.non_finite_clouds == 0 &&
      status.inverted_bad_cell == 0) {
    return {};
  }
  clear(status_.data(), sizeof status, stream);
  synchronize(stream);
  if (status.bad_entry != 0) {
    fail_offset(status.bad_entry - 1, status.bad_value, status.bad_previous, status.bad_points);
  }
  if (const unsigned long long where = ~status.inverted_bad_cell; status.inverted_bad_cell != 0) {
    fail_cell(static_cast<CellFault>(where >> 32), static_cast<unsigned>(where));
  }
  Faults faults{status.non_finite_clouds, ~status.inverted_first_non_finite};
  if (status.inverted_overflow != 0)
    faults.overflow = overflow_at(program_, ~status.inverted_overflow);
  return faults;
}

Call GpuRunner::upload(const Call& call) {
  const GpuScope scope(executable_.gpu);
  for (std::size_t i = 0; i < program_.inputs.size(); ++i) {
    const std::size_t bytes = bytes_of(program_[program_.inputs[i]], call);
    uploaded_inputs_[i] =
        reinterpret_cast<float*>(uploads_[i].upload(call.inputs[i], bytes, stream_.get()));
  }
  const char* offset =
      uploads_.back().upload(call.offset, call.clouds * sizeof(std::int64_t), stream_.get());
  return {call.points,      call.clouds, reinterpret_cast<const std::int64_t*>(offset),
          uploaded_inputs_, no_outputs_, true};
}

Faults GpuRunner::run(const Call& call) {
  const GpuScope scope(executable_.gpu);
  enqueue(upload(call), stream_.get());
  for (std::size_t i = 0; i < program_.outputs.size(); ++i) {
    const ValueId value = program_.outputs[i].value;
    if (call.outputs[i] == nullptr) continue;
    copy(call.outputs[i], workspace_[{value}], bytes_of(program_[value], call), stream_.get());
  }
  Faults faults = check(stream_.get());
  if (!faults.overflow) return faults;
  std::vector<unsigned> flags(call.clouds);
  copy(flags.data(), workspace_.non_finite() + call.clouds, flags.size() * sizeof(unsigned),
       stream_.get());
  synchronize(stream_.get());
  for (std::int64_t cloud = 0; cloud < call.clouds; ++cloud) {
    if (flags[cloud] != 0) faults.overflowed_clouds.push_back(cloud);
  }
  return faults;
}

std::vector<double> GpuRunner::time_kernels(const Call& call, std::size_t kernels, int samples,
                                            int burst) {
  const GpuScope scope(executable_.gpu);
  // That makes room, which a graph cannot.
  launch(call, stream_.get(), grid_kernels_, Counting::wait);
  const Resource graph = capture(executable_.gpu, stream_.get(), [&] {
    launch(call, stream_.get(), kernels, Counting::as_before);
  });
  return time_graph(executable_.gpu, graph.get(), stream_.get(), samples, burst);
}

std::vector<double> GpuRunner::time(const Call& call, int samples, int burst) {
  std::vector<double> microseconds =
      time_kernels(upload(call), executable_.loaded.size(), samples, burst);
  check(stream_.get());
  return microseconds;
}

// Kernels overlap, so a stage's time is how much longer the call takes with it than up to it.
std::vector<double> GpuRunner::time_stages(const Call& call, int calls) {
  const Call resident = upload(call);
  const std::vector<Kernel>& kernels = executable_.code.kernels;
  std::vector<double> microseconds(executable_.code.staged.stages.size());
  constexpr int samples = 5;
  double before = 0;
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    if (kernels[i].stage < 0) continue;
    const double through =
        median(time_kernels(resident, i + 1, samples, divide_up(calls, samples)));
    microseconds[kernels[i].stage] += std::max(through - before, 0.0);
    before = std::max(before, through);
  }
  check(stream_.get());
  return microseconds;
}

}  // namespace pointmill::cuda

#include "backend/reference/reference.h"

#include <algorithm>
#include <utility>

#include "backend/host_runner.h"
#include "backend/reference/search.h"
#include "backend/reference/voxels.h"
#include "pointmill/interrupt.h"
#include "program/analysis.h"
#include "program/evaluate.h"

namespace pointmill::reference {
namespace {

// All the values of one cloud. Nothing here can see another cloud.
class Cloud {
 public:
  Cloud(const Program& program, const Call& call, std::int64_t cloud)
      : program_(program), call_(call), cloud_(cloud), values_(program.size()) {}

  void run() {
    for (std::size_t i = 0; i < program_.inputs.size(); ++i) {
      const Operation& input = program_[program_.inputs[i]];
      const float* first = call_.inputs[i] + first_row(input.rows) * input.channels;
      values_[program_.inputs[i]].assign(first, first + row_count(input.rows) * input.channels);
    }
    if (const auto cells = find_cells(program_)) bad_cell = find_bad_cell(values_[*cells]);
    if (bad_cell) return;
    for (ValueId value = 0; value < program_.size(); ++value) {
      InterruptScope::check();
      compute(value);
    }
    for (std::size_t i = 0; i < program_.outputs.size(); ++i) {
      if (call_.outputs[i] == nullptr) continue;
      const ValueId value = program_.outputs[i].value;
      float* first = call_.outputs[i] + first_row(program_[value].rows) * program_[value].channels;
      std::ranges::transform(values_[value], first, [](double x) { return static_cast<float>(x); });
    }
  }

  /// The first 8-bit linear whose input was past its limit.
  std::optional<ValueId> overflow;
  std::optional<BadCell> bad_cell;

  std::int64_t first_point() const { return cloud_ == 0 ? 0 : call_.offset[cloud_ - 1]; }

 private:
  std::int64_t first_row(RowSetId rows) const {
    return program_.count_rows(rows, first_point(), cloud_);
  }

  std::int64_t row_count(RowSetId rows) const {
    if (program_.is_voxels(rows)) return voxel_counts_.at(rows);
    return program_.count_rows(rows, call_.offset[cloud_] - first_point(), 1);
  }

  std::span<const double> row(ValueId value, std::int64_t index) const {
    const std::size_t channels = program_[value].channels;
    return std::span(values_[value]).subspan(index * channels, channels);
  }

  /// The row of `value` that row `index` of `rows` reads: the same, or its parent.
  std::span<const double> row_for(ValueId value, RowSetId rows, std::int64_t index) const {
    const RowSetId own = program_[value].rows;
    return row(value, own == rows ? index : index / (row_count(rows) / row_count(own)));
  }

  std::vector<double> pool(const Operation& reduce) const {
    const ValueId pooled = reduce.operands[0];
    std::vector<double> result;
    for (std::int64_t parent = 0; parent < row_count(reduce.rows); ++parent) {
      const std::int64_t size = row_count(program_[pooled].rows) / row_count(reduce.rows);
      std::vector<double> column(size);
      for (int channel = 0; channel < reduce.channels; ++channel) {
        for (std::int64_t i = 0; i < size; ++i) column[i] = row(pooled, parent * size + i)[channel];
        result.push_back(evaluate(reduce.reduction, column));
      }
    }
    return result;
  }

  void compute(ValueId value) {
    const Operation& operation = program_[value];
    const std::vector<ValueId>& sources = operation.operands;
    std::vector<double>& result = values_[value];
    if (operation.kind == OpKind::input) return;
    if (operation.kind == OpKind::count) {
      result = {static_cast<double>(row_count(operation.counted))};
    } else if (operation.kind == OpKind::reduce) {
      result = pool(operation);
    } else if (operation.kind >= OpKind::voxels && operation.kind <= OpKind::attention) {
      result = compute_on_voxels(program_, operation, values_);
      if (operation.kind == OpKind::voxels) voxel_counts_[operation.rows] = std::ssize(result) / 3;
    } else if (is_search(operation)) {
      result = search(operation, values_[sources[0]], values_[sources.back()],
                      program_[sources[0]].channels);
    } else if (operation.kind == OpKind::interpolate) {
      result = interpolate(operation, values_, program_[sources[2]].channels);
    } else if (operation.kind == OpKind::gather) {
      for (const double index : values_[sources[1]]) {
        result.resize(result.size() + operation.channels);
        if (index < 0) continue;
        std::ranges::copy(row(sources[0], static_cast<std::int64_t>(index)),
                          result.end() - operation.channels);
      }
    } else {
      std::vector<std::span<const double>> operands(operation.operands.size());
      for (std::int64_t i = 0; i < row_count(operation.rows); ++i) {
        for (std::size_t k = 0; k < operands.size(); ++k) {
          operands[k] = row_for(sources[k], operation.rows, i);
        }
        if (!overflow && !operands.empty() && overflows(operation, operands[0])) overflow = value;
        const std::vector<double> computed = evaluate_row(operation, operands);
        result.insert(result.end(), computed.begin(), computed.end());
      }
    }
  }

  const Program& program_;
  const Call& call_;
  std::int64_t cloud_;
  std::vector<std::vector<double>> values_;
  std::map<RowSetId, std::int64_t> voxel_counts_;
};

class ReferenceRunner final : public HostRunner {
 public:
  explicit ReferenceRunner(const Program& program) : HostRunner(program), network_(program) {}
  void reserve(std::int64_t /*points*/, std::int64_t /*clouds*/) override {}

 private:
  void compute(const Call& call) override {
    for (std::int64_t index = 0; index < call.clouds; ++index) {
      Cloud cloud(network_, call, index);
      cloud.run();
      if (cloud.overflow) note_overflow(*cloud.overflow, index);
      if (const auto& bad = cloud.bad_cell)
        note_cell(bad->fault, index, cloud.first_point() + bad->row);
    }
  }

  const Program& network_;
};

class ReferenceExecutable final : public Executable {
 public:
  explicit ReferenceExecutable(Program program) : program_(std::move(program)) {}
  std::string hardware() const override { return "float64, 1 thread"; }
  std::unique_ptr<Runner> make_runner() const override {
    return std::make_unique<ReferenceRunner>(program_);
  }

 private:
  Program program_;
};

}  // namespace

std::unique_ptr<Executable> compile(Program program) {
  return std::make_unique<ReferenceExecutable>(std::move(program));
}

}  // namespace pointmill::reference

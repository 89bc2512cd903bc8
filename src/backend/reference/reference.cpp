#include "backend/reference/reference.h"

#include <algorithm>
#include <utility>

#include "backend/host_runner.h"
#include "pointmill/interrupt.h"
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

 private:
  std::int64_t first_row(RowSetId rows) const {
    if (rows == cloud_rows) return cloud_;
    return cloud_ == 0 ? 0 : call_.offset[cloud_ - 1];
  }

  std::int64_t row_count(RowSetId rows) const {
    return rows == cloud_rows ? 1 : call_.offset[cloud_] - first_row(rows);
  }

  std::span<const double> row(ValueId value, std::int64_t index) const {
    const std::size_t channels = program_[value].channels;
    const std::int64_t own_index = program_[value].rows == cloud_rows ? 0 : index;
    return std::span(values_[value]).subspan(own_index * channels, channels);
  }

  void compute(ValueId value) {
    const Operation& operation = program_[value];
    std::vector<double>& result = values_[value];
    if (operation.kind == OpKind::input) return;
    if (operation.kind == OpKind::count) {
      result = {static_cast<double>(row_count(operation.counted))};
    } else if (operation.kind == OpKind::reduce) {
      const ValueId pooled = operation.operands[0];
      std::vector<double> column(row_count(program_[pooled].rows));
      for (int channel = 0; channel < operation.channels; ++channel) {
        for (std::int64_t i = 0; i < std::ssize(column); ++i) column[i] = row(pooled, i)[channel];
        result.push_back(evaluate(operation.reduction, column));
      }
    } else {
      std::vector<std::span<const double>> operands(operation.operands.size());
      for (std::int64_t i = 0; i < row_count(operation.rows); ++i) {
        for (std::size_t k = 0; k < operands.size(); ++k) {
          operands[k] = row(operation.operands[k], i);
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

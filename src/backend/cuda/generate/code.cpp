#include "backend/cuda/generate/code.h"

#include <algorithm>
#include <charconv>

namespace pointmill::cuda {

std::string Code::add_variable(int registers, const std::string& expression) {
  std::string name = fmt::format("v{}", variables_.size());
  variables_.push_back({registers, lines_, lines_});
  add_line(fmt::format("auto {} = {};", name, expression));
  return name;
}

void Code::add_line(const std::string& statement) {
  // Nothing else in generated text is a v followed by a digit.
  const char* end = statement.data() + statement.size();
  for (const char* next = statement.data(); next != end; ++next) {
    std::size_t index = 0;
    if (*next == 'v' && std::from_chars(next + 1, end, index).ec == std::errc()) {
      variables_.at(index).last_used = lines_;
    }
  }
  text_.append(4 + 2 * blocks_.size(), ' ');
  text_ += statement + '\n';
  ++lines_;
}

void Code::open(const std::string& head) {
  add_line(head.empty() ? "{" : head + " {");
  blocks_.push_back({lines_, head.starts_with("for")});
}

void Code::close() {
  const Block block = blocks_.back();
  blocks_.pop_back();
  for (Variable& variable : variables_) {
    if (block.repeats && variable.defined < block.opened && variable.last_used >= block.opened) {
      variable.last_used = lines_;
    }
  }
  add_line("}");
}

int Code::live_registers() const {
  std::vector<int> change(lines_ + 1);
  for (const Variable& variable : variables_) {
    change[variable.defined] += variable.registers;
    change[variable.last_used] -= variable.registers;
  }
  int live = 0;
  int most = 0;
  for (const int step : change) most = std::max(most, live += step);
  return most;
}

}  // namespace pointmill::cuda

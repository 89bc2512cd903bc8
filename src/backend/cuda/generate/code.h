#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

namespace pointmill::cuda {

/// The statements of a generated function. It follows how long each variable lives, to tell how
/// many registers they need.
class Code {
 public:
  /// Declares a variable, and returns its name.
  template <typename... Arguments>
  std::string define(int registers, fmt::format_string<Arguments...> expression,
                     Arguments&&... arguments) {
    return add_variable(registers, fmt::vformat(expression, fmt::make_format_args(arguments...)));
  }

  template <typename... Arguments>
  void line(fmt::format_string<Arguments...> statement, Arguments&&... arguments) {
    add_line(fmt::vformat(statement, fmt::make_format_args(arguments...)));
  }

  /// Opens a block after `head`, which may be empty, a condition or a loop.
  void open(const std::string& head);
  void close();

  const std::string& text() const { return text_; }
  int live_registers() const;

 private:
  struct Variable {
    int registers;
    int defined;
    int last_used;
  };
  struct Block {
    int opened;
    bool repeats;
  };

  std::string add_variable(int registers, const std::string& expression);
  void add_line(const std::string& statement);

  std::string text_;
  std::vector<Variable> variables_;
  std::vector<Block> blocks_;
  int lines_ = 0;
};

}  // namespace pointmill::cuda

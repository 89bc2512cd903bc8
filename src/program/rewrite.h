#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "program/analysis.h"
#include "program/builder.h"

namespace pointmill {

struct Rewritten {
  Program program;
  std::vector<std::string> changed;  ///< The names of the operations that were replaced.
};

class Rewriter;

/// Sees each operation with its operands already rewritten, and may build a replacement.
using Replacement = std::optional<ValueId>;
using Rule = std::function<Replacement(Rewriter& builder, const Operation& operation)>;

/// Applies `rule` once to each operation, and drops what the replacements leave unused.
Rewritten rewrite(const Program& program, const Rule& rule);

/// Only the inputs, the grids, `roots`, and what they need.
Program keep_needed(const Program& program, const std::vector<ValueId>& roots);

class Rewriter : public Builder {
 public:
  using Builder::Builder;

  /// Whether nothing else needs `value`, so that absorbing it saves its work.
  bool used_once(ValueId value) const { return value >= std::ssize(uses_) || uses_[value] <= 1; }

  /// A copy of the operation behind `value`, if it is of that kind and used once.
  std::optional<Operation> absorbable(ValueId value, OpKind kind) const;

  /// A select of these channels, or the value itself if they are all of one, in order.
  ValueId pick(const std::vector<Pick>& picks);

 private:
  friend Rewritten rewrite(const Program& program, const Rule& rule);
  std::vector<int> uses_;
};

/// Rounds results that were computed in float64.
Numbers to_numbers(const std::vector<double>& values);

}  // namespace pointmill

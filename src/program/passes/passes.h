#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pointmill/inspect.h"
#include "program/rewrite.h"

namespace pointmill {

// One file each. None changes a result by more than rounding.
Rewritten drop_unused(const Program& program);
Rewritten drop_decayed_layers(const Program& program);
Rewritten fold_constants(const Program& program);
Rewritten merge_selects(const Program& program);
Rewritten fold_norms(const Program& program);
Rewritten fold_transforms(const Program& program);
Rewritten reuse_samples(const Program& program);
Rewritten hoist_gathers(const Program& program);
Rewritten split_linears(const Program& program);
Rewritten hoist_broadcasts(const Program& program);
Rewritten merge_linears(const Program& program);
Rewritten defer_past_max(const Program& program);

struct Pass {
  std::string_view name;
  Rewritten (*run)(const Program& program);
};

/// In the order in which they run.
std::span<const Pass> all_passes();

struct Optimized {
  Program program;
  std::vector<PassReport> reports;
};

/// Runs the passes, except those named in `skipped`, until none finds more to do.
Optimized optimize(Program program, const std::vector<std::string>& skipped = {});

}  // namespace pointmill

// Drops what no output needs.

#include "program/passes/passes.h"

namespace pointmill {

Rewritten drop_unused(const Program& program) { return {keep_needed(program, {})}; }

}  // namespace pointmill

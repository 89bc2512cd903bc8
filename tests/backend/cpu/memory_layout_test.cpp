#include "backend/cpu/memory_layout.h"

#include "backend/cpu/cpu.h"
#include "backend/cpu/harness.h"

namespace pointmill::cpu::test {
namespace {

TEST(CpuMemoryLayout, LeavesAVectorAfterEachValue) {
  Builder b;
  const ValueId points = b.input("points", point_rows, 4);
  const ValueId matrix = b.input("matrix", cloud_rows, 16);
  b.output("y", b.reduce(Reduction::sum, b.transform(points, matrix)));
  const StagedProgram staged = plan(b.finish());
  const Program& program = staged.program;
  std::vector<bool> in_memory(program.size());
  for (const ValueId input : program.inputs) in_memory[input] = true;

  MemoryLayout layout(staged, in_memory);
  std::vector<float> memory(layout.arrange([](RowSetId /*rows*/) { return std::int64_t{3}; }));
  Workspace workspace;
  workspace.values.resize(program.size());
  layout.point_into(memory.data(), workspace);
  const auto apart = workspace.values[program.inputs[0]] - workspace.values[program.inputs[1]];
  EXPECT_GE(std::abs(apart), 3 * 16 + row_alignment);
}

}  // namespace
}  // namespace pointmill::cpu::test

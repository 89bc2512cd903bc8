#include "engine/host_memory.h"

#include "backend/cpu/executable.h"
#include "base/arithmetic.h"

namespace pointmill {

std::int64_t reserve_on_host(Context& context, const detail::EngineState& engine,
                             std::int64_t points, std::int64_t clouds) {
  if (engine.device.kind == DeviceKind::cuda) return 0;
  context.reserve(points, clouds);
  if (const StagedProgram* staged = engine.executable->staged()) {
    constexpr std::int64_t thread_scratch = 1 << 20;
    return cpu::workspace_bytes(*staged, points, clouds) + engine.threads * thread_scratch;
  }
  // The reference holds every value of one cloud.
  std::int64_t values = 0;
  for (const Operation& operation : engine.program.operations) {
    values += operation.channels *
              engine.program.count_rows(operation.rows, divide_up(points, clouds), 1);
  }
  return values * std::int64_t{sizeof(double)};
}

}  // namespace pointmill

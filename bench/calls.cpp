// Times the C++ side of what bench/calls.py times from Python, in the same process and on the same
// memory. Python opens it with ctypes.

#include <chrono>

#include "pointmill/engine.h"

namespace {

struct TimedCall {
  pointmill::Context context;
  pointmill::TensorBatch batch;
  std::vector<pointmill::TensorView> outputs;
};

}  // namespace

extern "C" {

/// The call lasts as long as the process. The arrays are float32 and int64, on the engine's device.
TimedCall* prepare_call(const char* model, const char* device, void* points, std::int64_t rows,
                        void* offset, std::int64_t clouds, void* scores) {
  using namespace pointmill;
  const Device place = parse_device(device);
  const Engine engine = Engine::load(model, {place});
  const TensorBatch batch{
      {points, NumberType::float32, {rows, engine.inputs()[0].channels}, {}, place},
      TensorView{offset, NumberType::int64, {clouds}, {}, place}};
  std::vector<TensorView> outputs(engine.outputs().size());
  outputs[0] = {scores, NumberType::float32, output_shape(engine, batch), {}, place};
  return new TimedCall{Context(engine), batch, outputs};
}

/// The seconds that `count` calls take, each of which waits.
double time_calls(TimedCall* call, int count) {
  const auto start = std::chrono::steady_clock::now();
  for (int done = 0; done < count; ++done) call->context.run(call->batch, call->outputs);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}
}

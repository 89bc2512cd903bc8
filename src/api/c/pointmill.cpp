#include "pointmill/pointmill.h"

#include <new>

#include "backend/cuda/runtime/driver.h"
#include "base/fail.h"
#include "pointmill/array.h"
#include "pointmill/label_files.h"

// NOLINTBEGIN(readability-identifier-naming)
struct pointmill_engine {
  pointmill::Engine engine;
};

struct pointmill_context {
  pointmill::Engine engine;
  pointmill::Context context;
};
// NOLINTEND(readability-identifier-naming)

namespace pointmill {
namespace {

static_assert(static_cast<int>(NumberType::float8_e5m2) == POINTMILL_FLOAT8_E5M2 &&
              static_cast<int>(NumberType::int64) == POINTMILL_INT64);

thread_local std::string last_message;

void tell(const std::vector<std::string>& lines) {
  for (const std::string& line : lines) last_message += (last_message.empty() ? "" : "\n") + line;
}

pointmill_status failure(pointmill_status status, const char* cause) noexcept {
  try {
    last_message = cause;
  } catch (const std::bad_alloc&) {
    last_message.clear();
  }
  return status;
}

template <typename Work>
pointmill_status guarded(const Work& work) noexcept {
  last_message.clear();
  try {
    work();
    return POINTMILL_OK;
  } catch (const OverflowError& error) {
    return failure(POINTMILL_OVERFLOW, error.what());
  } catch (const cuda::OutOfMemory& error) {
    return failure(POINTMILL_OUT_OF_MEMORY, error.what());
  } catch (const std::bad_alloc&) {
    return failure(POINTMILL_OUT_OF_MEMORY, "out of memory; use a smaller batch");
  } catch (const std::exception& error) {
    return failure(POINTMILL_ERROR, error.what());
  } catch (...) {
    return failure(POINTMILL_ERROR, "the work was cancelled");
  }
}

template <typename T>
T* required(T* pointer, const char* name) {
  if (pointer == nullptr) fail("'{}' must not be NULL", name);
  return pointer;
}

TensorView tensor_of(const pointmill_matrix& matrix, const Engine& engine) {
  TensorView tensor{const_cast<void*>(matrix.data),
                    static_cast<NumberType>(matrix.type),
                    {matrix.rows, matrix.columns}};
  const std::int64_t size = size_of(tensor.type);
  if (matrix.row_stride != 0) {
    if (matrix.row_stride / size < matrix.columns) {
      fail("a row_stride of {} is less than a row of {} numbers; it counts bytes",
           matrix.row_stride, matrix.columns);
    }
    tensor.strides = {matrix.row_stride, size};
  }
  if (matrix.memory == POINTMILL_DEVICE && engine.device().kind == DeviceKind::cuda) {
    tensor.device = engine.device();
  }
  return tensor;
}

struct Tensors {
  Tensors(const pointmill_batch& given, const Engine& engine) {
    const std::vector<Port>& ports = engine.inputs();
    if (given.input_count != ports.size()) {
      fail("{} inputs were given, but the model has {}", given.input_count, ports.size());
    }
    batch.points = tensor_of(*required(given.inputs, "inputs"), engine);
    for (std::size_t i = 1; i < ports.size(); ++i) {
      batch.inputs.push_back({ports[i].name, tensor_of(given.inputs[i], engine)});
    }
    if (given.offset != nullptr) {
      if (given.offset->columns != 1) fail("offset has a row for each cloud, and 1 column");
      batch.offset = tensor_of(*given.offset, engine);
      batch.offset->shape.pop_back();
      if (!batch.offset->strides.empty()) batch.offset->strides.pop_back();
    }
    for (std::size_t i = 0; i < given.output_count; ++i) {
      outputs.push_back(tensor_of(required(given.outputs, "outputs")[i], engine));
    }
  }

  TensorBatch batch;
  std::vector<TensorView> outputs;
};

void describe_port(const std::vector<Port>& ports, std::size_t index, pointmill_port* port) {
  if (index >= ports.size()) fail("there is no port {}; the model has {}", index, ports.size());
  *required(port, "port") = {ports[index].name.c_str(), ports[index].channels,
                             ports[index].per_point ? 1 : 0};
}

}  // namespace
}  // namespace pointmill

using namespace pointmill;

const char* pointmill_version() { return POINTMILL_VERSION; }
const char* pointmill_message() { return last_message.c_str(); }

pointmill_status pointmill_engine_load(const char* model, const char* device, const char* precision,
                                       int threads, pointmill_engine** engine) {
  return guarded([&] {
    *required(engine, "engine") = nullptr;
    const Engine loaded =
        Engine::load(required(model, "model"),
                     {parse_device(device != nullptr ? device : "auto"),
                      parse_precision(precision != nullptr ? precision : "auto"), threads});
    tell(loaded.notes());
    *engine = new pointmill_engine{loaded};
  });
}

void pointmill_engine_free(pointmill_engine* engine) { delete engine; }

int pointmill_engine_gpu(const pointmill_engine* engine) {
  const Device device = engine != nullptr ? engine->engine.device() : Device();
  return device.kind == DeviceKind::cuda ? device.index : -1;
}

size_t pointmill_engine_input_count(const pointmill_engine* engine) {
  return engine != nullptr ? engine->engine.inputs().size() : 0;
}

size_t pointmill_engine_output_count(const pointmill_engine* engine) {
  return engine != nullptr ? engine->engine.outputs().size() : 0;
}

pointmill_status pointmill_engine_input(const pointmill_engine* engine, size_t index,
                                        pointmill_port* port) {
  return guarded([&] { describe_port(required(engine, "engine")->engine.inputs(), index, port); });
}

pointmill_status pointmill_engine_output(const pointmill_engine* engine, size_t index,
                                         pointmill_port* port) {
  return guarded([&] { describe_port(required(engine, "engine")->engine.outputs(), index, port); });
}

pointmill_status pointmill_context_create(const pointmill_engine* engine,
                                          pointmill_context** context) {
  return guarded([&] {
    *required(context, "context") = nullptr;
    const Engine& shared = required(engine, "engine")->engine;
    *context = new pointmill_context{shared, Context(shared)};
  });
}

void pointmill_context_free(pointmill_context* context) { delete context; }

pointmill_status pointmill_context_reserve(pointmill_context* context, int64_t points,
                                           int64_t clouds) {
  return guarded([&] { required(context, "context")->context.reserve(points, clouds); });
}

pointmill_status pointmill_run(pointmill_context* context, const pointmill_batch* batch,
                               void* stream) {
  return guarded([&] {
    const Tensors tensors(*required(batch, "batch"), required(context, "context")->engine);
    const Messages messages = context->context.run(tensors.batch, tensors.outputs, stream);
    tell(messages.warnings);
    tell(messages.notes);
  });
}

pointmill_status pointmill_enqueue(pointmill_context* context, const pointmill_batch* batch,
                                   void* stream) {
  return guarded([&] {
    const Tensors tensors(*required(batch, "batch"), required(context, "context")->engine);
    context->context.enqueue(tensors.batch, tensors.outputs, stream);
  });
}

pointmill_status pointmill_check(pointmill_context* context, void* stream) {
  return guarded([&] { tell(required(context, "context")->context.check(stream)); });
}

pointmill_status pointmill_label_file(const pointmill_engine* engine, const char* recipe,
                                      const char* scan, const char* output) {
  return guarded([&] {
    const Engine& model = required(engine, "engine")->engine;
    const Recipe chosen =
        recipe != nullptr ? Recipe::load(recipe).fitted_to(model) : Recipe::default_for(model);
    check_writable(required(output, "output"), {required(scan, "scan")});
    const Scan points = Scan::read(scan);
    const Labels labels = label_scan(model, chosen, points);
    tell(labels.warnings);
    tell(write_labels(output, points, chosen, labels));
    tell(labels.notes);
  });
}

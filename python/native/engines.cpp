#include <pthread.h>

#include <algorithm>

#include "arrays.h"
#include "keywords.h"
#include "parts.h"
#include "reports.h"

namespace pointmill::python {
namespace {

/// Counted, since asking for the process's number is a system call.
int forks = 0;

TensorBatch view_batch(Arrays& arrays, nb::handle points, nb::handle offset, nb::handle inputs) {
  TensorBatch batch{arrays.view(points)};
  if (!offset.is_none()) batch.offset = arrays.view(offset);
  batch.inputs = arrays.view_each(inputs);
  return batch;
}

/// Reading an offset on a GPU would cost as much as a call.
bool starts_empty(const TensorBatch& batch) {
  if (!batch.offset || batch.offset->device.kind != DeviceKind::cpu || batch.offset->shape[0] < 2)
    return false;
  TensorView first = *batch.offset;
  first.shape = {1};
  return values_of<std::int64_t>(first)[0] == 0;
}

/// One call's batch, and room for its first `count` outputs, or `out` if that is not None.
struct TensorCall {
  TensorCall(const Engine& engine, nb::handle points, nb::handle offset, nb::handle inputs,
             nb::handle out, std::size_t count)
      : batch(view_batch(arrays, points, offset, inputs)), outputs(engine.outputs().size()) {
    for (std::size_t index = 0; index < count; ++index) {
      if (index == 0 && !out.is_none()) {
        outputs[0] = arrays.view(out);
        continue;
      }
      outputs.at(index) =
          arrays.allocate(batch.points, output_shape(engine, batch, index), NumberType::float32);
    }
  }

  nb::list results(nb::handle points, std::size_t count) const {
    nb::list made;
    for (std::size_t index = 0; index < count; ++index)
      made.append(to_array(outputs[index], points));
    return made;
  }

  Arrays arrays{Arrays::brief};
  TensorBatch batch;
  std::vector<TensorView> outputs;
};

/// A context, which the GIL does not guard while it works.
class OwnedContext {
 public:
  explicit OwnedContext(const Engine& engine)
      : engine_(engine), context_(without_gil([&] { return std::make_unique<Context>(engine); })) {}
  OwnedContext(const OwnedContext&) = delete;
  OwnedContext& operator=(const OwnedContext&) = delete;
  ~OwnedContext() {
    // Its threads are not in a forked process, which would wait for them for ever.
    if (!is_ours()) std::ignore = context_.release();
  }

  bool is_ours() const { return generation_ == forks; }

  template <typename Work>
  auto use(const Work& work) {
    if (!is_ours()) throw Error("this context was made before a fork; make one in this process");
    if (std::exchange(busy_, true))
      throw Error("another thread is using this context; give each its own");
    const std::unique_ptr<bool, void (*)(bool*)> done(&busy_, [](bool* busy) { *busy = false; });
    return without_gil([&] { return work(*context_); });
  }

  nb::list enqueue(nb::handle points, nb::handle offset, nb::handle inputs, nb::handle out,
                   std::size_t count) {
    TensorCall bound(engine_, points, offset, inputs, out, count);
    void* stream = bound.arrays.stream();
    use([&](Context& context) {
      // The calls share a workspace.
      if (stream_ && *stream_ != stream) {
        throw Error("calls on another stream are unchecked; check them, or use a context for each");
      }
      context.enqueue(bound.batch, bound.outputs, stream);
      stream_ = stream;
    });
    bound.arrays.settle();
    return bound.results(points, count);
  }

  void check(nb::handle like) {
    Arrays arrays;
    if (!like.is_none()) arrays.view(like);
    warn(use([&](Context& context) {
      // A graph that was captured on one stream is replayed on the current one.
      synchronize(engine_.device(), arrays.stream());
      return context.check(std::exchange(stream_, {}).value_or(arrays.stream()));
    }));
  }

 private:
  Engine engine_;
  std::unique_ptr<Context> context_;
  int generation_ = forks;
  bool busy_ = false;
  std::optional<void*> stream_;
};

/// Gives each call that is under way a context of its own.
class Runner {
 public:
  explicit Runner(const Engine& engine) : engine_(engine) {}

  nb::list run(nb::handle points, nb::handle offset, nb::handle inputs, nb::handle out,
               std::size_t count) {
    TensorCall bound(engine_, points, offset, inputs, out, count);
    std::unique_ptr<OwnedContext> owned = take_context();
    // After an exception it is dropped, whatever state it is in.
    const Messages messages = owned->use([&](Context& context) {
      return context.run(bound.batch, bound.outputs, bound.arrays.stream());
    });
    idle_->push_back(std::move(owned));
    const auto per_cloud = [](const Port& port) { return !port.per_point; };
    if (std::ranges::any_of(std::span(engine_.outputs()).first(count), per_cloud) &&
        starts_empty(bound.batch)) {
      warn(
          {"the first cloud is empty, and has a row of results; an offset has no leading 0, as "
           "indptr has, and batch counts from 0"});
    }
    warn(messages.warnings);
    note(messages.notes);
    return bound.results(points, count);
  }

 private:
  using Contexts = std::vector<std::unique_ptr<OwnedContext>>;

  std::unique_ptr<OwnedContext> take_context() {
    if (!idle_->empty() && !idle_->front()->is_ours()) idle_->clear();
    if (idle_->empty()) return std::make_unique<OwnedContext>(engine_);
    std::unique_ptr<OwnedContext> owned = std::move(idle_->back());
    idle_->pop_back();
    return owned;
  }

  Engine engine_;
  std::unique_ptr<Contexts> idle_ = std::make_unique<Contexts>();
};

Engine load_engine(nb::handle model, const nb::dict& given) {
  Keywords keywords(given);
  EngineOptions options;
  keywords.take(options);
  keywords.finish();
  const std::string path = text_from(model);
  Engine engine = without_gil([&] { return Engine::load(path, options); });
  note(engine.notes());
  return engine;
}

nb::object time_engine(const Engine& engine, nb::handle points, nb::handle offset,
                       nb::handle inputs, double seconds, bool stages) {
  Arrays arrays;
  const TensorBatch tensors = view_batch(arrays, points, {nb::none()}, inputs);
  output_shape(engine, tensors);
  const std::vector<std::int64_t> ends = arrays.integers(offset, "offset");
  const auto [timing, found] = without_gil([&] {
    std::vector<std::vector<float>> values{values_of<float>(tensors.points, arrays.stream())};
    BatchView batch{values[0], ends};
    for (const auto& [name, input] : tensors.inputs) {
      batch.inputs.push_back({name, values.emplace_back(values_of<float>(input, arrays.stream()))});
    }
    return std::pair{measure(engine, batch, seconds),
                     stages ? profile(engine, batch, seconds / 4) : Profile()};
  });
  return make_report("Timing", {{"device", to_python(timing.device)},
                                {"host_to_host", to_python(timing.host_to_host)},
                                {"stages", to_python(found.stages)},
                                {"ceiling", to_python(found.ceiling)}});
}

}  // namespace

void bind_engines(nb::module_& module) {
  pthread_atfork(nullptr, nullptr, [] { ++forks; });
  const auto any = nb::arg().none();
  nb::class_<Engine>(module, "Engine")
      .def_static("load", load_engine)
      .def("save",
           [](const Engine& engine, nb::handle file) {
             without_gil([&, path = text_from(file)] { engine.save(path); });
           })
      .def("bench", time_engine, any, any, any, nb::arg(), nb::arg())
      .def("describe", [](const Engine& engine) {
        return nb::make_tuple(to_python(engine.inputs()), to_python(engine.outputs()),
                              to_python(engine.device()), to_python(engine.precision()),
                              to_python(engine.hardware()), to_python(engine.notes()));
      });
  nb::class_<Runner>(module, "Runner")
      .def(nb::init<const Engine&>())
      .def("run", &Runner::run, any, any, any, any, nb::arg());
  nb::class_<OwnedContext>(module, "Context")
      .def(nb::init<const Engine&>())
      .def("reserve",
           [](OwnedContext& owned, std::int64_t points, std::int64_t clouds) {
             owned.use([&](Context& context) { context.reserve(points, clouds); });
           })
      .def("enqueue", &OwnedContext::enqueue, any, any, any, any, nb::arg())
      .def("check", &OwnedContext::check, any);
}

}  // namespace pointmill::python

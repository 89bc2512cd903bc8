#include "engine/tensor_call.h"

#include <algorithm>

#include "base/fail.h"
#include "engine/fallback.h"

namespace pointmill {
namespace {

struct BatchSize {
  std::int64_t points;
  std::int64_t clouds;
};

BatchSize measure_batch(const Port& port, const TensorBatch& batch) {
  const Extents& shape = batch.points.shape;
  check_tensor(batch.points, "the points");
  if (shape.size() < 2 || shape.size() > 3 || shape.back() != port.channels) {
    const bool transposed = shape.size() >= 2 && shape[shape.size() - 2] == port.channels;
    fail(
        "the points have the shape {0}, but the model takes [points, {1}] or [clouds, points, "
        "{1}]{2}",
        shape_text(shape), port.channels,
        transposed ? ", whatever layout it was exported with; swap the last two axes" : "");
  }
  BatchSize size{count_of(shape) / port.channels, shape.size() == 3 ? shape[0] : 1};
  if (const std::optional<TensorView>& offset = batch.offset) {
    check_tensor(*offset, "offset");
    size.clouds = count_of(offset->shape);
    if (shape.size() != 2 || offset->shape.size() != 1) {
      fail("offset takes the shape [clouds] and points of [points, channels], not {} and {}",
           shape_text(offset->shape), shape_text(shape));
    }
    if (!is_integer(offset->type) && size.clouds > 0) {
      fail("offset has {}; it takes integers: each cloud's end", to_string(offset->type));
    }
  }
  check_batch_size(size.points, size.clouds);
  return size;
}

/// A call sees flat values, and so cannot tell a transposed array from a right one.
void check_rows(const char* role, const Port& port, const TensorView& tensor, BatchSize size) {
  const Extents& shape = tensor.shape;
  const std::int64_t rows = port.per_point ? size.points : size.clouds;
  const bool has_channels = !shape.empty() && shape.back() == port.channels;
  const bool flat = shape.size() < 2 && !port.per_point;
  const bool matrices = !port.per_point && shape.size() > 2 && shape[0] == rows;
  if (count_of(shape) == rows * port.channels &&
      (has_channels || flat || matrices || port.channels == 1)) {
    return;
  }
  fail("{} '{}' has the shape {}; it needs [{}, {}], a row for each {}", role, port.name,
       shape_text(shape), rows, port.channels, port.per_point ? "point" : "cloud");
}

template <typename Visit>
void for_each_array(const TensorBatch& batch, std::span<const TensorView> outputs,
                    const Visit& visit) {
  visit(batch.points, "the points are");
  if (batch.offset) visit(*batch.offset, "offset is");
  for (const NamedTensor& input : batch.inputs) visit(input.values, "another input is");
  for (const TensorView& output : outputs) {
    if (output.data != nullptr) visit(output, "an output is");
  }
}

std::span<float> floats_in(const TensorView& packed) {
  return {static_cast<float*>(packed.data),
          packed.data != nullptr ? static_cast<std::size_t>(count_of(packed.shape)) : 0};
}

}  // namespace

Extents output_shape(const Engine& engine, const TensorBatch& batch, std::size_t output) {
  if (output >= engine.outputs().size()) {
    fail("there is no output {}; the model has {}", output, engine.outputs().size());
  }
  const Port& port = engine.outputs()[output];
  const BatchSize size = measure_batch(engine.inputs().front(), batch);
  Extents shape = port.per_point ? batch.points.shape : Extents{size.clouds, 0};
  shape.back() = port.channels;
  return shape;
}

TensorCaller::TensorCaller(detail::ContextState& context)
    : context_(context), queue_(options_, &detail::Access::state(context.engine).cache) {}

void TensorCaller::check(const TensorBatch& batch, std::span<const TensorView> outputs) const {
  const Engine& engine = context_.engine;
  const BatchSize size = measure_batch(engine.inputs().front(), batch);
  for (const auto& [name, values] : batch.inputs) {
    check_tensor(values, name);
    const auto port = std::ranges::find(engine.inputs(), name, &Port::name);
    if (port != engine.inputs().end()) check_rows("input", *port, values, size);
  }
  for (std::size_t i = 0; i < std::min(outputs.size(), engine.outputs().size()); ++i) {
    const Port& port = engine.outputs()[i];
    if (outputs[i].data == nullptr) continue;
    check_tensor(outputs[i], port.name);
    check_rows("output", port, outputs[i], size);
    if (outputs[i].type != NumberType::float32 || outputs[i].read_only) {
      fail("output '{}' needs a writable array of float32", port.name);
    }
    for_each_array(batch, outputs.first(i), [&](const TensorView& array, const char* /*subject*/) {
      if (collide(outputs[i], array)) {
        fail("output '{}' overlaps another array of the call; give it room of its own", port.name);
      }
    });
  }
  for_each_array(batch, outputs, [&](const TensorView& array, const char* subject) {
    if (!is_gpu(array.device) || same_place(array.device, engine.device())) return;
    fail("{0} on {1}, but the engine runs on {2}; move the array, or load the engine for {1}",
         subject, place_name(array.device), place_name(engine.device()));
  });
}

void* TensorCaller::grow(Room& room, std::size_t bytes, Device place) const {
  if (bytes > room.bytes) {
    room = {};
    room = {queue_.device(place)->allocate(bytes), bytes};
  }
  return room.memory.get();
}

TensorView TensorCaller::stand_in(const TensorView& tensor, NumberType type, Device place) {
  std::vector<Room>& rooms = rooms_[is_gpu(place) ? 1 : 0];
  rooms.resize(std::max(rooms.size(), ++next_room_));
  if (tensor.type == type && same_place(tensor.device, place) && is_packed(tensor)) return tensor;
  void* data = grow(rooms[next_room_ - 1], count_of(tensor.shape) * size_of(type), place);
  return {data, type, tensor.shape, {}, place};
}

const std::int64_t* TensorCaller::bind_offset(const TensorBatch& batch, Device place, bool waits) {
  const Extents& shape = batch.points.shape;
  const std::int64_t clouds = shape.size() == 3 ? shape[0] : 1;
  const TensorView wanted = batch.offset.value_or(TensorView{.shape = {clouds}});
  const Device source = waits && !is_gpu(wanted.device) ? host_device : place;
  const TensorView offset = stand_in(wanted, NumberType::int64, source);
  auto* ends = static_cast<std::int64_t*>(offset.data);
  if (!batch.offset) {
    queue_.device(source)->count_up(ends, clouds, shape[shape.size() - 2], options_.stream);
  } else if (offset.data != wanted.data) {
    queue_.copy(wanted, offset);
  }
  if (same_place(source, place)) return ends;

  const std::span<const std::int64_t> values(ends, offset.shape[0]);
  if (!std::ranges::equal(values, uploaded_offset_)) {
    uploaded_offset_.clear();
    queue_.device(place)->transfer(grow(offset_room_, values.size_bytes(), place), ends,
                                   values.size_bytes(), options_.stream);
    uploaded_offset_.assign(values.begin(), values.end());
  }
  return static_cast<const std::int64_t*>(offset_room_.memory.get());
}

Call TensorCaller::bind(const TensorBatch& batch, std::span<const TensorView> outputs, Device place,
                        bool waits) {
  next_room_ = 0;
  const auto bring = [&](const TensorView& input) {
    const TensorView packed = stand_in(input, NumberType::float32, place);
    if (packed.data != input.data) queue_.copy(input, packed);
    return floats_in(packed);
  };
  const std::int64_t clouds = measure_batch(context_.engine.inputs().front(), batch).clouds;
  BatchView view{bring(batch.points),
                 {bind_offset(batch, place, waits), static_cast<std::size_t>(clouds)}};
  for (const auto& [name, values] : batch.inputs) view.inputs.push_back({name, bring(values)});
  written_.clear();
  std::vector<std::span<float>> targets;
  for (const TensorView& output : outputs) {
    TensorView& target = written_.emplace_back();
    if (output.data != nullptr) target = stand_in(output, NumberType::float32, place);
    target.owner.reset();
    targets.push_back(floats_in(target));
  }
  return context_.make_call(view, targets);
}

void TensorCaller::deliver(std::span<const TensorView> outputs) const {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (written_[i].data != outputs[i].data) queue_.copy(written_[i], outputs[i]);
  }
}

Messages TensorCaller::run_on_host(const TensorBatch& batch, std::span<const TensorView> outputs) {
  const Call call = bind(batch, outputs, host_device, true);
  const Faults faults = context_.runner->run(call);
  Messages messages{warnings_for(faults), rerun_overflowed(context_, call, faults)};
  deliver(outputs);
  return messages;
}

Messages TensorCaller::run(const TensorBatch& batch, std::span<const TensorView> outputs,
                           void* stream) {
  options_.stream = stream;
  check(batch, outputs);
  bool resident = false;
  for_each_array(batch, outputs, [&](const TensorView& array, const char* /*subject*/) {
    resident = resident || is_gpu(array.device);
  });
  if (!resident) return run_on_host(batch, outputs);
  Call call = bind(batch, outputs, context_.engine.device(), true);
  call.may_wait = true;
  context_.runner->enqueue(call, stream);
  deliver(outputs);
  const Faults faults = context_.runner->check(stream);
  // Overflows are rare, and the host has the means to run single clouds again.
  return faults.overflow ? run_on_host(batch, outputs) : Messages{warnings_for(faults)};
}

void TensorCaller::enqueue(const TensorBatch& batch, std::span<const TensorView> outputs,
                           void* stream) {
  options_.stream = stream;
  check(batch, outputs);
  const Device place = is_gpu(context_.engine.device()) ? context_.engine.device() : host_device;
  for_each_array(batch, outputs, [&](const TensorView& array, const char* subject) {
    if (same_place(array.device, place)) return;
    fail("{} on the host, but a call that does not wait needs every array on {}; move it there",
         subject, place_name(place));
  });
  context_.runner->enqueue(bind(batch, outputs, place, false), stream);
  deliver(outputs);
}

}  // namespace pointmill

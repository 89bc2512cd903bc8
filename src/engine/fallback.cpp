#include "engine/fallback.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "engine/call.h"
#include "program/analysis.h"
#include "program/precision.h"

namespace pointmill {
namespace {

std::string cause_of(const Overflow& overflow) {
  const std::string precision = to_string(overflow.precision);
  return fmt::format("the input of layer '{}' is {}", overflow.layer,
                     is_8_bit(overflow.precision)
                         ? "far outside the range that " + precision + " was calibrated for"
                         : "too large for " + precision);
}

const char* remedy_for(Precision precision) {
  if (is_8_bit(precision)) return "check the units, calibrate on such data, or pin the layer wider";
  return precision == Precision::fp16 ? "use precision bf16 or fp32" : "use precision fp32";
}

// Some clouds of a call, as a call of their own.
class Excerpt {
 public:
  Excerpt(const Engine& engine, const Call& whole, const std::vector<std::int64_t>& clouds)
      : engine_(engine), whole_(whole), clouds_(clouds) {
    std::int64_t points = 0;
    for (const std::int64_t cloud : clouds) {
      offset_.push_back(points += whole.offset[cloud] - first_point(cloud));
    }
    for (std::size_t i = 0; i < whole.inputs.size(); ++i) {
      std::vector<float>& values = values_.emplace_back();
      for (const std::int64_t cloud : clouds) {
        const auto [first, count] = part_of(engine.inputs()[i], cloud);
        values.insert(values.end(), whole.inputs[i] + first, whole.inputs[i] + first + count);
      }
      inputs_.push_back(values.data());
    }
    for (const Port& port : engine.outputs()) {
      const std::int64_t rows = port.per_point ? points : std::ssize(clouds);
      outputs_.push_back(values_.emplace_back(rows * port.channels).data());
    }
  }

  Call call() const {
    return {offset_.back(), std::ssize(offset_), offset_.data(), inputs_, outputs_};
  }

  void write_back() const {
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      if (whole_.outputs[i] == nullptr) continue;
      const float* next = outputs_[i];
      for (const std::int64_t cloud : clouds_) {
        const auto [first, count] = part_of(engine_.outputs()[i], cloud);
        std::copy_n(std::exchange(next, next + count), count, whole_.outputs[i] + first);
      }
    }
  }

 private:
  std::int64_t first_point(std::int64_t cloud) const {
    return cloud == 0 ? 0 : whole_.offset[cloud - 1];
  }

  // The first of a cloud's values, and how many there are.
  std::pair<std::int64_t, std::int64_t> part_of(const Port& port, std::int64_t cloud) const {
    if (!port.per_point) return {cloud * port.channels, port.channels};
    const std::int64_t first = first_point(cloud);
    return {first * port.channels, (whole_.offset[cloud] - first) * port.channels};
  }

  const Engine& engine_;
  const Call& whole_;
  const std::vector<std::int64_t>& clouds_;
  std::vector<std::int64_t> offset_;
  std::vector<std::vector<float>> values_;
  std::vector<const float*> inputs_;
  std::vector<float*> outputs_;
};

}  // namespace

LocatedOverflow::LocatedOverflow(const Overflow& own_overflow)
    : OverflowError(fmt::format("{}, or not finite, in cloud {}; {}", cause_of(own_overflow),
                                own_overflow.cloud, remedy_for(own_overflow.precision))),
      overflow(own_overflow) {}

Program fallback_program(const Program& program, Device device) {
  const bool has_8_bits = std::ranges::any_of(
      program.operations, [](const Operation& operation) { return is_8_bit(operation.precision); });
  const Precision next = has_8_bits ? default_precision(device) : Precision::fp32;
  Program wider = program;
  for (Operation& operation : wider.operations) {
    if (has_8_bits ? is_8_bit(operation.precision) : is_product(operation)) {
      operation = widened(std::move(operation), next);
    }
  }
  return with_precision(wider, next);
}

const Engine& fallback_for(const Engine& engine, const Overflow& overflow) {
  const detail::EngineState& state = detail::Access::state(engine);
  if (state.forced) throw LocatedOverflow(overflow);
  const std::scoped_lock lock(state.fallback_mutex);
  if (state.fallback) return *state.fallback;
  try {
    return state.fallback.emplace(compile_engine(
        {.program = fallback_program(state.program, state.device), .cache = state.cache},
        {.device = state.device, .threads = state.threads}));
  } catch (const Error& error) {
    fail("{} in cloud {}, and no wider engine could be built: {}", cause_of(overflow),
         overflow.cloud, error.what());
  }
}

std::string fallback_note(const Overflow& overflow, const std::string& what, const Engine& wider) {
  return fmt::format(
      "{}, so {} ran in {}, which is slower{}", cause_of(overflow), what,
      to_string(wider.precision()),
      is_8_bit(overflow.precision) ? ", with the weights as 8 bits rounded them" : "");
}

std::vector<std::string> rerun_overflowed(detail::ContextState& context, const Call& call,
                                          const Faults& faults) {
  std::vector<std::string> notes;
  Faults pending = faults;
  for (detail::ContextState* own = &context; pending.overflow;) {
    const Engine& wider = fallback_for(own->engine, *pending.overflow);
    if (!own->fallback) own->fallback = std::make_unique<detail::ContextState>(wider);
    own = own->fallback.get();
    const std::vector<std::int64_t> clouds = std::move(pending.overflowed_clouds);
    notes.push_back(
        fallback_note(*pending.overflow, name_clouds(clouds.front(), std::ssize(clouds)), wider));
    const Excerpt excerpt(wider, call, clouds);
    pending = own->runner->run(excerpt.call());
    excerpt.write_back();
    for (std::int64_t& cloud : pending.overflowed_clouds) cloud = clouds[cloud];
    if (pending.overflow) pending.overflow->cloud = clouds[pending.overflow->cloud];
  }
  return notes;
}

}  // namespace pointmill

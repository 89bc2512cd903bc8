#pragma once

// What an engine does when a layer's input leaves the range of its precision.

#include <optional>
#include <string>

#include "engine/build.h"

namespace pointmill {

/// With the place, so that the library's own loops can fall back and say why.
class LocatedOverflow : public OverflowError {
 public:
  explicit LocatedOverflow(const Overflow& own_overflow);
  Overflow overflow;
};

/// The next wider form of a planned program: without 8 bits if it has any, and else in FP32.
Program fallback_program(const Program& program, Device device);

/// The engine that takes over, built when it is first needed. Throws the overflow if the precision
/// was forced, or if no other engine can be built.
const Engine& fallback_for(const Engine& engine, const Overflow& overflow);

/// "the input of layer 'x' is too large for fp16, so `what` ran in fp32, which is slower"
std::string fallback_note(const Overflow& overflow, const std::string& what, const Engine& wider);

/// Runs the clouds that overflowed again, on wider engines until they fit, and no others. The call
/// is in host memory. Returns what to tell the user.
std::vector<std::string> rerun_overflowed(detail::ContextState& context, const Call& call,
                                          const Faults& faults);

}  // namespace pointmill

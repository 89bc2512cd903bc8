#pragma once

#include "program/program.h"

namespace pointmill {

constexpr bool is_8_bit(Precision precision) {
  return precision == Precision::fp8 || precision == Precision::e5m2 ||
         precision == Precision::int8;
}

/// The format of the weights, for a precision other than FP32.
NumberFormat format_of(Precision precision);
/// The format to which an 8-bit linear rounds its input.
NumberFormat input_format(const Operation& linear);

/// The same linear in a precision that is not one of 8 bits. Its scales go into its weights.
Operation widened(Operation linear, Precision precision);

/// Gives `precision`, which is not one of 8 bits, to every product that has none. Back ends take
/// such programs.
Program with_precision(const Program& program, Precision precision);

/// The precision that does the most multiply-adds for a point, or `otherwise` if none does any.
Precision main_precision(const Program& program, Precision otherwise);

}  // namespace pointmill

#pragma once

// Measuring a number format that the device lacks, with the CPU's FP32 products.

#include "numerics/rounder.h"
#include "pointmill/quantize.h"
#include "program/builder.h"

namespace pointmill {

/// What a `rounded` operation does to each row. It heeds `never_negative`, and a value past an
/// `input_limit` other than 0 becomes NaN.
Rounder rounder_of(const Operation& rounded);

/// Turns each product of a planned program into rounded operands and an FP32 product. What would
/// be an overflow becomes NaN, which reaches the cloud's outputs.
Program simulated(const Program& program);

/// Appends a linear, as an FP32 one whose weights and input are quantised in blocks along the
/// depth. `input_range` is the calibrated largest size of its input.
ValueId append_in_blocks(Builder& builder, Operation linear, const QuantizeOptions& options,
                         float input_range);

}  // namespace pointmill

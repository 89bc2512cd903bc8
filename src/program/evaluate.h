#pragma once

#include <span>
#include <vector>

#include "program/program.h"

namespace pointmill {

/// The reduction of `values`, or 0 if there are none.
double evaluate(Reduction reduction, std::span<const double> values);

/// Whether a row of an 8-bit linear's input is past its limit.
bool overflows(const Operation& linear, std::span<const double> x);

/// One row of an operation in float64, from the matching row of each operand. This defines what
/// every operation means, except those that no single row determines: input, count, reduce,
/// searches and lookups.
std::vector<double> evaluate_row(const Operation& operation,
                                 std::span<const std::span<const double>> operands);

}  // namespace pointmill

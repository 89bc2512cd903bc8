#pragma once

#include "program/program.h"

namespace pointmill {

/// Throws unless `operation` is well formed at `position` of `program`.
void verify_operation(const Program& program, const Operation& operation, ValueId position);
void verify(const Program& program);
/// Throws unless each 8-bit linear keeps its contract. It reads every weight, so it is for programs
/// that enter or leave the process.
void verify_numbers(const Program& program);

/// As a search keeps it. Throws if it is negative or NaN.
float square_of_radius(double radius);
/// The limits of a search among rows of so many channels.
void verify_search(const Operation& search, int channels);

}  // namespace pointmill

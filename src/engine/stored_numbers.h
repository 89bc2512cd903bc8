#pragma once

// Numbers in an engine file: a record whose one field is named after their format.

#include <string>
#include <string_view>

#include "program/program.h"

namespace pointmill {

std::string write_numbers(const Numbers& numbers);
/// Rounded to the linear's own format, where that makes them smaller.
std::string write_weights(const Operation& linear);

Numbers read_numbers(std::string_view bytes);

}  // namespace pointmill

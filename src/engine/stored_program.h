#pragma once

// A planned Program in an engine file. See docs/engines.md.

#include <string>
#include <string_view>

#include "program/program.h"

namespace pointmill {

std::string write_program(const Program& program);
/// What it returns is safe to give to a back end, whatever the bytes were.
Program read_program(std::string_view bytes);

}  // namespace pointmill

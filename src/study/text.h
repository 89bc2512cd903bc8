#pragma once

#include <string>
#include <string_view>

#include "study/findings.h"

namespace pointmill::studies {

/// Valid UTF-8 on one line. What would move the cursor or reorder the text becomes U+FFFD.
std::string printable(std::string_view text);
/// `printable`, for HTML and SVG, within an element or a quoted attribute.
std::string escape_html(std::string_view text);
/// The length of valid UTF-8.
std::size_t characters(std::string_view text);

/// "FP16"
std::string title_of(Precision precision);
/// "1 cloud", "4,096 points"
std::string counted(std::int64_t count, std::string_view noun);
/// Three digits or more, with an exponent only for a very small or large number.
std::string figure(double number);
/// "256 clouds of 4,096 points"
std::string describe(const Workload& workload);
/// "at least 99.5% agreement with FP32"
std::string describe(const Budget& budget);

}  // namespace pointmill::studies

#pragma once

// Scans as tables in text: XYZ, PTS, CSV and TXT. Errors do not name the file.

#include <map>

#include "formats/scan_file.h"
#include "formats/text_piece.h"

namespace pointmill {

constexpr std::string_view text_format = "text";

/// What writing text again takes from the input as it stands.
struct TextLayout {
  struct Column {
    Field starts;           ///< Where each row's cell is in the body.
    std::size_t place = 0;  ///< Among all columns.
  };
  TextBody body;
  std::vector<Column> columns;  ///< Those that are not numbers, and so not fields.
  std::map<std::string, std::size_t>
      spelled;  ///< Fields that keep their digits, and their columns.
};

/// Whether it is text, and mostly rows of numbers.
bool is_text_scan(std::string_view file);
PointTable read_text_scan(const ScanInput& input);
std::vector<std::string> write_text_scan(const ScanOutput& output);

}  // namespace pointmill

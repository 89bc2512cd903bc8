#pragma once

#include "formats/point_table.h"
#include "formats/text_piece.h"

namespace pointmill {

struct ColumnClues {
  std::vector<ColumnRange> ranges;  ///< For each field.
  std::string extension;            ///< In lower case.
  bool counted = false;             ///< By a line above the rows, as in PTS.
  std::int64_t first_line = 0;      ///< 0 in an array.
  std::size_t columns = 0;          ///< With those that are text.
};

/// Names the fields of a table with no header by what their numbers can be, and leaves the others
/// with no name. Throws where that has two answers.
void guess_columns(const ColumnClues& clues, PointTable& table);
/// The same for an array, from some of its rows.
void guess_array_columns(PointTable& table);

}  // namespace pointmill

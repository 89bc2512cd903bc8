#pragma once

#include <functional>

#include "formats/point_table.h"
#include "formats/text_piece.h"

namespace pointmill {

/// Whether the type holds every number of the column. Floating types may round them.
bool holds(Scalar type, const ColumnRange& range);

/// The type for a column with these numbers. It is asked again as more of them are seen.
using ChooseType = std::function<Scalar(std::size_t column, const ColumnRange& range)>;

/// The narrowest integer type that holds them, or else float64.
Scalar narrowest_type(std::size_t column, const ColumnRange& range);

struct TextRows {
  std::vector<ColumnRange> ranges;
  std::int64_t marked_rows = 0;  ///< As in TextPiece.
};

/// Parses the body on all cores, and gives the table its size and a field for each column.
TextRows read_text_rows(const TextBody& body, const ChooseType& choose_type, PointTable& table);

}  // namespace pointmill

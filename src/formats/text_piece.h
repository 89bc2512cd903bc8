#pragma once

// Parses some whole lines of a table in text. Each thread takes pieces of its own.

#include <limits>
#include <optional>

#include "formats/text_cells.h"

namespace pointmill {

/// A line that says how many rows follow, as in PTS.
struct RowCount {
  std::int64_t line = 0;
  std::int64_t rows = 0;
  std::int64_t rows_before = 0;
};

struct TextColumn {
  std::string name;      ///< May be empty.
  bool is_text = false;  ///< Its numbers then say where its cells start in the body.
};

/// The rows of a table, and all that it takes to parse them.
struct TextBody {
  std::string_view text;
  std::int64_t first_line = 1;
  TextDialect dialect;
  std::vector<TextColumn> columns;
  std::string_view header;         ///< It may come again, where files were joined.
  std::optional<RowCount> count;   ///< More may follow only if there is a first.
  std::string_view remedy;         ///< For a cell that is no number.
  bool keeps_marked_rows = false;  ///< Whether `#3,1.5,2.5,0.1` is a point, and not a comment.
};

/// Of a column's finite numbers.
struct ColumnRange {
  double min = std::numeric_limits<double>::infinity();
  double max = -std::numeric_limits<double>::infinity();
  bool whole = true;  ///< Whether they are integers that were read exactly.
  bool gaps = false;  ///< Whether there is NaN or infinity too.

  void join(const ColumnRange& other);
};

struct TextPiece {
  struct LargeInteger {
    std::int64_t row;
    std::size_t column;
    std::uint64_t bits;
  };

  /// `text` is a part of the body, with at most `most_rows` rows. Errors name the line.
  void parse(const TextBody& body, std::string_view text, std::int64_t first_line,
             std::int64_t most_rows);

  std::int64_t rows = 0;
  std::int64_t empty_rows = 0;   ///< Lines with separators alone. They are not among the rows.
  std::int64_t marked_rows = 0;  ///< Comments that would be rows, were their first cell text.
  std::vector<double> values;    ///< Row by row.
  std::vector<LargeInteger> large_integers;
  std::vector<ColumnRange> ranges;
  std::vector<RowCount> counts;
};

}  // namespace pointmill

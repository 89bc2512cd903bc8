#include "formats/text_rows.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/fail.h"
#include "base/thread_pool.h"

namespace pointmill {
namespace {

constexpr std::size_t part_bytes = 128 << 10;  // Its numbers stay in cache until they are stored.
constexpr int most_parsing_threads = 16;
constexpr std::int64_t parts_per_thread = 4;  // In a round.

std::int64_t count_line_feeds(std::string_view text) {
  constexpr std::size_t run = 240;  // So a byte holds the count, and the loop is vectorised.
  std::int64_t count = 0;
  for (; text.size() >= run; text.remove_prefix(run)) {
    unsigned char some = 0;
    for (std::size_t at = 0; at < run; ++at) some += text[at] == '\n' ? 1 : 0;
    count += some;
  }
  return count + std::ranges::count(text, '\n');
}

void store(const TextPiece& piece, const std::vector<Field>& fields, std::int64_t first_row) {
  const std::size_t columns = fields.size();
  for (std::size_t column = 0; column < columns; ++column) {
    const std::size_t stride = fields[column].stride;
    char* to = const_cast<char*>(fields[column].address(first_row));  // The room is ours.
    const double* from = piece.values.data() + column;
    with_type(fields[column].type, [&, rows = piece.rows](auto zero) {
      using T = decltype(zero);
      if constexpr (std::is_arithmetic_v<T>) {
        for (std::int64_t row = 0; row < rows; ++row) {
          const double value = from[row * columns];
          const bool later = std::is_integral_v<T> && sizeof(T) == 8 && std::abs(value) >= 0x1p53;
          const T number = later ? zero : static_cast<T>(value);
          std::memcpy(to + row * stride, &number, sizeof number);
        }
      }
    });
  }
  for (const auto& [row, column, bits] : piece.large_integers) {
    if (!is_integer(fields[column].type)) continue;
    std::memcpy(const_cast<char*>(fields[column].address(first_row + row)), &bits, sizeof bits);
  }
}

class RowReader {
 public:
  RowReader(const TextBody& body, PointTable& table)
      : ranges(body.columns.size()),
        body_(body),
        table_(table),
        pool_(body.text.size() > 2 * part_bytes
                  ? std::min(available_threads(), most_parsing_threads)
                  : 1),
        pieces_(pool_.threads() * parts_per_thread) {
    cut_parts();
  }

  /// False if a column outgrew the type that the first rows gave it. `ranges` are then complete, so
  /// a second call succeeds.
  bool read(const ChooseType& choose_type) {
    table_.size = empty_rows = marked_rows = 0;
    counts.assign(body_.count ? 1 : 0, body_.count.value_or(RowCount()));
    std::vector<Scalar> laid_out;
    bool fits = true;
    std::vector<std::int64_t> first_rows(pieces_.size());
    for (std::size_t first = 0; first == 0 || first < parts_.size(); first += pieces_.size()) {
      const auto count = static_cast<std::int64_t>(std::min(pieces_.size(), parts_.size() - first));
      pool_.for_each(count, [&](std::int64_t index, int /*thread*/) {
        const Part& part = parts_[first + index];
        pieces_[index].parse(body_, part.text, part.first_line, most_rows(part));
      });
      for (std::int64_t index = 0; index < count; ++index) {
        first_rows[index] = table_.size;
        add(pieces_[index]);
      }
      std::vector<Scalar> types(ranges.size());
      for (std::size_t at = 0; at < types.size(); ++at) types[at] = choose_type(at, ranges[at]);
      if (first == 0) lay_out(laid_out = types);
      fits = fits && types == laid_out;
      pool_.for_each(fits ? count : 0, [&](std::int64_t index, int /*thread*/) {
        store(pieces_[index], table_.fields, first_rows[index]);
      });
      table_.release();
    }
    return fits;
  }

  std::vector<ColumnRange> ranges;
  std::vector<RowCount> counts;
  std::int64_t empty_rows = 0;
  std::int64_t marked_rows = 0;

 private:
  struct Part {
    std::string_view text;
    std::int64_t first_line = 0;
    std::int64_t line_feeds = 0;
  };

  void cut_parts() {
    constexpr std::size_t parts_at_once = 128;
    std::int64_t line = body_.first_line;
    for (std::string_view rest = body_.text; !rest.empty(); table_.release()) {
      const std::size_t first = parts_.size();
      while (!rest.empty() && parts_.size() < first + parts_at_once) {
        parts_.push_back({rest.substr(0, std::min(rest.find('\n', part_bytes), rest.size()) + 1)});
        rest.remove_prefix(parts_.back().text.size());
      }
      const std::span<Part> some = std::span(parts_).subspan(first);
      pool_.for_each(std::ssize(some), [&](std::int64_t index, int /*thread*/) {
        some[index].line_feeds = count_line_feeds(some[index].text);
      });
      for (Part& part : some) part.first_line = std::exchange(line, line + part.line_feeds);
    }
  }

  std::int64_t most_rows(const Part& part) const {
    return std::min(part.line_feeds, std::ssize(part.text) / std::ssize(ranges)) + 1;
  }

  void add(const TextPiece& piece) {
    for (std::size_t at = 0; at < ranges.size(); ++at) ranges[at].join(piece.ranges[at]);
    for (const auto& [line, rows, rows_before] : piece.counts) {
      counts.push_back({line, rows, table_.size + rows_before});
    }
    table_.size += piece.rows;
    empty_rows += piece.empty_rows;
    marked_rows += piece.marked_rows;
  }

  void lay_out(const std::vector<Scalar>& types) {
    std::size_t stride = 0;
    for (const Scalar type : types) stride += size_of(type);
    std::int64_t rows = 1;
    for (const Part& part : parts_) rows += most_rows(part);
    const char* data = table_.allocate(rows * stride).data();
    table_.fields.clear();
    for (std::size_t column = 0; column < types.size(); data += size_of(types[column++])) {
      table_.fields.push_back({body_.columns[column].name, types[column], data, stride});
    }
  }

  const TextBody& body_;
  PointTable& table_;
  ThreadPool pool_;
  std::vector<TextPiece> pieces_;
  std::vector<Part> parts_;
};

}  // namespace

bool holds(Scalar type, const ColumnRange& range) {
  return with_type(type, [&](auto zero) {
    using Limits = std::numeric_limits<decltype(zero)>;
    if constexpr (Limits::is_integer) {
      // The largest int64 and the next integer are the same double.
      const auto most = static_cast<double>(Limits::max());
      return range.whole && !range.gaps && range.min >= static_cast<double>(Limits::min()) &&
             (type == Scalar::int64 ? range.max < most : range.max <= most);
    }
    return true;
  });
}

Scalar narrowest_type(std::size_t /*column*/, const ColumnRange& range) {
  using enum Scalar;
  for (const Scalar type : {uint8, uint16, int32, int64, uint64}) {
    if (holds(type, range)) return type;
  }
  return float64;
}

TextRows read_text_rows(const TextBody& body, const ChooseType& choose_type, PointTable& table) {
  RowReader reader(body, table);
  if (!reader.read(choose_type)) reader.read(choose_type);
  const std::vector<RowCount>& counts = reader.counts;
  for (std::size_t index = 0; index < counts.size(); ++index) {
    const auto& [line, promised, rows_before] = counts[index];
    const std::int64_t rows =
        (index + 1 < counts.size() ? counts[index + 1].rows_before : table.size) - rows_before;
    if (rows == promised) continue;
    fail("{}line {} promises {} points, but {} follow; correct that count if no point is missing",
         rows < promised ? "it is cut short: " : "", line, promised, rows);
  }
  if (reader.empty_rows > 0) {
    table.notes.push_back(
        fmt::format("its {} rows with only empty cells are not points", reader.empty_rows));
  }
  return {reader.ranges, reader.marked_rows};
}

}  // namespace pointmill

#include "formats/raw_floats.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/fail.h"
#include "formats/column_names.h"
#include "formats/text_piece.h"

namespace pointmill {
namespace {

constexpr std::size_t sampled_rows = 1 << 14;  // Rows, spread over the file.

/// Of the columns from `first` up to `last`, if the rows have `width`.
ColumnRange measure(std::string_view file, std::size_t width, std::size_t first, std::size_t last) {
  const std::size_t rows = file.size() / sizeof(float) / width;
  constexpr std::size_t run = 1 << 10;
  ColumnRange range;
  for (std::size_t start = 0; start < rows; start += run * (rows / sampled_rows + 1)) {
    for (std::size_t row = start; row < std::min(start + run, rows); ++row) {
      for (std::size_t column = first; column < last; ++column) {
        const double value = load_unaligned<float>(&file[(row * width + column) * sizeof(float)]);
        if (std::isfinite(value)) range.join({value, value, value == std::floor(value)});
      }
    }
  }
  return range;
}

enum class Fit { no, possible, evident };

/// A wrong width moves coordinates into the other columns. That shows if they are unlike those.
Fit judge(std::string_view file, std::size_t width) {
  if (file.size() % (width * sizeof(float)) != 0) return Fit::no;
  const ColumnRange axes = measure(file, width, 0, 3);
  const ColumnRange others = measure(file, width, 3, width);
  if (others.min < 0 || others.max > 255) return Fit::no;
  const bool unlike = axes.min < 0 || axes.max > (others.max <= 1 ? 1 : 255) ||
                      (!axes.whole && measure(file, width, width - 1, width).whole);
  return unlike ? Fit::evident : Fit::possible;
}

std::vector<std::string> guess_names(std::string_view file, const std::filesystem::path& path) {
  constexpr std::array<std::size_t, 3> widths{4, 5, 6};
  const std::array fits{judge(file, 4), judge(file, 5), judge(file, 6)};
  const auto* best = std::ranges::max_element(fits);
  std::size_t width = widths[best - fits.begin()];
  if (*best != Fit::evident || std::ranges::count(fits, *best) > 1) {
    if (fits[1] == Fit::no || !lower_case(path.filename().string()).ends_with(".pcd.bin")) {
      fail(
          "it has no header, and its numbers do not show how many make a point; name them with "
          "--columns, as in x,y,z,intensity for KITTI or x,y,z,intensity,ring for nuScenes");
    }
    width = 5;
  }
  if (width == 4) return {"x", "y", "z", "intensity"};
  if (width == 6) return {"x", "y", "z", "red", "green", "blue"};
  return {"x", "y", "z", "intensity", measure(file, 5, 4, 5).whole ? "ring" : unnamed_column(4)};
}

}  // namespace

bool holds_raw_floats(std::string_view file) {
  // Other bytes, read as floats, soon give a size that no measurement has.
  const ColumnRange range = measure(file, 1, 0, 1);
  return !file.empty() && file.size() % sizeof(float) == 0 &&
         std::max(-range.min, range.max) < 1e10;
}

PointTable read_raw_floats(const ScanInput& input) {
  const std::string_view file = input.bytes;
  const std::string& columns = input.options.columns;
  if (columns.empty() && !holds_raw_floats(file)) {
    fail("it is cut short, or is not the rows of float32 that a .bin scan has");
  }
  const std::vector<std::string> names = columns.empty()
                                             ? guess_names(file, input.path)
                                             : name_columns(columns, parse_columns(columns).size());
  const std::size_t stride = names.size() * sizeof(float);
  if (file.size() % stride != 0) {
    fail("its {} bytes are not whole rows of the {} float32 numbers that --columns names",
         file.size(), names.size());
  }
  PointTable table{.format = fmt::format("rows of {} float32", names.size()),
                   .size = static_cast<std::int64_t>(file.size() / stride)};
  for (std::size_t index = 0; index < names.size(); ++index) {
    table.fields.push_back({names[index], Scalar::float32, &file[index * sizeof(float)], stride});
  }
  if (columns.empty()) table.notes.push_back(guessed_columns_note(table.fields));
  return table;
}

}  // namespace pointmill

#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "base/thread_pool.h"
#include "formats/point_table.h"

namespace pointmill {

struct Bounds {
  double min = std::numeric_limits<double>::infinity();
  double max = -std::numeric_limits<double>::infinity();

  double extent() const { return max - min; }
};

inline Bounds joined(const Bounds& one, const Bounds& other) {
  return {std::min(one.min, other.min), std::max(one.max, other.max)};
}

/// Of the points at which some fields are all finite. The others play no part in anything.
struct Survey {
  std::vector<std::string> names;    ///< Of the fields.
  std::vector<Bounds> bounds;        ///< For each field.
  std::vector<std::int64_t> starts;  ///< How many lie before each block, and then in all.
};

/// `fields` have a number for each point of the table.
Survey survey_fields(std::span<const Field> fields, const PointTable& table, ThreadPool& pool);

struct FiniteRows {
  Points rows;
  std::shared_ptr<const Mapping> storage;  ///< It may be a temporary file.
};

/// Where in the table the survey's points are. It reads only blocks that have others too.
FiniteRows list_rows(const Survey& survey, std::span<const Field> fields, const PointTable& table,
                     ThreadPool& pool);

/// The fields x, y and z.
std::vector<Field> coordinates_of(const PointTable& table);

}  // namespace pointmill

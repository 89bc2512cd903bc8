#include "pointmill/geometry.h"

#include <algorithm>
#include <limits>

#include "base/fail.h"
#include "batch/offset.h"
#include "engine/tensors.h"
#include "program/verify.h"

namespace pointmill {
namespace {

/// As a device takes them.
struct PackedClouds {
  PackedClouds(const Clouds& given, const char* what, const TensorQueue& queue) {
    const Extents& shape = given.points.shape;
    check_tensor(given.points, what);
    if (shape.size() != 2 && (shape.size() != 3 || !given.offset.empty())) {
      fail(
          "{} have the shape {}; give [points, channels], or without an offset [clouds, points, "
          "channels]",
          what, shape_text(shape));
    }
    const std::int64_t count = count_of(std::span(shape).first(shape.size() - 1));
    const std::int64_t clouds = shape.size() == 3 ? shape[0] : 1;
    check_batch_size(count, std::max<std::int64_t>(clouds, std::ssize(given.offset)));
    if (given.offset.empty()) {
      for (std::int64_t cloud = 1; cloud <= clouds; ++cloud)
        starts.push_back(cloud * (count / clouds));
    } else {
      check_offset(given.offset, count);
      starts.insert(starts.end(), given.offset.begin(), given.offset.end());
    }
    points = queue.packed(given.points, NumberType::float32, given.points.device);
  }

  std::int64_t clouds() const { return std::ssize(starts) - 1; }
  Level level() const {
    return {static_cast<const float*>(points.data), points.shape.back(), starts};
  }

  TensorView points;
  std::vector<std::int64_t> starts{0};
};

/// A search that has been started, with all that it reads and writes.
struct StartedSearch {
  StartedSearch(Operation own, const Clouds& clouds, const Clouds* asked, bool may_be_local,
                const TensorOptions& options)
      : operation(std::move(own)),
        queue(options),
        among(clouds, "the points", queue),
        queries(asked != nullptr ? PackedClouds(*asked, "the queries", queue) : among),
        job{operation,
            static_cast<int>(std::min<std::int64_t>(among.points.shape.back(), max_channels)),
            among.level(),
            asked != nullptr ? queries.level() : Level(),
            nullptr,
            operation.channels,
            may_be_local && clouds.points.shape.size() == 3} {
    const Device place = among.points.device;
    if (queries.clouds() != among.clouds() ||
        queries.points.shape.back() != among.points.shape.back() ||
        !same_place(queries.points.device, place)) {
      fail(
          "the points are {} clouds of {} channels on {}, but the queries {} of {} on {}; make "
          "them alike, with an offset for each",
          among.clouds(), among.points.shape.back(), place_name(place), queries.clouds(),
          queries.points.shape.back(), place_name(queries.points.device));
    }
    verify_search(operation, job.channels);
    Extents shape = queries.points.shape;
    shape.pop_back();
    if (asked == nullptr)
      shape = shape.size() == 1 && clouds.offset.empty() ? Extents() : Extents{among.clouds()};
    shape.push_back(operation.channels);
    indices = queue.scratch(place, shape, NumberType::int32);
    job.indices = static_cast<std::int32_t*>(indices.data);
    if (count_of(shape) > 0) queue.device(place)->search(job, options.stream);
  }

  TensorView result(const TensorView& like) const {
    TensorView wide = queue.result(like, indices.shape, NumberType::int64);
    queue.copy(indices, wide);
    return wide;
  }

  Operation operation;
  TensorQueue queue;
  PackedClouds among;
  PackedClouds queries;
  SearchJob job;
  TensorView indices;
};

Operation search_for(OpKind kind, const char* name, int count,
                     double radius = std::numeric_limits<double>::infinity()) {
  return {.kind = kind, .name = name, .channels = count, .alpha = square_of_radius(radius)};
}

}  // namespace

TensorView farthest_points(const Clouds& clouds, int count, const TensorOptions& options) {
  return StartedSearch(search_for(OpKind::farthest, "farthest_points", count), clouds, nullptr,
                       true, options)
      .result(clouds.points);
}

TensorView ball_query(const Clouds& clouds, const Clouds& centres, double radius, int count,
                      bool nearest_first, const TensorOptions& options) {
  const OpKind kind = nearest_first ? OpKind::nearest : OpKind::ball;
  return StartedSearch(search_for(kind, "ball_query", count, radius), clouds, &centres, true,
                       options)
      .result(clouds.points);
}

TensorView nearest_neighbours(const Clouds& clouds, const Clouds& queries, int count,
                              const TensorOptions& options) {
  return StartedSearch(search_for(OpKind::nearest, "nearest_neighbours", count), clouds, &queries,
                       true, options)
      .result(clouds.points);
}

TensorView interpolate(const TensorView& values, const Clouds& clouds, const Clouds& queries,
                       const TensorOptions& options) {
  check_tensor(values, "the values");
  const Extents& own = clouds.points.shape;
  if (own.empty() || own.back() > max_coordinates || values.shape.size() != own.size() ||
      !std::equal(own.begin(), own.end() - 1, values.shape.begin()) ||
      !same_place(values.device, clouds.points.device)) {
    fail(
        "the points are {} and the values {}; give positions of 1 to 3 channels, and on the same "
        "device a row of values for each",
        shape_text(own), shape_text(values.shape));
  }
  const StartedSearch search(search_for(OpKind::nearest, "interpolate", blended_rows), clouds,
                             &queries, false, options);
  const TensorView x = search.queue.packed(values, NumberType::float32, values.device);
  Extents shape = queries.points.shape;
  shape.back() = values.shape.back();
  TensorView result = search.queue.result(values, shape, NumberType::float32);
  search.queue.device(values.device)
      ->blend({search.job, static_cast<const float*>(x.data), shape.back(),
               static_cast<float*>(result.data)},
              options.stream);
  return result;
}

}  // namespace pointmill

#pragma once

// Clouds of any sizes, one after another. See docs/batches.md.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "pointmill/reduction.h"
#include "pointmill/tensor.h"

namespace pointmill {

struct Sample {
  std::string name;  ///< All samples of a batch have one, or none has.
  std::vector<NamedTensor> per_point;
  std::vector<NamedTensor> per_sample;
};

/// A sample's share of some results, with no copy.
struct SampleResult {
  std::string name;  ///< Its number, if the batch has no names.
  TensorView values;
  std::int64_t first_row = 0;  ///< In the results.
  bool per_point = false;      ///< Else it is that one row, without the first axis.
};

struct GridSample;

/// A *sample* is one scene. A *segment* is what a model takes for one cloud: a sample, or after
/// `mix`, several. Copies share the fields' numbers. Const functions may run on any thread.
class Batch {
 public:
  using Integers = std::vector<std::int64_t>;

  /// Each cloud's end: [3, 5, 9].
  static Batch from_offset(Integers offset);
  /// The same after a 0.
  static Batch from_indptr(const Integers& indptr);
  static Batch from_counts(const Integers& counts);
  /// Each point's cloud, which never falls. `clouds` allows for empty ones at the end.
  static Batch from_indices(const Integers& indices, std::optional<std::int64_t> clouds = {});
  /// Fields of [clouds, points, ...], of which each cloud has its first `counts` points.
  static Batch from_padded(const std::vector<NamedTensor>& fields, const Integers& counts,
                           const TensorOptions& options = {});
  /// What Pointcept's `collate_fn` gives, with "offset". A field is per point if it has a row for
  /// each, and per sample if it has a row, or up to 64 numbers in one axis, for each sample, or is
  /// named in `per_sample`. Others are left out.
  static Batch from_pointcept(const std::vector<NamedTensor>& fields,
                              std::vector<std::string> names = {},
                              const std::vector<std::string>& per_sample = {},
                              void* stream = nullptr);
  /// Joins per-point fields, and stacks per-sample ones. It never mixes.
  static Batch collate(const std::vector<Sample>& samples, const TensorOptions& options = {});

  /// One for each sample.
  void set_names(std::vector<std::string> names);
  /// [points, ...]
  void add_per_point(NamedTensor field);
  /// [samples, ...], or with its first two axes as one.
  void add_per_sample(NamedTensor field);

  std::int64_t points() const;
  std::int64_t samples() const;
  std::int64_t segments() const;
  const std::vector<std::string>& names() const { return names_; }
  const std::vector<NamedTensor>& per_point() const { return per_point_; }
  const std::vector<NamedTensor>& per_sample() const { return per_sample_; }
  const TensorView& field(const std::string& name) const;

  /// Each sample's end, whatever mixing has done.
  const Integers& sample_offset() const { return sample_offset_; }

  // These describe the segments.
  const Integers& offset() const { return offset_; }
  Integers indptr() const;
  Integers counts() const;
  Integers indices() const;
  /// The samples that each holds.
  std::vector<Integers> scenes() const;

  /// With that probability, drawn once, joins the segments in pairs, as Pointcept's `mix_prob`
  /// does.
  Batch mix(double probability, std::uint64_t seed) const;

  /// From [points, ...] to [segments, the most points of one, ...].
  TensorView padded(const TensorView& values, double fill = 0,
                    const TensorOptions& options = {}) const;
  /// From [points, ...] to [segments, ...], with the same bytes on any device. Float64 stays so,
  /// integers become int64, and all else float32.
  TensorView reduce(const TensorView& values, Reduction reduction,
                    const TensorOptions& options = {}) const;
  /// Results with a row for each point, or for each sample. `per_point` settles which, if the
  /// number of rows cannot.
  std::vector<SampleResult> split(const TensorView& results,
                                  std::optional<bool> per_point = {}) const;
  /// Keeps one point of each voxel of each sample, in Pointcept's order of voxels: the first, or
  /// with a seed, a random one. The voxels are found on the host.
  GridSample grid_sample(double size, const std::string& coordinates = "coord",
                         std::optional<std::uint64_t> seed = {},
                         const TensorOptions& options = {}) const;

 private:
  struct DeviceOffsets;
  Batch() = default;
  void set_offset(Integers offset);
  void join_samples(Integers segment_ends);
  void add_field(std::vector<NamedTensor>& fields, NamedTensor field);

  Integers sample_offset_;
  Integers segment_ends_;  ///< In samples.
  Integers offset_;
  std::vector<std::string> names_;
  std::vector<NamedTensor> per_point_;
  std::vector<NamedTensor> per_sample_;
  std::shared_ptr<DeviceOffsets> device_offsets_;
};

/// The tensors are int64, on the device of the coordinates. Voxels are numbered over all samples.
struct GridSample {
  Batch batch;            ///< With the points that are kept.
  TensorView index;       ///< [voxels]: the point that each kept.
  TensorView inverse;     ///< [points]: the voxel of each.
  TensorView grid_coord;  ///< [voxels, 3], from 0 in each sample.
  TensorView counts;      ///< [voxels]: the points in each.
};

/// A table of the segments and their scenes, and the fields.
std::string to_string(const Batch& batch);

}  // namespace pointmill

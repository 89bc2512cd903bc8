// Makes a batch from the forms in which others hold clouds.

#include <algorithm>

#include "base/fail.h"
#include "engine/tensors.h"
#include "pointmill/batch.h"

namespace pointmill {
namespace {

using SampleFields = std::vector<NamedTensor> Sample::*;

/// The field of each sample, once they are known to fit together. Their first `free_axes` differ.
std::vector<TensorView> gather_field(const std::vector<Sample>& samples, SampleFields list,
                                     const NamedTensor& model, std::size_t free_axes) {
  std::vector<TensorView> parts;
  for (const Sample& sample : samples) {
    const auto found = std::ranges::find(sample.*list, model.name, &NamedTensor::name);
    if (found == (sample.*list).end()) {
      fail("sample {} lacks the field '{}'; all need the same", parts.size(), model.name);
    }
    const TensorView& part = found->values;
    const TensorView& first = model.values;
    check_tensor(part, model.name);
    if (part.type != first.type || !same_place(part.device, first.device) ||
        part.shape.size() != first.shape.size() ||
        !std::equal(part.shape.begin() + free_axes, part.shape.end(),
                    first.shape.begin() + free_axes)) {
      fail("'{}' is {} {} on {} in sample 0, but {} {} on {} in sample {}; make them alike",
           model.name, to_string(first.type), shape_text(first.shape), place_name(first.device),
           to_string(part.type), shape_text(part.shape), place_name(part.device), parts.size());
    }
    parts.push_back(part);
  }
  return parts;
}

std::int64_t count_points(const Sample& sample, std::size_t number, const Sample& first) {
  if (sample.per_point.empty()) fail("sample {} has no per-point field; give it one", number);
  if (sample.per_point.size() > first.per_point.size() ||
      sample.per_sample.size() > first.per_sample.size()) {
    fail("sample {} has more fields than sample 0; all need the same", number);
  }
  const NamedTensor& leader = sample.per_point.front();
  for (const auto& [name, values] : sample.per_point) {
    if (!values.shape.empty() && values.shape[0] == leader.values.shape[0]) continue;
    fail("in sample {}, '{}' is {} and '{}' is {}; a per-point field has a row for each point",
         number, leader.name, shape_text(leader.values.shape), name, shape_text(values.shape));
  }
  return leader.values.shape[0];
}

}  // namespace

Batch Batch::collate(const std::vector<Sample>& samples, const TensorOptions& options) {
  Integers counts;
  std::vector<std::string> names;
  for (const Sample& sample : samples) {
    counts.push_back(count_points(sample, counts.size(), samples.front()));
    if (!sample.name.empty()) names.push_back(sample.name);
  }
  Batch batch = from_counts(counts);
  batch.set_names(std::move(names));
  if (samples.empty()) return batch;
  const TensorQueue queue(options);
  const Integers starts = batch.indptr();
  for (const NamedTensor& field : samples.front().per_point) {
    const std::vector<TensorView> parts = gather_field(samples, &Sample::per_point, field, 1);
    const TensorView joined = queue.result(
        field.values, with_rows(field.values.shape, batch.points()), field.values.type);
    for (std::size_t sample = 0; sample < parts.size(); ++sample) {
      queue.copy(parts[sample], slice_rows(joined, starts[sample], counts[sample]));
    }
    batch.add_per_point({field.name, joined});
  }
  for (const NamedTensor& field : samples.front().per_sample) {
    const std::vector<TensorView> parts = gather_field(samples, &Sample::per_sample, field, 0);
    Extents shape = field.values.shape;
    shape.insert(shape.begin(), batch.samples());
    const TensorView stacked = queue.result(field.values, shape, field.values.type);
    for (std::int64_t sample = 0; sample < batch.samples(); ++sample) {
      queue.copy(parts[sample], row_at(stacked, sample));
    }
    batch.add_per_sample({field.name, stacked});
  }
  return batch;
}

Batch Batch::from_padded(const std::vector<NamedTensor>& fields, const Integers& counts,
                         const TensorOptions& options) {
  const std::int64_t longest = counts.empty() ? 0 : std::ranges::max(counts);
  Batch batch = from_counts(counts);
  const TensorQueue queue(options);
  const Integers starts = batch.indptr();
  for (const auto& [name, values] : fields) {
    check_tensor(values, name);
    if (values.shape.size() < 2 || values.shape[0] != batch.samples() ||
        values.shape[1] < longest) {
      fail("'{}' has the shape {}; the counts need [{}, {} or more, ...]", name,
           shape_text(values.shape), batch.samples(), longest);
    }
    const TensorView joined = queue.result(
        values, with_rows({values.shape.begin() + 1, values.shape.end()}, batch.points()),
        values.type);
    for (std::int64_t cloud = 0; cloud < batch.samples(); ++cloud) {
      queue.copy(slice_rows(row_at(values, cloud), 0, counts[cloud]),
                 slice_rows(joined, starts[cloud], counts[cloud]));
    }
    batch.add_per_point({name, joined});
  }
  return batch;
}

Batch Batch::from_pointcept(const std::vector<NamedTensor>& fields, std::vector<std::string> names,
                            const std::vector<std::string>& per_sample, void* stream) {
  constexpr std::int64_t most_numbers = 64;
  const auto offset = std::ranges::find(fields, "offset", &NamedTensor::name);
  if (offset == fields.end()) fail("there is no 'offset', which Pointcept's collate_fn adds");
  for (const std::string& name : per_sample) {
    if (std::ranges::count(fields, name, &NamedTensor::name) > 0) continue;
    fail("per_sample names '{}', but there is no such array", name);
  }
  Batch batch = from_offset(values_of<std::int64_t>(offset->values, stream));
  batch.set_names(std::move(names));
  const std::int64_t clouds = batch.samples();
  for (const NamedTensor& field : fields) {
    const Extents& shape = field.values.shape;
    // Pointcept sums up every field with such a name.
    if (shape.empty() || field.name.find("offset") != std::string::npos) continue;
    const bool named = std::ranges::count(per_sample, field.name) > 0;
    const bool flattened = shape.size() == 1 && clouds > 0 && shape[0] > 0 &&
                           shape[0] % clouds == 0 && shape[0] <= most_numbers * clouds;
    if (!named && (shape[0] == batch.points() || field.name == "coord" || field.name == "feat")) {
      batch.add_per_point(field);
    } else if (named || flattened || shape[0] == clouds) {
      batch.add_per_sample(field);
    }
  }
  return batch;
}

}  // namespace pointmill

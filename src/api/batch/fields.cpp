// What a batch holds for its points and samples.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "engine/tensors.h"
#include "pointmill/batch.h"

namespace pointmill {
namespace {

constexpr std::string_view mixing_hint =
    "Pointcept's mix_prob merges scenes in pairs, which shortens offset and loses where they part; "
    "set mix_prob=0, and call mix() if you want mixing";

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string list_fields(const std::vector<NamedTensor>& fields) {
  std::vector<std::string> parts;
  parts.reserve(fields.size());
  for (const auto& [name, values] : fields) {
    parts.push_back(fmt::format("{} {} {}{}", name, to_string(values.type),
                                shape_text(values.shape),
                                is_gpu(values.device) ? " on " + place_name(values.device) : ""));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace

void Batch::set_names(std::vector<std::string> names) {
  if (std::ssize(names) != samples() && !names.empty()) {
    fail("there are {}, but the batch has {}; {}", counted(std::ssize(names), "name"),
         counted(samples(), samples() == segments() ? "segment" : "sample"),
         std::ssize(names) > samples() ? mixing_hint : "give one for each");
  }
  names_ = std::move(names);
}

void Batch::add_field(std::vector<NamedTensor>& fields, NamedTensor field) {
  for (const auto* list : {&per_point_, &per_sample_}) {
    if (std::ranges::count(*list, field.name, &NamedTensor::name) == 0) continue;
    fail("the batch has a field '{}' already; give this one another name", field.name);
  }
  fields.push_back(std::move(field));
}

void Batch::add_per_point(NamedTensor field) {
  check_tensor(field.values, field.name);
  const Extents& shape = field.values.shape;
  if (shape.empty() || shape[0] != points()) {
    fail("'{}' has the shape {}, but the batch has {}; give it a row for each", field.name,
         shape_text(shape), counted(points(), "point"));
  }
  add_field(per_point_, std::move(field));
}

void Batch::add_per_sample(NamedTensor field) {
  check_tensor(field.values, field.name);
  const Extents& shape = field.values.shape;
  const std::int64_t rows = shape.empty() ? -1 : shape[0];
  if (rows != samples()) {
    if (rows <= 0 || samples() == 0 || rows % samples() != 0) {
      fail("'{}' has the shape {}, but the batch has {}; {}", field.name, shape_text(shape),
           counted(samples(), "sample"), rows > samples() ? mixing_hint : "give it a row for each");
    }
    field.values = group_rows(field.values, samples(), rows / samples());
  }
  add_field(per_sample_, std::move(field));
}

const TensorView& Batch::field(const std::string& name) const {
  std::vector<std::string_view> known;
  for (const auto* list : {&per_point_, &per_sample_}) {
    for (const NamedTensor& field : *list) {
      if (field.name == name) return field.values;
      known.push_back(field.name);
    }
  }
  fail("the batch has no field '{}'; it has [{}]", name, fmt::join(known, ", "));
}

std::vector<SampleResult> Batch::split(const TensorView& results,
                                       std::optional<bool> per_point) const {
  check_tensor(results, "the results");
  const std::int64_t rows = results.shape.empty() ? -1 : results.shape[0];
  if (!per_point && rows == points() && rows == samples() && rows > 0) {
    fail("{} rows may be one for each point or one for each sample; say which with per_point",
         rows);
  }
  const bool by_point = per_point.value_or(rows == points());
  if (rows != (by_point ? points() : samples())) {
    if (rows == segments() && !by_point) {
      fail(
          "the results have a row for each of {}, in which mixing has merged {}, so no row is one "
          "sample's; run the batch as it was before mix()",
          counted(rows, "segment"), counted(samples(), "sample"));
    }
    fail("the results have the shape {}; they need a row for each of {}, or of {}",
         shape_text(results.shape), counted(points(), "point"), counted(samples(), "sample"));
  }
  std::vector<SampleResult> parts;
  std::set<std::string_view> seen;
  for (std::int64_t sample = 0, first = 0; sample < samples(); first = sample_offset_[sample++]) {
    if (!names_.empty() && !seen.insert(names_[sample]).second) {
      fail("two samples have the name {:?}; give each its own", names_[sample]);
    }
    parts.push_back({names_.empty() ? std::to_string(sample) : names_[sample],
                     by_point ? slice_rows(results, first, sample_offset_[sample] - first)
                              : row_at(results, sample),
                     by_point ? first : sample, by_point});
  }
  return parts;
}

std::string to_string(const Batch& batch) {
  constexpr std::int64_t most_shown = 16;
  const bool mixed = batch.segments() != batch.samples();
  std::string text = fmt::format(
      "Batch of {} in {}{}", counted(batch.points(), "point"), counted(batch.samples(), "sample"),
      mixed ? ", mixed into " + counted(batch.segments(), "segment") : "");
  const std::vector<Batch::Integers> scenes = batch.scenes();
  const Batch::Integers starts = batch.indptr();
  for (std::int64_t segment = 0; segment < std::min(batch.segments(), most_shown); ++segment) {
    std::vector<std::string> names;
    for (const std::int64_t sample : scenes[segment]) {
      names.push_back(batch.names().empty() ? fmt::format("sample {}", sample)
                                            : fmt::format("{:?}", batch.names()[sample]));
    }
    text += fmt::format("\n  segment {}: rows {}:{}, {}", segment, starts[segment],
                        starts[segment + 1], fmt::join(names, " + "));
  }
  if (batch.segments() > most_shown) {
    text += fmt::format("\n  and {} more", batch.segments() - most_shown);
  }
  if (!batch.per_point().empty()) text += "\n  per point: " + list_fields(batch.per_point());
  if (!batch.per_sample().empty()) text += "\n  per sample: " + list_fields(batch.per_sample());
  return text;
}

}  // namespace pointmill

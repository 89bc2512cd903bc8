#include "arrays.h"
#include "convert.h"
#include "parts.h"
#include "pointmill/batch.h"

namespace pointmill::python {
namespace {

using Names = std::vector<std::string>;

/// The batch, and its fields per point and per sample. `likes` has an array for each field.
nb::tuple with_fields(const Batch& batch, nb::handle likes) {
  const auto convert = [&](const std::vector<NamedTensor>& fields) {
    nb::dict arrays;
    for (const auto& [name, values] : fields) {
      const nb::object key = to_python(name);
      arrays[key] = call(package_member("_arrays", "shaped"),
                         to_array(values, nb::object(likes[key])), to_python(values.shape));
    }
    return arrays;
  };
  return nb::make_tuple(batch, convert(batch.per_point()), convert(batch.per_sample()));
}

nb::tuple collate_samples(const nb::list& given, nb::handle likes) {
  Arrays arrays;
  std::vector<Sample> samples;
  for (const nb::handle sample : given) {
    samples.push_back({text_from(nb::object(sample[0])), arrays.view_each(nb::object(sample[1])),
                       arrays.view_each(nb::object(sample[2]))});
  }
  const Batch batch = without_gil([&] { return Batch::collate(samples, arrays.options()); });
  arrays.settle();
  return with_fields(batch, likes);
}

nb::tuple unpad(const nb::dict& given, nb::handle counts) {
  Arrays arrays;
  const std::vector<NamedTensor> fields = arrays.view_each(given);
  const Batch::Integers sizes = arrays.integers(counts, "counts");
  const Batch batch =
      without_gil([&] { return Batch::from_padded(fields, sizes, arrays.options()); });
  arrays.settle();
  return with_fields(batch, given);
}

nb::tuple read_pointcept(const nb::dict& given, nb::handle names, nb::handle per_sample) {
  Arrays arrays;
  const std::vector<NamedTensor> fields = arrays.view_each(given);
  const Batch batch =
      without_gil([&, own = value_from<Names>(names), chosen = value_from<Names>(per_sample)] {
        return Batch::from_pointcept(fields, own, chosen, arrays.stream());
      });
  return with_fields(batch, given);
}

/// A copy with more: what Python holds never changes.
nb::tuple filled(Batch batch, nb::handle names, const nb::dict& per_point,
                 const nb::dict& per_sample) {
  Arrays arrays;
  batch.set_names(value_from<Names>(names));
  for (NamedTensor& field : arrays.view_each(per_point)) batch.add_per_point(std::move(field));
  for (NamedTensor& field : arrays.view_each(per_sample)) batch.add_per_sample(std::move(field));
  return with_fields(batch, per_point | per_sample);
}

nb::object pad_values(const Batch& batch, nb::handle values, double fill) {
  Arrays arrays;
  const TensorView given = arrays.view(values);
  const TensorView result =
      without_gil([&] { return batch.padded(given, fill, arrays.options()); });
  arrays.settle();
  return to_array(result, values);
}

nb::object reduce_values(const Batch& batch, nb::handle values, int reduction, nb::handle out) {
  Arrays arrays;
  const TensorView given = arrays.view(values);
  TensorOptions options = arrays.options();
  if (!out.is_none())
    options.allocate = [room = arrays.view(out)](auto&&... /*wanted*/) { return room; };
  const TensorView result =
      without_gil([&] { return batch.reduce(given, static_cast<Reduction>(reduction), options); });
  arrays.settle();
  return to_array(result, values);
}

nb::list split_results(const Batch& batch, nb::handle results, nb::handle per_point) {
  std::optional<bool> chosen;
  if (!per_point.is_none()) chosen = value_from<bool>(per_point);
  nb::list parts;
  for (const SampleResult& part : batch.split(Arrays().view(results), chosen)) {
    const std::int64_t first = part.first_row;
    const nb::object rows =
        part.per_point ? nb::slice(first, first + part.values.shape[0]) : nb::cast(first);
    parts.append(results[rows]);
  }
  return parts;
}

nb::tuple sample_grid(const Batch& batch, const nb::dict& fields, double size,
                      nb::handle coordinates, nb::handle seed) {
  Arrays arrays;
  arrays.view_each(fields);  // The batch has views, but not the current stream.
  std::optional<std::uint64_t> chosen;
  if (!seed.is_none()) chosen = value_from<std::uint64_t>(seed);
  const GridSample grid = without_gil([&, name = text_from(coordinates)] {
    return batch.grid_sample(size, name, chosen, arrays.options());
  });
  arrays.settle();
  const nb::object like = fields[coordinates];
  return nb::make_tuple(with_fields(grid.batch, fields), to_array(grid.index, like),
                        to_array(grid.inverse, like), to_array(grid.grid_coord, like),
                        to_array(grid.counts, like));
}

}  // namespace

void bind_batches(nb::module_& module) {
  const auto any = nb::arg().none();
  nb::class_<Batch>(module, "Batch")
      .def_static(
          "from_offset",
          [](nb::handle offset) { return Batch::from_offset(Arrays().integers(offset, "offset")); })
      .def_static(
          "from_indptr",
          [](nb::handle indptr) { return Batch::from_indptr(Arrays().integers(indptr, "indptr")); })
      .def_static(
          "from_counts",
          [](nb::handle counts) { return Batch::from_counts(Arrays().integers(counts, "counts")); })
      .def_static(
          "from_indices",
          [](nb::handle indices, nb::handle clouds) {
            std::optional<std::int64_t> count;
            if (!clouds.is_none()) count = value_from<std::int64_t>(clouds);
            return Batch::from_indices(Arrays().integers(indices, "batch"), count);
          },
          any, any)
      .def_static("from_padded", unpad)
      .def_static("from_pointcept", read_pointcept)
      .def_static("collate", collate_samples)
      .def("filled", filled)
      .def("points", &Batch::points)
      .def("samples", &Batch::samples)
      .def("segments", &Batch::segments)
      .def("names", [](const Batch& batch) { return to_python(batch.names()); })
      .def("sample_offset", [](const Batch& batch) { return to_numpy(batch.sample_offset()); })
      .def("offset", [](const Batch& batch) { return to_numpy(batch.offset()); })
      .def("indptr", [](const Batch& batch) { return to_numpy(batch.indptr()); })
      .def("counts", [](const Batch& batch) { return to_numpy(batch.counts()); })
      .def("indices", [](const Batch& batch) { return to_numpy(batch.indices()); })
      .def("scenes", [](const Batch& batch) { return to_python(batch.scenes()); })
      .def("text", [](const Batch& batch) { return to_python(to_string(batch)); })
      .def("mix",
           [](const Batch& batch, double probability, nb::handle seed) {
             return batch.mix(probability, value_from<std::uint64_t>(seed));
           })
      .def("padded", pad_values)
      .def("reduce", reduce_values, any, nb::arg(), any)
      .def("split", split_results, any, any)
      .def("grid_sample", sample_grid, nb::arg(), nb::arg(), any, any);
}

}  // namespace pointmill::python

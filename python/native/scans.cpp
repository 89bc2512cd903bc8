#include "arrays.h"
#include "keywords.h"
#include "parts.h"
#include "pointmill/preview.h"
#include "reports.h"

namespace pointmill::python {
namespace {

using Paths = std::vector<std::filesystem::path>;

template <typename Options>
Options options_from(const nb::dict& given) {
  Keywords keywords(given);
  Options options;
  keywords.take(options);
  keywords.finish();
  return options;
}

/// Labels, with what writing and drawing them needs.
struct LabelledScan {
  Scan scan;
  Recipe recipe;
  FrameOptions frame;
  Labels labels;

  template <typename T>
  nb::object share(std::span<const T> values, const Extents& shape = {}) const {
    TensorView tensor = view_of(values, shape);
    tensor.owner = labels.storage;
    return to_array(tensor);
  }
};

nb::tuple label_one(const Engine& engine, const Recipe& recipe, const Scan& scan, int threads,
                    const nb::dict& given) {
  Keywords keywords(given);
  LabelledScan made{scan, recipe};
  LabelOptions options;
  keywords.take(made.frame);
  keywords.take(options);
  keywords.finish();
  const Labels& labels = made.labels = without_gil(
      [&] { return label_scan(engine, PreparedScan(recipe, scan, made.frame, threads), options); });
  note(labels.notes);
  warn(labels.warnings);
  nb::dict details;
  details["confidence"] = made.share(labels.confidence);
  details["probabilities"] =
      options.probabilities
          ? made.share(labels.probabilities, {scan.size(), std::ssize(recipe.classes())})
          : nb::none();
  details["entropy"] = options.entropy ? made.share(labels.entropy) : nb::none();
  details["notes"] = to_python(labels.notes);
  details["warnings"] = to_python(labels.warnings);
  details["seconds"] = to_python(labels.seconds);
  return nb::make_tuple(made, made.share(labels.prediction), details);
}

void save_labels(const LabelledScan& made, nb::handle file, const nb::dict& given) {
  auto options = options_from<WriteOptions>(given);
  options.colour_range = made.frame.colour_range;
  warn(without_gil([&, path = text_from(file)] {
    return write_labels(path, made.scan, made.recipe, made.labels, options);
  }));
}

LabelFilesOptions file_options(Keywords& keywords) {
  LabelFilesOptions options;
  keywords.take(options.read);
  options.threads = options.read.threads;
  keywords.take(options.frame);
  keywords.take(options.label);
  keywords.take(options.write);
  keywords.take("resume", options.resume);
  keywords.take("other_inputs", options.other_inputs);
  keywords.read("shard", [&](nb::handle value) {
    const auto pair = value_from<std::vector<std::int64_t>>(value);
    if (pair.size() != 2 || pair[0] < 0 || pair[0] >= pair[1] || pair[1] > INT_MAX) {
      throw Error("it takes (index, count), such as (0, 4) for the first of four");
    }
    options.shard = {static_cast<int>(pair[0]), static_cast<int>(pair[1])};
  });
  keywords.read("finished", [&](nb::handle function) {
    options.finished = [function](const FileReport& report) {
      with_gil([&] { call(function, to_python(report)); });
    };
  });
  keywords.finish();
  return options;
}

/// `files` has the (input, name, output, preview) of each.
nb::object label_many(const Engine& engine, const Recipe& recipe, const nb::list& files,
                      const nb::dict& given) {
  Keywords keywords(given);
  const LabelFilesOptions options = file_options(keywords);
  std::vector<ScanFile> planned;
  for (const nb::handle file : files) {
    const auto paths = value_from<Paths>(file);
    planned.push_back({paths.at(0), paths.at(1), paths.at(2), paths.at(3)});
  }
  return to_python(
      without_gil([&] { return label_files([&] { return engine; }, recipe, planned, options); }));
}

nb::list list_scans(nb::handle inputs, nb::handle output, nb::handle format) {
  const auto paths = value_from<Paths>(inputs);
  nb::list files;
  for (const ScanFile& file :
       without_gil([&, folder = text_from(output), extension = text_from(format)] {
         return mirror_scans(paths, folder, extension);
       })) {
    files.append(to_python(std::vector<std::string>{file.input, file.name, file.output}));
  }
  return files;
}

nb::tuple evaluate_many(const Engine& engine, const Recipe& recipe, nb::handle inputs,
                        nb::handle truth, const nb::dict& given) {
  Keywords keywords(given);
  const LabelFilesOptions options = file_options(keywords);
  Evaluation evaluation(recipe);
  const std::vector<FileReport> reports =
      without_gil([&, paths = value_from<Paths>(inputs), field = text_from(truth)] {
        return evaluate_files([&] { return engine; }, recipe, find_scans(paths), field, evaluation,
                              options);
      });
  const bool any = std::ranges::count(reports, FileReport::Status::done, &FileReport::status) > 0;
  return nb::make_tuple(any ? to_python(evaluation.metrics()) : nb::none(), to_python(reports));
}

template <auto Work>
nb::object on_objects(const Engine& engine, const Recipe& recipe, nb::handle inputs,
                      nb::handle output_or_truth, const nb::dict& given) {
  Keywords keywords(given);
  const LabelFilesOptions options = file_options(keywords);
  return to_python(
      without_gil([&, paths = value_from<Paths>(inputs), text = text_from(output_or_truth)] {
        return Work(engine, recipe, paths, text, options);
      }));
}

ObjectResults label_object_files(const Engine& engine, const Recipe& recipe, const Paths& inputs,
                                 const std::string& output, const LabelFilesOptions& options) {
  return label_objects(engine, recipe, inputs, output, options);
}

nb::object label_objects_of(const Engine& engine, const Recipe& recipe, const Scan& scan,
                            const nb::dict& given) {
  Keywords keywords(given);
  FrameOptions frame;
  std::uint64_t seed = 0;
  keywords.take(frame);
  keywords.take("seed", seed);
  keywords.finish();
  return to_python(without_gil([&] { return label_objects(engine, recipe, scan, frame, seed); }));
}

void bind_scan(nb::module_& module) {
  nb::class_<Scan>(module, "Scan")
      .def_static("read",
                  [](nb::handle file, const nb::dict& given) {
                    return without_gil(
                        [path = text_from(file), options = options_from<ReadOptions>(given)] {
                          return Scan::read(path, options);
                        });
                  })
      .def_static("from_arrays",
                  [](const nb::dict& fields, const nb::dict& given) {
                    Arrays arrays;
                    const std::vector<NamedTensor> views = arrays.view_each(fields);
                    return without_gil([&, options = options_from<ReadOptions>(given)] {
                      return Scan::from_arrays(views, options, arrays.stream());
                    });
                  })
      .def_static("recognises", [](nb::handle file) { return Scan::recognises(text_from(file)); })
      .def("size", &Scan::size)
      .def("fields", [](const Scan& scan) { return to_python(scan.fields()); })
      .def("field",
           [](const Scan& scan, nb::handle name) {
             return to_array(without_gil([&, text = text_from(name)] { return scan.field(text); }));
           })
      .def("inspect",
           [](const Scan& scan, const Recipe& recipe, const nb::dict& given) {
             return to_python(without_gil([&, frame = options_from<FrameOptions>(given)] {
               return inspect_scan(scan, recipe, frame);
             }));
           })
      .def("preview",
           [](const Scan& scan, nb::handle file, const Recipe& recipe, const nb::dict& given) {
             without_gil([&, path = text_from(file), frame = options_from<FrameOptions>(given)] {
               write_preview(path, scan, recipe, frame);
             });
           });
}

}  // namespace

void bind_scans(nb::module_& module) {
  bind_scan(module);
  nb::class_<Recipe>(module, "Recipe")
      .def_static("load", [](nb::handle name) { return Recipe::load(text_from(name)); })
      .def_static("default_for", [](const Engine& engine) { return Recipe::default_for(engine); })
      .def("fitted_to",
           [](const Recipe& recipe, const Engine& engine) { return recipe.fitted_to(engine); })
      .def("name", [](const Recipe& recipe) { return to_python(recipe.name()); })
      .def("classes", [](const Recipe& recipe) { return to_python(recipe.classes()); })
      .def("is_for_objects", is_for_objects);
  nb::class_<LabelledScan>(module, "LabelledScan")
      .def("save", save_labels)
      .def("preview", [](const LabelledScan& made, nb::handle file) {
        without_gil([&, path = text_from(file)] {
          write_preview(path, made.scan, made.recipe, made.labels, made.frame);
        });
      });
  module.def("label", label_one)
      .def("list_scans", list_scans)
      .def("find_other_files",
           [](nb::handle inputs, nb::handle output) {
             return to_python(find_other_files(value_from<Paths>(inputs), text_from(output)));
           })
      .def("label_files", label_many)
      .def("evaluate_files", evaluate_many)
      .def("label_objects", label_objects_of)
      .def("label_object_files", on_objects<label_object_files>)
      .def("evaluate_objects", on_objects<evaluate_objects>);
}

}  // namespace pointmill::python

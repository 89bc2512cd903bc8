// The commands that take a model's file.

#include <climits>

#include "keywords.h"
#include "parts.h"
#include "pointmill/array.h"
#include "pointmill/network.h"
#include "reports.h"

namespace pointmill::python {
namespace {

namespace fs = std::filesystem;

/// Before the long work. Empty paths are passed over.
void check_outputs(const std::vector<fs::path>& outputs, std::vector<fs::path> inputs,
                   const CalibrationData& data) {
  inputs.insert(inputs.end(), data.files.begin(), data.files.end());
  inputs.push_back(data.offset);
  for (const CalibrationData::Input& input : data.inputs) inputs.push_back(input.file);
  std::vector<fs::path> taken;
  for (const fs::path& output : outputs) {
    if (output.empty()) continue;
    check_writable(output, inputs);
    taken.push_back(weakly_canonical(absolute(output)));
    if (std::ranges::count(taken, taken.back()) > 1) {
      throw Error("two outputs name the same file; give each its own");
    }
  }
}

BuildOptions planning(Keywords& keywords) {
  BuildOptions options;
  keywords.take(options.engine);
  keywords.take_data("calibrate", "", options.data);
  keywords.take("recipe", options.recipe);
  keywords.parse("method", options.method, parse_calibration_method);
  keywords.take(options.budget);
  keywords.take("points", options.points, 0, INT_MAX);
  keywords.take("clouds", options.clouds, 0, INT_MAX);
  keywords.take(options.pins);
  keywords.take("plan", options.plan);
  keywords.take_progress(options.progress);
  return options;
}

/// A Network, or else a path.
struct Model {
  explicit Model(nb::handle given)
      : network(nb::isinstance<Network>(given) ? &nb::cast<const Network&>(given) : nullptr),
        path(network == nullptr ? text_from(given) : "") {}

  const Network* network;
  fs::path path;
};

nb::tuple build_engine(nb::handle file, nb::handle output, const nb::dict& given) {
  Keywords keywords(given);
  const BuildOptions options = planning(keywords);
  fs::path plan;
  keywords.take("save_plan", plan);
  keywords.finish();
  const Built built = without_gil([&, model = Model(file), path = text_from(output)] {
    check_outputs({path, plan}, {model.path, options.recipe, options.plan}, options.data);
    Built made =
        model.network != nullptr ? build(*model.network, options) : build(model.path, options);
    if (!path.empty()) made.engine.save(path);
    if (!plan.empty()) save_plan(plan, made);
    return made;
  });
  note(built.engine.notes());
  note(built.notes);
  return nb::make_tuple(built.engine, to_python(built));
}

nb::object export_typed(nb::handle file, nb::handle output, const nb::dict& given) {
  Keywords keywords(given);
  const BuildOptions options = planning(keywords);
  keywords.finish();
  const Exported exported = without_gil([&, model = text_from(file), path = text_from(output)] {
    check_outputs({path}, {model, options.recipe, options.plan}, options.data);
    return export_onnx(model, path, options);
  });
  note(exported.notes);
  return to_python(exported);
}

nb::object run_study(nb::handle file, nb::handle output, const nb::dict& given) {
  constexpr int most = 1 << 25;
  Keywords keywords(given);
  StudyOptions options;
  keywords.take(options.engine);
  keywords.take_data("calibrate", "", options.calibration);
  keywords.take_data("test", "test_", options.test);
  keywords.take("recipe", options.recipe);
  keywords.take(options.budget);
  keywords.take("calibration_points", options.calibration_points, 1, most);
  keywords.take("test_points", options.test_points, 1, most);
  keywords.take("clouds", options.clouds, 1, 8192);
  keywords.take("seconds", options.seconds, 0.0, 3600.0);
  keywords.take_progress(options.progress);
  keywords.finish();
  const Study found = without_gil([&, model = Model(file), folder = fs::path(text_from(output))] {
    if (is_directory(folder)) {
      check_outputs({folder / "study.json", folder / "study.md", folder / "study.html"},
                    {model.path, options.recipe}, {});
    }
    Study made =
        model.network != nullptr ? study(*model.network, options) : study(model.path, options);
    if (!folder.empty()) save_study(folder, made);
    return made;
  });
  note(found.notes);
  return to_python(found);
}

CastRules rules_from(nb::handle given) {
  Keywords keywords(value_from<nb::dict>(given));
  CastRules rules;
  keywords.take("nodes_to_exclude", rules.nodes_to_exclude);
  keywords.take("nodes_to_include", rules.nodes_to_include);
  keywords.take("op_types_to_exclude", rules.op_types_to_exclude);
  keywords.take("op_types_to_include", rules.op_types_to_include);
  keywords.take("data_max", rules.data_max);
  keywords.take("init_max", rules.init_max);
  for (auto [name, limit] :
       {std::pair{"init_conversion_max_bytes", &rules.init_conversion_max_bytes},
        std::pair{"max_depth_of_reduction", &rules.max_depth_of_reduction}}) {
    keywords.take(name, *limit, std::int64_t{0}, std::int64_t{1} << 62);
  }
  keywords.finish();
  return rules;
}

nb::object cast_model(nb::handle file, nb::handle output, const nb::dict& given) {
  Keywords keywords(given);
  CastOptions options;
  bool lower_io_types = false;
  keywords.parse("precision", options.precision, parse_precision);
  keywords.take_data("calibrate", "", options.data);
  keywords.take("recipe", options.recipe);
  keywords.parse("method", options.method, parse_calibration_method);
  keywords.take(options.budget);
  keywords.take(options.pins);
  keywords.read("rules", [&](nb::handle rules) { options.rules = rules_from(rules); });
  keywords.take("lower_io_types", lower_io_types);
  keywords.take("opset", options.opset, 1, 1000);
  keywords.take("target", options.target);
  keywords.take("save_profile", options.save_profile);
  keywords.take("threads", options.threads, 0, 1024);
  keywords.take_progress(options.progress);
  keywords.finish();
  options.keep_io_types = !lower_io_types;
  if (options.precision == Precision::automatic) options.precision = Precision::fp16;
  const CastReport report = without_gil([&, model = text_from(file), path = text_from(output)] {
    check_outputs({path, options.save_profile}, {model, options.recipe, options.target},
                  options.data);
    return cast(model, path, options);
  });
  note(report.notes);
  warn(report.warnings);
  return to_python(report);
}

nb::object describe_model(nb::handle file, const nb::dict& given) {
  Keywords keywords(given);
  EngineOptions options;
  keywords.take(options);
  keywords.finish();
  return to_python(
      without_gil([&, model = text_from(file)] { return inspect_model(model, options); }));
}

}  // namespace

void bind_models(nb::module_& module) {
  module.def("build", build_engine)
      .def("export", export_typed)
      .def("study", run_study)
      .def("cast", cast_model)
      .def("inspect_model", describe_model)
      .def("check_writable", [](nb::handle path, nb::handle inputs) {
        check_writable(text_from(path), value_from<std::vector<fs::path>>(inputs));
      });
}

}  // namespace pointmill::python

#include "keywords.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace pointmill::python {
namespace {

void for_each_item(nb::handle mapping, const std::function<void(std::string, nb::handle)>& visit) {
  for (const auto [key, value] : value_from<nb::dict>(mapping)) visit(text_from(key), value);
}

}  // namespace

void Keywords::read(const std::string& name, const std::function<void(nb::handle)>& read) {
  known_.push_back(name);
  const nb::handle value = PyDict_GetItemString(given_.ptr(), name.c_str());
  if (!value.is_valid() || value.is_none()) return;
  const auto wrong_type = [&](const char* cause) {
    return nb::type_error(fmt::format("{}: {}", name, cause).c_str());
  };
  try {
    read(value);
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", name, error.what()));
  } catch (const nb::builtin_exception& error) {
    throw wrong_type(error.what());
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    const nb::str cause(error.value());
    if (error.matches(PyExc_TypeError)) throw wrong_type(cause.c_str());
    throw Error(fmt::format("{}: {}", name, cause.c_str()));
  }
}

void Keywords::check_range(double number, double lowest, double highest) {
  if (number >= lowest && number <= highest) return;
  throw Error(fmt::format("it takes {} to {}, not {}", lowest, highest, number));
}

void Keywords::finish() const {
  for (const auto [key, value] : given_) {
    if (std::ranges::count(known_, text_from(key)) > 0) continue;
    throw nb::type_error(fmt::format("there is no keyword {} here; there are {}",
                                     nb::repr(key).c_str(),
                                     fmt::join(std::set(known_.begin(), known_.end()), ", "))
                             .c_str());
  }
}

void Keywords::take(EngineOptions& options) {
  parse("device", options.device, parse_device);
  parse("precision", options.precision, parse_precision);
  take("threads", options.threads, 0, 1024);
  take("skip_passes", options.skipped_passes);
}

void Keywords::take(ReadOptions& options) {
  take("columns", options.columns);
  read("memory", [&](nb::handle value) {
    options.memory = nb::isinstance<nb::str>(value) ? parse_bytes(text_from(value))
                                                    : value_from<std::int64_t>(value);
    check_range(static_cast<double>(options.memory), 1, 1e18);
  });
  take("temp_dir", options.temporary_folder);
  take("threads", options.threads, 0, 1024);
}

void Keywords::take(FrameOptions& options) {
  parse("units", options.metres_per_unit, parse_unit);
  parse("up", options.up, parse_axis);
  take("colour_range", options.colour_range, 1.0, 0x1p32);
  read("fill", [&](nb::handle fields) {
    for_each_item(fields, [&](std::string field, nb::handle value) {
      options.fill.push_back({std::move(field), value_from<double>(value)});
      check_range(options.fill.back().value, -1e30, 1e30);
    });
  });
  take("trim", options.trim);
  take("split", options.split);
  take("split_by", options.split_by);
}

void Keywords::take(LabelOptions& options) {
  take("seed", options.seed);
  take("probabilities", options.probabilities);
  take("entropy", options.entropy);
  take("fragments", options.fragments);
  take_progress(options.progress);
}

void Keywords::take(WriteOptions& options) {
  take("class_colours", options.class_colours);
  take("class_files", options.class_files);
  read("class_map", [&](nb::handle map) {
    if (!nb::hasattr(map, "items")) {
      options.class_map = load_class_map(text_from(map));
      return;
    }
    for_each_item(map, [&](const std::string& name, nb::handle value) {
      const auto code = value_from<std::int64_t>(value);
      check_range(static_cast<double>(code), 0, 255);
      options.class_map[name] = static_cast<int>(code);
    });
  });
}

void Keywords::take(Budget& budget) {
  take("min_agreement", budget.min_agreement, 0.0, 100.0);
  take("max_accuracy_drop", budget.max_accuracy_drop, 0.0, 100.0);
  take("max_error", budget.max_error, 0.0, 1.0);
}

void Keywords::take(std::vector<Pin>& pins) {
  read("pins", [&](nb::handle patterns) {
    for_each_item(patterns, [&](std::string pattern, nb::handle precision) {
      pins.push_back({std::move(pattern), parse_precision(text_from(precision))});
    });
  });
}

void Keywords::take_data(const std::string& files, const std::string& prefix,
                         CalibrationData& data) {
  take(files, data.files);
  take(prefix + "offset", data.offset);
  read(prefix + "inputs", [&](nb::handle inputs) {
    for_each_item(inputs, [&](std::string name, nb::handle file) {
      data.inputs.push_back({std::move(name), text_from(file)});
    });
  });
  take(prefix + "columns", data.columns);
  take(data.frame);
}

void Keywords::take_progress(std::function<void(double)>& progress) {
  // Work on a GPU has no other time to see a signal.
  progress = [](double /*share*/) { InterruptScope::check(); };
  read("progress", [&](nb::handle function) {
    if (PyCallable_Check(function.ptr()) == 0) throw nb::type_error("it takes a function");
    progress = [function](double share) { with_gil([&] { call(function, share); }); };
  });
}

}  // namespace pointmill::python

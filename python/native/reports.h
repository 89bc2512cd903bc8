#pragma once

// The structs that become the dataclasses of pointmill/reports.py.

#include <initializer_list>

#include "convert.h"
#include "pointmill/bench.h"
#include "pointmill/cast.h"
#include "pointmill/export.h"
#include "pointmill/objects.h"
#include "pointmill/scan_report.h"
#include "pointmill/study.h"

namespace pointmill::python {

inline nb::object make_report(const char* type,
                              std::initializer_list<std::pair<const char*, nb::object>> members) {
  nb::dict values;
  for (const auto& [name, value] : members) values[name] = value;
  return call(package_member("reports", "_construct"), type, values);
}

template <>
struct Described<FileReport::Status> {
  static nb::object convert(FileReport::Status status) {
    return nb::str(
        std::array{"not_reached", "done", "skipped", "failed"}[static_cast<int>(status)]);
  }
};

template <>
struct Described<ObjectOutput::Kind> {
  static nb::object convert(ObjectOutput::Kind kind) {
    return nb::str(
        std::array{"class_score", "number", "position", "direction"}[static_cast<int>(kind)]);
  }
};

#define MEMBER(name) \
  { #name, to_python(report.name) }
#define DESCRIBE(Report, type, ...)                                                              \
  template <>                                                                                    \
  struct Described<Report> {                                                                     \
    static nb::object convert(const Report& report) { return make_report(type, {__VA_ARGS__}); } \
  }

DESCRIBE(Port, "Port", MEMBER(name), MEMBER(channels), MEMBER(per_point));
DESCRIBE(ClassInfo, "ClassInfo", MEMBER(name), MEMBER(colour));
DESCRIBE(MultiplyAdds, "MultiplyAdds", MEMBER(per_point), MEMBER(per_cloud));
DESCRIBE(PassReport, "PassReport", MEMBER(name), MEMBER(skipped), MEMBER(removed),
         MEMBER(rewritten), MEMBER(saved));
DESCRIBE(StageReport, "StageReport", MEMBER(rows), MEMBER(summary), MEMBER(nodes), MEMBER(work));
DESCRIBE(EngineFileReport::Layer, "StoredLayer", MEMBER(name), MEMBER(inputs), MEMBER(outputs),
         MEMBER(precision));
DESCRIBE(EngineFileReport, "EngineFileReport", MEMBER(format), MEMBER(bytes), MEMBER(release),
         MEMBER(device), MEMBER(hardware), MEMBER(forced), MEMBER(layers), MEMBER(plan),
         MEMBER(recipe), MEMBER(cached_kernels), MEMBER(cache_bytes));
DESCRIBE(ModelReport, "ModelReport", MEMBER(inputs), MEMBER(outputs), MEMBER(device),
         MEMBER(before), MEMBER(after), MEMBER(passes), MEMBER(stages), MEMBER(program),
         MEMBER(engine_file), MEMBER(notes));
DESCRIBE(Latency, "Latency", MEMBER(median_microseconds), MEMBER(p99_microseconds), MEMBER(calls));
DESCRIBE(StageTiming, "StageTiming", MEMBER(stage), MEMBER(microseconds), MEMBER(share_of_ceiling));
DESCRIBE(Budget, "Budget", MEMBER(min_agreement), MEMBER(max_accuracy_drop), MEMBER(max_error));
DESCRIBE(Estimate, "Estimate", MEMBER(value), MEMBER(margin));
DESCRIBE(Fidelity, "Fidelity", MEMBER(agreement), MEMBER(accuracy_drop), MEMBER(error));
DESCRIBE(LayerReport, "LayerReport", MEMBER(node), MEMBER(per_point), MEMBER(inputs),
         MEMBER(outputs), MEMBER(precision), MEMBER(alone), MEMBER(microseconds), MEMBER(reason));
DESCRIBE(SearchReport, "SearchReport", MEMBER(budget), MEMBER(fidelity), MEMBER(calibration_clouds),
         MEMBER(held_out_clouds), MEMBER(points), MEMBER(clouds), MEMBER(microseconds),
         MEMBER(plain_precision), MEMBER(plain_microseconds));
DESCRIBE(Built, "BuildReport", MEMBER(plan), MEMBER(layers), MEMBER(search), MEMBER(notes));
DESCRIBE(Exported, "ExportReport", MEMBER(inputs), MEMBER(outputs), MEMBER(before), MEMBER(after),
         MEMBER(layers), MEMBER(search), MEMBER(notes));
DESCRIBE(CastNode, "CastNode", MEMBER(name), MEMBER(type), MEMBER(precision), MEMBER(multiply_adds),
         MEMBER(error), MEMBER(reason));
DESCRIBE(CastReport, "CastReport", MEMBER(nodes), MEMBER(lowered_share), MEMBER(fidelity),
         MEMBER(budget), MEMBER(samples), MEMBER(opset), MEMBER(casts), MEMBER(files),
         MEMBER(notes), MEMBER(warnings));
DESCRIBE(Study, "Study", MEMBER(json), MEMBER(markdown), MEMBER(html), MEMBER(verdict),
         MEMBER(notes));
DESCRIBE(ScanReport::Field, "FieldReport", MEMBER(name), MEMBER(type), MEMBER(min), MEMBER(max));
DESCRIBE(ScanReport, "ScanReport", MEMBER(format), MEMBER(fields), MEMBER(points), MEMBER(finite),
         MEMBER(min), MEMBER(max), MEMBER(density), MEMBER(spacing), MEMBER(metres_per_unit),
         MEMBER(colour_range), MEMBER(notes), MEMBER(warnings));
DESCRIBE(StepSeconds, "StepSeconds", MEMBER(reading), MEMBER(normals), MEMBER(grid_sampling),
         MEMBER(network), MEMBER(mapping_back), MEMBER(writing));
DESCRIBE(FileReport, "FileReport", MEMBER(input), MEMBER(name), MEMBER(output), MEMBER(preview),
         MEMBER(status), MEMBER(error), MEMBER(points), MEMBER(class_points), MEMBER(notes),
         MEMBER(warnings), MEMBER(seconds));
DESCRIBE(Metrics::Class, "ClassMetrics", MEMBER(points), MEMBER(accuracy), MEMBER(iou));
DESCRIBE(Metrics, "Metrics", MEMBER(points), MEMBER(ignored), MEMBER(accuracy),
         MEMBER(mean_class_accuracy), MEMBER(miou), MEMBER(classes));
DESCRIBE(ObjectOutput, "ObjectOutput", MEMBER(kind), MEMBER(name));
DESCRIBE(ObjectResult, "ObjectResult", MEMBER(name), MEMBER(error), MEMBER(points),
         MEMBER(prediction), MEMBER(confidence), MEMBER(values));
DESCRIBE(ObjectResults, "ObjectResults", MEMBER(outputs), MEMBER(objects), MEMBER(files),
         MEMBER(notes));
DESCRIBE(ObjectMetrics::Class, "ObjectClassMetrics", MEMBER(objects), MEMBER(accuracy));
DESCRIBE(ObjectMetrics, "ObjectMetrics", MEMBER(results), MEMBER(objects), MEMBER(accuracy),
         MEMBER(mean_class_accuracy), MEMBER(classes), MEMBER(mse), MEMBER(mean_distance));

#undef DESCRIBE
#undef MEMBER

}  // namespace pointmill::python

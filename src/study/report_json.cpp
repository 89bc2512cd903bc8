#include <nlohmann/json.hpp>

#include "study/report.h"
#include "study/verdict.h"

namespace pointmill::studies {
namespace {

using Json = nlohmann::ordered_json;

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}
Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

template <typename Items, typename Describe>
Json array_of(const Items& items, const Describe& describe) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(describe(item));
  return array;
}

Json json_of(const SampleCount& count) {
  Json json{{"clouds", count.clouds}, {"points", count.points}};
  if (!count.files.empty()) json["files"] = count.files;
  return json;
}

Json json_of(const Comparison& found) {
  const bool finite = found.non_finite == 0;
  return {{"agreement", found.agreement ? Json(found.agreement->value) : Json()},
          {"kl_divergence", found.agreement && finite ? Json(found.divergence) : Json()},
          {"error", finite ? Json(found.error.value) : Json()},
          {"non_finite", found.non_finite}};
}

Json json_of(const Row& row) {
  Json json{{"id", row.id}, {"title", row.title}, {"omitted", or_null(row.omitted)}};
  if (!row.omitted.empty()) return json;
  json["simulated"] = row.simulated;
  json["has_8_bits"] = row.has_8_bits;
  json["microseconds"] = row.microseconds.empty() ? Json() : Json(row.microseconds);
  json["untimed"] = or_null(row.untimed);
  json["engine_bytes"] = or_null(row.engine_bytes);
  json["accuracy"] = or_null(row.accuracy);
  json["miou"] = or_null(row.miou);
  json.update(json_of(row.comparison));
  json["within_budget"] = row.within_budget;
  json["breakdown"] = nullptr;
  if (const auto& found = row.breakdown) {
    json["breakdown"] = {
        {"layer", found->layer}, {"cause", found->cause}, {"clouds", found->clouds}};
  }
  return json;
}

Json json_of(const Layer& layer) {
  Json alone;
  for (std::size_t way = 0; way < layer.alone.size(); ++way) {
    const std::optional<Comparison>& found = layer.alone[way];
    alone[sensitivity_ids[way]] = found ? json_of(*found) : Json();
  }
  return {{"node", layer.node},
          {"part", part_names[static_cast<std::size_t>(layer.part)]},
          {"rows", layer.per_point ? "points" : "clouds"},
          {"inputs", layer.inputs},
          {"outputs", layer.outputs},
          {"largest_weight", layer.largest_weight},
          {"largest_input", layer.largest_input},
          {"dead_inputs", layer.dead_inputs},
          {"inactive", or_null(layer.inactive)},
          {"alone", alone},
          {"searched", array_of(layer.searched, [](Precision each) { return to_string(each); })}};
}

}  // namespace

std::string to_json(const Findings& findings) {
  const Conclusion conclusion = conclude(findings);
  const Budget& budget = findings.budget;
  const auto each = [](const auto& item) { return json_of(item); };
  const auto workload = [](const Workload& size) {
    return Json{{"clouds", size.clouds}, {"points", size.points}};
  };
  Json json{{"release", POINTMILL_VERSION},
            {"model", findings.model},
            {"device", findings.device},
            {"hardware", findings.hardware}};
  json["verdict"] = {{"pays", conclusion.pays},
                     {"headline", conclusion.headline},
                     {"reasons", conclusion.reasons}};
  json["budget"] = {{"min_agreement", or_null(budget.min_agreement)},
                    {"max_accuracy_drop", or_null(budget.max_accuracy_drop)},
                    {"max_error", or_null(budget.max_error)}};
  json["data"] = {{"calibration", json_of(findings.calibration)},
                  {"held_out", json_of(findings.held_out)},
                  {"test", json_of(findings.test)},
                  {"sensitivity", json_of(findings.sensitivity)}};
  json["workloads"] = array_of(findings.workloads, workload);
  json["rows"] = array_of(findings.rows, each);
  json["layers"] = array_of(findings.layers, each);
  json["method"] = method_of(findings);
  json["notes"] = findings.notes;
  return json.dump(1, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace pointmill::studies

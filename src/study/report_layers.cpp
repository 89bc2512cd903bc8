// The sections that go layer by layer.

#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "pointmill/number_format.h"
#include "study/report.h"
#include "study/text.h"

namespace pointmill::studies {
namespace {

using Tone = Table::Tone;

Table::Cell harm_cell(const Findings& findings, const std::optional<Comparison>& alone) {
  if (!alone) return {"–", Tone::muted};
  if (alone->non_finite > 0) return {"overflows", Tone::bad};
  const bool fits = meets(*alone, findings.budget, Margins::ignored);
  return {fmt::format("{:.3f}", findings.harm(*alone)), fits ? Tone::plain : Tone::bad};
}

Table::Line line_of(const Findings& findings, const Layer& layer) {
  Table::Line line{{{layer.node},
                    {part_names[static_cast<std::size_t>(layer.part)]},
                    {layer.per_point ? "point" : "cloud"},
                    {fmt::format("{} → {}", layer.inputs, layer.outputs)},
                    {figure(layer.largest_input)},
                    {std::to_string(layer.dead_inputs)}}};
  for (const auto& alone : layer.alone) line.cells.push_back(harm_cell(findings, alone));
  std::string formats;
  for (const Precision precision : layer.searched) {
    formats += (formats.empty() ? "" : ", ") + title_of(precision);
  }
  line.cells.push_back(formats.empty() ? Table::Cell{"–", Tone::muted} : Table::Cell{formats});
  return line;
}

Chart chart_of(const Findings& findings) {
  Chart chart = harm_chart(findings, "with one layer in 8 bits");
  chart.shows_values = false;
  chart.series.assign(sensitivity_titles.begin(), sensitivity_titles.end());
  for (const Layer& layer : findings.layers) {
    Chart::Line line{layer.node};
    for (const std::optional<Comparison>& alone : layer.alone) {
      const bool broke = alone && alone->non_finite > 0;
      if (broke) line.remark = "overflows";
      line.values.push_back(alone && !broke ? std::optional(findings.harm(*alone)) : std::nullopt);
    }
    chart.lines.push_back(std::move(line));
  }
  return chart;
}

// What a tool that divides by largest / 448 makes of a layer.
std::string plain_scale_of(const Layer& layer) {
  for (const auto& [size, owner] :
       {std::pair(layer.largest_weight, "weights"), std::pair(layer.largest_input, "input")}) {
    const float scale = size / largest(NumberFormat::e4m3fn);
    if (scale == 0) return fmt::format("0 for its {}", owner);
    if (std::isinf(1 / scale))
      return fmt::format("{} for its {}, with no finite reciprocal", figure(scale), owner);
    if (round_to(NumberFormat::fp16, scale) == 0) {
      return fmt::format("{} for its {}, which is 0 in FP16", figure(scale), owner);
    }
  }
  return "harmless";
}

}  // namespace

void add_sensitivity(const Findings& findings, std::vector<Block>& blocks) {
  blocks.emplace_back(std::in_place_type<Heading>, "Sensitivity of each layer");
  if (findings.layers.empty()) {
    blocks.emplace_back(Paragraph{"The model has no layer with weights."});
    return;
  }
  blocks.emplace_back(Paragraph{fmt::format(
      "Each layer is simulated in 8 bits with all the others in FP32, on {} of the test data. The "
      "figure is {}, in percent. The equalised columns are of the rewritten network, where a layer "
      "may be merged into another or dropped (a dash), or folded into a cloud's matrix, whose "
      "product with the points stays wide. A dead channel is an input that was 0 all through "
      "calibration.",
      counted(findings.sensitivity.clouds, "cloud"),
      findings.counts_labels() ? "the share of labels that change" : "the relative error")});
  blocks.emplace_back(chart_of(findings));
  Table table{{{"Layer", false},
               {"Part", false},
               {"For each", false},
               {"Channels"},
               {"Largest input"},
               {"Dead channels"}}};
  for (const char* title : sensitivity_titles) table.columns.push_back({title});
  table.columns.push_back({"Searched plan", false});
  for (const Layer& layer : findings.layers) table.lines.push_back(line_of(findings, layer));
  blocks.emplace_back(std::move(table));
}

void add_inactive_layers(const Findings& findings, std::vector<Block>& blocks) {
  blocks.emplace_back(std::in_place_type<Heading>, "Inactive layers");
  Table table{{{"Layer", false}, {"Largest weight"}, {"Why", false}, {"A plain FP8 scale", false}}};
  for (const Layer& layer : findings.layers) {
    if (layer.inactive.empty()) continue;
    table.lines.push_back({{{layer.node},
                            {figure(layer.largest_weight)},
                            {layer.inactive},
                            {plain_scale_of(layer)}}});
  }
  if (table.lines.empty()) {
    blocks.emplace_back(
        Paragraph{"None: no layer's weights have decayed, and no layer's input was always 0."});
    return;
  }
  blocks.emplace_back(
      Paragraph{"These layers pass on nothing of their input. A plain FP8 scale, the largest size "
                "over 448, can then be 0 or too small to divide by, which gives NaN. The scales in "
                "this study are kept finite and positive."});
  blocks.emplace_back(std::move(table));
}

}  // namespace pointmill::studies

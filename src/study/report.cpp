#include "study/report.h"

#include <fmt/format.h>

#include "study/text.h"
#include "study/verdict.h"

namespace pointmill::studies {
namespace {

std::string size_of(const SampleCount& count) {
  return fmt::format("{} ({})", counted(count.clouds, "cloud"), counted(count.points, "point"));
}

std::string files_of(const SampleCount& count) {
  constexpr std::size_t most = 8;
  const std::span shown(count.files.data(), std::min(count.files.size(), most));
  const std::size_t more = count.files.size() - shown.size();
  return fmt::format("'{}'{}", fmt::join(shown, "', '"),
                     more > 0 ? fmt::format(" and {} more", more) : "");
}

void add_breakdowns(const Findings& findings, std::vector<Block>& blocks) {
  blocks.emplace_back(std::in_place_type<Heading>, "Non-finite results");
  Table table{{{"Row", false}, {"Clouds"}, {"First layer", false}, {"Why", false}}};
  for (const Row& row : findings.rows) {
    if (!row.breakdown) continue;
    const auto& [layer, cause, clouds] = *row.breakdown;
    table.lines.push_back({{{row.title}, {std::to_string(clouds)}, {layer}, {cause}}});
  }
  if (table.lines.empty()) {
    blocks.emplace_back(
        Paragraph{"No row overflowed or gave a non-finite value on the test data."});
    return;
  }
  blocks.emplace_back(Paragraph{
      "A cloud in which a layer overflows counts as non-finite, and its labels as wrong. Nothing "
      "falls back to a wider format here. The layer is the first to fail in one such cloud."});
  blocks.emplace_back(std::move(table));
}

}  // namespace

Chart harm_chart(const Findings& findings, std::string_view of_what) {
  const bool labels = findings.counts_labels();
  Chart chart{fmt::format("{}, {} (%, lower is better)",
                          labels ? "Labels that differ from FP32's" : "Relative error", of_what),
              true};
  const Budget& budget = findings.budget;
  if (labels && budget.min_agreement) chart.budget = 100 - *budget.min_agreement;
  if (!labels && budget.max_error) chart.budget = 100 * *budget.max_error;
  return chart;
}

std::vector<std::string> method_of(const Findings& findings) {
  std::vector<std::string> method;
  method.push_back(
      fmt::format("Data. Ranges come from {} of {}. The search was judged on {} more, kept out of "
                  "calibration. Every figure here is from {} of {}. Scans are cut into clouds by "
                  "the recipe, and each cloud is scored once, with no votes.",
                  size_of(findings.calibration), files_of(findings.calibration),
                  size_of(findings.held_out), size_of(findings.test), files_of(findings.test)));
  method.emplace_back(
      "Real and simulated rows. A row whose formats the device has runs on its own kernels. Any "
      "other is simulated on the CPU, with rounded operands and FP32 sums, and has no time.");
  method.emplace_back(
      "Formats. In an 8-bit row every linear has 8 bits, those that run once a cloud too. A "
      "product with a cloud's own matrix has 16 bits or more, and all else is FP32. FP8 is E4M3FN. "
      "NVFP4 has E2M1 numbers in blocks of 16, with an E4M3 scale for each block and a calibrated "
      "one for each tensor.");
  method.emplace_back(
      "The unrewritten network has its constants and norms folded, and nothing else. The published "
      "recipe gives each input one scale, from its largest value in calibration, and the weights "
      "one for each tensor or output channel. A T-Net is what reaches the first output only "
      "through a cloud's matrix, and the head is what follows the last pooling.");
  method.emplace_back(
      "Equalised rows are the rewritten network as 'pointmill build' rounds it. Each input channel "
      "has its own range, folded into the weights, and weights and biases make up for the "
      "rounding. A row that names no calibration uses max.");
  method.push_back(
      fmt::format("Times are the microseconds of a call on test clouds, thinned or repeated to "
                  "size, with the data on the device. The rows take turns for three rounds, and a "
                  "time is the median of its best round. The plan was searched for {}. An engine "
                  "file's size leaves out any fallback; a simulated row's has no kernels.",
                  describe(findings.workloads.back())));
  method.push_back(fmt::format(
      "Figures. {} The verdict compares the fastest rows with and without 8 bits among those that "
      "meet the budget on the test data; 8 bits pay if they are {} times as fast.",
      findings.classes
          ? "Agreement is the share of labels equal to FP32's, and KL the mean divergence of the "
            "class probabilities from FP32's, in nats. In mIoU, a class that never occurs counts "
            "as 0."
          : "Error is the relative L2 error against FP32, in the output where it is largest.",
      paying_speed_up));
  return method;
}

Document compose(const Findings& findings) {
  Document document{"Precision study of " + findings.model};
  std::vector<Block>& blocks = document.blocks;
  blocks.emplace_back(Paragraph{fmt::format("Measured by pointmill {} on {} ({}), with {} to test.",
                                            POINTMILL_VERSION, findings.device, findings.hardware,
                                            size_of(findings.test))});
  const Conclusion conclusion = conclude(findings);
  blocks.emplace_back(Paragraph{conclusion.headline, true});
  blocks.emplace_back(List{conclusion.reasons});
  add_results(findings, blocks);
  add_sensitivity(findings, blocks);
  add_inactive_layers(findings, blocks);
  add_breakdowns(findings, blocks);
  blocks.emplace_back(std::in_place_type<Heading>, "Method");
  List method{method_of(findings)};
  for (const std::string& note : findings.notes) method.items.push_back("Note: " + note + ".");
  blocks.emplace_back(std::move(method));
  return document;
}

}  // namespace pointmill::studies

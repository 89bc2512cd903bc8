#include "cast/convert.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/fail.h"
#include "cast/guards.h"
#include "cast/judge.h"
#include "cast/prepare.h"
#include "cast/quantizers.h"
#include "cast/report.h"
#include "cast/rules.h"
#include "cast/search.h"
#include "cast/target.h"
#include "cast/tensorrt_rules.h"
#include "precision/plan.h"
#include "program/precision.h"

namespace pointmill::casting {
namespace {

// Rules choose without the result. Running it only shows the error, at two runs for each sample.
constexpr int samples_to_check_rules = 2;

class Converter {
 public:
  Converter(const Network& network, const Samples& samples, const CastOptions& options,
            CastReport& report)
      : network_(network),
        options_(options),
        report_(report),
        half_(half_precision(options)),
        typing_{.low = half_type(options), .keep_io_types = options.keep_io_types},
        interpreter_(options.threads),
        survey_(survey_network(network, samples.feeds, interpreter_,
                               {options.rules ? std::nullopt : std::optional(typing_.low),
                                uses_8_bits(options), progress(0, 0.1)})),
        target_(options.target.empty() ? nullptr
                                       : std::make_unique<Target>(options, network, survey_)),
        quantizers_(network, survey_, options.method,
                    lacks_half() ? onnx::DataType::float32 : typing_.low),
        judged_(options.rules ? some_of(samples, samples_to_check_rules) : samples),
        judge_(network, survey_, judged_, typing_, interpreter_, options.budget),
        choices_(network.steps.size()) {
    typing_.quantizer = std::ref(quantizers_);
    typing_.quantizes_fp32 = lacks_half();
    if (options.rules) typing_.largest_converted_bytes = options.rules->init_conversion_max_bytes;
  }

  onnx::Model run() {
    keep_impossible(network_, survey_, typing_.low, choices_);
    pin();
    if (options_.rules) {
      follow_rules();
    } else {
      keep_unsafe(network_, survey_, typing_.low, choices_);
      search_16_bits();
      if (is_8_bit(options_.precision)) search_8_bits();
    }
    Rewritten rewritten = rewrite(network_, choices_, typing_);
    report_.casts = rewritten.casts;
    report_choices(network_, survey_, choices_, report_);
    report_judge();
    if (!options_.keep_io_types) warn_of_rounded_sizes(network_, report_);
    if (target_) report_target();
    return std::move(rewritten.model);
  }

 private:
  std::function<void(double)> progress(double from, double to) const {
    return [=, show = options_.progress](double done) {
      if (show) show(std::lerp(from, to, done));
    };
  }

  bool lacks_half() const { return target_ && !target_->has(half_); }

  void pin() {
    const Choices possible = choices_;
    for (const Pin& pin : options_.pins) {
      bool matched = false;
      for (std::size_t index = 0; index < choices_.size(); ++index) {
        const Step& step = network_.steps[index];
        if (!matches(pin.pattern, step.node->label())) continue;
        if (pin.precision != Precision::fp32 && possible[index].fixed) continue;
        if (is_8_bit(pin.precision) && !can_quantize(index)) continue;
        choices_[index] = {step.is_fp32 ? pin.precision : Precision::fp32, "pinned", true};
        matched = true;
      }
      if (matched) continue;
      fail("the pin '{}' matches no node that can be {}; --json lists the nodes' names",
           pin.pattern, to_string(pin.precision));
    }
  }

  bool can_quantize(std::size_t index) const {
    return is_quantizable(network_.steps[index]) && survey_.steps[index].measured;
  }

  void follow_rules() {
    Choices safe = choices_;
    keep_unsafe(network_, survey_, typing_.low, safe);
    for (std::string& warning : apply_rules(network_, survey_, *options_.rules, half_, choices_)) {
      report_.warnings.push_back(std::move(warning));
    }
    if (target_) target_->keep_unprofitable(half_, choices_);
    std::vector<std::size_t> risky;
    for (std::size_t index = 0; index < safe.size(); ++index) {
      if (safe[index].fixed && safe[index].precision != choices_[index].precision)
        risky.push_back(index);
    }
    if (risky.empty()) return;
    report_.warnings.push_back(
        fmt::format("the rules lower {} nodes that cast would keep without them, such as '{}': {}",
                    risky.size(), network_.steps[risky[0]].node->label(), safe[risky[0]].reason));
  }

  void search_16_bits() {
    if (judge_.can_measure() && is_changed() && !judge_.verdict(choices_).passes) {
      fail("the {} break the budget by themselves, with {}; widen them, or loosen the budget",
           options_.keep_io_types ? "pins" : "pins and the lowered inputs and outputs",
           judge_.describe(judge_.verdict(choices_)));
    }
    Choices lowest = choices_;
    for (Choice& choice : lowest) {
      if (!choice.fixed) choice.precision = half_;
    }
    if (target_) target_->keep_unprofitable(half_, lowest);
    Search search{.low = half_, .progress = progress(0.1, is_8_bit(options_.precision) ? 0.4 : 1)};
    for (int index = 0; index < std::ssize(choices_); ++index) {
      const bool is_open = !lowest[index].fixed && lowest[index].precision == half_;
      if (is_open && survey_.steps[index].measured && judge_.can_measure()) {
        search.steps.push_back(index);
      } else {
        choices_[index] = lowest[index];
      }
    }
    lower_within_budget(survey_, judge_, search, choices_);
    if (!target_) return;
    // What the budget kept has brought casts with it, and these may cost more than others gain.
    Choices fewer = choices_;
    target_->keep_unprofitable(half_, fewer);
    if (!judge_.can_measure() || judge_.verdict(fewer).passes) choices_ = std::move(fewer);
  }

  void search_8_bits() {
    Search search{.low = options_.precision, .progress = progress(0.4, 1)};
    for (int index = 0; index < std::ssize(choices_); ++index) {
      Choice& choice = choices_[index];
      if (choice.fixed || (choice.precision != half_ && !lacks_half()) ||
          !is_quantizable(network_.steps[index]))
        continue;
      if (!can_quantize(index) || !judge_.can_measure()) {
        choice.reason = "not measured, so it has no scales";
      } else if (target_ && !target_->pays(index, search.low, half_)) {
        choice.reason = target_->comparison(index, search.low, half_);
      } else {
        search.steps.push_back(index);
      }
    }
    lower_within_budget(survey_, judge_, search, choices_);
    if (std::ranges::count(choices_, search.low, &Choice::precision) == 0) {
      report_.warnings.push_back(
          fmt::format("no node is in {}; the reasons are listed", to_string(search.low)));
    }
  }

  bool is_changed() const {
    return !options_.keep_io_types ||
           std::ranges::count(choices_, Precision::fp32, &Choice::precision) < std::ssize(choices_);
  }

  void report_judge() {
    report_.samples = static_cast<int>(judged_.feeds.size());
    report_.budget = judge_.budget();
    std::ranges::copy(judge_.notes(), std::back_inserter(report_.notes));
    std::ranges::copy(judge_.warnings(), std::back_inserter(report_.warnings));
    if (!judge_.can_measure()) return;
    const Verdict verdict = judge_.whole_verdict(choices_);
    if (verdict.failure.empty() && verdict.comparison.non_finite == 0) {
      report_.fidelity = verdict.comparison;
    }
    if (!options_.rules || !is_changed()) return;
    if (!report_.fidelity || !meets(verdict.comparison, report_.budget, Margins::ignored)) {
      report_.warnings.push_back(fmt::format(
          "with these rules the model gives {}; without them, cast searches for a choice that "
          "meets a budget",
          judge_.describe(verdict)));
    }
  }

  void report_target() {
    for (std::string& note : target_->notes()) report_.notes.push_back(std::move(note));
    report_.notes.push_back(fmt::format(
        "by these timings a sample takes {:.4g} µs, against {:.4g} in fp32",
        target_->microseconds(choices_), target_->microseconds(Choices(choices_.size()))));
    if (!options_.save_profile.empty()) target_->save(options_.save_profile);
  }

  const Network& network_;
  const CastOptions& options_;
  CastReport& report_;
  Precision half_;
  Typing typing_;
  interpreter::Interpreter interpreter_;
  Survey survey_;
  std::unique_ptr<Target> target_;
  Quantizers quantizers_;
  Samples judged_;
  Judge judge_;
  Choices choices_;
};

}  // namespace

Converted convert(onnx::Model model, const std::filesystem::path& source,
                  const CastOptions& options) {
  check_options(options);
  if (!options.target.empty()) Target::check(options);
  Converted converted;
  CastReport& report = converted.report;
  prepare(model, options, report.notes);
  const Network network(std::move(model));
  const Samples samples = read_samples(network.model, source, options);
  std::ranges::copy(samples.notes, std::back_inserter(report.notes));
  if (samples.random) {
    report.warnings.emplace_back(
        "without calibration data the inputs are random, and say little about real ranges; give "
        "some with --calibrate");
  }
  std::optional<Converter> converter;
  try {
    converter.emplace(network, samples, options, report);
  } catch (const interpreter::ShapeError& error) {
    if (!samples.random) throw;
    fail("{}; the inputs were random, so give real ones with --calibrate", error.what());
  }
  converted.model = converter->run();
  for (const std::string& broken : broken_tensorrt_rules(Network(converted.model))) {
    report.warnings.push_back("TensorRT may refuse the model: " + broken);
  }
  return converted;
}

}  // namespace pointmill::casting

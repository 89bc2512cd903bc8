#include "study/trials.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "base/thread_pool.h"
#include "engine/build.h"
#include "precision/candidates.h"
#include "program/precision.h"
#include "program/rewrite.h"
#include "program/simulate.h"
#include "study/structure.h"
#include "study/text.h"

namespace pointmill::studies {
namespace {

Plan with_linears_in(Plan plan, Precision precision) {
  for (PlannedLayer& layer : plan) {
    if (layer.is_linear) layer.precision = precision;
  }
  return plan;
}

Program published_but_for(const Subject& subject, Part kept) {
  const std::vector<Part> parts = find_parts(subject.unrewritten);
  const std::vector<ValueId> products = products_of(subject.unrewritten);
  Plan plan = with_linears_in(subject.published, Precision::fp8);
  bool found = false;
  for (std::size_t layer = 0; layer < plan.size(); ++layer) {
    if (!plan[layer].is_linear || parts[products[layer]] != kept) continue;
    plan[layer].precision = Precision::fp16;
    found = true;
  }
  if (found) return apply_plan(subject.unrewritten, plan, published_recipe);
  throw Error(kept == Part::head ? "no layer of the model follows a pooling, so it has no head"
                                 : "the model has no T-Net");
}

Program in_nvfp4(const Subject& subject) {
  auto layer = subject.calibrated.front().begin();
  const auto in_blocks = [&](Rewriter& builder, const Operation& operation) -> Replacement {
    if (!is_product(operation)) return {};
    const std::vector<float>& range = layer++->calibration.range;
    if (range.empty()) return {};
    return append_in_blocks(builder, operation, nvfp4, std::ranges::max(range));
  };
  return rewrite(subject.rewritten, in_blocks).program;
}

class Catalogue {
 public:
  explicit Catalogue(const Subject& subject)
      : subject_(subject), plain_(default_precision(subject.engine.device)) {
    add_wide();
    add_published();
    add_equalised();
    group_ = "A precision for each layer";
    add("searched", "The searched plan",
        [&] { return apply_plan(subject_.rewritten, subject_.searched); });
  }

  std::vector<Trial> make() && {
    const std::vector<Precision> present = precisions_of(subject_.engine.device);
    ThreadPool pool(resolve_threads(subject_.engine.threads));
    pool.for_each(std::ssize(trials_), [&](std::int64_t index, int /*thread*/) {
      auto& [row, program, plannable] = trials_[index];
      row.simulated = !plannable;
      try {
        program = with_precision(makers_[index](), plannable ? plain_ : Precision::fp32);
      } catch (const Error& error) {
        row.omitted = error.what();
      }
      for (const ValueId value : products_of(program)) {
        row.simulated |= std::ranges::count(present, program[value].precision) == 0;
        row.has_8_bits |= is_8_bit(program[value].precision);
      }
    });
    return std::move(trials_);
  }

 private:
  void add(std::string id, std::string title, std::function<Program()> maker) {
    trials_.push_back({{std::move(id), group_, std::move(title)}});
    makers_.push_back(std::move(maker));
  }

  void add_wide() {
    group_ = "16 bits or more";
    for (const Precision precision :
         {Precision::fp32, Precision::tf32, Precision::bf16, Precision::fp16}) {
      add(to_string(precision), title_of(precision),
          [this, precision] { return with_precision(subject_.rewritten, precision); });
    }
    add("unrewritten", title_of(plain_) + ", unrewritten", [this] { return subject_.unrewritten; });
  }

  void add_published() {
    group_ = "The published recipe, on the unrewritten network";
    for (const bool per_channel : {false, true}) {
      Quantization recipe = published_recipe;
      recipe.per_channel_weights = per_channel;
      add(per_channel ? "published_per_channel" : "published",
          per_channel ? "FP8, per channel" : "FP8, per tensor", [this, recipe] {
            return apply_plan(subject_.unrewritten,
                              with_linears_in(subject_.published, Precision::fp8), recipe);
          });
    }
    add("published_wide_t_nets", "FP8, T-Nets in FP16",
        [this] { return published_but_for(subject_, Part::t_net); });
    add("published_wide_head", "FP8, head in FP16",
        [this] { return published_but_for(subject_, Part::head); });
  }

  void add_equalised() {
    group_ = "One format for every linear, equalised";
    const auto maker = [this](std::size_t method, Precision precision) {
      return [=, this] {
        return apply_plan(subject_.rewritten,
                          with_linears_in(subject_.calibrated[method], precision));
      };
    };
    for (std::size_t method = 0; method < subject_.calibrated.size(); ++method) {
      const std::string name = to_string(static_cast<CalibrationMethod>(method));
      add("fp8_" + name, fmt::format("FP8, {} ranges", name), maker(method, Precision::fp8));
    }
    add("e5m2", "E5M2", maker(0, Precision::e5m2));
    add("int8", "INT8", maker(0, Precision::int8));
    group_ = "4 bits in blocks";
    add("nvfp4", "NVFP4", [this] { return in_nvfp4(subject_); });
    trials_.back().plannable = false;
  }

  const Subject& subject_;
  Precision plain_;
  std::string group_;
  std::vector<Trial> trials_;
  std::vector<std::function<Program()>> makers_;
};

}  // namespace

std::vector<Trial> make_trials(const Subject& subject) { return Catalogue(subject).make(); }

}  // namespace pointmill::studies

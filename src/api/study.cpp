#include "pointmill/study.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "api/scan_access.h"
#include "base/atomic_file.h"
#include "base/fail.h"
#include "engine/build.h"
#include "families/network_state.h"
#include "formats/engine_envelope.h"
#include "import/import.h"
#include "program/adopt.h"
#include "program/passes/passes.h"
#include "recipe/object_recipe.h"
#include "scan/recipe_fit.h"
#include "study/conduct.h"
#include "study/report.h"
#include "study/text.h"
#include "study/verdict.h"

namespace pointmill {
namespace {

namespace fs = std::filesystem;

void note_shared_files(const StudyOptions& options, std::vector<std::string>& notes) {
  const std::vector<fs::path> calibration = list_files(options.calibration);
  for (const fs::path& file : list_files(options.test)) {
    const auto is_same = [&](const fs::path& other) {
      std::error_code unreadable;
      return fs::equivalent(file, other, unreadable);
    };
    if (std::ranges::none_of(calibration, is_same)) continue;
    notes.push_back(fmt::format(
        "'{}' is both calibration and test data, so the figures are too good", file.string()));
    return;
  }
}

Study write_up(const studies::Findings& findings) {
  const studies::Document document = studies::compose(findings);
  const studies::Conclusion conclusion = studies::conclude(findings);
  std::string verdict = conclusion.headline + "\n";
  for (const std::string& reason : conclusion.reasons) verdict += studies::printable(reason) + "\n";
  Study study{to_json(findings), to_markdown(document), to_html(document), std::move(verdict)};
  for (const std::string& note : findings.notes) study.notes.push_back(studies::printable(note));
  return study;
}

Study study_program(const Program& imported, const fs::path& model, std::vector<std::string> notes,
                    const std::string& own_recipe, const StudyOptions& options) {
  StudyOptions resolved = options;
  resolved.engine.device = resolve_device(options.engine.device, notes);
  studies::check_options(resolved);
  note_shared_files(options, notes);
  if (is_quantized(imported)) {
    fail("'{}' is quantised, so its precisions are chosen; study the FP32 model", model.string());
  }
  studies::Subject subject{resolved.engine, studies::unrewritten(imported),
                           optimize(imported, options.engine.skipped_passes).program};

  const auto find_recipe = [&] {
    if (!subject.recipe) {
      subject.recipe = detail::ScanAccess::wrap<Recipe>(
          options.recipe.empty()
              ? default_recipe(imported, own_recipe)
              : fitted_recipe(load_recipe(options.recipe), imported, own_recipe));
    }
    check_fit(subject.rewritten, detail::ScanAccess::data(*subject.recipe));
    return detail::ScanAccess::data(*subject.recipe);
  };
  if (!options.recipe.empty()) find_recipe();
  SampleOptions sampling{find_recipe, !options.recipe.empty(), options.calibration_points,
                         options.engine.threads};
  const SampleSets sets = read_sample_sets(options.calibration, subject.rewritten, sampling);
  notes.insert(notes.end(), sets.notes.begin(), sets.notes.end());
  sampling.points = options.test_points;
  subject.test = read_samples(options.test, subject.rewritten, sampling, notes);
  // From here on, a recipe says that the output is classes.
  if (subject.recipe && !has_classes(detail::ScanAccess::data(*subject.recipe)))
    subject.recipe.reset();

  studies::Findings findings = studies::conduct(std::move(subject), sets, resolved);
  findings.model = model.string();
  findings.notes.insert(findings.notes.begin(), notes.begin(), notes.end());
  return write_up(findings);
}

}  // namespace

Study study(const fs::path& model, const StudyOptions& options) {
  if (is_engine_file(model)) {
    fail("'{}' is an engine, whose precisions are chosen; study the ONNX model", model.string());
  }
  std::vector<std::string> notes;
  const Program imported = import_model(model, &notes);
  return study_program(imported, model, std::move(notes),
                       recipe_beside(find_model_file(model), imported), options);
}

Study study(const Network& network, const StudyOptions& options) {
  return study_program(detail::NetworkAccess::state(network).finish(), "a network", {}, "",
                       options);
}

void save_study(const fs::path& folder, const Study& study) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail("cannot make the folder '{}': {}", folder.string(), error.message());
  std::deque<AtomicFile> files;
  files.emplace_back(folder / "study.json").write(study.json);
  files.emplace_back(folder / "study.md").write(study.markdown);
  files.emplace_back(folder / "study.html").write(study.html);
  for (AtomicFile& file : files) file.commit();
}

}  // namespace pointmill

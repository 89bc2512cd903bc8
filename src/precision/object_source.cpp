#include "precision/object_source.h"

#include <algorithm>

#include "base/fail.h"
#include "formats/scan_file.h"
#include "scan/objects/object_file.h"
#include "scan/objects/object_fit.h"

namespace pointmill {
namespace {

class ObjectSource final : public CloudSource {
 public:
  ObjectSource(const std::filesystem::path& file, const RecipeData& recipe,
               const CalibrationData& data, const Program& program)
      : recipe_(fit_object_recipe(program, recipe)),
        file_(read_scan_file(file, {.columns = data.columns}), recipe_, data.frame),
        notes_(file_.notes()) {
    notes_.insert(notes_.end(), file_.warnings().begin(), file_.warnings().end());
    if (recipe.grid) notes_.insert(notes_.end(), recipe_.notes.begin(), recipe_.notes.end());
  }

  std::int64_t clouds() const override { return static_cast<std::int64_t>(file_.size()); }
  std::int64_t mean_size() const override {
    return std::max<std::int64_t>(
        recipe_.points > 0 ? recipe_.points : file_.table().size / clouds(), 1);
  }
  std::array<Run, 2> split() const override {
    const std::int64_t held_out = (clouds() + 1) / 3;
    return {{{0, clouds() - held_out}, {clouds() - held_out, held_out}}};
  }

  void append(std::int64_t cloud, std::int64_t /*most_points*/, Samples& samples) override {
    ObjectCloud object;
    try {
      object = file_.describe(cloud, 0);
    } catch (const Error& error) {
      object.warnings = {fmt::format("an object is left out: {}", error.what())};
    }
    for (const std::string& warning : object.warnings) {
      if (std::ranges::count(notes_, warning) == 0) notes_.push_back(warning);
    }
    if (object.points == 0) return;
    const auto add = [&](int input, const std::vector<float>& more) {
      std::vector<float>& values = samples.inputs[input].values;
      values.insert(values.end(), more.begin(), more.end());
    };
    add(0, object.rows.features);
    if (recipe_.base.grid) add(1, object.rows.cells);
    samples.truth.resize(samples.truth.size() + object.points, -1);
    samples.offset.push_back(std::ssize(samples.truth));
  }

  std::vector<std::string> notes() const override { return notes_; }

 private:
  ObjectRecipe recipe_;
  ObjectFile file_;
  std::vector<std::string> notes_;
};

}  // namespace

std::unique_ptr<CloudSource> open_objects(const std::filesystem::path& file,
                                          const RecipeData& recipe, const CalibrationData& data,
                                          const Program& program) {
  return std::make_unique<ObjectSource>(file, recipe, data, program);
}

}  // namespace pointmill

#include "precision/sample_files.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/arithmetic.h"
#include "base/fail.h"
#include "engine/build.h"
#include "formats/scan_file.h"
#include "precision/object_source.h"
#include "recipe/object_recipe.h"
#include "scan/recipe_fit.h"

namespace pointmill {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t most_set_values = 1 << 26;  // In a set's inputs and outputs.
constexpr std::int64_t least_cloud_cost = 32;      // In points.

std::vector<fs::path> files_in(const fs::path& folder, std::string_view preferred) {
  if (is_scan_file(folder)) return {folder};
  std::vector<fs::path> files = list_scan_files(folder);
  std::erase_if(files, [](const fs::path& file) {
    return lower_case(file.extension().string()) == ".npy";  // Every array is taken below.
  });
  std::vector<fs::path> preferred_files;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const std::string extension = lower_case(entry.path().extension().string());
    if (entry.path().filename().string().starts_with('.')) continue;
    if (extension == ".npy") files.push_back(entry.path());
    if (!preferred.empty() && extension == preferred) preferred_files.push_back(entry.path());
  }
  if (error) fail("cannot read '{}': {}", folder.string(), error.message());
  if (!preferred_files.empty()) files = std::move(preferred_files);
  // Subfolders often hold labels, results or the parts of a scan, which must not count unasked.
  if (files.empty()) {
    fail("the folder '{}' holds no scan or array; if its subfolders do, name them, as in {}",
         folder.string(), (folder / "*/").string());
  }
  std::ranges::sort(files);
  return files;
}

class Reader {
 public:
  Reader(const CalibrationData& data, const Program& program, const SampleOptions& options)
      : data_(data), program_(program), options_(options), pool_(resolve_threads(options.threads)) {
    std::int64_t per_point = 0;
    std::int64_t per_cloud = 0;
    const auto count = [&](ValueId value) {
      (program[value].rows == point_rows ? per_point : per_cloud) += program[value].channels;
    };
    std::ranges::for_each(program.inputs, count);
    std::ranges::for_each(program.outputs, count, &Output::value);
    points_ = std::min(options.points, most_set_values / per_point);
    cloud_cost_ = std::max(least_cloud_cost, per_cloud * points_ / most_set_values);
  }

  // What a file leaves of its share goes to the next. Among very many, some get none.
  Samples read(const std::vector<fs::path>& files) {
    Samples samples = Samples::for_inputs_of(program_);
    for (std::int64_t done = 0; const fs::path& file : files) {
      const std::int64_t until = divide_up(points_ * ++done, std::ssize(files));
      if (cost_of(samples) >= until) continue;
      const std::unique_ptr<CloudSource> source = open(file);
      draw(*source, {0, source->clouds()}, until, samples);
      take_notes(file, *source);
    }
    return checked(std::move(samples), files[0]);
  }

  std::array<Samples, 2> read_parts(const fs::path& file) {
    const std::unique_ptr<CloudSource> source = open(file);
    std::array sets{Samples::for_inputs_of(program_), Samples::for_inputs_of(program_)};
    const std::array<CloudSource::Run, 2> parts = source->split();
    if (parts[0].count > 0 && parts[1].count > 0) {
      for (const int side : {0, 1}) draw(*source, parts[side], points_, sets[side]);
    }
    if (sets[0].clouds() == 0 || sets[1].clouds() == 0) {
      Samples whole = sets[0].without_clouds();
      draw(*source, {0, source->clouds()}, points_, whole);
      sets = cut_clouds(checked(std::move(whole), file), file);
    }
    take_notes(file, *source);
    return sets;
  }

  std::optional<RecipeData> recipe;
  std::vector<std::string> notes;

 private:
  bool is_array(const fs::path& file) {
    if (!data_.offset.empty() || !data_.inputs.empty()) return true;
    if (fs::is_directory(file) || !data_.columns.empty() || takes_voxels(program_)) return false;
    const std::vector<std::int64_t> shape = array_shape(file);
    const bool for_objects = program_[program_.outputs.front().value].rows == cloud_rows;
    if (shape.size() == 3 && for_objects && options_.recipe_named) return false;
    if (shape.size() != 2) return !shape.empty();
    const bool fits = shape[1] == program_[program_.inputs[0]].channels && !options_.recipe_named;
    if (fits && !std::exchange(told_of_matrix_, true)) {
      notes.push_back(fmt::format(
          "{}: taken as one cloud of the model's features; if it is a scan, name a --recipe",
          file.string()));
    }
    return fits;
  }

  std::unique_ptr<CloudSource> open(const fs::path& file) {
    if (is_array(file)) return open_array(file, data_, program_);
    try {
      if (!recipe) recipe = options_.recipe();
    } catch (const Error& error) {
      if (takes_voxels(program_)) throw;
      fail("'{}' is not an array of the model's {} features, and cannot be cut as a scan: {}",
           file.string(), program_[program_.inputs[0]].channels, error.what());
    }
    if (is_for_objects(*recipe)) return open_objects(file, *recipe, data_, program_);
    if (recipe->grid) return open_voxels(file, *recipe, data_, points_, pool_);
    return open_scan(file, *recipe, data_, pool_);
  }

  std::int64_t cost_of(const Samples& samples) const {
    return std::max(samples.points(), samples.clouds() * cloud_cost_);
  }

  void draw(CloudSource& source, CloudSource::Run run, std::int64_t until, Samples& samples) const {
    const std::int64_t each = std::max(source.mean_size(), cloud_cost_);
    for (const std::int64_t cloud : spread(run.count, divide_up(until - cost_of(samples), each))) {
      // The clouds that are drawn may be far larger than the mean.
      if (cost_of(samples) < 2 * points_) source.append(run.first + cloud, points_, samples);
    }
  }

  void take_notes(const fs::path& file, const CloudSource& source) {
    for (const std::string& note : source.notes()) notes.push_back(file.string() + ": " + note);
  }

  static Samples checked(Samples samples, const fs::path& file) {
    if (samples.clouds() == 0) fail("'{}' has no finite point; give other data", file.string());
    return samples;
  }

  // The last resort: holds out the middle third of the first channel that varies.
  std::array<Samples, 2> cut_clouds(const Samples& whole, const fs::path& file) {
    // Voxels are cut in space, so that they keep their neighbours.
    const Samples::Input& input = whole.inputs[takes_voxels(program_) ? 1 : 0];
    for (int channel = 0; channel < input.channels; ++channel) {
      const auto value = [&](std::int64_t point) {
        return input.values[point * input.channels + channel];
      };
      std::vector<float> values(whole.points());
      for (std::int64_t point = 0; point < whole.points(); ++point) values[point] = value(point);
      std::ranges::sort(values);
      const float from = values[values.size() / 3];
      const float to = values[values.size() * 2 / 3];
      if (from == to) continue;
      std::array sets{whole.without_clouds(), whole.without_clouds()};
      for (std::int64_t cloud = 0; cloud < whole.clouds(); ++cloud) {
        std::array<std::vector<std::int64_t>, 2> sides;
        for (std::int64_t point = 0; point < whole.size_of(cloud); ++point) {
          const float own = value(whole.first_point(cloud) + point);
          sides[own >= from && own < to ? 1 : 0].push_back(point);
        }
        for (const int side : {0, 1}) {
          if (!sides[side].empty()) sets[side].append(whole, cloud, sides[side]);
        }
      }
      notes.push_back(fmt::format(
          "{}: it is too small to hold whole clouds out, so they were cut; more data gives "
          "a safer plan",
          file.string()));
      return sets;
    }
    fail("'{}' has too few different points to hold some out; give more data", file.string());
  }

  const CalibrationData& data_;
  const Program& program_;
  const SampleOptions& options_;
  ThreadPool pool_;
  std::int64_t points_ = 0;
  std::int64_t cloud_cost_ = 0;
  bool told_of_matrix_ = false;
};

}  // namespace

// A file that is named twice counts once, or it might be judged on its own calibration.
std::vector<fs::path> list_files(const CalibrationData& data, std::string_view preferred) {
  std::vector<fs::path> files;
  std::set<fs::path> seen;
  for (const fs::path& given : data.files) {
    std::error_code error;
    const bool is_folder = fs::is_directory(given, error);
    for (fs::path& file : is_folder ? files_in(given, preferred) : std::vector{given}) {
      const fs::path real = fs::canonical(file, error);
      if (error) fail("cannot read '{}': {}", file.string(), error.message());
      if (seen.insert(real).second) files.push_back(std::move(file));
    }
  }
  if (files.empty()) fail("no data was given; name scans, arrays or folders of them");
  if (files.size() > 1 && (!data.offset.empty() || !data.inputs.empty())) {
    fail("--offset and --input go with a single array, not with {} files", files.size());
  }
  return files;
}

SampleSets read_sample_sets(const CalibrationData& data, const Program& program,
                            const SampleOptions& options) {
  const std::vector<fs::path> files = list_files(data);
  std::array<std::vector<fs::path>, 2> sides;
  for (std::size_t i = 0; i < files.size(); ++i) sides[i % 3 == 1 ? 1 : 0].push_back(files[i]);
  Reader reader(data, program, options);
  auto [calibration, held_out] = files.size() == 1
                                     ? reader.read_parts(files[0])
                                     : std::array{reader.read(sides[0]), reader.read(sides[1])};
  return {std::move(calibration), std::move(held_out), std::move(reader.recipe),
          std::move(reader.notes)};
}

Samples read_samples(const CalibrationData& data, const Program& program,
                     const SampleOptions& options, std::vector<std::string>& notes) {
  Reader reader(data, program, options);
  Samples samples = reader.read(list_files(data));
  notes.insert(notes.end(), reader.notes.begin(), reader.notes.end());
  return samples;
}

}  // namespace pointmill

#include "fuzz/readers.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <stdexcept>

#include "api/planning.h"
#include "api/scan_access.h"
#include "backend/cuda/generate/generate.h"
#include "base/mapped_file.h"
#include "cast/timings.h"
#include "engine/file.h"
#include "formats/checkpoint/checkpoint.h"
#include "formats/engine_envelope.h"
#include "formats/named_arrays.h"
#include "formats/scan_file.h"
#include "formats/zip_writer.h"
#include "interpreter/allowance.h"
#include "pointmill/array.h"
#include "pointmill/cast.h"
#include "pointmill/objects.h"
#include "pointmill/scan_report.h"
#include "precision/fixtures.h"
#include "program/analysis.h"
#include "program/precision.h"
#include "recipe/pointcept.h"
#include "scan/objects/targets.h"
#include "scan/rooms.h"

namespace pointmill::test {
namespace {

namespace fs = std::filesystem;

const EngineOptions one_thread{.device = {DeviceKind::cpu}, .threads = 1};

template <typename Step>
void unless_refused(const Step& step) {
  try {
    step();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
}

void put_file(const fs::path& path, std::string_view bytes) {
  // A new file, since the old one may still be mapped.
  fs::remove(path);
  std::ofstream(path, std::ios::binary) << bytes;
}

void run_small_batch(const Engine& engine) {
  const Program& program = detail::Access::state(engine).program;
  unless_refused([&] { cuda::generate(with_precision(program, Precision::fp16), {}); });
  Context(engine).run(random_batch(program, {5, 0, 2}).view());
}

void feed_model(const fs::path& file) { run_small_batch(Engine::load(file, one_thread)); }

void feed_cast(const fs::path& file) {
  // It runs the model, which may rightly take any time.
  const interpreter::Allowance allowance;
  cast(file, file.parent_path() / "typed.onnx", {.rules = CastRules(), .threads = 1});
}

// A checksum would stop nearly every changed file, so it gets a right one, as a pickle does.
void feed_engine_body(const fs::path& file) {
  put_file(file, seal_engine(MappedFile(file).bytes()));
  feed_model(file);
}

void feed_checkpoint(const fs::path& file) {
  for (const auto& [name, weights] : read_checkpoint(file).weights) {
    unless_refused([&, &key = name, &stored = weights] { stored.numbers(key); });
  }
  feed_model(file);
}

void feed_pickle(const fs::path& file) {
  ZipWriter archive(file);
  archive.start("model/data.pkl");
  archive.write(MappedFile(file).bytes());
  for (int storage = 0; storage < 12; ++storage) {
    archive.start("model/data/" + std::to_string(storage));
    archive.write(std::string(1024, '='));
  }
  archive.commit();
  feed_checkpoint(file);
}

// What is written must read back, with every point.
void write_and_read_again(const PointTable& table, const fs::path& copy) {
  write_scan_file({copy, table});
  // Odd names in text may leave a header in doubt, or a header alone may be taken for a row.
  try {
    const std::int64_t points = read_scan_file(copy, {.threads = 1}).size;
    if (points != table.size && !(table.text && table.size == 0))
      throw std::logic_error("points are lost");
  } catch (const Error& error) {
    if (!table.text) throw std::logic_error(error.what());
  }
}

void feed_scan(const fs::path& file) {
  const Scan scan = Scan::read(file, {.memory = 8'000'000'000, .threads = 1});
  const PointTable& table = detail::ScanAccess::data(scan);
  if (table.walk_faces) unless_refused([&] { table.walk_faces([](auto /*corners*/) {}); });
  // More points find no more faults, and take the time of many inputs.
  if (table.size > 16) {
    for (const Field& field : table.fields) field[table.size - 1];
    return;
  }
  static const Recipe recipe = Recipe::load("s3dis");
  unless_refused([&] { inspect_scan(scan, recipe); });
  constexpr std::array endings{".ply", ".pcd", ".las", ".npy", ".npz", ".csv"};
  const std::string copy = file.parent_path() / "copy";
  unless_refused(
      [&] { write_and_read_again(table, copy + endings[fs::file_size(file) % endings.size()]); });
  write_and_read_again(table, copy + file.extension().string());
}

void feed_array(const fs::path& file) {
  unless_refused([&] { read_npy<float>(file); });
  unless_refused([&] { read_npy<std::int32_t>(file); });
  unless_refused([&] { parse_npz(std::make_shared<const MappedFile>(file)); });
  feed_scan(file);
}

// On a model that suits it, since a recipe's numbers size the work on a scan.
void label_with(const RecipeData& given) {
  require_whole(given);
  const auto recipe = detail::ScanAccess::wrap<Recipe>(given);
  static const Points points = room(40);
  PointTable table = table_of(points);
  table.threads = 1;
  const auto scan = detail::ScanAccess::wrap<Scan>(std::move(table));
  RandomBuilder net;
  ValueId x = net.points(static_cast<int>(given.features.size()));
  x = net.dense(x, std::max<int>(3, static_cast<int>(given.classes.size())));
  if (given.grid) {
    const ValueId cells = net.input(cells_input, point_rows, 3);
    const ValueId grid = net.voxels(cells);
    x = net.window(net.window(x, net.adjacent(cells, grid, 1)), net.adjacent(grid, cells, 1));
  }
  if (is_for_objects(recipe)) {
    const Program pooled = net.finish_with({net.reduce(Reduction::mean, x)});
    label_objects(build_engine(pooled, one_thread), recipe, scan);
  } else {
    label_scan(build_engine(net.finish_with({x}), one_thread), recipe, scan);
  }
}

void feed_recipe(const fs::path& file) {
  const RecipeData recipe = load_recipe(file.string());
  label_with(recipe.extends.empty() ? recipe : extend_recipe(pointcept_preset({}), recipe));
}

void feed_config(const fs::path& file) { label_with(recipe_from_config(file, ModelShape())); }

void feed_plan(const fs::path& file) {
  // inputs/plan/two_layers is a plan for it.
  static const Program program = [] {
    RandomBuilder net;
    return net.finish_with({net.dense(net.unary(Unary::relu, net.dense(net.points(2), 4)), 3)});
  }();
  const Plan plan = parse_plan(MappedFile(file).bytes(), program, true);
  run_small_batch(compile_engine({apply_plan(program, plan)}, one_thread));
}

void feed_profile(const fs::path& file) {
  const casting::Timings timings = casting::read_profile(file);
  timings.product({100, 30, 70}, Precision::fp16, Precision::fp32);
  timings.conversion(1000, Precision::fp32, Precision::fp16);
}

void feed_targets(const fs::path& file) {
  const fs::path named =
      fs::path(file).replace_extension(is_json(MappedFile(file).bytes()) ? ".json" : ".csv");
  fs::rename(file, named);
  for (const auto kind : {ObjectOutput::Kind::class_score, ObjectOutput::Kind::position}) {
    const std::vector<ObjectOutput> outputs{{kind, "tip"}};
    unless_refused([&] { Targets(named, outputs).rows_for({{"a"}, {"b"}}); });
  }
}

void feed_samples(const fs::path& file) { parse_polygraphy(MappedFile(file).bytes()); }

struct Reader {
  std::string_view name;
  std::string_view file;
  void (*feed)(const fs::path& file);
};

constexpr auto readers = std::to_array<Reader>({
    {"onnx", "model.onnx", feed_model},
    {"cast", "model.onnx", feed_cast},
    {"engine", "model.engine", feed_engine_body},
    {"checkpoint", "model.pth", feed_checkpoint},
    {"pickle", "model.pth", feed_pickle},
    {"npy", "scan.npy", feed_array},
    {"ply", "scan.ply", feed_scan},
    {"pcd", "scan.pcd", feed_scan},
    {"las", "scan.las", feed_scan},
    {"text", "scan.txt", feed_scan},
    {"mesh", "scan.obj", feed_scan},
    {"recipe", "recipe.json", feed_recipe},
    {"config", "settings.py", feed_config},
    {"plan", "plan.json", feed_plan},
    {"profile", "profile.json", feed_profile},
    {"targets", "targets", feed_targets},
    {"samples", "samples.json", feed_samples},
});

}  // namespace

void feed_reader(std::string_view name, std::string_view bytes, const fs::path& scratch) {
  const auto* reader = std::ranges::find(readers, name, &Reader::name);
  if (reader == readers.end()) throw std::invalid_argument("no reader is " + std::string(name));
  put_file(scratch / reader->file, bytes);
  unless_refused([&] { reader->feed(scratch / reader->file); });
}

}  // namespace pointmill::test

#include "recipe/pointcept.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/json_node.h"
#include "formats/read_file.h"

namespace pointmill {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

constexpr std::string_view own_recipe_remedy =
    "describe the model's input in a JSON file (see docs/recipes.md), and pass that with --recipe";

bool mentions(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(
      words, [&](std::string_view word) { return text.find(word) != std::string_view::npos; });
}

std::string json_list(Names names) {
  for (std::string& name : names) name = json_quoted(name);
  return fmt::format("[{}]", fmt::join(names, ", "));
}

/// Centring and scaling, before the grid or after it. Their order does not matter, but for the
/// sphere, which is measured from the mean.
struct Moves {
  std::string centre = "none";
  bool sphere = false;
  double divisor = 1;

  std::string json() const {
    return fmt::format(R"("centre": "{}", "scale": {})", centre,
                       sphere         ? "\"sphere\""
                       : divisor == 1 ? "\"none\""
                                      : fmt::to_string(divisor));
  }
};

/// A recipe on its way to JSON.
struct RecipeDraft {
  std::string name;
  ModelShape model;
  Names features;
  Moves before;
  std::string sampling;
  double size = 0;
  Moves after;
  std::string colour = "[0, 255]";
  std::string expects;
  Names classes;
  Names assumed;
  Names warnings;

  void add_features(const std::string& key, const std::string& strength = "field:intensity") {
    if (key != "coord" && key != "color" && key != "normal" && key != "strength") {
      fail("its feat_keys have {:?}, which is none of coord, color, normal and strength", key);
    }
    features.push_back(key == "strength" ? strength : key);
  }

  RecipeData finish() {
    if (std::ranges::count(features, "color") == 0) std::erase(assumed, "colour");
    for (int index = std::ssize(classes); model.per_point && index < model.outputs; ++index) {
      classes.push_back(std::to_string(index));
    }
    std::string json = fmt::format(
        R"({{"name": {}, "features": {}, "{}": {{{}{}}}, "grid": {{"size": {}, {}}}, "colour": {})",
        json_quoted(name), json_list(features), model.per_point ? "scene" : "object", before.json(),
        sampling, size, after.json(), colour);
    const auto add = [&](std::string_view key, const std::string& value) {
      json += fmt::format(", \"{}\": {}", key, value);
    };
    if (!expects.empty()) add("expects", expects);
    if (!assumed.empty()) add("assumed", json_list(assumed));
    if (!warnings.empty()) add("warnings", json_list(warnings));
    classes.empty() ? add("output", model.gives_scores ? "\"classes\"" : "\"values\"")
                    : add("classes", json_list(classes));
    return parse_recipe(json + "}");
  }
};

constexpr std::string_view in_metres = R"({"units": "m"})";
constexpr std::string_view whole_room = R"({"units": "m", "height": [2.0, 6.5]})";

double number_in(const PythonValue& transform, const char* key, double usual) {
  const PythonValue& value = transform[key];
  if (value.is_missing()) return usual;
  if (value.kind == PythonValue::Kind::number || value.kind == PythonValue::Kind::boolean) {
    return value.number;
  }
  fail("the {} of its {} is not a plain number", key, transform["type"].text);
}

/// Empty unless all are text.
Names texts_in(const PythonValue& list) {
  Names texts;
  for (const auto& [key, value] : list.items()) {
    if (value.kind != PythonValue::Kind::text) return {};
    texts.push_back(value.text);
  }
  return texts;
}

class ConfigFollower {
 public:
  ConfigFollower(const fs::path& file, std::optional<ModelShape> model)
      : file_(file), config_(read_pointcept_config(file)), model_(model) {}

  RecipeData recipe() {
    const PythonValue& dataset = choose_dataset();
    dataset_type_ = dataset["type"].text;
    draft_.name = file_.string();
    follow_all(dataset["transform"]);
    if (const PythonValue& test = dataset["test_cfg"]; test.kind == PythonValue::Kind::dict) {
      if (test["voxelize"].kind == PythonValue::Kind::dict) follow(test["voxelize"]);
      follow_all(test["post_transform"]);
    }
    if (draft_.size == 0) fail("its transforms have no GridSample");
    if (draft_.features.empty()) fail("its transforms have no Collect with feat_keys");
    take_outputs();
    take_dataset(dataset);
    return draft_.finish();
  }

 private:
  const PythonValue& choose_dataset() const {
    for (const char* split : {"val", "test", "train"}) {
      const PythonValue& dataset = config_["data"][split];
      if (dataset["transform"].kind == PythonValue::Kind::computed) {
        fail(
            "its data.{} is computed, and the file is not run (the config.py that training saves "
            "has plain values)",
            split);
      }
      if (!dataset["transform"].items().empty()) return dataset;
    }
    fail("it has no data.val.transform, nor one for test or train");
  }

  void follow_all(const PythonValue& transforms) {
    for (const auto& [key, transform] : transforms.items()) follow(transform);
  }

  void follow(const PythonValue& transform) {
    static const std::set<std::string> harmless{"Add",          "Copy",     "InstanceParser",
                                                "ShufflePoint", "ToTensor", "Update"};
    const std::string& type = transform["type"].text;
    if (type.empty()) fail("one of its transforms is computed, or has no type");
    if (harmless.contains(type) || move(type, transform)) return;
    if (type == "GridSample") return take_grid(transform);
    if (type == "NormalizeColor") return take_colour();
    if (type == "Collect") return take_features(transform);
    if (!type.starts_with("Random") &&
        !mentions(type, {"Chromatic", "Jitter", "HueSaturation", "ElasticDistortion", "SphereCrop",
                         "CropBoundary", "PointClip"})) {
      fail("it has the transform {:?}, which pointmill does not know", type);
    }
    leave_out(type);
  }

  void leave_out(const std::string& what) {
    draft_.warnings.push_back(fmt::format("the config's {} is left out", what));
  }

  /// Returns whether the transform centres or scales.
  bool move(const std::string& type, const PythonValue& transform) {
    Moves& moves = draft_.size == 0 ? draft_.before : draft_.after;
    const auto refuse_after = [&](bool happened) {
      if (happened) fail("its {} follows another shift or scale that it cannot be joined to", type);
    };
    if (type == "NormalizeCoord") {
      moves = {"mean", true};
    } else if (type == "CenterShift" || type == "PositiveShift") {
      refuse_after(moves.sphere);
      const bool keeps_z = type == "CenterShift" && number_in(transform, "apply_z", 1) == 0;
      refuse_after(keeps_z && moves.centre == "mean");
      const bool is_on_floor = moves.centre == "floor" || moves.centre == "corner";
      moves.centre =
          type == "PositiveShift" ? "corner" : (keeps_z && !is_on_floor ? "footprint" : "floor");
    } else if (const auto& ends = transform["scale"].items();
               type == "RandomScale" && ends.size() == 2 && ends[0].value.number > 0 &&
               ends[0].value.number == ends[1].value.number) {
      refuse_after(moves.sphere && ends[0].value.number != 1);
      moves.divisor /= ends[0].value.number;
    } else {
      return false;
    }
    return true;
  }

  void take_grid(const PythonValue& transform) {
    if (draft_.size != 0) {
      if (draft_.after.json() != Moves().json())
        fail("it moves the points between two GridSamples");
      leave_out(fmt::format("first GridSample, of {},", draft_.size));
    }
    draft_.size = number_in(transform, "grid_size", 0.05);
  }

  void take_features(const PythonValue& collect) {
    if (std::ranges::count(texts_in(collect["keys"]), "grid_coord") == 0) {
      fail("its Collect has no grid_coord, so the model makes a grid of its own");
    }
    // Two data sets read raw intensities. The others are stored with a field `strength`.
    const std::string strength = mentions(dataset_type_, {"NuScenes"}) ? "field:intensity/255"
                                 : mentions(dataset_type_, {"KITTI"})  ? "field:intensity"
                                                                       : "field:strength";
    for (const std::string& key : texts_in(collect["feat_keys"]))
      draft_.add_features(key, strength);
  }

  /// NormalizeColor gave -1 to 1 until Pointcept 1.6, and a config does not name its release.
  void take_colour() {
    const fs::path code = file_.parent_path() / "code/pointcept/datasets/transform.py";
    if (std::error_code ignored; fs::is_regular_file(code, ignored)) {
      const MappedFile source(code);
      std::string_view body = source.bytes();
      body.remove_prefix(std::min(body.find("class NormalizeColor"), body.size()));
      body = body.substr(0, body.find("\nclass "));
      const bool is_signed = mentions(body, {"/ 127.5 - 1\n"});
      if (is_signed != mentions(body, {"/ 255\n"})) {
        draft_.colour = is_signed ? "[-1, 1]" : "[0, 1]";
        return;
      }
    }
    // The same release gave every saved config an amp_dtype.
    const bool is_saved = config_["_base_"].is_missing() && !config_["save_path"].is_missing();
    const bool is_older = is_saved && config_["amp_dtype"].is_missing();
    draft_.colour = is_older ? "[-1, 1]" : "[0, 1]";
    draft_.assumed.emplace_back("colour");
  }

  void take_outputs() {
    const PythonValue& network = config_["model"];
    const Names names = texts_in(config_["data"]["names"]);
    const double stated = config_["data"]["num_classes"].number;
    draft_.model =
        model_.value_or(ModelShape{.outputs = static_cast<int>(std::clamp(stated, 1.0, 65536.0)),
                                   .per_point = mentions(network["type"].text, {"Seg"})});
    bool classifies = draft_.model.per_point || mentions(network["type"].text, {"Classifier"});
    for (const auto& [key, criterion] : network["criteria"].items()) {
      const std::string& loss = criterion["type"].text;
      if (mentions(loss, {"CrossEntropy", "Focal"})) classifies = true;
      if (mentions(loss, {"MSE", "L1", "Huber"})) classifies = false;
    }
    draft_.model.gives_scores = classifies;
    if (!classifies && !draft_.model.per_point) return;
    if (!names.empty() && std::ssize(names) != draft_.model.outputs) {
      fail("it names {} classes, and the model has {}, so it seems to be another model's",
           names.size(), draft_.model.outputs);
    }
    if (std::set(names.begin(), names.end()).size() == names.size()) draft_.classes = names;
  }

  void take_dataset(const PythonValue& dataset) {
    if (draft_.model.per_point && mentions(dataset_type_, {"S3DIS"})) {
      draft_.expects = whole_room;
    } else if (mentions(dataset_type_,
                        {"ScanNet", "Structured3D", "HM3D", "NuScenes", "KITTI", "Waymo"})) {
      draft_.expects = in_metres;
    } else if (dataset_type_ != "DefaultDataset" && dataset_type_ != "ModelNetDataset") {
      draft_.warnings.push_back(fmt::format(
          "whatever the code of the config's data set {:?} does to the points is left out",
          dataset_type_));
    }
    if (draft_.model.per_point || dataset_type_ != "ModelNetDataset" ||
        dataset["num_points"].kind == PythonValue::Kind::none) {
      return;
    }
    draft_.sampling =
        fmt::format(R"(, "sample": "{}", "points": {}, "measure": "sample")",
                    number_in(dataset, "uniform_sampling", 1) != 0 ? "farthest" : "first",
                    number_in(dataset, "num_points", 8192));
  }

  fs::path file_;
  PythonValue config_;
  std::optional<ModelShape> model_;
  std::string dataset_type_;
  RecipeDraft draft_;
};

}  // namespace

std::optional<fs::path> find_pointcept_config(const fs::path& checkpoint) {
  std::error_code ignored;
  // A link such as best.pth may lie outside of its experiment.
  for (const fs::path& own :
       {fs::absolute(checkpoint, ignored).lexically_normal(), fs::canonical(checkpoint, ignored)}) {
    for (const fs::path& folder : {own.parent_path(), own.parent_path().parent_path()}) {
      fs::path file = folder / "config.py";
      if (own.empty() || !fs::is_regular_file(file, ignored)) continue;
      // Any project may have a file of that name.
      if (mentions(MappedFile(file).bytes(), {"backbone"})) return file;
    }
  }
  return {};
}

PythonValue read_pointcept_config(const fs::path& file) {
  return read_file(file, [](const auto& mapped) { return parse_python_config(mapped->bytes()); });
}

RecipeData recipe_from_config(const fs::path& file, std::optional<ModelShape> model) {
  ConfigFollower follower(file, model);
  try {
    return follower.recipe();
  } catch (const Error& error) {
    fail("cannot take a recipe from '{}': {}; {}", file.string(), error.what(), own_recipe_remedy);
  }
}

RecipeData pointcept_preset(const ModelShape& model) {
  const std::map<int, Names> for_scenes{{3, {"color"}},
                                        {4, {"coord", "strength"}},
                                        {6, {"color", "normal"}},
                                        {9, {"coord", "color", "normal"}}};
  const std::map<int, Names> for_objects{
      {3, {"coord"}}, {6, {"coord", "normal"}}, {9, {"coord", "color", "normal"}}};
  const std::map<int, Names>& usual = model.per_point ? for_scenes : for_objects;
  if (!usual.contains(model.inputs)) {
    fail("the preset 'pointcept' has no features for a model with {} inputs; {}", model.inputs,
         own_recipe_remedy);
  }
  RecipeDraft draft{.name = "pointcept", .model = model, .colour = "[0, 1]"};
  for (const std::string& key : usual.at(model.inputs)) draft.add_features(key);
  draft.assumed = {"features", "grid.size", "colour", model.per_point ? "scene" : "object"};
  if (!model.per_point) {
    draft.before = {"mean", true};
    draft.size = 0.01;
  } else if (model.inputs == 4) {  // A lidar's sweep stays in the sensor's frame.
    draft.size = 0.05;
    draft.expects = in_metres;
  } else {
    draft.before.centre = "floor";
    draft.size = 0.02;
    draft.after.centre = "footprint";
    draft.expects = model.outputs == 13 ? whole_room : in_metres;
  }
  if (model.outputs == (model.per_point ? 13 : 40)) {
    draft.classes = published_classes(model.per_point);
    draft.assumed.emplace_back("classes");
  }
  return draft.finish();
}

}  // namespace pointmill

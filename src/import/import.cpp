#include "import/import.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "base/fail.h"
#include "families/family.h"
#include "formats/checkpoint/checkpoint.h"
#include "formats/engine_envelope.h"
#include "import/lift.h"
#include "import/lifted_signature.h"
#include "onnx/graphs.h"
#include "onnx/reader.h"

namespace pointmill {
namespace {

std::filesystem::path only_model_in(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> models;
  std::vector<std::filesystem::path> checkpoints;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().extension() == ".onnx") models.push_back(entry->path());
    if (has_checkpoint_name(entry->path())) checkpoints.push_back(entry->path());
  }
  if (error) fail("cannot read '{}': {}", folder.string(), error.message());
  if (models.empty()) models = checkpoints;
  if (models.size() != 1) {
    fail(
        "'{}' holds {} .onnx files or checkpoints; name the model's file, or a folder with exactly "
        "one",
        folder.string(), models.size());
  }
  return models[0];
}

// What a sampler or a neighbour search leaves in a traced graph.
bool picks_points(const onnx::Graph& graph, std::string_view refusal) {
  const auto picks = [](const onnx::Node& node) {
    return node.is("TopK") || node.is("ArgMax") || node.is("ArgMin") || node.is("NonZero") ||
           node.is("Loop") || node.is("RandomUniform") || node.is("RandomUniformLike");
  };
  return refusal.find("point order") != std::string_view::npos ||
         std::ranges::any_of(graph.nodes, picks);
}

bool has_16_bits(const onnx::Graph& graph) {
  const auto is_16_bit = [](onnx::DataType type) {
    return is_floating(type) && size_in_bits(type) == 16;
  };
  return std::ranges::any_of(graph.inputs, is_16_bit, &onnx::ValueInfo::type) ||
         std::ranges::any_of(graph.nodes, [&](const onnx::Node& node) {
           return node.is("Cast") && is_16_bit(static_cast<onnx::DataType>(node.integer("to", 0)));
         });
}

}  // namespace

onnx::Model read_onnx(const std::filesystem::path& path) {
  constexpr std::array<std::string_view, 3> engine_endings{".engine", ".plan", ".trt"};
  try {
    return onnx::read_model(path);
  } catch (const Error&) {
    if (std::ranges::count(engine_endings, path.extension().string()) == 0) throw;
    fail(
        "'{}' is neither a pointmill engine file nor an ONNX model; if another runtime made it, "
        "give 'pointmill build' the ONNX model instead",
        path.string());
  }
}

std::filesystem::path find_model_file(const std::filesystem::path& path) {
  std::error_code ignored;  // Reading the file reports it.
  auto file = std::filesystem::is_directory(path, ignored) ? only_model_in(path) : path;
  if (is_engine_file(file)) {
    fail(
        "'{}' is an engine file, whose weights are already rewritten and rounded; this needs the "
        "FP32 ONNX model that it was built from",
        file.string());
  }
  return file;
}

std::filesystem::path find_onnx_file(const std::filesystem::path& path) {
  auto file = find_model_file(path);
  if (is_checkpoint(file)) {
    fail(
        "'{}' is a checkpoint or an archive, not an ONNX model; export the network to ONNX, with "
        "torch.onnx.export for PyTorch",
        file.string());
  }
  return file;
}

Program import_model(const std::filesystem::path& path, std::vector<std::string>* notes,
                     std::string* signature) {
  const std::filesystem::path file = find_model_file(path);
  if (std::vector<std::string> unwanted; is_checkpoint(file)) {
    return families::import_checkpoint(file, notes != nullptr ? *notes : unwanted);
  }
  onnx::Model model = read_onnx(file);
  try {
    onnx::inline_functions(model);
    std::vector<std::string> found;
    lifting::Layout layout;
    Program program = lifting::lift(model, found, &layout);
    if (signature != nullptr) {
      *signature = write_signature(signature_of(model.graph, layout, found.empty()));
    }
    if (has_16_bits(model.graph)) {
      found.emplace_back(
          "the model has 16-bit types; its weights are taken as stored, and its data is rounded "
          "only as the chosen precision does");
    }
    if (notes != nullptr) notes->insert(notes->end(), found.begin(), found.end());
    return program;
  } catch (const Error& error) {
    fail("cannot compile '{}': {}{}", file.string(), error.what(),
         picks_points(model.graph, error.what())
             ? ". If the network samples or groups points, as PointNet++ and DGCNN do, an export "
               "freezes or unrolls that: give pointmill its checkpoint instead"
             : "");
  }
}

}  // namespace pointmill

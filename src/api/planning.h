#pragma once

// The steps from an ONNX model to a plan, which loading, building and exporting share.

#include <filesystem>
#include <optional>

#include "engine/build.h"
#include "precision/search.h"
#include "recipe/recipe.h"

namespace pointmill {

/// A model after the passes.
struct Source : Blueprint {
  MultiplyAdds before;
};
Source read_source(const std::filesystem::path& model, const EngineOptions& options);
Source source_of(const Program& program, const EngineOptions& options);

/// The one that is named, or the model's own if there are scans to cut. A preset waits for those.
std::optional<RecipeData> recipe_to_build_with(const Source& source, const BuildOptions& options);

/// For a Q/DQ model: what `adopt_quantization` makes of it on a device that has been resolved.
/// Under a forced precision all of its rounding is simulated.
Program quantized_for(const Program& program, const EngineOptions& options,
                      std::vector<std::string>& notes);

/// Throws if there is data, a plan or a pin. `because` says why the precisions are already chosen.
void refuse_planning(const BuildOptions& options, const std::string& because);

void check_without_data(const BuildOptions& options);

/// The saved plan, if there is one, and the pins.
Plan starting_plan(const Program& program, const BuildOptions& options);

/// Gives a precision to each layer that has none.
void fill_without_data(Plan& plan, const EngineOptions& options, bool has_plan);

using Searcher =
    std::function<Found(Plan calibrated, const Samples& held_out, const SearchOptions& options)>;

/// Calibrates, and then searches. Sets the default recipe if there is a scan and no other.
Found search_with_data(const Program& program, const Plan& given, const BuildOptions& options,
                       std::optional<RecipeData>& recipe, const Searcher& searcher);

/// The layers of a planned program.
std::vector<LayerReport> layers_of(const Program& planned, const std::string& reason);

}  // namespace pointmill

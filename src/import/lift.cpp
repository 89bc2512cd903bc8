#include "import/lift.h"

#include <algorithm>
#include <iterator>

#include "base/fail.h"
#include "import/literal_counts.h"
#include "import/movement.h"
#include "import/scope.h"
#include "interpreter/allowance.h"
#include "onnx/types.h"
#include "program/rewrite.h"

namespace pointmill::lifting {
namespace {

constexpr int oldest_opset = 11;
constexpr int many_windows = 101;              // A prime, so that no reshape fits by chance.
constexpr std::size_t max_written_sizes = 32;  // Each costs a walk over the model.

Lifted whole_output(const Value& value, Lifting& lifting) {
  if (!value.numbered_by.empty()) {
    fail("'{}' numbers the points or clouds, so the result depends on point order or mixes clouds",
         value.numbered_by);
  }
  const Lifted tensor = value.lift(lifting);
  require_whole(tensor);
  Lifted output = settle_copies(tensor, count_from(0, tensor.rank()));
  const Axis factors = flatten(output.axes);
  if (merge(only(Role::point, factors)).size() > 1) {
    fail("it puts the points in another order, so it depends on point order");
  }
  if (merge(only(Role::cloud, factors)).size() > 1)
    fail("it reorders the batch, which mixes clouds");
  return output;
}

/// Sets the layout's outputs. Throws a Refusal if the model does not lift with it.
Program lift_with(const onnx::Model& model, Layout& layout) {
  const interpreter::Allowance allowance;
  Lifting lifting{layout.clouds, layout.points};
  Walk walk{model, lifting};
  // The model outlives the scope, so this pointer owns nothing.
  Scope scope(walk, {std::shared_ptr<void>(), &model.graph});
  const std::vector<onnx::ValueInfo> inputs = data_inputs(model.graph);
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    const Axis factors = flatten(layout.inputs[input]);
    const std::int64_t channels = size_of(only(Role::channel, factors));
    if (channels > max_channels) {
      walk.refuse(scope.describe(inputs[input].name), VariesByPoint("it has too many channels"));
    }
    const ValueId value = lifting.builder.input(inputs[input].name,
                                                has(Role::point, factors) ? point_rows : cloud_rows,
                                                static_cast<int>(channels));
    scope.define(inputs[input].name,
                 {inputs[input].type, Lifted{&lifting, layout.inputs[input], value}});
  }
  for (const onnx::ValueInfo& output : model.graph.outputs) {
    const Value& value = scope.get(output.name);
    try {
      const Lifted whole = whole_output(value, lifting);
      lifting.builder.output(output.name, dense(whole));
      layout.outputs.emplace_back(size_in_bits(output.type) > 0 ? output.type : value.type,
                                  whole.axes);
    } catch (const Error& error) {
      walk.refuse(scope.describe(output.name), error);
    }
  }
  // Most of the arithmetic on sizes turns out to serve shapes only.
  return keep_needed(lifting.builder.finish(), {});
}

bool pools(const Program& program) {
  return std::ranges::count(program.operations, OpKind::reduce, &Operation::kind) > 0;
}

bool has_layers(const onnx::Model& model) {
  return std::ranges::any_of(model.graph.nodes, [](const onnx::Node& node) {
    return node.type.starts_with("Conv") || node.type == "MatMul" || node.type == "Gemm" ||
           node.type == "Einsum";
  });
}

/// A program, and the layout that its graph was followed in.
struct Lifts {
  Program program;
  Layout layout;
};

Program noted(Lifts found, std::vector<std::string>& notes, Layout* layout) {
  if (const Extent points = found.layout.points; !points.dynamic) {
    std::ranges::move(literal_counts(found.program, points.size), std::back_inserter(notes));
  }
  if (layout != nullptr) *layout = std::move(found.layout);
  return std::move(found.program);
}

/// Tries layouts, and remembers why they failed.
class Search {
 public:
  explicit Search(const onnx::Model& model) : model_(model) {}

  /// With dynamic axes at these extents. A graph may have a batch of 1 written into its shapes
  /// though its input says otherwise, so that is tried where the shapes do not fit.
  std::optional<Lifts> run(Extent points) {
    shapes_misfit_ = false;
    std::optional<Lifts> found = run(any_number_of_clouds, points);
    if (found || !shapes_misfit_) return found;
    shapes_misfit_ = false;
    return run(Extent{}, points);
  }

  bool shapes_misfit() const { return shapes_misfit_; }

  /// A refusal that hints at a wrong layout says least. Of the others, the likeliest layout's wins.
  std::string reason() const {
    auto best = std::ranges::find(refusals_, Refusal::Kind::other, &Refusal::kind);
    if (best == refusals_.end()) best = std::ranges::max_element(refusals_, {}, &Refusal::progress);
    std::string text = best->message;
    for (const auto& [extent, name] : {std::pair(any_number_of_points, "<points>"),
                                       std::pair(any_number_of_clouds, "<batch>")}) {
      for (const char* end : {",", "]"}) {
        for (const char* start : {"[", " "}) {
          const std::string size = fmt::format("{}{}{}", start, extent.size, end);
          for (auto at = text.find(size); at != std::string::npos; at = text.find(size)) {
            text.replace(at + 1, size.size() - 2, name);
          }
        }
      }
    }
    return text;
  }

 private:
  std::optional<Lifts> run(Extent clouds, Extent points) {
    std::optional<Program> found;
    Layout chosen;
    std::int64_t fewest_refused = INT64_MAX;
    for (Layout& layout : possible_layouts(data_inputs(model_.graph), clouds, points)) {
      if (found && (layout.channels > chosen.channels || layout.point_axis == chosen.point_axis)) {
        continue;
      }
      // Only weights show that a likelier reading was wrong, and not rightly refused.
      if (layout.channels > fewest_refused && !has_layers(model_)) continue;
      try {
        Program program = lift_with(model_, layout);
        if (!found) {
          found = std::move(program);
          chosen = layout;
        } else if (pools(*found) || pools(program)) {
          fail(
              "axis {} and axis {} of the input have the same size, and either could be the "
              "points; export the model with a dynamic or different number of points",
              chosen.point_axis, layout.point_axis);
        }
      } catch (const Refusal& refusal) {
        shapes_misfit_ |= refusal.kind == Refusal::Kind::shapes;
        if (refusal.kind == Refusal::Kind::other) {
          fewest_refused = std::min(fewest_refused, layout.channels);
        }
        refusals_.push_back(refusal);
      }
    }
    if (!found) return {};
    return Lifts{std::move(*found), std::move(chosen)};
  }

  const onnx::Model& model_;
  std::vector<Refusal> refusals_;
  bool shapes_misfit_ = false;
};

/// The pooling windows and the entries of constant shapes, the largest first.
std::vector<std::int64_t> written_sizes(const onnx::Model& model) {
  std::set<std::int64_t> sizes;
  const auto add = [&](const Integers& numbers) {
    for (const std::int64_t size : numbers) {
      if (size > 1 && size < any_number_of_points.size) sizes.insert(size);
    }
  };
  const auto add_if_shape = [&](const onnx::StoredTensor& tensor) {
    const bool is_short =
        tensor.shape.empty() || (tensor.shape.size() == 1 && tensor.shape[0] <= 8);
    if (tensor.type == onnx::DataType::int64 && is_short) {
      add(interpreter::load(tensor, model.folder).integers());
    }
  };
  std::ranges::for_each(model.graph.initializers, add_if_shape);
  for (const onnx::Node& node : model.graph.nodes) {
    if (node.type.ends_with("Pool")) add(node.integers("kernel_shape"));
    if (node.type != "Constant") continue;
    for (const onnx::Attribute& value : node.attributes) {
      add(value.integers);
      if (value.tensor) add_if_shape(*value.tensor);
    }
  }
  std::vector<std::int64_t> largest(sizes.rbegin(), sizes.rend());
  largest.resize(std::min(largest.size(), max_written_sizes));
  return largest;
}

}  // namespace

Program lift(const onnx::Model& model, std::vector<std::string>& notes, Layout* layout) {
  if (model.opset < oldest_opset) {
    fail("it uses opset {}; export it with opset {} or later", model.opset, oldest_opset);
  }
  // A later one may have given an operator an attribute that would be passed over.
  if (model.opset > onnx::latest_opset) {
    fail("it uses opset {}; export it with opset {} or earlier, or update pointmill", model.opset,
         onnx::latest_opset);
  }
  Search search(model);
  if (std::optional<Lifts> found = search.run(any_number_of_points)) {
    return noted(std::move(*found), notes, layout);
  }
  // A point axis may be declared dynamic, yet have its size written into a pooling window, a Tile
  // or a Reshape. That is so if the graph works at that size, and its shapes do not fit a multiple.
  if (search.shapes_misfit()) {
    for (const std::int64_t size : written_sizes(model)) {
      std::optional<Lifts> found = Search(model).run(Extent{size});
      Search many(model);
      if (found && !many.run(Extent{many_windows * size}) && many.shapes_misfit()) {
        return noted(std::move(*found), notes, layout);
      }
    }
  }
  throw Error(search.reason());
}

}  // namespace pointmill::lifting

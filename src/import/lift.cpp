#include "import/lift.h"

#include <algorithm>

#include "base/fail.h"
#include "import/layouts.h"
#include "import/movement.h"
#include "import/scope.h"
#include "program/rewrite.h"

namespace pointmill::lifting {
namespace {

constexpr int oldest_opset = 11;
constexpr int many_windows = 101;  // A prime, so that no reshape fits by chance.

ValueId output_value(const Value& value, Lifting& lifting) {
  if (!value.numbered_by.empty()) {
    fail("'{}' numbers the points or clouds, so the result depends on point order or mixes clouds",
         value.numbered_by);
  }
  const Lifted tensor = value.lift(lifting);
  require_whole(tensor);
  const Lifted output = settle_copies(tensor, count_from(0, tensor.rank()));
  const Axis factors = flatten(output.axes);
  if (merge(only(Role::point, factors)).size() > 1) {
    fail("it puts the points in another order, so it depends on point order");
  }
  if (merge(only(Role::cloud, factors)).size() > 1)
    fail("it reorders the batch, which mixes clouds");
  return dense(output);
}

/// Throws a Refusal if the model does not lift with this layout.
Program lift_with(const onnx::Model& model, const Layout& layout) {
  Lifting lifting{layout.clouds, layout.points};
  Walk walk{model, lifting};
  // The model outlives the scope, so this pointer owns nothing.
  Scope scope(walk, {std::shared_ptr<void>(), &model.graph}, model.opset);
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
      lifting.builder.output(output.name, output_value(value, lifting));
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

/// Tries layouts, and remembers why they failed.
class Search {
 public:
  explicit Search(const onnx::Model& model) : model_(model) {}

  /// With dynamic axes at these extents. A graph may have a batch of 1 written into its shapes
  /// though its input says otherwise, so that is tried where the shapes do not fit.
  std::optional<Program> run(Extent points) {
    shapes_misfit_ = false;
    std::optional<Program> program = run(any_number_of_clouds, points);
    if (program || !shapes_misfit_) return program;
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
  std::optional<Program> run(Extent clouds, Extent points) {
    std::optional<Program> found;
    Layout chosen;
    for (const Layout& layout : possible_layouts(data_inputs(model_.graph), clouds, points)) {
      if (found && (layout.channels > chosen.channels || layout.point_axis == chosen.point_axis)) {
        continue;
      }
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
        refusals_.push_back(refusal);
      }
    }
    return found;
  }

  const onnx::Model& model_;
  std::vector<Refusal> refusals_;
  bool shapes_misfit_ = false;
};

std::set<std::int64_t> pooling_windows(const onnx::Graph& graph) {
  std::set<std::int64_t> sizes;
  for (const onnx::Node& node : graph.nodes) {
    if (!node.type.ends_with("Pool")) continue;
    for (const std::int64_t size : node.integers("kernel_shape")) {
      if (size > 1 && size < any_number_of_points.size) sizes.insert(size);
    }
  }
  return sizes;
}

}  // namespace

Program lift(const onnx::Model& model) {
  if (model.opset < oldest_opset) {
    fail("it uses opset {}; export it with opset {} or later", model.opset, oldest_opset);
  }
  Search search(model);
  if (std::optional<Program> program = search.run(any_number_of_points)) return std::move(*program);
  // A point axis may be declared dynamic, yet pooled by a window that was meant to cover it. That
  // is so if the graph works for one window of points, and its shapes do not fit many.
  if (search.shapes_misfit()) {
    for (const std::int64_t window : pooling_windows(model.graph)) {
      std::optional<Program> program = Search(model).run(Extent{window});
      Search many(model);
      if (program && !many.run(Extent{many_windows * window}) && many.shapes_misfit()) {
        return std::move(*program);
      }
    }
  }
  throw Error(search.reason());
}

}  // namespace pointmill::lifting

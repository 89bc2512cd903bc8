#include "interpreter/window.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/fail.h"
#include "interpreter/tensor.h"

namespace pointmill::interpreter {
namespace {

/// `lowest` is also the default.
std::int64_t entry(const onnx::Node& node, std::string_view name, std::size_t index,
                   std::int64_t lowest) {
  const Integers values = node.integers(name);
  if (values.empty()) return lowest;
  if (index >= values.size() || values[index] < lowest || values[index] > INT32_MAX) {
    fail("its {} are malformed", name);
  }
  return values[index];
}

/// The size of a ConvTranspose's result along an axis. It sets the padding that this implies.
std::int64_t fit_transposed(const onnx::Node& node, Window& window, std::size_t at,
                            std::size_t axes) {
  if (window.size > INT32_MAX) throw ShapeError("its input is too large");
  const std::int64_t full =
      (window.size - 1) * window.stride + window.span() + entry(node, "output_padding", at, 0);
  const std::string automatic = node.text("auto_pad", "");
  const std::size_t given = node.integers("output_shape").size();
  if (given == 0 && !automatic.starts_with("SAME")) return full - window.before - window.after;
  const std::int64_t size = given == 0
                                ? window.size * window.stride
                                : entry(node, "output_shape", at + (given > axes ? 2 : 0), 0);
  window.before =
      (std::max<std::int64_t>(full - size, 0) + (automatic == "SAME_UPPER" ? 0 : 1)) / 2;
  return size;
}

std::int64_t place_of(const Window& window, std::int64_t index, std::int64_t tap) {
  const std::int64_t distance = index - window.index(0, tap);
  return distance % window.stride == 0 ? distance / window.stride : -1;
}

}  // namespace

std::int64_t Window::count() const {
  const std::int64_t room = before + size + after - span() + (rounds_up ? stride - 1 : 0);
  if (room < 0) throw ShapeError("its kernel is larger than its input");
  const std::int64_t last = room / stride;
  return rounds_up && last * stride >= before + size ? last : last + 1;
}

Window window_along(const onnx::Node& node, const Shape& shape, const Shape& kernel,
                    std::size_t at) {
  if (shape.size() != kernel.size() + 2) fail("its kernel and its input differ in rank");
  Window window{shape[at + 2],
                kernel[at],
                entry(node, "strides", at, 1),
                entry(node, "dilations", at, 1),
                entry(node, "pads", at, 0),
                entry(node, "pads", at + kernel.size(), 0),
                node.integer("ceil_mode", 0) != 0};
  if (window.kernel < 1 || window.kernel > INT32_MAX) fail("its kernel is malformed");
  const std::string automatic = node.text("auto_pad", "");
  if (automatic == "VALID") {
    window.before = window.after = 0;
    // ONNX's text drops the last, partial window, and its shape inference keeps it.
    if (window.rounds_up && (window.size - window.span()) % window.stride != 0) {
      throw Unsupported(
          "runtimes disagree on ceil_mode with auto_pad VALID; remove one of the two attributes");
    }
  }
  if (automatic.starts_with("SAME")) {
    const std::int64_t reach = round_up(window.size, window.stride) - window.stride + window.span();
    const std::int64_t padding = std::max<std::int64_t>(reach - window.size, 0);
    window.before = (padding + (automatic == "SAME_LOWER" ? 1 : 0)) / 2;
    window.after = padding - window.before;
  }
  return window;
}

std::int64_t groups_of(const onnx::Node& node, const Shape& input, const Shape& weights) {
  const std::int64_t groups = node.integer("group", 1);
  if (input.size() < 3 || weights.size() != input.size() || groups < 1 ||
      weights[0] % groups != 0 ||
      input[1] != (node.is("ConvTranspose") ? weights[0] : element_count({weights[1], groups}))) {
    throw ShapeError(fmt::format("weights of shape {} do not fit shape {}", to_string(weights),
                                 to_string(input)));
  }
  return groups;
}

Sliding::Sliding(const onnx::Node& node, const Shape& shape, const Shape& kernel)
    : transposed(node.is("ConvTranspose")) {
  if (kernel.empty()) fail("its kernel is malformed");
  for (std::size_t at = 0; at < kernel.size(); ++at) {
    Window& window = windows.emplace_back(window_along(node, shape, kernel, at));
    places.push_back(transposed ? fit_transposed(node, window, at, kernel.size()) : window.count());
  }
}

Integers Sliding::sources(std::int64_t first, std::int64_t count) const {
  Integers sources(count, 0);
  Integers place(count);
  std::int64_t inner = element_count(places);
  for (std::size_t axis = 0; axis < windows.size(); ++axis) {
    const Window& window = windows[axis];
    inner /= places[axis];
    for (std::int64_t at = 0; at < count; ++at) place[at] = (first + at) / inner % places[axis];
    Integers next = allocate<std::int64_t>({std::ssize(sources), window.kernel});
    std::int64_t* out = next.data();
    for (auto outer = sources.begin(); outer != sources.end(); outer += count) {
      for (std::int64_t tap = 0; tap < window.kernel; ++tap) {
        for (std::int64_t at = 0; at < count; ++at) {
          const std::int64_t index =
              transposed ? place_of(window, place[at], tap) : window.index(place[at], tap);
          const bool inside = outer[at] >= 0 && index >= 0 && index < window.size;
          *out++ = inside ? outer[at] * window.size + index : -1;
        }
      }
    }
    sources = std::move(next);
  }
  return sources;
}

}  // namespace pointmill::interpreter

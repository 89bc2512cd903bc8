// A chart as SVG. Its colours come from the page's style.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "study/document.h"
#include "study/text.h"

namespace pointmill::studies {
namespace {

constexpr double width = 960;
constexpr double left = 250;   // Room for the labels.
constexpr double right = 890;  // And for a value after the longest bar.
constexpr double top = 46;     // And for the legend, and the budget's name.
constexpr double line_height = 22;
constexpr std::size_t longest_label = 32;
constexpr double most_decades = 6;

class Axis {
 public:
  explicit Axis(const Chart& chart) : logarithmic_(chart.logarithmic) {
    std::vector<double> values;
    const auto take = [&](std::optional<double> value) {
      if (value && *value > 0 && std::isfinite(*value)) values.push_back(*value);
    };
    take(chart.budget);
    for (const Chart::Line& line : chart.lines) std::ranges::for_each(line.values, take);
    if (values.empty()) values.push_back(1);
    const auto [least, most] = std::ranges::minmax(values);
    if (logarithmic_) {
      end_ = std::ceil(std::log10(most));
      start_ = std::clamp(std::floor(std::log10(least)), end_ - most_decades, end_ - 1);
      return;
    }
    step_ = std::pow(10, std::floor(std::log10(most / 2)));
    for (const double factor : {2.0, 2.5, 2.0}) step_ *= most / step_ > 7 ? factor : 1;
    end_ = std::ceil(most / step_) * step_;
  }

  /// What is off the axis, such as 0 on a logarithmic one, is at its end.
  double place(double value) const {
    const double position = logarithmic_ ? std::log10(value) : value;
    return std::lerp(left, right, std::clamp((position - start_) / (end_ - start_), 0.0, 1.0));
  }

  std::vector<double> ticks() const {
    std::vector<double> values;
    for (int i = 0; i <= std::lround((end_ - start_) / step_); ++i) {
      values.push_back(logarithmic_ ? std::pow(10, start_ + i) : i * step_);
    }
    return values;
  }

 private:
  bool logarithmic_;
  double start_ = 0;
  double end_ = 1;
  double step_ = 1;
};

std::string text_at(double x, double y, std::string_view anchor, std::string_view style,
                    std::string_view text) {
  return fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="{}" class="{}">{}</text>)", x, y,
                     anchor, style, escape_html(text));
}

std::string rule(double x1, double y1, double x2, double y2, std::string_view style = "grid") {
  return fmt::format(R"(<line x1="{:.1f}" y1="{}" x2="{:.1f}" y2="{}" class="{}"/>)", x1, y1, x2,
                     y2, style);
}

// Each series has a shape as well as a colour.
std::string marker(double x, double y, std::size_t series) {
  constexpr std::array shapes{"m-5 0a5 5 0 0 0 10 0a5 5 0 0 0-10 0", "m-6 0l6 6 6-6-6-6z",
                              "m-4-4h8v8h-8z"};
  return fmt::format(R"(<path d="M{:.1f} {}{}" class="s{}"/>)", x, y, shapes.at(series), series);
}

// Names differ most at their ends.
std::string shortened(std::string_view label) {
  std::string text = printable(label);
  if (characters(text) <= longest_label) return text;
  text.erase(0, text.size() - std::min(text.size(), 4 * longest_label));
  while (characters(text) >= longest_label || characters(text.substr(0, 1)) == 0) text.erase(0, 1);
  return "…" + text;
}

std::string draw(const Chart& chart, const Axis& axis, const Chart::Line& line, double y) {
  std::string svg = text_at(left - 14, y, "end", "label", shortened(line.label));
  if (chart.logarithmic) svg += rule(left, y, right, y);
  for (std::size_t series = 0; series < line.values.size(); ++series) {
    const std::optional<double>& value = line.values[series];
    if (!value) continue;
    const double x = axis.place(*value);
    svg += chart.logarithmic
               ? marker(x, y, series)
               : fmt::format(R"(<rect x="{}" y="{}" width="{:.1f}" height="14" class="s{}"/>)",
                             left, y - 7, x - left, series);
    if (chart.shows_values) svg += text_at(x + 10, y, "start", "value", figure(*value));
  }
  if (!line.remark.empty()) svg += text_at(right + 10, y, "start", "bad", line.remark);
  return svg + "\n";
}

}  // namespace

std::string to_svg(const Chart& chart) {
  const Axis axis(chart);
  const double bottom = top + line_height * static_cast<double>(chart.lines.size());
  std::string svg = fmt::format(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="{}">)", width,
                                bottom + 26, escape_html(chart.title));
  for (std::size_t series = 0; series < chart.series.size(); ++series) {
    const double x = left + 6 + 170 * static_cast<double>(series);
    svg += marker(x, 12, series) + text_at(x + 12, 12, "start", "label", chart.series[series]);
  }
  for (const double tick : axis.ticks()) {
    const double x = axis.place(tick);
    svg += rule(x, top, x, bottom) +
           text_at(x, bottom + 14, "middle", "muted",
                   fmt::format("{}{:g}", chart.logarithmic && x < left + 1 ? "≤" : "", tick));
  }
  if (chart.budget) {
    const double x = axis.place(*chart.budget);
    svg += rule(x, top - 2, x, bottom, "bad") + text_at(x, top - 11, "middle", "bad", "budget");
  }
  for (double y = top - line_height / 2; const Chart::Line& line : chart.lines) {
    svg += draw(chart, axis, line, y += line_height);
  }
  return svg + "</svg>\n";
}

}  // namespace pointmill::studies

#include <fmt/core.h>

#include <array>

#include "study/document.h"
#include "study/text.h"

namespace pointmill::studies {
namespace {

constexpr std::string_view head = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --page: #fff; --ink: #1d232b; --faint: #626c79; --rule: #dfe3e8;
  --band: #f3f5f8; --bad: #b3261e; --s0: #1f66b3; --s1: #d1700a; --s2: #14855f; }
@media (prefers-color-scheme: dark) {
  :root { --page: #14171c; --ink: #e4e8ed; --faint: #9aa4b1; --rule: #333a44; --band: #1e232b;
    --bad: #ff8a80; --s0: #6db0f5; --s1: #f5a54a; --s2: #4fcf9f; }
}
body { margin: 0 auto; padding: 2rem 1.25rem 4rem; max-width: 76rem; background: var(--page);
  color: var(--ink); font: 16px/1.5 system-ui, sans-serif; }
h1 { margin: 0 0 .25rem; font-size: 1.7rem; line-height: 1.25; }
h2 { margin: 2.5rem 0 .5rem; font-size: 1.2rem; }
h1, p, li { overflow-wrap: anywhere; }
p, ul { max-width: 56rem; }
ul { padding-left: 1.25rem; }
li { margin: .3rem 0; }
.strong { padding: .75rem 1rem; max-width: none; border-left: 4px solid var(--s0);
  background: var(--band); font-size: 1.25rem; font-weight: 600; }
.wide { margin: 1rem 0; overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-size: .875rem; }
th, td { padding: .3rem .55rem; border-bottom: 1px solid var(--rule); text-align: left; }
td:first-child { min-width: 11.5rem; overflow-wrap: anywhere; }
thead th { border-bottom-color: var(--faint); vertical-align: bottom; line-height: 1.25; }
tbody th { background: var(--band); }
.number { text-align: right; font-variant-numeric: tabular-nums; }
td.number { white-space: nowrap; }
td.number[colspan] { text-align: center; white-space: normal; }
.muted { color: var(--faint); }
.bad { color: var(--bad); }
figure.wide { margin: 2rem 0; }
figcaption { margin-bottom: .4rem; font-weight: 600; }
svg { display: block; width: 100%; min-width: 44rem; max-width: 60rem; font-size: 13px; }
svg text { fill: currentColor; dominant-baseline: central; }
svg .value { stroke: var(--page); stroke-width: 4px; paint-order: stroke; }
svg line { stroke: var(--rule); }
svg line.bad { stroke: var(--bad); stroke-dasharray: 4 3; }
.s0 { fill: var(--s0); } .s1 { fill: var(--s1); } .s2 { fill: var(--s2); }
</style>
)";

std::string as_html(const Heading& heading) {
  return fmt::format("<h2>{}</h2>\n", escape_html(heading.text));
}

std::string as_html(const Paragraph& paragraph) {
  return fmt::format("<p{}>{}</p>\n", paragraph.strong ? R"( class="strong")" : "",
                     escape_html(paragraph.text));
}

std::string as_html(const List& list) {
  std::string text = "<ul>\n";
  for (const std::string& item : list.items) text += "<li>" + escape_html(item) + "</li>\n";
  return text + "</ul>\n";
}

std::string write_cell(std::string_view tag, const Table::Cell& cell, const Table::Column& column) {
  constexpr std::array tones{"", " muted", " bad"};
  return fmt::format(R"(<{0} class="{1}{2}"{3}>{4}</{0}>)", tag, column.numeric ? "number" : "text",
                     tones[static_cast<std::size_t>(cell.tone)],
                     cell.span > 1 ? fmt::format(R"( colspan="{}")", cell.span) : "",
                     escape_html(cell.text));
}

std::string as_html(const Table& table) {
  std::string text = "<div class=\"wide\"><table>\n<thead><tr>";
  for (const Table::Column& column : table.columns)
    text += write_cell("th", {column.title}, column);
  text += "</tr></thead>\n<tbody>\n";
  for (const Table::Line& line : table.lines) {
    text += "<tr>";
    for (std::size_t column = 0; const Table::Cell& cell : line.cells) {
      text += write_cell(line.heading ? "th" : "td", cell, table.columns[column]);
      column += cell.span;
    }
    text += "</tr>\n";
  }
  return text + "</tbody>\n</table></div>\n";
}

std::string as_html(const Chart& chart) {
  return fmt::format("<figure class=\"wide\"><figcaption>{}</figcaption>\n{}</figure>\n",
                     escape_html(chart.title), to_svg(chart));
}

}  // namespace

std::string to_html(const Document& document) {
  std::string text = fmt::format("{0}<title>{1}</title>\n</head>\n<body>\n<h1>{1}</h1>\n", head,
                                 escape_html(document.title));
  for (const Block& block : document.blocks) {
    text += std::visit([](const auto& each) { return as_html(each); }, block);
  }
  return text + "</body>\n</html>\n";
}

}  // namespace pointmill::studies

#pragma once

// A report before it has a format. Every string is plain text, which a writer escapes.

#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace pointmill::studies {

struct Heading {
  std::string text;
};

struct Paragraph {
  std::string text;
  bool strong = false;
};

struct List {
  std::vector<std::string> items;
};

struct Table {
  struct Column {
    std::string title;
    bool numeric = true;
  };
  enum class Tone { plain, muted, bad };
  struct Cell {
    std::string text;
    Tone tone = Tone::plain;
    int span = 1;
  };
  struct Line {
    std::vector<Cell> cells;
    bool heading = false;
  };
  std::vector<Column> columns;
  std::vector<Line> lines;
};

/// A line for each label: a bar from 0, or else dots on a logarithmic axis. Markdown has no charts.
struct Chart {
  struct Line {
    std::string label;
    std::vector<std::optional<double>> values;  ///< One for each series.
    std::string remark;                         ///< Stands in for a value that is missing.
  };
  std::string title;
  bool logarithmic = false;
  std::vector<std::string> series;
  std::vector<Line> lines;
  std::optional<double> budget;
  bool shows_values = true;  ///< There is room only if a line has one.
};

using Block = std::variant<Heading, Paragraph, List, Table, Chart>;

struct Document {
  std::string title;
  std::vector<Block> blocks;
};

std::string to_markdown(const Document& document);
std::string to_html(const Document& document);
std::string to_svg(const Chart& chart);

}  // namespace pointmill::studies

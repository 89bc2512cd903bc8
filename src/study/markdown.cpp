#include <algorithm>
#include <cctype>

#include "study/document.h"
#include "study/text.h"

namespace pointmill::studies {
namespace {

std::string escape(std::string_view raw) {
  const std::string text = printable(raw);
  const auto in_word = [&](std::size_t i) {
    return i < text.size() && std::isalnum(static_cast<unsigned char>(text[i])) != 0;
  };
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    // Some readers take no backslash before these two.
    if (letter == '<' || letter == '&') {
      result += letter == '<' ? "&lt;" : "&amp;";
      continue;
    }
    const bool markup = std::string_view("\\`*[]|~$#@").find(letter) != std::string_view::npos;
    const bool emphasis = letter == '_' && !(in_word(i - 1) && in_word(i + 1));
    const bool link = text.compare(i, 3, "://") == 0 || (letter == '.' && result.ends_with("www"));
    if (markup || emphasis || link) result += '\\';
    result += letter;
  }
  return result;
}

std::string as_markdown(const Heading& heading) { return "## " + escape(heading.text) + "\n"; }

std::string as_markdown(const Paragraph& paragraph) {
  const std::string mark = paragraph.strong ? "**" : "";
  return mark + escape(paragraph.text) + mark + "\n";
}

std::string as_markdown(const List& list) {
  std::string text;
  for (const std::string& item : list.items) text += "- " + escape(item) + "\n";
  return text;
}

std::string as_markdown(const Table& table) {
  std::string text = "|";
  std::string rule = "|";
  for (const Table::Column& column : table.columns) {
    text += " " + escape(column.title) + " |";
    rule += column.numeric ? "--:|" : "---|";
  }
  text += "\n" + rule + "\n";
  for (const Table::Line& line : table.lines) {
    text += "|";
    for (const Table::Cell& cell : line.cells) {
      const std::string mark = line.heading ? "**" : "";
      text.append(" ").append(mark).append(escape(cell.text)).append(mark);
      for (int column = 0; column < cell.span; ++column) text += " |";
    }
    text += "\n";
  }
  return text;
}

std::string as_markdown(const Chart& /*chart*/) { return {}; }

}  // namespace

std::string to_markdown(const Document& document) {
  std::string text = "# " + escape(document.title) + "\n";
  for (const Block& block : document.blocks) {
    const std::string written =
        std::visit([](const auto& each) { return as_markdown(each); }, block);
    if (!written.empty()) text += "\n" + written;
  }
  return text;
}

}  // namespace pointmill::studies

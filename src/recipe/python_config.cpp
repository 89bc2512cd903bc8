#include "recipe/python_config.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <span>
#include <utility>

#include "base/fail.h"

namespace pointmill {
namespace {

using PythonKind = PythonValue::Kind;
using Entries = std::vector<PythonValue::Entry>;
using Tokens = std::span<const std::string_view>;

constexpr std::size_t most_config_bytes = 1 << 20;
constexpr std::size_t most_nesting = 32;

bool is_quote(char letter) { return letter == '"' || letter == '\''; }
bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_letter(char letter) {
  return letter == '_' || ((letter | ' ') >= 'a' && (letter | ' ') <= 'z');
}

/// Of the string, name, number or single sign that starts `rest`.
std::size_t token_size(std::string_view rest) {
  std::size_t size = 1;
  if (is_quote(rest[0])) {
    const std::string_view quote =
        rest.substr(0, rest.starts_with(std::string(3, rest[0])) ? 3 : 1);
    size = quote.size();
    while (size < rest.size() && !rest.substr(size).starts_with(quote)) {
      size += rest[size] == '\\' ? 2 : 1;
    }
    if (size >= rest.size()) fail("it ends inside a string");
    return size + quote.size();
  }
  const bool numeric =
      is_digit(rest[0]) || (rest[0] == '.' && rest.size() > 1 && is_digit(rest[1]));
  for (; (numeric || is_letter(rest[0])) && size < rest.size(); ++size) {
    const char next = rest[size];
    const bool is_exponent = (next == '-' || next == '+') && (rest[size - 1] | ' ') == 'e';
    if (!is_letter(next) && !is_digit(next) && !(numeric && (next == '.' || is_exponent))) break;
  }
  return size;
}

/// 1 for an opening bracket, and -1 for a closing one.
int nesting_of(std::string_view token) {
  if (token == "(" || token == "[" || token == "{") return 1;
  return token == ")" || token == "]" || token == "}" ? -1 : 0;
}

/// At each `separator` outside of brackets. There is no empty piece at the end.
std::vector<Tokens> split_at(Tokens tokens, std::string_view separator) {
  std::vector<Tokens> pieces;
  std::size_t first = 0;
  int depth = 0;
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    depth += nesting_of(tokens[at]);
    if (depth != 0 || tokens[at] != separator) continue;
    pieces.push_back(tokens.subspan(first, at - first));
    first = at + 1;
  }
  if (first < tokens.size()) pieces.push_back(tokens.subspan(first));
  return pieces;
}

/// Whether the first token is a bracket that the last one closes.
bool is_bracketed(Tokens tokens) {
  int depth = 0;
  const auto end = std::ranges::find_if(
      tokens, [&](std::string_view token) { return (depth += nesting_of(token)) == 0; });
  return tokens.size() > 1 && end == tokens.end() - 1;
}

PythonValue with_entries(PythonKind kind, Entries entries) {
  return {.kind = kind, .entries = std::make_shared<const Entries>(std::move(entries))};
}

class ConfigReader {
 public:
  PythonValue read(std::string_view rest) {
    std::vector<std::string_view> statement;
    std::size_t depth = 0;
    bool indented = false;
    while (!rest.empty()) {
      const char first = rest[0];
      std::size_t size = 1;
      if (first == '#' || first == '\\') {
        size = std::min(rest.find('\n'), rest.size() - 1) + (first == '\\' ? 1 : 0);
      } else if (first == '\n' && depth == 0) {
        for (const Tokens piece : split_at(statement, ";")) follow(piece, indented);
        statement.clear();
        indented = rest.substr(1).starts_with(' ') || rest.substr(1).starts_with('\t');
      } else if (first > ' ') {
        size = token_size(rest);
        depth += nesting_of(statement.emplace_back(rest.substr(0, size)));
        if (depth > most_nesting) fail("its brackets do not match, or are nested too deeply");
      }
      rest.remove_prefix(size);
    }
    if (depth > 0) fail("it ends inside brackets");
    Entries entries;
    for (const auto& [name, value] : names_) entries.push_back({std::string(name), value});
    return with_entries(PythonKind::dict, std::move(entries));
  }

 private:
  void follow(Tokens statement, bool conditional) {
    if (statement.empty()) return;
    if (!conditional && statement.size() > 2 && statement[1] == "=") {
      names_[statement[0]] = evaluate(statement.subspan(2));
      return;
    }
    // Such as `data["val"]["transform"].pop()`, `if small: size = 0.1` or `del model["backbone"]`.
    for (const Tokens piece : split_at(statement, ":")) {
      const std::size_t target = piece.size() > 1 && piece[0] == "del" ? 1 : 0;
      if (!piece.empty()) names_[piece[target]] = {PythonKind::computed};
    }
  }

  PythonValue evaluate(Tokens tokens) const {
    if (tokens.size() == 1) return evaluate_token(tokens[0]);
    if (tokens.size() == 2 && tokens[0] == "-") {
      const PythonValue value = evaluate_token(tokens[1]);
      if (value.kind == PythonKind::number) return {value.kind, -value.number};
    }
    if (tokens.size() > 2 && tokens[0] == "dict" && tokens[1] == "(" &&
        is_bracketed(tokens.subspan(1))) {
      return evaluate_dict(tokens.subspan(2, tokens.size() - 3), "=");
    }
    if (!is_bracketed(tokens)) return {PythonKind::computed};
    const Tokens inner = tokens.subspan(1, tokens.size() - 2);
    if (tokens[0] == "{") return evaluate_dict(inner, ":");
    const std::vector<Tokens> pieces = split_at(inner, ",");
    if (tokens[0] == "(" && pieces.size() == 1 && inner.back() != ",") return evaluate(inner);
    Entries entries;
    for (const Tokens piece : pieces) entries.push_back({"", evaluate(piece)});
    return with_entries(PythonKind::list, std::move(entries));
  }

  PythonValue evaluate_dict(Tokens inner, std::string_view sign) const {
    Entries entries;
    for (const Tokens piece : split_at(inner, ",")) {
      if (piece.size() < 3 || piece[1] != sign) return {PythonKind::computed};
      std::string key = sign == "=" ? std::string(piece[0]) : evaluate_token(piece[0]).text;
      entries.push_back({std::move(key), evaluate(piece.subspan(2))});
    }
    return with_entries(PythonKind::dict, std::move(entries));
  }

  PythonValue evaluate_token(std::string_view token) const {
    constexpr std::size_t longest_text = 1024;
    if (token == "None") return {PythonKind::none};
    if (token == "True" || token == "False")
      return {PythonKind::boolean, token == "True" ? 1. : 0.};
    if (const auto named = names_.find(token); named != names_.end()) return named->second;
    if (is_quote(token[0]) && token.size() < longest_text &&
        !token.substr(1).starts_with(token[0]) && token.find('\\') == std::string_view::npos) {
      return {PythonKind::text, 0, std::string(token.substr(1, token.size() - 2))};
    }
    double number = 0;
    const auto [end, error] = std::from_chars(token.begin(), token.end(), number);
    if (is_letter(token[0]) || error != std::errc() || end != token.end()) {
      return {PythonKind::computed};
    }
    return {PythonKind::number, number};
  }

  std::map<std::string_view, PythonValue> names_;
};

}  // namespace

const std::vector<PythonValue::Entry>& PythonValue::items() const {
  static const Entries empty;
  return entries ? *entries : empty;
}

const PythonValue& PythonValue::operator[](std::string_view key) const {
  static const PythonValue absent;
  if (kind == Kind::computed) return *this;
  const auto found = std::ranges::find(items().rbegin(), items().rend(), key, &Entry::key);
  return kind == Kind::dict && found != items().rend() ? found->value : absent;
}

PythonValue parse_python_config(std::string_view text) {
  if (text.size() > most_config_bytes) fail("a config has {} bytes at most", most_config_bytes);
  return ConfigReader().read(std::string(text) + "\n\n");
}

}  // namespace pointmill

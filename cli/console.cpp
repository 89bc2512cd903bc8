#include "console.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <utility>

namespace pointmill::cli {
namespace {

constexpr const char* clear_line = "\r\033[K";

// A name from a file must not command the terminal.
bool is_control(unsigned char byte) { return byte < ' ' || byte == 127; }

}  // namespace

std::string printable(std::string name) {
  std::ranges::replace_if(name, is_control, '?');
  return name;
}

void tell(std::string_view kind, std::string_view text) noexcept {
  // It allocates nothing, since it also tells of a lack of memory.
  std::array<char, 4096> line{};
  std::size_t used = 0;
  for (const std::string_view part : {kind, {": "}, text, {"\n"}}) {
    for (const char byte : part) {
      if (used == line.size()) std::fwrite(line.data(), 1, std::exchange(used, 0), stderr);
      line[used++] = byte != '\n' && is_control(byte) ? '?' : byte;
    }
  }
  std::fwrite(line.data(), 1, used, stderr);
}

void tell_each(std::string_view kind, const std::vector<std::string>& texts) {
  for (const std::string& text : texts) tell(kind, text);
}

void tell_device(const Engine& engine) {
  tell("device", fmt::format("{} ({}), {}", to_string(engine.device()), engine.hardware(),
                             to_string(engine.precision())));
  tell_each("note", engine.notes());
}

Engine load_engine(const std::string& model, const EngineOptions& options) {
  Engine engine = Engine::load(model, options);
  tell_device(engine);
  return engine;
}

ProgressBar::ProgressBar(std::string title)
    : title_(std::move(title)), terminal_(isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() { hide(); }

void ProgressBar::hide() {
  if (std::exchange(drawn_, false)) std::fputs(clear_line, stderr);
}

void ProgressBar::show(double fraction) {
  using namespace std::chrono_literals;
  const auto now = Clock::now();
  if (fraction <= 0 || now - shown_ < (terminal_ ? 200ms : 5000ms)) return;
  shown_ = now;
  const double elapsed = std::chrono::duration<double>(now - start_).count();
  const std::string state =
      fmt::format("{:.0f}%, {:.0f} s left", 100 * fraction, elapsed * (1 - fraction) / fraction);
  if (!terminal_) return tell(title_, state);
  // With the title cut to 28 columns, the line never wraps on a terminal of 80.
  constexpr int width = 28;
  const std::string filled(static_cast<std::size_t>(fraction * width), '#');
  fmt::print(stderr, "{}{:.28} [{:<{}}] {}", clear_line, title_, filled, width, state);
  drawn_ = true;
}

}  // namespace pointmill::cli

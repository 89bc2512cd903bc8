#include "formats/text_encoding.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <memory>

#include "base/fail.h"

namespace pointmill {
namespace {

constexpr std::size_t sampled_bytes = 4096;
constexpr std::size_t piece_size = 16 << 20;

bool is_text_byte(unsigned char byte) {
  constexpr unsigned char end_of_file = 26;  // DOS programs end a file so.
  return byte >= ' ' || (byte >= '\t' && byte <= '\r') || byte == end_of_file;
}

struct Encoding {
  const char* name;
  std::size_t unit;
  std::size_t low_byte;
};

// A byte order mark is no proof: one binary file of floats in 30,000 starts with the same bytes.
const Encoding* find_wide_encoding(std::string_view file) {
  static constexpr std::array encodings{Encoding{"UTF-16LE", 2, 0}, Encoding{"UTF-16BE", 2, 1},
                                        Encoding{"UTF-32LE", 4, 0}, Encoding{"UTF-32BE", 4, 3}};
  for (const Encoding& encoding : encodings) {
    const std::size_t units = std::min(file.size(), sampled_bytes) / encoding.unit;
    std::size_t ascii = 0;
    for (std::size_t index = 0; index < units; ++index) {
      const std::string_view unit = file.substr(index * encoding.unit, encoding.unit);
      const auto low = static_cast<unsigned char>(unit[encoding.low_byte]);
      ascii +=
          low < 127 && is_text_byte(low) && std::ranges::count(unit, 0) + 1 == std::ssize(unit);
    }
    if (ascii * 4 > units * 3) return &encoding;
  }
  return nullptr;
}

/// Calls `take` with each piece of the text in UTF-8.
void convert(std::string_view file, const Encoding& encoding,
             const std::function<void(std::string_view)>& take) {
  const iconv_t opened = iconv_open("UTF-8", encoding.name);
  if (reinterpret_cast<std::intptr_t>(opened) == -1) {
    fail("this system cannot convert {}; save it as UTF-8", encoding.name);
  }
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  std::string piece(std::min(piece_size, 2 * file.size()), '\0');
  char* from = const_cast<char*>(file.data());  // It is only read.
  for (std::size_t left = file.size(); left > 0;) {
    char* to = piece.data();
    std::size_t room = piece.size();
    if (iconv(opened, &from, &left, &to, &room) == static_cast<std::size_t>(-1) && errno != E2BIG) {
      fail("its {} text is damaged at byte {}; save it again", encoding.name, file.size() - left);
    }
    take({piece.data(), to});
  }
}

}  // namespace

bool is_text(std::string_view file) {
  return std::ranges::all_of(file.substr(0, sampled_bytes), is_text_byte);
}

std::string_view without_byte_order_mark(std::string_view file) {
  while (file.starts_with("\xEF\xBB\xBF")) file.remove_prefix(3);
  return file;
}

std::string_view as_plain_text(std::string_view file, PointTable& owner) {
  std::size_t size = 0;
  const auto measure = [&](std::string_view piece) {
    size += piece.size();
    owner.release();
  };
  if (const Encoding* encoding = find_wide_encoding(file)) {
    convert(file, *encoding, measure);
    const std::span<char> text = owner.allocate(size);
    size = 0;
    convert(file, *encoding, [&](std::string_view piece) {
      std::ranges::copy(piece, text.data() + size);
      measure(piece);
    });
    file = {text.data(), size};
  }
  const std::string_view start = file.substr(0, sampled_bytes);
  if (!is_text(start) || std::ranges::count(start, '\n') > 0 ||
      std::ranges::count(start, '\r') == 0) {
    return file;
  }
  const std::span<char> text = owner.allocate(file.size());
  for (size = 0; size < file.size();) {
    const std::string_view piece = file.substr(size, piece_size);
    std::ranges::replace_copy(piece, text.data() + size, '\r', '\n');
    measure(piece);
  }
  return {text.data(), size};
}

}  // namespace pointmill

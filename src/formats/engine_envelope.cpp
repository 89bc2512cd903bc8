#include "formats/engine_envelope.h"

#include <algorithm>

#include "base/digest.h"
#include "base/fail.h"
#include "base/mapped_file.h"
#include "formats/record.h"

namespace pointmill {
namespace {

// As in PNG, the bytes around the name do not survive a transfer as text.
constexpr std::string_view magic = "\x89PMENGINE\r\n\x1a";
constexpr std::size_t format_place = magic.size();
constexpr std::size_t size_place = format_place + sizeof(std::uint32_t);
constexpr std::size_t body_place = size_place + sizeof(std::uint64_t);

bool resembles_magic(std::string_view start) {
  if (start.size() < magic.size()) return !start.empty() && magic.starts_with(start);
  int same = 0;
  for (std::size_t i = 0; i < magic.size(); ++i) same += start[i] == magic[i] ? 1 : 0;
  // Read as UTF-8 and written back, the first byte becomes three.
  return same >= 8 || start.substr(3).starts_with(magic.substr(1, 8));
}

[[noreturn]] void fail_damaged(std::string_view fault) {
  fail("the engine file is damaged: {}; copy it again, or build it again from the model", fault);
}

}  // namespace

bool is_engine_file(const std::filesystem::path& path) {
  try {
    return resembles_magic(MappedFile(path).bytes());
  } catch (const Error&) {
    return false;
  }
}

std::string seal_engine(std::string_view body, std::uint32_t format) {
  const std::uint64_t size = body_place + body.size() + digest_length;
  std::string file(magic);
  file.reserve(size);
  file.append(bytes_of<std::uint32_t>({&format, 1})).append(bytes_of<std::uint64_t>({&size, 1}));
  file.append(body);
  file.append(digest(file));
  return file;
}

std::string_view unseal_engine(std::string_view file) {
  if (file.size() < body_place + digest_length) fail_damaged("it is cut short");
  if (!file.starts_with(magic)) fail_damaged("its first bytes have changed");
  const std::uint64_t size = numbers_in<std::uint64_t>(file.substr(size_place, sizeof size))[0];
  if (size != file.size()) {
    fail_damaged(fmt::format("it has {} bytes, and its header says {}", file.size(), size));
  }
  const std::string_view checked = file.substr(0, size - digest_length);
  if (!file.ends_with(digest(checked))) fail_damaged("its checksum does not match");
  const std::uint32_t format =
      numbers_in<std::uint32_t>(file.substr(format_place, sizeof format))[0];
  if (format != engine_format) {
    fail("the engine file is of format {}, and pointmill " POINTMILL_VERSION
         " reads format {}; update pointmill, or build the engine again from the model",
         format, engine_format);
  }
  return checked.substr(body_place);
}

}  // namespace pointmill

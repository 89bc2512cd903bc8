#include "formats/zip_writer.h"

#include <zlib.h>

#include <utility>

#include "formats/zip.h"

namespace pointmill {
namespace {

constexpr std::uint64_t version = 45;  // The first with zip64.

/// Pairs of a size in bytes and a number.
std::string numbers(std::initializer_list<std::pair<int, std::uint64_t>> list) {
  std::string bytes;
  for (const auto& [size, value] : list) bytes.append(reinterpret_cast<const char*>(&value), size);
  return bytes;
}

/// What a member's header and its entry in the directory share.
std::string describe(std::uint64_t checksum, std::size_t name_size, std::size_t extra_size) {
  constexpr std::uint64_t flags = 0x808;  // The sizes follow the data, and names are UTF-8.
  constexpr std::uint64_t date = 0x21;    // The earliest, so that the bytes repeat.
  return numbers({{2, version}, {2, flags}, {4, 0}, {2, date}, {4, checksum}}) +
         numbers({{4, see_zip64}, {4, see_zip64}, {2, name_size}, {2, extra_size}});
}

}  // namespace

void ZipWriter::start(std::string name) {
  end_member();
  name_ = std::move(name);
  start_ = position_;
  size_ = checksum_ = 0;
  const std::string extra = numbers({{2, 1}, {2, 16}, {8, 0}, {8, 0}});
  put("PK\3\4" + describe(0, name_.size(), extra.size()) + name_ + extra);
}

void ZipWriter::write(std::string_view bytes) {
  checksum_ = crc32_z(checksum_, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  size_ += bytes.size();
  put(bytes);
}

void ZipWriter::commit() {
  end_member();
  const std::uint64_t start = position_;
  put(directory_);
  const std::uint64_t end = position_;
  put("PK\6\6" + numbers({{8, 44}, {2, version}, {2, version}, {8, 0}}) +
      numbers({{8, members_}, {8, members_}, {8, directory_.size()}, {8, start}}));
  put("PK\6\7" + numbers({{4, 0}, {8, end}, {4, 1}}));
  put("PK\5\6" + numbers({{4, 0}, {4, see_zip64}, {4, see_zip64}, {4, see_zip64}, {2, 0}}));
  file_.commit();
}

void ZipWriter::end_member() {
  if (name_.empty()) return;
  put("PK\7\10" + numbers({{4, checksum_}, {8, size_}, {8, size_}}));
  const std::string extra = numbers({{2, 1}, {2, 24}, {8, size_}, {8, size_}, {8, start_}});
  directory_ += "PK\1\2" + numbers({{2, version}}) +
                describe(checksum_, name_.size(), extra.size()) +
                numbers({{6, 0}, {4, 0}, {4, see_zip64}}) + name_ + extra;
  ++members_;
}

void ZipWriter::put(std::string_view bytes) {
  file_.write(bytes);
  position_ += bytes.size();
}

}  // namespace pointmill

#include "formats/zip.h"

#include <algorithm>
#include <memory>
#include <new>

#include "base/fail.h"
#include "formats/stored_number.h"

#define ZLIB_CONST
#include <zlib.h>

namespace pointmill {
namespace {

constexpr std::string_view member_mark = "PK\3\4";
constexpr std::string_view entry_mark = "PK\1\2";
constexpr std::string_view end_mark = "PK\5\6";
constexpr std::string_view end64_mark = "PK\6\6";
constexpr std::string_view locator_mark = "PK\6\7";
constexpr std::size_t inflated_piece = 8 << 20;
constexpr std::uint64_t best_ratio = 1032;  // Of the deflate format.

[[noreturn]] void damaged() { fail("the archive is damaged or cut short; save it again"); }

std::string_view part(std::string_view bytes, std::uint64_t start, std::uint64_t size) {
  if (start > bytes.size() || size > bytes.size() - start) damaged();
  return bytes.substr(start, size);
}

template <typename T>
std::uint64_t field(std::string_view record, std::uint64_t start) {
  return load_unaligned<T>(&part(record, start, sizeof(T)).front());
}

/// All that follows the start of a record.
std::string_view record_at(std::string_view file, std::uint64_t start, std::string_view mark) {
  if (part(file, start, mark.size()) != mark) damaged();
  return file.substr(start);
}

std::string_view find_directory(std::string_view file) {
  constexpr std::size_t locator_size = 20;
  constexpr std::size_t longest_end = 22 + 0xffff;  // With a comment.
  const std::size_t tail = file.size() - std::min(file.size(), longest_end);
  const std::size_t found = file.substr(tail).rfind(end_mark);
  if (found == std::string_view::npos) damaged();
  const std::size_t end = tail + found;
  if (end < locator_size || !file.substr(end - locator_size).starts_with(locator_mark)) {
    return part(file, field<std::uint32_t>(file, end + 16), field<std::uint32_t>(file, end + 12));
  }
  const std::string_view end64 =
      record_at(file, field<std::uint64_t>(file, end - locator_size + 8), end64_mark);
  return part(file, field<std::uint64_t>(end64, 48), field<std::uint64_t>(end64, 40));
}

/// Replaces the numbers that did not fit 32 bits.
void widen(std::string_view extras, std::initializer_list<std::uint64_t*> numbers) {
  while (extras.size() >= 4) {
    const std::string_view extra = part(extras, 4, field<std::uint16_t>(extras, 2));
    if (field<std::uint16_t>(extras, 0) == 1) {
      for (std::uint64_t next = 0; std::uint64_t * number : numbers) {
        if (*number == see_zip64) *number = field<std::uint64_t>(extra, 8 * next++);
      }
    }
    extras.remove_prefix(4 + extra.size());
  }
}

/// Takes an entry from the front of the directory.
ZipMember take_member(std::string_view& directory, std::string_view file) {
  constexpr std::uint64_t entry_size = 46;
  constexpr std::uint64_t header_size = 30;
  const std::string_view entry = record_at(directory, 0, entry_mark);
  const std::string_view name = part(entry, entry_size, field<std::uint16_t>(entry, 28));
  const std::string_view extras =
      part(entry, entry_size + name.size(), field<std::uint16_t>(entry, 30));
  const std::uint64_t comment = field<std::uint16_t>(entry, 32);
  directory.remove_prefix(
      part(entry, 0, entry_size + name.size() + extras.size() + comment).size());

  const std::uint64_t method = field<std::uint16_t>(entry, 10);
  if ((field<std::uint16_t>(entry, 8) & 1) != 0 || (method != 0 && method != Z_DEFLATED)) {
    fail("{:?} in it is encrypted, or compressed by another method than deflate", name);
  }
  std::uint64_t packed_size = field<std::uint32_t>(entry, 20);
  std::uint64_t size = field<std::uint32_t>(entry, 24);
  std::uint64_t start = field<std::uint32_t>(entry, 42);
  widen(extras, {&size, &packed_size, &start});
  const std::string_view header = record_at(file, start, member_mark);
  const std::uint64_t skipped =
      header_size + field<std::uint16_t>(header, 26) + field<std::uint16_t>(header, 28);
  return {std::string(name), part(header, skipped, packed_size), method != 0, size,
          static_cast<std::uint32_t>(field<std::uint32_t>(entry, 16))};
}

std::string_view inflate_into(std::span<char> room, std::string_view packed,
                              const std::function<void()>& pause) {
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_streamp)> ending(&stream, inflateEnd);
  stream.next_in = reinterpret_cast<const Bytef*>(packed.data());
  stream.next_out = reinterpret_cast<Bytef*>(room.data());
  for (int status = Z_OK; status != Z_STREAM_END; pause()) {
    stream.avail_in = static_cast<uInt>(std::min(inflated_piece, packed.size() - stream.total_in));
    stream.avail_out = static_cast<uInt>(std::min(inflated_piece, room.size() - stream.total_out));
    status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) damaged();
  }
  return {room.data(), stream.total_out};
}

}  // namespace

bool is_zip(std::string_view file) {
  return file.starts_with(member_mark) || file.starts_with(end_mark);
}

std::vector<ZipMember> list_zip(std::string_view file) {
  std::vector<ZipMember> members;
  for (std::string_view directory = find_directory(file); !directory.empty();) {
    members.push_back(take_member(directory, file));
  }
  return members;
}

std::string_view unpack(const ZipMember& member,
                        const std::function<std::span<char>(std::size_t)>& allocate,
                        const std::function<void()>& pause) {
  if (member.size / best_ratio > member.packed.size()) damaged();
  const std::string_view bytes =
      member.deflated ? inflate_into(allocate(member.size), member.packed, pause) : member.packed;
  uLong checksum = 0;
  for (std::size_t done = 0; done < bytes.size(); done += inflated_piece, pause()) {
    const std::string_view piece = bytes.substr(done, inflated_piece);
    checksum = crc32_z(checksum, reinterpret_cast<const Bytef*>(piece.data()), piece.size());
  }
  if (bytes.size() != member.size || checksum != member.checksum) damaged();
  return bytes;
}

}  // namespace pointmill

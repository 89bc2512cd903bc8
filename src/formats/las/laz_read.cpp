#include <algorithm>
#include <istream>
#include <limits>
#include <map>

#include "base/arithmetic.h"
#include "base/fail.h"
#include "base/thread_pool.h"
#include "formats/las/laszip.h"
#include "formats/las/laz.h"

namespace pointmill::las {
namespace {

// The fields of LASzip's VLR.
constexpr Slot<std::uint16_t> compression{0};
constexpr Slot<std::uint32_t> chunk_size{12};
constexpr Slot<std::uint16_t> item_count{32};
constexpr std::size_t items_start = 34;
constexpr int unchunked = 1;
constexpr int chunked = 2;
constexpr int layered = 3;
constexpr std::uint32_t variable_size = std::numeric_limits<std::uint32_t>::max();

[[noreturn]] void fail_points(std::string_view fault) {
  fail("its compressed points are cut short or damaged ({}); copy or export it again", fault);
}

/// No coder writes this start, and LASzip's decoder then reads past its tables.
bool starts_out_of_range(std::string_view coded) { return coded.starts_with("\xFF\xFF\xFF\xFF"); }

/// What checking a file found.
struct Chunks {
  const char* end = nullptr;     ///< Where decoding must end, if that is still to be checked.
  const char* points = nullptr;  ///< Set if a chunk is a plain record and then one coded stream.
  /// Numbers that LASzip must read in place of the file's, where it would refuse what lazrs writes.
  std::map<const char*, std::uint32_t> corrections;
};

class MemoryBuffer : public std::streambuf {
 public:
  MemoryBuffer(std::string_view bytes, const Chunks& chunks, std::ptrdiff_t record_size)
      : chunks_(chunks), record_size_(record_size) {
    char* start = const_cast<char*>(bytes.data());
    setg(start, start, start + bytes.size());
  }
  const char* position() const { return gptr(); }

 protected:
  std::streamsize xsgetn(char* bytes, std::streamsize size) override {
    const auto correction = chunks_.corrections.find(gptr());
    if (gptr() != run_end_ || gptr() == chunks_.points || run_end_ - run_start_ >= record_size_) {
      run_start_ = gptr();
    }
    const std::streamsize count = std::streambuf::xsgetn(bytes, size);
    run_end_ = gptr();
    if (correction != chunks_.corrections.end() && count <= 4) {
      std::memcpy(bytes, &correction->second, count);
    }
    const bool ends_record = chunks_.points != nullptr && run_start_ >= chunks_.points &&
                             run_end_ - run_start_ == record_size_;
    return ends_record && starts_out_of_range({gptr(), egptr()}) ? 0 : count;
  }
  pos_type seekoff(off_type offset, std::ios::seekdir from, std::ios::openmode /*mode*/) override {
    char* base = from == std::ios::beg ? eback() : (from == std::ios::cur ? gptr() : egptr());
    if (offset < eback() - base || offset > egptr() - base) return -1;
    setg(eback(), base + offset, egptr());
    return gptr() - eback();
  }
  pos_type seekpos(pos_type position, std::ios::openmode mode) override {
    return seekoff(position, std::ios::beg, mode);
  }

 private:
  const Chunks& chunks_;
  std::ptrdiff_t record_size_;
  // Coded bytes are read one by one, so among the points a run of larger reads is a plain record.
  const char* run_start_ = nullptr;
  const char* run_end_ = nullptr;
};

/// LASzip trusts the items to be those of the point format, and copies them by their sizes.
void check_items(const Layout& layout, std::string_view vlr, Chunks& checked) {
  if (vlr.size() < items_start ||
      vlr.size() != items_start + std::size_t{6} * item_count.get(vlr)) {
    fail_points("LASzip's record has the wrong size");
  }
  const PointFormat& parts = point_formats[layout.format];
  const bool wide = layout.format >= first_wide_format;
  std::vector<std::pair<int, std::size_t>> expected{{wide ? 10 : 6, wide ? 30 : 20}};
  if (parts.time != 0 && !wide) expected.emplace_back(7, 8);
  if (parts.infrared != 0) expected.emplace_back(12, 8);
  if (parts.colour != 0 && parts.infrared == 0) expected.emplace_back(wide ? 11 : 8, 6);
  if (parts.wave != 0) expected.emplace_back(wide ? 13 : 9, 29);
  const std::size_t extra = layout.record_size - parts.size;
  if (extra > 0) expected.emplace_back(wide ? 14 : 0, extra);
  std::vector<std::pair<int, std::size_t>> found;
  for (Slot<std::uint16_t> item{items_start}; item.at < vlr.size(); item.at += 6) {
    found.emplace_back(item.get(vlr), item.get(vlr, 1));
    // LASzip crashes on version 0.
    if (item.get(vlr, 2) == 0) fail_points("LASzip's record has an item with no version");
    // The old wave packet has only one coding, which lazrs numbers 2.
    if (item.get(vlr) == 9 && item.get(vlr, 2) == 2) checked.corrections[&vlr[item.at + 4]] = 1;
  }
  const int method = compression.get(vlr);
  const bool suits = wide ? method == layered : method == unchunked || method == chunked;
  if (found != expected || !suits) fail_points("LASzip's record does not suit the point format");
}

/// A layered chunk is its first record, its count, the size of each layer, and the layers.
/// Returns the points, and counts the chunks that have some.
std::int64_t count_layered(const Layout& layout, std::string_view chunks, std::uint32_t& filled) {
  const PointFormat& parts = point_formats[layout.format];
  const std::size_t layers = 9 + (parts.colour != 0 ? 1 : 0) + (parts.infrared != 0 ? 1 : 0) +
                             (parts.wave != 0 ? 1 : 0) + layout.record_size - parts.size;
  const Slot<std::uint32_t> sizes{layout.record_size};
  const std::size_t head = layout.record_size + 4 * (1 + layers);
  std::int64_t count = 0;
  while (chunks.size() >= head) {
    std::size_t size = head;
    for (std::size_t layer = 1; layer <= layers; ++layer) {
      const std::string_view coded = chunks.substr(size, sizes.get(chunks, layer));
      if (coded.size() < sizes.get(chunks, layer)) fail_points("a chunk runs past their end");
      if (starts_out_of_range(coded)) fail_points("a chunk cannot be decoded");
      size += coded.size();
    }
    count += sizes.get(chunks);
    filled += sizes.get(chunks) > 0 ? 1 : 0;
    chunks.remove_prefix(size);
  }
  return count;
}

/// Checks the header's count before memory is taken for it.
void check_chunks(std::string_view file, const Layout& layout, std::string_view vlr,
                  Chunks& checked) {
  // The arithmetic coder spends more than this on a point even if all are the same.
  constexpr std::int64_t most_points_per_byte = 4096;
  const auto fail_count = [&] {
    fail_points(fmt::format("they are not the {} that its header counts", layout.count));
  };
  if (layout.count > most_points_per_byte * std::ssize(layout.points)) fail_count();
  if (compression.get(vlr) != layered) checked.points = layout.points.data();
  if (compression.get(vlr) == unchunked || layout.points.size() <= 16) return;

  const std::size_t start = layout.points.data() - file.data() + 8;
  auto table = Slot<std::int64_t>{0}.get(layout.points);
  if (table == -1) table = load_unaligned<std::int64_t>(file.data() + file.size() - 8);
  const auto end = static_cast<std::size_t>(table);
  if (end < start || end > file.size() - 8 || Slot<std::uint32_t>{end}.get(file) != 0) {
    fail_points("the table of chunks is missing");
  }
  const std::int64_t chunks = Slot<std::uint32_t>{end}.get(file, 1);
  const std::int64_t size = chunk_size.get(vlr);
  if (size == 0 || static_cast<std::size_t>(chunks) > end - start + 1 ||
      starts_out_of_range(file.substr(end + 8))) {
    fail_points("the table of chunks is wrong");
  }
  if (checked.points != nullptr) checked.points += 8;
  if (compression.get(vlr) == layered) {
    // This leaves an empty last chunk out of the table.
    std::uint32_t& filled = checked.corrections[&file[end + 4]];
    const std::int64_t count = count_layered(layout, file.substr(start, end - start), filled);
    if (count != layout.count || filled > chunks) fail_count();
  } else if (size != variable_size && layout.count > 0) {
    if (divide_up(layout.count, size) > chunks) fail_count();
    checked.end = file.data() + end;
  } else if (layout.count == 0 && end - start >= layout.record_size) {
    fail_count();
  }
}

/// Decodes the points from `first` up to `last`, and returns where in the file that ended.
const char* decode(std::string_view file, const Layout& layout, const Chunks& chunks,
                   std::int64_t first, std::int64_t last, char* records) {
  MemoryBuffer buffer(file, chunks, static_cast<std::ptrdiff_t>(layout.record_size));
  std::istream stream(&buffer);
  Laszip laszip(layout.format, layout.record_size);
  const auto check = [&](int status) {
    if (status != 0) fail_points("LASzip failed: " + laszip.error());
  };
  int compressed = 0;
  check(laszip.call.open_reader(laszip.handle, stream, &compressed));
  if (first > 0) check(laszip.call.seek_point(laszip.handle, first));
  for (std::int64_t point = first; point < last; ++point) {
    check(laszip.call.read_point(laszip.handle));
    laszip.get_record(records + point * layout.record_size);
  }
  // LASzip checks that a chunk ended in the right place as it starts the next.
  if (last < layout.count) check(laszip.call.read_point(laszip.handle));
  return buffer.position();
}

}  // namespace

const char* decompress(std::string_view file, const Layout& layout, PointTable& table) {
  const auto vlr = std::ranges::find_if(layout.vlrs, &Vlr::describes_compression);
  if (std::ranges::count_if(layout.vlrs, &Vlr::describes_compression) != 1) {
    fail_points("it needs one record of LASzip's");
  }
  Chunks chunks;
  check_items(layout, vlr->data, chunks);
  check_chunks(file, layout, vlr->data, chunks);
  const char* end = chunks.end;
  if (layout.count == 0) return nullptr;
  char* records = table.allocate(layout.count * layout.record_size).data();

  // A task starts on a chunk where their size is fixed, and else wastes a part of one.
  constexpr std::int64_t task_points = 200'000;
  const std::int64_t size = chunk_size.get(vlr->data);
  const std::int64_t step =
      compression.get(vlr->data) == unchunked || size == 0
          ? layout.count
          : (size == variable_size ? 5 * task_points : round_up(task_points, size));
  const std::int64_t tasks = divide_up(layout.count, step);
  ThreadPool pool(static_cast<int>(std::min<std::int64_t>(tasks, available_threads())));
  pool.for_each(tasks, [&](std::int64_t task, int /*thread*/) {
    const std::int64_t last = std::min(layout.count, (task + 1) * step);
    const char* reached = decode(file, layout, chunks, task * step, last, records);
    // An empty last chunk, which some writers leave, has 4 bytes.
    if (last == layout.count && end != nullptr && (reached > end || end - reached > 4)) {
      fail_points("the last chunk does not end with the last point");
    }
    table.release();
  });
  return records;
}

}  // namespace pointmill::las

#include <algorithm>
#include <cmath>
#include <deque>

#include "base/atomic_file.h"
#include "base/fail.h"
#include "base/thread_pool.h"
#include "formats/ply.h"
#include "formats/ply_rows.h"

namespace pointmill {
namespace {

constexpr std::int64_t block_rows = 1 << 14;  // A block stays in cache until it is written.

/// Where the next bytes of each point's row come from.
struct Piece {
  const char* data = nullptr;
  std::size_t stride = 0;
  std::size_t size = 0;
  const std::vector<std::string_view>* list = nullptr;

  std::string_view of(std::int64_t point) const {
    return list != nullptr ? (*list)[point] : std::string_view(data + point * stride, size);
  }
};

/// The vertex element that will be written.
class Vertices {
 public:
  Vertices(const PointTable& table, const std::vector<Field>& added) {
    element_.rows = table.size;
    const auto kept = [&](const std::string& name) {
      return std::ranges::count(added, name, &Field::name) == 0;
    };
    if (table.ply) {
      for (const PlyProperty& property : table.ply->header.elements[table.ply->vertex].properties) {
        if (!kept(property.name)) continue;
        property.length_type ? add_list(property, *table.ply) : add(*table.find(property.name));
      }
    } else {
      for (const Field& field : table.fields) {
        if (kept(field.name)) add(in_standard_type(field));
      }
    }
    for (const Field& field : added) add(field);
  }

  const PlyElement& element() const { return element_; }

  /// Replaces `bytes` with the little-endian rows from `first` up to `last`.
  void gather(std::int64_t first, std::int64_t last, std::string& bytes) const {
    const auto row_size = element_.row_size();
    if (!row_size) {
      bytes.clear();
      for (std::int64_t point = first; point < last; ++point) {
        for (const Piece& piece : pieces_) bytes += piece.of(point);
      }
      return;
    }
    bytes.resize((last - first) * *row_size);
    for (char* column = bytes.data(); const Piece piece : pieces_) {
      for (std::int64_t point = first; point < last; ++point) {
        char* to = column + (point - first) * *row_size;
        // A constant size makes the commonest copy a single move.
        piece.size == 4 ? std::memcpy(to, piece.data + point * piece.stride, 4)
                        : std::memcpy(to, piece.data + point * piece.stride, piece.size);
      }
      column += piece.size;
    }
  }

 private:
  void add(const Field& field) {
    element_.properties.push_back({field.name, field.type});
    if (!pieces_.empty() && pieces_.back().stride == field.stride &&
        pieces_.back().data + pieces_.back().size == field.data) {
      pieces_.back().size += size_of(field.type);
    } else {
      pieces_.push_back({field.data, field.stride, size_of(field.type)});
    }
  }

  void add_list(const PlyProperty& property, const PlyLayout& layout) {
    element_.properties.push_back(property);
    if (element_.rows > 0) pieces_.push_back({.list = &layout.lists.at(property.name)});
  }

  /// Other readers know neither 64-bit integers nor halves, so those become doubles.
  Field in_standard_type(const Field& field) {
    if (field.name.empty() || field.name.find_first_of(" \t\r\n") != std::string::npos) {
      fail("PLY cannot hold a field named '{}'; give it a name of one word", field.name);
    }
    const bool wide = is_integer(field.type) && size_of(field.type) == 8;
    if (!wide && field.type != Scalar::float16) return field;
    std::vector<double>& values = converted_.emplace_back(element_.rows);
    for (std::int64_t point = 0; point < element_.rows; ++point) {
      values[point] = field[point];
      if (wide && std::abs(values[point]) >= 0x1p53) {
        fail("PLY cannot hold the large integers of the field '{}'; write a .npy file", field.name);
      }
    }
    return {field.name, Scalar::float64, reinterpret_cast<const char*>(values.data()), 8};
  }

  PlyElement element_{"vertex"};
  std::vector<Piece> pieces_;
  std::deque<std::vector<double>> converted_;
};

/// Turns little-endian rows into those of the file.
void encode_rows(PlyEncoding encoding, const PlyElement& element, std::string& bytes) {
  if (encoding == PlyEncoding::ascii) bytes = format_ascii_rows(element, bytes);
  if (encoding == PlyEncoding::binary_big_endian) swap_rows(element, bytes, false);
}

/// A file takes one write at a time, so a second thread makes the next block meanwhile.
void write_vertices(AtomicFile& file, PlyEncoding encoding, const Vertices& vertices) {
  const std::int64_t rows = vertices.element().rows;
  PlyElement block = vertices.element();
  std::string ready;
  std::string next;
  ThreadPool pool(rows > block_rows ? 2 : 1);
  for (std::int64_t first = 0; first < rows; first += block_rows) {
    pool.for_each(2, [&](std::int64_t task, int /*thread*/) {
      if (task == 0) return file.write(ready);
      block.rows = std::min(block_rows, rows - first);
      vertices.gather(first, first + block.rows, next);
      encode_rows(encoding, block, next);
    });
    ready.swap(next);
  }
  file.write(ready);
}

}  // namespace

void write_ply(const std::filesystem::path& path, const PointTable& table,
               const std::vector<Field>& added) {
  const Vertices vertices(table, added);
  PlyHeader header = table.ply ? table.ply->header : PlyHeader{.elements = {{}}};
  const std::size_t vertex = table.ply ? table.ply->vertex : 0;
  header.elements[vertex] = vertices.element();

  AtomicFile file(path);
  file.write(format_ply_header(header));
  for (std::size_t index = 0; index < header.elements.size(); ++index) {
    if (index == vertex) {
      write_vertices(file, header.encoding, vertices);
      continue;
    }
    std::string bytes(table.ply->rows[index]);
    encode_rows(header.encoding, header.elements[index], bytes);
    file.write(bytes);
  }
  file.commit();
}

}  // namespace pointmill

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/mapped_file.h"
#include "base/memory_limit.h"
#include "formats/field.h"

namespace pointmill {

struct PcdLayout;
namespace las {
struct Layout;
}
struct PlyLayout;
struct TextLayout;

/// A scan as its file has it, in any format. Binary files are mapped, not copied.
struct PointTable {
  std::string name;    ///< For messages.
  std::string format;  ///< For people: "PLY, ascii".
  std::int64_t size = 0;
  double metres_per_unit = 0;  ///< Of the coordinates, if the file says. Otherwise 0.
  std::vector<Field> fields;
  std::vector<std::shared_ptr<const void>> storage;      ///< Keeps what the fields point to.
  std::shared_ptr<const PlyLayout> ply;                  ///< The rest of a PLY file.
  std::vector<std::shared_ptr<const MappedFile>> files;  ///< The same, for those that are mapped.
  std::vector<std::string> notes;                        ///< What reading it assumed.
  std::shared_ptr<const PcdLayout> pcd;                  ///< The rest of a PCD file.
  std::shared_ptr<const TextLayout> text;                ///< The rest of a table in text.

  /// Something that the file has beside the fields. Writing another format warns of its loss.
  struct Extra {
    std::string what;     ///< Completes "the input's ...".
    std::string kept_by;  ///< The name of the format that keeps it, if any.
  };
  std::vector<Extra> extras;
  /// Fields that the file has as one array. A format with arrays writes them as one again.
  struct Group {
    std::string name;
    std::vector<std::string> fields;
  };
  std::vector<Group> groups;
  /// Set by `select_rows`: the file's row for each point. The fields are then those of the
  /// selection, while a format's layout, such as `ply`, still describes the whole file.
  std::optional<Points> selection;
  MemoryLimit memory;  ///< That of the ReadOptions. A table made from another must copy it.
  int threads = 0;     ///< The same.

  std::shared_ptr<const las::Layout> las;  ///< The rest of a LAS file.
  /// If not 0, the file is a row of separate clouds of this size, which the field `cloud` numbers.
  std::int64_t cloud_size = 0;
  /// If the file says that its axes have no common unit of length: that, and the remedy.
  std::string unlike_axes;
  /// Empty unless the file is a mesh. It visits the corners of each face, as rows of the file that
  /// are not checked. Errors do not name the file.
  std::function<void(const std::function<void(std::span<const std::int64_t>)>&)> walk_faces;

  /// Where a writer finds a point's record in the layout.
  std::int64_t file_row(std::int64_t point) const {
    return selection ? (*selection)[point] : point;
  }

  /// Zeroed room for what a reader decodes. It lasts as long as the table and its copies. Past the
  /// limit of memory it is a mapped temporary file, so fill it in order.
  std::span<char> allocate(std::size_t bytes);
  /// If memory is short, gives back the pages of every mapped file: the scan's, temporary ones and
  /// those of labels. Call it every few megabytes in a pass over the points, from any thread.
  void release() const;
  /// After one of many scattered rows, around each of which the system may have mapped megabytes.
  void release_after_row() const;
  /// Takes ownership of `bytes`, which then last as long as the table and its copies.
  std::string& keep(std::string bytes);

  /// At how many points `mask`, a field of bytes, is not 0.
  std::int64_t count_marked(const Field& mask) const;

  /// Also finds other tools' spellings: "Red", "r", "diffuse_red", "scalar_label".
  const Field* find(std::string_view field) const;
  /// Like `find`, but throws. `purpose` completes "which ...".
  const Field& require(std::string_view field, std::string_view purpose) const;
};

/// Some of a whole table's points, with no copy. `rows` must outlive it.
PointTable select_rows(const PointTable& table, Points rows);

std::string lower_case(std::string_view text);

}  // namespace pointmill

#include "formats/scan_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <system_error>

#include "base/thread_pool.h"
#include "formats/engine_envelope.h"
#include "formats/npy_points.h"
#include "formats/ply.h"
#include "formats/read_file.h"
#include "formats/scan_formats.h"
#include "formats/text_encoding.h"

namespace pointmill {
namespace {

namespace fs = std::filesystem;

const ScanFormat* format_by_content(std::string_view file) {
  for (const ScanFormat& format : scan_formats()) {
    if (format.recognises != nullptr && format.recognises(file)) return &format;
  }
  return nullptr;
}

const ScanFormat* format_by_name(const fs::path& path, bool to_write = false) {
  for (const ScanFormat& format : scan_formats()) {
    if (format.has_extension_of(path) && (!to_write || format.write != nullptr)) return &format;
  }
  return nullptr;
}

std::string list_formats(bool to_write) {
  std::vector<std::string> names;
  for (const ScanFormat& format : scan_formats()) {
    if (to_write && format.write == nullptr) continue;
    names.push_back(fmt::format("{} ({})", format.name, format.extensions));
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

/// Such a file must not be converted, though its small whole numbers may look like UTF-16 or
/// UTF-32.
bool is_known_binary(std::string_view file) {
  return is_binary_ply_with_returns(file) || (!is_text(file) && format_by_content(file) != nullptr);
}

/// A file that is only looked at: text that must be converted is so only at its start.
struct Glance {
  explicit Glance(const fs::path& path) : file(path) {
    const std::string_view start = file.bytes().substr(0, 1 << 16);
    const std::string_view text =
        is_known_binary(file.bytes()) ? start : as_plain_text(start, owner);
    bytes = text.data() == start.data() ? file.bytes() : text;
  }

  MappedFile file;
  PointTable owner;
  std::string_view bytes;
};

/// Stricter than `is_scan_file`, since nobody named the file. A broken scan still counts, so that
/// it is reported.
bool seems_a_scan(const fs::path& path) try {
  const ScanFormat* named = format_by_name(path);
  if (named == nullptr && path.has_extension()) return false;
  if (named != nullptr && named->holds_points == nullptr) return true;
  const Glance glance(path);
  const ScanFormat* format = format_by_content(glance.bytes);
  if (format == nullptr) format = named;
  if (format == nullptr) return false;
  return format->holds_points == nullptr ||
         (named != nullptr && format->holds_points(glance.bytes));
} catch (const Error&) {
  return path.has_extension();
}

PointTable parse_scan(const fs::path& path, const std::shared_ptr<const MappedFile>& file,
                      const ReadOptions& options) {
  if (file->bytes().empty()) fail("it is empty");
  PointTable owner;
  owner.files.push_back(file);
  const std::string_view bytes =
      is_known_binary(file->bytes()) ? file->bytes() : as_plain_text(file->bytes(), owner);
  const ScanFormat* format = format_by_content(bytes);
  if (format == nullptr) format = format_by_name(path);
  if (format == nullptr) {
    fail("neither its content nor its name is that of a scan; convert it to one of {}",
         list_formats(false));
  }
  PointTable table = format->read({path, bytes, options});
  table.storage.insert(table.storage.end(), owner.storage.begin(), owner.storage.end());
  table.files.insert(table.files.end(), owner.files.begin(), owner.files.end());
  if (!options.columns.empty() && !format->takes_columns) {
    table.notes.emplace_back("it names its own fields, so --columns is not used");
  }
  return table;
}

}  // namespace

std::vector<Field> ScanOutput::fields() const {
  std::vector<Field> all = table.fields;
  std::erase_if(all, [&](const Field& field) {
    return std::ranges::count(added, field.name, &Field::name) > 0;
  });
  all.insert(all.end(), added.begin(), added.end());
  return all;
}

bool is_scan_file(const fs::path& path) {
  std::error_code ignored;
  if (is_array_folder(path)) return true;
  if (!fs::is_regular_file(path, ignored) || is_engine_file(path)) return false;
  return format_by_name(path) != nullptr || format_by_content(Glance(path).bytes) != nullptr;
}

std::vector<fs::path> list_scan_files(const fs::path& folder) {
  if (is_array_folder(folder)) return {folder};
  std::vector<fs::path> scans;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const fs::path& path = entry.path();
    if (path.filename().string().starts_with('.')) continue;
    std::error_code ignored;
    if (entry.is_directory(ignored) ? is_array_folder(path) : seems_a_scan(path)) {
      scans.push_back(path);
    }
  }
  if (error) fail("cannot read '{}': {}", folder.string(), error.message());
  std::ranges::sort(scans);
  return scans;
}

PointTable read_scan_file(const fs::path& path, const ReadOptions& options) {
  return make_scan(path.string(), options, [&] {
    if (is_array_folder(path)) return read_array_folder(path, options);
    return read_file(path, [&](const auto& file) { return parse_scan(path, file, options); });
  });
}

PointTable make_scan(const std::string& name, const ReadOptions& options,
                     const std::function<PointTable()>& make) {
  const MemoryLimit::Scope limit({options.memory, options.temporary_folder});
  const ThreadLimit threads(options.threads);
  PointTable table = make();
  table.name = name;
  table.threads = options.threads;
  for (const char* axis : {"x", "y", "z"}) table.require(axis, "every scan needs");
  if (constexpr auto most = std::numeric_limits<std::int32_t>::max(); table.size > most) {
    fail("'{}' has {} points, and the limit is {}; split it", table.name, table.size, most);
  }
  if (constexpr std::size_t most = 4096; table.fields.size() > most) {
    fail("'{}' has {} fields, and the limit is {}; leave some out", table.name, table.fields.size(),
         most);
  }
  return table;
}

bool can_write_scan(const fs::path& path) { return format_by_name(path, true) != nullptr; }

std::vector<std::string> write_scan_file(const ScanOutput& output) {
  const ScanFormat* format = format_by_name(output.path, true);
  if (format == nullptr) {
    fail("cannot write '{}': its extension must be that of {}", output.path.string(),
         list_formats(true));
  }
  const ThreadLimit threads(output.table.threads);
  std::vector<std::string> warnings = format->write(output);
  for (const auto& [what, kept_by] : output.table.extras) {
    if (kept_by.find(format->name) != std::string::npos) continue;
    warnings.push_back(fmt::format("the output lacks the input's {}{}", what,
                                   kept_by.empty() ? "" : "; " + kept_by + " output keeps that"));
  }
  return warnings;
}

}  // namespace pointmill

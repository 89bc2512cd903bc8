#include <algorithm>
#include <set>
#include <system_error>

#include "base/fail.h"
#include "formats/overwriting.h"
#include "formats/scan_file.h"
#include "pointmill/scan_files.h"

namespace pointmill {
namespace {

namespace fs = std::filesystem;

/// Absolute, with no "." or "..", and no slash at the end. Links stay, as the user named them.
fs::path plain_path(const fs::path& path) {
  const fs::path plain = fs::absolute(path).lexically_normal();
  return plain.has_filename() ? plain : plain.parent_path();
}

bool holds_scans(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored) && !is_scan_file(path);
}

class Walk {
 public:
  explicit Walk(const fs::path& output_folder)
      : output_(output_folder.empty() ? fs::path() : real_path(output_folder)) {}

  std::vector<fs::path> scans_under(const fs::path& folder) {
    scans_.clear();
    visited_.clear();
    // An input may lie in the output folder, as long as its outputs land elsewhere.
    avoids_output_ = !output_.empty() && !lies_in(real_path(folder), output_);
    visit(folder);
    std::ranges::sort(scans_);
    return scans_;
  }

  std::vector<fs::path> files;  ///< All that were seen, scans or not.

 private:
  bool is_output(const fs::path& path) const {
    return avoids_output_ && lies_in(real_path(path), output_);
  }

  void visit(const fs::path& folder) {
    // Links may form a circle.
    if (is_output(folder) || !visited_.insert(real_path(folder)).second) return;
    std::error_code error;
    std::vector<fs::path> folders;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
      if (entry.path().filename().string().starts_with('.')) continue;
      std::error_code ignored;
      if (entry.is_directory(ignored) && holds_scans(entry)) folders.push_back(entry);
      if (entry.is_regular_file(ignored)) files.push_back(entry);
    }
    if (error) return scans_.push_back(folder);  // It fails in its turn, and stops no other.
    for (const fs::path& scan : list_scan_files(folder)) {
      std::error_code ignored;
      const bool may_lead_away = !fs::is_regular_file(fs::symlink_status(scan, ignored));
      if (!may_lead_away || !is_output(scan)) scans_.push_back(scan);
    }
    std::ranges::sort(folders);
    for (const fs::path& inner : folders) visit(inner);
  }

  fs::path output_;
  bool avoids_output_ = false;
  std::set<fs::path> visited_;
  std::vector<fs::path> scans_;
};

/// Names the files from the deepest folder that holds them all.
void name_by_whole_paths(std::vector<ScanFile>& files) {
  fs::path common = plain_path(files.front().input).parent_path();
  for (const ScanFile& file : files) {
    const fs::path folder = plain_path(file.input).parent_path();
    while (!lies_in(folder, common)) common = common.parent_path();
  }
  for (ScanFile& file : files) file.name = plain_path(file.input).lexically_relative(common);
}

}  // namespace

std::vector<fs::path> find_other_files(const std::vector<fs::path>& inputs,
                                       const fs::path& output_folder) {
  std::set<fs::path> others;
  for (const fs::path& input : inputs) {
    if (!holds_scans(input)) continue;
    Walk walk(output_folder);
    const std::vector<fs::path> scans = walk.scans_under(input);
    for (const fs::path& file : walk.files) {
      if (!std::ranges::binary_search(scans, file)) others.insert(file);
    }
  }
  return {others.begin(), others.end()};
}

std::vector<ScanFile> find_scans(const std::vector<fs::path>& inputs,
                                 const fs::path& output_folder) {
  std::vector<ScanFile> files;
  std::set<fs::path> listed;
  std::set<fs::path> names;
  const auto add = [&](const fs::path& input, const fs::path& name) {
    // Through a link, ".." may lead anywhere, so the folder is the real one.
    const fs::path whole = input.has_filename() ? fs::absolute(input) : plain_path(input);
    if (!listed.insert(real_path(whole.parent_path()) / whole.filename()).second) return;
    files.push_back({input, name});
    names.insert(name);
  };
  Walk walk(output_folder);
  for (const fs::path& input : inputs) {
    if (input.empty()) fail("the name of a scan is empty");
    const fs::path own_name = plain_path(input).filename();
    if (!holds_scans(input)) {
      add(input, own_name);
      continue;
    }
    for (const fs::path& scan : walk.scans_under(input)) {
      const fs::path name = scan == input ? own_name : scan.lexically_relative(input);
      add(scan, inputs.size() > 1 ? own_name / name : name);
    }
  }
  if (files.empty()) {
    fail("there is no scan in {}; docs/formats.md lists the formats",
         inputs.size() == 1 ? "'" + inputs.front().string() + "'" : "those folders");
  }
  if (names.size() < files.size()) name_by_whole_paths(files);
  return files;
}

}  // namespace pointmill

#pragma once

#include <map>
#include <string_view>

#include "formats/checkpoint/checkpoint.h"
#include "formats/checkpoint/pickle.h"
#include "formats/zip.h"

namespace pointmill {

/// What `torch.save` writes: a pickle, and the bytes of the storages that it names.
class TorchFile {
 public:
  /// `data` comes to own what has to be unpacked.
  TorchFile(std::string_view file, CheckpointData& data);

  const pickle::Object& root() const { return *root_; }
  std::string_view storage(std::string_view key);

 private:
  void open_zip(std::string_view file);
  void open_legacy(std::string_view file);

  CheckpointData& data_;
  pickle::Heap heap_;
  const pickle::Object* root_ = nullptr;
  std::map<std::string, std::string_view, std::less<>> storages_;
  std::map<std::string, ZipMember, std::less<>>
      members_;  ///< By their names within the archive's folder.
};

/// The items of a storage's name: "storage", its class, its key, its device, its size and, in the
/// legacy format, a view of it. Null for anything else.
const std::vector<const pickle::Object*>* storage_name(const pickle::Object& object);

}  // namespace pointmill

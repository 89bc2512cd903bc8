#include "formats/checkpoint/torch_storages.h"

#include <cstring>

#include "base/fail.h"

namespace pointmill {
namespace {

/// A legacy file counts each storage's numbers, so the size of every type is needed to pass it.
std::uint64_t bytes_in_class(std::string_view name) {
  if (const WeightType* type = find_weight_type(&WeightType::storage_class, name))
    return type->bytes;
  static const std::map<std::string_view, int> others{
      {"ShortStorage", 2}, {"IntStorage", 4},          {"QInt32Storage", 4},
      {"LongStorage", 8},  {"ComplexFloatStorage", 8}, {"ComplexDoubleStorage", 16}};
  return others.contains(name) ? others.at(name) : 1;
}

}  // namespace

bool is_legacy_torch(std::string_view file) {
  return file.starts_with('\x80') &&
         file.substr(0, 32).find("\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19") !=
             std::string_view::npos;
}

const std::vector<const pickle::Object*>* storage_name(const pickle::Object& object) {
  if (object.kind != pickle::Object::Kind::persistent) return nullptr;
  const std::vector<const pickle::Object*>& items = object.items[0]->items;
  return items.size() >= 5 && items[0]->text == "storage" ? &items : nullptr;
}

TorchFile::TorchFile(std::string_view file, CheckpointData& data) : data_(data) {
  if (!is_zip(file) && !is_legacy_torch(file)) {
    fail(
        "it is neither a file of torch.save nor safetensors; save the model's state_dict with one "
        "of those");
  }
  is_zip(file) ? open_zip(file) : open_legacy(file);
}

void TorchFile::open_zip(std::string_view file) {
  for (ZipMember& member : list_zip(file)) {
    const std::string name = member.name.substr(member.name.find('/') + 1);
    members_[name.starts_with("data/") ? name.substr(5) : "/" + name] = std::move(member);
  }
  if (!members_.contains("/data.pkl"))
    fail("it is a zip archive, but not one of torch.save; unpack it, and give the model in it");
  if (members_.contains("/byteorder") && storage("/byteorder") != "little") {
    fail("it was saved on a big-endian machine; save it again on this one");
  }
  std::string_view bytes = storage("/data.pkl");
  root_ = &pickle::read(bytes, heap_);
}

void TorchFile::open_legacy(std::string_view file) {
  // A magic number, a version and facts about the machine come first.
  for (int part = 0; part < 4; ++part) root_ = &pickle::read(file, heap_);
  std::map<std::string_view, std::uint64_t> sizes;
  for (const pickle::Object& object : heap_) {
    if (const auto* name = storage_name(object))
      sizes[(*name)[2]->text] = bytes_in_class((*name)[1]->text);
  }
  for (const pickle::Object* key : pickle::read(file, heap_).items) {
    std::uint64_t count = 0;
    const std::uint64_t size = sizes[key->text];
    if (file.size() >= sizeof count) std::memcpy(&count, file.data(), sizeof count);
    if (file.size() < sizeof count || size == 0 || count > (file.size() - sizeof count) / size) {
      fail("it is cut short or damaged; copy it again");
    }
    storages_[std::string(key->text)] = file.substr(sizeof count, count * size);
    file.remove_prefix(sizeof count + count * size);
  }
}

std::string_view TorchFile::storage(std::string_view key) {
  if (const auto found = storages_.find(key); found != storages_.end()) return found->second;
  const auto member = members_.find(key);
  if (member == members_.end()) fail("it lacks the storage {:?}; copy or save it again", key);
  const auto allocate = [&](std::size_t size) {
    const auto room = std::make_shared<std::vector<char>>(size);
    data_.owners.push_back(room);
    return std::span(*room);
  };
  return storages_[member->first] = unpack(member->second, allocate, [] {});
}

}  // namespace pointmill

// Finds the model's weights among whatever else was saved with them.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <set>

#include "base/fail.h"
#include "formats/checkpoint/torch_storages.h"

namespace pointmill {
namespace {

using pickle::Object;
using Entries = std::vector<std::pair<std::string_view, const Object*>>;

constexpr int deepest_nesting = 64;
constexpr int most_visits = 1 << 20;

/// The likeliest first.
constexpr auto state_keys =
    std::to_array<std::string_view>({"model_state_dict", "state_dict", "model_state", "model",
                                     "net", "network", "module", "weights"});

/// Of a call that would make a tensor: its storage, first number, shape, strides and so on.
const std::vector<const Object*>* tensor_arguments(const Object& object) {
  if (object.kind != Object::Kind::call) return nullptr;
  const Object* function = object.items[0];
  const std::vector<const Object*>* arguments = &object.items[1]->items;
  for (int wrappers = 0; wrappers < deepest_nesting && function->module.starts_with("torch");
       ++wrappers) {
    if (function->text.starts_with("_rebuild_tensor")) {
      return arguments->size() >= 4 && storage_name(*arguments->front()) != nullptr ? arguments
                                                                                    : nullptr;
    }
    if (function->text.starts_with("_rebuild_from_type") && arguments->size() >= 3) {
      function = (*arguments)[0];
      arguments = &(*arguments)[2]->items;
      continue;
    }
    if (!function->text.starts_with("_rebuild_parameter") || arguments->empty()) break;
    const Object& inner = *arguments->front();
    if (inner.kind != Object::Kind::call) break;
    function = inner.items[0];
    arguments = &inner.items[1]->items;
  }
  return nullptr;
}

/// Those with text for a key: of a dictionary, or the attributes of an instance such as a module.
Entries entries_of(const Object& object) {
  Entries entries;
  const auto add = [&](const std::vector<const Object*>& list) {
    for (std::size_t i = 0; i + 1 < list.size(); i += 2) {
      if (list[i]->kind == Object::Kind::text) entries.emplace_back(list[i]->text, list[i + 1]);
    }
  };
  add(object.entries);
  // Python 2 gives an OrderedDict its pairs as an argument.
  if (object.kind == Object::Kind::call && object.items[0]->text == "OrderedDict") {
    for (const Object* pairs : object.items[1]->items) {
      for (const Object* pair : pairs->items) add(pair->items);
    }
  } else if (entries.empty() && object.state != nullptr) {
    add(object.state->entries);
  }
  return entries;
}

/// Of a number or a short list of numbers; else none.
std::vector<double> numbers_in(const Object& object) {
  if (object.items.size() > 16) return {};
  std::vector<double> numbers;
  for (const Object* item :
       object.kind == Object::Kind::sequence ? object.items : std::vector{&object}) {
    if (item->kind != Object::Kind::integer && item->kind != Object::Kind::real) return {};
    std::uint64_t bits = 0;
    for (const unsigned char byte : item->text) bits = bits << 8 | byte;
    numbers.push_back(item->kind == Object::Kind::real ? std::bit_cast<double>(bits)
                                                       : static_cast<double>(item->number));
  }
  return numbers;
}

class WeightFinder {
 public:
  using Tensors = std::map<std::string, const std::vector<const Object*>*>;

  WeightFinder(CheckpointData& data, std::string_view preferred)
      : data_(data), preferred_(preferred) {}

  Tensors choose(const Object& object, int depth = 0) {
    Entries entries = entries_of(object);
    if (object.kind == Object::Kind::sequence) {
      for (const Object* item : object.items) {
        entries.emplace_back(numbers_.emplace_back(std::to_string(entries.size())), item);
      }
    }
    std::map<std::string_view, const Object*> holders;
    bool has_own = false;
    for (const auto& [key, value] : entries) {
      if (tensor_arguments(*value) != nullptr) {
        has_own |= key.ends_with(".weight");
      } else if (!key.starts_with("optim") && !all_in(*value).empty()) {
        holders[key] = value;
      }
    }
    const bool is_module =
        std::ranges::count(entries, "training", &Entries::value_type::first) > 0 &&
        object.entries.empty();
    if (is_module || has_own || holders.empty() || depth == deepest_nesting) return all_in(object);
    return choose(*holders[choose_key(holders)], depth + 1);
  }

 private:
  std::string_view choose_key(const std::map<std::string_view, const Object*>& holders) {
    if (holders.size() == 1) return holders.begin()->first;
    std::vector<std::string_view> keys;
    keys.reserve(holders.size());
    for (const auto& [key, holder] : holders) keys.push_back(key);
    const auto* known = std::ranges::find_first_of(state_keys, keys);
    const std::string advice = "\"weights\" in a config.json beside it names another";
    if (known == state_keys.end() && !holders.contains(preferred_)) {
      fail("it has weights under each of {:?}; name one as \"weights\" in a config.json beside it",
           fmt::join(keys, ", "));
    }
    const std::string_view key = holders.contains(preferred_) ? preferred_ : *known;
    data_.taken.emplace_back(key);
    data_.notes.push_back(fmt::format("the checkpoint has tensors under {:?}; taking {:?}, and {}",
                                      fmt::join(keys, ", "), key, advice));
    return key;
  }

  /// All below the object, under names such as "head.0.weight".
  Tensors all_in(const Object& object) {
    Tensors tensors;
    data_.attributes.clear();
    collect(object, "", tensors);
    return tensors;
  }

  void collect(const Object& object, const std::string& prefix, Tensors& tensors) {
    // An object may hold its own parent.
    if (path_.size() == deepest_nesting || !path_.insert(&object).second) return;
    for (const auto& [key, value] : entries_of(object)) {
      if (++visits_ > most_visits || prefix.size() + key.size() > 4096) {
        fail("it is nested too intricately; save the model's state_dict alone");
      }
      if (const auto* arguments = tensor_arguments(*value)) {
        tensors[prefix + std::string(key)] = arguments;
      } else if (std::vector<double> numbers = numbers_in(*value); !numbers.empty()) {
        if (object.entries.empty())
          data_.attributes[prefix + std::string(key)] = std::move(numbers);
      } else {
        const bool is_part = key == "_modules" || key == "_parameters" || key == "_buffers";
        collect(*value, is_part ? prefix : fmt::format("{}{}.", prefix, key), tensors);
      }
    }
    path_.erase(&object);
  }

  CheckpointData& data_;
  std::string_view preferred_;
  std::deque<std::string> numbers_;  ///< As keys, for the items of a list.
  std::set<const Object*> path_;
  int visits_ = 0;
};

std::vector<std::int64_t> integers_in(const Object& sequence) {
  std::vector<std::int64_t> numbers;
  numbers.reserve(sequence.items.size());
  for (const Object* item : sequence.items)
    numbers.push_back(item->kind == Object::Kind::integer ? item->number : -1);
  return numbers;
}

}  // namespace

CheckpointData read_torch(std::string_view file, const std::string& preferred) {
  CheckpointData data;
  TorchFile archive(file, data);
  for (const auto& [name, own] : WeightFinder(data, preferred).choose(archive.root())) {
    const std::vector<const Object*>& arguments = *own;
    const std::vector<const Object*>& storage = *storage_name(*arguments[0]);
    // Newer types have storages of plain bytes, and are named by the seventh argument.
    const bool names_type = arguments.size() > 6 && arguments[6]->kind == Object::Kind::global;
    StoredWeights weights{
        names_type ? find_weight_type(&WeightType::torch_name, arguments[6]->text)
                   : find_weight_type(&WeightType::storage_class, storage[1]->text),
        integers_in(*arguments[2]), integers_in(*arguments[3]), arguments[1]->number};
    if (weights.type == nullptr) continue;
    if (storage.size() > 5 && storage[5]->items.size() == 3 &&
        __builtin_add_overflow(weights.first, storage[5]->items[1]->number, &weights.first)) {
      weights.first = -1;
    }
    weights.storage = archive.storage(storage[2]->text);
    data.weights[name] = std::move(weights);
  }
  return data;
}

}  // namespace pointmill

#include "formats/checkpoint/checkpoint.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "formats/point_table.h"
#include "formats/read_file.h"
#include "formats/zip.h"

namespace pointmill {
namespace {

constexpr auto weight_types = std::to_array<WeightType>({
    {"float32", "FloatStorage", "F32", 4, {}},
    {"float64", "DoubleStorage", "F64", 8, {}},
    {"float16", "HalfStorage", "F16", 2, NumberFormat::fp16},
    {"bfloat16", "BFloat16Storage", "BF16", 2, NumberFormat::bf16},
    {"float8_e4m3fn", "Float8_e4m3fnStorage", "F8_E4M3", 1, NumberFormat::e4m3fn},
    {"float8_e5m2", "Float8_e5m2Storage", "F8_E5M2", 1, NumberFormat::e5m2},
});

float number_at(const WeightType& type, const char* bytes) {
  std::uint64_t code = 0;
  std::memcpy(&code, bytes, type.bytes);
  if (type.format) return decode(*type.format, code);
  return type.bytes == 4 ? std::bit_cast<float>(static_cast<std::uint32_t>(code))
                         : static_cast<float>(std::bit_cast<double>(code));
}

}  // namespace

const WeightType* find_weight_type(std::string_view WeightType::*kind, std::string_view name) {
  const auto* found = std::ranges::find(weight_types, name, kind);
  return found == weight_types.end() ? nullptr : found;
}

std::vector<float> StoredWeights::numbers(const std::string& name) const {
  // In double, so that nothing wraps. A tensor that repeats its numbers may be a little larger.
  const std::int64_t held = std::ssize(storage) / type->bytes;
  std::vector<std::int64_t> steps(shape.size());
  double count = 1;
  auto last = static_cast<double>(first);
  bool sound = first >= 0 && (strides.empty() || strides.size() == shape.size());
  for (std::size_t axis = shape.size(); sound && axis-- > 0;) {
    steps[axis] = strides.empty() ? static_cast<std::int64_t>(count) : strides[axis];
    count *= static_cast<double>(shape[axis]);
    last += (static_cast<double>(shape[axis]) - 1) * static_cast<double>(steps[axis]);
    sound = shape[axis] >= 0 && steps[axis] >= 0 && count <= static_cast<double>(held) + 0x1p20;
  }
  if (!sound || (count > 0 && last >= static_cast<double>(held))) {
    fail(
        "the checkpoint is damaged: {:?} of [{}] does not fit its {} numbers; copy or save it "
        "again",
        name, fmt::join(shape, ", "), held);
  }
  std::vector<float> values(static_cast<std::size_t>(count));
  std::vector<std::int64_t> index(shape.size());
  std::int64_t place = first;
  for (float& value : values) {
    value = number_at(*type, storage.data() + place * type->bytes);
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      if (++index[axis] < shape[axis]) {
        place += steps[axis];
        break;
      }
      place -= (std::exchange(index[axis], 0) - 1) * steps[axis];
    }
  }
  return values;
}

bool has_checkpoint_name(const std::filesystem::path& file) {
  constexpr std::array<std::string_view, 5> endings{".pth", ".pt", ".t7", ".ckpt", ".safetensors"};
  const std::string name = lower_case(file.filename().string());
  return name.ends_with(".pth.tar") ||
         std::ranges::any_of(endings, [&](std::string_view end) { return name.ends_with(end); });
}

bool is_checkpoint(const std::filesystem::path& file) {
  const MappedFile mapped(file);
  const std::string_view bytes = mapped.bytes();
  return is_zip(bytes) || is_legacy_torch(bytes) || is_safetensors(bytes) ||
         has_checkpoint_name(file);
}

CheckpointData under_prefix(const CheckpointData& data, std::string_view prefix) {
  const auto narrow = [&](auto all) {
    decltype(all) kept;
    for (auto& [name, value] : all) {
      if (name.starts_with(prefix)) kept[name.substr(prefix.size())] = std::move(value);
    }
    return kept;
  };
  return {narrow(data.weights), narrow(data.attributes), data.owners, data.notes, data.taken};
}

void strip_wrappers(CheckpointData& data) {
  for (int round = 0; round < 4 && !data.weights.empty(); ++round) {
    for (const std::string_view prefix : {"module.", "_orig_mod."}) {
      const auto has = [&](const auto& entry) { return entry.first.starts_with(prefix); };
      if (std::ranges::all_of(data.weights, has)) data = under_prefix(data, prefix);
    }
  }
}

CheckpointData read_checkpoint(const std::filesystem::path& file, const std::string& preferred) {
  return read_file(file, [&](const auto& mapped) {
    const std::string_view bytes = mapped->bytes();
    if (bytes.starts_with("version https://git-lfs"))
      fail("it is a Git LFS pointer; fetch the file with 'git lfs pull'");
    CheckpointData data =
        is_safetensors(bytes) ? read_safetensors(bytes) : read_torch(bytes, preferred);
    if (data.weights.empty())
      fail("it holds no floating-point tensors by name; save the model's state_dict");
    strip_wrappers(data);
    data.owners.push_back(mapped);
    return data;
  });
}

}  // namespace pointmill

#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pointmill/number_format.h"

namespace pointmill {

/// How the numbers of a checkpoint's tensor are stored, under each format's name for that.
struct WeightType {
  std::string_view torch_name;
  std::string_view storage_class;
  std::string_view safetensors_name;
  int bytes;
  std::optional<NumberFormat> format;  ///< Of those under 32 bits.
};

/// Null unless it names a floating type. Other tensors are no weights.
const WeightType* find_weight_type(std::string_view WeightType::*kind, std::string_view name);

/// A view of some bytes of a checkpoint. Reading its numbers checks it.
struct StoredWeights {
  const WeightType* type = nullptr;
  std::vector<std::int64_t> shape;
  std::vector<std::int64_t> strides;  ///< In numbers, as is the next. Empty stands for row-major.
  std::int64_t first = 0;
  std::string_view storage;

  std::vector<float> numbers(const std::string& name) const;
};

struct CheckpointData {
  std::map<std::string, StoredWeights> weights;
  /// Numbers and lists of them that a pickled module has, such as "sa1.radius".
  std::map<std::string, std::vector<double>> attributes;
  std::vector<std::shared_ptr<const void>> owners;  ///< Of the bytes.
  std::vector<std::string> notes;
  std::vector<std::string> taken;  ///< The keys that were chosen over others.
};

/// By its content, or else by its name.
bool is_checkpoint(const std::filesystem::path& file);
bool has_checkpoint_name(const std::filesystem::path& file);

/// The model's weights in a file of `torch.save` or safetensors, without the prefixes that
/// DataParallel and torch.compile add. Among several sets of them, `preferred` names one.
CheckpointData read_checkpoint(const std::filesystem::path& file,
                               const std::string& preferred = {});
void strip_wrappers(CheckpointData& data);
/// Only what starts with the prefix, without it.
CheckpointData under_prefix(const CheckpointData& data, std::string_view prefix);

// The formats. Errors do not name the file.
bool is_legacy_torch(std::string_view file);
CheckpointData read_torch(std::string_view file, const std::string& preferred);
bool is_safetensors(std::string_view file);
CheckpointData read_safetensors(std::string_view file);

}  // namespace pointmill

#include "onnx/tensor_values.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <map>

#include "base/fail.h"
#include "onnx/wire.h"

namespace pointmill::onnx {
namespace {

static_assert(std::endian::native == std::endian::little, "ONNX's raw data is little-endian");

using Reader = protozero::pbf_reader;
using Entries = std::map<std::string, std::string>;

double from_float16(std::uint64_t bits) {
  const int exponent = static_cast<int>(bits >> 10 & 31);
  const auto fraction = static_cast<double>(bits & 1023);
  double magnitude = std::ldexp(exponent == 0 ? 2 * fraction : 1024 + fraction, exponent - 25);
  if (exponent == 31) magnitude = fraction == 0 ? INFINITY : NAN;
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

double from_bits(DataType type, std::uint64_t bits) {
  switch (type) {
    case DataType::float32: return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    case DataType::float64: return std::bit_cast<double>(bits);
    case DataType::float16: return from_float16(bits);
    case DataType::bfloat16: return std::bit_cast<float>(static_cast<std::uint32_t>(bits << 16));
    case DataType::int8: return static_cast<std::int8_t>(bits);
    case DataType::int16: return static_cast<std::int16_t>(bits);
    case DataType::int32: return static_cast<std::int32_t>(bits);
    case DataType::int64: return static_cast<double>(static_cast<std::int64_t>(bits));
    default: return static_cast<double>(bits);
  }
}

void require_count(const StoredTensor& tensor, double found) {
  double expected = 1;  // A product of sizes from the file could overflow an integer.
  for (const std::int64_t size : tensor.shape) {
    if (size < 0) fail("tensor '{}' is damaged: it has a negative size", tensor.name);
    expected *= static_cast<double>(size);
  }
  if (found != expected) {
    fail("tensor '{}' is damaged: its shape calls for {} values, and it holds {}", tensor.name,
         expected, found);
  }
}

std::vector<double> decode(const StoredTensor& tensor, std::string_view raw) {
  const std::size_t width = size_in_bytes(tensor.type);
  require_count(tensor, static_cast<double>(raw.size()) / static_cast<double>(width));
  std::vector<double> values(raw.size() / width);
  if (tensor.type == DataType::float32) {  // Nearly all weights, so it has a loop of its own.
    for (std::size_t index = 0; index < values.size(); ++index) {
      float value = 0;
      std::memcpy(&value, raw.data() + index * sizeof value, sizeof value);
      values[index] = value;
    }
    return values;
  }
  for (std::size_t index = 0; index < values.size(); ++index) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, raw.data() + index * width, width);
    values[index] = from_bits(tensor.type, bits);
  }
  return values;
}

std::filesystem::path locate(const StoredTensor& tensor, const std::filesystem::path& folder,
                             const std::string& location) {
  // Canonical paths, so that neither ".." nor a link leads out.
  std::error_code error;
  const auto inside = std::filesystem::canonical(folder.empty() ? "." : folder, error);
  auto path = std::filesystem::weakly_canonical(inside / location, error);
  if (error || inside.empty() || std::ranges::mismatch(inside, path).in1 != inside.end()) {
    fail("tensor '{}' keeps its data in '{}', outside the model's folder; copy the data there",
         tensor.name, location);
  }
  if (!std::filesystem::exists(path, error)) {
    fail("tensor '{}' keeps its data in '{}', which is missing; put it beside the model",
         tensor.name, location);
  }
  return path;
}

std::vector<double> read_external(const StoredTensor& tensor, const std::filesystem::path& folder,
                                  Entries& entries) {
  const auto number = [&](const std::string& key, std::size_t otherwise) {
    if (!entries.contains(key)) return otherwise;
    const std::string& text = entries[key];
    std::size_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || end != text.data() + text.size()) {
      fail("tensor '{}' is damaged: its {} is '{}'", tensor.name, key, text);
    }
    return value;
  };
  const MappedFile file(locate(tensor, folder, entries["location"]));
  const std::size_t size = file.bytes().size();
  std::size_t needed = size_in_bytes(tensor.type);  // If this wraps, `decode` notices.
  for (const std::int64_t extent : tensor.shape) needed *= static_cast<std::size_t>(extent);
  const std::size_t offset = number("offset", 0);
  const std::size_t length = number("length", needed);
  if (offset > size || length > size - offset) {
    fail("'{}' is truncated: tensor '{}' runs past its end; copy it again", entries["location"],
         tensor.name);
  }
  return decode(tensor, file.bytes().substr(offset, length));
}

void read_entry(std::string_view message, Entries& entries) {
  std::string key;
  std::string value;
  for_each_field(message, [&](Reader& reader) {
    if (reader.tag_and_type() != bytes_field(1) && reader.tag_and_type() != bytes_field(2)) {
      return false;
    }
    std::string& text = reader.tag() == 1 ? key : value;
    text = reader.get_string();
    return true;
  });
  entries[key] = value;
}

}  // namespace

std::vector<double> read_values(const StoredTensor& tensor, const std::filesystem::path& folder) {
  if (size_in_bytes(tensor.type) == 0) {
    fail("tensor '{}' has element type {}, which is not supported; export the model in float32",
         tensor.name, static_cast<int>(tensor.type));
  }
  std::vector<double> listed;
  std::string_view raw;
  Entries entries;
  bool external = false;
  try {
    for_each_field(tensor.message, [&](Reader& reader) {
      switch (reader.tag_and_type()) {
        case float_field(4): listed.push_back(reader.get_float()); break;
        case bytes_field(4):
          for (const float value : reader.get_packed_float()) listed.push_back(value);
          break;
        case double_field(10): listed.push_back(reader.get_double()); break;
        case bytes_field(10):
          for (const double value : reader.get_packed_double()) listed.push_back(value);
          break;
        case varint_field(5):
        case varint_field(7):
        case varint_field(11): listed.push_back(from_bits(tensor.type, reader.get_uint64())); break;
        case bytes_field(5):
        case bytes_field(7):
        case bytes_field(11):
          for (const std::uint64_t bits : reader.get_packed_uint64()) {
            listed.push_back(from_bits(tensor.type, bits));
          }
          break;
        case bytes_field(9): raw = get_bytes(reader); break;
        case bytes_field(13): read_entry(get_bytes(reader), entries); break;
        case varint_field(14): external = reader.get_int32() == 1; break;
        default: return false;
      }
      return true;
    });
  } catch (const protozero::exception&) {
    fail("tensor '{}' is damaged; export or copy the model again", tensor.name);
  }
  if (external) return read_external(tensor, folder, entries);
  if (!raw.empty()) return decode(tensor, raw);
  require_count(tensor, static_cast<double>(listed.size()));
  return listed;
}

}  // namespace pointmill::onnx

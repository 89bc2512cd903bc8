#include "formats/scalar.h"

#include <array>

namespace pointmill {

std::string_view name_of(Scalar type) {
  constexpr std::array names{"int8",  "uint8",  "int16",   "uint16",  "int32",  "uint32",
                             "int64", "uint64", "float16", "float32", "float64"};
  return names[static_cast<std::size_t>(type)];
}

void swap_bytes(Scalar type, char* bytes, std::size_t stride, std::size_t count) {
  with_type(type, [=](auto zero) {
    for (std::size_t index = 0; index < count; ++index) {
      std::reverse(bytes + index * stride, bytes + index * stride + sizeof zero);
    }
  });
}

}  // namespace pointmill

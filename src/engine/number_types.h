#pragma once

#include <optional>

#include "backend/strided_copy.h"
#include "pointmill/number_format.h"
#include "pointmill/tensor.h"

namespace pointmill {

struct TypeInfo {
  std::string_view name;
  Scalar stored;                       ///< Of the same size.
  std::optional<NumberFormat> format;  ///< For a float that `stored` only holds the code of.
};

/// Throws for a value that is not of the enumeration.
const TypeInfo& info_of(NumberType type);
NumberType number_type_of(Scalar stored);

/// Sets how a copy reads and writes. Unless the types are equal, `to` is float32, float64 or int64.
void set_types(StridedCopy& copy, NumberType from, NumberType to);

/// The bytes of a number in a type. Throws if an integer type cannot hold it.
unsigned long long bits_of(double value, NumberType type);

}  // namespace pointmill

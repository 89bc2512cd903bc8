#pragma once

#include <set>
#include <string>
#include <vector>

#include "backend/cpu/kernels.h"
#include "pointmill/options.h"

namespace pointmill::cpu {

/// What does the products of one precision.
struct Multiplier {
  const ProductKernels* kernels = nullptr;
  const BlockUnit* blocks = nullptr;  ///< If set, it makes the sums.
};

/// The kernels that an executable runs on.
struct InstructionSet {
  std::string title;
  const RowKernels* rows = nullptr;
  Multiplier fp32;
  Multiplier bf16;
  Multiplier int8;
  Multiplier bounded_int8;  ///< For the weights that `Int8Method::bounded_pairs` takes.
};

/// The values of POINTMILL_CPU_ISA that this CPU runs, best first.
std::vector<std::string> available_instruction_sets();

/// The one that POINTMILL_CPU_ISA names, else the best, made ready for products in these
/// precisions. Only a named one may emulate BF16.
InstructionSet choose_instruction_set(const std::set<Precision>& precisions);

/// Whether that one has instructions for BF16.
bool has_bf16();
/// Whether that one runs INT8 faster on weights in bounded pairs.
bool gains_from_bounded_pairs();

}  // namespace pointmill::cpu

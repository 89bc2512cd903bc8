#pragma once

#include <set>
#include <string>
#include <vector>

#include "backend/cpu/kernels.h"
#include "pointmill/options.h"

namespace pointmill::cpu {

/// The kernels that an executable runs on.
struct InstructionSet {
  std::string title;
  const ProductKernels* products = nullptr;
  const RowKernels* rows = nullptr;
  const Int8Kernels* int8 = nullptr;
  const BlockUnit* blocks = nullptr;  ///< If set, it does the BF16 products.
};

/// The values of POINTMILL_CPU_ISA that this CPU runs, best first.
std::vector<std::string> available_instruction_sets();

/// The one that POINTMILL_CPU_ISA names, else the best, made ready for products in these
/// precisions. Only a named one may emulate BF16.
InstructionSet choose_instruction_set(const std::set<Precision>& precisions);

/// Whether that one has instructions for BF16.
bool has_bf16();

}  // namespace pointmill::cpu

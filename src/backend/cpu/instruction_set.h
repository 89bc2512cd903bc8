#pragma once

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
  bool bf16 = false;
  const BlockUnit* blocks = nullptr;  ///< If set, it does the BF16 products.
};

/// The values of POINTMILL_CPU_ISA that this CPU runs, best first.
std::vector<std::string> available_instruction_sets();

/// The one that POINTMILL_CPU_ISA names, else the best. Only a named one may emulate BF16.
InstructionSet choose_instruction_set(Precision precision);

}  // namespace pointmill::cpu

#pragma once

#include "backend/cpu/kernels.h"

namespace pointmill::cpu {

struct Amx {
  BlockUnit bf16;
  BlockUnit int8;  ///< For four bytes to a word, with no sign on x.
};

/// Whether the CPU has AMX with BF16 and INT8.
bool has_amx();

/// Asks Linux to let this process use AMX. Null if it refuses, or the CPU has none.
const Amx* request_amx();

}  // namespace pointmill::cpu

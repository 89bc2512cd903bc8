#pragma once

#include "backend/cpu/kernels.h"

namespace pointmill::cpu {

/// Whether the CPU has AMX with BF16.
bool has_amx();

/// Asks Linux to let this process use AMX. Null if it refuses, or the CPU has none.
const BlockUnit* request_amx();

}  // namespace pointmill::cpu

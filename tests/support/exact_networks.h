#pragma once

#include <vector>

#include "program/program.h"
#include "support/batches.h"

namespace pointmill::test {

/// Planned networks in which every value is a small whole number. No sum rounds, so a back end must
/// give the reference's bytes. Their linears take the `precisions` in turn. Between them they have
/// every kind of stage, signed and unsigned inputs, and widths that leave every kind of remainder.
std::vector<Program> exact_networks(const std::vector<Precision>& precisions);

/// Whole numbers from -20 to 20.
OwnedBatch whole_batch(const Program& program, const std::vector<std::int64_t>& sizes);

}  // namespace pointmill::test

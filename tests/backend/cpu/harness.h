#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <vector>

#include "backend/backend.h"
#include "program/builder.h"
#include "support/files.h"

namespace pointmill::cpu::test {

using Values = std::vector<float>;

/// Sets POINTMILL_CPU_ISA while it lives.
class NamedInstructionSet : pointmill::test::ScopedVariable {
 public:
  explicit NamedInstructionSet(const std::string& name)
      : ScopedVariable("POINTMILL_CPU_ISA", name) {}
};

/// Instantiated with `available_instruction_sets`.
class OnEachInstructionSet : public testing::TestWithParam<std::string> {
  NamedInstructionSet named_{GetParam()};
};

/// Uniform within `scale` of 0.
Values noise(std::int64_t count, unsigned seed, float scale = 1);
ValueId random_linear(Builder& builder, ValueId x, int outputs);

/// The program's outputs, one after the other.
Values run(const Executable& executable, const Program& program,
           const std::vector<std::int64_t>& cloud_sizes, const std::vector<Values>& inputs);

double relative_error(const Values& actual, const Values& expected);

}  // namespace pointmill::cpu::test

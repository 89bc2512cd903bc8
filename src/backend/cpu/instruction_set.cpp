#include "backend/cpu/instruction_set.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>

#include "backend/cpu/amx.h"
#include "base/fail.h"

namespace pointmill::cpu {
namespace {

struct Candidate {
  std::string name;
  std::string title;
  Target target;
  bool amx = false;
};

std::vector<Candidate> candidates() {
  std::vector<Candidate> found;
#ifdef __x86_64__
  // What Highway compiles each target with. No CPU has AVX2 and FMA without F16C.
#define POINTMILL_HAS __builtin_cpu_supports
  const bool avx2 = POINTMILL_HAS("avx2") && POINTMILL_HAS("fma") && POINTMILL_HAS("bmi") &&
                    POINTMILL_HAS("bmi2");
  const bool avx512 = avx2 && POINTMILL_HAS("avx512f") && POINTMILL_HAS("avx512cd") &&
                      POINTMILL_HAS("avx512vl") && POINTMILL_HAS("avx512dq") &&
                      POINTMILL_HAS("avx512bw");
  const bool bf16 = avx512 && POINTMILL_HAS("avx512bf16") && POINTMILL_HAS("avx512vbmi") &&
                    POINTMILL_HAS("avx512vbmi2") && POINTMILL_HAS("avx512vnni") &&
                    POINTMILL_HAS("avx512bitalg") && POINTMILL_HAS("avx512vpopcntdq") &&
                    POINTMILL_HAS("gfni");
#undef POINTMILL_HAS
  if (bf16 && has_amx()) found.push_back({"amx", "AVX-512", Target::avx512_bf16, true});
  if (bf16) found.push_back({"avx512bf16", "AVX-512", Target::avx512_bf16});
  if (avx512) found.push_back({"avx512", "AVX-512", Target::avx512});
  if (avx2) found.push_back({"avx2", "AVX2", Target::avx2});
#endif
#ifdef __aarch64__
  found.push_back({"neon", "NEON", Target::baseline});
#else
  found.push_back({"portable", "portable SIMD", Target::baseline});
#endif
  std::erase_if(found, [](const Candidate& one) { return product_kernels(one.target) == nullptr; });
  return found;
}

const char* named_instruction_set() {
  const char* name = std::getenv("POINTMILL_CPU_ISA");
  return name != nullptr && *name != '\0' ? name : nullptr;
}

Candidate choose() {
  const char* wanted = named_instruction_set();
  const std::vector<Candidate> found = candidates();
  if (wanted == nullptr) return found.front();
  const auto chosen = std::ranges::find(found, wanted, &Candidate::name);
  if (chosen == found.end()) {
    fail("POINTMILL_CPU_ISA is '{}', which this CPU does not run; unset it or use one of: {}",
         wanted, fmt::join(available_instruction_sets(), ", "));
  }
  return *chosen;
}

}  // namespace

std::vector<std::string> available_instruction_sets() {
  std::vector<std::string> names;
  for (const Candidate& candidate : candidates()) names.push_back(candidate.name);
  return names;
}

bool has_bf16() { return choose().target == Target::avx512_bf16; }

InstructionSet choose_instruction_set(const std::set<Precision>& precisions) {
  for (const Precision precision : precisions) {
    if (precision == Precision::automatic || precision == Precision::fp32 ||
        precision == Precision::bf16 || precision == Precision::int8) {
      continue;
    }
    fail("the CPU back end has no {}; use fp32, int8, bf16 on a CPU that has it, or a GPU",
         to_string(precision));
  }
  const Candidate chosen = choose();
  const bool named = named_instruction_set() != nullptr;
  InstructionSet set{chosen.title, product_kernels(chosen.target), row_kernels(chosen.target),
                     int8_kernels(chosen.target)};
  if (!precisions.contains(Precision::bf16)) return set;

  const bool native = chosen.target == Target::avx512_bf16;
  if (!native && !named) {
    fail("bf16 needs a CPU with AVX-512 BF16 or AMX, and this one has {}; use fp32", set.title);
  }
  if (chosen.amx) set.blocks = request_amx();
  if (chosen.amx && named && set.blocks == nullptr) {
    fail("the operating system does not allow AMX; set POINTMILL_CPU_ISA to avx512bf16");
  }
  set.title += set.blocks != nullptr ? " and AMX" : (native ? " BF16" : " with emulated BF16");
  return set;
}

}  // namespace pointmill::cpu

#include "backend/cpu/instruction_set.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>

#ifdef __x86_64__
#include <cpuid.h>
#endif
#ifdef __aarch64__
#include <sys/auxv.h>
#endif

#include "backend/cpu/amx.h"
#include "base/fail.h"

namespace pointmill::cpu {
namespace {

struct Candidate {
  std::string name;
  std::string title;
  Target target;
  bool byte_dots = false;
  bool amx = false;
};

#ifdef __x86_64__
bool has_avx_vnni() {
  unsigned eax = 0;
  unsigned unused = 0;
  return __get_cpuid_count(7, 1, &eax, &unused, &unused, &unused) != 0 && (eax & 1U << 4) != 0;
}
#endif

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
  const bool vnni = avx512 && POINTMILL_HAS("avx512vnni");
  const bool bf16 = vnni && POINTMILL_HAS("avx512bf16") && POINTMILL_HAS("avx512vbmi") &&
                    POINTMILL_HAS("avx512vbmi2") && POINTMILL_HAS("avx512bitalg") &&
                    POINTMILL_HAS("avx512vpopcntdq") && POINTMILL_HAS("gfni");
#undef POINTMILL_HAS
  if (bf16 && has_amx()) found.push_back({"amx", "AVX-512", Target::avx512_bf16, true, true});
  if (bf16) found.push_back({"avx512bf16", "AVX-512", Target::avx512_bf16, true});
  if (vnni) found.push_back({"avx512vnni", "AVX-512", Target::avx512, true});
  if (avx512) found.push_back({"avx512", "AVX-512", Target::avx512});
  if (avx2 && has_avx_vnni()) found.push_back({"avxvnni", "AVX2", Target::avx2, true});
  if (avx2) found.push_back({"avx2", "AVX2", Target::avx2});
#endif
#ifdef __aarch64__
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) {
    found.push_back({"neondot", "NEON", Target::baseline, true});
  }
  found.push_back({"neon", "NEON", Target::baseline});
#else
  found.push_back({"portable", "portable SIMD", Target::baseline});
#endif
  std::erase_if(found, [](const Candidate& one) { return fp32_kernels(one.target) == nullptr; });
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

bool gains_from_bounded_pairs() {
  const Candidate chosen = choose();
  return !chosen.byte_dots && chosen.target != Target::baseline;
}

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
  const bool bf16 = precisions.contains(Precision::bf16);
  const bool int8 = precisions.contains(Precision::int8);
  const bool native_bf16 = chosen.target == Target::avx512_bf16;
  if (bf16 && !native_bf16 && !named) {
    fail("bf16 needs a CPU with AVX-512 BF16 or AMX, and this one has {}; use fp32", chosen.title);
  }
  const auto int8_by = [&](Int8Method method) {
    return Multiplier{int8_kernels(chosen.target, chosen.byte_dots ? Int8Method::dots : method)};
  };
  InstructionSet set{chosen.title,
                     row_kernels(chosen.target),
                     {fp32_kernels(chosen.target)},
                     {bf16_kernels(chosen.target)},
                     int8_by(Int8Method::plain),
                     int8_by(Int8Method::bounded_pairs)};
  if (chosen.amx && (bf16 || int8)) {
    if (const Amx* amx = request_amx()) {
      set.bf16.blocks = &amx->bf16;
      set.int8.blocks = set.bounded_int8.blocks = &amx->int8;
      set.title += " and AMX";
      return set;
    }
    if (named) fail("the operating system does not allow AMX; set POINTMILL_CPU_ISA to avx512bf16");
  }
  if (int8 && chosen.byte_dots) set.title += chosen.target == Target::baseline ? " dot" : " VNNI";
  if (bf16) set.title += native_bf16 ? " BF16" : " with emulated BF16";
  return set;
}

}  // namespace pointmill::cpu

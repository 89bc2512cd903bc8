#include "backend/cuda/runtime/compiler.h"

#include <algorithm>
#include <array>
#include <map>
#include <memory>

#include "backend/cuda/runtime/driver.h"
#include "base/digest.h"
#include "base/fail.h"
#include "base/thread_pool.h"

namespace pointmill::cuda {
namespace {

struct Header {
  const char* name;
  const char* text;
};

constexpr auto headers = std::to_array<Header>({
#include "device_headers.inc"
});

struct Nvrtc {
  Library library{toolkit_files("libnvrtc.so", "POINTMILL_NVRTC"),
                  "CUDA's run-time compiler (libnvrtc.so.12 or 13, no newer than the driver) was "
                  "not found; install it, as pip does for 'pointmill[cuda]', or give its path in "
                  "POINTMILL_NVRTC"};

  int (*version)(int*, int*) = library["nvrtcVersion"];
  int (*count_architectures)(int*) = library["nvrtcGetNumSupportedArchs"];
  int (*architectures)(int*) = library["nvrtcGetSupportedArchs"];
  int (*create)(Handle*, const char*, const char*, int, const char* const*,
                const char* const*) = library["nvrtcCreateProgram"];
  int (*destroy)(Handle*) = library["nvrtcDestroyProgram"];
  int (*compile)(Handle, int, const char* const*) = library["nvrtcCompileProgram"];

  struct Part {
    int (*size)(Handle, std::size_t*);
    int (*get)(Handle, char*);

    std::string of(Handle program) const {
      std::size_t bytes = 0;
      int result = size(program, &bytes);
      std::string text(bytes, '\0');
      if (result == 0 && bytes > 0) result = get(program, text.data());
      if (result != 0) fail("NVRTC withholds its results (error {}); memory may be short", result);
      return text;
    }
  };
  Part log{library["nvrtcGetProgramLogSize"], library["nvrtcGetProgramLog"]};
  Part ptx{library["nvrtcGetPTXSize"], library["nvrtcGetPTX"]};
  Part cubin{library["nvrtcGetCUBINSize"], library["nvrtcGetCUBIN"]};
};

const Nvrtc& nvrtc() {
  // Never destroyed, like the driver.
  static const Nvrtc& loaded = *new Nvrtc;
  return loaded;
}

std::vector<std::string> options_for(const Architecture& architecture) {
  return {fmt::format("-arch=sm_{}{}", architecture.capability, architecture.hopper ? "a" : ""),
          fmt::format("-DPOINTMILL_HOPPER={:d}", architecture.hopper), "-std=c++17",
          "--ptxas-options=-v"};
}

const std::string& headers_digest() {
  static const std::string found = [] {
    std::string texts;
    for (const Header& header : headers) texts += header.text;
    return digest(texts);
  }();
  return found;
}

}  // namespace

int compiler_version() {
  int major = 0;
  int minor = 0;
  nvrtc().version(&major, &minor);
  return major * 1000 + minor * 10;
}

void require_compiler_for(const Architecture& architecture) {
  int count = 0;
  nvrtc().count_architectures(&count);
  std::vector<int> known(count);
  nvrtc().architectures(known.data());
  if (std::ranges::count(known, architecture.capability) == 0) {
    fail("NVRTC {}.{} does not know sm_{}; install a newer one, or use the CPU",
         compiler_version() / 1000, compiler_version() % 1000 / 10, architecture.capability);
  }
}

Compiled compile_source(const std::string& source, const Architecture& architecture) {
  std::array<const char*, headers.size()> names{};
  std::array<const char*, headers.size()> texts{};
  std::ranges::transform(headers, names.begin(), &Header::name);
  std::ranges::transform(headers, texts.begin(), &Header::text);
  Handle program = nullptr;
  if (nvrtc().create(&program, source.c_str(), "kernel.cu", headers.size(), texts.data(),
                     names.data()) != 0) {
    fail("NVRTC cannot start a compilation; memory may be short");
  }
  const std::unique_ptr<Handle, int (*)(Handle*)> owner(&program, nvrtc().destroy);
  std::vector<std::string> options = options_for(architecture);
  // From 12.9 on NVRTC has a cache of its own, whose hits come without the log.
  if (compiler_version() >= 12090) options.emplace_back("--no-cache");
  std::vector<const char*> arguments(options.size());
  std::ranges::transform(options, arguments.begin(), &std::string::c_str);
  const int result = nvrtc().compile(program, static_cast<int>(options.size()), arguments.data());
  const std::string log = nvrtc().log.of(program);
  if (result != 0) {
    fail("NVRTC cannot compile a kernel for sm_{}; update it, or use the CPU. It says:\n{}",
         architecture.capability, log.c_str());
  }
  return {nvrtc().cubin.of(program), nvrtc().ptx.of(program), log};
}

std::vector<std::string> cubins_for(const std::vector<std::string>& sources,
                                    const Architecture& architecture) {
  const int version = compiler_version();
  std::vector<std::string> cubins(sources.size());
  std::vector<std::size_t> missing;
  const auto entry = [&](std::size_t i) {
    return fmt::format("{}-{}", version, carried_name(sources[i], architecture));
  };
  std::map<std::string_view, std::size_t> firsts;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (!firsts.emplace(sources[i], i).second) continue;
    cubins[i] = read_cache(entry(i)).value_or("");
    if (cubins[i].empty()) missing.push_back(i);
  }
  // The longest first, so that it does not finish alone.
  std::ranges::sort(missing, std::greater(), [&](std::size_t i) { return sources[i].size(); });
  ThreadPool pool(std::clamp(static_cast<int>(missing.size()), 1, available_threads()));
  pool.for_each(std::ssize(missing), [&](std::int64_t task, int /*thread*/) {
    const std::size_t i = missing[task];
    cubins[i] = compile_source(sources[i], architecture).cubin;
    write_cache(entry(i), cubins[i]);
  });
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (cubins[i].empty()) cubins[i] = cubins[firsts[sources[i]]];
  }
  return cubins;
}

std::string carried_name(const std::string& source, const Architecture& architecture) {
  std::string identity = headers_digest();
  for (const std::string& option : options_for(architecture)) identity += option;
  return digest(identity + source) + ".cubin";
}

std::vector<std::string> load_cubins(
    const std::vector<std::string>& sources, const Architecture& architecture,
    const CacheEntries& carried,
    const std::function<void(std::size_t index, const std::string& cubin)>& load) {
  std::vector<std::string> cubins(sources.size());
  std::vector<std::size_t> missing;
  std::vector<std::string> missing_sources;
  std::string reason = "the engine file's kernels are for another kind of GPU or another release";
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (const auto found = carried.find(carried_name(sources[i], architecture));
        found != carried.end()) {
      try {
        load(i, cubins[i] = found->second);
        continue;
      } catch (const Error& refusal) {
        reason = fmt::format("the driver refuses the engine file's kernels: {}", refusal.what());
      }
    }
    missing.push_back(i);
    missing_sources.push_back(sources[i]);
  }
  if (missing.empty()) return cubins;
  std::vector<std::string> compiled;
  try {
    compiled = cubins_for(missing_sources, architecture);
  } catch (const Error& error) {
    if (carried.empty()) throw;
    fail("{}, so they must be compiled, but {}", reason, error.what());
  }
  for (std::size_t i = 0; i < missing.size(); ++i) {
    load(missing[i], cubins[missing[i]] = std::move(compiled[i]));
  }
  return cubins;
}

}  // namespace pointmill::cuda

#include "backend/cuda/runtime/driver.h"

#include "base/fail.h"

namespace pointmill::cuda {
namespace {

// By CUresult.
const char* remedy_for(int result) {
  switch (result) {
    case 3: return "a forked process cannot use its parent's GPU, so start it with 'spawn'";
    case 34: return "this libcuda is the toolkit's stub, so take its folder off LD_LIBRARY_PATH";
    case 46: return "another process has the GPU to itself, so end that or choose another GPU";
    case 100: return "check CUDA_VISIBLE_DEVICES, and that a container is given the GPU";
    case 200:
    case 209:
    case 222: return "update the driver, or name an NVRTC that is no newer in POINTMILL_NVRTC";
    case 801: return "this GPU or its driver lacks that, as some virtual ones do, so use another";
    case 802: return "start NVIDIA's fabric manager";
    case 803:
    case 804: return "the driver's parts are of different versions, so reboot or install it again";
    case 214:
    case 226:
    case 700:
    case 702:
    case 710:
    case 714:
    case 715:
    case 716:
    case 717:
    case 718:
    case 719:
    case 721:
    case 810:
    case 911: return "the GPU is lost to this process, so start that again";
    default: return "see whether nvidia-smi reports a fault, or use the CPU";
  }
}

}  // namespace

const Driver& driver() {
  // Never destroyed: an engine in a static variable may be released after it would have been.
  static const Driver& loaded = *new Driver;
  return loaded;
}

int driver_version() {
  int version = 0;
  check(driver().version(&version), "ask for the NVIDIA driver's version");
  return version;
}

void check(int result, const char* action) {
  constexpr int out_of_memory = 2;
  if (result == 0) return;
  const char* text = nullptr;
  driver().error_string(result, &text);
  const std::string message = fmt::format("cannot {}: {} (CUDA error {})", action,
                                          text != nullptr ? text : "unknown error", result);
  if (result != out_of_memory) fail("{}; {}", message, remedy_for(result));
  throw OutOfMemory(message + "; use a smaller batch, or free some GPU memory");
}

}  // namespace pointmill::cuda

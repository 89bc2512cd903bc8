// Stands in for libcuda.so.1, as far as opening a GPU. test_drivers.py defines the figures, and
// adds the other functions, which fail.

#include <string.h>

// NOLINTBEGIN(readability-identifier-naming)
int cuInit(unsigned flags) { return flags == 0 ? STARTING : 1; }

int cuDriverGetVersion(int* version) {
  *version = VERSION;
  return 0;
}

int cuDeviceGetCount(int* count) {
  *count = 1;
  return 0;
}

int cuDeviceGet(int* device, int index) {
  *device = index;
  return 0;
}

int cuDeviceGetName(char* name, int size, int device) {
  strncpy(name, "Mock", size);
  return device;
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  *value = attribute == 75 ? MAJOR : (attribute == 76 ? 0 : 100000);
  return device;
}

int cuDevicePrimaryCtxRetain(void** context, int device) {
  *context = context;
  return device == 0 ? OPENING : 1;
}
// NOLINTEND(readability-identifier-naming)

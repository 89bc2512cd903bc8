#pragma once

#include <cstdint>

namespace pointmill::interpreter {

/// While it lives, the tensors that this thread makes may have 256 MB in all, and 64 times what it
/// loads. So a few bytes of a file cannot ask for any amount of work.
class Allowance {
 public:
  Allowance();
  Allowance(const Allowance&) = delete;
  Allowance& operator=(const Allowance&) = delete;
  ~Allowance();

  /// These do nothing on a thread that has none.
  static void earn(std::int64_t loaded_bytes);
  static void spend(std::int64_t bytes);

 private:
  std::int64_t left_ = std::int64_t{256} << 20;
  Allowance* outer_;
};

}  // namespace pointmill::interpreter

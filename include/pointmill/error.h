#pragma once

#include <stdexcept>

namespace pointmill {

/// What the library throws for bad input or a failing device. The message names the cause and,
/// where there is one, the remedy.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A layer's input left the range of its precision. The same call can succeed in a wider one.
class OverflowError : public Error {
 public:
  using Error::Error;
};

}  // namespace pointmill

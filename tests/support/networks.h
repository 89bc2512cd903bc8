#pragma once

#include <random>
#include <string>
#include <vector>

#include "program/builder.h"

namespace pointmill::test {

/// A Builder with seeded random weights that keep values near 1.
class RandomBuilder : public Builder {
 public:
  explicit RandomBuilder(unsigned seed = 1) : random_(seed) {}

  std::vector<float> numbers(std::size_t count, float low, float high);
  int below(int bound) { return static_cast<int>(random_() % bound); }

  ValueId points(int channels) { return input("points", point_rows, channels); }
  ValueId dense(ValueId x, int channels);
  /// A linear, a batch norm and a ReLU for each width.
  ValueId mlp(ValueId x, const std::vector<int>& widths);
  Program finish_with(const std::vector<ValueId>& outputs);

 private:
  std::mt19937 random_;
  int layers_ = 0;
};

struct Network {
  std::string name;
  Program (*make)();
};

/// Between them they use every operation, and every way of cutting and tiling a stage.
const std::vector<Network>& networks();
Program network(const std::string& name);

/// Any well-formed graph whose values stay moderate.
Program random_network(unsigned seed);

}  // namespace pointmill::test

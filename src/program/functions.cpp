#include "program/functions.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <numbers>

namespace pointmill {
namespace {

struct UnaryEntry {
  std::string_view name;
  bool never_falls;
  double (*evaluate)(double x, double alpha, double beta);
};

// In the order of the enumeration. The names are also those of the CUDA device functions.
#define POINTMILL_UNARY(expression) \
  [](double x, [[maybe_unused]] double a, [[maybe_unused]] double b) { return (expression); }
constexpr auto unary_table = std::to_array<UnaryEntry>({
    {"identity", true, POINTMILL_UNARY(x)},
    {"relu", true, POINTMILL_UNARY(x < 0 ? 0 : x)},
    {"leaky_relu", true, POINTMILL_UNARY(x < 0 ? a * x : x)},
    {"clip", true, POINTMILL_UNARY(std::min(std::max(x, a), b))},
    {"elu", true, POINTMILL_UNARY(x < 0 ? a * std::expm1(x) : x)},
    {"sigmoid", true, POINTMILL_UNARY(1 / (1 + std::exp(-x)))},
    {"tanh", true, POINTMILL_UNARY(std::tanh(x))},
    {"softplus", true, POINTMILL_UNARY(std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))))},
    {"erf", true, POINTMILL_UNARY(std::erf(x))},
    {"exp", true, POINTMILL_UNARY(std::exp(x))},
    {"log", false, POINTMILL_UNARY(std::log(x))},  // A max first would hide a negative's NaN.
    {"sqrt", false, POINTMILL_UNARY(std::sqrt(x))},
    {"abs", false, POINTMILL_UNARY(std::abs(x))},
    {"sign", true, POINTMILL_UNARY(x > 0 ? 1 : (x < 0 ? -1 : x))},
    {"floor", true, POINTMILL_UNARY(std::floor(x))},
    {"round", true, POINTMILL_UNARY(std::nearbyint(x))},
    {"gelu", false, POINTMILL_UNARY(x* std::erfc(-x / std::numbers::sqrt2) / 2)},
    {"sin", false, POINTMILL_UNARY(std::sin(x))},
    {"cos", false, POINTMILL_UNARY(std::cos(x))},
});
#undef POINTMILL_UNARY
static_assert(unary_table.size() == static_cast<std::size_t>(last_unary) + 1);

struct BinaryEntry {
  std::string_view name;
  double (*evaluate)(double x, double y);
};

constexpr auto binary_table = std::to_array<BinaryEntry>({
    {"add", [](double x, double y) { return x + y; }},
    {"subtract", [](double x, double y) { return x - y; }},
    {"multiply", [](double x, double y) { return x * y; }},
    {"divide", [](double x, double y) { return x / y; }},
    {"maximum", [](double x, double y) { return std::isnan(y) ? y : std::max(x, y); }},
    {"minimum", [](double x, double y) { return std::isnan(y) ? y : std::min(x, y); }},
    {"power", [](double x, double y) { return std::pow(x, y); }},
    {"greater", [](double x, double y) { return x > y ? 1.0 : 0.0; }},
    {"equal", [](double x, double y) { return x == y ? 1.0 : 0.0; }},
    {"keep", [](double x, double y) { return y != 0 ? x : 0.0; }},
});

const UnaryEntry& entry(Unary function) { return unary_table[static_cast<std::size_t>(function)]; }
const BinaryEntry& entry(Binary function) {
  return binary_table[static_cast<std::size_t>(function)];
}

}  // namespace

std::string_view name_of(Unary function) { return entry(function).name; }
std::string_view name_of(Binary function) { return entry(function).name; }
std::string_view name_of(Reduction reduction) {
  constexpr std::array<std::string_view, 4> names{"max", "min", "sum", "mean"};
  return names[static_cast<std::size_t>(reduction)];
}

std::string_view name_of(Curve curve) {
  constexpr std::array<std::string_view, 4> names{"z", "z-trans", "hilbert", "hilbert-trans"};
  return names[static_cast<std::size_t>(curve)];
}

double evaluate(Unary function, double x, double alpha, double beta) {
  return entry(function).evaluate(x, alpha, beta);
}
double evaluate(Binary function, double x, double y) { return entry(function).evaluate(x, y); }

bool never_falls(Unary function, double alpha) {
  const bool slope_is_alpha = function == Unary::leaky_relu || function == Unary::elu;
  return entry(function).never_falls && !(slope_is_alpha && alpha < 0);
}

}  // namespace pointmill

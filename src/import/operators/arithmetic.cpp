#include <array>
#include <cmath>

#include "base/fail.h"
#include "import/algebra.h"
#include "import/site.h"

namespace pointmill::lifting {
namespace {

Lifted equal(const Lifted& x, const Lifted& y) { return binary(Binary::equal, x, y); }

template <Binary Function>
Lifted fold(const Site& site) {
  Lifted result = site[0];
  for (std::size_t input = 1; input < site.inputs.size(); ++input) {
    result = binary(Function, result, site[input]);
  }
  return result;
}

template <Binary Function>
Lifted scale_operator(const Site& site) {
  const Lifted x = site[0];
  const Lifted y = site[1];
  const Lifted result = scale(Function, x, y);
  // A sum over a count is a mean, and the mean of no points is 0.
  const bool is_mean = (x.tally == Tally::sum && site.value(1).sources) ||
                       (y.tally == Tally::sum && site.value(0).sources);
  return is_mean ? zero_if_empty(result) : result;
}

/// Two parts of 12 bits each, so that the product of any two such parts is exact.
std::array<Lifted, 2> halves(const Lifted& x) {
  const Lifted stretched = x * 4097;
  const Lifted high = stretched - (stretched - x);
  return {high, x - high};
}

Lifted modulo(const Site& site) {
  const Lifted x = site[0];
  const Lifted y = site[1];
  const Lifted times = truncate(x / y);
  Lifted rest = x;
  if (is_floating(site.result_type())) {
    const std::array<Lifted, 2> parts = halves(y);
    for (const Lifted& some : halves(times)) {
      for (const Lifted& part : parts) rest = rest - some * part;
    }
    rest = where(equal(times, scalar(site.lifting, 0)), x, rest);  // `y` may be infinite.
  } else {
    rest = x - times * y;
  }
  // This also mends a quotient that was rounded up to a whole number.
  const Lifted side = unary(Unary::sign, site.node.integer("fmod", 0) != 0 ? x : y);
  return rest + binary(Binary::keep, side * unary(Unary::abs, y), 0 > rest * side);
}

Lifted cast(const Site& site) {
  const onnx::DataType from = site.value(0).type;
  const onnx::DataType to = site.result_type();
  if (size_in_bits(to) == 0) fail("element type {} is not supported", static_cast<int>(to));
  if (to != from && is_floating(to) && size_in_bits(to) <= 8) {
    return round_to_codes(site[0], to, site.node);
  }
  if (to == from || is_floating(to) || from == onnx::DataType::boolean) return site[0];
  if (to == onnx::DataType::boolean) return 1 - binary(Binary::equal, site[0], 0);
  return is_floating(from) ? truncate(site[0]) : wrapped(site[0], to);
}

Lifted is_infinite(const Site& site) {
  const auto finds = [&](std::string_view attribute, double infinity) {
    return binary(Binary::equal, site[0], infinity) * (site.node.integer(attribute, 1) != 0);
  };
  return finds("detect_positive", HUGE_VAL) + finds("detect_negative", -HUGE_VAL);
}

}  // namespace

Operators arithmetic_operators() {
  return {
      {"Add", fold<Binary::add>},
      {"And", fold<Binary::minimum>},
      {"Cast", cast},
      {"CastLike", cast},
      {"Div", scale_operator<Binary::divide>},
      {"Equal", fold<Binary::equal>},
      {"Greater", fold<Binary::greater>},
      {"GreaterOrEqual", [](const Site& in) { return (in[0] > in[1]) + equal(in[0], in[1]); }},
      {"IsInf", is_infinite},
      {"IsNaN", [](const Site& in) { return 1 - equal(in[0], in[0]); }},
      {"Less", [](const Site& in) { return in[1] > in[0]; }},
      {"LessOrEqual", [](const Site& in) { return (in[1] > in[0]) + equal(in[0], in[1]); }},
      {"Max", fold<Binary::maximum>},
      {"Mean",
       [](const Site& in) {
         return fold<Binary::add>(in) / static_cast<double>(in.inputs.size());
       }},
      {"Min", fold<Binary::minimum>},
      {"Mod", modulo},
      {"Mul", scale_operator<Binary::multiply>},
      {"Not", [](const Site& in) { return 1 - in[0]; }},
      {"Or", fold<Binary::maximum>},
      {"Pow", fold<Binary::power>},
      {"Sub", fold<Binary::subtract>},
      {"Sum", fold<Binary::add>},
      {"Where", [](const Site& in) { return where(in[0], in[1], in[2]); }},
      {"Xor", [](const Site& in) { return 1 - equal(in[0], in[1]); }},
  };
}

}  // namespace pointmill::lifting

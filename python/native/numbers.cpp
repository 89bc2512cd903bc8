#include <algorithm>

#include "arrays.h"
#include "keywords.h"
#include "parts.h"
#include "pointmill/quantize.h"

namespace pointmill::python {
namespace {

NumberFormat format_from(nb::handle name) { return parse_number_format(text_from(name)); }
Saturation saturation_of(bool saturates) { return saturates ? Saturation::on : Saturation::off; }

template <typename T>
Array<T> array_from(nb::handle given) {
  Arrays arrays;
  const TensorView tensor = arrays.view(given);
  return {tensor.shape, without_gil([&] { return values_of<T>(tensor, arrays.stream()); })};
}

/// A flat NumPy array with the function's value for each number.
template <typename T, typename Function>
nb::object apply(nb::handle given, const Function& function) {
  const std::vector<T> values = array_from<T>(given).values;
  std::vector<decltype(function(T()))> results(values.size());
  without_gil([&] { std::ranges::transform(values, results.begin(), function); });
  return to_numpy(std::move(results));
}

nb::object decode_all(nb::handle codes, nb::handle name) {
  const NumberFormat format = format_from(name);
  return apply<std::int64_t>(codes, [format](std::int64_t code) {
    if (code >= 0 && code >> bits(format) == 0) return decode(format, code);
    throw Error(std::to_string(code) + " is not a code of " + to_string(format) +
                "; codes are unsigned, and have " + std::to_string(bits(format)) + " bits");
  });
}

Quantized quantize_matrix(nb::handle matrix, int scaling, const nb::dict& given) {
  Keywords keywords(given);
  QuantizeOptions options{.scaling = static_cast<Scaling>(scaling)};
  bool saturates = true;
  keywords.parse("format", options.format, parse_number_format);
  keywords.take("block", options.block, 1, 1 << 30);
  keywords.parse("scale_format", options.scale_format, parse_number_format);
  keywords.take("saturate", saturates);
  keywords.take("range", options.range, 0.0F, 3e38F);
  keywords.finish();
  options.saturation = saturation_of(saturates);
  return without_gil([&, values = array_from<float>(matrix)] { return quantize(values, options); });
}

template <typename T>
nb::object numpy_of(Array<T> array) {
  return to_numpy(std::move(array.values), array.shape);
}

}  // namespace

void bind_numbers(nb::module_& module) {
  module
      .def("encode",
           [](nb::handle values, nb::handle name, bool saturates) {
             return apply<float>(values, [&, format = format_from(name)](float value) {
               return static_cast<std::int32_t>(encode(format, value, saturation_of(saturates)));
             });
           })
      .def("decode", decode_all)
      .def("largest", [](nb::handle name) { return largest(format_from(name)); })
      .def("bits", [](nb::handle name) { return bits(format_from(name)); })
      .def("quantize", quantize_matrix);
  nb::class_<Quantized>(module, "Quantized")
      .def("parts",
           [](const Quantized& matrix) {
             return nb::make_tuple(numpy_of(matrix.codes), to_numpy(matrix.scales),
                                   matrix.tensor_scale);
           })
      .def("dequantize",
           [](const Quantized& matrix) {
             return numpy_of(without_gil([&] { return dequantize(matrix); }));
           })
      .def("multiply", [](const Quantized& x, const Quantized& weights) {
        return numpy_of(without_gil([&] { return multiply(x, weights); }));
      });
}

}  // namespace pointmill::python

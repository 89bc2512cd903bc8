#include "arrays.h"
#include "convert.h"
#include "parts.h"
#include "pointmill/geometry.h"
#include "pointmill/network.h"

namespace pointmill::python {
namespace {

/// `given` has the points and the offset, or None, of each.
template <typename Work>
nb::object on_clouds(nb::handle like, const nb::list& given, const Work& work) {
  Arrays arrays;
  const TensorView leader = arrays.view(like);
  std::vector<Clouds> all;
  for (const nb::handle pair : given) {
    Clouds& clouds = all.emplace_back(Clouds{arrays.view(nb::object(pair[0]))});
    if (const nb::object offset = pair[1]; !offset.is_none())
      clouds.offset = arrays.integers(offset, "offset");
  }
  const TensorView result = without_gil([&] { return work(leader, all, arrays.options()); });
  arrays.settle();
  return to_array(result, like);
}

void bind_geometry(nb::module_& module) {
  using All = const std::vector<Clouds>&;
  module
      .def("farthest_points",
           [](nb::handle like, const nb::list& given, int count) {
             return on_clouds(like, given,
                              [&](const TensorView&, All all, const TensorOptions& options) {
                                return farthest_points(all.at(0), count, options);
                              });
           })
      .def(
          "ball_query",
          [](nb::handle like, const nb::list& given, double radius, int count, bool nearest_first) {
            return on_clouds(
                like, given, [&](const TensorView&, All all, const TensorOptions& options) {
                  return ball_query(all.at(0), all.at(1), radius, count, nearest_first, options);
                });
          })
      .def("nearest_neighbours",
           [](nb::handle like, const nb::list& given, int count) {
             return on_clouds(like, given,
                              [&](const TensorView&, All all, const TensorOptions& options) {
                                return nearest_neighbours(all.at(0), all.at(1), count, options);
                              });
           })
      .def("interpolate", [](nb::handle like, const nb::list& given) {
        return on_clouds(like, given,
                         [&](const TensorView& values, All all, const TensorOptions& options) {
                           return interpolate(values, all.at(0), all.at(1), options);
                         });
      });
}

}  // namespace

void bind_networks(nb::module_& module) {
  bind_geometry(module);
  nb::class_<Checkpoint>(module, "Checkpoint")
      .def_static("read",
                  [](nb::handle file) {
                    return without_gil([path = text_from(file)] { return Checkpoint::read(path); });
                  })
      .def_static(
          "from_arrays",
          [](nb::handle given) {
            Arrays arrays;
            const std::vector<NamedTensor> views = arrays.view_each(given);
            return without_gil([&] { return Checkpoint::from_arrays(views, arrays.stream()); });
          })
      .def("names", [](const Checkpoint& weights) { return to_python(weights.names()); })
      .def("values", [](const Checkpoint& weights, nb::handle name) {
        return to_array(weights.values(text_from(name)));
      });
  nb::class_<Value>(module, "Value").def_ro("channels", &Value::channels);
  nb::class_<Network>(module, "Network")
      .def(nb::init<const Checkpoint&>())
      .def("input", &Network::input)
      .def("linear", &Network::linear)
      .def("batch_norm", &Network::batch_norm)
      .def("layer_norm", &Network::layer_norm)
      .def("constant", &Network::constant)
      .def("apply", &Network::apply)
      .def("leaky_relu", &Network::leaky_relu)
      .def("combine", &Network::combine)
      .def("concat", &Network::concat)
      .def("slice", &Network::slice)
      .def("reduce", [](Network& network, int reduction,
                        Value x) { return network.reduce(static_cast<Reduction>(reduction), x); })
      .def("transform", &Network::transform)
      .def("farthest_points", &Network::farthest_points)
      .def("ball_query", &Network::ball_query)
      .def("nearest_neighbours", &Network::nearest_neighbours)
      .def("gather", &Network::gather)
      .def("interpolate", &Network::interpolate)
      .def("output", &Network::output)
      .def("ignore", &Network::ignore);
}

}  // namespace pointmill::python

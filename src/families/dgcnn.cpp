// DGCNN (Wang et al., 2019), with the names of antao97/dgcnn.pytorch.

#include "base/fail.h"
#include "families/family.h"

namespace pointmill::families {
namespace {

constexpr double slope = 0.2;

/// Its checkpoints hold each norm under two names.
Value convolve(Draft& net, Value x, int number) {
  const std::string name = fmt::format("conv{}.", number);
  const std::string other = fmt::format("bn{}", number);
  if (net.has(name + "1.")) net.ignore(other + ".");
  return net.leaky_relu(
      net.batch_norm(net.linear(x, name + "0"), net.has(name + "1.") ? name + "1" : other), slope);
}

std::string describe_dgcnn(Draft& net) {
  const bool classifies = net.has("linear");
  const Value points = net.input("points", net.inputs_of("conv1.0", 6) / 2);
  const Draft::Table k = net.setting("k", "k", {{20}}, {1, max_feature_neighbours, true});
  if (k.size() != 1 || k[0].size() != 1) fail("'k' in config.json must be one number");
  // The segmenter's first graph is on the position within the room.
  Draft::Table channels;
  for (int c = classifies || points.channels <= 6 ? 0 : 6; c < points.channels; ++c)
    channels.push_back({static_cast<double>(c)});
  std::vector<Value> space;
  for (const auto& row : net.setting("graph_channels", "graph_channels", channels,
                                     {0, points.channels - 1.0, true})) {
    for (const double channel : row)
      space.push_back(net.slice(points, static_cast<int>(channel), 1));
  }

  int number = 0;
  std::vector<Value> levels;
  for (const int layers : classifies ? std::vector{1, 1, 1, 1} : std::vector{2, 2, 1}) {
    const Value own = levels.empty() ? points : levels.back();
    const Value graph = levels.empty() ? net.concat(space) : own;
    const Value near =
        net.gather(own, net.nearest_neighbours(graph, graph, static_cast<int>(k[0][0])));
    Value x = net.concat({net.combine("subtract", near, own), own});
    for (int layer = 0; layer < layers; ++layer) x = convolve(net, x, ++number);
    levels.push_back(net.reduce(Reduction::max, x));
  }
  const Value local = net.concat(levels);
  const Value wide = convolve(net, local, ++number);
  const Value pooled = net.reduce(Reduction::max, wide);
  if (!classifies) {
    net.output("scores", net.linear(convolve(net, convolve(net, net.concat({pooled, local}), 7), 8),
                                    "conv9"));
    return "segmenter";
  }
  Value x = net.concat({pooled, net.reduce(Reduction::mean, wide)});
  x = net.leaky_relu(net.batch_norm(net.linear(x, "linear1"), "bn6"), slope);
  x = net.leaky_relu(net.batch_norm(net.biased(x, "linear2"), "bn7"), slope);
  net.output("scores", net.biased(x, "linear3"));
  return "classifier";
}

}  // namespace

const Family dgcnn{"DGCNN (antao97/dgcnn.pytorch)",
                   [](const Draft& net) {
                     return net.has("conv4.0.") && net.has("conv5.") &&
                            (net.has("linear") || net.has("conv8.")) && !net.has("conv10.");
                   },
                   describe_dgcnn};

}  // namespace pointmill::families

// PointNet (Qi et al., 2017), with the names of yanx27/Pointnet_Pointnet2_pytorch.

#include "families/family.h"

namespace pointmill::families {
namespace {

/// A square matrix for each cloud, as an offset from the identity.
Value t_net(Draft& net, Value x, const std::string& name, int side) {
  x = net.reduce(Reduction::max, net.blocks(x, name + ".conv", 3, name + ".bn"));
  x = net.biased(net.blocks(x, name + ".fc", 2, name + ".bn", 4), name + ".fc3");
  std::vector<float> identity(static_cast<std::size_t>(side) * side);
  for (std::size_t i = 0; i < identity.size(); i += side + 1) identity[i] = 1;
  return net.combine("add", x, net.constant(identity));
}

Value aligned_points(Draft& net, const std::string& owner) {
  const Value points = net.input("points", net.inputs_of(owner + "conv1", 3));
  const Value matrix = t_net(net, points, owner + "stn", 3);
  const Value moved = net.transform(net.slice(points, 0, 3), matrix);
  if (points.channels == 3) return moved;
  return net.concat({moved, net.slice(points, 3, points.channels - 3)});
}

Value aligned_features(Draft& net, Value x, const std::string& name) {
  return net.has(name) && x.channels <= 1024 ? net.transform(x, t_net(net, x, name, x.channels))
                                             : x;
}

Value part_scores(Draft& net) {
  std::vector<Value> levels{net.block(aligned_points(net, ""), "conv1", "bn1")};
  levels.push_back(net.block(levels.back(), "conv2", "bn2"));
  levels.push_back(net.block(levels.back(), "conv3", "bn3"));
  levels.push_back(net.block(aligned_features(net, levels.back(), "fstn"), "conv4", "bn4"));
  levels.push_back(net.batch_norm(net.biased(levels.back(), "conv5"), "bn5"));
  const Value pooled = net.reduce(Reduction::max, levels.back());
  int known = pooled.channels;
  for (const Value level : levels) known += level.channels;
  const Value category =
      net.input("category", std::max(net.inputs_of("convs1", 0) - known, 1), false);
  levels.insert(levels.begin(), {pooled, category});
  return net.biased(net.blocks(net.concat(levels), "convs", 3, "bns"), "convs4");
}

std::string describe_pointnet(Draft& net) {
  const auto finish = [&](Value scores, const char* kind) {
    net.output("scores", net.apply("log_softmax", scores));
    return kind;
  };
  if (net.has("convs")) return finish(part_scores(net), "part segmenter");
  Value local = net.block(aligned_points(net, "feat."), "feat.conv1", "feat.bn1");
  local = aligned_features(net, local, "feat.fstn");
  const Value wide = net.biased(net.block(local, "feat.conv2", "feat.bn2"), "feat.conv3");
  const Value pooled = net.reduce(Reduction::max, net.batch_norm(wide, "feat.bn3"));
  if (net.has("fc"))
    return finish(net.biased(net.blocks(pooled, "fc", 2, "bn"), "fc3"), "classifier");
  return finish(net.biased(net.blocks(net.concat({pooled, local}), "conv", 3, "bn"), "conv4"),
                "segmenter");
}

}  // namespace

const Family pointnet{
    "PointNet (yanx27/Pointnet_Pointnet2_pytorch)",
    [](const Draft& net) { return net.has("feat.stn.") || (net.has("stn.") && net.has("convs")); },
    describe_pointnet};

}  // namespace pointmill::families

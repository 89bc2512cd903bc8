// PointNet++ (Qi et al., 2017), with the names of yanx27/Pointnet_Pointnet2_pytorch.

#include "base/fail.h"
#include "families/family.h"

namespace pointmill::families {
namespace {

enum class Task { classes, parts, scenes };

/// A row for each level that samples. The last two have a number for each of its scales.
struct Grouping {
  Draft::Table centres;
  Draft::Table radii;
  Draft::Table neighbours;
};

Grouping published_grouping(Task task, bool multi_scale) {
  if (task == Task::scenes) {
    const Draft::Table centres{{1024}, {256}, {64}, {16}};
    if (!multi_scale) return {centres, {{0.1}, {0.2}, {0.4}, {0.8}}, {4, {32}}};
    return {centres, {{0.05, 0.1}, {0.1, 0.2}, {0.2, 0.4}, {0.4, 0.8}}, {4, {16, 32}}};
  }
  const Draft::Table centres{{512}, {128}};
  if (!multi_scale) return {centres, {{0.2}, {0.4}}, {{32}, {64}}};
  if (task == Task::parts)
    return {centres, {{0.1, 0.2, 0.4}, {0.4, 0.8}}, {{32, 64, 128}, {64, 128}}};
  return {centres, {{0.1, 0.2, 0.4}, {0.2, 0.4, 0.8}}, {{16, 32, 128}, {32, 64, 128}}};
}

/// How many of STEM`first`., STEM`first + 1`. and so on there are.
int count_numbered(const Draft& net, const std::string& stem, int first) {
  int count = 0;
  while (net.has(fmt::format("{}{}.", stem, first + count))) ++count;
  return count;
}

Value shared_mlp(Draft& net, Value x, const std::string& convs, const std::string& norms) {
  for (int i = 0; i < std::max({count_numbered(net, convs, 0), count_numbered(net, norms, 0), 1});
       ++i) {
    x = net.block(x, convs + std::to_string(i), norms + std::to_string(i));
  }
  return x;
}

Value plain_mlp(Draft& net, Value x, const std::string& name) {
  return shared_mlp(net, x, name + ".mlp_convs.", name + ".mlp_bns.");
}

struct Stratum {
  Value positions;
  std::optional<Value> features;
};

Stratum abstract(Draft& net, const Stratum& below, const Grouping& grouping, std::size_t level) {
  const std::string name = fmt::format("sa{}", level + 1);
  const int blocks = count_numbered(net, name + ".conv_blocks.", 0);
  const std::size_t scales = std::max(blocks, 1);
  if (grouping.centres[level].size() != 1 || grouping.radii[level].size() != scales ||
      grouping.neighbours[level].size() != scales) {
    fail(
        "{} has {} scales; config.json must give it one number of centres, and as many radii and "
        "neighbours",
        name, scales);
  }
  const Value centres = net.gather(
      below.positions,
      net.farthest_points(below.positions, static_cast<int>(grouping.centres[level][0])));
  std::vector<Value> pooled;
  for (std::size_t scale = 0; scale < scales; ++scale) {
    const Value ball = net.ball_query(below.positions, centres, grouping.radii[level][scale],
                                      static_cast<int>(grouping.neighbours[level][scale]));
    Value x = net.combine("subtract", net.gather(below.positions, ball), centres);
    if (below.features) {
      const Value features = net.gather(*below.features, ball);
      x = blocks > 0 ? net.concat({features, x}) : net.concat({x, features});
    }
    x = blocks > 0 ? shared_mlp(net, x, fmt::format("{}.conv_blocks.{}.", name, scale),
                                fmt::format("{}.bn_blocks.{}.", name, scale))
                   : plain_mlp(net, x, name);
    pooled.push_back(net.reduce(Reduction::max, x));
  }
  return {centres, net.concat(pooled)};
}

/// From the features of the highest level to those of the points.
Value propagate(Draft& net, Task task, const std::vector<Stratum>& levels, Value x) {
  for (std::size_t level = levels.size() - 1; level-- > 0;) {
    const std::string name = fmt::format("fp{}", level + 1);
    const Stratum& own = levels[level];
    x = net.interpolate(x, levels[level + 1].positions, own.positions);
    if (level > 0) {
      x = net.concat({*own.features, x});
    } else if (task == Task::parts) {
      const int categories =
          net.inputs_of(name + ".mlp_convs.0", 0) - 3 - own.features->channels - x.channels;
      x = net.concat(
          {net.input("category", std::max(categories, 1), false), own.positions, *own.features, x});
    }
    x = plain_mlp(net, x, name);
  }
  return x;
}

std::string describe_pointnet2(Draft& net) {
  const bool multi_scale = net.has("sa1.conv_blocks.");
  const int count = count_numbered(net, "sa", 1);
  const Task task = !net.has("fp") ? Task::classes : (count == 3 ? Task::parts : Task::scenes);
  Grouping grouping = published_grouping(task, multi_scale);
  grouping.centres =
      net.setting("centres", "sa{}.npoint", grouping.centres, {1, max_channels, true});
  grouping.radii = net.setting("radii", "sa{}.radius", grouping.radii, {1e-18, 1e18, false});
  grouping.neighbours =
      net.setting("neighbours", "sa{}.nsample", grouping.neighbours, {1, max_neighbours, true});
  // But for scenes, the last level takes all of the one before as one group.
  const std::size_t sampled = task == Task::scenes ? count : count - 1;
  for (const auto& [key, table] : {std::pair("centres", &grouping.centres),
                                   {"radii", &grouping.radii},
                                   {"neighbours", &grouping.neighbours}}) {
    if (table->size() == sampled) continue;
    fail("{} of its levels sample, and \"{}\" has {} entries; config.json must give one for each",
         sampled, key, table->size());
  }

  // A classifier's features are the channels after the position. The others' are all of them.
  const int grouped = net.inputs_of(multi_scale ? "sa1.conv_blocks.0.0" : "sa1.mlp_convs.0", 6);
  const Value points = net.input("points", task == Task::classes ? grouped : grouped - 3);
  std::vector<Stratum> levels{{net.slice(points, 0, 3), points}};
  if (task == Task::classes) {
    levels[0].features =
        grouped > 3 ? std::optional(net.slice(points, 3, grouped - 3)) : std::nullopt;
  }
  while (levels.size() <= sampled)
    levels.push_back(abstract(net, levels.back(), grouping, levels.size() - 1));

  Value x = *levels.back().features;
  if (task != Task::scenes) {
    const Value pooled = net.reduce(
        Reduction::max,
        plain_mlp(net, net.concat({levels.back().positions, x}), fmt::format("sa{}", count)));
    x = task == Task::classes ? pooled
                              : plain_mlp(net, net.concat({x, pooled}), fmt::format("fp{}", count));
  }
  x = task == Task::classes
          ? net.biased(net.blocks(x, "fc", 2, "bn"), "fc3")
          : net.biased(net.block(propagate(net, task, levels, x), "conv1", "bn1"), "conv2");
  net.output("scores", net.apply("log_softmax", x));
  return fmt::format("{}-scale {}", multi_scale ? "multi" : "single",
                     task == Task::classes
                         ? "classifier"
                         : (task == Task::parts ? "part segmenter" : "segmenter"));
}

}  // namespace

const Family pointnet2{
    "PointNet++ (yanx27/Pointnet_Pointnet2_pytorch)",
    [](const Draft& net) { return net.has("sa1.mlp_convs.") || net.has("sa1.conv_blocks."); },
    describe_pointnet2};

}  // namespace pointmill::families

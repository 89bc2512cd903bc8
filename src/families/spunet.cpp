// SpUNet-v1m1, with the names of Pointcept/Pointcept.

#include <fmt/format.h>

#include "base/fail.h"
#include "families/voxel_draft.h"

namespace pointmill::families {
namespace {

Value residual_blocks(Draft& net, VoxelDraft& voxels, Value x, const std::string& stage) {
  for (int i = 0; net.has(fmt::format("{}.block{}.", stage, i)); ++i) {
    const std::string block = fmt::format("{}.block{}.", stage, i);
    Value y = net.apply("relu", voxels.norm(voxels.convolve(x, block + "conv1", 3), block + "bn1"));
    y = voxels.norm(voxels.convolve(y, block + "conv2", 3), block + "bn2");
    if (net.has(block + "proj."))
      x = voxels.norm(voxels.convolve(x, block + "proj.0", 1), block + "proj.1");
    x = net.apply("relu", net.combine("add", y, x));
  }
  return x;
}

std::string describe_spunet(Draft& net) {
  const std::string prefix = find_backbone(net, "conv_input.0.").value_or("");
  const auto name = [&](const char* part, std::size_t stage) {
    return fmt::format("{}{}.{}", prefix, part, stage);
  };
  VoxelDraft voxels(net, name("conv_input", 0), name("conv_input", 1));
  const auto finish_layer = [&](Value x, const std::string& norm) {
    return net.apply("relu", voxels.norm(x, norm));
  };
  Value x = finish_layer(voxels.convolve(voxels.features(), name("conv_input", 0), 5),
                         name("conv_input", 1));
  std::vector<Value> skips;
  while (net.has(name("down", skips.size()) + ".")) {
    const std::size_t stage = skips.size();
    skips.push_back(x);
    x = finish_layer(voxels.convolve_down(x, name("down", stage) + ".0"),
                     name("down", stage) + ".1");
    x = residual_blocks(net, voxels, x, name("enc", stage));
  }
  for (; net.has(prefix + "up.") && !skips.empty(); skips.pop_back()) {
    const std::size_t stage = skips.size() - 1;
    x = finish_layer(voxels.convolve_up(x, name("up", stage) + ".0"), name("up", stage) + ".1");
    x = residual_blocks(net, voxels, net.concat({x, skips.back()}), name("dec", stage));
  }
  if (net.has(prefix + "final.")) x = voxels.convolve(x, prefix + "final", 1);
  if (voxels.has_point_head() && voxels.level_of(x) > 0)
    fail("it has a head for points, but no decoder");
  return voxels.finish(x, prefix);
}

}  // namespace

const Family spunet{"SpUNet-v1m1 (Pointcept)",
                    [](const Draft& net) {
                      return find_backbone(net, "conv_input.0.") && find_backbone(net, "down.0.0.");
                    },
                    describe_spunet};

}  // namespace pointmill::families

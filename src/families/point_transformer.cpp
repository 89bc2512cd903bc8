// Point Transformer V3 (Wu et al., 2024) as PT-v3m1, with the names of Pointcept/Pointcept.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "families/voxel_draft.h"

namespace pointmill::families {
namespace {

constexpr int usual_head_channels = 16;
constexpr int usual_patch = 1024;

/// The rows of the table of relative positions that goes with a patch size.
std::int64_t table_rows(int patch) {
  return 3 * (2 * static_cast<std::int64_t>(std::pow(4.0 * patch, 1.0 / 3) * 2) + 1);
}

class Transformer {
 public:
  explicit Transformer(Draft& net)
      : net_(net),
        prefix_(find_backbone(net, "embedding.stem.").value_or("")),
        voxels_(net, prefix_ + "embedding.stem.conv", prefix_ + "embedding.stem.norm") {
    while (net.has(stage_name("enc", stages_) + ".") || stages_ == 0) ++stages_;
    decodes_ = net.has(prefix_ + "dec.");
    read_settings();
  }

  std::string describe() {
    const std::string stem = prefix_ + "embedding.stem.";
    Value x = activate(voxels_.convolve(voxels_.features(), stem + "conv", 5), stem + "norm");
    std::vector<Value> skips;
    for (int stage = 0; stage < stages_; ++stage) {
      if (stage > 0) {
        const std::string down = stage_name("enc", stage) + ".down.";
        skips.push_back(x);
        x = activate(voxels_.pool(net_.biased(x, down + "proj")), down + "norm.0");
      }
      x = blocks(x, x, "enc", stage);
    }
    for (int stage = stages_ - 2; stage >= 0; --stage) {
      if (decodes_) {
        const std::string up = stage_name("dec", stage) + ".up.";
        x = activate(net_.biased(x, up + "proj.0"), up + "proj.1");
        const Value skip =
            activate(net_.biased(skips[stage], up + "proj_skip.0"), up + "proj_skip.1");
        // Pointcept's first convolution here sees the skip alone, and its models learnt that.
        x = blocks(net_.combine("add", skip, voxels_.unpool(x)), skip, "dec", stage);
      } else if (voxels_.has_point_head()) {
        x = net_.concat({skips[stage], voxels_.unpool(x)});
      }
    }
    return voxels_.finish(x, prefix_);
  }

 private:
  std::string stage_name(const std::string& half, int stage) const {
    return fmt::format("{0}{1}.{1}{2}", prefix_, half, stage);
  }
  std::vector<std::int64_t> table_shape(const std::string& half, int stage) const {
    return net_.shape_of(stage_name(half, stage) + ".block0.attn.rpe.rpe_table");
  }

  std::vector<double> for_each_stage(const std::string& key, const std::vector<double>& usual,
                                     Draft::Range range) {
    Draft::Table table;
    for (const double number : usual) table.push_back({number});
    std::vector<double> numbers;
    for (const std::vector<double>& row : net_.setting(key, key, table, range)) {
      numbers.insert(numbers.end(), row.begin(), row.end());
    }
    if (numbers.size() == 1) numbers.resize(usual.size(), numbers[0]);
    if (numbers.size() != usual.size()) {
      fail("\"{}\" in config.json must have {} numbers, one for each stage", key, usual.size());
    }
    return numbers;
  }

  void read_heads(const std::string& half, int stages) {
    std::vector<double> usual;
    for (int stage = 0; stage < stages; ++stage) {
      const std::vector<std::int64_t> table = table_shape(half, stage);
      const int channels = net_.inputs_of(stage_name(half, stage) + ".block0.attn.qkv", 0);
      usual.push_back(table.size() == 2 ? static_cast<double>(table[1])
                                        : std::max(channels / usual_head_channels, 1));
    }
    heads_[half] = for_each_stage(half + "_num_head", usual, {1, max_channels, true});
  }

  // A table of relative positions narrows the size down to about one of those in use.
  double guess_patch(int stage) const {
    const std::vector<std::int64_t> table = table_shape("enc", stage);
    for (const int patch : {usual_patch, 128, 48, 16, 32, 64, 256, 512, 2048}) {
      if (table.empty() || table[0] == table_rows(patch)) return patch;
    }
    return usual_patch;
  }

  void read_settings() {
    std::vector<double> patches(stages_);
    for (int stage = 0; stage < stages_; ++stage) patches[stage] = guess_patch(stage);
    patches_ = for_each_stage("enc_patch_size", patches, {1, max_patch, true});
    read_heads("enc", stages_);
    if (decodes_ && stages_ > 1) {
      read_heads("dec", stages_ - 1);
      patches.assign(patches_.begin(), patches_.end() - 1);
      if (for_each_stage("dec_patch_size", patches, {1, max_patch, true}) != patches) {
        fail(
            "Pointcept's decoder takes over its encoder's patches, so \"dec_patch_size\" in "
            "config.json must equal \"enc_patch_size\"");
      }
    }
    if (stages_ > 1) for_each_stage("stride", std::vector(stages_ - 1, 2.0), {2, 2, true});
    std::vector<std::string> names;
    for (const Curve curve : {Curve::z, Curve::z_swapped, Curve::hilbert, Curve::hilbert_swapped}) {
      names.push_back(json_quoted(std::string(name_of(curve))));
    }
    for (const int choice : net_.choices("order", names, {0, 1, 2, 3})) {
      curves_.push_back(static_cast<Curve>(choice));
    }
    norms_first_ = net_.choices("pre_norm", {"false", "true"}, {1}).front() == 1;
    scale_ = net_.optional_number("qk_scale");
  }

  Value activate(Value x, const std::string& norm) {
    return net_.apply("gelu", voxels_.norm(x, norm));
  }

  Value attend(Value x, const std::string& name, Curve curve, int heads, int patch) {
    const Value projected = net_.linear(x, name + ".qkv");
    detail::NetworkState& state = detail::NetworkAccess::state(net_);
    state.require_no_missing();
    const std::string table = name + ".rpe.rpe_table";
    VoxelDraft::Attention attention{curve, heads, patch,
                                    scale_ != 0 ? scale_ : std::sqrt(1.0 * heads / x.channels)};
    if (net_.has(table)) {
      if (net_.shape_of(table) != std::vector<std::int64_t>{table_rows(patch), heads}) {
        fail("{:?} is not for {} heads and patches of {}; give the model's own in config.json",
             table, heads, patch);
      }
      attention.table = state.take(table, table_rows(patch) * heads);
    }
    return net_.biased(voxels_.attend(projected, name, std::move(attention)), name + ".proj");
  }

  Value with_shortcut(Value x, const std::string& norm, const auto& branch) {
    if (norms_first_) return net_.combine("add", x, branch(net_.layer_norm(x, norm)));
    return net_.layer_norm(net_.combine("add", x, branch(x)), norm);
  }

  Value blocks(Value x, Value convolved, const std::string& half, int stage) {
    for (std::size_t i = 0;; ++i) {
      const std::string block = fmt::format("{}.block{}.", stage_name(half, stage), i);
      if (!net_.has(block)) return x;
      const Value around =
          net_.biased(voxels_.convolve(convolved, block + "cpe.0", 3), block + "cpe.1");
      x = net_.combine("add", x, net_.layer_norm(around, block + "cpe.2"));
      x = with_shortcut(x, block + "norm1.0", [&](Value own) {
        return attend(own, block + "attn", curves_[i % curves_.size()],
                      static_cast<int>(heads_[half][stage]), static_cast<int>(patches_[stage]));
      });
      convolved = x = with_shortcut(x, block + "norm2.0", [&](Value own) {
        return net_.biased(net_.apply("gelu", net_.biased(own, block + "mlp.0.fc1")),
                           block + "mlp.0.fc2");
      });
    }
  }

  Draft& net_;
  std::string prefix_;
  VoxelDraft voxels_;
  int stages_ = 0;
  bool decodes_ = false;
  std::vector<double> patches_;
  std::map<std::string, std::vector<double>> heads_;  ///< For "enc" and "dec".
  std::vector<Curve> curves_;
  bool norms_first_ = true;
  double scale_ = 0;  ///< 0 for the usual.
};

}  // namespace

const Family point_transformer{
    "PT-v3m1 (Pointcept)",
    [](const Draft& net) { return find_backbone(net, "embedding.stem.conv.").has_value(); },
    [](Draft& net) { return Transformer(net).describe(); }};

}  // namespace pointmill::families

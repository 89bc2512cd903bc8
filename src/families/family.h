#pragma once

// A family is the code that goes with checkpoints of known names. See docs/checkpoints.md.

#include "families/draft.h"

namespace pointmill::families {

struct Family {
  const char* title;
  bool (*recognises)(const Draft& weights);
  /// Returns what kind of network it is.
  std::string (*describe)(Draft& network);
};

extern const Family pointnet;
extern const Family pointnet2;
extern const Family dgcnn;
extern const Family spunet;
extern const Family point_transformer;

/// The network of a checkpoint, with the config.json beside it, or Pointcept's config.py.
Program import_checkpoint(const std::filesystem::path& file, std::vector<std::string>& notes);

}  // namespace pointmill::families

#pragma once

#include <set>

#include "formats/checkpoint/checkpoint.h"
#include "pointmill/network.h"
#include "program/builder.h"

namespace pointmill {

/// A program that is being built, and which weights it has asked for.
struct detail::NetworkState {
  std::shared_ptr<const CheckpointData> checkpoint;
  Builder builder;
  std::set<std::string> used;
  std::set<std::string> ignored;  ///< Prefixes.
  /// Zeros stand in for these, so that one error can list them all.
  std::vector<std::string> missing;

  /// Null if there is none.
  const StoredWeights* find(const std::string& name) const;
  /// So many numbers, whatever their shape.
  std::vector<float> take(const std::string& name, std::int64_t count);
  void require_no_missing() const;
  /// Throws if a weight is missing or unused.
  Program finish() const;
};

struct detail::NetworkAccess {
  static NetworkState& state(const Network& network) { return *network.state_; }
  static const std::shared_ptr<const CheckpointData>& data(const Checkpoint& checkpoint) {
    return checkpoint.data_;
  }
  static Checkpoint wrap(CheckpointData data) {
    Checkpoint checkpoint;
    checkpoint.data_ = std::make_shared<const CheckpointData>(std::move(data));
    return checkpoint;
  }
};

/// Quoted, and the first dozens only.
std::string list_weights(const std::vector<std::string>& names);

}  // namespace pointmill

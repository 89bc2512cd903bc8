#include "backend/cuda/generate/constants.h"

#include <fmt/core.h>

#include <algorithm>

namespace pointmill::cuda {

std::string Slice::start() const {
  if (loop < 0) return std::to_string(first);
  return first == 0 ? fmt::format("c{}", loop) : fmt::format("(c{} + {})", loop, first);
}

std::string Constants::address(bool resident, int offset) {
  return resident ? fmt::format("shared + {}", control_bytes + offset)
                  : fmt::format("launch.constants + {}", offset);
}

std::string Constants::resident_block(ValueId linear, const Slice& inputs, const Slice& outputs,
                                      int slice_width) {
  const Operation& operation = program_[linear];
  const int depth = program_[operation.operands[0]].channels;
  const auto [entry, is_new] = resident_weights_.try_emplace(linear, align(resident_));
  for (int first = 0; is_new && first < operation.channels; first += slice_width) {
    const int width = std::min(slice_width, operation.channels - first);
    pack_block(resident_, operation, {0, depth}, {first, width});
  }
  return fmt::format("{} + {} * {} + {} * {}", address(true, entry->second), outputs.start(),
                     row_bytes(depth, operation.precision), inputs.start(),
                     padded(outputs.width) * operand_bytes(operation.precision));
}

void Constants::stream_block(ValueId linear, const Slice& inputs, const Slice& outputs) {
  chunks_.push_back({linear, inputs, outputs});
}

void Constants::close_loop(int loop, int end, int step) {
  const std::span<const Chunk> inside = std::span(chunks_).subspan(loop_starts_.back());
  const std::vector<Chunk> body(inside.begin(), inside.end());
  chunks_.resize(loop_starts_.back());
  loop_starts_.pop_back();
  for (int position = 0; position < end; position += step) {
    for (Chunk chunk : body) {
      for (Slice* slice : {&chunk.inputs, &chunk.outputs}) {
        if (slice->loop == loop) *slice = {slice->first + position, slice->width};
      }
      chunks_.push_back(chunk);
    }
  }
}

Constants::Image Constants::finish() {
  Image image{std::move(in_place_)};
  image.resident_source = align(image.bytes);
  image.resident_bytes = align(resident_);
  image.bytes += resident_;
  image.chunk_starts.push_back(align(image.bytes));
  for (const Chunk& chunk : chunks_) {
    pack_block(image.bytes, program_[chunk.linear], {chunk.inputs.first, chunk.inputs.width},
               {chunk.outputs.first, chunk.outputs.width});
    image.chunk_starts.push_back(align(image.bytes));
  }
  return image;
}

}  // namespace pointmill::cuda

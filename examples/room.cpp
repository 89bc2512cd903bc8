// Writes a furnished, coloured and labelled office as binary PLY, for the demo and for benchmarks.

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iostream>
#include <random>
#include <string_view>
#include <vector>

namespace {

using Point = std::array<float, 3>;

/// A class of the s3dis recipe, and a colour.
struct Material {
  std::uint8_t label;
  Point colour;
};
constexpr Material ceiling{0, {120, 118, 106}};
constexpr Material carpet{1, {122, 124, 104}};
constexpr Material plaster{2, {170, 166, 148}};
constexpr Material beam{3, {142, 132, 112}};
constexpr Material column{4, {166, 162, 150}};
constexpr Material glass{5, {148, 166, 192}};
constexpr Material door{6, {126, 110, 72}};
constexpr Material table{7, {172, 140, 92}};
constexpr Material chair{8, {52, 52, 58}};
constexpr Material sofa{9, {96, 54, 48}};
constexpr Material bookcase{10, {132, 98, 58}};
constexpr Material board{11, {170, 176, 176}};
constexpr Material screen{12, {36, 36, 40}};
constexpr Material carton{12, {150, 122, 84}};

/// Parallel to the axes. One that is flat along an axis is a rectangle.
struct Box {
  Point low;
  Point high;
  Material material;

  float area() const {
    const Point size{high[0] - low[0], high[1] - low[1], high[2] - low[2]};
    return size[0] * size[1] + size[1] * size[2] + size[2] * size[0];
  }
};

/// The surfaces that a scanner would see.
class Room {
 public:
  explicit Room(const Point& size) {
    const auto [width, depth, height] = size;
    add({{0, 0, 0}, {width, depth, 0}, carpet});
    add({{0, 0, height}, {width, depth, height}, ceiling});
    add_wall({{0, 0, 0}, {width, 0, height}, plaster},
             {{0.4F, -0.08F, 0}, {1.35F, -0.08F, 2.15F}, door});
    add_wall(
        {{0, depth, 0}, {width, depth, height}, plaster},
        {{width * 0.3F, depth + 0.1F, 0.85F}, {width * 0.7F, depth + 0.1F, height - 0.25F}, glass});
    add_wall({{0, 0, 0}, {0, depth, height}, plaster},
             {{0.03F, 1.4F, 0.9F}, {0.03F, 3, 2.05F}, board});
    add({{width, 0, 0}, {width, depth, height}, plaster});
    add({{0, 1, height - 0.45F}, {width, 1.3F, height - 0.2F}, beam});
    add({{0, depth - 0.35F, 0}, {0.35F, depth, height}, column});
    add({{width - 2, 0.05F, 0.1F}, {width - 0.5F, 0.75F, 0.45F}, sofa});
    add({{width - 2, 0.05F, 0.45F}, {width - 0.5F, 0.25F, 0.85F}, sofa});
    add_bookcase(width - 0.35F, depth - 1.6F);

    constexpr float bay = 2.8F;
    const int columns = static_cast<int>((width - 0.6F) / bay);
    const int rows = static_cast<int>((depth - 0.6F) / bay);
    for (int desk = 0; desk < columns * rows; ++desk) {
      const auto [row, place] = std::div(desk, columns);
      add_desk(0.9F + bay * static_cast<float>(place), depth - 1 - bay * static_cast<float>(row));
    }
  }

  const std::vector<Box>& faces() const { return faces_; }

 private:
  /// A scanner does not see a box from below, unless it hangs overhead.
  void add(const Box& box) {
    for (int axis = 0; axis < 3; ++axis) {
      for (const bool upper : {false, true}) {
        Box face = box;
        face.low[axis] = face.high[axis] = upper ? box.high[axis] : box.low[axis];
        const bool hidden = axis == 2 && upper == (box.low[2] > 2);
        const bool flat = box.low[axis] == box.high[axis];
        if (face.area() > 0 && (flat ? upper : !hidden)) faces_.push_back(face);
      }
    }
  }

  /// The wall goes around the inset, not behind it.
  void add_wall(const Box& wall, const Box& inset) {
    const int along = wall.low[0] == wall.high[0] ? 1 : 0;
    Box middle = wall;
    for (const int axis : {along, 2}) {
      Box before = middle;
      Box after = middle;
      before.high[axis] = middle.low[axis] = inset.low[axis];
      after.low[axis] = middle.high[axis] = inset.high[axis];
      add(before);
      add(after);
    }
    add(inset);
  }

  void add_legs(const Box& top) {
    constexpr float side = 0.03F;
    for (const float x : {top.low[0], top.high[0] - side}) {
      for (const float y : {top.low[1], top.high[1] - side}) {
        add({{x, y, 0}, {x + side, y + side, top.low[2]}, top.material});
      }
    }
    add(top);
  }

  void add_desk(float x, float y) {
    add_legs({{x, y, 0.71F}, {x + 1.6F, y + 0.8F, 0.75F}, table});
    add({{x + 0.5F, y + 0.55F, 0.85F}, {x + 1.05F, y + 0.6F, 1.2F}, screen});
    add({{x + 1.25F, y + 0.2F, 0.75F}, {x + 1.5F, y + 0.55F, 0.9F}, carton});
    add_legs({{x + 0.55F, y - 0.6F, 0.42F}, {x + 1.05F, y - 0.1F, 0.49F}, chair});
    add({{x + 0.55F, y - 0.65F, 0.49F}, {x + 1.05F, y - 0.6F, 0.98F}, chair});
  }

  void add_bookcase(float x, float y) {
    for (const float side : {y, y + 1.2F}) add({{x, side, 0}, {x + 0.33F, side, 1.9F}, bookcase});
    for (const float z : {0.05F, 0.42F, 0.79F, 1.16F, 1.53F}) {
      add({{x, y, z}, {x + 0.33F, y + 1.2F, z}, bookcase});
      add({{x + 0.06F, y, z}, {x + 0.06F, y + 1.05F, z + 0.28F}, bookcase});
    }
    add({{x, y, 1.9F}, {x + 0.33F, y + 1.2F, 1.9F}, bookcase});
  }

  std::vector<Box> faces_;
};

/// The same numbers on every platform, which the standard distributions do not promise.
float uniform(std::mt19937& random) { return static_cast<float>(random() >> 8) * 0x1p-24F; }

void write_point(const Box& face, std::mt19937& random, std::vector<char>& bytes) {
  constexpr float roughness = 0.008F;
  Point point{};
  std::array<char, sizeof point + 4> row{};
  const float light = 0.88F + 0.24F * uniform(random);
  for (int axis = 0; axis < 3; ++axis) {
    const float size = std::max(face.high[axis] - face.low[axis], roughness);
    point[axis] = face.low[axis] + size * uniform(random);
    row[sizeof point + axis] =
        static_cast<char>(static_cast<int>(face.material.colour[axis] * light));
  }
  std::memcpy(row.data(), point.data(), sizeof point);
  row.back() = static_cast<char>(face.material.label);
  bytes.insert(bytes.end(), row.begin(), row.end());
}

void write_room(std::ostream& file, const Room& room, std::int64_t points) {
  file << "ply\nformat binary_little_endian 1.0\ncomment A generated room\nelement vertex "
       << points
       << "\nproperty float x\nproperty float y\nproperty float z\nproperty uchar red\n"
          "property uchar green\nproperty uchar blue\nproperty uchar label\nend_header\n";
  double total = 0;
  for (const Box& face : room.faces()) total += face.area();
  std::mt19937 random;
  std::vector<char> bytes;
  double covered = 0;
  std::int64_t written = 0;
  for (const Box& face : room.faces()) {
    covered += face.area();
    const std::int64_t end = std::llround(covered / total * static_cast<double>(points));
    while (written < end) {
      write_point(face, random, bytes);
      ++written;
      if (written % 65536 != 0 && written != points) continue;
      file.write(bytes.data(), std::ssize(bytes));
      bytes.clear();
    }
  }
}

template <typename Number>
bool parse(std::string_view text, Number lowest, Number highest, Number& value) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() && value >= lowest && value <= highest;
}

}  // namespace

int main(int count, char** words) {
  std::int64_t points = 70'000;
  Point size{4.6F, 3.6F, 2.75F};
  bool valid = (count == 2 || count == 3 || count == 6) && words[1][0] != '-';
  if (valid && count > 2) valid = parse<std::int64_t>(words[2], 1, 2'000'000'000, points);
  for (int axis = 0; valid && count == 6 && axis < 3; ++axis) {
    valid = parse(words[3 + axis], axis < 2 ? 3.5F : 2.5F, 1000.0F, size[axis]);
  }
  if (!valid) {
    std::cerr << "usage: example_room OUTPUT.ply [POINTS [WIDTH DEPTH HEIGHT]]\n"
                 "The default is 70000 4.6 3.6 2.75. Sizes are metres, from 3.5 3.5 2.5 to 1000.\n";
    return 2;
  }
  std::ofstream file(words[1], std::ios::binary);
  if (file) write_room(file, Room(size), points);
  file.close();
  if (file) return 0;
  std::cerr << "error: cannot write '" << words[1] << "'\n";
  return 1;
}

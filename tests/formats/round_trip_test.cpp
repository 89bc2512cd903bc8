// Seeded tables go through two formats in a row, in every pair, and keep every number.

#include <cmath>
#include <random>

#include "formats/scan_formats.h"
#include "formats/store_number.h"
#include "support/files.h"

namespace pointmill::test {
namespace {

PointTable random_table(unsigned seed) {
  std::mt19937 random(seed);
  PointTable table{.size = 1 + static_cast<int>(random() % 300)};
  const auto add = [&](const std::string& name, Scalar type, double low, double high, double step) {
    const std::span<char> room = table.allocate(table.size * size_of(type));
    for (std::size_t at = 0; at < room.size(); at += size_of(type)) {
      const double drawn = std::uniform_real_distribution(low, high)(random);
      store_number(type, std::round(drawn / step) * step, &room[at]);
    }
    table.fields.push_back({name, type, room.data(), size_of(type)});
  };
  const bool on_a_map = seed % 2 == 0;
  for (const char* axis : {"x", "y", "z"}) {
    const double corner = on_a_map ? 5e6 : -20;
    add(axis, on_a_map ? Scalar::float64 : Scalar::float32, corner, corner + 40, 1.0 / 1024);
  }
  // LAS widens any narrower colour.
  for (const char* part : {"red", "green", "blue"}) add(part, Scalar::uint16, 256, 65535, 1);
  add("tiny", Scalar::int8, -128, 127, 1);
  add("flag", Scalar::uint8, 0, 255, 1);
  add("step", Scalar::int16, -32768, 32767, 1);
  add("serial", Scalar::uint32, 0, 0x1p32 - 1, 1);
  add("stamp", Scalar::int64, -0x1p52, 0x1p52, 1);
  add("weight", Scalar::float32, -1e3, 1e3, 1e-9);
  add("moment", Scalar::float64, -1e300, 1e300, 1);
  return table;
}

TEST(RoundTrips, EveryPairOfFormatsKeepsEveryNumber) {
  const ScratchFolder folder;
  std::vector<std::string> endings;
  for (const ScanFormat& format : scan_formats()) {
    if (format.write != nullptr) endings.emplace_back(format.extensions.substr(0, 4));
  }
  unsigned seed = 0;
  for (const std::string& first : endings) {
    for (const std::string& second : endings) {
      SCOPED_TRACE(first + second);
      const PointTable table = random_table(++seed);
      write_scan_file({folder / ("first" + first), table});
      write_scan_file({folder / ("second" + second), read_scan_file(folder / ("first" + first))});
      const PointTable back = read_scan_file(folder / ("second" + second));
      ASSERT_EQ(back.size, table.size);
      for (const Field& field : table.fields) {
        const Field& found = back.require(field.name, "was written");
        for (std::int64_t point = 0; point < table.size; ++point) {
          // Text has the digits of a float32, and reads as float64.
          const double value = found[point];
          ASSERT_EQ(field.type == Scalar::float32 ? static_cast<float>(value) : value, field[point])
              << field.name;
        }
      }
    }
  }
}

}  // namespace
}  // namespace pointmill::test

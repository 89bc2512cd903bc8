#include <cmath>
#include <fstream>

#include "formats/scalar.h"
#include "pointmill/array.h"
#include "support/files.h"

namespace pointmill::test {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;

class Npy : public testing::Test {
 protected:
  std::filesystem::path file(const std::string& dictionary, const std::string& data) const {
    std::ofstream(folder / "a.npy", std::ios::binary)
        << "\x93NUMPY\1\0"s << static_cast<char>(dictionary.size()) << '\0' << dictionary << data;
    return folder / "a.npy";
  }

  ScratchFolder folder;
};

TEST_F(Npy, ReadsBackWhatItWrote) {
  write_npy<float>(folder / "a.npy", {{2, 3}, {1, 2, 3, 4, 5, 6.5}});
  const auto array = read_npy<double>(folder / "a.npy");
  EXPECT_THAT(array.shape, ElementsAre(2, 3));
  EXPECT_THAT(array.values, ElementsAre(1, 2, 3, 4, 5, 6.5));
  EXPECT_THAT([&] { read_npy<std::int64_t>(folder / "a.npy"); }, fails_with("6.5"));
}

TEST_F(Npy, ReadsBigEndianFortranOrder) {
  const auto path = file("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }",
                         "\0\1\0\4\0\2\0\5\0\3\xff\xfe"s);
  EXPECT_THAT(read_npy<std::int64_t>(path).values, ElementsAre(1, 2, 3, 4, 5, -2));
}

TEST_F(Npy, ReadsHalves) {
  const auto path =
      file("{'descr': '<f2', 'fortran_order': False, 'shape': (3,)}", "\0\x3e\1\0\0\xfc"s);
  EXPECT_THAT(read_npy<float>(path).values,
              ElementsAre(1.5, 0x1p-24, -std::numeric_limits<float>::infinity()));
}

TEST(StoredHalf, EveryOneHasTheValueThatIeeeGivesIt) {
  for (unsigned short bits = 0; bits < 0x7c00; ++bits) {
    const int exponent = bits >> 10;
    const double value =
        exponent == 0 ? std::ldexp(bits, -24) : std::ldexp(1 + bits % 1024 / 1024.0, exponent - 15);
    ASSERT_EQ(static_cast<double>(StoredHalf{bits}), value);
    ASSERT_EQ(static_cast<double>(StoredHalf{static_cast<unsigned short>(bits | 0x8000)}), -value);
  }
  EXPECT_THAT(static_cast<double>(StoredHalf{0x7c01}), testing::IsNan());
}

TEST_F(Npy, RefusesWhatItCannotRead) {
  const auto reading = [&](const std::string& dictionary) {
    return [=, this] { read_npy<float>(file(dictionary, "12345678")); };
  };
  EXPECT_THAT(reading("{'descr': '<f4', 'shape': (3,)}"), fails_with("cut short"));
  EXPECT_THAT(reading("{'descr': '<f4', 'shape': (4294967296, 4294967296)}"),
              fails_with("cut short"));
  EXPECT_THAT(reading("{'descr': '|O', 'shape': (1,)}"), fails_with("\"|O\""));
  EXPECT_THAT(reading("{'descr': '<f4', 'shape': (-1,)}"), fails_with("damaged"));
  EXPECT_THAT(reading("{'descr': '<f4"), fails_with("a.npy"));
}

}  // namespace
}  // namespace pointmill::test

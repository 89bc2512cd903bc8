#include "onnx/reader.h"

#include <cmath>
#include <fstream>
#include <protozero/pbf_writer.hpp>

#include "import/import.h"
#include "onnx/tensor_values.h"
#include "support/files.h"

namespace pointmill::onnx {
namespace {

using test::fails_with;
using testing::ElementsAre;

// One field each. A message is its fields, one after another.
std::string number(int field, std::int64_t value) {
  std::string message;
  protozero::pbf_writer(message).add_int64(field, value);
  return message;
}

std::string bytes(int field, const std::string& value) {
  std::string message;
  protozero::pbf_writer(message).add_string(field, value);
  return message;
}

std::string raw(const std::vector<float>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
}

std::string header(DataType type, std::int64_t size) {
  return number(1, size) + number(2, static_cast<int>(type)) + bytes(8, "w");
}

std::string external(const std::string& location, const std::string& offset = "0") {
  return header(DataType::float32, 2) + number(14, 1) +
         bytes(13, bytes(1, "location") + bytes(2, location)) +
         bytes(13, bytes(1, "offset") + bytes(2, offset));
}

/// y = MatMul(x, w), with x of shape [n, 2].
std::string model_with(const std::string& weights) {
  const std::string node = bytes(1, "x") + bytes(1, "w") + bytes(2, "y") + bytes(4, "MatMul");
  const std::string shape = bytes(1, bytes(2, "n")) + bytes(1, number(1, 2));
  const std::string input = bytes(1, "x") + bytes(2, bytes(1, number(1, 1) + bytes(2, shape)));
  return bytes(7,
               bytes(1, node) + bytes(5, weights) + bytes(11, input) + bytes(12, bytes(1, "y"))) +
         bytes(8, number(2, 13));
}

class OnnxFile : public testing::Test {
 protected:
  std::filesystem::path write(const std::string& name, const std::string& content) const {
    std::filesystem::create_directories((folder / name).parent_path());
    std::ofstream(folder / name, std::ios::binary) << content;
    return folder / name;
  }

  std::vector<double> values_of(const std::string& weights) const {
    const Model model = read_model(write("model/m.onnx", model_with(weights)));
    return read_values<double>(model.graph.initializers.at(0), model.folder);
  }

  test::ScratchFolder folder;
  const std::string valid = model_with(header(DataType::float32, 2) + bytes(9, raw({1, 2})));
};

TEST_F(OnnxFile, DecodesRawAndListedValues) {
  EXPECT_THAT(values_of(header(DataType::float32, 2) + bytes(4, raw({1.5, -2}))),
              ElementsAre(1.5, -2));
  EXPECT_THAT(values_of(header(DataType::int8, 2) + bytes(9, "\xff\x7f")), ElementsAre(-1, 127));
  EXPECT_THAT(values_of(header(DataType::int64, 2) + number(7, -3) + number(7, 1LL << 40)),
              ElementsAre(-3, 0x1p40));
  EXPECT_THAT(values_of(header(DataType::float16, 3) + number(5, 0xc100) + number(5, 1) +
                        number(5, 0x7c00)),
              ElementsAre(-2.5, 0x1p-24, INFINITY));
  EXPECT_THAT(values_of(header(DataType::bfloat16, 1) + bytes(9, "\xc0\x3f")), ElementsAre(1.5));
}

TEST_F(OnnxFile, RefusesValuesThatDoNotFitTheShape) {
  for (const std::int64_t size : {3LL, -1LL, 1LL << 62}) {
    EXPECT_THAT(
        [&] {
          values_of(header(DataType::float32, size) + bytes(9, raw({1, 2})));
        },
        fails_with("tensor 'w' is damaged"));
  }
}

TEST_F(OnnxFile, ReadsExternalData) {
  write("model/data/w.bin", raw({1, 2, 3, 4}));
  EXPECT_THAT(values_of(external("data/w.bin", "4")), ElementsAre(2, 3));
  EXPECT_THAT([&] { values_of(external("data/w.bin", "12")); }, fails_with("truncated"));
  EXPECT_THAT([&] { values_of(external("data/w.bin", "-4")); }, fails_with("its offset is '-4'"));
  EXPECT_THAT([&] { values_of(external("gone.bin")); }, fails_with("missing"));
}

TEST_F(OnnxFile, ExternalDataStaysInsideTheFolder) {
  const std::filesystem::path outside = write("model_other/w.bin", raw({1, 2}));
  std::filesystem::create_directory(folder / "model");
  std::filesystem::create_symlink(outside, folder / "model/link.bin");
  for (const std::string& location :
       std::vector<std::string>{"../model_other/w.bin", outside, "link.bin"}) {
    EXPECT_THAT([&] { values_of(external(location)); }, fails_with("outside the model's folder"));
  }
}

TEST_F(OnnxFile, EveryTruncationIsAnError) {
  EXPECT_EQ(import_model(write("m.onnx", valid)).outputs.size(), 1);
  for (std::size_t size = 1; size < valid.size(); ++size) {
    EXPECT_THAT([&] { import_model(write("m.onnx", valid.substr(0, size))); },
                fails_with("truncated"));
  }
}

TEST_F(OnnxFile, DamageToAnyByteThrowsNothingButError) {
  int refused = 0;
  for (std::size_t at = 0; at < valid.size(); ++at) {
    for (const int bits : {0x01, 0x02, 0x10, 0x80, 0xff}) {
      std::string damaged = valid;
      damaged[at] = static_cast<char>(damaged[at] ^ bits);
      try {
        import_model(write("m.onnx", damaged));
      } catch (const Error&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, valid.size());
}

TEST_F(OnnxFile, OtherFilesAreNamedForWhatTheyAre) {
  EXPECT_THAT([&] { import_model(write("a.onnx", "")); }, fails_with("is empty"));
  EXPECT_THAT([&] { import_model(write("b.onnx", "<html>")); }, fails_with("not an ONNX model"));
  EXPECT_THAT([&] { import_model(write("c.onnx", "version https://git-lfs.github.com/spec/v1")); },
              fails_with("git lfs pull"));
  EXPECT_THAT([&] { import_model(write("d.pth", "PK\x03\x04")); }, fails_with("cut short"));
}

TEST_F(OnnxFile, FolderNeedsExactlyOneModel) {
  EXPECT_THAT([&] { import_model(folder.path()); }, fails_with("holds 0 .onnx files"));
  write("a.onnx", valid);
  EXPECT_EQ(import_model(folder.path()).outputs.at(0).name, "y");
  write("b.onnx", valid);
  EXPECT_THAT([&] { import_model(folder.path()); }, fails_with("holds 2 .onnx files"));
}

TEST_F(OnnxFile, DeepNestingIsAnError) {
  std::string graph;
  for (int depth = 0; depth < 100; ++depth) graph = bytes(1, bytes(5, bytes(6, graph)));
  EXPECT_THAT([&] { read_model(write("m.onnx", bytes(7, graph))); }, fails_with("nest"));
}

}  // namespace
}  // namespace pointmill::onnx

#include "engine/file.h"

#include <fstream>
#include <limits>
#include <random>

#include "backend/cuda/generate/generate.h"
#include "base/mapped_file.h"
#include "engine/restore.h"
#include "engine/stored_numbers.h"
#include "engine/stored_program.h"
#include "formats/engine_envelope.h"
#include "formats/record.h"
#include "import/import.h"
#include "pointmill/recipe.h"
#include "program/precision.h"
#include "support/batches.h"
#include "support/exact_networks.h"
#include "support/files.h"
#include "support/networks.h"
#include "support/targets.h"

namespace pointmill::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const EngineOptions cpu_options{{DeviceKind::cpu}};
const std::filesystem::path format_1 = "tests/engine/format_1/network.engine";

EngineFile file_of(const Program& planned, const std::string& device = "cuda") {
  return {{planned}, "0.0", device, "a test's device"};
}

Program planned(const std::string& name, Precision precision) {
  return with_precision(network(name), precision);
}

class EngineFiles : public testing::Test {
 protected:
  std::filesystem::path put(const std::string& bytes) const {
    std::ofstream(folder / "file", std::ios::binary) << bytes;
    return folder / "file";
  }
  Engine load(const EngineFile& file, const EngineOptions& options = cpu_options) const {
    return Engine::load(put(write_engine_file(file)), options);
  }
  auto loading(const std::string& bytes) const {
    return [this, bytes] { Engine::load(put(bytes), cpu_options); };
  }

  // With a checksum that fits the change.
  auto loading_with(const std::string& old_text, const std::string& new_text) const {
    std::string body(unseal_engine(sample));
    return loading(seal_engine(body.replace(body.rfind(old_text), old_text.size(), new_text)));
  }

  ScratchFolder folder;
  const std::string sample{MappedFile(format_1).bytes()};
};

using SavedEngines = TargetTest;

void expect_same_after_saving(const Engine& engine, const OwnedBatch& batch) {
  const ScratchFolder folder;
  engine.save(folder / "saved");
  const Engine loaded = Engine::load(folder / "saved", {engine.device()});
  EXPECT_EQ(loaded.notes(), engine.notes());
  const Result expected = Context(engine).run(batch.view());
  const Result actual = Context(loaded).run(batch.view());
  ASSERT_EQ(actual.outputs.size(), expected.outputs.size());
  for (std::size_t i = 0; i < actual.outputs.size(); ++i) {
    EXPECT_EQ(loaded.outputs()[i].name, engine.outputs()[i].name);
    EXPECT_TRUE(same_bytes(actual.outputs[i], expected.outputs[i])) << "output " << i;
  }
  EXPECT_TRUE(engine_file_bytes(loaded) == MappedFile(folder / "saved").bytes());
}

TEST_P(SavedEngines, GiveTheSameBytes) {
  for (const char* name : {"shuffles", "attention", "every_pool"}) {
    SCOPED_TRACE(name);
    const Program program = network(name);
    expect_same_after_saving(build_engine(program, options(), {"a note of the import"}),
                             random_batch(program, {70, 0, 3}));
  }
}

TEST_P(SavedEngines, GiveTheSameBytesWith8BitLayers) {
  const Program program = exact_networks(
      {Precision::int8,
       options().precision == Precision::automatic ? Precision::fp32 : options().precision})[0];
  expect_same_after_saving(compile_engine({program, true}, options()),
                           whole_batch(program, {70, 3}));
}

INSTANTIATE_FOR_TARGETS(SavedEngines);

TEST(StoredWeights, TakeTheRoomOfTheirFormatAndComeBackAsItRoundsThem) {
  // More than there are codes, with some that are subnormal or too large in FP16.
  std::vector<float> weights = RandomBuilder().numbers(300UL * 300, -1, 1);
  for (std::size_t i = 0; i < weights.size(); ++i)
    weights[i] *= std::ldexp(1.0F, static_cast<int>(i % 50) - 30);
  for (const auto& [precision, bytes] : {std::pair{Precision::fp32, 4U},
                                         {Precision::tf32, 4U},
                                         {Precision::fp16, 2U},
                                         {Precision::bf16, 2U},
                                         {Precision::int8, 1U}}) {
    Operation linear{
        .kind = OpKind::linear, .channels = 300, .weights = weights, .precision = precision};
    const std::string stored = write_weights(linear);
    EXPECT_EQ(stored.size() / weights.size(), bytes);
    std::vector<float> expected = weights;
    for (float& weight : expected)
      weight = bytes == 4 ? weight : round_to(format_of(precision), weight, Saturation::off);
    EXPECT_TRUE(same_bytes(read_numbers(stored).span(), expected)) << to_string(precision);
  }
}

TEST(StoredWeights, OfALayerThatMayReadCoordinatesStayExact) {
  const Operation linear{.kind = OpKind::linear,
                         .channels = 64,
                         .weights = RandomBuilder().numbers(9UL * 64, -1, 1),
                         .precision = Precision::fp16};
  EXPECT_TRUE(same_bytes(read_numbers(write_weights(linear)).span(), linear.weights.span()));
}

TEST_F(EngineFiles, Format1KeepsItsFields) {
  const EngineFile file = parse_engine_file(sample);
  EXPECT_THAT(file.import_notes, ElementsAre("a note of the import"));
  EXPECT_THAT(file.plan, HasSubstr("\"e5m2\""));
  EXPECT_FALSE(file.forced);
  std::vector<std::pair<bool, float>> inputs;
  for (const Operation& linear : file.program.operations) {
    if (is_8_bit(linear.precision)) inputs.emplace_back(linear.never_negative, linear.input_limit);
  }
  EXPECT_THAT(inputs, ElementsAre(std::pair(false, 900), std::pair(false, 900),
                                  std::pair(false, 900), std::pair(true, 900)));
  EXPECT_EQ(Recipe::default_for(format_1).classes().back().name, "fourth");
  EXPECT_EQ(Recipe::default_for(Engine::load(format_1, cpu_options)).name(), "stored");
}

TEST_F(EngineFiles, AnyChangedByteAndAnyCutAreRefused) {
  const std::string bytes = write_engine_file(file_of(planned("small", Precision::fp16)));
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    std::string changed = bytes;
    changed[i] = static_cast<char>(changed[i] ^ 1 << i % 8);
    for (const std::string& damaged :
         {changed, bytes.substr(0, i + 1 == bytes.size() ? i : i + 1)}) {
      // Where the header is hit, the file must also still be known for what it is.
      if (i < 64) {
        ASSERT_THAT(loading(damaged), fails_with("engine file is damaged")) << i;
      }
      ASSERT_THAT([&] { parse_engine_file(damaged); }, fails_with("is damaged")) << i;
    }
  }
  EXPECT_THAT(loading(bytes + "\n"), fails_with("is damaged"));
  EXPECT_THAT(loading("\xef\xbf\xbd" + bytes.substr(1)), fails_with("is damaged"));
}

TEST_F(EngineFiles, WhatALaterReleaseAddedIsNamedOrPassedOver) {
  const std::string body(unseal_engine(sample));
  EXPECT_THAT(loading(seal_engine(body, 2)), fails_with("of format 2"));
  EXPECT_THAT(loading_with("broadcast", "gather\033[J"), fails_with("the operation 'gather?[J'"));
  EXPECT_THAT(loading_with("softplus", "softsign"), fails_with("the function 'softsign'"));
  EXPECT_THAT(loading_with("tf32", "auto"), fails_with("the precision 'auto'"));
  EXPECT_THAT(loading_with("e4m3fn", "e4m3fx"), fails_with("'e4m3fx', which pointmill"));
  EngineFile file = file_of(planned("small", Precision::fp32));
  file.program.row_sets.push_back({"voxels", point_rows});
  EXPECT_THAT([&] { load(file); }, fails_with("the row set 'voxels'"));
  RecordWriter section;
  section.add("signature", "of a later release");
  EXPECT_NO_THROW(loading(seal_engine(body + section.bytes()))());
}

TEST_F(EngineFiles, HugeSizesAreNotBelieved) {
  const std::string huge = std::string("\x07program") + std::string(7, '\xff') + '\x7f';
  EXPECT_THAT(loading(seal_engine(huge)), fails_with("longer than what holds it"));
  Program program = planned("small", Precision::fp32);
  program.operations[0].channels = max_channels;
  EXPECT_THAT([&] { load(file_of(program)); }, fails_with("operands and weights disagree"));
  Operation select{OpKind::select, "wide", point_rows, 1, std::vector(5000, 0)};
  select.picks = {0};
  program.operations = {program[0], select};
  program.outputs = {{"out", 1}};
  EXPECT_THAT([&] { load(file_of(program)); }, fails_with("'wide' is malformed"));
}

TEST_F(EngineFiles, The8BitContractIsVerified) {
  constexpr float nan = std::numeric_limits<float>::quiet_NaN();
  const auto loading_linear = [&](Precision precision, float weight, float scale, float limit) {
    RandomBuilder b;
    Operation linear{OpKind::linear, "layer", point_rows, 1, {b.points(1)}, std::vector{weight}};
    linear.precision = precision;
    linear.scales = std::vector{scale};
    linear.input_limit = limit;
    RecordWriter sections;
    for (const char* name : {"release", "device", "hardware"}) sections.add(name, "cpu");
    sections.add_number<std::uint8_t>("forced", 0);
    sections.add("program", write_program(b.finish_with({b.append(linear)})));
    return loading(seal_engine(sections.bytes()));
  };
  EXPECT_NO_THROW(loading_linear(Precision::int8, -127, 1, 1)());
  EXPECT_THAT(loading_linear(Precision::int8, -128, 1, 1), fails_with("a weight"));
  EXPECT_THAT(loading_linear(Precision::fp8, nan, 1, 1), fails_with("a weight"));
  EXPECT_THAT(loading_linear(Precision::e5m2, 1e9, 1, 1), fails_with("a weight"));
  EXPECT_THAT(loading_linear(Precision::int8, 1, 0, 1), fails_with("a scale"));
  EXPECT_THAT(loading_linear(Precision::int8, 1, nan, 1), fails_with("a scale"));
  EXPECT_THAT(loading_linear(Precision::int8, 1, 1, nan), fails_with("the limit"));
}

TEST_F(EngineFiles, ChangesUnderARightChecksumAreRefusedOrRun) {
  const std::string body(unseal_engine(sample));
  // The numbers that shape the program: each follows its field's name and size.
  std::vector<std::size_t> places;
  for (const std::string name : {"rows", "channels", "operands", "picks", "counted", "value"}) {
    const std::string head = static_cast<char>(name.size()) + name;
    for (auto at = body.find(head); at != std::string::npos; at = body.find(head, at + 1)) {
      places.push_back(at + head.size() + sizeof(std::uint64_t));
    }
  }
  // --gtest_shuffle with --gtest_repeat tries others.
  std::mt19937 random(testing::GTEST_FLAG(shuffle) ? testing::UnitTest::GetInstance()->random_seed()
                                                   : 1);
  int ran = 0;
  for (int trial = 0; trial < 300; ++trial) {
    std::string changed = body;
    const bool anywhere = trial % 3 == 0;
    changed[anywhere ? random() % body.size() : places[random() % places.size()]] =
        static_cast<char>(random() % (anywhere ? 256 : 40));
    try {
      const Engine engine = Engine::load(put(seal_engine(changed)), cpu_options);
      const Program program = parse_engine_file(seal_engine(changed)).program;
      Context(engine).run(random_batch(program, {5, 0}).view());
      if (++ran % 8 == 0) cuda::generate(program, {});
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      // A refusal is right. Any other exception, or a crash, is not.
    }
  }
  EXPECT_THAT(ran, AllOf(testing::Gt(20), testing::Lt(200)));
}

TEST_F(EngineFiles, NamesNeverReachGeneratedCode) {
  Program program = parse_engine_file(sample).program;
  for (Operation& operation : program.operations) operation.name = "\n#error named";
  for (Output& output : program.outputs) output.name = "\n#error named";
  const cuda::Generated code = cuda::generate(program, {});
  ASSERT_FALSE(code.kernels.empty());
  for (const cuda::Kernel& kernel : code.kernels)
    EXPECT_THAT(kernel.source, testing::Not(HasSubstr("#error")));
}

TEST_F(EngineFiles, LayersThatADeviceLacksRunWider) {
  EngineFile file = parse_engine_file(sample);
  const auto precisions = cuda::precisions(cuda::Architecture{90});
  EXPECT_EQ(fit_to_device(file, {DeviceKind::cuda}, precisions), std::nullopt);
  const cuda::Architecture ampere{80, 163 * 1024, false};
  EXPECT_THAT([&] { cuda::generate(file.program, ampere); }, fails_with("sm_80 lacks"));
  EXPECT_THAT(
      fit_to_device(file, {DeviceKind::cuda}, cuda::precisions(ampere)).value_or(""),
      AllOf(HasSubstr("so its e5m2, fp8 layers run in fp16;"), HasSubstr("pointmill build")));
  EXPECT_NO_THROW(cuda::generate(file.program, ampere));
}

TEST_F(EngineFiles, AutoTakesTheKindOfDeviceThatAPlanWasMadeFor) {
  const Program program = planned("small", Precision::fp32);
  const Engine engine = load(file_of(program, "cpu"), {});
  EXPECT_EQ(engine.device().kind, DeviceKind::cpu);
  EXPECT_THAT(engine.notes(), IsEmpty());
  EXPECT_THAT(load(file_of(program)).notes(),
              ElementsAre(HasSubstr("made for another device, cuda (a test's device);")));
}

TEST_F(EngineFiles, OptionsThatWouldChangeThePlanAreRefused) {
  const EngineFile single = file_of(planned("small", Precision::fp32));
  const auto in = [](Precision precision) { return EngineOptions{{DeviceKind::cpu}, precision}; };
  EXPECT_EQ(load(single, in(Precision::fp32)).precision(), Precision::fp32);
  EXPECT_THAT([&] { load(single, in(Precision::int8)); },
              fails_with("in fp32, and cannot change them to int8"));
  EXPECT_THAT([&] { Engine::load(format_1, in(Precision::fp32)); },
              fails_with("give the ONNX model"));
  EXPECT_THAT([&] { Engine::load(format_1, in(Precision::fp8)); }, fails_with("on this device"));
  EXPECT_THAT([&] { load(single, {.skipped_passes = {"all"}}); },
              fails_with("none can be skipped"));
  EXPECT_THAT([] { import_model(format_1); }, fails_with("needs the FP32 ONNX model"));
}

TEST_F(EngineFiles, AnOverflowFallsBackUnlessThePrecisionWasForcedThenOrNow) {
  EngineFile file = parse_engine_file(sample);
  OwnedBatch batch = random_batch(file.program, {3, 4});
  batch.inputs[0].back() = 1000;
  const auto running = [&](Precision precision) {
    return [&, precision] {
      return Context(load(file, {{DeviceKind::cpu}, precision})).run(batch.view()).notes;
    };
  };
  EXPECT_THAT(running(Precision::automatic)(), ElementsAre(HasSubstr("cloud 1 ran in fp32")));
  EXPECT_THAT(running(Precision::int8), fails_with("in cloud 1"));
  file.forced = true;
  EXPECT_THAT(running(Precision::automatic), fails_with("in cloud 1"));
}

}  // namespace
}  // namespace pointmill::test

// The commands on one matrix.

#include <cstdint>
#include <string>
#include <vector>

#include "narrowmm/base/isa.h"
#include "narrowmm/cli/program_test.h"
#include "narrowmm/testing/gguf_writer.h"
#include "narrowmm/testing/random.h"
#include "narrowmm/testing/safetensors_writer.h"

namespace narrowmm {
namespace {

using test::Bytes;
using test::NpyOf;
using Floats = test::Matrix<float>;
using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Not;

class ProgramTest : public test::ProgramFixture {
 protected:
  ProgramTest() {
    Write("x.npy", NpyHeader({2, 2}) + Bytes<float>({1, 0, 1, 1}));
    Write("w.npy", NpyHeader({3, 2}) + Bytes<float>({8, 1, -8, 2, 4, 8}));
    Write("a.mtx",
          "%%MatrixMarket matrix coordinate real general\n3 2 2\n1 2 5\n3 1 "
          "-1\n");
    Write(
        "model",
        test::SafetensorsFile(
            R"({"a\u001b": {"dtype": "F32", "shape": [1, 2], "data_offsets": [0, 8]},
                           "b": {"dtype": "F16", "shape": [2, 1, 2], "data_offsets": [8, 16]}})",
            Bytes<float>({1, 1e5}) +
                Bytes<uint16_t>({0x4800, 0x3C00, 0, 0x4000})));
  }
};

auto Near(float value) { return FloatNear(value, 0.07f); }

TEST_F(ProgramTest, MultipliesAsEachKind) {
  for (const std::string kind :
       {"int4", "int4 --block row", "int8", "int8 --block row",
        "int8 --block 16", "int16", "fp16", "bf16"}) {
    EXPECT_THAT(
        Product("w.npy --input x.npy --threads 2 --isa baseline --as " + kind,
                {2, 3}),
        ElementsAre(Near(8), Near(-8), Near(4), Near(9), Near(-6), Near(12)));
  }
}

TEST_F(ProgramTest, MultipliesANamedTensorByAVector) {
  Write("v.npy", NpyHeader({2}) + Bytes<float>({1, 1}));
  EXPECT_THAT(Product("model --tensor b --as fp16 --input v.npy", {2}),
              ElementsAre(9, 2));
}

TEST_F(ProgramTest, MultipliesByOneExpert) {
  // Three experts of 2x32. Row r of the six has a scale of 1, and codes of r.
  std::string blocks;
  for (char r = 0; r < 6; ++r) {
    blocks += Bytes<uint16_t>({0x3C00}) + std::string(32, r);
  }
  test::GgufWriter writer;
  writer.AddTensor("w", test::kGgufQ8_0, {3, 2, 32}, blocks);
  Write("experts", writer.File());
  Write("ones.npy",
        NpyHeader({32}) + Bytes<float>(std::vector<float>(32, 127)));
  EXPECT_THAT(Product("experts --expert 2 --input ones.npy", {2}),
              ElementsAre(4 * 32 * 127, 5 * 32 * 127));
  ASSERT_EQ(Run("pack experts --expert 1 --as fp16 --output one"), 0);
  EXPECT_THAT(Product("one --input ones.npy", {2}),
              ElementsAre(2 * 32 * 127, 3 * 32 * 127));
  const std::string multiply = "multiply --input ones.npy --output y.npy ";
  ExpectRefusal(multiply + "experts", "the weights are 3x64");
  ExpectRefusal(multiply + "experts --expert 3", "has 3 experts");
  ExpectRefusal(multiply + "w.npy --expert 0", "has 2 dimensions");
  ExpectRefusal(multiply + "a.mtx --expert 0", "does not take --expert");
  ASSERT_EQ(Run("report experts --expert 0 --batch 1"), 0);
  EXPECT_THAT(Read("out"), HasSubstr("Q8_0, expert 0, 2 x 32"));
}

TEST_F(ProgramTest, ReportsEachKernelAndEscapesNames) {
  ASSERT_EQ(Run("report model --batch 3"), 0);
  EXPECT_THAT(
      Read("out"),
      AllOf(HasSubstr(IsaName(BestIsa())), HasSubstr("\"b\", F16, 2 x 2"),
            ContainsRegex("int4, block 32 +[0-9.]+ +[0-9.e+-]+ +3 +[0-9.]+ us"),
            ContainsRegex("fp16 +tensor .*: the weight at row 0, column 1"),
            Not(HasSubstr("\x1b"))));
}

TEST_F(ProgramTest, MultipliesAndReportsASparseMatrix) {
  ASSERT_EQ(Run("pack a.mtx --output a.nmm"), 0);
  for (const std::string file : {"a.mtx", "a.nmm"}) {
    EXPECT_THAT(Product(file + " --input x.npy", {3, 2}),
                ElementsAre(5, 5, 0, 0, -1, 0));
    ASSERT_EQ(Run("report --batch 7 " + file), 0);
    EXPECT_THAT(Read("out"), AllOf(HasSubstr("3 x 2, 2 entries"),
                                   ContainsRegex("spmm +7 +[0-9.]+ us")));
  }
}

TEST_F(ProgramTest, APackedFileGivesWhatItsSourceDoes) {
  for (const std::string kind : {"int4", "int8", "int16", "fp16"}) {
    ASSERT_EQ(Run("pack w.npy --output w.nmm --as " + kind), 0);
    EXPECT_EQ(Product("w.nmm --input x.npy", {2, 3}),
              Product("w.npy --input x.npy --as " + kind, {2, 3}));
    ASSERT_EQ(Run("report w.nmm --batch 1"), 0);
    EXPECT_THAT(Read("out"), HasSubstr("  " + kind));
  }
  Write("cut.nmm", Read("w.nmm").substr(0, 100));
  ExpectRefusal("report cut.nmm", "cut short");
}

TEST_F(ProgramTest, UsesAQuantizedTensorAsItIsStored) {
  test::GgufWriter gguf;
  gguf.AddTensor("q", test::kGgufQ8_0, {1, 32},
                 Bytes<uint16_t>({0x3800}) + std::string(32, 6));
  gguf.AddTensor("odd", 15, {1, 256}, std::string(292, 0));
  Write("model.gguf", gguf.File());
  Write("ones.npy", NpyHeader({32}) + Bytes(std::vector<float>(32, 1)));
  EXPECT_THAT(Product("model.gguf --input ones.npy", {1}),
              ElementsAre(Near(96)));
  EXPECT_THAT(Product("model.gguf --input ones.npy --as fp16", {1}),
              ElementsAre(96));
  ASSERT_EQ(Run("report model.gguf --batch 1"), 0);
  EXPECT_THAT(Read("out"),
              AllOf(HasSubstr("  Q8_0  "), Not(HasSubstr("int4"))));
  ExpectRefusal("pack model.gguf --tensor odd --output w.nmm", "\"Q8_K\"");
}

TEST_F(ProgramTest, ListsTheInstructionSets) {
  ASSERT_EQ(Run("isas"), 0);
  EXPECT_THAT(Read("out"), AllOf(::testing::StartsWith(IsaName(BestIsa())),
                                 ::testing::EndsWith("baseline\n")));
}

TEST_F(ProgramTest, AMistakeGetsOneLineAndKeepsTheOldOutput) {
  Write("y.npy", Read("x.npy"));
  Write("cut.npy", Read("w.npy").substr(0, 140));
  Write("notes", "some text");
  Write("wide.npy", NpyHeader({1, 3}) + Bytes<float>({1, 2, 3}));
  const std::string multiply =
      "multiply --output y.npy --input x.npy --as int4 ";
  ExpectRefusal(multiply + "missing", "\"missing\": No such file");
  ExpectRefusal(multiply + "cut.npy", "\"cut.npy\": the npy file is cut short");
  ExpectRefusal(multiply + "notes", "\"notes\": not a");
  ExpectRefusal(multiply + "model", "--tensor");
  ExpectRefusal(multiply + "model --tensor c", "no tensor \"c\"");
  ExpectRefusal(multiply + "wide.npy",
                "the input is 2x2, but the weights are 1x3");
  ExpectRefusal(multiply + "w.npy --block 33", "a block of 33");
  ExpectRefusal(multiply + "w.npy --isa mmx", "unknown instruction set");
  ExpectRefusal(multiply + "w.npy --threads 0", "--threads is 0");
  ExpectRefusal("multiply --output y.npy w.npy", "multiply needs --input");
  ExpectRefusal("pack --output y.npy w.npy --as int3",
                "there is no format \"int3\"");
  ExpectRefusal(multiply + "a.mtx", "a sparse matrix does not take --as");
  ExpectRefusal("multiply a.mtx --input w.npy --output y.npy", "needs 2 rows");
  ExpectRefusal("report --output y.npy", "report does not take --output");
  ExpectRefusal("report --batch 0", "--batch must be");
  ExpectRefusal("frobnicate", "unknown command");
  EXPECT_EQ(Read("y.npy"), Read("x.npy"));
}

TEST_F(ProgramTest, TransposedWeightsPackToTheSameBytes) {
  const Floats w = test::Random(1).Gaussians(37, 50);
  Write("nk.npy", NpyOf(w));
  Write("kn.npy", NpyOf(Floats::Of(
                      50, 37, [&](int64_t k, int64_t n) { return w(n, k); })));
  Write("i.npy", NpyOf(test::Random(2).Integers<float>(1, 50, {}, 0, 99)));
  for (const std::string flags :
       {"", "--as int4", "--as int4 --importance i.npy", "--as int8",
        "--as int8 --block row", "--as int16", "--as bf16"}) {
    ASSERT_EQ(Run("pack nk.npy --output nk " + flags), 0) << Read("err");
    ASSERT_EQ(Run("pack kn.npy --transposed --output kn " + flags), 0)
        << Read("err");
    EXPECT_TRUE(Read("kn") == Read("nk")) << flags;
  }
  ExpectRefusal("multiply kn.npy --input i.npy --output y.npy",
                "see --transposed");
  ExpectRefusal("pack kn --transposed --output y.npy", "needs --as");
}

TEST_F(ProgramTest, ImportanceComesAsAVectorOrByName) {
  const Floats w = test::Random(1).Gaussians(5, 64);
  const std::string importance =
      Bytes(test::Random(2).Integers<float>(1, 64, {}, 0, 99).values());
  Write("m", test::SafetensorsOf({{"w", "F32", {5, 64}, Bytes(w.values())}}));
  Write("i.npy", NpyHeader({64}) + importance);
  Write("named",
        test::SafetensorsOf({{"w.in_sum2", "F32", {1, 64}, importance}}));
  const std::string pack = "pack m --as int4 --output ";
  ASSERT_EQ(Run(pack + "plain") + Run(pack + "a --importance i.npy") +
                Run(pack + "b --importance named"),
            0);
  EXPECT_TRUE(Read("a") == Read("b"));
  EXPECT_FALSE(Read("a") == Read("plain"));
  ExpectRefusal(pack + "c --importance x.npy",
                "the importance is 2x2, but the weights have 64 input columns");
  ExpectRefusal(pack + "c --importance model",
                "no importance for tensor \"w\"");
  ExpectRefusal(pack + "i.npy --importance i.npy", "this command reads");
  ExpectRefusal("pack m --output c --importance i.npy", "goes with --as int4");
}

TEST_F(ProgramTest, AnInputKeepsItsLeadingDimensions) {
  Write("batch.npy",
        NpyHeader({2, 2, 2}) + Bytes<float>({1, 0, 0, 1, 0, 0, 1, 1}));
  EXPECT_THAT(Product("w.npy --input batch.npy", {2, 2, 3}),
              ElementsAre(8, -8, 4, 1, 2, 8, 0, 0, 0, 9, -6, 12));
  // Where its first dimension by the rest fits, it is that.
  Write("rows.npy", NpyHeader({2, 1, 2}) + Bytes<float>({1, 0, 0, 1}));
  EXPECT_THAT(Product("w.npy --input rows.npy", {2, 3}),
              ElementsAre(8, -8, 4, 1, 2, 8));
  Write("none.npy", NpyHeader({3, 0, 2}));
  EXPECT_THAT(Product("w.npy --input none.npy", {3, 0, 3}), ElementsAre());
}

TEST_F(ProgramTest, IntegersServeAsWeightsAndAsInput) {
  Write("i.npy", NpyHeader({2, 2}).replace(21, 3, "<i8") +
                     Bytes<int64_t>({1, 2, 3, -4}));
  EXPECT_THAT(Product("i.npy --input i.npy", {2, 2}),
              ElementsAre(5, -5, -5, 25));
}

TEST_F(ProgramTest, Int8MeansBlocksOf32) {
  const std::string pack = "pack w.npy --as int8 --output ";
  ASSERT_EQ(Run(pack + "a") + Run(pack + "b --block 32") +
                Run(pack + "c --block row"),
            0);
  EXPECT_TRUE(Read("a") == Read("b"));
  EXPECT_FALSE(Read("a") == Read("c"));
}

TEST_F(ProgramTest, AScaleIsAppliedOnceAsEveryKind) {
  Write("m", test::SafetensorsOf(
                 {{"w.weight", "F32", {1, 2}, Bytes<float>({32, 32})},
                  {"w.scale", "F32", {1}, Bytes<float>({0.25f})}}));
  const auto right = ElementsAre(Near(8), Near(16));
  for (const std::string as : {"", "--as int4", "--as int16", "--as bf16"}) {
    EXPECT_THAT(Product("m --input x.npy " + as, {2, 1}), right) << as;
    ASSERT_EQ(Run("pack m --output w.nmm " + as), 0);
    EXPECT_THAT(Product("w.nmm --input x.npy", {2, 1}), right) << as;
    EXPECT_THAT(Product("w.nmm --input x.npy --as int8", {2, 1}), right) << as;
  }
}

TEST_F(ProgramTest, Bf16StaysBf16EitherWayRound) {
  constexpr float kSmall = 0x1p-27f;
  Write("m",
        test::SafetensorsOf(
            {{"w", "BF16", {2, 2}, Bytes<uint16_t>({0x3200, 0, 0, 0x3200})}}));
  for (const std::string flags : {"", "--transposed"}) {
    EXPECT_THAT(Product("m --input x.npy " + flags, {2, 2}),
                ElementsAre(kSmall, 0, kSmall, kSmall));
  }
}

TEST_F(ProgramTest, AShardIsNotTakenForTheModel) {
  const std::string shard = "m-00001-of-00002.safetensors";
  Write(shard, test::SafetensorsOf(
                   {{"w", "F32", {2, 2}, Bytes<float>({1, 0, 0, 1})}}));
  ExpectRefusal("pack --all --output all " + shard, "only one shard");
  ExpectRefusal("pack --output w.nmm " + shard, "only one shard");
  ExpectRefusal("report " + shard, "only one shard");
  ExpectRefusal("pack w.npy --as int4 --output w.nmm --importance " + shard,
                "only one shard");
  EXPECT_THAT(Product(shard + " --tensor w --input x.npy", {2, 2}),
              ElementsAre(1, 0, 1, 1));
  ASSERT_EQ(Run("list --json " + shard), 0);
  EXPECT_THAT(Read("out"), HasSubstr("\"complete\": false"));
}

TEST_F(ProgramTest, TellsItsVersion) {
  ASSERT_EQ(Run("--version"), 0);
  EXPECT_THAT(Read("out"),
              ContainsRegex("^narrowmm [0-9]+[.][0-9]+[.][0-9]+\n$"));
}

}  // namespace
}  // namespace narrowmm

// Runs the program as a user does.

#include <sys/wait.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "narrowmm/base/isa.h"
#include "narrowmm/formats/file.h"
#include "narrowmm/formats/npy.h"
#include "narrowmm/testing/bytes.h"
#include "narrowmm/testing/gguf_writer.h"
#include "narrowmm/testing/matchers.h"

namespace narrowmm {
namespace {

namespace fs = std::filesystem;
using test::Bytes;
using test::Must;
using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Not;

class ProgramTest : public ::testing::Test {
 protected:
  ProgramTest() {
    fs::remove_all(folder_);
    fs::create_directory(folder_);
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

  void Write(const std::string& name, const std::string& bytes) {
    EXPECT_OK(WriteFile(folder_ / name, {bytes}));
  }
  std::string Read(const std::string& name) {
    return std::string(Must(MappedFile::Open(folder_ / name)).bytes());
  }

  // Returns the exit status. Paths are relative, as under `bazel run`.
  int Run(const std::string& arguments) {
    const std::string folder = folder_;
    const std::string command =
        absl::StrCat("BUILD_WORKING_DIRECTORY='", folder, "' $NARROWMM ",
                     arguments, " >'", folder, "/out' 2>'", folder, "/err'");
    const int status =
        std::system(command.c_str());  // NOLINT(bugprone-command-processor)
    return WEXITSTATUS(status);
  }

  std::vector<float> Product(const std::string& arguments,
                             const std::vector<int64_t>& shape) {
    EXPECT_EQ(Run("multiply --output y.npy " + arguments), 0) << Read("err");
    const std::string bytes = Read("y.npy");
    const Tensor tensor = Must(ParseNpy(bytes));
    EXPECT_EQ(tensor.shape, shape);
    test::Matrix<float> values(tensor.rows(), tensor.cols());
    EXPECT_OK(ToFloats(tensor, values));
    return values.values();
  }

  void ExpectRefusal(const std::string& arguments, const std::string& cause) {
    EXPECT_EQ(Run(arguments), 1) << arguments;
    const std::string message = Read("err");
    EXPECT_THAT(message, HasSubstr(cause));
    EXPECT_EQ(message.find('\n'), message.size() - 1) << message;
  }

  const fs::path folder_ = fs::path(::testing::TempDir()) / "program";
};

auto Near(float value) { return FloatNear(value, 0.07f); }

TEST_F(ProgramTest, MultipliesAsEachKind) {
  for (const std::string kind :
       {"int4", "int4 --block row", "int8", "int16", "fp16", "bf16"}) {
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
  ExpectRefusal("report experts --expert 0", "does not take --expert");
}

TEST_F(ProgramTest, ReportsEachKernelAndEscapesNames) {
  ASSERT_EQ(Run("report model --batch 3"), 0);
  EXPECT_THAT(
      Read("out"),
      AllOf(HasSubstr(IsaName(BestIsa())), HasSubstr("\"b\", F16, 2 x 2"),
            ContainsRegex("int4, block 32 +[0-9.]+ +[0-9.e+-]+ +3 +[0-9.]+ us"),
            ContainsRegex("fp16 +the weight at row 0, column 1"),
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
  gguf.AddTensor("odd", 16, {1, 256}, std::string(66, 0));
  Write("model.gguf", gguf.File());
  Write("ones.npy", NpyHeader({32}) + Bytes(std::vector<float>(32, 1)));
  EXPECT_THAT(Product("model.gguf --input ones.npy", {1}),
              ElementsAre(Near(96)));
  EXPECT_THAT(Product("model.gguf --input ones.npy --as fp16", {1}),
              ElementsAre(96));
  ASSERT_EQ(Run("report model.gguf --batch 1"), 0);
  EXPECT_THAT(Read("out"),
              AllOf(HasSubstr("int8, block 32"), Not(HasSubstr("int4"))));
  ExpectRefusal("pack model.gguf --tensor odd --output w.nmm", "\"IQ2_XXS\"");
}

TEST_F(ProgramTest, ListsTheInstructionSets) {
  ASSERT_EQ(Run("isas"), 0);
  EXPECT_THAT(Read("out"), AllOf(::testing::StartsWith(IsaName(BestIsa())),
                                 ::testing::EndsWith("baseline\n")));
}

TEST_F(ProgramTest, AMistakeGetsOneLineAndKeepsTheOldOutput) {
  Write("y.npy", "old");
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
  ExpectRefusal("pack --output y.npy w.npy --as int3", "--as is \"int3\"");
  ExpectRefusal(multiply + "a.mtx", "a sparse matrix does not take --as");
  ExpectRefusal("multiply a.mtx --input w.npy --output y.npy", "needs 2 rows");
  ExpectRefusal("report --output y.npy", "report does not take --output");
  ExpectRefusal("report --batch 0", "--batch must be");
  ExpectRefusal("frobnicate", "unknown command");
  EXPECT_EQ(Read("y.npy"), "old");
}

}  // namespace
}  // namespace narrowmm

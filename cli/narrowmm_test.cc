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
       {"int4", "int4 --block row", "int8", "int16", "fp16"}) {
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

TEST_F(ProgramTest, ReportsEachKernelAndEscapesNames) {
  ASSERT_EQ(Run("report model --batch 3"), 0);
  EXPECT_THAT(
      Read("out"),
      AllOf(HasSubstr(IsaName(BestIsa())), HasSubstr("\"b\", F16, 2 x 2"),
            ContainsRegex("int4, block 32 +[0-9.]+ +[0-9.e+-]+ +3 +[0-9.]+ us"),
            ContainsRegex("fp16 +the weight at row 0, column 1"),
            Not(HasSubstr("\x1b"))));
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
  ExpectRefusal("multiply --output y.npy --input x.npy w.npy",
                "--as is missing");
  ExpectRefusal("report --output y.npy", "report does not take --output");
  ExpectRefusal("report --batch 0", "--batch is 0");
  ExpectRefusal("frobnicate", "unknown command");
  EXPECT_EQ(Read("y.npy"), "old");
}

}  // namespace
}  // namespace narrowmm

// What the CLI may write over, and what it does when it cannot write.

#include <filesystem>
#include <string>
#include <vector>

#include "narrowmm/cli/program_test.h"
#include "narrowmm/testing/safetensors_writer.h"

namespace narrowmm::test {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

constexpr char kFirst[] = "m/model-00001-of-00002.safetensors";
constexpr char kSecond[] = "m/model-00002-of-00002.safetensors";
constexpr char kIndex[] = "m/model.safetensors.index.json";

class OutputTest : public ProgramFixture {
 protected:
  OutputTest() {
    Write("x.npy", NpyOf(Matrix<float>::Filled(2, 2, 1)));
    Write("w.npy", Read("x.npy"));
    Write(kFirst, Holding("a"));
    Write(kSecond, Holding("b"));
    Write(kIndex, R"({"weight_map": {"a": "model-00001-of-00002.safetensors",
                                     "b": "model-00002-of-00002.safetensors"}})");
    Write("m/config.json", "{}");
  }

  static std::string Holding(const std::string& name) {
    return SafetensorsOf({{name, "F32", {2, 2}, Bytes<float>({1, 2, 3, 4})}});
  }

  void ExpectKept(const std::string& command, const std::string& output,
                  const std::string& cause) {
    SCOPED_TRACE(output);
    const bool existed = fs::exists(folder_ / output);
    const std::string before = Read(output);
    ExpectRefusal(command + " --output " + output, cause);
    EXPECT_EQ(fs::exists(folder_ / output), existed);
    EXPECT_TRUE(Read(output) == before);
  }

  // One for each kind of output.
  const std::vector<std::string> commands_ = {
      "multiply m --tensor a --input x.npy", "pack m --tensor a",
      "pack m --all"};
};

TEST_F(OutputTest, ReplacesOnlyAnEmptyFileOrItsOwnKind) {
  Write("notes", "text");
  Write("other.safetensors", Holding("c"));
  for (const std::string& command : commands_) {
    Write("old", "");
    ASSERT_EQ(Run(command + " --output old"), 0) << Read("err");
    EXPECT_EQ(Run(command + " --output old"), 0) << Read("err");
    for (const std::string& other : commands_) {
      if (other != command) ExpectKept(other, "old", "exists, and is not");
    }
    for (const char* name : {"notes", "other.safetensors", "m/config.json"}) {
      ExpectKept(command, name, "exists, and is not");
    }
    fs::permissions(folder_ / "old", fs::perms::owner_read);
    ExpectKept(command, "old", "read-only");
    fs::remove(folder_ / "old");
  }
}

TEST_F(OutputTest, NeverReplacesWhatIsRead) {
  fs::create_symlink("w.npy", folder_ / "link");
  fs::create_hard_link(folder_ / "x.npy", folder_ / "twin");
  for (const char* name : {"./w.npy", "link", "x.npy", "twin"}) {
    ExpectKept("multiply w.npy --input x.npy", name, "this command reads");
  }
  for (const char* name : {kFirst, kSecond, kIndex}) {
    ExpectKept("pack m --all", name, "this command reads");
    ExpectKept(std::string("pack --tensor a ") + kFirst, name, "reads");
    ExpectKept("pack w.npy --as int4 --importance m", name, "reads");
  }
  ASSERT_EQ(Run("pack m --all --output all"), 0);
  ExpectKept("pack all --all", "all", "this command reads");
}

TEST_F(OutputTest, NeverChangesWhatAFolderMeans) {
  ExpectKept("pack m --all", "m/model.safetensors", "what its folder stands");
  ExpectKept("pack m --all", "m/modules.json", "a file of the model");
  ExpectKept("pack m --all", "m/model-00003-of-00003.safetensors",
             "a file of the model");
  Write("one/only.safetensors", Holding("a"));
  ExpectKept("pack m --all", "one/model.safetensors", "what its folder stands");
  ExpectKept("pack m --all", "one/a.gguf.json", "a file of the model");
  ExpectKept("pack w.npy", "one/w.safetensors", "what its folder stands");

  Write("two/a.gguf", "GGUF");
  Write("two/b.gguf", "GGUF");
  ExpectKept("pack m --all", "two/model.safetensors", "what its folder stands");
  EXPECT_EQ(Run("pack m --all --output two/a.safetensors"), 0);
  Write("m/modules.json", "[]");
  Write("m/1_Pooling/config.json", "{}");
  ExpectKept("pack m --all", "m/1_Pooling/model.safetensors", "a file of the");

  // A packed copy may lie beside its source, or among others.
  ASSERT_EQ(Run("pack one --all --output one/packed.safetensors"), 0);
  ASSERT_EQ(Run("list one"), 0);
  EXPECT_THAT(Read("out"), HasSubstr("F32"));
  fs::create_directory(folder_ / "outputs");
  ASSERT_EQ(Run("pack m --all --output outputs/a.safetensors"), 0);
  ExpectKept("pack outputs --all", "outputs/b.safetensors", "what its folder");
  EXPECT_EQ(Run("pack m --all --output outputs/b.safetensors"), 0);
}

TEST_F(OutputTest, NeverWritesThroughALinkIntoACache) {
  Write("hub/models--a--b/blobs/1a", Read("x.npy"));
  fs::create_symlink("hub/models--a--b/blobs/1a", folder_ / "y.npy");
  ExpectKept(commands_[0], "y.npy", "shared cache");
}

TEST_F(OutputTest, ClosedStreamsCorruptNothing) {
  ASSERT_EQ(Run("pack m --all --output good"), 0);
  for (const std::string closed : {"2>&-", ">&- 2>&-", "<&- >&- 2>&-"}) {
    EXPECT_EQ(Run("pack m --all --output all " + closed), 0);
    EXPECT_TRUE(Read("all") == Read("good")) << closed;
  }
}

TEST_F(OutputTest, AFailedWriteGivesStatusOne) {
  for (const std::string command :
       {"--help", "--version", "isas", "list m", "list m --json"}) {
    EXPECT_EQ(Run(command), 0) << command;
    ExpectRefusal(command + " >/dev/full", "cannot write to standard output");
    ExpectRefusal(command + " >&-", "cannot write to standard output");
  }
  ExpectRefusal(commands_[0] + " --output /dev/full", "No space left");
}

TEST_F(OutputTest, TheHelpListsOurFlags) {
  ASSERT_EQ(Run("pack --help"), 0);
  EXPECT_THAT(Read("out"), HasSubstr("  --force\n      Tensors that"));
  EXPECT_THAT(Read("out"), ::testing::Not(HasSubstr("--flagfile")));
}

}  // namespace
}  // namespace narrowmm::test

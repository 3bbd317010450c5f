// The program's commands and flags, and the files that it writes.

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "gtest/gtest.h"
#include "narrowmm/base/isa.h"
#include "testing/release_0_1_0/files.h"
#include "testing/release_0_1_0/trial.h"

namespace narrowmm::release_0_1_0 {
namespace {

using Words = std::vector<std::string>;

// A multiple of every GGUF type's block, and more than the longest int4 block.
constexpr int64_t kCols = 768;

// Returns the path.
std::string Save(const std::string& name, const std::string& bytes) {
  std::ofstream(TempPath(name), std::ios::binary) << bytes;
  return TempPath(name);
}

std::string Load(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

// Returns what the program printed.
std::string Launch(Words words, int expected_status = 0) {
  const char* const program = std::getenv("NARROWMM");
  words.insert(words.begin(), program == nullptr ? "" : program);
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);

  const std::string printed = TempPath("stdout");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, printed.c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC, 0600);
  pid_t child = 0;
  int status = 0;
  const bool ran = posix_spawn(&child, argv[0], &actions, nullptr, argv.data(),
                               environ) == 0 &&
                   waitpid(child, &status, 0) == child;
  posix_spawn_file_actions_destroy(&actions);
  EXPECT_TRUE(ran && WIFEXITED(status) &&
              WEXITSTATUS(status) == expected_status)
      << absl::StrJoin(words, " ");
  return Load(printed);
}

// Returns the file that the command wrote.
std::string OutputOf(const std::string& command, const Words& arguments) {
  const std::string output = TempPath("output");
  std::remove(output.c_str());
  Words words = {command};
  words.insert(words.end(), arguments.begin(), arguments.end());
  words.insert(words.end(), {"--output", output});
  Launch(words);
  return Load(output);
}

std::string Product(Words weights,
                    const std::vector<int64_t>& input_shape = {3, kCols}) {
  const StoredTensor x = RandomTensor("", "F32", input_shape);
  weights.insert(weights.end(), {"--input", Save("x.npy", NpyBytes(x))});
  return OutputOf("multiply", weights);
}

std::string SaveSafetensors() {
  return Save("model.safetensors",
              SafetensorsBytes({RandomTensor("f32", "F32", {37, kCols}),
                                RandomTensor("f16", "F16", {5, 3, kCols / 3}),
                                RandomTensor("bf16", "BF16", {9, kCols})}));
}

TEST(Cli, Isas) {
  std::string expected;
  for (const Isa isa : SupportedIsas()) {
    absl::StrAppend(&expected, IsaName(isa), "\n");
  }
  EXPECT_EQ(Launch({"isas"}), expected);
}

TEST(Cli, Report) {
  EXPECT_NE(Launch({"report", SaveSafetensors(), "--tensor", "f32", "--as",
                    "int4", "--block", "64", "--batch", "2", "--threads", "2",
                    "--isa", "baseline"}),
            "");
  EXPECT_NE(Launch({"report", Save("a.smtx", SmtxText(40)), "--batch=3"}), "");
}

TEST(Cli, AMistakeGivesStatusOne) {
  Launch({"report", TempPath("absent")}, /*expected_status=*/1);
}

void ExpectKind(uint64_t released, Words arguments) {
  SCOPED_TRACE(absl::StrJoin(arguments, " "));
  arguments.insert(arguments.begin(), {SaveSafetensors(), "--tensor", "f32"});
  ExpectHash(released, [&](Trial& trial) {
    trial.Add(OutputOf("pack", arguments));
    trial.Add(Product(arguments));
  });
}

TEST(Cli, EachKind) {
  ExpectKind(0x6c6a0212b7433453, {"--as", "int4"});
  ExpectKind(0x3aee5b354868a66d, {"--as", "int4", "--block", "16"});
  ExpectKind(0x6c6a0212b7433453, {"--as", "int4", "--block", "32"});
  ExpectKind(0x6c592357ae406002, {"--as", "int4", "--block", "64"});
  ExpectKind(0x9c3bfb5980ba73e8, {"--as", "int4", "--block", "128"});
  ExpectKind(0x93218b0131de7ae4, {"--as", "int4", "--block", "256"});
  ExpectKind(0x6d3351faeebd4590, {"--as", "int4", "--block", "512"});
  ExpectKind(0xcdb45e820e3bc378, {"--as", "int4", "--block", "row"});
  ExpectKind(0x63a951a337aa1c22, {"--as", "int8", "--block", "row"});
  ExpectKind(0x86168bcc6bdae0ea, {"--as", "int16"});
  ExpectKind(0x2e6cd061fc4828e8, {"--as", "fp16"});
}

TEST(Cli, FloatingPointFiles) {
  const std::string model = SaveSafetensors();
  const std::string npy = Save(
      "w.npy",
      NpyBytes(RandomTensor("", "F64", {7, kCols}), /*fortran_order=*/true));
  ExpectHash(0x46be648a0517b6e3, [&](Trial& trial) {
    trial.Add(Product({model, "--tensor", "f16"}));
    trial.Add(Product({model, "--tensor", "bf16", "--as", "fp16"}, {kCols}));
    trial.Add(Product({npy}));
    trial.Add(OutputOf("pack", {model, "--tensor=bf16", "--as=int4"}));
  });
}

TEST(Cli, Gguf) {
  std::vector<StoredTensor> tensors;
  for (const char* type : {"Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q4_K",
                           "Q5_K", "Q6_K", "F16", "BF16", "F32"}) {
    tensors.push_back(RandomTensor(type, type, {5, kCols}));
  }
  const std::string model = Save("model.gguf", GgufBytes(tensors));
  ExpectHash(0x2a30e30d547bd746, [&](Trial& trial) {
    for (const StoredTensor& tensor : tensors) {
      Words words = {model, "--tensor", tensor.name};
      if (tensor.name == "BF16") words.push_back("--as=fp16");
      trial.Add(Product(words));
    }
    // Not as int4, since quantized values tie for a block's largest.
    trial.Add(OutputOf(
        "pack", {model, "--tensor", "Q4_K", "--as", "int8", "--block", "row"}));
    // Without --as the bytes may change, so only their product is hashed.
    trial.Add(Product(
        {Save("w.nmm", OutputOf("pack", {model, "--tensor", "Q6_K"}))}));
  });
}

TEST(Cli, Sparse) {
  const std::string mtx = Save("a.mtx", MtxText(40, "real", "symmetric"));
  ExpectHash(0xbb88fa9653ea65a5, [&](Trial& trial) {
    trial.Add(Product({mtx}, {40, 20}));
    trial.Add(Product({Save("a.smtx", SmtxText(40))}, {40}));
    trial.Add(Product({Save("a.nmm", OutputOf("pack", {mtx}))}, {40, 3}));
  });
}

TEST(Cli, ThreadsAndIsaChangeNoResult) {
  const std::string model = SaveSafetensors();
  for (const Isa isa : SupportedIsas()) {
    const std::string name(IsaName(isa));
    SCOPED_TRACE(name);
    ExpectHash(0x146535b927019d0c, [&](Trial& trial) {
      trial.Add(Product({model, "--tensor", "f32", "--as", "int4", "--threads",
                         "3", "--isa", name},
                        {70, kCols}));
    });
  }
}

}  // namespace
}  // namespace narrowmm::release_0_1_0

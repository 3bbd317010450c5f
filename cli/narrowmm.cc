// The narrowmm program: reads the command line and runs one of commands.h.

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <iostream>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/strings/numbers.h"
#include "narrowmm/base/call.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/base/status.h"
#include "narrowmm/base/thread_pool.h"
#include "narrowmm/cli/commands.h"

ABSL_FLAG(std::string, tensor, "",
          "The tensor to use, if the file has several.");
ABSL_FLAG(std::string, as, "",
          "The kind of weights: int4, int8, int16 or fp16.");
ABSL_FLAG(std::string, block, "",
          "int4's block: 16, 32 (the default), 64, 128, 256, 512 or row.");
ABSL_FLAG(std::optional<int64_t>, batch, std::nullopt,
          "How many rows of activations to time.");
ABSL_FLAG(std::string, input, "", "An npy file of activations, one row each.");
ABSL_FLAG(std::string, output, "", "The file to write.");
ABSL_FLAG(int, threads, 1, "How many threads to use.");
ABSL_FLAG(std::string, isa, "",
          "The instruction set; the best one by default.");

namespace narrowmm::cli {
namespace {

using internal::Invalid;
using internal::Quoted;

constexpr char kUsage[] = R"(narrow matrix products on real weights.

  narrowmm report [FILE] [--tensor NAME] [--batch M]
      Size, error and speed of each kernel on the file's largest matrices.
  narrowmm multiply FILE [--tensor NAME] --as KIND [--block B]
                    --input X.npy --output Y.npy
      Writes X times the transposed weights.
  narrowmm isas
      Lists the instruction sets that can be used here, best first.

FILE is safetensors or npy. report and multiply take --threads and --isa.)";

constexpr int kMostThreads = 1024;

// Fails if a flag was given that `command` would ignore.
absl::Status CheckUnused(
    const std::string& command,
    std::initializer_list<std::pair<const char*, bool>> flags) {
  for (const auto& [name, given] : flags) {
    if (given) return Invalid(command, " does not take --", name);
  }
  return absl::OkStatus();
}

absl::StatusOr<Request> ReadRequest(const std::vector<char*>& words) {
  if (words.size() > 3)
    return Invalid("unexpected argument ", Quoted(words[3]));
  Request request = {
      words.size() == 3 ? words[2] : "", absl::GetFlag(FLAGS_tensor),
      absl::GetFlag(FLAGS_as),           std::nullopt,
      absl::GetFlag(FLAGS_batch),        absl::GetFlag(FLAGS_input),
      absl::GetFlag(FLAGS_output)};
  const std::string block = absl::GetFlag(FLAGS_block);
  if (block == "row") {
    request.block = kWholeRow;
  } else if (!block.empty() &&
             !absl::SimpleAtoi(block, &request.block.emplace())) {
    return Invalid("--block is ", Quoted(block), ", not a number or \"row\"");
  }
  return request;
}

absl::Status Run(const std::vector<char*>& words) {
  if (words.size() < 2) return Invalid("no command given; --help lists them");
  // `bazel run` starts programs in a folder of its own.
  const char* const folder = std::getenv("BUILD_WORKING_DIRECTORY");
  if (folder != nullptr && chdir(folder) != 0)
    return absl::ErrnoToStatus(errno, folder);

  NARROWMM_ASSIGN_OR_RETURN(const Request request, ReadRequest(words));
  const int threads = absl::GetFlag(FLAGS_threads);
  if (threads < 1 || threads > kMostThreads) {
    return Invalid("--threads is ", threads, " but must be from 1 to ",
                   kMostThreads);
  }
  ThreadPool pool(threads);
  Context context(&pool);
  if (const std::string name = absl::GetFlag(FLAGS_isa); !name.empty()) {
    NARROWMM_ASSIGN_OR_RETURN(const Isa isa, IsaFromName(name));
    context.set_isa(isa);
    NARROWMM_RETURN_IF_ERROR(internal::ChooseIsa(&context).status());
  }

  const std::string command = words[1];
  if (command == "isas") {
    for (const Isa isa : SupportedIsas()) std::cout << IsaName(isa) << "\n";
    return absl::OkStatus();
  }
  if (command == "report") {
    NARROWMM_RETURN_IF_ERROR(
        CheckUnused(command, {{"input", !request.input.empty()},
                              {"output", !request.output.empty()}}));
    return Report(request, context);
  }
  if (command == "multiply") {
    NARROWMM_RETURN_IF_ERROR(
        CheckUnused(command, {{"batch", request.batch.has_value()}}));
    return Multiply(request, context);
  }
  return Invalid("unknown command ", Quoted(command), "; --help lists them");
}

}  // namespace
}  // namespace narrowmm::cli

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage(narrowmm::cli::kUsage);
  const absl::Status status =
      narrowmm::cli::Run(absl::ParseCommandLine(argc, argv));
  if (status.ok()) return 0;
  std::cerr << "narrowmm: " << status.message() << "\n";
  return 1;
}

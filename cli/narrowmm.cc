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
#include "narrowmm/base/matrix.h"
#include "narrowmm/base/thread_pool.h"
#include "narrowmm/cli/commands.h"
#include "narrowmm/formats/out_of_memory.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/status.h"

ABSL_FLAG(std::string, tensor, "",
          "The tensor to use, if the file has several.");
ABSL_FLAG(std::optional<int64_t>, expert, std::nullopt,
          "The expert to use, from 0, of a tensor that has three dimensions.");
ABSL_FLAG(std::string, as, "",
          "The kind of weights: int4, int8, int16, fp16 or bf16.");
ABSL_FLAG(std::string, block, "",
          "int4's block: 16, 32 (the default), 64, 128, 256, 512 or row.");
ABSL_FLAG(std::optional<int64_t>, batch, std::nullopt,
          "How many rows of activations to time, or for a sparse matrix how "
          "many columns.");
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
  narrowmm multiply FILE [--tensor NAME] [--expert E] [--as KIND] [--block B]
                    --input X.npy --output Y.npy
      Writes X times the transposed weights, or a sparse matrix times X.
  narrowmm pack FILE [--tensor NAME] [--expert E] [--as KIND] [--block B]
                --output W.nmm
      Writes packed weights, which a program can map and use with no copy.
  narrowmm isas
      Lists the instruction sets that can be used here, best first.

FILE is safetensors, GGUF, npy, Matrix Market, smtx or packed weights. Without
--as, quantized weights are used as they are stored, and floating-point ones as
fp16; --as bf16 keeps a BF16 tensor exact. Every command takes --threads and
--isa.)";

constexpr int kMostThreads = 1024;

// Fails with the first of the complaints that applies.
absl::Status Complain(
    const std::string& subject,
    std::initializer_list<std::pair<bool, const char*>> complaints) {
  for (const auto& [applies, text] : complaints) {
    if (applies) return Invalid(subject, " ", text);
  }
  return absl::OkStatus();
}

absl::StatusOr<Request> ReadRequest() {
  Request request = {absl::GetFlag(FLAGS_tensor),
                     absl::GetFlag(FLAGS_expert),
                     {absl::GetFlag(FLAGS_as), std::nullopt},
                     absl::GetFlag(FLAGS_batch),
                     absl::GetFlag(FLAGS_input),
                     absl::GetFlag(FLAGS_output)};
  const std::string block = absl::GetFlag(FLAGS_block);
  if (block == "row") {
    request.kind.block = kWholeRow;
  } else if (!block.empty() &&
             !absl::SimpleAtoi(block, &request.kind.block.emplace())) {
    return Invalid("--block is ", Quoted(block), ", not a number or \"row\"");
  }
  NARROWMM_RETURN_IF_ERROR(CheckKind(request.kind));
  if (request.batch.value_or(1) < 1) {
    return Invalid("--batch must be at least 1");
  }
  return request;
}

absl::Status RunOnFile(const std::string& command, const std::string& path,
                       Context& context) {
  NARROWMM_ASSIGN_OR_RETURN(const Request request, ReadRequest());
  const bool reports = command == "report";
  const bool multiplies = command == "multiply";
  if (!reports && !multiplies && command != "pack") {
    return Invalid("unknown command ", Quoted(command), "; --help lists them");
  }
  NARROWMM_RETURN_IF_ERROR(Complain(
      command,
      {{path.empty() && !(reports && request.tensor.empty()),
        "needs a file of weights"},
       {multiplies && request.input.empty(), "needs --input"},
       {!multiplies && !request.input.empty(), "does not take --input"},
       {!reports && request.output.empty(), "needs --output"},
       {reports && !request.output.empty(), "does not take --output"},
       {reports && request.expert.has_value(), "does not take --expert"},
       {!reports && request.batch.has_value(), "does not take --batch"}}));
  if (path.empty()) return ReportGenerated(request, context);

  NARROWMM_ASSIGN_OR_RETURN(const WeightFile file, WeightFile::Open(path));
  if (file.sparse.has_value()) {
    NARROWMM_RETURN_IF_ERROR(
        Complain("a sparse matrix",
                 {{!request.kind.name.empty(), "does not take --as"},
                  {request.expert.has_value(), "does not take --expert"},
                  {!request.tensor.empty(), "does not take --tensor"}}));
  }
  return (reports      ? Report
          : multiplies ? Multiply
                       : Pack)(request, file, context);
}

absl::Status Run(const std::vector<char*>& words) {
  if (words.size() < 2) return Invalid("no command given; --help lists them");
  // `bazel run` starts programs in a folder of its own.
  const char* const folder = std::getenv("BUILD_WORKING_DIRECTORY");
  if (folder != nullptr && chdir(folder) != 0) {
    return absl::ErrnoToStatus(errno, folder);
  }

  if (words.size() > 3) {
    return Invalid("unexpected argument ", Quoted(words[3]));
  }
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
  return RunOnFile(command, words.size() == 3 ? words[2] : "", context);
}

}  // namespace
}  // namespace narrowmm::cli

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage(narrowmm::cli::kUsage);
  const absl::Status status = narrowmm::internal::CatchOutOfMemory(
      [&] { return narrowmm::cli::Run(absl::ParseCommandLine(argc, argv)); });
  if (status.ok()) return 0;
  std::cerr << "narrowmm: " << status.message() << "\n";
  return 1;
}

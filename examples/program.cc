#include "narrowmm/examples/program.h"

#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "narrowmm/base/isa.h"
#include "narrowmm/base/thread_pool.h"
#include "narrowmm/formats/file.h"
#include "narrowmm/formats/npy.h"
#include "narrowmm/formats/out_of_memory.h"
#include "narrowmm/internal/runtime/status.h"

ABSL_FLAG(int, threads, 1, "How many threads to use.");
ABSL_FLAG(std::string, isa, "",
          "The instruction set; the best one by default.");

namespace narrowmm::examples {
namespace {

using internal::Invalid;

absl::Status Run(const std::vector<char*>& arguments, Body body) {
  const int threads = absl::GetFlag(FLAGS_threads);
  if (threads < 1 || threads > 1024) {
    return Invalid("--threads must be from 1 to 1024");
  }
  ThreadPool pool(threads, ThreadPool::Idle::kSpin);
  Context context(&pool);
  if (const std::string name = absl::GetFlag(FLAGS_isa); !name.empty()) {
    NARROWMM_ASSIGN_OR_RETURN(const Isa isa, IsaFromName(name));
    context.set_isa(isa);
  }
  return body({arguments.begin() + 1, arguments.end()}, &context);
}

}  // namespace

int Main(int argc, char** argv, absl::string_view usage, Body body) {
  absl::SetProgramUsageMessage(usage);
  const absl::Status status = internal::CatchOutOfMemory(
      [&] { return Run(absl::ParseCommandLine(argc, argv), body); });
  if (status.ok()) return 0;
  std::cerr << usage.substr(0, usage.find(' ')) << ": " << status.message()
            << "\n";
  return 1;
}

std::string FromUsersFolder(const std::string& path) {
  const char* const folder = std::getenv("BUILD_WORKING_DIRECTORY");
  return std::filesystem::path(folder != nullptr ? folder : "") / path;
}

absl::StatusOr<std::vector<int>> ParseTokens(absl::string_view text) {
  std::vector<int> tokens;
  for (const absl::string_view word : absl::StrSplit(text, ',')) {
    if (!absl::SimpleAtoi(word, &tokens.emplace_back())) {
      return Invalid(internal::Quoted(word),
                     " is no token: give numbers with commas between");
    }
  }
  return tokens;
}

absl::Status WriteNpy(const std::string& path, MatrixView<const float> values) {
  return WriteFile(FromUsersFolder(path),
                   {NpyHeader({values.rows(), values.cols()}),
                    {reinterpret_cast<const char*>(values.data()),
                     values.rows() * values.cols() * sizeof(float)}});
}

}  // namespace narrowmm::examples

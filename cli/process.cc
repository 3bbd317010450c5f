#include "narrowmm/cli/process.h"

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "absl/flags/parse.h"
#include "absl/flags/reflection.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "narrowmm/base/status.h"
#include "narrowmm/formats/out_of_memory.h"
#include "narrowmm/internal/os/paths.h"

namespace narrowmm::cli {
namespace {

bool HasFlag(int argc, char** argv, absl::string_view name) {
  for (int i = 1; i < argc && argv[i] != absl::string_view("--"); ++i) {
    absl::string_view word = argv[i];
    if (absl::ConsumePrefix(&word, "-") &&
        absl::StripPrefix(word, "-") == name) {
      return true;
    }
  }
  return false;
}

void PrintHelp(absl::string_view usage) {
  const auto all = absl::GetAllFlags();
  std::cout << usage << "\n\n";
  for (const auto& [name, flag] : std::map(all.begin(), all.end())) {
    if (absl::StrContains(flag->Filename(), "absl/flags/")) continue;
    std::cout << "  --" << name << "\n      " << flag->Help() << "\n";
  }
}

}  // namespace

int RunProcess(
    int argc, char** argv, absl::string_view usage,
    absl::FunctionRef<absl::Status(const std::vector<std::string>&)> body) {
  // So that such a write fails as any other does.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  const absl::string_view name = usage.substr(0, usage.find(' '));
  absl::Status status = internal::CatchOutOfMemory([&] {
    // Abseil would exit by itself, with a status that ignores the output.
    if (HasFlag(argc, argv, "help") || HasFlag(argc, argv, "h")) {
      PrintHelp(usage);
      return absl::OkStatus();
    }
    if (HasFlag(argc, argv, "version")) {
      std::cout << name << " " NARROWMM_VERSION "\n";
      return absl::OkStatus();
    }
    const std::vector<char*> words = absl::ParseCommandLine(argc, argv);
    // `bazel run` starts programs in a folder of its own.
    const char* const folder = std::getenv("BUILD_WORKING_DIRECTORY");
    if (folder != nullptr) {
      NARROWMM_RETURN_IF_ERROR(internal::EnterFolder(folder));
    }
    return body({words.begin() + 1, words.end()});
  });
  if (!std::cout.flush() || std::fflush(stdout) != 0 ||
      std::ferror(stdout) != 0) {
    status.Update(absl::DataLossError("cannot write to standard output"));
  }
  if (status.ok()) return 0;
  std::cerr << name << ": " << status.message() << "\n";
  return 1;
}

}  // namespace narrowmm::cli

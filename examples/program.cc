#include "narrowmm/examples/program.h"

#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "narrowmm/base/isa.h"
#include "narrowmm/base/status.h"
#include "narrowmm/base/thread_pool.h"
#include "narrowmm/cli/process.h"
#include "narrowmm/formats/file.h"
#include "narrowmm/formats/npy.h"

ABSL_FLAG(int, threads, 1, "How many threads to use; 1 by default.");
ABSL_FLAG(std::string, isa, "",
          "The instruction set; the best one by default.");

namespace narrowmm::examples {
namespace {

absl::Status Run(const std::vector<std::string>& words, Body body) {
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
  return body(words, &context);
}

}  // namespace

int Main(int argc, char** argv, absl::string_view usage, Body body) {
  return cli::RunProcess(argc, argv, usage,
                         [&](const auto& words) { return Run(words, body); });
}

absl::StatusOr<std::vector<int>> ParseTokens(absl::string_view text) {
  std::vector<int> tokens;
  for (const absl::string_view word : absl::StrSplit(text, ',')) {
    if (!absl::SimpleAtoi(word, &tokens.emplace_back())) {
      return Invalid(Quoted(word),
                     " is no token: give numbers with commas between");
    }
  }
  return tokens;
}

absl::Status WriteNpy(const std::string& path, MatrixView<const float> values) {
  return WriteFile(path, {NpyHeader({values.rows(), values.cols()}),
                          {reinterpret_cast<const char*>(values.data()),
                           values.rows() * values.cols() * sizeof(float)}});
}

}  // namespace narrowmm::examples

// Continues a text greedily with a Llama model, and says how fast it went.

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/strings/numbers.h"
#include "narrowmm/base/thread_pool.h"
#include "narrowmm/examples/llama/model.h"
#include "narrowmm/examples/llama/vocabulary.h"
#include "narrowmm/formats/file.h"
#include "narrowmm/formats/npy.h"
#include "narrowmm/formats/out_of_memory.h"
#include "narrowmm/internal/runtime/status.h"

ABSL_FLAG(
    std::vector<std::string>, tokens, {},
    "The prompt, as ids with commas between. By default the start token.");
ABSL_FLAG(int, steps, 64, "The most tokens to generate.");
ABSL_FLAG(int, threads, 1, "How many threads to use.");
ABSL_FLAG(std::string, logits, "",
          "An npy file to write each step's logits to.");

namespace narrowmm::llama {
namespace {

using Clock = std::chrono::steady_clock;

// `bazel run` starts programs in a folder of its own.
std::string FromUsersFolder(const std::string& path) {
  const char* const folder = std::getenv("BUILD_WORKING_DIRECTORY");
  return std::filesystem::path(folder != nullptr ? folder : "") / path;
}

void PrintRate(const char* name, size_t tokens,
               std::chrono::duration<double> time) {
  if (tokens == 0) return;
  std::cout << name << ": " << tokens << " tokens, "
            << static_cast<double>(tokens) / time.count() << " tokens/s\n";
}

absl::StatusOr<std::vector<int>> ReadPrompt(const Vocabulary& vocabulary) {
  std::vector<int> prompt;
  for (const std::string& word : absl::GetFlag(FLAGS_tokens)) {
    if (!absl::SimpleAtoi(word, &prompt.emplace_back())) {
      return absl::InvalidArgumentError(
          "--tokens takes numbers with commas between");
    }
  }
  if (prompt.empty()) prompt = {vocabulary.start()};
  return prompt;
}

absl::Status Run(const std::vector<char*>& words) {
  const int threads = absl::GetFlag(FLAGS_threads);
  if (words.size() != 2) {
    return absl::InvalidArgumentError("give one GGUF file");
  }
  if (threads < 1 || threads > 1024) {
    return absl::InvalidArgumentError("--threads must be from 1 to 1024");
  }
  NARROWMM_ASSIGN_OR_RETURN(const MappedFile file,
                            MappedFile::Open(FromUsersFolder(words[1])));
  NARROWMM_ASSIGN_OR_RETURN(const Gguf gguf, Gguf::Parse(file.bytes()));
  NARROWMM_ASSIGN_OR_RETURN(Model model, Model::Load(gguf));
  NARROWMM_ASSIGN_OR_RETURN(const Vocabulary vocabulary,
                            Vocabulary::Load(gguf));
  NARROWMM_ASSIGN_OR_RETURN(const std::vector<int> prompt,
                            ReadPrompt(vocabulary));
  ThreadPool pool(threads, ThreadPool::Idle::kSpin);
  Context context(&pool);

  const Clock::time_point start = Clock::now();
  NARROWMM_ASSIGN_OR_RETURN(std::vector<float> logits,
                            model.Feed(prompt, &context));
  const Clock::time_point prompted = Clock::now();
  for (const int token : prompt) std::cout << vocabulary.Text(token);

  const std::string logits_path = absl::GetFlag(FLAGS_logits);
  std::vector<float> history;
  int64_t steps = 0;
  for (int token = -1;
       steps < absl::GetFlag(FLAGS_steps) && token != vocabulary.end();
       ++steps) {
    if (!logits_path.empty()) {
      history.insert(history.end(), logits.begin(), logits.end());
    }
    token = Greedy(logits);
    std::cout << vocabulary.Text(token) << std::flush;
    NARROWMM_ASSIGN_OR_RETURN(logits, model.Feed({token}, &context));
  }
  std::cout << "\n\n";
  PrintRate("prompt", prompt.size(), prompted - start);
  PrintRate("generation", steps, Clock::now() - prompted);

  if (logits_path.empty()) return absl::OkStatus();
  return WriteFile(FromUsersFolder(logits_path),
                   {NpyHeader({steps, static_cast<int64_t>(logits.size())}),
                    {reinterpret_cast<const char*>(history.data()),
                     history.size() * sizeof(float)}});
}

}  // namespace
}  // namespace narrowmm::llama

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage(
      "llama MODEL.gguf [--tokens 1,2,3] [--steps N] [--threads N]");
  const absl::Status status = narrowmm::internal::CatchOutOfMemory(
      [&] { return narrowmm::llama::Run(absl::ParseCommandLine(argc, argv)); });
  if (status.ok()) return 0;
  std::cerr << "llama: " << status.message() << "\n";
  return 1;
}

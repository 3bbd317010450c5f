// Continues a text greedily with a Llama model, and says how fast it went.

#include <chrono>
#include <cstdint>
#include <iostream>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "narrowmm/base/status.h"
#include "narrowmm/examples/llama/files.h"
#include "narrowmm/examples/program.h"

ABSL_FLAG(
    std::string, tokens, "",
    "The prompt, as ids with commas between. By default the start token.");
ABSL_FLAG(int, steps, 64, "The most tokens to generate; 64 by default.");
ABSL_FLAG(int64_t, chunk, narrowmm::llama::kUsualChunk,
          "How many of the prompt's tokens to take at a time; 512 by default.");
ABSL_FLAG(std::string, logits, "",
          "An npy file to write each step's logits to.");

namespace narrowmm::llama {
namespace {

using Clock = std::chrono::steady_clock;

void PrintRate(const char* name, size_t tokens,
               std::chrono::duration<double> time) {
  if (tokens == 0) return;
  std::cout << name << ": " << tokens << " tokens, "
            << static_cast<double>(tokens) / time.count() << " tokens/s\n";
}

absl::Status Run(const std::vector<std::string>& words, Context* context) {
  if (words.size() != 1) return Invalid("give one GGUF file");
  NARROWMM_ASSIGN_OR_RETURN(Loaded loaded, LoadFiles(words[0]));
  auto& [model, vocabulary, paths] = loaded;
  const std::string logits_path = absl::GetFlag(FLAGS_logits);
  if (!logits_path.empty()) {
    NARROWMM_RETURN_IF_ERROR(CheckOutput(logits_path, OutputKind::kNpy, paths));
  }
  std::vector<int> prompt = {vocabulary.start()};
  if (const std::string ids = absl::GetFlag(FLAGS_tokens); !ids.empty()) {
    NARROWMM_ASSIGN_OR_RETURN(prompt, examples::ParseTokens(ids));
  }

  const Clock::time_point start = Clock::now();
  NARROWMM_ASSIGN_OR_RETURN(
      std::vector<float> logits,
      model.Feed(prompt, context, absl::GetFlag(FLAGS_chunk)));
  const Clock::time_point prompted = Clock::now();
  for (const int token : prompt) std::cout << vocabulary.Text(token);

  std::vector<float> history;
  int64_t steps = 0;
  for (int token = -1;
       steps < absl::GetFlag(FLAGS_steps) && token != vocabulary.end();
       ++steps) {
    if (!logits_path.empty()) {
      history.insert(history.end(), logits.begin(), logits.end());
    }
    token = Greedy(logits);
    if (!(std::cout << vocabulary.Text(token) << std::flush)) {
      return absl::DataLossError("cannot write to standard output");
    }
    NARROWMM_ASSIGN_OR_RETURN(logits, model.Feed({token}, context));
  }
  std::cout << "\n\n";
  PrintRate("prompt", prompt.size(), prompted - start);
  PrintRate("generation", steps, Clock::now() - prompted);

  if (logits_path.empty()) return absl::OkStatus();
  return examples::WriteNpy(logits_path, {history.data(), steps,
                                          static_cast<int64_t>(logits.size())});
}

}  // namespace
}  // namespace narrowmm::llama

int main(int argc, char** argv) {
  return narrowmm::examples::Main(
      argc, argv,
      "llama MODEL.gguf [--tokens 1,2,3] [--steps N] [--chunk N] "
      "[--logits FILE.npy] [--weights PACKED] [--f32_activations] [--threads "
      "N] [--isa NAME]",
      narrowmm::llama::Run);
}

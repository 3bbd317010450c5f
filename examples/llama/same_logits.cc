// Checks that a whole model's logits have one hash on every instruction set of
// this CPU, whatever the threads and the chunks. It does without GoogleTest so
// that cross builds can run it.

#include <cstdint>
#include <cstring>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "narrowmm/base/isa.h"
#include "narrowmm/base/thread_pool.h"
#include "narrowmm/examples/llama/model.h"
#include "narrowmm/examples/llama/random_model.h"
#include "narrowmm/testing/jobs.h"

namespace narrowmm::llama {
namespace {

constexpr uint64_t kGolden = 0x96246ECCFFFF2DE6;

uint64_t HashOfLogits(const Gguf& gguf, Context& context, int64_t chunk) {
  // It is longer than one KV split.
  std::vector<int> tokens(270);
  test::Random random(2);
  for (int& token : tokens) token = random.Int(0, kRandomVocabulary - 1);
  Model model = Model::Load(gguf).value();
  uint64_t hash = 0;
  for (int step = 0; step < 8; ++step) {
    const std::vector<float> logits =
        model.Feed(tokens, &context, chunk).value();
    for (const float logit : logits) {
      uint32_t bits = 0;
      std::memcpy(&bits, &logit, sizeof(bits));
      hash = test::Mix(hash, bits);
    }
    tokens = {Greedy(logits)};
  }
  return hash;
}

bool AllMatch() {
  const std::string file = RandomModel();
  const Gguf gguf = Gguf::Parse(file).value();
  bool all = true;
  for (const Isa isa : SupportedIsas()) {
    for (const auto& [threads, chunk] : {std::pair(1, 1), {2, 101}, {5, 512}}) {
      ThreadPool pool(threads);
      Context context(&pool);
      context.set_isa(isa);
      const uint64_t hash = HashOfLogits(gguf, context, chunk);
      if (hash == kGolden) continue;
      std::cout << IsaName(isa) << " with " << threads
                << " threads and chunks of " << chunk << " gives " << std::hex
                << hash << std::dec << "\n";
      all = false;
    }
  }
  if (all) std::cout << "the logits have the golden hash\n";
  return all;
}

}  // namespace
}  // namespace narrowmm::llama

int main() { return narrowmm::llama::AllMatch() ? 0 : 1; }

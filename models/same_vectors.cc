// Checks that each kind of encoder has its golden hash on every instruction set
// of this CPU, whatever the threads and the batches. It does without GoogleTest
// so that cross builds can run it.

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "narrowmm/base/isa.h"
#include "narrowmm/base/thread_pool.h"
#include "narrowmm/models/encoder.h"
#include "narrowmm/models/random_encoder.h"
#include "narrowmm/testing/jobs.h"

namespace narrowmm::test {
namespace {

struct Golden {
  const char* type;
  EncoderTask task;
  EncoderPrecision precision;
  uint64_t hash;
};

constexpr Golden kGolden[] = {
    {"roberta", EncoderTask::kEmbed, EncoderPrecision::kDefault,
     0x4B5D108D57D17FAD},
    {"bert", EncoderTask::kEmbed, EncoderPrecision::kInt16, 0xD9174AD74A223705},
    {"bert", EncoderTask::kClassify, EncoderPrecision::kInt16,
     0xFBA165B32636D928},
    {"mpnet", EncoderTask::kEmbed, EncoderPrecision::kInt8, 0xF2DA7B838BDDB1C8},
    {"roberta", EncoderTask::kEmbed, EncoderPrecision::kFp16,
     0x80E117AF7814E42},
    {"distilbert", EncoderTask::kLogits, EncoderPrecision::kInt8,
     0x48DD774D54CC963E},
};

uint64_t HashOfVectors(const Encoder& encoder,
                       absl::Span<const TokenizedText> texts, size_t batch,
                       Context& context) {
  uint64_t hash = 0;
  for (size_t first = 0; first < texts.size(); first += batch) {
    const auto some = texts.subspan(first, batch);
    std::vector<float> values(some.size() * encoder.dimensions());
    const MatrixView<float> out(values.data(), some.size(),
                                encoder.dimensions());
    if (!encoder.Encode(some, out, &context).ok()) return 0;
    for (const float value : values) {
      uint32_t bits = 0;
      std::memcpy(&bits, &value, sizeof(bits));
      hash = Mix(hash, bits);
    }
  }
  return hash;
}

bool Matches(const Golden& golden, const std::string& folder) {
  EncoderShape shape = {golden.type};
  shape.labels = golden.task == EncoderTask::kEmbed ? 0 : 1;
  RandomEncoder model(shape);
  model.Save(folder);
  std::vector<std::vector<int32_t>> tokens;
  std::vector<TokenizedText> texts;
  for (const int64_t length : {5, 1, 128, 33, 17, 64, 2, 99, 50, 16}) {
    texts.push_back({tokens.emplace_back(model.Tokens(length))});
  }
  bool all = true;
  for (const Isa isa : SupportedIsas()) {
    for (const auto& [threads, batch] : {std::pair(1, 1), {2, 10}, {3, 4}}) {
      ThreadPool pool(threads);
      Context context(&pool);
      context.set_isa(isa);
      const Encoder encoder =
          Encoder::Load(folder, {golden.task, golden.precision}, &context)
              .value();
      const uint64_t hash = HashOfVectors(encoder, texts, batch, context);
      if (hash == golden.hash) continue;
      std::cout << golden.type << " on " << IsaName(isa) << " with " << threads
                << " threads gives " << std::hex << hash << std::dec << "\n";
      all = false;
    }
  }
  return all;
}

bool AllMatch() {
  std::string folder = std::filesystem::temp_directory_path() / "encoderXXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return false;
  bool all = true;
  for (const Golden& golden : kGolden) all &= Matches(golden, folder);
  std::filesystem::remove_all(folder);
  if (all) std::cout << "the encoders have their golden hashes\n";
  return all;
}

}  // namespace
}  // namespace narrowmm::test

int main() { return narrowmm::test::AllMatch() ? 0 : 1; }

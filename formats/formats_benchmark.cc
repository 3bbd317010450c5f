// How fast each GGUF type is imported, in bytes of the source.

#include <cstdint>
#include <memory>
#include <string>

#include "narrowmm/benchmarks/harness.h"
#include "narrowmm/formats/dense_weights.h"
#include "narrowmm/formats/tensor_types.h"

namespace narrowmm::bench {
namespace {

Job ImportJob(const std::string& type) {
  constexpr int64_t kSize = 4096;

  const auto data = std::make_shared<std::string>(
      internal::TypeNamed(type).BytesOf(kSize * kSize), 0);
  // Any two of these make a modest number, as fp16 or as bf16.
  test::Random random(1);
  for (char& byte : *data) byte = static_cast<char>(random.Int(0x20, 0x3F));
  return {[=](Context* context) {
            return DenseWeights::Import(
                       {"", type, {kSize, kSize}, false, *data}, context)
                .status();
          },
          0, Limit::kRead, static_cast<int64_t>(data->size())};
}

}  // namespace

void AddJobs() {
  for (const std::string type :
       {"Q4_0",  "Q4_1",  "Q4_K",    "Q5_0",   "Q5_1",    "Q5_K",    "Q6_K",
        "Q8_0",  "Q2_K",  "Q3_K",    "IQ4_NL", "IQ4_XS",  "MXFP4",   "NVFP4",
        "IQ1_S", "IQ1_M", "IQ2_XXS", "IQ2_XS", "IQ2_S",   "IQ3_XXS", "IQ3_S",
        "TQ1_0", "TQ2_0", "Q1_0",    "Q2_0",   "F8_E4M3", "F16",     "BF16"}) {
    AddJob("import/" + type, [=] { return ImportJob(type); });
  }
}

}  // namespace narrowmm::bench

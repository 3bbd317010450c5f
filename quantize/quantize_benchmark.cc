#include <cstdint>
#include <memory>

#include "absl/strings/str_cat.h"
#include "narrowmm/benchmarks/harness.h"
#include "narrowmm/quantize/activations.h"
#include "narrowmm/quantize/quantize.h"

namespace narrowmm::bench {
namespace {

// The bytes are those read and those written.
template <typename To, typename Run>
void AddSizes(const char* name, const Run& run) {
  for (const int64_t size : {4 << 10, 256 << 10, 64 << 20}) {
    AddJob(absl::StrCat(name, "/", size), [=] {
      const auto from = SharedGaussians(1, size);
      const auto to = SharedMatrix<To>(1, size);
      return Job{[=](Context* context) {
                   return run(from->view(), to->view(), context);
                 },
                 0, Limit::kRead, size * int64_t{sizeof(float) + sizeof(To)}};
    });
  }
}

}  // namespace

void AddJobs() {
  const auto quantize = [](auto from, auto to, Context* context) {
    return Quantize(from, Quantization::FromMultiplier(25), to, context);
  };
  AddSizes<int8_t>("int8", quantize);
  AddSizes<uint8_t>("uint8", quantize);
  AddSizes<int16_t>("int16", quantize);
  AddSizes<Float16>("fp16", [](auto from, auto to, Context* context) {
    return Convert(from, to, context);
  });
  AddSizes<int8_t>("dynamic",
                   [result = std::make_shared<QuantizedActivations>()](
                       auto from, auto /*to*/, Context* context) {
                     return result->Assign(from, {}, context);
                   });
}

}  // namespace narrowmm::bench

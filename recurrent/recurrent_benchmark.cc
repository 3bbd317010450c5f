#include <algorithm>
#include <cstdint>

#include "absl/strings/str_cat.h"
#include "narrowmm/benchmarks/harness.h"
#include "narrowmm/recurrent/recurrent.h"

namespace narrowmm::bench {
namespace {

auto SharedConstants(int64_t rows, int64_t cols, float value) {
  const auto matrix = SharedMatrix<float>(rows, cols);
  std::fill_n(matrix->view().data(), rows * cols, value);
  return matrix;
}

// One token waits on its state, and more on the arithmetic, in which each
// element of the state takes `steps` instructions.
Job WithLimit(Job job, int64_t tokens, int64_t elements, int steps) {
  job.operations = 2.0 * steps * static_cast<double>(tokens * elements);
  if (tokens > 1) return job;
  job.limit = Limit::kRead;
  job.bytes = 2 * elements * int64_t{sizeof(float)};
  return job;
}

// The sizes of this and the next are Qwen3.5-4B's.
Job ConvolutionJob(int64_t tokens) {
  constexpr int64_t kChannels = 8192;
  const auto x = SharedGaussians(tokens, kChannels);
  const auto y = SharedMatrix<float>(tokens, kChannels);
  const auto weights = SharedGaussians(kChannels, 4);
  const auto state = SharedGaussians(kChannels, 3);
  return {
      [=](Context* context) {
        return CausalConvolution(x->view(), weights->view(), {}, state->view(),
                                 state->view(), y->view(), context);
      },
      0, Limit::kRead, (2 * tokens + 10) * kChannels * int64_t{sizeof(float)}};
}

Job DeltaRuleJob(int64_t tokens) {
  constexpr int64_t kHeads = 32;
  constexpr int64_t kSize = 128;
  const auto keys = SharedGaussians(tokens, kHeads / 2 * kSize);
  const auto values = SharedGaussians(tokens, kHeads * kSize);
  const auto log_decays = SharedConstants(tokens, kHeads, -0.1f);
  const auto rates = SharedConstants(tokens, kHeads, 0.5f / kSize);
  const auto state = SharedGaussians(kHeads * kSize, kSize);
  const auto y = SharedMatrix<float>(tokens, kHeads * kSize);
  const auto run = [=](Context* context) {
    return GatedDeltaRule({keys->view(), keys->view(), values->view(),
                           log_decays->view(), rates->view()},
                          state->view(), state->view(), y->view(), context);
  };
  return WithLimit({run, 0, Limit::kFma}, tokens, kHeads * kSize * kSize, 4);
}

Job ScanJob(int64_t tokens, int64_t head_size, int64_t size) {
  constexpr int64_t kChannels = 3072;
  const int64_t heads = kChannels / head_size;
  const auto x = SharedGaussians(tokens, kChannels);
  const auto steps = SharedGaussians(tokens, heads);
  const auto a = SharedConstants(heads, head_size == 1 ? size : 1, -0.5f);
  const auto b = SharedGaussians(tokens, size);
  const auto state = SharedGaussians(kChannels, size);
  const auto y = SharedMatrix<float>(tokens, kChannels);
  const auto run = [=](Context* context) {
    return SelectiveScan(
        {x->view(), steps->view(), a->view(), b->view(), b->view()},
        state->view(), state->view(), y->view(), context);
  };
  // Mamba 1 has an exp for each element.
  return WithLimit({run, 0, Limit::kFma}, tokens, kChannels * size,
                   head_size == 1 ? 17 : 3);
}

}  // namespace

void AddJobs() {
  for (const int64_t tokens : {1, 512}) {
    AddJob(absl::StrCat("convolution/", tokens),
           [=] { return ConvolutionJob(tokens); });
    AddJob(absl::StrCat("delta_rule/", tokens),
           [=] { return DeltaRuleJob(tokens); });
    AddJob(absl::StrCat("mamba1_scan/", tokens),
           [=] { return ScanJob(tokens, 1, 16); });
    AddJob(absl::StrCat("mamba2_scan/", tokens),
           [=] { return ScanJob(tokens, 64, 128); });
  }
}

}  // namespace narrowmm::bench

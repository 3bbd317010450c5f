#include "narrowmm/benchmarks/dense.h"
#include "narrowmm/gemm_fp16/gemm_fp16.h"

namespace narrowmm::bench {

void AddJobs() {
  AddDenseJobs(
      "fp16", Limit::kFma,
      [](MatrixView<const float> weights) {
        return Fp16Weights::Pack(weights);
      },
      DenseOptions());
  AddDenseJobs(
      "bf16", Limit::kFma,
      [](MatrixView<const float> weights) {
        return Bf16Weights::Pack(weights);
      },
      DenseOptions());
  AddDenseJobs(
      "f32", Limit::kFma,
      [](MatrixView<const float> weights) { return F32Weights::Pack(weights); },
      DenseOptions());
}

}  // namespace narrowmm::bench

#include "narrowmm/benchmarks/dense.h"
#include "narrowmm/gemm_fp16/gemm_fp16.h"
#include "narrowmm/gemm_fp16/unpacked.h"

namespace narrowmm::bench {
namespace {

Job UnpackedJob(DenseShape shape) {
  const auto x = SharedGaussians(shape.m, shape.k);
  const auto weights = SharedGaussians(shape.n, shape.k);
  const auto y = SharedMatrix<float>(shape.m, shape.n);
  return {[=](Context* context) {
            return MatMulUnpacked(x->view(), weights->view(), y->view(),
                                  context);
          },
          2.0 * static_cast<double>(shape.m * shape.k * shape.n),
          shape.m == 1 ? Limit::kRead : Limit::kFma,
          shape.m == 1 ? shape.n * shape.k * int64_t{sizeof(float)} : 0};
}

}  // namespace

void AddJobs() {
  for (const DenseShape shape : DenseShapes()) {
    if (shape.cold) continue;
    AddJob(absl::StrCat("unpacked_f32/", shape.m, "x", shape.k, "x", shape.n),
           [=] { return UnpackedJob(shape); });
  }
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

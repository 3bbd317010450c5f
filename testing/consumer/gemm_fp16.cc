#include "narrowmm/gemm_fp16/gemm_fp16.h"

int main() {
  const float w[] = {1, 2};
  const float x[] = {3, 4};
  float y = 0;
  const auto weights = narrowmm::Fp16Weights::Pack({w, 1, 2});
  const absl::Status status = MatMul({x, 1, 2}, weights.value(), {&y, 1, 1});
  return status.ok() && y == 11 ? 0 : 1;
}

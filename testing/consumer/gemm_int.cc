#include "narrowmm/gemm_int/gemm_int.h"

#include <cstdint>

int main() {
  const int8_t w[] = {1, 2};
  const int8_t x[] = {3, 4};
  int32_t y = 0;
  const auto weights = narrowmm::Int8Weights::FromCodes({w, 1, 2}, {1.0f});
  const absl::Status status = MatMul({x, 1, 2}, weights.value(), {&y, 1, 1});
  return status.ok() && y == 11 ? 0 : 1;
}

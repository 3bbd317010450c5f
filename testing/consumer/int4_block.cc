#include "narrowmm/int4_block/int4_block.h"

int main() {
  const float w[] = {-8, 3};
  const float x[] = {1, 127};
  float y = 0;
  const auto weights = narrowmm::Int4Weights::Quantize({w, 1, 2});
  const absl::Status status = MatMul({x, 1, 2}, weights.value(), {&y, 1, 1});
  return status.ok() && y == 373 ? 0 : 1;
}

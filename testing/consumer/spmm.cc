#include "narrowmm/spmm/spmm.h"

int main() {
  const float b[] = {3, 4};
  float c = 0;
  const auto a = narrowmm::SparseWeights::FromTriples(1, 2, {{0, 1, 2.0f}});
  const absl::Status status = MatMul(a.value(), {b, 2, 1}, {&c, 1, 1});
  return status.ok() && c == 8 ? 0 : 1;
}

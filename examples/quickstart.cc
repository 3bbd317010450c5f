#include <iostream>
#include <vector>

#include "narrowmm/int4_block/int4_block.h"

int main() {
  std::vector<float> w(3 * 64, 0.5f), x(2 * 64, 1.0f), y(2 * 3);
  auto weights = narrowmm::Int4Weights::Quantize({w.data(), 3, 64});  // Once.
  absl::Status status = weights.status();
  if (status.ok()) {
    status = MatMul({x.data(), 2, 64}, *weights, {y.data(), 2, 3});
  }
  std::cout << status << ": y[0] = " << y[0] << "\n";  // OK: y[0] = 32
  return status.ok() && std::cout.flush() ? 0 : 1;
}

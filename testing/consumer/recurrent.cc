#include "narrowmm/recurrent/recurrent.h"

int main() {
  const float taps[] = {10, 1};
  float state = 2;
  float x = 3;
  const absl::Status status = narrowmm::CausalConvolution(
      {&x, 1, 1}, {taps, 1, 2}, {}, {&state, 1, 1}, {&state, 1, 1}, {&x, 1, 1});
  return status.ok() && x == 23 && state == 3 ? 0 : 1;
}

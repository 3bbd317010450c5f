#include "narrowmm/quantize/quantize.h"

#include <cstdint>

int main() {
  const float value = 1.25f;
  int8_t code = 0;
  const absl::Status status = Quantize(
      {&value, 1, 1}, narrowmm::Quantization::FromScale(0.5f), {&code, 1, 1});
  return status.ok() && code == 2 ? 0 : 1;
}

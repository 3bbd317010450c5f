#include "narrowmm/rowwise/rowwise.h"

int main() {
  float row[] = {3, 3};
  const absl::Status status = narrowmm::Softmax({row, 1, 2}, {row, 1, 2});
  return status.ok() && row[0] == 0.5f ? 0 : 1;
}

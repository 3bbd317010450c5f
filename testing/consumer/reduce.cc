#include "narrowmm/reduce/reduce.h"

int main() {
  const float column[] = {3, 4};
  float sum = 0;
  const absl::Status status = narrowmm::SumColumns({column, 2, 1}, {&sum, 1});
  return status.ok() && sum == 7 ? 0 : 1;
}

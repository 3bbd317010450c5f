// What the squared error of each column counts for, when weights are fitted.

#ifndef NARROWMM_INTERNAL_BLOCKWISE_FIT_IMPORTANCE_H_
#define NARROWMM_INTERNAL_BLOCKWISE_FIT_IMPORTANCE_H_

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "narrowmm/base/status.h"
#include "narrowmm/internal/runtime/validate.h"

namespace narrowmm::internal {

inline absl::Status CheckImportance(absl::Span<const float> importance,
                                    int64_t cols) {
  NARROWMM_RETURN_IF_ERROR(
      CheckOptional({"importance", importance}, cols, "input columns"));
  for (size_t k = 0; k < importance.size(); ++k) {
    if (!std::isfinite(importance[k]) || importance[k] < 0) {
      return Invalid("the importance of column ", k, " is ", importance[k],
                     ", but must be finite and not negative");
    }
  }
  return absl::OkStatus();
}

// Blocks are fitted apart, so each has its own unit. The floor keeps some care
// for a column that the sample happened not to use.
inline void ScaleWithinBlocks(absl::Span<const float> importance, int64_t block,
                              float* scaled) {
  constexpr float kFloor = 0x1p-16f;
  for (size_t k = 0; k < importance.size(); k += block) {
    const absl::Span<const float> values = importance.subspan(k, block);
    const float most = *std::max_element(values.begin(), values.end());
    for (const float value : values) {
      *scaled++ = most == 0 ? 1 : std::max(value / most, kFloor);
    }
  }
}

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_BLOCKWISE_FIT_IMPORTANCE_H_

#include "narrowmm/models/pooling.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace narrowmm::internal {

void Pool(Pooling pooling, MatrixView<const float> states, int64_t skipped,
          float* out) {
  const int64_t width = states.cols();
  // Truncation can leave nothing but the prompt. The last token then stands in.
  const int64_t first = pooling == Pooling::kLast
                            ? states.rows() - 1
                            : std::min(skipped, states.rows() - 1);
  if (pooling == Pooling::kFirst || pooling == Pooling::kLast) {
    std::copy_n(states.row(first), width, out);
    return;
  }
  if (pooling == Pooling::kMax) {
    std::copy_n(states.row(first), width, out);
    for (int64_t r = first + 1; r < states.rows(); ++r) {
      std::transform(out, out + width, states.row(r), out,
                     [](float a, float b) { return a < b ? b : a; });
    }
    return;
  }
  std::fill_n(out, width, 0.0f);
  float total = 0;
  for (int64_t r = first; r < states.rows(); ++r) {
    const float weight =
        pooling == Pooling::kWeightedMean ? static_cast<float>(r + 1) : 1;
    std::transform(out, out + width, states.row(r), out,
                   [=](float sum, float x) { return sum + weight * x; });
    total += weight;
  }
  if (pooling == Pooling::kSumOverRoot) total = std::sqrt(total);
  std::transform(out, out + width, out, [=](float sum) { return sum / total; });
}

}  // namespace narrowmm::internal

// The kernels for one integer type, and quantizing a row with them. Weights and
// activations both go this way.

#ifndef NARROWMM_GEMM_INT_ROWS_H_
#define NARROWMM_GEMM_INT_ROWS_H_

#include <algorithm>
#include <cstdint>
#include <limits>

#include "absl/status/statusor.h"
#include "narrowmm/base/status.h"
#include "narrowmm/gemm_int/kernel.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/quantize/kernel.h"

namespace narrowmm::internal {

template <typename Int>
const IntKernelSet<Int>& SetFor(const IntKernels& kernels) {
  if constexpr (sizeof(Int) == 1) {
    return kernels.bytes;
  } else {
    return kernels.shorts;
  }
}

template <typename Int>
struct RowKernels {
  static absl::StatusOr<RowKernels> Choose(const Call& call) {
    NARROWMM_ASSIGN_OR_RETURN(const IntKernels* ours,
                              call.Choose<IntKernels>());
    NARROWMM_ASSIGN_OR_RETURN(const QuantizeKernels* theirs,
                              call.Choose<QuantizeKernels>());
    if constexpr (sizeof(Int) == 1) {
      return RowKernels{&SetFor<Int>(*ours), theirs->to_int8, theirs};
    } else {
      return RowKernels{&SetFor<Int>(*ours), theirs->to_int16, theirs};
    }
  }

  // `scale` comes from choose_scale. If it is 0 or NaN, the codes are 0.
  void Quantize(const float* values, int64_t count, float scale,
                Int* codes) const {
    constexpr int32_t kMax = std::numeric_limits<Int>::max();
    if (scale > 0) {
      quantize(values, codes, count, {scale, 1 / scale, 0, -kMax, kMax}, false);
    } else {
      std::fill_n(codes, count, 0);
    }
  }

  const IntKernelSet<Int>* set;
  Elementwise<float, Int> quantize;
  const QuantizeKernels* conversions;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_GEMM_INT_ROWS_H_

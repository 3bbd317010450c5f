// y = x * W^T for floating-point weights that are not worth packing, because
// they are small, or change from call to call, or are a host's to keep.

#ifndef NARROWMM_GEMM_FP16_UNPACKED_H_
#define NARROWMM_GEMM_FP16_UNPACKED_H_

#include "absl/status/status.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/float16.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/base/typed_view.h"
#include "narrowmm/quantize/output_view.h"

namespace narrowmm {

// x is M x K, the weights are N x K, and y is M x N and shares no element with
// either. Each output is one chain of fused multiply-adds in ascending k, as it
// is with packed weights. NaN and infinities follow IEEE arithmetic. An error
// leaves y untouched. No call allocates, or needs scratch.
absl::Status MatMulUnpacked(FloatView x, MatrixView<const float> weights,
                            OutputView y, Context* context = nullptr);
absl::Status MatMulUnpacked(FloatView x, MatrixView<const Float16> weights,
                            OutputView y, Context* context = nullptr);
absl::Status MatMulUnpacked(FloatView x, MatrixView<const BFloat16> weights,
                            OutputView y, Context* context = nullptr);

}  // namespace narrowmm

#endif  // NARROWMM_GEMM_FP16_UNPACKED_H_

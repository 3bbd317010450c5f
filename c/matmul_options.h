// narrowmm_matmul_options as the C++ interface has them. Each conversion
// refuses a field that its product lacks.

#ifndef NARROWMM_C_MATMUL_OPTIONS_H_
#define NARROWMM_C_MATMUL_OPTIONS_H_

#include "absl/status/statusor.h"
#include "narrowmm/c/narrowmm.h"
#include "narrowmm/formats/dense_weights.h"
#include "narrowmm/quantize/output_view.h"

namespace narrowmm::c {

absl::StatusOr<narrowmm_matmul_options> ReadMatMulOptions(
    const narrowmm_matmul_options* options);

absl::StatusOr<MatMulOptions> OptionsOf(const narrowmm_matmul_options* options);

// For an x in blocks, which is quantized already.
absl::StatusOr<MatMulOptions> OptionsForBlocks(
    const narrowmm_matmul_options* options);

absl::StatusOr<RawSumOptions> RawSumOptionsOf(
    const narrowmm_matmul_options* options);

absl::StatusOr<OutputView> OutputOf(const narrowmm_matrix& y,
                                    const narrowmm_matmul_options* options);

}  // namespace narrowmm::c

#endif  // NARROWMM_C_MATMUL_OPTIONS_H_

#ifndef NARROWMM_BASE_BLOCKWISE_WEIGHTS_H_
#define NARROWMM_BASE_BLOCKWISE_WEIGHTS_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "narrowmm/base/blockwise/layout.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/base/panels.h"

namespace narrowmm::internal {

// Fills in one row's codes and its blocks' parameters. 8-bit codes are signed.
using BlockRowReader =
    absl::FunctionRef<void(int64_t row, absl::Span<uint8_t> codes,
                           absl::Span<float> scales, absl::Span<float> shifts)>;

// What a family asks for. `block` may be kWholeRow.
struct BlockFormat {
  int code_bits;
  BlockForm form;
  int64_t block;
};

struct BlockWeights {
  // All zeros, with parameters of these widths.
  static absl::StatusOr<BlockWeights> Allocate(int64_t rows, int64_t cols,
                                               BlockFormat format,
                                               int scale_bytes,
                                               int shift_bytes);

  // Stores the scales as fp16 if that changes none of them, and the shifts
  // likewise. It finds out by trying, and so may read a row up to four times.
  static absl::StatusOr<BlockWeights> FromRows(int64_t rows, int64_t cols,
                                               BlockFormat format,
                                               BlockRowReader read);

  // FromRows for matrices in memory. `shifts` is empty for kCentred.
  template <typename Code>
  static absl::StatusOr<BlockWeights> FromCodes(MatrixView<const Code> codes,
                                                BlockFormat format,
                                                MatrixView<const float> scales,
                                                MatrixView<const float> shifts);

  static absl::StatusOr<BlockWeights> View(absl::string_view bytes,
                                           int code_bits);

  absl::Status Unpack(MatrixView<float> out, int64_t first_row) const;

  PackedPanels panels;
  BlockLayout layout = {0, kLongRun, BlockForm::kCentred, 4, 2, 0};
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_BASE_BLOCKWISE_WEIGHTS_H_

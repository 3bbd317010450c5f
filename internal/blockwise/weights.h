#ifndef NARROWMM_INTERNAL_BLOCKWISE_WEIGHTS_H_
#define NARROWMM_INTERNAL_BLOCKWISE_WEIGHTS_H_

#include <cstdint>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "narrowmm/base/buffer.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/internal/blockwise/layout.h"
#include "narrowmm/internal/dense/panels.h"

namespace narrowmm::internal {

struct BlockKernels;
struct CodecKernels;
struct PanelImporter;

// Fills in one row's codes and its blocks' parameters. 8-bit codes are signed.
using BlockRowReader =
    absl::FunctionRef<void(int64_t row, absl::Span<uint8_t> codes,
                           absl::Span<float> scales, absl::Span<float> shifts)>;

// What a family asks for, of plain weights. `block` may be kWholeRow.
struct BlockFormat {
  int code_bits;
  BlockForm form;
  int64_t block;
};

absl::Status CheckPlainBlock(int code_bits, int64_t block);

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

  // `kernels` are the family's, for any instruction set, and say which codecs
  // it has.
  static absl::StatusOr<BlockWeights> View(absl::string_view bytes,
                                           int code_bits,
                                           const BlockKernels& kernels);

  // For the GGUF type with that id, which is among those codecs.
  static PanelImporter Importer(uint32_t gguf_id, int64_t rows, int64_t cols,
                                int code_bits, const BlockKernels& kernels);

  void Own(Buffer buffer) { panels.Own(std::move(buffer)); }

  const CodecKernels& KernelsIn(const BlockKernels& kernels) const;

  absl::Status Unpack(const BlockKernels& kernels, MatrixView<float> out,
                      int64_t first_row) const;

  absl::StatusOr<BlockWeights> Select(const BlockKernels& kernels,
                                      absl::Span<const int64_t> channels) const;

  PackedPanels panels;
  BlockLayout layout = PlainLayout(4, BlockForm::kCentred, kLongRun, 2, 0);
  int codec =
      -1;  // Its place among the family's, or -1 if the layout is plain.
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_BLOCKWISE_WEIGHTS_H_

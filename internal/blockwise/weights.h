#ifndef NARROWMM_INTERNAL_BLOCKWISE_WEIGHTS_H_
#define NARROWMM_INTERNAL_BLOCKWISE_WEIGHTS_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/internal/blockwise/kernel.h"
#include "narrowmm/internal/blockwise/layout.h"
#include "narrowmm/internal/dense/panels.h"

namespace narrowmm::internal {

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

  // The rest is for checkpoints. Their 8-bit codes may have the blocks and the
  // forms of 4-bit ones, and their zero points are integers from -128 to 127.
  bool is_checkpoint = false;
  // Empty, or the column of the matrix that each packed column stands for.
  absl::Span<const uint32_t> order = {};
  float scale = 1;  // Multiplies every weight.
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

  // All zeros, as that codec of the class `type` lays them out.
  static absl::StatusOr<BlockWeights> AllocateFor(CodecFinder codec,
                                                  PackedType type, int64_t rows,
                                                  int64_t cols, float scale);

  // `codecs` are those that the class with these plain codes has.
  static absl::StatusOr<BlockWeights> View(
      absl::string_view bytes, int code_bits,
      absl::Span<const CodecFinder> codecs);

  // From the codec's GGUF type, to the class `type`.
  static PanelImporter Importer(const Codec& codec, PackedType type,
                                int64_t rows, int64_t cols);

  // `plain` has the kernels for the class's plain layouts.
  const CodecKernels& Kernels(CodecFinder plain, Isa isa) const {
    return (compact != nullptr ? compact : plain)(isa).kernels;
  }

  // As in BlockFormat, or null.
  const uint32_t* order() const {
    return panels.trailer().empty()
               ? nullptr
               : reinterpret_cast<const uint32_t*>(panels.trailer().data());
  }

  absl::Status Unpack(CodecFinder plain, MatrixView<float> out,
                      int64_t first_row) const;

  absl::StatusOr<BlockWeights> Select(absl::Span<const int64_t> channels) const;

  PackedPanels panels;
  BlockLayout layout = PlainLayout(4, BlockForm::kCentred, kLongRun, 2, 0);
  CodecFinder compact = nullptr;  // Null if the layout is plain.
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_INTERNAL_BLOCKWISE_WEIGHTS_H_

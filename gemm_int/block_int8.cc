#include "narrowmm/gemm_int/block_int8.h"

#include <cstddef>
#include <cstdint>

#include "narrowmm/base/blockwise/multiply.h"
#include "narrowmm/base/call.h"
#include "narrowmm/base/status.h"
#include "narrowmm/gemm_int/kernel.h"
#include "narrowmm/quantize/block_matmul.h"

namespace narrowmm {
namespace {

using internal::Access;
using internal::BlockForm;
using internal::BlockWeights;
using internal::ChooseKernels;
using internal::IntKernels;

internal::BlockFormat ToBlockFormat(BlockInt8Format format) {
  return {8, format.has_offsets ? BlockForm::kOffset : BlockForm::kCentred,
          format.block};
}

}  // namespace

absl::StatusOr<BlockInt8Weights> BlockInt8Weights::FromCodes(
    MatrixView<const int8_t> codes, BlockInt8Format format,
    MatrixView<const float> scales, MatrixView<const float> offsets) {
  return Access::Wrap<BlockInt8Weights>(
      BlockWeights::FromCodes(codes, ToBlockFormat(format), scales, offsets));
}

absl::StatusOr<BlockInt8Weights> BlockInt8Weights::FromRows(
    int64_t rows, int64_t cols, BlockInt8Format format, RowReader read) {
  return Access::Wrap<BlockInt8Weights>(BlockWeights::FromRows(
      rows, cols, ToBlockFormat(format),
      [read](int64_t row, absl::Span<uint8_t> codes, absl::Span<float> scales,
             absl::Span<float> offsets) {
        read(row, {reinterpret_cast<int8_t*>(codes.data()), codes.size()},
             scales, offsets);
      }));
}

absl::StatusOr<BlockInt8Weights> BlockInt8Weights::View(
    absl::string_view bytes) {
  return Access::Wrap<BlockInt8Weights>(BlockWeights::View(bytes, 8));
}

BlockInt8Format BlockInt8Weights::format() const {
  return {packed_.layout.block, packed_.layout.form == BlockForm::kOffset};
}

absl::Status MatMul(MatrixView<const float> x, const BlockInt8Weights& weights,
                    MatrixView<float> y, const BlockOptions& options,
                    Context* context) {
  NARROWMM_ASSIGN_OR_RETURN(const auto* kernels,
                            ChooseKernels<IntKernels>(context));
  return BlockMatMul(x, Access::Packed(weights), y, options, kernels->blocks,
                     context);
}

absl::Status MatMul(const QuantizedActivations& x,
                    const BlockInt8Weights& weights, MatrixView<float> y,
                    const BlockOptions& options, Context* context) {
  NARROWMM_ASSIGN_OR_RETURN(const auto* kernels,
                            ChooseKernels<IntKernels>(context));
  return BlockMatMul(x, Access::Packed(weights), y, options, kernels->blocks,
                     context);
}

absl::StatusOr<size_t> ScratchBytes(int64_t rows,
                                    const BlockInt8Weights& weights,
                                    const Context* context) {
  NARROWMM_ASSIGN_OR_RETURN(const auto* kernels,
                            ChooseKernels<IntKernels>(context));
  return BlockwiseScratchBytes(Access::Packed(weights), rows, kernels->blocks,
                               context);
}

}  // namespace narrowmm

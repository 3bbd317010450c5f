// Making Int4Weights, and reading them back.

#include <cstdint>

#include "narrowmm/base/status.h"
#include "narrowmm/int4_block/int4_block.h"
#include "narrowmm/int4_block/kernel.h"
#include "narrowmm/internal/blockwise/codecs/codecs.h"
#include "narrowmm/internal/blockwise/fit/quantize.h"
#include "narrowmm/internal/runtime/call.h"

namespace narrowmm {
namespace {

using internal::Access;
using internal::BlockForm;
using internal::BlockFormat;
using internal::BlockWeights;

static_assert(static_cast<BlockForm>(Int4Form::kSymmetric) ==
                  BlockForm::kCentred &&
              static_cast<BlockForm>(Int4Form::kZeroPoint) ==
                  BlockForm::kZeroPoint &&
              static_cast<BlockForm>(Int4Form::kOffset) == BlockForm::kOffset);

absl::StatusOr<BlockFormat> CheckedFormat(Int4Format format) {
  if (format.form < Int4Form::kSymmetric || format.form > Int4Form::kOffset) {
    return Invalid("there is no int4 form ", static_cast<int>(format.form));
  }
  return BlockFormat{4, static_cast<BlockForm>(format.form), format.block};
}

template <typename T>
absl::StatusOr<Int4Weights> QuantizeAny(MatrixView<const T> weights,
                                        const Int4Packing& packing,
                                        Context* context) {
  internal::Call call(context);
  NARROWMM_ASSIGN_OR_RETURN(const BlockFormat format,
                            CheckedFormat(packing.format));
  NARROWMM_ASSIGN_OR_RETURN(const auto* kernels,
                            call.Choose<internal::Int4FitKernels>());
  return Access::Wrap<Int4Weights>(
      QuantizeWeights(call, {weights, packing.order}, format, kernels->fit,
                      packing.importance));
}

}  // namespace

absl::StatusOr<Int4Weights> Int4Weights::Quantize(
    MatrixView<const float> weights, Int4Format format, Context* context) {
  return QuantizeAny(weights, {format}, context);
}

absl::StatusOr<Int4Weights> Int4Weights::Quantize(
    MatrixView<const Float16> weights, Int4Format format, Context* context) {
  return QuantizeAny(weights, {format}, context);
}

absl::StatusOr<Int4Weights> Int4Weights::Quantize(
    MatrixView<const BFloat16> weights, Int4Format format, Context* context) {
  return QuantizeAny(weights, {format}, context);
}

absl::StatusOr<Int4Weights> Int4Weights::QuantizeWith(
    MatrixView<const float> weights, const Int4Packing& packing,
    Context* context) {
  return QuantizeAny(weights, packing, context);
}

absl::StatusOr<Int4Weights> Int4Weights::QuantizeWith(
    MatrixView<const Float16> weights, const Int4Packing& packing,
    Context* context) {
  return QuantizeAny(weights, packing, context);
}

absl::StatusOr<Int4Weights> Int4Weights::QuantizeWith(
    MatrixView<const BFloat16> weights, const Int4Packing& packing,
    Context* context) {
  return QuantizeAny(weights, packing, context);
}

absl::StatusOr<Int4Weights> Int4Weights::FromCodes(
    MatrixView<const uint8_t> codes, Int4Format format,
    MatrixView<const float> scales, MatrixView<const float> shifts) {
  NARROWMM_ASSIGN_OR_RETURN(const BlockFormat checked, CheckedFormat(format));
  return Access::Wrap<Int4Weights>(
      BlockWeights::FromCodes(codes, checked, scales, shifts));
}

absl::StatusOr<Int4Weights> Int4Weights::FromRows(int64_t rows, int64_t cols,
                                                  Int4Format format,
                                                  RowReader read) {
  NARROWMM_ASSIGN_OR_RETURN(const BlockFormat checked, CheckedFormat(format));
  return Access::Wrap<Int4Weights>(
      BlockWeights::FromRows(rows, cols, checked, read));
}

Int4Format Int4Weights::format() const {
  return {packed_.layout.block, static_cast<Int4Form>(packed_.layout.form)};
}

absl::Status Int4Weights::Unpack(MatrixView<float> out,
                                 int64_t first_row) const {
  return packed_.Unpack(internal::FindCodec<internal::Q4SymmetricCodec>, out,
                        first_row);
}

absl::StatusOr<Int4Weights> Int4Weights::Select(
    absl::Span<const int64_t> channels) const {
  return Access::Wrap<Int4Weights>(packed_.Select(channels));
}

}  // namespace narrowmm

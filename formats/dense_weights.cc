// DenseWeights as a handle on a row of the table. dense_import.cc makes it of
// tensors.

#include "narrowmm/formats/dense_weights.h"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <variant>

#include "narrowmm/base/status.h"
#include "narrowmm/formats/format_table.h"

namespace narrowmm {
namespace {

using internal::AnyOf;
using internal::BlockWeights;
using internal::DenseState;
using internal::FormatRow;

absl::StatusOr<DenseWeights> PackValues(const internal::FloatValues& values,
                                        const WeightFormat& format,
                                        const PackOptions& options,
                                        Context* context) {
  NARROWMM_ASSIGN_OR_RETURN(const FormatRow* const row,
                            internal::FindFormat(format));
  NARROWMM_RETURN_IF_ERROR(CheckPackable(*row, format));
  if (options.scaling != Scaling::kPerChannel &&
      !row->Has(FormatRow::kScaling)) {
    return Invalid(Describe(format), " has no scale for the whole tensor");
  }
  if (!options.importance.empty() && !row->Has(FormatRow::kImportance)) {
    return Invalid(Describe(format), " takes no importance");
  }
  NARROWMM_ASSIGN_OR_RETURN(
      internal::HeldWeights held,
      row->pack({*row, values, format, options, context}));
  return DenseState{row, std::move(held), nullptr}.Handle();
}

}  // namespace

const DenseState& DenseState::Of(const DenseWeights& weights) {
  if (weights.state_ != nullptr) return *weights.state_;
  static const Int4Weights kNone;
  static const DenseState kEmpty = {
      FirstFormatOf(PackedType::kInt4), {AnyOf(kNone), nullptr}, nullptr};
  return kEmpty;
}

absl::StatusOr<DenseWeights> DenseState::View(absl::string_view bytes,
                                              std::shared_ptr<const void> owner,
                                              const FormatRow* row) {
  NARROWMM_ASSIGN_OR_RETURN(const PackedType type, PackedTypeOf(bytes));
  if (row == nullptr) row = FirstFormatOf(type);
  if (row == nullptr) {
    return Invalid("the packed weights are sparse, not dense");
  }
  NARROWMM_ASSIGN_OR_RETURN(HeldWeights held, row->weights.view(bytes));
  if (row->weights.blocks != nullptr) {
    const BlockWeights& blocks = row->weights.blocks(held.any.object);
    if (blocks.compact != nullptr) row = FormatWithCodec(blocks.compact);
  }
  return DenseState{row, std::move(held), std::move(owner)}.Handle();
}

DenseWeights DenseState::Handle() && {
  DenseWeights weights;
  weights.state_ = std::make_shared<const DenseState>(std::move(*this));
  return weights;
}

absl::StatusOr<DenseWeights> DenseWeights::Pack(MatrixView<const float> values,
                                                const WeightFormat& format,
                                                const PackOptions& options,
                                                Context* context) {
  return PackValues(values, format, options, context);
}

absl::StatusOr<DenseWeights> DenseWeights::Pack(
    MatrixView<const Float16> values, const WeightFormat& format,
    const PackOptions& options, Context* context) {
  return PackValues(values, format, options, context);
}

absl::StatusOr<DenseWeights> DenseWeights::Pack(
    MatrixView<const BFloat16> values, const WeightFormat& format,
    const PackOptions& options, Context* context) {
  return PackValues(values, format, options, context);
}

absl::StatusOr<DenseWeights> DenseWeights::View(absl::string_view bytes) {
  return Adopt(bytes, nullptr);
}

absl::StatusOr<DenseWeights> DenseWeights::Adopt(
    absl::string_view bytes, std::shared_ptr<const void> owner) {
  return DenseState::View(bytes, std::move(owner), nullptr);
}

const internal::AnyWeights& DenseWeights::any() const {
  return DenseState::Of(*this).held.any;
}

WeightFormat DenseWeights::format() const {
  static_assert(static_cast<int>(internal::BlockForm::kZeroPoint) ==
                    static_cast<int>(Int4Form::kZeroPoint) &&
                static_cast<int>(internal::BlockForm::kOffset) ==
                    static_cast<int>(Int4Form::kOffset));
  const FormatRow& row = *DenseState::Of(*this).row;
  if (row.Has(FormatRow::kWholeRows)) return {row.name, kWholeRow};
  if (!row.Has(FormatRow::kBlockChoice)) return {row.name};
  const internal::BlockLayout& layout = row.weights.blocks(any().object).layout;
  return {row.name, layout.block, static_cast<Int4Form>(layout.form)};
}

absl::Status DenseWeights::Unpack(MatrixView<float> out,
                                  int64_t first_row) const {
  return DenseState::Of(*this).row->weights.unpack(any().object, out,
                                                   first_row);
}

absl::StatusOr<DenseWeights> DenseWeights::Select(
    absl::Span<const int64_t> channels) const {
  const FormatRow* const row = DenseState::Of(*this).row;
  NARROWMM_ASSIGN_OR_RETURN(internal::HeldWeights held,
                            row->weights.select(any().object, channels));
  return DenseState{row, std::move(held), nullptr}.Handle();
}

absl::Status MatMul(FloatView x, const DenseWeights& weights, OutputView y,
                    const MatMulOptions& options, Context* context) {
  return AnyOf(weights).Multiply(x, y, options, context);
}

absl::Status MatMul(const QuantizedActivations& x, const DenseWeights& weights,
                    OutputView y, const MatMulOptions& options,
                    Context* context) {
  return AnyOf(weights).Multiply(std::cref(x), y, options, context);
}

absl::Status MatMul(const IntegerRows& x, const DenseWeights& weights,
                    OutputView y, const MatMulOptions& options,
                    Context* context) {
  return AnyOf(weights).Multiply(
      std::visit([](auto rows) { return internal::AnyRows(rows); }, x), y,
      options, context);
}

absl::Status MatMul(const IntegerRows& x, const DenseWeights& weights,
                    const IntegerSums& y, const RawSumOptions& options,
                    Context* context) {
  const DenseState& state = DenseState::Of(weights);
  return state.row->weights.sum(x, state.held.any.object, y, options, context);
}

absl::Status MatMulWithF32Activations(FloatView x, const DenseWeights& weights,
                                      OutputView y, MatMulOptions options,
                                      Context* context) {
  options.f32_activations = true;
  return MatMul(x, weights, y, options, context);
}

absl::StatusOr<size_t> ScratchBytes(int64_t rows, const DenseWeights& weights,
                                    const Context* context) {
  return AnyOf(weights).ScratchBytes(rows, nullptr, context);
}

absl::StatusOr<size_t> ScratchBytes(int64_t rows, const DenseWeights& weights,
                                    const MatMulOptions& options,
                                    const Context* context) {
  return AnyOf(weights).ScratchBytes(rows, &options, context);
}

}  // namespace narrowmm

#include "narrowmm/internal/dense/checks.h"

#include <cstdint>
#include <optional>

#include "narrowmm/base/status.h"
#include "narrowmm/internal/math/activation.h"
#include "narrowmm/quantize/rule.h"

namespace narrowmm::internal {
namespace {

absl::Status CheckRows(const char* name, int64_t first, int64_t count,
                       const PackedPanels& weights) {
  if (first >= 0 && count >= 0 && first <= weights.rows() - count) {
    return absl::OkStatus();
  }
  return Invalid(count, " ", name, " from ", first,
                 " on do not lie within the ", weights.rows(),
                 " that the weights have");
}

absl::Status CheckCols(const Operand& matrix, const PackedPanels& weights) {
  if (matrix.cols == weights.cols()) return absl::OkStatus();
  return Invalid(matrix.name, " has ", matrix.cols,
                 " columns but the weights have ", weights.cols());
}

}  // namespace

absl::StatusOr<Range> CheckChannels(const PackedPanels& weights,
                                    std::optional<ChannelRange> channels) {
  const auto [first, count] =
      channels.value_or(ChannelRange{0, weights.rows()});
  NARROWMM_RETURN_IF_ERROR(CheckRows("channels", first, count, weights));
  return Range{first, first + count};
}

absl::StatusOr<Range> CheckProduct(const Call& call, const Operand& x,
                                   const PackedPanels& weights,
                                   const Operand& y,
                                   std::optional<ChannelRange> channels) {
  NARROWMM_RETURN_IF_ERROR(CheckOperands(y, {x}));
  NARROWMM_RETURN_IF_ERROR(CheckCols(x, weights));
  NARROWMM_ASSIGN_OR_RETURN(const Range cols, CheckChannels(weights, channels));
  NARROWMM_RETURN_IF_ERROR(CheckShape(y, x.rows, Size(cols)));
  NARROWMM_RETURN_IF_ERROR(
      call.CheckScratch({x, y, {"the weights", weights.bytes()}}));
  return cols;
}

absl::StatusOr<Output> CheckedOutput(const Call& call, const OutputView& y,
                                     const Epilogue& epilogue) {
  if (!epilogue.bias.empty()) {
    const Operand bias("bias", epilogue.bias);
    NARROWMM_RETURN_IF_ERROR(CheckOptional(bias, y.cols(), "output channels"));
    NARROWMM_RETURN_IF_ERROR(CheckOperands({"y", y}, {bias}));
    NARROWMM_RETURN_IF_ERROR(call.CheckScratch({bias}));
  }
  NARROWMM_RETURN_IF_ERROR(CheckClamp(epilogue.min, epilogue.max));
  Output output = {y.data(),
                   ElementBytes(y.type()),
                   y.stride(),
                   /*first_channel=*/0,
                   epilogue.bias.empty() ? nullptr : epilogue.bias.data(),
                   epilogue.alpha,
                   epilogue.beta,
                   epilogue.min,
                   epilogue.max};
  if (epilogue.activation != Activation::kNone) {
    NARROWMM_ASSIGN_OR_RETURN(output.activate,
                              ChooseActivation(call, epilogue.activation));
  }
  if (y.type() == ElementType::kF32) return output;
  NARROWMM_ASSIGN_OR_RETURN(const auto* kernels,
                            call.Choose<QuantizeKernels>());
  output.conversions = &kernels->rows[static_cast<int>(y.type())];
  NARROWMM_ASSIGN_OR_RETURN(output.rule,
                            y.type() == ElementType::kUint8
                                ? CheckedRule<uint8_t>(y.quantization())
                                : CheckedRule<int8_t>(y.quantization()));
  return output;
}

absl::StatusOr<Output> CheckedOutput(const Call& call, const Operand& x,
                                     const PackedPanels& weights,
                                     const OutputView& y,
                                     const Epilogue& epilogue,
                                     std::optional<ChannelRange> channels) {
  NARROWMM_ASSIGN_OR_RETURN(const Range cols,
                            CheckProduct(call, x, weights, {"y", y}, channels));
  absl::StatusOr<Output> output = CheckedOutput(call, y, epilogue);
  if (output.ok()) {
    output->first_channel = cols.begin;
    output->alpha *= weights.modifiers().scale;
  }
  return output;
}

absl::Status CheckUnpack(const PackedPanels& weights, int64_t first_row,
                         const Operand& out) {
  NARROWMM_RETURN_IF_ERROR(CheckMatrix(out));
  NARROWMM_RETURN_IF_ERROR(CheckCols(out, weights));
  return CheckRows("rows", first_row, out.rows, weights);
}

}  // namespace narrowmm::internal

#include "narrowmm/c/matmul_options.h"

#include <cstddef>
#include <cstdint>
#include <optional>

#include "narrowmm/c/boundary.h"
#include "narrowmm/c/operands.h"

namespace narrowmm::c {
namespace {

using Given = narrowmm_matmul_options;

absl::Status RefuseBlockFields(const Given& given) {
  if (given.activation_block == 0 && given.activation_offsets == 0 &&
      given.f32_activations == 0) {
    return absl::OkStatus();
  }
  return Invalid(
      "activation_block, activation_offsets and f32_activations are only for "
      "a floating-point x and blockwise weights");
}

std::optional<ChannelRange> ChannelsOf(const Given& given) {
  if (given.channels == nullptr) return std::nullopt;
  return ChannelRange{given.channels->first, given.channels->count};
}

}  // namespace

absl::StatusOr<Given> ReadMatMulOptions(const Given* options) {
  return ReadOptions(options, offsetof(Given, y_quantization));
}

absl::StatusOr<MatMulOptions> OptionsOf(const Given* options) {
  NARROWMM_ASSIGN_OR_RETURN(const Given given, ReadMatMulOptions(options));
  if (given.row_zero_points != nullptr) {
    return Invalid("row_zero_points is only for an I32 or I64 y");
  }
  MatMulOptions own;
  Epilogue& epilogue = own.epilogue;
  epilogue.alpha = ValueOr(given.alpha, epilogue.alpha);
  epilogue.beta = ValueOr(given.beta, epilogue.beta);
  epilogue.min = ValueOr(given.min, epilogue.min);
  epilogue.max = ValueOr(given.max, epilogue.max);
  NARROWMM_ASSIGN_OR_RETURN(epilogue.bias, BiasOf(given));
  NARROWMM_ASSIGN_OR_RETURN(epilogue.activation,
                            ActivationOf(given.activation));
  own.channels = ChannelsOf(given);
  if (given.activation_block != 0 || given.activation_offsets != 0) {
    own.activations = {given.activation_block, given.activation_offsets != 0};
  }
  own.f32_activations = given.f32_activations != 0;
  own.bf16_activations = given.bf16_activations != 0;
  if (given.quantization != nullptr) {
    NARROWMM_ASSIGN_OR_RETURN(own.quantization,
                              QuantizationOf(*given.quantization));
  }
  return own;
}

absl::StatusOr<OutputView> OutputOf(const narrowmm_matrix& y,
                                    const Given* options) {
  NARROWMM_ASSIGN_OR_RETURN(const Given given, ReadMatMulOptions(options));
  return WithView<float, Float16, BFloat16, int8_t, uint8_t>(
      "y", y, [&](auto view) -> absl::StatusOr<OutputView> {
        constexpr bool kIsCodes = sizeof(*view.data()) == 1;
        if (kIsCodes != (given.y_quantization != nullptr)) {
          return Invalid(
              "a y of I8 or U8 needs a y_quantization, and no other takes one");
        }
        if constexpr (kIsCodes) {
          NARROWMM_ASSIGN_OR_RETURN(const auto rule,
                                    QuantizationOf(*given.y_quantization));
          return OutputView(view, rule);
        } else {
          return OutputView(view);
        }
      });
}

absl::StatusOr<MatMulOptions> OptionsForBlocks(const Given* options) {
  NARROWMM_ASSIGN_OR_RETURN(const Given given, ReadMatMulOptions(options));
  NARROWMM_RETURN_IF_ERROR(RefuseBlockFields(given));
  if (given.quantization == nullptr) return OptionsOf(options);
  return Invalid("an x in blocks takes no quantization");
}

absl::StatusOr<RawSumOptions> RawSumOptionsOf(const Given* options) {
  NARROWMM_ASSIGN_OR_RETURN(const Given given, ReadMatMulOptions(options));
  NARROWMM_RETURN_IF_ERROR(RefuseBlockFields(given));
  const narrowmm_quantization rule = ValueOr(given.quantization, {});
  if (given.alpha != nullptr || given.beta != nullptr || given.min != nullptr ||
      given.max != nullptr || given.bias != nullptr ||
      given.activation != NARROWMM_NO_ACTIVATION || rule.scale != 0 ||
      rule.multiplier != 0 || given.y_quantization != nullptr ||
      given.bf16_activations != 0) {
    return Invalid("integer sums take only channels and zero points");
  }
  NARROWMM_ASSIGN_OR_RETURN(const auto zeros,
                            ListOf("row_zero_points", given.row_zero_points,
                                   given.row_zero_points_count));
  return RawSumOptions{ChannelsOf(given), rule.zero_point, zeros};
}

}  // namespace narrowmm::c

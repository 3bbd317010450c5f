#include "narrowmm/quantize/quantize.h"

#include <cstdint>
#include <type_traits>

#include "narrowmm/c/boundary.h"
#include "narrowmm/c/handles.h"
#include "narrowmm/c/operands.h"

namespace narrowmm::c {
extern "C" {

narrowmm_status narrowmm_quantize(narrowmm_matrix in,
                                  narrowmm_quantization quantization,
                                  narrowmm_matrix out,
                                  narrowmm_context* context) {
  return Guard([&]() -> absl::Status {
    NARROWMM_ASSIGN_OR_RETURN(const auto values, ViewOf<const float>("in", in));
    NARROWMM_ASSIGN_OR_RETURN(const auto rule, QuantizationOf(quantization));
    return WithView<int8_t, uint8_t, int16_t>("out", out, [&](auto codes) {
      return Quantize(values, rule, codes, ValueOf(context));
    });
  });
}

narrowmm_status narrowmm_quantize_dynamic(narrowmm_matrix in,
                                          narrowmm_matrix out,
                                          narrowmm_quantization* chosen,
                                          narrowmm_context* context) {
  return Store(
      "chosen", chosen, [&]() -> absl::StatusOr<narrowmm_quantization> {
        NARROWMM_ASSIGN_OR_RETURN(const auto values,
                                  ViewOf<const float>("in", in));
        NARROWMM_ASSIGN_OR_RETURN(const auto codes,
                                  ViewOf<uint8_t>("out", out));
        NARROWMM_ASSIGN_OR_RETURN(
            const Quantization rule,
            QuantizeDynamic(values, codes, ValueOf(context)));
        return narrowmm_quantization{rule.scale(), 0, rule.zero_point(), 1};
      });
}

narrowmm_status narrowmm_dequantize(narrowmm_matrix in,
                                    narrowmm_quantization quantization,
                                    narrowmm_matrix out,
                                    narrowmm_context* context) {
  return Guard([&]() -> absl::Status {
    NARROWMM_ASSIGN_OR_RETURN(const auto values, ViewOf<float>("out", out));
    NARROWMM_ASSIGN_OR_RETURN(const auto rule, QuantizationOf(quantization));
    return WithView<const int8_t, const uint8_t, const int16_t>(
        "in", in, [&](auto codes) {
          return Dequantize(codes, rule, values, ValueOf(context));
        });
  });
}

narrowmm_status narrowmm_convert(narrowmm_matrix in, narrowmm_matrix out,
                                 narrowmm_context* context) {
  return Guard([&] {
    return WithView<const float, const Float16,
                    const BFloat16>("in", in, [&](auto from) {
      const auto convert = [&](auto to) {
        return Convert(from, to, ValueOf(context));
      };
      if constexpr (std::is_same_v<decltype(from), MatrixView<const float>>) {
        return WithView<Float16, BFloat16>("out", out, convert);
      } else {
        return WithView<float>("out", out, convert);
      }
    });
  });
}

narrowmm_status narrowmm_quantize_blocks(narrowmm_matrix in,
                                         narrowmm_blocks out,
                                         narrowmm_context* context) {
  static_assert(NARROWMM_WHOLE_ROW == kWholeRow);
  return Guard([&]() -> absl::Status {
    NARROWMM_ASSIGN_OR_RETURN(const auto values, ViewOf<const float>("in", in));
    NARROWMM_ASSIGN_OR_RETURN(const auto codes,
                              ViewOf<int8_t>("codes", out.codes));
    NARROWMM_ASSIGN_OR_RETURN(const auto scales,
                              ViewOf<float>("scales", out.scales));
    NARROWMM_ASSIGN_OR_RETURN(const auto offsets,
                              ViewOf<float>("offsets", out.offsets));
    return QuantizeBlocks(values, out.block, codes, scales, offsets,
                          ValueOf(context));
  });
}

narrowmm_status narrowmm_dequantize_blocks(narrowmm_blocks in,
                                           narrowmm_matrix out,
                                           narrowmm_context* context) {
  return Guard([&]() -> absl::Status {
    NARROWMM_ASSIGN_OR_RETURN(const auto blocks, ActivationsOf(in));
    NARROWMM_ASSIGN_OR_RETURN(const auto values, ViewOf<float>("out", out));
    return Dequantize(blocks, values, ValueOf(context));
  });
}

}  // extern "C"
}  // namespace narrowmm::c

#ifndef NARROWMM_QUANTIZE_RULE_H_
#define NARROWMM_QUANTIZE_RULE_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "absl/status/statusor.h"
#include "narrowmm/base/status.h"
#include "narrowmm/quantize/kernel.h"
#include "narrowmm/quantize/quantization.h"

namespace narrowmm::internal {

template <typename Int>
absl::Status CheckZeroPoint(int32_t zero_point) {
  constexpr int32_t kLowest = std::numeric_limits<Int>::min();
  constexpr int32_t kMax = std::numeric_limits<Int>::max();
  if (zero_point >= kLowest && zero_point <= kMax) return absl::OkStatus();
  return Invalid("the zero point of ", zero_point, " is outside [", kLowest,
                 ", ", kMax, "]");
}

// Checks `quantization` for codes of type Int, and puts it as kernels take it.
template <typename Int>
absl::StatusOr<Rule> CheckedRule(Quantization quantization) {
  constexpr int32_t kLowest = std::numeric_limits<Int>::min();
  constexpr int32_t kMax = std::numeric_limits<Int>::max();
  constexpr int32_t kMin = std::is_same_v<Int, int8_t> ? -kMax : kLowest;
  const float scale = quantization.scale();
  const float multiplier = quantization.multiplier();
  const int32_t zero_point = quantization.zero_point();
  NARROWMM_RETURN_IF_ERROR(CheckZeroPoint<Int>(zero_point));
  if (quantization.is_onnx()) {
    if (!(scale > 0 && std::isfinite(scale))) {
      return Invalid("the scale of ", scale, " must be positive and finite");
    }
    return Rule{scale, Rule::kDivides, zero_point, kLowest, kMax};
  }
  if (!(scale > 0 && multiplier > 0 && std::isfinite(scale * multiplier))) {
    return Invalid("the scale of ", scale, " and the multiplier of ",
                   multiplier, " must both be positive and finite");
  }
  // An int8 zero point of -128 has to remain a code, or zero would have none.
  return Rule{scale, multiplier, zero_point, std::min(kMin, zero_point), kMax};
}

}  // namespace narrowmm::internal

#endif  // NARROWMM_QUANTIZE_RULE_H_

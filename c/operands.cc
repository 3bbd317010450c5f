#include "narrowmm/c/operands.h"

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "narrowmm/internal/runtime/float_mode.h"

namespace narrowmm::c {
namespace {

std::string TypeName(narrowmm_type type) {
  constexpr const char* kNames[] = {"F32", "F16", "BF16", "I8",   "U8",
                                    "I16", "I32", "I64",  "Q8_0", "Q4_0"};
  return type >= 1 && type <= static_cast<int>(std::size(kNames))
             ? kNames[type - 1]
             : absl::StrCat(type);
}

}  // namespace

absl::Status WrongType(const char* name, narrowmm_type type,
                       std::initializer_list<narrowmm_type> wanted) {
  return Invalid(name, " has the type ", TypeName(type), ", and here must be ",
                 absl::StrJoin(wanted, " or ", [](std::string* out, auto each) {
                   *out += TypeName(each);
                 }));
}

absl::StatusOr<FloatView> FloatsOf(const char* name,
                                   const narrowmm_matrix& matrix) {
  return WithView<const float, const Float16, const BFloat16>(
      name, matrix,
      [](auto view) { return absl::StatusOr<FloatView>(std::in_place, view); });
}

absl::StatusOr<Activation> ActivationOf(narrowmm_activation activation) {
  if (activation < NARROWMM_NO_ACTIVATION || activation > NARROWMM_GELU_TANH) {
    return Invalid("there is no activation ", activation);
  }
  return static_cast<Activation>(activation);
}

absl::StatusOr<QuantizedActivations> ActivationsOf(const narrowmm_blocks& x) {
  NARROWMM_ASSIGN_OR_RETURN(const auto codes,
                            ViewOf<const int8_t>("codes", x.codes));
  NARROWMM_ASSIGN_OR_RETURN(const auto scales,
                            ViewOf<const float>("scales", x.scales));
  NARROWMM_ASSIGN_OR_RETURN(const auto offsets,
                            ViewOf<const float>("offsets", x.offsets));
  return QuantizedActivations::View(codes, x.block, scales, offsets);
}

absl::StatusOr<Quantization> QuantizationOf(const narrowmm_quantization& rule) {
  // The reciprocal must not round as the host does. Both ends of it are in the
  // caller's memory, which keeps it within the mode.
  const internal::FloatMode mode;
  if ((rule.scale == 0) == (rule.multiplier == 0)) {
    return Invalid("a quantization must have either a scale or a multiplier");
  }
  if (rule.onnx != 0) {
    if (rule.scale == 0) {
      return Invalid("ONNX's rule takes a scale, not a multiplier");
    }
    return Quantization::Onnx(rule.scale, rule.zero_point);
  }
  return rule.scale != 0
             ? Quantization::FromScale(rule.scale, rule.zero_point)
             : Quantization::FromMultiplier(rule.multiplier, rule.zero_point);
}

}  // namespace narrowmm::c

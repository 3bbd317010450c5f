#include "narrowmm/recurrent/recurrent.h"

#include <cstddef>

#include "narrowmm/c/boundary.h"
#include "narrowmm/c/handles.h"
#include "narrowmm/c/operands.h"

namespace narrowmm::c {
namespace {

absl::StatusOr<MatrixView<const float>> In(const char* name,
                                           const narrowmm_matrix& matrix) {
  return ViewOf<const float>(name, matrix);
}

// Guard, for a `body` that takes the views of those three.
template <typename Body>
narrowmm_status Advance(const narrowmm_matrix& state,
                        const narrowmm_matrix& next_state,
                        const narrowmm_matrix& y, const Body& body) {
  return Guard([&]() -> absl::Status {
    NARROWMM_ASSIGN_OR_RETURN(const auto before, In("state", state));
    NARROWMM_ASSIGN_OR_RETURN(const auto after,
                              ViewOf<float>("next_state", next_state));
    NARROWMM_ASSIGN_OR_RETURN(const auto out, ViewOf<float>("y", y));
    return body(before, after, out);
  });
}

}  // namespace

extern "C" {

narrowmm_status narrowmm_causal_convolution(
    narrowmm_matrix x, narrowmm_matrix weights, const float* bias,
    size_t bias_count, narrowmm_matrix state, narrowmm_matrix next_state,
    narrowmm_matrix y, narrowmm_context* context) {
  return Advance(state, next_state, y, [&](auto... rest) -> absl::Status {
    NARROWMM_ASSIGN_OR_RETURN(const auto in, In("x", x));
    NARROWMM_ASSIGN_OR_RETURN(const auto taps, In("weights", weights));
    NARROWMM_ASSIGN_OR_RETURN(const auto first,
                              ListOf("bias", bias, bias_count));
    return CausalConvolution(in, taps, first, rest..., ValueOf(context));
  });
}

narrowmm_status narrowmm_gated_delta_rule(
    const narrowmm_delta_rule_inputs* inputs, narrowmm_matrix state,
    narrowmm_matrix next_state, narrowmm_matrix y, narrowmm_context* context) {
  return Advance(state, next_state, y, [&](auto... rest) -> absl::Status {
    NARROWMM_RETURN_IF_ERROR(NotNull("inputs", inputs));
    DeltaRuleInputs own;
    NARROWMM_ASSIGN_OR_RETURN(own.queries, In("queries", inputs->queries));
    NARROWMM_ASSIGN_OR_RETURN(own.keys, In("keys", inputs->keys));
    NARROWMM_ASSIGN_OR_RETURN(own.values, In("values", inputs->values));
    NARROWMM_ASSIGN_OR_RETURN(own.log_decays,
                              In("log_decays", inputs->log_decays));
    NARROWMM_ASSIGN_OR_RETURN(own.rates, In("rates", inputs->rates));
    return GatedDeltaRule(own, rest..., ValueOf(context));
  });
}

narrowmm_status narrowmm_selective_scan(const narrowmm_scan_inputs* inputs,
                                        narrowmm_matrix state,
                                        narrowmm_matrix next_state,
                                        narrowmm_matrix y,
                                        narrowmm_context* context) {
  return Advance(state, next_state, y, [&](auto... rest) -> absl::Status {
    NARROWMM_RETURN_IF_ERROR(NotNull("inputs", inputs));
    ScanInputs own;
    NARROWMM_ASSIGN_OR_RETURN(own.x, In("x", inputs->x));
    NARROWMM_ASSIGN_OR_RETURN(own.steps, In("steps", inputs->steps));
    NARROWMM_ASSIGN_OR_RETURN(own.a, In("a", inputs->a));
    NARROWMM_ASSIGN_OR_RETURN(own.b, In("b", inputs->b));
    NARROWMM_ASSIGN_OR_RETURN(own.c, In("c", inputs->c));
    return SelectiveScan(own, rest..., ValueOf(context));
  });
}

}  // extern "C"
}  // namespace narrowmm::c

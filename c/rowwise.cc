#include "narrowmm/rowwise/rowwise.h"

#include <cstddef>
#include <cstdint>

#include "narrowmm/c/boundary.h"
#include "narrowmm/c/handles.h"
#include "narrowmm/c/operands.h"
#include "narrowmm/rowwise/pointwise.h"

namespace narrowmm::c {
namespace {

// Guard, for a `body` that takes the views of x and y.
template <typename Body>
narrowmm_status Map(const narrowmm_matrix& x, const narrowmm_matrix& y,
                    const Body& body) {
  return Guard([&]() -> absl::Status {
    NARROWMM_ASSIGN_OR_RETURN(const auto in, ViewOf<const float>("x", x));
    NARROWMM_ASSIGN_OR_RETURN(const auto out, ViewOf<float>("y", y));
    return body(in, out);
  });
}

template <typename Body>
absl::Status WithGatedViews(const narrowmm_matrix& gate,
                            const narrowmm_matrix& up, const narrowmm_matrix& y,
                            const Body& body) {
  NARROWMM_ASSIGN_OR_RETURN(const auto in, ViewOf<const float>("gate", gate));
  NARROWMM_ASSIGN_OR_RETURN(const auto factors, ViewOf<const float>("up", up));
  NARROWMM_ASSIGN_OR_RETURN(const auto out, ViewOf<float>("y", y));
  return body(in, factors, out);
}

absl::StatusOr<NormOptions> NormOptionsOf(
    const narrowmm_norm_options* options) {
  NARROWMM_ASSIGN_OR_RETURN(const auto given, ReadOptions(options));
  NormOptions own;
  NARROWMM_ASSIGN_OR_RETURN(own.gains,
                            ListOf("gains", given.gains, given.gains_count));
  NARROWMM_ASSIGN_OR_RETURN(own.bias, BiasOf(given));
  own.epsilon = ValueOr(given.epsilon, own.epsilon);
  if (given.residual != nullptr) {
    NARROWMM_ASSIGN_OR_RETURN(own.residual,
                              ViewOf<const float>("residual", *given.residual));
  }
  if (given.sum != nullptr) {
    NARROWMM_ASSIGN_OR_RETURN(own.sum, ViewOf<float>("sum", *given.sum));
  }
  return own;
}

narrowmm_status Normalize(decltype(&RmsNorm) norm, const narrowmm_matrix& x,
                          const narrowmm_matrix& y,
                          const narrowmm_norm_options* options,
                          narrowmm_context* context) {
  return Map(x, y, [&](auto in, auto out) -> absl::Status {
    NARROWMM_ASSIGN_OR_RETURN(const auto own, NormOptionsOf(options));
    return norm(in, out, own, ValueOf(context));
  });
}

absl::StatusOr<RopeOptions> RopeOptionsOf(
    const narrowmm_rope_options* options) {
  NARROWMM_ASSIGN_OR_RETURN(
      const auto given,
      ReadOptions(options, offsetof(narrowmm_rope_options, first_rotated)));
  RopeOptions own;
  if (given.head_size != 0) own.head_size = given.head_size;
  if (given.rotated != 0) own.rotated = given.rotated;
  if (given.halves != 0) own.pairing = RopePairing::kHalves;
  own.base = ValueOr(given.base, own.base);
  NARROWMM_ASSIGN_OR_RETURN(own.frequency_factors,
                            ListOf("frequency_factors", given.frequency_factors,
                                   given.frequency_factors_count));
  own.first_rotated = given.first_rotated;
  own.stretch = ValueOr(given.stretch, own.stretch);
  own.magnitude = ValueOr(given.magnitude, own.magnitude);
  own.backward = given.backward != 0;
  if (const narrowmm_yarn* const yarn = given.yarn) {
    own.yarn = {yarn->original_context, yarn->beta_fast, yarn->beta_slow,
                yarn->truncate != 0, yarn->extrapolation};
  }
  if (given.sections == nullptr) return own;
  const auto& [pairs, layout] = *given.sections;
  if (layout < 0 || layout > NARROWMM_RESTARTING_SECTIONS) {
    return Invalid("there is no layout ", layout);
  }
  own.sections = {{pairs[0], pairs[1], pairs[2], pairs[3]},
                  static_cast<RopeSections::Layout>(layout)};
  return own;
}

}  // namespace

extern "C" {

narrowmm_status narrowmm_rms_norm(narrowmm_matrix x, narrowmm_matrix y,
                                  const narrowmm_norm_options* options,
                                  narrowmm_context* context) {
  return Normalize(RmsNorm, x, y, options, context);
}

narrowmm_status narrowmm_layer_norm(narrowmm_matrix x, narrowmm_matrix y,
                                    const narrowmm_norm_options* options,
                                    narrowmm_context* context) {
  return Normalize(LayerNorm, x, y, options, context);
}

narrowmm_status narrowmm_l2_norm(narrowmm_matrix x, narrowmm_matrix y,
                                 const narrowmm_norm_options* options,
                                 narrowmm_context* context) {
  return Normalize(L2Norm, x, y, options, context);
}

narrowmm_status narrowmm_softmax(narrowmm_matrix x, narrowmm_matrix y,
                                 narrowmm_context* context) {
  return Map(x, y, [&](auto in, auto out) {
    return Softmax(in, out, ValueOf(context));
  });
}

narrowmm_status narrowmm_log_softmax(narrowmm_matrix x, narrowmm_matrix y,
                                     narrowmm_context* context) {
  return Map(x, y, [&](auto in, auto out) {
    return LogSoftmax(in, out, ValueOf(context));
  });
}

narrowmm_status narrowmm_activate(narrowmm_activation activation,
                                  narrowmm_matrix x, narrowmm_matrix y,
                                  narrowmm_context* context) {
  return Map(x, y, [&](auto in, auto out) -> absl::Status {
    NARROWMM_ASSIGN_OR_RETURN(const auto own, ActivationOf(activation));
    return Activate(own, in, out, ValueOf(context));
  });
}

narrowmm_status narrowmm_activate_gated(narrowmm_activation activation,
                                        narrowmm_matrix gate,
                                        narrowmm_matrix up, narrowmm_matrix y,
                                        narrowmm_context* context) {
  return Guard([&]() -> absl::Status {
    NARROWMM_ASSIGN_OR_RETURN(const auto own, ActivationOf(activation));
    return WithGatedViews(gate, up, y, [&](auto... views) {
      return ActivateGated(own, views..., ValueOf(context));
    });
  });
}

narrowmm_status narrowmm_apply(narrowmm_function function, narrowmm_matrix x,
                               narrowmm_matrix y, narrowmm_context* context) {
  return Map(x, y, [&](auto in, auto out) {
    return Apply(static_cast<Function>(function), in, out, ValueOf(context));
  });
}

narrowmm_status narrowmm_scale_and_shift(narrowmm_matrix x, float scale,
                                         float shift, narrowmm_matrix y,
                                         narrowmm_context* context) {
  return Map(x, y, [&](auto in, auto out) {
    return ScaleAndShift(in, scale, shift, out, ValueOf(context));
  });
}

narrowmm_status narrowmm_xielu(narrowmm_matrix x, float positive,
                               float negative, float beta, float epsilon,
                               narrowmm_matrix y, narrowmm_context* context) {
  return Map(x, y, [&](auto in, auto out) {
    return Xielu(in, {positive, negative, beta, epsilon}, out,
                 ValueOf(context));
  });
}

narrowmm_status narrowmm_clamped_swiglu(narrowmm_matrix gate,
                                        narrowmm_matrix up, float limit,
                                        float alpha, float offset,
                                        narrowmm_matrix y,
                                        narrowmm_context* context) {
  return Guard([&] {
    return WithGatedViews(gate, up, y, [&](auto in, auto factors, auto out) {
      return ClampedSwiglu(in, factors, {limit, alpha, offset}, out,
                           ValueOf(context));
    });
  });
}

narrowmm_status narrowmm_top_k(narrowmm_matrix x, int32_t ascending,
                               narrowmm_matrix columns,
                               narrowmm_context* context) {
  return Guard([&]() -> absl::Status {
    NARROWMM_ASSIGN_OR_RETURN(const auto in, ViewOf<const float>("x", x));
    NARROWMM_ASSIGN_OR_RETURN(const auto out,
                              ViewOf<int32_t>("columns", columns));
    return TopK(in,
                ascending != 0 ? SortOrder::kAscending : SortOrder::kDescending,
                out, ValueOf(context));
  });
}

narrowmm_status narrowmm_rope(narrowmm_matrix x, const int32_t* positions,
                              size_t count, narrowmm_matrix y,
                              const narrowmm_rope_options* options,
                              narrowmm_context* context) {
  return Map(x, y, [&](auto in, auto out) -> absl::Status {
    NARROWMM_ASSIGN_OR_RETURN(const auto each,
                              SpanOf("positions", positions, count));
    NARROWMM_ASSIGN_OR_RETURN(const auto own, RopeOptionsOf(options));
    return Rope(in, each, out, own, ValueOf(context));
  });
}

}  // extern "C"
}  // namespace narrowmm::c

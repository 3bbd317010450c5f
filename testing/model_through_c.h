// The part of the C++ interface that model_jobs.cc and layer_jobs.cc call, made
// of calls to the C one.

#ifndef NARROWMM_TESTING_MODEL_THROUGH_C_H_
#define NARROWMM_TESTING_MODEL_THROUGH_C_H_

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "narrowmm/testing/through_c.h"

namespace narrowmm::test::through_c {

using In = MatrixView<const float>;
using Out = MatrixView<float>;

template <typename T>
const T* AddressOrNull(const std::optional<T>& value) {
  return value.has_value() ? &*value : nullptr;
}

// Runs function(arguments..., a context).
template <typename Function, typename... Arguments>
absl::Status RunWith(const Context* context, Function function,
                     const Arguments&... arguments) {
  return Run(context,
             [&](narrowmm_context* c) { return function(arguments..., c); });
}

inline absl::Status Normalize(decltype(narrowmm_rms_norm) norm, In x, Out y,
                              const NormOptions& options, Context* context) {
  const narrowmm_matrix residual = MatrixOf(options.residual.value_or(In()));
  const narrowmm_matrix sum = MatrixOf(options.sum.value_or(Out()));
  const narrowmm_norm_options own = {sizeof(own),
                                     DataOrNull(options.gains),
                                     options.gains.size(),
                                     DataOrNull(options.bias),
                                     options.bias.size(),
                                     &options.epsilon,
                                     options.residual ? &residual : nullptr,
                                     options.sum ? &sum : nullptr};
  return RunWith(context, norm, MatrixOf(x), MatrixOf(y), &own);
}

inline absl::Status RmsNorm(In x, Out y, const NormOptions& options,
                            Context* context) {
  return Normalize(narrowmm_rms_norm, x, y, options, context);
}

inline absl::Status LayerNorm(In x, Out y, const NormOptions& options,
                              Context* context) {
  return Normalize(narrowmm_layer_norm, x, y, options, context);
}

inline absl::Status L2Norm(In x, Out y, const NormOptions& options,
                           Context* context) {
  return Normalize(narrowmm_l2_norm, x, y, options, context);
}

inline absl::Status Softmax(In x, Out y, Context* context) {
  return RunWith(context, narrowmm_softmax, MatrixOf(x), MatrixOf(y));
}

inline absl::Status LogSoftmax(In x, Out y, Context* context) {
  return RunWith(context, narrowmm_log_softmax, MatrixOf(x), MatrixOf(y));
}

inline narrowmm_activation ToC(Activation activation) {
  return static_cast<narrowmm_activation>(activation);
}

inline absl::Status Activate(Activation activation, In x, Out y,
                             Context* context) {
  return RunWith(context, narrowmm_activate, ToC(activation), MatrixOf(x),
                 MatrixOf(y));
}

inline absl::Status ActivateGated(Activation activation, In gate, In up, Out y,
                                  Context* context) {
  return RunWith(context, narrowmm_activate_gated, ToC(activation),
                 MatrixOf(gate), MatrixOf(up), MatrixOf(y));
}

inline absl::Status Apply(Function function, In x, Out y, Context* context) {
  return RunWith(context, narrowmm_apply,
                 static_cast<narrowmm_function>(function), MatrixOf(x),
                 MatrixOf(y));
}

inline absl::Status ScaleAndShift(In x, float scale, float shift, Out y,
                                  Context* context) {
  return RunWith(context, narrowmm_scale_and_shift, MatrixOf(x), scale, shift,
                 MatrixOf(y));
}

inline absl::Status Xielu(In x, const XieluParameters& p, Out y,
                          Context* context) {
  return RunWith(context, narrowmm_xielu, MatrixOf(x), p.positive, p.negative,
                 p.beta, p.epsilon, MatrixOf(y));
}

inline absl::Status ClampedSwiglu(In gate, In up, const SwigluParameters& p,
                                  Out y, Context* context) {
  return RunWith(context, narrowmm_clamped_swiglu, MatrixOf(gate), MatrixOf(up),
                 p.limit, p.alpha, p.offset, MatrixOf(y));
}

inline absl::Status TopK(In x, SortOrder order, MatrixView<int32_t> columns,
                         Context* context) {
  return RunWith(context, narrowmm_top_k, MatrixOf(x),
                 order == SortOrder::kAscending, MatrixOf(columns));
}

template <typename Stored>
absl::Status MatMulUnpacked(In x, MatrixView<const Stored> weights, Out y,
                            Context* context) {
  return RunWith(context, narrowmm_matmul_unpacked, MatrixOf(x),
                 MatrixOf(weights), MatrixOf(y));
}

inline absl::Status CausalConvolution(In x, In weights,
                                      absl::Span<const float> bias, In state,
                                      Out next, Out y, Context* context) {
  return RunWith(context, narrowmm_causal_convolution, MatrixOf(x),
                 MatrixOf(weights), DataOrNull(bias), bias.size(),
                 MatrixOf(state), MatrixOf(next), MatrixOf(y));
}

inline absl::Status GatedDeltaRule(const DeltaRuleInputs& in, In state,
                                   Out next, Out y, Context* context) {
  const narrowmm_delta_rule_inputs own = {
      MatrixOf(in.queries), MatrixOf(in.keys), MatrixOf(in.values),
      MatrixOf(in.log_decays), MatrixOf(in.rates)};
  return RunWith(context, narrowmm_gated_delta_rule, &own, MatrixOf(state),
                 MatrixOf(next), MatrixOf(y));
}

inline absl::Status SelectiveScan(const ScanInputs& in, In state, Out next,
                                  Out y, Context* context) {
  const narrowmm_scan_inputs own = {MatrixOf(in.x), MatrixOf(in.steps),
                                    MatrixOf(in.a), MatrixOf(in.b),
                                    MatrixOf(in.c)};
  return RunWith(context, narrowmm_selective_scan, &own, MatrixOf(state),
                 MatrixOf(next), MatrixOf(y));
}

inline absl::Status Rope(In x, absl::Span<const int32_t> positions, Out y,
                         const RopeOptions& options, Context* context) {
  const Yarn given = options.yarn.value_or(Yarn());
  const narrowmm_yarn yarn = {given.original_context, given.beta_fast,
                              given.beta_slow, given.truncate,
                              given.extrapolation};
  const auto [pairs, layout] = options.sections.value_or(RopeSections());
  const narrowmm_rope_sections sections = {
      {pairs[0], pairs[1], pairs[2], pairs[3]}, layout};
  const narrowmm_rope_options own = {sizeof(own),
                                     options.head_size.value_or(0),
                                     options.rotated.value_or(0),
                                     options.pairing == RopePairing::kHalves,
                                     &options.base,
                                     DataOrNull(options.frequency_factors),
                                     options.frequency_factors.size(),
                                     options.first_rotated,
                                     &options.stretch,
                                     options.yarn ? &yarn : nullptr,
                                     &options.magnitude,
                                     options.sections ? &sections : nullptr,
                                     options.backward};
  return RunWith(context, narrowmm_rope, MatrixOf(x), positions.data(),
                 positions.size(), MatrixOf(y), &own);
}

inline narrowmm_type ToC(KvType type) {
  constexpr narrowmm_type kTypes[] = {NARROWMM_F16, NARROWMM_BF16, NARROWMM_F32,
                                      NARROWMM_Q8_0, NARROWMM_Q4_0};
  return kTypes[static_cast<int>(type)];
}

inline absl::Status EncodeKv(In x, KvType type, MatrixView<uint8_t> rows,
                             Context* context) {
  return RunWith(context, narrowmm_encode_kv, MatrixOf(x), ToC(type),
                 MatrixOf(rows));
}

struct KvCache {
  static absl::StatusOr<KvCache> Allocate(const KvShape& shape) {
    KvCache cache;
    absl::Status status = Run(nullptr, [&](narrowmm_context*) {
      return narrowmm_kv_cache_create_as(
          {shape.heads, shape.head_size, shape.capacity},
          {ToC(shape.type), shape.value_size}, cache.handle.out());
    });
    if (!status.ok()) return status;
    return cache;
  }

  absl::Status Append(In keys, In values, Context* context) const {
    return RunWith(context, narrowmm_kv_cache_append, handle, MatrixOf(keys),
                   MatrixOf(values));
  }

  Owned<narrowmm_kv_cache> handle;
};

// It points into `options` and `mask`.
inline narrowmm_attention_options ToC(const AttentionOptions& options,
                                      narrowmm_matrix& mask) {
  narrowmm_attention_options own = {sizeof(own),
                                    !options.causal,
                                    options.window.value_or(0),
                                    DataOrNull(options.lengths),
                                    options.lengths.size(),
                                    AddressOrNull(options.first_position),
                                    AddressOrNull(options.scale),
                                    AddressOrNull(options.soft_cap),
                                    DataOrNull(options.sinks),
                                    options.sinks.size(),
                                    /*mask=*/nullptr,
                                    /*mask_heads=*/0,
                                    /*mask_head_stride=*/0,
                                    /*slopes=*/nullptr,
                                    /*slopes_count=*/0,
                                    options.order == KeyOrder::kByContent};
  if (!options.mask.has_value()) return own;
  mask = std::visit([](auto view) { return MatrixOf(view); },
                    options.mask->biases);
  own.mask = &mask;
  own.mask_heads = options.mask->heads;
  own.mask_head_stride = options.mask->head_stride;
  own.slopes = DataOrNull(options.slopes);
  own.slopes_count = options.slopes.size();
  return own;
}

inline absl::Status Attend(In queries, const KvCache& cache, Out out,
                           const AttentionOptions& options, Context* context) {
  narrowmm_matrix mask;
  const narrowmm_attention_options own = ToC(options, mask);
  return RunWith(context, narrowmm_attend, MatrixOf(queries), cache.handle,
                 MatrixOf(out), &own);
}

inline absl::Status Attend(In queries, const HostCache& cache,
                           absl::Span<const KvSequence> sequences, Out out,
                           const AttentionOptions& options, Context* context) {
  const auto rows_of = [](const KvRows& rows) {
    return narrowmm_kv_rows{rows.data,       ToC(rows.type),   rows.head_size,
                            rows.row_stride, rows.head_stride, rows.page_stride,
                            rows.transposed};
  };
  const narrowmm_host_cache host = {rows_of(cache.keys), rows_of(cache.values),
                                    cache.heads, cache.rows, cache.page_size};
  std::vector<narrowmm_kv_sequence> all;
  for (const KvSequence& one : sequences) {
    all.push_back({one.queries, one.keys, DataOrNull(one.pages),
                   one.pages.size(), one.first_row});
  }
  narrowmm_matrix mask;
  const narrowmm_attention_options own = ToC(options, mask);
  return RunWith(context, narrowmm_attend_host, MatrixOf(queries), &host,
                 all.data(), all.size(), MatrixOf(out), &own);
}

}  // namespace narrowmm::test::through_c

#endif  // NARROWMM_TESTING_MODEL_THROUGH_C_H_

#include "narrowmm/experts/experts.h"

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "narrowmm/c/boundary.h"
#include "narrowmm/c/handles.h"
#include "narrowmm/c/matmul_options.h"
#include "narrowmm/c/operands.h"

namespace narrowmm::c {
namespace {

template <typename Rows>
absl::Status Multiply(const absl::StatusOr<Rows>& x,
                      const narrowmm_experts* experts,
                      const narrowmm_matrix& chosen, const narrowmm_matrix& y,
                      const narrowmm_matmul_options* options,
                      narrowmm_context* context) {
  NARROWMM_RETURN_IF_ERROR(x.status());
  NARROWMM_RETURN_IF_ERROR(NotNull("experts", experts));
  NARROWMM_ASSIGN_OR_RETURN(const auto indices,
                            ViewOf<const int32_t>("chosen", chosen));
  NARROWMM_ASSIGN_OR_RETURN(const auto out, OutputOf(y, options));
  NARROWMM_ASSIGN_OR_RETURN(const auto own,
                            std::is_same_v<Rows, QuantizedActivations>
                                ? OptionsForBlocks(options)
                                : OptionsOf(options));
  return MatMulExperts(*x, experts->value, indices, out, own, ValueOf(context));
}

}  // namespace

extern "C" {

narrowmm_status narrowmm_experts_create(const narrowmm_weights* const* weights,
                                        size_t count,
                                        narrowmm_experts** experts) {
  return Create(experts, [&]() -> absl::StatusOr<std::vector<DenseWeights>> {
    NARROWMM_RETURN_IF_ERROR(SpanOf("weights", weights, count).status());
    std::vector<DenseWeights> views(count);
    for (size_t i = 0; i < count; ++i) {
      if (weights[i] != nullptr) views[i] = weights[i]->value;
    }
    return views;
  });
}

size_t narrowmm_experts_count(const narrowmm_experts* experts) {
  return experts != nullptr ? experts->value.size() : 0;
}

narrowmm_bytes narrowmm_experts_bytes(const narrowmm_experts* experts,
                                      size_t index) {
  return BytesOf(index < narrowmm_experts_count(experts)
                     ? experts->value[index].bytes()
                     : absl::string_view());
}

void narrowmm_experts_destroy(narrowmm_experts* experts) { delete experts; }

narrowmm_status narrowmm_matmul_experts(narrowmm_matrix x,
                                        const narrowmm_experts* experts,
                                        narrowmm_matrix chosen,
                                        narrowmm_matrix y,
                                        const narrowmm_matmul_options* options,
                                        narrowmm_context* context) {
  return Guard([&] {
    return Multiply(FloatsOf("x", x), experts, chosen, y, options, context);
  });
}

narrowmm_status narrowmm_matmul_experts_blocks(
    narrowmm_blocks x, const narrowmm_experts* experts, narrowmm_matrix chosen,
    narrowmm_matrix y, const narrowmm_matmul_options* options,
    narrowmm_context* context) {
  return Guard([&] {
    return Multiply(ActivationsOf(x), experts, chosen, y, options, context);
  });
}

narrowmm_status narrowmm_experts_scratch_bytes(
    int64_t rows, const narrowmm_experts* experts,
    const narrowmm_matmul_options* options, const narrowmm_context* context,
    size_t* bytes) {
  return Store("bytes", bytes, [&]() -> absl::StatusOr<size_t> {
    NARROWMM_RETURN_IF_ERROR(NotNull("experts", experts));
    NARROWMM_ASSIGN_OR_RETURN(const auto own, OptionsOf(options));
    return ExpertsScratchBytes(rows, experts->value, own, ValueOf(context));
  });
}

}  // extern "C"
}  // namespace narrowmm::c

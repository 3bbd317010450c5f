// DSV4_HC_PRE: each token's weighted sum of its residual streams.

#include <cstdint>
#include <numeric>
#include <optional>
#include <vector>

#include "narrowmm/base/status.h"
#include "narrowmm/llama_cpp/ops/ops.h"
#include "narrowmm/llama_cpp/tensors.h"
#include "narrowmm/spmm/spmm.h"

namespace narrowmm::llama_cpp {
namespace {

// The weights are a sparse matrix of one full row, since that product alone has
// its dense operand by rows.
absl::Status MixStreams(const Thread& thread, const Node& node) {
  const Node& streams = *node.src[0];
  const auto count = static_cast<int32_t>(streams.ne[1]);
  const int32_t offsets[] = {0, count};
  std::vector<int32_t> columns(count);
  std::iota(columns.begin(), columns.end(), 0);
  const Part own = thread.PartOf(streams.ne[2]);
  for (int64_t token = own.first; token < own.end(); ++token) {
    const CsrView<int32_t> weights = {
        1, count, offsets, columns,
        absl::MakeSpan(At<const float>(*node.src[1], 0, token), count)};
    NARROWMM_RETURN_IF_ERROR(
        MatMul(weights, MatrixOf<const float>(streams, token),
               MatrixOf<float>(node).Rows(token, 1), {}, OwnContext()));
  }
  return absl::OkStatus();
}

}  // namespace

MaybeStep StreamsStep(const Node& node) {
  const bool is_gated = node.op_params[1] != 0;
  if (is_gated || Parameter(node, 0) != 1 || !HasMatrices(*node.src[0]) ||
      !IsDense(*node.src[1], 1) || !HasMatrices(node)) {
    return std::nullopt;
  }
  return SimpleStep(
      node, SourcesOf(node), ElementsOf(*node.src[0]),
      [&node](const Thread& thread) { return MixStreams(thread, node); });
}

}  // namespace narrowmm::llama_cpp

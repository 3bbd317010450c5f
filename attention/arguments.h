// The arguments of Attend, and their checks.

#ifndef NARROWMM_ATTENTION_ARGUMENTS_H_
#define NARROWMM_ATTENTION_ARGUMENTS_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "narrowmm/attention/formats.h"
#include "narrowmm/attention/host_cache.h"
#include "narrowmm/attention/options.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/internal/runtime/call.h"

namespace narrowmm::internal {

struct HeadSizes {
  int64_t heads;  // Of the cache.
  int64_t keys;
  int64_t values;
};

// All but the cache, once it has passed.
struct AttentionArguments {
  int64_t query_heads() const { return sizes.heads * group; }
  float SinkOf(int64_t head) const {
    return options.sinks.empty() ? -__builtin_inff() : options.sinks[head];
  }
  float SlopeOf(int64_t head) const {
    return options.slopes.empty() ? 1 : options.slopes[head];
  }

  MatrixView<const float> queries;
  MatrixView<float> out;
  const AttentionOptions& options;
  HeadSizes sizes;
  int64_t group;  // How many of a query's heads share one of the cache's.
  float scale;
  MaskRows mask;
};

absl::Status CheckQueryHeads(int64_t query_heads, int64_t cache_heads);

// `sizes` and `sequences` are sound in themselves, and `stored` is the memory
// of the cache.
absl::StatusOr<AttentionArguments> CheckArguments(
    const Call& call, MatrixView<const float> queries, const HeadSizes& sizes,
    absl::Span<const KvSequence> sequences, absl::Span<const Operand> stored,
    MatrixView<float> out, const AttentionOptions& options);

}  // namespace narrowmm::internal

#endif  // NARROWMM_ATTENTION_ARGUMENTS_H_

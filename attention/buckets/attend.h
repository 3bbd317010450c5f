// Attention over keys and values that are stored as plain rows. key_order.h and
// kernel.h have the arithmetic.

#ifndef NARROWMM_ATTENTION_BUCKETS_ATTEND_H_
#define NARROWMM_ATTENTION_BUCKETS_ATTEND_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "narrowmm/attention/arguments.h"
#include "narrowmm/attention/host_cache.h"
#include "narrowmm/internal/runtime/call.h"

namespace narrowmm::internal {

// `cache` is what CheckHostCache gave.
absl::Status AttendInBuckets(Call& call, const AttentionArguments& arguments,
                             const HostCache& cache,
                             absl::Span<const KvSequence> sequences);

// It is enough for fewer tokens, keys or threads too.
size_t ScratchForBuckets(int64_t group, const HostCache& cache,
                         absl::Span<const KvSequence> sequences,
                         int concurrency);

}  // namespace narrowmm::internal

#endif  // NARROWMM_ATTENTION_BUCKETS_ATTEND_H_

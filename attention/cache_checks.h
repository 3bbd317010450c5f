// The checks of what describes a cache.

#ifndef NARROWMM_ATTENTION_CACHE_CHECKS_H_
#define NARROWMM_ATTENTION_CACHE_CHECKS_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "narrowmm/attention/host_cache.h"
#include "narrowmm/attention/options.h"
#include "narrowmm/internal/runtime/validate.h"

namespace narrowmm::internal {

constexpr int64_t kMostCacheHeads = 1 << 16;
constexpr int64_t kMostCacheRows = int64_t{1} << 31;

// `name` is of something that a cache has.
absl::Status CheckCacheRange(const char* name, int64_t value, int64_t min,
                             int64_t max);

// Checks the type, and that `size` is whole blocks of it. `name` is the size's.
absl::Status CheckBlocks(const char* name, KvType type, int64_t size);

// The same, and that a head may have that size.
absl::Status CheckHead(const char* name, KvType type, int64_t size);

// All that the size of the scratch depends on.
absl::Status CheckCacheSizes(const HostCache& cache,
                             absl::Span<const KvSequence> sequences);

// Checks everything. The result has its row and head strides filled in.
absl::StatusOr<HostCache> CheckHostCache(const HostCache& cache,
                                         absl::Span<const KvSequence> sequences,
                                         KeyOrder order);

// The memory of the keys or values of such a result.
Operand MemoryOf(const char* name, const KvRows& rows, const HostCache& cache);

}  // namespace narrowmm::internal

#endif  // NARROWMM_ATTENTION_CACHE_CHECKS_H_

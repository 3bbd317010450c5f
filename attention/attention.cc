#include "narrowmm/attention/attention.h"

#include <cstddef>
#include <cstdint>

#include "narrowmm/attention/arguments.h"
#include "narrowmm/attention/buckets/attend.h"
#include "narrowmm/attention/cache_checks.h"
#include "narrowmm/attention/kv_layout.h"
#include "narrowmm/attention/splits/attend.h"
#include "narrowmm/base/status.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/validate.h"

namespace narrowmm {

using internal::AttentionArguments;
using internal::Call;
using internal::CheckArguments;
using internal::MemoryOf;

absl::Status Attend(MatrixView<const float> queries, const KvCache& cache,
                    MatrixView<float> out, const AttentionOptions& options,
                    Context* context) {
  const KvShape& shape = cache.shape();
  NARROWMM_RETURN_IF_ERROR(KvCache::BytesFor(shape).status());
  NARROWMM_RETURN_IF_ERROR(internal::CheckMatrix({"queries", queries}));
  const KvSequence sequence = {queries.rows(), cache.length()};
  if (!internal::IsInSplits(shape)) {
    return Attend(queries,
                  internal::RowsOf(shape, cache.bytes().data(), cache.length()),
                  {sequence}, out, options, context);
  }
  Call call(context, Call::kShareable);
  NARROWMM_ASSIGN_OR_RETURN(
      const AttentionArguments arguments,
      CheckArguments(call, queries,
                     {shape.heads, shape.head_size, shape.head_size},
                     {sequence}, {{"the cache", cache.bytes()}}, out, options));
  if (options.order != KeyOrder::kAsListed) {
    return Invalid("an fp16 KvCache cannot be ordered by content");
  }
  return AttendInSplits(call, arguments, cache.bytes().data(), cache.length());
}

absl::Status Attend(MatrixView<const float> queries, const HostCache& cache,
                    absl::Span<const KvSequence> sequences,
                    MatrixView<float> out, const AttentionOptions& options,
                    Context* context) {
  Call call(context, Call::kShareable);
  NARROWMM_ASSIGN_OR_RETURN(
      const HostCache whole,
      internal::CheckHostCache(cache, sequences, options.order));
  NARROWMM_ASSIGN_OR_RETURN(
      const AttentionArguments arguments,
      CheckArguments(
          call, queries,
          {cache.heads, cache.keys.head_size, cache.values.head_size},
          sequences,
          {MemoryOf("the keys", whole.keys, whole),
           MemoryOf("the values", whole.values, whole)},
          out, options));
  return AttendInBuckets(call, arguments, whole, sequences);
}

absl::StatusOr<size_t> AttentionScratchBytes(int64_t rows, int64_t query_heads,
                                             const KvShape& shape,
                                             const Context* context) {
  NARROWMM_RETURN_IF_ERROR(KvCache::BytesFor(shape).status());
  NARROWMM_RETURN_IF_ERROR(internal::CheckQueryHeads(query_heads, shape.heads));
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckSizes("queries", rows, query_heads * shape.head_size));
  if (!internal::IsInSplits(shape)) {
    return AttentionScratchBytes(query_heads,
                                 internal::RowsOf(shape, nullptr, 0),
                                 {{rows, shape.capacity}}, context);
  }
  return internal::LentBytes(internal::ScratchForSplits(
      rows, query_heads / shape.heads,
      {shape.heads, shape.head_size, shape.head_size}, shape.capacity,
      context));
}

absl::StatusOr<size_t> AttentionScratchBytes(
    int64_t query_heads, const HostCache& cache,
    absl::Span<const KvSequence> sequences, const Context* context) {
  NARROWMM_RETURN_IF_ERROR(internal::CheckCacheSizes(cache, sequences));
  NARROWMM_RETURN_IF_ERROR(internal::CheckQueryHeads(query_heads, cache.heads));
  return internal::LentBytes(
      internal::ScratchForBuckets(query_heads / cache.heads, cache, sequences,
                                  internal::Concurrency(context)));
}

}  // namespace narrowmm

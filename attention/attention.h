// Scaled dot-product attention of f32 queries, over a KvCache or over keys and
// values in the caller's own memory.
//
// A query's result depends on that query, its position, the options and the
// keys and values that it sees. It has the same bits in a prompt, in a chunk of
// any size and alone, on any CPU, and with any executor or ThreadShare.

#ifndef NARROWMM_ATTENTION_ATTENTION_H_
#define NARROWMM_ATTENTION_ATTENTION_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "narrowmm/attention/host_cache.h"  // IWYU pragma: export
#include "narrowmm/attention/kv_cache.h"    // IWYU pragma: export
#include "narrowmm/attention/options.h"     // IWYU pragma: export
#include "narrowmm/base/context.h"
#include "narrowmm/base/matrix.h"

namespace narrowmm {

// out = softmax(scores) * values, for each head of each query.
//
// `queries` has a row for each token, head after head. Its heads are a multiple
// of the cache's, and each run of that many shares one head of the cache. `out`
// has as many rows and heads, of the values' size. If the sizes are equal it
// may be the same matrix, and otherwise shares no element with any input. An
// error leaves it untouched.
//
// A query that sees no key gives zeros. A NaN or an infinity reaches only the
// queries that see it. For quantized keys, each head of a query is rounded to
// 16 bits. docs/numerics.md has the errors.
absl::Status Attend(MatrixView<const float> queries, const KvCache& cache,
                    MatrixView<float> out, const AttentionOptions& options = {},
                    Context* context = nullptr);

// The same for any number of sequences, whose queries follow each other. A row
// that the mask hides from all of its sequence's queries is never read, unless
// the values are transposed.
absl::Status Attend(MatrixView<const float> queries, const HostCache& cache,
                    absl::Span<const KvSequence> sequences,
                    MatrixView<float> out, const AttentionOptions& options = {},
                    Context* context = nullptr);

// Rounds each row of x to `type`, for a HostCache. A row of `rows` has just the
// bytes that this takes, and is aligned as KvRows says. A value that is too
// large for the type becomes infinite, or makes its whole block NaN.
absl::Status EncodeKv(MatrixView<const float> x, KvType type,
                      MatrixView<uint8_t> rows, Context* context = nullptr);

// How much memory to lend `context` for any call of up to `rows` queries, with
// that many heads, on a cache of this shape.
absl::StatusOr<size_t> AttentionScratchBytes(int64_t rows, int64_t query_heads,
                                             const KvShape& shape,
                                             const Context* context = nullptr);

// The same for a call with these sizes, any options, and up to the context's
// number of threads. It reads neither the cache nor the lists of pages.
absl::StatusOr<size_t> AttentionScratchBytes(
    int64_t query_heads, const HostCache& cache,
    absl::Span<const KvSequence> sequences, const Context* context = nullptr);

}  // namespace narrowmm

#endif  // NARROWMM_ATTENTION_ATTENTION_H_

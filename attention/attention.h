// Scaled dot-product attention of f32 queries over a KvCache.
//
// A query's result depends on that query, its position, the options and the
// keys and values that it sees. It has the same bits in a prompt, in a chunk of
// any size and alone, on any CPU and with any executor.

#ifndef NARROWMM_ATTENTION_ATTENTION_H_
#define NARROWMM_ATTENTION_ATTENTION_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "narrowmm/attention/kv_cache.h"  // IWYU pragma: export
#include "narrowmm/base/context.h"
#include "narrowmm/base/matrix.h"

namespace narrowmm {

// A key's position is its index in the cache. A query sees the keys that
// `causal`, `window` and `lengths` all allow.
struct AttentionOptions {
  // Whether a query sees no key past its own position.
  bool causal = true;
  // It sees only keys less than this far from its position. With `causal`, that
  // makes `window` keys, its own included.
  std::optional<int64_t> window = std::nullopt;
  // It sees only that many keys from the start; the rest are padding. Empty,
  // one for all queries, or one for each.
  absl::Span<const int64_t> lengths = {};
  // That of the first query; the others follow. Unless it is set, the queries
  // are those of the cache's last tokens.
  std::optional<int64_t> first_position = std::nullopt;

  // score = scale * (query . key), by default with 1 / sqrt(head size).
  std::optional<float> scale = std::nullopt;
  // Replaces each score by soft_cap * tanh(score / soft_cap).
  std::optional<float> soft_cap = std::nullopt;
  // Empty, or for each head of the queries one more score, which joins the
  // softmax as it is and has no value.
  absl::Span<const float> sinks = {};
};

// out = softmax(scores) * values, for each head of each query.
//
// `queries` has a row for each token, head after head. Its heads are a multiple
// of the cache's, and each run of that many shares one head of the cache. `out`
// has the same shape. It may be the same matrix, and otherwise shares no
// element with any input. An error leaves it untouched.
//
// A query that sees no key gives zeros. A NaN or an infinity reaches only the
// queries that see it. docs/numerics.md has the error.
absl::Status Attend(MatrixView<const float> queries, const KvCache& cache,
                    MatrixView<float> out, const AttentionOptions& options = {},
                    Context* context = nullptr);

// How much memory to lend `context` for any call of up to `rows` queries, with
// that many heads, on a cache of this shape. Past a few hundred queries, and a
// few thousand tokens for each thread, it does not grow.
absl::StatusOr<size_t> AttentionScratchBytes(int64_t rows, int64_t query_heads,
                                             const KvShape& shape,
                                             const Context* context = nullptr);

}  // namespace narrowmm

#endif  // NARROWMM_ATTENTION_ATTENTION_H_

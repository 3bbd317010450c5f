#ifndef NARROWMM_ATTENTION_OPTIONS_H_
#define NARROWMM_ATTENTION_OPTIONS_H_

#include <cstdint>
#include <optional>
#include <variant>

#include "absl/types/span.h"
#include "narrowmm/base/float16.h"
#include "narrowmm/base/matrix.h"

namespace narrowmm {

// What is added to each score. -Inf hides the key from that query.
struct AttentionMask {
  // A row for each query, and a column for each key of the longest sequence.
  std::variant<MatrixView<const float>, MatrixView<const Float16>,
               MatrixView<const BFloat16>>
      biases;
  // There are so many such matrices, and the queries' head h takes number
  // h % heads. It divides the number of those heads.
  int64_t heads = 1;
  // Elements from one matrix to the next. With 0, they follow each other.
  int64_t head_stride = 0;
};

// The order in which a query sums its keys, which decides the last bits.
enum class KeyOrder {
  // That of their positions.
  kAsListed,
  // One that follows from the stored bytes. The bits then depend only on which
  // keys, values and biases the query sees, wherever they lie and whatever is
  // hidden between them. It is for hosts that put a token in any free row, and
  // costs a sort in each call. An fp16 KvCache refuses it.
  kByContent,
};

// A key's position is its index in its sequence. A query sees the keys that
// `causal`, `window`, `lengths` and `mask` all allow.
struct AttentionOptions {
  // Whether a query sees no key past its own position.
  bool causal = true;
  // It sees only keys less than this far from its position. With `causal`, that
  // makes `window` keys, its own included.
  std::optional<int64_t> window = std::nullopt;
  // It sees only that many keys from the start; the rest are padding. Empty,
  // one for all queries, or one for each.
  absl::Span<const int64_t> lengths = {};
  // That of each sequence's first query; the others follow. Unless it is set,
  // the queries are those of the sequence's last tokens.
  std::optional<int64_t> first_position = std::nullopt;

  // score = scale * (query . key), by default with 1 / sqrt(head size).
  std::optional<float> scale = std::nullopt;
  // Replaces each score by soft_cap * tanh(score / soft_cap).
  std::optional<float> soft_cap = std::nullopt;
  // Empty, or for each head of the queries one more score, which joins the
  // softmax as it is and has no value.
  absl::Span<const float> sinks = {};

  // Is added after the soft cap.
  std::optional<AttentionMask> mask = std::nullopt;
  // Empty, or for each head of the queries a finite factor for the mask's
  // biases, as in ALiBi. What the mask hides stays hidden.
  absl::Span<const float> slopes = {};

  KeyOrder order = KeyOrder::kAsListed;
};

}  // namespace narrowmm

#endif  // NARROWMM_ATTENTION_OPTIONS_H_

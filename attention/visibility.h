// Which keys of a sequence each of its queries may see, by their positions.

#ifndef NARROWMM_ATTENTION_VISIBILITY_H_
#define NARROWMM_ATTENTION_VISIBILITY_H_

#include <algorithm>
#include <cstdint>

#include "absl/types/span.h"
#include "narrowmm/attention/options.h"
#include "narrowmm/internal/runtime/sizes.h"

namespace narrowmm::internal {

// The options have passed their checks. Ranges may end before they begin.
class Visibility {
 public:
  // `queries` are the sequence's among those of the call. Tokens count from the
  // first of them.
  Visibility(const AttentionOptions& options, Range queries, int64_t keys)
      : lengths_(options.lengths.size() <= 1
                     ? options.lengths
                     : options.lengths.subspan(queries.begin, Size(queries))),
        tokens_(Size(queries)),
        keys_(keys),
        first_(options.first_position.value_or(keys - tokens_)),
        behind_(Least(options.window.value_or(kEndless), kEndless) - 1),
        ahead_(options.causal ? 0 : behind_) {}

  Range KeysOf(int64_t token) const {
    const int64_t position = first_ + token;
    const int64_t length =
        lengths_.empty() ? keys_ : lengths_[lengths_.size() == 1 ? 0 : token];
    return Intersection({0, length},
                        {position - behind_, position + ahead_ + 1});
  }

  // From the first key to the last that any of them sees.
  Range KeysOf(Range tokens) const {
    Range any = {keys_, 0};
    for (int64_t token = tokens.begin; token < tokens.end; ++token) {
      const Range keys = KeysOf(token);
      if (Size(keys) <= 0) continue;
      any = {Least(any.begin, keys.begin), Most(any.end, keys.end)};
    }
    return Size(any) > 0 ? any : Range{0, 0};
  }

  // Those that see `key`, if it is below ShortestLength.
  Range TokensOf(int64_t key) const {
    return Intersection({0, tokens_},
                        {key - first_ - ahead_, key - first_ + behind_ + 1});
  }

  int64_t ShortestLength() const {
    return lengths_.empty()
               ? keys_
               : *std::min_element(lengths_.begin(), lengths_.end());
  }

 private:
  static constexpr int64_t kEndless = 4 * kMaxDimension;

  absl::Span<const int64_t> lengths_;
  int64_t tokens_;
  int64_t keys_;
  int64_t first_;   // The position of token 0.
  int64_t behind_;  // How far back a query sees.
  int64_t ahead_;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_ATTENTION_VISIBILITY_H_

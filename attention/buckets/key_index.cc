#include "narrowmm/attention/buckets/key_index.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>

#include "absl/types/span.h"
#include "narrowmm/attention/buckets/key_order.h"

namespace narrowmm::internal {
namespace {

// Until the end of a chunk, `keys` holds the change from the token before.
void Count(Range tokens, int32_t keys, TokenCounts* counts) {
  counts[tokens.begin].arrivals += keys;
  counts[tokens.begin].keys += keys;
  counts[tokens.end].keys -= keys;
}

void CountAroundHoles(const Sequence& sequence, const IndexedKey& key,
                      TokenCounts* counts) {
  const auto sees = [&](int64_t token) {
    for (int64_t head = 0; head < sequence.mask().heads; ++head) {
      if (sequence.Bias(token, head, key.column) != kHidden) return true;
    }
    return false;
  };
  int64_t first = key.first_token;
  for (int64_t token = first; token <= key.end_token; ++token) {
    if (token < key.end_token && sees(token)) continue;
    if (token > first) Count({first, token}, 1, counts);
    first = token + 1;
  }
}

// Writes those of `columns` that are seen, ranked as listed, and returns their
// end.
IndexedKey* ListKeys(const Sequence& sequence, Range columns,
                     TokenCounts* counts, IndexedKey* to) {
  const Visibility visibility = sequence.visibility();
  const int64_t shortest = visibility.ShortestLength();
  const bool has_mask = sequence.mask().data != nullptr;
  // Neighbours mostly have the same tokens, and are counted together.
  Range counted = {0, 0};
  int32_t uncounted = 0;
  MaskSummary summary;
  for (int64_t column = columns.begin; column < columns.end; ++column) {
    Range tokens = visibility.TokensOf(column);
    bool has_holes = column >= shortest;
    bool has_biases = false;
    if (has_mask) {
      const auto i =
          static_cast<uint32_t>(column - columns.begin) % MaskSummary::kKeys;
      if (i == 0) {
        sequence.kernels().summarize(
            sequence.mask(), sequence.MaskAt(0, 0, column), sequence.tokens(),
            Least(MaskSummary::kKeys, columns.end - column), &summary);
      }
      const Range shown = {sequence.tokens() - summary.from_last[i],
                           summary.end[i]};
      tokens = Intersection(tokens, shown);
      has_holes |= summary.seen_by[i] != Size(shown);
      has_biases = summary.bias_bits[i] != 0;
    }
    const int64_t row = Size(tokens) > 0 ? sequence.RowOf(column) : -1;
    if (row < 0) continue;
    *to = {static_cast<uint32_t>(column),
           static_cast<int32_t>(column),
           static_cast<uint32_t>(row),
           static_cast<int32_t>(tokens.begin),
           static_cast<int32_t>(tokens.end),
           /*copies=*/1,
           /*is_plain=*/!has_holes && !has_biases};
    if (has_holes && sequence.is_by_content()) {
      CountAroundHoles(sequence, *to, counts);
    } else if (tokens.begin == counted.begin && tokens.end == counted.end) {
      ++uncounted;
    } else {
      Count(std::exchange(counted, tokens), std::exchange(uncounted, 1),
            counts);
    }
    ++to;
  }
  Count(counted, uncounted, counts);
  return to;
}

// Ranks `keys` by content, and writes them to `sorted` by rank.
void RankAndSort(const Sequence& sequence, absl::Span<IndexedKey> keys,
                 IndexedKey* sorted) {
  constexpr int kDigits = kHashBits / 8;
  static_assert(kDigits % 2 == 1, "the last pass must write to `sorted`");
  constexpr size_t kAhead = 32;
  const KvRows rows = sequence.cache().keys;
  const int64_t bytes = HeadBytes(rows.type, rows.head_size);
  uint32_t places[kDigits][256] = {};
  for (size_t i = 0; i < keys.size(); ++i) {
    if (i + kAhead < keys.size()) {
      __builtin_prefetch(sequence.Address(rows, keys[i + kAhead].row));
    }
    const uint32_t rank =
        RankByContent(sequence.Address(rows, keys[i].row), bytes);
    keys[i].rank = rank;
    for (int d = 0; d < kDigits; ++d) ++places[d][rank >> 8 * d & 255];
  }
  IndexedKey* from = keys.data();
  for (int d = 0; d < kDigits; ++d) {
    std::exclusive_scan(places[d], places[d] + 256, places[d], uint32_t{0});
    for (const IndexedKey& key : absl::MakeSpan(from, keys.size())) {
      sorted[places[d][key.rank >> 8 * d & 255]++] = key;
    }
    std::swap(from, sorted);
  }
}

// Orders the keys of each rank, and counts the copies among them.
void SettleTies(const Sequence& sequence, IndexedKey* begin, IndexedKey* end) {
  const auto tie = [](const IndexedKey& a, const IndexedKey& b) {
    return a.rank == b.rank;
  };
  while ((begin = std::adjacent_find(begin, end, tie)) != end) {
    IndexedKey* const after = std::find_if(
        begin, end, [&](const IndexedKey& key) { return !tie(key, *begin); });
    const auto before = [&](const IndexedKey& a, const IndexedKey& b) {
      return sequence.Compare(a.row, b.row) < 0;
    };
    if (!std::is_sorted(begin, after, before)) std::sort(begin, after, before);
    for (IndexedKey* key = begin + 1; key < after; ++key) {
      if (before(*begin, *key)) {
        begin = key;
      } else {
        ++begin->copies;
      }
    }
    begin = after;
  }
}

}  // namespace

KeyIndex::KeyIndex(Carver& scratch, int64_t tokens, int64_t keys, int chunks)
    : tokens_(tokens),
      chunks_(chunks),
      sorted_(scratch.Take<Chunk>(chunks)),
      counts_(scratch.Take<TokenCounts>(chunks * (tokens + 1))),
      keys_(scratch.Take<IndexedKey>(keys + chunks)),
      spare_(scratch.Take<IndexedKey>(keys)) {}

void KeyIndex::Build(const Sequence& sequence, Range columns, int chunk) const {
  const Range own = EvenSplit(Size(columns), chunks_)[chunk];
  IndexedKey* const sorted = keys_ + own.begin + chunk;
  IndexedKey* const listed =
      sequence.is_by_content() ? spare_ + own.begin : sorted;
  TokenCounts* const counts = counts_ + chunk * (tokens_ + 1);
  std::fill_n(counts, tokens_ + 1, TokenCounts{0, 0});
  const int64_t size =
      ListKeys(sequence, {columns.begin + own.begin, columns.begin + own.end},
               counts, listed) -
      listed;
  for (int64_t t = 1; t < tokens_; ++t) counts[t].keys += counts[t - 1].keys;
  if (sequence.is_by_content()) {
    RankAndSort(sequence, absl::MakeSpan(listed, size), sorted);
    SettleTies(sequence, sorted, sorted + size);
  }
  sorted[size].rank = kEnd;
  sorted_[chunk] = {sorted, sorted + size};
}

TokenCounts KeyIndex::CountsOf(int64_t token) const {
  TokenCounts sum = {0, 0};
  for (int chunk = 0; chunk < chunks_; ++chunk) {
    const TokenCounts& counts = counts_[chunk * (tokens_ + 1) + token];
    sum = {sum.keys + counts.keys, sum.arrivals + counts.arrivals};
  }
  return sum;
}

const IndexedKey* KeyIndex::Find(int chunk, int64_t rank) const {
  return std::partition_point(
      sorted_[chunk].begin, sorted_[chunk].end,
      [&](const IndexedKey& key) { return key.rank < rank; });
}

MergedKeys::MergedKeys(const Sequence& sequence, const KeyIndex& index,
                       Range tokens, Range ranks)
    : sequence_(sequence),
      chunks_(index.chunks()),
      tokens_(tokens),
      end_rank_(ranks.end) {
  for (int c = 0; c < chunks_; ++c) next_[c] = Skip(index.Find(c, ranks.begin));
  FindRank();
}

int MergedKeys::KeepLeast(int* holders, int count) const {
  int kept = 1;
  for (int i = 1; i < count; ++i) {
    const int order =
        sequence_.Compare(next_[holders[i]]->row, next_[holders[0]]->row);
    if (order < 0) kept = 0;
    if (order <= 0) holders[kept++] = holders[i];
  }
  return kept;
}

}  // namespace narrowmm::internal

// The keys of a sequence that any query sees, in key_order.h's order.
//
// A call's first loop sorts them in a few chunks. There is no barrier left for
// merging those, so each task of the second loop merges what it needs.

#ifndef NARROWMM_ATTENTION_BUCKETS_KEY_INDEX_H_
#define NARROWMM_ATTENTION_BUCKETS_KEY_INDEX_H_

#include <algorithm>
#include <cstdint>

#include "narrowmm/attention/buckets/carver.h"
#include "narrowmm/attention/buckets/sequence.h"
#include "narrowmm/internal/runtime/sizes.h"

namespace narrowmm::internal {

constexpr int kMostChunks = 16;

struct IndexedKey {
  uint32_t rank;
  int32_t column;
  uint32_t row;
  // No token outside these sees it.
  int32_t first_token;
  int32_t end_token;
  // How many keys from this one on are equal. Only the first of them has it.
  uint32_t copies : 31;
  // Whether each of those tokens sees it with a bias of 0.
  uint32_t is_plain : 1;
};

struct TokenCounts {
  int32_t keys;      // That it sees. Exact only by content.
  int32_t arrivals;  // Those of them that the token before does not see.
};

class KeyIndex {
 public:
  KeyIndex(Carver& scratch, int64_t tokens, int64_t keys, int chunks);

  int chunks() const { return chunks_; }

  // Any threads may each build a chunk. `columns` hold all that are seen.
  void Build(const Sequence& sequence, Range columns, int chunk) const;

  TokenCounts CountsOf(int64_t token) const;

  // Its first key from that rank on. After its last comes one of rank kEnd.
  const IndexedKey* Find(int chunk, int64_t rank) const;
  static constexpr uint32_t kEnd = UINT32_MAX;

 private:
  struct alignas(kCacheLine) Chunk {
    const IndexedKey* begin;
    const IndexedKey* end;
  };

  int64_t tokens_;
  int chunks_;
  Chunk* sorted_;
  TokenCounts* counts_;  // For each chunk, one more than there are tokens.
  IndexedKey* keys_;
  IndexedKey* spare_;
};

// Reads some ranks of an index's chunks as one list, without most of the keys
// that none of `tokens` sees.
class MergedKeys {
 public:
  MergedKeys(const Sequence& sequence, const KeyIndex& index, Range tokens,
             Range ranks);

  bool IsBelow(int64_t rank) const { return rank_ < Least(rank, end_rank_); }

  // Passes the next key. Returns how many chunks have it, and writes the first
  // of its copies in each.
  int Take(const IndexedKey** runs) {
    int holders[kMostChunks];
    int count = 0;
    for (int c = 0; c < chunks_; ++c) {
      holders[count] = c;
      count += next_[c]->rank == rank_ ? 1 : 0;
    }
    if (count > 1) count = KeepLeast(holders, count);
    for (int i = 0; i < count; ++i) {
      runs[i] = next_[holders[i]];
      next_[holders[i]] = Skip(runs[i] + runs[i]->copies);
    }
    FindRank();
    return count;
  }

 private:
  // In a batch of many short texts this passes nearly all keys, and so is kept
  // to a few cycles for each.
  const IndexedKey* Skip(const IndexedKey* key) const {
    while (key->rank < end_rank_ && key->copies == 1 &&
           std::max<int64_t>(key->first_token, tokens_.begin) >=
               std::min<int64_t>(key->end_token, tokens_.end)) {
      ++key;
    }
    return key;
  }

  void FindRank() {
    uint32_t least = KeyIndex::kEnd;
    for (int c = 0; c < chunks_; ++c) {
      least = next_[c]->rank < least ? next_[c]->rank : least;
    }
    rank_ = least;
  }

  int KeepLeast(int* holders, int count) const;

  const Sequence& sequence_;
  int chunks_;
  Range tokens_;
  int64_t end_rank_;
  uint32_t rank_ = 0;  // Of the next key, or KeyIndex::kEnd.
  const IndexedKey* next_[kMostChunks];
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_ATTENTION_BUCKETS_KEY_INDEX_H_

// The keys of a sequence that any query sees, in key_order.h's order.
//
// A call's first loop sorts them in a few chunks. There is no barrier left for
// merging those, so each task of the second loop merges what it needs.

#ifndef NARROWMM_ATTENTION_BUCKETS_KEY_INDEX_H_
#define NARROWMM_ATTENTION_BUCKETS_KEY_INDEX_H_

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

// Reads the chunks of an index as one list.
class MergedKeys {
 public:
  MergedKeys(const Sequence& sequence, const KeyIndex& index,
             int64_t first_rank);

  // Of the next key, or KeyIndex::kEnd.
  uint32_t rank() const { return rank_; }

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
      next_[holders[i]] += runs[i]->copies;
    }
    FindRank();
    return count;
  }

 private:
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
  uint32_t rank_ = 0;
  const IndexedKey* next_[kMostChunks];
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_ATTENTION_BUCKETS_KEY_INDEX_H_

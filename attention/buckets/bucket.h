// The keys of one bucket that some queries see, as the kernels take them.

#ifndef NARROWMM_ATTENTION_BUCKETS_BUCKET_H_
#define NARROWMM_ATTENTION_BUCKETS_BUCKET_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/attention/buckets/kernel.h"
#include "narrowmm/attention/buckets/key_index.h"
#include "narrowmm/attention/buckets/key_order.h"
#include "narrowmm/attention/buckets/plan.h"
#include "narrowmm/attention/buckets/sequence.h"

namespace narrowmm::internal {

// Whether all of its rows see the same keys.
inline bool SeesAlike(const Sequence& sequence, const RowBlock& block) {
  return Size(block.tokens) == 1 &&
         (sequence.mask().heads == 1 ||
          Size(block.heads) * Size(block.members) == 1);
}

// It lives in scratch, and so has no constructor.
struct Bucket {
  // Takes the next bucket in which the block sees a key, or ends up empty.
  // Fails if the block's rows must go through it apart, since together they see
  // too many.
  bool Fill(const Sequence& sequence, const RowBlock& block, const KeyCut& cut,
            MergedKeys& merged);

  // Writes a row of kMostBucketKeys for each token, or for each of its members
  // too if they differ. `head` is the cache's.
  RowTable<float> WriteBiases(const Sequence& sequence, const RowBlock& block,
                              int64_t head, float* to) const;

  int64_t span;
  int32_t count;
  bool needs_biases;
  const std::byte* keys[kMostBucketKeys];
  const std::byte* values[kMostBucketKeys];
  int32_t columns[kMostBucketKeys];
  int32_t reach[kMostBlockRows];

  int32_t partly_seen_count;
  PartlySeen partly_seen[kMostBucketKeys];

  // The keys that stand for several, each with some of `runs`.
  struct Repeated {
    int32_t key;
    int32_t first_run;
    int32_t end_run;
  };
  int32_t repeated_count;
  Repeated repeated[kMostBucketKeys];
  const IndexedKey* runs[kMostBucketKeys * kMostChunks];
};

// Whether two heads of one token may have different biases.
inline bool BiasesDifferByHead(const Sequence& sequence) {
  return sequence.mask().heads > 1 ||
         !sequence.arguments().options.slopes.empty();
}

}  // namespace narrowmm::internal

#endif  // NARROWMM_ATTENTION_BUCKETS_BUCKET_H_

// How a sequence's attention is cut into tasks. The cut changes no bit.

#ifndef NARROWMM_ATTENTION_BUCKETS_PLAN_H_
#define NARROWMM_ATTENTION_BUCKETS_PLAN_H_

#include <cstdint>

#include "narrowmm/attention/arguments.h"
#include "narrowmm/internal/runtime/sizes.h"

namespace narrowmm::internal {

// Enough for widening a bucket to be a hundredth of their time.
constexpr int64_t kMostBlockRows = 384;

// The rows of some members of some of the cache's heads, for some tokens.
struct RowBlock {
  Range tokens;
  Range heads;
  Range members;
};

struct SequenceSize {
  HeadSizes sizes;
  int64_t group;
  int64_t tokens;
  int64_t keys;   // From the first to the last that any token sees.
  int64_t spans;  // The most that those make.
};

// A task takes a block of rows through one part of the spans.
struct SequencePlan {
  int64_t blocks() const {
    if (Size(tokens[0]) == 0) return 0;
    return tokens.count() * heads.count() * members.count();
  }
  int64_t tasks() const { return blocks() * parts; }
  RowBlock Block(int64_t index) const;

  EvenSplit tokens;
  EvenSplit heads;
  EvenSplit members;
  // With more than one, the partials are kept, and whichever of a block's tasks
  // ends last joins them.
  int64_t parts;
};

// The time that one core takes.
double CyclesOf(const SequenceSize& size);

// `workers` is how many of them the sequence deserves, or 0 if there is only
// one for the whole call.
SequencePlan PlanSequence(const SequenceSize& size, double workers);

// The most rows of a block.
int64_t MostBlockRows(const HeadSizes& sizes);

// The most tokens of a plan with several parts.
int64_t MostTokensInParts(int64_t group);

}  // namespace narrowmm::internal

#endif  // NARROWMM_ATTENTION_BUCKETS_PLAN_H_

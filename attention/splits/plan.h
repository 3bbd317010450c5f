// How attention is cut into tasks. The cut changes no bit.
//
// A row here is one head of one query. The rows of one head of the cache are
// counted token after token, so that those which see the same keys are
// together.

#ifndef NARROWMM_ATTENTION_SPLITS_PLAN_H_
#define NARROWMM_ATTENTION_SPLITS_PLAN_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/attention/splits/kernel.h"

namespace narrowmm::internal {

struct AttentionSize {
  int64_t heads;  // Of the cache.
  int64_t head_size;
  int64_t tokens;
  int64_t group;   // How many of a token's heads share one of the cache's.
  int64_t keys;    // From the first to the last that any token sees.
  int64_t splits;  // Those that these touch.
};

struct Threads {
  int concurrency;
  bool are_the_hosts;  // A ThreadShare, which allows two loops and no more.
};

struct AttentionPlan {
  int workers;
  // A task takes a block of one head's rows through all the splits.
  int64_t block_rows;
  // Or, where that makes too few tasks, all its rows through a few splits. The
  // partials of this many splits are then kept, and a second loop joins them.
  int64_t kept_splits = 0;
};

AttentionPlan PlanAttention(const AttentionSize& size, Threads threads);

// The rows that have a total in scratch at once.
int64_t RowsInScratch(const AttentionPlan& plan, const AttentionSize& size);

// Those totals, and then their queries or the partials that are kept.
size_t ScratchOf(const AttentionPlan& plan, const AttentionSize& size);

// Enough for any size with no more tokens or splits.
size_t MostScratch(const AttentionSize& size, Threads threads);

}  // namespace narrowmm::internal

#endif  // NARROWMM_ATTENTION_SPLITS_PLAN_H_

#include "narrowmm/attention/splits/plan.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "narrowmm/internal/runtime/call.h"

namespace narrowmm::internal {
namespace {

// A block's queries and totals stay in L2 beside a split.
constexpr int64_t kMostBlockRows = 8 * kMostTileRows;
// With fewer, a worker that is slow or has the long rows keeps the rest
// waiting.
constexpr int64_t kTasksPerWorker = 4;

// Going by split keeps a partial for each row and split, so its rows are
// bounded. These are enough to check a few drafted tokens. A host's threads
// must keep all the splits at once, and so take a single token.
int64_t MostTokensBySplit(const AttentionSize& size, Threads threads) {
  constexpr int64_t kMostRows = 32;
  return threads.are_the_hosts ? 1 : Most(1, kMostRows / size.group);
}

// Each worker then reads megabytes between two barriers.
int64_t KeptSplits(const AttentionSize& size, int workers, Threads threads) {
  constexpr int64_t kSplitsPerWorker = 32;
  if (threads.are_the_hosts) return size.splits;
  return Least(size.splits, CeilDiv(kSplitsPerWorker * workers, size.heads));
}

}  // namespace

AttentionPlan PlanAttention(const AttentionSize& size, Threads threads) {
  constexpr double kCyclesPerPair = 1.0 / 8;  // Of a key's value and a value's.
  const int64_t rows = size.tokens * size.group;
  const int workers =
      CountWorkers(threads.concurrency, threads.are_the_hosts,
                   kCyclesPerPair * static_cast<double>(size.heads * rows) *
                       static_cast<double>(size.keys * size.head_size));
  if (workers == 1) return {1, Least(rows, kMostBlockRows)};
  const int64_t blocks = CeilDiv(kTasksPerWorker * workers, size.heads);
  if (blocks > 1 && size.splits > 1 &&
      size.tokens <= MostTokensBySplit(size, threads)) {
    return {workers, rows, KeptSplits(size, workers, threads)};
  }
  const int64_t even = RoundUp(CeilDiv(rows, blocks), kMostTileRows);
  return {workers, std::min({even, rows, kMostBlockRows})};
}

int64_t RowsInScratch(const AttentionPlan& plan, const AttentionSize& size) {
  return plan.block_rows * (plan.kept_splits > 0 ? size.heads : plan.workers);
}

size_t ScratchOf(const AttentionPlan& plan, const AttentionSize& size) {
  return RowsInScratch(plan, size) *
         (sizeof(HeadTotal) + Most(1, plan.kept_splits) * sizeof(HeadRow));
}

size_t MostScratch(const AttentionSize& size, Threads threads) {
  const int workers = std::max(threads.concurrency, 1);
  const int64_t block_rows = Least(size.tokens * size.group, kMostBlockRows);
  const int64_t split_rows =
      workers > 1 && size.heads < kTasksPerWorker * workers
          ? Least(size.tokens, MostTokensBySplit(size, threads)) * size.group
          : 0;
  return std::max(
      ScratchOf({workers, block_rows}, size),
      ScratchOf({workers, split_rows, KeptSplits(size, workers, threads)},
                size));
}

}  // namespace narrowmm::internal

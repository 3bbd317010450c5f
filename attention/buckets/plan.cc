#include "narrowmm/attention/buckets/plan.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace narrowmm::internal {
namespace {

// With fewer, a worker that is slow or has the long rows keeps the rest
// waiting.
constexpr int64_t kTasksPerWorker = 4;
constexpr int64_t kLeastBlockRows = 96;

// Each task has one head, and as many tokens as pay.
SequencePlan PlanPrompt(const SequenceSize& size, int64_t wanted) {
  const int64_t all_rows = size.tokens * size.group * size.sizes.heads;
  // A block's rows also score the keys that only its last token sees.
  const int64_t little_waste = size.keys / 16 * size.group;
  const int64_t rows = std::clamp(Least(all_rows / wanted, little_waste),
                                  kLeastBlockRows, MostBlockRows(size.sizes));
  const int64_t member_blocks = CeilDiv(size.group, rows);
  const int64_t tokens = rows / CeilDiv(size.group, member_blocks);
  return {{size.tokens, CeilDiv(size.tokens, tokens)},
          {size.sizes.heads, size.sizes.heads},
          {size.group, member_blocks},
          /*parts=*/1};
}

// Each task has all the tokens. It is best cut by spans, since each task that
// has a span merges its keys and walks its pages. Cutting by members comes
// last, since each of those tasks reads the same memory.
SequencePlan PlanFewTokens(const SequenceSize& size, double workers,
                           int64_t wanted) {
  const int64_t heads = size.sizes.heads;
  const int64_t most_rows = MostBlockRows(size.sizes);
  // One worker joins a block's partials, while others may have nothing to do.
  const int64_t joiners = Least(heads, CeilDiv(wanted, 4 * kTasksPerWorker));
  const int64_t parts =
      Most(1, Least(size.spans, workers == 0 ? 1 : 2 * wanted / joiners));
  const int64_t heads_that_fit =
      Most(1, most_rows / Most(1, size.tokens * size.group));
  const int64_t head_blocks = Most(CeilDiv(heads, heads_that_fit),
                                   Least(heads, CeilDiv(wanted, parts)));
  const int64_t member_blocks =
      Most(CeilDiv(size.group, most_rows),
           Least(size.group,
                 CeilDiv(static_cast<int64_t>(workers), head_blocks * parts)));
  return {{size.tokens, 1},
          {heads, head_blocks},
          {size.group, member_blocks},
          parts};
}

}  // namespace

RowBlock SequencePlan::Block(int64_t index) const {
  // Later tokens see more keys, and long tasks should start first.
  const int64_t from_last = index % tokens.count();
  index /= tokens.count();
  return {tokens[tokens.count() - 1 - from_last],
          heads[index / members.count()], members[index % members.count()]};
}

double CyclesOf(const SequenceSize& size) {
  // Reading a key from memory takes as long as this many rows' arithmetic.
  constexpr int64_t kReading = 8;
  constexpr double kProductsPerCycle = 16;
  if (size.tokens == 0) return 0;
  return static_cast<double>(Most(size.tokens * size.group, kReading)) *
         static_cast<double>(size.sizes.heads * (size.keys + 1)) *
         static_cast<double>(size.sizes.keys + size.sizes.values) /
         kProductsPerCycle;
}

SequencePlan PlanSequence(const SequenceSize& size, double workers) {
  const int64_t wanted = Most(1, std::llround(workers * kTasksPerWorker));
  return size.tokens > MostTokensInParts(size.group)
             ? PlanPrompt(size, wanted)
             : PlanFewTokens(size, workers, wanted);
}

int64_t MostBlockRows(const HeadSizes& sizes) {
  // Large heads take fewer, so that their scratch stays near a megabyte.
  return sizes.keys + sizes.values <= 256   ? kMostBlockRows
         : sizes.keys + sizes.values <= 512 ? kMostBlockRows / 2
                                            : kMostBlockRows / 3;
}

// Each row keeps a partial for each span. These are enough to check a few
// drafted tokens.
int64_t MostTokensInParts(int64_t group) { return Most(1, 32 / group); }

}  // namespace narrowmm::internal

#include "narrowmm/attention/splits/attend.h"

#include <cstddef>
#include <cstdint>

#include "narrowmm/attention/splits/kernel.h"
#include "narrowmm/attention/splits/plan.h"
#include "narrowmm/attention/visibility.h"
#include "narrowmm/base/status.h"

namespace narrowmm::internal {
namespace {

Threads ThreadsOf(const Context* context) {
  return {Concurrency(context), IsShared(context)};
}

Range SplitsOf(Range keys) {
  return {keys.begin / kSplitKeys, CeilDiv(keys.end, kSplitKeys)};
}

// One call. plan.h says what a row is.
class Attention {
 public:
  Attention(const AttentionArguments& arguments, const std::byte* cache,
            int64_t keys, const AttentionKernels& kernels)
      : arguments_(arguments),
        cache_(reinterpret_cast<const Float16*>(cache)),
        tokens_(arguments.queries.rows()),
        visibility_(arguments.options, {0, tokens_}, keys),
        kernels_(kernels),
        layout_(arguments.sizes.heads, arguments.sizes.keys),
        group_(arguments.group),
        rows_(tokens_ * group_) {}

  absl::Status Run(Call& call) const {
    const Range keys = visibility_.KeysOf(Range{0, tokens_});
    const AttentionSize size = {layout_.heads, layout_.size,
                                tokens_,       group_,
                                Size(keys),    Size(SplitsOf(keys))};
    const AttentionPlan plan = PlanAttention(size, ThreadsOf(call.context()));
    NARROWMM_ASSIGN_OR_RETURN(std::byte* const bytes,
                              call.Scratch(ScratchOf(plan, size)));
    const int64_t held = RowsInScratch(plan, size);
    auto* const totals = reinterpret_cast<HeadTotal*>(bytes);
    auto* const rows = reinterpret_cast<HeadRow*>(totals + held);
    if (plan.kept_splits > 0) {
      RunBySplit(call, plan, SplitsOf(keys), totals, rows);
      return absl::OkStatus();
    }
    const int64_t blocks = CeilDiv(rows_, plan.block_rows);
    call.Run(
        plan.workers, layout_.heads * blocks, [&](int worker, int64_t task) {
          // Later rows see more keys, and long tasks should start first.
          const int64_t first = (blocks - 1 - task % blocks) * plan.block_rows;
          RunBlock(task / blocks,
                   {first, Least(first + plan.block_rows, rows_)},
                   rows + worker * plan.block_rows,
                   totals + worker * plan.block_rows);
        });
    return absl::OkStatus();
  }

 private:
  void RunBlock(int64_t head, Range rows, HeadRow* queries,
                HeadTotal* totals) const {
    ScaleQueries(head, rows, queries);
    Start(head, rows, totals);
    const Range splits = SplitsOf(visibility_.KeysOf(
        Range{rows.begin / group_, CeilDiv(rows.end, group_)}));
    for (int64_t split = splits.begin; split < splits.end; ++split) {
      const Float16* const next = split + 1 < splits.end
                                      ? SplitAt(head, split + 1)
                                      : SplitAt(head + 1, splits.begin);
      ForEachTile(rows, [&](int64_t offset, Range tile) {
        HeadRow partials[kMostTileRows];
        AttendTile(head, split, offset == 0 ? next : nullptr, tile,
                   queries + offset, partials);
        kernels_.join(partials, Size(tile), layout_.size, totals + offset);
      });
    }
    Finish(head, rows, totals);
  }

  void RunBySplit(Call& call, const AttentionPlan& plan, Range splits,
                  HeadTotal* totals, HeadRow* partials) const {
    const EvenSplit rounds(Size(splits),
                           CeilDiv(Size(splits), plan.kept_splits));
    for (int64_t i = 0; i < rounds.count(); ++i) {
      RunRound(call, plan.workers,
               {splits.begin + rounds[i].begin, splits.begin + rounds[i].end},
               splits, totals, partials);
    }
  }

  // Joins `splits`, some of `all`, to the totals of every row.
  void RunRound(Call& call, int workers, Range splits, Range all,
                HeadTotal* totals, HeadRow* partials) const {
    const Range rows = {0, rows_};
    const auto partials_of = [&](int64_t head, int64_t index) {
      return partials + (head * Size(splits) + index) * rows_;
    };
    // A task has a run of splits, so that each can prefetch the next.
    const EvenSplit runs(
        Size(splits), Least(Size(splits), CeilDiv(8 * workers, layout_.heads)));
    call.RunFirst(workers, layout_.heads * runs.count(),
                  [&](int /*worker*/, int64_t task) {
                    const int64_t head = task / runs.count();
                    const Range run = runs[task % runs.count()];
                    for (int64_t i = run.begin; i < run.end; ++i) {
                      const int64_t split = splits.begin + i;
                      const Float16* const next =
                          SplitAt(head, i + 1 < run.end ? split + 1 : split);
                      ForEachTile(rows, [&](int64_t offset, Range tile) {
                        HeadRow queries[kMostTileRows];
                        ScaleQueries(head, tile, queries);
                        AttendTile(head, split, offset == 0 ? next : nullptr,
                                   tile, queries,
                                   partials_of(head, i) + offset);
                      });
                    }
                  });
    const int64_t all_rows = layout_.heads * rows_;
    call.Run(call.Workers(static_cast<double>(all_rows * Size(splits)) *
                          static_cast<double>(layout_.size)),
             all_rows, [&](int /*worker*/, int64_t task) {
               const int64_t head = task / rows_;
               const int64_t row = task % rows_;
               HeadTotal* const total = totals + task;
               if (splits.begin == all.begin) {
                 Start(head, {row, row + 1}, total);
               }
               for (int64_t i = 0; i < Size(splits); ++i) {
                 kernels_.join(partials_of(head, i) + row, 1, layout_.size,
                               total);
               }
               if (splits.end == all.end) Finish(head, {row, row + 1}, total);
             });
  }

  // Past the last head comes the first again.
  const Float16* SplitAt(int64_t head, int64_t split) const {
    return cache_ + split * layout_.split_stride +
           (head < layout_.heads ? head : 0) * layout_.head_stride;
  }

  // Calls body(how far it is from the first row, tile).
  template <typename Body>
  void ForEachTile(Range rows, const Body& body) const {
    const EvenSplit tiles(Size(rows), CeilDiv(Size(rows), kernels_.tile_rows));
    for (int64_t t = 0; t < tiles.count(); ++t) {
      const Range tile = tiles[t];
      body(tile.begin, Range{rows.begin + tile.begin, rows.begin + tile.end});
    }
  }

  // Calls body(how far it is from the first row, token, which of its group).
  template <typename Body>
  void ForEachRow(Range rows, const Body& body) const {
    int64_t token = rows.begin / group_;
    int64_t member = rows.begin % group_;
    for (int64_t r = 0; r < Size(rows); ++r) {
      body(r, token, member);
      if (++member == group_) member = 0, ++token;
    }
  }

  void ScaleQueries(int64_t head, Range rows, HeadRow* queries) const {
    ForEachRow(rows, [&](int64_t r, int64_t token, int64_t member) {
      kernels_.scale(
          &arguments_.queries(token, (head * group_ + member) * layout_.size),
          layout_.size, arguments_.scale, queries + r);
    });
  }

  void Start(int64_t head, Range rows, HeadTotal* totals) const {
    ForEachRow(rows, [&](int64_t r, int64_t /*token*/, int64_t member) {
      kernels_.start(layout_.size, arguments_.SinkOf(head * group_ + member),
                     totals + r);
    });
  }

  void AttendTile(int64_t head, int64_t split, const Float16* next, Range rows,
                  const HeadRow* queries, HeadRow* partials) const {
    const int64_t first = split * kSplitKeys;
    const MaskRows& mask = arguments_.mask;
    Range keys[kMostTileRows];
    HeadRow biases[kMostTileRows];
    ForEachRow(rows, [&](int64_t r, int64_t token, int64_t member) {
      const Range seen =
          Intersection(visibility_.KeysOf(token), {first, first + kSplitKeys});
      keys[r] = Size(seen) > 0 ? Range{seen.begin - first, seen.end - first}
                               : Range{0, 0};
      if (mask.data == nullptr || Size(seen) <= 0) return;
      const int64_t own = head * group_ + member;
      keys[r] =
          kernels_.read_biases(mask.type, BiasAt(mask, token, own, first),
                               keys[r], arguments_.SlopeOf(own), biases + r);
    });
    kernels_.attend(layout_,
                    {SplitAt(head, split), next, static_cast<int>(Size(rows)),
                     queries, keys, arguments_.options.soft_cap.value_or(0),
                     mask.data == nullptr ? nullptr : biases, partials});
  }

  void Finish(int64_t head, Range rows, const HeadTotal* totals) const {
    ForEachRow(rows, [&](int64_t r, int64_t token, int64_t member) {
      kernels_.finish(
          totals[r], layout_.size,
          &arguments_.out(token, (head * group_ + member) * layout_.size));
    });
  }

  const AttentionArguments& arguments_;
  const Float16* cache_;
  int64_t tokens_;
  Visibility visibility_;
  const AttentionKernels& kernels_;
  CacheLayout layout_;
  int64_t group_;
  int64_t rows_;  // For each head of the cache.
};

}  // namespace

absl::Status AttendInSplits(Call& call, const AttentionArguments& arguments,
                            const std::byte* cache, int64_t keys) {
  NARROWMM_ASSIGN_OR_RETURN(const AttentionKernels* kernels,
                            call.Choose<AttentionKernels>());
  if (arguments.queries.empty()) return absl::OkStatus();
  return Attention(arguments, cache, keys, *kernels).Run(call);
}

size_t ScratchForSplits(int64_t tokens, int64_t group, const HeadSizes& sizes,
                        int64_t keys, const Context* context) {
  return MostScratch(
      {sizes.heads, sizes.keys, tokens, group, keys, CeilDiv(keys, kSplitKeys)},
      ThreadsOf(context));
}

}  // namespace narrowmm::internal

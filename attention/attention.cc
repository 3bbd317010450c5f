#include "narrowmm/attention/attention.h"

#include <cfloat>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "narrowmm/attention/kernel.h"
#include "narrowmm/attention/plan.h"
#include "narrowmm/base/status.h"
#include "narrowmm/internal/runtime/call.h"
#include "narrowmm/internal/runtime/in_place.h"
#include "narrowmm/internal/runtime/validate.h"

namespace narrowmm {
namespace {

using internal::AttentionKernels;
using internal::AttentionPlan;
using internal::AttentionSize;
using internal::Call;
using internal::CeilDiv;
using internal::HeadRow;
using internal::HeadTotal;
using internal::kMostTileRows;
using internal::kSplitKeys;
using internal::Least;
using internal::Most;
using internal::Operand;
using internal::Range;

constexpr int64_t kMostQueryHeads = 1 << 20;

// Which keys each token sees.
class Mask {
 public:
  Mask(const AttentionOptions& options, int64_t tokens, int64_t keys)
      : options_(options),
        keys_(keys),
        first_(options.first_position.value_or(keys - tokens)) {}

  absl::Status Check(int64_t tokens) const {
    const int64_t window = options_.window.value_or(1);
    if (window < 1) return Invalid("a window of ", window, " shows no key");
    if (!options_.first_position.has_value()) {
      if (first_ < 0 && (options_.causal || options_.window.has_value())) {
        return Invalid("there are ", tokens, " queries, but the cache has ",
                       keys_, " tokens; append theirs first");
      }
    } else if (first_ < 0 || first_ > kMaxDimension) {
      return Invalid("a first position of ", first_, " is out of range");
    }
    if (options_.lengths.size() != 1) {
      NARROWMM_RETURN_IF_ERROR(internal::CheckOptional(
          {"lengths", options_.lengths}, tokens, "queries"));
    }
    for (const int64_t length : options_.lengths) {
      if (length < 0 || length > keys_) {
        return Invalid("lengths has ", length, ", but the cache has ", keys_,
                       " tokens");
      }
    }
    return absl::OkStatus();
  }

  // It may end before it begins.
  Range KeysOf(int64_t token) const {
    const int64_t position = first_ + token;
    Range keys = {0, keys_};
    if (!options_.lengths.empty()) {
      keys.end = options_.lengths[options_.lengths.size() == 1 ? 0 : token];
    }
    if (options_.causal) keys.end = Least(keys.end, position + 1);
    if (!options_.window.has_value()) return keys;
    const int64_t window = Least(*options_.window, 4 * kMaxDimension);
    return Intersection(keys, {position - window + 1, position + window});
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

 private:
  const AttentionOptions& options_;
  int64_t keys_;
  int64_t first_;
};

Range SplitsOf(Range keys) {
  return {keys.begin / kSplitKeys, CeilDiv(keys.end, kSplitKeys)};
}

absl::Status CheckHeads(int64_t query_heads, const KvShape& shape) {
  if (query_heads >= 1 && query_heads <= kMostQueryHeads &&
      query_heads % shape.heads == 0) {
    return absl::OkStatus();
  }
  return Invalid("the queries have ", query_heads,
                 " heads, but must have a multiple of the cache's ",
                 shape.heads, ", up to ", kMostQueryHeads);
}

absl::Status CheckScores(const AttentionOptions& options, int64_t query_heads) {
  const float scale = options.scale.value_or(1);
  if (!std::isfinite(scale)) return Invalid("the scale is ", scale);
  const float cap = options.soft_cap.value_or(1);
  if (!(cap >= FLT_MIN && cap <= FLT_MAX)) {
    return Invalid("the soft cap is ", cap,
                   ", but must be positive and finite");
  }
  return internal::CheckOptional({"sinks", options.sinks}, query_heads,
                                 "heads");
}

// One call, once its arguments have passed. plan.h says what a row is.
class Attention {
 public:
  Attention(MatrixView<const float> queries, const KvCache& cache,
            MatrixView<float> out, const AttentionOptions& options,
            const Mask& mask, const AttentionKernels& kernels)
      : queries_(queries),
        cache_(reinterpret_cast<const Float16*>(cache.bytes().data())),
        out_(out),
        options_(options),
        mask_(mask),
        kernels_(kernels),
        layout_(cache.shape().heads, cache.shape().head_size),
        group_(queries.cols() / layout_.size / layout_.heads),
        rows_(queries.rows() * group_),
        scale_(options.scale.value_or(
            static_cast<float>(1 / std::sqrt(layout_.size)))) {}

  absl::Status Run(Call& call) const {
    const Range keys = mask_.KeysOf(Range{0, queries_.rows()});
    const AttentionSize size = {layout_.heads,   layout_.size,
                                queries_.rows(), group_,
                                Size(keys),      Size(SplitsOf(keys))};
    const AttentionPlan plan =
        PlanAttention(size, internal::Concurrency(call.context()));
    NARROWMM_ASSIGN_OR_RETURN(std::byte* const bytes,
                              call.Scratch(ScratchOf(plan, size)));
    const int64_t held = RowsInScratch(plan, size);
    auto* const totals = reinterpret_cast<HeadTotal*>(bytes);
    auto* const queries = reinterpret_cast<HeadRow*>(totals + held);
    if (plan.kept_splits > 0) {
      RunBySplit(call, plan, SplitsOf(keys), queries, totals, queries + held);
      return absl::OkStatus();
    }
    const int64_t blocks = CeilDiv(rows_, plan.block_rows);
    call.Run(
        plan.workers, layout_.heads * blocks, [&](int worker, int64_t task) {
          // Later rows see more keys, and long tasks should start first.
          const int64_t first = (blocks - 1 - task % blocks) * plan.block_rows;
          RunBlock(task / blocks,
                   {first, Least(first + plan.block_rows, rows_)},
                   queries + worker * plan.block_rows,
                   totals + worker * plan.block_rows);
        });
    return absl::OkStatus();
  }

 private:
  void RunBlock(int64_t head, Range rows, HeadRow* queries,
                HeadTotal* totals) const {
    Start(head, rows, queries, totals);
    const Range splits = SplitsOf(
        mask_.KeysOf(Range{rows.begin / group_, CeilDiv(rows.end, group_)}));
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
                  HeadRow* queries, HeadTotal* totals,
                  HeadRow* partials) const {
    for (int64_t head = 0; head < layout_.heads; ++head) {
      Start(head, {0, rows_}, queries + head * rows_, totals + head * rows_);
    }
    const internal::EvenSplit rounds(Size(splits),
                                     CeilDiv(Size(splits), plan.kept_splits));
    for (int64_t i = 0; i < rounds.count(); ++i) {
      RunRound(call, plan.workers,
               {splits.begin + rounds[i].begin, splits.begin + rounds[i].end},
               /*is_last=*/i + 1 == rounds.count(), queries, totals, partials);
    }
  }

  // Joins `splits` to the totals of every row.
  void RunRound(Call& call, int workers, Range splits, bool is_last,
                const HeadRow* queries, HeadTotal* totals,
                HeadRow* partials) const {
    const Range rows = {0, rows_};
    const auto partials_of = [&](int64_t head, int64_t index) {
      return partials + (head * Size(splits) + index) * rows_;
    };
    // A task has a run of splits, so that each can prefetch the next.
    const internal::EvenSplit runs(
        Size(splits), Least(Size(splits), CeilDiv(8 * workers, layout_.heads)));
    call.Run(workers, layout_.heads * runs.count(),
             [&](int /*worker*/, int64_t task) {
               const int64_t head = task / runs.count();
               const Range run = runs[task % runs.count()];
               for (int64_t i = run.begin; i < run.end; ++i) {
                 const int64_t split = splits.begin + i;
                 const Float16* const next =
                     SplitAt(head, i + 1 < run.end ? split + 1 : split);
                 ForEachTile(rows, [&](int64_t offset, Range tile) {
                   AttendTile(head, split, offset == 0 ? next : nullptr, tile,
                              queries + head * rows_ + offset,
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
               for (int64_t i = 0; i < Size(splits); ++i) {
                 kernels_.join(partials_of(head, i) + row, 1, layout_.size,
                               total);
               }
               if (is_last) Finish(head, {row, row + 1}, total);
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
    const internal::EvenSplit tiles(Size(rows),
                                    CeilDiv(Size(rows), kernels_.tile_rows));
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

  void Start(int64_t head, Range rows, HeadRow* queries,
             HeadTotal* totals) const {
    ForEachRow(rows, [&](int64_t r, int64_t token, int64_t member) {
      const int64_t own = head * group_ + member;
      kernels_.start(&queries_(token, own * layout_.size), layout_.size, scale_,
                     options_.sinks.empty() ? -INFINITY : options_.sinks[own],
                     queries + r, totals + r);
    });
  }

  void AttendTile(int64_t head, int64_t split, const Float16* next, Range rows,
                  const HeadRow* queries, HeadRow* partials) const {
    const int64_t first = split * kSplitKeys;
    Range keys[kMostTileRows];
    ForEachRow(rows, [&](int64_t r, int64_t token, int64_t /*member*/) {
      const Range seen =
          Intersection(mask_.KeysOf(token), {first, first + kSplitKeys});
      keys[r] = Size(seen) > 0 ? Range{seen.begin - first, seen.end - first}
                               : Range{0, 0};
    });
    kernels_.attend(layout_,
                    {SplitAt(head, split), next, static_cast<int>(Size(rows)),
                     queries, keys, options_.soft_cap.value_or(0), partials});
  }

  void Finish(int64_t head, Range rows, const HeadTotal* totals) const {
    ForEachRow(rows, [&](int64_t r, int64_t token, int64_t member) {
      kernels_.finish(totals[r], layout_.size,
                      &out_(token, (head * group_ + member) * layout_.size));
    });
  }

  MatrixView<const float> queries_;
  const Float16* cache_;
  MatrixView<float> out_;
  const AttentionOptions& options_;
  const Mask& mask_;
  const AttentionKernels& kernels_;
  internal::CacheLayout layout_;
  int64_t group_;
  int64_t rows_;  // For each head of the cache.
  float scale_;
};

}  // namespace

absl::Status Attend(MatrixView<const float> queries, const KvCache& cache,
                    MatrixView<float> out, const AttentionOptions& options,
                    Context* context) {
  Call call(context);
  const KvShape& shape = cache.shape();
  const Operand in("queries", queries);
  const Operand result("out", out);
  const Operand stored("the cache", cache.bytes());
  const Operand lengths("lengths", options.lengths);
  const Operand sinks("sinks", options.sinks);
  NARROWMM_RETURN_IF_ERROR(KvCache::BytesFor(shape).status());
  NARROWMM_RETURN_IF_ERROR(CheckInPlace(result, in));
  NARROWMM_RETURN_IF_ERROR(CheckOperands(result, {stored, lengths, sinks}));
  NARROWMM_RETURN_IF_ERROR(
      call.CheckScratch({in, result, stored, lengths, sinks}));
  if (queries.cols() % shape.head_size != 0) {
    return Invalid("queries has ", queries.cols(),
                   " columns, which are not whole heads of ", shape.head_size);
  }
  const int64_t query_heads = queries.cols() / shape.head_size;
  NARROWMM_RETURN_IF_ERROR(CheckHeads(query_heads, shape));
  NARROWMM_RETURN_IF_ERROR(CheckScores(options, query_heads));
  const Mask mask(options, queries.rows(), cache.length());
  NARROWMM_RETURN_IF_ERROR(mask.Check(queries.rows()));
  NARROWMM_ASSIGN_OR_RETURN(const AttentionKernels* kernels,
                            call.Choose<AttentionKernels>());
  if (queries.empty()) return absl::OkStatus();
  return Attention(queries, cache, out, options, mask, *kernels).Run(call);
}

absl::StatusOr<size_t> AttentionScratchBytes(int64_t rows, int64_t query_heads,
                                             const KvShape& shape,
                                             const Context* context) {
  NARROWMM_RETURN_IF_ERROR(KvCache::BytesFor(shape).status());
  NARROWMM_RETURN_IF_ERROR(CheckHeads(query_heads, shape));
  NARROWMM_RETURN_IF_ERROR(
      internal::CheckSizes("queries", rows, query_heads * shape.head_size));
  return internal::LentBytes(internal::MostScratch(
      {shape.heads, shape.head_size, rows, query_heads / shape.heads,
       shape.capacity, CeilDiv(shape.capacity, kSplitKeys)},
      internal::Concurrency(context)));
}

}  // namespace narrowmm

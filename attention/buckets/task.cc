#include "narrowmm/attention/buckets/task.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "narrowmm/attention/buckets/key_order.h"

namespace narrowmm::internal {
namespace {

// Rows whose tokens have the same cut, and go through its buckets together.
class Pass {
 public:
  Pass(const Task& task, const RowBlock& block, const KeyCut& cut)
      : task_(task),
        sequence_(task.sequence),
        kernels_(sequence_.kernels()),
        block_(block),
        cut_(cut),
        keys_{sequence_.cache().keys.type, sequence_.cache().keys.head_size},
        values_{sequence_.cache().values.type,
                sequence_.cache().values.head_size} {}

  // Fails, with no result written, if the rows cannot go together after all.
  bool Attend(Range spans) const {
    const bool keeps = task_.parts > 1;
    Start(spans);
    Range ranks = cut_.RanksOf(spans);
    if (!sequence_.is_by_content()) {
      ranks = Intersection(ranks, sequence_.visibility().KeysOf(block_.tokens));
    }
    MergedKeys merged(sequence_, task_.index, block_.tokens, ranks);
    Bucket* bucket = task_.scratch.buckets;
    Bucket* next = bucket + 1;
    if (!bucket->Fill(sequence_, block_, cut_, merged)) return false;
    for (; bucket->count > 0; std::swap(bucket, next)) {
      if (!next->Fill(sequence_, block_, cut_, merged)) return false;
      AttendBucket(*bucket, *next);
      if (!keeps && (next->count == 0 || next->span != bucket->span)) {
        JoinSpan();
      }
    }
    if (MayBeSpoilt(spans)) return false;
    if (!keeps) Finish();
    return true;
  }

  void JoinKept(Range spans) const {
    ForEachRow([&](int64_t token, int64_t head, int64_t member) {
      TotalHeader* const total = At(Totals(head), token, member);
      StartTotal(QueryHead(head, member), total);
      for (int64_t span = spans.begin; span < spans.end; ++span) {
        kernels_.join(*At(Partials(span, head), token, member), values_.size,
                      total);
      }
    });
    Finish();
  }

 private:
  // Calls body(token, head, member), which all count from the block's first.
  template <typename Body>
  void ForEachRow(const Body& body) const {
    for (int64_t head = 0; head < Size(block_.heads); ++head) {
      for (int64_t token = 0; token < Size(block_.tokens); ++token) {
        for (int64_t member = 0; member < Size(block_.members); ++member) {
          body(token, head, member);
        }
      }
    }
  }

  int64_t QueryHead(int64_t head, int64_t member) const {
    return (block_.heads.begin + head) * sequence_.arguments().group +
           block_.members.begin + member;
  }

  template <typename T>
  RowTable<T> OwnRows(std::byte* all, int64_t head, int64_t bytes) const {
    const int64_t token_stride = Size(block_.members) * bytes;
    return {all + head * Size(block_.tokens) * token_stride, token_stride,
            bytes};
  }

  RowTable<QueryHeader> Queries(int64_t head) const {
    return OwnRows<QueryHeader>(task_.scratch.queries, head,
                                RowBytes(keys_.size, sizeof(float)));
  }

  RowTable<TotalHeader> Totals(int64_t head) const {
    return OwnRows<TotalHeader>(task_.scratch.totals, head,
                                RowBytes(values_.size, sizeof(double)));
  }

  RowTable<PartialHeader> Partials(int64_t span, int64_t head) const {
    const int64_t bytes = RowBytes(values_.size, sizeof(float));
    if (task_.parts == 1) {
      return OwnRows<PartialHeader>(task_.scratch.partials, head, bytes);
    }
    const int64_t token_stride = sequence_.arguments().query_heads() * bytes;
    return {
        task_.kept_partials +
            (span * sequence_.tokens() + block_.tokens.begin) * token_stride +
            QueryHead(head, 0) * bytes,
        token_stride, bytes};
  }

  void Clear(PartialHeader* partial) const {
    *partial = {/*weight=*/0, /*level=*/-FLT_MAX};
    std::memset(static_cast<void*>(partial + 1), 0,
                RoundUp(values_.size, kWidestStrip) * sizeof(float));
  }

  void StartTotal(int64_t query_head, TotalHeader* total) const {
    const float level = sequence_.arguments().SinkOf(query_head) * kLog2E;
    *total = level == kHidden
                 ? TotalHeader{0, -FLT_MAX}
                 : TotalHeader{std::isnan(level) ? level : 1, level};
    std::memset(static_cast<void*>(total + 1), 0,
                values_.size * sizeof(double));
  }

  void Start(Range spans) const {
    const float scale = sequence_.arguments().scale * kLog2E;
    const Range cleared = task_.parts > 1 ? spans : Range{0, 1};
    ForEachRow([&](int64_t token, int64_t head, int64_t member) {
      const int64_t own = QueryHead(head, member);
      kernels_.start(sequence_.Query(block_.tokens.begin + token, own), keys_,
                     scale, At(Queries(head), token, member));
      for (int64_t span = cleared.begin; span < cleared.end; ++span) {
        Clear(At(Partials(span, head), token, member));
      }
      if (task_.parts == 1) StartTotal(own, At(Totals(head), token, member));
    });
  }

  BucketHead HeadOf(const Bucket& bucket, int64_t head) const {
    const HostCache& cache = sequence_.cache();
    return {bucket.count,
            {bucket.keys, head * cache.keys.head_stride},
            {bucket.values, head * cache.values.head_stride}};
  }

  // Turns one head's transposed values into rows, and lists those in the
  // bucket.
  ListedRows Stage(Bucket& bucket, int64_t head) const {
    const KvRows& rows = sequence_.cache().values;
    const int64_t unit = AlignmentOf(rows.type);
    const int64_t pitch = RowBytes(values_.size, unit);
    const int64_t first = bucket.columns[0];
    std::byte* const staged = task_.scratch.staged_values;
    kernels_.transpose(
        values_,
        static_cast<const std::byte*>(rows.data) + head * rows.head_stride +
            sequence_.RowOf(first) * unit,
        rows.row_stride, bucket.columns[bucket.count - 1] + 1 - first, staged,
        pitch);
    for (int i = 0; i < bucket.count; ++i) {
      bucket.values[i] = staged + (bucket.columns[i] - first) * pitch;
    }
    return {bucket.values, 0};
  }

  void AttendBucket(Bucket& bucket, const Bucket& next) const {
    BucketJob job = {};
    job.key_format = keys_;
    job.value_format = values_;
    job.tokens = Size(block_.tokens);
    job.members = Size(block_.members);
    job.reach = bucket.reach;
    job.partly_seen = bucket.partly_seen;
    job.partly_seen_count = bucket.partly_seen_count;
    job.soft_cap = std::min(
        sequence_.arguments().options.soft_cap.value_or(0) * kLog2E, FLT_MAX);
    job.workspace = task_.scratch.workspace;
    job.integers = sequence_.integers();
    const Range heads = block_.heads;
    for (int64_t head = heads.begin; head < heads.end; ++head) {
      job.own = HeadOf(bucket, head);
      job.next = head + 1 < heads.end ? HeadOf(bucket, head + 1)
                                      : HeadOf(next, heads.begin);
      if (sequence_.cache().values.transposed) {
        job.own.values = Stage(bucket, head);
        job.next.values = job.next.keys;
      }
      job.queries = Queries(head - heads.begin);
      job.partials = Partials(bucket.span, head - heads.begin);
      if (bucket.needs_biases &&
          (head == heads.begin || BiasesDifferByHead(sequence_))) {
        job.biases =
            bucket.WriteBiases(sequence_, block_, head, task_.scratch.biases);
      }
      kernels_.attend(job);
    }
  }

  void JoinSpan() const {
    ForEachRow([&](int64_t token, int64_t head, int64_t member) {
      PartialHeader* const partial = At(Partials(0, head), token, member);
      kernels_.join(*partial, values_.size, At(Totals(head), token, member));
      Clear(partial);
    });
  }

  // A value that is not finite spoils even the rows that give it a weight of 0.
  bool MayBeSpoilt(Range spans) const {
    if (SeesAlike(sequence_, block_)) return false;
    bool are_finite = true;
    ForEachRow([&](int64_t token, int64_t head, int64_t member) {
      if (task_.parts == 1) {
        are_finite &= IsFinite<double>(At(Totals(head), token, member));
        return;
      }
      for (int64_t span = spans.begin; span < spans.end; ++span) {
        are_finite &= IsFinite<float>(At(Partials(span, head), token, member));
      }
    });
    return !are_finite;
  }

  template <typename T, typename Header>
  bool IsFinite(const Header* row) const {
    const auto* const values = reinterpret_cast<const T*>(row + 1);
    // Unlike a search, this loop vectorizes.
    T found = 0;
    for (int64_t i = 0; i < values_.size; ++i) {
      found = std::isfinite(values[i]) ? found : 1;
    }
    return found == 0;
  }

  void Finish() const {
    ForEachRow([&](int64_t token, int64_t head, int64_t member) {
      kernels_.finish(
          *At(Totals(head), token, member), values_.size,
          sequence_.Out(block_.tokens.begin + token, QueryHead(head, member)));
    });
  }

  const Task& task_;
  const Sequence& sequence_;
  const BucketKernels& kernels_;
  RowBlock block_;
  KeyCut cut_;
  HeadFormat keys_;
  HeadFormat values_;
};

// Calls body(rows, cut, spans) for runs of the task's tokens that gain from
// going together: they have the same cut, and mostly the same keys.
template <typename Body>
void ForEachRun(const Task& task, const Body& body) {
  // A bucket with this many on average hardly ever has too many.
  constexpr int64_t kFullBucket = 192;
  const bool by_content = task.sequence.is_by_content();
  const auto cut_for = [&](const TokenCounts& counts) {
    return by_content ? KeyCut::ByContent(counts.keys) : KeyCut::AsListed();
  };
  RowBlock run = task.block;
  for (int64_t token = run.tokens.begin; token < task.block.tokens.end;) {
    const TokenCounts first = task.index.CountsOf(token);
    const KeyCut cut = cut_for(first);
    int64_t keys = first.keys;
    run.tokens.begin = token;
    while (++token < task.block.tokens.end) {
      const TokenCounts counts = task.index.CountsOf(token);
      keys += counts.arrivals;
      if (counts.arrivals > counts.keys / 2 ||
          cut_for(counts).buckets() != cut.buckets() ||
          (by_content && keys > kFullBucket * cut.buckets())) {
        break;
      }
    }
    run.tokens.end = token;
    body(run, cut,
         cut.SpansOf(by_content
                         ? kAllHashes
                         : task.sequence.visibility().KeysOf(run.tokens)));
  }
}

// Calls body(rows) for the largest parts of `block` that see alike.
template <typename Body>
void ForEachViewer(const Sequence& sequence, const RowBlock& block,
                   const Body& body) {
  for (int64_t t = block.tokens.begin; t < block.tokens.end; ++t) {
    if (sequence.mask().heads == 1) {
      body(RowBlock{{t, t + 1}, block.heads, block.members});
      continue;
    }
    for (int64_t h = block.heads.begin; h < block.heads.end; ++h) {
      for (int64_t m = block.members.begin; m < block.members.end; ++m) {
        body(RowBlock{{t, t + 1}, {h, h + 1}, {m, m + 1}});
      }
    }
  }
}

}  // namespace

WorkerScratch::WorkerScratch(Carver& scratch, const HostCache& cache,
                             int64_t rows) {
  const int64_t key_size = cache.keys.head_size;
  const int64_t value_size = cache.values.head_size;
  buckets = scratch.Take<Bucket>(2);
  workspace = {scratch.Take<TileRow>(3 * kFewRows),
               scratch.Take(HalvesBytes(key_size)),
               scratch.Take<float>(PanelFloats(key_size)),
               scratch.Take<float>(PanelFloats(value_size))};
  queries = scratch.Take(rows * RowBytes(key_size, sizeof(float)));
  partials = scratch.Take(rows * RowBytes(value_size, sizeof(float)));
  totals = scratch.Take(rows * RowBytes(value_size, sizeof(double)));
  biases = scratch.Take<float>(rows * kMostBucketKeys);
  staged_values =
      scratch.Take(cache.values.transposed ? RowBytes(value_size, sizeof(float))
                                                 << KeyCut::kListedBucketBits
                                           : 0);
}

void RunTask(const Task& task) {
  ForEachRun(task, [&](const RowBlock& run, const KeyCut& cut, Range all) {
    const Range part = EvenSplit(Size(all), task.parts)[task.part];
    const Range spans = {all.begin + part.begin, all.begin + part.end};
    if (task.parts > 1 && Size(spans) == 0) return;
    if (Pass(task, run, cut).Attend(spans)) return;
    ForEachViewer(task.sequence, run, [&](const RowBlock& viewer) {
      Pass(task, viewer, cut).Attend(spans);
    });
  });
}

void JoinParts(const Task& task) {
  ForEachRun(task, [&](const RowBlock& run, const KeyCut& cut, Range spans) {
    Pass(task, run, cut).JoinKept(spans);
  });
}

}  // namespace narrowmm::internal

#include "narrowmm/attention/buckets/attend.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <new>

#include "narrowmm/attention/buckets/carver.h"
#include "narrowmm/attention/buckets/key_index.h"
#include "narrowmm/attention/buckets/key_order.h"
#include "narrowmm/attention/buckets/plan.h"
#include "narrowmm/attention/buckets/sequence.h"
#include "narrowmm/attention/buckets/task.h"
#include "narrowmm/base/status.h"

namespace narrowmm::internal {
namespace {

int ChunksOf(int64_t keys, int workers) {
  constexpr int64_t kLeastKeys = 256;
  return static_cast<int>(
      Most(1, Least(Least(workers, kMostChunks), keys / kLeastKeys)));
}

// It depends on no option, and grows with each of its arguments.
struct SequenceScratch {
  SequenceScratch(Carver& scratch, int64_t group, const HostCache& cache,
                  const KvSequence& sequence, int workers)
      : index(scratch, sequence.queries, sequence.keys,
              ChunksOf(sequence.keys, workers)) {
    const int64_t spans = MostSpans(sequence.keys);
    const int64_t heads = workers > 1 && spans > 1 ? group * cache.heads : 0;
    parts_left = scratch.Take<std::atomic<int32_t>>(heads);
    kept_partials =
        scratch.Take(spans * Least(sequence.queries, MostTokensInParts(group)) *
                     heads * RowBytes(cache.values.head_size, sizeof(float)));
  }

  KeyIndex index;
  std::atomic<int32_t>* parts_left;  // For each block of a plan with parts.
  std::byte* kept_partials;
};

// What the first loop notes of each sequence, for the second.
struct Record {
  int64_t first_query;
  int64_t first_task;
  std::byte* scratch;
  SequencePlan plan;
};

// The scratch has the records, then each worker's part, then each sequence's.
struct CallScratch {
  CallScratch(std::byte* memory, int64_t group, const HostCache& cache,
              absl::Span<const KvSequence> sequences, int workers) {
    int64_t tokens = 0;
    Carver of_sequences;
    for (const KvSequence& sequence : sequences) {
      tokens = Most(tokens, sequence.queries);
      SequenceScratch(of_sequences, group, cache, sequence, workers);
    }
    block_rows = Least(tokens * group * cache.heads,
                       MostBlockRows({cache.heads, cache.keys.head_size,
                                      cache.values.head_size}));
    Carver of_worker;
    WorkerScratch(of_worker, cache, block_rows);
    worker_bytes = of_worker.bytes();

    Carver all(memory);
    records = all.Take<Record>(static_cast<int64_t>(sequences.size()));
    first_worker = all.Take(workers * worker_bytes);
    first_sequence = all.Take(of_sequences.bytes());
    bytes = all.bytes();
  }

  int64_t block_rows;
  int64_t worker_bytes;
  Record* records;
  std::byte* first_worker;
  std::byte* first_sequence;
  int64_t bytes;
};

// The first loop indexes the keys, and the second does the rest.
class Attention {
 public:
  Attention(const BucketCall& shared, absl::Span<const KvSequence> sequences,
            const Call& call)
      : shared_(shared), sequences_(sequences) {
    ForEachSequence([&](size_t /*index*/, const Sequence& sequence) {
      cycles_ += CyclesOf(SizeOf(sequence));
    });
    workers_ = call.Workers(cycles_);
  }

  absl::Status Run(Call& call) const {
    NARROWMM_ASSIGN_OR_RETURN(std::byte* const memory,
                              call.Scratch(LayOut(nullptr).bytes));
    const CallScratch scratch = LayOut(memory);
    int64_t chunks = 0;
    int64_t tasks = 0;
    ForEachSequence([&](size_t index, const Sequence& sequence) {
      chunks += ChunksOf(sequences_[index].keys, workers_);
      tasks += PlanOf(sequence).tasks();
    });
    const int64_t indexers = Least(chunks, workers_);
    call.RunFirst(workers_, indexers, [&](int /*worker*/, int64_t indexer) {
      Index(scratch, indexer, indexers);
    });
    call.Run(workers_, tasks,
             [&](int worker, int64_t task) { Attend(scratch, worker, task); });
    return absl::OkStatus();
  }

 private:
  template <typename Body>
  void ForEachSequence(const Body& body) const {
    int64_t first_query = 0;
    for (size_t i = 0; i < sequences_.size(); ++i) {
      body(i, Sequence(shared_, sequences_[i], first_query));
      first_query += sequences_[i].queries;
    }
  }

  CallScratch LayOut(std::byte* memory) const {
    return {memory, shared_.arguments.group, shared_.cache, sequences_,
            workers_};
  }

  SequenceScratch ScratchOf(Carver& scratch, size_t index) const {
    return {scratch, shared_.arguments.group, shared_.cache, sequences_[index],
            workers_};
  }

  static Range ColumnsOf(const Sequence& sequence) {
    return sequence.visibility().KeysOf(Range{0, sequence.tokens()});
  }

  static SequenceSize SizeOf(const Sequence& sequence) {
    const Range columns = ColumnsOf(sequence);
    const Range spans =
        sequence.is_by_content()
            ? KeyCut::ByContent(Size(columns)).SpansOf(kAllHashes)
            : KeyCut::AsListed().SpansOf(columns);
    return {sequence.arguments().sizes, sequence.arguments().group,
            sequence.tokens(), Size(columns), Size(spans)};
  }

  SequencePlan PlanOf(const Sequence& sequence) const {
    const SequenceSize size = SizeOf(sequence);
    return PlanSequence(
        size, workers_ == 1 ? 0 : workers_ * CyclesOf(size) / cycles_);
  }

  // The indexers take the chunks of all sequences in rotation.
  void Index(const CallScratch& all, int64_t indexer, int64_t indexers) const {
    Carver rest(all.first_sequence);
    int64_t chunks = 0;
    int64_t tasks = 0;
    ForEachSequence([&](size_t index, const Sequence& sequence) {
      std::byte* const start = all.first_sequence + rest.bytes();
      const SequenceScratch own = ScratchOf(rest, index);
      for (int chunk = 0; chunk < own.index.chunks(); ++chunk) {
        if (chunks++ % indexers != indexer) continue;
        own.index.Build(sequence, ColumnsOf(sequence), chunk);
      }
      if (indexer != 0) return;
      const SequencePlan plan = PlanOf(sequence);
      new (all.records + index)
          Record{sequence.first_query(), tasks, start, plan};
      tasks += plan.tasks();
      for (int64_t i = 0; plan.parts > 1 && i < plan.blocks(); ++i) {
        new (own.parts_left + i) std::atomic<int32_t>(plan.parts);
      }
    });
  }

  void Attend(const CallScratch& all, int worker, int64_t number) const {
    const Record& record =
        *(std::partition_point(
              all.records, all.records + sequences_.size(),
              [&](const Record& other) { return other.first_task <= number; }) -
          1);
    const size_t index = &record - all.records;
    Carver of_sequence(record.scratch);
    const SequenceScratch own = ScratchOf(of_sequence, index);
    Carver of_worker(all.first_worker + worker * all.worker_bytes);
    const WorkerScratch scratch(of_worker, shared_.cache, all.block_rows);
    const Sequence sequence(shared_, sequences_[index], record.first_query);

    const int64_t parts = record.plan.parts;
    const int64_t block = (number - record.first_task) / parts;
    // Later spans may be longer, and long tasks should start first.
    const int64_t part = parts - 1 - (number - record.first_task) % parts;
    const Task task = {
        sequence, own.index, scratch,          record.plan.Block(block),
        part,     parts,     own.kept_partials};
    RunTask(task);
    if (parts > 1 &&
        own.parts_left[block].fetch_sub(1, std::memory_order_acq_rel) == 1) {
      JoinParts(task);
    }
  }

  BucketCall shared_;
  absl::Span<const KvSequence> sequences_;
  double cycles_ = 0;
  int workers_;
};

}  // namespace

absl::Status AttendInBuckets(Call& call, const AttentionArguments& arguments,
                             const HostCache& cache,
                             absl::Span<const KvSequence> sequences) {
  NARROWMM_ASSIGN_OR_RETURN(const BucketKernels* kernels,
                            call.Choose<BucketKernels>());
  const IntegerScoreKernels* integers = nullptr;
  if (IsQuantized(cache.keys.type)) {
    NARROWMM_ASSIGN_OR_RETURN(integers, call.Choose<IntegerScoreKernels>());
  }
  if (arguments.queries.empty()) return absl::OkStatus();
  return Attention({arguments, cache, *kernels, integers}, sequences, call)
      .Run(call);
}

size_t ScratchForBuckets(int64_t group, const HostCache& cache,
                         absl::Span<const KvSequence> sequences,
                         int concurrency) {
  return CallScratch(nullptr, group, cache, sequences, std::max(concurrency, 1))
      .bytes;
}

}  // namespace narrowmm::internal

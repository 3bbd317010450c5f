// One task of a call's second loop.

#ifndef NARROWMM_ATTENTION_BUCKETS_TASK_H_
#define NARROWMM_ATTENTION_BUCKETS_TASK_H_

#include <cstddef>
#include <cstdint>

#include "narrowmm/attention/buckets/bucket.h"
#include "narrowmm/attention/buckets/carver.h"
#include "narrowmm/attention/buckets/kernel.h"
#include "narrowmm/attention/buckets/key_index.h"
#include "narrowmm/attention/buckets/plan.h"
#include "narrowmm/attention/buckets/sequence.h"

namespace narrowmm::internal {

// Of a header and its values.
constexpr int64_t RowBytes(int64_t size, int64_t element_bytes) {
  return kCacheLine + RoundUp(size, kWidestStrip) * element_bytes;
}

// One worker's scratch, for blocks of up to so many rows.
struct WorkerScratch {
  WorkerScratch(Carver& scratch, const HostCache& cache, int64_t rows);

  Bucket* buckets;  // One is in use while the next is fetched.
  Workspace workspace;
  std::byte* queries;
  std::byte* partials;
  std::byte* totals;
  float* biases;
  std::byte* staged_values;  // A bucket of transposed values, as rows.
};

struct Task {
  const Sequence& sequence;
  const KeyIndex& index;
  const WorkerScratch& scratch;
  RowBlock block;
  int64_t part;
  int64_t parts;
  // With several parts: for each span, token and head of the queries.
  std::byte* kept_partials;
};

// With one part, this writes the block's results.
void RunTask(const Task& task);

// With several, this does, once all of them have run.
void JoinParts(const Task& task);

}  // namespace narrowmm::internal

#endif  // NARROWMM_ATTENTION_BUCKETS_TASK_H_

// Seeded calls into each family, for tests that ask whether a result changes
// with the CPU, the compiler, the threads or the place of the data. Whether it
// is right in the first place is for each family's own tests.

#ifndef NARROWMM_TESTING_JOBS_H_
#define NARROWMM_TESTING_JOBS_H_

#include <cstdint>
#include <functional>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "narrowmm/base/context.h"
#include "narrowmm/testing/guarded.h"

namespace narrowmm::test {

// The seed decides the shapes, types, options and values. Some seeds give NaN,
// infinities, negative zeros, subnormals and the largest finite values.
struct JobSpec {
  uint64_t seed = 0;
  // Enough work to be cut into blocks and shared among threads.
  bool large = false;
  // Of every matrix.
  Placement placement = {};
};

// Makes the call and returns a hash of its output and of any packed weights, in
// which all NaNs are alike. Many threads may run one job, sharing its inputs.
using Job = std::function<absl::StatusOr<uint64_t>(Context*)>;

struct Family {
  const char* name;
  // Packs the weights with the given context.
  Job (*make_job)(const JobSpec&, Context*);
};

absl::Span<const Family> AllFamilies();

// One step of the hash: FNV-1a, a word at a time, with high bits folded down.
constexpr uint64_t Mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x100000001B3;
  return (hash ^ hash >> 32) + 1;
}

}  // namespace narrowmm::test

#endif  // NARROWMM_TESTING_JOBS_H_

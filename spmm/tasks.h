// How the product with a packed matrix is cut into tasks. No result depends on
// it.

#ifndef NARROWMM_SPMM_TASKS_H_
#define NARROWMM_SPMM_TASKS_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "narrowmm/internal/runtime/sizes.h"
#include "narrowmm/spmm/layout.h"

namespace narrowmm::internal {

// Some rows of one block, perhaps none, against one strip. A long row is shared
// by `cuts` tasks, which each take some of the strip's columns.
struct SparseTask {
  int64_t strip;
  int64_t block;
  Range rows;  // Within the block.
  int64_t cut = 0;
  int64_t cuts = 1;
};

// What a matrix has before that place, in entries' worth of time.
constexpr int64_t WorkBefore(const BlockStart& start) {
  return start.entry + 4 * start.piece;
}

// A task is a whole block, unless that is too much for one worker. The parts of
// such heavy blocks come first, so that the others fill the time around them.
class SparseTasks {
 public:
  // `cycles` is for the whole product.
  SparseTasks(const SparseArrays& a, int64_t strips, int workers,
              double cycles);

  int64_t per_strip() const { return slots_ + a_.block_count; }
  SparseTask InStrip(int64_t strip, int64_t index) const;

  // Those of all the strips.
  int64_t count() const { return strips_ * per_strip(); }
  SparseTask operator[](int64_t index) const;

 private:
  bool IsHeavy(int64_t block) const;
  SparseTask PartAt(int64_t strip, int64_t slot) const;

  const SparseArrays& a_;
  int64_t strips_;
  // The matrix's work is marked off in slots. A heavy block has a part for each
  // that starts within it.
  int64_t slot_work_;
  int64_t slots_ = 0;
};

// The alternative for a short product, where a last round of blocks that leaves
// some workers idle would be much of the time. Each worker has one share of the
// work of all the strips, which cuts at most two blocks.
class EvenShares {
 public:
  EvenShares(const SparseArrays& a, int64_t strips, int workers)
      : a_(a),
        strip_work_(WorkBefore(a.blocks[a.block_count])),
        shares_(strips * strip_work_, workers) {}

  // It does if a share is a few blocks, and no row is much of one.
  bool Suits() const;

  void ForEachTask(int64_t share,
                   absl::FunctionRef<void(const SparseTask&)> use) const;

 private:
  const SparseArrays& a_;
  int64_t strip_work_;
  EvenSplit shares_;
};

}  // namespace narrowmm::internal

#endif  // NARROWMM_SPMM_TASKS_H_

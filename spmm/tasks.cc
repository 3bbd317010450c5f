#include "narrowmm/spmm/tasks.h"

#include <algorithm>
#include <cstdint>

namespace narrowmm::internal {
namespace {

// A block ends with the row that fills it, so what it has beyond that is in its
// last row.
int64_t ExcessOf(const SparseArrays& a, int64_t block) {
  return a.blocks[block + 1].entry - a.blocks[block].entry -
         BlockEntries(a.entry_count);
}

int64_t BlockAt(const SparseArrays& a, int64_t work) {
  const auto starts_before = [&](const BlockStart& start) {
    return WorkBefore(start) <= work;
  };
  return std::partition_point(a.blocks, a.blocks + a.block_count,
                              starts_before) -
         a.blocks - 1;
}

}  // namespace

SparseTasks::SparseTasks(const SparseArrays& a, int64_t strips, int workers,
                         double cycles)
    : a_(a), strips_(strips) {
  // Each part looks through all its block's pieces and loads the rows of B
  // anew. So a short product is cut only where a block is more than a worker's
  // share.
  const double tasks_each = std::clamp(cycles / workers / 500'000, 0.8, 2.0);
  const int64_t work = WorkBefore(a.blocks[a.block_count]);
  slot_work_ = 1 + static_cast<int64_t>(static_cast<double>(work * strips) /
                                        (2 * tasks_each * workers));
  for (int64_t block = 0; block < a.block_count; ++block) {
    if (!IsHeavy(block)) continue;
    slots_ = CeilDiv(WorkBefore(a.blocks[block + 1]), slot_work_);
  }
}

SparseTask SparseTasks::InStrip(int64_t strip, int64_t index) const {
  if (index < slots_) return PartAt(strip, index);
  const int64_t block = index - slots_;
  const int64_t rows = a_.blocks[block + 1].row - a_.blocks[block].row;
  return {strip, block, {0, IsHeavy(block) ? 0 : rows}};
}

SparseTask SparseTasks::operator[](int64_t index) const {
  if (index < strips_ * slots_) {
    return InStrip(index % strips_, index / strips_);
  }
  index -= strips_ * slots_;
  return InStrip(index / a_.block_count, slots_ + index % a_.block_count);
}

bool SparseTasks::IsHeavy(int64_t block) const {
  return WorkBefore(a_.blocks[block + 1]) - WorkBefore(a_.blocks[block]) >
         2 * slot_work_;
}

SparseTask SparseTasks::PartAt(int64_t strip, int64_t slot) const {
  const int64_t block = BlockAt(a_, slot * slot_work_);
  const BlockStart* const start = a_.blocks + block;
  const BlockStart* const end = start + 1;
  if (!IsHeavy(block)) return {strip, block, {0, 0}};
  const int64_t first_slot = CeilDiv(WorkBefore(*start), slot_work_);
  const int64_t parts = CeilDiv(WorkBefore(*end), slot_work_) - first_slot;
  const int64_t part = slot - first_slot;

  const int64_t cuts =
      std::clamp<int64_t>(ExcessOf(a_, block) / slot_work_, 0, parts - 1);
  const int64_t rows = end->row - start->row;
  if (part < cuts) return {strip, block, {rows - 1, rows}, part, cuts};
  return {strip, block,
          EvenSplit(cuts == 0 ? rows : rows - 1, parts - cuts)[part - cuts]};
}

bool EvenShares::Suits() const {
  // Cutting a block costs about a quarter of its time.
  constexpr int64_t kLeastBlocks = 2;
  constexpr int64_t kMostBlocks = 8;
  const int64_t share = Size(shares_[0]);
  const int64_t blocks = share / CeilDiv(strip_work_, a_.block_count);
  if (blocks < kLeastBlocks || blocks > kMostBlocks) return false;
  for (int64_t block = 0; block < a_.block_count; ++block) {
    if (ExcessOf(a_, block) > share / 4) return false;
  }
  return true;
}

void EvenShares::ForEachTask(
    int64_t share, absl::FunctionRef<void(const SparseTask&)> use) const {
  const Range work = shares_[share];
  for (int64_t at = work.begin; at < work.end;) {
    const int64_t strip = at / strip_work_;
    const int64_t block = BlockAt(a_, at % strip_work_);
    const BlockStart* const start = a_.blocks + block;
    const int64_t first = strip * strip_work_ + WorkBefore(start[0]);
    const int64_t size = WorkBefore(start[1]) - WorkBefore(start[0]);
    const auto row_at = [&](int64_t place) {
      return (place - first) * (start[1].row - start[0].row) / size;
    };
    const int64_t end = Least(first + size, work.end);
    use({strip, block, {row_at(at), row_at(end)}});
    at = end;
  }
}

}  // namespace narrowmm::internal

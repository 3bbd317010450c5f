#include "narrowmm/spmm/tasks.h"

#include <algorithm>
#include <cstdint>

namespace narrowmm::internal {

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
  const BlockStart* const end = std::partition_point(
      a_.blocks, a_.blocks + a_.block_count, [&](const BlockStart& start) {
        return WorkBefore(start) <= slot * slot_work_;
      });
  const BlockStart* const start = end - 1;
  const int64_t block = start - a_.blocks;
  if (!IsHeavy(block)) return {strip, block, {0, 0}};
  const int64_t first_slot = CeilDiv(WorkBefore(*start), slot_work_);
  const int64_t parts = CeilDiv(WorkBefore(*end), slot_work_) - first_slot;
  const int64_t part = slot - first_slot;

  // A block ends with the row that fills it, so what it has beyond that is in
  // its last row.
  const int64_t excess =
      end->entry - start->entry - BlockEntries(a_.entry_count);
  const int64_t cuts = std::clamp<int64_t>(excess / slot_work_, 0, parts - 1);
  const int64_t rows = end->row - start->row;
  if (part < cuts) return {strip, block, {rows - 1, rows}, part, cuts};
  return {strip, block,
          EvenSplit(cuts == 0 ? rows : rows - 1, parts - cuts)[part - cuts]};
}

}  // namespace narrowmm::internal

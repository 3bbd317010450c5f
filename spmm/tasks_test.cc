#include "narrowmm/spmm/tasks.h"

#include <cstdint>
#include <vector>

#include "gtest/gtest.h"

namespace narrowmm::internal {
namespace {

// The tasks that have any rows, for one strip.
std::vector<SparseTask> TasksOf(const std::vector<BlockStart>& blocks,
                                int workers) {
  const BlockStart end = blocks.back();
  const int64_t count = blocks.size() - 1;
  const SparseArrays a = {end.row,   1 << 20,       count,   end.piece,
                          end.entry, blocks.data(), nullptr, nullptr};
  const SparseTasks all(a, 1, workers, 1e5);
  std::vector<SparseTask> tasks;
  for (int64_t i = 0; i < all.count(); ++i) {
    if (Size(all[i].rows) > 0) tasks.push_back(all[i]);
  }
  return tasks;
}

TEST(SparseTasksTest, BlocksStayWholeIfEachWorkerHasOne) {
  const auto tasks =
      TasksOf({{0, 0, 0}, {512, 512, 9000}, {1024, 1024, 18000}}, 2);
  ASSERT_EQ(tasks.size(), 2);
  EXPECT_EQ(Size(tasks[1].rows), 512);
}

TEST(SparseTasksTest, OneBlockGivesEveryWorkerRows) {
  const auto tasks = TasksOf({{0, 0, 0}, {512, 512, 30000}}, 16);
  EXPECT_GE(tasks.size(), 16);
  for (const SparseTask& task : tasks) EXPECT_LE(Size(task.rows), 512 / 16);
}

TEST(SparseTasksTest, ALongRowComesFirstAndIsCutByColumns) {
  const auto tasks =
      TasksOf({{0, 0, 0}, {512, 512, 9000}, {600, 600, 500'000}}, 4);
  ASSERT_GE(tasks[0].cuts, 4);
  for (int64_t i = 0; i < tasks[0].cuts; ++i) {
    EXPECT_EQ(tasks[i].block, 1);
    EXPECT_EQ(tasks[i].rows.begin, 87);
    EXPECT_EQ(tasks[i].cut, i);
  }
}

}  // namespace
}  // namespace narrowmm::internal

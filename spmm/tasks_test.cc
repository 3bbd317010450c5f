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

TEST(EvenSharesTest, CoverEachRowOfEachStripOnceAndEvenly) {
  const BlockStart blocks[] = {
      {0, 0, 0}, {200, 900, 33000}, {400, 1800, 66000}, {450, 2025, 74250}};
  const SparseArrays a = {450, 512, 3, 2025, 74250, blocks, nullptr, nullptr};
  const EvenShares shares(a, 4, 5);
  EXPECT_TRUE(shares.Suits());
  int64_t next = 0;
  for (int share = 0; share < 5; ++share) {
    shares.ForEachTask(share, [&](const SparseTask& task) {
      EXPECT_EQ(task.strip * 450 + blocks[task.block].row + task.rows.begin,
                next);
      next += Size(task.rows);
    });
    EXPECT_NEAR(next, (share + 1) * 4 * 450 / 5.0, 1);
  }
  EXPECT_EQ(next, 4 * 450);
}

TEST(EvenSharesTest, DoNotSuitALongRow) {
  const BlockStart blocks[] = {{0, 0, 0}, {600, 600, 500'000}};
  const SparseArrays a = {600,     1 << 20, 1,       600,
                          500'000, blocks,  nullptr, nullptr};
  EXPECT_FALSE(EvenShares(a, 40, 16).Suits());
}

}  // namespace
}  // namespace narrowmm::internal

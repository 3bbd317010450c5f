#include <cstddef>
#include <cstdint>
#include <set>
#include <vector>

#include "gtest/gtest.h"
#include "narrowmm/internal/dense/plan.h"
#include "narrowmm/testing/random.h"

namespace narrowmm::internal {

namespace {

constexpr Machine kOneThread = {1, Vendor::kOther, true};

// 4096 x 4096 of int8.
Product Layer(int64_t rows) {
  return {rows, {0, 4096}, 4096 * kPanelCols, {12, 12, 4096, 0, 0}};
}

TEST(PlanTest, TasksCoverEachOutputOnceAndFitTheirScratch) {
  test::Random random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    SCOPED_TRACE(trial);
    const int64_t first = random.Int(0, 100);
    const int64_t k = random.Size(20000);
    const Tiling tiling = {static_cast<int>(random.Int(1, 70)),
                           static_cast<int>(random.Int(1, 70)),
                           k,
                           random.Int(0, 200),
                           random.Int(0, 999),
                           random.Int(0, 1) == 1};
    const Product product = {random.Int(1, 700),
                             {first, first + random.Int(1, 5000)},
                             64 + k * kPanelCols,
                             tiling};
    const Machine machine = {static_cast<int>(random.Int(1, 70)), Vendor::kAmd,
                             trial % 2 == 0};
    const Plan plan = PlanProduct(product, machine);
    ASSERT_GE(plan.workers, 1);
    ASSERT_LE(plan.workers, machine.concurrency);
    ASSERT_EQ(plan.turn_cols % kPanelCols, 0);
    ASSERT_GE(plan.worker_bytes, plan.staging_offset + tiling.staging_bytes);

    int64_t row = 0;
    for (int64_t band = 0; band < plan.bands.count(); ++band) {
      ASSERT_GT(Size(plan.bands[band]), 0);
      ASSERT_TRUE(plan.bands[band].end * plan.tile_bytes <= plan.shared_bytes ||
                  Size(plan.bands[band]) * plan.tile_bytes <=
                      plan.staging_offset);
      for (int64_t t = plan.bands[band].begin; t < plan.bands[band].end; ++t) {
        const Range tile = plan.tiles[t];
        ASSERT_EQ(tile.begin, row);
        ASSERT_TRUE(Size(tile) > 0 && Size(tile) <= tiling.rows);
        ASSERT_LE(Size(tile) * tiling.row_bytes +
                      CeilDiv(Size(tile), tiling.mr) * tiling.micro_panel_bytes,
                  plan.tile_bytes);
        row = tile.end;
      }
    }
    ASSERT_EQ(row, product.rows);

    int64_t col = product.cols.begin;
    for (int64_t slice = 0; slice < plan.slices.count(); ++slice) {
      ASSERT_EQ(plan.slices[slice].begin, col);
      ASSERT_GT(Size(plan.slices[slice]), 0);
      col = plan.slices[slice].end;
    }
    ASSERT_EQ(col, product.cols.end);

    std::vector<int> runs(plan.bands.count() * plan.slices.count());
    for (size_t i = 0; i < runs.size(); ++i) {
      const MacroTile task = MacroTileAt(plan, i);
      ASSERT_LT(task.slice, plan.slices.count());
      ASSERT_EQ(++runs.at(task.band * plan.slices.count() + task.slice), 1);
    }
  }
}

TEST(PlanTest, OneThreadReadsTheWeightsOnceForEachBand) {
  const Plan plan = PlanProduct(Layer(512), kOneThread);
  EXPECT_EQ(plan.slices.count(), 1);
  EXPECT_LE(plan.bands.count(), 512 / 64);
  EXPECT_LE(plan.worker_bytes, 512 << 10);
}

TEST(PlanTest, ThreadsGetSeveralTasksEachUnlessTheProductIsSmall) {
  const Machine four = {4, Vendor::kOther, true};
  const Plan plan = PlanProduct(Layer(1), four);
  EXPECT_EQ(plan.workers, 4);
  EXPECT_GE(plan.slices.count(), 16);
  EXPECT_EQ(PlanProduct({1, {0, 64}, 4096, {12, 12, 128, 0, 0}}, four).workers,
            1);
}

TEST(PlanTest, ManyCoresShareABatchAndEndWithShortTasks) {
  const Plan plan = PlanProduct(Layer(512), {64, Vendor::kOther, true});
  EXPECT_GE(plan.shared_bytes, 512 * 4096);
  EXPECT_LT(ScratchOf(plan), 2 * 512 * 4096);
  EXPECT_EQ(Size(plan.slices[plan.slices.count() - 1]), kPanelCols);
  EXPECT_GE(Size(plan.slices[0]), 4 * kPanelCols);
  std::set<int64_t> bands;
  std::set<int64_t> slices;
  for (int64_t i = 0; i < 64; ++i) {
    bands.insert(MacroTileAt(plan, i).band);
    slices.insert(MacroTileAt(plan, i).slice);
  }
  EXPECT_LE(bands.size() + slices.size(), 20);
}

TEST(PlanTest, OneRowHasWorkForManyCoresAndIsPackedByEach) {
  const Plan plan = PlanProduct(Layer(1), {128, Vendor::kOther, true});
  EXPECT_EQ(plan.workers, 128);
  EXPECT_EQ(plan.slices.count(), 128);
  EXPECT_EQ(plan.shared_bytes, 0);
}

TEST(PlanTest, FewRowsFromMemoryTakeTheStreamsThatSuitTheCpu) {
  EXPECT_EQ(PlanProduct(Layer(1), kOneThread).streams.width,
            Width::kFourPanels);
  EXPECT_EQ(PlanProduct(Layer(1), {1, Vendor::kAmd, false}).streams.width,
            Width::kFourPanels);
  EXPECT_EQ(PlanProduct(Layer(1), {1, Vendor::kAmd, true}).streams.width,
            Width::kNarrow);
  EXPECT_EQ(PlanProduct(Layer(4), {1, Vendor::kAmd, true}).streams.width,
            Width::kNarrow);
  EXPECT_EQ(PlanProduct(Layer(4), kOneThread).streams.width, Width::kAsFits);
  EXPECT_EQ(PlanProduct(Layer(5), {1, Vendor::kAmd, true}).streams.width,
            Width::kAsFits);
}

TEST(PlanTest, SmallWeightsAreReadAsLargeOnesIfTheyAreCold) {
  Product small = Layer(1);
  small.cols = {0, 128};
  EXPECT_EQ(PlanProduct(small, kOneThread).streams.width, Width::kAsFits);
  small.weights_are_cold = true;
  EXPECT_EQ(PlanProduct(small, kOneThread).streams.width, Width::kFourPanels);
}

}  // namespace

}  // namespace narrowmm::internal

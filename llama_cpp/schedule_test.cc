#include "narrowmm/llama_cpp/schedule.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "narrowmm/testing/random.h"

namespace narrowmm::llama_cpp {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;

Extent Cell(uintptr_t index) { return {index, index + 1}; }

Demands Small(uintptr_t from, uintptr_t to) {
  Demands step = {{Cell(from)}, {Cell(to)}};
  step.is_small = true;
  return step;
}

Demands Product(uintptr_t from, uintptr_t to) {
  return {{Cell(from)}, {Cell(to)}, /*phases=*/2, /*starts_early=*/true};
}

TEST(ScheduleTest, ANormAndItsProjectionsAndTheirRopesTakeThreeStages) {
  EXPECT_THAT(
      Schedule({Small(0, 1), Small(1, 1), Product(1, 2), Small(2, 2),
                Product(1, 3), Small(3, 3), Small(3, 4)}),
      ElementsAre(FieldsAre(0, 0), FieldsAre(0, 0), FieldsAre(0, kNoLane),
                  FieldsAre(2, 0), FieldsAre(0, kNoLane), FieldsAre(2, 1),
                  FieldsAre(2, 1)));
}

// By marking each address, with the writes as 2 and the reads as 1.
bool Interfere(const Demands& earlier, const std::vector<Extent>& reads,
               const std::vector<Extent>& writes) {
  int marks[64] = {};
  for (const Extent e : earlier.reads) {
    std::fill(marks + e.begin, marks + e.end, 1);
  }
  for (const Extent e : earlier.writes) {
    std::fill(marks + e.begin, marks + e.end, 2);
  }
  const auto meets = [&](const std::vector<Extent>& extents, int least) {
    return std::any_of(extents.begin(), extents.end(), [&](Extent e) {
      return std::any_of(marks + e.begin, marks + e.end,
                         [&](int mark) { return mark >= least; });
    });
  };
  return meets(reads, 2) || meets(writes, 1);
}

TEST(ScheduleTest, StepsThatInterfereKeepTheirOrder) {
  for (int seed = 0; seed < 40; ++seed) {
    test::Random random(seed);
    const auto extent = [&] {
      const auto begin = static_cast<uintptr_t>(random.Int(0, 60));
      return Extent{begin, begin + random.Int(1, 3)};
    };
    std::vector<Demands> steps(150);
    for (Demands& step : steps) {
      step = {{extent(), extent()}, {extent()}};
      step.is_opaque = random.Int(0, 60) == 0;
      step.is_small = !step.is_opaque && random.Int(0, 3) > 0;
      if (!step.is_small && !step.is_opaque) step.phases = random.Int(1, 3);
      step.starts_early = step.phases > 1 && random.Int(0, 1) == 1;
      if (step.starts_early) step.early_reads = step.reads[0];
    }
    const std::vector<Turn> turns = Schedule(steps);
    for (size_t b = 0; b < steps.size(); ++b) {
      for (size_t a = 0; a < b; ++a) {
        SCOPED_TRACE(::testing::Message() << seed << ": " << a << ", " << b);
        const int end = turns[a].first_stage + steps[a].phases;
        const int start = turns[b].first_stage;
        if (steps[a].is_opaque || steps[b].is_opaque) {
          ASSERT_LE(end, start);
        } else if (start == turns[a].first_stage && turns[a].lane != kNoLane &&
                   turns[a].lane == turns[b].lane) {
          continue;
        } else if (Interfere(steps[a], {steps[b].early_reads}, {})) {
          ASSERT_LE(end, start);
        } else if (Interfere(steps[a], steps[b].reads, steps[b].writes)) {
          ASSERT_LE(end, start + (steps[b].starts_early ? 1 : 0));
        }
      }
    }
  }
}

}  // namespace
}  // namespace narrowmm::llama_cpp

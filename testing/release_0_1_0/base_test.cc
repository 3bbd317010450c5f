// The types that every family shares, and the numbers in the interface.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "gtest/gtest.h"
#include "narrowmm/base/context.h"
#include "narrowmm/base/executor.h"
#include "narrowmm/base/float16.h"
#include "narrowmm/base/isa.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/base/packed.h"
#include "narrowmm/base/thread_pool.h"
#include "narrowmm/narrowmm.h"
#include "testing/release_0_1_0/inputs.h"
#include "testing/release_0_1_0/trial.h"

namespace narrowmm::release_0_1_0 {
namespace {

template <typename... Enums>
constexpr bool CountsFrom(int next, Enums... values) {
  return ((static_cast<int>(values) == next++) && ...);
}

static_assert(CountsFrom(0, Isa::kBaseline, Isa::kAvx2, Isa::kAvx512,
                         Isa::kAvx512Vnni, Isa::kAmx, Isa::kNeonDot));
static_assert(CountsFrom(1, PackedType::kInt4, PackedType::kBlockInt8,
                         PackedType::kInt8, PackedType::kInt16,
                         PackedType::kFp16, PackedType::kSparse));
static_assert(CountsFrom(0, Int4Form::kSymmetric, Int4Form::kZeroPoint,
                         Int4Form::kOffset));
static_assert(CountsFrom(0, Scaling::kPerChannel, Scaling::kPerTensor));
static_assert(CountsFrom(0, WeightOrder::kNByK, WeightOrder::kKByN));
static_assert(CountsFrom(0, ThreadPool::Idle::kSleep, ThreadPool::Idle::kSpin));
static_assert(std::is_same_v<std::underlying_type_t<PackedType>, uint32_t>);
static_assert(std::has_virtual_destructor_v<Executor>);
static_assert(kWholeRow == int64_t{1} << 40);
static_assert(kMaxDimension >= int64_t{1} << 40);
static_assert(ChannelRange().first == 0 && ChannelRange().count == 0);

constexpr int kCells[] = {0, 1, 2, 3, 4, 5, 6, 7};
constexpr MatrixView<const int> kView(kCells, 2, 3, 4);
static_assert(kView.data() == kCells && kView.row(1) == kCells + 4);
static_assert(kView.rows() == 2 && kView.cols() == 3 && kView.stride() == 4);
static_assert(kView(1, 2) == 6);
static_assert(kView.Rows(1, 1)(0, 1) == 5 && kView.Rows(1, 1).rows() == 1);
static_assert(kView.Cols(1, 2)(1, 0) == 5 && kView.Cols(1, 2).cols() == 2);
static_assert(!kView.empty() && MatrixView<int>().empty());
static_assert(MatrixView<const int>(kCells, 2, 3).stride() == 3);
static_assert(std::is_convertible_v<MatrixView<int>, MatrixView<const int>>);

template <typename Range>
bool Has(const Range& range, Isa isa) {
  return std::find(range.begin(), range.end(), isa) != range.end();
}

TEST(Base, IsaNames) {
  constexpr std::pair<Isa, const char*> kNames[] = {
      {Isa::kBaseline, "baseline"}, {Isa::kAvx2, "avx2"},
      {Isa::kAvx512, "avx512"},     {Isa::kAvx512Vnni, "avx512_vnni"},
      {Isa::kAmx, "amx"},           {Isa::kNeonDot, "neon_dot"}};
  for (const auto& [isa, name] : kNames) {
    EXPECT_EQ(IsaName(isa), name);
    EXPECT_EQ(IsaFromName(name).value(), isa);
    EXPECT_TRUE(Has(AllIsas(), isa));
    EXPECT_EQ(IsSupported(isa), Has(SupportedIsas(), isa));
  }
  EXPECT_TRUE(IsSupported(Isa::kBaseline));
  EXPECT_TRUE(IsSupported(BestIsa()));
}

TEST(Base, SixteenBitFloats) {
  ExpectHash(0xd6f941b849802680, [](Trial& trial) {
    for (uint32_t i = 0; i < 1 << 16; ++i) {
      const auto bits = static_cast<uint16_t>(i);
      trial.Add(ToFloat(Float16{bits}));
      trial.Add(ToFloat(BFloat16{bits}));
      // A tie between two fp16 values, and its neighbours.
      for (const uint32_t low : {0x0FFF, 0x1000, 0x1001, 0x3000}) {
        trial.Add(ToFloat16(BitCast<float>(i << 16 | low)));
      }
    }
  });
  EXPECT_EQ(BFloat16{7}.bits, 7);
}

TEST(Base, ThreadPoolRunsEachTaskOnce) {
  EXPECT_EQ(ThreadPool(1).Concurrency(), 1);
  for (const auto idle : {ThreadPool::Idle::kSleep, ThreadPool::Idle::kSpin}) {
    ThreadPool pool(2, idle);
    const int count = pool.Concurrency();
    ASSERT_TRUE(count == 1 || count == 2);
    std::vector<int> runs(count);
    pool.ParallelFor(count, [&](int task) { ++runs[task]; });
    EXPECT_EQ(runs, std::vector<int>(count, 1));
  }
}

TEST(Base, ContextSettingsCanBeTakenBack) {
  ThreadPool pool(1);
  Context context;
  EXPECT_EQ(context.executor(), nullptr);
  context.set_executor(&pool);
  context.set_isa(Isa::kBaseline);
  context.set_scratch(absl::Span<std::byte>());
  EXPECT_EQ(context.executor(), &pool);
  EXPECT_EQ(context.isa(), Isa::kBaseline);

  context.set_executor(nullptr);
  context.set_isa(std::nullopt);
  context.set_scratch(std::nullopt);
  EXPECT_EQ(context.executor(), nullptr);
  EXPECT_EQ(context.isa(), BestIsa());
  const auto x = RandomMatrix<float>(1, 8, 64);
  Matrix<float> y(8, 8);
  ExpectOk(MatMul(x.view(), Int4Weights::Quantize(x.view()).value(),
                  y.mutable_view(), {}, &context));
}

}  // namespace
}  // namespace narrowmm::release_0_1_0

#include "narrowmm/reduce/reduce.h"

#include <cmath>
#include <cstdint>
#include <utility>

#include "narrowmm/testing/allocations.h"
#include "narrowmm/testing/executors.h"
#include "narrowmm/testing/isa_test.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/oracle.h"
#include "narrowmm/testing/random.h"

namespace narrowmm {
namespace {

using test::FailsWith;
using test::Matrix;
using test::Random;
using test::SameBits;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::FloatNear;
using Floats = Matrix<float>;
using Halves = Matrix<Float16>;

NARROWMM_ISA_SUITE(ReduceTest);

template <typename T>
Floats Sums(bool along_rows, const Matrix<T>& in, Context* context,
            ReduceOptions options = {}, float before = NAN) {
  Floats out = Floats::Filled(1, along_rows ? in.rows() : in.cols(), before);
  EXPECT_OK(along_rows ? SumRows(in, out.span(), options, context)
                       : SumColumns(in, out.span(), options, context));
  return out;
}

template <typename T, typename Draw, typename Value>
void CheckRandomShapes(Context* context, Context* baseline, Draw draw,
                       Value value) {
  for (int seed = 0; seed < 80; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    int64_t rows = random.Size(seed % 3 == 0 ? 150 : 4500);
    int64_t cols = random.Size(seed % 3 == 0 ? 150 : 30);
    if (seed % 3 == 1) std::swap(rows, cols);
    const auto in = Matrix<T>::Of(
        rows, cols, [&](int64_t, int64_t) { return draw(random); },
        random.AnyPlacement());
    const bool along_rows = seed % 2 == 1;
    const ReduceOptions options = {random.OneOf({1.0f, -0.3f}),
                                   random.OneOf({false, true})};
    const Floats out = Sums(along_rows, in, context, options, 2);
    ASSERT_TRUE(SameBits(
        out, Sums(along_rows, Matrix<T>::Copy(in), baseline, options, 2)));
    for (int64_t i = 0; i < out.cols(); ++i) {
      double sum = 0;
      double magnitudes = 2;
      for (int64_t j = 0; j < (along_rows ? cols : rows); ++j) {
        const double term = value(along_rows ? in(i, j) : in(j, i));
        sum += term;
        magnitudes += std::fabs(term);
      }
      ASSERT_NEAR(out(0, i), options.scale * sum + (options.accumulate ? 2 : 0),
                  1e-6 * magnitudes);
    }
  }
}

// A few rows that lie close together are summed down the columns in registers.
TEST_P(ReduceTest, ShortColumnsHaveTheSameBitsFarApart) {
  Random random(1);
  for (int64_t rows = 1; rows <= 65; ++rows) {
    const Floats in = random.Gaussians(rows, 530);
    ASSERT_TRUE(
        SameBits(Sums(false, in, &context_, {}, 0),
                 Sums(false, Floats::Copy(in, {1 << 18}), &baseline_, {}, 0)))
        << rows;
  }
}

TEST_P(ReduceTest, RandomShapesMatchTheOracleAndTheBaselineAtAnyStride) {
  const auto value_of = [](auto half) { return test::ValueOf(half); };
  CheckRandomShapes<Float16>(
      &context_, &baseline_,
      [](Random& random) { return ToFloat16(random.Gaussian()); }, value_of);
  CheckRandomShapes<BFloat16>(
      &context_, &baseline_,
      [](Random& random) {
        return BFloat16{static_cast<uint16_t>(random.Int(0x3800, 0x4000))};
      },
      value_of);
  CheckRandomShapes<float>(
      &context_, &baseline_, [](Random& random) { return random.Gaussian(); },
      [](float value) { return value; });
}

TEST_P(ReduceTest, LongSumsStayAccurate) {
  EXPECT_THAT(
      Sums(false, Halves::Filled(1'000'000, 3, ToFloat16(0.1f)), &context_)
          .values(),
      Each(FloatNear(99'975.59f, 0.1f)));
  EXPECT_EQ(
      Sums(false, Halves::Filled(20'000'000, 1, ToFloat16(1)), &context_)(0, 0),
      2e7f);
  EXPECT_NEAR(Sums(false, Floats::Filled(10'000'000, 1, 0.7f), &context_)(0, 0),
              7e6, 7);
  EXPECT_NEAR(Sums(true, Floats::Filled(1, 10'000'000, 0.7f), &context_)(0, 0),
              7e6, 7);
}

TEST_P(ReduceTest, EveryColumnIsScaledAndAddedAlike) {
  EXPECT_THAT(Sums(false, Halves::Filled(3, 35, ToFloat16(1)), &context_,
                   {1.0f / 3, true}, -1)
                  .values(),
              Each(0x1p-25f));
}

TEST_P(ReduceTest, SubnormalsCount) {
  EXPECT_THAT(Sums(false, Halves::Filled(1024, 19, {1}), &context_).values(),
              Each(0x1p-14f));
}

TEST_P(ReduceTest, InfinityAndNanStayInTheirOwnSum) {
  const Halves in = Halves::Filled(2000, 3, ToFloat16(1), {1});
  in(700, 0) = ToFloat16(-INFINITY);
  in(1999, 2) = ToFloat16(NAN);
  EXPECT_THAT(Sums(false, in, &context_).values(),
              ElementsAre(-INFINITY, 2000, ::testing::IsNan()));
  EXPECT_THAT(Sums(true, in, &context_).span().subspan(699, 3),
              ElementsAre(3, -INFINITY, 3));
}

TEST_P(ReduceTest, ThreadsStridesAndLentScratchChangeNothing) {
  Random random(1);
  for (const auto& [rows, cols] :
       {std::pair{50'003, 24}, {1030, 2100}, {400'003, 24}, {2, 600'001}}) {
    const Floats in = random.Gaussians(rows, cols);
    const Floats strided = Floats::Copy(in, {3});
    const size_t bytes = test::Must(ScratchBytes(rows, cols, ReduceOptions{}));
    const auto memory = test::MapGuarded(bytes, test::Edge::kEnd);
    context_.set_scratch(absl::MakeSpan(memory.get(), bytes));
    for (const bool along_rows : {false, true}) {
      const Floats expected = Sums(along_rows, in, &baseline_);
      EXPECT_NEAR(expected(0, 1),
                  Sums(!along_rows,
                       Floats::Of(along_rows ? cols : 1, along_rows ? 1 : rows,
                                  [&](int64_t r, int64_t c) {
                                    return along_rows ? in(1, r) : in(c, 1);
                                  }),
                       nullptr)(0, 0),
                  1e-3);
      for (test::FakeExecutor& executor : test::VariedExecutors()) {
        context_.set_executor(&executor);
        EXPECT_TRUE(SameBits(Sums(along_rows, strided, &context_), expected));
        EXPECT_EQ(executor.calls(), 1);
      }
    }
  }
}

TEST_P(ReduceTest, OffsetsMayPassFourBillion) {
  constexpr int64_t kStride = (int64_t{1} << 29) + 1;
  const auto memory =
      test::MapGuarded((8 * kStride + 1) * sizeof(Float16), test::Edge::kEnd);
  const MatrixView<Float16> in(reinterpret_cast<Float16*>(memory.get()), 9, 1,
                               kStride);
  in(7, 0) = in(8, 0) = ToFloat16(3);
  Floats out(1, 9);
  ASSERT_OK(SumColumns(in, out.span().first(1), {}, &context_));
  EXPECT_EQ(out(0, 0), 6);
  ASSERT_OK(SumRows(in, out.span(), {}, &context_));
  EXPECT_EQ(out(0, 8), 3);
}

TEST(ReduceArgumentsTest, AWarmContextAllocatesNothing) {
  const Floats in = Floats::Filled(40'000, 24, 1);
  const Floats out(1, 24);
  Context context;
  const auto sum = [&] { EXPECT_OK(SumColumns(in, out.span(), {}, &context)); };
  sum();
  EXPECT_EQ(test::CountAllocations(sum), 0);
}

TEST(ReduceArgumentsTest, BadOnesAreNamedAndLeaveTheOutput) {
  const Floats in = Floats::Filled(2, 3, 7);
  EXPECT_THAT(SumRows(Floats(2, 3), in.span()),
              FailsWith("out has 3 values for 2 rows"));
  EXPECT_THAT(SumColumns(in, in.span(1)),
              FailsWith("out shares memory with in"));
  EXPECT_THAT(in.values(), Each(7));
}

}  // namespace
}  // namespace narrowmm

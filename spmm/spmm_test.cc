#include "narrowmm/spmm/spmm.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "narrowmm/testing/allocations.h"
#include "narrowmm/testing/executors.h"
#include "narrowmm/testing/host_threads.h"
#include "narrowmm/testing/isa_test.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/narrow.h"
#include "narrowmm/testing/random.h"
#include "narrowmm/testing/task_probe.h"

namespace narrowmm {
namespace {

using test::FailsWith;
using test::Matrix;
using test::Must;
using test::Random;
using test::SameBits;
using ::testing::Each;
using ::testing::ElementsAre;
using Floats = Matrix<float>;

NARROWMM_ISA_SUITE(SpmmTest);

// CSR arrays that end at guard pages.
template <typename Index>
struct Csr {
  Csr(int64_t col_count, const std::vector<Index>& offset_list,
      const std::vector<Index>& column_list,
      const std::vector<float>& value_list)
      : cols(col_count),
        offsets(Matrix<Index>::Row(offset_list)),
        columns(Matrix<Index>::Row(column_list)),
        values(Floats::Row(value_list)) {}

  CsrView<Index> view() const {
    return {offsets.cols() - 1, cols, offsets.span(), columns.span(),
            values.span()};
  }

  int64_t cols;
  Matrix<Index> offsets;
  Matrix<Index> columns;
  Floats values;
};

// Sorted rows of uneven length with repeats, after some entries that none uses.
template <typename Index>
Csr<Index> RandomCsr(Random& random, int64_t rows, int64_t cols,
                     int64_t longest) {
  std::vector<Index> columns(random.Int(0, 2), -1);
  std::vector<Index> offsets = {static_cast<Index>(columns.size())};
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = cols == 0 ? 0 : random.Size(longest); i > 0; --i) {
      columns.push_back(random.Int(0, cols - 1));
    }
    std::sort(columns.begin() + offsets.back(), columns.end());
    offsets.push_back(columns.size());
  }
  return {cols, offsets, columns, random.Gaussians(1, columns.size()).values()};
}

template <typename Index>
Floats Oracle(const CsrView<Index>& a, const Floats& b,
              const SparseOptions& options = {}, float before = 0) {
  return Floats::Of(a.rows, b.cols(), [&](int64_t row, int64_t col) {
    float sum = options.bias.empty() ? 0 : options.bias[row];
    for (Index i = a.offsets[row]; i < a.offsets[row + 1]; ++i) {
      sum = std::fma(a.values[i], b(a.columns[i], col), sum);
    }
    return std::clamp(options.accumulate ? sum + before : sum, options.min,
                      options.max);
  });
}

template <typename A>
Floats Product(const A& a, int64_t rows, const Floats& b, Context* context) {
  Floats c(rows, b.cols());
  EXPECT_OK(MatMul(a, b, c, {}, context));
  return c;
}

template <typename Index>
void CheckRandomShapes(Context* context) {
  for (int seed = 0; seed < 70; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int64_t m = random.Size(seed % 7 == 0 ? 1100 : 100);
    const int64_t k = random.Size(seed % 10 == 9 ? 20'000 : 400);
    const int64_t n = seed < 20 ? seed : random.Size(140);
    const auto csr = RandomCsr<Index>(random, m, k, random.OneOf({3, 20, 90}));
    const Floats b = random.Gaussians(k, n, random.AnyPlacement());
    const Floats bias = random.Gaussians(1, seed % 2 == 0 ? m : 0);
    const SparseOptions options = {seed % 3 == 0, bias.span(),
                                   random.OneOf({-INFINITY, -1.0f}),
                                   random.OneOf({INFINITY, 6.0f})};
    const float before = options.accumulate ? 0.7f : NAN;
    const Floats expected = Oracle(csr.view(), b, options, before);
    const auto check = [&](const auto& a) {
      Floats c = Floats::Filled(m, n, before, random.AnyPlacement());
      ASSERT_OK(MatMul(a, b, c, options, context));
      ASSERT_TRUE(SameBits(c, expected));
      ASSERT_TRUE(c.GapsAreUntouched());
    };
    check(csr.view());
    check(Must(SparseWeights::FromCsr(csr.view())));
  }
}

TEST_P(SpmmTest, EachOutputIsOneChainInOrderOfColumn) {
  CheckRandomShapes<int32_t>(&context_);
  CheckRandomShapes<int64_t>(&context_);
}

TEST_P(SpmmTest, UnsortedAndRepeatedColumnsAddUp) {
  const Csr<int32_t> csr(3, {0, 0, 3}, {2, 0, 2}, {1, 2, 3});
  const Floats b =
      Floats::Of(3, 1, [](int64_t k, int64_t) { return 10 * (k + 1); });
  EXPECT_THAT(Product(csr.view(), 2, b, &context_).values(),
              ElementsAre(0, 140));
  EXPECT_THAT(Product(Must(SparseWeights::FromCsr(csr.view())), 2, b, &context_)
                  .values(),
              ElementsAre(0, 140));
}

TEST_P(SpmmTest, EverySourceGivesTheSameMatrix) {
  Random random(1);
  std::vector<Triple> triples;
  const Floats dense = Floats::Of(
      40, 300,
      [&](int64_t row, int64_t col) {
        if (random.Int(0, 3) != 0) return 0.0f;
        return triples.emplace_back(Triple{row, col, random.Gaussian()}).value;
      },
      {5});
  std::reverse(triples.begin(), triples.end());
  const auto from_dense = Must(SparseWeights::FromDense(dense));
  const Floats b = random.Gaussians(300, 20);
  EXPECT_EQ(from_dense.entries(), triples.size());
  const Floats expected = Floats::Of(40, 20, [&](int64_t row, int64_t col) {
    float sum = 0;
    for (int64_t k = 0; k < 300; ++k) {
      sum = std::fma(dense(row, k), b(k, col), sum);
    }
    return sum;
  });
  EXPECT_TRUE(SameBits(Product(from_dense, 40, b, &context_), expected));
  EXPECT_TRUE(
      SameBits(Product(Must(SparseWeights::FromTriples(40, 300, triples)), 40,
                       b, &context_),
               expected));
}

TEST_P(SpmmTest, InfinityReachesOnlyTheRowsThatReferToIt) {
  const Csr<int32_t> csr(2, {0, 1, 2, 3, 3}, {0, 1, 1}, {2, 2, 0});
  const Floats b = Floats::Of(
      2, 19, [](int64_t k, int64_t) { return k == 0 ? 1 : INFINITY; });
  const Floats c =
      Product(Must(SparseWeights::FromCsr(csr.view())), 4, b, &context_);
  EXPECT_THAT(c.span(0), Each(2));
  EXPECT_THAT(c.span(1), Each(INFINITY));
  EXPECT_THAT(c.span(2), Each(::testing::IsNan()));
  EXPECT_THAT(c.span(3), Each(0));
}

TEST_P(SpmmTest, ARowLongerThanAPiece) {
  constexpr int kLength = 2'200'000;
  std::vector<int32_t> columns(kLength + 1, 0);
  columns[kLength - 1] = 199;
  Random random(1);
  const Csr<int32_t> csr(200, {0, kLength, kLength + 1}, columns,
                         random.Gaussians(1, kLength + 1).values());
  const Floats b = random.Gaussians(200, 1);
  EXPECT_TRUE(SameBits(
      Product(Must(SparseWeights::FromCsr(csr.view())), 2, b, &context_),
      Oracle(csr.view(), b)));
}

TEST_P(SpmmTest, OffsetsMayPassTwoBillion) {
  constexpr int64_t kStride = int64_t{1} << 30;
  const auto memory =
      test::MapGuarded((5 * kStride + 2) * sizeof(float), test::Edge::kEnd);
  const MatrixView<float> both(reinterpret_cast<float*>(memory.get()), 6, 2,
                               kStride);
  both(2, 0) = 3;
  both(5, 0) = 4;
  const Csr<int32_t> csr(6, {0, 1, 1, 1, 1, 1, 2}, {2, 5}, {2, 2});
  ASSERT_OK(
      MatMul(csr.view(), both.Cols(0, 1), both.Cols(1, 1), {}, &context_));
  ASSERT_OK(MatMul(Must(SparseWeights::FromCsr(csr.view())), both.Cols(0, 1),
                   both.Cols(1, 1), {true, {}}, &context_));
  EXPECT_EQ(both(0, 1), 2 * 6);
  EXPECT_EQ(both(5, 1), 2 * 8);
}

TEST_P(SpmmTest, ThreadsAndLentScratchChangeNothing) {
  Random random(1);
  const auto csr = RandomCsr<int32_t>(random, 1500, 500, 100);
  const auto a = Must(SparseWeights::FromCsr(csr.view()));
  const Floats b = random.Gaussians(500, 70);
  const Floats expected = Oracle(csr.view(), b);
  for (test::FakeExecutor& executor : test::VariedExecutors()) {
    context_.set_executor(&executor);
    const size_t bytes = Must(ScratchBytes(70, a, &context_));
    const auto memory = test::MapGuarded(bytes, test::Edge::kEnd);
    context_.set_scratch(absl::MakeSpan(memory.get(), bytes));
    EXPECT_TRUE(SameBits(Product(a, 1500, b, &context_), expected));
    EXPECT_TRUE(SameBits(Product(csr.view(), 1500, b, &context_), expected));
    EXPECT_GE(executor.calls(), 2);
  }
}

// Row 70 has most of the entries.
Csr<int32_t> OneLongRow(Random& random, int64_t cols) {
  std::vector<int32_t> columns;
  std::vector<int32_t> offsets = {0};
  for (int row = 0; row < 90; ++row) {
    for (int64_t i = row == 70 ? 100'000 : random.Size(300); i > 0; --i) {
      columns.push_back(random.Int(0, cols - 1));
    }
    std::sort(columns.begin() + offsets.back(), columns.end());
    offsets.push_back(columns.size());
  }
  return {cols, offsets, columns, random.Gaussians(1, columns.size()).values()};
}

// Adding to c shows an output that two tasks cover.
TEST_P(SpmmTest, ManyWorkersCutBlocksAndLongRows) {
  constexpr SparseOptions kAdd = {/*accumulate=*/true};
  Random random(1);
  for (const auto& [csr, n] :
       {std::pair{RandomCsr<int32_t>(random, 600, 400, 200), 70},
        {RandomCsr<int32_t>(random, 300, 50, 30), 1100},
        {OneLongRow(random, 300), 53},
        {OneLongRow(random, 9000), 5}}) {
    const CsrView<int32_t> view = csr.view();
    const auto a = Must(SparseWeights::FromCsr(view));
    const Floats b = random.Gaussians(view.cols, n);
    const Floats expected = Oracle(view, b, kAdd, 1);
    const auto check = [&, cols = n](const auto& matrix, int workers) {
      Context context = test::ContextFor(GetParam());
      test::TaskProbe probe(context, workers,
                            test::TaskProbe::Order::kScattered);
      Floats c = Floats::Filled(view.rows, cols, 1);
      ASSERT_OK(MatMul(matrix, b, c, kAdd, &context));
      EXPECT_TRUE(SameBits(c, expected)) << cols << " columns, " << workers;
      EXPECT_GT(probe.shared_loops(), 0);
      EXPECT_LE(Must(ScratchBytes(cols / 3, a, kAdd, &context)),
                Must(ScratchBytes(cols, a, &context)));

      c = Floats::Filled(view.rows, cols, 1);
      test::RunAsHost(
          GetParam(), workers, test::FakeExecutor::Order::kThreads,
          [&](const Context* own) { return ScratchBytes(cols, a, kAdd, own); },
          [&](Context* own) { return MatMul(matrix, b, c, kAdd, own); });
      EXPECT_TRUE(SameBits(c, expected)) << cols << " columns, " << workers;
    };
    for (const int workers : {2, 40}) {
      check(a, workers);
      check(view, workers);
    }
  }
}

TEST(SparseWeightsTest, AWarmContextAllocatesNothingAndCsrNeedsNone) {
  Random random(1);
  const auto csr = RandomCsr<int32_t>(random, 100, 200, 50);
  const auto a = Must(SparseWeights::FromCsr(csr.view()));
  const Floats b = random.Gaussians(200, 30);
  Floats c(100, 30);
  Context context;
  ASSERT_OK(MatMul(a, b, c, {}, &context));
  EXPECT_EQ(test::CountAllocations([&] {
              EXPECT_OK(MatMul(a, b, c, {}, &context));
              EXPECT_OK(MatMul(csr.view(), b, c));
            }),
            0);
}

template <typename Value>
void CheckNarrowValues(Context* context) {
  for (int seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int64_t m = random.Size(seed == 0 ? 1100 : 60);
    const int64_t k = seed % 4 == 3 ? 70'000 : random.Size(400);
    const int64_t n = random.Size(k > 400 ? 17 : 140);
    const auto csr =
        RandomCsr<int32_t>(random, m, k, random.OneOf({3, 90, 1500}));
    const auto values = test::Narrowed<Value>(csr.values);
    constexpr bool kIsInt8 = sizeof(Value) == 1;
    const Floats scales = random.Gaussians(1, !kIsInt8        ? 0
                                              : seed % 2 == 0 ? 1
                                                              : m);
    const CsrView<int32_t, Value> narrow = {m, k, csr.offsets.span(),
                                            csr.columns.span(), values.span()};
    const test::ReadOnlyBytes stored(
        Must(SparseWeights::FromNarrowCsr(narrow, scales.span())).bytes());
    const Floats b = random.Gaussians(k, n);
    const Floats bias = random.Gaussians(1, m);
    Floats c(m, n);
    ASSERT_OK(MatMul(Must(SparseWeights::View(stored.bytes())), b, c,
                     {false, bias.span()}, context));

    CsrView<int32_t> wide = csr.view();
    if constexpr (kIsInt8) {
      const Floats codes = Floats::Of(1, values.cols(), values);
      wide.values = codes.span();
      const Floats sums = Oracle(wide, b);
      EXPECT_TRUE(SameBits(c, Floats::Of(m, n, [&](int64_t row, int64_t col) {
                             return std::fma(scales(0, row % scales.cols()),
                                             sums(row, col), bias(0, row));
                           })));
    } else {
      const Floats widened = test::Widened(values);
      wide.values = widened.span();
      EXPECT_TRUE(SameBits(c, Oracle(wide, b, {false, bias.span()})));
    }
  }
}

TEST_P(SpmmTest, NarrowValuesMatchTheOracleOnAnyThreads) {
  CheckNarrowValues<Float16>(&context_);
  CheckNarrowValues<int8_t>(&context_);
  const test::TaskProbe probe(context_, 16, test::TaskProbe::Order::kScattered);
  CheckNarrowValues<BFloat16>(&context_);
}

TEST(SparseWeightsTest, AnotherTypeRoundsEachValueAndTakesItsOwnSize) {
  Random random(1);
  const auto csr = RandomCsr<int32_t>(random, 200, 300, 280);
  const auto exact = Must(SparseWeights::FromCsr(csr.view()));
  const Floats b = random.Gaussians(300, 9);
  const Floats wanted = Product(exact, 200, b, nullptr);
  for (const auto& [type, error] : {std::pair(ElementType::kFp16, 3e-4),
                                    {ElementType::kBf16, 2e-3},
                                    {ElementType::kInt8, 8e-3}}) {
    const auto a = Must(exact.As(type));
    EXPECT_EQ(a.type(), type);
    EXPECT_LE(a.bytes().size() + a.entries() * (6 - ElementBytes(type)),
              exact.bytes().size() + 900);
    for (const SparseWeights& each :
         {Must(a.As(ElementType::kF32)), Must(a.As(type))}) {
      EXPECT_NEAR(test::RelativeError(Product(each, 200, b, nullptr),
                                      Matrix<double>::Of(200, 9, wanted)),
                  error, error / 2);
    }
  }
  EXPECT_EQ(Must(SparseWeights().As(ElementType::kInt8)).rows(), 0);
}

TEST(SparseWeightsTest, WhatATypeCannotHoldIsRefused) {
  const auto with = [](float value) {
    return Must(SparseWeights::FromTriples(3, 9, {{2, 7, value}}));
  };
  EXPECT_THAT(with(7e4).As(ElementType::kFp16),
              FailsWith("row 2, column 7 is 70000"));
  EXPECT_THAT(with(NAN).As(ElementType::kInt8), FailsWith("cannot hold"));
  EXPECT_OK(with(INFINITY).As(ElementType::kBf16).status());
  EXPECT_THAT(with(1).As(ElementType::kUint8), FailsWith("only f32"));
  const std::vector<int32_t> offsets = {0, 0, 0, 0};
  EXPECT_THAT(SparseWeights::FromNarrowCsr(
                  CsrView<int32_t, int8_t>{3, 1, offsets, {}, {}}, {1, 2}),
              FailsWith("2 scales for 3 rows"));
  EXPECT_THAT(SparseWeights::FromNarrowCsr(
                  CsrView<int32_t, Float16>{3, 1, offsets, {}, {}}, {1}),
              FailsWith("only int8 values take scales"));
}

TEST(SparseWeightsTest, TakeAtMostHalfAsMuchAgainAsCsr) {
  Random random(1);
  for (const int64_t longest : {0, 1, 10, 70, 1000}) {
    const auto a = Must(SparseWeights::FromCsr(
        RandomCsr<int32_t>(random, 600, 1000, longest).view()));
    EXPECT_LE(a.bytes().size(), (a.entries() * 8 + 601 * 4) * 3 / 2);
  }
}

TEST(SparseWeightsTest, BadIndicesAreRefusedWithTheirPosition) {
  const auto build = [](const std::vector<int32_t>& offsets,
                        const std::vector<int32_t>& columns) {
    const Csr<int32_t> csr(3, offsets, columns, {1, 2});
    const absl::Status status = SparseWeights::FromCsr(csr.view()).status();
    EXPECT_EQ(MatMul(csr.view(), Floats(3, 1), Floats(2, 1)), status);
    return status;
  };
  EXPECT_THAT(build({0, 1, 2}, {0, 3}),
              FailsWith("columns[1], in row 1, is 3"));
  EXPECT_THAT(build({0, 0, 2}, {INT32_MIN, 0}),
              FailsWith("columns[0], in row 1, is -2147483648"));
  EXPECT_THAT(build({0, 2, 1}, {0, 1}),
              FailsWith("offsets[2] is 1, less than the 2"));
  EXPECT_THAT(build({-1, 0, 1}, {0, 1}), FailsWith("offsets[0] is -1"));
  EXPECT_THAT(build({0, 1, 3}, {0, 1}),
              FailsWith("offsets[2] is 3, past the 2 values"));
  EXPECT_THAT(build({0, 1, 1}, {0}), FailsWith("1 columns for 2 values"));
  EXPECT_THAT(SparseWeights::FromTriples(2, 2, {{0, 0, 1}, {2, 1, 1}}),
              FailsWith("triples[1] is at row 2"));
  EXPECT_THAT(SparseWeights::FromTriples(int64_t{1} << 33, 1, {}),
              FailsWith("from 0 to 2^32"));
}

TEST(SparseWeightsTest, BadOperandsAreNamedAndLeaveTheOutput) {
  const auto a = Must(SparseWeights::FromTriples(2, 2, {{0, 0, 1}}));
  Floats c = Floats::Filled(2, 3, 7);
  EXPECT_THAT(MatMul(a, Floats(3, 3), c),
              FailsWith("b has 3 rows but a has 2 columns"));
  EXPECT_THAT(MatMul(a, Floats(2, 4), c),
              FailsWith("c is 2x3 but must be 2x4"));
  EXPECT_THAT(MatMul(a, c, c), FailsWith("c shares memory with b"));
  EXPECT_THAT(MatMul(a, Floats(2, 3), c, {false, {1, 2, 3}}),
              FailsWith("bias has 3 values for 2 rows"));
  EXPECT_THAT(c.values(), Each(7));
}

// A longer piece would overrun the buffer in which kernels widen its values.
TEST(SparseWeightsTest, AStoredPieceOfNarrowValuesHasAtMost512) {
  const std::vector<float> row(600, 1.0f);
  const SparseWeights wide =
      Must(SparseWeights::FromDense({row.data(), 1, 600}));
  std::string bytes(Must(wide.As(ElementType::kFp16)).bytes());
  const auto view_with_first_length = [&](uint32_t length) {
    // After the header, the type of value, and the two bounds of one block.
    char* at = &bytes[64 + 8 + 2 * 24];
    constexpr uint32_t kFirstOfRow = 1 << 9;
    constexpr uint32_t kLastOfRow = 1 << 10;
    // The row's last piece gets the other entries.
    for (uint32_t piece = 0; (piece & kLastOfRow) == 0; at += sizeof(piece)) {
      std::memcpy(&piece, at, sizeof(piece));
      piece &= kFirstOfRow | kLastOfRow;
      if (piece == kFirstOfRow) piece |= length << 12;
      if (piece == kLastOfRow) piece |= (600 - length) << 12;
      std::memcpy(at, &piece, sizeof(piece));
    }
    const test::ReadOnlyBytes stored(bytes);
    return SparseWeights::View(stored.bytes()).status();
  };
  EXPECT_OK(view_with_first_length(512));
  EXPECT_THAT(view_with_first_length(513), FailsWith("indices"));
}

}  // namespace
}  // namespace narrowmm

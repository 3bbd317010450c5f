#include "narrowmm/testing/dense_suite.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>
#include <thread>
#include <vector>

#include "narrowmm/rowwise/rowwise.h"
#include "narrowmm/testing/allocations.h"
#include "narrowmm/testing/executors.h"
#include "narrowmm/testing/host_threads.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/narrow.h"
#include "narrowmm/testing/oracle.h"
#include "narrowmm/testing/random.h"
#include "narrowmm/testing/task_probe.h"

namespace narrowmm::test {

std::string DenseSuite::Name(const ::testing::TestParamInfo<DenseParam>& info) {
  const auto& [dense_case, isa] = info.param;
  return dense_case.name + "_" + std::string(IsaName(isa));
}

void DenseSuite::SetUp() {
  if (!IsSupported(isa())) GTEST_SKIP() << "not supported on this CPU";
}

namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::IsNan;
using Floats = Matrix<float>;

// Random weights and activations, and their product on one thread.
struct Problem {
  Problem(const DenseCase& dense_case, int64_t m, int64_t k, int64_t n,
          Context* context)
      : x(random.Gaussians(m, k)),
        y(m, n),
        layer(Must(dense_case.make(random.Gaussians(n, k)))) {
    EXPECT_OK(layer->Multiply(x, y, context));
  }

  Random random{1};
  const Floats x;
  Floats y;
  std::unique_ptr<Layer> layer;
};

void ExpectTheSameAlone(const Problem& problem, absl::Span<const int64_t> rows,
                        Context* context) {
  for (const int64_t row : rows) {
    Floats y(1, problem.y.cols());
    ASSERT_OK(
        problem.layer->Multiply(problem.x.view().Rows(row, 1), y, context));
    EXPECT_TRUE(SameBits(y.view(), problem.y.view().Rows(row, 1)));
  }
}

TEST_P(DenseSuite, RandomShapesMatchTheOracleAndTheBaseline) {
  Context baseline = ContextFor(Isa::kBaseline);
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int64_t m = random.Size(30);
    const int64_t k = random.Size(seed % 8 == 0 ? 1200 : 150);
    const int64_t n = random.Size(170);
    const auto layer =
        Must(dense_case().make(random.Gaussians(n, k, random.AnyPlacement())));
    const Floats x = random.Gaussians(m, k, random.AnyPlacement());
    const Floats bias = random.Gaussians(1, n, random.AnyPlacement());
    const Floats before = random.Gaussians(m, n);
    const Epilogue epilogue = {
        random.OneOf({1.0f, -0.3f}), random.OneOf({0.0f, 0.7f}),
        seed % 2 == 0 ? bias.span() : absl::Span<float>(),
        random.OneOf({-INFINITY, -2.0f}), random.OneOf({INFINITY, 9.0f})};

    Floats y = Floats::Copy(before, random.AnyPlacement());
    Floats reference = Floats::Copy(before);
    ASSERT_OK(layer->Multiply(x, y, &context_, epilogue));
    ASSERT_OK(layer->Multiply(x, reference, &baseline, epilogue));
    ASSERT_TRUE(SameBits(y, reference));
    ASSERT_TRUE(y.GapsAreUntouched());

    Floats weights(n, k, random.AnyPlacement());
    ASSERT_OK(layer->Unpack(weights, 0));
    const Matrix<double> product = Product<double>(x, weights);
    for (int64_t i = 0; i < m * n; ++i) {
      const double value = epilogue.alpha * product(i / n, i % n) +
                           (epilogue.bias.empty() ? 0 : bias(0, i % n)) +
                           epilogue.beta * before(i / n, i % n);
      ASSERT_NEAR(y(i / n, i % n),
                  std::clamp<double>(value, epilogue.min, epilogue.max),
                  dense_case().tolerance * std::sqrt(k) + 1e-6);
    }
  }
}

TEST_P(DenseSuite, AnEmptySumLeavesTheEpilogue) {
  const auto layer = Must(dense_case().make(Floats(2, 0)));
  const Floats x(1, 0);
  const float bias[] = {3, -4};
  Floats y(1, 2);
  ASSERT_OK(layer->Multiply(x, y, &context_));
  EXPECT_THAT(y.values(), Each(0));
  y = Floats(1, 2);
  ASSERT_OK(layer->Multiply(x, y, &context_, {1, 0, bias}));
  EXPECT_THAT(y.values(), ElementsAre(3, -4));
  y = Floats::Filled(1, 2, 5);
  ASSERT_OK(layer->Multiply(x, y, &context_, {1, 1, {}}));
  EXPECT_THAT(y.values(), Each(5));
  y = Floats(40, 2);
  ASSERT_OK(layer->Multiply(Floats(40, 0), y, &context_));
  EXPECT_THAT(y.values(), Each(0));
}

TEST_P(DenseSuite, ARowOfZerosGivesExactlyTheBias) {
  const auto layer = Must(dense_case().make(Random(1).Gaussians(35, 4096)));
  const Floats bias = Random(2).Gaussians(1, 35);
  Floats y(1, 35);
  ASSERT_OK(layer->Multiply(Floats::Filled(1, 4096, 0), y, &context_));
  EXPECT_THAT(y.values(), Each(0));
  ASSERT_OK(layer->Multiply(Floats::Filled(1, 4096, 0), y, &context_,
                            {1, 0, bias.span()}));
  EXPECT_TRUE(SameBits(y, bias));
  ASSERT_OK(layer->Multiply(Floats::Filled(1, 4096, 1e-39f), y, &context_));
  EXPECT_THAT(y.values(), Each(::testing::FloatNear(0, 1e-30f)));
}

TEST_P(DenseSuite, NegativeZeroPassesThroughTheClamp) {
  const auto layer = Must(dense_case().make(Floats::Filled(19, 4, 1)));
  const Floats negative_zeros = Floats::Filled(1, 19, -0.0f);
  Floats y(1, 19);
  ASSERT_OK(layer->Multiply(Floats::Filled(1, 4, 0), y, &context_,
                            {-1, 0, negative_zeros.span(), 0, 6}));
  EXPECT_TRUE(SameBits(y, negative_zeros));
}

TEST_P(DenseSuite, ANanSpoilsItsOwnRowAlone) {
  Problem problem(dense_case(), 5, 70, 40, &context_);
  const Epilogue clamp = {1, 0, {}, 0, 6};
  ASSERT_OK(problem.layer->Multiply(problem.x, problem.y, &context_, clamp));
  for (const int64_t col : {0, 37, 69}) {
    const Floats x = Floats::Copy(problem.x);
    x(2, col) = NAN;
    Floats y(5, 40);
    ASSERT_OK(problem.layer->Multiply(x, y, &context_, clamp));
    EXPECT_THAT(y.span(2), Each(IsNan()));
    EXPECT_TRUE(SameBits(y.view().Rows(0, 2), problem.y.view().Rows(0, 2)));
    EXPECT_TRUE(SameBits(y.view().Rows(3, 2), problem.y.view().Rows(3, 2)));
  }
}

TEST_P(DenseSuite, AnActivationGivesTheBitsOfTheSeparateCall) {
  const Problem problem(dense_case(), 70, 130, 300, &context_);
  FakeExecutor executor(3, FakeExecutor::Order::kThreads);
  context_.set_executor(&executor);
  for (const auto& [activation, m, channels] :
       {std::tuple(Activation::kSilu, 1, ChannelRange{0, 300}),
        {Activation::kGelu, 70, {0, 300}},
        {Activation::kGeluTanh, 19, {37, 201}}}) {
    const MatrixView<const float> x = problem.x.view().Rows(0, m);
    const Floats before = Random(2).Gaussians(m, channels.count);
    Epilogue epilogue = {0.2f, 1, before.span(), -3, 4};
    Floats expected = Floats::Copy(before);
    ASSERT_OK(
        problem.layer->Multiply(x, expected, &context_, epilogue, channels));
    ASSERT_OK(Activate(activation, expected, expected));
    epilogue.activation = activation;
    Floats y = Floats::Copy(before, {5});
    ASSERT_OK(problem.layer->Multiply(x, y, &context_, epilogue, channels));
    EXPECT_TRUE(SameBits(y, expected));
    EXPECT_TRUE(y.GapsAreUntouched());

    epilogue.activation = static_cast<Activation>(9);
    EXPECT_THAT(problem.layer->Multiply(x, y, &context_, epilogue, channels),
                FailsWith("no activation 9"));
    EXPECT_TRUE(SameBits(y, expected));
  }
}

TEST_P(DenseSuite, NarrowTypesGiveTheBitsOfSeparateConversions) {
  Random random(5);
  for (const int64_t m : {1, 7, 70}) {
    const int64_t k = random.OneOf({64, 75, 600});
    const auto layer = Must(dense_case().make(random.Gaussians(150, k)));
    ForEachPairOfTypes([&](auto x_type, auto y_type) {
      using Y = decltype(y_type);
      const auto x = Narrowed<decltype(x_type)>(random.Gaussians(m, k),
                                                random.AnyPlacement());
      const auto channels = random.OneOf<ChannelRange>({{0, 150}, {37, 61}});
      const Floats bias = random.Gaussians(1, channels.count);
      const Epilogue epilogue = {
          0.3f,        random.OneOf({0.0f, 0.7f}),
          bias.span(), -10,
          20,          random.OneOf({Activation::kNone, Activation::kGelu})};
      const auto y = Narrowed<Y>(random.Gaussians(m, channels.count),
                                 random.AnyPlacement());
      Floats wide = Widened(y);
      ASSERT_OK(
          layer->Multiply(Widened(x), wide, &context_, epilogue, channels));
      ASSERT_OK(layer->Multiply(x.view(), AsOutput(y), &context_, epilogue,
                                channels));
      EXPECT_TRUE(SameBits(Widened(y), Widened(Narrowed<Y>(wide))));
      EXPECT_TRUE(y.GapsAreUntouched());
    });
  }
}

TEST_P(DenseSuite, ABadQuantizationOfYIsRefused) {
  const Problem problem(dense_case(), 1, 8, 3, &context_);
  const auto y = Matrix<uint8_t>::Filled(1, 3, 7);
  EXPECT_THAT(problem.layer->Multiply(
                  problem.x, {y.view(), Quantization::Onnx(0)}, &context_),
              FailsWith("scale of 0"));
  EXPECT_THAT(problem.layer->Multiply(
                  problem.x, {y.view(), Quantization::Onnx(1, -1)}, &context_),
              FailsWith("zero point of -1"));
  EXPECT_THAT(y.values(), Each(7));
}

TEST_P(DenseSuite, ARowIsTheSameInAnyBatch) {
  const Problem problem(dense_case(), 70, 200, 165, &context_);
  for (int64_t m = 1; m <= 33; ++m) {
    Floats y(m, 165);
    ASSERT_OK(
        problem.layer->Multiply(problem.x.view().Rows(0, m), y, &context_));
    ASSERT_TRUE(SameBits(y.view(), problem.y.view().Rows(0, m))) << m;
  }
}

TEST_P(DenseSuite, TheExecutorChangesNothing) {
  const Problem problem(dense_case(), 33, 1100, 900, &context_);
  for (FakeExecutor& executor : VariedExecutors()) {
    context_.set_executor(&executor);
    for (const int64_t m : {1, 2, 9, 33}) {
      Floats y(m, 900);
      ASSERT_OK(
          problem.layer->Multiply(problem.x.view().Rows(0, m), y, &context_));
      ASSERT_TRUE(SameBits(y.view(), problem.y.view().Rows(0, m))) << m;
    }
    EXPECT_GT(executor.calls(), 0);
  }
}

// Adding to y shows an output that two tasks cover. The weights are too large
// for L2, so with a batch the workers share the packed rows.
TEST_P(DenseSuite, AnyOrderOfTasksAndAnyHostsThreadsGiveTheSame) {
  const Floats all = Random(1).Gaussians(75, 1100);
  const auto layer = Must(dense_case().make(Random(2).Gaussians(2000, 1100)));
  const Epilogue add = {1, 1};
  for (const int64_t m : {1, 75}) {
    const MatrixView<const float> x = all.view().Rows(0, m);
    Floats expected = Floats::Filled(m, 2000, 1);
    ASSERT_OK(layer->Multiply(x, expected, &context_, add));

    Context context = ContextFor(isa());
    TaskProbe probe(context, 64, TaskProbe::Order::kScattered);
    Floats y = Floats::Filled(m, 2000, 1);
    ASSERT_OK(layer->Multiply(x, y, &context, add));
    EXPECT_TRUE(SameBits(y, expected));
    EXPECT_EQ(probe.shared_loops(), m == 1 ? 1 : 2);

    y = Floats::Filled(m, 2000, 1);
    RunAsHost(
        isa(), 3, FakeExecutor::Order::kThreads,
        [&](const Context* c) { return layer->ExactScratch(m, {}, c); },
        [&](Context* c) {
          const bool may_be_early = m == 1 && c->share()->phase == 0;
          return layer->Multiply(may_be_early ? all.view().Rows(1, 1) : x, y, c,
                                 add);
        });
    EXPECT_TRUE(SameBits(y, expected));

    // A call takes all of that scratch but for what aligns it.
    const size_t bytes = Must(layer->ExactScratch(m, {}, &context)) - 128;
    const auto memory = MapGuarded(bytes, Edge::kStart);
    context.set_scratch(absl::MakeSpan(memory.get(), bytes));
    EXPECT_THAT(layer->Multiply(x, y, &context), FailsWith("this call needs"));
  }
}

TEST_P(DenseSuite, ScratchForUpToSomeRowsCoversEachSuchCall) {
  const auto layer = Must(dense_case().make(Floats::Filled(2000, 1100, 1)));
  Random random(3);
  for (int trial = 0; trial < 3000; ++trial) {
    Context context = ContextFor(isa());
    context.set_share(ThreadShare{0, static_cast<int>(1 + random.Size(100))});
    const int64_t most = random.Size(random.OneOf({30, 300, 30000}));
    const int64_t rows = random.OneOf({most, random.Size(most)});
    const int64_t first = random.OneOf<int64_t>({0, random.Int(0, 2000)});
    const int64_t count =
        random.OneOf({2000 - first, random.Size(2000 - first)});
    ASSERT_LE(
        Must(layer->ExactScratch(rows, ChannelRange{first, count}, &context)),
        Must(layer->Scratch(most, &context)))
        << rows << " of " << most << " rows, " << count << " channels, "
        << context.share().value_or(ThreadShare{}).threads << " threads";
  }
}

// Past the size of L2, one row reads its panels in another pattern.
TEST_P(DenseSuite, OneRowIsTheSameOnLargeWeights) {
  const Problem problem(dense_case(), 2, 1100, 2100, &context_);
  ExpectTheSameAlone(problem, {1}, &context_);
}

TEST_P(DenseSuite, LentScratchMayNotHoldAnOperand) {
  const Problem problem(dense_case(), 2, 64, 40, &context_);
  const Floats y = Floats::Filled(2, 40, 7);
  const Floats bias = Floats::Filled(1, 40, 1);
  const auto multiply_in = [&](const void* memory) {
    context_.set_scratch(
        absl::MakeSpan(static_cast<std::byte*>(const_cast<void*>(memory)), 8));
    return problem.layer->Multiply(problem.x, y.view(), &context_,
                                   {1, 0, bias.span()});
  };
  EXPECT_THAT(multiply_in(&y(1, 38)),
              FailsWith("scratch shares memory with y"));
  EXPECT_THAT(multiply_in(&problem.x(0, 0)),
              FailsWith("scratch shares memory with x"));
  EXPECT_THAT(multiply_in(&bias(0, 3)),
              FailsWith("scratch shares memory with bias"));
  EXPECT_THAT(multiply_in(problem.layer->bytes().data() + 64),
              FailsWith("scratch shares memory with the weights"));
  EXPECT_THAT(y.values(), Each(7));
}

TEST_P(DenseSuite, ABatchTooLargeForOneBlockIsCompleteOnSmallWeights) {
  const Problem problem(dense_case(), 400, 2100, 3, &context_);
  ExpectTheSameAlone(problem, {0, 133, 200, 399}, &context_);
}

TEST_P(DenseSuite, ABatchTooLargeForOneBlockIsCompleteInLentScratch) {
  const Problem problem(dense_case(), 300, 4100, 65, &context_);
  const size_t bytes = Must(problem.layer->Scratch(300, &context_));
  const auto memory = MapGuarded(bytes, Edge::kEnd);
  context_.set_scratch(absl::MakeSpan(memory.get(), bytes));
  Floats y(300, 65);
  ASSERT_OK(problem.layer->Multiply(problem.x, y, &context_));
  EXPECT_TRUE(SameBits(y, problem.y));
  ExpectTheSameAlone(problem, {0, 133, 200, 299}, &context_);
}

TEST_P(DenseSuite, ThreadsShareWeightsAndComputeAnyRangeOfChannels) {
  const Problem problem(dense_case(), 13, 100, 300, &context_);
  for (const int64_t m : {1, 13}) {
    const Floats y(m, 300);
    const int64_t cuts[] = {0, 1, 1, 30, 47, 64, 65, 230, 299, 300};
    std::vector<std::thread> threads;
    for (size_t i = 1; i < std::size(cuts); ++i) {
      threads.emplace_back(
          [&, range = ChannelRange{cuts[i - 1], cuts[i] - cuts[i - 1]}] {
            Context context = ContextFor(isa());
            EXPECT_OK(problem.layer->Multiply(
                problem.x.view().Rows(0, m),
                y.view().Cols(range.first, range.count), &context, {}, range));
          });
    }
    for (std::thread& thread : threads) thread.join();
    EXPECT_TRUE(SameBits(y.view(), problem.y.view().Rows(0, m)));
  }

  const Floats bias = Random(3).Gaussians(1, 50);
  Floats y(13, 50);
  ASSERT_OK(problem.layer->Multiply(problem.x, y, &context_,
                                    {1, 0, bias.span()}, {{45, 50}}));
  EXPECT_EQ(y(12, 0), problem.y(12, 45) + bias(0, 0));
  EXPECT_EQ(y(0, 49), problem.y(0, 94) + bias(0, 49));
}

TEST_P(DenseSuite, UnpacksChosenRows) {
  const Problem problem(dense_case(), 0, 75, 70, &context_);
  Floats all(70, 75);
  Floats some(5, 75);
  ASSERT_OK(problem.layer->Unpack(all, 0));
  ASSERT_OK(problem.layer->Unpack(some, 30));
  EXPECT_TRUE(SameBits(some.view(), all.view().Rows(30, 5)));
  EXPECT_THAT(problem.layer->Unpack(some, 66), FailsWith("5 rows from 66"));
  EXPECT_THAT(problem.layer->Unpack(Floats(1, 74), 0), FailsWith("74 columns"));
}

TEST_P(DenseSuite, ReadOnlyBytesServeWithNoCopy) {
  Context baseline = ContextFor(Isa::kBaseline);
  const Problem problem(dense_case(), 17, 75, 70, &baseline);
  const ReadOnlyBytes stored(problem.layer->bytes());
  const auto viewed = Must(problem.layer->View(stored.bytes()));
  EXPECT_EQ(viewed->bytes().data(), stored.bytes().data());
  for (const int64_t m : {7, 17}) {
    Floats y(m, 70);
    ASSERT_OK(viewed->Multiply(problem.x.view().Rows(0, m), y, &context_));
    EXPECT_TRUE(SameBits(y.view(), problem.y.view().Rows(0, m)));
  }
}

TEST_P(DenseSuite, AWarmContextAllocatesNothing) {
  Problem problem(dense_case(), 20, 700, 300, &context_);
  FakeExecutor executor(3, FakeExecutor::Order::kSerial);
  context_.set_executor(&executor);
  const auto multiply = [&] {
    EXPECT_OK(problem.layer->Multiply(problem.x, problem.y, &context_));
  };
  multiply();
  EXPECT_EQ(CountAllocations(multiply), 0);
}

TEST_P(DenseSuite, LentScratchOfTheStatedSizeIsEnough) {
  const Problem problem(dense_case(), 20, 700, 900, &context_);
  Context context = ContextFor(isa());
  TaskProbe probe(context, 3, TaskProbe::Order::kBackward);
  const size_t bytes = Must(problem.layer->Scratch(20, &context));
  // For each thread, the rows in whole tiles and a spare tile.
  EXPECT_LT(bytes, 3 * 48 * 700 * sizeof(float));
  const auto memory = MapGuarded(bytes, Edge::kEnd);
  context.set_scratch(absl::MakeSpan(memory.get(), bytes));
  for (int64_t m = 1; m <= 20; ++m) {
    Floats y(m, 900);
    EXPECT_EQ(CountAllocations([&] {
                EXPECT_OK(problem.layer->Multiply(problem.x.view().Rows(0, m),
                                                  y, &context));
              }),
              0);
    ASSERT_TRUE(SameBits(y.view(), problem.y.view().Rows(0, m)));
  }
  EXPECT_GT(probe.shared_loops(), 0);
  context.set_scratch(absl::MakeSpan(memory.get(), 100));
  EXPECT_THAT(problem.layer->Multiply(problem.x, problem.y.view(), &context),
              FailsWith("scratch has 100 bytes"));
}

TEST_P(DenseSuite, LentScratchIsEnoughForManyShortRows) {
  const Problem problem(dense_case(), 1, 700, 900, &context_);
  const size_t bytes = Must(problem.layer->Scratch(1500, &context_));
  const auto memory = MapGuarded(bytes, Edge::kEnd);
  context_.set_scratch(absl::MakeSpan(memory.get(), bytes));
  const Floats x = Floats::Of(
      1500, 700, [&](int64_t, int64_t k) { return problem.x(0, k); });
  Floats y(1500, 1);
  ASSERT_OK(problem.layer->Multiply(x, y, &context_, {}, ChannelRange{0, 1}));
  EXPECT_TRUE(SameBits(y, Floats::Filled(1500, 1, problem.y(0, 0))));
}

TEST_P(DenseSuite, OffsetsMayPassFourBillion) {
  constexpr int64_t kStride = (int64_t{1} << 31) + 3;
  const Problem problem(dense_case(), 3, 40, 35, &context_);
  const auto memory =
      MapGuarded((2 * kStride + 75) * sizeof(float), Edge::kEnd);
  const MatrixView<float> both(reinterpret_cast<float*>(memory.get()), 3, 75,
                               kStride);
  for (int64_t r = 0; r < 3; ++r) {
    std::copy_n(&problem.x(r, 0), 40, both.row(r));
  }
  ASSERT_OK(
      problem.layer->Multiply(both.Cols(0, 40), both.Cols(40, 35), &context_));
  EXPECT_TRUE(SameBits(both.Cols(40, 35), problem.y.view()));
}

TEST_P(DenseSuite, BadArgumentsAreNamedAndLeaveTheOutput) {
  const auto layer = Must(dense_case().make(Floats::Filled(6, 8, 1)));
  const Floats x = Floats::Filled(2, 8, 1);
  const Floats buffer = Floats::Filled(2, 12, 7);
  const MatrixView<float> y = buffer.view().Cols(0, 6);
  const auto multiply = [&](MatrixView<const float> from, MatrixView<float> to,
                            const Epilogue& epilogue = {}) {
    return layer->Multiply(from, to, &context_, epilogue);
  };
  EXPECT_THAT(multiply(Floats(2, 9), y), FailsWith("x has 9 columns"));
  EXPECT_THAT(multiply(x, y.Rows(0, 1)), FailsWith("y is 1x6 but must be 2x6"));
  EXPECT_THAT(multiply(x, {y.data(), 2, 6, 5}),
              FailsWith("y has a stride of 5"));
  EXPECT_THAT(multiply({nullptr, 2, 8}, y),
              FailsWith("x is 2x8 but has null data"));
  EXPECT_THAT(multiply({&x(0, 0), 2, 8, INT64_MAX}, y),
              FailsWith("x is too large"));
  EXPECT_THAT(multiply(buffer.view().Cols(4, 8), y),
              FailsWith("y shares memory with x"));
  EXPECT_THAT(multiply(x, y, {1, 0, x.span()}), FailsWith("bias has 8 values"));
  EXPECT_THAT(multiply(x, y, {1, 0, {y.data(), 6}}),
              FailsWith("shares memory with bias"));
  EXPECT_THAT(multiply(x, y, {1, 0, {}, 2, 1}),
              FailsWith("min of 2 and max of 1"));
  EXPECT_THAT(layer->Multiply(x, y, &context_, {}, {{1, 6}}),
              FailsWith("6 channels from 1"));
  context_.set_isa(IsSupported(Isa::kNeonDotprod) ? Isa::kAvx512
                                                  : Isa::kNeonDotprod);
  EXPECT_THAT(multiply(x, y), FailsWith("is not supported on this CPU"));
  EXPECT_THAT(buffer.values(), Each(7));
}

TEST_P(DenseSuite, WeightsThatAreNotFiniteAreRefusedWithTheirPosition) {
  for (const float bad : {NAN, INFINITY, -INFINITY}) {
    const Floats weights = Floats::Filled(40, 50, 1);
    weights(33, 47) = bad;
    EXPECT_THAT(dense_case().make(weights), FailsWith("row 33, column 47"));
  }
}

}  // namespace
}  // namespace narrowmm::test

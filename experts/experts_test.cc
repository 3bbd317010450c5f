#include "narrowmm/experts/experts.h"

#include <sys/mman.h>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include "gtest/gtest.h"
#include "narrowmm/testing/allocations.h"
#include "narrowmm/testing/dense_formats.h"
#include "narrowmm/testing/host_threads.h"
#include "narrowmm/testing/isa_test.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/narrow.h"
#include "narrowmm/testing/task_probe.h"

namespace narrowmm::test {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using Floats = Matrix<float>;
using Indices = Matrix<int32_t>;

// One plain product for each row and each of its experts.
template <typename Weights>
Floats OneByOne(const Floats& x, const std::vector<Weights>& experts,
                const Indices& chosen, const Floats& before,
                const typename Weights::Options& options) {
  Floats y = Floats::Copy(before);
  for (int64_t m = 0, row = 0; m < chosen.rows(); ++m) {
    for (int64_t c = 0; c < chosen.cols(); ++c, ++row) {
      auto own = options;
      if (!own.epilogue.bias.empty()) {
        own.epilogue.bias =
            own.epilogue.bias.subspan(chosen(m, c) * y.cols(), y.cols());
      }
      EXPECT_OK(MatMul(x.view().Rows(x.rows() == chosen.rows() ? m : row, 1),
                       experts[chosen(m, c)], y.view().Rows(row, 1), own));
    }
  }
  return y;
}

// A layer with an epilogue that shows any row which is done twice or not at
// all.
struct Layer {
  Layer(const DenseFormat& format, uint64_t seed, int64_t m, int64_t k,
        int64_t n)
      : random(seed),
        chosen(random.Integers<int32_t>(m, 3, random.AnyPlacement(), 0, 4)),
        x(random.Gaussians(seed % 2 == 0 ? m : 3 * m, k,
                           random.AnyPlacement())),
        before(random.Gaussians(3 * m, seed % 3 == 0 ? n / 2 : n)),
        bias(random.Gaussians(1, 6 * before.cols())),
        options{{0.5f, 0.25f, bias.span()}} {
    for (int e = 0; e < 6; ++e) experts.push_back(format.make(n, k, random));
    if (seed % 2 == 1) options.epilogue.activation = Activation::kSilu;
    if (seed % 3 == 0) options.channels = ChannelRange{n / 3, n / 2};
    expected = OneByOne(x, experts, chosen, before, options);
  }

  absl::Status Multiply(const Floats& y, Context* context) const {
    return MatMulExperts(x, experts, chosen, y.view(), options, context);
  }
  absl::StatusOr<size_t> Scratch(const Context* context) const {
    return ExpertsScratchBytes(before.rows(), experts, options, context);
  }

  Random random;
  Indices chosen;
  Floats x;
  Floats before;
  Floats bias;
  DenseOptions options;
  std::vector<DenseWeights> experts;
  Floats expected{0, 0};
};

class FormatTest : public ::testing::TestWithParam<DenseFormat> {};

INSTANTIATE_TEST_SUITE_P(, FormatTest, ::testing::ValuesIn(AllDenseFormats()),
                         ::testing::PrintToStringParamName());

TEST_P(FormatTest, NarrowTypesGiveTheBitsOfSeparateConversions) {
  for (const int64_t m : {1, 9}) {
    const Layer layer(GetParam(), m + 2, m, 256, 70);
    ForEachPairOfTypes([&](auto x_type, auto y_type) {
      using Y = decltype(y_type);
      const auto x = Narrowed<decltype(x_type)>(layer.x, {5});
      const auto y = Narrowed<Y>(layer.before, {3});
      const Floats wide = OneByOne(Widened(x), layer.experts, layer.chosen,
                                   Widened(y), layer.options);
      ASSERT_OK(MatMulExperts(x.view(), layer.experts, layer.chosen,
                              AsOutput(y), layer.options));
      EXPECT_TRUE(SameBits(Widened(y), Widened(Narrowed<Y>(wide))));
    });
  }
}

TEST_P(FormatTest, EachResultHasThePlainProductsBits) {
  uint64_t seed = 0;
  for (const int64_t m : {0, 1, 1, 2, 7, 20}) {
    const Layer layer(GetParam(), ++seed, m, 256, 45);
    const Floats y = Floats::Copy(layer.before, {3});
    ASSERT_OK(layer.Multiply(y, nullptr));
    EXPECT_TRUE(SameBits(y, layer.expected)) << seed;
    EXPECT_TRUE(y.GapsAreUntouched());
  }
}

TEST_P(FormatTest, QuantizedRowsGiveThePlainProductsBits) {
  for (const uint64_t seed : {2, 3}) {
    const Layer layer(GetParam(), seed, 7, 256, 45);
    const auto x = Must(QuantizedActivations::Quantize(layer.x, {32, true}));
    const Floats y = Floats::Copy(layer.before);
    const absl::Status status =
        MatMulExperts(x, layer.experts, layer.chosen, y.view(), layer.options);
    if (Must(TraitsOf(layer.experts[0].format())).has_blocks) {
      ASSERT_OK(status);
      EXPECT_TRUE(SameBits(
          y, OneByOne(layer.x, layer.experts, layer.chosen, layer.before,
                      {layer.options.epilogue, layer.options.channels,
                       x.format()})));
    } else {
      EXPECT_FALSE(status.ok());
      EXPECT_TRUE(SameBits(y, layer.before));
    }
  }
}

TEST_P(FormatTest, ExpertsTakeF32ActivationsWhereTheirFormatDoes) {
  const Layer layer(GetParam(), 5, 3, 256, 40);
  MatMulOptions options = layer.options;
  options.f32_activations = true;
  const Floats y = Floats::Copy(layer.before);
  const absl::Status status =
      MatMulExperts(layer.x, layer.experts, layer.chosen, y.view(), options);
  if (GetParam().name == "int8" || GetParam().name == "int16") {
    EXPECT_THAT(status, FailsWith("leave the activations as f32"));
    EXPECT_TRUE(SameBits(y, layer.before));
    return;
  }
  ASSERT_OK(status);
  EXPECT_TRUE(SameBits(y, OneByOne(layer.x, layer.experts, layer.chosen,
                                   layer.before, options)));
}

TEST_P(FormatTest, AHostsThreadsShareIt) {
  const Layer layer(GetParam(), 1, 30, 256, 200);
  for (const auto order :
       {FakeExecutor::Order::kThreads, FakeExecutor::Order::kSerial}) {
    const Floats y = Floats::Copy(layer.before);
    RunAsHost(
        BestIsa(), 5, order, [&](const Context* c) { return layer.Scratch(c); },
        [&](Context* c) { return layer.Multiply(y, c); });
    EXPECT_TRUE(SameBits(y, layer.expected));
  }
}

NARROWMM_ISA_SUITE(ExpertsTest);

// With 300 rows, an expert has more than one task takes.
TEST_P(ExpertsTest, AnyNumberOfWorkersInLentScratch) {
  uint64_t seed = 0;
  for (const int64_t m : {1, 9, 300}) {
    const Layer layer(AllDenseFormats()[0], ++seed, m, m == 300 ? 100 : 1500,
                      400);
    for (const int workers : {1, 2, 7, 64}) {
      Context context = ContextFor(GetParam());
      TaskProbe probe(context, workers, TaskProbe::Order::kScattered);
      const size_t bytes = Must(layer.Scratch(&context));
      const auto memory = MapGuarded(bytes, Edge::kEnd);
      context.set_scratch(absl::MakeSpan(memory.get(), bytes));
      const Floats y = Floats::Copy(layer.before);
      EXPECT_EQ(
          CountAllocations([&] { EXPECT_OK(layer.Multiply(y, &context)); }), 0);
      EXPECT_TRUE(SameBits(y, layer.expected)) << m << " rows, " << workers;
      EXPECT_EQ(probe.shared_loops(), workers > 1 ? 1 : 0);
    }
  }
}

TEST_P(ExpertsTest, AFamilysOwnOptionsApply) {
  Random random(1);
  std::vector<Int4Weights> experts;
  for (const int64_t block : {32, 128}) {
    experts.push_back(
        Must(Int4Weights::Quantize(random.Gaussians(40, 300), {block})));
  }
  const Indices chosen = random.Integers<int32_t>(9, 2, {}, 0, 1);
  const Floats x = random.Gaussians(9, 300);
  for (const BlockOptions& options :
       {BlockOptions{{}, {}, ActivationFormat{16, true}},
        BlockOptions{{}, {}, {}, true}}) {
    Floats y(18, 40);
    ASSERT_OK(MatMulExperts(x, experts, chosen, y, options, &context_));
    EXPECT_TRUE(
        SameBits(y, OneByOne(x, experts, chosen, Floats(18, 40), options)));
  }
}

// Expert e is 1 x 2, and holds e + 1 twice.
std::vector<Fp16Weights> SmallExperts() {
  std::vector<Fp16Weights> experts;
  for (const float value : {1.0f, 2.0f, 3.0f}) {
    experts.push_back(Must(Fp16Weights::Pack(Floats::Filled(1, 2, value))));
  }
  return experts;
}

// Makes `weights` a view of the memory that it returns.
auto MoveToOwnPages(Fp16Weights& weights) {
  const size_t size = weights.bytes().size();
  auto memory = MapGuarded(size, Edge::kStart);
  std::memcpy(memory.get(), weights.bytes().data(), size);
  weights =
      Must(Fp16Weights::View({reinterpret_cast<char*>(memory.get()), size}));
  return memory;
}

TEST(ExpertsLayoutTest, RowsOfYFollowChosen) {
  const int32_t chosen[] = {2, 0, 1, 1};
  const float x[] = {1, 0, 10, 0, 100, 0, 1000, 0};
  const float bias[] = {0.25f, 0.5f, 0.75f};
  Floats y(4, 1);
  ASSERT_OK(MatMulExperts({x, 2, 2}, SmallExperts(), {chosen, 2, 2}, y));
  EXPECT_THAT(y.values(), ElementsAre(3, 1, 20, 20));
  ASSERT_OK(MatMulExperts({x, 4, 2}, SmallExperts(), {chosen, 2, 2}, y,
                          {{1, 0, bias}}));
  EXPECT_THAT(y.values(), ElementsAre(3.75, 10.25, 200.5, 2000.5));
}

TEST(ExpertsLayoutTest, AnExpertThatNoRowChoseIsNotTouched) {
  std::vector<Fp16Weights> experts = SmallExperts();
  const auto memory = MoveToOwnPages(experts[1]);
  ASSERT_EQ(mprotect(memory.get(), experts[1].bytes().size(), PROT_NONE), 0);
  experts[0] = Fp16Weights();
  Floats y(2, 1);
  ASSERT_OK(MatMulExperts(Floats::Filled(1, 2, 1), experts,
                          Indices::Filled(1, 2, 2), y));
  EXPECT_THAT(y.values(), Each(6));
}

TEST(ExpertsLayoutTest, LentScratchMayNotHoldAnOperand) {
  std::vector<Fp16Weights> experts = SmallExperts();
  const auto memory = MoveToOwnPages(experts[1]);
  const Indices chosen = Indices::Row({0, 1});
  const Floats y = Floats::Filled(2, 1, 7);
  const auto multiply_in = [&](void* scratch) {
    Context context;
    context.set_scratch(absl::MakeSpan(static_cast<std::byte*>(scratch), 4));
    return MatMulExperts(Floats::Filled(1, 2, 1), experts, chosen, y.view(), {},
                         &context);
  };
  EXPECT_THAT(multiply_in(memory.get()),
              FailsWith("scratch shares memory with an expert"));
  EXPECT_THAT(multiply_in(&chosen(0, 1)),
              FailsWith("scratch shares memory with chosen"));
  EXPECT_THAT(y.values(), Each(7));
}

TEST(ExpertsLayoutTest, BadArgumentsAreNamedAndLeaveTheOutput) {
  std::vector<Fp16Weights> experts = SmallExperts();
  experts.push_back(Must(Fp16Weights::Pack(Floats::Filled(1, 3, 1))));
  const Floats x = Floats::Filled(1, 2, 1);
  const Floats y = Floats::Filled(2, 1, 7);
  const auto multiply = [&](int32_t second, const DenseOptions& options = {}) {
    return MatMulExperts(x, experts, Indices::Row({0, second}), y.view(),
                         options);
  };
  EXPECT_THAT(multiply(4),
              FailsWith("chosen has 4 at row 0, column 1, but there are 4"));
  EXPECT_THAT(multiply(-1), FailsWith("chosen has -1"));
  EXPECT_THAT(multiply(3), FailsWith("expert 3 takes 3 columns"));
  EXPECT_THAT(multiply(1, {{1, 0, x.span()}}),
              FailsWith("bias has 2 values for 4"));
  EXPECT_THAT(multiply(1, {{1, 0, {}, 2, 1}}),
              FailsWith("min of 2 and max of 1"));
  EXPECT_THAT(multiply(1, {{}, ChannelRange{1, 1}}),
              FailsWith("1 channels from 1"));
  EXPECT_THAT(MatMulExperts(x, experts, Indices::Row({0}), y.view()),
              FailsWith("y is 2x1 but must be 1x1"));
  EXPECT_THAT(
      MatMulExperts(Floats(3, 2), experts, Indices::Row({0, 1}), y.view()),
      FailsWith("x has 3 rows, but chosen is 1x2 and needs 1 or 2"));
  EXPECT_THAT(
      MatMulExperts({&y(0, 0), 1, 2}, experts, Indices::Row({0, 1}), y.view()),
      FailsWith("y shares memory with x"));
  EXPECT_THAT(y.values(), Each(7));
}

TEST(ImportExpertsTest, TakesATensorOfThreeDimensions) {
  const float values[] = {1, 2, 3, 4, 5, NAN};
  Tensor tensor = {"w",
                   "F32",
                   {2, 1, 2},
                   false,
                   {reinterpret_cast<const char*>(values), 16}};
  Floats y(2, 1);
  ASSERT_OK(MatMulExperts(Floats::Row({1, 10}),
                          Must(DenseWeights::ImportExperts(tensor)),
                          Indices::Row({1, 0}), y));
  EXPECT_THAT(y.values(), ElementsAre(43, 21));

  const auto import = [&](const std::vector<int64_t>& shape, size_t bytes) {
    tensor.shape = shape;
    tensor.data = {reinterpret_cast<const char*>(values), bytes};
    return DenseWeights::ImportExperts(tensor);
  };
  EXPECT_THAT(import({3, 1, 2}, 24), FailsWith("expert 2: "));
  EXPECT_THAT(import({3, 2}, 24), FailsWith("has 2 dimensions"));
  EXPECT_THAT(import({0, 1, 2}, 0), FailsWith("has 0 experts"));
  EXPECT_THAT(import({3, 1, 2}, 23), FailsWith("has 23 bytes"));
  EXPECT_THAT(import({3, 1, 2}, 12), FailsWith("does not fit its shape"));
  EXPECT_THAT(import({1 << 30, 0, 2}, 0), FailsWith("the limit is 65536"));
  tensor.column_major = true;
  EXPECT_THAT(import({2, 1, 2}, 16), FailsWith("Fortran order"));
}

}  // namespace
}  // namespace narrowmm::test

// A call neither depends on the host's CPU state nor changes it.

#include <cfenv>
#include <cstdint>
#include <string>
#include <thread>

#include "gtest/gtest.h"
#include "narrowmm/formats/sparse.h"
#include "narrowmm/formats/tensor.h"
#include "narrowmm/narrowmm.h"
#include "narrowmm/testing/bytes.h"
#include "narrowmm/testing/isa_test.h"
#include "narrowmm/testing/jobs.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/random.h"

namespace narrowmm::test {

namespace {

using Floats = Matrix<float>;

#if defined(__x86_64__)
constexpr uint64_t kFlush = 0x8040;
uint64_t Control() { return __builtin_ia32_stmxcsr() & ~0x3F; }
void SetControl(uint64_t bits) { __builtin_ia32_ldmxcsr(bits); }
#else
constexpr uint64_t kFlush = 1 << 24;
uint64_t Control() {
  uint64_t bits = 0;
  asm volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
}
void SetControl(uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits)); }
#endif

struct Mode {
  int rounding;
  bool flushes;
};

constexpr Mode kModes[] = {{FE_UPWARD, false},
                           {FE_DOWNWARD, false},
                           {FE_TOWARDZERO, true},
                           {FE_TONEAREST, true}};

// What call() gives in `mode`, which it must leave set.
template <typename Call>
auto InMode(Mode mode, const Call& call) {
  const uint64_t usual = Control();
  std::fesetround(mode.rounding);
  if (mode.flushes) SetControl(Control() | kFlush);
  const uint64_t hosts = Control();
  auto result = call();
  EXPECT_EQ(Control(), hosts);
  std::fesetround(FE_TONEAREST);
  SetControl(usual);
  return result;
}

template <typename Call>
void ExpectTheSameInEachMode(const Call& call) {
  const auto expected = call();
  for (const Mode mode : kModes) {
    EXPECT_TRUE(InMode(mode, call) == expected)
        << mode.rounding << " " << mode.flushes;
  }
}

std::string BytesOf(const Floats& values) {
  return Bytes<float>(values.values());
}

// Subnormals, and values whose products are.
Floats Tiny(int64_t rows, int64_t cols, float size) {
  Random random(1);
  return Floats::Of(rows, cols,
                    [&](int64_t, int64_t) { return random.Gaussian() * size; });
}

NARROWMM_ISA_SUITE(GuestTest);

TEST_P(GuestTest, RoundingUpwardKeepsTheSign) {
  const Floats ones = Floats::Filled(1, 32, 1);
  const Floats x = Floats::Filled(1, 32, 0.1f);
  const Floats y(1, 1);
  EXPECT_OK(InMode({FE_UPWARD, false}, [&] {
    return MatMul(x, Must(Int4Weights::Quantize(ones, {}, &context_)), y.view(),
                  {}, &context_);
  }));
  EXPECT_FLOAT_EQ(y(0, 0), 3.2f);
}

TEST_P(GuestTest, EachFamilyGivesTheDefaultModesBits) {
  for (const Family& family : AllFamilies()) {
    for (uint64_t seed = 0; seed < 30; ++seed) {
      SCOPED_TRACE(family.name + std::to_string(seed));
      const Job job = family.make_job({seed}, nullptr);
      ExpectTheSameInEachMode([&] { return Must(job(&context_)); });
    }
  }
}

TEST_P(GuestTest, SoDoThreadsThatStartedInAnotherMode) {
  const Floats x = Tiny(24, 1024, 1e-39f);
  const Fp16Weights weights =
      Must(Fp16Weights::Pack(Random(2).Gaussians(1024, 1024)));
  Floats expected(24, 1024);
  ASSERT_OK(MatMul(x, weights, expected, {}, &context_));
  const Floats y(24, 1024);
  // Its threads inherit the mode, and the calling thread runs no task.
  class Threads final : public Executor {
    int Concurrency() const override { return 3; }
    void ParallelFor(int count, absl::FunctionRef<void(int)> task) override {
      EXPECT_NE(Control() & kFlush, 0)
          << "the host's code runs in the host's mode";
      for (int i = 0; i < count; ++i) std::thread(task, i).join();
    }
  } threads;
  context_.set_executor(&threads);
  ASSERT_OK(InMode({FE_UPWARD, true}, [&] {
    return MatMul(x, weights, y.view(), {}, &context_);
  }));
  EXPECT_TRUE(SameBits(y, expected));
}

TEST_P(GuestTest, PackingAndUnpackingDoToo) {
  const auto round_trip = [](const auto& weights) {
    const Floats values(weights->rows(), weights->cols());
    EXPECT_OK(weights->Unpack(values.view()));
    return std::string(weights->bytes()) + BytesOf(values);
  };
  const Matrix<int8_t> codes = Random(3).Integers<int8_t>(33, 64);
  for (const float size : {1.0f, 1e-6f, 1e-39f}) {
    const Floats source = Tiny(33, 64, size);
    const Floats scales = Tiny(33, 2, size);
    ExpectTheSameInEachMode([&] {
      return round_trip(Int4Weights::Quantize(source, {32, Int4Form::kOffset},
                                              &context_)) +
             round_trip(Int8Weights::Quantize(source, Scaling::kPerChannel,
                                              &context_)) +
             round_trip(Int16Weights::Quantize(source, Scaling::kPerTensor,
                                               &context_)) +
             round_trip(
                 Fp16Weights::Pack(source, WeightOrder::kNByK, &context_)) +
             round_trip(
                 Bf16Weights::Pack(source, WeightOrder::kNByK, &context_)) +
             round_trip(BlockInt8Weights::FromCodes(codes, {32, true}, scales,
                                                    scales)) +
             std::string(SparseWeights::FromDense(source)->bytes());
    });
  }
}

TEST(GuestFormatsTest, ReadersDoToo) {
  const std::string doubles = Bytes<double>({0.1, -0.7, 1e-41});
  ExpectTheSameInEachMode([&] {
    const Floats values(1, 3);
    EXPECT_OK(ToFloats({"t", "F64", {3}, false, doubles}, values.view()));
    const SparseFile file =
        Must(ParseSparse("%%MatrixMarket matrix coordinate real general\n1 2 "
                         "2\n1 1 0.1\n1 2 1e-41\n"));
    return BytesOf(values) +
           Bytes<float>({file.triples()[0].value, file.triples()[1].value});
  });
}

#if defined(__x86_64__)
TEST(GuestAmxTest, TheHostsTileConfigurationSurvives) {
  if (!IsSupported(Isa::kAmx)) GTEST_SKIP() << "not supported on this CPU";
  // Palette 1, with one tile of 3 rows of 8 bytes.
  alignas(64) uint8_t hosts[64] = {1};
  hosts[16] = 8;
  hosts[48] = 3;
  const Floats source = Random(1).Gaussians(64, 256);
  const Floats y(64, 64);
  Context context = ContextFor(Isa::kAmx);
  asm volatile("ldtilecfg %0" : : "m"(hosts));
  EXPECT_OK(MatMul(source, Must(Int8Weights::Quantize(source)), y.view(), {},
                   &context));
  EXPECT_OK(MatMul(source, Must(Int4Weights::Quantize(source, {128})), y.view(),
                   {}, &context));
  alignas(64) uint8_t after[64];
  asm volatile("sttilecfg %0\ntilerelease" : "=m"(after));
  EXPECT_THAT(after, ::testing::ElementsAreArray(hosts));
}
#endif

}  // namespace

}  // namespace narrowmm::test

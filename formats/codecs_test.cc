// Each quantized GGUF type on each instruction set, against an oracle.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <variant>

#include "absl/strings/ascii.h"
#include "gtest/gtest.h"
#include "narrowmm/formats/dense_weights.h"
#include "narrowmm/formats/file.h"
#include "narrowmm/testing/gguf_blocks.h"
#include "narrowmm/testing/isa_test.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/random.h"

namespace narrowmm::test {

namespace {

using Floats = Matrix<float>;

// Random weights of one type.
struct Layer {
  Layer(const GgufKind& kind, int64_t rows, int64_t cols, Context* context)
      : data(RandomBlocks(kind, rows, cols, random)),
        values(ValuesOf(kind, data, rows, cols)),
        stored(Must(DenseWeights::Import({"w",
                                          kind.name,
                                          {rows, cols},
                                          false,
                                          ReadOnlyBytes(data).bytes()},
                                         context))
                   .bytes()),
        weights(Must(DenseWeights::View(stored.bytes()))) {}

  Random random{1};
  std::string data;
  BlockValues values;
  ReadOnlyBytes stored;
  DenseWeights weights;
};

class CodecTest : public ::testing::TestWithParam<std::tuple<GgufKind, Isa>> {
 protected:
  void SetUp() override {
    if (!IsSupported(context_.isa())) {
      GTEST_SKIP() << "not supported on this CPU";
    }
  }

  // Past a chunk, and not a whole number of them where the type allows that.
  int64_t cols() const { return 256 + kind_.values; }

  void ExpectTheOracle(const Layer& layer, const Floats& x,
                       ActivationFormat format) {
    const QuantizedActivations codes =
        Must(QuantizedActivations::Quantize(x, format));
    const Floats y(x.rows(), layer.weights.rows());
    const size_t bytes = Must(ScratchBytes(x.rows(), layer.weights, &context_));
    const auto scratch = MapGuarded(bytes, Edge::kEnd);
    context_.set_scratch(absl::MakeSpan(scratch.get(), bytes));
    ASSERT_OK(MatMul(codes, layer.weights, y.view(), {}, &context_));
    context_.set_scratch(std::nullopt);
    EXPECT_TRUE(SameBits(y, BlockProduct(codes, layer.values)))
        << x.rows() << " rows, block " << format.block;
  }

  const GgufKind kind_ = std::get<0>(GetParam());
  Context context_ = ContextFor(std::get<1>(GetParam()));
};

INSTANTIATE_TEST_SUITE_P(, CodecTest,
                         ::testing::Combine(::testing::ValuesIn(AllGgufKinds()),
                                            ::testing::ValuesIn(AllIsas())),
                         [](const auto& test) {
                           return std::get<0>(test.param).name +
                                  ("_" + std::string(
                                             IsaName(std::get<1>(test.param))));
                         });

TEST_P(CodecTest, UnpacksToTheFormatsValues) {
  const Layer layer(kind_, 37, cols(), &context_);
  const Floats values(37, cols());
  ASSERT_OK(layer.weights.Unpack(values.view()));
  EXPECT_TRUE(SameBits(values, Decoded(layer.values)));
}

TEST_P(CodecTest, IsWithinFivePercentOfTheFile) {
  const Layer layer(kind_, 32, 4096, &context_);
  EXPECT_LE(layer.weights.bytes().size(), layer.data.size() * 105 / 100);
}

TEST_P(CodecTest, EachHeightMatchesTheOracle) {
  Layer layer(kind_, 135, cols(), &context_);
  for (const int64_t m : {1, 2, 3, 4, 5, 8, 13, 14, 23, 70, 137}) {
    ExpectTheOracle(layer, layer.random.Gaussians(m, cols()), {kind_.block});
  }
}

TEST_P(CodecTest, EachFormatOfActivationsMatchesTheOracle) {
  Layer layer(kind_, 33, cols(), &context_);
  for (const ActivationFormat format : {ActivationFormat{16},
                                        {16, true},
                                        {32, true},
                                        {64},
                                        {kWholeRow, true}}) {
    for (const int64_t m : {1, 2, 11, 60}) {
      ExpectTheOracle(layer, layer.random.Gaussians(m, cols()), format);
    }
  }
}

TEST_P(CodecTest, OneRowOnLargeWeightsMatchesTheOracle) {
  Layer layer(kind_, 4 * 1024 + 70, 1024, &context_);
  ExpectTheOracle(layer, layer.random.Gaussians(1, 1024), {kind_.block});
}

TEST_P(CodecTest, TheLargestCodesDoNotSaturate) {
  for (const char fill : {'\xFF', '\x77', '\x7F', '\x80', '\0'}) {
    Layer layer(kind_, 1, cols(), &context_);
    for (size_t i = 0; i < layer.data.size(); ++i) {
      const int at = static_cast<int>(i % kind_.bytes) - kind_.halves_at;
      const bool is_scale = at >= 0 && at < std::max(2 * kind_.halves, 1);
      layer.data[i] = is_scale ? '\x38' : fill;
    }
    layer.values = ValuesOf(kind_, layer.data, 1, cols());
    layer.weights = Must(DenseWeights::Import(
        {"w", kind_.name, {1, cols()}, false, layer.data}));
    for (const int64_t m : {1, 20}) {
      for (const float value : {1.0f, -1.0f}) {
        ExpectTheOracle(layer, Floats::Filled(m, cols(), value), {kind_.block});
      }
    }
  }
}

TEST_P(CodecTest, F32ActivationsAreOneChain) {
  Layer layer(kind_, 37, cols(), &context_);
  MatMulOptions options;
  options.f32_activations = true;
  // It leaves each product as it is, even the sign of a zero.
  const Floats bias = Floats::Filled(1, 37, -0.0f);
  for (const int64_t m : {1, 15}) {
    for (const float size : {1.0f, 1e-45f}) {
      const Floats x = Floats::Of(m, cols(), [&](int64_t, int64_t k) {
        return size == 1 || k == cols() - 2 ? size * layer.random.Gaussian()
                                            : 0;
      });
      options.epilogue.bias = size == 1 ? absl::Span<float>() : bias.span();
      const Floats y(m, 37);
      ASSERT_OK(MatMul(x, layer.weights, y.view(), options, &context_));
      EXPECT_TRUE(SameBits(y, ChainProduct(x, Decoded(layer.values))))
          << m << " " << size;
    }
  }
}

TEST_P(CodecTest, ANanScaleOverZeroBytesStandsForZeros) {
  for (int half = 0; half < kind_.halves; ++half) {
    Layer layer(kind_, 34, cols(), &context_);
    const size_t last = layer.data.size() - kind_.bytes;
    layer.data.replace(last, kind_.bytes, kind_.bytes, 0);
    const Floats expected = Decoded(ValuesOf(kind_, layer.data, 34, cols()));
    const auto import = [&] {
      return DenseWeights::Import(
          {"w", kind_.name, {34, cols()}, false, layer.data}, &context_);
    };
    char& high = layer.data[last + kind_.halves_at + size_t{2} * half + 1];
    high = '\xFE';
    const Floats values(34, cols());
    ASSERT_OK(Must(import()).Unpack(values.view()));
    EXPECT_TRUE(SameBits(values, expected));
    high = '\x7C';
    EXPECT_THAT(import(), FailsWith("is inf"));
    high = '\x7E';
    layer.data[last + kind_.bytes / 2] = 1;
    EXPECT_THAT(import(), FailsWith("is nan"));
  }
}

// The guard pages are the test.
TEST_P(CodecTest, RandomBytesStayInBounds) {
  Layer layer(kind_, 33, cols(), &context_);
  std::string bytes(layer.weights.bytes());
  for (size_t i = 64; i < bytes.size(); ++i) {
    bytes[i] = static_cast<char>(layer.random.Int(0, 255));
  }
  const ReadOnlyBytes stored(bytes);
  const DenseWeights weights = Must(DenseWeights::View(stored.bytes()));
  EXPECT_OK(weights.Unpack(Floats(33, cols()).view()));
  for (const int64_t m : {1, 20}) {
    EXPECT_OK(MatMul(layer.random.Gaussians(m, cols()), weights,
                     Floats(m, 33).view(), {}, &context_));
  }
}

// The files never change once released. Plain types have version 1's.
TEST_P(CodecTest, TheGoldenFileIsWhatWeWrite) {
  const Layer layer(kind_, 33, 256, &context_);
  const std::string name = absl::AsciiStrToLower(kind_.name);
  const bool plain = name == "q4_0" || name == "q4_1" || name == "q8_0";
  ASSERT_EQ(layer.weights.bytes()[8], plain ? 1 : 2);
  if (plain) return;
  const MappedFile golden =
      Must(MappedFile::Open("testing/golden/v2_" + name + ".nmm"));
  EXPECT_TRUE(golden.bytes() == layer.weights.bytes());
  const Floats values(33, 256);
  ASSERT_OK(Must(DenseWeights::View(golden.bytes())).Unpack(values.view()));
  EXPECT_TRUE(SameBits(values, Decoded(layer.values)));
}

}  // namespace

}  // namespace narrowmm::test

// Int4Weights and BlockInt8Weights.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <type_traits>

#include "absl/types/span.h"
#include "gtest/gtest.h"
#include "narrowmm/gemm_int/block_int8.h"
#include "narrowmm/int4_block/int4_block.h"
#include "narrowmm/quantize/block_options.h"
#include "testing/release_0_1_0/inputs.h"
#include "testing/release_0_1_0/products.h"
#include "testing/release_0_1_0/trial.h"

namespace narrowmm::release_0_1_0 {
namespace {

static_assert(Int4Format().block == 32);
static_assert(Int4Format().form == Int4Form::kSymmetric);
static_assert(BlockInt8Format().block == 32 && !BlockInt8Format().has_offsets);

template <typename Format>
struct Case {
  Format format;
  uint64_t bytes_hash;
  uint64_t products_hash;
};

constexpr Int4Form kSymmetric = Int4Form::kSymmetric;
constexpr Int4Form kZeroPoint = Int4Form::kZeroPoint;
constexpr Int4Form kOffset = Int4Form::kOffset;

constexpr Case<Int4Format> kInt4Cases[] = {
    {{16, kSymmetric}, 0xa8423013c877a13c, 0x3af6012aff5b7fda},
    {{32, kSymmetric}, 0x666beb939066f714, 0x737c681e542f10a6},
    {{64, kSymmetric}, 0x2ee90b352a7e4e6d, 0xda0ab0f5c1b605f0},
    {{128, kSymmetric}, 0x67bf8e8bd310fc05, 0xdd33b4134be42ed5},
    {{256, kSymmetric}, 0x422ffe6f92b8bb59, 0x6b66457cf82fa709},
    {{512, kSymmetric}, 0x6a21910297904de2, 0x75be378e608e06bd},
    {{kWholeRow, kSymmetric}, 0x822d9d860c784a23, 0xa6aee200fcc7697a},
    {{16, kZeroPoint}, 0x28f058705a6da70e, 0x5cce1e0b09c92a28},
    {{32, kZeroPoint}, 0x0e7a968c11b0807b, 0x74cad26e5d920032},
    {{64, kZeroPoint}, 0xc13942eb87a5d031, 0xb18d42f20c067a2d},
    {{128, kZeroPoint}, 0x1077ab0f2efbd311, 0x1fc84e52b22223fa},
    {{256, kZeroPoint}, 0x93187df29946f7d6, 0x43fcaa2d108d1ee6},
    {{512, kZeroPoint}, 0xd20b3eb8a4cf895f, 0x6e79adcdafefc4d8},
    {{kWholeRow, kZeroPoint}, 0x2c6089cca86e28e5, 0x286cbef5703fe168},
    {{16, kOffset}, 0xce4f22cfc59050b6, 0x9fa8cdf1d7577a0a},
    {{32, kOffset}, 0x0049e2dcdfef78ed, 0x8f2f326ac7ae9dc0},
    {{64, kOffset}, 0x44569ac96da416f8, 0x8a1ed7ee9569ec84},
    {{128, kOffset}, 0xd69d470e9fcddce3, 0x7ceaf9aae7b0bef4},
    {{256, kOffset}, 0x5118cc5cbd76d45d, 0x12ff69ea72596b4b},
    {{512, kOffset}, 0x0d6dafb305d1ae8d, 0x91a0193f1fe9d1ac},
    {{kWholeRow, kOffset}, 0xec79d2fd9581963c, 0xb76c12639b4013bc},
};

constexpr Case<BlockInt8Format> kInt8Cases[] = {
    {{16, false}, 0xfdf6d8ec60026a6a, 0x2790b3ed63beb45c},
    {{16, true}, 0x65b24afe12575fc2, 0x8f7c6c38a2e791ee},
    {{32, false}, 0xecf8d0372dbb5421, 0xedc9745b18e42204},
    {{32, true}, 0xebd3dcb8455e0533, 0xa37bd8e50164382a},
};

int FormOf(Int4Format format) { return static_cast<int>(format.form); }
int FormOf(BlockInt8Format format) { return format.has_offsets ? 1 : 0; }

// Parameters are packed as fp16 if that loses nothing, and otherwise as f32.
enum class Width { kFp16, kF32 };

Matrix<float> Parameters(uint64_t seed, Shape shape, int64_t block,
                         Width width) {
  return Generate(seed, shape.n, CountBlocks(shape.k, block),
                  [&](uint64_t word) {
                    const float exact = ToFloat(RandomScale(word));
                    return width == Width::kFp16 ? exact : exact * 1.1f;
                  });
}

// Weights from codes, which FromCodes and FromRows must pack alike.
template <typename Weights, typename Code, typename Format>
Weights MakeWeights(Shape shape, Format format, Width scale_width,
                    Width shift_width) {
  const Matrix<Code> codes = Generate(1, shape.n, shape.k, [](uint64_t word) {
    return static_cast<Code>(std::is_signed_v<Code> ? word : word % 16);
  });
  const Matrix<float> scales = Parameters(2, shape, format.block, scale_width);
  const Matrix<float> shifts = Parameters(3, shape, format.block, shift_width);
  Weights weights =
      (FormOf(format) == 0
           ? Weights::FromCodes(codes.view(), format, scales.view())
           : Weights::FromCodes(codes.view(), format, scales.view(),
                                shifts.view()))
          .value();
  EXPECT_EQ(weights.format().block, format.block);
  EXPECT_EQ(FormOf(weights.format()), FormOf(format));

  const auto read = [&](int64_t row, absl::Span<Code> row_codes,
                        absl::Span<float> row_scales,
                        absl::Span<float> row_shifts) {
    std::copy_n(codes.view().row(row), row_codes.size(), row_codes.data());
    std::copy_n(scales.view().row(row), row_scales.size(), row_scales.data());
    std::copy_n(shifts.view().row(row), row_shifts.size(), row_shifts.data());
  };
  const typename Weights::RowReader reader = read;
  EXPECT_TRUE(
      Weights::FromRows(shape.n, shape.k, format, reader).value().bytes() ==
      weights.bytes());
  return weights;
}

template <typename Weights, typename Code, typename Format>
void ExpectReleased(const Case<Format>& test, PackedType type) {
  SCOPED_TRACE(::testing::Message() << "block " << test.format.block
                                    << ", form " << FormOf(test.format));
  const auto make = [&](Shape shape, Width scales, Width shifts) {
    return MakeWeights<Weights, Code>(shape, test.format, scales, shifts);
  };
  ExpectHash(test.bytes_hash, [&](Trial& trial) {
    for (const Shape shape : kShapes) {
      for (const Width scales : {Width::kFp16, Width::kF32}) {
        AddPacked(trial, type, make(shape, scales, Width::kFp16));
        AddPacked(trial, type, make(shape, scales, Width::kF32));
      }
    }
  });

  const Weights wide = make(kShapes[0], Width::kF32, Width::kFp16);
  const Weights deep = make(kShapes[1], Width::kFp16, Width::kFp16);
  const Weights deep_f32 = make(kShapes[1], Width::kF32, Width::kF32);
  const Weights viewed = Weights::View(deep_f32.bytes()).value();
  ExpectHashEverywhere(test.products_hash, [&](Trial& trial) {
    AddCommonProducts<BlockOptions>(trial, wide);
    AddActivationOptions(trial, wide, kFewBatches);
    AddQuantizedProducts<BlockOptions>(trial, wide, {32, false});
    AddBatches(trial, deep, BlockOptions{});
    AddActivationOptions(trial, deep, kFewBatches);
    AddQuantizedProducts<BlockOptions>(trial, deep, {64, true});
    // Every field, by position.
    const BlockOptions shifted = {
        {0.3f, 0.5f}, std::nullopt, ActivationFormat{128, true}, false};
    const BlockOptions unquantized = {
        {0.3f, 0.5f}, ChannelRange{33, 3}, std::nullopt, true};
    for (const BlockOptions& options : {BlockOptions{}, shifted, unquantized}) {
      AddBatches(trial, viewed, options, kFewBatches);
    }
  });
}

TEST(Int4, FromCodes) {
  for (const auto& test : kInt4Cases) {
    ExpectReleased<Int4Weights, uint8_t>(test, PackedType::kInt4);
  }
}

TEST(BlockInt8, FromCodes) {
  for (const auto& test : kInt8Cases) {
    ExpectReleased<BlockInt8Weights, int8_t>(test, PackedType::kBlockInt8);
  }
}

template <typename T>
void AddQuantized(Trial& trial, MatrixView<const T> values) {
  for (const auto& test : kInt4Cases) {
    trial.Add(Int4Weights::Quantize(values, test.format, trial.context())
                  .value()
                  .bytes());
  }
  AddPacked(trial, PackedType::kInt4, Int4Weights::Quantize(values).value());
}

template <typename T>
void ExpectQuantized(uint64_t released, Shape shape) {
  const Matrix<T> values = RandomMatrix<T>(4, shape.n, shape.k);
  ExpectHashEverywhere(
      released, [&](Trial& trial) { AddQuantized(trial, values.view()); });
}

TEST(Int4, Quantize) {
  ExpectQuantized<float>(0xbc554a97cb2fbbec, kShapes[0]);
  ExpectQuantized<float>(0xbe829c9ca43307c6, kShapes[1]);
  ExpectQuantized<Float16>(0xd1280d25962738f9, kShapes[0]);
  ExpectQuantized<BFloat16>(0xa9f84f8a0b9a5227, kShapes[0]);
}

// These need f32 scales. All rows are scaled alike, because what becomes of a
// tiny row beside ordinary ones is not promised.
TEST(Int4, QuantizeBeyondFp16) {
  ExpectHashEverywhere(0x1ee0d4dc7811e10d, [](Trial& trial) {
    for (const float factor : {0x1p-20f, 0x1p20f}) {
      const Matrix<float> values = Generate(5, 37, 77, [&](uint64_t word) {
        return RandomValue<float>(word) * factor;
      });
      AddQuantized(trial, values.view());
    }
  });
}

TEST(Int4, QuantizeBlocksWithNoRange) {
  Matrix<float> values = RandomMatrix<float>(6, 37, 77);
  std::fill_n(&values(1, 0), 32, 0.0f);
  std::fill_n(&values(2, 0), 77, 1.5f);
  ExpectHashEverywhere(0x76ff7d908527f609, [&](Trial& trial) {
    AddQuantized(trial, values.view());
  });
}

}  // namespace
}  // namespace narrowmm::release_0_1_0

// Int8Weights and Int16Weights.

#include "narrowmm/gemm_int/gemm_int.h"

#include <cstdint>
#include <optional>
#include <type_traits>
#include <vector>

#include "gtest/gtest.h"
#include "testing/release_0_1_0/inputs.h"
#include "testing/release_0_1_0/products.h"
#include "testing/release_0_1_0/trial.h"

namespace narrowmm::release_0_1_0 {
namespace {

static_assert(std::is_same_v<Int8Weights, IntWeights<int8_t>>);
static_assert(std::is_same_v<Int16Weights, IntWeights<int16_t>>);

template <typename Int>
constexpr PackedType kType =
    sizeof(Int) == 1 ? PackedType::kInt8 : PackedType::kInt16;

// The codes have their type's whole range, so int16 sums pass 32 bits.
template <typename Int>
IntWeights<Int> FromRandomCodes(Shape shape, int64_t scale_count) {
  const auto codes = RandomMatrix<Int>(1, shape.n, shape.k);
  std::vector<float> scales = RandomVector<float>(2, scale_count);
  // Keeps products near 1, where an epilogue's bias and clamp both show.
  for (float& scale : scales) scale *= sizeof(Int) == 1 ? 0x1p-7f : 0x1p-15f;
  return IntWeights<Int>::FromCodes(codes.view(), scales).value();
}

template <typename Int, typename T>
void AddQuantized(Trial& trial) {
  for (const Shape shape : kShapes) {
    const auto values = RandomMatrix<T>(3, shape.n, shape.k);
    for (const Scaling scaling : {Scaling::kPerChannel, Scaling::kPerTensor}) {
      AddBytes(
          trial, kType<Int>,
          IntWeights<Int>::Quantize(values.view(), scaling, trial.context())
              .value());
    }
    trial.Add(IntWeights<Int>::Quantize(values.view()).value().bytes());
  }
}

TEST(Int, Quantize) {
  ExpectHashEverywhere(0x229bd5637efe45c4, AddQuantized<int8_t, float>);
  ExpectHashEverywhere(0x814625cacfb08397, AddQuantized<int8_t, Float16>);
  ExpectHashEverywhere(0x4e2898ecf4dfcedc, AddQuantized<int8_t, BFloat16>);
  ExpectHashEverywhere(0x021ee10a9ac3dabc, AddQuantized<int16_t, float>);
  ExpectHashEverywhere(0xf5636d22d6715100, AddQuantized<int16_t, Float16>);
  ExpectHashEverywhere(0x8db46df7040ecf8b, AddQuantized<int16_t, BFloat16>);
}

template <typename Int>
void AddFromCodes(Trial& trial) {
  for (const Shape shape : kShapes) {
    AddPacked(trial, kType<Int>, FromRandomCodes<Int>(shape, 1));
    const IntWeights<Int> weights = FromRandomCodes<Int>(shape, shape.n);
    trial.Add(weights.bytes());
    AddUnpacked<float>(trial, weights);
    AddUnpacked<Int>(trial, weights);
    for (int64_t n = 0; n < shape.n; ++n) trial.Add(weights.scale(n));
  }
}

TEST(Int, FromCodes) {
  ExpectHash(0x42465cd5a50f8dd2, AddFromCodes<int8_t>);
  ExpectHash(0xc57437a6ee2e2e02, AddFromCodes<int16_t>);
}

template <typename Int>
void AddFloatProducts(Trial& trial) {
  for (const Shape shape : kShapes) {
    const auto values = RandomMatrix<float>(4, shape.n, shape.k);
    const auto quantized = IntWeights<Int>::Quantize(values.view()).value();
    AddCommonProducts<IntOptions>(trial, quantized);
    const auto weights = FromRandomCodes<Int>(shape, shape.n);
    AddBatches(trial, weights, IntOptions{});

    // This scale saturates the largest values as int8.
    IntOptions options;
    options.activations = Quantization::FromMultiplier(150.3f, -7);
    AddBatches(trial, weights, options, kFewBatches);
    AddProduct(trial, SpecialValues(shape.k).view(), quantized, options);
    if constexpr (sizeof(Int) == 1) {
      AddQuantizedProducts<IntOptions>(trial, weights, {kWholeRow, false});
    }
  }
}

TEST(Int, FloatActivations) {
  ExpectHashEverywhere(0x44d143fe66b0985b, AddFloatProducts<int8_t>);
  ExpectHashEverywhere(0xe8729d68790b8a6c, AddFloatProducts<int16_t>);
}

template <typename X, typename Int>
void AddIntegerProducts(Trial& trial) {
  for (const Shape shape : kShapes) {
    const auto weights = FromRandomCodes<Int>(shape, shape.n);
    AddBatches<X>(
        trial, weights,
        IntOptions{{}, std::nullopt, Quantization::FromScale(0.01f, 100)});
    AddEpiloguesAndRanges<IntOptions, X>(trial, weights);
    AddPlainProduct(trial, RandomMatrix<X>(5, 2, shape.k).view(), weights);
  }
}

TEST(Int, IntegerActivations) {
  ExpectHashEverywhere(0x5c25845fd0a1c79c, AddIntegerProducts<int8_t, int8_t>);
  ExpectHashEverywhere(0xcb494c9f294054f3, AddIntegerProducts<uint8_t, int8_t>);
  ExpectHashEverywhere(0x1118943992ef9a80,
                       AddIntegerProducts<int16_t, int16_t>);
}

template <typename X, typename Int, typename Sum>
void AddRawSums(Trial& trial) {
  for (Shape shape : kShapes) {
    // A second product of int16 codes could overflow int32.
    if (sizeof(Int) == 2 && sizeof(Sum) == 4) shape.k = 1;
    const auto weights = FromRandomCodes<Int>(shape, 1);
    AddBatches<X, Sum>(trial, weights, RawSumOptions{std::nullopt, 9});
    RawSumOptions options;
    options.channels = {5, 30};
    options.zero_point = 127;
    AddBatches<X, Sum>(trial, weights, options, kFewBatches);
    AddPlainProduct<Sum>(trial, RandomMatrix<X>(6, 2, shape.k).view(), weights);
  }
}

TEST(Int, RawSums) {
  ExpectHashEverywhere(0x84bf90abdf6ebbf4, AddRawSums<int8_t, int8_t, int32_t>);
  ExpectHashEverywhere(0x84bf90abdf6ebbf4, AddRawSums<int8_t, int8_t, int64_t>);
  ExpectHashEverywhere(0x903abd6494d21a7c,
                       AddRawSums<uint8_t, int8_t, int32_t>);
  ExpectHashEverywhere(0x903abd6494d21a7c,
                       AddRawSums<uint8_t, int8_t, int64_t>);
  ExpectHashEverywhere(0x76f87337c800625c,
                       AddRawSums<int16_t, int16_t, int32_t>);
  ExpectHashEverywhere(0xa1b0ceff692c6393,
                       AddRawSums<int16_t, int16_t, int64_t>);
}

}  // namespace
}  // namespace narrowmm::release_0_1_0

// Conversions, and activations that are quantized ahead of a product.

#include "narrowmm/quantize/quantize.h"

#include <cstdint>
#include <utility>

#include "gtest/gtest.h"
#include "narrowmm/quantize/activations.h"
#include "narrowmm/quantize/quantization.h"
#include "testing/release_0_1_0/inputs.h"
#include "testing/release_0_1_0/trial.h"

namespace narrowmm::release_0_1_0 {
namespace {

constexpr int64_t kCols = 1101;

constexpr Quantization kQuarters = Quantization::FromScale(0.25f, 3);
static_assert(kQuarters.scale() == 0.25f && kQuarters.multiplier() == 4);
static_assert(kQuarters.zero_point() == 3);
static_assert(Quantization::FromMultiplier(8).scale() == 0.125f);
static_assert(ActivationFormat().block == 32);
static_assert(!ActivationFormat().has_offsets);

template <typename Code>
void AddFixedScales(Trial& trial) {
  Matrix<float> in = SpecialValues(kCols);
  // Ties at a scale of a quarter, and near ties at a tenth, where multiplying
  // by the reciprocal and dividing disagree. Both pass the ends of a byte.
  for (int64_t c = 0; c < kCols; ++c) {
    in(5, c) = static_cast<float>(c - 550) / 8;
    in(6, c) = static_cast<float>(c - 550) / 20;
  }
  const auto any_codes = RandomMatrix<Code>(1, 8, kCols);
  Matrix<Code> codes(8, kCols);
  Matrix<float> out(8, kCols);
  for (const Quantization rule : {kQuarters, Quantization::FromScale(0.1f),
                                  Quantization::FromMultiplier(300.7f),
                                  Quantization::FromMultiplier(50000, 100)}) {
    ExpectOk(Quantize(in.view(), rule, codes.mutable_view(), trial.context()));
    trial.Add(codes);
    ExpectOk(Dequantize(any_codes.view(), rule, out.mutable_view(),
                        trial.context()));
    trial.Add(out);
  }
  ExpectOk(Quantize(in.view(), kQuarters, codes.mutable_view()));
  ExpectOk(Dequantize(codes.view(), kQuarters, out.mutable_view()));
  trial.Add(out);
}

TEST(Quantize, FixedScales) {
  ExpectHashEverywhere(0xd795dacfff854906, AddFixedScales<int8_t>);
  ExpectHashEverywhere(0x123855971f6b5c71, AddFixedScales<uint8_t>);
  ExpectHashEverywhere(0x246fcd3ae07745b5, AddFixedScales<int16_t>);
}

// Random bits, so NaNs, subnormals and overflows are among them.
template <typename From, typename Bits, typename To>
void AddConversion(Trial& trial) {
  const Matrix<From> in = Generate(2, 20, kCols, [](uint64_t word) {
    return BitCast<From>(static_cast<Bits>(word));
  });
  Matrix<To> out(20, kCols);
  ExpectOk(Convert(in.view(), out.mutable_view(), trial.context()));
  trial.Add(out);
  ExpectOk(Convert(in.view().Rows(1, 1), out.mutable_view().Rows(0, 1)));
  trial.Add(out);
}

TEST(Quantize, Convert) {
  ExpectHashEverywhere(0xacfc97ac0c4a77cb,
                       AddConversion<float, uint32_t, Float16>);
  ExpectHashEverywhere(0x5db4c55e94a55a8d,
                       AddConversion<Float16, uint16_t, float>);
  ExpectHashEverywhere(0x58ca41428f85ac24,
                       AddConversion<BFloat16, uint16_t, float>);
}

void AddActivations(Trial& trial, const QuantizedActivations& x) {
  trial.Add(x.format().block);
  trial.Add(x.format().has_offsets);
  trial.Add(x.codes());
  trial.Add(x.scales());
  trial.Add(x.offsets());
  Matrix<float> out(x.rows(), x.cols());
  ExpectOk(Dequantize(x, out.mutable_view(), trial.context()));
  trial.Add(out);
}

TEST(Quantize, Activations) {
  const Matrix<float> special = SpecialValues(kCols);
  const MatrixView<const float> finite = special.view().Rows(2, 6);
  ExpectHashEverywhere(0xcb13f9a79e08a36b, [&](Trial& trial) {
    QuantizedActivations x = QuantizedActivations::Quantize(finite).value();
    AddActivations(trial, x);
    ExpectOk(x.Assign(finite.Cols(1, 77)));
    AddActivations(trial, x);
    for (const int64_t block :
         {int64_t{7}, int64_t{16}, int64_t{32}, int64_t{256}, kWholeRow}) {
      for (const bool has_offsets : {false, true}) {
        const ActivationFormat format = {block, has_offsets};
        ExpectOk(x.Assign(finite, format, trial.context()));
        AddActivations(trial, x);
        // Beside a NaN, only the scale is promised.
        x = QuantizedActivations::Quantize(special.view(), format,
                                           trial.context())
                .value();
        trial.Add(x.scales());
      }
    }
  });
}

TEST(Quantize, ViewsOfActivations) {
  const auto codes = RandomMatrix<int8_t>(3, 5, 77);
  const auto scales = RandomMatrix<float>(4, 5, 3);
  const auto offsets = RandomMatrix<float>(5, 5, 3);
  QuantizedActivations plain =
      QuantizedActivations::View(codes.view(), 32, scales.view()).value();
  const QuantizedActivations shifted =
      QuantizedActivations::View(codes.view(), 32, scales.view(),
                                 offsets.view())
          .value();
  ExpectHashEverywhere(0x79eb44c221fdc3c4, [&](Trial& trial) {
    AddActivations(trial, plain);
    AddActivations(trial, shifted);
  });

  const QuantizedActivations moved(std::move(plain));
  EXPECT_EQ(moved.codes().data(), codes.view().data());
  ExpectOk(Dequantize(QuantizedActivations(), {}));
}

}  // namespace
}  // namespace narrowmm::release_0_1_0

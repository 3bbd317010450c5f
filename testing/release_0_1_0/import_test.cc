// Weights from other programs' formats. How they are packed may change, so
// their values and products are hashed, and never their bytes.

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include "gtest/gtest.h"
#include "narrowmm/formats/dense_weights.h"
#include "narrowmm/formats/gguf.h"
#include "narrowmm/formats/matmul_nbits.h"
#include "testing/release_0_1_0/files.h"
#include "testing/release_0_1_0/inputs.h"
#include "testing/release_0_1_0/products.h"
#include "testing/release_0_1_0/trial.h"

namespace narrowmm::release_0_1_0 {
namespace {

template <size_t kIndex, typename Weights>
constexpr bool kAlternativeIs =
    std::is_same_v<std::variant_alternative_t<kIndex, DenseWeights::Variant>,
                   Weights>;

// More may follow these.
static_assert(kAlternativeIs<0, Int4Weights> &&
              kAlternativeIs<1, BlockInt8Weights> &&
              kAlternativeIs<2, Int8Weights> &&
              kAlternativeIs<3, Int16Weights> &&
              kAlternativeIs<4, Fp16Weights>);

void ExpectFormat(const Int4Weights& weights, Int4Format format) {
  EXPECT_EQ(weights.format().block, format.block);
  EXPECT_EQ(weights.format().form, format.form);
}

void ExpectFormat(const BlockInt8Weights& weights, BlockInt8Format format) {
  EXPECT_EQ(weights.format().block, format.block);
  EXPECT_EQ(weights.format().has_offsets, format.has_offsets);
}

// The file is gone by the time that the weights are used.
DenseWeights ImportFromGguf(const std::string& type, Shape shape) {
  const std::string bytes =
      GgufBytes({RandomTensor("w", type, {shape.n, shape.k})});
  const Gguf gguf = Gguf::Parse(bytes).value();
  const Tensor& tensor = *gguf.Find("w").value();
  EXPECT_TRUE(DenseWeights::CanImport(tensor));
  if (type == "BF16") {
    return DenseWeights::ImportWith(tensor, {/*exact_bf16=*/false}).value();
  }
  DenseWeights weights = DenseWeights::Import(tensor).value();
  Context context;
  EXPECT_TRUE(DenseWeights::Import(tensor, &context).value().bytes() ==
              weights.bytes());
  return weights;
}

// `format` is left out for Fp16Weights, which have none.
template <typename Weights, typename... Format>
void ExpectImport(const std::string& type, uint64_t values_hash,
                  uint64_t products_hash, Format... format) {
  SCOPED_TRACE(type);
  const DenseWeights layers[] = {ImportFromGguf(type, kShapes[0]),
                                 ImportFromGguf(type, kShapes[1])};
  for (const DenseWeights& layer : layers) {
    ASSERT_TRUE(std::holds_alternative<Weights>(layer.variant()));
    (ExpectFormat(std::get<Weights>(layer.variant()), format), ...);
  }
  ExpectHash(values_hash, [&](Trial& trial) {
    for (const DenseWeights& layer : layers) {
      AddUnpacked(trial, layer);
      // Whatever the bytes are, they must stand for the same weights.
      const Weights view = Weights::View(layer.bytes()).value();
      AddUnpacked(trial, view);
      AddPlainProduct(trial, RandomMatrix<float>(1, 3, view.cols()).view(),
                      view);
    }
  });
  ExpectHashEverywhere(products_hash, [&](Trial& trial) {
    for (const DenseWeights& layer : layers) {
      AddCommonProducts<DenseOptions>(trial, layer);
      if constexpr (sizeof...(Format) != 0) {
        const auto& weights = std::get<Weights>(layer.variant());
        AddActivationOptions(trial, weights, kBatches);
        AddQuantizedProducts<BlockOptions>(trial, weights, {32, false});
        AddQuantizedProducts<BlockOptions>(trial, weights, {16, true});
      }
    }
  });
}

TEST(Import, GgufAsInt4) {
  constexpr Int4Format kSymmetric = {32, Int4Form::kSymmetric};
  constexpr Int4Format kOffset = {32, Int4Form::kOffset};
  ExpectImport<Int4Weights>("Q4_0", 0xca377eb80bd8bccc, 0xc30ca835d6007d7e,
                            kSymmetric);
  ExpectImport<Int4Weights>("Q4_1", 0xbf6099a5d28491cb, 0x891826067500d449,
                            kOffset);
  ExpectImport<Int4Weights>("Q4_K", 0x0c23e2dd2bdeca53, 0x2a53ef504787b75f,
                            kOffset);
}

TEST(Import, GgufAsBlockInt8) {
  ExpectImport<BlockInt8Weights>("Q5_0", 0x429bfb78d7351d33, 0xaa82d0375fde2327,
                                 BlockInt8Format{32, false});
  ExpectImport<BlockInt8Weights>("Q5_1", 0xca5ed2b9d12ed52e, 0xed0695a49cb722f9,
                                 BlockInt8Format{32, true});
  ExpectImport<BlockInt8Weights>("Q8_0", 0xcdef020f851d1e6c, 0x49ab9ce3ade6721d,
                                 BlockInt8Format{32, false});
  ExpectImport<BlockInt8Weights>("Q5_K", 0xdaf6cb43ad2d6209, 0xeb4dcaa6fa46f3ae,
                                 BlockInt8Format{32, true});
  ExpectImport<BlockInt8Weights>("Q6_K", 0xcd58433c463f5be4, 0x539ce7f32b8d9ec9,
                                 BlockInt8Format{16, false});
}

TEST(Import, GgufAsFp16) {
  ExpectImport<Fp16Weights>("F16", 0x592c0dcaccd4fce3, 0x1066d13a6aea0129);
  ExpectImport<Fp16Weights>("BF16", 0x31db931ef0801ade, 0xd8d371f7790199ae);
  ExpectImport<Fp16Weights>("F32", 0x3b1f5000c3728a77, 0x3d89bcdf65be118a);
  ExpectImport<Fp16Weights>("F64", 0x40a2823b2c47b404, 0x0fa475d457ce69dc);
}

TEST(Import, DenseWeightsHoldEachClass) {
  EXPECT_EQ(DenseWeights().rows(), 0);
  const auto values = RandomMatrix<float>(2, 37, 77);
  const auto codes = RandomMatrix<int8_t>(3, 37, 77);
  const auto scales = RandomMatrix<float>(4, 37, 3);
  const DenseWeights layers[] = {
      DenseWeights::From(Int4Weights::Quantize(values.view())).value(),
      DenseWeights::From(
          BlockInt8Weights::FromCodes(codes.view(), {}, scales.view()))
          .value(),
      DenseWeights::From(Int8Weights::Quantize(values.view())).value(),
      DenseWeights::From(Int16Weights::Quantize(values.view())).value(),
      DenseWeights::From(Fp16Weights::Pack(values.view())).value()};
  ExpectHashEverywhere(0xe3d7097e681b4bfd, [&](Trial& trial) {
    for (const DenseWeights& layer : layers) {
      const DenseWeights view = DenseWeights::View(layer.bytes()).value();
      trial.Add(view.variant().index());
      AddUnpacked(trial, view);
      AddCommonProducts<DenseOptions>(trial, view);
    }
  });
}

void AddNode(Trial& trial, const MatMulNBits& node) {
  const Int4Weights weights = ImportMatMulNBits(node).value();
  trial.Add(weights.format().block);
  trial.Add(static_cast<int>(weights.format().form));
  AddUnpacked(trial, weights);
  AddBatches(trial, weights, BlockOptions{}, kFewBatches);
}

TEST(Import, MatMulNBits) {
  ExpectHashEverywhere(0x8473dd7a46e4bce2, [](Trial& trial) {
    const auto [n, k] = kShapes[1];
    // The last is longer than an int4 block can be.
    for (const int64_t block : {16, 128, 1024}) {
      const int64_t blocks = CountBlocks(k, block);
      const auto b = RandomVector<uint8_t>(5, n * blocks * block / 2);
      const auto scales = RandomVector<float>(6, n * blocks);
      const auto packed = RandomVector<uint8_t>(7, n * CountBlocks(blocks, 2));
      const auto floats = RandomVector<float>(8, n * blocks);
      AddNode(trial, {n, k, block, b, scales, {}, {}});
      AddNode(trial, {n, k, block, b, scales, packed, {}});

      MatMulNBits node;
      node.n = n;
      node.k = k;
      node.block_size = block;
      node.b = b;
      node.scales = scales;
      node.packed_zero_points = {};
      node.float_zero_points = floats;
      AddNode(trial, node);
    }
  });
}

}  // namespace
}  // namespace narrowmm::release_0_1_0

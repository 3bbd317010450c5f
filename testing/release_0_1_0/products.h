// The calls that every class of dense weights goes through.

#ifndef NARROWMM_TESTING_RELEASE_0_1_0_PRODUCTS_H_
#define NARROWMM_TESTING_RELEASE_0_1_0_PRODUCTS_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "gtest/gtest.h"
#include "narrowmm/base/dense_options.h"
#include "narrowmm/base/matrix.h"
#include "narrowmm/base/packed.h"
#include "narrowmm/quantize/activations.h"
#include "narrowmm/quantize/block_options.h"
#include "testing/release_0_1_0/inputs.h"
#include "testing/release_0_1_0/trial.h"

namespace narrowmm::release_0_1_0 {

struct Shape {
  int64_t n;
  int64_t k;
};

// Both are ragged in both directions. One has many panels of 32 channels, and
// the other a K that passes 1,024.
inline constexpr Shape kShapes[] = {{133, 77}, {37, 1101}};

// Kernels are chosen by the batch size.
inline constexpr int64_t kBatches[] = {1, 2, 3, 8, 20, 70};
inline constexpr int64_t kFewBatches[] = {1, 17};

constexpr int64_t CountBlocks(int64_t cols, int64_t block) {
  return (cols + block - 1) / block;
}

template <typename Out = float, typename Weights>
void AddUnpacked(Trial& trial, const Weights& weights) {
  Matrix<Out> out(weights.rows(), weights.cols());
  ExpectOk(weights.Unpack(out.mutable_view()));
  trial.Add(out);
  ExpectOk(weights.Unpack(out.mutable_view().Rows(0, 5), /*first_row=*/30));
  trial.Add(out);
}

// Adds the bytes, and checks what every class of weights promises about them.
template <typename Weights>
void AddBytes(Trial& trial, PackedType type, Weights weights) {
  trial.Add(weights.bytes());
  EXPECT_TRUE(LooksLikePacked(weights.bytes()));
  EXPECT_EQ(PackedTypeOf(weights.bytes()).value(), type);
  const Weights view = Weights::View(weights.bytes()).value();
  EXPECT_EQ(view.bytes().data(), weights.bytes().data());

  Weights moved;
  EXPECT_EQ(moved.rows(), 0);
  moved = std::move(weights);
  EXPECT_EQ(moved.rows(), view.rows());
  EXPECT_EQ(moved.cols(), view.cols());
  // NOLINTNEXTLINE(bugprone-use-after-move): a move leaves a 0 x 0 matrix.
  EXPECT_EQ(weights.rows() + weights.cols(), 0);
}

template <typename Weights>
void AddPacked(Trial& trial, PackedType type, Weights weights) {
  AddUnpacked(trial, weights);
  AddBytes(trial, type, std::move(weights));
}

// One product. y starts with values, which only a beta may let through.
template <typename Y = float, typename X, typename Weights, typename Options>
void AddProduct(Trial& trial, const X& x, const Weights& weights,
                const Options& options) {
  Matrix<Y> y = RandomMatrix<Y>(
      2, x.rows(), options.channels ? options.channels->count : weights.rows());
  trial.LendScratchFor(x.rows(), weights);
  ExpectOk(MatMul(x, weights, y.mutable_view(), options, trial.context()));
  trial.Add(y);
}

// A product for each batch size.
template <typename X = float, typename Y = float, typename Weights,
          typename Options>
void AddBatches(Trial& trial, const Weights& weights, const Options& options,
                absl::Span<const int64_t> batches = kBatches) {
  const Matrix<X> x = RandomMatrix<X>(3, batches.back(), weights.cols());
  for (const int64_t batch : batches) {
    AddProduct<Y>(trial, x.view().Rows(0, batch), weights, options);
  }
}

// A product with the options and the context left out.
template <typename Y = float, typename X, typename Weights>
void AddPlainProduct(Trial& trial, const X& x, const Weights& weights) {
  Matrix<Y> y(x.rows(), weights.rows());
  ExpectOk(ScratchBytes(x.rows(), weights).status());
  ExpectOk(MatMul(x, weights, y.mutable_view()));
  trial.Add(y);
}

// The two fields that every family's options begin with, by position and then
// by name.
template <typename Options, typename X = float, typename Weights>
void AddEpiloguesAndRanges(Trial& trial, const Weights& weights) {
  const std::vector<float> bias = RandomVector<float>(4, weights.rows());
  const Epilogue epilogue = {0.3f, -1.7f, bias, -2.5f, 3000.0f};
  AddBatches<X>(trial, weights, Options{epilogue}, kFewBatches);
  AddBatches<X>(trial, weights, Options{{}, ChannelRange{32, 4}}, kFewBatches);

  Options options;
  options.channels.emplace();
  options.channels->first = 5;
  options.channels->count = 30;
  options.epilogue.alpha = -0.7f;
  options.epilogue.beta = 1;
  options.epilogue.bias = absl::MakeConstSpan(bias).first(30);
  options.epilogue.min = 0;
  options.epilogue.max = 1.5f;
  AddBatches<X>(trial, weights, options, kFewBatches);
}

// All that the dense families have in common.
template <typename Options, typename Weights>
void AddCommonProducts(Trial& trial, const Weights& weights) {
  AddBatches(trial, weights, Options{});
  AddEpiloguesAndRanges<Options>(trial, weights);
  const Matrix<float> special = SpecialValues(weights.cols());
  AddProduct(trial, special.view(), weights, Options{});
  AddPlainProduct(trial, special.view().Rows(4, 2), weights);
}

// The other ways in which x can meet weights that have blocks.
template <typename Weights>
void AddActivationOptions(Trial& trial, const Weights& weights,
                          absl::Span<const int64_t> batches) {
  // Blocks that are shorter than the weights', longer, and out of step.
  constexpr ActivationFormat kFormats[] = {{16, false},  {48, false},
                                           {256, false}, {kWholeRow, false},
                                           {32, true},   {kWholeRow, true}};
  for (const ActivationFormat format : kFormats) {
    BlockOptions options;
    options.activations = format;
    AddBatches(trial, weights, options, batches);
  }
  BlockOptions options;
  options.f32_activations = true;
  AddBatches(trial, weights, options, batches);
}

// x as codes: the library's, and the caller's own, which include -128.
template <typename Options, typename Weights>
void AddQuantizedProducts(Trial& trial, const Weights& weights,
                          ActivationFormat format) {
  constexpr int64_t kRows = 3;
  const int64_t k = weights.cols();
  const auto x = RandomMatrix<float>(5, kRows, k);
  AddPlainProduct(
      trial, QuantizedActivations::Quantize(x.view(), format).value(), weights);

  const int64_t blocks = CountBlocks(k, format.block);
  const auto codes = RandomMatrix<int8_t>(6, kRows, k);
  const auto scales = RandomMatrix<float>(7, kRows, blocks);
  const auto offsets = RandomMatrix<float>(8, kRows, blocks);
  const QuantizedActivations own =
      QuantizedActivations::View(
          codes.view(), format.block, scales.view(),
          format.has_offsets ? offsets.view() : MatrixView<const float>())
          .value();
  AddProduct(trial, own, weights, Options{{0.3f, 2.0f}, ChannelRange{3, 33}});
}

}  // namespace narrowmm::release_0_1_0

#endif  // NARROWMM_TESTING_RELEASE_0_1_0_PRODUCTS_H_

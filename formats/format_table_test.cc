// Packing values to each format by its name.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "narrowmm/base/thread_pool.h"
#include "narrowmm/formats/dense_weights.h"
#include "narrowmm/formats/tensor_types.h"
#include "narrowmm/testing/isa_test.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/random.h"

namespace narrowmm::test {
namespace {

using Floats = Matrix<float>;

constexpr int64_t kRows = 37;
constexpr int64_t kCols = 512;

// The relative error of Gaussian weights: a little above what each format
// gives.
double MostError(const std::string& name) {
  const std::map<std::string, double> errors = {
      {"int4", 0.083},   {"int8", 0.0056},  {"int16", 1.5e-4}, {"fp16", 2.3e-4},
      {"bf16", 1.8e-3},  {"f32", 0},        {"Q4_0", 0.083},   {"Q4_1", 0.073},
      {"Q5_0", 0.041},   {"Q5_1", 0.036},   {"Q8_0", 0.0053},  {"Q2_K", 0.28},
      {"Q3_K", 0.151},   {"Q4_K", 0.072},   {"Q5_K", 0.036},   {"Q6_K", 0.018},
      {"IQ4_NL", 0.077}, {"IQ4_XS", 0.078}, {"MXFP4", 0.115},  {"NVFP4", 0.087},
      {"F8_E4M3", 0.027}};
  return errors.at(name);
}

// With each column's square counted `importance` times, if there is one.
double RelativeError(const Floats& values, const DenseWeights& weights,
                     const std::vector<float>& importance = {}) {
  const Floats got(weights.rows(), weights.cols());
  EXPECT_TRUE(weights.Unpack(got.view()).ok());
  double error = 0;
  double norm = 0;
  for (int64_t n = 0; n < got.rows(); ++n) {
    for (int64_t k = 0; k < got.cols(); ++k) {
      const double counts = importance.empty() ? 1 : importance[k];
      error += counts * std::pow(double{got(n, k)} - values(n, k), 2);
      norm += counts * std::pow(double{values(n, k)}, 2);
    }
  }
  return std::sqrt(error / norm);
}

bool IsGgufType(const std::string& name) {
  return absl::ascii_isupper(name[0]);
}

class EachFormatTest : public ::testing::TestWithParam<absl::string_view> {
 protected:
  const std::string name_{GetParam()};
  const Floats values_ = Random(1).Gaussians(kRows, kCols);
};

INSTANTIATE_TEST_SUITE_P(, EachFormatTest,
                         ::testing::ValuesIn(WeightFormatNames()),
                         [](const auto& test) {
                           return std::string(test.param);
                         });

TEST_P(EachFormatTest, PacksCloselyAndTellsItsName) {
  const DenseWeights weights =
      Must(DenseWeights::Pack(values_, {absl::AsciiStrToLower(name_)}));
  EXPECT_EQ(weights.format().name, name_);
  EXPECT_EQ(Must(weights.Select({3, 1})).format().name, name_);
  EXPECT_LE(RelativeError(values_, weights), MostError(name_));
  const double bits =
      8.0 * static_cast<double>(weights.bytes().size()) / (64 * kCols);
  EXPECT_NEAR(bits, Must(TraitsOf({name_})).code_bits + 0.55, 0.55);

  const std::map<std::string, std::string> same_bytes = {
      {"Q4_0", "int4"}, {"Q4_1", "int4"}, {"Q8_0", "int8"}};
  const DenseWeights view = Must(DenseWeights::View(weights.bytes()));
  EXPECT_EQ(view.format().name,
            same_bytes.count(name_) != 0 ? same_bytes.at(name_) : name_);
  EXPECT_EQ(RelativeError(values_, view), RelativeError(values_, weights));
}

TEST_P(EachFormatTest, TheBytesAreTheSameFromAnySetThreadsAndOrder) {
  const DenseWeights expected = Must(DenseWeights::Pack(values_, {name_}));
  const Floats turned(kCols, kRows);
  for (int64_t i = 0; i < kRows * kCols; ++i) {
    turned(i % kCols, i / kCols) = values_(i / kCols, i % kCols);
  }
  ThreadPool pool(2);
  for (const Isa isa : SupportedIsas()) {
    Context context = ContextFor(isa);
    context.set_executor(&pool);
    const DenseWeights weights = Must(
        DenseWeights::Pack(turned, {name_}, {WeightOrder::kKByN}, &context));
    EXPECT_TRUE(weights.bytes() == expected.bytes()) << IsaName(isa);
  }
}

TEST_P(EachFormatTest, ImportanceHelpsOrIsRefused) {
  std::vector<float> importance(kCols, 1);
  for (int64_t k = 0; k < kCols; k += 11) importance[k] = 100;
  PackOptions options;
  options.importance = importance;
  const auto weights = DenseWeights::Pack(values_, {name_}, options);
  if (!Must(TraitsOf({name_})).takes_importance) {
    EXPECT_THAT(weights, FailsWith("takes no importance"));
    return;
  }
  ASSERT_OK(weights.status());
  EXPECT_LT(
      RelativeError(values_, *weights, importance),
      0.99 * RelativeError(values_, Must(DenseWeights::Pack(values_, {name_})),
                           importance));
}

TEST_P(EachFormatTest, ZerosStayAndANanIsRefused) {
  const Floats zeros(3, 256);
  std::fill_n(zeros.view().data(), 3 * 256, 0.0f);
  const Floats got(3, 256);
  ASSERT_OK(Must(DenseWeights::Pack(zeros, {name_})).Unpack(got.view()));
  EXPECT_THAT(got.values(), ::testing::Each(::testing::FloatNear(0, 1e-37f)));
  zeros(2, 7) = NAN;
  EXPECT_THAT(DenseWeights::Pack(zeros, {name_}), FailsWith("row 2, column 7"));
  EXPECT_EQ(Must(DenseWeights::Pack(Floats(0, 256), {name_})).cols(), 256);
}

TEST_P(EachFormatTest, AGgufTypeKeepsWeightsOfAnyMagnitude) {
  // Otherwise the reader of GGUF files would not give a tensor its data.
  EXPECT_EQ(internal::TypeNamed(name_).has_codec, IsGgufType(name_));
  if (!IsGgufType(name_)) return;
  for (const float magnitude : {1e-30f, 1e-6f, 0.005f, 7000.0f, 1e30f}) {
    const Floats scaled(kRows, kCols);
    for (int64_t i = 0; i < kRows * kCols; ++i) {
      scaled(i / kCols, i % kCols) = magnitude * values_(i / kCols, i % kCols);
    }
    EXPECT_LE(RelativeError(scaled, Must(DenseWeights::Pack(scaled, {name_}))),
              1.08 * MostError(name_))
        << magnitude;
  }
  if (name_ == "F8_E4M3") return;
  EXPECT_THAT(DenseWeights::Pack(Floats(2, 48), {name_}),
              FailsWith("not whole blocks"));
}

TEST(FormatTableTest, SomeFormatsCanOnlyBeImported) {
  for (const WeightFormat& format : {WeightFormat{"IQ2_XXS"},
                                     {"tq1_0"},
                                     {"int8", 32, Int4Form::kZeroPoint}}) {
    EXPECT_FALSE(Must(TraitsOf(format)).can_be_packed);
    EXPECT_THAT(DenseWeights::Pack(Floats::Filled(1, 256, 1), format),
                FailsWith("can only be imported"));
  }
}

TEST(FormatTableTest, AFormatHasTheBytesOfItsOwnClass) {
  const Floats w = Random(2).Gaussians(5, 256);
  const auto expect = [&](const WeightFormat& format, const auto& own,
                          const char* text) {
    const DenseWeights weights = Must(DenseWeights::Pack(w, format));
    EXPECT_TRUE(weights.bytes() == own->bytes()) << text;
    EXPECT_EQ(Describe(weights.format()), text);
  };
  expect({"int4", 128, Int4Form::kZeroPoint},
         Int4Weights::Quantize(w, {128, Int4Form::kZeroPoint}),
         "int4, block 128, zero point");
  expect({"int8", 16, Int4Form::kOffset},
         BlockInt8Weights::Quantize(w, {16, true}), "int8, block 16, offset");
  expect({"int8", kWholeRow}, Int8Weights::Quantize(w), "int8, whole row");
  expect({"bf16"}, Bf16Weights::Pack(w), "bf16");
}

Tensor F32Tensor(const Floats& values, std::vector<int64_t> shape) {
  return {"w",
          "F32",
          std::move(shape),
          false,
          {reinterpret_cast<const char*>(values.view().data()),
           values.rows() * values.cols() * sizeof(float)}};
}

// Ones, but for a row that has only `value`.
Floats WithRowOf(float value) {
  return Floats::Of(80, 64,
                    [&](int64_t n, int64_t) { return n == 70 ? value : 1; });
}

TEST(ImportAsF32Test, OnlyWhereFp16WouldLoseTooMuch) {
  // Rounding to a step of 2^-24 moves these by 0.096% and by 0.104%.
  const std::map<float, std::string> formats = {{0, "fp16"},
                                                {0x1p-24f, "fp16"},
                                                {260.25f * 0x1p-24f, "fp16"},
                                                {240.25f * 0x1p-24f, "f32"},
                                                {1e-9f, "f32"},
                                                {65519, "fp16"},
                                                {65520, "f32"}};
  for (const auto& [value, name] : formats) {
    SCOPED_TRACE(value);
    const Floats values = WithRowOf(value);
    const DenseWeights weights =
        Must(DenseWeights::Import(F32Tensor(values, {80, 64})));
    EXPECT_EQ(weights.format().name, name);
    EXPECT_TRUE(weights.bytes() ==
                Must(DenseWeights::Pack(values, {name})).bytes());

    const Floats turned =
        Floats::Of(64, 80, [&](int64_t k, int64_t n) { return values(n, k); });
    Tensor k_by_n = F32Tensor(turned, {64, 80});
    k_by_n.order = WeightOrder::kKByN;
    EXPECT_TRUE(Must(DenseWeights::Import(k_by_n)).bytes() == weights.bytes());

    for (const DenseWeights& expert :
         Must(DenseWeights::ImportExperts(F32Tensor(values, {2, 40, 64})))) {
      EXPECT_EQ(expert.format().name, name);
    }
  }
  EXPECT_THAT(DenseWeights::Import(F32Tensor(WithRowOf(INFINITY), {80, 64})),
              FailsWith("row 70, column 0 is inf"));
}

TEST(ImportAsF32Test, AnImporterMustBeAsked) {
  const Floats values = WithRowOf(1e-9f);
  const Tensor tensor = F32Tensor(values, {80, 64});
  alignas(64) char packed[1 << 15];
  EXPECT_THAT(Must(Importer::For(tensor))
                  .Pack(tensor.data, {0, 80}, absl::MakeSpan(packed)),
              FailsWith("row 70 are so small"));
  ImportOptions options;
  options.exact_f32 = true;
  const Importer importer = Must(Importer::For(tensor, options));
  ASSERT_OK(importer.Pack(tensor.data, {0, 80}, absl::MakeSpan(packed)));
  EXPECT_TRUE(absl::string_view(packed, importer.packed_bytes()) ==
              Must(DenseWeights::Import(tensor)).bytes());
}

TEST(FormatTableTest, WhatAFormatLacksIsRefused) {
  const Floats w = Random(3).Gaussians(5, 256);
  EXPECT_THAT(DenseWeights::Pack(w, {"Q9_K"}),
              FailsWith("the formats are int4, "));
  EXPECT_THAT(DenseWeights::Pack(w, {"Q4_K", 32}),
              FailsWith("no choice of block"));
  EXPECT_THAT(DenseWeights::Pack(w, {"fp16", 0, Int4Form::kOffset}),
              FailsWith("no choice of form"));
  EXPECT_THAT(DenseWeights::Pack(w, {"int4"},
                                 {WeightOrder::kNByK, Scaling::kPerTensor}),
              FailsWith("no scale for the whole tensor"));

  const Floats y(5, 5);
  MatMulOptions options;
  options.activations = ActivationFormat{32};
  EXPECT_THAT(MatMul(w.view(), Must(DenseWeights::Pack(w, {"fp16"})), y.view(),
                     options),
              FailsWith("only blockwise weights"));
}

}  // namespace
}  // namespace narrowmm::test

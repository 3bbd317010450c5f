// Weights as ONNX has them: with zero points, unsigned, and K x N.

#include <cstdint>
#include <limits>
#include <type_traits>
#include <vector>

#include "narrowmm/gemm_int/gemm_int.h"
#include "narrowmm/testing/executors.h"
#include "narrowmm/testing/isa_test.h"
#include "narrowmm/testing/matchers.h"
#include "narrowmm/testing/oracle.h"
#include "narrowmm/testing/random.h"

namespace narrowmm {
namespace {

using test::FailsWith;
using test::Matrix;
using test::Must;
using test::Random;
using test::SameBits;
using ::testing::Each;
using ::testing::ElementsAre;
using Bytes = Matrix<uint8_t>;

NARROWMM_ISA_SUITE(ZeroPointsTest);

template <typename T>
Matrix<T> Turned(const Matrix<T>& matrix) {
  return Matrix<T>::Of(matrix.cols(), matrix.rows(),
                       [&](int64_t r, int64_t c) { return matrix(c, r); }, {1});
}

// `zeros` has one for all the rows, or one for each.
template <typename T, typename Zero>
Matrix<int64_t> Less(const Matrix<T>& codes, const Matrix<Zero>& zeros) {
  return Matrix<int64_t>::Of(
      codes.rows(), codes.cols(), [&](int64_t r, int64_t k) {
        return codes(r, k) - zeros(0, zeros.cols() == 1 ? 0 : r);
      });
}

template <typename X, typename W>
void CheckRandomProduct(Random& random, Context* context) {
  const auto x = random.Integers<X>(1 + random.Size(50), random.Size(300),
                                    random.AnyPlacement());
  const auto w = random.Integers<W>(1 + random.Size(200), x.cols());
  const auto x_zeros = random.Integers<int32_t>(
      1, random.OneOf<int64_t>({1, x.rows()}), {},
      std::numeric_limits<X>::min(), std::numeric_limits<X>::max());
  // Near the middle, AVX2 multiplies in another way.
  if (random.Int(0, 1) == 0) x_zeros(0, 0) = std::is_signed_v<X> ? 3 : 131;
  const auto w_zeros =
      random.Integers<W>(1, random.OneOf<int64_t>({1, w.rows()}));
  const auto weights =
      Must(random.Int(0, 1) == 0
               ? Int8Weights::FromCodesWith(w, {0.5f}, w_zeros.span())
               : Int8Weights::FromCodesWith(Turned(w), {0.5f}, w_zeros.span(),
                                            WeightOrder::kKByN));
  const auto expected =
      test::Product<int64_t>(Less(x, x_zeros), Less(w, w_zeros));

  RawSumOptions options;
  if (x_zeros.cols() == 1) {
    options.zero_point = x_zeros(0, 0);
  } else {
    options.row_zero_points = x_zeros.span();
  }
  const int64_t first = random.Int(0, w.rows() - 1);
  options.channels = {first, w.rows() - first};
  Matrix<int32_t> sums(x.rows(), w.rows() - first);
  ASSERT_OK(MatMul(x, weights, sums, options, context));
  const auto wanted = expected.view().Cols(first, sums.cols());
  ASSERT_TRUE(
      SameBits(sums, Matrix<int32_t>::Of(sums.rows(), sums.cols(), wanted)));

  if (x_zeros.cols() != 1) return;
  Matrix<float> y(x.rows(), w.rows());
  ASSERT_OK(MatMul(x, weights, y,
                   {{}, {}, Quantization::Onnx(4, x_zeros(0, 0))}, context));
  ASSERT_EQ(y.values(),
            Matrix<float>::Of(y.rows(), y.cols(), [&](int64_t m, int64_t n) {
              return 2 * expected(m, n);
            }).values());
}

TEST_P(ZeroPointsTest, SumsAreExact) {
  test::FakeExecutor executor(3, test::FakeExecutor::Order::kSerial);
  Context context = test::ContextFor(GetParam(), &executor);
  for (int seed = 0; seed < 25; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    CheckRandomProduct<uint8_t, uint8_t>(random, &context);
    CheckRandomProduct<uint8_t, int8_t>(random, &context);
    CheckRandomProduct<int8_t, uint8_t>(random, &context);
    CheckRandomProduct<int8_t, int8_t>(random, &context);
  }
}

TEST_P(ZeroPointsTest, TheLargestSumsDoNotWrap) {
  for (const int64_t k : {32768, 33025, 33026, 70000}) {
    const Bytes x = Bytes::Filled(14, k, 255);
    const auto weights =
        Must(Int8Weights::FromCodesWith(Bytes::Filled(2, k, 0), {1.0f}, {255}));
    const std::vector<int32_t> zeros = {0, 0, 0, 0, 0, 0, 0,
                                        0, 0, 0, 0, 0, 0, 254};
    Matrix<int64_t> y(14, 2);
    ASSERT_OK(MatMul(x, weights, y, {{}, 0, zeros}, &context_));
    EXPECT_THAT(y.span(0), Each(-255 * 255 * k));
    EXPECT_THAT(y.span(13), Each(-255 * k));
    Matrix<int32_t> narrow(14, 2);
    const absl::Status status = MatMul(x, weights, narrow, {}, &context_);
    if (k > 33025) {
      EXPECT_THAT(status, FailsWith("the limit is 33025"));
    } else {
      EXPECT_THAT(narrow.values(), Each(-255 * 255 * k)) << status;
    }
  }
}

TEST_P(ZeroPointsTest, RowsOfInt16HaveThemToo) {
  Random random(1);
  const auto x = random.Integers<int16_t>(3, 100, {}, -9, 9);
  const auto w = random.Integers<int16_t>(40, 100);
  const auto zeros = Matrix<int32_t>::Row({0, -32768, 32767});
  Matrix<int64_t> y(3, 40);
  ASSERT_OK(MatMul(x, Must(Int16Weights::FromCodes(w, {1.0f})), y,
                   {{}, 0, zeros.span()}, &context_));
  EXPECT_TRUE(SameBits(y, test::Product<int64_t>(Less(x, zeros), w)));
}

TEST_P(ZeroPointsTest, ASmallMatMulInteger) {
  Matrix<int32_t> y(1, 1);
  const auto weights =
      Must(Int8Weights::FromCodesWith(Bytes::Row({130, 120}), {1.0f}, {128}));
  ASSERT_OK(MatMul(Bytes::Row({3, 5}), weights, y, {{}, 1}, &context_));
  EXPECT_EQ(y(0, 0), -28);
}

TEST_P(ZeroPointsTest, F32ActivationsTakeOnnxsRule) {
  const auto weights =
      Must(Int8Weights::FromCodesWith(Bytes::Row({3, 0}), {1.0f}, {1}));
  Matrix<float> y(1, 1);
  ASSERT_OK(MatMul(Matrix<float>::Row({-200, 5}), weights, y,
                   {{}, {}, Quantization::Onnx(1)}, &context_));
  EXPECT_EQ(y(0, 0), -128 * 2 - 5);
}

TEST(ZeroPointWeightsTest, KeepThemThroughSelectAndView) {
  const Bytes codes =
      Bytes::Of(40, 2, [](int64_t n, int64_t k) { return k == 0 ? 255 : n; });
  const Bytes zeros =
      Bytes::Of(1, 40, [](int64_t, int64_t n) { return 2 * n; });
  const auto selected =
      Must(Must(Int8Weights::FromCodesWith(codes, {2.0f}, zeros.span()))
               .Select({35, 1}));
  const auto weights = Must(Int8Weights::View(selected.bytes()));
  EXPECT_EQ(weights.zero_point(0), 70 - 128);
  Matrix<float> values(2, 2);
  ASSERT_OK(weights.Unpack(values));
  EXPECT_THAT(values.values(), ElementsAre(370, -70, 506, -2));
}

TEST(ZeroPointWeightsTest, WithNoneTheBytesAreThoseOfPlainCodes) {
  const auto plain =
      Must(Int8Weights::FromCodes(Matrix<int8_t>::Row({-128, 2}), {1.0f}));
  EXPECT_TRUE(
      Must(Int8Weights::FromCodesWith(Bytes::Row({0, 130}), {1.0f}, {128}))
          .bytes() == plain.bytes());
}

TEST(ZeroPointWeightsTest, BadArgumentsAreNamed) {
  const Bytes x = Bytes::Filled(3, 2, 1);
  EXPECT_THAT(Int8Weights::FromCodesWith(x, {1.0f}, {1, 2}),
              FailsWith("zero_points has 2 values for 3 channels"));
  EXPECT_THAT(
      Int16Weights::FromCodesWith(Matrix<int16_t>::Row({1}), {1.0f}, {1}),
      FailsWith("must be 0"));
  const auto weights = Must(Int8Weights::FromCodesWith(x, {1.0f}, {}));
  Matrix<int32_t> y(3, 3);
  const auto with = [&](int32_t zero, const std::vector<int32_t>& zeros) {
    return MatMul(x, weights, y, {{}, zero, zeros});
  };
  EXPECT_THAT(with(0, {1, 2}), FailsWith("2 values for 3 rows"));
  EXPECT_THAT(with(0, {1, 2, 256}), FailsWith("256 is outside [0, 255]"));
  EXPECT_THAT(with(1, {1, 2, 3}), FailsWith("both set"));
  EXPECT_THAT(MatMul(x, weights, y, {{}, 0, y.span()}),
              FailsWith("row_zero_points"));
  EXPECT_THAT(y.values(), Each(-1));
}

template <typename Weights>
void ExpectTheSameInEitherOrder() {
  const Matrix<float> source = Random(1).Gaussians(70, 45);
  for (const Scaling scaling : {Scaling::kPerChannel, Scaling::kPerTensor}) {
    EXPECT_TRUE(Must(Weights::QuantizeWith(Turned(source),
                                           {scaling, WeightOrder::kKByN}))
                    .bytes() ==
                Must(Weights::Quantize(source, scaling)).bytes());
  }
}

TEST(WeightOrderTest, ChangesNoByte) {
  ExpectTheSameInEitherOrder<Int8Weights>();
  ExpectTheSameInEitherOrder<Int16Weights>();
}

}  // namespace
}  // namespace narrowmm

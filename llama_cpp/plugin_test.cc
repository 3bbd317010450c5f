// Runs each graph twice in ggml: with the weights in its own
// buffers, and in the plug-in's.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "ggml-alloc.h"
#include "ggml-backend.h"
#include "ggml-cpp.h"
#include "ggml.h"
#include "gtest/gtest.h"
#include "narrowmm/formats/dense_weights.h"
#include "narrowmm/llama_cpp/test_graph.h"
#include "narrowmm/testing/random.h"

namespace narrowmm::llama_cpp {
namespace {

// Each side rounds the activations in a way of its own.
constexpr double kTolerance = 0.02;

void ExpectGgmlsResult(const std::function<ggml_tensor*(Graph&)>& build) {
  Graph stock(ggml_backend_cpu_buffer_type());
  const std::vector<float> wanted = stock.Run(build(stock), 1);
  Graph ours(Ggml().ours);
  const std::vector<float> alone = ours.Run(build(ours), 1);
  EXPECT_LT(RelativeError(alone, wanted), kTolerance);
  if (!ours.is_packed()) return;
  for (const int threads : {2, 5}) {
    Graph again(Ggml().ours);
    EXPECT_TRUE(again.Run(build(again), threads) == alone) << threads;
  }
}

class TypeTest : public ::testing::TestWithParam<ggml_type> {};

// Each that this ggml can store weights in, but F32.
std::vector<ggml_type> WeightTypes() {
  std::vector<ggml_type> types;
  for (int id = 0; id < GGML_TYPE_COUNT; ++id) {
    const auto type = static_cast<ggml_type>(id);
    if (ggml_get_type_traits(type)->to_float != nullptr) types.push_back(type);
  }
  return types;
}

INSTANTIATE_TEST_SUITE_P(, TypeTest, ::testing::ValuesIn(WeightTypes()),
                         [](const auto& type) {
                           return ggml_type_name(type.param);
                         });

// As llama.cpp asks before it places a tensor.
bool IsOffered(ggml_type type) {
  Graph graph(Ggml().ours);
  ggml_tensor* const w = ggml_new_tensor_2d(graph, type, kK, kN);
  const ggml_backend_buffer_ptr empty(
      ggml_backend_buft_alloc_buffer(Ggml().ours, 0));
  w->buffer = empty.get();
  return ggml_backend_dev_supports_op(
      Ggml().device,
      ggml_mul_mat(graph, w,
                   ggml_new_tensor_2d(graph, GGML_TYPE_F32, kK, 512)));
}

TEST_P(TypeTest, IsTaken) {
  Graph graph(Ggml().ours);
  graph.Weights(GetParam());
  EXPECT_TRUE(IsOffered(GetParam()));
  EXPECT_TRUE(graph.is_packed());
}

TEST_P(TypeTest, MulMat) {
  for (const int64_t rows : {1, 3, 70}) {
    SCOPED_TRACE(rows);
    ExpectGgmlsResult([&](Graph& g) {
      ggml_tensor* const w = g.Weights(GetParam());
      return ggml_mul_mat(g, w, g.Input(rows));
    });
  }
}

TEST_P(TypeTest, MulMatId) {
  for (const int64_t tokens : {1, 20}) {
    std::vector<int32_t> chosen(2 * tokens);
    for (size_t i = 0; i < chosen.size(); ++i) chosen[i] = (3 * i + 1) % 4;
    for (const int64_t inputs : {1, 2}) {
      SCOPED_TRACE(::testing::Message() << tokens << " x " << inputs);
      ExpectGgmlsResult([&](Graph& g) {
        ggml_tensor* const w = g.Weights(GetParam(), 4);
        ggml_tensor* const x = g.Input(inputs, tokens);
        return ggml_mul_mat_id(g, w, x, g.Indices(2, chosen));
      });
    }
  }
}

TEST_P(TypeTest, GetRows) {
  ExpectGgmlsResult([&](Graph& g) {
    ggml_tensor* const w = g.Weights(GetParam());
    return ggml_get_rows(g, w, g.Indices(3, {103, 0, 40}));
  });
}

// So many blocks hold each point of each grid many times.
TEST_P(TypeTest, RandomBytesUnpackAsGgmlHasThem) {
  constexpr int64_t kRows = 128;
  constexpr int64_t kCols = 2048;
  const size_t block_bytes = ggml_type_size(GetParam());
  const int64_t block = ggml_blck_size(GetParam());
  std::string data(kRows * ggml_row_size(GetParam(), kCols), 0);
  std::vector<float> wanted(kRows * kCols);
  test::Random random(1);
  for (int64_t b = 0; b < kRows * kCols / block; ++b) {
    char* const bytes = &data[b * block_bytes];
    float* const values = &wanted[b * block];
    do {
      std::generate_n(bytes, block_bytes, [&] { return random.Int(0, 255); });
      ggml_get_type_traits(GetParam())->to_float(bytes, values, block);
    } while (!std::all_of(values, values + block,
                          [](float value) { return std::isfinite(value); }));
  }
  const auto weights =
      DenseWeights::Import({"",
                            absl::AsciiStrToUpper(ggml_type_name(GetParam())),
                            {kRows, kCols},
                            false,
                            data});
  ASSERT_TRUE(weights.ok()) << weights.status();
  std::vector<float> got(wanted.size());
  ASSERT_TRUE(weights->Unpack({got.data(), kRows, kCols}).ok());
  EXPECT_TRUE(got == wanted);
}

TEST(PluginTest, TakesARouterInF32) {
  ExpectGgmlsResult([&](Graph& g) {
    ggml_tensor* const w =
        g.Weights(GGML_TYPE_F32, 1, "blk.0.ffn_gate_inp.weight");
    EXPECT_EQ(g.is_packed(),
              ggml_backend_buffer_get_type(w->buffer) == Ggml().ours);
    return ggml_mul_mat(g, w, g.Input(3));
  });
}

TEST(PluginTest, MultipliesOtherF32WeightsUnpacked) {
  EXPECT_STREQ(ggml_backend_buft_name(Ggml().ours), "CPU_NARROWMM");
  EXPECT_TRUE(IsOffered(GGML_TYPE_F32));
  ExpectGgmlsResult([&](Graph& g) {
    ggml_tensor* const w = g.Weights(GGML_TYPE_F32);
    return ggml_mul_mat(g, w, g.Input(3));
  });
}

// The product with Q8_0 weights that are all zero but for the first block's
// scale, which is NaN, and its first code.
std::vector<float> ProductWithNanScale(char first_code) {
  Graph g(Ggml().ours);
  ggml_tensor* const w = g.Weights(GGML_TYPE_Q8_0);
  std::string data(ggml_nbytes(w), 0);
  data[1] = 0x7E;
  data[2] = first_code;
  ggml_backend_tensor_set(w, data.data(), 0, data.size());
  return g.Run(ggml_mul_mat(g, w, g.Input(1)), 2);
}

TEST(PluginTest, LeavesAScaleThatIsNotFiniteToGgml) {
  const std::vector<float> y = ProductWithNanScale(/*first_code=*/1);
  EXPECT_TRUE(std::isnan(y[0]));
  EXPECT_EQ(y[1], 0);
}

TEST(PluginTest, ANanScaleOverZerosGivesZero) {
  EXPECT_EQ(ProductWithNanScale(/*first_code=*/0)[0], 0);
}

TEST(PluginTest, TakesViewsOfRowsAndUnevenBatches) {
  ExpectGgmlsResult([](Graph& g) {
    ggml_tensor* const w = g.Weights(GGML_TYPE_Q4_K);
    return ggml_mul_mat(g, ggml_view_2d(g, w, kK, 50, w->nb[1], 7 * w->nb[1]),
                        ggml_permute(g, g.Input(3, 5), 0, 2, 1, 3));
  });
}

TEST(PluginTest, TakesAMatrixForEachHead) {
  for (const int64_t heads : {2, 8}) {
    ExpectGgmlsResult([&](Graph& g) {
      ggml_tensor* const w = g.Weights(GGML_TYPE_Q8_0, 2);
      return ggml_mul_mat(g, w, ggml_permute(g, g.Input(heads, 7), 0, 2, 1, 3));
    });
  }
}

// They would be packed, which only a product can read.
TEST(PluginTest, DoesNotHoldAConvolutionsHalves) {
  Graph g(Ggml().ours);
  ggml_tensor* const w = ggml_new_tensor_2d(g, GGML_TYPE_F16, 4, kN);
  const ggml_backend_buffer_ptr empty(
      ggml_backend_buft_alloc_buffer(Ggml().ours, 0));
  w->buffer = empty.get();
  EXPECT_FALSE(ggml_backend_dev_supports_op(
      Ggml().device, ggml_ssm_conv(g, g.Input(kN, 1, 9), w)));
}

#if NARROWMM_NEWEST_GGML
TEST(PluginTest, TheExpertMinusOneGivesZeros) {
  ExpectGgmlsResult([](Graph& g) {
    ggml_tensor* const w = g.Weights(GGML_TYPE_Q4_0, 3);
    ggml_tensor* const x = g.Input(1, 3);
    return ggml_mul_mat_id(g, w, x, g.Indices(2, {-1, 2, 1, -1, 0, 1}));
  });
}
#endif

TEST(PluginTest, ActivationsMayChangeBetweenProducts) {
  ExpectGgmlsResult([](Graph& g) {
    ggml_tensor* const a = g.Weights(GGML_TYPE_Q4_K);
    ggml_tensor* const b = g.Weights(GGML_TYPE_Q6_K);
    ggml_tensor* const x = g.Input(9);
    ggml_tensor* const first = ggml_mul_mat(g, a, x);
    ggml_tensor* const both = ggml_add(g, first, ggml_mul_mat(g, b, x));
    // These run in order of operand.
    ggml_tensor* const changed =
        ggml_concat(g, both, ggml_scale_inplace(g, x, -1), 0);
    return ggml_concat(g, changed, ggml_mul_mat(g, b, x), 0);
  });
}

TEST(PluginTest, ActivationsMayChangeBetweenGraphs) {
  const auto second_result = [](ggml_backend_buffer_type_t type) {
    Graph g(type);
    ggml_tensor* const w = g.Weights(GGML_TYPE_Q4_0);
    ggml_tensor* const x = g.Input(9);
    g.Run(ggml_mul_mat(g, w, x), 2);
    g.Redraw(x);
    return g.Run(ggml_mul_mat(g, w, x), 2);
  };
  EXPECT_LT(RelativeError(second_result(Ggml().ours),
                          second_result(ggml_backend_cpu_buffer_type())),
            kTolerance);
}

TEST(PluginTest, ActivationsMayChangeBetweenRunsOfOnePlan) {
  const auto second_result = [](ggml_backend_buffer_type_t type, int threads) {
    Graph g(type);
    ggml_tensor* const w = g.Weights(GGML_TYPE_Q4_0);
    ggml_tensor* const x = g.Input(9);
    ggml_tensor* all = ggml_mul_mat(g, w, x);
    all = ggml_concat(g, all, ggml_mul_mat(g, w, g.Input(9)), 0);
    all = ggml_concat(g, all, ggml_mul_mat(g, w, x), 0);
    return g.RunTwice(all, threads, [&] { g.Redraw(x); });
  };
  for (const int threads : {1, 2}) {
    EXPECT_LT(RelativeError(second_result(Ggml().ours, threads),
                            second_result(ggml_backend_cpu_buffer_type(), 1)),
              kTolerance);
  }
}

// Such a graph has no uid, as none has in an older llama.cpp.
TEST(PluginTest, AGraphMayChangeBetweenRuns) {
  Graph g(Ggml().ours);
  g.Weights(GGML_TYPE_Q4_0);
  ggml_tensor* const x = g.Input(1);
  ggml_tensor* const other = g.Input(1);
  ggml_tensor* const y = ggml_scale(g, x, 2);
  const float first = *static_cast<float*>(x->data);
  EXPECT_EQ(
      g.RunAgain(
          y, [&] { y->op_params[0] = __builtin_bit_cast(int32_t, 4.0f); })[0],
      4 * first);
  EXPECT_EQ(g.RunAgain(y, [&] { x->data = other->data; })[0],
            4 * *static_cast<float*>(other->data));
}

TEST(PluginDeathTest, AnotherUseOfPackedWeightsIsNamed) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  Graph g(Ggml().ours);
  ggml_tensor* const w = g.Weights(GGML_TYPE_Q4_0, 1, "odd");
  EXPECT_DEATH(g.Run(ggml_cast(g, w, GGML_TYPE_F32), 1),
               "narrowmm: tensor \"odd\"");
}

}  // namespace
}  // namespace narrowmm::llama_cpp

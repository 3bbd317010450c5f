// Runs attention in ggml, with the plug-in off and on.

#include <cmath>
#include <cstdint>
#include <functional>
#include <numeric>
#include <vector>

#include "ggml.h"
#include "gtest/gtest.h"
#include "narrowmm/llama_cpp/test_graph.h"

namespace narrowmm::llama_cpp {
namespace {

// ggml rounds the queries or the weights to the cache's type. The older one
// also adds the values up in fp16.
constexpr double kTolerance = NARROWMM_NEWEST_GGML ? 3e-3 : 6e-3;

void ExpectTaken(const Build& build, double tolerance = kTolerance) {
  const std::vector<float> wanted = ResultOf(build, false, 1);
  const std::vector<float> alone = ResultOf(build, true, 1);
  EXPECT_LT(RelativeError(alone, wanted), tolerance);
  EXPECT_FALSE(alone == wanted) << "ggml has computed it";
  for (const int threads : {2, 5}) {
    EXPECT_TRUE(ResultOf(build, true, threads) == alone) << threads;
  }
}

void ExpectLeft(const Build& build) {
  EXPECT_TRUE(ResultOf(build, true, 2) == ResultOf(build, false, 2));
}

// Operands as llama.cpp lays them out.
struct Layer {
  // A row for each token, viewed head by head.
  static ggml_tensor* Rows(Graph& g, ggml_type type, int64_t size,
                           int64_t heads, int64_t rows, int64_t streams) {
    return ggml_permute(g, g.Filled(type, {size, heads, rows, streams}), 0, 2,
                        1, 3);
  }

  ggml_tensor* Queries(Graph& g) const {
    return Rows(g, GGML_TYPE_F32, key_size, 6, tokens, sequences);
  }
  ggml_tensor* Keys(Graph& g) const {
    return Rows(g, key_type, key_size, 2, cells, sequences);
  }
  ggml_tensor* Values(Graph& g) const {
    return Rows(g, value_type, value_size, 2, cells, sequences);
  }

  // Causal, with unused cells at the end, and with a bias that differs by head
  // and by sequence.
  ggml_tensor* Mask(Graph& g, ggml_type type) const {
    return g.Filled(
        type, {cells, tokens, mask_heads, sequences}, [&](int64_t i) {
          const int64_t row = i / cells;
          const int64_t distance =
              cells - 9 - tokens + row % tokens - i % cells;
          return distance < 0
                     ? -INFINITY
                     : -static_cast<float>(distance % (3 + row / tokens));
        });
  }

  ggml_tensor* Sinks(Graph& g) const {
    return has_sinks ? g.Filled(GGML_TYPE_F32, {6, 1, 1, 1},
                                [](int64_t h) { return static_cast<float>(h); })
                     : nullptr;
  }

  ggml_tensor* Flash(Graph& g) const {
    ggml_tensor* const q = Queries(g);
    ggml_tensor* const k = Keys(g);
    ggml_tensor* const v = Values(g);
    ggml_tensor* const out = ggml_flash_attn_ext(
        g, q, k, v, Mask(g, GGML_TYPE_F16), 0.1f, max_bias, soft_cap);
    ggml_flash_attn_ext_add_sinks(out, Sinks(g));
    return out;
  }

  ggml_tensor* Softmax(Graph& g) const {
    ggml_tensor* const q = Queries(g);
    ggml_tensor* scores = ggml_mul_mat(g, Keys(g), q);
    if (soft_cap != 0) {
      scores = ggml_scale(g, ggml_tanh(g, ggml_scale(g, scores, 1 / soft_cap)),
                          soft_cap);
    }
    scores =
        ggml_soft_max_ext(g, scores, Mask(g, GGML_TYPE_F32), 0.1f, max_bias);
    ggml_soft_max_add_sinks(scores, Sinks(g));
    return scores;
  }

  ggml_tensor* Weigh(Graph& g, ggml_tensor* weights) const {
    return ggml_mul_mat(
        g, g.Filled(value_type, {cells, value_size, 2, sequences}), weights);
  }

  int64_t tokens = 3;
  int64_t sequences = 1;
  ggml_type key_type = GGML_TYPE_F16;
  ggml_type value_type = GGML_TYPE_F16;
  int64_t cells = 768;
  int64_t key_size = 64;
  int64_t value_size = 32;
  int64_t mask_heads = 1;
  float max_bias = 0;
  float soft_cap = 0;
  bool has_sinks = false;
};

void ExpectTakenBothWays(const Layer& layer, double tolerance = kTolerance) {
  ExpectTaken([&](Graph& g) { return layer.Flash(g); }, tolerance);
  if (ggml_is_quantized(layer.value_type)) return;
  ExpectTaken([&](Graph& g) { return layer.Weigh(g, layer.Softmax(g)); },
              tolerance);
}

TEST(AttentionTest, TakesEachTypeOfCache) {
  constexpr ggml_type kTypes[] = {GGML_TYPE_F16, GGML_TYPE_BF16, GGML_TYPE_F32,
                                  GGML_TYPE_Q8_0, GGML_TYPE_Q4_0};
  for (const ggml_type keys : kTypes) {
    for (const ggml_type values : kTypes) {
      SCOPED_TRACE(::testing::Message() << keys << " " << values);
      ExpectTakenBothWays({2, 1, keys, values}, 0.01);
    }
  }
}

TEST(AttentionTest, TakesPromptsStreamsAndEachOption) {
  for (const int64_t tokens : {1, 70}) {
    for (const int64_t sequences : {1, 3}) {
      SCOPED_TRACE(::testing::Message() << tokens << " x " << sequences);
      Layer layer = {tokens, sequences};
      ExpectTakenBothWays(layer);
      layer.max_bias = 8;
      layer.has_sinks = true;
      ExpectTakenBothWays(layer);
      layer.soft_cap = 1.5f;
      layer.mask_heads = 3;
      ExpectTakenBothWays(layer);
    }
  }
}

#if NARROWMM_NEWEST_GGML
TEST(AttentionTest, TakesListedRows) {
  const Layer layer = {2, 3, GGML_TYPE_F16, GGML_TYPE_F16, 256};
  std::vector<int32_t> rows(3 * layer.cells);
  for (int32_t i = 0; i < 3 * layer.cells; ++i) {
    rows[i] = i % 256 >= 250 ? -1 : i * 7 % 1000;
  }
  ExpectTaken([&](Graph& g) {
    ggml_tensor* const q = layer.Queries(g);
    ggml_tensor* const k = Layer::Rows(g, GGML_TYPE_F16, 64, 2, 1000, 1);
    ggml_tensor* const v = Layer::Rows(g, GGML_TYPE_F16, 32, 2, 1000, 1);
    return ggml_flash_attn_ext_rows(g, q, k, v, layer.Mask(g, GGML_TYPE_F16),
                                    g.Indices(256, rows), 0.1f, 0, 0);
  });
}
#endif

// DeepSeek's queries lie head by head.
TEST(AttentionTest, TakesLatentAttentionWithNoMask) {
  ExpectTaken([](Graph& g) {
    ggml_tensor* const q = g.Filled(GGML_TYPE_F32, {576, 3, 16, 2});
    ggml_tensor* const k = Layer::Rows(g, GGML_TYPE_F16, 576, 1, 256, 2);
    ggml_tensor* const v =
        ggml_view_4d(g, k, 512, 256, 1, 2, k->nb[1], k->nb[2], k->nb[3], 0);
    return ggml_flash_attn_ext(g, q, k, v, nullptr, 0.04f, 0, 0);
  });
}

TEST(AttentionTest, LeavesOtherTypesAndLargerHeadsToGgml) {
  ExpectLeft([](Graph& g) { return Layer{3, 1, GGML_TYPE_Q5_1}.Flash(g); });
  Layer large;
  large.key_size = 640;
  ExpectLeft([&](Graph& g) { return large.Flash(g); });
}

TEST(AttentionTest, FormsASoftmaxThatSomethingElseReads) {
  const Layer layer;
  ExpectTaken([&](Graph& g) {
    ggml_tensor* const weights = layer.Softmax(g);
    ggml_tensor* const out = layer.Weigh(g, weights);
    return ggml_concat(g, out, weights, 0);
  });
  Graph g(Ggml().ours);
  g.Weights(GGML_TYPE_Q4_0);
  ggml_tensor* const weights = layer.Softmax(g);
  ggml_set_output(weights);
  g.Run(layer.Weigh(g, weights), 2);
  const auto* const row = static_cast<const float*>(weights->data);
  EXPECT_NEAR(std::accumulate(row, row + weights->ne[0], 0.0), 1, 1e-5);
}

TEST(AttentionTest, LeavesTheGraphAsItWas) {
  Graph g(Ggml().ours);
  g.Weights(GGML_TYPE_Q4_0);
  const Layer layer;
  ggml_tensor* const weights = layer.Softmax(g);
  ggml_tensor* const out = layer.Weigh(g, weights);
  g.Run(out, 2);
  EXPECT_EQ(weights->flags, GGML_TENSOR_FLAG_COMPUTE);
  EXPECT_EQ(out->flags, GGML_TENSOR_FLAG_COMPUTE);
  EXPECT_EQ(out->extra, nullptr);
}

}  // namespace
}  // namespace narrowmm::llama_cpp

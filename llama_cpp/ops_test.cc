// Runs the operations between products in ggml, with the plug-in off
// and on.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <string>
#include <vector>

#include "ggml.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "narrowmm/llama_cpp/test_graph.h"

namespace narrowmm::llama_cpp {
namespace {

using Shape = std::array<int64_t, 4>;
using ::testing::HasSubstr;

// The first is small enough for one thread. The second is one long row.
constexpr Shape kShapes[] = {{38, 3, 2, 1}, {40000, 1, 1, 1}, {96, 7, 19, 2}};

ggml_tensor* Floats(Graph& g, const Shape& shape, float scale = 1,
                    float shift = 0) {
  ggml_tensor* const x = g.Filled(GGML_TYPE_F32, shape);
  auto* const values = static_cast<float*>(x->data);
  for (int64_t i = 0; i < ggml_nelements(x); ++i) {
    values[i] = values[i] * scale + shift;
  }
  return x;
}

// With gaps after its rows and its matrices.
ggml_tensor* Gapped(Graph& g, const Shape& shape) {
  ggml_tensor* const all =
      Floats(g, {shape[0] + 6, shape[1] + 1, shape[2], shape[3]});
  return ggml_view_4d(g, all, shape[0], shape[1], shape[2], shape[3],
                      all->nb[1], all->nb[2], all->nb[3], 2 * sizeof(float));
}

// What the plug-in says of the graph, after one whose line is another.
std::string LineOf(const Build& build) {
  ResultOf([](Graph& g) { return ggml_cos(g, Floats(g, kShapes[0])); }, true,
           1);
  std::FILE* const file = std::tmpfile();
  const int before = dup(STDERR_FILENO);
  dup2(fileno(file), STDERR_FILENO);
  ResultOf(build, true, 1);
  dup2(before, STDERR_FILENO);
  close(before);
  std::string text(1000, 0);
  text.resize(
      std::max<ssize_t>(pread(fileno(file), text.data(), text.size(), 0), 0));
  std::fclose(file);
  return text;
}

void ExpectPromised(const Build& build, double tolerance = 2e-6) {
  const std::vector<float> alone = ResultOf(build, true, 1);
  EXPECT_LE(RelativeError(alone, ResultOf(build, false, 1)), tolerance);
  for (const int threads : {2, 5}) {
    EXPECT_TRUE(ResultOf(build, true, threads) == alone) << threads;
  }
  EXPECT_THAT(LineOf(build), HasSubstr("has the same bits"));
}

using Operation = std::function<ggml_tensor*(Graph&, ggml_tensor*)>;

void ExpectPromisedOfAnyRows(const Operation& operation,
                             double tolerance = 2e-6) {
  for (const Shape& shape : kShapes) {
    SCOPED_TRACE(shape[0]);
    ExpectPromised([&](Graph& g) { return operation(g, Floats(g, shape, 3)); },
                   tolerance);
  }
}

TEST(OpsTest, Norms) {
  for (const auto norm : {ggml_rms_norm, ggml_norm, ggml_l2_norm}) {
    ExpectPromisedOfAnyRows(
        [&](Graph& g, ggml_tensor* x) { return norm(g, x, 0.1f); });
    for (const int64_t rows_of_gains : {1, 7}) {
      ExpectPromised([&](Graph& g) {
        ggml_tensor* const normal = norm(g, Gapped(g, kShapes[2]), 1e-5f);
        return ggml_mul(g, normal, Floats(g, {96, rows_of_gains, 1, 1}));
      });
    }
  }
}

TEST(OpsTest, ANormThatIsNeededAgainKeepsItsValue) {
  ExpectPromised([](Graph& g) {
    ggml_tensor* const normal = ggml_rms_norm(g, Floats(g, kShapes[2]), 1e-5f);
    return ggml_add(g, ggml_mul(g, normal, Floats(g, {96, 1, 1, 1})), normal);
  });
}

TEST(OpsTest, FunctionsOfOneValue) {
  for (const auto function : {ggml_silu, ggml_gelu_erf, ggml_sigmoid,
                              ggml_softplus, ggml_tanh, ggml_exp, ggml_relu}) {
    ExpectPromisedOfAnyRows(function);
    ExpectPromised(
        [&](Graph& g) { return function(g, Gapped(g, kShapes[2])); });
  }
  // ggml looks it up in a table of fp16.
  ExpectPromisedOfAnyRows(ggml_gelu, 1e-3);
  ExpectPromisedOfAnyRows(
      [](Graph& g, ggml_tensor* x) { return ggml_log(g, ggml_sqr(g, x)); });
  ExpectPromisedOfAnyRows(
      [](Graph& g, ggml_tensor* x) { return ggml_scale(g, x, 0.3f); }, 0);
  ExpectPromisedOfAnyRows(
      [](Graph& g, ggml_tensor* x) { return ggml_scale_bias(g, x, 0.3f, 2); });
  ExpectPromisedOfAnyRows([](Graph& g, ggml_tensor* x) {
    return ggml_xielu(g, x, 0.3f, 0.9f, 0.5f, -0.1f);
  });
}

TEST(OpsTest, Gates) {
  for (const ggml_glu_op op :
       {GGML_GLU_OP_SWIGLU, GGML_GLU_OP_GEGLU, GGML_GLU_OP_REGLU,
        GGML_GLU_OP_GEGLU_ERF, GGML_GLU_OP_GEGLU_QUICK}) {
    const bool has_table =
        op == GGML_GLU_OP_GEGLU || op == GGML_GLU_OP_GEGLU_QUICK;
    const double tolerance = has_table ? 1e-3 : 2e-6;
    for (const bool swapped : {false, true}) {
      ExpectPromisedOfAnyRows(
          [&](Graph& g, ggml_tensor* x) { return ggml_glu(g, x, op, swapped); },
          tolerance);
    }
    ExpectPromisedOfAnyRows(
        [&](Graph& g, ggml_tensor* x) {
          return ggml_glu_split(g, x, ggml_neg(g, x), op);
        },
        tolerance);
  }
  ExpectPromisedOfAnyRows([](Graph& g, ggml_tensor* x) {
    return ggml_swiglu_oai(g, x, ggml_neg(g, x), 1.7f, 2);
  });
#if NARROWMM_NEWEST_GGML
  ExpectPromisedOfAnyRows([](Graph& g, ggml_tensor* x) {
    return ggml_swiglu_clamp(g, x, ggml_neg(g, x), 2);
  });
#endif
}

TEST(OpsTest, WhatRoutersUse) {
  ExpectPromisedOfAnyRows(ggml_soft_max);
  ExpectPromisedOfAnyRows([](Graph& g, ggml_tensor* x) {
    return ggml_soft_max_ext(g, x, nullptr, 0.3f, 0);
  });
  for (const auto sum : {ggml_sum_rows, ggml_mean}) {
    ExpectPromisedOfAnyRows(
        [&](Graph& g, ggml_tensor* x) { return sum(g, ggml_sqr(g, x)); });
  }
  for (const auto order : {GGML_SORT_ORDER_ASC, GGML_SORT_ORDER_DESC}) {
    ExpectPromised(
        [&](Graph& g) {
          return ggml_cast(g, ggml_argsort(g, Floats(g, kShapes[2]), order),
                           GGML_TYPE_F32);
        },
        0);
  }
  // ggml gives these in no particular order.
  ExpectPromised(
      [](Graph& g) {
        return ggml_sum_rows(
            g, ggml_cast(g, ggml_top_k(g, Floats(g, kShapes[2]), 5),
                         GGML_TYPE_F32));
      },
      0);
#if NARROWMM_NEWEST_GGML
  ExpectPromised([](Graph& g) {
    ggml_tensor* const streams = Floats(g, {700, 5, 9, 1});
    return ggml_dsv4_hc_pre(g, streams, Floats(g, {5, 9, 1, 1}));
  });
#endif
}

ggml_tensor* Positions(Graph& g, int count) {
  std::vector<int32_t> positions(count);
  for (int i = 0; i < count; ++i) positions[i] = i * 37 % 101;
  return g.Indices(count, positions);
}

// ggml's angles are f32.
constexpr double kRopeTolerance = 2e-5;

TEST(OpsTest, Rope) {
  for (int variant = 0; variant < 32; ++variant) {
    SCOPED_TRACE(variant);
    const auto has = [&](int bit) { return (variant >> bit & 1) != 0; };
    const Shape shape = has(0) ? Shape{96, 5, 40, 2} : Shape{96, 50, 1, 1};
    ExpectPromised(
        [&](Graph& g) {
          ggml_tensor* const x = has(1) ? Gapped(g, shape) : Floats(g, shape);
          ggml_tensor* const factors =
              variant % 3 == 0 ? Floats(g, {32, 1, 1, 1}, 0.2f, 2) : nullptr;
          const auto rope = variant % 5 == 0 ? ggml_rope_ext_back
                            : has(2)         ? ggml_rope_ext_inplace
                                             : ggml_rope_ext;
          ggml_tensor* const y =
              rope(g, x, Positions(g, shape[2]), factors, 64,
                   has(3) ? GGML_ROPE_TYPE_NEOX : GGML_ROPE_TYPE_NORMAL, 512,
                   1e4f, 0.25f, has(4) ? 0.8f : 0, 1.1f, 32, 1);
#if NARROWMM_NEWEST_GGML
          ggml_rope_set_truncate(y, variant % 7 < 4);
          if (variant % 4 == 1) ggml_rope_set_offset(y, 20);
#endif
          return ggml_cont(g, y);
        },
        kRopeTolerance);
  }
}

TEST(OpsTest, RopeInSections) {
  for (const int mode :
       {GGML_ROPE_TYPE_MROPE, GGML_ROPE_TYPE_IMROPE, GGML_ROPE_TYPE_VISION}) {
    ExpectPromised(
        [&](Graph& g) {
          int sections[] = {11, 9, 7, 5};
          return ggml_rope_multi(g, Floats(g, {128, 5, 40, 1}),
                                 Positions(g, 160), nullptr, 64, sections, mode,
                                 512, 100, 1, 0, 1, 32, 1);
        },
        kRopeTolerance);
  }
}

TEST(OpsTest, RowsOfACache) {
  for (const ggml_type type :
       {GGML_TYPE_F16, GGML_TYPE_BF16, GGML_TYPE_Q8_0, GGML_TYPE_Q4_0}) {
    // A scale is rounded before the codes are chosen, where ggml rounds it
    // after.
    ExpectPromised(
        [&](Graph& g) {
          ggml_tensor* const cache = g.Filled(type, {4096, 5, 2, 1});
          ggml_tensor* const rows = Floats(g, {4096, 3, 2, 1});
          return ggml_cast(
              g,
              ggml_set_rows(g, cache, rows, g.Indices(3, {4, 0, 2, 1, 3, 0})),
              GGML_TYPE_F32);
        },
        type == GGML_TYPE_Q4_0   ? 0.015
        : type == GGML_TYPE_Q8_0 ? 0.003
                                 : 0);
  }
}

TEST(OpsTest, ProductsWithUnpackedWeights) {
  for (const ggml_type type :
       {GGML_TYPE_F32, GGML_TYPE_F16, GGML_TYPE_BF16, GGML_TYPE_Q8_0}) {
    // ggml rounds the activations to the weights' type.
    const double tolerance = type == GGML_TYPE_F32 ? 2e-6 : 0.01;
    const std::pair<Shape, Shape> shapes[] = {
        {{256, 8, 1, 1}, {256, 70, 2, 1}},
        {{256, 200, 1, 1}, {256, 1, 1, 1}},
        {{64, 40, 3, 1}, {64, 9, 6, 2}}};
    for (const auto& shape : shapes) {
      ExpectPromised(
          [&](Graph& g) {
            ggml_tensor* const w = g.Filled(type, shape.first);
            return ggml_mul_mat(g, w, Gapped(g, shape.second));
          },
          tolerance);
    }
    for (const int64_t inputs : {1, 2}) {
      ExpectPromised(
          [&](Graph& g) {
            ggml_tensor* const w = g.Filled(type, {256, 100, 4, 1});
            ggml_tensor* const x = Floats(g, {256, inputs, 3, 1});
            return ggml_mul_mat_id(
                g, w, x,
                g.Indices(2, {3, 0, NARROWMM_NEWEST_GGML ? -1 : 2, 3, 1, 0}));
          },
          tolerance);
    }
  }
}

// A layer's result and all of its cache, as one row. `saved` writes the cache.
ggml_tensor* WithCache(Graph& g, ggml_tensor* saved, ggml_tensor* result,
                       ggml_tensor* cache) {
  const auto flat = [&](ggml_tensor* x) {
    return ggml_cont_1d(g, x, ggml_nelements(x));
  };
  g.RunFirst(saved);
  return ggml_concat(g, flat(result), flat(cache), 0);
}

// The rows of a cache from the second on, which a layer's states go to.
ggml_tensor* Slots(Graph& g, ggml_tensor* cache, int64_t count) {
  return ggml_view_2d(g, cache, cache->ne[0], count, cache->nb[1],
                      cache->nb[1]);
}

struct Batch {
  int64_t tokens;
  std::vector<int32_t> states;  // Where each sequence's is.
  int64_t slots = 1;

  int64_t sequences() const { return states.size(); }
};

std::vector<Batch> Batches() {
  constexpr int64_t kSlots = NARROWMM_NEWEST_GGML ? 3 : 1;
  return {
      {1, {1}}, {21, {0}}, {2, {2, 1}}, {5, {1, 0}, kSlots}, {3, {1}, kSlots}};
}

TEST(OpsTest, Convolution) {
  constexpr int64_t kChannels = 1100;
  for (const Batch& batch : Batches()) {
    ExpectPromised([&](Graph& g) {
      const int64_t sequences = batch.sequences();
      ggml_tensor* const cache = Floats(g, {3 * kChannels, 3, 1, 1});
      ggml_tensor* const x = Gapped(g, {kChannels, batch.tokens, sequences, 1});
      ggml_tensor* const state = ggml_reshape_3d(
          g, ggml_get_rows(g, cache, g.Indices(sequences, batch.states)), 3,
          kChannels, sequences);
      ggml_tensor* const window =
          ggml_concat(g, state, ggml_transpose(g, x), 0);
      // With slots it is not the last columns, so the window must be formed.
      ggml_tensor* const last = ggml_view_3d(
          g, window, 3, kChannels, sequences, window->nb[1], window->nb[2],
          (batch.tokens + 1 - batch.slots) * sizeof(float));
      ggml_tensor* const y =
          ggml_ssm_conv(g, window, Floats(g, {4, kChannels, 1, 1}));
      return WithCache(g, ggml_cpy(g, last, Slots(g, cache, sequences)),
                       batch.tokens == 2 ? y : ggml_silu(g, y), cache);
    });
  }
}

// Calls a function that only the newest version gives a count of slots.
template <typename Function, typename... Arguments>
ggml_tensor* WithSlots(const Batch& batch, Function function,
                       ggml_context* context, Arguments... arguments) {
  if constexpr (NARROWMM_NEWEST_GGML) {
    return function(context, arguments..., batch.slots);
  } else {
    return function(context, arguments...);
  }
}

// `all` has `outputs` values, and then the states.
ggml_tensor* SavingStates(Graph& g, ggml_tensor* all, int64_t outputs,
                          ggml_tensor* cache, const Batch& batch) {
  const int64_t count = batch.sequences() * batch.slots;
  ggml_tensor* const states =
      ggml_view_1d(g, all, count * cache->ne[0], outputs * sizeof(float));
  return WithCache(g, ggml_cpy(g, states, Slots(g, cache, count)),
                   ggml_view_1d(g, all, outputs, 0), cache);
}

TEST(OpsTest, DeltaRule) {
  constexpr int64_t kSize = 48;
  constexpr int64_t kHeads = 6;
  for (const Batch& batch : Batches()) {
    for (const int64_t decays : {int64_t{1}, kSize}) {
      ExpectPromised([&](Graph& g) {
        const int64_t sequences = batch.sequences();
        ggml_tensor* const cache = Floats(g, {kSize * kSize * kHeads, 7, 1, 1});
        ggml_tensor* const q = Gapped(g, {kSize, 2, batch.tokens, sequences});
        ggml_tensor* const k =
            Floats(g, {kSize, 2, batch.tokens, sequences}, 0.14f);
        ggml_tensor* const v =
            Gapped(g, {kSize, kHeads, batch.tokens, sequences});
        ggml_tensor* const gate =
            Floats(g, {decays, kHeads, batch.tokens, sequences}, 0.1f, -0.3f);
        ggml_tensor* const beta =
            Floats(g, {1, kHeads, batch.tokens, sequences}, 0.1f, 0.5f);
        ggml_tensor* const state = ggml_reshape_4d(
            g, ggml_get_rows(g, cache, g.Indices(sequences, batch.states)),
            kSize, kSize, kHeads, sequences);
        return SavingStates(g,
                            WithSlots(batch, ggml_gated_delta_net, g, q, k, v,
                                      gate, beta, state),
                            ggml_nelements(v), cache, batch);
      });
    }
  }
}

TEST(OpsTest, Scan) {
  constexpr int64_t kSize = 24;
  for (const Batch& batch : Batches()) {
    for (const int64_t head_size : {1, 40}) {
      if (head_size == 1 && batch.slots > 1) continue;
      ExpectPromised([&](Graph& g) {
        const int64_t sequences = batch.sequences();
        const int64_t heads = 720 / head_size;
        ggml_tensor* const cache = Floats(g, {kSize * 720, 7, 1, 1});
        ggml_tensor* const x =
            Floats(g, {head_size, heads, batch.tokens, sequences});
        ggml_tensor* const steps =
            Floats(g, {heads, batch.tokens, sequences, 1});
        ggml_tensor* const a =
            Floats(g, {head_size == 1 ? kSize : 1, heads, 1, 1}, 0.2f, -1);
        ggml_tensor* const b = Floats(g, {kSize, 3, batch.tokens, sequences});
        ggml_tensor* const c = Floats(g, {kSize, 3, batch.tokens, sequences});
        return SavingStates(
            g,
            WithSlots(batch, ggml_ssm_scan, g,
                      ggml_reshape_4d(g, cache, kSize, head_size, heads, 7), x,
                      steps, a, b, c, g.Indices(sequences, batch.states)),
            ggml_nelements(x), cache, batch);
      });
    }
  }
}

TEST(ReportTest, NamesWhatStaysWithGgml) {
  const Build build = [](Graph& g) {
    // They are not packed, and are too large to expand.
    ggml_tensor* const w = g.Filled(GGML_TYPE_TQ2_0, {kK, 8200, 1, 1});
    return ggml_silu(g,
                     ggml_sin(g, ggml_mul_mat(g, w, ggml_silu(g, g.Input(3)))));
  };
  EXPECT_THAT(
      LineOf(build),
      ::testing::MatchesRegex(
          "narrowmm [0-9.]+ \\([a-z0-9_]+\\): this model's bits may vary, "
          "because of MUL_MAT on TQ2_0, SIN.\n"));
  EXPECT_LT(RelativeError(ResultOf(build, true, 2), ResultOf(build, false, 2)),
            0.02);
}

TEST(ReportTest, ANewParameterOrSourceLeavesANodeToGgml) {
  for (const bool is_source : {false, true}) {
    const Build build = [&](Graph& g) {
      ggml_tensor* const x = Floats(g, kShapes[2]);
      ggml_tensor* const y = ggml_gelu(g, x);
      if (is_source) {
        y->src[GGML_MAX_SRC - 1] = x;
      } else {
        y->op_params[15] = 1;
      }
      return y;
    };
    EXPECT_TRUE(ResultOf(build, true, 2) == ResultOf(build, false, 2));
    EXPECT_THAT(LineOf(build), HasSubstr("because of GELU."));
  }
}

TEST(StagesTest, AFeedForwardLayerOfOneTokenTakesFive) {
  Graph g(Ggml().ours);
  ggml_tensor* const x = g.Input(1);
  ggml_tensor* const normal =
      ggml_mul(g, ggml_rms_norm(g, ggml_add(g, x, x), 1e-5f), g.Input(1));
  ggml_tensor* const gate = ggml_mul_mat(g, g.Weights(GGML_TYPE_Q4_0), normal);
  ggml_tensor* const up = ggml_mul_mat(g, g.Weights(GGML_TYPE_Q4_K), normal);
  ggml_tensor* const hidden =
      ggml_pad(g, ggml_swiglu_split(g, gate, up), kK - kN, 0, 0, 0);
  ggml_tensor* const down = ggml_mul_mat(g, g.Weights(GGML_TYPE_Q6_K), hidden);
  EXPECT_EQ(g.CountStages(ggml_add(g, down, down)), 5);
}

}  // namespace
}  // namespace narrowmm::llama_cpp

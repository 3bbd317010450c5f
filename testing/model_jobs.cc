#include "narrowmm/testing/model_jobs.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <tuple>

#include "narrowmm/narrowmm.h"
#include "narrowmm/testing/draw.h"

#ifdef NARROWMM_THROUGH_C
#include "narrowmm/testing/model_through_c.h"
namespace api = narrowmm::test::through_c;
#else
namespace api = narrowmm;
#endif

namespace narrowmm::test {
namespace {

using Floats = Matrix<float>;

Activation AnyActivation(Draw& draw) {
  return draw.OneOf(
      {Activation::kSilu, Activation::kGelu, Activation::kGeluTanh});
}

// Some are large enough to reach the tails of exp.
Floats Scores(Draw& draw, int64_t rows, int64_t cols) {
  const Floats x = draw.Input<float>(rows, cols);
  const float size = draw.OneOf({1.0f, 4.0f, 40.0f});
  for (int64_t r = 0; r < rows; ++r) {
    for (float& value : x.span(r)) value *= size;
  }
  return x;
}

Job NormJob(Draw& draw, const Floats& x) {
  const Floats gains = draw.Finite(1, draw.Flag() ? x.cols() : 0);
  const Floats bias = draw.Finite(1, draw.Flag() ? x.cols() : 0);
  const Floats residual = draw.Finite(x.rows(), x.cols());
  const float epsilon = draw.OneOf({0.0f, 1e-5f, 0.5f});
  const bool adds = draw.Flag();
  const bool gives_sum = adds && draw.Int(0, 3) == 0;
  const auto norm = draw.Flag() ? api::RmsNorm : api::LayerNorm;
  return draw.Into<float>(
      x.rows(), x.cols(), [=](const Floats& out, Context* context) {
        NormOptions options = {gains.span(), bias.span(), epsilon};
        if (adds) options.residual = residual.view();
        if (!gives_sum) return norm(x, out.view(), options, context);
        options.sum = out.view();
        return norm(x, Floats(x.rows(), x.cols()), options, context);
      });
}

Job RopeJob(Draw& draw, int64_t rows) {
  const int64_t size = 1 + draw.Extent(130, 256);
  const int64_t heads = 1 + draw.Extent(4, 12);
  const int64_t pairs = draw.Flag() ? size / 2 : draw.Int(0, size / 2);
  const Floats x = draw.Input<float>(rows, heads * (size + 2));
  const auto positions = draw.Integers<int32_t>(1, rows, {}, -5, 1 << 20);
  const Floats factors(1, draw.Flag() ? pairs + 1 : 0);
  for (float& factor : factors.span()) factor = draw.Int(1, 64) / 8.0f;
  const RopeOptions options = {
      size + 2, 2 * (pairs + 1),
      draw.OneOf({RopePairing::kNeighbours, RopePairing::kHalves}),
      draw.OneOf({1e4, 5e5, 1234.5}), factors.span()};
  return draw.Into<float>(
      rows, x.cols(), [=, keep = factors](const Floats& y, Context* context) {
        return api::Rope(x, positions.span(), y.view(), options, context);
      });
}

// Options for attention, and what they point to.
struct Masking {
  Masking(Draw& draw, int64_t tokens, int64_t heads, int64_t keys)
      : mask_heads(draw.OneOf<int64_t>({1, 1, heads})),
        mask(draw.Input<Float16>(mask_heads * tokens, keys)),
        numbers(draw.Finite(2, heads)) {
    const int64_t run = draw.Int(1, 300);
    const bool has_biases = draw.Flag();
    for (int64_t r = 0; r < mask.rows(); ++r) {
      for (int64_t key = 0; key < keys; ++key) {
        if (!has_biases) mask(r, key) = {0};
        if ((key + r) / run % 3 == 2) mask(r, key) = ToFloat16(-INFINITY);
      }
    }
    options.causal = draw.Flag();
    if (draw.Int(0, 3) == 0) options.soft_cap = draw.OneOf({0.7f, 50.0f});
    if (draw.Int(0, 3) == 0) options.sinks = numbers.span(0);
    if (draw.Flag()) return;
    options.mask = {MatrixView<const Float16>(mask).Rows(0, tokens),
                    mask_heads};
    if (draw.Flag()) options.slopes = numbers.span(1);
  }

  int64_t mask_heads;
  Matrix<Float16> mask;
  Floats numbers;
  AttentionOptions options;
};

bool IsQuantized(KvType type) {
  return type == KvType::kQ8 || type == KvType::kQ4;
}

int64_t AnyHeadSize(Draw& draw, KvType type) {
  return IsQuantized(type) ? 32 * draw.Int(1, 2) : 1 + draw.Extent(40, 70);
}

// Any 16 bits will do as a code or a scale, or as half of an f32. Some tokens
// come twice.
Matrix<Float16> AnyRows(Draw& draw, KvType type, int64_t rows, int64_t values) {
  const int64_t units = type == KvType::kQ8    ? values / 32 * 17
                        : type == KvType::kQ4  ? values / 32 * 9
                        : type == KvType::kF32 ? 2 * values
                                               : values;
  const Matrix<Float16> drawn = draw.Input<Float16>(rows, units);
  return Matrix<Float16>::Of(
      rows, units,
      [&](int64_t r, int64_t c) { return drawn(r % 7 == 6 ? r % 3 : r, c); },
      {0, Edge::kStart});
}

// A KvCache of a type other than fp16, or with a mask.
Job MaskedCacheJob(Draw& draw, Context* context) {
  const KvType type =
      draw.OneOf({KvType::kF16, KvType::kBf16, KvType::kF32, KvType::kQ8});
  const int64_t tokens = draw.Extent(9, 20);
  const KvShape shape = {1, AnyHeadSize(draw, type),
                         tokens + draw.Extent(300, 600), type};
  const auto cache =
      std::make_shared<api::KvCache>(api::KvCache::Allocate(shape).value());
  const Floats keys = draw.Finite(shape.capacity, shape.head_size);
  const Floats values = draw.Finite(shape.capacity, shape.head_size);
  const absl::Status appended = cache->Append(keys, values, context);
  const Floats queries = draw.Input<float>(tokens, 2 * shape.head_size);
  const Masking masking(draw, tokens, 2, shape.capacity);
  return draw.Into<float>(
      tokens, queries.cols(), [=](const Floats& out, Context* in) {
        return appended.ok() ? api::Attend(queries, *cache, out.view(),
                                           masking.options, in)
                             : appended;
      });
}

}  // namespace

Job RowwiseJob(const JobSpec& spec, Context* /*context*/) {
  Draw draw(spec);
  const int64_t rows = draw.Extent(12, 200);
  const uint64_t kind = spec.seed % 6;
  if (kind == 0) return RopeJob(draw, rows);
  const Floats x = Scores(draw, rows, draw.Extent(600, 2500));
  if (kind <= 2) return NormJob(draw, x);
  if (kind == 3) {
    const auto softmax = draw.Flag() ? api::Softmax : api::LogSoftmax;
    return draw.Into<float>(rows, x.cols(),
                            [=](const Floats& y, Context* context) {
                              return softmax(x, y.view(), context);
                            });
  }
  const Activation activation = AnyActivation(draw);
  const Floats up = draw.Input<float>(rows, x.cols());
  return draw.Into<float>(
      rows, x.cols(), [=](const Floats& y, Context* context) {
        return kind == 4
                   ? api::Activate(activation, x, y.view(), context)
                   : api::ActivateGated(activation, x, up, y.view(), context);
      });
}

Job AttentionJob(const JobSpec& spec, Context* context) {
  Draw draw(spec);
  const int64_t tokens = draw.Int(0, 2) == 0 ? 1 : draw.Extent(14, 20);
  const KvShape shape = {draw.Int(1, 2), 1 + draw.Extent(70, 255),
                         tokens + draw.Extent(330, tokens == 1 ? 3000 : 600)};
  const int64_t heads = shape.heads * (1 + draw.Extent(2, 2));
  const Floats queries = draw.Input<float>(tokens, heads * shape.head_size);
  const Floats keys =
      draw.Finite(shape.capacity, shape.heads * shape.head_size);
  const Floats values = draw.Input<float>(keys.rows(), keys.cols());
  for (int64_t r = 0; r < values.rows(); ++r) {
    // The cache refuses a finite value that would round to an infinity.
    for (float& value : values.span(r)) {
      if (std::fabs(value) >= 65520) value *= INFINITY;
    }
  }
  const auto cache =
      std::make_shared<api::KvCache>(api::KvCache::Allocate(shape).value());
  const absl::Status appended = cache->Append(keys, values, context);

  const auto now_and_then = [&] { return draw.Int(0, 3) == 0; };
  const auto lengths = draw.Integers<int64_t>(
      1, now_and_then() ? tokens : 0, {}, shape.capacity / 3, shape.capacity);
  const Floats sinks = draw.Finite(1, now_and_then() ? heads : 0);
  AttentionOptions options;
  options.causal = draw.Flag();
  options.lengths = lengths.span();
  options.sinks = sinks.span();
  if (now_and_then()) options.window = 1 + draw.Extent(300, 600);
  if (now_and_then()) {
    options.first_position = draw.Int(shape.capacity / 2, shape.capacity);
  }
  if (now_and_then()) options.scale = draw.OneOf({0.01f, 3.0f});
  if (now_and_then()) options.soft_cap = draw.OneOf({0.7f, 50.0f});
  return draw.Into<float>(
      tokens, queries.cols(),
      [=, keep = lengths, keep_too = sinks](const Floats& out, Context* in) {
        return appended.ok()
                   ? api::Attend(queries, *cache, out.view(), options, in)
                   : appended;
      });
}

Job HostAttentionJob(const JobSpec& spec, Context* context) {
  Draw draw(spec);
  if (spec.seed % 4 == 3) return MaskedCacheJob(draw, context);
  const auto key_type = static_cast<KvType>(draw.Int(0, 4));
  const auto value_type = static_cast<KvType>(draw.Int(0, 4));
  const int64_t tokens = draw.Int(0, 2) == 0 ? 1 : draw.Extent(12, 20);
  const int64_t length = tokens + draw.Extent(250, tokens == 1 ? 3000 : 600);
  HostCache cache = {{nullptr, key_type, AnyHeadSize(draw, key_type)},
                     {nullptr, value_type, AnyHeadSize(draw, value_type)},
                     draw.Int(1, 2),
                     length};
  const Matrix<Float16> keys =
      AnyRows(draw, key_type, length, cache.heads * cache.keys.head_size);
  const Matrix<Float16> values =
      AnyRows(draw, value_type, length, cache.heads * cache.values.head_size);
  cache.keys.data = keys.view().data();
  cache.values.data = values.view().data();
  const int64_t heads = cache.heads * draw.Int(1, 2);
  const Floats queries =
      draw.Input<float>(2 * tokens, heads * cache.keys.head_size);
  Masking masking(draw, 2 * tokens, heads, length);
  if (draw.Flag()) masking.options.order = KeyOrder::kByContent;
  const auto listed =
      draw.Integers<int32_t>(1, tokens + length / 4, {}, kNoPage, length - 1);
  const KvSequence second = {tokens, std::min(length, listed.cols()),
                             listed.span()};
  return draw.Into<float>(2 * tokens, heads * cache.values.head_size,
                          [=, keep = std::tuple(keys, values, listed)](
                              const Floats& out, Context* in) {
                            return api::Attend(queries, cache,
                                               {{tokens, length}, second},
                                               out.view(), masking.options, in);
                          });
}

Job EpilogueJob(const JobSpec& spec, Context* context) {
  Draw draw(spec);
  const int64_t m = draw.Extent(20, 40);
  const int64_t k = draw.Extent(40, 500);
  const int64_t n = draw.Extent(100, 400);
  const Floats x = draw.Input<float>(m, k);
  const auto weights =
      std::make_shared<decltype(api::Fp16Weights::Pack(x, {}, context))>(
          api::Fp16Weights::Pack(draw.Finite(n, k), WeightOrder::kNByK,
                                 context));
  DenseOptions options;
  options.epilogue.alpha = draw.OneOf({0.05f, 1.0f});
  options.epilogue.beta = draw.OneOf({0.0f, 1.0f});
  options.epilogue.activation = AnyActivation(draw);
  return draw.Into<float>(m, n, [=](const Floats& y, Context* in) {
    return api::MatMul(x.view(), weights->value(), y.view(), options, in);
  });
}

}  // namespace narrowmm::test

#include "narrowmm/testing/jobs.h"

#include <cmath>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "narrowmm/base/packed.h"
#include "narrowmm/formats/dense_weights.h"
#include "narrowmm/narrowmm.h"
#include "narrowmm/testing/draw.h"
#include "narrowmm/testing/gguf_blocks.h"
#include "narrowmm/testing/layer_jobs.h"
#include "narrowmm/testing/model_jobs.h"
#include "narrowmm/testing/narrow.h"

#ifdef NARROWMM_THROUGH_C
#include "narrowmm/testing/through_c.h"
namespace api = narrowmm::test::through_c;
#else
namespace api = narrowmm;
#endif

namespace narrowmm::test {
namespace {

template <typename Weights>
std::shared_ptr<const Weights> Share(absl::StatusOr<Weights> weights) {
  return std::make_shared<const Weights>(std::move(weights).value());
}

Job WithBytes(absl::string_view bytes, Job job) {
  const uint64_t packed = Hash(MatrixView(bytes.data(), 1, bytes.size()));
  return [packed, job = std::move(job)](Context* context) {
    absl::StatusOr<uint64_t> hash = job(context);
    if (hash.ok()) *hash = Mix(*hash, packed);
    return hash;
  };
}

struct Shape {
  explicit Shape(Draw& draw)
      : m(draw.Int(0, 3) == 0 ? 1 : draw.Extent(40, 40)),
        k(draw.Extent(300, 4500)),
        n(draw.Extent(100, 260)) {}

  int64_t m, k, n;
};

template <typename X, typename Y, typename Weights, typename Options>
Job DenseJob(Draw& draw, const Shape& shape, absl::StatusOr<Weights> packed,
             Options options) {
  const auto weights = Share(std::move(packed));
  const Matrix<X> x = draw.Input<X>(shape.m, shape.k);
  int64_t n = shape.n;
  if (draw.Int(0, 3) == 0) {
    const int64_t first = draw.Int(0, n / 2);
    n = draw.Int(0, n - first);
    options.channels = {first, n};
  }
  const Matrix<float> bias = draw.Finite(1, n);
  if constexpr (!std::is_same_v<Options, RawSumOptions>) {
    if (draw.Flag()) {
      options.epilogue = {draw.Gaussian(), draw.OneOf({0.0f, 1.0f, -0.3f}),
                          bias.span(), draw.OneOf({0.0f, -1e9f}), 1e9f};
    }
  }
  const auto call = [=, keep = bias](const Matrix<Y>& y, Context* context) {
    if constexpr (sizeof(Y) == 1) {
      return api::MatMul(x.view(), *weights, AsOutput(y), options, context);
    } else {
      return api::MatMul(x.view(), *weights, y.view(), options, context);
    }
  };
  return WithBytes(weights->bytes(), draw.Into<Y>(shape.m, n, call));
}

BlockOptions AnyBlockOptions(Draw& draw) {
  BlockOptions options;
  if (draw.Int(0, 4) == 0) {
    options.f32_activations = true;
  } else if (draw.Flag()) {
    options.activations = {draw.OneOf<int64_t>({16, 32, 128, kWholeRow}),
                           draw.Flag()};
  }
  return options;
}

Job Int4Job(const JobSpec& spec, Context* context) {
  Draw draw(spec);
  const Shape shape(draw);
  const Int4Format format = {
      draw.OneOf<int64_t>({16, 32, 64, 128, 512, kWholeRow}),
      draw.OneOf(
          {Int4Form::kSymmetric, Int4Form::kZeroPoint, Int4Form::kOffset})};
  auto weights = api::Int4Weights::Quantize(draw.Finite(shape.n, shape.k),
                                            format, context);
  return DenseJob<float, float>(draw, shape, std::move(weights),
                                AnyBlockOptions(draw));
}

Job BlockInt8Job(Draw& draw, const Shape& shape) {
  const BlockInt8Format format = {draw.OneOf<int64_t>({16, 32}), draw.Flag()};
  const int64_t blocks = (shape.k + format.block - 1) / format.block;
  const Matrix<int8_t> codes = draw.Input<int8_t>(shape.n, shape.k);
  const Matrix<float> scales = draw.Finite(shape.n, blocks);
  const Matrix<float> offsets = draw.Finite(shape.n, blocks);
  auto weights = api::BlockInt8Weights::FromCodes(
      codes, format, scales,
      format.has_offsets ? offsets.view() : MatrixView<float>());
  return DenseJob<float, float>(draw, shape, std::move(weights),
                                AnyBlockOptions(draw));
}

Job IntJob(const JobSpec& spec, Context* context) {
  Draw draw(spec);
  const Shape shape(draw);
  if (draw.Int(0, 3) == 0) return BlockInt8Job(draw, shape);
  return WithAnyType<int8_t, uint8_t, int16_t>(draw, [&](auto code) {
    using Code = decltype(code);
    using Int = std::make_signed_t<Code>;
    if (draw.Flag()) {
      auto weights = api::IntWeights<Int>::Quantize(
          draw.Finite(shape.n, shape.k), Scaling::kPerChannel, context);
      return DenseJob<float, float>(draw, shape, std::move(weights),
                                    IntOptions{});
    }
    auto weights = api::IntWeights<Int>::FromCodes(
        draw.Input<Int>(shape.n, shape.k), {0.3f});
    RawSumOptions raw;
    raw.zero_point = draw.Int(0, 127);
    if (draw.Flag()) {
      return DenseJob<Code, int64_t>(draw, shape, std::move(weights), raw);
    }
    IntOptions options;
    options.activations = Quantization::FromScale(0.01f, raw.zero_point);
    return DenseJob<Code, float>(draw, shape, std::move(weights), options);
  });
}

Job Fp16Job(const JobSpec& spec, Context* context) {
  Draw draw(spec);
  const Shape shape(draw);
  auto weights = draw.Flag()
                     ? api::Fp16Weights::Pack(draw.Finite(shape.n, shape.k),
                                              WeightOrder::kNByK, context)
                     : api::Fp16Weights::Pack(draw.Finite(shape.k, shape.n),
                                              WeightOrder::kKByN, context);
  return DenseJob<float, float>(draw, shape, std::move(weights),
                                DenseOptions{});
}

template <typename Weights>
Job FloatJob(const JobSpec& spec, Context* context) {
  Draw draw(spec);
  const Shape shape(draw);
  auto weights =
      Weights::Pack(draw.Finite(shape.n, shape.k), WeightOrder::kNByK, context);
  return DenseJob<float, float>(draw, shape, std::move(weights),
                                DenseOptions{});
}

// Later types get jobs of their own, so that the earlier hashes stay.
template <uint64_t kFirst, uint64_t kKinds>
Job GgufJob(const JobSpec& spec, Context* context) {
  const GgufKind& kind = AllGgufKinds()[kFirst + spec.seed % kKinds];
  Draw draw(spec);
  Shape shape(draw);
  shape.k = (shape.k + kind.values - 1) / kind.values * kind.values;
  const std::string data = RandomBlocks(kind, shape.n, shape.k, draw);
  const auto dense =
      api::DenseWeights::Import(
          {"", kind.name, {shape.n, shape.k}, false, data}, context)
          .value();
  const BlockOptions options = AnyBlockOptions(draw);
  const auto stored = std::make_shared<ReadOnlyBytes>(dense.bytes());
  const Job job =
      PackedTypeOf(stored->bytes()).value() == PackedType::kInt4
          ? DenseJob<float, float>(
                draw, shape, api::Int4Weights::View(stored->bytes()), options)
          : DenseJob<float, float>(draw, shape,
                                   api::BlockInt8Weights::View(stored->bytes()),
                                   options);
  return [stored, job](Context* in) { return job(in); };
}

Job SparseJob(const JobSpec& spec, Context* /*context*/) {
  Draw draw(spec);
  const int64_t m = draw.Extent(60, 400);
  const int64_t k = 1 + draw.Extent(150, 1200);
  const int64_t n =
      draw.Int(0, 3) == 0 ? draw.Int(1, 4) : draw.Extent(150, 200);
  const int64_t longest = k / draw.OneOf({1, 4, 30});
  std::vector<int32_t> offsets = {0};
  std::vector<int32_t> columns;
  for (int64_t r = 0; r < m; ++r) {
    for (int64_t left = draw.Int(0, longest); left > 0; --left) {
      columns.push_back(draw.Int(0, k - 1));
    }
    offsets.push_back(columns.size());
  }
  const Matrix<float> values = draw.Input<float>(1, columns.size());
  const Matrix<float> b = draw.Input<float>(k, n);
  const Matrix<float> bias = draw.Finite(1, m);
  const auto weights = Share(api::SparseWeights::FromCsr(
      CsrView<int32_t>{m, k, offsets, columns, values.span()}));
  const bool packed = draw.Int(0, 3) != 0;
  const bool accumulate = draw.Flag();
  const bool plain = draw.Flag();
  const auto call = [=](const Matrix<float>& c, Context* context) {
    const SparseOptions options =
        plain ? SparseOptions{accumulate}
              : SparseOptions{accumulate, bias.span(), 0.0f, 9.0f};
    const CsrView<int32_t> csr = {m, k, offsets, columns, values.span()};
    return packed ? api::MatMul(*weights, b, c.view(), options, context)
                  : api::MatMul(csr, b, c.view(), options, context);
  };
  return WithBytes(weights->bytes(), draw.Into<float>(m, n, call));
}

Job ReduceJob(const JobSpec& spec, Context* /*context*/) {
  Draw draw(spec);
  const int64_t cols =
      draw.Int(0, 2) == 0 ? draw.Extent(20, 40) : draw.Extent(200, 2500);
  const int64_t rows = draw.Extent(300, 3000000 / (cols + 1));
  const ReduceOptions options = {draw.OneOf({1.0f, 0.1f}), draw.Flag()};
  const bool by_column = draw.Flag();
  return WithAnyType<Float16, BFloat16, float>(draw, [&](auto element) {
    const auto in = draw.Input<decltype(element)>(rows, cols);
    const auto call = [=](const Matrix<float>& out, Context* context) {
      return by_column ? api::SumColumns(in, out.span(), options, context)
                       : api::SumRows(in, out.span(), options, context);
    };
    return draw.Into<float>(1, by_column ? cols : rows, call);
  });
}

template <typename In, typename Out, typename Function>
Job ElementwiseJob(Draw& draw, Function function) {
  const int64_t rows = draw.Extent(20, 700);
  const int64_t cols = draw.Extent(300, 2000);
  const Matrix<In> in = draw.Input<In>(rows, cols);
  return draw.Into<Out>(rows, cols,
                        [=](const Matrix<Out>& out, Context* context) {
                          return function(in.view(), out.view(), context);
                        });
}

Job QuantizeJob(const JobSpec& spec, Context* /*context*/) {
  Draw draw(spec);
  const auto convert = [](auto in, auto out, Context* context) {
    return api::Convert(in, out, context);
  };
  switch (draw.Int(0, 7)) {
    case 0:
      return ElementwiseJob<float, Float16>(draw, convert);
    case 1:
      return WithAnyType<Float16, BFloat16>(draw, [&](auto element) {
        return ElementwiseJob<decltype(element), float>(draw, convert);
      });
    case 2:
    case 3: {
      const ActivationFormat format = {
          draw.OneOf<int64_t>({7, 32, 128, kWholeRow}), draw.Flag()};
      return ElementwiseJob<float, float>(draw, [=](auto in, auto out,
                                                    Context* context) {
        const auto x = api::QuantizedActivations::Quantize(in, format, context);
        return x.ok() ? api::Dequantize(*x, out, context) : x.status();
      });
    }
    default:
      return WithAnyType<int8_t, uint8_t, int16_t>(draw, [&](auto code) {
        const float multiplier = draw.OneOf({1.0f, 50.3f, 1e4f});
        const auto rule =
            Quantization::FromMultiplier(multiplier, draw.Int(0, 100));
        if (draw.Int(0, 2) == 0) {
          return ElementwiseJob<decltype(code), float>(
              draw, [=](auto in, auto out, Context* context) {
                return api::Dequantize(in, rule, out, context);
              });
        }
        return ElementwiseJob<float, decltype(code)>(
            draw, [=](auto in, auto out, Context* context) {
              return api::Quantize(in, rule, out, context);
            });
      });
  }
}

WeightOrder AnyOrder(Draw& draw) {
  return draw.Flag() ? WeightOrder::kKByN : WeightOrder::kNByK;
}

// Its weights have ties for a block's largest, and at times a faint row.
Job PackingJob(const JobSpec& spec, Context* context) {
  Draw draw(spec);
  const Shape shape(draw);
  const WeightOrder order = AnyOrder(draw);
  const bool turned = order == WeightOrder::kKByN;
  const int64_t faint = draw.Int(0, 2 * shape.n);
  const auto values = Matrix<float>::Of(
      turned ? shape.k : shape.n, turned ? shape.n : shape.k,
      [&](int64_t r, int64_t c) {
        return static_cast<float>(draw.Int(-40, 40)) *
               ((turned ? c : r) == faint ? 1e-9f : 0.01f);
      },
      spec.placement);
  if (draw.Int(0, 2) == 0) {
    const BlockInt8Format format = {draw.OneOf<int64_t>({16, 32}), draw.Flag()};
    return DenseJob<float, float>(
        draw, shape,
        api::BlockInt8Weights::QuantizeWith(values, {format, order}, context),
        BlockOptions{});
  }
  const Int4Format format = {
      draw.OneOf<int64_t>({32, 128}),
      draw.OneOf(
          {Int4Form::kSymmetric, Int4Form::kZeroPoint, Int4Form::kOffset})};
  // The wider search would be slow under an emulator.
  const bool weighted = !spec.large && draw.Flag();
  const auto importance =
      draw.Integers<float>(1, weighted ? shape.k : 0, {}, 0, 1000);
  return DenseJob<float, float>(
      draw, shape,
      api::Int4Weights::QuantizeWith(values, {format, order, importance.span()},
                                     context),
      BlockOptions{});
}

Job ZeroPointsJob(const JobSpec& spec, Context* /*context*/) {
  Draw draw(spec);
  const Shape shape(draw);
  const Matrix<uint8_t> codes = draw.Input<uint8_t>(shape.k, shape.n);
  const Matrix<uint8_t> zeros = draw.Input<uint8_t>(1, shape.n);
  auto weights = api::IntWeights<int8_t>::FromCodesWith(
      codes, {0.3f}, zeros.span(), WeightOrder::kKByN);
  if (draw.Flag()) {
    return DenseJob<float, float>(draw, shape, std::move(weights),
                                  IntOptions{});
  }
  const auto row_zeros =
      draw.Integers<int32_t>(1, shape.m, spec.placement, 0, 255);
  const Job job = DenseJob<uint8_t, int32_t>(
      draw, shape, std::move(weights), RawSumOptions{{}, 0, row_zeros.span()});
  return [row_zeros, job](Context* context) { return job(context); };
}

Job OnnxRuleJob(const JobSpec& spec, Context* /*context*/) {
  Draw draw(spec);
  if (draw.Flag()) {
    const auto rule = Quantization::Onnx(0.013f, draw.Int(-9, 9));
    return ElementwiseJob<float, int8_t>(
        draw, [=](auto in, auto out, Context* context) {
          return api::Quantize(in, rule, out, context);
        });
  }
  const int64_t rows = draw.Extent(20, 700);
  const Matrix<float> in = draw.Finite(rows, draw.Extent(300, 2000));
  return draw.Into<uint8_t>(
      rows, in.cols(), [=](const Matrix<uint8_t>& out, Context* context) {
        return api::QuantizeDynamic(in.view(), out.view(), context).status();
      });
}

template <typename X, typename Y>
Job NarrowJobOf(Draw& draw, Context* context) {
  const Shape shape(draw);
  const Matrix<float> values = draw.Finite(shape.n, shape.k);
  switch (draw.Int(0, 2)) {
    case 0:
      return DenseJob<X, Y>(draw, shape,
                            api::Int4Weights::Quantize(values, {}, context),
                            BlockOptions{});
    case 1:
      return DenseJob<X, Y>(draw, shape,
                            api::IntWeights<int8_t>::Quantize(
                                values, Scaling::kPerChannel, context),
                            IntOptions{});
    default:
      return DenseJob<X, Y>(
          draw, shape,
          api::Bf16Weights::Pack(values, WeightOrder::kNByK, context),
          DenseOptions{});
  }
}

Job NarrowJob(const JobSpec& spec, Context* context) {
  constexpr Job (*kMakers[])(Draw&, Context*) = {
      NarrowJobOf<BFloat16, BFloat16>, NarrowJobOf<Float16, Float16>,
      NarrowJobOf<float, int8_t>, NarrowJobOf<BFloat16, uint8_t>};
  Draw draw(spec);
  return kMakers[spec.seed % 4](draw, context);
}

// Some have sums around the least normal f32.
Job RoundedBf16Job(const JobSpec& spec, Context* context) {
  Draw draw(spec);
  const Shape shape(draw);
  const bool is_faint = !spec.large && draw.Flag();
  const auto values =
      Matrix<float>::Of(shape.n, shape.k, [&](int64_t, int64_t) {
        const float value = draw.Gaussian();
        return is_faint
                   ? std::ldexp(value, static_cast<int>(draw.Int(-130, -122)))
                   : value;
      });
  return DenseJob<float, float>(
      draw, shape, api::Bf16Weights::Pack(values, WeightOrder::kNByK, context),
      Bf16Options{{}, {}, true});
}

Job NarrowSparseJob(const JobSpec& spec, Context* /*context*/) {
  Draw draw(spec);
  const int64_t m = draw.Extent(60, 400);
  const int64_t k = draw.Extent(150, 1200);
  const int64_t n = draw.Extent(100, 200);
  const auto dense = Matrix<float>::Of(m, k, [&](int64_t, int64_t) {
    return draw.Int(0, 3) == 0 ? draw.Gaussian() : 0;
  });
  const ElementType type =
      draw.OneOf({ElementType::kFp16, ElementType::kBf16, ElementType::kInt8});
  const auto weights =
      Share(api::SparseWeights::FromDense(dense).value().As(type));
  const Matrix<float> b = draw.Input<float>(k, n);
  const Matrix<float> bias = draw.Finite(1, m);
  const auto call = [=](const Matrix<float>& c, Context* context) {
    return api::MatMul(*weights, b, c.view(), SparseOptions{true, bias.span()},
                       context);
  };
  return WithBytes(weights->bytes(), draw.Into<float>(m, n, call));
}

}  // namespace

absl::Span<const Family> AllFamilies() {
  static constexpr Family kFamilies[] = {
      {"quantize", QuantizeJob},
      {"gemm_int", IntJob},
      {"gemm_fp16", Fp16Job},
      {"spmm", SparseJob},
      {"reduce", ReduceJob},
      {"int4_block", Int4Job},
      {"bf16", FloatJob<api::Bf16Weights>},
      {"gguf", GgufJob<0, 14>},
      {"rowwise", RowwiseJob},
      {"attention", AttentionJob},
      {"epilogue", EpilogueJob},
      {"packing", PackingJob},
      {"zero_points", ZeroPointsJob},
      {"onnx_rule", OnnxRuleJob},
      {"f32", FloatJob<api::F32Weights>},
      {"host_attention", HostAttentionJob},
      {"recurrent", RecurrentJob},
      {"pointwise", PointwiseJob},
      {"top_k", TopKJob},
      {"scaled_rope", ScaledRopeJob},
      {"unpacked", UnpackedJob},
      {"encode_kv", EncodeKvJob},
      {"low_bit", GgufJob<14, 11>},
      {"fp8", FloatJob<api::Fp8Weights>},
      {"narrow", NarrowJob},
      {"rounded_bf16", RoundedBf16Job},
      {"narrow_spmm", NarrowSparseJob},
  };
  return kFamilies;
}

}  // namespace narrowmm::test

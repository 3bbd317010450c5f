#include "narrowmm/testing/layer_jobs.h"

#include <cstdint>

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

Floats Scaled(Floats x, float scale, float shift = 0) {
  for (int64_t r = 0; r < x.rows(); ++r) {
    for (float& value : x.span(r)) value = value * scale + shift;
  }
  return x;
}

// Hashes y, and the state that run(state, next_state, y, context) leaves.
template <typename Run>
Job Advancing(Draw& draw, const Floats& x, int64_t size, const Run& run) {
  const Floats state = draw.Input<float>(x.cols(), size);
  return [=](Context* context) -> absl::StatusOr<uint64_t> {
    const Floats next(state.rows(), size);
    const Floats y(x.rows(), x.cols());
    NARROWMM_RETURN_IF_ERROR(run(state, next.view(), y.view(), context));
    return Hash(y.view(), Hash(next.view()));
  };
}

Job ConvolutionJob(Draw& draw, int64_t tokens) {
  const Floats x = draw.Input<float>(tokens, draw.Extent(300, 9000));
  const Floats weights = draw.Finite(x.cols(), draw.Int(1, 5));
  const Floats bias = draw.Finite(1, draw.Flag() ? x.cols() : 0);
  return Advancing(draw, x, weights.cols() - 1, [=](const auto&... rest) {
    return api::CausalConvolution(x, weights, bias.span(), rest...);
  });
}

Job DeltaRuleJob(Draw& draw, int64_t tokens) {
  const int64_t size = 1 + draw.Extent(40, 130);
  const int64_t key_heads = 1 + draw.Extent(1, 3);
  const int64_t heads = key_heads * draw.Int(1, 2);
  const Floats queries = draw.Input<float>(tokens, key_heads * size);
  const Floats keys = Scaled(draw.Finite(tokens, queries.cols()), 0.1f);
  const Floats values =
      draw.Input<float>(tokens, heads * (1 + draw.Extent(40, 130)));
  const Floats decays = Scaled(
      draw.Finite(tokens, heads * (draw.Flag() ? size : 1)), 0.2f, -0.5f);
  const Floats rates = Scaled(draw.Finite(tokens, heads), 0.2f, 0.5f);
  return Advancing(draw, values, size, [=](const auto&... rest) {
    return api::GatedDeltaRule({queries, keys, values, decays, rates}, rest...);
  });
}

Job ScanJob(Draw& draw, int64_t tokens) {
  const int64_t size = 1 + draw.Extent(20, 70);
  const int64_t groups = draw.Int(1, 2);
  const int64_t heads = groups * (1 + draw.Extent(9, 40));
  const Floats x = draw.Input<float>(tokens, heads * (1 + draw.Extent(6, 12)));
  const Floats steps = draw.Input<float>(tokens, heads);
  const Floats a = Scaled(draw.Finite(heads, draw.Flag() ? size : 1), 0.3f, -1);
  const Floats b = draw.Finite(tokens, groups * size);
  const Floats c = draw.Finite(tokens, groups * size);
  return Advancing(draw, x, size, [=](const auto&... rest) {
    return api::SelectiveScan({x, steps, a, b, c}, rest...);
  });
}

}  // namespace

Job RecurrentJob(const JobSpec& spec, Context* /*context*/) {
  constexpr decltype(&ScanJob) kJobs[] = {ConvolutionJob, DeltaRuleJob,
                                          ScanJob};
  Draw draw(spec);
  const int64_t tokens = draw.Extent(6, 24);
  return kJobs[spec.seed % 3](draw, tokens);
}

Job PointwiseJob(const JobSpec& spec, Context* /*context*/) {
  Draw draw(spec);
  const int64_t rows = draw.Extent(6, 200);
  const Floats drawn = draw.Input<float>(rows, draw.Extent(300, 2000));
  const Floats x = Scaled(drawn, draw.OneOf({1e-20f, 1.0f, 4.0f, 40.0f}));
  const Floats up = draw.Input<float>(rows, x.cols());
  const auto kind = static_cast<int>(spec.seed % 9);
  return draw.Into<float>(rows, x.cols(), [=](const Floats& y, Context* in) {
    switch (kind) {
      case 5:
        return api::ScaleAndShift(x, 0.3f, 1.1f, y.view(), in);
      case 6:
        return api::Xielu(x, {0.8f, 1.3f, 0.5f, -1e-6f}, y.view(), in);
      case 7:
        return api::ClampedSwiglu(x, up, {2, 1.702f, 1}, y.view(), in);
      case 8:
        return api::L2Norm(x, y.view(), {}, in);
      default:
        return api::Apply(static_cast<Function>(kind), x, y.view(), in);
    }
  });
}

Job TopKJob(const JobSpec& spec, Context* /*context*/) {
  Draw draw(spec);
  const int64_t rows = draw.Extent(4, 300);
  // The shift leaves few bits, and so many ties.
  const Floats x =
      Scaled(draw.Input<float>(rows, draw.Extent(300, 700)), 1, 1e5f);
  const SortOrder order =
      draw.OneOf({SortOrder::kDescending, SortOrder::kAscending});
  return draw.Into<int32_t>(rows, draw.Int(0, x.cols()),
                            [=](const auto& columns, Context* in) {
                              return api::TopK(x, order, columns.view(), in);
                            });
}

Job ScaledRopeJob(const JobSpec& spec, Context* /*context*/) {
  Draw draw(spec);
  const int64_t rows = draw.Extent(6, 300);
  const int64_t rotated = 2 + 2 * draw.Extent(40, 64);
  RopeOptions options = {rotated + 6, rotated};
  options.first_rotated = draw.Int(0, 6);
  if (draw.Flag()) options.pairing = RopePairing::kHalves;
  options.stretch = draw.OneOf({1.0, 4.0, 40.0});
  options.magnitude = draw.OneOf({1.0, 0.7});
  options.backward = draw.Flag();
  if (draw.Flag()) {
    options.yarn = {4096, 32, 1, draw.Flag(), draw.OneOf({1.0, 0.5})};
  }
  if (draw.Flag()) {
    options.sections = {
        {draw.Int(1, 9), draw.Int(0, 9), draw.Int(0, 9), draw.Int(0, 2)},
        static_cast<RopeSections::Layout>(draw.Int(0, 2))};
  }
  const Floats x =
      draw.Input<float>(rows, (rotated + 6) * (1 + draw.Extent(3, 12)));
  const auto positions = draw.Integers<int32_t>(
      1, options.sections.has_value() ? 4 * rows : rows, {}, -5, 1 << 20);
  return draw.Into<float>(rows, x.cols(), [=](const Floats& y, Context* in) {
    return api::Rope(x, positions.span(), y.view(), options, in);
  });
}

Job UnpackedJob(const JobSpec& spec, Context* /*context*/) {
  Draw draw(spec);
  const int64_t m = draw.Extent(9, 120);
  const Floats x = draw.Input<float>(m, draw.Extent(150, 300));
  return WithAnyType<float, Float16, BFloat16>(draw, [&](auto stored) {
    const auto weights =
        draw.Input<decltype(stored)>(draw.Extent(40, 200), x.cols());
    return draw.Into<float>(
        m, weights.rows(), [=](const Floats& y, Context* in) {
          return api::MatMulUnpacked(
              x, MatrixView<const decltype(stored)>(weights), y.view(), in);
        });
  });
}

Job EncodeKvJob(const JobSpec& spec, Context* /*context*/) {
  Draw draw(spec);
  const int64_t rows = draw.Extent(6, 300);
  const int64_t blocks = draw.Extent(5, 40);
  const Floats x = draw.Input<float>(rows, 32 * blocks);
  // The other types would keep the payload of a NaN.
  const KvType type = draw.OneOf({KvType::kQ8, KvType::kQ4});
  const int64_t halves = blocks * (type == KvType::kQ8 ? 17 : 9);
  return draw.Into<int16_t>(rows, halves, [=](const auto& out, Context* in) {
    return api::EncodeKv(x, type,
                         {reinterpret_cast<uint8_t*>(out.view().data()), rows,
                          2 * halves, 2 * out.view().stride()},
                         in);
  });
}

}  // namespace narrowmm::test

// Our own side: the public interface with default options.

#include "narrowmm/narrowmm.h"

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "narrowmm/base/thread_pool.h"
#include "narrowmm/benchmarks/limits.h"
#include "narrowmm/benchmarks/peers/worker.h"
#include "narrowmm/formats/dense_weights.h"

namespace narrowmm::peers {
namespace {

using bench::Limit;

void Check(const absl::Status& status) {
  if (!status.ok()) Decline(std::string(status.message()));
}

template <typename T>
std::shared_ptr<T> Shared(absl::StatusOr<T> value) {
  Check(value.status());
  return std::make_shared<T>(*std::move(value));
}

ThreadPool* ThePool(const Job& job) {
  // OpenMP, which most peers use, also spins between calls.
  static ThreadPool pool(job.threads, ThreadPool::Idle::kSpin);
  return &pool;
}

Context* TheContext(const Job& job) {
  static Context context(ThePool(job));
  if (job.isa != IsaName(BestIsa())) {
    context.set_isa(*Shared(IsaFromName(job.isa)));
  }
  return &context;
}

// `work` is in operations, or for a limit of bandwidth in bytes.
std::function<double()> SecondsAtLimit(const Job& job, Limit limit,
                                       int64_t work) {
  return [=, meter = std::shared_ptr<bench::LimitMeter>()]() mutable {
    if (meter == nullptr) {
      meter = std::make_shared<bench::LimitMeter>(
          limit, work * job.copies, TheContext(job)->isa(), ThePool(job));
    }
    return static_cast<double>(work) / meter->Measure();
  };
}

absl::StatusOr<DenseWeights> PackWeights(const Job& job) {
  if (job.is_int4()) {
    const int64_t blocks = (job.k + job.int4_block() - 1) / job.int4_block();
    return DenseWeights::From(Int4Weights::FromCodes(
        {job.Input<uint8_t>("codes").data(), job.n, job.k}, {job.int4_block()},
        {job.Input<float>("scales").data(), job.n, blocks}));
  }
  if (job.family == "int8") {
    return DenseWeights::From(Int8Weights::FromCodes(
        {job.Input<int8_t>("codes").data(), job.n, job.k},
        job.Input<float>("scales")));
  }
  if (job.family == "int16") {
    return DenseWeights::From(Int16Weights::Quantize(MatrixView<const Float16>(
        job.Input<Float16>("blocks").data(), job.n, job.k)));
  }
  const std::string type =
      job.family == "fp16" ? "F16" : absl::AsciiStrToUpper(job.family);
  ImportOptions options;
  options.exact_f32 = true;
  return DenseWeights::ImportWith(
      {"", type, {job.n, job.k}, false, job.Bytes("blocks")}, options);
}

Runner PrepareDense(const Job& job, Context* context) {
  const auto weights = Shared(PackWeights(job));
  const auto x = job.Input<float>("x");
  const Array<float> y(job.m * job.n);
  const FormatTraits traits = *Shared(TraitsOf(weights->format()));
  MatMulOptions options;
  options.bf16_activations = job.variant == "rounded";
  // The dot product of bf16 has the rate of that of int16.
  const bool takes_pairs =
      job.family == "int16" ||
      (options.bf16_activations && context->isa() == Isa::kAvx512Bf16);
  const Limit peak =
      takes_pairs ? Limit::kShortProducts
      : traits.code_bits >= 16 || job.family == "f8_e4m3" ? Limit::kFma
      : PackedTypeOf(weights->bytes()).value() == PackedType::kInt4
          ? Limit::kByteProducts
          : Limit::kExactByteProducts;
  return {[=, m = job.m, k = job.k, n = job.n] {
            Check(MatMul({x.data(), m, k}, *weights, {y.data(), m, n}, options,
                         context));
          },
          ResultIn(y),
          job.m == 1 ? SecondsAtLimit(job, Limit::kRead, job.source_bytes)
                     : SecondsAtLimit(job, peak, 2 * job.m * job.k * job.n)};
}

Runner PrepareExperts(const Job& job, Context* context) {
  const Routing routing = NextRouting(job);
  static const auto experts = Shared(
      DenseWeights::ImportExperts({"",
                                   absl::AsciiStrToUpper(job.Bytes("type")),
                                   {routing.experts, job.n, job.k},
                                   false,
                                   job.Bytes("blocks")}));
  const int64_t rows = job.m * routing.each_chooses;
  const auto x = job.Input<float>("x");
  const Array<float> y(rows * job.n);
  return {
      [=, m = job.m, k = job.k, n = job.n] {
        Check(MatMulExperts({x.data(), m, k}, *experts,
                            {routing.chosen.data(), m, routing.each_chooses},
                            {y.data(), rows, n}, {}, context));
      },
      ResultIn(y),
      job.m == 1 ? SecondsAtLimit(job, Limit::kRead, job.source_bytes)
                 : SecondsAtLimit(job, Limit::kByteProducts,
                                  2 * rows * job.k * job.n)};
}

Runner PrepareSparse(const Job& job, Context* context) {
  const auto a = Shared(SparseWeights::FromCsr(CsrView<int32_t>{
      job.m, job.k, job.Input<int32_t>("offsets"),
      job.Input<int32_t>("columns"), job.Input<float>("values")}));
  const auto b = job.Input<float>("x");
  const Array<float> c(job.m * job.n);
  return {[=, m = job.m, k = job.k, n = job.n] {
            Check(MatMul(*a, {b.data(), k, n}, {c.data(), m, n}, {}, context));
          },
          ResultIn(c),
          SecondsAtLimit(job, Limit::kFma, 2 * a->entries() * job.n)};
}

Runner PrepareReduce(const Job& job, Context* context) {
  const auto x = job.Input<Float16>("x");
  const MatrixView<const Float16> in(x.data(), job.m, job.n);
  const Array<float> sums(job.n);
  return {[x, in, sums, context] {
            Check(SumColumns(in, {sums.data(), sums.size()}, {}, context));
          },
          ResultIn(sums),
          SecondsAtLimit(job, Limit::kReadHalves, 2 * job.m * job.n)};
}

Runner PrepareQuantize(const Job& job, Context* context) {
  const auto x = job.Input<float>("x");
  const Array<int8_t> codes(job.n);
  return {[=, n = job.n] {
            Check(Quantize({x.data(), 1, n},
                           Quantization::FromMultiplier(kMultiplier),
                           MatrixView<int8_t>(codes.data(), 1, n), context));
          },
          ResultIn(codes), SecondsAtLimit(job, Limit::kRead, 5 * job.n)};
}

Runner PrepareRowwise(const Job& job, Context* context) {
  static const auto kX = job.Input<float>("x");
  static const auto kUp = job.Input<float>("up");
  static const auto kGains = job.Input<float>("gains");
  static const auto kBias = job.Input<float>("bias");
  static const auto kPositions = job.Input<int32_t>("positions");
  const Array<float> result(job.m * job.n);
  const MatrixView<const float> x(kX.data(), job.m, job.n);
  const MatrixView<const float> up(kUp.data(), job.m, job.n);
  const MatrixView<float> y(result.data(), job.m, job.n);
  const auto activate = [=](Activation activation) {
    return [=] { Check(Activate(activation, x, y, context)); };
  };
  const std::map<std::string, std::function<void()>> operations = {
      {"rms_norm",
       [=] { Check(RmsNorm(x, y, {kGains, {}, kEpsilon}, context)); }},
      {"layer_norm",
       [=] { Check(LayerNorm(x, y, {kGains, kBias, kEpsilon}, context)); }},
      {"softmax", [=] { Check(Softmax(x, y, context)); }},
      {"log_softmax", [=] { Check(LogSoftmax(x, y, context)); }},
      {"silu", activate(Activation::kSilu)},
      {"gelu", activate(Activation::kGelu)},
      {"gelu_tanh", activate(Activation::kGeluTanh)},
      {"swiglu",
       [=] { Check(ActivateGated(Activation::kSilu, x, up, y, context)); }},
      {"rope", [=] {
         Check(Rope(x, kPositions, y,
                    {kRopeHead, kRopeHead, RopePairing::kNeighbours, kRopeBase},
                    context));
       }}};
  return {operations.at(job.Bytes("operation")), ResultIn(result),
          SecondsAtLimit(job, Limit::kRead, 8 * job.m * job.n)};
}

// Unlike the peers', its time includes putting the new tokens in the cache.
Runner PrepareAttention(const Job& job, Context* context) {
  const Heads heads(job);
  static const auto kQueries = job.Input<float>("x");
  static const auto kKeys = job.Input<float>("keys");
  static const auto kValues = job.Input<float>("values");
  const MatrixView<const float> keys(kKeys.data(), job.k,
                                     heads.of_cache * job.n);
  const MatrixView<const float> values(kValues.data(), job.k, keys.cols());
  const auto cache = Shared(KvCache::Allocate({heads.of_cache, job.n, job.k}));
  Check(cache->Append(keys, values));
  const int64_t cols = heads.of_queries * job.n;
  const Array<float> out(job.m * cols);
  return {[=, m = job.m, earlier = job.k - job.m] {
            Check(cache->Truncate(earlier));
            Check(cache->Append(keys.Rows(earlier, m), values.Rows(earlier, m),
                                context));
            Check(Attend({kQueries.data(), m, cols}, *cache,
                         {out.data(), m, cols}, {}, context));
          },
          ResultIn(out),
          job.m == 1
              ? SecondsAtLimit(job, Limit::kRead, 4 * job.k * keys.cols())
              : SecondsAtLimit(job, Limit::kFma, 2 * job.m * job.k * cols)};
}

}  // namespace

Runner Prepare(const Job& job) {
  if (job.family == "rowwise") return PrepareRowwise(job, TheContext(job));
  if (job.family == "attention") return PrepareAttention(job, TheContext(job));
  if (job.family == "experts") return PrepareExperts(job, TheContext(job));
  if (job.family == "spmm") return PrepareSparse(job, TheContext(job));
  if (job.family == "reduce") return PrepareReduce(job, TheContext(job));
  if (job.family == "quantize") return PrepareQuantize(job, TheContext(job));
  return PrepareDense(job, TheContext(job));
}

}  // namespace narrowmm::peers

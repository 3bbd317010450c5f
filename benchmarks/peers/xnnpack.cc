// XNNPACK. Products go through its graph interface, which picks the best form
// of the activations for the CPU. It widens 16-bit weights to f32 when it packs
// them, so it is no peer for those.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "narrowmm/benchmarks/peers/worker.h"
#include "narrowmm/benchmarks/peers/xnnpack_api.h"

namespace narrowmm::peers {
namespace {

using xnn::Id;
using xnn::kNoId;
using xnn::Role;
using xnn::Type;
using Shape = std::vector<size_t>;

constexpr Id kInput = 0;
constexpr Id kOutput = 1;

void Check(xnn::Status status) {
  if (status == xnn::Status::kSuccess) return;
  Decline("it refuses this job on this CPU, with status " +
          std::to_string(static_cast<int>(status)));
}

Shape ShapeOf(size_t rows, size_t cols) { return {rows, cols}; }

xnn::Graph* NewGraph(Type from, const Shape& from_shape, Type to,
                     const Shape& to_shape) {
  xnn::Graph* graph = nullptr;
  Id id = kNoId;
  Check(xnn::xnn_create_subgraph(2, 0, &graph));
  Check(xnn_define_tensor_value(graph, from, from_shape.size(),
                                from_shape.data(), nullptr, kInput,
                                Role::kInput, &id));
  Check(xnn_define_tensor_value(graph, to, to_shape.size(), to_shape.data(),
                                nullptr, kOutput, Role::kOutput, &id));
  return graph;
}

xnn::Runtime* Compile(xnn::Graph* graph, xnn::Pool* pool, void* from,
                      void* to) {
  xnn::Runtime* runtime = nullptr;
  const std::array<xnn::Binding, 2> bindings = {
      {{kInput, from}, {kOutput, to}}};
  Check(xnn_create_runtime_v2(graph, pool, 0, &runtime));
  Check(xnn_reshape_runtime(runtime));
  Check(xnn_setup_runtime_v2(runtime, bindings.size(), bindings.data()));
  return runtime;
}

std::vector<uint16_t> ToBf16(const Array<float>& values) {
  std::vector<uint16_t> rounded(values.size());
  std::transform(values.begin(), values.end(), rounded.begin(), [](float x) {
    return (std::bit_cast<uint32_t>(x) + 0x8000) >> 16;
  });
  return rounded;
}

// The graph only points at its constants, so they all outlive it.
Id DefineWeights(const Job& job, xnn::Graph* graph) {
  const Shape shape = ShapeOf(job.n, job.k);
  Id id = kNoId;
  if (job.is_int4()) {
    if (job.k % job.int4_block() != 0) {
      Decline("K is not a whole number of blocks");
    }
    static const auto kScales = ToBf16(job.Input<float>("scales"));
    static const auto kNibbles = job.Input<uint8_t>("nibbles");
    Check(xnn_define_blockwise_quantized_tensor_value(
        graph, Type::kInt4ByBlock, 8, kScales.data(), 2, 0, job.int4_block(),
        shape.data(), kNibbles.data(), kNoId, Role::kInternal, &id));
  } else {
    static const auto kScales = job.Input<float>("scales");
    static const auto kCodes = job.Input<int8_t>("codes");
    Check(xnn_define_channelwise_quantized_tensor_value(
        graph, Type::kInt8ByChannel, kScales.data(), 2, 0, shape.data(),
        kCodes.data(), kNoId, Role::kInternal, &id));
  }
  return id;
}

// The conversion is a part of the graph, and so of the timing.
Id DefineActivations(const Job& job, xnn::Graph* graph) {
  const Shape shape = ShapeOf(job.m, job.k);
  Id id = kNoId;
  Check(xnn_define_dynamically_quantized_tensor_value(graph, Type::kDynamicInt8,
                                                      2, 1, shape.data(), kNoId,
                                                      Role::kInternal, &id));
  Check(xnn_define_unary(graph, xnn::Unary::kConvert, nullptr, kInput, id, 0));
  return id;
}

// With no cache of weights, each runtime packs a copy of its own.
Runner PrepareDense(const Job& job, xnn::Pool* pool) {
  xnn::Graph* const graph = NewGraph(Type::kF32, ShapeOf(job.m, job.k),
                                     Type::kF32, ShapeOf(job.m, job.n));
  const Id activations = DefineActivations(job, graph);
  Check(xnn_define_fully_connected(graph, -INFINITY, INFINITY, activations,
                                   DefineWeights(job, graph), kNoId, kOutput,
                                   0));
  const auto x = job.Input<float>("x");
  const Array<float> y(job.m * job.n);
  xnn::Runtime* const runtime = Compile(graph, pool, x.data(), y.data());
  return {[runtime, x] { Check(xnn_invoke_runtime(runtime)); }, ResultIn(y)};
}

// It adds in f32, and rounds the sums to fp16.
Runner PrepareReduce(const Job& job, xnn::Pool* pool) {
  const auto x = job.Input<_Float16>("x");
  const Array<_Float16> sums(job.n);
  xnn::Graph* const graph =
      NewGraph(Type::kF16, ShapeOf(job.m, job.n), Type::kF16, {sums.size()});
  const size_t axis = 0;
  Check(xnn_define_static_reduce(graph, xnn::Reduction::kSum, 1, &axis, kInput,
                                 kOutput, 0));
  xnn::Runtime* const runtime = Compile(graph, pool, x.data(), sums.data());
  return {[runtime, x] { Check(xnn_invoke_runtime(runtime)); }, ResultIn(sums)};
}

Runner PrepareQuantize(const Job& job, xnn::Pool* pool) {
  const auto x = job.Input<float>("x");
  const Array<int8_t> codes(job.n);
  const xnn::Quantization none = {0, 1};
  const xnn::Quantization wanted = {0, 1 / kMultiplier};
  xnn::Operator* convert = nullptr;
  Check(xnn_create_unary_elementwise_nc(xnn::Unary::kConvert, Type::kF32,
                                        Type::kInt8, nullptr, nullptr, &none,
                                        &wanted, 0, &convert));
  Check(xnn_reshape_unary_elementwise_nc(convert, job.n, 1, 1, 1, pool));
  Check(xnn_setup_unary_elementwise_nc(convert, x.data(), codes.data()));
  return {[convert, pool, x] { xnn_run_operator(convert, pool); },
          ResultIn(codes)};
}

}  // namespace

Runner Prepare(const Job& job) {
  Check(xnn::xnn_initialize(nullptr));
  static xnn::Pool* const kPool =
      job.threads > 1 ? xnn::pthreadpool_create(job.threads) : nullptr;
  if (job.family == "quantize") return PrepareQuantize(job, kPool);
  if (job.family == "reduce") return PrepareReduce(job, kPool);
  return PrepareDense(job, kPool);
}

}  // namespace narrowmm::peers

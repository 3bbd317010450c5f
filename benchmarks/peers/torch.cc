// FBGEMM, which comes inside libtorch, and libtorch's own operators.

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "narrowmm/benchmarks/peers/worker.h"

// libtorch exports these without their headers.
namespace fbgemm {
struct TensorQuantizationParams {
  float scale;
  int32_t zero_point;
  int precision;
};
void SparseDenseMM(int m, int n, const int* offsets, const int* columns,
                   const float* values, const float* b, int b_stride, float* c,
                   int c_stride, bool accumulate);
template <typename T>
void Quantize(const float* from, T* to, int64_t size,
              const TensorQuantizationParams& parameters, int thread,
              int threads);
}  // namespace fbgemm

namespace narrowmm::peers {
namespace {

template <typename T>
at::Tensor TensorOf(const Job& job, const char* name, at::IntArrayRef shape) {
  const Array<T> array = job.Input<T>(name);
  return at::from_blob(array.data(), shape, [array](void*) {}, at::dtype<T>());
}

c10::OperatorHandle Operator(const char* name) {
  return c10::Dispatcher::singleton().findSchemaOrThrow(name, "");
}

auto ResultOf(const std::shared_ptr<at::Tensor>& tensor) {
  return [tensor] {
    const at::Tensor floats = tensor->to(at::kFloat).contiguous();
    return std::vector<float>(floats.data_ptr<float>(),
                              floats.data_ptr<float>() + floats.numel());
  };
}

// Calls body(thread) on each thread.
template <typename Body>
void OnEachThread(int threads, Body body) {
  if (threads == 1) return body(0);
#pragma omp parallel for
  for (int thread = 0; thread < threads; ++thread) body(thread);
}

Runner PrepareLinear(const Job& job) {
  at::globalContext().setQEngine(at::QEngine::FBGEMM);
  const bool int8 = job.family == "int8";
  const at::Tensor weights =
      int8 ? at::_make_per_channel_quantized_tensor(
                 TensorOf<int8_t>(job, "codes", {job.n, job.k}),
                 TensorOf<float>(job, "scales", {job.n}).to(at::kDouble),
                 at::zeros({job.n}, at::kLong), 0)
           : TensorOf<at::Half>(job, "blocks", {job.n, job.k}).to(at::kFloat);
  torch::jit::Stack packed = {weights, c10::IValue()};
  Operator(int8 ? "quantized::linear_prepack"
                : "quantized::linear_prepack_fp16")
      .callBoxed(packed);

  torch::jit::Stack arguments = {TensorOf<float>(job, "x", {job.m, job.k}),
                                 packed[0]};
  // Without AVX-512's VNNI, the only one that it uses, its sums saturate unless
  // the activations keep to seven bits.
  if (int8) arguments.emplace_back(!job.has_avx512_vnni());
  const auto linear = Operator(int8 ? "quantized::linear_dynamic"
                                    : "quantized::linear_dynamic_fp16");
  const auto y = std::make_shared<at::Tensor>();
  return {[=] {
            torch::jit::Stack stack = arguments;
            y->reset();
            linear.callBoxed(stack);
            *y = stack[0].toTensor();
          },
          ResultOf(y)};
}

// Its BLAS's SGEMM.
Runner PrepareF32(const Job& job) {
  const at::Tensor x = TensorOf<float>(job, "x", {job.m, job.k});
  const at::Tensor weights = TensorOf<float>(job, "blocks", {job.n, job.k}).t();
  const auto y = std::make_shared<at::Tensor>(at::empty({job.m, job.n}));
  return {[=] { at::mm_out(*y, x, weights); }, ResultOf(y)};
}

Runner PrepareSparse(const Job& job) {
  const auto offsets = job.Input<int>("offsets");
  const auto columns = job.Input<int>("columns");
  const auto values = job.Input<float>("values");
  const auto b = job.Input<float>("x");
  const Array<float> c(job.m * job.n);
  // Each thread takes rows with an equal share of the entries.
  std::vector<int> first_rows(job.threads + 1, job.m);
  for (int thread = 0; thread < job.threads; ++thread) {
    const int share = values.size() * thread / job.threads;
    first_rows[thread] =
        std::lower_bound(offsets.begin(), offsets.end(), share) -
        offsets.begin();
  }
  return {[=, n = job.n, threads = job.threads] {
            OnEachThread(threads, [&](int thread) {
              const int first = first_rows[thread];
              fbgemm::SparseDenseMM(first_rows[thread + 1] - first, n,
                                    offsets.data() + first, columns.data(),
                                    values.data(), b.data(), n,
                                    c.data() + first * n, n, false);
            });
          },
          ResultIn(c)};
}

Runner PrepareQuantize(const Job& job) {
  const auto x = job.Input<float>("x");
  const Array<int8_t> codes(job.n);
  return {[=, threads = job.threads] {
            OnEachThread(threads, [&](int thread) {
              fbgemm::Quantize(x.data(), codes.data(), x.size(),
                               {1 / kMultiplier, 0, 8}, thread, threads);
            });
          },
          ResultIn(codes)};
}

// The result is rounded to fp16, because asking for f32 converts the input
// first.
Runner PrepareSum(const Job& job) {
  const at::Tensor x = TensorOf<at::Half>(job, "x", {job.m, job.n});
  const auto sums = std::make_shared<at::Tensor>(at::empty({job.n}, at::kHalf));
  return {[=] { at::sum_out(*sums, x, 0); }, ResultOf(sums)};
}

Runner PrepareRowwise(const Job& job) {
  const at::Tensor x = TensorOf<float>(job, "x", {job.m, job.n});
  const at::Tensor up = TensorOf<float>(job, "up", {job.m, job.n});
  const at::Tensor gains = TensorOf<float>(job, "gains", {job.n});
  const at::Tensor bias = TensorOf<float>(job, "bias", {job.n});
  const auto y = std::make_shared<at::Tensor>(at::empty_like(x));
  const int64_t n = job.n;
  // The norms allocate their result, and get the same memory each time.
  const std::map<std::string, std::function<void()>> operations = {
      {"rms_norm",
       [=] { y->reset(), *y = at::rms_norm(x, n, gains, kEpsilon); }},
      {"layer_norm",
       [=] { y->reset(), *y = at::layer_norm(x, n, gains, bias, kEpsilon); }},
      {"softmax", [=] { at::_softmax_out(*y, x, 1, false); }},
      {"log_softmax", [=] { at::_log_softmax_out(*y, x, 1, false); }},
      {"silu", [=] { at::silu_out(*y, x); }},
      {"gelu", [=] { at::gelu_out(*y, x); }},
      {"gelu_tanh", [=] { at::gelu_out(*y, x, "tanh"); }},
      {"swiglu", [=] { at::silu_out(*y, x).mul_(up); }},
      {"rope", [] { Decline("it has no RoPE"); }}};
  return {operations.at(job.Bytes("operation")), ResultOf(y)};
}

// In f32, or in the variant "half" all in fp16.
Runner PrepareAttention(const Job& job) {
  const Heads heads(job);
  const auto by_head = [&](const char* name, int64_t tokens, int64_t count) {
    return TensorOf<float>(job, name, {1, tokens, count, job.n})
        .transpose(1, 2)
        .to(job.variant == "half" ? at::kHalf : at::kFloat)
        .contiguous();
  };
  at::Tensor queries = by_head("x", job.m, heads.of_queries);
  const at::Tensor keys = by_head("keys", job.k, heads.of_cache);
  const at::Tensor values = by_head("values", job.k, heads.of_cache);
  const bool prompt = job.m > 1;
  // One token's heads pass for queries, so that the cache is read only once.
  if (!prompt) queries = queries.reshape({1, heads.of_cache, -1, job.n});
  const auto out = std::make_shared<at::Tensor>();
  return {[=] {
            out->reset();
            *out = at::scaled_dot_product_attention(queries, keys, values, {},
                                                    0, prompt, {},
                                                    /*enable_gqa=*/prompt);
            if (prompt) *out = out->transpose(1, 2);
          },
          ResultOf(out)};
}

}  // namespace

Runner Prepare(const Job& job) {
  static const c10::InferenceMode kNoGradients;
  if (job.family == "rowwise") return PrepareRowwise(job);
  if (job.family == "attention") return PrepareAttention(job);
  if (job.family == "f32") return PrepareF32(job);
  if (job.family == "spmm") return PrepareSparse(job);
  if (job.family == "quantize") return PrepareQuantize(job);
  return job.family == "reduce" ? PrepareSum(job) : PrepareLinear(job);
}

}  // namespace narrowmm::peers

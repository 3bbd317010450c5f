// ggml, on plain weights or, in the variant "repacked", on weights in a layout
// of its own. Which is faster depends on the type and the shape. Its attention
// is flash attention or, in the variant "unfused", two products and a softmax.

#include "ggml.h"

#include <strings.h>

#include <cmath>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ggml-alloc.h"
#include "ggml-backend.h"
#include "ggml-cpu.h"
#include "narrowmm/benchmarks/peers/worker.h"

namespace narrowmm::peers {
namespace {

ggml_backend_t NewBackend(const Job& job) {
  ggml_backend_t backend = ggml_backend_cpu_init();
  ggml_threadpool_params parameters =
      ggml_threadpool_params_default(job.threads);
  ggml_backend_cpu_set_n_threads(backend, job.threads);
  ggml_backend_cpu_set_threadpool(backend, ggml_threadpool_new(&parameters));
  return backend;
}

ggml_context* NewContext() { return ggml_init({1 << 20, nullptr, true}); }

ggml_type TypeOf(const Job& job) {
  if (job.family == "int4_b32") return GGML_TYPE_Q4_0;
  if (job.family == "fp16") return GGML_TYPE_F16;
  const std::string wanted =
      job.family == "experts" ? job.Bytes("type") : job.family;
  for (int id = 0; id < GGML_TYPE_COUNT; ++id) {
    const auto type = static_cast<ggml_type>(id);
    const char* const name = ggml_type_name(type);
    if (name != nullptr && strcasecmp(name, wanted.c_str()) == 0) {
      return type;
    }
  }
  Decline("it has no type " + wanted);
}

// The first of the extra buffer types that can do the product, which is how
// llama.cpp chooses.
ggml_backend_buffer_type_t RepackingFor(ggml_backend_t backend,
                                        ggml_tensor* product) {
  ggml_backend_dev_t device = ggml_backend_get_device(backend);
  const auto extra_types = reinterpret_cast<ggml_backend_dev_get_extra_bufts_t>(
      ggml_backend_reg_get_proc_address(ggml_backend_cpu_reg(),
                                        "ggml_backend_dev_get_extra_bufts"));
  ggml_tensor* const weights = product->src[0];
  for (auto* type = extra_types(device); *type != nullptr; ++type) {
    weights->buffer = ggml_backend_buft_alloc_buffer(*type, 0);
    const bool supported = ggml_backend_dev_supports_op(device, product);
    ggml_backend_buffer_free(weights->buffer);
    weights->buffer = nullptr;
    if (supported) return *type;
  }
  Decline("it does not repack these weights on this CPU");
}

// Gives the product's weights, which `model` holds, their memory and values.
void LoadWeights(const Job& job, ggml_backend_t backend, ggml_context* model,
                 ggml_tensor* product) {
  ggml_backend_alloc_ctx_tensors_from_buft(
      model, job.variant == "repacked"
                 ? RepackingFor(backend, product)
                 : ggml_backend_get_default_buffer_type(backend));
  ggml_tensor* const weights = product->src[0];
  ggml_backend_tensor_set(weights, job.Bytes("blocks").data(), 0,
                          ggml_nbytes(weights));
}

// A tensor of fp16 takes f32 values.
void Fill(ggml_tensor* tensor, const void* input) {
  if (tensor->type == GGML_TYPE_F16) {
    ggml_fp32_to_fp16_row(static_cast<const float*>(input),
                          static_cast<ggml_fp16_t*>(tensor->data),
                          ggml_nelements(tensor));
  } else {
    ggml_backend_tensor_set(tensor, input, 0, ggml_nbytes(tensor));
  }
}

// `context` holds x, y and all else that has no memory yet.
Runner RunnerOf(const Job& job, ggml_backend_t backend, ggml_context* context,
                ggml_tensor* x, ggml_tensor* y) {
  ggml_cgraph* const graph = ggml_new_graph(context);
  ggml_build_forward_expand(graph, y);
  ggml_backend_alloc_ctx_tensors(context, backend);
  Fill(x, job.Bytes("x").data());
  ggml_backend_graph_plan_t plan =
      ggml_backend_graph_plan_create(backend, graph);
  return {[backend, plan] { ggml_backend_graph_plan_compute(backend, plan); },
          [y] {
            const auto* const values = static_cast<const float*>(y->data);
            return std::vector<float>(values, values + ggml_nelements(y));
          }};
}

Runner PrepareExperts(const Job& job, ggml_backend_t backend) {
  const Routing routing = NextRouting(job);
  static ggml_context* const model = NewContext();
  static ggml_tensor* const weights =
      ggml_new_tensor_3d(model, TypeOf(job), job.k, job.n, routing.experts);
  ggml_context* const context = NewContext();
  ggml_tensor* const chosen =
      ggml_new_tensor_2d(context, GGML_TYPE_I32, routing.each_chooses, job.m);
  ggml_tensor* const y = ggml_mul_mat_id(
      context, weights,
      ggml_new_tensor_3d(context, GGML_TYPE_F32, job.k, 1, job.m), chosen);
  if (weights->buffer == nullptr) LoadWeights(job, backend, model, y);
  Runner runner = RunnerOf(job, backend, context, y->src[1], y);
  ggml_backend_tensor_set(chosen, routing.chosen.data(), 0,
                          ggml_nbytes(chosen));
  return runner;
}

// A step that ggml does not fuse with the one before is in place, as
// llama.cpp's allocator would have it.
Runner PrepareRowwise(const Job& job, ggml_backend_t backend) {
  ggml_context* const c = NewContext();
  const std::string& operation = job.Bytes("operation");
  ggml_tensor* const x = ggml_new_tensor_2d(c, GGML_TYPE_F32, job.n, job.m);
  ggml_tensor* const up = ggml_dup_tensor(c, x);
  ggml_tensor* const gains = ggml_new_tensor_1d(c, GGML_TYPE_F32, job.n);
  ggml_tensor* const bias = ggml_dup_tensor(c, gains);
  ggml_tensor* const positions = ggml_new_tensor_1d(c, GGML_TYPE_I32, job.m);
  const std::map<std::string, std::function<ggml_tensor*()>> operations = {
      {"rms_norm",
       [&] { return ggml_mul(c, ggml_rms_norm(c, x, kEpsilon), gains); }},
      {"layer_norm",
       [&] {
         return ggml_add_inplace(
             c, ggml_mul_inplace(c, ggml_norm(c, x, kEpsilon), gains), bias);
       }},
      {"softmax", [&] { return ggml_soft_max(c, x); }},
      {"log_softmax", [&] { return ggml_log_inplace(c, ggml_soft_max(c, x)); }},
      {"silu", [&] { return ggml_silu(c, x); }},
      {"gelu", [&] { return ggml_gelu_erf(c, x); }},
      {"gelu_tanh", [&] { return ggml_gelu(c, x); }},
      {"swiglu", [&] { return ggml_swiglu_split(c, x, up); }},
      {"rope", [&] {
         return ggml_rope_ext(
             c, ggml_reshape_3d(c, x, kRopeHead, job.n / kRopeHead, job.m),
             positions, nullptr, kRopeHead, GGML_ROPE_TYPE_NORMAL, 0, kRopeBase,
             1, 0, 1, 0, 0);
       }}};
  Runner runner = RunnerOf(job, backend, c, x, operations.at(operation)());
  Fill(up, job.Bytes("up").data());
  Fill(gains, job.Bytes("gains").data());
  Fill(bias, job.Bytes("bias").data());
  Fill(positions, job.Bytes("positions").data());
  return runner;
}

// Rows of `cols` as the columns of a matrix.
std::vector<float> Transposed(const Array<float>& values, size_t cols) {
  std::vector<float> result(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    result[i % cols * (values.size() / cols) + i / cols] = values.data()[i];
  }
  return result;
}

// The graphs and the cache's layouts are those of llama.cpp.
Runner PrepareAttention(const Job& job, ggml_backend_t backend) {
  const Heads heads(job);
  const bool flash = job.variant.empty();
  const auto scale = static_cast<float>(1 / std::sqrt(job.n));
  ggml_context* const c = NewContext();
  const auto by_head = [&](ggml_tensor* by_token) {
    return ggml_permute(c, by_token, 0, 2, 1, 3);
  };
  ggml_tensor* const queries =
      ggml_new_tensor_3d(c, GGML_TYPE_F32, job.n, heads.of_queries, job.m);
  ggml_tensor* const keys =
      ggml_new_tensor_3d(c, GGML_TYPE_F16, job.n, heads.of_cache, job.k);
  ggml_tensor* const values =
      flash
          ? ggml_dup_tensor(c, keys)
          : ggml_new_tensor_3d(c, GGML_TYPE_F16, job.k, job.n, heads.of_cache);
  ggml_tensor* const mask = ggml_new_tensor_2d(
      c, flash ? GGML_TYPE_F16 : GGML_TYPE_F32, job.k, job.m);
  ggml_tensor* out = nullptr;
  if (flash) {
    out = ggml_flash_attn_ext(c, by_head(queries), by_head(keys),
                              by_head(values), mask, scale, 0, 0);
  } else {
    ggml_tensor* const scores =
        ggml_mul_mat(c, by_head(keys), by_head(queries));
    out = ggml_cont(
        c,
        by_head(ggml_mul_mat(
            c, values, ggml_soft_max_ext_inplace(c, scores, mask, scale, 0))));
  }
  Runner runner = RunnerOf(job, backend, c, queries, out);
  Fill(keys, job.Bytes("keys").data());
  const auto given = job.Input<float>("values");
  Fill(values, Transposed(given, flash ? 1 : heads.of_cache * job.n).data());
  std::vector<float> hidden(job.m * job.k);
  for (int64_t i = 0; i < job.m * job.k; ++i) {
    hidden[i] = i % job.k > job.k - job.m + i / job.k ? -INFINITY : 0;
  }
  Fill(mask, hidden.data());
  return runner;
}

}  // namespace

Runner Prepare(const Job& job) {
  static ggml_backend_t backend = NewBackend(job);
  if (job.family == "rowwise") return PrepareRowwise(job, backend);
  if (job.family == "attention") return PrepareAttention(job, backend);
  if (job.family == "experts") return PrepareExperts(job, backend);
  const ggml_type type = TypeOf(job);
  if (job.k % ggml_blck_size(type) != 0) {
    Decline("K is not a whole number of its blocks");
  }
  ggml_context* const model = NewContext();
  ggml_context* const context = NewContext();
  ggml_tensor* const y =
      ggml_mul_mat(context, ggml_new_tensor_2d(model, type, job.k, job.n),
                   ggml_new_tensor_2d(context, GGML_TYPE_F32, job.k, job.m));
  LoadWeights(job, backend, model, y);
  return RunnerOf(job, backend, context, y->src[1], y);
}

}  // namespace narrowmm::peers

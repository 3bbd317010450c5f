// ggml, on plain weights or, in the variant "repacked", on weights in a layout
// of its own. Which is faster depends on the type and the shape.

#include "ggml.h"

#include <strings.h>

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

// `y` is a product, whose other operands `context` holds.
Runner RunnerOf(const Job& job, ggml_backend_t backend, ggml_context* context,
                ggml_tensor* y) {
  ggml_tensor* const x = y->src[1];
  ggml_cgraph* const graph = ggml_new_graph(context);
  ggml_build_forward_expand(graph, y);
  ggml_backend_alloc_ctx_tensors(context, backend);
  ggml_backend_tensor_set(x, job.Bytes("x").data(), 0, ggml_nbytes(x));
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
  Runner runner = RunnerOf(job, backend, context, y);
  ggml_backend_tensor_set(chosen, routing.chosen.data(), 0,
                          ggml_nbytes(chosen));
  return runner;
}

}  // namespace

Runner Prepare(const Job& job) {
  static ggml_backend_t backend = NewBackend(job);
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
  return RunnerOf(job, backend, context, y);
}

}  // namespace narrowmm::peers

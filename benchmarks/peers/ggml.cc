// ggml, with weights repacked wherever it can do that.

#include "ggml.h"

#include <dlfcn.h>

#include <map>
#include <string>
#include <vector>

#include "ggml-alloc.h"
#include "ggml-backend.h"
#include "ggml-cpu.h"
#include "narrowmm/benchmarks/peers/worker.h"

// The CPU code comes in one library for each instruction set.
#define GGML_CPU_FUNCTION(name) \
  reinterpret_cast<decltype(&(name))>(dlsym(Library(job), #name))

namespace narrowmm::peers {
namespace {

void* Library(const Job& job) {
  const std::map<std::string, std::string> builds = {{"amx", "icelake"},
                                                     {"avx512_vnni", "icelake"},
                                                     {"avx512", "skylakex"},
                                                     {"avx2", "haswell"},
                                                     {"baseline", "x64"}};
  void* const library =
      dlopen(("libggml-cpu-" + builds.at(job.isa) + ".so").c_str(), RTLD_NOW);
  if (library == nullptr) Decline(dlerror());
  if (reinterpret_cast<int (*)()>(dlsym(library, "ggml_backend_score"))() ==
      0) {
    Decline("its build for this instruction set needs more than this CPU has");
  }
  return library;
}

template <typename Result>
Result CallInternal(const Job& job, const char* mangled_name) {
  return reinterpret_cast<Result (*)()>(dlsym(Library(job), mangled_name))();
}

ggml_backend_buffer_type_t Repacking(const Job& job) {
  return CallInternal<ggml_backend_buffer_type_t>(
      job, "_Z35ggml_backend_cpu_repack_buffer_typev");
}

ggml_backend_t NewBackend(const Job& job) {
  // This build has the kernels for repacked weights, but does not register
  // them.
  CallInternal<std::vector<ggml_backend_buffer_type_t>&>(
      job, "_Z39ggml_backend_cpu_get_extra_buffer_typesv")
      .push_back(Repacking(job));
  ggml_backend_t backend = GGML_CPU_FUNCTION(ggml_backend_cpu_init)();
  ggml_threadpool_params parameters =
      ggml_threadpool_params_default(job.threads);
  GGML_CPU_FUNCTION(ggml_backend_cpu_set_n_threads)(backend, job.threads);
  GGML_CPU_FUNCTION(ggml_backend_cpu_set_threadpool)(
      backend, GGML_CPU_FUNCTION(ggml_threadpool_new)(&parameters));
  return backend;
}

ggml_context* NewContext() { return ggml_init({1 << 20, nullptr, true}); }

ggml_tensor* NewWeights(const Job& job, ggml_backend_t backend) {
  const std::map<std::string, ggml_type> types = {{"int4_b32", GGML_TYPE_Q4_0},
                                                  {"fp16", GGML_TYPE_F16},
                                                  {"q4_k", GGML_TYPE_Q4_K},
                                                  {"q6_k", GGML_TYPE_Q6_K},
                                                  {"q8_0", GGML_TYPE_Q8_0}};
  const ggml_type type = types.at(job.family);
  if (job.k % ggml_blck_size(type) != 0) {
    Decline("K is not a whole number of its blocks");
  }
  const auto allocate = [&](ggml_backend_buffer_type_t buffer) {
    ggml_context* const context = NewContext();
    ggml_tensor* const tensor = ggml_new_tensor_2d(context, type, job.k, job.n);
    ggml_backend_alloc_ctx_tensors_from_buft(context, buffer);
    return tensor;
  };
  ggml_tensor* weights = allocate(Repacking(job));
  if (weights->extra == nullptr) {
    weights = allocate(ggml_backend_get_default_buffer_type(backend));
  }
  ggml_backend_tensor_set(weights, job.Bytes("blocks").data(), 0,
                          ggml_nbytes(weights));
  return weights;
}

}  // namespace

Runner Prepare(const Job& job) {
  static ggml_backend_t backend = NewBackend(job);
  ggml_context* const context = NewContext();
  ggml_tensor* const x =
      ggml_new_tensor_2d(context, GGML_TYPE_F32, job.k, job.m);
  ggml_tensor* const y = ggml_mul_mat(context, NewWeights(job, backend), x);
  ggml_cgraph* const graph = ggml_new_graph(context);
  ggml_build_forward_expand(graph, y);
  ggml_backend_alloc_ctx_tensors(context, backend);
  ggml_backend_tensor_set(x, job.Bytes("x").data(), 0, ggml_nbytes(x));
  ggml_backend_graph_plan_t plan =
      ggml_backend_graph_plan_create(backend, graph);
  return {[plan] { ggml_backend_graph_plan_compute(backend, plan); },
          [y] {
            const auto* const values = static_cast<const float*>(y->data);
            return std::vector<float>(values, values + ggml_nelements(y));
          }};
}

}  // namespace narrowmm::peers

// For decline_test: the pinned ggml, as a later version might change it. The
// plug-in finds these functions before ggml's own, since this library loads it.

#include <dlfcn.h>

#include <cstddef>
#include <cstring>

#include "ggml-backend-impl.h"
#include "ggml-cpp.h"
#include "ggml.h"

namespace {

const char* change = "";

bool Changes(const char* what) { return std::strcmp(change, what) == 0; }

ggml_backend_buffer_type* FirstExtraType() {
  ggml_backend_reg* const cpu = ggml_backend_reg_by_name("CPU");
  const auto list = reinterpret_cast<ggml_backend_dev_get_extra_bufts_t>(
      ggml_backend_reg_get_proc_address(cpu,
                                        "ggml_backend_dev_get_extra_bufts"));
  return *list(ggml_backend_reg_dev_get(cpu, 0));
}

}  // namespace

#define NARROWMM_REAL(name) \
  reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name))

const char* ggml_version() { return "9.9.9"; }

size_t ggml_tensor_overhead() {
  return NARROWMM_REAL(ggml_tensor_overhead)() + (Changes("tensors") ? 16 : 0);
}

ggml_tensor** ggml_graph_nodes(ggml_cgraph* cgraph) {
  return NARROWMM_REAL(ggml_graph_nodes)(cgraph) + (Changes("graphs") ? 1 : 0);
}

ggml_backend_dev_t ggml_backend_get_device(ggml_backend_t backend) {
  return Changes("tables") ? nullptr : backend->device;
}

// Two operations trade their meanings.
const char* ggml_op_desc(const ggml_tensor* t) {
  if (Changes("NORM") && t->op == GGML_OP_NORM) return "RMS_NORM";
  if (Changes("ROPE") && t->op == GGML_OP_ROPE) return "ROPE_BACK";
  return NARROWMM_REAL(ggml_op_desc)(t);
}

ggml_tensor* ggml_mul_mat(ggml_context* ctx, ggml_tensor* a, ggml_tensor* b) {
  ggml_tensor* const product = NARROWMM_REAL(ggml_mul_mat)(ctx, a, b);
  product->op_params[9] = Changes("products") ? 1 : 0;
  return product;
}

ggml_status ggml_backend_graph_compute(ggml_backend_t backend,
                                       ggml_cgraph* cgraph) {
  const ggml_status status =
      NARROWMM_REAL(ggml_backend_graph_compute)(backend, cgraph);
  const ggml_tensor* const last = ggml_graph_node(cgraph, -1);
  if (Changes("SSM_SCAN") && last->op == GGML_OP_SSM_SCAN) {
    *static_cast<float*>(last->data) += 1;
  }
  return status;
}

// Has the plug-in, once it is loaded, print its line for a scan of zeros.
extern "C" void RunScan() {
  ggml_backend_device* const cpu = ggml_backend_dev_by_name("CPU");
  const ggml_backend_buffer_ptr turns_it_on(
      ggml_backend_buft_alloc_buffer(FirstExtraType(), 64));
  const ggml_context_ptr context(ggml_init({1 << 20, nullptr, false}));
  const auto zero = [&](ggml_type type = GGML_TYPE_F32) {
    return ggml_set_zero(ggml_new_tensor_1d(context.get(), type, 1));
  };
  ggml_cgraph* const graph = ggml_new_graph(context.get());
  ggml_build_forward_expand(
      graph, ggml_ssm_scan(context.get(), zero(), zero(), zero(), zero(),
                           zero(), zero(), zero(GGML_TYPE_I32), 1));
  const ggml_backend_ptr backend(ggml_backend_dev_init(cpu, nullptr));
  ggml_backend_graph_compute(backend.get(), graph);
}

// 0 if the plug-in declines, 1 if it is used, and 2 if it is only half so.
extern "C" int LoadWithChange(const char* what, const char* cpu_backend,
                              int (*score)(), void* (*init)()) {
  change = what;
  ggml_backend_reg* const cpu = ggml_backend_load(cpu_backend);
  if (Changes("interface")) ++cpu->api_version;
  if (Changes("order")) FirstExtraType();
  const bool is_used = score() != 0;
  ggml_backend_buffer_type* const first = FirstExtraType();
  const bool is_offered =
      first != nullptr &&
      std::strcmp(ggml_backend_buft_name(first), "CPU_NARROWMM") == 0;
  return (init() != nullptr) == is_used && is_offered == is_used ? is_used : 2;
}
